"""What the page's views of the past need besides tables: the series of the charts, and the report's sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from msgspec import Struct

from clustertop.analysis.past.report import ReportRow
from clustertop.analysis.past.series import by_class
from clustertop.answers.parameters import CLUSTER, SORT
from clustertop.answers.past import report_wording
from clustertop.answers.past.common import BACKFILL, backfill_would_help, share_text, zone_in
from clustertop.answers.past.history import HISTORY, accounting_notes, charted, class_title, means_text, points_of
from clustertop.answers.past.report import REPORT, shown_sections
from clustertop.answers.past.report_page import KeyFigure, Section, key_figures, section_warnings
from clustertop.model.period import Period
from clustertop.render import cells
from clustertop.render.table import Link, column_heads, usual_columns
from clustertop.server.api import Endpoint
from clustertop.server.page_cells import PageLayout
from clustertop.server.page_tables import PageTable, period_of, table_of
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.server.shown import BuiltTable

_COUNTED_AS = {"name": "jobs", "jobs": "jobs", "failed_jobs": "failed"}
"""The columns that lead to past jobs. Hours do not, because only a part of a run's hours may lie in the period."""


class ChartStep(Struct, array_like=True):
    """The means of one step, in cards, cores or GiB. Null is unknown, and is drawn as a gap."""

    start: float
    """In seconds since 1970."""
    seconds: float
    total: float | None
    allocated: float | None
    free: float | None
    waiting: float | None
    known: str
    """How much of the step the means rest on, in words."""
    coverage: float


class Chart(Struct):
    cluster: str
    resource: str
    title: str
    means: str
    steps: list[ChartStep]


class Charts(Struct, kw_only=True):
    period: tuple[datetime, datetime] | None
    step: str
    charts: list[Chart]
    empty: str | None
    warnings: Sequence[str]


class Uses(Struct):
    """How much of each class of resource was allocated, and how much was lost."""

    caption: str | None
    columns: list[str]
    rows: list[list[str]]


class ReportSection(Struct, kw_only=True):
    cluster: str
    warnings: Sequence[str]
    figures: Sequence[KeyFigure] = ()
    jobs_link: Link | None = None
    uses: Uses | None = None
    sentences: Sequence[str] = ()
    table: PageTable | None = None
    basis: str = ""


class PageReport(Struct, kw_only=True):
    period: tuple[datetime, datetime] | None
    sections: list[ReportSection]
    empty: str | None


def _charts(state: PublishedState, query: Query) -> Charts:
    built = state.table("history", query)
    context, charts = built.context, list(_charts_of(built))
    return Charts(
        period=period_of(built),
        step=cells.duration(HISTORY.document_fields(context)["step_seconds"]),
        charts=charts,
        empty=None if charts else HISTORY.why_empty(context),
        warnings=[*HISTORY.notes(context), *accounting_notes(built.rows)],
    )


def _charts_of(built: BuiltTable) -> Iterator[Chart]:
    for past in built.context.past:
        for kind, series in by_class([row for row in built.rows if row.cluster == past.cluster]).items():
            if charted(kind, built.context):
                points = points_of(series, zone_in(built.context))
                steps = [
                    ChartStep(row.at.timestamp(), row.seconds, *point[1:5], share_text(row.coverage), row.coverage)
                    for row, point in zip(series, points, strict=True)
                ]
                yield Chart(past.cluster, kind, class_title(kind), means_text(series, points), steps)


def _report(state: PublishedState, query: Query) -> PageReport:
    built = state.table("report", query)
    if REPORT.knows_nothing(built.context):
        return PageReport(period=period_of(built), sections=[], empty=REPORT.why_empty(built.context))
    sections = [_section(section, built) for section in shown_sections(built.context, built.rows)]
    return PageReport(period=period_of(built), sections=sections, empty=None)


def _section(section: Section, built: BuiltTable) -> ReportSection:
    past, total = section.past, section.total
    warnings = section_warnings(section) + ([BACKFILL] if backfill_would_help(past) else [])
    shown = ReportSection(cluster=past.cluster, warnings=warnings)
    if total is None:
        return shown
    shown.figures = list(key_figures(section, total))
    shown.jobs_link = _runs_link(past.period, "jobs") if total.jobs else None
    recorded = [use for use in section.uses if use.share_of_present is None and use.utilization is not None]
    if recorded:
        columns = usual_columns(report_wording.use_columns(), recorded)
        rows = [[str(column.cell(use)) for column in columns] for use in recorded]
        shown.uses = Uses(report_wording.recorded_part(past), [head.title for head in column_heads(columns)], rows)
    others = (report_wording.use_sentence(use, past) for use in section.uses if use not in recorded)
    shown.sentences = list(filter(None, others))
    shown.basis = " ".join(report_wording.basis_sentences(past, zone_in(built.context)))
    if section.rows:
        figures = [column for column in report_wording.figure_columns([total]) if not column.wide_only]
        linked = [
            replace(column, link=partial(_row_link, section, column.key)) if column.key in _COUNTED_AS else column
            for column in (report_wording.name_column(section.by), *figures)
        ]
        shown.table = table_of(built, PageLayout(REPORT.row_type, linked), section.rows, total=len(section.rows))
    return shown


def _row_link(section: Section, key: str, row: ReportRow) -> Link | None:
    """A label that is set but empty has a row of its own, which no filter can name."""
    if row.name == "" or not (row.failed_jobs if key == "failed_jobs" else row.jobs):
        return None
    return _runs_link(section.past.period, _COUNTED_AS[key], holder=f"{section.by}={row.name or ''}")


def _runs_link(period: Period, counted: str, **filters: str) -> Link:
    moments = {"since": period.start.isoformat(), "until": period.end.isoformat()}
    return Link("runs", {**moments, **filters, "counted": counted}, keeps=("user", "queue"))


def past_endpoints() -> list[Endpoint]:
    return [
        Endpoint("/page/charts", HISTORY.about, (CLUSTER, *HISTORY.parameters_in("page")), Charts, _charts),
        Endpoint("/page/report", REPORT.about, (CLUSTER, SORT, *REPORT.parameters_in("page")), PageReport, _report),
    ]
