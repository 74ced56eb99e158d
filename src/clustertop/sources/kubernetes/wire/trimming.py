"""Drops what we do not use from decoded objects, and lets alike pods share their parts."""

from typing import Any

from msgspec import msgpack

from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.card_annotations import NO_ANNOTATIONS, is_used_annotation

_AUTOSCALER_ANNOTATIONS = "cluster-autoscaler.kubernetes.io/", "karpenter.sh/"


def trim_node(node: wire.Node) -> None:
    annotations = node.metadata.annotations
    if any(key.startswith(_AUTOSCALER_ANNOTATIONS) for key in annotations):
        node.metadata.has_autoscaler_annotation = True
    node.metadata.annotations = {key: annotations[key] for key in annotations if is_used_annotation(key)}
    node.status.conditions = tuple([condition for condition in node.status.conditions if condition.type == "Ready"])


class PodTrimmer:
    """Equal parts become one object, which `convert` then works out once."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, bytes], Any] = {}
        self._encode = msgpack.Encoder().encode

    @property
    def size(self) -> int:
        return len(self._seen)

    def pod(self, pod: wire.Pod) -> None:
        self.meta(pod.metadata)
        self.spec(pod.spec)
        self.status(pod.status)

    def meta(self, meta: wire.PodMeta) -> None:
        if meta.annotations == NO_ANNOTATIONS:
            meta.annotations = None
        if meta.labels or meta.owner_references:
            family = meta.labels, meta.owner_references, meta.namespace
            meta.labels, meta.owner_references, meta.namespace = self._shared("family", family)

    def spec(self, spec: wire.PodSpec) -> None:
        size = spec.containers, spec.init_containers, spec.overhead, spec.resources
        spec.containers, spec.init_containers, spec.overhead, spec.resources = self._shared("size", size)
        spec.node_selector, spec.tolerations = self._shared("placing", (spec.node_selector, spec.tolerations))
        if spec.affinity:  # apart, because a DaemonSet's names each pod's node
            (spec.affinity,) = self._shared("affinity", (spec.affinity,))

    def status(self, status: wire.PodStatus) -> None:
        if status.conditions:
            status.conditions = tuple([condition for condition in status.conditions if _matters(condition)])
        if status.container_statuses or status.init_container_statuses:
            is_finished = status.phase in wire.FINISHED_PHASES
            for container in status.init_container_statuses + (() if is_finished else status.container_statuses):
                if container.state and container.state.terminated:
                    container.state.terminated.finished_at = None
            states = status.container_statuses, status.init_container_statuses
            status.container_statuses, status.init_container_statuses = self._shared("states", states)
        if status.resources or status.allocated_resources:
            held = status.resources, status.allocated_resources
            status.resources, status.allocated_resources = self._shared("held", held)

    def _shared(self, name: str, parts: tuple[Any, ...]) -> Any:
        return self._seen.setdefault((name, self._encode(parts)), parts)


def _matters(condition: wire.Condition) -> bool:
    is_unplaced = condition.type == "PodScheduled" and condition.status != "True"
    return is_unplaced or condition.type in ("PodResizePending", "DisruptionTarget")
