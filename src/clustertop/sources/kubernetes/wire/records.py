"""Everything that was read from one cluster, as a list for each kind of object."""

from clustertop.sources import base
from clustertop.sources.kubernetes.wire import kueue, volcano
from clustertop.sources.kubernetes.wire.admission import LimitRange, PodDisruptionBudget, PriorityClass
from clustertop.sources.kubernetes.wire.common import (
    Native,
)
from clustertop.sources.kubernetes.wire.dra import (
    DeviceClass,
    DeviceTaintRule,
    ResourceClaim,
    ResourceSlice,
)
from clustertop.sources.kubernetes.wire.metrics import NodeMetrics, PodMetrics
from clustertop.sources.kubernetes.wire.nodes import (
    Node,
)
from clustertop.sources.kubernetes.wire.pods import (
    Pod,
)
from clustertop.sources.kubernetes.wire.quotas import (
    Namespace,
    ResourceQuota,
)


class Unreadable(Native):
    """What could still be made out of an object that does not have its kind's shape."""

    kind: str
    name: str
    problem: str
    namespace: str = ""
    node: str | None = None
    """A pod's node: empty if it has none, `None` if even that is unknown."""


class Records(base.Records, kw_only=True):
    """A list is `None` if it was not read. `incomplete` names the kinds of which only some objects were."""

    source_name = "kubernetes"

    version: str | None = None
    context: str | None = None
    namespace: str | None = None
    nodes: list[Node] | None = None
    pods: list[Pod] | None = None
    namespaces: list[Namespace] | None = None
    quotas: list[ResourceQuota] | None = None
    limit_ranges: list[LimitRange] | None = None
    priority_classes: list[PriorityClass] | None = None
    pdbs: list[PodDisruptionBudget] | None = None
    slices: list[ResourceSlice] | None = None
    claims: list[ResourceClaim] | None = None
    classes: list[DeviceClass] | None = None
    taint_rules: list[DeviceTaintRule] | None = None
    """Where a server has them but refuses to list them, their kind is in `incomplete`."""
    node_metrics: list[NodeMetrics] | None = None
    pod_metrics: list[PodMetrics] | None = None
    workloads: list[kueue.Workload] | None = None
    """Where Kueue or Volcano is installed, each of its kinds that was not read whole is in `incomplete`."""
    local_queues: list[kueue.LocalQueue] | None = None
    cluster_queues: list[kueue.ClusterQueue] | None = None
    cohorts: list[kueue.Cohort] | None = None
    flavors: list[kueue.ResourceFlavor] | None = None
    workload_priorities: list[kueue.WorkloadPriorityClass] | None = None
    pod_groups: list[volcano.PodGroup] | None = None
    volcano_queues: list[volcano.Queue] | None = None
    has_placement_rules: bool = False
    """Older captures lack pods' ports and anti-affinity."""
    is_watch_forbidden: bool = False
    """Nodes or pods may be listed but not watched. Only a read for a diagnosis or a capture finds that out."""
    incomplete: list[str] = []
    unreadable: list[Unreadable] = []

    def has_all(self, kind: str) -> bool:
        return getattr(self, KINDS[kind][0]) is not None and kind not in self.incomplete

    def uses(self, kind: str) -> bool:
        """Whether the cluster is known to have an add-on's kind, whether or not its objects could be read."""
        return getattr(self, KINDS[kind][0]) is not None or kind in self.incomplete


KINDS: dict[str, tuple[str, type[Native]]] = {
    "Node": ("nodes", Node),
    "Pod": ("pods", Pod),
    "Namespace": ("namespaces", Namespace),
    "ResourceQuota": ("quotas", ResourceQuota),
    "LimitRange": ("limit_ranges", LimitRange),
    "PriorityClass": ("priority_classes", PriorityClass),
    "PodDisruptionBudget": ("pdbs", PodDisruptionBudget),
    "ResourceSlice": ("slices", ResourceSlice),
    "ResourceClaim": ("claims", ResourceClaim),
    "DeviceClass": ("classes", DeviceClass),
    "DeviceTaintRule": ("taint_rules", DeviceTaintRule),
    "NodeMetrics": ("node_metrics", NodeMetrics),
    "PodMetrics": ("pod_metrics", PodMetrics),
    "Workload": ("workloads", kueue.Workload),
    "LocalQueue": ("local_queues", kueue.LocalQueue),
    "ClusterQueue": ("cluster_queues", kueue.ClusterQueue),
    "Cohort": ("cohorts", kueue.Cohort),
    "ResourceFlavor": ("flavors", kueue.ResourceFlavor),
    "WorkloadPriorityClass": ("workload_priorities", kueue.WorkloadPriorityClass),
    "PodGroup": ("pod_groups", volcano.PodGroup),
    "Queue": ("volcano_queues", volcano.Queue),
}
"""Each kind's field in `Records`, and its type."""
