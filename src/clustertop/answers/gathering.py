"""Fetches what a table or a question needs, for the front ends that take the command's flags as named values."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from clustertop.analysis.status import Measured
from clustertop.answers.declarations import Context, Declaration, Table
from clustertop.answers.parameters import AT, CLUSTER, SORT, TIMEZONE, Parameter, Typed
from clustertop.config.resolver import FALLBACK, ConfiguredSource
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.naming import matches, select_names
from clustertop.fleet.reading import Reading
from clustertop.history.location import Location, StoreError
from clustertop.history.on_demand import stored_past
from clustertop.history.past import read_past, read_stored_past, store_if_any
from clustertop.measurements.fetching import LEAST_INTERVAL, fetch_measurements
from clustertop.model import ConfigError, Report
from clustertop.model.limit import EVERYBODYS_LIMITS
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.request import Request
from clustertop.model.units import as_if_at, now
from clustertop.parsing.times import parse_past_moment, parse_zone
from clustertop.text import split_commas

if TYPE_CHECKING:
    from clustertop.history.store import Store

Kept = TypeVar("Kept")
OfCluster = TypeVar("OfCluster", Report, ClusterPast)

BACKGROUND_SECONDS = 300
"""How long the past behind an answer about the present is kept. It changes slowly, and costs an accounting much."""
_MOST_KEPT = 16
_NEEDS_ADDRESSES = "give the clusters' addresses in place of their reports"


class Asked(NamedTuple):
    declared: Declaration
    typed: Typed
    request: Request | None = None

    @property
    def patterns(self) -> list[str]:
        return split_commas(self.typed.get(CLUSTER.name, ()))

    def value(self, parameter: Parameter) -> Any:
        return parameter.value(self.typed.get(parameter.name, ()))

    def context(self) -> Context:
        """It has no reports yet, so wrong words are refused before any cluster is read."""
        return self.declared.context((), self.typed, sort=self.value(SORT), request=self.request)


class Gatherer:
    """This one has only the history. Its subclasses add the present."""

    def __init__(self, locate: Callable[[], Location], warn: Callable[[str], None]) -> None:
        self._locate, self._warn = locate, warn
        self._entries: Sequence[ConfiguredSource] = ()
        self._fetching = threading.Lock()

    @contextmanager
    def context_for(self, asked: Asked) -> Iterator[Context]:
        """Answer within the block, since a moment that `at` names is the present only there.

        Threads take turns to fetch, so that they can share a read, and then work out their answers side by side.
        """
        on_demand = partial(stored_past, self._locate, self._warn)
        if at := asked.value(AT):
            with as_if_at(parse_past_moment(at, now(), parse_zone(asked.value(TIMEZONE)))):
                yield replace(self._in_turn(self._recorded, asked), stored_past=partial(on_demand, ()))
        else:
            yield replace(self._in_turn(self._present, asked), stored_past=partial(on_demand, self._entries))

    def _in_turn(self, fetch: Callable[[Asked], Context], asked: Asked) -> Context:
        with self._fetching:
            return fetch(asked)

    def _present(self, asked: Asked) -> Context:
        return self._recorded(asked)

    def _recorded(self, asked: Asked) -> Context:
        from clustertop.history.moments import reports_at
        from clustertop.history.store import Store

        context = asked.context()
        with Store(self._locate()) as store:
            if (wanted := asked.declared.needs_past(context)) and not wanted.is_optional:
                return replace(
                    context, past=_chosen(read_past(wanted, store, (), context.now, other_clusters=()), asked)
                )
            finished_jobs = asked.declared.needs_finished_jobs(context)
            reports = reports_at(store, context.now, asked.patterns, finished_jobs=finished_jobs)
            past = read_stored_past(wanted, store, reports, context.now) if wanted else ()
            return replace(context, reports=reports, past=past)

    def _past(self, wanted: WantedPast, read: "Callable[[Store | None], list[ClusterPast]]") -> list[ClusterPast]:
        """An answer about the present can do without a store that has failed."""
        try:
            with store_if_any(self._locate()) as store:
                return read(store)
        except StoreError as error:
            if not wanted.is_optional:
                raise
            self._warn(str(error))
            return read(None)


class FromReports(Gatherer):
    """It contacts no scheduler and no Prometheus, and takes the past from the store alone."""

    def __init__(self, reports: Sequence[Report], locate: Callable[[], Location], warn: Callable[[str], None]) -> None:
        super().__init__(locate, warn)
        self._reports = reports

    def _recorded(self, asked: Asked) -> Context:
        raise ConfigError("`at` reads the history alone; leave out the reports")

    def _present(self, asked: Asked) -> Context:
        declared, context, reports = asked.declared, asked.context(), _chosen(self._reports, asked)
        wanted = declared.needs_past(context)
        if isinstance(declared, Table) and declared.needs_finished_jobs(context) and not wanted:
            raise ConfigError(f"reports may lack the finished jobs; {_NEEDS_ADDRESSES}")
        context = replace(context, reports=reports)
        if not wanted:
            return context
        found = self._past(wanted, lambda store: read_stored_past(wanted, store, reports, context.now) if store else [])
        if not wanted.is_optional:
            known = {past.cluster: past for past in found}
            error = f"the history has nothing of it; to ask its accounting, {_NEEDS_ADDRESSES}"
            found = [
                known.get(report.cluster) or ClusterPast(cluster=report.cluster, period=wanted.period, error=error)
                for report in reports
            ]
        return replace(context, past=found)


class FromSources(Gatherer):
    """Reads the clusters as the command does.

    With `max_age`, it is for many questions: a read serves all that come within so many seconds of its end.
    `are_named` says that the user named these sources, so that the store's further clusters are left out.
    """

    def __init__(
        self,
        entries: Sequence[ConfiguredSource],
        locate: Callable[[], Location],
        warn: Callable[[str], None],
        *,
        are_named: bool,
        patterns: Sequence[str] = (),
        max_age: float = 0,
    ) -> None:
        super().__init__(locate, warn)
        self._entries, self._are_named, self._patterns, self._max_age = entries, are_named, patterns, max_age
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def _recorded(self, asked: Asked) -> Context:
        location = self._locate()
        may_tell = location.is_default if self._are_named else location.is_unused_default
        if may_tell and all(entry.source.has_own_past for entry in self._entries):
            entries = [replace(entry, source=entry.source.as_at(now())) for entry in self._entries]
            then = FromSources(entries, self._locate, self._warn, are_named=True, patterns=self._patterns)
            return then._present(asked)
        context = super()._recorded(asked)
        if not self._patterns:
            return context
        return replace(context, reports=self._within(context.reports), past=self._within(context.past))

    def _present(self, asked: Asked) -> Context:
        declared, context = asked.declared, asked.context()
        if (wanted := declared.needs_past(context)) and not wanted.is_optional:
            question = declared.name, repr(sorted(asked.typed.items()))
            return self._recent(question, self._max_age, lambda: self._of_period(asked, context, wanted))
        began, measurements = now(), dict[str, Measured]()
        if isinstance(declared, Table) and declared.measured_over:
            seconds = declared.measured_over(context)
            # Measurements are compared with the read that they were made for, so the two are kept together.
            max_age = max(self._max_age, LEAST_INTERVAL)
            readings, measurements = self._recent(seconds, max_age, lambda: self._measured(declared, context, seconds))
        else:
            readings = self._readings(declared, context)
        reports = _chosen([reading.report for reading in readings], asked)
        names = [report.cluster for report in reports]
        readings = [reading for reading in readings if reading.report.cluster in names]
        past: Sequence[ClusterPast] = ()
        if wanted:
            read = partial(read_past, wanted, readings=readings, now=began)
            key = declared.name, *((report.cluster, report.status) for report in reports)
            past = self._recent(key, BACKGROUND_SECONDS, lambda: self._past(wanted, read))
        return replace(
            context,
            reports=reports,
            measurements={name: measured for name, measured in measurements.items() if name in names},
            past=past,
            now=now(),
            is_served=bool(self._max_age) and any(report.attempted_at < began for report in reports),
        )

    def _of_period(self, asked: Asked, context: Context, wanted: WantedPast) -> Context:
        with store_if_any(self._locate()) as store:
            readings: Sequence[Reading] = ()
            # This machine is nobody's cluster by default.
            if store is None or self._entries[0].origin != FALLBACK:
                readings = self._readings(asked.declared, context, finished_jobs=wanted.runs)
            if asked.patterns:  # A pattern may name a cluster that only the store has, so it is checked last.
                readings = [reading for reading in readings if _matches(reading.report.cluster, asked.patterns)]
            others = None if self._are_named else asked.patterns
            past = _chosen(self._within(read_past(wanted, store, readings, context.now, other_clusters=others)), asked)
        return replace(context, reports=[reading.report for reading in readings], past=past)

    def _measured(
        self, declared: Declaration, context: Context, seconds: int
    ) -> tuple[Sequence[Reading], dict[str, Measured]]:
        readings = self._readings(declared, context)
        return readings, fetch_measurements([(reading.report, reading.entry) for reading in readings], seconds)

    def _readings(self, declared: Declaration, context: Context, *, finished_jobs: bool = False) -> Sequence[Reading]:
        finished_jobs = finished_jobs or declared.needs_finished_jobs(context)
        limits = EVERYBODYS_LIMITS if self._max_age else declared.needs_limits(context)

        def read() -> Sequence[Reading]:
            monitor = Monitor(self._entries, patterns=self._patterns, finished_jobs=finished_jobs, limits=limits)
            return monitor.read_once().readings

        return self._recent(("read", finished_jobs), self._max_age, read)

    def _within(self, items: Sequence[OfCluster]) -> list[OfCluster]:
        return [item for item in items if not self._patterns or _matches(item.cluster, self._patterns)]

    def _recent(self, key: Hashable, seconds: float, fetch: Callable[[], Kept]) -> Kept:
        if not self._max_age:
            return fetch()
        self._kept = {key: kept for key, kept in self._kept.items() if monotonic() < kept[0]}
        if key not in self._kept:
            value = fetch()
            if len(self._kept) >= _MOST_KEPT:
                self._kept.popitem()  # The newest goes, so that the read which all questions share stays.
            self._kept[key] = monotonic() + seconds, value
        kept: Kept = self._kept[key][1]
        return kept


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(matches(pattern, name) for pattern in patterns)


def _chosen(items: Sequence[OfCluster], asked: Asked) -> list[OfCluster]:
    """A pattern that matches no cluster is refused."""
    names = set(select_names([item.cluster for item in items], asked.patterns))
    return [item for item in items if item.cluster in names]
