"""The fields that we use, named as Slurm's JSON names them. scontrol's text is read into the same records.

Memory is in MiB, time limits in minutes, moments in seconds since 1970. Empty text means that a field is not set.
"""

from typing import Literal

from clustertop.sources import base
from clustertop.sources.slurm.wire.limit_records import (
    Accounting,
    License,
    PriorityParts,
    Record,
    Reservation,
    Scheduling,
)

Kind = Literal["node", "job", "partition"]
Exclusive = Literal["", "NODE", "USER", "MCS", "TOPO"]
LIMITS_UNREAD, RESERVATIONS_UNREAD = "limits_unavailable", "reservations_unavailable"
"""The codes of the warnings about lists that only limits need."""


class Node(Record, frozen=True, kw_only=True):
    name: str
    address: str = ""
    state: tuple[str, ...] = ()
    """The base state, then its flags."""
    cpus: int | None = None
    effective_cpus: int | None = None
    alloc_cpus: int | None = None
    cpu_load: int | None = None
    """The load average, times 100."""
    sockets: int | None = None
    """On all boards together."""
    cores: int | None = None
    """Per socket."""
    threads: int | None = None
    """Per core."""
    res_cores_per_gpu: int = 0
    """RestrictedCoresPerGPU: the cores, for each GPU, that only a job with a GPU may use."""
    gpu_spec: str = ""
    """Which cores those are, as in `0-3,16-19`."""
    topology: str = ""
    """Its place in each topology, as in `fabric:leaf1,racks:block2`. Slurm tells this since 25.05."""
    real_memory: int | None = None
    specialized_memory: int = 0
    alloc_memory: int | None = None
    gres: str = ""
    gres_used: str | None = None
    """`None` if scontrol ran without -d."""
    tres: str = ""
    tres_used: str = ""
    features: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    reason: str = ""
    reason_changed_at: int | None = None
    reservation: str = ""
    owner: str = ""
    mcs_label: str = ""
    version: str = ""
    boot_time: int | None = None
    slurmd_start_time: int | None = None


class Request(Record, frozen=True, kw_only=True):
    """A job's size. It is a record of its own because many jobs share one."""

    cpus: int | None = None
    node_count: int | None = None
    max_nodes: int | None = None
    node_counts: str = ""
    """The only numbers of nodes that will do, as in `2,4,8` or `2-8:2`, if the job names such."""
    tasks: int | None = None
    cpus_per_task: int | None = None
    tasks_per_socket: int | None = None
    tasks_per_core: int | None = None
    cores_per_socket: int | None = None
    threads_per_core: int | None = None
    tasks_per_node: int | None = None
    tasks_per_tres: int | None = None
    sockets_per_node: int | None = None
    minimum_cpus_per_node: int | None = None
    memory_per_node: int | None = None
    memory_per_cpu: int | None = None
    tres_req_str: str = ""
    tres_alloc_str: str = ""
    tres_per_job: str = ""
    tres_per_node: str = ""
    tres_per_socket: str = ""
    tres_per_task: str = ""
    cpus_per_tres: str = ""
    memory_per_tres: str = ""
    features: str = ""
    required_nodes: str = ""
    excluded_nodes: str = ""
    exclusive: Exclusive = ""
    contiguous: bool = False
    segment_size: int | None = None
    licenses: str = ""
    in_doubt: bool = False
    """The job's own text imitates the fields that ask for GPUs, so those are left empty."""


class Share(Record, frozen=True, kw_only=True):
    """What a job has on each of some nodes. An interface gives either `cpus` or `cores`."""

    nodes: str
    cpus: int | None = None
    cores: int | None = None
    memory: int | None = None
    gres: str = ""


