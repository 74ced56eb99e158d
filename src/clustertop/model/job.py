"""Work that holds resources or waits for them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from clustertop.model.amounts import Amounts
from clustertop.model.card import CardClaim, HeldPieces
from clustertop.model.dependency import JobDependency
from clustertop.model.device_claim import DeviceClaim
from clustertop.model.notice import Notice
from clustertop.model.restriction import Restriction, Toleration

JobState = Literal["pending", "held", "running", "suspended", "finished"]
JOB_STATES: tuple[JobState, ...] = "running", "suspended", "pending", "held", "finished"
"""The liveliest first."""
WAITING_STATES: tuple[JobState, ...] = "pending", "held"
HOLDING_STATES: tuple[JobState, ...] = "running", "suspended"
WaitsFor = Literal[
    "room",
    "turn",
    "nodes",
    "reservation",
    "licences",
    "limit",
    "queue",
    "admission",
    "hold",
    "dependency",
    "start_time",
    "array_throttle",
    "gate",
    "other",
]
"""`nodes` are down or drained, `queue` is stopped, `admission` is a queue's check, and `gate` is anybody else's."""
_HELD_BY: frozenset[WaitsFor] = frozenset({"hold", "dependency", "start_time", "array_throttle", "gate"})
_LIMITS: frozenset[WaitsFor] = frozenset({"limit", "licences", "queue"})
_RULES: frozenset[WaitsFor] = _LIMITS | {"reservation"}
Ending = Literal[
    "completed", "failed", "cancelled", "timeout", "out_of_memory", "node_failure", "preempted", "requeued", "unknown"
]
"""Only `completed` is a good end. After `preempted`, `requeued` or `node_failure`, the job may run again."""
Operator = Literal["in", "not_in", "exists", "absent", "greater", "less"]

NODE_NAME = "@name"
"""As a constraint's label, the node's own name. No scheduler allows a label spelt so."""


def waiting_state(cause: WaitsFor) -> JobState:
    """A job is `held` if the scheduler does not try to start it. Every other wait is `pending`."""
    return "held" if cause in _HELD_BY else "pending"


class Allocation(Struct, frozen=True, gc=False):
    node: str
    """The node's name."""
    resources: Amounts
    """What the job holds there."""
    pieces: tuple[HeldPieces, ...] = ()
    """Where those resources are on the node's `cards`, if that is known."""


class Chunk(Struct, frozen=True, gc=False):
    """So many nodes, with `resources` on each."""

    nodes: int
    """How many nodes."""
    resources: Amounts
    """What it asks for on each."""
    native_names: Mapping[str, str] = {}
    """What the job calls its accelerators, where the scheduler goes by that name."""
    may_share: bool = False
    """Several of these pieces may land on one node, so `nodes` is an upper bound."""
    claims: tuple[CardClaim, ...] = ()
    """How the accelerators among `resources` must lie on cards."""
    device_claims: tuple[DeviceClaim, ...] = ()
    """Which devices the accelerators among `resources` must be."""


class LayoutRange(Struct, frozen=True, kw_only=True):
    """The ways in which a job, or one part of a request, can be laid out on nodes."""

    tasks: int | None = None
    """In all. With `None`, every node gets `min_tasks_per_node`."""
    min_nodes: int = 1
    """The fewest nodes."""
    max_nodes: int | None = None
    """The most nodes."""
    min_tasks_per_node: int = 1
    """The fewest tasks on a node."""
    max_tasks_per_node: int | None = None
    """The most tasks on a node."""
    per_task: Mapping[str, int] = {}
    """For each task."""
    per_node: Mapping[str, int] = {}
    """For each node."""
    per_job: Mapping[str, int] = {}
    """At most one resource. It is split over the nodes in any way that gives each at least 1."""
    per_device: Mapping[str, int] = {}
    """For each accelerator that the part takes on a node."""
    per_cpu: Mapping[str, int] = {}
    """For each CPU that the part takes on a node, once that is rounded to a part's `steps`."""
    at_least: Mapping[str, int] = {}
    """A node's amounts are raised to these."""
    takes_all: tuple[str, ...] = ()
    """It takes all that a node has of these resources, so all must be free."""
    threads_per_core: int | None = None
    """It uses only so many threads of each core. A policy turns this into amounts, node by node."""
    tasks_per_core: int | None = None
    """At most so many of its tasks share a core. A policy turns this into amounts too."""
    required_nodes: tuple[str, ...] = ()
    """Every layout has these nodes, and may have others. `min_nodes` is at least their number."""
    exclusive: Literal["node", "host"] | None = None
    """No other job may be on its nodes, or on any node of their hosts."""
    within: str | None = None
    """All the nodes of the parts that name this label must have one value of it."""


