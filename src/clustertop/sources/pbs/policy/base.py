"""What both families do with a job: check it, route it, and count it against limits."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from clustertop.model import WAITING_STATES, Job, Limit, Node, Queue, Viewer
from clustertop.model.keys import other_key
from clustertop.model.limit import NODES, TIME
from clustertop.model.part import Part
from clustertop.model.request import JobFile, NativeOption, Request
from clustertop.model.units import CORE, KIB, clock
from clustertop.pbs.values import parse_duration, parse_size
from clustertop.policy import Candidate, Cause, Charge, Obstacle, Placement, Policy, Site, Submit, Wait
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.pbs.comments import meaning_of
from clustertop.sources.pbs.job_options import SYNTAX, long_name, words_of
from clustertop.sources.pbs.job_shape import Shape, request_for, shape_of
from clustertop.sources.pbs.placing import Place, arranged
from clustertop.sources.pbs.policy.charges import Totals, charges_of, is_accepted
from clustertop.sources.pbs.policy.entry import check_rules
from clustertop.sources.pbs.policy.queue_doubts import as_judged, split_by_bearing, unread_server
from clustertop.sources.pbs.policy.submission import Submission
from clustertop.sources.pbs.wire import resources
from clustertop.sources.pbs.wire.values import DEFAULT_PROJECT, PLACE_LABEL, RESERVATION_QUEUE, VERDICTS

MAX_ROUTES = 100
"""How many ways through routing queues are followed from one queue."""

_COMMENTED = *VERDICTS, "comment"
_STATES = {
    "H": "It is on hold; `qrls` releases a hold that its owner set.",
    "T": "It is being moved to another queue.",
    "Q": "It waits for its turn; the scheduler has left no comment.",
    "B": "Its array has begun, and these tasks wait for their turn.",
}
_DEFAULT_KEYS = {"walltime": TIME, "mem": "memory", "ngpus": "gpu"}
_OTHER_QUEUE = Obstacle(cause=Cause.OTHER_QUEUE, lasting=True)


class PbsPolicy(Policy, ABC):
    chooses_queue = True
    job_file_syntax = SYNTAX
    needs_free = {"cpu": CORE}
    steps = {"cpu": CORE, "memory": KIB}

    @abstractmethod
    def placed(self, bare: Candidate, submission: Submission) -> Candidate:
        """Completes the parts with the defaults of the execution queue, and adds this family's obstacles."""

    @abstractmethod
    def groups_for(self, queue: Queue, submission: Submission) -> tuple[tuple[str, ...] | None, str | None]:
        """Returns the groups by which the queue judges access, and the one that the lines must name."""

    @abstractmethod
    def options(self, placement: Placement) -> Mapping[str, str]:
        """The options of `qsub` that state the job's shape and its array, named as a job file's are."""

    def default_amounts(self, queue: Queue, submission: Submission) -> dict[str, int]:
        """What the job's `Resource_List` gets where it does not say."""
        defaults = {}
        for name, text in resources(dict(queue.rules), "resources_default").items():
            key = _DEFAULT_KEYS.get(name) or other_key(name)
            with suppress(ValueError):
                defaults[key] = parse_duration(text) if key == TIME or ":" in text else parse_size(text)
        return defaults

    def candidates(self, request: Request, site: Site, viewer: Viewer) -> list[Candidate]:
        submission = Submission(request, site, viewer, self._shape_as_written(request))
        parts = tuple(submission.resolved(part) for part in self.with_steps(request.all_parts()))
        found = []
        for name in self.queue_names(request, site, viewer):
            bare = self._bare_candidate(name, parts, request, site)
            if bare.queue and _can_follow_routes(bare.queue, site) and not request.job_id:
                found += self._routed(bare, bare.queue, submission)
            else:
                found.append(self._through(bare, [bare.queue] if bare.queue else [], submission))
        return found

    def with_steps(self, parts: Sequence[Part]) -> list[Part]:
        return [structs.replace(part, needs_free=self.needs_free, steps=self.steps) for part in parts]

    def _shape_as_written(self, request: Request) -> Shape | None:
        if request.job_id or not (options := request.native_options(SYNTAX)):
            return None
        shape = shape_of(options)
        return shape if self.normalise(request_for(shape)).all_parts() == request.all_parts() else None

    def _routed(self, bare: Candidate, queue: Queue, submission: Submission) -> list[Candidate]:
        """A job goes to the first destination that accepts it, whether or not it can start there."""
        refused: list[Candidate] = []
        possible: list[Candidate] = []
        for route in _routes(queue, submission.site):
            candidate = self._through(bare, route, submission)
            accepted = all(reached.state != "closed" for reached in route) and _is_taken(candidate)
            (refused if accepted is False else possible).append(candidate)
            if accepted:
                break
        if len(possible) > 1:
            unsure = doubt(
                Cause.ACCESS, "access", f"where queue {queue.name} would route the job, which depends on who submits it"
            )
            return [replace(candidate, obstacles=(*candidate.obstacles, unsure)) for candidate in possible]
        nowhere = refusal(Cause.QUEUE_RULE, "queue_rules", f"queue {queue.name} routes jobs nowhere", lasting=True)
        return possible or refused or [replace(bare, obstacles=(nowhere,))]

    def _through(self, bare: Candidate, route: Sequence[Queue], submission: Submission) -> Candidate:
        """The candidate that is submitted to the route's first queue, and runs in its last."""
        candidate = self.placed(replace(bare, queue=route[-1]) if route else bare, submission)
        request, site = submission.request, submission.site
        obstacles = [*candidate.obstacles, *submission.unknown_terms(request.all_parts())]
        choices = {**candidate.choices, **({"as_written": "yes"} if submission.shape else {})}
        if not route:
            candidate = self.candidate(candidate, request, site, submission.viewer)
        unchecked = list(candidate.unchecked)
        if route and not submission.has_server_settings:
            deciding, listed = unread_server(submission)
            obstacles += deciding
            unchecked += listed
        limits = list(submission.server_limits)
        if route and RESERVATION_QUEUE.fullmatch(route[-1].name):  # The server counts all of a reservation as taken.
            limits = [limit for limit in limits if limit.native_name != "resources_available"]
        for position, queue in enumerate(route):
            groups, named_group = self.groups_for(queue, submission)
            choices |= {"group": named_group} if named_group else {}
            viewer = structs.replace(submission.viewer, groups=groups)
            judged = as_judged(queue, request, is_routed=position > 0, routes_on=position < len(route) - 1)
            found = *self.check_queue(judged, request, viewer), *self.check_unread(queue, request, site)
            deciding, listed = split_by_bearing(found, queue, request)
            obstacles += deciding
            unchecked += listed
            obstacles += check_rules(queue, submission, viewer)
            limits += site.limits("queue", queue.name)
        totals = self._totals(candidate, submission, choices.get("group"))
        binding = [limit for limit in limits if not (request.job_id and limit.beyond == "refused")]
        charged = list(charges_of(binding, totals))
        obstacles += [found for found in charged if isinstance(found, Obstacle)]
        obstacles += _uncounted(submission, limits)
        named, destination = bare.queue, candidate.queue
        if named and destination and destination.all_nodes:  # `placed` may have opened more nodes to the job.
            named = structs.replace(named, all_nodes=True)
        candidate = replace(
            candidate,
            queue=named,
            choices=choices,
            obstacles=tuple(obstacles),
            unchecked=tuple(unchecked),
            charges=tuple(found for found in charged if isinstance(found, Charge)),
        )
        return _confined(candidate, destination) if destination and len(route) > 1 else candidate

    def _totals(self, candidate: Candidate, submission: Submission, chosen_group: str | None) -> Totals:
        request, viewer = submission.request, submission.viewer
        asked: Counter[str] = Counter(request.licences)
        for part in candidate.parts:
            asked.update({"cpu": CORE * part.fewest_tasks} | part.least_in_all())
        amounts = self.default_amounts(candidate.queue, submission) if candidate.queue and not request.job_id else {}
        if any(key.startswith("gpu") for key in asked):
            amounts.pop("gpu", None)
        for name, text in submission.resources.items():
            with suppress(ValueError):
                amounts[other_key(name)] = parse_duration(text) if ":" in text else parse_size(text)
        amounts |= asked
        amounts[NODES] = self.node_count(candidate.parts, submission)
        if request.time_limit_seconds:
            amounts[TIME] = request.time_limit_seconds
        subjects = {
            "user": viewer.user,
            "group": submission.named_group or chosen_group or next(iter(viewer.groups or ()), None),
            "project": submission.options.get("-P") or DEFAULT_PROJECT,
        }
        return Totals(amounts, subjects, request.array.size if request.array else 1)

    def node_count(self, parts: Sequence[Part], submission: Submission) -> int:
        """The job's `nodect`."""
        return sum(part.fewest_nodes for part in parts)

    def request_of(self, job: Job) -> Request | None:
        request = super().request_of(job)
        if request is None:
            return None
        place_text = job.labels.get(PLACE_LABEL, "")
        given = {"-l place": place_text, "-P": job.accounting and job.accounting.project}
        job_file = JobFile(SYNTAX, tuple(NativeOption(name, value) for name, value in given.items() if value))
        if len(job.constraints) == len(job.chunks or ()) > 1:  # Each chunk has its own.
            parts = [
                structs.replace(self.part_of_chunk(chunk), constraints=(choice,) if choice else ())
                for chunk, choice in zip(job.chunks or (), job.constraints, strict=True)
            ]
            request = structs.replace(request, parts=tuple(parts), constraints=())
        try:
            return structs.replace(
                request, parts=tuple(arranged(request.parts, Place.parse(place_text))), job_file=job_file
            )
        except ValueError:
            return None

    def submit(self, placement: Placement) -> Submit:
        request = placement.request
        where = {
            "-q": placement.queue and placement.queue.name,
            "-A": request.account,
            "-W group_list": placement.candidate.choices.get("group"),
        }
        options = {name: value for name, value in where.items() if value} | dict(self.options(placement))
        if request.time_limit_seconds:
            options["-l walltime"] = clock(request.time_limit_seconds)
        return Submit(
            argv=("qsub", *(word for option in options.items() for word in words_of(*option))),
            options={long_name(name): value for name, value in options.items()},
        )

    def explain(self, job: Job) -> Wait | None:
        if job.state not in WAITING_STATES:
            return None
        if job.reason is None:
            return Wait(_STATES[job.native_state]) if job.native_state in _STATES else None
        never = job.reason.code == "Can Never Run"
        if job.reason.code not in _COMMENTED:  # A hold has no comment, so the words are already ours.
            return Wait(job.reason.message[:1].upper() + job.reason.message[1:].rstrip(".") + ".")
        if meaning := meaning_of(job.reason.message):
            return Wait(meaning.sentence, never)
        return Wait("The scheduler has found that it cannot run.", never=True) if never else None