class Job(Record, frozen=True, kw_only=True):
    job_id: int
    array_job_id: int | None = None
    array_task_id: int | None = None
    array_task_string: str = ""
    het_job_id: int | None = None
    het_job_offset: int | None = None
    name: str = ""
    user_name: str = ""
    account: str = ""
    qos: str = ""
    partition: str = ""
    resv_name: str = ""
    job_state: tuple[str, ...]
    state_reason: str = ""
    state_description: str = ""
    dependency: str = ""
    priority: int | None = None
    time_limit: int | None = None
    submit_time: int | None = None
    start_time: int | None = None
    resize_time: int | None = None
    end_time: int | None = None
    exit_code: int | None = None
    """As a shell gives it. It is read only where it is not 0."""
    nodes: str = ""
    scheduled_nodes: str = ""
    """Those that backfill keeps for it."""
    request: Request
    shares: tuple[Share, ...] = ()
    may_be_cut: bool = False
    """The text ends where this job's request for GPUs could still have followed."""


class Defaults(Record, frozen=True, kw_only=True):
    """What a job gets where it does not say. `None` is not set."""

    memory_per_cpu: int | None = None
    memory_per_node: int | None = None
    cpus_per_gpu: int | None = None
    memory_per_gpu: int | None = None


class Sharing(Record, frozen=True, kw_only=True):
    """OverSubscribe: how many jobs may use one CPU. Unless it is forced, only jobs that ask to share do."""

    jobs: int = 1
    forced: bool = False


class Partition(Record, frozen=True, kw_only=True):
    """A limit of `None` is no limit."""

    name: str
    state: str = ""
    flags: tuple[str, ...] = ()
    flags_unread: bool = False
    """REST v0.0.39 to v0.0.44 leave out every flag but EXCLUSIVE."""
    sharing_unread: bool = False
    """REST up to v0.0.38 leaves out OverSubscribe, and with it EXCLUSIVE."""
    max_time: int | None = None
    max_nodes: int | None = None
    min_nodes: int | None = None
    max_cpus_per_node: int | None = None
    max_cpus_per_socket: int | None = None
    max_memory_per_node: int | None = None
    max_memory_per_cpu: int | None = None
    allowed_groups: str = ""
    allowed_accounts: str = ""
    denied_accounts: str = ""
    allowed_qos: str = ""
    denied_qos: str = ""
    qos: str = ""
    allowed_submit_hosts: str = ""
    """AllocNodes, a host list."""
    alternate: str = ""
    """The partition that gets its new jobs while it is drained or inactive."""
    default_time: int | None = None
    defaults: Defaults | None = None
    """`None` if they were not read. Where one is not set, the config's applies."""
    sharing: Sharing | None = None
    """`None` if it was not read."""
    select_type_parameters: str = ""
    """As in `CR_CORE_MEMORY`. If it is empty, the config's apply."""
    topology: str = ""
    priority_tier: int | None = None
    priority_job_factor: int | None = None
    billing_weights: str = ""
    preempt_mode: str = ""


class Settings(Record, frozen=True, kw_only=True):
    """From `scontrol show config`."""

    private_data: str = ""
    select_type_parameters: str = ""
    slurm_user: str = ""
    max_memory_per_node: int | None = None
    max_memory_per_cpu: int | None = None
    defaults: Defaults | None = None
    """`None` if they were not read."""
    select_type: str = ""
    """This and the other plugins are named without their kind: `cons_tres`, `linear`."""
    topology_plugin: str = ""
    topology_parameters: str = ""
    enforce_partition_limits: str = ""
    preempt_type: str = ""
    preempt_mode: str = ""
    scheduling: Scheduling | None = None


class Unreadable(Record, frozen=True):
    kind: Kind
    name: str
    problem: str


class Records(base.Records, kw_only=True):
    """A list is `None` if it could not be read."""

    source_name = "slurm"

    version: str | None = None
    nodes: list[Node] | None = None
    jobs: list[Job] | None = None
    partitions: list[Partition] | None = None
    settings: Settings | None = None
    accounting: Accounting | None = None
    reservations: list[Reservation] | None = None
    licenses: list[License] | None = None
    priorities: list[PriorityParts] = []
    unreadable: list[Unreadable] = []
    from_files: bool = False
    """The lists were saved one by one, so any time may lie between them."""
    user: str | None = None
    groups: tuple[str, ...] | None = None
    ssh_command: str | None = None
    """What logs in to the host where scontrol ran."""
