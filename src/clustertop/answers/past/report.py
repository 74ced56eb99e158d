"""`report`: the hours that each user, account, queue, model or label held in a period."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from clustertop.analysis.past.report import (
    GROUPINGS,
    LABEL_PREFIX,
    PeriodBefore,
    ReportRow,
    ResourceUse,
    grouping_of,
    report_rows,
    resource_uses,
    total_usage,
)
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import QUEUE, USER, Parameter, grouping
from clustertop.answers.past import report_wording as wording
from clustertop.answers.past.common import (
    PastDocument,
    PastStatus,
    PastTable,
    period_in,
    period_parameters,
    period_text,
    zone_in,
)
from clustertop.answers.past.report_page import Section, report_page
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.parsing.times import period_before, round_steps
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import Look, table_lines

USUAL_PERIOD = "30d"
_CHART_STEPS = 130


BY = Parameter(
    "by",
    "What to add up by: user, account, queue, model or label:KEY.",
    ("--by",),
    "WHAT",
    partial(grouping, GROUPINGS),
    default_help="user, or queue where jobs have none",
)


class ReportStatus(PastStatus, frozen=True):
    """A cluster's figures as a whole."""

    by: str = "user"
    """What its rows are added up by."""
    total: ReportRow | None = None
    """All its rows together. Null if nothing is known."""
    resources: Sequence[ResourceUse] = ()
    """How much of each class of resource was used or lost."""
    before: PeriodBefore | None = None
    """The period that the changes are reckoned from."""


class ReportDocument(PastDocument):
    clusters: Sequence[ReportStatus]
    """How much of the period is known for each cluster, and its figures as a whole."""
    rows: Sequence[ReportRow]
    """Those that held most come first."""


def _wanted(context: Context) -> WantedPast:
    period, zone, by = period_in(context, USUAL_PERIOD), zone_in(context), context.value(BY) or ""
    return WantedPast(
        period=period,
        steps=tuple(round_steps(period, _CHART_STEPS, zone)[1]),
        tallies=True,
        label=by.removeprefix(LABEL_PREFIX) if by.startswith(LABEL_PREFIX) else None,
        before=period_before(period, zone),
    )


def _sections(context: Context) -> list[Section]:
    present, sections = dict(context.snapshots()), []
    for past in context.past:
        by = grouping_of(past, context.value(BY))
        rows, total = report_rows(past, by, context.filters), total_usage(past, context.filters)
        sections.append(Section(past, by, rows, total, list(resource_uses(past, present.get(past.cluster)))))
    return sections


def shown_sections(context: Context, rows: Sequence[ReportRow]) -> Iterator[Section]:
    """The sections with their rows in the order that the user asked for."""
    for section in context.once(_sections):
        yield section._replace(rows=[row for row in rows if row.cluster == section.past.cluster])


def _document_fields(context: Context) -> Mapping[str, Any]:
    statuses = []
    for status, section in zip(REPORT.statuses(context), context.once(_sections), strict=True):
        earlier = section.past.before
        before = earlier and PeriodBefore(earlier.period.start, earlier.period.end, round(earlier.coverage, 6))
        figures: dict[str, Any] = {
            "by": section.by,
            "total": section.total,
            "resources": section.uses,
            "before": before,
        }
        statuses.append(ReportStatus(**structs.asdict(status), **figures))
    return {"clusters": statuses}


def _upper(columns: Sequence[Column[Any]]) -> list[Column[Any]]:
    return [replace(column, header=column.header.upper().replace("GIB", "GiB")) for column in columns]


def _layout(context: Context, rows: Sequence[ReportRow], look: Look) -> list[str]:
    if REPORT.knows_nothing(context):
        return []
    lines = look.wrap(period_text(period_in(context, USUAL_PERIOD), zone_in(context)))
    for past, by, own_rows, total, uses in shown_sections(context, rows):
        lines += ["", *look.wrap(past.cluster, "strong")]
        if total is None:
            lines.append("Nothing is known of this period.")
            continue
        if own_rows:
            last = structs.replace(total, name="(total)")
            lines += table_lines(
                [wording.name_column(by), *_upper(wording.figure_columns([total]))], [*own_rows, last], look
            )
        lines += _use_lines(uses, past, look)
        lines += look.wrap(" ".join(wording.basis_sentences(past, zone_in(context))), "dim")
    return lines


def _use_lines(uses: Sequence[ResourceUse], past: ClusterPast, look: Look) -> Iterator[str]:
    recorded = [use for use in uses if use.share_of_present is None and use.utilization is not None]
    if recorded:
        yield ""
        if part := wording.recorded_part(past):
            yield from look.wrap(f"{part}:")
        yield from table_lines(wording.use_columns(), recorded, look)
    for sentence in filter(None, (wording.use_sentence(use, past) for use in uses if use not in recorded)):
        yield from look.wrap(sentence)


def _page(context: Context, rows: Sequence[ReportRow]) -> str:
    filters = context.filters
    only = " in ".join(filter(None, (", ".join(filters.users), filters.queue and f"the queue {filters.queue}")))
    return report_page(list(shown_sections(context, rows)), period_in(context, USUAL_PERIOD), zone_in(context), only)


def _columns(by: str) -> list[Column[Any]]:
    """For the front ends that show plain columns. The command has one for each class that was held."""
    hours = [
        Column(f"{kind}_{figure}", header, partial(text, kind), right=True, drop_order=drop_order)
        for kind, figure, header, text, drop_order in (
            ("gpu", "hours", "GPU HOURS", wording.held_text, 0),
            ("gpu", "change", "GPU CHANGE", wording.change_text, 6),
            ("cpu", "change", "CPU CHANGE", wording.change_text, 5),
        )
    ]
    return [CLUSTER, wording.name_column(by), *hours[:2], *_upper(wording.figure_columns([])), hours[2]]


REPORT: PastTable[ReportRow] = PastTable(
    name="report",
    title="Report",
    help="Accelerator-hours and CPU-hours of a period, with jobs, failures, waits, utilisation and lost hours.\n\n"
    "What the history does not cover comes from the scheduler's accounting, so on Slurm it needs no set-up.",
    examples=(
        "report --during 'last month' --by account",
        "report --since 7d --by label:team -o csv > week.csv",
        "report --during 2026-11 -o html > november.html",
    ),
    parameters=(*period_parameters(USUAL_PERIOD), BY, USER, QUEUE),
    needs_past=_wanted,
    row_type=ReportRow,
    rows_of=lambda context: [row for section in context.once(_sections) for row in section.rows],
    columns=_columns("owner"),
    columns_for=lambda parameters: _columns(parameters.get(BY.name) or "owner"),
    lists="jobs",
    layout=_layout,
    page=_page,
    document_class=ReportDocument,
    document_fields=_document_fields,
)
