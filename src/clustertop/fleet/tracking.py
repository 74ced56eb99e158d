"""One source under a Monitor: when it and its clusters are read, and what is remembered of them.

Everything here is called inside `Tasks.changing`.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Literal, Protocol, runtime_checkable

from msgspec import structs

from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.clock import Stopwatch
from clustertop.fleet.naming import is_wanted, lasting_name
from clustertop.fleet.reading import Reading, failed_reading, list_clusters, read_cluster
from clustertop.fleet.routes import RouteMemory
from clustertop.fleet.tasks import Task, Tasks
from clustertop.model.errors import Failure
from clustertop.model.limit import WantedLimits
from clustertop.sources.base import Attempt, Cluster, Following
from clustertop.transport.deadline import Deadline
from clustertop.transport.retry import RetryPolicy

NEWS_PAUSE = 0.5
"""The fewest seconds from the end of one read to the start of one that its source asks for."""


@runtime_checkable
class Addressable(Protocol):
    """A source that can read a cluster by its native id, whether or not it lists that cluster."""

    def cluster_with_id(self, native_id: str) -> Cluster: ...


LONGEST_PAUSE_WHILE_UNREACHABLE = 30.0
"""A try that reaches no server burdens none, and a long pause would show a cluster as down well after it is back."""


@dataclass(kw_only=True)
class Plan:
    """How all the sources of a Monitor are read. The Monitor explains the fields."""

    interval: float | None
    longest_backoff: float
    patterns: Sequence[str]
    finished_jobs: bool | Literal["if cheap"]
    limits: WantedLimits
    keep_records: bool
    changes_at_once: bool
    on_read: Callable[[Reading], None]
    hub_id: str | None = None

    def rounds_until_next_try(self, failures: int, latest: Failure | None) -> int:
        if not failures or not self.interval:
            return 1
        longest = self.longest_backoff
        if latest and latest.code == "unreachable":
            longest = min(longest, LONGEST_PAUSE_WHILE_UNREACHABLE)
        retries = RetryPolicy(first=2 * self.interval, longest=longest)
        return max(1, int(retries.pause(failures) / self.interval))

    def pause_before_news(self, failures: int) -> float:
        """A source goes on asking for as long as its news is unread, so reads that fail must come ever more slowly."""
        longest = max(NEWS_PAUSE, self.interval or 0)
        return RetryPolicy(first=2 * NEWS_PAUSE, longest=longest).pause(failures) if failures else NEWS_PAUSE


class Tracked:
    """The tries at one listing, or at one cluster."""

    task: Task | None = None
    """The latest try, which may have ended."""
    failures = 0
    """How many tries have failed since the last good one."""
    ended_at: float | None = None

    @property
    def busy(self) -> bool:
        return self.task is not None and self.task.running

    @property
    def hangs(self) -> bool:
        """Whether a try that was given up at its deadline is still running."""
        return self.task is not None and self.task.running and self.task.overdue


class TrackedCluster(Tracked):
    def __init__(self, cluster: Cluster) -> None:
        self.name, self.native_id = cluster.name, cluster.native_id
        self.reading: Reading | None = None
        """The latest reading. If it failed, its report is stale and holds the last good snapshot."""
        self.memory = RouteMemory()
        self.news: Cluster | None = None
        """How to read it, while its source is asking for a read before the next round."""
        self.news_due_at = 0.0
        self.reads_news = False
        """Whether the latest try was one that its source asked for."""
        self.rounds_to_skip = 0
        self.after_read: list[Callable[[], None]] = []
        """Each is called once, when the read under way ends or the source is retired."""

    def remember(self, reading: Reading) -> None:
        report, before = reading.report, self.reading.report if self.reading else None
        if before and before.via and not report.via:  # Its hub failed, and it is still the same cluster from there.
            report = structs.replace(report, source=before.source, via=before.via)
        if report.snapshot is None and before and before.snapshot:
            report = structs.replace(
                report,
                status="stale",
                snapshot=before.snapshot,
                identity=before.identity,
                fingerprints=before.fingerprints,
                also_named=before.also_named,
            )
        self.reading = replace(reading, report=report)

    def release_waiters(self) -> None:
        waiters, self.after_read = self.after_read, []
        for waiter in waiters:
            waiter()


Readers = Mapping[TrackedCluster, Callable[[], None]]
"""For each cluster of a listing, a function that starts its read unless one is under way.

