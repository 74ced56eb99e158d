"""Kubernetes's Policy."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from clustertop.model import HOLDING_STATES, Job, Limit, Node, Notice, Queue, Restriction, Viewer
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.policy import (
    Candidate,
    Cause,
    Charge,
    Choice,
    CopyRules,
    Placement,
    Policy,
    RestrictionRule,
    Site,
    Submit,
    Wait,
)
from clustertop.policy.binding import Carrier
from clustertop.policy.contest import Contest
from clustertop.policy.obstacle import doubt
from clustertop.policy.scheduling import Turn
from clustertop.sources.kubernetes.convert.dra import UNKNOWN_CLAIMS
from clustertop.sources.kubernetes.dra.placing import with_devices
from clustertop.sources.kubernetes.manifest import manifest_of
from clustertop.sources.kubernetes.policy import admission, gangs, quotas, reasons, submit, turns
from clustertop.sources.kubernetes.policy.job_queues import step as job_queues
from clustertop.sources.kubernetes.policy.job_queues import words
from clustertop.sources.kubernetes.policy.job_queues.holders import quota_carriers
from clustertop.sources.kubernetes.policy.job_queues.option import VOLCANO_QUEUE
from clustertop.sources.kubernetes.policy.neighbours import with_neighbours, with_rules_of
from clustertop.sources.kubernetes.policy.node_obstacles import with_node_obstacles
from clustertop.sources.kubernetes.policy.priorities import rivals_at
from clustertop.sources.kubernetes.policy.tpus import with_tpu_rules
from clustertop.sources.kubernetes.policy.unseen_help import at_best
from clustertop.sources.kubernetes.share_policy import relaxed, share_charges, share_rules

_UNREAD_RANGES = Notice("admission", "the namespace's LimitRanges, which were not read")


class Kubernetes(Policy):
    queue_word = "namespace"
    job_file_syntax = "kubernetes"
    deciding_doubts = frozenset({Cause.LIMIT})

    def is_own_name(self, native_name: str) -> bool:
        return "." in native_name and ":" not in native_name

    def normalise(self, request: Request) -> Request:
        if manifest_of(request):
            request = structs.replace(request, parts=tuple(map(_with_flags_for_each_pod, request.parts)))
        return super().normalise(request)

    def rule_for(self, restriction: Restriction, queue: str | None) -> RestrictionRule:
        """Kubernetes sets and lifts its own taints as a node's condition changes."""
        is_own = restriction.key.startswith(("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"))
        return RestrictionRule(lasting=not is_own)

    def candidates(self, request: Request, site: Site, viewer: Viewer) -> Iterator[Candidate]:
        for namespace in self.queue_names(request, site, viewer):
            in_namespace = structs.replace(request, queues=(namespace,)) if namespace and request.queues else request
            bare = self._bare_candidate(namespace, request.all_parts(), request, site)
            yield from self._through_queues(bare, in_namespace, site, viewer)
            if not request.job_id and admission.has_defaults_to_drop(bare, request, site.limits("queue", namespace)):
                least = replace(bare, choices={admission.SIZES: admission.LEAST})
                yield from self._through_queues(least, in_namespace, site, viewer)

    def _through_queues(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Iterator[Candidate]:
        """A queue in front of the scheduler counts pods with the default sizes that they will get."""
        if bare.queue and bare.queue.size_rules and site.snapshot.admission and not request.job_id:
            parts = tuple(pod.part for pod in admission.admitted_pods(bare, request, site))
            request = structs.replace(request, parts=parts, constraints=(), tolerations=())
        for_pods = partial(self._pod_candidates, bare, site=site, viewer=viewer)
        for candidate in job_queues.queued_candidates(request, bare.queue_name, site, for_pods):
            # By default Volcano does not preempt.
            if candidate.contest and VOLCANO_QUEUE in candidate.choices:
                yield replace(candidate, contest=replace(candidate.contest, preemption=None))
            else:
                yield candidate

    def _pod_candidates(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Iterator[Candidate]:
        """What the API server and kube-scheduler do with the pods, once any queue in front of them has let them go."""
        parts = tuple(
            structs.replace(queued, per_task=written.per_task, at_least=written.at_least)
            for queued, written in zip(request.all_parts(), bare.parts, strict=True)
        )
        bare = replace(bare, parts=parts)
        candidate = self.candidate(bare, request, site, viewer)
        yield from with_node_obstacles(candidate, request, site.snapshot)
        pods = [] if request.job_id else admission.admitted_pods(bare, request, site)
        if hopeful := at_best(candidate, pods, site, may_preempt=request.may_preempt):
            yield hopeful

    def queue_names(self, request: Request, site: Site, viewer: Viewer) -> Sequence[str | None]:
        manifest = manifest_of(request)
        created = [name for name in request.queues if manifest and name in manifest.new_namespaces]
        return list(dict.fromkeys([*super().queue_names(request, site, viewer), *created]))

    def candidate(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Candidate:
        nodes, manifest = site.snapshot.nodes or (), manifest_of(request)
        candidate = super().candidate(bare, request, site, viewer)
        if request.job_id:  # A pod that waits has been admitted, and has had its chance to preempt.
            kept = [] if site.is_replayed else rivals_at(site).kept_from_waiting(request.job_id)
            candidate = replace(candidate, contest=Contest(kept=kept) if kept else None)
        else:
            candidate = self._admitted(candidate, request, site)
        candidate = replace(
            candidate,
            charges=share_charges(candidate, nodes),
            on_node=share_rules(candidate.parts, nodes),
            relaxed_parts=relaxed(candidate.parts, nodes),
        )
        candidate = with_devices(with_tpu_rules(candidate, request, nodes), site)
        return with_neighbours(candidate, manifest.pods, site.snapshot) if manifest else candidate

    def _admitted(self, candidate: Candidate, request: Request, site: Site) -> Candidate:
        """Returns the candidate for new pods: with their defaults, their charges and their rivals."""
        queue, rivals = candidate.queue, rivals_at(site)
        pods = admission.admitted_pods(candidate, request, site)
        priorities = [pod.priority for pod in pods]
        obstacles = [*candidate.obstacles, *(obstacle for pod in pods for obstacle in pod.obstacles)]
        unchecked = list(candidate.unchecked)
        if queue:
            obstacles += quotas.obstacles(queue, pods, request, site)
        if queue and queue.has_unread_size_rules:
            obstacles.append(doubt(Cause.NOT_VISIBLE, "admission", admission.UNREAD_RANGES))
        elif queue is None or queue.size_rules is None:
            unchecked.append(_UNREAD_RANGES)
        if not all(priority.is_class_seen for priority in priorities):
            unchecked.append(Notice("priority", admission.UNREAD_CLASSES))
        is_scheduled = not any(pod.facts.node_name for pod in pods)
        has_untried_equals = any(rivals.has_untried_at(priority.lowest) for priority in priorities)
        named = request.qos or pods[0].facts.priority_class
        return replace(
            candidate,
            parts=tuple(pod.part for pod in pods),
            qos=named if named == priorities[0].class_name else None,
            charges=(*candidate.charges, *(quotas.charges(queue, pods, request, site) if queue else ())),
            obstacles=tuple(dict.fromkeys(obstacles)),
            unchecked=tuple(unchecked),
            contest=rivals.contest(priorities, self.request_of) if is_scheduled and not site.is_replayed else None,
            judges_jobs_ahead=site.snapshot.has_all_waiting and not has_untried_equals,
        )

    def charges(self, queue: Queue, request: Request, site: Site, viewer: Viewer) -> Iterator[Charge]:
        """Quotas count pods as admission leaves them, so `candidate` adds the charges."""
        return iter(())

    def binding_limits(self, site: Site, viewer: Viewer, queues: Sequence[str] = ()) -> Iterator[Limit]:
        """A quota's scope or a flavor's taint can keep a probe from a limit, so those are listed outright."""
        yield from super().binding_limits(site, viewer, queues)
        for namespace in self.queue_names(Request(queues=tuple(queues)), site, viewer):
            yield from site.limits("queue", namespace)
            yield from job_queues.limits_in_reach(namespace, site)

    def judged_notes(self, request: Request) -> frozenset[str]:
        return frozenset({"limit_quota", "scoped_quota"})

    def request_of(self, job: Job) -> Request | None:
        has_unread_claims = any(UNKNOWN_CLAIMS in chunk.resources for chunk in job.chunks or ())
        request = None if has_unread_claims else super().request_of(job)
        return request and job_queues.with_queue_of(job, with_rules_of(job, request))

    def other_choices(self, request: Request, site: Site, viewer: Viewer) -> Iterator[Choice]:
        for namespace in self.queue_names(request, site, viewer):
            yield from (Choice(local_queue=name) for name in job_queues.other_local_queues(request, namespace, site))

    def carriers_of(self, job: Job, site: Site) -> Iterator[Carrier]:
        yield from super().carriers_of(job, site)
        yield from quota_carriers(job, site)

    def counts_against(self, job: Job, limit: Limit) -> bool:
        """A ResourceQuota counts every pod that exists, but work that waits in Kueue or Volcano seldom has one."""
        is_queued = job.state not in HOLDING_STATES and job.accounting and job.accounting.local_queue
        return limit.scope != "queue" or (not is_queued and quotas.counts_against(job, limit))

    def submit(self, placement: Placement) -> Submit:
        return submit.for_placement(placement)

    def node_likeness(self, node: Node, request: Request, candidate: Candidate) -> Hashable:
        return submit.node_likeness(node)

    def copy_rules(self, request: Request) -> CopyRules:
        return submit.copy_rules(request)

    def gang_of(self, job: Job) -> str | None:
        return gangs.gang_of(job)

    def serves_its_node(self, job: Job) -> bool:
        return job.group_kind == "DaemonSet"

    def turn_of(self, job: Job, site: Site) -> Turn:
        return turns.turn_of(job, site, super().turn_of(job, site))

    def turn_of_new(self, request: Request, candidate: Candidate, site: Site, viewer: Viewer) -> Turn:
        return turns.turn_of_new(request, candidate, site)

    def explain(self, job: Job) -> Wait | None:
        return words.explain(job) or reasons.explain(job)


def _with_flags_for_each_pod(part: Part) -> Part:
    """Flags put their amounts on each node, but beside a manifest they mean each pod."""
    shared = {key for claim in part.device_claims if claim.per == "node" for key in claim.counted}
    typed = {key: amount for key, amount in part.per_node.items() if key not in shared}
    per_node = {key: amount for key, amount in part.per_node.items() if key in shared}
    return structs.replace(part, per_task={**part.per_task, **typed}, per_node=per_node)


POLICIES = {"kubernetes": Kubernetes()}