class Constraint(Struct, frozen=True, gc=False):
    label: str
    """A node's label. `@name` stands for the node's name."""
    operator: Operator
    """How the label is compared."""
    values: tuple[str, ...] = ()
    """What it is compared with."""


class JobSelector(Struct, frozen=True, gc=False, kw_only=True):
    """Picks jobs by their labels, for a rule about the nodes that have one value of `topology`."""

    topology: str
    """A node's label, or `@name` for the node itself."""
    tests: tuple[Constraint, ...]
    """A job's labels must pass them all."""
    queues: tuple[str, ...] | None = ()
    """Where it looks. An empty list means the queue of the job that has the rule, and `None` means every queue."""
    may_skip_queues: bool = False
    """It picks queues by their labels, so it may not look in all of `queues`."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(_passes(test, labels.get(test.label)) for test in self.tests)

    def covers(self, queue: str | None, own_queue: str | None) -> bool:
        return self.queues is None or queue in (self.queues or (own_queue,))


def _passes(test: Constraint, value: str | None) -> bool:
    if test.operator in ("in", "not_in"):
        return (value in test.values) == (test.operator == "in")
    return (value is not None) == (test.operator == "exists")


class HostPort(Struct, frozen=True, gc=False):
    number: int
    """The port on the node."""
    protocol: str = "TCP"
    """`TCP`, `UDP` or `SCTP`."""
    address: str | None = None
    """`None` is every address of the node."""

    def clashes_with(self, other: "HostPort") -> bool:
        shares_address = self.address == other.address or None in (self.address, other.address)
        return shares_address and (self.number, self.protocol) == (other.number, other.protocol)


class PlacementRules(Struct, frozen=True, gc=False, kw_only=True):
    """Few jobs have any of these, so they are a record of their own."""

    host_ports: tuple[HostPort, ...] = ()
    """No other job on its node can have them."""
    avoids: tuple[JobSelector, ...] = ()
    """It does not start near these jobs, nor they near it."""
    not_judged: tuple[str, ...] = ()
    """For a waiting job, what else may keep it off a node that has room."""


class Accounting(Struct, frozen=True, gc=False, kw_only=True):
    """Few jobs have any of these, so they are a record of their own, which keeps a large snapshot small."""

    group: str | None = None
    """The group of users that it runs under."""
    project: str | None = None
    """Its PBS project."""
    local_queue: str | None = None
    """Its queue in Kueue or Volcano."""
    licences: Amounts = {}
    """What it takes that is on no node."""
    run: int = 0
    """How often it has run before, where the scheduler keeps the submit time of a job that goes back to the queue."""
    resized_at: datetime | None = None
    """When it last changed its size while it ran. The scheduler's accounting begins a new record then."""


class Queueing(Struct, frozen=True, gc=False, kw_only=True):
    place_in_line: int | None = None
    """The scheduler's own, from 0."""
    priority_parts: Mapping[str, int] = {}
    """What its priority is the sum of."""
    planned_nodes: tuple[str, ...] = ()
    """The nodes that the scheduler keeps for it."""
    eligible_at: datetime | None = None
    """Since when nothing has held it."""
    layout: LayoutRange | None = None
    """Where the job's `chunks` are only one of the ways in which the scheduler may lay it out."""
    depends_on: tuple[JobDependency, ...] = ()
    """The dependencies that the scheduler still lists for it."""
    needs_one_dependency: bool = False
    """Otherwise it needs them all."""


