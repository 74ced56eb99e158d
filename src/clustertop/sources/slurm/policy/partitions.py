"""What one partition makes of one part of a job."""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from msgspec.structs import replace

from clustertop.model import Allocation, Node, Queue, Toleration
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.units import CORE
from clustertop.policy import Cause, Charge, Obstacle, Site
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.slurm.convert.exclusivity import MAY_BE_FOR_ONE_USER, MAY_GIVE_WHOLE_NODES
from clustertop.sources.slurm.convert.nodes import OWNER
from clustertop.sources.slurm.convert.partitions import (
    ONE_TASK_PER_CORE,
    SHARES_ON_REQUEST,
    SHARES_SPAN_CARDS,
    WHOLE_SOCKETS,
)
from clustertop.sources.slurm.policy import defaults, layouts
from clustertop.sources.slurm.policy.cores import Hardware, held_for, on_hardware
from clustertop.sources.slurm.policy.tenants import Tenants, allocated_cpus
from clustertop.sources.slurm.script.directives import Component

DECIDING_NOTES = frozenset({"max_cpus_per_socket", "unknown_rule"})
"""The rules that are not judged and make the verdict unknown."""
JUDGED_NOTES = frozenset(
    {"exclusive", "exclusive_user", "exclusive_topology", "min_nodes", "max_cpus_per_node", "max_memory_per_node"}
    | {note.code for note in (WHOLE_SOCKETS, ONE_TASK_PER_CORE, SHARES_SPAN_CARDS, SHARES_ON_REQUEST)}
    | {MAY_BE_FOR_ONE_USER.code, MAY_GIVE_WHOLE_NODES.code}
)
UNSEEN_MEMORY = doubt(
    Cause.NOT_VISIBLE,
    "default_memory",
    "Slurm's default memory, which may be a whole node's (give --mem, or save `scontrol show config` too)",
)
_UNSEEN_CPUS = doubt(Cause.NOT_VISIBLE, "queue_rules", "whether the CPUs that it may use are free, which is not shown")
_UNSEEN_EXCLUSIVITY = doubt(
    Cause.NOT_VISIBLE,
    "queue_rules",
    "whether the partition lets it share a node, which this API version leaves out (read it through scontrol)",
)
_TOO_FEW_THREADS = doubt(Cause.NOT_VISIBLE, "job_options", "whether its cores have as many threads as the job asks for")
_MINCPUS_OVER_CAP = doubt(Cause.NOT_JUDGED, "job_options", "whether Slurm lowers --mincpus to MaxCPUsPerNode")
_TOO_MANY_TASKS = doubt(
    Cause.NOT_JUDGED, "job_options", "whether Slurm takes more tasks than the CPUs for its GPUs, as 22.05 does not"
)
_ODD_LAYOUT = doubt(Cause.NOT_JUDGED, "layout", "whether Slurm finds that layout, in which its releases differ")
_DEFAULT_OVER_BOUND = doubt(
    Cause.NOT_JUDGED, "default_memory", "whether MaxMemPerNode allows the default of a whole node's memory (give --mem)"
)
_OUTSIDE = refusal(Cause.QUEUE_RULE, "queue_rules", "not in the partition of that component", lasting=True)
_MIXED_SHARING = refusal(
    Cause.IN_USE,
    "exclusive",
    "jobs that share their CPUs and jobs that do not are kept on separate nodes",
    lasting=False,
)


class Outlook(Enum):
    """What is assumed where Slurm's output, or its release, leaves something open."""

    WORST = auto()
    BEST = auto()
    MORE_NODES_THAN_GPUS = auto()
    """The best, and that a job gets more than its --gpus if its tasks need more nodes, as in 22.05."""


