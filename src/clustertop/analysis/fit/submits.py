"""Has the policy say how to submit to a place, once for all the places that are alike."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from clustertop.analysis.hidden import can_be_pasted
from clustertop.analysis.judge.judgement import Judgement, Start
from clustertop.model.login import Login
from clustertop.model.request import Request
from clustertop.policy import Candidate, NodeAssignment, Placement, Submit


class Written(NamedTuple):
    submit: Submit | None = None
    lines: tuple[str, ...] = ()
    is_hidden: bool = False
    """They are left out, because they would need a name that is hidden."""

    def names(self, node: str) -> bool:
        """It may err towards yes, since one name can be a part of another word."""
        return any(node in line for line in self.lines)


class SubmitWriter:
    """Writes for the starts of one judgement."""

    def __init__(self, judgement: Judgement, login: Login | None = None, sharing: Mapping[str, int] = {}) -> None:
        self._judgement, self._login, self._sharing = judgement, login or Login(), sharing
        self._must_name_model: dict[str | None, bool] = {}
        self._shared: dict[Hashable, Written] = {}

    def shared(self, start: Start) -> Written:
        assignments = _assignments(start)
        likeness = start.trial, *(self._likeness(assignment, start.trial.candidate) for assignment in assignments)
        if written := self._shared.get(likeness):
            return written
        written = self.write(start)
        if not written.is_hidden and not any(written.names(assignment.node.name) for assignment in assignments):
            self._shared[likeness] = written
        return written

    def write(
        self,
        start: Start,
        request: Request | None = None,
        *,
        times: int = 1,
        copies: int = 1,
        must_name_nodes: bool = False,
        usable_nodes: Sequence[str] = (),
    ) -> Written:
        """`request` is the judged one with the place's own part of an array."""
        state, policy, candidate = self._judgement.state, self._judgement.policy, start.trial.candidate
        queue = candidate.queue
        # A job that names no queue goes to the default one, so that one's hidden name need not be written.
        if queue and queue.default and policy.chooses_queue and not can_be_pasted(state.snapshot, [queue.name]):
            queue = None
        if candidate.queue_name not in self._must_name_model:
            self._must_name_model[candidate.queue_name] = _may_get_other_devices(self._judgement, start)
        placement = Placement(
            request=request or self._judgement.request,
            candidate=candidate,
            queue=queue,
            assignments=_assignments(start),
            must_name_model=self._must_name_model[candidate.queue_name],
            limits=state.site.limits("queue", candidate.queue_name),
            must_name_nodes=must_name_nodes,
            sharing=self._sharing,
            copies=copies,
            login=self._login,
            usable_nodes=usable_nodes,
        )
        if (submit := policy.submit(placement)) is None:
            return Written()
        submit = structs.replace(submit, times=times, **structs.asdict(self._login))
        lines = submit.lines()
        return Written(submit, lines) if can_be_pasted(state.snapshot, lines) else Written(is_hidden=True)

    def _likeness(self, assignment: NodeAssignment, candidate: Candidate) -> Hashable:
        """The judgement keeps its parts alive, so their identities stand for them."""
        node = assignment.node
        return (
            (id(assignment.part), assignment.part_index, assignment.tasks, self._sharing.get(node.name)),
            (*assignment.resources.items(), None, *assignment.devices.items()),
            (assignment.restrictions, repr(assignment.pieces)),
            self._judgement.policy.node_likeness(node, self._judgement.request, candidate),
        )


def _assignments(start: Start) -> Sequence[NodeAssignment]:
    return [taking.assignment(index) for index, of_part in enumerate(start.layout) for taking in of_part]


def _may_get_other_devices(judgement: Judgement, start: Start) -> bool:
    """Whether the job's queue leads to devices that will not do, so that its lines must name the model."""
    unsuitable, queue = judgement.checkers.unsuitable_devices(), start.trial.candidate.queue
    # The parts of a job may each name a queue of their own.
    if not queue or queue.all_nodes or not judgement.policy.chooses_queue or len(start.layout) > 1:
        return bool(unsuitable)
    nodes = (judgement.state.snapshot.nodes or ()) if unsuitable else ()
    reachable = (node for node in nodes if queue.name in node.queues or not node.queues)
    return any(not unsuitable.isdisjoint(node.resources) for node in reachable)
