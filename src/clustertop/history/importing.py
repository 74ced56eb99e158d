"""Decides which periods to ask a scheduler's accounting about. The store remembers what it has, so imports resume."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection

from clustertop.history.clusters import StoredCluster
from clustertop.history.coverage import covered
from clustertop.history.schema import SECOND, from_microseconds, to_microseconds

ASK_EVERY = 15 * 60 * SECOND
_OVERLAP = 5 * 60 * SECOND
"""The accounting hears of a job a little after the scheduler does, so the newest minutes are asked about twice."""

Wanted = tuple[datetime, datetime | None]
"""A start and an end. Without an end, the period goes up to the present."""


def missing_since(connection: Connection, cluster: StoredCluster, since: datetime, now: datetime) -> list[Wanted]:
    """What a backfill still has to import. A file, or a reader who saw only their own jobs, may have left runs out."""
    start, end = to_microseconds(since), to_microseconds(now)
    asked, whole = (covered(connection, cluster, kind, end) for kind in ("asked", "accounting"))
    missing: list[Wanted] = []
    for done_since, done_until in _common(asked, whole):
        if done_since > start:
            missing.append((from_microseconds(start), from_microseconds(done_since)))
        start = max(start, done_until - _OVERLAP)
    return [*missing, (from_microseconds(start), None)]


def due_since(connection: Connection, cluster: StoredCluster, now: datetime) -> datetime | None:
    """From when a running recorder should take in accounting now, if it should. It also fills in its own downtime."""
    end = to_microseconds(now)
    if asked := covered(connection, cluster, "asked", end):
        start = asked[-1][1]
    elif watched := covered(connection, cluster, "reads", end):
        start = watched[0][0]  # Not the latest period's start: reads that cron makes each hour are each a period.
    else:
        return None
    return from_microseconds(start - _OVERLAP) if end - start >= ASK_EVERY else None


def _common(some: Iterable[tuple[int, int]], others: list[tuple[int, int]]) -> list[tuple[int, int]]:
    overlaps = ((max(one[0], other[0]), min(one[1], other[1])) for one in some for other in others)
    return [(since, until) for since, until in overlaps if since < until]
