"""OpenPBS's policy: its defaults, placement sets, vnodes and reservations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import Job, Queue, Restriction, Viewer
from clustertop.model.job_array import JobArray
from clustertop.model.keys import class_of
from clustertop.model.limit import TIME
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.policy import Candidate, Cause, Obstacle, Placement, RestrictionRule, Site
from clustertop.policy.obstacle import doubt, refusal
from clustertop.policy.scheduling import Order, Scheduling, Turn
from clustertop.sources.pbs.job_options import SYNTAX
from clustertop.sources.pbs.job_shape import WITHOUT_SELECT, shape_of, terms_of
from clustertop.sources.pbs.placing import Place, arranged
from clustertop.sources.pbs.policy.base import PbsPolicy
from clustertop.sources.pbs.policy.entry import is_allowed
from clustertop.sources.pbs.policy.overridden_defaults import reach_of
from clustertop.sources.pbs.policy.placement_sets import within_a_set
from clustertop.sources.pbs.policy.reservations import with_reservations
from clustertop.sources.pbs.policy.select_line import select_options
from clustertop.sources.pbs.policy.submission import Submission
from clustertop.sources.pbs.policy.vnodes import with_vnodes
from clustertop.sources.pbs.vocabulary import STANDARD_KEYS, amount_of
from clustertop.sources.pbs.wire import resources
from clustertop.sources.pbs.wire.values import RESERVATION_QUEUE

_NOT_ROOT = "the server takes jobs from root only if its acl_roots says so; ask as another user, with --as"
_ONLY_TORQUE = "-l procs", "-l gpus", "-l feature", "-l naccesspolicy", "-n", "-t"


class OpenPbs(PbsPolicy):
    def scheduling(self, site: Site) -> Scheduling:
        """`strict_ordering` is in a file that no command shows. Where `backfill_depth` is set, it is taken to be on."""
        depth = site.snapshot.rules.get("backfill_depth", "")
        return Scheduling(keeps_room_for=int(depth) if depth.isdecimal() and len(depth) < 10 else 0)

    def turn_of(self, job: Job, site: Site) -> Turn:
        """As it is shipped, the scheduler takes one queue after another, and the jobs of each as they arrived."""
        queue = site.queues.get(job.queues[0]) if job.queues else None
        return super().turn_of(job, site)._replace(order=_order_in(queue, site))

    def turn_of_new(self, request: Request, candidate: Candidate, site: Site, viewer: Viewer) -> Turn:
        return Turn(_order_in(candidate.queue, site))

    def placed(self, bare: Candidate, submission: Submission) -> Candidate:
        queue, request = bare.queue, submission.request
        candidate = replace(bare, obstacles=tuple(_obstacles(queue, submission)))
        place = Place.parse(submission.resources.get("place", ""))
        if queue and not request.job_id:
            try:
                place = place if "place" in submission.resources else _default_place(queue, bare.parts, submission)
                candidate = replace(candidate, parts=self._with_defaults(bare.parts, queue, place, submission))
            except ValueError:
                unread = doubt(Cause.NOT_JUDGED, "queue_rules", f"the defaults of queue {queue.name}")
                candidate = replace(candidate, obstacles=(*candidate.obstacles, unread))
            seconds = request.time_limit_seconds or self.default_amounts(queue, submission).get(TIME)
            candidate = replace(candidate, time_limit_seconds=seconds)
        if place.arrangement == "vscatter" and any(len(vnodes) > 1 for vnodes in submission.vnodes.values()):
            loose = (structs.replace(part, max_tasks_per_node=None, apart=None) for part in candidate.parts)
            candidate = replace(candidate, relaxed_parts=tuple(loose))
        reach = reach_of(queue, submission) if queue else None
        if reach:
            candidate = replace(candidate, queue=reach.queue)
        candidate = with_vnodes(within_a_set(candidate, submission), place, submission, reach.peers if reach else ())
        return with_reservations(reach.confined(candidate) if reach else candidate, submission)

    def _with_defaults(
        self, parts: tuple[Part, ...], queue: Queue, place: Place, submission: Submission
    ) -> tuple[Part, ...]:
        """Returns the same objects where nothing changes, since the judge then checks the nodes once for all queues."""
        chunk = resources(dict(queue.rules), "default_chunk")
        written = submission.request.all_parts()
        options = submission.options_in(queue)
        # Without a script's shape, the lines say how many CPUs.
        shape = shape_of(options, chunk.get("ncpus", "1")) if submission.shape else None
        if shape:
            written = tuple(shape.parts)
        amounts = {
            key: amount_of(key, chunk[name]) for name, key in STANDARD_KEYS.items() if name in chunk and key != "cpu"
        }
        if shape and "-l select" not in options:
            # The server makes chunks from the job's totals, and so from their defaults.
            totals = self.default_amounts(queue, submission)
            amounts |= {key: totals[key] // shape.chunks for key in ("memory", "gpu") if key in totals}
        vocabulary = submission.vocabulary
        terms = [term for term in terms_of(chunk) if term.label in vocabulary.keys or term.label in vocabulary.values]
        completed = []
        for part in self.with_steps(written):
            # Packed chunks were added up, and each of them gets the default.
            times = shape.chunks if shape and len(written) == 1 == part.fewest_tasks else 1
            asked = {class_of(key) for key in part.least_on_node()}
            added = {key: amount * times for key, amount in amounts.items() if amount and key not in asked}
            named = {term.label for choice in part.constraints for term in choice}
            named |= {key.removeprefix("other/") for key in part.least_on_node()}
            extra = [term for term in terms if term.label not in named]
            choices = tuple((*choice, *extra) for choice in part.constraints or [()]) if extra else part.constraints
            completed.append(
                submission.resolved(structs.replace(part, per_task={**part.per_task, **added}, constraints=choices))
            )
        if place != Place() and "place" not in submission.resources:
            completed = arranged(completed, place)
        return parts if tuple(completed) == parts else tuple(completed)

    def default_amounts(self, queue: Queue, submission: Submission) -> dict[str, int]:
        """Where there is no `resources_default`, `resources_max` is the default."""
        limits = submission.site.limits("queue", queue.name)
        most = {limit.resource: limit.bound for limit in limits if limit.native_name == "resources_max" and limit.bound}
        return most | super().default_amounts(queue, submission)

    def node_count(self, parts: Sequence[Part], submission: Submission) -> int:
        """It counts chunks, wherever they land."""
        if submission.shape:
            return submission.shape.chunks
        return sum(
            part.fewest_nodes if part.min_tasks_per_node > 1 or part.per_node else part.fewest_tasks for part in parts
        )

    def groups_for(self, queue: Queue, submission: Submission) -> tuple[tuple[str, ...] | None, str | None]:
        return submission.viewer.groups, None

    def rule_for(self, restriction: Restriction, queue: str | None) -> RestrictionRule:
        """A reservation has a queue of its own. Its name is not always known."""
        if restriction.kind != "reservation":
            return RestrictionRule()
        is_unnamed = restriction.key == "resv-exclusive"
        passable = bool(RESERVATION_QUEUE.fullmatch(queue or "")) if is_unnamed else queue == restriction.key
        return RestrictionRule(passable=passable, for_one_queue=True)

    def options(self, placement: Placement) -> dict[str, str]:
        return select_options(placement) | _array_options(placement.request)


def _array_options(request: Request) -> dict[str, str]:
    """qsub wants a range even for one task, and refuses a throttle that is given in both of its spellings."""
    if request.array is None:
        return {}
    (first, last, _), *_ = request.array.ranges
    indices = f"{first}-{first + 1}:2" if first == last else str(JobArray(request.array.ranges))
    if "-W max_run_subjobs" in request.native_options(SYNTAX):
        return {"-J": indices, "-W max_run_subjobs": str(request.array.at_once)}
    return {"-J": f"{indices}%{request.array.throttle}" if request.array.throttle else indices}


def _default_place(queue: Queue, parts: Sequence[Part], submission: Submission) -> Place:
    """The default counts only if neither the script nor the lines say `place`, as the lines do for several nodes."""
    if submission.shape:
        says_place = "nodes" in submission.resources
    else:
        says_place = len(parts) > 1 or any(part.exclusive or part.within or part.fewest_nodes > 1 for part in parts)
    return Place.parse("" if says_place else queue.rules.get("resources_default.place", ""))


def _order_in(queue: Queue | None, site: Site) -> Order:
    """Queues of one priority are not merged either. They keep the order in which the server lists them."""
    if queue is None or queue.name not in site.queues:
        return 0, len(site.queues)
    return -(queue.priority or 0), list(site.queues).index(queue.name)


def _obstacles(queue: Queue | None, submission: Submission) -> Iterator[Obstacle]:
    settings = queue.rules if queue else {}
    # A partition has a scheduler of its own, which the server's setting does not stop.
    if submission.is_scheduling_off and settings.get("partition", "pbs-default") == "pbs-default":
        yield refusal(Cause.QUEUE_STATE, "scheduling_off", "scheduling is turned off on the server", lasting=False)
    if submission.request.job_id:
        return
    viewer = submission.viewer
    has_settings = "acl_roots" in settings or (settings and submission.has_server_settings)
    if viewer.user == "root" and has_settings and not is_allowed(settings.get("acl_roots", ""), "root"):
        yield refusal(Cause.ACCESS, "access", _NOT_ROOT, lasting=True)
    elif viewer.user == "root" and not has_settings:
        yield doubt(Cause.NOT_VISIBLE, "access", "whether the server's acl_roots lets root submit; save `qstat -Bf`")
    if submission.named_group and viewer.groups and submission.named_group not in viewer.groups:
        yield refusal(Cause.ACCESS, "access", f"you are not in the group {submission.named_group}", lasting=True)
    for option in _ONLY_TORQUE:
        if option in submission.options:
            yield submission.not_judged(option, "which is Torque's and not OpenPBS's")
    if submission.shape is None and any(name in submission.resources for name in WITHOUT_SELECT):
        yield doubt(Cause.NOT_JUDGED, "not_judged", "the script's own -l options, which qsub refuses beside select")
