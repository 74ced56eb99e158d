"""Numbers the fleet's records, so that a reader is sent only those it lacks. See `sources/relays/hub/changes.py`."""

import os
import re
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from msgspec import json
from msgspec.structs import replace

from clustertop.model import FORMAT, Job, Report
from clustertop.sources.relays.hub.changes import LISTS, Changes, ListChange, Runs

KEEP_SECONDS = 900
"""The log holds on to the records that it saw last. After so long without a reader, it lets them go."""

_KEYS: dict[str, Callable[[Any], Hashable]] = {
    "nodes": attrgetter("name"),
    "jobs": attrgetter("id"),
    "queues": attrgetter("name"),
    "limits": json.encode,
}
"""How to find a record's earlier self. A limit has no name, so it is found by all that it says."""


@dataclass(frozen=True, kw_only=True)
class _NumberedList:
    records: Sequence[Any] = ()
    serials: Sequence[int] = ()
    changed_at: int = 0
    """The mark at which a record last came, went, moved or changed."""
    use_changed_at: int = 0
    """The mark at which a job that kept its number last had another measured use."""


class ChangeLog:
    """Any thread may use it. It works only when a reader asks, so a server that nobody follows pays nothing."""

    def __init__(self) -> None:
        self._id = os.urandom(6).hex()
        self._lock = threading.Lock()
        self._latest = 0
        self._lists: dict[tuple[str, str], _NumberedList] = {}
        self._asked_at = time.monotonic()

    def since(self, mark: str) -> int:
        """The serial number in a reader's mark, or 0 if this log did not make that mark."""
        own = re.fullmatch(rf"{self._id}-([0-9]{{1,18}})", mark)
        return int(own[1]) if own and int(own[1]) <= self._latest else 0

    def changes(self, reports: Sequence[Report], since: int) -> Changes:
        with self._lock:
            self._asked_at = time.monotonic()
            lists = self._lists = {
                (report.cluster, field): self._numbered(field, records, self._lists.get((report.cluster, field)))
                for report in reports
                for field in LISTS
                if (records := getattr(report.snapshot, field, None)) is not None
            }
            mark = f"{self._id}-{self._latest}"
        changed = []
        for report in reports:
            keys = [key for field in LISTS if (key := (report.cluster, field)) in lists]
            newer: dict[str, Any] = {field: _newer(lists[cluster, field], since) for cluster, field in keys}
            changed.append(replace(report, snapshot=report.snapshot and replace(report.snapshot, **newer)))
        announced = tuple(_announced(cluster, field, numbered, since) for (cluster, field), numbered in lists.items())
        return Changes(FORMAT, mark, since, announced, tuple(changed))

    def forget_if_unused(self) -> None:
        """Every record then gets a new number, so a reader who comes back is sent them all."""
        if time.monotonic() - self._asked_at > KEEP_SECONDS:
            self._lists = {}

    def _numbered(self, field: str, records: Sequence[Any], before: _NumberedList | None) -> _NumberedList:
        if before is None:
            first, self._latest = self._latest + 1, self._latest + len(records)
            return _NumberedList(records=records, serials=range(first, self._latest + 1), changed_at=self._next())
        serials, changed_at, use_changed_at = before.serials, before.changed_at, before.use_changed_at
        if records is not before.records and records != before.records:
            serials, has_use_moved = self._matched(field, records, before)
            if serials != list(before.serials):
                changed_at = self._next()
            if has_use_moved:
                use_changed_at = self._next()
        return _NumberedList(records=records, serials=serials, changed_at=changed_at, use_changed_at=use_changed_at)

    def _matched(self, field: str, records: Sequence[Any], before: _NumberedList) -> tuple[list[int], bool]:
        """Returns the records' serial numbers, and whether any job differs only in its measured use."""
        positions = {key: position for position, key in enumerate(map(_KEYS[field], before.records))}
        serials, has_use_moved = [], False
        for record, key in zip(records, map(_KEYS[field], records), strict=True):
            position = positions.pop(key, None)
            earlier = None if position is None else before.records[position]
            if isinstance(earlier, Job) and earlier.used != record.used:
                earlier = replace(earlier, used=record.used)
                has_use_moved = has_use_moved or earlier == record
            serials.append(before.serials[position] if position is not None and earlier == record else self._next())
        return serials, has_use_moved

    def _next(self) -> int:
        self._latest += 1
        return self._latest


def _newer(numbered: _NumberedList, since: int) -> tuple[Any, ...]:
    if numbered.changed_at <= since:
        return ()
    return tuple([record for record, serial in zip(numbered.records, numbered.serials, strict=True) if serial > since])


def _announced(cluster: str, field: str, numbered: _NumberedList, since: int) -> ListChange:
    serials = _as_runs(numbered.serials) if numbered.changed_at > since else None
    # A reader without a mark gets every job, with its use in it.
    used = tuple([job.used for job in numbered.records]) if numbered.use_changed_at > since > 0 else None
    return ListChange(cluster, field, serials, used)


def _as_runs(serials: Sequence[int]) -> Runs:
    runs: list[list[int]] = []
    for serial in serials:
        if runs and runs[-1][1] == serial:
            runs[-1][1] += 1
        else:
            runs.append([serial, serial + 1])
    return tuple([(start, stop) for start, stop in runs])
