"""Asks `when` about recorded jobs as their owners could have, on the last read before each was submitted."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from msgspec.structs import replace

from clustertop.analysis.fit.outcome import for_all_logins
from clustertop.analysis.forecast.backtest import AtSubmission, Backtest
from clustertop.analysis.forecast.forecaster import Forecast
from clustertop.analysis.forecast.lanes import Track
from clustertop.analysis.forecast.run_times import PlanRunTimes
from clustertop.analysis.viewer import seen_by
from clustertop.analysis.when.new_job import waits_of_new_job
from clustertop.analysis.when.timing import Timing
from clustertop.model import ConfigError, Report, Snapshot
from clustertop.model.past import ClusterPast
from clustertop.model.request import Request
from clustertop.policy import Policy

MOST_JOBS = 500
_MOST_RECORDS = 100_000
"""Each job costs two reads and a plan, so on a large cluster only the newest few are asked about."""
_INSTANT = 0.000_001


def forecasts_on_nodes(
    backtest: Backtest, past: ClusterPast, policy_for: Callable[[Snapshot], Policy]
) -> dict[int, Forecast]:
    """By the `id` of the track. A job is left out where the reads say too little, and the runs alone must do."""
    if not (past.moments and past.watched):
        return {}
    seen_until = past.watched[-1].end.timestamp() - _INSTANT
    (latest,) = past.moments([_moment(seen_until)])
    records = len(latest.snapshot.nodes or ()) + len(latest.snapshot.jobs or ()) if latest.snapshot else 0
    pairs = list(_with_predecessor(backtest.tracks, past))[-min(MOST_JOBS, 1 + _MOST_RECORDS // (1 + records)) :]
    # Only a later read has the job's layout. Nothing else is taken from that.
    moments = [(track.submitted - _INSTANT, min(track.ended - _INSTANT, seen_until)) for _, track in pairs]
    reports = past.moments(_moment(moment) for pair in moments for moment in pair)
    found, run_times = {}, PlanRunTimes(backtest.tracks)
    for (previous, track), before, later in zip(pairs, reports, reports, strict=True):
        snapshot = before.snapshot
        # A read that lacks the job before this one would promise it the same room.
        if snapshot is None or before.status == "stale" or snapshot.observed_at.timestamp() < previous.submitted:
            continue
        if _has_seen(snapshot, track.submitted):
            continue
        policy = policy_for(snapshot)
        if (request := _request_of(track, later, policy)) is None:
            continue
        report = seen_by(before, track.run.user)
        forecasts = AtSubmission(backtest, track, run_times, snapshot.observed_at.timestamp())
        timing = Timing(report.snapshot or snapshot, policy, past, forecasts)
        wait = waits_of_new_job(for_all_logins(report, request, policy_for), request, timing)[0]
        if wait.likely_wait_seconds is not None and wait.bound_wait_seconds is not None:
            likely, bound = wait.likely_wait_seconds, wait.bound_wait_seconds
            found[id(track)] = Forecast(likely, bound, wait.basis_jobs, wait.is_open_ended)
    return found


def _with_predecessor(tracks: Sequence[Track], past: ClusterPast) -> Iterator[tuple[Track, Track]]:
    """The jobs that joined the line at once and alone while the cluster was watched, each after the one before it."""
    for previous, track in pairwise(tracks):
        is_plain = previous.submitted < track.submitted == track.eligible and not track.tasks_before
        if is_plain and any(_moment(track.submitted) in period for period in past.watched):
            yield previous, track


def _has_seen(snapshot: Snapshot, moment: float) -> bool:
    """A read takes time, and clocks differ, so one that is dated earlier can still show what came later."""
    times = (time for job in snapshot.jobs or () for time in (job.submitted_at, job.started_at))
    return any(time and time.timestamp() >= moment for time in times)


def _request_of(track: Track, report: Report, policy: Policy) -> Request | None:
    for job in report.snapshot.jobs or () if report.snapshot else ():
        if (job.id, job.submitted_at) == (track.run.id, track.run.submitted_at) and len(job.queues) <= 1:
            try:
                request = policy.request_of(job)
            except ConfigError:  # A saved job can hold figures that no request may have.
                return None
            return request and replace(request, job_id=None)
    return None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
