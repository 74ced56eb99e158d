"""Stores reads and accounting, each in one transaction, so that a killed recorder leaves nothing half done."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from enum import Enum, auto
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam

from clustertop.analysis.past.changes import Seen, compare
from clustertop.analysis.past.levels import RunningLevels
from clustertop.fleet.reading import Reading
from clustertop.history import clusters, coverage, schema
from clustertop.history.clusters import StoredCluster
from clustertop.history.events import store_events
from clustertop.history.kinds import JOBS, KINDS, NODES
from clustertop.history.levels import store_levels
from clustertop.history.location import MAX_GAP_SECONDS
from clustertop.history.merging import ReadTimes, WatchedRuns, accounted_changes
from clustertop.history.reads import Head, head_at, store_head
from clustertop.history.runs import RunChange, write_runs
from clustertop.history.schema import SECOND, to_microseconds
from clustertop.history.shared import Mappings, Shapes, batches
from clustertop.history.spans import Listed, OpenSpans, read_lists, store_sample
from clustertop.history.store import Store
from clustertop.history.sums import update_sums
from clustertop.model import Report
from clustertop.model.run import RunPeriod
from clustertop.model.units import now

SAMPLE_EVERY = 15 * 60 * SECOND
_RUNS_PER_TRANSACTION = 5000
"""Few enough that a long import never keeps a recorder waiting for SQLite's one lock."""
_MOST_CLOCK_SKEW = timedelta(hours=1)
_NOTE_READ = schema.clusters.update().where(schema.clusters.c.id == bindparam("cluster"))


class Outcome(Enum):
    """What became of a reading."""

    STORED = auto()
    NOT_NEWER = auto()
    """The store has this read, or a later one."""
    LEASED_TO_ANOTHER = auto()
    FAILED = auto()
    """The cluster could not be read."""
    EMPTY = auto()
    """It says nothing of the cluster's state, as when it is of saved accounting."""
    NAMES_HIDDEN = auto()
    """Its stand-ins change whenever their server restarts, so every user and job would count again each time."""
    IN_THE_FUTURE = auto()
    """Once stored, it would make all reads until then too old."""
    CLOCK_WENT_BACK = auto()
    """The store's newest read is later than the present, so nothing can be stored until then."""


REFUSALS = Outcome.NAMES_HIDDEN, Outcome.IN_THE_FUTURE, Outcome.CLOCK_WENT_BACK
"""A good read is lost, and so will the next be until somebody acts."""


class _Memory:
    """A cluster's newest read, with which the next is compared. It is read back from the store when it is needed."""

    def __init__(self, connection: Connection, cluster: StoredCluster) -> None:
        self.version = cluster.last_read, cluster.revision
        head = head_at(connection, cluster.id, cluster.last_read_at or 0)
        lists = read_lists(connection, cluster.id, head.number, head.number) if head else [Listed()] * len(KINDS)
        self.snapshot = head.whole_snapshot(lists) if head else None
        self.spans: list[OpenSpans[Any]] = [OpenSpans(kind, lists[kind.code]) for kind in KINDS]
        self.runs = WatchedRuns(cluster.id, lists[JOBS.code].records)
        self.levels = RunningLevels(lists[NODES.code].records, lists[JOBS.code].records)
        self.fingerprints: Sequence[str] = ()
        self.seen = compare(Seen(), replace(head.report, snapshot=self.snapshot))[0] if head else Seen()


