"""Makes examples of a lane's past jobs, and learns from them. A backtest and a live forecast both ask here."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from clustertop.analysis.forecast.forecaster import Example, Forecast, Forecaster, Lack
from clustertop.analysis.forecast.lanes import Track
from clustertop.analysis.forecast.pool import Pool, scaled
from clustertop.analysis.forecast.signals import ClusterLoad, Floats, Signals, Situation, signals_of

_FIRST_AGE = 4
_AGE_STEP = 4
_WHOLE_BURST = 64


class Learned:
    def __init__(
        self, examples: Sequence[Example], pool: Pool, load: ClusterLoad, asked: Sequence[Situation] = ()
    ) -> None:
        """Situations that lie among the examples in time must be named in `asked`, as the pool cannot go back."""
        self._pool, self._load = pool, load
        distinct = dict.fromkeys([*(example.situation for example in examples), *asked])
        situations = sorted(distinct, key=attrgetter("moment"))
        self._signals = dict(zip(situations, self._rows(situations), strict=True))
        self._indexes = {example.situation: index for index, example in enumerate(examples)}
        self._forecaster = Forecaster(examples, np.array([self._signals[example.situation] for example in examples]))

    def forecast(
        self, situation: Situation, *, replayed_wait: float | None = None, must_wait: bool = False
    ) -> Forecast | Lack:
        """A `replayed_wait` from a replay that knows the nodes and priorities takes the place of the pool's."""
        if situation in self._indexes and replayed_wait is None and not must_wait:
            return self._forecaster.of_example(self._indexes[situation])
        signals = self._signals[situation].copy() if situation in self._signals else self._rows([situation])[0]
        if replayed_wait is not None:
            signals[Signals._fields.index("replayed_wait")] = scaled(replayed_wait)
        return self._forecaster.forecast(situation, signals, must_wait=must_wait)

    def _rows(self, situations: Sequence[Situation]) -> Floats:
        in_lane = np.array([signals_of(situation, self._pool) for situation in situations])
        return np.hstack([in_lane, self._load.signals(np.array([situation.moment for situation in situations]))])


def arrival(track: Track, moment: float) -> Situation:
    return Situation(moment, track.shape(track.resource), track.tasks_before)


def arrivals(tracks: Sequence[Track], resource: str, most: int = 0) -> list[Example]:
    """Each job as it joined the line, or the last `most` of them."""
    return [Example(arrival(track, track.eligible), track) for _, track in list(_own(tracks, resource))[-most:]]


def stays(tracks: Sequence[Track], resource: str, until: float, most: int) -> list[Example]:
    """Each job at ever greater ages for as long as it waited, to learn how much longer a job in line waits."""
    moments = []
    for number, track in _own(tracks, resource):
        age, end = _FIRST_AGE, min(track.left, until)
        while track.eligible + age < end:
            moments.append((track.eligible + age, number, age))
            age *= _AGE_STEP
    return [
        Example(Situation(moment, tracks[number].shape(resource), number=number, waited=age), tracks[number])
        for moment, number, age in sorted(moments)[-most:]
    ]


def _own(tracks: Sequence[Track], resource: str) -> Iterator[tuple[int, Track]]:
    """The lane's own jobs, but ever fewer of a large burst or array, which would otherwise crowd out all others.

    Of an array, tasks 0, 1, 2, 4, 8 and so on count. Of a burst the first 64 do, then every second, every fourth...
    """
    bursts: dict[object, int] = {}
    for number, track in enumerate(tracks):
        is_skipped_task = track.run.group and track.tasks_before.bit_count() > 1
        if track.resource == resource and resource in track.asked and not is_skipped_task:
            before = bursts.get(burst := track.burst, 0)
            bursts[burst] = before + 1
            if before % (1 << (before // _WHOLE_BURST).bit_length()) == 0:
                yield number, track
