"""`jobs --since`: every run of a period, with what it used of what it held."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from clustertop.analysis.past.efficiency import BetterRequest, better_request, share, used_cpu
from clustertop.analysis.past.report import FAILURES, is_counted_in, names_of
from clustertop.analysis.past.tallies import waited_seconds
from clustertop.analysis.selection import NO_FILTERS, Filters, is_mine
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import (
    COMMON_FILTERS,
    COUNTED,
    HOLDER,
    HOLDERS,
    MINE,
    MINE_AS,
    RESOURCE,
    TIMEZONE,
    USER,
    some_choices,
)
from clustertop.answers.past.common import PastDocument, PastTable, period_in, period_parameters, share_text
from clustertop.model import Amounts, Job, JobState, Viewer
from clustertop.model.keys import class_amount, is_accelerator
from clustertop.model.past import ClusterPast, WantedPast, parts_lacking_use
from clustertop.model.period import Period
from clustertop.model.run import Run, RunOutcome
from clustertop.model.units import GIB, MIB, exact_size
from clustertop.parsing.times import parse_zone
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column, OnPage
from clustertop.text import natural_key, said_once

USUAL_PERIOD = "24h"
_STATES: dict[str, JobState] = {"waiting": "pending", "running": "running"}
_ENDINGS = "completed", *FAILURES, "cancelled", "preempted", "requeued", "unknown"
_WHO_IS_UNKNOWN = "it is unknown who you are there; pick jobs with --user or -n"
_USE_COMES_LATER = (
    "what the latest jobs used is not known yet. It comes from the scheduler's accounting about every 15 minutes; "
    "if it never does, the recorder's log says why"
)
_HOLDER = HOLDER._replace(help="Only the runs behind a row of report, such as account=chem.")
_COUNTED = COUNTED._replace(
    help="Only the runs behind a figure of report: jobs or failed.", parse=some_choices(("jobs", "failed"))
)


class RunRow(Struct, frozen=True, kw_only=True, gc=False):
    """One run of a job. `cpu`, `memory`, `gpu` and `accelerators` are what it held, or asked for if it never ran."""

    cluster: str
    id: str
    """The job's id. A job that ran again has a row for each run."""
    name: str | None
    """The job's name."""
    user: str | None
    """Who submitted it."""
    account: str | None
    """The account that it is charged to."""
    queue: str | None
    """Where it ran."""
    state: JobState
    """`pending`, `running` or `finished`, when it was last seen."""
    outcome: RunOutcome
    """How it ended, or `waiting` or `running`."""
    exit_code: int | None
    """As a shell gives it."""
    submitted_at: datetime | None
    """When it was submitted."""
    started_at: datetime | None
    """When it started."""
    ended_at: datetime | None
    """When it ended."""
    waited_seconds: float | None
    """How long it waited for its start, since it was eligible."""
    ran_seconds: float | None
    """How long it ran, without the time for which it was suspended."""
    time_limit_seconds: int | None
    """How long it might run."""
    node_count: int | None
    """On how many nodes."""
    cpu: int | None
    """The CPU, on all its nodes."""
    memory: int | None
    """The memory, on all its nodes."""
    gpu: int | None
    """The whole GPUs."""
    accelerators: Amounts | None
    """The accelerators of every kind."""
    cpu_use: float | None
    """How much of its CPU it kept busy on average, from 0 to 1."""
    peak_memory: int | None
    """The most memory that it used."""
    memory_use: float | None
    """`peak_memory` as a share of what it held."""
    gpu_use: float | None
    """How busy its GPUs were, from 0 to 1, where something measured that."""
    peak_gpu_memory: int | None
    """The most GPU memory that it used."""
    next_time: BetterRequest | None
    """A better request. Null if there is no reason to change it, or nothing to judge by."""
    labels: Mapping[str, str]
    """Its labels."""


class RunsDocument(PastDocument):
    rows: Sequence[RunRow]
    """In the order in which they were submitted."""


def _wanted(context: Context) -> WantedPast:
    filters = context.filters
    by, name = filters.holder or (None, None)
    users = tuple(filters.users) or ((name,) if by == "user" and name else ())
    period = period_in(context, USUAL_PERIOD)
    return WantedPast(period=period, runs=True, with_use=True, users=users, adds_present_jobs=not filters.counted)


