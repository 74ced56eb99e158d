"""The best times of a judged week, and the sentence that tells them."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from clustertop.analysis.when.usually import HOURS, WEEKDAYS, Judged, Weekday
from clustertop.model.past import ClusterPast
from clustertop.text import counted

_STRETCHES_TOLD = 3
_LEAST_GAIN = 0.1
"""A stretch is told only if its chance is so much above the week's."""


class Stretch(Struct, frozen=True, kw_only=True):
    """Hours on end in which the chance was well above the week's."""

    weekday: Weekday
    """The day on which it begins."""
    hour: int
    """The hour at which it begins."""
    hours: int
    """How long it lasts. It can reach into the next week."""
    chance: float
    """The mean of its hours' chances."""


class UsualWeek(Struct, frozen=True, kw_only=True):
    """The summary of one cluster's hours."""

    cluster: str
    chance: float | None
    """The mean over the hours whose chance is known. Null if none is."""
    best: Sequence[Stretch]
    """Up to three stretches, the one that stands out most first."""
    block_hours: int
    """On a large cluster, so many hours are judged together and share their figures."""
    message: str
    """The same in words, or why nothing is known."""


def usual_week(past: ClusterPast, judged: Judged) -> UsualWeek:
    chances = [hour.chance for hour in judged.hours]
    known = [chance for chance in chances if chance is not None]
    mean = round(fmean(known), 3) if known else None
    best = () if mean is None else tuple(_stretches(chances, mean))
    message = _nothing_known(past, judged) if mean is None else _message(judged, mean, best)
    return UsualWeek(cluster=past.cluster, chance=mean, best=best, block_hours=judged.block_hours, message=message)


def _stretches(chances: Sequence[float | None], mean: float) -> Iterator[Stretch]:
    """Each gains most over a bar halfway from the mean to the best hour, so one poor hour does not split a weekend."""
    left, bar = list(chances), (mean + max(chance or 0 for chance in chances)) / 2
    for _ in range(_STRETCHES_TOLD):
        gain, start, length = max(_gains(left, bar), key=lambda found: found[0], default=(0, 0, 0))
        positions = [(start + offset) % HOURS for offset in range(length)]
        if gain <= 0 or (chance := fmean(left[position] or 0 for position in positions)) < mean + _LEAST_GAIN:
            return
        yield Stretch(weekday=WEEKDAYS[start // 24], hour=start % 24, hours=length, chance=round(chance, 3))
        for position in positions:
            left[position] = None


def _gains(chances: Sequence[float | None], bar: float) -> Iterator[tuple[float, int, int]]:
    for start in range(HOURS):
        gain = 0.0
        for length in range(1, HOURS):
            if (chance := chances[(start + length - 1) % HOURS]) is None:
                break
            gain += chance - bar
            yield gain, start, length


def _message(judged: Judged, mean: float, best: Sequence[Stretch]) -> str:
    if judged.obstacle:
        return f"It could never have started as written: {judged.obstacle}."
    known = sum(hour.chance is not None for hour in judged.hours)
    scope = "" if known == HOURS else f", in the {counted(known, 'hour')} of the week for which that is known"
    if mean in (0, 1):
        return f"It had room at {'every' if mean else 'no'} moment that was judged{scope}."
    times = ", ".join(f"{_stretch_text(stretch)} ({stretch.chance:.0%})" for stretch in best)
    advice = f"Best: {times}." if best else "No time was much better than the rest."
    return f"It had room {min(max(mean, 0.01), 0.99):.0%} of the time{scope}. {advice}"


def _stretch_text(stretch: Stretch) -> str:
    days, hour = divmod(stretch.hour + stretch.hours, 24)
    start = f"{stretch.weekday} {stretch.hour:02}:00"
    if stretch.hour + stretch.hours <= 24:
        return f"{start} to {stretch.hour + stretch.hours:02}:00"
    return f"{start} to {WEEKDAYS[(WEEKDAYS.index(stretch.weekday) + days) % 7]} {hour:02}:00"


def _nothing_known(past: ClusterPast, judged: Judged) -> str:
    if judged.doubt:
        return f"It cannot be told whether it could start: {judged.doubt}."
    if past.watched:
        return "Too little has been recorded so far; ask again in a few hours."
    if past.covered:
        return (
            "The history has only the accounting, which does not say which nodes had room. "
            "`clustertop record` keeps that from now on, and plain `when` forecasts from the accounting."
        )
    return "Nothing was recorded in this period. `clustertop record` keeps a history from now on."
