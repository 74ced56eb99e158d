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
    """What the scheduler sets aside, by native name, as Kubernetes writes quantities."""
    limits: ResourceList | None = None
    """The most that may be used, in the same form."""


class Port(Native):
    host_port: int = 0
    """The API server fills it in for a pod with `hostNetwork`."""
    protocol: str = "TCP"
    """`TCP`, `UDP` or `SCTP`."""
    host_ip: str = field(default="", name="hostIP")
    """The node's address to which the port is bound. Empty is every address."""


class Container(Native):
    name: str = ""
    """Its name within the pod."""
    resources: Resources | None = None
    """Its requests and limits."""
    restart_policy: str | None = None
    """`Always` makes an init container a sidecar."""
    ports: tuple[Port, ...] = ()
    """The ports that it declares."""


class Requirement(Native):
    key: str
    """The label or field that is tested."""
    operator: str
    """`In`, `NotIn`, `Exists`, `DoesNotExist`, `Gt` or `Lt`."""
    values: tuple[str, ...] = ()
    """What it is compared with."""

    def __post_init__(self) -> None:
        self.values = tuple([safe_value(self.key, value) for value in self.values])


class Term(Native):
    match_expressions: tuple[Requirement, ...] = ()
    """Tests of the node's labels, which must all pass."""
    match_fields: tuple[Requirement, ...] = ()
    """Tests of the node's name, which must all pass."""


class NodeSelector(Native):
    node_selector_terms: tuple[Term, ...] = ()
    """A node must meet at least one of these."""


class NodeAffinity(Native):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")
    """What the node must meet. Preferences are not read."""


class PodLabelSelector(Native):
    match_labels: dict[str, str] = {}
    """The labels that must have these values."""
    match_expressions: tuple[Requirement, ...] = ()
    """Further tests of labels, which must all pass."""

    def __post_init__(self) -> None:
        if has_credential(self.match_labels):
            self.match_labels = with_safe_values(self.match_labels)


class PodTerm(Native):
    """The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector."""

    topology_key: str = ""
    """Nodes with the same value of this label count as one place."""
    label_selector: PodLabelSelector | None = None
    """The pods that the rule is about. `None` matches no pod."""
    namespaces: tuple[str, ...] = ()
    """The namespaces of those pods. With none and no `namespaceSelector`, it is the pod's own."""
    namespace_selector: PodLabelSelector | None = None
    """Further namespaces, picked by their labels."""


class PodAntiAffinity(Native):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    """The rules that must all hold. Preferences are not read."""


class Affinity(Native):
    node_affinity: NodeAffinity | None = None
    """The nodes that the pod may go to."""
    pod_anti_affinity: PodAntiAffinity | None = None
    """The pods that it must keep away from."""


class Toleration(Native):
    key: str = ""
    """The restriction's key."""
    operator: str = "Equal"
    """`Equal` accepts only this value, and `Exists` any."""
    value: str = ""
    """The restriction's value."""
    effect: str = ""
    """The restriction's effect."""

    def __post_init__(self) -> None:
        self.value = self.value and safe_value(self.key, self.value)


class Named(Native):
    name: str
    """The name of the object, such as a scheduling gate."""


class PodClaim(Native):
    name: str
    """The name by which the pod's containers refer to the claim."""
    resource_claim_name: str | None = None
    """The name of the ResourceClaim. In a spec it is `None` if the claim is made from a template."""


class PodSpec(Native):
    containers: tuple[Container, ...]
    """The containers that run for as long as the pod does."""
    node_name: str = ""
    """The node that the pod is bound to. Empty until it has one."""
    init_containers: tuple[Container, ...] = ()
    """The containers that start first, in order. They include the sidecars."""
    overhead: ResourceList | None = None
    """What its runtime class adds to its requests, as Kubernetes writes quantities."""
    resources: Resources | None = None
    """The requests and limits of the pod as a whole."""
    node_selector: dict[str, str] | None = None
    """The labels that its node must have."""
    affinity: Affinity | None = None
    """Its required node affinity and pod anti-affinity."""
    tolerations: tuple[Toleration, ...] = ()
    """The taints that it accepts."""
    scheduling_gates: tuple[Named, ...] = ()
    """The scheduler does not try the pod while it has any."""
    resource_claims: tuple[PodClaim, ...] = ()
    """Its claims for DRA devices."""
    priority: int | None = None
    """The value of its priority class."""
    priority_class_name: str = ""
    """The name of its priority class."""
    preemption_policy: str = ""
    """With `Never`, it displaces no other pod."""
    active_deadline_seconds: int | None = None
    """Its time limit."""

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