They are not kept after the listing, because a cluster of a file or a hub holds all the bytes that were listed.
"""


class TrackedSource(Tracked):
    def __init__(self, entry: ConfiguredSource, plan: Plan, tasks: Tasks) -> None:
        self.entry, self._plan, self._tasks = entry, plan, tasks
        self.due_at = tasks.clock.monotonic()
        self.listed: list[TrackedCluster] = []
        """The wanted clusters of the last good listing."""
        self.names: list[str] = []
        """The names of all clusters of that listing, wanted or not."""
        self.failed_listing: Reading | None = None
        """Why the last listing failed, if it did."""
        self.known: dict[tuple[str | None, int], TrackedCluster] = {}
        """The listed clusters, those asked for by id, and those that left the list while they were being read.

        The key is a cluster's name or native id, and how many clusters before it in the list have the same.
        """
        self.after_listing: list[Callable[[Readers], None]] = []
        """Each is called once, when the listing under way ends or the source is retired."""
        self.retired = False
        self._in_round = False
        self._began_at = -math.inf
        self._listing_seconds: float | None = None
        self._is_addressable = isinstance(entry.source, Addressable)

    def reads_as(self, entry: ConfiguredSource) -> bool:
        """Whether what was read so far also holds for `entry`."""
        old = self.entry
        return (old.address, old.name, old.resource_names) == (entry.address, entry.name, entry.resource_names)

    def begin_round(self) -> None:
        """Starts a listing, after which each cluster that is due is read. One that comes too soon is put off."""
        now = self._tasks.clock.monotonic()
        if self._plan.interval is not None and now < (earliest := self._began_at + self.entry.min_interval):
            self.due_at = earliest
            return
        self._began_at, self.due_at = now, now + (self._plan.interval or 0)
        self._in_round = True
        self.start_listing()

    def retire(self) -> None:
        """Releases those who wait, and closes the source."""
        self.retired = True
        self._release_waiters({})
        for tracked in self.known.values():
            tracked.release_waiters()
        self._tasks.afterwards(self.entry.source.close)

    def start_listing(self) -> None:
        if self.busy or self.retired:
            return
        entry, deadline = self.entry, Deadline(self.entry.timeout)
        self.task = self._tasks.start(
            entry.name,
            deadline,
            lambda task: list_clusters(entry, self._attempt(deadline, task)),
            partial(self._listing_ended, deadline, Stopwatch(self._tasks.clock)),
        )

    def with_news(self) -> list[TrackedCluster]:
        """The clusters whose source asks for a read, and that are not being read."""
        return [tracked for tracked in self.listed if tracked.news and not tracked.busy]

    def read_news(self, *, at_once: bool = False) -> None:
        for tracked in self.with_news():
            if tracked.news and (at_once or tracked.news_due_at <= self._tasks.clock.monotonic()):
                deadline, watch = Deadline(self.entry.timeout), Stopwatch(self._tasks.clock)
                self.start_read(tracked, tracked.news, deadline, watch, is_round=False)

    def start_read(
        self, tracked: TrackedCluster, cluster: Cluster, deadline: Deadline, watch: Stopwatch, *, is_round: bool = True
    ) -> None:
        if tracked.busy and tracked.reads_news and not tracked.hangs:  # It does less than a round, so a round follows.
            tracked.reads_news = False
            tracked.after_read.append(lambda: self.start_read(tracked, cluster, Deadline(deadline.seconds), watch))
        if tracked.busy or self.retired:
            return
        entry, listing_seconds = self.entry, self._listing_seconds
        following = self._following(tracked, cluster, is_round=is_round)
        tracked.news, tracked.reads_news = None, not is_round

        def on_done(outcome: Reading | Exception) -> None:
            if self.retired:
                return
            reading = failed_reading(entry, cluster, outcome, watch) if isinstance(outcome, Exception) else outcome
            # A relayed report that is down has no failure of ours, and whoever made it does their own backing off.
            tracked.failures = tracked.failures + 1 if reading.failure else 0
            tracked.rounds_to_skip = self._plan.rounds_until_next_try(tracked.failures, reading.failure) - 1
            tracked.ended_at = self._tasks.clock.monotonic()
            tracked.news_due_at = tracked.ended_at + self._plan.pause_before_news(tracked.failures)
            records = reading.records if self._plan.keep_records else None
            next_try_at = self._time_of_round(tracked.rounds_to_skip) if reading.failure else None
            reading = replace(reading, records=records, listing_seconds=listing_seconds, next_try_at=next_try_at)
            self._record(tracked, reading)
            tracked.release_waiters()
            self._tasks.changed()

        tracked.task = self._tasks.start(
            cluster.name,
            deadline,
            lambda task: read_cluster(entry, cluster, self._attempt(deadline, task, following), watch),
            on_done,
        )

    def _time_of_round(self, skipped: int) -> datetime | None:
        """When the round after so many skipped ones is due."""
        if self._plan.interval is None:
            return None
        clock, pause = self._tasks.clock, max(self._plan.interval, self.entry.min_interval)
        return clock.wall() + timedelta(seconds=max(0, self.due_at - clock.monotonic()) + skipped * pause)

    def _following(self, tracked: TrackedCluster, cluster: Cluster, *, is_round: bool) -> Following | None:
        def wake() -> None:
            with self._tasks.changing():
                tracked.news = cluster
                self._tasks.lock.notify_all()

        if self._plan.interval is None:
            return None
        return Following(
            interval=self._plan.interval,
            next_round_in=self.due_at - self._tasks.clock.monotonic(),
            is_round=is_round,
            wants_changes=self._plan.changes_at_once,
            wake=wake,
        )

    def _attempt(self, deadline: Deadline, task: Task, following: Following | None = None) -> Attempt:
        wanted = self._plan.finished_jobs
        return Attempt(
            deadline,
            self.entry.source.has_cheap_finished_jobs if wanted == "if cheap" else wanted,
            partial(setattr, task, "note"),
            limits=self._plan.limits,
            hub_id=self._plan.hub_id,
            following=following,
            checks_rights=self._plan.keep_records,
        )

    def _record(self, tracked: TrackedCluster, reading: Reading) -> None:
        # A read that fails, or that gets no answer to its question for the identity, is still of the same cluster.
        if tracked.reading and not reading.report.identity:
            reading = replace(reading, key=tracked.reading.key)
        tracked.remember(reading)
        self._plan.on_read(reading)

    def _listing_ended(self, deadline: Deadline, watch: Stopwatch, outcome: list[Cluster] | Exception) -> None:
        if self.retired:
            return
        shown = self.failed_listing, self.names
        self.ended_at = self._tasks.clock.monotonic()
        readers: Readers = {}
        if isinstance(outcome, Exception):
            self._listing_failed(failed_reading(self.entry, None, outcome, watch))
        else:
            self.failed_listing, self.failures, self._listing_seconds = None, 0, watch.seconds
            readers = {
                tracked: partial(self.start_read, tracked, cluster, deadline, watch)
                for tracked, cluster in self._relist(outcome)
            }
        if self._in_round:
            _read_those_due(readers)
        self._in_round = False
        self._release_waiters(readers)
        if shown != (self.failed_listing, self.names):
            self._tasks.changed()

    def _listing_failed(self, reading: Reading) -> None:
        self.failures += 1
        rounds = self._plan.rounds_until_next_try(self.failures, reading.failure)
        self.due_at = self._tasks.clock.monotonic() + rounds * (self._plan.interval or 0)
        self.failed_listing = reading = replace(reading, next_try_at=self._time_of_round(0))
        if not self.names:
            self._plan.on_read(reading)
        for tracked in self.listed:
            report = structs.replace(reading.report, cluster=tracked.name, native_id=tracked.native_id)
            self._record(tracked, replace(reading, key=lasting_name(self.entry, tracked.name), report=report))
            tracked.ended_at, tracked.rounds_to_skip = None, 0

    def _relist(self, clusters: Sequence[Cluster]) -> list[tuple[TrackedCluster, Cluster]]:
        before, self.known = self.known, {}
        seen: Counter[str | None] = Counter()
        pairs = []
        for cluster in clusters:
            if is_wanted(self.entry, cluster.name, self._plan.patterns):
                label = cluster.native_id if self._is_addressable else cluster.name
                key = label, seen[label]
                seen[label] += 1
                tracked = self.known[key] = before.pop(key) if key in before else TrackedCluster(cluster)
                tracked.name, tracked.native_id = cluster.name, cluster.native_id
                pairs.append((tracked, cluster))
        self.known |= {key: tracked for key, tracked in before.items() if tracked.busy}
        self.listed = [tracked for tracked, _ in pairs]
        self.names = [cluster.name for cluster in clusters]
        return pairs

    def _release_waiters(self, readers: Readers) -> None:
        waiters, self.after_listing = self.after_listing, []
        for waiter in waiters:
            waiter(readers)


def _read_those_due(readers: Readers) -> None:
    for tracked, start_read in readers.items():
        if not tracked.rounds_to_skip:
            start_read()
        elif not tracked.busy:
            tracked.rounds_to_skip -= 1
