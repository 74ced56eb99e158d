"""The Policy for a scheduler of which only the snapshot is known. Each scheduler's own refines it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import msgpack, structs

from clustertop.model import HOLDING_STATES, Accounting, Chunk, Job, Limit, Node, Notice, Queue, Restriction, Viewer
from clustertop.model.keys import is_key
from clustertop.model.limit import SUBMITTED_JOBS
from clustertop.model.part import Part
from clustertop.model.request import MAX_AMOUNT, MAX_NODES, Request, part_of
from clustertop.policy import binding, queues
from clustertop.policy.candidate import Candidate, Charge, Choice, CopyRules, Placement, RestrictionRule, Wait
from clustertop.policy.obstacle import Cause, Obstacle, doubt
from clustertop.policy.scheduling import Scheduling, Turn
from clustertop.policy.site import Site
from clustertop.policy.submit import Submit

_ORDINARY = RestrictionRule()
_HELD_BY: Mapping[str | None, str] = {
    "dependency": "it depends on a job, and it is not known when that is satisfied",
    "start_time": "the start time that it asked for is not known",
    "array_throttle": "it is not known how many tasks of its array may run at once",
}


class Policy:
    """A policy is pure, and holds no state. The judge calls only `candidates` and `rule_for`.

    `fit` also calls `normalise`, `other_choices` and `submit`, and `why` calls `request_of` and `explain`.
    The plan calls `scheduling`, `turn_of` and `turn_of_new`.
    The other methods are the steps of this class's `candidates`: override one, or `candidates` as a whole.
    """

    queue_word = "queue"
    chooses_queue = False
    """Users pick any queue that will have them. Otherwise a queue is their home, as a namespace is."""
    job_file_syntax: str | None = None
    """The `syntax` of the job files that this scheduler takes."""
    default_queue: str | None = None
    """The home of a job that names none, even where the snapshot does not list it."""
    needs_free: Mapping[str, int] = {}
    """What a job needs free on a node although it does not ask for it."""
    steps: Mapping[str, int] = {}
    """Amounts are handed out in multiples of these."""
    deciding_doubts: frozenset[Cause] = frozenset({Cause.ACCESS, Cause.LIMIT})
    """A doubt about a queue makes the verdict unknown if it has one of these causes. Others are listed as unchecked."""
    numbers_cards_as_the_driver = True
    """Whether a device's index is the one that its maker's tools and exporters give it."""

    def normalise(self, request: Request) -> Request:
        """Returns the request in this scheduler's units, without the names that only another scheduler knows."""
        resources = {key: amount + -amount % self.steps.get(key, 1) for key, amount in request.resources.items()}
        parts = tuple(structs.replace(part, native_names=self._own_names(part.native_names)) for part in request.parts)
        names = self._own_names(request.native_names)
        return structs.replace(request, resources=resources, native_names=names, parts=parts)

    def is_own_name(self, native_name: str) -> bool:
        return False

    def _own_names(self, names: Mapping[str, str]) -> dict[str, str]:
        return {key: name for key, name in names.items() if self.is_own_name(name)}

    def candidates(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Candidate]:
        """Yields what this scheduler would try, in its order. None at all means that no named queue exists."""
        parts = tuple(
            structs.replace(part, needs_free={**self.needs_free, **part.needs_free}, steps={**self.steps, **part.steps})
            for part in request.all_parts()
        )
        found = [
            self.candidate(self._bare_candidate(name, parts, request, site), request, site, viewer)
            for name in self.queue_names(request, site, viewer)
        ]
        # A queue that the user is known to have access to makes a better answer.
        return sorted(found, key=lambda candidate: candidate.may_lack_access)

    def queue_names(self, request: Request, site: Site, viewer: Viewer) -> Sequence[str | None]:
        """The default queue first, then those that allow most time. `None` is whichever the scheduler picks."""
        known = {**site.queues, **site.queues_named_by_nodes}
        if request.queues:
            exists = {*known, self.default_queue}
            return [name for name in request.queues if name in exists or not site.lists_all_queues]
        if self.chooses_queue:
            names = sorted(known, key=lambda name: _preference(site.queues.get(name)))
            return names if site.lists_all_queues else [*names, None]
        default = next((queue.name for queue in site.queues.values() if queue.default), self.default_queue)
        home = viewer.queue or default
        return [home] if home else [*site.queues_named_by_nodes, None]

    def _bare_candidate(self, name: str | None, parts: tuple[Part, ...], request: Request, site: Site) -> Candidate:
        named = site.queues_named_by_nodes
        if name is None:
            queue, reaches_unassigned = None, True
        elif queue := site.queues.get(name):
            reaches_unassigned = not named and queue.state == "unknown"
        else:
            queue = Queue(name=name, state="unknown", all_nodes=name == self.default_queue)
            reaches_unassigned = name not in named
        return Candidate(
            queue=queue,
            parts=parts,
            reaches_unassigned_nodes=reaches_unassigned,
            time_limit_seconds=request.time_limit_seconds,
            qos=request.qos,
            account=request.account,
        )

    def candidate(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Candidate:
        """Completes the candidate for one queue with its checks and charges. Override it to add defaults."""
        word, queue = self.queue_word, bare.queue
        if queue is None:
            unread = Notice("quota", f"{word} quotas and limits, as no {word} is named or listed")
            notes = [unread] if site.snapshot.queues != () else []
            return replace(bare, unchecked=(*notes, *self.unchecked(request)))
        deciding, listed = [], []
        for obstacle in *self.check_queue(queue, request, viewer), *self.check_unread(queue, request, site):
            if not obstacle.doubt or obstacle.cause in self.deciding_doubts:
                deciding.append(obstacle)
            elif obstacle.notice:
                listed.append(obstacle.notice)
        return replace(
            bare,
            obstacles=tuple(deciding),
            unchecked=(*listed, *self.unchecked(request)),
            charges=tuple(self.charges(queue, request, site, viewer)),
        )

    def check_queue(self, queue: Queue, request: Request, viewer: Viewer) -> Iterator[Obstacle]:
        """Yields a queue's refusals and doubts, other than its limits. The collector asks this too."""
        label = f"{self.queue_word} {queue.name}"
        yield from queues.check_state(queue, label, request)
        if request.job_id:  # The queue has already taken it.
            return
        yield from queues.check_entry(queue, label, request)
        if queue.quota is None:
            yield doubt(Cause.NOT_VISIBLE, "quota", "quotas, which are not visible")
        if queue.access:
            yield from queues.check_access(queue.access, label, viewer, request)
        yield from queues.check_notes(queue, label, self.judged_notes(request))

    def check_unread(self, queue: Queue, request: Request, site: Site) -> Iterator[Obstacle]:
        """Yields a doubt about a queue of which only the name is known.

        Where no queue was read, as with a saved list of nodes, nothing is a sign of any rule. But a scheduler that
        lists some queues and not this one is keeping it from the reader, as Slurm does with one for other groups.
        """
        if queue.state != "unknown" or request.job_id or not self.chooses_queue:
            return
        if site.lists_all_queues or site.snapshot.queues == ():
            words = f"whether you may use {self.queue_word} {queue.name}, whose rules are hidden or were not read"
            yield doubt(Cause.ACCESS, "queue_limits", words)
        elif queue.max_time_seconds is None:
            words = f"{self.queue_word} limits and access, which could not be read"
            yield doubt(Cause.NOT_VISIBLE, "queue_limits", words)

    def judged_notes(self, request: Request) -> frozenset[str]:
        """The codes of the queues' notes that only put into words what this policy judges."""
        return frozenset()

    def charges(self, queue: Queue, request: Request, site: Site, viewer: Viewer) -> Iterator[Charge]:
        """Yields the queue's limits that bind every job. A job that waits has already passed those that refuse."""
        for limit in site.limits("queue", queue.name):
            binds_all = limit.per in ("job", "node", "all") and limit.kind != "guarantee" and not limit.conditions
            if binds_all and not (request.job_id and limit.beyond == "refused"):
                yield Charge(limit, doubt_decides=Cause.LIMIT in self.deciding_doubts)

    def unchecked(self, request: Request) -> Sequence[Notice]:
        """The rules of this scheduler that no snapshot shows."""
        return ()

    def other_choices(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Choice]:
        """The other QOS, accounts and local queues that the viewer may use, likeliest first. The judge tries them."""
        return ()

    def binding_limits(self, site: Site, viewer: Viewer, queues: Sequence[str] = ()) -> Iterator[Limit]:
        """Yields the limits that the viewer's jobs can meet, in these queues or else wherever they may go.

        They are the charges of `candidates`, so `limits` and `fit` agree. Repeats and ancestors do not matter.
        """
        for probe in map(self.normalise, binding.probes(site, queues)):
            yield from binding.charged_limits(self.candidates(probe, site, viewer))
            for choice in self.other_choices(probe, site, viewer):
                yield from binding.charged_limits(
                    self.candidates(structs.replace(probe, **choice._asdict()), site, viewer)
                )

    def carriers_of(self, job: Job, site: Site) -> Iterable[binding.Carrier]:
        """All that the job is counted under, parent accounts and cohorts included. The server goes without saying."""
        return binding.named_carriers(job)

    def carriers_above(self, carrier: binding.Carrier, site: Site) -> Iterable[binding.Carrier]:
        """What it is below in the tree of owners, nearest first, where its limits' own parents do not tell."""
        return ()

    def counts_against(self, job: Job, limit: Limit) -> bool:
        """Whether a job of the limit's carrier and subject adds to its use. Waiting jobs do, if the limit refuses."""
        if limit.resource == SUBMITTED_JOBS or limit.beyond == "refused":
            return True
        return job.state in HOLDING_STATES

    def may_give(self, key: str, *, instead_of: str) -> bool:
        """Whether a job may get such a device for the one that it wants, unless its lines name a model or nodes."""
        return True

    def rule_for(self, restriction: Restriction, queue: str | None) -> RestrictionRule:
        return _ORDINARY

    def submit(self, placement: Placement) -> Submit | None:
        """How to submit the job to this place. The lines to paste are made from it."""
        return None

    def node_likeness(self, node: Node, request: Request, candidate: Candidate) -> Hashable:
        """All that `submit` reads of a node but its name. Places that are alike in this share one `submit`."""
        labels = {label: value for label, value in node.labels.items() if value != node.name}
        return msgpack.encode((labels, node.resource_info, node.cards))

    def copy_rules(self, request: Request) -> CopyRules:
        return CopyRules()

    def request_of(self, job: Job) -> Request | None:
        """What a waiting job asks for, with alike chunks as one part. `None` if an amount or the layout is unknown."""
        accounting = job.accounting or Accounting()
        if job.queueing and job.queueing.layout:
            parts = [Part(**structs.asdict(job.queueing.layout), exact_models=True)]
        elif job.chunks and all(map(_is_readable, job.chunks)):
            parts = [self.part_of_chunk(chunk) for chunk in _merged(job.chunks)]
        else:
            return None
        return Request.of_parts(
            parts,
            job_id=job.id,
            time_limit_seconds=max(0, job.time_limit_seconds or 0) or None,
            queues=job.queues,
            account=job.account,
            qos=job.qos,
            local_queue=accounting.local_queue,
            licences={key: amount for key, amount in accounting.licences.items() if amount},
            constraints=job.constraints,
            tolerations=job.tolerations,
        )

    def part_of_chunk(self, chunk: Chunk) -> Part:
        amounts = {key: amount or 0 for key, amount in chunk.resources.items()}
        for claim in chunk.claims:
            amounts[claim.key] = max(0, amounts.get(claim.key, 0) - claim.count)
        part = part_of(amounts, chunk.nodes, packed=chunk.may_share and chunk.nodes > 1)
        return structs.replace(
            part,
            native_names=chunk.native_names,
            claims=chunk.claims,
            device_claims=chunk.device_claims,
            exact_models=True,
        )

    def explain(self, job: Job) -> Wait | None:
        """`None` for a reason that the policy does not know."""
        return None

    def gang_of(self, job: Job) -> str | None:
        """A name for the jobs that work only together with this one, where the scheduler may start only some."""
        return None

    def serves_its_node(self, job: Job) -> bool:
        """Whether every node has its own such job, so that none needs room elsewhere."""
        return False

    def scheduling(self, site: Site) -> Scheduling:
        """By default any job starts as soon as it has room, whatever waits ahead of it."""
        return Scheduling()

    def turn_of(self, job: Job, site: Site) -> Turn:
        """For a job that waits. Of one that asked for a start time, that time is the expected start."""
        order = (-(job.priority or 0),)
        if job.waits_for == "start_time" and job.expected_start_at:
            return Turn(order, not_before=job.expected_start_at)
        if job.state == "held":
            return Turn(order, unplannable=_HELD_BY.get(job.waits_for, "it is held"))
        return Turn(order)

    def turn_of_new(self, request: Request, candidate: Candidate, site: Site, viewer: Viewer) -> Turn:
        return Turn((0,))


def _preference(queue: Queue | None) -> tuple[bool, float]:
    return not (queue and queue.default), -((queue and queue.max_time_seconds) or float("inf"))


def _merged(chunks: Sequence[Chunk]) -> list[Chunk]:
    counts: Counter[bytes] = Counter()
    kinds: dict[bytes, Chunk] = {}
    for chunk in chunks:
        kind = msgpack.encode(structs.replace(chunk, nodes=1), order="sorted")
        counts[kind] += chunk.nodes
        kinds.setdefault(kind, chunk)
    return [structs.replace(chunk, nodes=counts[kind]) for kind, chunk in kinds.items()]


def _is_readable(chunk: Chunk) -> bool:
    return 1 <= chunk.nodes <= MAX_NODES and all(
        is_key(key) and amount is not None and 0 <= amount <= MAX_AMOUNT for key, amount in chunk.resources.items()
    )
