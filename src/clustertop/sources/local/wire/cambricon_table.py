"""The output of `cnmon`."""

import re

from clustertop.sources.local.wire import text_table
from clustertop.sources.local.wire.program_names import program_name
from clustertop.sources.local.wire.records import Gpu, Process
from clustertop.sources.local.wire.text_table import Row, number

TITLE = r"\| *CNMON\b"
_PROCESS = re.compile(r"([0-9]{1,9}) +\S+ +([0-9]{1,15}) +(\S*).*?(?: ([0-9]{1,15}) ?MiB)?")


def parse(report: str, what: str) -> list[Gpu]:
    table = text_table.parse(report, r"Processes:", what)
    if not re.search(r"Card +\w+ +Name.*\| *Util(?s:.*)\| *Memory-Usage *\|", table.heading):
        raise text_table.unreadable(what)
    cards: dict[int | None, Gpu] = {}
    for first, second in table.devices:
        device = _card(first, second, what)
        # The further rows of a card are its virtual functions or instances.
        if cards.setdefault(device.index, device) is not device:
            cards[device.index].doubt = "it is split into instances"
    devices = list(cards.values())
    # The runtime counts from 0 the devices that it can reach. Only a table that does so too tells which is which.
    if list(cards) == list(range(len(cards))) and not any(device.doubt for device in devices):
        for device in devices:
            device.selector = str(device.index)
    listed, is_whole = [], table.is_closed and bool(table.process_rows)
    for row in table.process_rows:
        if found := _PROCESS.fullmatch(row):
            used = text_table.mebibytes(found[4] or "")
            process = Process(pid=int(found[2]), type="C", process_name=program_name(found[3]), used_memory=used)
            listed.append((cards.get(int(found[1])), process))
        elif row != "No running processes found":
            is_whole = False
    text_table.place_processes(devices, listed, [True] * len(devices), is_whole=is_whole)
    return devices


def _card(first: Row, second: Row, what: str) -> Gpu:
    card = re.match(r"([0-9]{1,9}) +(\S+) +(\S+)", first[0])
    if not card:
        raise text_table.unreadable(what)
    used, total = text_table.memory(second[1])
    busy, _, errors = first[2].partition(" ")
    modes, doubt = second[2].lower().split(), None
    if card[2] != "/" or not {"sriov", "sr-iov", "mim", "smlu"}.isdisjoint(modes):
        doubt = "it is split into instances"
    elif first[1].startswith("Off"):
        doubt = "its driver has not started it"
    return Gpu(
        maker="cambricon",
        index=int(card[1]),
        product_name=card[3] if card[3].startswith("MLU") else None,
        doubt=doubt,
        compute_mode="Prohibited" if "prohibited" in modes else None,
        memory_total=total,
        memory_used=used,
        gpu_util=number(busy),
        uncorrected_errors=number(errors.strip()),
    )
