"""The job table."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from clustertop.analysis.holdings import holding
from clustertop.analysis.line import turn_in_line
from clustertop.analysis.problems import is_stuck
from clustertop.analysis.selection import Filters, select_jobs
from clustertop.answers.declarations import Context, Table, per_cluster
from clustertop.answers.parameters import (
    COMMON_FILTERS,
    COUNTED,
    HOLDER,
    HOLDERS,
    MINE,
    MINE_AS,
    RESOURCE,
    USER,
    Parameter,
)
from clustertop.model import JOB_STATES, WAITING_STATES, Amounts, Job, JobState, Snapshot
from clustertop.model.job import HOLDING_STATES
from clustertop.model.keys import class_amount, is_accelerator
from clustertop.parsing.node_names import names_node
from clustertop.render import cells
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import CLUSTER, CORES_ON_PAGE, MEMORY_ON_PAGE, Column, Link, OnPage
from clustertop.text import natural_key, some_of

_SHORT_ID = 20
_UUID = re.compile("([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class JobRow(Struct, frozen=True, gc=False):
    """`cpu`, `memory`, `gpu` and `accelerators` are what it holds once it is placed, else what one task asks for."""

    cluster: str
    id: str
    name: str | None
    user: str | None
    account: str | None
    group: str | None
    queues: tuple[str, ...]
    state: JobState
    native_state: str | None
    reason_code: str | None
    """The scheduler's own word for why it waits or ended."""
    reason: str | None
    """The text that goes with `reason_code`."""
    priority: int | None
    count: int
    cpu: int | None
    """The CPU that it holds, or else what one task asks for."""
    memory: int | None
    """The memory that it holds, or else what one task asks for."""
    gpu: int | None
    """The whole GPUs that it holds, or else what one task asks for."""
    accelerators: Amounts | None
    """The accelerators of every kind that it holds, or else what one task asks for."""
    nodes: tuple[str, ...] | None
    """The nodes that it is placed on."""
    requested: Amounts | None
    limits: Amounts | None
    used: Amounts | None
    submitted_at: datetime | None
    started_at: datetime | None
    expected_start_at: datetime | None
    age_seconds: int | None
    """How long it has run, or else waited, when the cluster was read."""
    time_limit_seconds: int | None
    labels: Mapping[str, str]
    stuck: bool
    """It is placed, but its program fails to run. `reason` says why."""
    ending: bool
    """It has been told to stop, but still holds its resources. `reason` says why."""
    qos: str | None
    """Its Slurm QOS, or its Kubernetes priority class."""
    seconds_left: int | None
    """For a job that runs, how long after the read its time limit ends it."""


def job_rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[JobRow]:
    for job in _in_table_order(select_jobs(snapshot, filters)):
        cpu = memory = gpu = accelerators = None
        if (size := holding(job)) is not None:
            cpu, memory = size.get("cpu", 0), size.get("memory", 0)
            keys = _accelerator_keys(*size)
            accelerators, gpu = _devices(tuple([(key, size[key]) for key in keys]) if keys else ())
        reason_code, reason = (job.reason.code, job.reason.message) if job.reason else (None, None)
        nodes = None if job.allocations is None else tuple([allocation.node for allocation in job.allocations])
        since = (job.state not in WAITING_STATES and job.started_at) or job.submitted_at
        age_seconds = cells.seconds_between(since, snapshot.observed_at)
        seconds_left = cells.seconds_between(snapshot.observed_at, end) if (end := job.ends_by) else None
        # So many keywords would take longer than all the rest.
        yield JobRow(
            cluster,
            job.id,
            job.name,
            job.user,
            job.account,
            job.group,
            job.queues,
            job.state,
            job.native_state,
            reason_code,
            reason,
            job.priority,
            job.count,
            cpu,
            memory,
            gpu,
            accelerators,
            nodes,
            job.requested,
            job.limits,
            job.used,
            job.submitted_at,
            job.started_at,
            job.expected_start_at,
            age_seconds,
            job.time_limit_seconds,
            job.labels,
            is_stuck(job),
            job.is_ending,
            job.qos,
            seconds_left,
        )


def _in_table_order(jobs: Iterable[Job]) -> Iterator[Job]:
    """The liveliest state comes first, and pending jobs stand in their line. Otherwise they go by their ids."""
    by_state: dict[JobState, list[Job]] = {state: [] for state in JOB_STATES}
    for job in jobs:
        by_state[job.state].append(job)
    for in_state in by_state.values():
        in_state.sort(key=lambda job: natural_key(job.id))
    by_state["pending"].sort(key=lambda job: turn_in_line(job)[:2])
    return chain.from_iterable(by_state.values())


