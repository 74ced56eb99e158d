"""What is left of each limit as jobs end and planned ones start."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from clustertop.analysis.limit_holders import LimitHolders
from clustertop.analysis.plan.timeline import Running
from clustertop.model import Limit
from clustertop.model.limit import WITHIN_ONE_JOB, LimitId

Charges = Sequence[tuple[Limit, int]]


class _Change(NamedTuple):
    time: float
    freed: int
    job_id: str


class Allowed(NamedTuple):
    """From when a job keeps to its limits, which is infinite if no job that can be seen frees enough."""

    time: float
    after: tuple[str, ...] = ()


class Allowances:
    def __init__(self, running: Running, holders: LimitHolders) -> None:
        self._running, self._holders = running, holders
        self._balances = running.state.balances.copy()
        self._planned: defaultdict[LimitId, list[_Change]] = defaultdict(list)
        self._freed: dict[LimitId, list[_Change]] = {}

    def charge(self, job_id: str, charges: Charges, start: float, end: float) -> None:
        """What is spent of a budget never comes back, and nor does, to the other members, what is taken of a pool."""
        for limit, amount in self._counted(charges):
            if limit.pooled or limit.counts == "seconds":
                self._balances.charge(limit, amount)
            else:
                self._planned[limit.id].append(_Change(start, -amount, job_id))
            if limit.counts != "seconds":
                self._planned[limit.id].append(_Change(end, amount, job_id))

    def allowed_from(self, charges: Charges, start: float, seconds: float) -> Allowed:
        """Another limit may be in the way at the time returned, so ask again until it stays the same."""
        found = (self._allowed_from(limit, amount, start, seconds) for limit, amount in self._counted(charges))
        return max(found, default=Allowed(start))

    def _counted(self, charges: Charges) -> Iterator[tuple[Limit, int]]:
        for charged, amount in charges:
            if amount and charged.kind == "maximum" and charged.per not in WITHIN_ONE_JOB and charged.beyond == "waits":
                yield from ((limit, amount) for limit in self._balances.binding(charged))

    def _allowed_from(self, limit: Limit, amount: int, start: float, seconds: float) -> Allowed:
        if (left := self._balances.own_left(limit)) is None:
            return Allowed(start)
        planned = self._planned[limit.id]
        if left + sum(change.freed for change in planned if change.freed < 0) >= amount:
            return Allowed(start)
        if not limit.pooled:
            left -= max(0, (limit.used or 0) - (limit.bound or 0))
        allowed = Allowed(start if left >= amount else math.inf)
        ended: list[str] = []
        for time, at_once in groupby(sorted([*self._freed_of(limit), *planned]), key=itemgetter(0)):
            if time >= allowed.time + seconds:
                break
            for change in at_once:
                left += change.freed
                ended += [change.job_id] if change.freed > 0 else []
            if left < amount:
                allowed = Allowed(math.inf)
            elif allowed.time == math.inf:
                allowed = Allowed(time, tuple(ended)) if time > start else Allowed(start)
        return allowed

    def _freed_of(self, limit: Limit) -> Sequence[_Change]:
        if limit.id not in self._freed:
            ends = self._running.ends
            holders = (job for job in self._holders.of(limit) or () if job.id in ends)
            self._freed[limit.id] = [_Change(ends[job.id], self._holders.share(job, limit), job.id) for job in holders]
        return self._freed[limit.id]
