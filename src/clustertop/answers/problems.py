"""`nodes --problems`: a row for each thing that is wrong with a node."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from clustertop.analysis.past.changes import FLAPPING_HOURS, flapping
from clustertop.analysis.problems import (
    CAUSES,
    Cause,
    Problem,
    can_tell,
    installed,
    is_absent,
    lost_by_cause,
    problems,
    stuck_jobs,
)
from clustertop.analysis.selection import Filters, select_nodes
from clustertop.answers.declarations import Context, Table, Verdict
from clustertop.answers.nodes import NODES
from clustertop.answers.parameters import Parameter, some_choices
from clustertop.answers.waste import waste
from clustertop.model import Amounts, Node, Snapshot
from clustertop.model.keys import BYTES
from clustertop.model.past import WantedPast
from clustertop.model.period import Period
from clustertop.render import cells
from clustertop.render.data import cluster_statuses
from clustertop.render.table import CLUSTER, Column, Link, OnPage
from clustertop.render.text import Look, table_lines
from clustertop.text import some_of


class ProblemRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str
    """The node's name."""
    cause: Cause
    """The kind of problem."""
    resource: str | None
    """The resource whose figures show the problem. It is null if the node's state or its jobs show it."""
    detail: str
    """The problem in words."""
    since: datetime | None
    """When it began."""
    age_seconds: int | None
    """How long it had lasted when the cluster was read."""
    lost: Amounts
    """The accelerators that nobody can get because of it."""


_LOST_AS: Mapping[Cause, str] = {
    "unknown": "on nodes of unknown state",
    "unhealthy": "on unhealthy nodes",
    "stuck": "held by stuck jobs",
    "partial_gang": "held by partly placed gangs",
}
"""The words for the causes whose own names do not describe the cards."""

CAUSE = Parameter(
    "cause", "Only these problems, such as down,missing.", ("--cause",), "CAUSES", some_choices(CAUSES), many=True
)
CHECK = Parameter(
    "check",
    "Exit with 1 if there is a problem, 3 if unknown.",
    ("--check",),
    switch=True,
    front_ends=("command",),
)


def _all_is_well(context: Context, rows: Sequence[ProblemRow]) -> Verdict | None:
    if not context.value(CHECK):
        return None
    if rows:
        return "no"
    # A saved file is asked about its own moment, but a hub's figures are taken for the present.
    statuses = zip(context.reports, cluster_statuses(context.reports, context.now), strict=True)
    is_old = any(report.status == "stale" or (report.via and status.old) for report, status in statuses)
    # A name that matches no node is more likely a node that has vanished, or a slip, than good news.
    has_nodes = any(any(select_nodes(snapshot, context.filters)) for _, snapshot in context.snapshots())
    return "yes" if has_nodes and not is_old and not PROBLEMS.incomplete(context) else "unknown"


def _recent_events(context: Context) -> WantedPast:
    # A period lacks its end, and the read at this very moment may show the latest outage.
    period = Period(context.now - timedelta(hours=FLAPPING_HOURS), context.now + timedelta.resolution)
    return WantedPast(period=period, events=True, is_optional=True, asks_accounting=False)


def _all_rows(context: Context) -> Iterator[ProblemRow]:
    outages = {past.cluster: flapping(past.events) for past in context.past}
    causes = context.value(CAUSE) or CAUSES
    for cluster, snapshot in context.snapshots():
        rows = _rows(cluster, snapshot, context.filters, outages.get(cluster, {}))
        yield from (row for row in rows if row.cause in causes)


def _rows(cluster: str, snapshot: Snapshot, filters: Filters, outages: Mapping[str, int]) -> Iterator[ProblemRow]:
    stuck, nodes = stuck_jobs(snapshot), {node.name: node for node in select_nodes(snapshot, filters)}
    found = [
        (node, problem, _detail(node, problem))
        for node in nodes.values()
        for problem in problems(node, stuck.get(node.name, ()), outages.get(node.name, 0))
    ]
    found += [(nodes[name], problem, detail) for name, problem, detail in waste(snapshot) if name in nodes]
    for node, problem, detail in sorted(found, key=lambda entry: CAUSES.index(entry[1].cause)):
        since = None if problem.resource or problem.jobs or problem.outages else node.since
        yield ProblemRow(
            cluster=cluster,
            name=node.name,
            cause=problem.cause,
            resource=problem.resource,
            detail=detail,
            since=since,
            age_seconds=cells.seconds_between(since, snapshot.observed_at),
            lost=problem.lost,
        )


