"""How Slurm is asked for a request, and what it makes of one."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import WAITING_STATES, Access, Chunk, Job, Limit, Node, Notice, Queue, Restriction, Viewer
from clustertop.model.keys import class_of, is_accelerator
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.units import CORE, MIB
from clustertop.policy import Candidate, Cause, Choice, Obstacle, Placement, Policy, RestrictionRule, Site, Submit, Wait
from clustertop.policy.binding import Carrier
from clustertop.policy.obstacle import doubt
from clustertop.policy.scheduling import Scheduling, Turn
from clustertop.sources.slurm.convert.nodes import RESERVATION_KINDS
from clustertop.sources.slurm.policy import hetjobs, layouts, partitions, precedence, reasons, sbatch, script, turns
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.enrolment import Enrolment, other_choices
from clustertop.sources.slurm.policy.partitions import Outlook, PartitionRules
from clustertop.sources.slurm.policy.site_rules import under_site_rules
from clustertop.sources.slurm.policy.tenants import Tenants
from clustertop.sources.slurm.script.directives import SYNTAX, Component
from clustertop.sources.slurm.script.values import seconds, value_of

_USUAL_MEMORY = Notice("default_memory", "Slurm's default memory, which is taken to be at most a whole node's")


class Slurm(Policy):
    queue_word = "partition"
    chooses_queue = True
    job_file_syntax = SYNTAX
    needs_free = {"cpu": CORE, "memory": MIB}
    steps = {"cpu": CORE, "memory": MIB, "storage": MIB}
    deciding_doubts = frozenset({Cause.ACCESS})
    # Without AutoDetect in gres.conf, which no command shows, IDX follows the device files and not the PCI bus.
    numbers_cards_as_the_driver = False

    def is_own_name(self, native_name: str) -> bool:
        return native_name.partition(":")[0] in ("gpu", "shard", "mps")

    def normalise(self, request: Request) -> Request:
        request = super().normalise(request)
        if not (components := script.components(request)):
            return request
        parts = map(script.in_the_script_s_terms, request.parts, components)
        return structs.replace(request, parts=tuple(map(_with_slurm_s_names, parts)))

    def candidates(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Candidate]:
        """Where something cannot be seen, a partition has one that is sure and others that hope for the best."""
        components, tenants = script.components(request), Tenants(site)
        if len(components) > 1:
            choices = hetjobs.partition_choices(request, components, self._alone, site, viewer)
        else:
            choices = ([candidate] for candidate in super().candidates(request, site, viewer))
        of_script = [
            obstacle
            for component, part in zip(components, request.parts, strict=False)
            for obstacle in script.check_script(component, part, site.snapshot)
        ]
        of_script += script.check_array(request, site.snapshot)
        for chosen in choices:
            bare = chosen[0] if len(chosen) == 1 else hetjobs.joined(chosen)
            bare = replace(bare, obstacles=(*bare.obstacles, *of_script))
            queues = [candidate.queue for candidate in chosen for _ in candidate.parts]
            for candidate in _under_rules(bare, queues, request, site, tenants, viewer):
                yield from under_site_rules(candidate, request, site, viewer)

    def _alone(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Candidate]:
        return super().candidates(request, site, viewer)

    def candidate(self, bare: Candidate, request: Request, site: Site, viewer: Viewer) -> Candidate:
        enrolment = Enrolment(Directory.of(site), request, bare.queue, viewer)
        enrolled = structs.replace(request, account=enrolment.account_for_access, qos=enrolment.qos_name)
        candidate = super().candidate(bare, enrolled, site, viewer)
        obstacles = *enrolment.obstacles(), *candidate.obstacles
        candidate = replace(candidate, account=enrolment.account, qos=enrolment.qos_name, obstacles=obstacles)
        if request.job_id:
            return candidate
        # Slurm shortens a job to its --time-min where the partition allows no more.
        components, queue = script.components(request), candidate.queue
        least = value_of(components[0], "time-min", seconds) if components else None
        default = queue.defaults.time_limit_seconds if queue and queue.defaults else None
        candidate = replace(candidate, time_limit_seconds=least or request.time_limit_seconds or default)
        return script.with_node_bounds(candidate, components[0]) if components else candidate

    def judged_notes(self, request: Request) -> frozenset[str]:
        """Slurm's releases differ in what MaxMemPerCPU does to --mem-per-gpu."""
        has_memory_per_gpu = any("memory" in part.per_device for part in request.parts)
        codes = partitions.JUDGED_NOTES | partitions.DECIDING_NOTES
        return codes if has_memory_per_gpu else codes | {"max_memory_per_cpu"}

    def check_queue(self, queue: Queue, request: Request, viewer: Viewer) -> Iterator[Obstacle]:
        """A partition's quota is that of its QOS, which is judged with the job's own."""
        # An older snapshot has the rules on QOS only as notes, which must then stay as doubts.
        access = queue.access or Access()
        as_data = {"qos": queue.qos, "allowed_qos": access.qos, "denied_qos": access.qos or access.denied_qos}
        notes = tuple(note for note in queue.notes if not as_data.get(note.code))
        judged = structs.replace(queue, quota=queue.quota or {}, notes=notes)
        return super().check_queue(judged, request, viewer)

    def other_choices(self, request: Request, site: Site, viewer: Viewer) -> Iterable[Choice]:
        return other_choices(Directory.of(site), request, viewer)

    def binding_limits(self, site: Site, viewer: Viewer, queues: Sequence[str] = ()) -> Iterator[Limit]:
        """These are the limits that `candidates` charges, before it leaves out those that one job cannot meet."""
        plain = Request(queues=tuple(queues))
        for choice in Choice(), *self.other_choices(plain, site, viewer):
            request = structs.replace(plain, qos=choice.qos, account=choice.account)
            for candidate in self._alone(request, site, viewer):
                if not any(found.cause is Cause.ACCESS and not found.doubt for found in candidate.obstacles):
                    enrolment = Enrolment(Directory.of(site), request, candidate.queue, viewer)
                    yield from site.limits("queue", candidate.queue_name)
                    yield from precedence.binding_limits(site, enrolment, candidate.queue).limits
        yield from site.limits("server", "")

    def carriers_of(self, job: Job, site: Site) -> Iterable[Carrier]:
        return precedence.carriers_of(job, site)

    def may_give(self, key: str, *, instead_of: str) -> bool:
        """Shares have GRES names of their own, whereas MIG slices go by `gpu`."""
        return (class_of(key) == "gpu-shared") == (class_of(instead_of) == "gpu-shared")

    def carriers_above(self, carrier: Carrier, site: Site) -> Iterable[Carrier]:
        directory = Directory.of(site)
        accounts = directory.lineage(carrier.owner)[1:] if carrier.scope == "account" else []
        if carrier.scope == "user":
            own = (known for known in directory.memberships_of(carrier.owner) or () if known.variant == carrier.variant)
            accounts = [name for known in own for name in directory.lineage(known.account)]
        return [Carrier("account", name) for name in accounts]

    def rule_for(self, restriction: Restriction, queue: str | None) -> RestrictionRule:
        return RestrictionRule(confining=restriction.kind in RESERVATION_KINDS)

    def submit(self, placement: Placement) -> Submit:
        return sbatch.submit(placement)

    def node_likeness(self, node: Node, request: Request, candidate: Candidate) -> Hashable:
        return sbatch.node_likeness(node, request, candidate)

    def request_of(self, job: Job) -> Request | None:
        if (request := super().request_of(job)) is None or not (job.queueing and job.queueing.layout):
            return request
        (part,) = request.parts
        names = {"gpu": "gpu"} if "gpu" in part.least_on_node() else {}
        return structs.replace(request, parts=(structs.replace(part, native_names=names),))

    def part_of_chunk(self, chunk: Chunk) -> Part:
        """To Slurm a MIG slice is a GPU like any other."""
        names = {"gpu": "gpu"} if "gpu" in chunk.resources else {}
        return super().part_of_chunk(structs.replace(chunk, native_names={**names, **chunk.native_names}))

    def scheduling(self, site: Site) -> Scheduling:
        return turns.scheduling(site)

    def turn_of(self, job: Job, site: Site) -> Turn:
        return turns.turn_of(job, site, super().turn_of(job, site))

    def turn_of_new(self, request: Request, candidate: Candidate, site: Site, viewer: Viewer) -> Turn:
        return turns.turn_of_new(request, candidate, site, viewer)

    def explain(self, job: Job) -> Wait | None:
        return reasons.explain(job.reason.code if job.reason else "None") if job.state in WAITING_STATES else None


