"""Forecasts each recorded job from what had happened before the second in which it was submitted."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from clustertop.analysis.forecast.examples import Learned, arrival, arrivals
from clustertop.analysis.forecast.forecaster import Forecast, Lack
from clustertop.analysis.forecast.lanes import Lane, Lanes, Track
from clustertop.analysis.forecast.pool import Pool
from clustertop.analysis.forecast.run_times import PlanRunTimes
from clustertop.analysis.forecast.signals import ClusterLoad
from clustertop.model import Job
from clustertop.model.run import Run


class Backtest:
    def __init__(self, runs: Iterable[Run], *, by_queue: bool) -> None:
        lanes = Lanes(runs, by_queue=by_queue)
        self.tracks = lanes.tracks
        """Every run that was ever in line, in the order in which they became eligible."""
        load_of = cache(lambda resource: ClusterLoad(lanes.tracks, resource))
        members: defaultdict[Lane, list[Track]] = defaultdict(list)
        for track in lanes.tracks:
            if track.resource in track.asked:
                members[Lane(track.queue, track.resource)].append(track)
        self._learned: dict[Lane, Learned] = {}
        for lane, own in members.items():
            tracks, asked = lanes.in_lane(lane), [arrival(track, track.submitted) for track in own]
            examples, pool = arrivals(tracks, lane.resource), Pool(tracks, lane.resource)
            self._learned[lane] = Learned(examples, pool, load_of(lane.resource), asked)

    def of_track(self, track: Track, *, replayed_wait: float | None = None, must_wait: bool = False) -> Forecast | Lack:
        if track.resource not in track.asked:
            return "no_size"
        learned = self._learned[Lane(track.queue, track.resource)]
        return learned.forecast(arrival(track, track.submitted), replayed_wait=replayed_wait, must_wait=must_wait)


class AtSubmission:
    """Takes the place of a `LiveForecast` for one recorded job, and for the last read before it was submitted."""

    def __init__(self, backtest: Backtest, track: Track, run_times: PlanRunTimes, read_at: float) -> None:
        self._backtest, self._track, self._run_times, self._read_at = backtest, track, run_times, read_at
        self.queues = [track.queue]

    def of_job(
        self, job: Job, queue: str | None, *, replayed_wait: float | None = None, must_wait: bool = False
    ) -> Forecast | Lack:
        if replayed_wait is not None:
            replayed_wait = max(0, self._read_at + replayed_wait - self._track.submitted)
        # The read's no is out of date if a job has ended since. Schedulers give ends in whole seconds.
        must_wait = must_wait and not self._run_times.any_ended(self._read_at - 1, self._track.submitted)
        return self._backtest.of_track(self._track, replayed_wait=replayed_wait, must_wait=must_wait)

    def run_time(self, job: Job) -> float | None:
        return self._run_times.of_job(job, self._read_at)


def backtest(runs: Iterable[Run], *, by_queue: bool) -> list[tuple[Track, Forecast | None]]:
    """From the runs alone, as for an accounting."""
    test = Backtest(runs, by_queue=by_queue)
    return [(track, None if isinstance(found := test.of_track(track), str) else found) for track in test.tracks]
