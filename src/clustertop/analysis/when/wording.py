"""A wait in plain words."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from clustertop.analysis.when.answer import Wait
from clustertop.model import Notice
from clustertop.text import counted, some_of

if TYPE_CHECKING:
    from clustertop.analysis.forecast.forecaster import Lack

NO_HISTORY = Notice("no_history", "there is no history to learn from")
LACKS: "Mapping[Lack, str]" = {
    "few_jobs": "the history has too few jobs of this kind in this queue",
    "few_alike": "too few past jobs met a queue like today's",
    "old_jobs": "the history has no such job from the last 60 days",
    "larger": "it is more than twice as large as any recent job in this queue",
    "no_size": "what it asks for is not known",
}
_UNITS = (("day", 86_400, 48 * 3_600), ("hour", 3_600, 100 * 60), ("minute", 60, 55), ("second", 1, 0))
"""Each with its length, and the time from which it is used."""


def about(seconds: float) -> str:
    """As roughly as a forecast deserves: "40 minutes", "3 hours"."""
    unit, length, _ = next(entry for entry in _UNITS if max(0, seconds) >= entry[2])
    number = max(1, round(seconds / length))
    return counted(5 * round(number / 5) if number > 12 and length < 3_600 else number, unit)


def limit_text(seconds: int) -> str:
    """Such as "a 2-hour limit"."""
    unit, length, _ = next(entry for entry in _UNITS if seconds % entry[1] == 0)
    number = seconds // length
    return f"{'an' if number in (8, 11, 18) else 'a'} {number}-{unit} limit"


def soonest_text(wait: Wait, now: datetime | None) -> str | None:
    """The likely wait, or else the plan's."""
    if (likely := wait.likely_seconds_left) is not None:
        return f"probably in {'more than ' if wait.is_open_ended else ''}{about(likely)}"
    if wait.planned_start_at and now:
        return f"in {about((wait.planned_start_at - now).total_seconds())}, going by time limits"
    return None


def forecast_text(wait: Wait, now: datetime | None) -> str | None:
    if wait.bound_wait_seconds is None:
        return None
    bound = "" if wait.is_open_ended else f", 9 in 10 within {about(wait.bound_wait_seconds - wait.waited_seconds)}"
    still = ", most of which had not started" if wait.is_open_ended else ""
    return f"{soonest_text(wait, now)}{bound}; from {counted(wait.basis_jobs, 'similar job')}{still}"


def message_of(wait: Wait, now: datetime | None) -> str:
    match wait.outlook:
        case "now" if wait.preempts:
            return f"now, by preempting {counted(len(wait.preempts), 'job')}"
        case "now":
            return "at the scheduler's next pass, as there is room for it" if wait.id else "now"
        case "later":
            return forecast_text(wait, now) or soonest_text(wait, now) or _without_time(wait)
        case "unknown":
            usually = f". Going by the history alone, {words}" if (words := forecast_text(wait, now)) else ""
            return f"cannot tell: {wait.reason}{usually}"
        case "held":
            return f"held out of the line: {wait.reason}"
        case "never":
            return f"never as written: {wait.reason}"
        case "started":
            return f"{wait.reason}"


def _without_time(wait: Wait) -> str:
    if wait.place_in_line is None:
        return f"not now, and no time can be told: {wait.reason}"
    after = f", after {some_of(wait.after)} {'ends' if len(wait.after) == 1 else 'end'}" if wait.after else ""
    return f"number {wait.place_in_line:,} in line{after}; no time can be told: {wait.reason}"
