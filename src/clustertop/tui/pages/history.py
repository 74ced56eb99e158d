"""The charts of `history`, with a mark at the moment on show, and the events of the same period."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from clustertop.answers.declarations import Context
from clustertop.answers.parameters import TIMEZONE, Typed
from clustertop.answers.past.common import PastTable
from clustertop.answers.past.events import EVENTS
from clustertop.answers.past.history import HISTORY, charts
from clustertop.model import ConfigError
from clustertop.model.units import as_if_at
from clustertop.render.text import Look
from clustertop.tui.pages.base import Shared
from clustertop.tui.pages.parameters import TableParameters
from clustertop.tui.pages.text import TextPage
from clustertop.tui.timeline import ShownFleet

_DAYS = 1, 7, 30, 365


class HistoryPage(TextPage):
    hints = "earlier", "time"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared, "history", lambda fleet, look: [])
        self._parameters, self._days = TableParameters(HISTORY), _DAYS[0]
        self._typed: Typed = {}
        self._present = shared.timeline.present, shared.timeline.latest
        """It is taken on the drawing thread, because a worker's clock stands at the moment on show."""

    def update(self, height: int) -> None:
        timeline, typed = self.shared.timeline, self._parameters.values
        self._present = timeline.present, timeline.latest
        # The period grows to take in the moment on show.
        back = timeline.latest - (timeline.shown.moment or timeline.latest)
        self._days = next((days for days in _DAYS if days >= self._days and timedelta(days) >= back), _DAYS[-1])
        period = {} if typed.keys() & {"since", "during"} else {"since": [f"{self._days}d"]}
        if (typed := {TIMEZONE.name: [timeline.zone.key], **period, **typed}) != self._typed:
            self._typed, self.write = typed, partial(self._lines, HISTORY, typed)
        super().update(height)

    def active_filters(self) -> list[str]:
        return self._parameters.words

    def conditions(self) -> dict[str, object]:
        return {"clear": self._parameters.words}

    def action_period(self) -> None:
        self._days = _DAYS[(_DAYS.index(self._days) + 1) % len(_DAYS)]

    def action_filter(self) -> None:
        self.shared.prompt.open(self._parameters.asking())

    def action_clear(self) -> None:
        self._parameters.clear()

    def action_events(self) -> None:
        self.shared.open(TextPage(self.shared, "events", partial(self._lines, EVENTS, self._typed)))

    def _lines(self, table: PastTable[Any], typed: Typed, fleet: ShownFleet, look: Look) -> list[str]:
        """The period leads up to the present, whichever moment is on show."""
        present, latest = self._present
        try:
            with as_if_at(latest):
                context = present.with_past(table, table.context(present.reports(), typed))
        except ConfigError as error:
            return look.wrap(str(error), "bad")
        return _past_lines(table, context, fleet.moment, look)


def _past_lines(table: PastTable[Any], context: Context, marked: datetime | None, look: Look) -> list[str]:
    rows, prose = table.rows(context), replace(look, wide=False)
    lines = charts(context, rows, look, marked) if table is HISTORY else table.lines(context, rows, look)
    notes = [*table.warnings(context), *table.notes(context)]
    notes += [f"{past.cluster}: {past.error}" for past in context.past if past.error]
    empty = [] if rows else prose.wrap(table.why_empty(context))
    return [*lines, *empty, *(line for note in notes for line in prose.wrap(note, "warn"))]
