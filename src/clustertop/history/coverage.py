"""The periods of which a store knows something. All else is a gap, and so is unknown."""

from typing import Literal

from sqlalchemy import Connection, bindparam, select

from clustertop.history.clusters import StoredCluster
from clustertop.history.many_rows import ForEachRow
from clustertop.history.reads import head_at
from clustertop.history.schema import coverage, to_microseconds
from clustertop.model import Snapshot

CoverageKind = Literal["reads", "jobs", "accounting", "asked"]

_OF_KIND = coverage.c.cluster_id == bindparam("cluster"), coverage.c.kind == bindparam("of_kind")
_PERIODS = select(coverage.c.since, coverage.c.until).where(*_OF_KIND).order_by(coverage.c.since)
_TOUCHING = coverage.c.since <= bindparam("end"), coverage.c.until >= bindparam("start")
_EXTEND = ForEachRow(
    coverage.update().where(*_OF_KIND, coverage.c.until == bindparam("start")).values(until=bindparam("end")),
    ("cluster", "of_kind", "start", "end"),
)


def covered(connection: Connection, cluster: StoredCluster, kind: CoverageKind, now: int) -> list[tuple[int, int]]:
    """The periods in order, in microseconds. They include the time for which the newest read stands, up to `now`."""
    periods = [
        (since, until) for since, until in connection.execute(_PERIODS, {"cluster": cluster.id, "of_kind": kind})
    ]
    if kind in ("reads", "jobs") and periods and periods[-1][1] == cluster.last_read_at:
        since, until = periods.pop()
        if kind == "reads" or _newest_read_has_all_jobs(connection, cluster):
            until = max(until, min(now, until + cluster.max_gap))
        periods.append((since, until))
    return periods


def _newest_read_has_all_jobs(connection: Connection, cluster: StoredCluster) -> bool:
    head = head_at(connection, cluster.id, cluster.last_read_at or 0)
    return head is not None and head.snapshot.has_all_jobs


def add_read(connection: Connection, cluster_id: int, standing: Snapshot | None, snapshot: Snapshot) -> None:
    """`standing` is the read before, unless there is a gap between the two."""
    at = to_microseconds(snapshot.observed_at)
    stood: list[CoverageKind] = [] if standing is None else _kinds_of(standing)
    if standing:
        start = to_microseconds(standing.observed_at)
        _EXTEND.execute(connection, [(cluster_id, kind, start, at) for kind in stood])
    for kind in _kinds_of(snapshot):
        if kind not in stood:
            add(connection, cluster_id, kind, at, at)


def _kinds_of(snapshot: Snapshot) -> list[CoverageKind]:
    return ["reads", "jobs"] if snapshot.has_all_jobs else ["reads"]


def add(connection: Connection, cluster_id: int, kind: CoverageKind, since: int, until: int) -> None:
    """Merges a period with those that it touches."""
    touching = {"cluster": cluster_id, "of_kind": kind, "start": since, "end": until}
    periods = [(since, until), *connection.execute(_PERIODS.where(*_TOUCHING), touching)]
    connection.execute(coverage.delete().where(*_OF_KIND, *_TOUCHING), touching)
    merged = {"since": min(period[0] for period in periods), "until": max(period[1] for period in periods)}
    connection.execute(coverage.insert(), {"cluster_id": cluster_id, "kind": kind, **merged})
