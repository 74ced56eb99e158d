"""Fetches the past that an answer wants: from the store, and what that lacks from the schedulers' own accounting.

Each part of a period is taken from one of the two, so nothing counts twice. No database library is imported unless
there is a store.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from clustertop.analysis.past.report import NEARLY_ALL
from clustertop.analysis.past.tallies import held_by_step, merged, tally_runs
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.accounting import accountings_of
from clustertop.fleet.clock import Stopwatch
from clustertop.fleet.naming import matches
from clustertop.fleet.reading import Reading, list_clusters, read_cluster
from clustertop.history.location import Location, NoStoreError
from clustertop.model import ConfigError, Notice, Report, Snapshot, SourceError
from clustertop.model.past import (
    LATEST_PERIOD,
    MOST_RUNS,
    ClusterPast,
    Integrals,
    Owner,
    PastSource,
    Step,
    Tally,
    WantedPast,
    parts_lacking_use,
)
from clustertop.model.period import Period, joined
from clustertop.model.run import Run, RunKey, RunPeriod, run_of
from clustertop.parsing.times import FIRST_YEAR, LAST_YEAR
from clustertop.sources.base import Attempt, SingleSource
from clustertop.transport.deadline import Deadline

if TYPE_CHECKING:
    from clustertop.history.own_past import ToldPast
    from clustertop.history.store import Store
    from clustertop.history.stored_past import StoredPast

Progress = Callable[[str], None]

_ALL_TIME = Period(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC), datetime(LAST_YEAR, 1, 1, tzinfo=UTC))
_ONE_QUERY = timedelta(days=1)
"""Gaps that lie closer together are asked for as one, to spare the accounting's database."""
_USE = "cpu_seconds", "peak_memory_bytes", "gpu_use", "peak_gpu_memory_bytes"


@contextmanager
def store_if_any(location: Location) -> "Iterator[Store | None]":
    """Opens a store for reading. That there is none is an error only if somebody named it."""
    if location.is_unused_default:
        yield None
        return
    from clustertop.history.store import Store

    try:
        store = Store(location)
    except NoStoreError:
        if not location.is_default:
            raise
        yield None
        return
    with store:
        yield store


def read_past(
    wanted: WantedPast,
    store: "Store | None",
    readings: Sequence[Reading],
    now: datetime,
    *,
    other_clusters: Sequence[str] | None = None,
    progress: Progress = lambda note: None,
) -> list[ClusterPast]:
    """The past of each cluster that was read, in order.

    With `other_clusters`, the store's further clusters follow: those that match one of these patterns, or all of them.
    """
    if store is None:
        return [_past(wanted, reading.report.cluster, None, reading, progress) for reading in readings]
    from clustertop.history.clusters import find_cluster, stored_clusters
    from clustertop.history.stored_past import StoredPast

    with store.transaction() as connection:
        found = [(reading.report.cluster, find_cluster(connection, reading), reading) for reading in readings]
        taken = {*(name for name, _, _ in found), *(cluster.name for _, cluster, _ in found if cluster)}
        others = [] if other_clusters is None else stored_clusters(connection)
        clusters = [
            (cluster.name, cluster, None)
            for cluster in others
            if cluster.name not in taken
            and (not other_clusters or any(matches(pattern, cluster.name) for pattern in other_clusters))
        ]
        return [
            _past(
                wanted,
                name,
                StoredPast(store.location, connection, cluster, now) if cluster else None,
                reading,
                progress,
            )
            for name, cluster, reading in [*found, *clusters]
        ]


def read_stored_past(wanted: WantedPast, store: "Store", reports: Sequence[Report], now: datetime) -> list[ClusterPast]:
    """What the store alone has of the clusters in these reports, for a caller that has no source to ask."""
    from clustertop.history.clusters import find_cluster
    from clustertop.history.stored_past import StoredPast

    with store.transaction() as connection:
        return [
            _past(
                _up_to(report, wanted),
                report.cluster,
                StoredPast(store.location, connection, cluster, now),
                None,
                lambda note: None,
            )
            for report in reports
            if (cluster := find_cluster(connection, report))
        ]