@lru_cache(maxsize=1024)
def _accelerator_keys(*keys: str) -> tuple[str, ...]:
    return tuple(filter(is_accelerator, keys))


@lru_cache(maxsize=4096)
def _devices(accelerators: tuple[tuple[str, int | None], ...]) -> tuple[Amounts, int | None]:
    """The amounts, and the whole GPUs among them. Jobs with the same accelerators share the result."""
    amounts = dict(accelerators)
    return amounts, class_amount(amounts, "gpu")


def _search_texts(rows: Sequence[JobRow]) -> list[str]:
    """The cluster and the `searched` fields. Naming them here takes less than half the time of looking them up."""
    return [
        " ".join(
            (
                row.cluster,
                row.id,
                row.name or "",
                row.user or "",
                row.account or "",
                row.group or "",
                " ".join(row.queues),
                " ".join(row.nodes or ()),
                row.state,
                row.native_state or "",
                row.reason or "",
                row.reason_code or "",
                " ".join(row.accelerators) if row.accelerators else "",
            )
        ).casefold()
        for row in rows
    ]


def _names_add_to_ids(rows: Sequence[JobRow]) -> bool:
    return any(row.name and not row.id.endswith(f"/{row.name}") for row in rows)


def _queues_add_to_ids(rows: Sequence[JobRow]) -> bool:
    return any(row.queues and not row.id.startswith(f"{row.queues[0]}/") for row in rows)


def _short_id(row: JobRow) -> str:
    """An id that starts with a framework's UUID would fill the line with what all its jobs have in common."""
    start, _, rest = row.id.partition("/")
    if not rest or len(start) <= _SHORT_ID or start in row.queues:
        return row.id
    if len(rest) <= _SHORT_ID or not row.name:
        return rest
    # The UUIDs that one machine makes all end alike, and differ in their first part.
    if not (uuid := _UUID.search(rest, 1)):
        return f"{rest[:12]}...{rest[-5:]}"
    # The containers of one pod share its UUID, and differ only after it.
    after = rest[uuid.end() :][-5:]
    return "...".join(filter(None, (rest[: min(12, uuid.start())].rstrip("."), uuid[1], after)))


def _time_left(row: JobRow) -> str:
    return cells.NONE if row.seconds_left is None else cells.duration(row.seconds_left)


def _expected_start(row: JobRow) -> str:
    return cells.moment(row.expected_start_at) if row.expected_start_at else cells.NONE


def _state(row: JobRow) -> Cell:
    if row.ending:
        return Toned(f"{row.state} (ending)", "warn")
    if row.stuck:
        return Toned(f"{row.state} ({row.reason_code})", "warn")
    return (
        cells.state(row.state) if row.count == 1 else Toned(f"{row.state} x{row.count}", cells.STATE_TONES[row.state])
    )


def _place(row: JobRow) -> Cell:
    if row.nodes:
        return ",".join(row.nodes)
    return _in_brackets(row.reason_code) if row.reason_code else cells.UNKNOWN if row.nodes is None else cells.NONE


@lru_cache(maxsize=256)
def _in_brackets(reason_code: str) -> Toned:
    return Toned(f"({reason_code})", "dim")


def _place_link(row: JobRow) -> Link | None:
    """A placed job leads to its first node, and a waiting one to the reason why it waits."""
    if row.nodes:
        return Link("node", {"name": row.nodes[0]})
    return Link("job", {"id": row.id}) if row.state in WAITING_STATES else None


def _side(field: str, key: str, header: str) -> Column[JobRow]:
    """Makes a wide column for a limit or a measurement. A job that has none shows a dash rather than 0."""

    def value(row: JobRow) -> int | None:
        amounts: Amounts | None = getattr(row, field)
        return amounts.get(key) if amounts else None

    def cell(row: JobRow) -> str:
        amounts = getattr(row, field)
        return cells.NONE if amounts is not None and key not in amounts else cells.amount(key, value(row))

    return Column(f"{key}_{field}", header, cell, value, right=True, wide_only=True)


