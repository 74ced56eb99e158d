"""The output of `hl-smi`, and of `hl-smi -Q index,module_id -f csv` if that follows it."""

import re

from clustertop.sources.local.wire import text_table
from clustertop.sources.local.wire.program_names import program_name
from clustertop.sources.local.wire.records import Gpu, Process
from clustertop.sources.local.wire.text_table import Row, number

TITLE = r"\| *HL-SMI Version"
_PROCESS = re.compile(r"([0-9]{1,9}) +([0-9]{1,15}) +\S+ +(\S*).*?(?: ([0-9]{1,15}) ?MiB)?")
_NO_PROCESS = re.compile(r"([0-9]{1,9})(?: +N/A){4}")
_MODULE = re.compile(r"^([0-9]{1,9}), *([0-9]{1,9}) *$", re.MULTILINE)
_GENERATIONS = {"HL-20": "Gaudi", "HL-22": "Gaudi2", "HL-32": "Gaudi3", "HL-33": "Gaudi3"}


def parse(report: str, what: str) -> list[Gpu]:
    table = text_table.parse(report, r"Compute Processes:", what)
    if not re.search(r"AIP +Name(?s:.*)Memory-Usage *\| *AIP-Util", table.heading):
        raise text_table.unreadable(what)
    devices = [_device(first, second, what) for first, second in table.devices]
    by_index = {device.index: device for device in devices}
    if len(by_index) != len(devices):
        raise text_table.unreadable(what, "it lists a device twice")
    # The runtime picks a device by its module, which is its slot on the board and not its index.
    modules = {int(index): module for index, module in _MODULE.findall(report.partition("index, module_id")[2])}
    for device in devices:
        device.selector = None if device.index is None else modules.get(device.index)
    listed, covered, is_whole = [], set(), table.is_closed
    for row in table.process_rows:
        if found := _PROCESS.fullmatch(row):
            used = text_table.mebibytes(found[4] or "")
            process = Process(pid=int(found[2]), type="C", process_name=program_name(found[3]), used_memory=used)
            listed.append((by_index.get(int(found[1])), process))
        elif found := _NO_PROCESS.fullmatch(row):
            covered.add(int(found[1]))
        else:
            is_whole = False
    text_table.place_processes(devices, listed, [index in covered for index in by_index], is_whole=is_whole)
    return devices


def _device(first: Row, second: Row, what: str) -> Gpu:
    named = re.match(r"([0-9]{1,9}) +(\S+)", first[0])
    if not named:
        raise text_table.unreadable(what)
    used, total = text_table.memory(second[1])
    board = named[2]
    return Gpu(
        maker="gaudi",
        index=int(named[1]),
        product_name=None if board == "N/A" else f"{_GENERATIONS.get(board[:5], '')} {board}".strip(),
        doubt="hl-smi cannot name it" if board == "N/A" else None,
        memory_total=total,
        memory_used=used,
        gpu_util=number(second[2].partition(" ")[0]),
        uncorrected_errors=number(first[2]),
    )
