"""`wait`: reads again and again, as seldom as is useful, until a job's fate is known or the time is up."""

import time
from collections.abc import Callable, Sequence
from functools import cache

from clustertop.analysis.wait.answer import WaitAnswer
from clustertop.analysis.wait.follower import Follower, Sight
from clustertop.analysis.why.explainer import Explainer
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.accounting import accountings_of
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading, is_live
from clustertop.model import Job, SourceError
from clustertop.model.limit import NO_LIMITS, WantedLimits
from clustertop.model.run import Run
from clustertop.model.units import now
from clustertop.sources.policies import policy_for
from clustertop.transport.retry import RetryPolicy

LOOKING_AGAIN = RetryPolicy(first=5, longest=60, factor=1.3)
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
    end, looks, told = time.monotonic() + patience, 0, None
    limits = WantedLimits("user")  # They tell whether a waiting job can never start.
    while True:
        began = time.monotonic()
        readings = Monitor(entries, patterns=patterns, finished_jobs=True, limits=limits).read_once().readings
        answer = follower.look([_sight(reading) for reading in _followed(readings, follower.cluster)], now())
        if answer.is_final or (left := end - time.monotonic()) <= 0:
            return answer
        if follower.cluster is not None:  # The other clusters are left alone from now on.
            entries, patterns = [_followed(readings, follower.cluster)[0].entry], ()
        limits = NO_LIMITS if answer.standing == "running" else WantedLimits("user")
        if (state := (answer.standing, answer.cluster, answer.outcomes)) != told:
            on_change(answer)
            told = state
        looks += 1
        floor = max(entry.min_interval for entry in entries)
        time.sleep(min(max(LOOKING_AGAIN.pause(looks), _SHARE_OF_TIME * (time.monotonic() - began), floor), left))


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


def _sight(reading: Reading) -> Sight:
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
    )
