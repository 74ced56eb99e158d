"""How roles bear on a request. Frameworks have no common syntax, so there are no lines to paste."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import Job, Queue, Restriction, Toleration, Viewer
from clustertop.model.job import tolerates
from clustertop.model.request import Request
from clustertop.policy import Candidate, Cause, Charge, Obstacle, Policy, RestrictionRule, Site
from clustertop.policy.binding import Carrier
from clustertop.policy.obstacle import doubt
from clustertop.sources.mesos.policy.allowance import roles_above
from clustertop.sources.mesos.policy.offers import Offers


class Mesos(Policy):
    queue_word = "role"
    default_queue = "*"
    deciding_doubts = frozenset({Cause.LIMIT})

    def queue_names(self, request: Request, site: Site, viewer: Viewer) -> Sequence[str | None]:
        """To tolerate what is kept for another role is to ask for that role."""
        names = super().queue_names(request, site, viewer)
        if request.queues or not request.tolerations:
            return names
        owners = dict.fromkeys(
            restriction.key
            for node in site.snapshot.nodes or ()
            for restriction in node.restrictions
            if not self.rule_for(restriction, names[0]).passable and tolerates(request.tolerations, restriction)
        )
        return [*names, *owners]

    def candidate(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Candidate:
        """A role is offered its reservations without asking, and they are not charged to its quota a second time."""
        candidate = super().candidate(bare, request, site, viewer)
        if (role := candidate.queue_name) is None:
            return candidate
        own = tuple(Toleration(key=name) for name in (role, *roles_above(role)) if name in site.queues_named_by_nodes)
        parts = tuple(structs.replace(part, tolerations=(*part.tolerations, *own)) for part in candidate.parts)
        offers = Offers(site, role, parts, [charge.limit for charge in candidate.charges])
        return replace(
            candidate,
            parts=parts,
            charges=tuple(map(offers.without_reserved, candidate.charges)),
            obstacles=(*candidate.obstacles, *offers.obstacles(), *_unread_guarantees(site, role)),
            on_node=offers.on_node if offers.depends_on_node else None,
        )

    def judged_notes(self, request: Request) -> frozenset[str]:
        return frozenset({"guarantee"})

    def charges(self, queue: Queue, request: Request, site: Site, viewer: Viewer) -> Iterator[Charge]:
        """A role counts against the quotas of the roles above it too."""
        for name in (queue.name, *roles_above(queue.name)):
            if role := site.queues.get(name):
                yield from super().charges(role, request, site, viewer)

    def carriers_of(self, job: Job, site: Site) -> Iterator[Carrier]:
        for role in job.queues:
            yield from (Carrier("queue", name) for name in (role, *roles_above(role)))

    def rule_for(self, restriction: Restriction, queue: str | None) -> RestrictionRule:
        """A reservation is offered to its role and to the roles below that."""
        if restriction.kind != "reservation":
            return RestrictionRule()
        is_offered = queue is not None and restriction.key in (queue, *roles_above(queue))
        return RestrictionRule(passable=is_offered, for_one_queue=True)


def _unread_guarantees(site: Site, role: str) -> Iterator[Obstacle]:
    """A snapshot of format 1 has a guarantee only as a note, without its figures."""
    for name, other in site.queues.items():
        has_figures = any(limit.kind == "guarantee" for limit in site.limits("queue", name))
        if name != role and not has_figures and any(note.code == "guarantee" for note in other.notes):
            message = f"how much is held back for the guarantee of role {name}; read the cluster with this release"
            yield doubt(Cause.NOT_VISIBLE, "guarantee", message)


POLICIES = {"mesos": Mesos()}
