"""How a job is submitted to Kubernetes, alone or as one of a sweep's copies."""

from collections.abc import Hashable

from msgspec import msgpack

from clustertop.model import Node, Notice
from clustertop.model.request import Request
from clustertop.policy import CopyRules, Placement, Submit
from clustertop.sources.kubernetes.convert.hardware_labels import MODEL_LABELS
from clustertop.sources.kubernetes.manifest import manifest_of
from clustertop.sources.kubernetes.policy.job_queues import lines as queue_lines
from clustertop.sources.kubernetes.policy.lines import lines_for, pod_placings
from clustertop.sources.kubernetes.policy.tpus import tpu_selector

_BETWEEN_COPIES = Notice("pod_rules", "how the manifest's rules between pods bear on its copies")


def for_placement(placement: Placement) -> Submit:
    """The verb is `create`, because `apply` would take a second copy, or a second run, for a change to the first."""
    login, namespace = placement.login, placement.queue.name if placement.queue else None
    flags = {"kubeconfig": login.kubeconfig, "context": login.context, "namespace": namespace}
    return Submit(
        argv=("kubectl", *(f"--{name}={value}" for name, value in flags.items() if value), "create", "-f", "-"),
        namespace=namespace,
        labels=queue_lines.labels(placement),
        annotations=queue_lines.annotations(placement),
        pods=tuple(pod_placings(placement)),
        manifest="".join(f"{line}\n" for line in lines_for(placement)),
    )


def node_likeness(node: Node) -> Hashable:
    """Of the many labels that set a node apart, the lines read only those of its hardware."""
    models = [node.labels.get(label) for label in MODEL_LABELS]
    return msgpack.encode((models, tpu_selector(node), node.resource_info, node.cards))


def copy_rules(request: Request) -> CopyRules:
    manifest = manifest_of(request)
    pods = manifest.pods if manifest else ()
    has_rules = any(pod.avoids or pod.spread for pod in pods) or any(part.within for part in request.parts)
    has_ports = any(pod.host_ports for pod in pods)
    return CopyRules(
        one_per_node=has_ports,
        places_tasks_singly=not (has_ports or request.exclusive),
        share_caps=False,
        doubt=_BETWEEN_COPIES if has_rules else None,
    )
