"""A job's state, and what it holds on each node."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial

from msgspec.structs import replace

from clustertop.model import (
    WAITING_STATES,
    Accounting,
    Allocation,
    Amounts,
    HeldPieces,
    Job,
    Notice,
    SourceError,
    Toleration,
)
from clustertop.model.job import Queueing, WaitsFor, waiting_state
from clustertop.model.units import CORE, MIB, moment
from clustertop.parsing.host_lists import hosts
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert import job_states
from clustertop.sources.slurm.convert.cards import held_pieces
from clustertop.sources.slurm.convert.demand import Demand, asked_gres, demand_of
from clustertop.sources.slurm.convert.dependencies import dependencies_in
from clustertop.sources.slurm.convert.gres import Keys, Stock, Tenant, with_type
from clustertop.sources.slurm.convert.nodes import ASLEEP, OWNER, RESERVED, is_usable, restrictions_of, times
from clustertop.sources.slurm.convert.reasons import cause_of, reason_of
from clustertop.sources.slurm.convert.reservations import licences_of
from clustertop.sources.slurm.wire.notation import CUT, Gres, array_size, gres_in_tres, gres_list, tres

MAX_HOSTS_NAMED = 2_000_000
"""By the host lists of all jobs together, since a few bytes can stand for a great many."""

_Part = tuple[str, int | None, int | None, Sequence[Gres]]
"""A node's name, with the CPUs, MiB and GRES that a job has there."""


