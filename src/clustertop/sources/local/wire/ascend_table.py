"""The output of `npu-smi info`, and of `npu-smi info -m` if that follows it. A device is a chip, not a card."""

import re

from clustertop.sources.local.wire import text_table
from clustertop.sources.local.wire.program_names import program_name
from clustertop.sources.local.wire.records import Gpu, Process
from clustertop.sources.local.wire.text_table import Row, number

TITLE = r"\| *npu-smi \d"
_PROCESS = re.compile(r"([0-9]{1,9}) +([0-9]{1,9}) *\| *([0-9]{1,15}) *\| *(.*?) *\| *(\S+)(?: *\|.*)?")
_NO_PROCESS = re.compile(r"No running processes found in NPU ([0-9]{1,9})")
_MAPPED = re.compile(r"^[ \t]*([0-9]{1,9})[ \t]+([0-9]{1,9})[ \t]+([0-9]{1,9})[ \t]", re.MULTILINE)
_FAULTS = {"Alarm": "its health is Alarm", "Critical": "its health is Critical"}
_DOUBTS = {"OK": None, "Warning": "its health is Warning", **dict.fromkeys(_FAULTS)}

Place = tuple[int, int]
"""A card, and a chip on it."""


def parse(report: str, what: str) -> list[Gpu]:
    table = text_table.parse(report, r"Process id", what)
    if not re.search(r"NPU +Name.*Health(?s:.*)AICore\(%\) +Memory-Usage\(MB\)", table.heading):
        raise text_table.unreadable(what)
    chips = dict(_chip(first, second, what, has_hbm="HBM-Usage" in table.heading) for first, second in table.devices)
    if len(chips) != len(table.devices):
        raise text_table.unreadable(what, "it lists a chip twice")
    _number_chips(chips, report)
    listed, covered_cards, is_whole = [], set(), table.is_closed
    for row in table.process_rows:
        if found := _PROCESS.fullmatch(row):
            card, chip, pid, name, used = found.groups()
            process = Process(
                pid=int(pid), type="C", process_name=program_name(name), used_memory=text_table.mebibytes(used)
            )
            listed.append((chips.get((int(card), int(chip))), process))
            covered_cards.add(int(card))
        elif found := _NO_PROCESS.fullmatch(row):
            covered_cards.add(int(found[1]))
        else:
            is_whole = False
    devices = list(chips.values())
    text_table.place_processes(devices, listed, [card in covered_cards for card, _ in chips], is_whole=is_whole)
    return devices


def _chip(first: Row, second: Row, what: str, *, has_hbm: bool) -> tuple[Place, Gpu]:
    card = re.fullmatch(r"([0-9]{1,9}) +(\S.*)", first[0])
    chip = re.fullmatch(r"([0-9]{1,9})(?: +([0-9]{1,9}))?", second[0])
    if not card or not chip:
        raise text_table.unreadable(what)
    busy, _, amounts = second[2].partition(" ")
    # Where there is HBM it is the last column, and the one before it is other memory.
    used, total = text_table.memory(amounts) if amounts.count("/") == 1 + has_hbm else (None, None)
    device = Gpu(
        maker="ascend",
        index=number(chip[2] or ""),
        product_name=f"Ascend{card[2].removeprefix('Ascend').strip()}" if re.search(r"\d", card[2]) else None,
        fault=_FAULTS.get(first[1]),
        doubt=_DOUBTS.get(first[1], "its health is not known"),
        memory_total=total,
        memory_used=used,
        gpu_util=number(busy),
    )
    return (int(card[1]), int(chip[1])), device


def _number_chips(chips: dict[Place, Gpu], report: str) -> None:
    """The index is the host's number, as in the exporter. The runtime counts from 0 the chips that it can reach."""
    has_one_chip_a_card = all(chip == 0 for _, chip in chips)
    for (card, _), device in chips.items():
        if device.index is None and has_one_chip_a_card:
            device.index = card
    mapping = report.partition("Chip Logic ID")[2]
    logical = {(int(card), int(chip)): logic_id for card, chip, logic_id in _MAPPED.findall(mapping)}
    # A chip that did not start has no logical id, so beside an unhealthy one the others' cannot be counted out.
    if not logical and not any(device.fault or device.doubt for device in chips.values()):
        in_order = sorted(chips, key=lambda place: (chips[place].index or 0, place))
        logical = {place: str(position) for position, place in enumerate(in_order)}
    for place, device in chips.items():
        device.selector = logical.get(place)