def _up_to(report: Report, wanted: WantedPast) -> WantedPast:
    """The latest runs are those before the snapshot, which may have been saved long ago."""
    if not wanted.latest_runs:
        return wanted
    end = report.snapshot.observed_at + timedelta(microseconds=1) if report.snapshot else wanted.period.end
    return structs.replace(wanted, period=Period(end - LATEST_PERIOD, end))


def _told_past(reading: Reading) -> "ToldPast | None":
    entry, report = reading.entry, reading.report
    if entry.source.has_own_past and report.snapshot:
        from clustertop.history.own_past import ToldPast

        for cluster in list_clusters(entry, Attempt(Deadline(entry.timeout))):
            if cluster.name == report.cluster and cluster.own_past:
                return ToldPast(cluster.own_past(), report.snapshot, partial(_own_moments, entry, cluster.name))
    return None


def _own_moments(entry: ConfiguredSource, name: str, moments: Iterable[datetime]) -> Iterator[Report]:
    for moment in moments:
        earlier, attempt = replace(entry, source=entry.source.as_at(moment)), Attempt(Deadline(entry.timeout))
        cluster = next(cluster for cluster in list_clusters(earlier, attempt) if cluster.name == name)
        yield read_cluster(earlier, cluster, attempt, Stopwatch()).report


def _past(
    wanted: WantedPast, name: str, stored: "StoredPast | ToldPast | None", reading: Reading | None, progress: Progress
) -> ClusterPast:
    """A source's own past is used only where the store has nothing of the cluster."""
    wanted = _up_to(reading.report, wanted) if reading else wanted
    if stored is None and reading and (stored := _told_past(reading)) and wanted.accounting_seconds:
        end = min(wanted.period.end, stored.observed_at())  # A demo's clock may have been stopped long ago.
        wanted = structs.replace(wanted, period=Period(end - timedelta(seconds=wanted.accounting_seconds), end))
    past = _Gathering(wanted, name, stored, reading, progress).past()
    if wanted.before is None:
        return past
    # A period that is not wholly known is compared with nothing, so the accounting is spared the earlier one.
    asks = wanted.asks_accounting and past.coverage >= NEARLY_ALL
    earlier = structs.replace(wanted, period=wanted.before, steps=(wanted.before,), asks_accounting=asks)
    return replace(past, before=_Gathering(earlier, name, stored, reading, progress, is_earlier=True).past())


def _nearest_known(stored: "StoredPast | ToldPast", period: Period) -> Period | None:
    known = joined([*stored.covered("reads", _ALL_TIME), *stored.covered("accounting", _ALL_TIME)])
    return min(known, key=lambda part: max(part.start - period.end, period.start - part.end), default=None)


def _only_in(snapshot: Snapshot, known: Sequence[Run], period: Period) -> list[Run]:
    """The jobs of the present read that reach into the period, and that nothing else has told of."""
    ids = {run.key.id for run in known}
    return [
        run
        for run in map(run_of, snapshot.jobs or ())
        if run.key.id not in ids
        and (run.submitted_at or run.started_at or snapshot.observed_at) < period.end
        and (run.ended_at or snapshot.observed_at) >= period.start
    ]


