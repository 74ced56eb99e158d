"""A job in Slurm's JSON, with the three shapes that its allocation has had."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from clustertop.parsing.host_lists import host_count, hosts
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire.shapes import Exit, Number, Text, Words, as_exit_code, as_number, as_states, as_words

# `shared` says this up to v0.0.44, and `exclusive` from v0.0.45 on.
_EXCLUSIVE: dict[str, wire.Exclusive] = {"NONE": "NODE", "NODE": "NODE", "USER": "USER", "MCS": "MCS", "TOPO": "TOPO"}
_NOT_SET_IN_16_BITS = (2**16 - 2, 2**16 - 1)


class _Amount(Struct, gc=False):
    count: Number = None
    allocated: Number = None


class _Counted(Struct, gc=False):
    """A job's part of one node, in the oldest shape and the newest."""

    cpus: int | _Amount | None = None
    memory: int | _Amount | None = None


class _Socket(Struct, gc=False):
    cores: dict[str, str] = {}


class _Mapped(Struct, gc=False):
    """The same in the shape between them, which lists cores."""

    sockets: dict[str, _Socket] = {}
    memory_allocated: Number = None


class _Placement(Struct, gc=False):
    names: Text = field(default=None, name="list")
    allocation: list[_Counted] = []


class _Resources(Struct, gc=False):
    nodes: str | _Placement | None = None
    allocated_nodes: dict[str, _Counted] | list[_Mapped] | None = None


class JsonJob(Struct, gc=False):
    job_id: int
    job_state: str | list[str]
    array_job_id: Number = None
    array_task_id: Number = None
    array_task_string: Text = None
    het_job_id: Number = None
    het_job_offset: Number = None
    name: Text = None
    user_name: Text = None
    user_id: Number = None
    account: Text = None
    qos: Text = None
    partition: Text = None
    resv_name: Text = None
    state_reason: Text = None
    state_description: Text = None
    dependency: Text = None
    priority: Number = None
    time_limit: Number = None
    submit_time: Number = None
    start_time: Number = None
    resize_time: Number = None
    end_time: Number = None
    exit_code: int | Exit | None = None
    nodes: Text = None
    scheduled_nodes: Text = None
    job_resources: _Resources | None = None
    gres_detail: list[str | None] | None = None
    cpus: Number = None
    node_count: Number = None
    max_nodes: Number = None
    tasks: Number = None
    tasks_per_node: Number = None
    tasks_per_tres: Number = None
    sockets_per_node: Number = None
    minimum_cpus_per_node: Number = None
    memory_per_node: Number = None
    memory_per_cpu: Number = None
    tres_req_str: Text = None
    tres_alloc_str: Text = None
    tres_per_job: Text = None
    tres_per_node: Text = None
    tres_per_socket: Text = None
    tres_per_task: Text = None
    cpus_per_tres: Text = None
    memory_per_tres: Text = None
    features: Text = None
    required_nodes: Text = None
    excluded_nodes: Text = None
    cpus_per_task: Number = None
    tasks_per_socket: Number = None
    tasks_per_core: Number = None
    cores_per_socket: Number = None
    threads_per_core: Number = None
    segment_size: Number = None
    job_size_str: Words = None
    shared: Words = None
    exclusive: Any = None
    """A word from v0.0.45 on. Before, it repeats `shared` in shapes that vary."""
    contiguous: bool | None = None
    licenses: Text = None


def read_job(job: JsonJob) -> wire.Job:
    array = as_number(job.array_job_id) or None
    het = as_number(job.het_job_id) or None
    user_id = as_number(job.user_id)
    return wire.Job(
        job_id=job.job_id,
        array_job_id=array,
        array_task_id=as_number(job.array_task_id) if array else None,
        array_task_string=job.array_task_string or "",
        het_job_id=het,
        het_job_offset=as_number(job.het_job_offset) if het else None,
        name=job.name or "",
        user_name=job.user_name or ("" if user_id is None else str(user_id)),
        account=job.account or "",
        qos=job.qos or "",
        partition=job.partition or "",
        resv_name=job.resv_name or "",
        job_state=as_states(job.job_state),
        state_reason="" if job.state_reason == "None" else job.state_reason or "",
        state_description=job.state_description or "",
        dependency=job.dependency or "",
        priority=as_number(job.priority),
        time_limit=as_number(job.time_limit),
        submit_time=as_number(job.submit_time) or None,
        start_time=as_number(job.start_time) or None,
        resize_time=as_number(job.resize_time) or None,
        end_time=as_number(job.end_time) or None,
        exit_code=as_exit_code(job.exit_code) or None,
        nodes=job.nodes or "",
        scheduled_nodes=job.scheduled_nodes or "",
        request=_request(job),
        shares=_shares(job.job_resources, job.gres_detail or ()) if job.job_resources else (),
    )


