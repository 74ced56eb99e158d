"""The order in which kube-scheduler and Kueue try work. Neither keeps room for what cannot start."""

from clustertop.model import Job
from clustertop.model.request import Request
from clustertop.policy import Candidate, Site
from clustertop.policy.scheduling import Turn
from clustertop.sources.kubernetes.manifest import PodFacts, manifest_of
from clustertop.sources.kubernetes.policy.priorities import rivals_at


def turn_of(job: Job, site: Site, usual: Turn) -> Turn:
    """Kueue's own place in line, where it is known, also covers an order by past use."""
    place = job.queueing.place_in_line if job.queueing else None
    order = usual.order if place is None else (*usual.order, place)
    if job.waits_for == "admission":
        return Turn(order, unplannable="it awaits an admission check")
    local_queue = job.accounting.local_queue if job.accounting else None
    return usual._replace(order=order, strict_line=_strict_line(site, next(iter(job.queues), None), local_queue))


def turn_of_new(request: Request, candidate: Candidate, site: Site) -> Turn:
    manifest, admission = manifest_of(request), site.snapshot.admission
    facts = next((pod for pod in (manifest.pods if manifest else ()) if pod.priority_class), PodFacts())
    priority = rivals_at(site).priority_of(facts, request).lowest
    if manifest and manifest.workload_priority_class and admission:
        priority = admission.priorities.get(manifest.workload_priority_class, priority)
    return Turn((-priority, float("inf")), _strict_line(site, candidate.queue_name, request.local_queue))


def _strict_line(site: Site, namespace: str | None, local_queue: str | None) -> str | None:
    """Returns the name of the job's ClusterQueue, if that is StrictFIFO."""
    if not (admission := site.snapshot.admission):
        return None
    targets = {
        queue.target
        for queue in admission.local_queues or ()
        if queue.queue == namespace and (queue.name == local_queue if local_queue else queue.default)
    }
    return next((queue.name for queue in admission.queues if queue.strict_order and queue.name in targets), None)