class Writer:
    """It belongs to one thread at a time. After a `StoreError` it can be used again."""

    def __init__(self, store: Store, max_gap_seconds: float = MAX_GAP_SECONDS) -> None:
        self.store, self._max_gap = store, round(max_gap_seconds * SECOND)
        self._cluster_ids: dict[tuple[str, str, str], int] = {}
        self._revisions: dict[int, int] = {}
        self._forget_all()

    def write_read(self, reading: Reading, *, has_finished_jobs: bool = False) -> Outcome:
        report, snapshot = reading.report, reading.report.snapshot
        if snapshot and snapshot.names_hidden:
            return Outcome.NAMES_HIDDEN
        if snapshot and snapshot.observed_at > now() + _MOST_CLOCK_SKEW:
            return Outcome.IN_THE_FUTURE
        if (cluster_id := self.cluster_id(reading)) is None:
            return Outcome.FAILED
        if snapshot and snapshot.nodes is None and snapshot.jobs is None and not snapshot.totals:
            return Outcome.EMPTY
        with self.changing(cluster_id) as (connection, cluster):
            if not self.store.backend.take_lease(connection, cluster_id):
                return Outcome.LEASED_TO_ANOTHER if snapshot else Outcome.FAILED
            if snapshot is None:
                self._store_failure(connection, cluster, report)
                return Outcome.FAILED
            if to_microseconds(snapshot.observed_at) <= (cluster.last_read_at or -1):
                # A hub that has lost the cluster goes on relaying its last good snapshot.
                if report.status == "stale" and to_microseconds(report.attempted_at) > (cluster.last_read_at or 0):
                    self._store_failure(connection, cluster, report)
                is_ahead = (cluster.last_read_at or 0) > to_microseconds(now()) + self._max_gap
                return Outcome.CLOCK_WENT_BACK if is_ahead else Outcome.NOT_NEWER
            self._store_read(connection, cluster, Head(cluster.last_read + 1, report, snapshot, has_finished_jobs))
            return Outcome.STORED

    def write_accounting(self, cluster_id: int, period: RunPeriod, *, is_saved: bool = False) -> int:
        """Returns how many runs it added or corrected. It needs no lease, since the same runs again change nothing."""
        changed = 0
        for runs in batches(period.runs, _RUNS_PER_TRANSACTION):
            with self.changing(cluster_id) as (connection, cluster):
                changes = accounted_changes(connection, self._mappings, cluster_id, runs, period.observed_at)
                self.change_runs(connection, cluster, changes)
                if any(new and new.seen_at for _, new in changes):
                    # The recorder must look for these runs in its next read, also if it is another process.
                    self.outdate_memories(connection, cluster)
            changed += len(changes)
        with self.changing(cluster_id) as (connection, _):
            since, until = to_microseconds(period.since), to_microseconds(period.until)
            if period.shows_all_users:
                coverage.add(connection, cluster_id, "accounting", since, until)
            if not is_saved:
                coverage.add(connection, cluster_id, "asked", since, until)
        return changed

    def cluster_id(self, reading: Reading) -> int | None:
        """Adds the cluster to the store if it is new there. It is None for one that has never been read."""
        route, snapshot = (reading.entry.name, reading.report.cluster, reading.key), reading.report.snapshot
        if route not in self._cluster_ids:
            with self.store.transaction() as connection:
                self.store.backend.lock_clusters(connection)
                found = clusters.find_cluster(connection, reading)
                if snapshot is None:
                    return found.id if found else None
                if found is None:
                    cluster_id = clusters.add_cluster(connection, reading, snapshot.scheduler, self._max_gap)
                else:
                    cluster_id = found.id
                clusters.store_name_and_identity(connection, cluster_id, reading)
            self._cluster_ids[route] = cluster_id
        return self._cluster_ids[route]

    @contextmanager
    def changing(self, cluster_id: int) -> Iterator[tuple[Connection, StoredCluster]]:
        """A transaction in which nobody else changes this cluster."""
        try:
            with self.store.transaction() as connection:
                cluster = clusters.locked_cluster(connection, cluster_id)
                if self._revisions.get(cluster_id, cluster.revision) != cluster.revision:
                    self._shapes, self._mappings = Shapes(), Mappings()
                self._revisions[cluster_id] = cluster.revision
                yield connection, cluster
        except BaseException:
            self._forget_all()  # It may have been rolled back.
            raise

    def change_runs(self, connection: Connection, cluster: StoredCluster, changes: Sequence[RunChange]) -> None:
        if changes:
            write_runs(connection, changes)
            update_sums(connection, cluster.id, changes, partial(self._mappings.value, connection))

    def outdate_memories(self, connection: Connection, cluster: StoredCluster) -> None:
        """Has every writer read the cluster back from the store before it next writes."""
        connection.execute(_NOTE_READ, {"cluster": cluster.id, "revision": cluster.revision + 1})

    def _forget_all(self) -> None:
        self._memories: dict[int, _Memory] = {}
        self._shapes, self._mappings = Shapes(), Mappings()

    def _store_read(self, connection: Connection, cluster: StoredCluster, head: Head) -> None:
        memory = self._memories.get(cluster.id)
        if memory is None or memory.version != (cluster.last_read, cluster.revision):
            memory = self._memories[cluster.id] = _Memory(connection, cluster)
        previous, snapshot = memory.snapshot, head.snapshot
        at = to_microseconds(snapshot.observed_at)
        previous_at = cluster.last_read_at or at
        is_contiguous = previous is not None and at - previous_at <= self._max_gap

        store_head(connection, self._shapes, cluster.id, head)
        changes = [
            spans.store(connection, self._shapes, cluster.id, head.number, kind.listed_in(snapshot) or ())
            for kind, spans in zip(KINDS, memory.spans, strict=True)
        ]
        if at // SAMPLE_EVERY != previous_at // SAMPLE_EVERY:
            store_sample(connection, cluster.id, head.number, memory.spans)
        coverage.add_read(connection, cluster.id, previous if is_contiguous else None, snapshot)
        times = ReadTimes(at, previous_at, at if is_contiguous else previous_at)
        run_changes = memory.runs.changes(
            connection, self._mappings, changes[JOBS.code], times, has_all_jobs=snapshot.has_all_jobs
        )
        self.change_runs(connection, cluster, run_changes)
        if previous and not is_contiguous:
            store_levels(connection, cluster.id, previous_at, {})
        memory.levels.change(changes[NODES.code], changes[JOBS.code])
        store_levels(connection, cluster.id, at, memory.levels.of(snapshot))
        changed_nodes = [node for _, node in changes[NODES.code] if node]
        memory.seen = store_events(
            connection, cluster, memory.seen, replace(head.report, snapshot=snapshot), changed_nodes
        )

        if head.report.fingerprints != memory.fingerprints:
            clusters.store_fingerprints(connection, cluster.id, head.report.fingerprints)
        newest = {"last_read": head.number, "last_read_at": at, "max_gap": self._max_gap}
        connection.execute(_NOTE_READ, {"cluster": cluster.id, **newest})
        memory.version = head.number, cluster.revision
        memory.snapshot, memory.fingerprints = snapshot, head.report.fingerprints

    def _store_failure(self, connection: Connection, cluster: StoredCluster, report: Report) -> None:
        """A failed read ends nothing: the read before it stands until the next, or until the gap is too long.

        The fault may be this recorder's own, such as a token that has expired, so one that stands by gets its turn.
        """
        store_events(connection, cluster, Seen(), report)
        self.store.backend.give_up_lease(connection, cluster.id)
