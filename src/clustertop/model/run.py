"""One run of a job, as the scheduler's accounting or a snapshot tells it, and all the runs of a period."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from clustertop.model.amounts import Amounts, add_amounts
from clustertop.model.job import WAITING_STATES, Ending, Job
from clustertop.model.notice import Notice

RunOutcome = Literal["waiting", "running"] | Ending
"""A run that is suspended is `running`, and one that is held is `waiting`."""


class RunKey(NamedTuple):
    """Names a run in its cluster for good. It is the same from a snapshot as from the accounting."""

    id: str
    submitted_at: datetime | None
    run: int


class Run(Struct, frozen=True, gc=False, kw_only=True):
    """A job from its submission, or from its return to the queue, until it ends or goes back there."""

    id: str
    """The job's id, as a snapshot has it."""
    run: int = 0
    """How many earlier runs share this id and submit time. It is 0 where a requeue sets a new submit time."""
    count: int = 1
    """The number of array tasks that it stands for. Only tasks that have not started share a record."""
    name: str | None = None
    """The job's name."""
    user: str | None = None
    """Who submitted it."""
    account: str | None = None
    """The account that it is charged to."""
    group: str | None = None
    """The array or workload that it belongs to."""
    queue: str | None = None
    """Where it ran. Of a job that waited in several queues, the first."""
    qos: str | None = None
    """Its Slurm QOS, or its Kubernetes priority class."""
    labels: Mapping[str, str] = {}
    """Its labels."""
    submitted_at: datetime | None = None
    """When it was submitted."""
    eligible_at: datetime | None = None
    """Since when nothing held it. Null if that is not known, or if it was held throughout."""
    started_at: datetime | None = None
    """Null if it has not started, as when it was cancelled while it waited."""
    ended_at: datetime | None = None
    """Null if it has not ended, or if the scheduler lost its end."""
    expected_start_at: datetime | None = None
    """When the scheduler expected it to start."""
    outcome: RunOutcome
    """How it ended, or `waiting` or `running`."""
    native_state: str | None = None
    """The scheduler's own word for that."""
    exit_code: int | None = None
    """As a shell gives it, so 128 plus the signal if one killed it."""
    time_limit_seconds: int | None = None
    """How long it might run."""
    suspended_seconds: int = 0
    """For how much of the time between its start and its end it was suspended. That time does not count as held."""
    requested: Amounts | None = None
    """What one task asked for, on all its nodes."""
    held: Amounts | None = None
    """What it held on all its nodes. It is empty if it has not started."""
    node_count: int | None = None
    """How many nodes it held, or asked for if it has not started."""
    cpu_seconds: float | None = None
    """The CPU time that it used."""
    peak_memory_bytes: int | None = None
    """The most memory that it used, on all its nodes. Of several tasks it adds up their peaks, so it errs high."""
    gpu_use: float | None = None
    """How busy its GPUs were, from 0 to 1. Slurm keeps only the highest sample, so there the mean is lower."""
    peak_gpu_memory_bytes: int | None = None
    """The most GPU memory that it used."""

    @property
    def key(self) -> RunKey:
        return RunKey(lasting_id(self.id), self.submitted_at, self.run)

    @property
    def has_ended(self) -> bool:
        return self.outcome not in ("waiting", "running")

    def overlaps(self, since: datetime, until: datetime) -> bool:
        """Whether it waited or ran in a period. A run whose end was lost counts only where it began."""
        first = self.submitted_at or self.started_at or self.ended_at
        last = self.ended_at or ((self.started_at or first) if self.has_ended else None)
        return (first is None or first < until) and (last is None or last >= since)

    def held_seconds(self, since: datetime, until: datetime) -> float:
        """For how long it held its resources in a period. `until` must not be later than the time at which it was read.

        A scheduler records how long a job was suspended, but not when, so that time is spread over the whole run.
        """
        if self.started_at is None or (self.has_ended and self.ended_at is None):
            return 0.0
        end = self.ended_at or until
        seconds = max(0.0, (min(end, until) - max(self.started_at, since)).total_seconds())
        if not (seconds and self.suspended_seconds):
            return seconds
        return seconds * max(0.0, 1 - self.suspended_seconds / (end - self.started_at).total_seconds())


class RunPeriod(Struct, frozen=True, kw_only=True):
    """All the runs that a scheduler's accounting has of those that waited or ran at some time in a period.

    Each run is whole, so it may begin before the period and end after it, and then it is in the next period too.
    """

    since: datetime
    """The start of the period. It is later than was asked if the accounting does not reach back so far."""
    until: datetime
    """The end of the period, which is not part of it. It is never after `observed_at`."""
    observed_at: datetime
    """When the accounting said this. It is the time at which a run that has not ended was still waiting or running."""
    origin: str
    """What was read, such as `sacct`."""
    runs: tuple[Run, ...]
    """No two have the same key."""
    shows_all_users: bool | None = True
    """False if the site hides other users' jobs from the reader, and null if that cannot be told."""
    warnings: tuple[Notice, ...] = ()
    """What is missing from these runs."""


def lasting_id(job_id: str) -> str:
    """The tasks of an array that still wait share a record whose id shrinks as they start: `8_[5-10]` is `8_[]`."""
    array, bracket, _ = job_id.partition("_[")
    return f"{array}_[]" if bracket else job_id


def key_of(job: Job) -> RunKey:
    """A job that was resized is another run from then on, which counts as submitted and started at that time."""
    if job.accounting is None:
        return RunKey(lasting_id(job.id), job.submitted_at, 0)
    return RunKey(lasting_id(job.id), job.accounting.resized_at or job.submitted_at, job.accounting.run)


def run_of(job: Job) -> Run:
    """The present run of a snapshot's job. A snapshot has no use over time, and a finished job holds nothing in it."""
    waits = job.state in WAITING_STATES
    outcome: RunOutcome = "waiting" if waits else "running"
    if job.state == "finished":
        outcome = job.ending or "unknown"
    key, resized_at = key_of(job), job.accounting.resized_at if job.accounting else None
    started_at = None if waits else resized_at or job.started_at
    return Run(
        id=job.id,
        run=key.run,
        count=job.count,
        name=job.name,
        user=job.user,
        account=job.account,
        group=job.group,
        queue=job.queues[0] if job.queues else None,
        qos=job.qos,
        labels=job.labels,
        submitted_at=key.submitted_at,
        eligible_at=job.queueing.eligible_at if job.queueing else None,
        started_at=started_at,
        ended_at=job.ended_at,
        expected_start_at=job.expected_start_at,
        outcome=outcome,
        native_state=job.native_state,
        exit_code=job.exit_code,
        time_limit_seconds=job.time_limit_seconds,
        requested=job.requested,
        held=_held(job),
        node_count=len({allocation.node for allocation in job.allocations or ()}) or _nodes_asked(job),
    )


def _held(job: Job) -> Amounts | None:
    if job.state in WAITING_STATES:
        return {}
    if job.state == "finished":
        return None if job.started_at else {}
    if job.allocations is None:
        return None
    held: dict[str, int | None] = {}
    for allocation in job.allocations:
        add_amounts(held, allocation.resources)
    return held


def _nodes_asked(job: Job) -> int | None:
    return sum(chunk.nodes for chunk in job.chunks) if job.chunks else None
