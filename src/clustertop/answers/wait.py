"""`wait`: reads again and again, as seldom as is useful, until a job's fate is known or the time is up."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count

from clustertop.analysis.wait.answer import WaitAnswer
from clustertop.analysis.wait.follower import Follower, Sight
from clustertop.analysis.why.explainer import Explainer
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.accounting import accountings_of
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading, is_live
from clustertop.fleet.refreshing import SHARE_OF_A_CORE
from clustertop.fleet.tracking import NEWS_PAUSE
from clustertop.model import Job, SourceError
from clustertop.model.limit import NO_LIMITS, WantedLimits
from clustertop.model.run import Run
from clustertop.model.units import now
from clustertop.sources.policies import policy_for
from clustertop.transport.retry import RetryPolicy

LOOKING_AGAIN = RetryPolicy(first=5, longest=60, factor=1.3)
_FOLLOWING_SECONDS = 10.0
"""How soon a source that follows its cluster must notice that it is cut off."""
_DEFAULT_PATIENCE = 30 * 86_400
_SHARE_OF_TIME = 10
"""A scheduler that is slow to answer is asked less often: it spends at most one part in so many on us."""


def wait_for_job(
    follower: Follower,
    entries: Sequence[ConfiguredSource],
    patterns: Sequence[str],
    patience: float | None,
    on_change: Callable[[WaitAnswer], None],
) -> WaitAnswer:
    """Without `patience`, a cluster is followed for a month, and a file is read once."""
    if patience is None:
        patience = _DEFAULT_PATIENCE if any(map(is_live, entries)) else 0
    try:
        told = None
        for answer in _looks(follower, entries, patterns, time.monotonic() + patience):
            if not answer.is_final and patience and (state := _gist(answer)) != told:
                on_change(answer)
                told = state
        return answer
    finally:
        for entry in entries:
            entry.source.close()


def _looks(
    follower: Follower, entries: Sequence[ConfiguredSource], patterns: Sequence[str], end: float
) -> Iterator[WaitAnswer]:
    """Ends with a final answer, or with the first one after `end`."""
    limits = WantedLimits("user")  # They tell whether a waiting job can never start.
    for looks in count(1):
        began = time.monotonic()
        # A source may follow its cluster between two looks, unless the job may still be on another.
        interval = _FOLLOWING_SECONDS if len(entries) == 1 and (looks > 1 or began < end) else None
        monitor = Monitor(entries, interval, patterns=patterns, finished_jobs=True, limits=limits, changes_at_once=True)
        monitor.pause()
        readings = monitor.read_once().readings
        answer = follower.look([_sight(reading) for reading in _followed(readings, follower.cluster)], now())
        took = time.monotonic() - began
        yield answer
        if answer.is_final or began + took >= end:
            return
        if follower.cluster is not None:  # The other clusters are left alone from now on.
            entries, patterns = [_followed(readings, follower.cluster)[0].entry], ()
        least_pause = max(LOOKING_AGAIN.first, _SHARE_OF_TIME * took, *(entry.min_interval for entry in entries))
        due = min(time.monotonic() + max(LOOKING_AGAIN.pause(looks), least_pause), end)
        for early in _early_looks(follower, monitor, answer, due, least_pause, end):
            yield (answer := early)
            if answer.is_final:
                return
        limits = NO_LIMITS if answer.standing == "running" else WantedLimits("user")


def _early_looks(
    follower: Follower, monitor: Monitor, last: WaitAnswer, due: float, least_pause: float, end: float
) -> Iterator[WaitAnswer]:
    """Looks whenever the cluster tells of a change, until the next regular look is `due`."""
    rest = NEWS_PAUSE
    while True:
        time.sleep(max(0.0, min(rest, due - time.monotonic())))
        cpu = time.process_time()
        if (left := due - time.monotonic()) <= 0 or (state := monitor.read_news(left)) is None:
            return
        sights = [_sight(reading, is_early=True) for reading in _followed(state.readings, follower.cluster)]
        answer = follower.look(sights, now())
        yield answer
        if not all(sight.is_readable for sight in sights):
            rest = max(2 * rest, NEWS_PAUSE)
        else:
            rest = max((time.process_time() - cpu) / SHARE_OF_A_CORE, NEWS_PAUSE)
        if _gist(answer) != _gist(last):  # A workload is settled only by a regular look, a whole pause later.
            last, due = answer, min(time.monotonic() + least_pause, end)


def _gist(answer: WaitAnswer) -> object:
    return answer.standing, answer.cluster, answer.outcomes


def _followed(readings: Sequence[Reading], cluster: str | None) -> Sequence[Reading]:
    """A cluster loses its source's name in front once its namesakes are no longer read."""
    if cluster is None:
        return readings
    for name in cluster, cluster.partition("/")[2]:
        if named := [reading for reading in readings if reading.report.cluster == name]:
            return named[:1]
    if len(readings) == 1 and (not readings[0].entry.source.many or readings[0].report.snapshot is None):
        return readings
    raise SourceError("not_found", f"the cluster {cluster} is no longer listed", "check its source")


def _sight(reading: Reading, *, is_early: bool = False) -> Sight:
    report, snapshot = reading.report, reading.report.snapshot

    @cache
    def past_runs(job_id: str) -> Sequence[Run] | None:
        accountings = accountings_of(reading.entry)
        accounting = accountings.get(report.cluster) or accountings.get(reading.entry.name)
        try:
            return accounting.runs_of(job_id) if accounting else None
        except SourceError as error:
            if error.code == "not_found":
                return None
            raise

    def never(job: Job) -> str | None:
        return Explainer(report.cluster, snapshot, policy_for(snapshot)).explain(job).never if snapshot else None

    return Sight(
        report=report,
        is_live=is_live(reading.entry),
        past_runs=past_runs,
        never=never,
        is_early=is_early,
    )