def _viewer(context: Context, past: ClusterPast) -> Viewer | None:
    """Where jobs have no users, a user's name picks none of them, and that would look like an answer."""
    viewer = Viewer(user=user) if (user := context.value(MINE_AS)) else past.viewer
    return viewer if viewer and (viewer.queue or not past.runs or any(run.user for run in past.runs)) else None


def _is_picked(run: Run, filters: Filters, viewer: Viewer | None, period: Period) -> bool:
    state = _STATES.get(run.outcome, "finished")
    names = [run.id, *filter(None, (run.name, run.group, run.group and run.group.rpartition("/")[2], run.user))]
    queues = (run.queue,) if run.queue else ()
    return (
        filters.queue in (None, run.queue)
        and (not filters.users or run.user in filters.users)
        and (not filters.mine or is_mine(Job(id=run.id, state=state, user=run.user, queues=queues), viewer))
        and filters.wants_holder(run.user or run.queue, run.account, run.group)
        and (not filters.holder or filters.holder[1] in names_of(run, filters.holder[0]))
        and (not filters.counted or any(is_counted_in(figure, run, period) for figure in filters.counted))
        and filters.wants_amounts(run.held or run.requested or (), is_placed=bool(run.held))
        and filters.wants(names, run.outcome if run.outcome in filters.states else state, run.labels)
        and filters.wants_model([*(run.held or ()), *(run.requested or ())])
    )


def _rows(context: Context) -> Iterator[RunRow]:
    filters = context.filters
    for past in context.past:
        viewer = _viewer(context, past)
        runs = [run for run in past.runs if filters == NO_FILTERS or _is_picked(run, filters, viewer, past.period)]
        runs.sort(key=lambda run: (run.submitted_at or past.period.start, natural_key(run.id), run.run))
        yield from (_row(past, run) for run in runs)


def _row(past: ClusterPast, run: Run) -> RunRow:
    size = run.held if run.started_at else run.requested
    end = run.ended_at if run.has_ended else past.observed_at
    ran = max(0.0, (end - run.started_at).total_seconds() - run.suspended_seconds) if run.started_at and end else None
    cpu, memory = (None, None) if size is None else (size.get("cpu", 0), size.get("memory", 0))
    waited = waited_seconds(run)
    return RunRow(
        cluster=past.cluster,
        id=run.id,
        name=run.name,
        user=run.user,
        account=run.account,
        queue=run.queue,
        state=_STATES.get(run.outcome, "finished"),
        outcome=run.outcome,
        exit_code=run.exit_code,
        submitted_at=run.submitted_at,
        started_at=run.started_at,
        ended_at=run.ended_at,
        waited_seconds=None if waited is None else round(waited),
        ran_seconds=None if ran is None else round(ran),
        time_limit_seconds=run.time_limit_seconds,
        node_count=run.node_count,
        cpu=cpu,
        memory=memory,
        gpu=class_amount(size, "gpu"),
        accelerators=None if size is None else {key: amount for key, amount in size.items() if is_accelerator(key)},
        cpu_use=share(used_cpu(run, ran), cpu),
        peak_memory=run.peak_memory_bytes,
        memory_use=share(run.peak_memory_bytes, memory),
        gpu_use=run.gpu_use,
        peak_gpu_memory=run.peak_gpu_memory_bytes,
        next_time=better_request(run, ran),
        labels=run.labels,
    )


def _warnings(context: Context) -> list[str]:
    unsure = [(cluster, _WHO_IS_UNKNOWN) for cluster in RUNS.unsure(context)]
    late = [(past.cluster, _USE_COMES_LATER) for past in context.past if parts_lacking_use(past.runs, past.unaccounted)]
    return said_once([*unsure, *late])


def _size(size: int | None) -> str:
    if size is None:
        return cells.UNKNOWN
    return f"{size // MIB}M" if size < GIB else f"{cells.amount('memory', size)}G"


def _of(row: RunRow, used: str, held: str, use: float | None) -> cells.Cell:
    """A run that never started held nothing, and its request must not pass for what it used."""
    if row.started_at is None:
        return cells.Toned(held if held == cells.NONE else f"(asked {held})", "dim")
    return cells.Toned(f"{used}/{held}", "warn" if use is not None and use < 0.25 else None)


def _cpu(row: RunRow) -> cells.Cell:
    used = cells.UNKNOWN if row.cpu_use is None else f"{row.cpu_use * (row.cpu or 0) / 1000:.1f}"
    return _of(row, used, cells.amount("cpu", row.cpu), row.cpu_use)


