"""A machine and what it offers."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.model.card import Card
from clustertop.model.device_claim import DeviceOffer
from clustertop.model.ledger import Ledger
from clustertop.model.notice import Notice
from clustertop.model.restriction import Restriction

NodeState = Literal["ready", "restricted", "draining", "down", "unknown"]
DeviceState = Literal["free", "allocated", "unavailable", "unknown"]
DeviceVariable = Literal[
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ASCEND_RT_VISIBLE_DEVICES",
    "MLU_VISIBLE_DEVICES",
    "HABANA_VISIBLE_MODULES",
]
USABLE_STATES: frozenset[NodeState] = frozenset({"ready", "restricted"})


class ResourceInfo(Struct, frozen=True, gc=False, kw_only=True):
    """What a node knows of a resource besides its amounts."""

    native_name: str | None = None
    """The scheduler's own name for the resource."""
    unit: Literal["millicores", "bytes"] | None = None
    """Of an `other/` resource that is no count. It is also `incidental`, since overviews show only counts of those."""
    device_memory: int | None = None
    """The memory of each device."""
    expected: int | None = None
    """How many the node is said to have, if that is more than its ledger's total."""
    absent: bool = False
    """The node is said to have some, without a number, but it offers none."""
    incidental: bool = False
    """Nobody chooses a node for it (pod slots, huge pages, network devices), so overviews leave it out."""
    per_job: int = 0
    """How much every job takes without asking for it: one pod slot."""

    @property
    def has_vanished_devices(self) -> bool:
        return self.absent or self.expected is not None


class Device(Struct, frozen=True, gc=False, kw_only=True):
    """One card or slice. `utilization` is a percentage."""

    key: str
    """Its resource key."""
    state: DeviceState
    """Whether a job holds it."""
    index: int | None = None
    """Its position in the node."""
    name: str | None = None
    """Its name at the scheduler or the driver."""
    uuid: str | None = None
    """Its UUID."""
    job_ids: tuple[str, ...] | None = None
    """The jobs that hold it."""
    memory: int | None = None
    """How much memory it has."""
    memory_used: int | None = None
    """How much of that is in use."""
    utilization: int | None = None
    """How busy it is, in percent."""
    variable: DeviceVariable | None = None
    """The environment variable with which a job picks it, where no scheduler does."""
    selector: str | None = None
    """What stands for it in that variable, which need not be its index."""


class Node(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    """The node's name."""
    address: str | None = None
    """Its network address."""
    roles: tuple[str, ...] = ()
    """Its roles, such as control-plane."""
    state: NodeState
    """See [states](glossary.md#states)."""
    native_state: str | None = None
    """The scheduler's own word for the state."""
    reason: Notice | None = None
    """Why it is in this state."""
    since: datetime | None = None
    """When it came into this state."""
    labels: Mapping[str, str] = {}
    """Its labels. Features and properties are labels too."""
    queues: tuple[str, ...] = ()
    """The queues that name this node. One with `all_nodes` can use it too."""
    restrictions: tuple[Restriction, ...] = ()
    """Its taints and reservations."""
    resources: Mapping[str, Ledger] = {}
    """A ledger for each resource key. A resource that the node never reported has none."""
    resource_info: Mapping[str, ResourceInfo] = {}
    """What else is known of each resource."""
    devices: tuple[Device, ...] | None = None
    """Its cards and slices. `None` where only counts are known."""
    check_command: str | None = None
    """The scheduler's own command that shows this node's figures."""
    cards: tuple[Card, ...] = ()
    """The cards that are split or shared. The judge places their pieces card by card."""
    offers: tuple[DeviceOffer, ...] = ()
    """The pieces of its cards that a claim can pick by what they are."""
    threads_per_core: int | None = None
    """How many of its CPUs make one core."""
    sockets: int | None = None
    """How many processor sockets it has."""
    host: str | None = None
    """The machine of which it is a part, as a PBS vnode is."""
    cpus_kept_for_gpus: int = 0
    """Millicores that only a job with a GPU may use."""
    virtual: bool = False
    """It stands for a provider, so its figures are constants or quotas instead of a machine's."""

    @property
    def usable(self) -> bool:
        return self.state in USABLE_STATES
