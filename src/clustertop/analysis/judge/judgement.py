"""One request against one cluster: does it start now, could it ever, and what is in the way?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from clustertop.analysis.judge.contest import settled
from clustertop.analysis.judge.in_turn import TrialInTurn
from clustertop.analysis.judge.layouts import Layout, LayoutSearch, OutOfBudgetError
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.state import Holding, State
from clustertop.analysis.judge.trial import Checkers, Trial
from clustertop.analysis.judge.views import EMPTY, EMPTY_AT_BEST, NOW, NOW_AT_BEST, View
from clustertop.model import Viewer
from clustertop.model.keys import is_accelerator
from clustertop.model.request import Request
from clustertop.policy import Candidate, Cause, Obstacle, Policy, Site
from clustertop.policy.in_turn import CandidateInTurn
from clustertop.policy.obstacle import doubt, refusal

Verdict = Literal["yes", "no", "unknown"]
_OUTSIDE = Obstacle(cause=Cause.OTHER_QUEUE, lasting=True)
_PASSED_OVER = refusal(Cause.QUEUE_RULE, "queue_rules", "the scheduler would choose other nodes first", lasting=False)


class Start(NamedTuple):
    """A way in which the job starts now."""

    trial: Trial
    layout: Layout

    @property
    def holding(self) -> Holding:
        return self.trial.holding(self.layout)

    @property
    def node_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([taking.fit.node.name for takings in self.layout for taking in takings]))


class NodeFinding(NamedTuple):
    """A node as the candidate that does best there sees it."""

    fit: NodeFit
    trial: Trial | None
    """`None` if no candidate reaches the node."""
    obstacles: Sequence[Obstacle]
    """The node's own, and then the candidate's refusals."""

    @property
    def might_fit(self) -> bool:
        return bool(self.obstacles) and all(obstacle.doubt for obstacle in self.obstacles)

    @property
    def could_ever_fit(self) -> bool:
        return not any(obstacle.lasting for obstacle in self.obstacles)


class Judgement:
    """Everything is worked out when it is first asked for, so the state must not change while this is in use."""

    def __init__(self, request: Request, state: State, policy: Policy, viewer: Viewer | None = None) -> None:
        self.request, self.state, self.policy = request, state, policy
        self.viewer = viewer or state.site.viewer
        self.checkers = Checkers(policy)
        self.trials: list[Trial] = []
        """One for each candidate that the scheduler would try, in its order."""
        committed, unread_limits = set(), _unread_limits(state.site, policy)
        for candidate in policy.candidates(request, state.site, self.viewer):
            if candidate.preempts and not request.may_preempt:
                candidate = replace(candidate, preempts=(), given_back=())
            if unread_limits and not _doubts_limits(candidate):
                candidate = replace(candidate, obstacles=(*candidate.obstacles, unread_limits))
            if contest := candidate.contest:
                trial = settled(candidate, contest, self._trial, self.checkers, may_preempt=request.may_preempt)
            else:
                trial = self._trial(candidate)
            self.trials.append(trial)
            if candidate.queue_name in committed:
                trial.obstacles.append(_PASSED_OVER)
                trial.refusals.append(_PASSED_OVER)
            elif candidate.commits and not trial.refusals:
                committed.add(candidate.queue_name)

    def _trial(self, candidate: Candidate) -> Trial:
        if isinstance(candidate, CandidateInTurn):
            return TrialInTurn(candidate, self.request, self.state, self.checkers)
        return Trial(candidate, self.request, self.state, self.checkers)

    def in_queue(self, queue: str | None) -> "Judgement":
        """The same judgement, as if the scheduler tried only this queue. It shares the work on its trials."""
        narrowed = Judgement.__new__(Judgement)
        narrowed.request, narrowed.state, narrowed.policy = self.request, self.state, self.policy
        narrowed.viewer, narrowed.checkers = self.viewer, self.checkers
        narrowed.trials = [trial for trial in self.trials if trial.candidate.queue_name == queue]
        return narrowed

    @property
    def open_trials(self) -> list[Trial]:
        """Those that nothing refuses. Doubts put one last, and so does preempting."""
        found = (trial for trial in self.trials if not trial.refusals)
        return sorted(found, key=lambda trial: (bool(trial.obstacles), bool(trial.candidate.preempts)))

    @cached_property
    def start(self) -> Start | None:
        """The first way in which it is sure to start now."""
        for trial in self.open_trials:
            if not trial.obstacles and (layout := trial.find(NOW).layout):
                return Start(trial, layout)
        return None

    @cached_property
    def verdict(self) -> Verdict:
        if self.start:
            return "yes"
        trials = self.open_trials
        if not self.state.snapshot.has_all_nodes or (trials and self.may_use_unread_devices):
            return "unknown"
        is_held = self.request.not_now and not any(trial.candidate.lifts_hold for trial in self.trials)
        if any(unread.may_help for unread in self.request.not_judged) and not is_held:
            return "unknown"
        return "unknown" if any(_is_not_ruled_out(trial, _best_view(trial)) for trial in trials) else "no"

    @cached_property
    def could_ever_fit(self) -> bool | None:
        """False only with proof that it fails with no usage and no queue."""
        trials, snapshot = [trial for trial in self.trials if not trial.is_shut_for_good], self.state.snapshot
        sure = [trial for trial in trials if not any(obstacle.doubt for obstacle in trial.obstacles)]
        if self.start or any(trial.find(EMPTY).layout for trial in sure):
            return True
        if any(unread.may_help for unread in self.request.not_judged):
            return None
        if trials and (not snapshot.has_all_nodes or snapshot.adds_nodes or self.may_use_unread_devices):
            return None
        if trials and snapshot.expects_devices and self._wants_devices:
            return None
        return None if any(_is_not_ruled_out(trial, EMPTY_AT_BEST) for trial in trials) else False

    @property
    def may_use_unread_devices(self) -> bool:
        return self.state.snapshot.has_unread_devices and self._wants_devices

    @property
    def _wants_devices(self) -> bool:
        keys = (key for part in self.request.all_parts() for key, amount in part.least_on_node().items() if amount)
        return any(is_accelerator(key) or key.startswith("other/") for key in keys)

    @property
    def gave_up(self) -> bool:
        """Whether the verdict is unknown because a search ran out of its budget."""
        return self.verdict == "unknown" and any(trial.find(NOW).gave_up for trial in self.open_trials)

    @property
    def rests_on_a_guess(self) -> bool:
        """Whether the parts, which are only one of the job's layouts, can never fit although another layout may."""
        guesses = [trial for trial in self.trials if trial.relaxed is not trial and not trial.is_shut_for_good]
        is_open = bool(guesses) and self.could_ever_fit is None
        return is_open and not any(trial.find(EMPTY_AT_BEST).layout for trial in guesses)

    @cached_property
    def hardest_part(self) -> int:
        """The part that speaks for the job: one that never fits alone, else one that does not now, else the first."""
        trial = next(iter(self.open_trials or self.trials), None)
        if trial is None or len(trial.parts) == 1:
            return 0
        for view in EMPTY_AT_BEST, NOW:
            for index in range(len(trial.parts)):
                if not _fits_alone(trial, index, view):
                    return index
        return 0

    @cached_property
    def nodes(self) -> list[NodeFinding]:
        """Every node against the hardest part."""
        best: dict[str, NodeFinding] = {}
        refused = [trial for trial in self.trials if trial.refusals]
        refused.sort(key=lambda trial: (trial.is_shut_for_good, len(trial.refusals)))
        for trial in self.open_trials + refused:
            for fit in trial.fits[min(self.hardest_part, len(trial.parts) - 1)]:
                known = best.get(fit.node.name)
                if known is None or known.obstacles:
                    finding = _finding(fit, trial)
                    if known is None or _rank(finding) < _rank(known):
                        best[fit.node.name] = finding
        return list(self._with_unreached(best))

    def _with_unreached(self, reached: dict[str, NodeFinding]) -> Iterator[NodeFinding]:
        parts = self.trials[0].candidate.parts if self.trials else self.request.all_parts()
        checker = self.checkers.of(parts[min(self.hardest_part, len(parts) - 1)])
        for node in self.state.nodes.values():
            if finding := reached.get(node.name):
                yield finding
            else:
                fit = checker.check(node, None, self.state)
                yield NodeFinding(fit, None, [_OUTSIDE, *fit.obstacles])


