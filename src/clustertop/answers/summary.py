"""The summary: a row for each resource of each cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import get_args

from clustertop.analysis.summary import DEMAND_FIGURES, SummaryRow, summary_rows
from clustertop.answers.declarations import Context, Table, per_cluster
from clustertop.answers.headings import heading
from clustertop.answers.overview import MANY_CLUSTERS, overview_lines
from clustertop.answers.parameters import COMMON_FILTERS, QUEUE
from clustertop.model import NodeState, Report, Total
from clustertop.render import cells
from clustertop.render.cells import Cell, Tone, Toned
from clustertop.render.table import Column, Link
from clustertop.render.text import Look, table_lines


def _figure(name: str) -> Callable[[SummaryRow], Cell]:
    def cell(row: SummaryRow) -> Cell:
        value = getattr(row, name)
        if row.demand_only and name not in DEMAND_FIGURES:
            return Toned(cells.NONE, "dim")
        tone: Tone | None = "warn" if name in DEMAND_FIGURES else None
        return Toned(cells.amount(row.resource, value), tone if value else "dim")

    return cell


def _free(row: SummaryRow) -> Cell:
    if row.demand_only:
        return Toned(cells.NONE, "dim")
    text = cells.free(row.resource, Total(free=row.free, free_at_least=row.free_at_least))
    return Toned(text, "good" if row.free_at_least else "dim")


def _label(row: SummaryRow) -> str:
    return "  " + cells.resource_label(row.resource)


def _splits(rows: Sequence[SummaryRow]) -> bool:
    """Whether any row says more than total and free. Otherwise three columns would hold only question marks."""
    return any(row.allocatable is not None or row.waiting is not None for row in rows)


def _link(column: str, row: SummaryRow) -> Link | None:
    """Demand leads to the jobs that make it, and every other figure to the nodes that it is the sum of."""
    wanted = {"resource": row.resource}
    if column in DEMAND_FIGURES or row.demand_only:
        counted = {"waiting": "waiting", "waiting_on_limits": "limited", "resource": "waiting,limited"}.get(column)
        if counted is None or not getattr(row, column):
            return None
        return Link("jobs", {**wanted, "counted": counted}, keeps=(QUEUE.name,))
    only_free = {"free": "true"} if column == "free" and row.free else {}
    return Link("nodes", wanted | only_free, keeps=tuple(parameter.name for parameter in COMMON_FILTERS))


_UNLINKED: list[Column[SummaryRow]] = [
    Column("resource", "  RESOURCE", _label, shrink_to=22),
    Column("total", "TOTAL", _figure("total"), right=True),
    Column("allocatable", "ALLOCATABLE", _figure("allocatable"), right=True, wide_only=True),
    Column("allocated", "ALLOC", _figure("allocated"), right=True, needed=_splits),
    Column("unavailable", "UNAVAIL", _figure("unavailable"), right=True, needed=_splits),
    Column("free", "FREE", _free, right=True),
    Column(
        "restricted",
        "RESTR",
        _figure("restricted"),
        right=True,
        needed=lambda rows: any(r.restricted for r in rows),
    ),
    Column("waiting", "WAITING", _figure("waiting"), right=True, needed=_splits),
    Column(
        "waiting_on_limits",
        "LIMITED",
        _figure("waiting_on_limits"),
        right=True,
        needed=lambda rows: any(cells.adds_to_waiting(row.waiting_on_limits, row.waiting) for row in rows),
    ),
    Column("used", "USED", _figure("used"), right=True, wide_only=True),
    Column("free", "", lambda r: cells.bar(r.allocated, r.unavailable, r.free), terminal_only=True, drop_order=1),
]
_COLUMNS = [replace(column, link=partial(_link, column.key)) for column in _UNLINKED]


def summary_lines(reports: Sequence[Report], rows: Sequence[SummaryRow], look: Look, now: datetime) -> list[str]:
    """Each cluster gets a heading, a dead one too."""
    header, *lines = table_lines(_COLUMNS, rows, look)
    by_cluster: dict[str, list[str]] = {report.cluster: [] for report in reports}
    for row, line in zip(rows, lines, strict=True):
        by_cluster[row.cluster].append(line)
    text = [header] if rows else []
    for report in reports:
        tone = cells.STATE_TONES.get(report.status, "strong")
        text += [*look.wrap(heading(report, now), tone, indent="    "), *by_cluster[report.cluster]]
    return text


def _layout(context: Context, rows: Sequence[SummaryRow], look: Look) -> list[str]:
    reports = context.reports
    if context.sort:  # the layouts keep a cluster's rows together, so its first row decides its place
        places = {cluster: place for place, cluster in enumerate(dict.fromkeys(row.cluster for row in rows))}
        reports = sorted(reports, key=lambda report: places.get(report.cluster, len(places)))
    if len(reports) >= MANY_CLUSTERS and not look.wide:
        return overview_lines(reports, rows, look, context.now)
    return summary_lines(reports, rows, look, context.now)


SUMMARY = Table(
    name="the summary",
    title="Summary",
    help="A row for each resource of each cluster.",
    row_type=SummaryRow,
    rows_of=per_cluster(summary_rows),
    columns=_COLUMNS,
    identity=("resource",),
    searched=("resource",),
    states=get_args(NodeState),
    complete=attrgetter("has_all_nodes"),
    layout=_layout,
    layout_tells=("errors",),
)
