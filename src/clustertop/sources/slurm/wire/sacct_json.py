"""slurmdbd's jobs in JSON, from `sacct --json` or slurmrestd. Command lines, folders and comments are not decoded."""

from collections.abc import Sequence

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from clustertop.model import SourceError
from clustertop.sources.slurm.wire.sacct_rows import Row, Step
from clustertop.sources.slurm.wire.shapes import Exit, Number, Text, Words, as_exit_code, as_number, as_states
from clustertop.transport.decoding import decode_json

_NEVER = 2**32 - 2


class Tres(Struct):
    type: str = ""
    name: Text = None
    count: Number = None

    @property
    def label(self) -> str:
        return f"{self.type}/{self.name}" if self.name else self.type


class _CpuTime(Struct):
    seconds: Number = None
    microseconds: Number = None


class _Times(Struct):
    submission: Number = None
    eligible: Number = None
    start: Number = None
    end: Number = None
    elapsed: Number = None
    suspended: Number = None
    limit: Number = None
    total: _CpuTime = field(default_factory=_CpuTime)

    @property
    def cpu_seconds(self) -> float:
        return (as_number(self.total.seconds) or 0) + (as_number(self.total.microseconds) or 0) / 1e6


class _Readings(Struct):
    total: list[Tres] | None = None


class _StepTres(Struct):
    measured: _Readings = field(default_factory=_Readings, name="requested")
    """Slurm's name is misleading: this is sacct's TRESUsageIn."""


class _Step(Struct):
    time: _Times = field(default_factory=_Times)
    tres: _StepTres = field(default_factory=_StepTres)


class _JobTres(Struct):
    allocated: list[Tres] | None = None
    requested: list[Tres] | None = None


class _Array(Struct):
    job_id: Number = None
    task_id: Number = None
    task: Text = None


class _Het(Struct):
    job_id: Number = None
    job_offset: Number = None


class _State(Struct):
    current: Words = None


class _Reservation(Struct):
    name: str | int | None = None


class _Job(Struct):
    job_id: int
    time: _Times
    state: _State
    cluster: Text = None
    name: Text = None
    user: Text = None
    account: Text = None
    partition: Text = None
    qos: Text = None
    nodes: Text = None
    allocation_nodes: Number = None
    reservation: _Reservation = field(default_factory=_Reservation)
    array: _Array = field(default_factory=_Array)
    het: _Het = field(default_factory=_Het)
    exit_code: Exit | None = None
    tres: _JobTres = field(default_factory=_JobTres)
    steps: list[_Step] | None = None


def read_rows(jobs: Sequence[Raw]) -> tuple[list[Row], list[int]]:
    """Returns the jobs with their steps, and the places of the records that could not be read, from 1."""
    decoder, rows, unreadable = Decoder(_Job), [], []
    for place, raw in enumerate(jobs, 1):
        try:
            rows.append(_row(decode_json(raw, decoder, "a job")))
        except (SourceError, ValueError):
            unreadable.append(place)
    return rows, unreadable


def _row(job: _Job) -> Row:
    states, reservation = as_states(job.state.current), job.reservation.name
    return Row(
        id=_id(job),
        cluster=job.cluster or "",
        name=job.name or "",
        user=job.user or "",
        account=job.account or "",
        partition=job.partition or "",
        qos=job.qos or "",
        reservation=reservation if isinstance(reservation, str) else "",
        # A flag after the base state wins in sacct's text too.
        state=next((flag for flag in ("REQUEUED", "RESIZING", "REVOKED") if flag in states), "".join(states[:1])),
        exit_code=as_exit_code(job.exit_code),
        submit=_time(job.time.submission),
        eligible=_time(job.time.eligible),
        start=_time(job.time.start),
        end=_time(job.time.end),
        elapsed=as_number(job.time.elapsed),
        suspended=as_number(job.time.suspended),
        limit_minutes=as_number(job.time.limit),
        node_count=as_number(job.allocation_nodes),
        has_nodes=job.nodes != "None assigned" if job.nodes else bool(job.tres.allocated),
        requested_tres=_as_text(job.tres.requested),
        allocated_tres=_as_text(job.tres.allocated),
        cpu_seconds=job.time.cpu_seconds,
        steps=list(map(_step, job.steps or ())),
    )


def _time(value: Number) -> int | None:
    seconds = as_number(value)
    return seconds if seconds and seconds < _NEVER else None


def _id(job: _Job) -> str:
    if array := as_number(job.array.job_id):
        if job.array.task:
            return f"{array}_[{_task_ranges(job.array.task)}]"
        if (task := as_number(job.array.task_id)) is not None:
            return f"{array}_{task}"
    if leader := as_number(job.het.job_id):
        return f"{leader}+{as_number(job.het.job_offset) or 0}"
    return str(job.job_id)


def _task_ranges(tasks: str) -> str:
    """The database keeps an array's waiting tasks as a mask: `0x1A` is `1,3-4`."""
    if not tasks.startswith("0x"):
        return tasks
    found, first = [], 0
    for ones in f"{int(tasks, 16):b}"[::-1].split("0"):
        if ones:
            found.append(f"{first}-{first + len(ones) - 1}" if len(ones) > 1 else str(first))
        first += len(ones) + 1
    return ",".join(found)


def _as_text(entries: Sequence[Tres] | None) -> str | None:
    if entries is None:
        return None
    return ",".join(f"{tres.label}={amount}" for tres in entries if (amount := as_number(tres.count)))


def _step(step: _Step) -> Step:
    totals = {tres.label: as_number(tres.count) for tres in step.tres.measured.total or ()}
    return Step(
        is_script=False,  # Its times say so.
        start=_time(step.time.start),
        end=_time(step.time.end),
        cpu_seconds=step.time.cpu_seconds,
        memory=totals.get("mem"),
        gpu_percent=totals.get("gres/gpuutil"),
        gpu_memory=totals.get("gres/gpumem"),
    )