def _with_slurm_s_names(part: Part) -> Part:
    """A script gets whatever goes by the name that it gives, even a MIG slice. A flag still means a whole card."""
    devices = filter(is_accelerator, part.least_on_node())
    return structs.replace(part, exact_models=all(key in part.native_names for key in devices))


def _under_rules(
    bare: Candidate, queues: Sequence[Queue | None], request: Request, site: Site, tenants: Tenants, viewer: Viewer
) -> Iterator[Candidate]:
    """`queues` has the partition of each part."""
    components: Sequence[Component | None] = script.components(request) or [None for _ in bare.parts]
    obstacles = [obstacle for queue in queues if queue for obstacle in _open_rules(queue, tenants)]
    for outlook in Outlook:
        is_hopeful = outlook is not Outlook.WORST
        rules = [
            PartitionRules(part, component, queue, request, site, tenants, viewer.user, outlook=outlook)
            for part, component, queue in zip(bare.parts, components, queues, strict=True)
        ]
        assumptions = [assumption for rule in rules for assumption in rule.assumptions]
        doubts = [found for rule in rules for found in rule.doubts] + (assumptions if is_hopeful else [])
        assumes_memory = not is_hopeful and partitions.UNSEEN_MEMORY in assumptions
        candidate = replace(
            bare,
            parts=tuple(rule.part for rule in rules),
            obstacles=tuple(dict.fromkeys([*bare.obstacles, *obstacles, *doubts])),
            unchecked=(*bare.unchecked, _USUAL_MEMORY) if assumes_memory else bare.unchecked,
            charges=tuple(map(rules[0].charged, bare.charges)),
            set_aside=tuple({held.node: held for rule in rules for held in rule.set_aside}.values()),
            given_back=tuple({held.node: held for rule in rules for held in rule.given_back}.values()),
            shared_caps=rules[0].shared_caps,
            on_node=partitions.on_node_for(rules, keeps_to_partitions=bare.in_order),
        )
        yield replace(candidate, relaxed_parts=_relaxed(candidate.parts)) if _is_guessed(request) else candidate
        if not assumptions or (is_hopeful and not any(map(layouts.may_outgrow_its_gpus, bare.parts))):
            return


def _open_rules(queue: Queue, tenants: Tenants) -> Iterator[Obstacle]:
    """Yields a doubt for each rule of the partition that could decide but cannot be judged."""
    codes = partitions.DECIDING_NOTES
    if queue.exclusive == "topology" and not tenants.is_cluster_idle:
        codes |= {"exclusive_topology"}
    for note in queue.notes:
        if note.code in codes:
            yield doubt(Cause.NOT_JUDGED, "queue_rules", f"partition {queue.name}: {note.message}")


def _is_guessed(request: Request) -> bool:
    """A waiting job's layout has its least CPUs on a node. Its chunks do not, and may only guess how it splits."""
    return bool(request.job_id) and not any(part.at_least for part in request.parts)


def _relaxed(parts: Sequence[Part]) -> tuple[Part, ...]:
    def without_cpus_and_memory(part: Part) -> Part:
        per_task = {key: amount for key, amount in part.per_task.items() if key not in ("cpu", "memory")}
        return structs.replace(part, per_task=per_task)

    return tuple(map(without_cpus_and_memory, parts))


POLICIES = {"slurm": Slurm()}