def _detail(node: Node, problem: Problem) -> str:
    if problem.outages:
        return f"went out of service {problem.outages} times in {FLAPPING_HOURS} hours"
    if problem.jobs:
        return some_of([f"{job.id} ({job.reason.code})" if job.reason else job.id for job in problem.jobs])
    if (key := problem.resource) is None:
        return node.reason.message if node.reason else node.native_state or "no reason given"
    ledger = node.resources[key]
    unit = "cores" if key == "cpu" else f"GiB of {key}" if key in BYTES else cells.short_key(key).removeprefix("other/")
    if problem.cause == "missing" and is_absent(node, key):
        return f"labelled with {unit}, but offers none"
    total, allocatable, allocated, free = (
        cells.amount(key, value) for value in (installed(node, key), ledger.allocatable, ledger.allocated, ledger.free)
    )
    return {
        "missing": f"only {allocatable} of {total} {unit}",
        "blocked": "idle, but nobody can get them",
        "stranded": f"only {free} {unit} left",
        "overcommitted": f"{allocated} held of {allocatable} {unit}",
    }[problem.cause]


def _has_no_start(row: ProblemRow) -> bool:
    return bool(row.resource) or row.cause in ("flapping", "partial_gang")


_COLUMNS: list[Column[ProblemRow]] = [
    CLUSTER,
    Column("name", "NAME", lambda row: row.name, link=lambda row: Link("node", {"name": row.name})),
    Column("cause", "PROBLEM", lambda row: cells.Toned(row.cause, cells.STATE_TONES.get(row.cause, "warn"))),
    Column(
        "age",
        "FOR",
        lambda row: cells.NONE if _has_no_start(row) else cells.duration(row.age_seconds),
        lambda row: row.age_seconds,
        right=True,
    ),
    Column(
        "lost",
        "LOST",
        lambda row: cells.accelerators(row.lost, short=True),
        lambda row: sum(amount or 0 for amount in row.lost.values()),
        wide_cell=lambda row: cells.accelerators(row.lost),
        shrink_to=14,
        page=OnPage(devices="lost"),
    ),
    Column(
        "since",
        "SINCE",
        lambda row: cells.NONE if _has_no_start(row) else cells.moment(row.since),
        wide_only=True,
        page=OnPage(is_usual=True),
    ),
    Column("detail", "DETAIL", lambda row: row.detail, shrink_to=20),
]


def losses(rows: Sequence[ProblemRow]) -> str:
    lost = lost_by_cause((row.cause, row.lost) for row in rows)
    causes = "; ".join(f"{cells.accelerators(amounts)} {_LOST_AS.get(cause, cause)}" for cause, amounts in lost.items())
    return f"Accelerators lost: {causes or 'none'}"


def _losses_in(context: Context, rows: Sequence[ProblemRow]) -> str:
    unseen = PROBLEMS.incomplete(context)
    if not rows and len(unseen) == len(context.reports):
        return f"Accelerators lost: {cells.UNKNOWN}"
    return losses(rows) + (f" (more may be lost in {some_of(unseen)})" if unseen else "")


def _layout(context: Context, rows: Sequence[ProblemRow], look: Look) -> list[str]:
    table = [*table_lines(_COLUMNS, rows, look), ""] if rows else []
    moves = [line for note in _moves(rows) for line in look.wrap(note)]
    return table + look.wrap(_losses_in(context, rows), "strong") + moves


def _moves(rows: Sequence[ProblemRow]) -> list[str]:
    """A column is too narrow for what to move."""
    return [f"On {row.cluster}: {row.detail}." for row in rows if row.cause == "fragmented"]


PROBLEMS: Table[ProblemRow] = Table(
    name="nodes --problems",
    title="Problems",
    help="A row for each thing that is wrong with a node, with the idle accelerators that nobody can get for it.",
    parameters=(*NODES.parameters, CAUSE, CHECK),
    verdict=_all_is_well,
    row_type=ProblemRow,
    needs_past=_recent_events,
    rows_of=_all_rows,
    columns=_COLUMNS,
    identity=("name", "cause", "resource"),
    searched=("name", "cause", "resource", "detail", "lost"),
    states=NODES.states,
    complete=can_tell,
    lack="did not list all nodes and what is held on them",
    when_empty="No problems.",
    footnotes=lambda context, rows: [_losses_in(context, rows), *_moves(rows)],
    layout=_layout,
)
