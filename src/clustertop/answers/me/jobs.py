"""The person's jobs. Those that wait come first, with what `why` says of them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from msgspec import structs

from clustertop.analysis.fit.answer import StartForecast
from clustertop.analysis.plan.wording import once_ended
from clustertop.analysis.selection import Filters
from clustertop.analysis.when.wording import about
from clustertop.analysis.why.answer import Explanation
from clustertop.answers.declarations import Context, Table
from clustertop.answers.jobs import JOBS, JobRow, job_rows
from clustertop.answers.me.viewer import PARAMETERS, OwnCluster, left_out_warnings, not_current, own_clusters
from clustertop.answers.questions import WHY
from clustertop.answers.why import as_sentence
from clustertop.model import WAITING_STATES, Notice
from clustertop.render import cells
from clustertop.render.table import Column, Link, OnPage
from clustertop.text import some_of

_MINE = Filters(mine=True)


class MyJob(JobRow, frozen=True, kw_only=True, gc=False):
    """A row of `jobs`, with what `why` says of a job that waits. `why` explains only a cluster's first 20."""

    explanation: str | None = None
    """Why it waits, as a plain sentence."""
    rules: tuple[Notice, ...] = ()
    """The limits, reservations and other rules that hold it back, with their figures."""
    never: str | None = None
    """Why it can never start as written, if that is so."""
    planned_start_at: datetime | None = None
    """When it starts by [the plan](plan.md), which counts the jobs ahead."""
    forecast: StartForecast | None = None
    """When it probably starts. Null without a stored history, or with too little."""
    start: str | None = None
    """The best that is known of when it starts, in words."""


def _rows(context: Context) -> list[MyJob]:
    rows = [row for cluster in own_clusters(context) for row in _rows_of(cluster)]
    return sorted(rows, key=lambda row: row.state not in WAITING_STATES)


def _rows_of(cluster: OwnCluster) -> Iterator[MyJob]:
    explained = {job.id: job for job in WHY.answer(replace(cluster.context, filters=_MINE)).jobs}
    is_stale = cluster.context.reports[0].status == "stale"
    for listed in job_rows(cluster.name, cluster.snapshot, _MINE):
        if listed.state == "finished":
            continue
        row = MyJob(**structs.asdict(listed))
        if told := explained.get(row.id):
            row = structs.replace(row, explanation=told.explanation, rules=told.rules, never=told.never)
        if told and not is_stale:
            start = _start_text(told, cluster.snapshot.observed_at)
            row = structs.replace(row, planned_start_at=told.planned_start_at, forecast=told.forecast, start=start)
        yield row


def _start_text(job: Explanation, now: datetime) -> str | None:
    if job.never:
        return None
    if job.forecast:
        return job.forecast.message
    for time, source in (job.planned_start_at, "going by time limits"), (job.expected_start_at, "says the scheduler"):
        if time and time > now:
            return f"in {about((time - now).total_seconds())}, {source}"
    return once_ended(job.must_end_first) if job.must_end_first else None


def waiting_text(row: MyJob) -> str:
    """Why a job waits, and when it starts."""
    if row.never:
        return f"It can never start as written: {row.never}."
    if not row.explanation:
        return row.reason or row.reason_code or cells.UNKNOWN
    why = " ".join([row.explanation, *(f"{as_sentence(rule.message)}." for rule in row.rules)])
    if row.start:
        return f"{why} Start: {row.start}."
    return why if row.state == "held" else f"{why} No start time can be told."


def _news(row: MyJob) -> cells.Cell:
    if row.state in WAITING_STATES:
        return cells.Toned(waiting_text(row), "bad" if row.never else None)
    left = None if row.seconds_left is None else f"{cells.duration(row.seconds_left)} left"
    return ", ".join(filter(None, [f"on {some_of(row.nodes)}" if row.nodes else None, left])) or cells.NONE


_NEWS: Column[MyJob] = Column(
    "news",
    "WHERE, OR WHY",
    _news,
    lambda row: row.planned_start_at,
    shrink_to=18,
    page=OnPage(is_remark=True),
    link=lambda row: Link("job", {"id": row.id}) if row.state in WAITING_STATES else None,
)
_AS_IN_JOBS = "cluster", "id", "name", "state", "cpu", "gpu", "age"

MY_JOBS: Table[MyJob] = Table(
    name="jobs",
    title="Your jobs",
    help="Your jobs, with why they wait and when they start.",
    parameters=PARAMETERS,
    row_type=MyJob,
    rows_of=_rows,
    columns=[*(column for column in JOBS.columns if column.key in _AS_IN_JOBS), _NEWS],  # type: ignore[list-item]
    identity=JOBS.identity,
    searched=JOBS.searched,
    lists="jobs",
    complete=attrgetter("has_all_jobs"),
    unsure=not_current,
    warnings=left_out_warnings,
    when_empty="You have no jobs.",
)
