"""Forecasts for the moment of a snapshot, from the cluster's past runs and the jobs that it has now."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from clustertop.analysis.forecast.examples import Learned, arrivals, stays
from clustertop.analysis.forecast.forecaster import FEWEST_EXAMPLES, REGROW, WINDOW, Forecast, Lack
from clustertop.analysis.forecast.lanes import NEVER, Lane, Lanes, Shape, Track
from clustertop.analysis.forecast.pool import Pool
from clustertop.analysis.forecast.run_times import PlanRunTimes
from clustertop.analysis.forecast.signals import ClusterLoad, Situation
from clustertop.model import Job, Snapshot
from clustertop.model.run import Run, run_of

MOST_EXAMPLES = WINDOW + REGROW


class LiveForecast:
    def __init__(
        self, runs: Sequence[Run], known_until: datetime | None, snapshot: Snapshot, *, by_queue: bool
    ) -> None:
        """`known_until` is when the history last saw the cluster. Each lane is learned when it is first asked about."""
        # A snapshot has seen what happened in its own second.
        self._now = snapshot.observed_at.timestamp() + 0.001
        self._known_until = min(known_until.timestamp() + 0.001, self._now) if known_until else self._now
        self._lanes = Lanes(_up_to_date(runs, known_until or snapshot.observed_at, snapshot), by_queue=by_queue)
        self._loads: dict[str, ClusterLoad] = {}
        self._learned: dict[tuple[Lane, bool], tuple[Sequence[Track], Learned] | None] = {}

    def of_job(
        self, job: Job, queue: str | None, *, replayed_wait: float | None = None, must_wait: bool = False
    ) -> Forecast | Lack:
        """How much longer it waits. A job that has no `submitted_at` is taken to be submitted now."""
        asked, since = self._lanes.with_classes(job.requested or {}), job.eligible_since
        lane = self._lanes.lane_of(queue, asked, self._now)
        shape = Shape.of(job, asked, lane.resource)
        if not shape.size:
            return "no_size"
        if (known := self._learn(lane, is_in_line=since is not None)) is None:
            return "few_jobs"
        (tracks, learned), situation = known, Situation(self._now, shape)
        if since:
            first = bisect_left(tracks, since.timestamp(), key=attrgetter("eligible"))
            number = next((number for number in range(first, len(tracks)) if tracks[number].run.id == job.id), first)
            situation = situation._replace(number=number, waited=max(0, self._now - since.timestamp()))
        return learned.forecast(situation, replayed_wait=replayed_wait, must_wait=must_wait)

    def run_time(self, job: Job) -> float | None:
        return self._run_times.of_job(job, self._now)

    @property
    def queues(self) -> list[str | None]:
        """Those that have had jobs."""
        return list(dict.fromkeys(track.queue for track in self._lanes.tracks))

    @cached_property
    def _run_times(self) -> PlanRunTimes:
        return PlanRunTimes(self._lanes.tracks)

    def _learn(self, lane: Lane, *, is_in_line: bool) -> tuple[Sequence[Track], Learned] | None:
        if (lane, is_in_line) not in self._learned:
            self._learned[lane, is_in_line] = self._learned_anew(lane, is_in_line=is_in_line)
        return self._learned[lane, is_in_line]

    def _learned_anew(self, lane: Lane, *, is_in_line: bool) -> tuple[Sequence[Track], Learned] | None:
        tracks, resource = self._lanes.in_lane(lane), lane.resource
        # Of the jobs that came since the history ends, a snapshot has only those that stayed, which would mislead.
        recorded = bisect_left(tracks, self._known_until, key=attrgetter("eligible"))
        examples = arrivals(tracks[:recorded], resource, MOST_EXAMPLES + REGROW)
        if len(examples) < FEWEST_EXAMPLES:
            return None
        # The pool needs some jobs before the first example, to learn its size and the run times from.
        horizon = examples[0].situation.moment if len(examples) > MOST_EXAMPLES else -NEVER
        tracks = [track for track in tracks if track.ended >= horizon]
        if is_in_line:
            examples = stays(tracks, resource, self._known_until, MOST_EXAMPLES)
            if len(examples) < FEWEST_EXAMPLES:
                return None
        if resource not in self._loads:
            self._loads[resource] = ClusterLoad(self._lanes.tracks, resource)
        return tracks, Learned(examples[-MOST_EXAMPLES:], Pool(tracks, resource), self._loads[resource])


def _up_to_date(runs: Iterable[Run], known_until: datetime, snapshot: Snapshot) -> Iterator[Run]:
    """The snapshot knows better than the history what waits and runs now."""
    now = snapshot.observed_at
    jobs = {(job.id, job.submitted_at): job for job in snapshot.jobs or () if job.state != "finished"}
    for run in runs:
        if job := jobs.get((run.id, run.submitted_at)):
            if job.state == "running" and run.started_at and run.started_at == job.started_at:
                del jobs[run.id, run.submitted_at]
                yield run
            elif run.ended_at and run.ended_at < now:  # An earlier run of a job that was put back in the queue.
                yield run
        elif run.has_ended or not snapshot.has_all_jobs:
            yield run
        else:
            yield replace(run, outcome="unknown", ended_at=min(known_until, now))
    for job in jobs.values():
        if job.state != "held":
            run = run_of(job)
            yield replace(run, eligible_at=job.submitted_at) if job.state == "pending" and not run.eligible_at else run
