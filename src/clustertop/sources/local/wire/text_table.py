"""What the boxed tables of npu-smi, cnmon and hl-smi share: two rows a device, and then a table of processes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clustertop.model import SourceError
from clustertop.model.units import MIB
from clustertop.sources.local.wire.records import Gpu, Process

_RULE = re.compile(r"[+|][-=+]{3,}[+|]")
_AMOUNTS = re.compile(r"(\S+?)(?: ?MiB)? */ *(\S+?)(?: ?MiB)?(?: |$)")

Row = list[str]


class Table(NamedTuple):
    heading: str
    devices: Sequence[tuple[Row, Row]]
    process_rows: Sequence[str]
    """Without their borders. There are none if the table of processes is missing."""
    is_closed: bool
    """Otherwise the output was cut off, and processes may be missing."""


def reports_in(text: str, title: str) -> list[str]:
    """Splits the output of several runs, at the line with the tool's title."""
    return re.split(rf"(?m)^(?=[ \t]*{title})", text)[1:]


def parse(report: str, process_heading: str, what: str) -> Table:
    """`process_heading` is a pattern for the heading of the processes. Raises if a device's rows cannot be told."""
    heading: list[str] = []
    rows: list[Row] = []
    process_rows: list[str] = []
    part, is_closed = "heading", False
    for line in _boxed_lines(report):
        is_closed = bool(_RULE.fullmatch(line))
        if is_closed:
            if "=" in line:
                part = {"heading": "devices", "process heading": "processes"}.get(part, part)
        elif part == "heading":
            heading.append(line)
        elif part == "processes":
            process_rows.append(line.strip("| "))
        elif part == "process heading" or re.search(process_heading, line):
            part = "process heading"
        else:
            rows.append([cell.strip() for cell in line.strip("|").split("|")])
    if not rows or len(rows) % 2 or (part == "devices" and not is_closed):
        raise unreadable(what, "it is cut off, or lists no device")
    if any(len(row) != 3 for row in rows) or any(re.match(r"\| *[0-9]", line) for line in heading):
        raise unreadable(what)
    return Table("\n".join(heading), list(zip(rows[::2], rows[1::2], strict=True)), process_rows, is_closed)


def _boxed_lines(report: str) -> Iterator[str]:
    """Yields the lines of the box, up to the title of another maker's tool."""
    lines = [line for line in map(str.strip, report.split("\n")) if line.startswith(("|", "+"))]
    for number, line in enumerate(lines):
        if number and re.match(r"\| *(npu-smi \d|CNMON|HL-SMI|NVIDIA-SMI)", line):
            return
        yield line


def unreadable(what: str, why: str = "its layout is one that clustertop does not know") -> SourceError:
    return SourceError("bad_reply", f"{what} cannot be read: {why}", "run the tool again, and keep all that it prints")


def number(text: str) -> int | None:
    found = re.fullmatch(r"([0-9]{1,15})(?:\.[0-9]+)? ?%?", text)
    return int(found[1]) if found else None


def mebibytes(text: str) -> int | None:
    amount = number(text.removesuffix("MiB").strip())
    return None if amount is None else amount * MIB


def memory(cell: str) -> tuple[int | None, int | None]:
    """Returns the used and total bytes of the last `USED / TOTAL` in a cell. `0 / 0` is no measurement."""
    used, total = map(mebibytes, [("", ""), *_AMOUNTS.findall(cell)][-1])
    return (None, None) if total == 0 else (used, total)


def place_processes(
    devices: Sequence[Gpu], listed: Sequence[tuple[Gpu | None, Process]], covered: Sequence[bool], *, is_whole: bool
) -> None:
    """A device has no process only if the table covers it, is whole, and puts every process on a known device."""
    is_whole = is_whole and all(device is not None for device, _ in listed)
    for device, is_covered in zip(devices, covered, strict=True):
        own = [process for holder, process in listed if holder is device]
        device.processes = own if own or (is_whole and is_covered) else None