class JobConverter:
    """Converts jobs one by one, and keeps what the nodes need to know of them."""

    def __init__(self, nodes: Sequence[wire.Node], keys: Keys) -> None:
        self.stock = cache(partial(Stock, keys=keys))
        self.tenants: defaultdict[str, list[Tenant]] = defaultdict(list)
        self.cpus_held: Counter[str] = Counter()
        self.uncounted: set[str] = set()
        """Nodes where a job holds CPUs, but we cannot tell how many."""
        self.cut_arrays: list[str] = []
        self.unknown_flags: set[str] = set()
        self.problems: list[wire.Unreadable] = []
        self._hosts_named = 0
        self._nodes = {node.name: node for node in nodes}
        self._restrictions = {restriction.key for node in nodes for restriction in restrictions_of(node)}
        self._keys, self._largest = keys, _largest(nodes)
        self.hosts_once = cache(self._hosts)
        self._demand = cache(self._demand_of)
        self._resources = cache(self._resources_of)

    def job(self, job: wire.Job) -> Job | None:
        if not (native := job_states.native_state(job.job_state)):
            self.problems.append(
                wire.Unreadable("job", str(job.job_id), f"its state {'+'.join(job.job_state)} is new to us")
            )
            return None
        if len(job.job_state) > 1:
            self.unknown_flags |= job_states.unknown_words(job.job_state)
        state, name = job_states.STATES[native], job_id(job)
        reason = reason_of(job.state_reason, job.state_description, job.dependency)
        waits = state in WAITING_STATES
        waits_for: WaitsFor | None = None
        if waits:
            waits_for = "hold" if state == "held" else self._cause(job, reason)
            state = waiting_state(waits_for)
        if CUT in job.array_task_string and waits:
            self.cut_arrays.append(str(job.array_job_id))
        demand: Demand | None = None
        allocations: tuple[Allocation, ...] | None = None
        count = 1
        try:
            count = array_size(job.array_task_string) if job.array_task_string else 1
            if waits or state == "finished":
                allocations = ()
            elif job.shares or not job.request.in_doubt:
                allocations = self._allocations(job, name, native)
            if not job.request.in_doubt:
                demand = self._demand(job.request, bool(job.nodes) and not waits)
            elif state != "finished":
                raise ValueError("its text imitates a request for GPUs")
        except ValueError as error:
            self.problems.append(wire.Unreadable("job", str(job.job_id), str(error)))
        converted = replace(
            _alike_job(job.user_name, job.account, job.qos, job.resv_name, job.partition, native, job.time_limit),
            id=name,
            name=job.name or None,
            state=state,
            reason=reason,
            waits_for=waits_for,
            priority=job.priority,
            count=count,
            requested=demand.requested if demand else None,
            chunks=demand.chunks if demand else None,
            constraints=demand.constraints if demand else (),
            allocations=allocations,
            submitted_at=moment(job.submit_time),
        )
        if group := job.array_job_id or job.het_job_id:
            converted = replace(converted, group=str(group), group_kind="array" if job.array_job_id else "hetjob")
        if self._restrictions or job.resv_name:
            converted = replace(converted, tolerations=tuple(self._tolerations(job)))
        if accounting := _accounting_of(job, waits=waits):
            converted = replace(converted, accounting=accounting)
        if waits:
            return replace(converted, queueing=self._queueing(job, demand), expected_start_at=moment(job.start_time))
        if job.nodes:
            converted = replace(converted, started_at=moment(job.start_time))
        if state != "finished":
            return converted
        exit_code = job_states.exit_code_of(native, job.exit_code or 0)
        return replace(
            converted, ended_at=moment(job.end_time), ending=job_states.ENDINGS.get(native), exit_code=exit_code
        )

    def _queueing(self, job: wire.Job, demand: Demand | None) -> Queueing | None:
        queueing = demand.queueing if demand else None
        if job.dependency:
            depends_on, needs_one = dependencies_in(job.dependency), "?" in job.dependency
            queueing = replace(queueing or Queueing(), depends_on=depends_on, needs_one_dependency=needs_one)
        if job.scheduled_nodes:
            with suppress(ValueError):  # Without them, any node of its partition may be kept for it.
                return replace(queueing or Queueing(), planned_nodes=self.hosts_once(job.scheduled_nodes))
        return queueing

    def _cause(self, job: wire.Job, reason: Notice | None) -> WaitsFor:
        cause = cause_of(reason)
        if cause == "other" and job.priority == 0:  # This is how Slurm holds a job, whatever reason it shows.
            return "hold"
        return "nodes" if cause == "room" and job.request.required_nodes and self._needs_unusable_node(job) else cause

    def _needs_unusable_node(self, job: wire.Job) -> bool:
        """Of a drained node that a job names, 24.11 says only that it may be reserved."""
        if not job.state_reason.startswith("ReqNodeNotAvail"):
            return False
        with suppress(ValueError):  # reported with the rest of its request
            named = self.hosts_once(job.request.required_nodes)
            return not all(is_usable(self._nodes[name]) for name in named if name in self._nodes)
        return False

    def _demand_of(self, request: wire.Request, started: bool) -> Demand:
        for names in request.required_nodes, request.excluded_nodes:
            self.hosts_once(names)
        return demand_of(request, self._keys, self._largest, started=started)

    def _tolerations(self, job: wire.Job) -> Iterator[Toleration]:
        if ASLEEP in self._restrictions:  # Slurm wakes a node for any job
            yield Toleration(key=ASLEEP)
        if OWNER in self._restrictions:
            yield Toleration(key=OWNER, value=job.user_name)
        if job.resv_name:
            yield Toleration(key=RESERVED if RESERVED in self._restrictions else job.resv_name)

    def _allocations(self, job: wire.Job, name: str, native_state: str) -> tuple[Allocation, ...]:
        allocations = []
        for node, cpus, memory, gres in self._detailed(job) if job.shares else _undetailed(job, self._hosts(job.nodes)):
            if native_state == "SUSPENDED":  # it gives up its CPUs, but nothing else
                cpus = 0
            if cpus is None:
                self.uncounted.add(node)
            else:
                self.cpus_held[node] += cpus
            offered = ""
            pieces: tuple[HeldPieces, ...] = ()
            if gres and (listed := self._nodes.get(node)):
                offered, gres = listed.gres, [with_type(held, listed.gres_used or "") for held in gres]
                self.tenants[node].append(Tenant(name, gres))
                if (stock := self.stock(offered)).cards_behind:
                    pieces = held_pieces(listed, stock, gres)
            allocations.append(Allocation(node, self._resources(cpus, memory, tuple(gres), offered), pieces))
        return tuple(allocations)

    def _resources_of(self, cpus: int | None, memory: int | None, gres: tuple[Gres, ...], offered: str) -> Amounts:
        amounts = {"cpu": times(cpus, CORE), "memory": times(memory, MIB), **self.stock(offered).counts(gres)}
        return {key: amount for key, amount in amounts.items() if amount != 0}

    def _detailed(self, job: wire.Job) -> list[_Part]:
        shares = [(node, share) for share in job.shares for node in self._hosts(share.nodes)]
        cpus = [share.cpus if share.cores is None else share.cores * self._threads(node) for node, share in shares]
        # What a CPU is depends on the site, so cores and CPU ids are only in proportion. The total settles it.
        total, counted = job.request.cpus, sum(count or 0 for count in cpus)
        if total and counted and total != counted and not any((count or 0) * total % counted for count in cpus):
            cpus = [count and count * total // counted for count in cpus]
        parts = [(node, n, share.memory, gres_list(share.gres)) for (node, share), n in zip(shares, cpus, strict=True)]
        if len(parts) < 2 or not job.nodes:
            return list(parts)
        self._hosts_named -= len(parts)  # its list names them again, and they count once
        left = set(self._hosts(job.nodes))
        self._hosts_named += max(0, len(parts) - len(left))
        return [part for part in parts if len(left) >= len(parts) or part[0] in left]  # it may be ending

    def _hosts(self, text: str) -> tuple[str, ...]:
        self._hosts_named += len(names := hosts(text))
        if self._hosts_named > MAX_HOSTS_NAMED:
            problem = f"the jobs' host lists name over {MAX_HOSTS_NAMED:,} nodes, which is the limit"
            raise SourceError("too_large", problem, "check where they came from")
        return names

    def _threads(self, name: str) -> int:
        return (self._nodes[name].threads or 1) if name in self._nodes else 1


@lru_cache(maxsize=4096)
def _alike_job(
    user: str, account: str, qos: str, reservation: str, partitions: str, native_state: str, minutes: int | None
) -> Job:
    """A job with only what many have in common. Copying it is much quicker than making each from thirty fields."""
    return Job(
        id="",
        user=user or None,
        account=account or None,
        queues=_split(partitions),
        state=job_states.STATES[native_state],
        native_state=native_state,
        qos=qos or None,
        labels=labels_of(qos, reservation),
        is_starting=native_state == "CONFIGURING",
        is_ending=native_state == "COMPLETING",
        time_limit_seconds=times(minutes, 60),
    )


def _undetailed(job: wire.Job, nodes: Sequence[str]) -> list[_Part]:
    """Without -d, a job's part of a node is known only if it has one node, or asked for so much on each."""
    request = job.request
    gres = gres_in_tres(request.tres_alloc_str)
    gres += tuple(asked for asked in asked_gres(request, len(nodes)) if all(asked.name != got.name for got in gres))
    if len(nodes) == 1:
        return [(nodes[0], request.cpus, tres(request.tres_alloc_str).get("mem"), gres)]
    on_each = gres_list(request.tres_per_node)
    on_each += tuple(held._replace(amount=None) for held in gres if all(held.name != got.name for got in on_each))
    return [(node, None, request.memory_per_node or None, on_each) for node in nodes]


def _largest(nodes: Sequence[wire.Node]) -> dict[str, int]:
    largest = Counter(cpu=max((node.cpus or 0 for node in nodes), default=0))
    for text in {node.gres for node in nodes}:
        offered: Counter[str] = Counter()
        for gres in gres_list(text):
            offered[gres.name] += gres.amount or 0
        largest |= offered
    return dict(+largest)


def job_id(job: wire.Job) -> str:
    if job.array_task_string:
        return f"{job.array_job_id}_[{job.array_task_string}]"
    if job.array_task_id is not None:
        return f"{job.array_job_id}_{job.array_task_id}"
    return f"{job.het_job_id}+{job.het_job_offset or 0}" if job.het_job_id else str(job.job_id)


def _accounting_of(job: wire.Job, *, waits: bool) -> Accounting | None:
    accounting = _accounting(job.request.licenses) if job.request.licenses else None
    # A job that was resized and then requeued may still have that time, from its earlier run.
    if job.resize_time and not waits and job.resize_time >= (job.start_time or 0):
        return replace(accounting or Accounting(), resized_at=moment(job.resize_time))
    return accounting


@lru_cache(maxsize=1024)
def _accounting(licenses: str) -> Accounting | None:
    try:
        return Accounting(licences=licences_of(licenses))
    except ValueError:  # It would take any of several.
        return None


@lru_cache(maxsize=1024)
def _split(names: str) -> tuple[str, ...]:
    return tuple(filter(None, names.split(",")))


@lru_cache(maxsize=1024)
def labels_of(qos: str, reservation: str) -> Mapping[str, str]:
    return {label: value for label, value in (("qos", qos), ("reservation", reservation)) if value}