def _can_follow_routes(queue: Queue, site: Site) -> bool:
    """A snapshot of format 1 has the destinations only in a note, which hidden names may have changed."""
    return bool(queue.routes_to) and (bool(queue.rules) or all(name in site.queues for name in queue.routes_to))


def _routes(first: Queue, site: Site) -> Iterator[list[Queue]]:
    """Yields each way to an execution queue, in the server's order. A queue elsewhere is one of unknown state."""
    ahead = [[first]]
    for _ in range(MAX_ROUTES):
        if not ahead:
            return
        route = ahead.pop()
        if not route[-1].routes_to:
            yield route
        for name in reversed(route[-1].routes_to):
            if all(name != queue.name for queue in route) and (name in site.queues or "@" in name):
                ahead.append([*route, site.queues.get(name) or Queue(name=name, state="unknown", all_nodes=True)])


def _is_taken(candidate: Candidate) -> bool | None:
    """Whether every queue on the way would accept the job. One that is only stopped still does."""
    answers = [is_accepted(charge) for charge in candidate.charges]
    for obstacle in candidate.obstacles:
        if obstacle.cause in (Cause.ACCESS, Cause.QUEUE_RULE):
            answers.append(None if obstacle.doubt else False)
    return False if False in answers else None if None in answers else True


def _confined(candidate: Candidate, destination: Queue) -> Candidate:
    """Keeps a routed job on the nodes of the queue in which it ends up."""
    if destination.all_nodes:
        return candidate

    def on_node(part: Part, node: Node) -> Part | Obstacle:
        if destination.name not in node.queues:
            return _OTHER_QUEUE
        return candidate.on_node(part, node) if candidate.on_node else part

    return replace(candidate, on_node=on_node)


def _uncounted(submission: Submission, limits: Sequence[Limit]) -> Iterator[Obstacle]:
    counted = {limit.resource for limit in limits if limit.native_name == "resources_available"}
    for key in submission.request.licences:
        option = f"-l {key.removeprefix('other/')}"
        if key in counted:
            continue
        if option in submission.options:
            yield submission.not_judged(option, "which neither the queue nor the server counts")
        else:
            yield doubt(Cause.NOT_JUDGED, "not_judged", f"the licence {key.removeprefix('other/')}")
