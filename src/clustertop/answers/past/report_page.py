"""A report as one page, to be sent to somebody who has never heard of clustertop."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from clustertop.analysis.past.report import NEARLY_ALL, ReportRow, ResourceUse, change, classes_in, hours
from clustertop.analysis.past.series import by_class, history_rows
from clustertop.answers.past import report_wording as wording
from clustertop.answers.past.common import period_text, share_text, watched_share
from clustertop.answers.past.history import class_title, points_of
from clustertop.model.past import ClusterPast
from clustertop.model.period import Period
from clustertop.parsing.times import start_of_day
from clustertop.render import html
from clustertop.render.html import Markup, tag

_TERMS = (
    "A GPU-hour is one GPU held by a job for one hour, whether the job kept it busy or not, and a CPU-hour is the same "
    "for one core. A job that was stopped and ran again counts once for each run. A job failed if it ended with an "
    "error, ran out of time or memory, or lost its node. A wait lasts from when a job was ready to run until it "
    "started. ≥ marks a figure that may be higher, and ? one that is unknown. Made with clustertop."
)


class Section(NamedTuple):
    """One cluster's part of a report."""

    past: ClusterPast
    by: str
    rows: Sequence[ReportRow]
    total: ReportRow | None
    uses: Sequence[ResourceUse]


class KeyFigure(NamedTuple):
    title: str
    value: str
    note: str


def report_page(sections: Sequence[Section], period: Period, zone: ZoneInfo, only: str | None) -> str:
    """`only` says which jobs the report was narrowed to."""
    title = f"Cluster use: {_period_title(period, zone)}"
    parts = [tag("h1", title), tag("p", period_text(period, zone), class_="dim")]
    if only:
        parts.append(tag("p", f"Hours, jobs and waits are only those of {only}.", class_="warning"))
    parts += [part for section in sections for part in _section(section, zone)]
    return html.page(title, [*parts, tag("footer", _TERMS)])


def _period_title(period: Period, zone: ZoneInfo) -> str:
    first, after = period.start.astimezone(zone), period.end.astimezone(zone)
    is_whole_days = period == Period(start_of_day(first.date(), zone), start_of_day(after.date(), zone))
    last = (period.end - period.end.resolution).astimezone(zone)
    if is_whole_days and first.day == after.day == 1 and (first.year, first.month) == (last.year, last.month):
        return f"{first:%B %Y}"
    return " to ".join(dict.fromkeys(f"{day.day} {day:%B %Y}" for day in (first, last)))


def _section(section: Section, zone: ZoneInfo) -> Iterator[Markup]:
    past, total = section.past, section.total
    yield tag("h2", past.cluster)
    yield from (tag("p", warning, class_="warning") for warning in section_warnings(section))
    if total is None:
        return
    yield tag("div", *(html.figure(*figure) for figure in key_figures(section, total)), class_="figures")
    sentences = {use.resource: wording.use_sentence(use, past) for use in section.uses}
    for kind, series in by_class(list(history_rows(past))).items():
        if kind in sentences and any(row.allocated is not None for row in series):
            yield tag("h3", class_title(kind))
            yield tag("p", sentences[kind] or "")
            yield from html.charts(points_of(series, zone), class_title(kind))
    yield tag("h3", f"By {wording.grouping_name(section.by)}")
    yield _table(section, total)
    yield tag("p", " ".join(wording.basis_sentences(past, zone)), class_="dim")


def section_warnings(section: Section) -> list[str]:
    past = section.past
    warnings = list(filter(None, [past.error, *(warning.message for warning in past.warnings)]))
    if section.total is None:
        warnings.append("Nothing is known of this period.")
    elif past.coverage < NEARLY_ALL:
        warnings.append(
            f"The records cover {share_text(past.coverage)} of this period, so the true sums may be higher."
        )
    return warnings


def key_figures(section: Section, total: ReportRow) -> Iterator[KeyFigure]:
    kinds = classes_in([total.allocated_seconds])
    for kind in dict.fromkeys((kinds[0], "cpu")):
        has_change = change(total.allocated_seconds, total.previous_seconds, kind) is not None
        note = f"{wording.change_text(kind, total)} on the period before" if has_change else "held by jobs"
        yield KeyFigure(wording.hours_name(kind), wording.held_text(kind, total), note)
    use = next(use for use in section.uses if use.resource == kinds[0])
    watched = watched_share(section.past)
    if use.utilization is not None:
        note = f"of the {class_title(use.resource)}" + ("" if watched >= NEARLY_ALL else ", while recorded")
        yield KeyFigure("Allocated", share_text(use.utilization), note)
    elif use.share_of_present is not None:
        yield KeyFigure("Allocated", share_text(use.share_of_present), f"of today's {class_title(use.resource)}")
    yield KeyFigure("Jobs", wording.jobs_text(total), f"{wording.failed_text(total)} failed")
    if total.median_wait_seconds is not None:
        note = f"9 in 10 within about {wording.wait_text(total.p90_wait_seconds)}"
        yield KeyFigure("Median wait", wording.wait_text(total.median_wait_seconds), note)
    if use.broken_hours is not None and use.drained_hours is not None:
        lost = wording.hours_text(use.broken_hours + use.drained_hours)
        note = "to faults and drained nodes" + ("" if watched >= NEARLY_ALL else ", while recorded")
        yield KeyFigure(f"{wording.hours_name(use.resource)} lost", lost, note)


def _table(section: Section, total: ReportRow) -> Markup:
    columns = [column for column in wording.figure_columns([total]) if not column.wide_only]
    kind = classes_in([total.allocated_seconds])[0]
    most = max((hours(row.allocated_seconds, kind) or 0 for row in section.rows), default=0) or 1
    rows = [
        [
            wording.name_text(section.by, row),
            html.bar((hours(row.allocated_seconds, kind) or 0) / most),
            *(str(column.cell(row)) for column in columns),
        ]
        for row in section.rows
    ]
    name = wording.grouping_name(section.by)
    headings = [name.capitalize() if name == section.by else name, "", *(column.header for column in columns)]
    return html.table(headings, rows, ["Total", "", *(str(column.cell(total)) for column in columns)])
