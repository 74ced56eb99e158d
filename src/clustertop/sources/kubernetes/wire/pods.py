"""A Pod, cut down to the fields that we use. Its env, its command and most annotations are left out."""

from msgspec import field

from clustertop.privacy.credentials import (
    has_credential,
    safe_value,
    with_safe_values,
    without_credentials,
)
from clustertop.sources.kubernetes.wire.card_annotations import PodAnnotations
from clustertop.sources.kubernetes.wire.common import Condition, Meta, Native, ResourceList, Time


class Owner(Native):
    kind: str
    name: str
    controller: bool = False


class PodMeta(Meta):
    uid: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] | None = None
    annotations: PodAnnotations | None = None
    owner_references: tuple[Owner, ...] = ()

    def __post_init__(self) -> None:
        if self.labels and has_credential(self.labels):
            self.labels = without_credentials(self.labels)


class Resources(Native):
    requests: ResourceList | None = None
    limits: ResourceList | None = None


class Port(Native):
    host_port: int = 0
    """The API server fills it in for a pod with `hostNetwork`."""
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Container(Native):
    name: str = ""
    resources: Resources | None = None
    restart_policy: str | None = None
    ports: tuple[Port, ...] = ()


class Requirement(Native):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.values = tuple([safe_value(self.key, value) for value in self.values])


class Term(Native):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Native):
    node_selector_terms: tuple[Term, ...] = ()


class NodeAffinity(Native):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodLabelSelector(Native):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        if has_credential(self.match_labels):
            self.match_labels = with_safe_values(self.match_labels)


class PodTerm(Native):
    """The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""

    topology_key: str = ""
    label_selector: PodLabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: PodLabelSelector | None = None


class PodAntiAffinity(Native):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Native):
    node_affinity: NodeAffinity | None = None
    pod_anti_affinity: PodAntiAffinity | None = None


class Toleration(Native):
    key: str = ""
    """The restriction's key."""
    operator: str = "Equal"
    value: str = ""
    """The restriction's value."""
    effect: str = ""
    """The restriction's effect."""

    def __post_init__(self) -> None:
        self.value = self.value and safe_value(self.key, self.value)


class Named(Native):
    name: str


class PodClaim(Native):
    name: str
    resource_claim_name: str | None = None


class PodSpec(Native):
    containers: tuple[Container, ...]
    node_name: str = ""
    init_containers: tuple[Container, ...] = ()
    overhead: ResourceList | None = None
    resources: Resources | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    active_deadline_seconds: int | None = None

    def __post_init__(self) -> None:
        if self.node_selector and has_credential(self.node_selector):
            self.node_selector = with_safe_values(self.node_selector)


class Waiting(Native):
    reason: str = ""


class Terminated(Native):
    reason: str = ""
    finished_at: Time | None = None
    """It is kept only for the main containers of a finished pod, so that alike pods still share their states."""


class ContainerState(Native):
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Native):
    name: str
    allocated_resources: ResourceList | None = None
    resources: Resources | None = None
    state: ContainerState | None = None


class PodStatus(Native):
    phase: str = ""
    reason: str = ""
    nominated_node_name: str = ""
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodClaim, ...] = ()
    allocated_resources: ResourceList | None = None
    resources: Resources | None = None


class Pod(Native):
    metadata: PodMeta
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)


FINISHED_PHASES = ("Succeeded", "Failed")
