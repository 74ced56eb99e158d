"""`top job` in arena's layout: a row for each workload."""

from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter

from msgspec import Struct

from clustertop.analysis.gangs import partial_gangs
from clustertop.analysis.selection import Filters, select_jobs
from clustertop.analysis.workloads import workloads
from clustertop.answers.declarations import Table, per_cluster
from clustertop.model import JOB_STATES, Amounts, JobState, Snapshot
from clustertop.model.keys import class_amount
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import table_lines
from clustertop.sources.policies import policy_for
from clustertop.text import natural_key

_NODES_SHOWN = 2


class TopJobRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str
    """The workload's name, or the id of a job that belongs to none."""
    kind: str | None
    """What the workload is, in the scheduler's word."""
    queues: tuple[str, ...]
    """The queues of its jobs."""
    state: JobState
    """The liveliest state among its jobs."""
    jobs: int
    """How many jobs it has, counting each task of an array."""
    gpu_requested: int | None
    """The whole GPUs that its jobs ask for."""
    gpu_allocated: int | None
    """The whole GPUs that its jobs hold."""
    allocated: Amounts | None
    """All that its jobs hold."""
    nodes: tuple[str, ...]
    """The nodes that its jobs are placed on."""
    submitted_at: datetime | None
    """When its first job was submitted."""
    age_seconds: int | None
    """How long before the read that was."""
    gang_placed: int | None = None
    """For a gang that holds accelerators while some of its jobs find no node, how many have one."""
    gang_size: int | None = None
    """How many jobs that gang has."""
    ending_jobs: int = 0
    """How many of its jobs have been told to stop, as an evicted pod has, but still hold their resources."""


def _rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[TopJobRow]:
    """Lists workloads, those with most GPUs first. One is shown whole if any of its jobs passes the filters."""
    owners = {(job.group or job.id, job.group_kind) for job in select_jobs(snapshot, filters)}
    jobs = [job for job in snapshot.jobs or () if (job.group or job.id, job.group_kind) in owners]
    gangs = {
        (job.group or job.id, job.group_kind): (len(gang.placed), len(gang.placed) + len(gang.waiting))
        for gang in partial_gangs(snapshot, policy_for(snapshot))
        for job in gang.placed
    }
    rows = (
        TopJobRow(
            cluster=cluster,
            name=workload.name,
            kind=workload.kind,
            queues=workload.queues,
            state=workload.state,
            jobs=workload.jobs,
            gpu_requested=class_amount(workload.requested, "gpu"),
            gpu_allocated=class_amount(workload.held, "gpu"),
            allocated=workload.held,
            nodes=workload.nodes,
            submitted_at=workload.since,
            age_seconds=cells.seconds_between(workload.since, snapshot.observed_at),
            gang_placed=placed,
            gang_size=size,
            ending_jobs=workload.ending_jobs,
        )
        for workload in workloads(snapshot, jobs)
        for placed, size in [gangs.get((workload.id, workload.kind), (None, None))]
    )
    yield from sorted(
        rows, key=lambda row: (-(row.gpu_allocated or 0), -(row.gpu_requested or 0), natural_key(row.name))
    )


def _status(row: TopJobRow) -> cells.Toned:
    """It is one word, because scripts split this layout at spaces."""
    if row.gang_size:
        return cells.Toned(f"INCOMPLETE({row.gang_placed}/{row.gang_size})", "warn")
    if row.ending_jobs:
        return cells.Toned("ENDING" if row.ending_jobs == row.jobs else f"ENDING({row.ending_jobs}/{row.jobs})", "warn")
    return cells.Toned(row.state.upper(), cells.STATE_TONES[row.state])


def _nodes(row: TopJobRow) -> str:
    rest = len(row.nodes) - _NODES_SHOWN
    return ",".join([*row.nodes[:_NODES_SHOWN], *([f"+{rest}"] if rest > 0 else [])]) or "N/A"


_COLUMNS: list[Column[TopJobRow]] = [
    Column("name", "NAME", lambda row: cells.word(row.name)),
    Column("state", "STATUS", _status),
    Column("kind", "TRAINER", lambda row: (row.kind or cells.NONE).upper()),
    Column("age", "AGE", lambda row: cells.duration(row.age_seconds), lambda row: row.age_seconds),
    Column("gpu_requested", "GPU(Requested)", lambda row: cells.amount("gpu", row.gpu_requested)),
    Column("gpu_allocated", "GPU(Allocated)", lambda row: cells.amount("gpu", row.gpu_allocated)),
    Column("nodes", "NODE", _nodes),
    Column("namespace", "NAMESPACE", lambda row: ",".join(row.queues) or cells.NONE, lambda row: row.queues),
    CLUSTER,
    Column("jobs", "JOBS", lambda row: str(row.jobs), wide_only=True),
    Column("allocated", "ACCELERATORS", lambda row: cells.accelerators(row.allocated), wide_only=True),
]


TOP_JOB = Table(
    name="top job",
    title="Top job",
    help="GPUs requested and allocated by each workload.",
    examples=("top job --model gpu    only those that hold or ask for GPUs", "top job -n ml"),
    names_metavar="NAME",
    row_type=TopJobRow,
    rows_of=per_cluster(_rows),
    columns=_COLUMNS,
    identity=("name", "kind"),
    states=JOB_STATES,
    lists="jobs",
    complete=attrgetter("has_all_jobs"),
    layout=lambda context, rows, look: table_lines(_COLUMNS, rows, look, fit=False) if rows else [],
)