def _request(job: JsonJob) -> wire.Request:
    return wire.Request(
        cpus=as_number(job.cpus),
        node_count=as_number(job.node_count),
        max_nodes=as_number(job.max_nodes) or None,
        tasks=as_number(job.tasks),
        tasks_per_node=as_number(job.tasks_per_node) or None,
        tasks_per_tres=as_number(job.tasks_per_tres) or None,
        sockets_per_node=as_number(job.sockets_per_node),
        minimum_cpus_per_node=as_number(job.minimum_cpus_per_node),
        memory_per_node=as_number(job.memory_per_node),
        memory_per_cpu=as_number(job.memory_per_cpu),
        tres_req_str=job.tres_req_str or "",
        tres_alloc_str=job.tres_alloc_str or "",
        tres_per_job=job.tres_per_job or "",
        tres_per_node=job.tres_per_node or "",
        tres_per_socket=job.tres_per_socket or "",
        tres_per_task=job.tres_per_task or "",
        cpus_per_tres=job.cpus_per_tres or "",
        memory_per_tres=job.memory_per_tres or "",
        features=job.features or "",
        required_nodes=job.required_nodes or "",
        excluded_nodes=job.excluded_nodes or "",
        cpus_per_task=_small_count(job.cpus_per_task),
        tasks_per_socket=_small_count(job.tasks_per_socket),
        tasks_per_core=_small_count(job.tasks_per_core),
        cores_per_socket=_small_count(job.cores_per_socket),
        threads_per_core=_small_count(job.threads_per_core),
        segment_size=_small_count(job.segment_size),
        node_counts=",".join(as_words(job.job_size_str)),
        exclusive=_exclusive(job) if job.exclusive or job.shared else "",
        contiguous=bool(job.contiguous),
        licenses=job.licenses or "",
    )


def _exclusive(job: JsonJob) -> wire.Exclusive:
    words = as_states(job.exclusive if isinstance(job.exclusive, str) else job.shared)
    return next((_EXCLUSIVE[word] for word in words if word in _EXCLUSIVE), "")


def _small_count(value: Number) -> int | None:
    number = as_number(value)
    return None if number in _NOT_SET_IN_16_BITS else number or None


def _shares(resources: _Resources, gres: Sequence[str | None]) -> tuple[wire.Share, ...]:
    parts: Sequence[_Counted | _Mapped]
    if isinstance(resources.nodes, _Placement):
        names, parts = resources.nodes.names, resources.nodes.allocation
    elif isinstance(resources.allocated_nodes, dict):
        names, parts = resources.nodes, list(resources.allocated_nodes.values())
    else:
        names, parts = resources.nodes, resources.allocated_nodes or ()
    if host_count(names or "") != len(parts):
        return ()
    nodes = hosts(names or "")
    details = [*gres, *[""] * len(nodes)]
    return tuple(_share(node, part, detail or "") for node, part, detail in zip(nodes, parts, details, strict=False))


def _share(node: str, part: _Counted | _Mapped, gres: str) -> wire.Share:
    if isinstance(part, _Mapped):
        cores = sum("unass" not in state for socket in part.sockets.values() for state in socket.cores.values())
        return wire.Share(nodes=node, cores=cores, memory=as_number(part.memory_allocated), gres=gres)
    cpus = part.cpus.count if isinstance(part.cpus, _Amount) else part.cpus
    memory = part.memory.allocated if isinstance(part.memory, _Amount) else part.memory
    return wire.Share(nodes=node, cpus=as_number(cpus), memory=as_number(memory), gres=gres)
