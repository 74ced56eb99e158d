"""Which moment the view shows: the present, or one that the user stepped back to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from clustertop.answers.declarations import Context, Declaration, Question
from clustertop.answers.parameters import Typed
from clustertop.fleet.state import FleetState
from clustertop.history.location import StoreError
from clustertop.model import Report
from clustertop.model.units import now
from clustertop.parsing.times import parse_past_moment
from clustertop.render.freshness import stamps_of
from clustertop.tui.background import Background, free_later
from clustertop.tui.past import History


@dataclass(frozen=True)
class ShownFleet:
    """The fleet at one moment. It never changes, so other threads can work on it."""

    state: FleetState
    history: History
    moment: datetime | None = None
    """None is the present."""

    @property
    def stamp(self) -> object:
        return self.moment, stamps_of(self.state.reports), self.state.first_reads

    def reports(self, cluster: str | None = None) -> list[Report]:
        return [report for report in self.state.reports if cluster in (None, report.cluster)]

    def with_past(self, declared: Declaration, context: Context) -> Context:
        """It may wait for the store, so it is not for the drawing thread."""
        return self.history.added_to(declared, replace(context, now=now()), self.state, self.moment)

    def answer(self, question: Question[Any], typed: Typed, clusters: Collection[str]) -> Any:
        reports = [report for report in self.state.reports if report.cluster in clusters]
        return question.answer(self.with_past(question, question.context(reports, typed)))


class Timeline:
    """While a moment is being read, the one before stays on show under its own time."""

    def __init__(
        self, present: ShownFleet, zone: ZoneInfo, background: Background, say: Callable[[str], object]
    ) -> None:
        self.present = self.shown = present
        self.zone, self.background, self._say = zone, background, say
        self.wanted: datetime | None = None
        self._read_for: object = None

    @property
    def latest(self) -> datetime:
        """Where steps back start. For a saved file, or after a pause, that is the time of the figures on show."""
        reports = self.present.reports()
        times = [report.snapshot.observed_at if report.snapshot and not report.error else now() for report in reports]
        return min(now(), max(times, default=now()))

    def step(self, hours: int) -> None:
        """Steps land on whole hours. One that passes the present returns to it."""
        start = self.wanted or self.latest
        whole = start.astimezone(self.zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        moment = whole + timedelta(hours=0 if hours == -1 and whole != start else hours)
        self.wanted = moment if moment < self.latest else None

    def go_to(self, text: str) -> None:
        self.wanted = None if text.strip() in ("", "now") else parse_past_moment(text, now(), self.zone)

    def update(self, state: FleetState) -> None:
        before = self.present, self.shown
        self.present = replace(self.present, state=state)
        wanted = self.wanted, [report.cluster for report in state.reports]
        if self.wanted is None:
            self.shown, self._read_for = self.present, None
        elif self._read_for != wanted and not self.background.busy and not (state.first_reads and not state.reports):
            self._read_for = wanted
            self.background.run(partial(_read, self.present, self.wanted), self._take)
        dropped = _records_dropped(before, (self.present, self.shown))
        del before
        free_later(dropped)

    def _take(self, fleet: ShownFleet | StoreError) -> None:
        if isinstance(fleet, StoreError):
            self._say(str(fleet))
            self.wanted = self.shown.moment
        elif self.wanted:
            self.shown = fleet


def _read(present: ShownFleet, moment: datetime) -> ShownFleet | StoreError:
    try:
        return ShownFleet(present.history.state_at(moment, present.state), present.history, moment)
    except StoreError as error:
        return error


def _records_dropped(before: tuple[ShownFleet, ...], after: tuple[ShownFleet, ...]) -> list[object]:
    kept = {id(report.snapshot) for fleet in after for report in fleet.reports()}
    dropped = {id(report.snapshot): report.snapshot for fleet in before for report in fleet.reports()}
    records: list[object] = []
    for key, snapshot in dropped.items():
        if snapshot and key not in kept:
            records += snapshot.nodes or ()
            records += snapshot.jobs or ()
    return records