class Job(Struct, frozen=True, gc=False, kw_only=True):
    id: str
    """The job's id, which is unique in its cluster."""
    uid: str | None = None
    """Tells it from earlier and later jobs that have the same id, as a pod's uid does."""
    name: str | None = None
    """The job's name."""
    user: str | None = None
    """Who submitted it."""
    account: str | None = None
    """The account that it is charged to."""
    group: str | None = None
    """The workload that it belongs to."""
    group_kind: str | None = None
    """What `group` is, in the scheduler's word: Deployment, array, framework."""
    queues: tuple[str, ...] = ()
    """The queue that it is in. A waiting job can be in several."""
    state: JobState
    """See [states](glossary.md#states)."""
    native_state: str | None = None
    """The scheduler's own word for the state."""
    reason: Notice | None = None
    """Why it waits, is stuck or ended. The code is the scheduler's own word."""
    priority: int | None = None
    """The scheduler's priority for it."""
    count: int = 1
    """The number of array tasks that this record stands for."""
    requested: Amounts | None = None
    """One task's whole request."""
    limits: Amounts | None = None
    """The most that it may use."""
    used: Amounts | None = None
    """Measured use, of the resources that something measures."""
    chunks: tuple[Chunk, ...] | None = None
    """The request, as so many nodes with certain resources on each."""
    constraints: tuple[tuple[Constraint, ...], ...] = ()
    """The nodes that it selects. A node must meet every constraint of at least one entry. No entries means any node."""
    tolerations: tuple[Toleration, ...] = ()
    """The restrictions that it gets past."""
    allocations: tuple[Allocation, ...] | None = None
    """What it holds on each node."""
    labels: Mapping[str, str] = {}
    """Its labels."""
    submitted_at: datetime | None = None
    """When it was submitted."""
    started_at: datetime | None = None
    """When it started."""
    expected_start_at: datetime | None = None
    """When the scheduler expects it to start."""
    ended_at: datetime | None = None
    """When it ended."""
    is_starting: bool = False
    """It has its nodes, but its program has not begun, as while a node boots or an image is pulled."""
    is_ending: bool = False
    """It has been told to stop, as an evicted pod has, but still holds its resources."""
    ending: Ending | None = None
    """How a finished job ended, where the source says."""
    exit_code: int | None = None
    """A finished job's, as a shell gives it: 128 plus the signal if one killed it."""
    time_limit_seconds: int | None = None
    """How long it may run."""
    waits_for: WaitsFor | None = None
    """`None` if it does not wait, or if the source does not say. See `waiting_state`.

    A `running` job that has it is stuck: it is placed, but its program fails to run.
    """
    qos: str | None = None
    """Its Slurm QOS, or its Kubernetes priority class."""
    accounting: Accounting | None = None
    """What else limits count it under."""
    queueing: Queueing | None = None
    """What the scheduler tells of its wait."""
    placement_rules: PlacementRules | None = None
    """What else decides which nodes it can share with other jobs."""

    @property
    def eligible_since(self) -> datetime | None:
        """Where the scheduler does not tell when the last hold ended, it is the submit time."""
        return (self.queueing and self.queueing.eligible_at) or self.submitted_at

    @property
    def ends_by(self) -> datetime | None:
        """When its time limit ends a job that runs."""
        if self.state != "running" or self.started_at is None or self.time_limit_seconds is None:
            return None
        try:
            return self.started_at + timedelta(seconds=self.time_limit_seconds)
        except OverflowError:
            return None

    @property
    def is_demand(self) -> bool:
        """Whether it is pending for lack of capacity. More nodes would not start a job that a rule holds back."""
        return self.state == "pending" and self.waits_for not in _RULES

    @property
    def waits_on_limits(self) -> bool:
        """Whether a limit, a lack of licences or a stopped queue holds it back. Such a job is never `is_demand`."""
        return self.state == "pending" and self.waits_for in _LIMITS


def tolerates(tolerations: Sequence[Toleration], restriction: Restriction) -> bool:
    return any(
        toleration.key in (None, restriction.key)
        and toleration.value in (None, restriction.value or "")
        and toleration.effect in (None, restriction.effect)
        for toleration in tolerations
    )
