"""What the judge makes of a request once, for all the jobs that ask for the same."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import tee

from clustertop.analysis.constraints import matcher
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.trial import Trial
from clustertop.analysis.judge.wording import candidate_reason
from clustertop.analysis.plan.openings import NodeKind, Opening, Wanted
from clustertop.model import Node, Notice
from clustertop.model.limit import WITHIN_ONE_JOB
from clustertop.policy import Cause, Obstacle

_TOO_SMALL = Cause.ABSENT, Cause.TOO_SMALL


class Way:
    """One candidate that only time stands in the way of."""

    def __init__(self, trial: Trial, judgement: Judgement, kinds: Sequence[NodeKind]) -> None:
        self.trial, self.candidate, self._judgement, self._kinds = trial, trial.candidate, judgement, kinds

    @cached_property
    def doubts(self) -> tuple[Notice, ...]:
        return tuple(candidate_reason(found, self._judgement) for found in self.trial.obstacles if found.doubt)

    @property
    def is_over_a_limit(self) -> bool:
        return any(obstacle.limit for obstacle in self.trial.refusals)

    @property
    def counts_against_limits(self) -> bool:
        return any(charge.limit.per not in WITHIN_ONE_JOB for charge in self.candidate.charges)

    @property
    def sees_limits(self) -> bool:
        """Whether the limit that the scheduler names is likely among its charges. It may since have been freed."""
        return self.is_over_a_limit or (self.counts_against_limits and not self.doubts)

    def openings(self) -> Iterator[Opening]:
        """Each node once, from when it first may have room. Every search shares the work of finding them."""
        self._openings, own = tee(self._openings)
        return own

    @cached_property
    def _openings(self) -> Iterator[Opening]:
        return self._first_openings()

    def _first_openings(self) -> Iterator[Opening]:
        parts, nodes, seen = self.trial.parts, self.trial.state.nodes, set[str]()
        matchers = [matcher(part.constraints) for part in parts] if all(part.constraints for part in parts) else []
        for opening in heapq.merge(*(kind.openings(wanted) for kind, wanted in self._wanted)):
            if (name := opening[2]) not in seen:
                seen.add(name)
                if not matchers or any(matches(nodes[name]) for matches in matchers):
                    yield opening

    def reaches(self, node: Node) -> bool:
        queue = self.candidate.queue
        if queue and (queue.all_nodes or queue.name in node.queues):
            return True
        return self.candidate.reaches_unassigned_nodes and not node.queues

    @cached_property
    def is_confined(self) -> bool:
        """Whether it was submitted to a reservation that shows only as a restriction of the nodes."""
        if not (self._judgement.request.job_id and self.trial.parts[0].tolerations):
            return False
        restricted = [node for node in self.trial.state.nodes.values() if node.restrictions and self.reaches(node)]
        return any(map(self.trial.confinement, self.trial.check_nodes(self.candidate.parts[0], restricted)))

    @cached_property
    def _wanted(self) -> Sequence[tuple[NodeKind, Wanted]]:
        found = (
            (kind, self._wanted_of(kind.example, index))
            for kind in self._kinds
            if self.reaches(kind.example)
            for index in range(len(self.trial.parts))
        )
        return [(kind, wanted) for kind, wanted in found if wanted is not None]

    def _wanted_of(self, node: Node, index: int) -> Wanted | None:
        """`None` if such a node can never take the part. What cards offer does not follow from sums."""
        if node.cards or self.candidate.given_back:
            return []
        (fit,) = self.trial.check_nodes(self.candidate.parts[index], [node])
        if any(obstacle.lasting and obstacle.cause in _TOO_SMALL for obstacle in fit.obstacles):
            return None
        wanted = [(need.sure, need.amount) for need in fit.needs if need.sure]
        if self.candidate.parts[index].exclusive and "cpu" in node.resources:
            wanted.append((("cpu",), node.resources["cpu"].allocatable or 0))
        return wanted


class Shape:
    def __init__(self, judgement: Judgement, kinds: Sequence[NodeKind]) -> None:
        self.judgement, self._kinds = judgement, kinds

    @cached_property
    def ways(self) -> Sequence[Way]:
        """A queue's candidates with doubts count only if it has none without."""
        trials = [trial for trial in self.judgement.trials if all(map(_passing_for(trial), trial.refusals))]
        doubted = {trial for trial in trials if any(obstacle.doubt for obstacle in trial.obstacles)}
        sure_queues = {trial.candidate.queue_name for trial in trials if trial not in doubted}
        return [
            Way(trial, self.judgement, self._kinds)
            for trial in trials
            if trial not in doubted or trial.candidate.queue_name not in sure_queues
        ]

    def refusals(self, queue: str | None = None) -> list[Obstacle]:
        """What no waiting ends, as far as the plan can tell."""
        trials = (trial for trial in self.judgement.trials if queue in (None, trial.candidate.queue_name))
        return [found for trial in trials for found in trial.refusals if not _passing_for(trial)(found)]


def _passing_for(trial: Trial) -> Callable[[Obstacle], bool]:
    def passes_with_time(obstacle: Obstacle) -> bool:
        if obstacle.lasting:
            return False
        if obstacle.limit:
            return obstacle.limit.beyond == "waits"
        is_own_reservation = obstacle.cause is Cause.RESERVATION and trial.candidate.reservation is not None
        return is_own_reservation or obstacle.cause is Cause.JOBS_AHEAD

    return passes_with_time
