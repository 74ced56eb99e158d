"""Reads a forecast off the waits of the past jobs that were most alike, as far as they were known at that moment."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustertop.analysis.forecast.forest import Forest
from clustertop.analysis.forecast.lanes import Track
from clustertop.analysis.forecast.signals import Floats, Signals, Situation

WINDOW = 2_500
"""How many of a lane's latest examples are learned from."""
REGROW = 400
"""After how many further examples the forest is grown again. The bound is checked against as many."""
HALF_LIFE = 800
"""After so many further examples, one counts half as much."""
FEWEST_EXAMPLES = 50
FEWEST_ALIKE = 5
OLDEST_SECONDS = 60 * 86_400
"""If a lane has had no job for so long, the site may be quite another by now."""
AT_ONCE_SECONDS = 10
"""A job that waited no longer than this found room, and waited only for the scheduler to look."""
_SHARES = np.array([0.5, 0.91, 0.95, 0.98, 0.98, 0.98])
_STRETCHES = np.array([1, 1, 1, 1, 2, 4])
"""Together: the likely wait, and then ever wider bounds. The narrowest that has lately held is the one that is told.

The first bound is a little above 0.9, because a quantile of a few dozen waits tends to fall short of the true one.
"""
_UNSEEN_TAIL = np.array([1, 3, 3, 3, 3, 3])
"""Where too many alike jobs still wait, the longest wait so far is multiplied by this."""
_MOST_MISSED = 1 / 8
"""Some more than 1 in 10, since chance alone would often widen a bound that is right."""
_DEPTH = [Signals._fields.index(name) for name in ("replayed_wait", "own_turn")]

Lack = Literal["few_jobs", "old_jobs", "few_alike", "larger", "no_size"]
"""Why there is no forecast."""


class Forecast(NamedTuple):
    """In seconds from the moment of the forecast."""

    likely: int
    bound: int
    basis_jobs: int
    is_open_ended: bool
    """Most alike jobs had not started, so `likely` is only how long they had waited."""


class Example(NamedTuple):
    situation: Situation
    track: Track


class _Estimate(NamedTuple):
    waits: Floats
    """One for each of `_SHARES`."""
    basis_jobs: int
    is_open_ended: bool


class _Grown(NamedTuple):
    forest: Forest
    first: int
    leaves: NDArray[np.uint8]
    """Of the examples from `first` until the forest is grown again."""


