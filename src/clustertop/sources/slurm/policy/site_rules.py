"""A candidate under the site's rules: limits, reservations, the jobs ahead, and preemption."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import Node, Notice, Toleration, Viewer
from clustertop.model.limit import NODES, TIME
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.reservation import Reservation
from clustertop.policy import Candidate, Cause, Charge, Obstacle, Site
from clustertop.policy.obstacle import doubt
from clustertop.sources.slurm.convert.nodes import RESERVATION_KINDS
from clustertop.sources.slurm.policy.charging import Charging
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.effect import Effect
from clustertop.sources.slurm.policy.enrolment import Enrolment
from clustertop.sources.slurm.policy.job_size import JobSize
from clustertop.sources.slurm.policy.jobs_ahead import Rank, apply_jobs_ahead
from clustertop.sources.slurm.policy.precedence import Binding, binding_limits
from clustertop.sources.slurm.policy.preemption import Victim, victims
from clustertop.sources.slurm.policy.reservations import Reservations
from clustertop.sources.slurm.policy.time_limit import with_time

OnNode = Callable[[Part, Node], Part | Obstacle]
RESERVATION = "reservation"
"""Among a candidate's `choices`: the reservation that the lines must name, or nothing if they must name none."""

_NO_LIMITS_READ = Notice("site_rules", "the limits of accounts and QOS, if the cluster has any")
_PLUGIN = Notice("site_rules", "the site's job_submit plugin, which may change or refuse the job")
_HETJOB = doubt(Cause.NOT_JUDGED, "limits", "the limits of accounts and QOS on the components of a heterogeneous job")
_WAIVED_BY = {
    (TIME, "maximum"): "exceeds_queue_time",
    (NODES, "maximum"): "exceeds_queue_max_nodes",
    (NODES, "minimum"): "exceeds_queue_min_nodes",
}


def under_site_rules(candidate: Candidate, request: Request, site: Site, viewer: Viewer) -> Iterator[Candidate]:
    """Yields it as it is sure to be judged, then as it may be at best, and each again with whom it may preempt."""
    directory, queue = Directory.of(site), candidate.queue_name
    enrolment = Enrolment(directory, request, candidate.queue, viewer)
    size = JobSize(candidate, request, directory)
    binding = binding_limits(site, enrolment, candidate.queue)
    candidate = replace(candidate, charges=tuple(_not_waived(candidate, enrolment)))
    if candidate.in_order and directory.enforces("limits") is not False and site.snapshot.limits_read != "nobody":
        candidate, binding = replace(candidate, obstacles=(*candidate.obstacles, _HETJOB)), Binding([], [])
    candidate = with_time(candidate, request, enrolment, binding.limits, size)
    has_time = candidate.time_limit_seconds is not None
    if not has_time and candidate.queue:
        candidate = replace(candidate, time_limit_seconds=candidate.queue.max_time_seconds)
    sees_jobs_ahead = directory.rules.ordering is not None and site.snapshot.has_all_jobs
    candidate = replace(
        candidate,
        unchecked=(*candidate.unchecked, *_unchecked(directory)),
        # Jobs that PrivateData hides get a note of their own, which says more than the general one.
        judges_jobs_ahead=sees_jobs_ahead or "jobs" in directory.rules.hidden,
    )
    seconds = candidate.time_limit_seconds
    charging = Charging(site, request, enrolment, binding, size, queue, seconds, has_time=has_time)
    reservations = Reservations(site, request, enrolment, viewer, queue, seconds)
    rank = Rank(directory, request, enrolment, size, queue)
    displaced = [] if site.is_replayed else list(victims(rank))
    for entered in reservations.entries():
        for is_hopeful in False, True:
            effect = Effect(is_hopeful)
            charging.apply(effect)
            reservations.apply(effect, entered)
            if not site.is_replayed:
                apply_jobs_ahead(rank, seconds, effect, in_reservation=entered is not None)
            yield (judged := _with_effect(candidate, effect, size, entered))
            if displaced:
                yield _preempting(judged, displaced)
            if not effect.assumptions:
                break


def _preempting(candidate: Candidate, displaced: Sequence[Victim]) -> Candidate:
    by_node: defaultdict[str, list[str]] = defaultdict(list)
    for victim in displaced:
        for share in victim.gives_back:
            by_node[share.node].append(victim.job_id)
    return replace(
        candidate,
        given_back=(*candidate.given_back, *(share for victim in displaced for share in victim.gives_back)),
        preempts=tuple(victim.job_id for victim in displaced),
        preempts_by_node=by_node,
    )


def _not_waived(candidate: Candidate, enrolment: Enrolment) -> Iterator[Charge]:
    """A QOS can lift a partition's own bounds on time and nodes."""
    flags = enrolment.qos.flags if enrolment.qos else ()
    for charge in candidate.charges:
        if _WAIVED_BY.get((charge.limit.resource, charge.limit.kind)) not in flags:
            yield charge


def _unchecked(directory: Directory) -> Iterator[Notice]:
    if directory.rules.memberships is None and directory.enforces("memberships") is None:
        yield _NO_LIMITS_READ
    if directory.rules.rewrites_jobs:
        yield _PLUGIN


def _with_effect(candidate: Candidate, effect: Effect, size: JobSize, entered: Reservation | None) -> Candidate:
    counts_size = any(charge.limit.resource in ("cpu", "memory") for charge in effect.charges)
    on_node = size.on_node if counts_size else candidate.on_node
    assumptions = effect.assumptions if effect.is_hopeful else ()
    choices = candidate.choices
    if entered or effect.opened_nodes:
        choices = {**choices, RESERVATION: entered.name if entered else ""}
    return replace(
        candidate,
        choices=choices,
        reservation=entered.name if entered else None,
        charges=(*candidate.charges, *effect.charges),
        obstacles=tuple(dict.fromkeys([*candidate.obstacles, *effect.obstacles, *assumptions])),
        unchecked=(*candidate.unchecked, *effect.unchecked),
        set_aside=(*candidate.set_aside, *effect.set_aside),
        on_node=_on_node(on_node, effect) if effect.closed_nodes or effect.opened_nodes else on_node,
    )


def _on_node(inner: OnNode | None, effect: Effect) -> OnNode:
    made: dict[tuple[int, tuple[str, ...]], tuple[Part, Part]] = {}

    def on_node(part: Part, node: Node) -> Part | Obstacle:
        changed = inner(part, node) if inner else part
        if isinstance(changed, Obstacle):
            return changed
        if node.name in effect.closed_nodes:
            return effect.closed_nodes[node.name]
        if node.name not in effect.opened_nodes:
            return changed
        keys = tuple(restriction.key for restriction in node.restrictions if restriction.kind in RESERVATION_KINDS)
        if (id(changed), keys) not in made:
            tolerations = (*changed.tolerations, *(Toleration(key=key) for key in keys))
            made[id(changed), keys] = changed, structs.replace(changed, tolerations=tolerations)
        return made[id(changed), keys][1]

    return on_node
