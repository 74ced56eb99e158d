"""The records that pass between a policy and the judge."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clustertop.model import Allocation, Job, Limit, Node, Notice, Queue, Restriction
from clustertop.model.card import HeldPieces
from clustertop.model.login import Login
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.policy.contest import Contest
from clustertop.policy.obstacle import Obstacle


class Charge(NamedTuple):
    """A limit that a candidate must keep."""

    limit: Limit
    amount: int | None = None
    """What the job counts against it. With `None`, the judge adds that up from the layout."""
    doubt_decides: bool = True
    """If the bound or the use is unknown, so is the verdict. Otherwise that is only listed as unchecked."""


class NodeCap(NamedTuple):
    """A bound on the CPUs that only some of a node's jobs share, such as the slots that one queue has there."""

    key: str
    """A holding lists what it takes of the cap under this key. With `cpu`, all that starts on the node counts."""
    left: float
    """In millicores, as the cluster was read."""
    freed_by: Callable[[Job, Allocation], float]
    """How much more is left when a job that holds this of the node has ended."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """One way in which a scheduler would try to start a job. Candidates with equal parts should share the objects."""

    queue: Queue | None
    """`None` is whichever the scheduler picks."""
    parts: tuple[Part, ...]
    """With every default that the job would get."""
    relaxed_parts: tuple[Part, ...] | None = None
    """Where `parts` are only one of the job's layouts: what every layout needs. A no needs these to fail."""
    reaches_unassigned_nodes: bool = False
    """Besides its queue's nodes, it can use those that name no queue."""
    time_limit_seconds: int | None = None
    qos: str | None = None
    account: str | None = None
    reservation: str | None = None
    """The name of the one that it runs in."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Whatever else the policy chose and needs again for the lines to paste, such as a flavor or a group."""
    charges: tuple[Charge, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    """Its refusals, and the doubts that could decide."""
    unchecked: tuple[Notice, ...] = ()
    """What is listed with a yes, and changes no verdict."""
    on_node: Callable[[Part, Node], Part | Obstacle] | None = None
    """What becomes of a part on one node, or why it cannot go there. It may change amounts, but not counts of tasks or
    nodes. It is quickest if alike nodes get the same object."""
    set_aside: tuple[Allocation, ...] = ()
    """Free capacity that this job cannot have, such as what a later reservation takes."""
    shared_caps: Mapping[str, int] = field(default_factory=dict)
    """The most that a sweep's copies in this queue may take of one node together."""
    node_caps: Mapping[str, Sequence[NodeCap]] = field(default_factory=dict)
    """By node. Unlike `set_aside`, they follow the copies of a sweep and the jobs of a plan."""
    given_back: tuple[Allocation, ...] = ()
    """Held capacity that this job can have, such as its own reservation's or that of the jobs in `preempts`."""
    preempts: tuple[str, ...] = ()
    """The ids of the jobs that it may displace."""
    contest: Contest | None = None
    """Where the scheduler picks victims node by node, the judge works out the three fields above from this."""
    preempts_by_node: Mapping[str, Sequence[str]] | None = None
    """Where it displaces only jobs on the nodes that it takes: which of those are on each node."""
    judges_jobs_ahead: bool = False
    """The policy has judged whether the jobs that wait would go first, so that is not listed as unchecked."""
    lifts_hold: bool = False
    """Its queue itself ends what the request's `not_now` names."""
    queue_word: str | None = None
    """What the queue whose rules it failed is called, if that is not the policy's `queue_word`."""
    in_order: bool = False
    """The scheduler gives each part its nodes in turn, without regard to what the later parts need."""
    commits: bool = False
    """If its limits allow it, the scheduler tries no later candidate of this queue, even if no node has room."""

    @property
    def may_lack_access(self) -> bool:
        return any(note.code == "access" for note in self.unchecked)

    @property
    def queue_name(self) -> str | None:
        return self.queue.name if self.queue else None

    def preempts_on(self, nodes: Iterable[str]) -> tuple[str, ...]:
        if not self.preempts or self.preempts_by_node is None:
            return self.preempts
        return tuple(dict.fromkeys(job for node in nodes for job in self.preempts_by_node.get(node, ())))


class RestrictionRule(NamedTuple):
    """How a scheduler treats a node's restriction, for a job in a given queue."""

    passable: bool = True
    """The job gets past it by tolerating it."""
    lasting: bool = False
    """It stays until somebody lifts it."""
    confining: bool = False
    """A job that gets past it runs only on nodes that have it."""
    for_one_queue: bool = False
    """It keeps a part of the node for a queue, so others like it may keep other parts."""


class NodeAssignment(NamedTuple):
    """What one part of a job takes of one node."""

    node: Node
    part: Part
    """As the candidate's `on_node` made it."""
    tasks: int
    resources: Mapping[str, int]
    """For all its tasks, under the node's own keys."""
    devices: Mapping[str, int]
    """The accelerators of the part's smallest layout there, which for tasks that may share a node is one task."""
    restrictions: tuple[Restriction, ...] = ()
    """Those that the job has to get past."""
    pieces: tuple[HeldPieces, ...] = ()
    part_index: int = 0

    def native_name(self, key: str) -> str | None:
        info = self.node.resource_info.get(key)
        return info.native_name if info else None


class Placement(NamedTuple):
    """A request with the place found for it, for a policy to write."""

    request: Request
    candidate: Candidate
    queue: Queue | None
    """The queue to name in the lines, if any."""
    assignments: Sequence[NodeAssignment]
    must_name_model: bool
    """The cluster has devices that look alike but will not do, so the lines must name the model or the nodes."""
    limits: Sequence[Limit] = ()
    """All those of the candidate's queue, charged or not."""
    must_name_nodes: bool = False
    """Other places of a sweep count on the other nodes, so the job must be kept to these."""
    sharing: Mapping[str, int] = {}
    """In a sweep, how many copies go to each node of the cluster. What the lines add must leave room for them all."""
    copies: int = 1
    """How many copies the command must start, where the `CopyRules` say that one command starts them all."""
    login: Login = Login()
    usable_nodes: Sequence[str] = ()
    """For a job that will wait, all nodes that could take it. Lines that name nodes for their model may list these."""

    @property
    def has_alike_devices(self) -> bool:
        return all(assignment.devices == self.assignments[0].devices for assignment in self.assignments[1:])

    @property
    def features(self) -> list[list[str]] | None:
        """The constraints as choices of labels that must be present. `None` if they say anything else."""
        choices = self.request.constraints
        plain = all(constraint.operator == "exists" for choice in choices for constraint in choice) and all(choices)
        return [[constraint.label for constraint in choice] for choice in choices] if plain else None


class CopyRules(NamedTuple):
    """How copies of one job bear on each other, beyond the amounts that they take."""

    one_per_node: bool = False
    places_tasks_singly: bool = False
    """The scheduler finds a node for each task by itself, so the order in which it does so cannot matter."""
    share_caps: bool = True
    """A part's `at_most` is for all the copies on a node together."""
    starts_together: bool = False
    """No scheduler picks the node, so each node is a place, with one command that starts all its copies."""
    doubt: Notice | None = None
    """A rule between copies that is not judged."""


class Wait(NamedTuple):
    """A scheduler's reason, in plain words."""

    sentence: str
    never: bool = False
    """Waiting will not help."""


class Choice(NamedTuple):
    """Another way to submit a job. What is `None` stays as the request has it."""

    qos: str | None = None
    account: str | None = None
    local_queue: str | None = None
