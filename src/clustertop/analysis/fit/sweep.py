"""Deals the copies of a sweep to the candidates of each cluster, until all are placed or none has room."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.analysis.fit.filling import Batch, Filling
from clustertop.analysis.fit.places import leftovers_of
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.state import Holding, State
from clustertop.analysis.judge.trial import Trial
from clustertop.model import Report
from clustertop.model.job_array import JobArray
from clustertop.model.limit import SUBMITTED_JOBS
from clustertop.model.request import Request
from clustertop.policy import Policy


class Share(NamedTuple):
    """The copies that go to one candidate."""

    judgement: Judgement
    trial: Trial
    batches: Sequence[Batch]
    first: int
    """How many of the sweep's copies come before these."""

    @property
    def copies(self) -> int:
        return sum(batch.copies for batch in self.batches)


@dataclass(eq=False)
class ClusterSweep:
    report: Report
    policy: Policy
    state: State
    """With the copies so far."""
    shares: list[Share] = field(default_factory=list)
    full_queues: set[str | None] = field(default_factory=set)
    """Those that have taken as large an array as they accept. Cutting it up further would dodge the site's rule."""


class Sweep:
    def __init__(self, copies: int, array: JobArray | None) -> None:
        self.copies, self._array = copies, array
        self.placed = 0

    @property
    def left(self) -> int:
        return self.copies - self.placed

    def tasks_of(self, first: int, copies: int) -> JobArray | None:
        """The part of the array of which these copies run first. A throttle's waiting tasks are shared out evenly."""
        if self._array is None:
            return None
        start, end = (self._array.size * done // self.copies for done in (first, first + copies))
        return self._array.tasks(start, end - start, at_once=copies)

    def deal(self, requests: Sequence[tuple[ClusterSweep, Request]], *, despite_doubts: bool) -> None:
        """Takes one model's request for each cluster. The roomiest cluster goes first, so that few are needed."""
        offers = {cluster: self._offer(cluster, request, despite_doubts) for cluster, request in requests if self.left}
        while self.left and any(offers.values()):
            cluster = max(offers, key=lambda cluster: min(self.left, share.copies) if (share := offers[cluster]) else 0)
            share, request = offers[cluster], dict(requests)[cluster]
            if share and share.first == self.placed:
                self._accept(cluster, request, share)
            offers[cluster] = self._offer(cluster, request, despite_doubts) if self.left else None

    def next_copy(self, cluster: ClusterSweep, request: Request, copies: int = 1) -> Judgement:
        """Judges one further copy, which is submitted together with the array's tasks for so many."""
        request = replace(request, array=self.tasks_of(self.placed, copies))
        return Judgement(request, cluster.state, cluster.policy)

    def one_copy(self, request: Request) -> Request:
        return replace(request, array=self._array and self._array.tasks(0, 1), may_preempt=False)

    def _offer(self, cluster: ClusterSweep, request: Request, despite_doubts: bool) -> Share | None:
        """The first candidate that takes all the rest, or else the first that takes any."""
        judgement = Judgement(self.one_copy(request), cluster.state, cluster.policy)
        trials = [trial for trial in judgement.open_trials if despite_doubts or not trial.obstacles]
        trials = [trial for trial in trials if trial.candidate.queue_name not in cluster.full_queues]
        rivals = Counter(fit.node.name for trial in trials for fit in trial.fits[0] if not fit.obstacles)
        before = [batch for share in cluster.shares for batch in share.batches]
        shares = []
        for trial in trials:
            wanted = self._accepted_at_once(cluster, request, trial)
            if batches := Filling(judgement, trial, wanted, rivals).batches(before):
                shares.append(Share(judgement, trial, batches, self.placed))
                if not any(self._drawbacks(shares[-1])):
                    break
        return min(shares, key=self._drawbacks, default=None)

    def _drawbacks(self, share: Share) -> tuple[bool, bool, bool]:
        takings = (taking for batch in share.batches for of_part in batch.start.layout for taking in of_part)
        wastes_cards = any(leftovers_of(taking).card_nodes_without_need for taking in takings)
        # An array is better whole than cut in two, whatever its nodes.
        is_short = share.copies < self.left
        return bool(share.trial.obstacles), is_short if self._array else wastes_cards, is_short

    def _accepted_at_once(self, cluster: ClusterSweep, request: Request, trial: Trial) -> int:
        """A scheduler refuses an array as a whole if it has too many tasks, also where most of them would only wait."""
        if self._array is None:
            return self.left

        def is_refused(copies: int) -> bool:
            trials = self.next_copy(cluster, request, copies).open_trials
            return all(other.candidate.queue_name != trial.candidate.queue_name for other in trials)

        return bisect_left(range(1, self.left + 1), True, key=is_refused) if is_refused(self.left) else self.left

    def _accept(self, cluster: ClusterSweep, request: Request, share: Share) -> None:
        if self._array and share.copies == self._accepted_at_once(cluster, request, share.trial):
            cluster.full_queues.add(share.trial.candidate.queue_name)
        # The share's judgement is still needed for its lines, and a judgement's state must not change.
        cluster.state = cluster.state.copy()
        for batch in share.batches:
            cluster.state.place(batch.whole_holding)
        if tasks := self.tasks_of(share.first, share.copies):
            waiting = [
                (limit, amount * (tasks.size - share.copies))
                for limit, amount in share.batches[0].holding.charges
                if limit.resource == SUBMITTED_JOBS or limit.beyond == "refused"
            ]
            cluster.state.place(Holding(charges=waiting))
        cluster.shares.append(share)
        self.placed += share.copies
