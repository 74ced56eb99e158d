"""What all of `scontrol show` has in common: records of `Key=value` words, on one line or on many."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from clustertop.sources.slurm.wire.notation import count

CUT_OFF = "its record is cut off"
WRAPPED = "its lines were wrapped, as a terminal does; write scontrol's output straight to a file"

_UNSET = frozenset({"(null)", "N/A", "None"})
_FIELD = re.compile(r"(?<!\S)([A-Za-z_/:]+)=(\S*)")
_KEY = re.compile(r"[A-Z][A-Za-z_/:]*=")
_UNINDENTED = re.compile(r"\n(?=\S)")
OTHER_LISTS = (
    r"(?:Reservation|License)Name=|No (?:reservations|licenses) |Current Association Manager state"
    r"|Cluster\|Account\||Name\|Priority\||Account\|User\|"
)
"""A pattern for the start of each list that limits are read from."""
_RECORD = re.compile(rf"\n(?=(?:NodeName|PartitionName|JobId)=|Configuration data as of|scontrol: |{OTHER_LISTS})")
_DURATION = re.compile(r"(?:([0-9]{1,6})-)?([0-9]{1,9}):([0-9]{2}):([0-9]{2})")


class Fields(dict[str, str]):
    """The `Key=value` words of some text. Of two with one key, the first counts."""

    def __init__(self, text: str) -> None:
        super().__init__(reversed(_FIELD.findall(text)))

    def text(self, key: str) -> str:
        return value_of(self.get(key, ""))

    def number(self, key: str, unit: str = "") -> int | None:
        return count(self.get(key, ""), unit)

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(filter(None, self.text(key).split(",")))


def value_of(word: str) -> str:
    return "" if word in _UNSET else word


def records_in(text: str, start: str) -> Iterator[str]:
    return (record for record in _RECORD.split(text) if record.startswith(start))


def is_wrapped(text: str, start: int = 0, end: int = sys.maxsize) -> bool:
    """Whether a line of these fields ends inside a key or a value. What follows the last field may be anything."""
    if not _UNINDENTED.search(text, start, end):
        return False
    fields = text[start:end]
    lines = _UNINDENTED.split(fields[: fields.rfind("=") + 1])
    return any(
        not _KEY.match(after) or _KEY.fullmatch(before.rpartition(" ")[2] + "=") for before, after in pairwise(lines)
    )


def seconds(duration: str) -> int | None:
    """Reads `[DAYS-]HOURS:MINUTES:SECONDS`."""
    match = _DURATION.fullmatch(duration)
    return ((int(match[1] or 0) * 24 + int(match[2])) * 60 + int(match[3])) * 60 + int(match[4]) if match else None


@lru_cache(maxsize=1024)
def minutes(duration: str) -> int | None:
    length = seconds(duration)
    return None if length is None else length // 60