class _Gathering:
    """One cluster and one period. The accounting comes a day at a time, and each day is added up and let go."""

    def __init__(
        self,
        wanted: WantedPast,
        name: str,
        stored: "StoredPast | ToldPast | None",
        reading: Reading | None,
        progress: Progress,
        *,
        is_earlier: bool = False,
    ) -> None:
        self._wanted, self._name, self._stored, self._reading, self._progress = wanted, name, stored, reading, progress
        self._is_earlier = is_earlier
        self._figures: Sequence[Integrals] = stored.levels(wanted.steps) if stored else [{}] * len(wanted.steps)
        self._held = [Tally() for _ in wanted.steps]
        self._tallies: dict[Owner, Tally] = {}
        self._runs: dict[RunKey, Run] = {}
        self._asked: list[Period] = []
        """The parts that the accounting has answered for."""
        self._asked_in_full: dict[str, list[Period]] = {}
        """Those of them in which it showed everybody's jobs, by the name of the source."""
        self._observed_at = stored.observed_at() if stored else None
        self._warnings: dict[Notice, None] = dict.fromkeys(stored.warnings if stored else ())
        self._error: str | None = None

    def past(self) -> ClusterPast:
        wanted, stored, period = self._wanted, self._stored, self._wanted.period
        watched, with_jobs, imported = (
            stored.covered(kind, period) if stored else [] for kind in ("reads", "jobs", "accounting")
        )
        if self._reading and wanted.asks_accounting and (gaps := period.without([*with_jobs, *imported])):
            self._ask_accounting(self._reading, gaps)
        accounted = joined([*imported, *(part for parts in self._asked_in_full.values() for part in parts)])
        runs = list(self._runs.values())
        if stored:
            self._add_stored(stored, accounted)
            listed = stored.runs.listed(period, wanted.users, wanted.latest_runs) if wanted.runs else ()
            runs += [run for run in listed if run.key not in self._runs]
        unaccounted = self._unaccounted(imported)
        if self._reading and self._reading.report.snapshot and wanted.with_use and wanted.asks_accounting:
            runs, unaccounted = self._with_use(self._reading, runs, unaccounted), ()
        sources = {stored.origin if stored else "": watched, "recorded accounting": imported, **self._asked_in_full}
        snapshot = self._reading.report.snapshot if self._reading else None
        covered = joined([*with_jobs, *accounted])
        if snapshot and wanted.runs and wanted.adds_present_jobs and not wanted.is_optional and period.without(covered):
            runs += _only_in(snapshot, runs, period)
            self._observed_at = max(snapshot.observed_at, self._observed_at or snapshot.observed_at)
        return ClusterPast(
            cluster=self._name,
            period=period,
            scheduler=stored.scheduler if stored else snapshot.scheduler if snapshot else None,
            viewer=snapshot.viewer if snapshot else None,
            covered=covered,
            watched=watched,
            unaccounted=unaccounted,
            nearest_known=_nearest_known(stored, period) if stored and not (covered or watched) else None,
            sources=[PastSource(name, round(period.share_in(parts), 6)) for name, parts in sources.items() if parts],
            observed_at=self._observed_at,
            warnings=list(self._warnings),
            error=self._error,
            steps=list(self._steps(accounted)),
            events=stored.events(self._name, period) if stored and wanted.events else (),
            runs=runs,
            tallies=self._tallies,
            moments=stored.moments if stored and wanted.moments else None,
        )

    def _unaccounted(self, imported: Sequence[Period]) -> Sequence[Period]:
        period, source = self._wanted.period, self._reading and self._reading.entry.source
        is_live = isinstance(source, SingleSource) and source.accounting() is not None
        has_failed = self._error or any(warning.code == "no_accounting" for warning in self._warnings)
        if not (self._stored and is_live) or has_failed:
            return ()
        return period.without([*imported, *self._stored.covered("asked", period), *self._asked])

    def _with_use(self, reading: Reading, runs: list[Run], unaccounted: Sequence[Period]) -> list[Run]:
        """No read shows what a run used. All else stays the store's, since the accounting may lack GPUs."""
        parts = parts_lacking_use(runs, unaccounted)
        uses: dict[RunKey, dict[str, object]] = {}
        try:
            if parts and (accounting := accountings_of(reading.entry).get(self._name)):
                for query in joined(parts, _ONE_QUERY):
                    for told in accounting.periods(query.start, query.end, self._tell):
                        ended = (run for run in told.runs if run.has_ended)
                        uses |= {run.key: {field: getattr(run, field) for field in _USE} for run in ended}
        except SourceError as error:
            self._warnings[Notice("no_accounting", f"what the jobs used is unknown: {error}")] = None
        return [structs.replace(run, **uses[run.key]) if run.key in uses else run for run in runs]

    def _ask_accounting(self, reading: Reading, gaps: Sequence[Period]) -> None:
        if reading.report.snapshot is None:
            self._error = reading.report.error
            return
        try:
            if accounting := accountings_of(reading.entry).get(self._name):
                queries = joined(gaps, _ONE_QUERY)
                for query in queries if accounting.is_saved else self._worth_asking(queries):
                    for told in accounting.periods(query.start, query.end, self._tell):
                        # Between the gaps the store counts, since the accounting may hide users or lack GPUs.
                        answered = query.overlap(Period(told.since, told.until))
                        for part in answered.parts_in(gaps) if answered else ():
                            self._add_accounted(told, part)
        except SourceError as error:
            if error.code == "not_found":
                self._warnings[Notice("no_accounting", str(error))] = None
            else:
                self._error = str(error)

    def _worth_asking(self, gaps: Sequence[Period]) -> Iterator[Period]:
        """Where the latest runs will do, it goes back in growing steps until a few queues' worth have come."""
        wanted, end = self._wanted, self._wanted.period.end
        start = end - timedelta(seconds=wanted.accounting_seconds or wanted.period.seconds)
        if not wanted.latest_runs:
            yield from Period(start, end).parts_in(gaps)
            return
        length = _ONE_QUERY
        while start < end and len(self._runs) < 3 * wanted.latest_runs:
            yield from Period(max(start, end - length), end).parts_in(gaps)
            end, length = end - length, 2 * length

    def _tell(self, note: str) -> None:
        self._progress(f"{self._name} ({note})")

    def _add_accounted(self, told: RunPeriod, part: Period) -> None:
        wanted = self._wanted
        is_first = part.start == wanted.period.start or not (self._stored or self._asked)
        self._asked.append(part)
        self._warnings |= dict.fromkeys(told.warnings)
        self._observed_at = max(told.observed_at, self._observed_at or told.observed_at)
        if wanted.tallies:
            tallies = tally_runs(told.runs, part, told.observed_at, label=wanted.label, is_first=is_first)
            self._tallies = merged([self._tallies, tallies])
        if wanted.runs:
            self._runs |= {run.key: run for run in told.runs if not wanted.users or run.user in wanted.users}
            if len(self._runs) > MOST_RUNS:
                raise ConfigError(f"that period has more than {MOST_RUNS:,} jobs; give a shorter one, or a user")
        if told.shows_all_users:
            self._asked_in_full.setdefault(told.origin, []).append(part)
            self._hold(self._unread([part]), lambda parts: held_by_step(told.runs, parts, told.observed_at))

    def _add_stored(self, stored: "StoredPast | ToldPast", accounted: Sequence[Period]) -> None:
        wanted, period = self._wanted, self._wanted.period
        if wanted.tallies:
            parts = (
                stored.runs.tallies(
                    part, wanted.label, counts=not self._is_earlier, is_first=part.start == period.start
                )
                for part in period.without(self._asked)
            )
            self._tallies = merged([self._tallies, *parts])
        asked = [part for parts in self._asked_in_full.values() for part in parts]
        self._hold(self._unread([rest for part in accounted for rest in part.without(asked)]), stored.runs.held_in)

    def _unread(self, periods: Sequence[Period]) -> list[tuple[int, Period]]:
        """The parts of these periods that lie in steps without a read, each with the position of its step."""
        steps = () if self._is_earlier else enumerate(self._wanted.steps)
        return [(at, part) for at, step in steps if not self._figures[at] for part in step.parts_in(periods)]

    def _hold(
        self, parts: Sequence[tuple[int, Period]], held_in: Callable[[list[Period]], list[dict[str, float]]]
    ) -> None:
        if parts:
            for (position, _), seconds in zip(parts, held_in([part for _, part in parts]), strict=True):
                self._held[position].add(Tally(seconds))

    def _steps(self, accounted: Sequence[Period]) -> Iterator[Step]:
        seconds = [0.0] * len(self._held)
        for position, part in self._unread(accounted):
            seconds[position] += part.seconds
        for step, figures, length, held in zip(self._wanted.steps, self._figures, seconds, self._held, strict=True):
            yield Step(period=step, figures=figures, accounted_seconds=length, held=held.seconds)