_COLUMNS: list[Column[JobRow]] = [
    CLUSTER,
    Column("id", "ID", _short_id, wide_cell=lambda row: row.id, link=lambda row: Link("job", {"id": row.id})),
    Column("name", "NAME", lambda row: row.name or cells.UNKNOWN, needed=_names_add_to_ids, shrink_to=10, drop_order=3),
    Column("user", "USER", lambda row: row.user or cells.UNKNOWN, needed=lambda rows: any(row.user for row in rows)),
    Column(
        "queue",
        "QUEUE",
        lambda row: ",".join(row.queues) or cells.NONE,
        lambda row: row.queues,
        needed=_queues_add_to_ids,
        shrink_to=8,
        drop_order=1,
    ),
    Column("state", "STATE", _state),
    Column("cpu", "CPU", lambda row: cells.amount("cpu", row.cpu), right=True, drop_order=5, page=CORES_ON_PAGE),
    Column(
        "memory", "GiB", lambda row: cells.amount("memory", row.memory), right=True, drop_order=2, page=MEMORY_ON_PAGE
    ),
    Column(
        "gpu",
        "ACCELERATORS",
        lambda row: cells.accelerators(row.accelerators, short=True),
        wide_cell=lambda row: cells.accelerators(row.accelerators),
        shrink_to=14,
        page=OnPage(devices="accelerators"),
    ),
    Column(
        "age",
        "AGE",
        lambda row: cells.duration(row.age_seconds),
        lambda row: row.age_seconds,
        right=True,
        drop_order=4,
    ),
    Column("nodes", "NODES", _place, shrink_to=15, drop_order=6, is_worth_squeezing_in=True, link=_place_link),
    _side("limits", "cpu", "CPU LIMIT"),
    _side("limits", "memory", "GiB LIMIT"),
    _side("used", "cpu", "CPU USED"),
    _side("used", "memory", "GiB USED"),
    Column(
        "priority",
        "PRIORITY",
        lambda row: cells.NONE if row.priority is None else str(row.priority),
        right=True,
        wide_only=True,
    ),
    Column("expected_start_at", "EXPECTED START", _expected_start, wide_only=True),
    Column("seconds_left", "TIME LEFT", _time_left, right=True, wide_only=True),
    Column("qos", "QOS", lambda row: row.qos or cells.NONE, wide_only=True),
    Column("account", "ACCOUNT", lambda row: row.account or cells.NONE, wide_only=True),
    Column("group", "GROUP", lambda row: row.group or cells.NONE, wide_only=True),
    Column("native_state", "NATIVE", lambda row: row.native_state or cells.NONE, wide_only=True),
    Column("reason", "REASON", lambda row: row.reason or "", wide_only=True),
]


# A server keeps no finished jobs, and the live view does not read them.
FINISHED = Parameter("all", "Finished jobs too.", ("-a", "--all"), switch=True, front_ends=("command",))
NODE = Parameter(
    "node", "Only jobs on these nodes, such as gpu[01-02].", ("--node",), "NODES", field="nodes", many=True
)


def _with_unplaced_jobs(context: Context) -> Iterator[str]:
    """A job whose nodes could not be read may be on those that `--node` names."""
    for cluster, snapshot in context.snapshots() if context.filters.nodes else ():
        if any(job.allocations is None and job.state in HOLDING_STATES for job in snapshot.jobs or ()):
            yield cluster


def _unknown_nodes(context: Context) -> list[str]:
    """A misspelt name must not look like a node without jobs."""
    snapshots = [report.snapshot for report in context.reports]
    if not context.filters.nodes or not all(snapshot and snapshot.has_all_nodes for snapshot in snapshots):
        return []
    names = [node.name for _, snapshot in context.snapshots() for node in snapshot.nodes or ()]
    unknown = [typed for typed in context.filters.nodes if not any(names_node(name, typed) for name in names)]
    return [f"no node is named {some_of(unknown)}; `clustertop nodes` lists them"] if unknown else []


JOBS = Table(
    name="jobs",
    title="Jobs",
    help="Who runs and who waits. Amounts are what a job holds, or what it asks for while it waits.\n\n"
    "JOB is an id, a name or an owner (a user or a workload), with * and ? as wildcards.",
    examples=(
        "jobs --mine",
        "jobs --node 'gpu[01-02]' -o name",
        "jobs --state pending -o wide    with the scheduler's reasons",
        "jobs -n ml --model gpu --sort -gpu,age",
    ),
    parameters=(
        MINE._replace(help="Only your jobs; on Kubernetes, those in your namespace."),
        MINE_AS,
        USER,
        NODE,
        FINISHED,
        *COMMON_FILTERS,
        *HOLDERS,
        HOLDER,
        RESOURCE,
        COUNTED,
    ),
    names_metavar="JOB",
    needs_finished_jobs=lambda context: context.value(FINISHED) or "finished" in context.filters.states,
    row_type=JobRow,
    rows_of=per_cluster(job_rows),
    columns=_COLUMNS,
    identity=("id",),
    searched=(
        *("id", "name", "user", "account", "group", "queues", "nodes"),
        *("state", "native_state", "reason", "reason_code", "accelerators"),
    ),
    quick_search_texts=_search_texts,
    states=JOB_STATES,
    lists="jobs",
    complete=attrgetter("has_all_jobs"),
    unsure=_with_unplaced_jobs,
    warnings=_unknown_nodes,
)