class PartitionRules:
    """Its `part` is the job as the partition rewrites it, and `on_node` says what that takes of each node."""

    def __init__(
        self,
        part: Part,
        component: Component | None,
        queue: Queue | None,
        request: Request,
        site: Site,
        tenants: Tenants,
        user: str | None,
        *,
        outlook: Outlook,
    ) -> None:
        self._component, self.queue, self._tenants, self._user = component, queue, tenants, user
        self._outlook, self._is_hopeful, self._is_new = outlook, outlook is not Outlook.WORST, not request.job_id
        self._is_sweep, self._is_replayed = (request.copies or 1) > 1, site.is_replayed
        self._notes = {note.code for note in queue.notes} if queue else set()
        limits = site.limits("queue", queue.name) if queue else ()
        self._bounds = {(limit.per, limit.resource): limit.bound for limit in limits if limit.kind == "maximum"}
        self._made: dict[tuple[Hardware, bool, int | None], Part] = {}
        self.assumptions: list[Obstacle] = []
        """A doubt for each thing that was left open."""
        self.doubts: list[Obstacle] = []
        """What could keep the job from starting even on the worst assumptions."""
        self._asks_for_all_memory = "memory" in part.takes_all
        self.part = self._rewritten(part)
        self.set_aside = tuple(self._withheld_cpus())
        self.given_back = tuple(self._shared_cpus())

    @property
    def depends_on_node(self) -> bool:
        """Rounding up to whole cores alone changes no verdict, since whole cores are what is free.

        It does change how many jobs a sweep or a plan can place on a node.
        """
        part, tenants = self.part, self._tenants
        has_core_rules = part.threads_per_core or part.tasks_per_core or WHOLE_SOCKETS.code in self._notes
        has_node_memory = part.per_cpu or (part.exclusive and "memory" in part.per_device)
        has_neighbour_rules = self._is_for_one_user or tenants.sharing_partitions or tenants.nodes_with_kept_cpus
        is_placed = self._is_sweep or self._is_replayed
        return bool(has_core_rules or has_node_memory or has_neighbour_rules or self._cpu_cap or is_placed)

    def on_node(self, node: Node) -> Part | Obstacle:
        queue, tenants, part = self.queue, self._tenants, self.part
        hardware = self._hardware(node)
        if (part.threads_per_core or 1) > hardware.threads:
            return _TOO_FEW_THREADS
        if (part.exclusive or self._asks_for_own_nodes) and hardware.cpus > (self._cpu_cap or hardware.cpus):
            words = "a whole node has more CPUs than the partition's MaxCPUsPerNode"
            return refusal(Cause.QUEUE_RULE, "queue_rules", words, lasting=True)
        if queue and (sharing := tenants.sharing_partitions):
            shares = queue.name in sharing
            if any((tenant.partition in sharing) != shares for tenant in tenants.on(node)):
                return _MIXED_SHARING
        # What a sweep has placed on a node since it was read is the user's own.
        needs_idle = self._is_for_one_user and (
            allocated_cpus(tenants.as_read[node.name] if self._is_sweep else node) > self._own_cpus(node)
        )
        kept = self._kept_cpus(node)
        key = hardware, needs_idle, hardware.cpus - kept if kept else None
        if key not in self._made:
            self._made[key] = self._made_for(*key)
        return self._made[key]

    @property
    def shared_caps(self) -> dict[str, int]:
        return {"cpu": self._cpu_cap} if self._cpu_cap else {}

    def charged(self, charge: Charge) -> Charge:
        """Slurm holds a job's own figures against the bounds for a node, before it rounds them up to whole cores."""
        limit, part = charge.limit, self.part
        is_whole_node = limit.resource == "memory" and (self._asks_for_all_memory or (part.exclusive and part.per_cpu))
        if limit.per != "node" or is_whole_node:
            return charge
        tasks = math.ceil(part.tasks / part.most_nodes) if part.tasks else part.min_tasks_per_node
        return charge._replace(amount=part.on_node(tasks, part.spread_range()[0]).get(limit.resource, 0))

    def _hardware(self, node: Node) -> Hardware:
        whole_cores = self.queue.whole_cores if self.queue else None
        return Hardware.of(node, self.part, whole_cores=whole_cores, whole_sockets=WHOLE_SOCKETS.code in self._notes)

    def _made_for(self, hardware: Hardware, needs_idle: bool, most_cpus: int | None) -> Part:
        part = on_hardware(self.part, hardware)
        if needs_idle:
            part = replace(part, exclusive="node")
        cap = held_for(self._cpu_cap, self.part, hardware) if self._cpu_cap and part.most_nodes > 1 else None
        if bounds := [bound for bound in (most_cpus, cap) if bound is not None]:
            part = replace(part, at_most={**part.at_most, "cpu": min(bounds)})
        return part

    @property
    def _cpu_cap(self) -> int | None:
        return self._bounds.get(("node", "cpu"))

    @property
    def _asks_for_own_nodes(self) -> bool:
        option = (self._component or {}).get("exclusive")
        return option is not None and option.value.lower() == "user"

    @property
    def _is_for_one_user(self) -> bool:
        if MAY_BE_FOR_ONE_USER.code in self._notes and not self._is_hopeful:
            return True
        return self._asks_for_own_nodes or (self.queue is not None and self.queue.exclusive == "user")

    def _own_cpus(self, node: Node) -> int:
        return sum(tenant.cpus for tenant in self._tenants.on(node) if self._user and tenant.user == self._user)

    def _rewritten(self, part: Part) -> Part:
        queue = self.queue
        if queue and queue.exclusive in ("node", "topology"):
            part = replace(part, exclusive="node")
        if not part.exclusive and self._notes & {MAY_BE_FOR_ONE_USER.code, MAY_GIVE_WHOLE_NODES.code}:
            self._assume(_UNSEEN_EXCLUSIVITY)
            if MAY_GIVE_WHOLE_NODES.code in self._notes and not self._is_hopeful:
                part = replace(part, exclusive="node")
        if self._user:
            part = self._with_own_nodes(part, self._user)
        if ONE_TASK_PER_CORE.code in self._notes and not part.tasks_per_core:
            part = replace(part, tasks_per_core=1)
        if self._is_new and not self._gives_cpus(part):
            part = defaults.with_default_cpus(part, queue)
        if self._cpu_cap and part.at_least.get("cpu", 0) > self._cpu_cap and self._is_new:
            self._assume(_MINCPUS_OVER_CAP)
            part = replace(part, at_least={**part.at_least, "cpu": self._cpu_cap}) if self._is_hopeful else part
        if defaults.has_more_tasks_than_cpus(part):
            self.doubts.append(_TOO_MANY_TASKS)
        part = defaults.with_cpus_for_tasks_and_gpus(part)
        if self._component is not None and not defaults.has_memory(part):
            part = self._with_default_memory(part)
        if self._is_new and (most_per_cpu := self._bounds.get(("cpu", "memory"))):
            part = defaults.with_cpus_for_its_memory(part, most_per_cpu)
            if part.takes_all and UNSEEN_MEMORY not in self.assumptions:
                part = defaults.with_cpus_for_memory(part, self._first_node_s_memory(), most_per_cpu)
        if self._component is not None or not self._is_new:
            part = self._with_open_layouts(defaults.with_room_for_default_memory(part, queue))
        return part if SHARES_SPAN_CARDS.code in self._notes else defaults.with_shares_from_one_card(part)

    def _with_open_layouts(self, part: Part) -> Part:
        """Slurm 22.05 starts some jobs in layouts that its manual does not promise, and misses some that it does."""
        if part.most_nodes > part.min_nodes and part.per_job and "ntasks-per-gpu" in (self._component or {}):
            self._assume(_ODD_LAYOUT)
            part = part if self._is_hopeful else replace(part, max_nodes=part.min_nodes)
        if layouts.may_be_missed(part):
            self.doubts.append(_ODD_LAYOUT)
        if layouts.may_outgrow_its_gpus(part):
            self._assume(_ODD_LAYOUT)
            part = layouts.on_more_nodes_than_gpus(part) if self._outlook is Outlook.MORE_NODES_THAN_GPUS else part
        if layouts.may_split_tasks(part):
            self._assume(_ODD_LAYOUT)
            part = layouts.with_split_tasks(part) if self._is_hopeful else part
        return part

    def _first_node_s_memory(self) -> int:
        """This is what Slurm holds against MaxMemPerCPU for a job that takes all of a node's memory."""
        nodes = self._tenants.nodes_of(self.queue.name) if self.queue else ()
        ledger = nodes[0].resources.get("memory") if nodes else None
        return ledger.allocatable or 0 if ledger else 0

    def _with_own_nodes(self, part: Part, user: str) -> Part:
        """A node that is kept for one user takes that user's other jobs."""
        if not self._tenants.has_owned_nodes:
            return part
        return replace(part, tolerations=(*part.tolerations, Toleration(key=OWNER, value=user)))

    def _gives_cpus(self, part: Part) -> bool:
        cpus = part.per_task.get("cpu", 0)
        if self._component is None:
            return cpus > 0
        return cpus > CORE or "cpus-per-task" in self._component or "cpu" in part.per_device

    def _with_default_memory(self, part: Part) -> Part:
        if with_default := defaults.with_default_memory(part, self.queue):
            if with_default.takes_all and ("node", "memory") in self._bounds:
                self.doubts.append(_DEFAULT_OVER_BOUND)
            return with_default
        self.assumptions.append(UNSEEN_MEMORY)
        return part if self._is_hopeful else replace(part, takes_all=("memory",))

    def _kept_cpus(self, node: Node) -> int:
        """Returns the CPUs that RestrictedCoresPerGPU keeps for the GPUs that the job does not take."""
        if not node.cpus_kept_for_gpus or not defaults.has_gpus(self.part):
            return node.cpus_kept_for_gpus
        gpus = defaults.gpus_in({key: ledger.total or 0 for key, ledger in node.resources.items()})
        if self._is_hopeful or not gpus:
            return 0
        return node.cpus_kept_for_gpus * max(0, gpus - defaults.gpus_in(self.part.least_on_node())) // gpus

    def _withheld_cpus(self) -> Iterator[Allocation]:
        """Yields the free CPUs of busy nodes that MaxCPUsPerNode or RestrictedCoresPerGPU keep from the job."""
        tenants, queue, cap = self._tenants, self.queue, self._cpu_cap
        nodes = tenants.nodes_of(queue.name) if queue and cap else tenants.nodes_with_kept_cpus
        for node in nodes:
            if node.cpus_kept_for_gpus and (allocated_cpus(node) or defaults.has_gpus(self.part)):
                self._assume(_UNSEEN_CPUS)
            if not allocated_cpus(node) or not (free := node.resources["cpu"].free):
                continue
            unexplained, withheld = tenants.unexplained_cpus(node), self._kept_cpus(node)
            if self._is_hopeful:  # Jobs with GPUs may be running on the kept cores.
                withheld -= unexplained + sum(tenant.cpus for tenant in tenants.on(node) if tenant.has_gpus)
            if queue and cap:
                if unexplained:
                    self._assume(_UNSEEN_CPUS)
                held = sum(tenant.cpus for tenant in tenants.on(node) if tenant.partition == queue.name)
                held += 0 if self._is_hopeful else unexplained
                allowed = held_for(max(0, cap - held), self.part, self._hardware(node))
                withheld = max(withheld, free - allowed if held else 0)
            if withheld > 0:
                yield Allocation(node.name, {"cpu": min(free, withheld)})

    def _shared_cpus(self) -> Iterator[Allocation]:
        """Yields the held CPUs that OverSubscribe lets the job have too.

        Slurm keeps as many rows of CPUs as jobs may share one. A job must fit in one row on all of its nodes, but
        which row a running job is in is not shown.
        """
        queue, tenants = self.queue, self._tenants
        asks_to_share = "oversubscribe" in (self._component or {}) and SHARES_ON_REQUEST.code in self._notes
        if queue is None or self.part.exclusive or not (queue.jobs_per_cpu > 1 or asks_to_share):
            return
        for node in tenants.nodes_of(queue.name):
            if not (allocated := allocated_cpus(node)):
                continue
            own = [tenant.cpus for tenant in tenants.on(node) if tenant.partition == queue.name]
            rivals = len(own) if self.part.most_nodes == 1 else tenants.running_jobs[queue.name]
            if not asks_to_share and sum(own) >= allocated and rivals < queue.jobs_per_cpu:
                yield Allocation(node.name, {"cpu": allocated})
            elif asks_to_share or sum(own) < queue.jobs_per_cpu * (node.resources["cpu"].allocatable or allocated):
                self._assume(_UNSEEN_CPUS)
                if self._is_hopeful:
                    yield Allocation(node.name, {"cpu": allocated})

    def _assume(self, open_question: Obstacle) -> None:
        if open_question not in self.assumptions:
            self.assumptions.append(open_question)


def on_node_for(
    rules: Sequence[PartitionRules], *, keeps_to_partitions: bool
) -> Callable[[Part, Node], Part | Obstacle] | None:
    """A heterogeneous job's candidate reaches every node, so each of its parts must be kept to its own partition."""
    if not keeps_to_partitions and not any(rule.depends_on_node for rule in rules):
        return None
    by_part = {id(rule.part): rule for rule in rules}

    def on_node(part: Part, node: Node) -> Part | Obstacle:
        rule = by_part[id(part)]
        if keeps_to_partitions and rule.queue and not rule.queue.all_nodes and rule.queue.name not in node.queues:
            return _OUTSIDE
        return rule.on_node(node)

    return on_node