class Forecaster:
    """The examples are in the order of time. A forecast uses only what had become of them before its own moment."""

    def __init__(self, examples: Sequence[Example], signals: Floats) -> None:
        self._signals = signals
        self._depths = signals[:, _DEPTH].mean(axis=1) if examples else signals
        self._moments = np.array([example.situation.moment for example in examples])
        self._left = np.array([example.track.left for example in examples])
        self._started = np.array([example.track.started for example in examples])
        self._sizes = np.array([example.situation.shape.size for example in examples])
        self._jobs = _numbered(id(track) for _, track in examples)
        self._bursts = _numbered(track.burst for _, track in examples)
        self._has_repeats = any(example.situation.number is not None for example in examples)
        self._regrown_at = [FEWEST_EXAMPLES]
        while (last := self._regrown_at[-1]) <= len(examples):
            self._regrown_at.append(last + min(REGROW, last // 2))
        self._grown: dict[int, _Grown] = {}
        self._estimates: dict[int, _Estimate | Lack] = {}
        self._is_estimated = np.zeros(len(examples), dtype=bool)
        self._past_bounds = np.full((len(_SHARES) - 1, len(examples)), np.nan)

    def of_example(self, index: int) -> Forecast | Lack:
        """The same as `forecast` at that example's moment, but quicker."""
        return self._calibrated(self._estimate_of(index), self._moments[index])

    def forecast(self, situation: Situation, signals: Floats, *, must_wait: bool = False) -> Forecast | Lack:
        """With `must_wait` it is known not to start at once, so past jobs that did are left out."""
        moment, size = situation.moment, situation.shape.size
        return self._calibrated(self._estimate(moment, size, signals, must_wait=must_wait), moment)

    def _estimate_of(self, index: int) -> _Estimate | Lack:
        if index not in self._estimates:
            estimate = self._estimates[index] = self._estimate(self._moments[index], self._sizes[index], index)
            self._is_estimated[index] = True
            if isinstance(estimate, _Estimate):
                self._past_bounds[:, index] = estimate.waits[1:]
        return self._estimates[index]

    def _estimate(self, moment: float, size: int, job: Floats | int, *, must_wait: bool = False) -> _Estimate | Lack:
        """`job` is a row of signals, or an example's index."""
        known = int(self._moments.searchsorted(moment))
        if known < FEWEST_EXAMPLES:
            return "few_jobs"
        if moment - self._moments[known - 1] > OLDEST_SECONDS:
            return "old_jobs"
        forest, first, leaves = self._forest(known)
        if size > 2 * self._sizes[first:known].max():
            return "larger"
        if isinstance(job, int) and job - first < leaves.shape[1]:
            own = leaves[:, job - first, None]
        else:
            own = forest.leaves((self._signals[job] if isinstance(job, int) else job)[None, :])
        shared = (leaves[:, : known - first] == own).view(np.uint8).sum(axis=0, dtype=np.uint8)
        near = shared.nonzero()[0]
        weights = shared[near].astype(float) ** 1.5 * np.exp2((near + first - known) / HALF_LIFE)
        near += first
        waits, has_started = self._known_waits(near, moment)
        if must_wait:
            kept = waits > AT_ONCE_SECONDS
            near, weights, waits, has_started = near[kept], weights[kept], waits[kept], has_started[kept]
        if (basis_jobs := self._basis_jobs(near, weights)) < FEWEST_ALIKE:
            return "few_alike"
        # Trees cannot see beyond the longest line so far, so each wait is moved halfway to this job's own line.
        depth = self._depths[job] if isinstance(job, int) else job[_DEPTH].mean()
        waits = np.where(waits > AT_ONCE_SECONDS, waits * np.exp((depth - self._depths[near]) / 2), waits)
        found, is_seen = _quantiles(waits, has_started, weights)
        # Where its line is longer than theirs were, a bound must allow for the other half too.
        found[1:] *= math.exp(max(0, depth - self._depths[near] @ weights / weights.sum()) / 2)
        # A hundred jobs of one burst are a single case, and the worst of a few cases is easily exceeded.
        bursts = self._bursts[near]
        found[1:] *= math.exp(2 / _effective_count(np.bincount(bursts - bursts.min(), weights)))
        return _Estimate(np.where(is_seen, found, found * _UNSEEN_TAIL) * _STRETCHES, basis_jobs, not is_seen[0])

    def _known_waits(self, examples: NDArray[np.intp] | slice, moment: float) -> tuple[Floats, NDArray[np.bool_]]:
        """For a job that still waited or had been cancelled, the wait is a lower bound."""
        return np.minimum(self._left[examples], moment) - self._moments[examples], self._started[examples] < moment

    def _basis_jobs(self, examples: NDArray[np.intp], weights: Floats) -> int:
        if not len(examples):
            return 0
        if self._has_repeats:
            return round(_effective_count(np.bincount(self._jobs[examples], weights)))
        return round(_effective_count(weights))

    def _forest(self, known: int) -> _Grown:
        period = bisect_right(self._regrown_at, known) - 1
        if period not in self._grown:
            end, next_end = self._regrown_at[period : period + 2]
            first = max(0, end - WINDOW)
            waits, has_started = self._known_waits(slice(first, end), self._moments[end - 1])
            # The trees need a figure for each job, and one that has not started will wait somewhat longer.
            forest = Forest(self._signals[first:end], np.log(waits + 60) + 0.5 * ~has_started)
            self._grown[period] = _Grown(forest, first, forest.leaves(self._signals[first:next_end]))
        return self._grown[period]

    def _calibrated(self, estimate: _Estimate | Lack, moment: float) -> Forecast | Lack:
        """Picks the narrowest bound that held for enough of the latest jobs of which that can be told by now."""
        if not isinstance(estimate, _Estimate):
            return estimate
        known = int(self._moments.searchsorted(moment))
        latest = slice(max(0, known - REGROW), known)
        for index in (~self._is_estimated[latest]).nonzero()[0].tolist():
            self._estimate_of(latest.start + index)
        waits, has_started = self._known_waits(latest, moment)
        bounds = self._past_bounds[:, latest] + AT_ONCE_SECONDS
        missed, held = (waits > bounds).sum(axis=1), ((waits <= bounds) & has_started).sum(axis=1)
        widened = min(int((missed > _MOST_MISSED * (missed + held)).sum()), len(bounds) - 1)
        likely, bound = estimate.waits[0], estimate.waits[1 + widened]
        return Forecast(round(likely), round(bound), estimate.basis_jobs, estimate.is_open_ended)


def _quantiles(waits: Floats, has_started: NDArray[np.bool_], weights: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The weighted Kaplan-Meier estimate of `_SHARES`, and which it reaches. The others get the longest wait."""
    order = np.lexsort((~has_started, waits))
    weights = weights[order]
    still_waiting = (1 - weights * has_started[order] / weights[::-1].cumsum()[::-1]).cumprod()
    positions = (1 - still_waiting).searchsorted(_SHARES)
    return waits[order.take(positions, mode="clip")], positions < len(order)


def _effective_count(weights: NDArray[Any]) -> float:
    """How many cases of equal weight would say as much (Kish's effective sample size)."""
    return float(weights.sum() ** 2 / (weights * weights).sum())


def _numbered(keys: Iterable[object]) -> NDArray[np.intp]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
