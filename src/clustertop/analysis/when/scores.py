"""A backtest's rows, and how good they were."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from statistics import median

from msgspec import Struct

from clustertop.model import Snapshot
from clustertop.model.past import ClusterPast
from clustertop.policy import Policy

SLACK_SECONDS = 60
"""A wait of 40 seconds is as good as one of 5, so this much is added to both sides of a ratio, and to a bound."""


class BacktestRow(Struct, frozen=True, gc=False, kw_only=True):
    cluster: str
    id: str
    """The job's id."""
    submitted_at: datetime | None
    """When it was submitted. The forecast uses only what had happened before that second."""
    queue: str | None
    """Its queue."""
    waited_seconds: int | None
    """From when it was eligible until it started. Null if it was cancelled first, or still waits."""
    least_wait_seconds: int
    """How long it is known to have waited, also if it never started."""
    likely_wait_seconds: int | None
    """The forecast of the median. Null where too little was known."""
    bound_wait_seconds: int | None
    """The forecast that 9 in 10 jobs keep."""
    basis_jobs: int
    """How many past jobs that rested on."""
    expected_wait_seconds: int | None
    """The scheduler's own first estimate, where one was recorded."""
    saw_nodes: bool = False
    """Whether the forecast had the nodes, priorities and limits of a read, as a live one has. Else it had only runs."""


class Accuracy(Struct, frozen=True, kw_only=True):
    """How near some estimates came to the waits of jobs that started."""

    jobs: int
    """How many jobs were compared."""
    within_factor_2: float
    """The share of them whose wait was between half and twice the estimate, with a minute added to both."""
    median_error_seconds: int
    """Half of the estimates were nearer than this."""


class Score(Struct, frozen=True, kw_only=True):
    """How well the forecast has done on one cluster."""

    cluster: str
    jobs: int
    """How many jobs were ever in line."""
    forecasts: int
    """How many of them got a forecast."""
    bound_held: float | None
    """The share that started within the bound and a minute, of those of which that can be told."""
    likely: Accuracy | None
    """The likely wait."""
    likely_if_waiting: Accuracy | None
    """The likely wait, of the jobs that waited for more than a minute."""
    likely_if_expected: Accuracy | None
    """The likely wait, of the jobs that the scheduler gave an estimate for."""
    expected: Accuracy | None
    """The scheduler's own estimate, of the same jobs."""
    told_now: int = 0
    """How many of `forecasts` were "now", because the last read had room for the job."""
    now_held: float | None = None
    """The share of those that started within a minute."""
    learned_bound_held: float | None = None
    """As `bound_held`, of the other jobs, whose times came from past jobs."""


def backtest_rows(past: ClusterPast, policy_for: Callable[[Snapshot], Policy]) -> Iterator[BacktestRow]:
    if not past.runs:
        return
    from clustertop.analysis.forecast.backtest import Backtest
    from clustertop.analysis.when.recorded_jobs import forecasts_on_nodes

    seen_until = (past.observed_at or past.period.end).timestamp()
    policy = policy_for(Snapshot(scheduler=past.scheduler or "", observed_at=past.period.end))
    backtest = Backtest(past.runs, by_queue=policy.chooses_queue)
    on_nodes = forecasts_on_nodes(backtest, past, policy_for)
    for track in backtest.tracks:
        found = on_nodes.get(id(track)) or backtest.of_track(track)
        forecast = None if isinstance(found, str) else found
        run, since = track.run, track.eligible
        waited = round(max(0, (track.left if math.isfinite(track.left) else seen_until) - since))
        yield BacktestRow(
            cluster=past.cluster,
            id=run.id,
            submitted_at=run.submitted_at,
            queue=run.queue,
            waited_seconds=waited if run.started_at else None,
            least_wait_seconds=waited,
            likely_wait_seconds=forecast.likely if forecast else None,
            bound_wait_seconds=forecast.bound if forecast else None,
            basis_jobs=forecast.basis_jobs if forecast else 0,
            expected_wait_seconds=round(max(0, run.expected_start_at.timestamp() - since))
            if run.expected_start_at
            else None,
            saw_nodes=id(track) in on_nodes,
        )


def score(cluster: str, rows: Sequence[BacktestRow]) -> Score:
    forecast = [row for row in rows if row.bound_wait_seconds is not None]
    told_now = [row for row in forecast if not row.basis_jobs]
    started = [row for row in forecast if row.waited_seconds is not None]
    waiting = [row for row in started if row.least_wait_seconds > SLACK_SECONDS]
    expected = [row for row in started if row.expected_wait_seconds is not None]
    return Score(
        cluster=cluster,
        jobs=len(rows),
        forecasts=len(forecast),
        bound_held=_share_within_bound(forecast),
        likely=_accuracy(started, lambda row: row.likely_wait_seconds),
        likely_if_waiting=_accuracy(waiting, lambda row: row.likely_wait_seconds),
        likely_if_expected=_accuracy(expected, lambda row: row.likely_wait_seconds),
        expected=_accuracy(expected, lambda row: row.expected_wait_seconds),
        told_now=len(told_now),
        now_held=_share_within_bound(told_now),
        learned_bound_held=_share_within_bound([row for row in forecast if row.basis_jobs]),
    )


def _share_within_bound(rows: Sequence[BacktestRow]) -> float | None:
    kept = [row.least_wait_seconds <= (row.bound_wait_seconds or 0) + SLACK_SECONDS for row in rows]
    # A job that has not started has missed its bound once it has waited longer, but has not kept it before that.
    decided = [
        is_kept for row, is_kept in zip(rows, kept, strict=True) if not is_kept or row.waited_seconds is not None
    ]
    return round(sum(decided) / len(decided), 4) if decided else None


def _accuracy(rows: Sequence[BacktestRow], estimate: Callable[[BacktestRow], int | None]) -> Accuracy | None:
    if not (pairs := [(row.least_wait_seconds, estimate(row) or 0) for row in rows]):
        return None
    near = sum(max(pair) + SLACK_SECONDS <= 2 * (min(pair) + SLACK_SECONDS) for pair in pairs)
    return Accuracy(
        jobs=len(pairs),
        within_factor_2=round(near / len(pairs), 4),
        median_error_seconds=round(median(max(pair) - min(pair) for pair in pairs)),
    )