def _unread_limits(site: Site, policy: Policy) -> Obstacle | None:
    """A job that can never start proves nothing, since its queue's own bounds may be what it breaks."""
    for job in site.jobs_under_unread_limits:
        if not ((wait := policy.explain(job)) and wait.never):
            words = f"the limits, on one of which job {job.id} waits (read the cluster itself, or save its limits too)"
            return doubt(Cause.LIMIT, "quota", words)
    return None


def _doubts_limits(candidate: Candidate) -> bool:
    """A policy that has seen the signs itself can say better how to supply the limits."""
    causes = {obstacle.cause for obstacle in candidate.obstacles if obstacle.doubt}
    return Cause.LIMIT in causes or Cause.NOT_VISIBLE in causes


def _finding(fit: NodeFit, trial: Trial) -> NodeFinding:
    obstacles = [*fit.obstacles, *trial.refusals] if trial.refusals else fit.obstacles
    if not obstacles and trial.needs_one_node and trial.candidate.charges:
        taking = fit.take(fit.part.task_range()[0], fit.part.spread_total, NOW)
        obstacles = trial.limits_broken_by([[taking]]) if taking else obstacles
    return NodeFinding(fit, trial, obstacles)


def _rank(finding: NodeFinding) -> tuple[bool, bool, bool, int]:
    """Lower is better. Of two candidates that do not get the job there, one that nothing refuses says more."""
    is_kept_out = any(obstacle.cause is Cause.RESTRICTED for obstacle in finding.obstacles)
    is_refused = bool(finding.trial and finding.trial.refusals)
    return bool(finding.obstacles), not finding.might_fit, not finding.could_ever_fit, 2 * is_kept_out + is_refused


def _best_view(trial: Trial) -> View:
    """Nothing is known to be free on a node that is out of service, so for a job that may go there only size counts."""
    may_pass_state = any(obstacle.cause is Cause.NODE_STATE for obstacle in trial.obstacles)
    return EMPTY_AT_BEST if may_pass_state else NOW_AT_BEST


def _is_not_ruled_out(trial: Trial, view: View) -> bool:
    found = trial.relaxed.find(view)
    return bool(found.layout) or found.gave_up


def _fits_alone(trial: Trial, index: int, view: View) -> bool:
    try:
        return LayoutSearch([trial.parts[index]], [trial.fits[index]], view).find(lambda layout: True) is not None
    except OutOfBudgetError:
        return True
