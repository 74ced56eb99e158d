"""One lane as it stood at a moment. It moves only forward, and has seen nothing at or after that moment."""

import math
from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Sequence

from clustertop.analysis.forecast.lanes import NEVER, Shape, Track
from clustertop.analysis.forecast.replay import End
from clustertop.analysis.forecast.run_times import RunTimes

CAPACITY_SECONDS = 7 * 86_400
"""A history does not say how large the pool was, so that is taken to be the most that was held in this time."""
_JOINS, _LEAVES, _ENDS = range(3)
_NEWEST_WEIGHT = 0.2


def scaled(seconds: float) -> float:
    """Waits are compared by ratio, but a few seconds more or less do not matter."""
    return math.log(seconds + 60)


def size_class(shape: Shape) -> tuple[int, int]:
    """Sizes and limits in steps of a factor of four."""
    return shape.size.bit_length() // 2, shape.limit.bit_length() // 2


class Pool:
    """Jobs are known by their positions in `tracks`, so a lower number has been eligible for longer."""

    def __init__(self, tracks: Sequence[Track], resource: str) -> None:
        self.tracks, self._resource = tracks, resource
        self.shapes = [track.shape(resource) for track in tracks]
        self.run_times = RunTimes()
        self.held = self.wanted = 0
        self.ends: list[End] = []
        self.waiting: dict[Shape, list[int]] = {}
        self.waiting_of: defaultdict[str | None, list[int]] = defaultdict(list)
        self.held_by: defaultdict[str | None, int] = defaultdict(int)
        self.last_start = -NEVER
        self.last_wait: dict[object, float] = {}
        """Scaled, by user and by shape."""
        self.usual_wait: dict[object, float] = {}
        """A moving average of scaled waits, by user, by `size_class`, by `("qos", name)`, and under `()` of all."""
        self._end_of: dict[int, End] = {}
        self._peaks: deque[tuple[float, int]] = deque()
        self._events = sorted(
            (moment, kind, number)
            for number, track in enumerate(tracks)
            for kind, moment in enumerate((track.eligible, track.left, track.ended))
            if moment < NEVER and (kind != _ENDS or track.started < NEVER)
        )
        self._events.reverse()
        self._clock = -NEVER

    @property
    def capacity(self) -> int:
        return max(self.held, self._peaks[0][1] if self._peaks else 0)

    def advance(self, now: float) -> None:
        events, peaks = self._events, self._peaks
        while events and events[-1][0] < now:
            moment, kind, number = events.pop()
            if moment > self._clock:  # Within one second the order is unknown, so only what lasted counts as held.
                while peaks and peaks[-1][1] <= self.held:
                    peaks.pop()
                peaks.append((moment, self.held))
                self._clock = moment
            if kind == _JOINS:
                self._join(number)
            elif kind == _LEAVES:
                self._leave(number)
            else:
                self._end(number)
        while peaks and peaks[0][0] < now - CAPACITY_SECONDS:
            peaks.popleft()
        while self.ends and self.ends[0][0] < now:
            _, number, size = self.ends.pop(0)
            self._expect_end(number, size, now)

    def _join(self, number: int) -> None:
        shape = self.shapes[number]
        if shape.size:
            self.waiting.setdefault(shape, []).append(number)
            self.waiting_of[shape.user].append(number)
            self.wanted += shape.size * self.tracks[number].run.count

    def _leave(self, number: int) -> None:
        shape, track = self.shapes[number], self.tracks[number]
        if shape.size:
            for numbers in self.waiting[shape], self.waiting_of[shape.user]:
                del numbers[bisect_left(numbers, number)]
            if not self.waiting[shape]:
                del self.waiting[shape]
            self.wanted -= shape.size * track.run.count
        if track.started == NEVER:
            return
        size = track.held.get(self._resource, 0)
        self.held += size
        self.held_by[shape.user] += size
        self.last_start = track.started
        self._expect_end(number, size, track.started)
        if shape.size:
            wait = self.last_wait[shape.user] = self.last_wait[shape] = scaled(track.started - track.eligible)
            for kin in shape.user, size_class(shape), ("qos", shape.qos), ():
                usual = self.usual_wait.get(kin, wait)
                self.usual_wait[kin] = usual + _NEWEST_WEIGHT * (wait - usual)

    def _end(self, number: int) -> None:
        shape, track, end = self.shapes[number], self.tracks[number], self._end_of.pop(number)
        del self.ends[bisect_left(self.ends, end)]
        self.held -= end[2]
        self.held_by[shape.user] -= end[2]
        self.run_times.learn(shape, track.ended - track.started)

    def _expect_end(self, number: int, size: int, now: float) -> None:
        started = self.tracks[number].started
        end = max(now + 1, started + self.run_times.expected(self.shapes[number], now - started))
        self._end_of[number] = end, number, size
        insort(self.ends, self._end_of[number])
