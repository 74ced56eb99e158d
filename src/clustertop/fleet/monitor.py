"""The engine that reads a fleet, once or again and again, and remembers each cluster's last good snapshot."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, Self

from clustertop import runtime
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.clock import SYSTEM_CLOCK, Clock
from clustertop.fleet.events import Subscriber, Subscription
from clustertop.fleet.naming import UnknownClusterError
from clustertop.fleet.reading import Reading
from clustertop.fleet.state import FleetState, listed_names, may_hold_unknown_clusters, state_of, unmatched_patterns
from clustertop.fleet.tasks import Tasks
from clustertop.fleet.tracking import Plan, Tracked, TrackedSource
from clustertop.model.limit import EVERYBODYS_LIMITS, WantedLimits
from clustertop.transport.deadline import in_slices

log = logging.getLogger(__name__)

LONGEST_BACKOFF = 300.0
STOP_SECONDS = 5.0
SWEEP_SECONDS = 15.0
QUIET_SWEEP_SECONDS = 120.0
"""A source may survive errors without a word, so there are sweeps even while no read fails."""
QUIET_SWEEP_SHARE = 0.05
"""Of the process's CPU time. Whoever has done little work, as in watching a quiet cluster, has left little behind."""


class Monitor:
    """Call `read_once`, or keep it reading in a `with` block. Only `read_...`, `wait` and `stop` block.

    Each source has a round every `interval` seconds (none if that is None): it lists its clusters, then reads each on
    a thread of its own. What fails is tried half as often each time, up to `longest_backoff`. What is still being read
    is left out, however long it hangs, so threads cannot pile up.

    With an interval, a source may follow its cluster between rounds, as Kubernetes's does. Such a cluster is also read
    when its source loses or regains touch with it, and with `changes_at_once` soon after every change.

    `on_change` is for screens. It gets the newest state on a thread of its own, and several changes during a call lead
    to only one more. Whoever must see every read calls `subscribe`.

    Every method is thread-safe. `stop` closes the entries' sources. `tasks` and `sources` are only for this package.
    """

    def __init__(
        self,
        entries: Sequence[ConfiguredSource],
        interval: float | None = None,
        *,
        patterns: Sequence[str] = (),
        on_change: Callable[[FleetState], None] | None = None,
        finished_jobs: bool | Literal["if cheap"] = False,
        limits: WantedLimits = EVERYBODYS_LIMITS,
        keep_records: bool = False,
        changes_at_once: bool = False,
        longest_backoff: float = LONGEST_BACKOFF,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.clock = clock
        self._plan = Plan(
            interval=interval,
            longest_backoff=longest_backoff,
            patterns=patterns,
            finished_jobs=finished_jobs,
            limits=limits,
            keep_records=keep_records,
            changes_at_once=changes_at_once,
            on_read=self._announce,
        )
        self._subscriptions: list[Subscription] = []
        self._never_matched = list(patterns)
        self._on_change = on_change
        self.tasks = Tasks(clock)
        self._lock = self.tasks.lock
        self.sources = [TrackedSource(entry, self._plan, self.tasks) for entry in entries]
        self._threads: list[threading.Thread] = []
        self._state: FleetState | None = None
        self._paused = self._stopped = False
        self._has_failed = False
        """Whether a read has failed, even in part, since the last sweep."""
        self._sweep_at = clock.monotonic() + SWEEP_SECONDS
        self._quiet_sweep_after_cpu = 0.0

    @property
    def interval(self) -> float | None:
        return self._plan.interval

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def read_once(self) -> FleetState:
        """Runs one round, in which each source has its own deadline. It needs no `start`, and closes no source."""
        self.refresh()
        in_slices(self._round_has_ended)
        self.check_patterns()
        return self.state()

    def read_news(self, seconds: float) -> FleetState | None:
        """After `read_once`, waits so long for a source to ask for a read, and makes it. It is None if none asks.

        This is for a caller who sets the pace of the rounds itself. Such a Monitor is paused, and never started.
        """

        def has_news() -> bool:
            return any(source.with_news() for source in self.sources)

        with self._lock:
            in_slices(partial(self._lock.wait_for, has_news), seconds)
            if not has_news():
                return None
        with self.tasks.changing():
            for source in self.sources:
                source.read_news(at_once=True)
        in_slices(self._round_has_ended)
        return self.state()

    def subscribe(self, subscriber: Subscriber) -> None:
        """From now until `stop`, the subscriber gets a Reading for every try at a cluster, in the order they ended.

        Each is as it came by its own route: routes are not merged, and a failure is `down` and never `stale`.
        """
        with self._lock:
            self._subscriptions.append(Subscription(subscriber))

    def read_as_hub(self, hub_id: str) -> None:
        """Has later reads leave out the reports that have already been through the hub with this id."""
        self._plan.hub_id = hub_id

    def check_patterns(self) -> None:
        """Raises UnknownClusterError once it is certain that a pattern matches no cluster.

        That takes a listing of every source that could hold it. A cluster that was there and has left is no error.
        """
        with self._lock:
            self._never_matched = unmatched_patterns(self.sources, self._never_matched)
            if self._never_matched and not any(
                may_hold_unknown_clusters(source, self._plan.patterns) for source in self.sources
            ):
                raise UnknownClusterError(self._never_matched[0], listed_names(self.sources))

    def start(self) -> None:
        for loop in (self._keep_time, self._tell_changes) if self._on_change else (self._keep_time,):
            self._threads.append(threading.Thread(target=loop, daemon=True, name="clustertop-monitor"))
            self._threads[-1].start()

    def stop(self) -> None:
        """Fails whoever still waits, lets subscribers catch up, and leaves reads under way to their deadlines."""
        with self.tasks.changing():
            if not self._stopped:
                self._stopped = True
                for source in self.sources:
                    source.retire()
                for subscription in self._subscriptions:
                    subscription.close()
                self._lock.notify_all()
        for thread in *self._threads, *(subscription.thread for subscription in self._subscriptions):
            if thread is not threading.current_thread():
                thread.join(STOP_SECONDS)

    def state(self) -> FleetState:
        with self._lock:
            if self._state is None or self._state.version != self.tasks.version:
                self._state = state_of(self.sources, self._plan.patterns, self.tasks.version, paused=self._paused)
            return self._state

    def own_readings(self) -> list[Reading]:
        """The latest reading by every route, as a subscriber gets it: not merged, and not renamed to be unique."""
        with self._lock:
            readings = [cluster.reading for source in self.sources for cluster in source.listed]
            readings += [source.failed_listing for source in self.sources if not source.names]
            return [reading for reading in readings if reading]

    def wait(
        self, until: Callable[[FleetState], object] = lambda state: not state.first_reads, timeout: float | None = None
    ) -> FleetState:
        """Waits until `until` holds (by default, until every cluster has a report), the time is up or it stops."""
        with self._lock:
            in_slices(partial(self._lock.wait_for, lambda: self._stopped or until(self.state())), timeout)
            return self.state()

    def underway(self) -> list[tuple[str, str]]:
        """What is being read just now, each with its latest note of progress. This is not told to `on_change`."""
        with self._lock:
            named: list[tuple[str, Tracked]] = [(source.entry.name, source) for source in self.sources]
            named += [(cluster.name, cluster) for source in self.sources for cluster in source.listed]
            tasks = [(name, tracked.task) for name, tracked in named if tracked.task]
            return [(name, task.note) for name, task in tasks if task.running and not task.overdue]

    def seconds_to_next_try(self, reading: Reading) -> float | None:
        """How long until this reading's cluster is asked again, unless reads are paused. None means only on request."""
        with self._lock:
            source = next((source for source in self.sources if source.entry is reading.entry), None)
            if source is None or self.interval is None:
                return None
            tracked = [cluster for cluster in source.listed if cluster.reading and cluster.reading.key == reading.key]
            if source.busy or any(cluster.busy for cluster in tracked):
                return 0
            skipped = max((cluster.rounds_to_skip for cluster in tracked), default=0)
            return max(0.0, source.due_at - self.clock.monotonic()) + skipped * self.interval

    def refresh(self) -> None:
        """Begins a round of every source now, whatever the back-off, and also while paused."""
        with self.tasks.changing():
            for source in self.sources:
                for cluster in source.listed:
                    cluster.rounds_to_skip = 0
                source.begin_round()

    def pause(self) -> None:
        """Begins no further rounds. Reads that are under way still end, and are told."""
        self._set_paused(paused=True)

    def resume(self) -> None:
        self._set_paused(paused=False)

    def replace(self, entries: Sequence[ConfiguredSource]) -> None:
        """Takes a reloaded config. An unchanged cluster keeps its snapshot, its schedule and its connections."""
        with self.tasks.changing():
            before, self.sources = self.sources, []
            for entry in entries:
                if kept := next((source for source in before if source.reads_as(entry)), None):
                    before.remove(kept)
                    if entry.source is not kept.entry.source:
                        self.tasks.afterwards(entry.source.close)
                    kept.entry = dataclasses.replace(entry, source=kept.entry.source)
                self.sources.append(kept or TrackedSource(entry, self._plan, self.tasks))
            for source in before:
                source.retire()
            self.tasks.changed()

    def tick(self) -> None:
        """Does what is due by the clock. A started Monitor calls this itself; call it after moving a clock by hand."""
        with self.tasks.changing():
            self.tasks.give_up_overdue()
            for source in self._polled():
                if source.due_at <= self.clock.monotonic():
                    source.begin_round()
                elif not source.busy:  # Otherwise a round is about to read its clusters.
                    source.read_news()

    def _set_paused(self, *, paused: bool) -> None:
        with self.tasks.changing():
            if paused != self._paused:
                self._paused = paused
                self.tasks.changed()

    def _polled(self) -> Sequence[TrackedSource]:
        return () if self.interval is None or self._paused else self.sources

    def _announce(self, reading: Reading) -> None:
        if reading.report.status != "ok" or reading.causes:
            self._has_failed = True
        for subscription in self._subscriptions:
            subscription.send(reading)

    def _round_has_ended(self, seconds: float) -> bool:
        self.tick()
        with self._lock:
            times = [expiry - self.clock.monotonic() for expiry in self.tasks.expiries()]
            return self._lock.wait_for(lambda: self.tasks.idle, max(0.0, min([seconds, *times])))

    def _keep_time(self) -> None:
        while not self._stopped:
            self.tick()
            self._sweep_if_due()
            with self._lock:
                times = self.tasks.expiries() + [source.due_at for source in self._polled()]
                waiting = (source.with_news() for source in self._polled() if not source.busy)
                times += [cluster.news_due_at for clusters in waiting for cluster in clusters]
                if not self._stopped:
                    self._lock.wait(max(0.0, min(times) - self.clock.monotonic()) if times else None)

    def _sweep_if_due(self) -> None:
        """Frees the replies of failed reads, but spends at most a hundredth of the time on that."""
        start = self.clock.monotonic()
        is_due_anyway = (
            start >= self._sweep_at + QUIET_SWEEP_SECONDS and time.process_time() >= self._quiet_sweep_after_cpu
        )
        if is_due_anyway or (self._has_failed and start >= self._sweep_at):
            self._has_failed = False
            cost = runtime.free_failed_replies()
            self._sweep_at = start + max(SWEEP_SECONDS, 100 * cost)
            self._quiet_sweep_after_cpu = time.process_time() + cost / QUIET_SWEEP_SHARE

    def _tell_changes(self) -> None:
        told = 0
        while self._on_change:
            with self._lock:
                while self.tasks.version == told and not self._stopped:
                    self._lock.wait()
                if self._stopped:
                    return
                state = self.state()
            told = state.version
            try:
                self._on_change(state)
            except Exception:
                log.exception("showing a change failed")
