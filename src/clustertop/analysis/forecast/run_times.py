"""How long a job will run, going by the last jobs like it. Most end long before their limits."""

from bisect import bisect_right
from collections import deque

from clustertop.analysis.forecast.lanes import NO_LIMIT, Shape

REMEMBERED = 8
_UNKNOWN = 3_600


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


def _kin(shape: Shape) -> tuple[object, ...]:
    """The nearest first."""
    return shape, (shape.user, shape.limit), shape.limit
