"""What a manifest says of its pods beyond their parts. The job file's reader writes it, and the policy reads it."""

import re
from collections.abc import Mapping

from msgspec import Struct

from clustertop.model.job import HostPort, JobSelector
from clustertop.model.request import JobFile, Request
from clustertop.sources.kubernetes import wire

SET_BY_CONTROLLERS = re.compile(
    r"job-name|controller-uid|pod-template-hash|controller-revision-hash|(replica|job|group)-(type|role|index|name)"
    r"|notebook-name|statefulset|.*(kubernetes\.io|k8s\.io|kubeflow\.org|ray\.io|volcano\.sh)/.*"
)
"""The labels that a controller or an operator may add to the pods that it makes."""


class PodSelector(JobSelector, frozen=True, kw_only=True):
    line: int | None = None
    """The line of the rule in the file."""


class PodLabels(Struct, frozen=True):
    known: Mapping[str, str] = {}
    """With those that Kubernetes's own controllers add."""
    has_operator: bool = False
    """An operator makes the pod, and adds labels of its own."""


class SpreadRule(Struct, frozen=True, kw_only=True):
    pods: PodSelector
    """The pods that it counts."""
    max_skew: int
    """By how many such pods a domain may exceed the domain that has the fewest."""
    min_domains: int = 1
    """With fewer domains than this, no domain may have more than `max_skew` such pods."""


class PodFacts(Struct, frozen=True, kw_only=True):
    line: int | None = None
    """That of the pod's `spec` in the file."""
    templates: tuple[int, ...] = ()
    """Which of the file's templates, in their order, the part stands for."""
    namespace: str | None = None
    """The namespace that the file names for the pod."""
    sizes: wire.PodSpec | None = None
    """The amounts of its containers and its own, as written. The rest of the spec is left out."""
    is_one_container: bool = True
    """All that the pod asks for is in a single container."""
    has_deadline: bool = False
    """The pod has `activeDeadlineSeconds`, so quotas with the scope `Terminating` bind it."""
    priority_class: str | None = None
    """Its `priorityClassName`."""
    priority: int | None = None
    """The `priority` that the file states, if it states one."""
    preemption_policy: str | None = None
    """The `preemptionPolicy` that the file states, if it states one."""
    has_other_scheduler: bool = False
    """Something other than kube-scheduler places it."""
    crosses_namespaces: bool = False
    """One of its affinities to pods names namespaces, which a quota's scope can single out."""
    may_gain_tolerations: bool = False
    """Something that is not in the file, such as a runtime class, may add tolerations."""
    node_name: str | None = None
    """The node to which `nodeName` ties it."""
    labels: tuple[PodLabels, ...] = (PodLabels(),)
    """For each of the templates that the part stands for."""
    host_ports: tuple[HostPort, ...] = ()
    """The ports that it needs on its node."""
    avoids: tuple[JobSelector, ...] = ()
    """Its required anti-affinity."""
    spread: SpreadRule | None = None
    """Its required topology spread."""


class Manifest(JobFile, frozen=True):
    """A request's `job_file` if it came from a Kubernetes manifest."""

    pods: tuple[PodFacts, ...] = ()
    """One for each of the request's parts."""
    new_namespaces: tuple[str, ...] = ()
    """Those that the file itself creates."""
    workload_priority_class: str | None = None
    """Its priority class in Kueue."""
    volcano_queue: str | None = None
    """Its queue in Volcano, if that schedules its pods."""
    is_only_suspended: bool = False
    """Nothing holds it back but, at most, a suspension, which Kueue ends when it admits it."""
    is_queued_as_pods: bool = False
    """Kueue judges its pods as the API server has admitted them, and not a template."""
    objects: Mapping[str, int] = {}
    """What it counts against quotas on objects other than pods, by the quota's name for them."""


class WaitingPod(JobFile, frozen=True, kw_only=True):
    """What `why` needs of a pod that waits, where rules between pods bear on it."""

    facts: PodFacts


def manifest_of(request: Request) -> Manifest | None:
    return request.job_file if isinstance(request.job_file, Manifest) else None
