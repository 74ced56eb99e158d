"""How long a job will run, going by the last jobs like it. Most end long before their limits."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable
from operator import attrgetter

from clustertop.analysis.forecast.lanes import NEVER, NO_LIMIT, Shape, Track
from clustertop.model import Job
from clustertop.model.run import Run

REMEMBERED = 8
_UNKNOWN = 3_600
_LATEST_ENDS = 5_000
"""How many of the runs that ended last tell a plan how long jobs run."""


class RunTimes:
    def __init__(self) -> None:
        self._recent: dict[object, deque[float]] = {}
        self._sorted: dict[object, list[float]] = {}

    def learn(self, shape: Shape, seconds: float) -> None:
        for kin in _kin(shape):
            if (recent := self._recent.get(kin)) is None:
                recent = self._recent[kin] = deque(maxlen=REMEMBERED)
            recent.append(seconds)
            self._sorted.pop(kin, None)

    def expected(self, shape: Shape, elapsed: float = 0) -> float:
        """What was learned, or else its limit."""
        if (seconds := self.learned(shape, elapsed)) is not None:
            return seconds
        if shape.limit == NO_LIMIT:
            return max(2 * elapsed, _UNKNOWN)
        return shape.limit if elapsed < shape.limit else 2 * elapsed

    def learned(self, shape: Shape, elapsed: float) -> float | None:
        """The median of its nearest kin that ran for longer than it has so far."""
        for kin in _kin(shape):
            if (times := self._sorted.get(kin)) is None:
                if kin not in self._recent:
                    continue
                times = self._sorted[kin] = sorted(self._recent[kin])
            if (first := bisect_right(times, elapsed)) < len(times):
                return times[(first + len(times)) // 2]
        return None


class PlanRunTimes:
    """For a plan of the whole cluster. It moves only forward in time."""

    def __init__(self, tracks: Iterable[Track]) -> None:
        self._ended = sorted((track for track in tracks if track.started < NEVER), key=attrgetter("ended"))
        self._known, self._run_times = 0, RunTimes()

    def of_job(self, job: Job, now: float) -> float | None:
        """For how long in all the job will run. One that has no limit and no kin gets no time."""
        known = bisect_left(self._ended, now, self._known, key=attrgetter("ended"))
        for track in self._ended[max(self._known, known - _LATEST_ENDS) : known]:
            self._run_times.learn(_shape_on_any_lane(track.run), track.ended - track.started)
        self._known = known
        elapsed = now - job.started_at.timestamp() if job.started_at and job.state == "running" else 0
        return self._run_times.learned(_shape_on_any_lane(job), elapsed)

    def any_ended(self, since: float, until: float) -> bool:
        first, last = (bisect_left(self._ended, moment, key=attrgetter("ended")) for moment in (since, until))
        return first < last


def _shape_on_any_lane(job: Job | Run) -> Shape:
    cpus = (job.requested or {}).get("cpu")
    return Shape(job.user, job.qos, job.time_limit_seconds or NO_LIMIT, cpus or 0, 0)


def _kin(shape: Shape) -> tuple[object, ...]:
    """The nearest first."""
    return shape, (shape.user, shape.limit), shape.limit
