"""Reads the fleet back as it was at any moment, from the store alone."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from clustertop.fleet.naming import select_names
from clustertop.history.clusters import StoredCluster, stored_clusters
from clustertop.history.location import NoStoreError
from clustertop.history.reads import head_at
from clustertop.history.schema import clusters, coverage, from_microseconds, reads, to_microseconds
from clustertop.history.spans import read_lists
from clustertop.history.store import Store
from clustertop.model import Notice, Report
from clustertop.render import cells

NOT_RECORDED = "not_recorded"
"""The error code of a cluster at a moment that is in a gap, or before its first read."""
_NO_FINISHED_JOBS = Notice("finished_not_recorded", "finished jobs were not read then; jobs --since lists them")


def watched_clusters(store: Store) -> list[StoredCluster]:
    """A cluster of which only the accounting was imported has no moments, so it is left out if there are others."""
    with store.transaction() as connection:
        if not (found := stored_clusters(connection)):
            raise NoStoreError(f"the history {store.location} is empty; start `clustertop record`")
    return [cluster for cluster in found if cluster.last_read] or found


def reports_at(
    store: Store, moment: datetime, patterns: Sequence[str] = (), *, finished_jobs: bool = False
) -> list[Report]:
    ids = {cluster.name: cluster.id for cluster in watched_clusters(store)}
    return [report_at(store, ids[name], moment, finished_jobs=finished_jobs) for name in select_names([*ids], patterns)]


def report_at(store: Store, cluster_id: int, moment: datetime, *, finished_jobs: bool = False) -> Report:
    """The last read at or before the moment. In a gap it is `stale`, and before the first read `down`."""
    with store.transaction() as connection:
        row = connection.execute(select(clusters).filter_by(id=cluster_id)).one()
        return _report_at(connection, StoredCluster(*row), moment, finished_jobs)


def _report_at(connection: Connection, cluster: StoredCluster, moment: datetime, finished_jobs: bool) -> Report:
    at = to_microseconds(moment)
    if (head := head_at(connection, cluster.id, at)) is None:
        following = _next_read(connection, cluster, at)
        advice = (
            f"its first read is from {following}" if following else "only its accounting was; run `clustertop record`"
        )
        error = f"nothing was recorded by {_written(moment)}; {advice}"
        return Report(cluster=cluster.name, status="down", error=error, error_code=NOT_RECORDED, attempted_at=moment)
    snapshot = head.whole_snapshot(read_lists(connection, cluster.id, head.number, cluster.last_read))
    if finished_jobs and not head.has_finished_jobs:
        snapshot = replace(snapshot, warnings=(*snapshot.warnings, _NO_FINISHED_JOBS))
    elif snapshot.jobs and not finished_jobs:
        snapshot = replace(snapshot, jobs=tuple([job for job in snapshot.jobs if job.state != "finished"]))
    report = replace(head.report, cluster=cluster.name, snapshot=snapshot)
    if _stands(connection, cluster, to_microseconds(snapshot.observed_at), at):
        return report
    following = _next_read(connection, cluster, at)
    gap = f"until {following}" if following else "on; check that the recorder runs"
    error = f"nothing was recorded from {_written(snapshot.observed_at)} {gap}"
    return replace(report, status="stale", error=error, error_code=NOT_RECORDED)


def _stands(connection: Connection, cluster: StoredCluster, read_at: int, at: int) -> bool:
    if read_at in (at, cluster.last_read_at):
        return at - read_at <= cluster.max_gap
    around = coverage.c.since <= at, coverage.c.until >= at
    period = select(coverage.c.since).where(coverage.c.cluster_id == cluster.id, coverage.c.kind == "reads", *around)
    return connection.execute(period).first() is not None


def _next_read(connection: Connection, cluster: StoredCluster, at: int) -> str | None:
    later = connection.scalar(select(func.min(reads.c.at)).where(reads.c.cluster_id == cluster.id, reads.c.at > at))
    return None if later is None else _written(from_microseconds(later))


def _written(moment: datetime) -> str:
    return cells.moment(moment, exact=True)