def _memory(row: RunRow) -> cells.Cell:
    return _of(row, _size(row.peak_memory), _size(row.memory) if row.memory != 0 else cells.NONE, row.memory_use)


def _next_time(row: RunRow) -> str:
    if (better := row.next_time) is None:
        return ""
    flags = {
        "--cpu": better.cpu and cells.amount("cpu", better.cpu),
        "--mem": better.memory and "{}{}".format(*exact_size(better.memory)),
        "--time": (seconds := better.time_limit_seconds)
        and (f"{seconds // 3600}h" if seconds % 3600 == 0 else f"{(seconds + 59) // 60}m"),
    }
    return " ".join(f"{flag} {value}" for flag, value in flags.items() if value)


def _outcome(row: RunRow) -> cells.Cell:
    if row.outcome == "unknown":
        return cells.Toned("ended", "dim")
    return cells.Toned(row.outcome, "bad" if row.outcome in FAILURES else cells.STATE_TONES.get(row.state))


def _columns(zone: ZoneInfo) -> list[Column[Any]]:
    def time(field: str, header: str, **options: Any) -> Column[RunRow]:
        def cell(row: RunRow) -> str:
            moment = getattr(row, field)
            return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}" if moment else cells.NONE

        return Column(field, header, cell, **options)

    def length(field: str, header: str, **options: Any) -> Column[RunRow]:
        def cell(row: RunRow) -> str:
            return cells.duration(getattr(row, field)) if row.started_at else cells.NONE

        return Column(field, header, cell, right=True, **options)

    def text(field: str, **options: Any) -> Column[RunRow]:
        def needed(rows: Sequence[RunRow]) -> bool:
            return any(getattr(row, field) and getattr(row, field) not in row.id.split("/") for row in rows)

        return Column(field, field.upper(), lambda row: getattr(row, field) or cells.NONE, needed=needed, **options)

    return [
        CLUSTER,
        Column("id", "ID", lambda row: row.id),
        text("name", shrink_to=10, drop_order=4),
        text("user", drop_order=5),
        text("queue", wide_only=True),
        text("account", wide_only=True),
        Column("outcome", "OUTCOME", _outcome),
        time("started_at", "STARTED", drop_order=1),
        time("ended_at", "ENDED", wide_only=True),
        length("waited_seconds", "WAITED", drop_order=2),
        length("ran_seconds", "RAN", drop_order=7),
        Column("cpu_use", "CPU USED", _cpu, right=True, drop_order=8),
        Column("memory_use", "PEAK MEMORY", _memory, right=True),
        Column(
            "gpu",
            "ACCELERATORS",
            lambda row: cells.accelerators(row.accelerators, short=True),
            wide_cell=lambda row: cells.accelerators(row.accelerators),
            needed=lambda rows: any(row.accelerators for row in rows),
            shrink_to=12,
            drop_order=3,
            page=OnPage(devices="accelerators"),
        ),
        Column(
            "gpu_use",
            "GPU USE",
            lambda row: share_text(row.gpu_use) if row.accelerators and row.started_at else cells.NONE,
            right=True,
            needed=lambda rows: any(row.gpu_use is not None for row in rows),
            drop_order=6,
        ),
        Column(
            "next_time",
            "NEXT TIME",
            _next_time,
            _next_time,
            needed=lambda rows: any(row.next_time for row in rows),
            drop_order=9,
        ),
    ]


RUNS: PastTable[RunRow] = PastTable(
    name="jobs --since",
    title="Past jobs",
    help="Every run of a period, finished ones too, with what it used of what it held and what to ask for next time.",
    parameters=(
        *period_parameters(USUAL_PERIOD),
        MINE,
        MINE_AS,
        USER,
        *HOLDERS,
        _HOLDER,
        _COUNTED,
        RESOURCE,
        *COMMON_FILTERS,
    ),
    needs_past=_wanted,
    row_type=RunRow,
    rows_of=_rows,
    columns=_columns(ZoneInfo("UTC")),
    columns_for=lambda parameters: _columns(parse_zone(parameters.get(TIMEZONE.name))),
    identity=("id", "submitted_at", "started_at"),
    searched=("id", "name", "user", "account", "queue", "outcome", "accelerators"),
    states=("pending", "running", "finished", *_ENDINGS),
    lists="jobs",
    unsure=lambda context: [
        past.cluster for past in context.past if context.filters.mine and not _viewer(context, past)
    ],
    warnings=_warnings,
    document_class=RunsDocument,
)
