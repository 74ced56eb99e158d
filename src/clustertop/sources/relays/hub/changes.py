"""What a hub sends in place of a whole snapshot to a reader who keeps reading, and how that reader completes it.

The hub gives every node, job, queue and limit a serial number, and a new one whenever the record changes. Numbers only
rise, so one number, the *mark*, says which records a reader has already. The reader sends its last mark in `HEADER`.
The reply has every report with its status, times, warnings and totals as they are now, but only the newer records.

A hub that does not know the header ignores it, and a mark from before a restart counts as none.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model import FORMAT, Amounts, Report

HEADER = "Clustertop-Since"
NO_MARK = "start"
LISTS = "nodes", "jobs", "queues", "limits"
"""The fields of a Snapshot whose records are numbered."""
START_OF_REPLY = b'{"format":%d,"mark":' % FORMAT

Runs = tuple[tuple[int, int], ...]
"""Serial numbers in their order, as ranges: `((1, 4), (9, 10))` stands for 1, 2, 3 and 9."""


class ListChange(Struct, frozen=True):
    cluster: str
    field: str
    serials: Runs | None = None
    """`None` if the list has the same records as at the reader's mark."""
    used: tuple[Amounts | None, ...] | None = None
    """Every job's measured use, if any has moved. It moves at nearly every read, so it does not make a job new."""


class Changes(Struct, frozen=True):
    format: int
    mark: str
    """What to send the next time."""
    since: int
    """Records with this serial number or a lower one are left out."""
    lists: tuple[ListChange, ...]
    changed: tuple[Report, ...]
    """It is not called `reports`, so that nothing can take this reply for a whole snapshot."""


@dataclass(frozen=True)
class HeldList:
    serials: Runs
    records: tuple[Any, ...]


Held = Mapping[tuple[str, str], HeldList]
"""A reader's lists, by cluster and field."""


class OutOfStepError(Exception):
    """The changes do not fit what the reader has."""


def completed(changes: Changes, reports: Sequence[Report], before: Held) -> tuple[list[Report], Held]:
    """Returns the whole reports, and the lists to keep. A record that has not changed stays the same object."""
    announced = {(change.cluster, change.field): change for change in changes.lists}
    held: dict[tuple[str, str], HeldList] = {}
    whole = []
    for report in reports:
        lists: dict[str, Any] = {}
        for field in LISTS:
            if (sent := getattr(report.snapshot, field, None)) is not None:
                key = report.cluster, field
                if key not in announced:
                    raise OutOfStepError
                held[key] = _completed_list(announced[key], sent, changes.since, before.get(key))
                lists[field] = held[key].records
        whole.append(replace(report, snapshot=report.snapshot and replace(report.snapshot, **lists)))
    return whole, held


def _completed_list(change: ListChange, sent: tuple[Any, ...], since: int, before: HeldList | None) -> HeldList:
    if change.serials is not None:
        held = HeldList(change.serials, _merged(change.serials, sent, since, before))
    elif before and not sent:
        held = before
    else:
        raise OutOfStepError
    if change.used is None:
        return held
    if change.field != "jobs" or len(change.used) != len(held.records):
        raise OutOfStepError
    uses = zip(held.records, change.used, strict=True)
    return HeldList(held.serials, tuple([job if job.used == used else replace(job, used=used) for job, used in uses]))


def _merged(serials: Runs, sent: tuple[Any, ...], since: int, before: HeldList | None) -> tuple[Any, ...]:
    known = dict(zip(_numbers(before.serials), before.records, strict=True)) if before else {}
    new = list(reversed(sent))
    try:
        records = tuple([new.pop() if serial > since else known.pop(serial) for serial in _numbers(serials)])
    except LookupError:
        raise OutOfStepError from None
    if new:
        raise OutOfStepError
    return records


def _numbers(serials: Runs) -> Iterator[int]:
    return chain.from_iterable(range(start, stop) for start, stop in serials)
