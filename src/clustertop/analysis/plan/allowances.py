"""What is left of each limit as jobs end and planned ones start."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.analysis.limit_holders import LimitHolders
from clustertop.analysis.plan.timeline import Running
from clustertop.model import Limit
from clustertop.model.limit import WITHIN_ONE_JOB, LimitId

Charges = Sequence[tuple[Limit, int]]
_TIME = attrgetter("time")


class _Change(NamedTuple):
    time: float
    taken: int
    """Negative where it is given back."""
    job_id: str
    limit: Limit


class Allowed(NamedTuple):
    """From when a job keeps to its limits, which is infinite if no job that can be seen frees enough."""

    time: float
    after: tuple[str, ...] = ()


class Allowances:
    def __init__(self, running: Running, holders: LimitHolders, running_budgets: Collection[str]) -> None:
        self._running_budgets = running_budgets
        self._running, self._holders, self._balances = running, holders, running.state.balances
        self._planned: defaultdict[LimitId, list[_Change]] = defaultdict(list)
        self._freed: dict[LimitId, list[_Change]] = {}

    def charge(self, job_id: str, charges: Charges, start: float, end: float) -> None:
        """What is spent of a budget never comes back, unless it is a running one."""
        for limit, amount in self._counted(charges):
            changes = self._planned[self._account(limit)]
            changes.append(_Change(start, amount, job_id, limit))
            if limit.counts != "seconds" or limit.native_name in self._running_budgets:
                changes.append(_Change(end, -amount, job_id, limit))

    def allowed_from(self, charges: Charges, start: float, seconds: float) -> Allowed:
        """Another limit may be in the way at the time returned, so ask again until it stays the same."""
        found = (self._allowed_from(limit, amount, start, seconds) for limit, amount in self._counted(charges))
        return max(found, default=Allowed(start))

    def _counted(self, charges: Charges) -> Iterator[tuple[Limit, int]]:
        for charged, amount in charges:
            if amount and charged.kind == "maximum" and charged.per not in WITHIN_ONE_JOB and charged.beyond == "waits":
                yield from ((limit, amount) for limit in self._balances.binding(charged))

    def _account(self, limit: Limit) -> LimitId:
        """What one member of a pool takes changes what the others can have, so they share one list of changes."""
        return self._balances.lineage(limit)[-1].id if limit.pooled else limit.id

    def _allowed_from(self, limit: Limit, amount: int, start: float, seconds: float) -> Allowed:
        if (left := self._balances.own_left(limit)) is None:
            return Allowed(start)
        planned = self._planned[self._account(limit)]
        if left - sum(change.taken for change in planned if change.taken > 0) >= amount:
            return Allowed(start)
        balances, ended = self._balances.copy(), list[str]()
        allowed = Allowed(start if left >= amount else math.inf)
        for time, at_once in groupby(sorted([*self._freed_of(limit), *planned], key=_TIME), key=_TIME):
            if time >= allowed.time + seconds:
                break
            before = left
            for change in (changes := list(at_once)):
                balances.charge(change.limit, change.taken)
            left = balances.own_left(limit) or 0
            if left > before or not limit.pooled:
                ended += [change.job_id for change in changes if change.taken < 0]
            if left < amount:
                allowed = Allowed(math.inf)
            elif allowed.time == math.inf:
                allowed = Allowed(time, tuple(ended)) if time > start else Allowed(start)
        return allowed

    def _freed_of(self, limit: Limit) -> Sequence[_Change]:
        if (account := self._account(limit)) not in self._freed:
            members = [limit]
            if limit.pooled:
                limits = self._running.state.snapshot.limits or ()
                members = [other for other in limits if other.pooled and self._account(other) == account]
            self._freed[account] = [change for member in members for change in self._given_back(member)]
        return self._freed[account]

    def _given_back(self, limit: Limit) -> Iterator[_Change]:
        """A running budget frees up steadily. Counting all of that at a job's end errs on the late side."""
        is_running_budget = limit.counts == "seconds" and limit.native_name in self._running_budgets
        counted = replace(limit, counts="requests") if is_running_budget else limit
        for job in self._holders.of(counted) or ():
            if (end := self._running.ends.get(job.id)) is not None:
                amount = self._holders.share(job, counted)
                if is_running_budget:
                    ran = self._running.now - job.started_at.timestamp() if job.started_at else 0
                    amount *= max(0, int((job.time_limit_seconds or 0) - ran))
                yield _Change(end, -amount, job.id, limit)
