"""The week, hour by hour, with the chance that a request had room. `fit`'s judge is put to past moments."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

from msgspec import Struct

from clustertop.analysis.fit.models import one_for_each_model
from clustertop.analysis.fit.outcome import Outcome, best_of, for_all_logins, note_places
from clustertop.analysis.judge.judgement import Verdict
from clustertop.model import Report, Snapshot
from clustertop.model.past import ClusterPast
from clustertop.model.period import Period
from clustertop.model.request import Request
from clustertop.policy import Policy

Weekday = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
HOURS = 7 * 24

_RECORDS_A_WEEK = 100_000
"""About so many nodes and jobs are read back for each week, which bounds the time that a large cluster takes."""
_BLOCK_HOURS = 1, 2, 3, 6, 12
"""One moment is judged in each block of so many hours."""
_FEWEST_MOMENTS = 28
"""Where even the longest blocks would cost too much, only the latest moments are judged, but two weeks of them."""
_MOST_UNSURE = 1 / 4
"""The judge's doubts mostly come with room, so leaving out more moments than this would understate the chance."""
_GOLDEN_RATIO = 0.618


class UsualHour(Struct, frozen=True, kw_only=True):
    cluster: str
    weekday: Weekday
    """The day, in the answer's time zone."""
    hour: int
    """The hour of that day at which it begins, from 0 to 23."""
    chance: float | None
    """The share of the judged moments at which the request could start, from 0 to 1. Null if that is not known."""
    weeks: int
    """In how many weeks this hour was recorded."""
    moments: int
    """How many moments were judged."""
    unsure: int
    """At how many of them `fit` could not tell. They are left out. With over a quarter, `chance` is null."""


class Judged(NamedTuple):
    hours: Sequence[UsualHour]
    """From Monday's first."""
    block_hours: int = 1
    obstacle: str | None = None
    """Why it could never start, if that was so at every moment."""
    doubt: str | None = None
    """The commonest reason why the judge could not tell."""


def judge_week(
    past: ClusterPast,
    request: Request,
    zone: ZoneInfo,
    seen: Callable[[Report], Report],
    policy_for: Callable[[Snapshot], Policy],
) -> Judged:
    """`seen` gives a past read the viewer who asks. A cluster that was never read has no hours."""
    if not (past.moments and past.watched):
        return Judged(())
    (latest,) = past.moments([past.watched[-1].end - timedelta(microseconds=1)])
    records = len(latest.snapshot.nodes or ()) + len(latest.snapshot.jobs or ()) if latest.snapshot else 0
    block_hours, requests = _block_hours(records), one_for_each_model(request)
    moments = [moment for moment in _moments(past.period, zone, block_hours) if _is_in(moment, past.watched)]
    affordable = math.ceil(past.period.seconds / 3_600 / HOURS) * _RECORDS_A_WEEK // max(1, records)
    moments = moments[-max(affordable, _FEWEST_MOMENTS) :]
    verdicts: defaultdict[tuple[int, int], Counter[Verdict]] = defaultdict(Counter)
    days: defaultdict[tuple[int, int], set[object]] = defaultdict(set)
    doubts: Counter[str] = Counter()
    obstacles: list[str | None] = []
    for moment, report in zip(moments, past.moments(moments), strict=True):
        if report.snapshot is None or report.status == "stale":
            continue
        outcome, local = _outcome(seen(report), requests, policy_for), moment.astimezone(zone)
        block = local.weekday(), local.hour // block_hours
        verdicts[block][outcome.verdict] += 1
        days[block].add(local.date())
        if outcome.verdict == "unknown":
            doubts[_reason(outcome)] += 1
        obstacles.append(_reason(outcome) if outcome.could_ever_fit is False else None)
    hours = []
    for day, hour in (divmod(number, 24) for number in range(HOURS)):
        counts = verdicts[block := (day, hour // block_hours)]
        is_known = counts.total() and counts["unknown"] <= _MOST_UNSURE * counts.total()
        hours.append(
            UsualHour(
                cluster=past.cluster,
                weekday=WEEKDAYS[day],
                hour=hour,
                chance=round(counts["yes"] / (counts["yes"] + counts["no"]), 3) if is_known else None,
                weeks=len(days[block]),
                moments=counts.total(),
                unsure=counts["unknown"],
            )
        )
    obstacle = obstacles[-1] if obstacles and all(obstacles) else None
    return Judged(hours, block_hours, obstacle, max(doubts, key=doubts.__getitem__, default=None))


def _outcome(report: Report, requests: Sequence[Request], policy_for: Callable[[Snapshot], Policy]) -> Outcome:
    """Listing every place is costly, and one is enough to tell the verdict and any doubt."""
    outcome = best_of([for_all_logins(report, one, policy_for, lists_places=False) for one in requests])
    if outcome.verdict == "unknown" and outcome.places and outcome.judgement:
        note_places(outcome, outcome.judgement)
    return outcome


def _block_hours(records: int) -> int:
    return next((hours for hours in _BLOCK_HOURS if HOURS // hours * records <= _RECORDS_A_WEEK), _BLOCK_HOURS[-1])


def _moments(period: Period, zone: ZoneInfo, block_hours: int) -> Iterator[datetime]:
    """They shift from week to week, so that a job which cron starts on the hour is not always seen, or never."""
    step = timedelta(hours=block_hours)
    first, last = (moment.astimezone(zone).date() for moment in (period.start, period.end))
    for day in (first + timedelta(days=number) for number in range((last - first).days + 1)):
        shift = timedelta(seconds=int(day.toordinal() // 7 * _GOLDEN_RATIO % 1 * step.total_seconds()))
        for number in range(timedelta(days=1) // step):
            local = datetime.combine(day, time()) + shift + number * step
            moment = local.replace(tzinfo=zone).astimezone(UTC)
            if moment.astimezone(zone).replace(tzinfo=None) == local:  # Summer time skips an hour.
                yield moment


def _is_in(moment: datetime, periods: Sequence[Period]) -> bool:
    return any(moment in period for period in periods)


def _reason(outcome: Outcome) -> str:
    if outcome.doubts:
        return f"there was room, but this was not checked: {outcome.doubts[0].message}"
    if not outcome.misses:
        return "nothing is known of its nodes"
    _, nearest = min(outcome.misses, key=lambda miss: miss[0])
    reasons = "; ".join(reason.message for reason in nearest.reasons)
    return f"the nearest node, {nearest.node}: {reasons}" if nearest.node else reasons
