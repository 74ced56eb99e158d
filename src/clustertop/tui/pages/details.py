"""The text of the pages that are no table. Each function takes what it is about, then the fleet and a Look."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from glob import escape
from operator import attrgetter
from typing import Any

from msgspec import structs
from rich.text import Text

from clustertop.analysis.selection import NO_FILTERS
from clustertop.answers.declarations import Table
from clustertop.answers.headings import facts
from clustertop.answers.jobs import JOBS, job_rows
from clustertop.answers.node_details import NODE_DETAILS
from clustertop.answers.parameters import NAME, Typed
from clustertop.answers.questions import JOB, WHY
from clustertop.fleet.reading import Reading
from clustertop.model import Report, Snapshot
from clustertop.model.units import now
from clustertop.render import cells
from clustertop.render.freshness import age_warnings, worst_first
from clustertop.render.table import Column
from clustertop.render.text import Look
from clustertop.tui.rows.row_index import text_of
from clustertop.tui.styles import toned
from clustertop.tui.timeline import ShownFleet

_LABEL_WIDTH = 13
_AMOUNTS = "cpu", "memory", "gpu"


def snapshot_of(reports: Sequence[Report], cluster: str) -> Snapshot | None:
    return next((report.snapshot for report in reports if report.cluster == cluster), None)


def node(cluster: str, name: str, fleet: ShownFleet, look: Look) -> list[str]:
    context = fleet.with_past(NODE_DETAILS, NODE_DETAILS.context(fleet.reports(cluster), {NAME.name: [escape(name)]}))
    rows = [row for row in NODE_DETAILS.rows(context) if row.name == name]
    age, look = _age_of(cluster, fleet, look)
    warnings = [line for warning in NODE_DETAILS.warnings(context) for line in look.wrap(warning, "warn")]
    return [*age, *(NODE_DETAILS.lines(context, rows, look) or _gone(cluster, name, fleet, look)), *warnings]


def job(cluster: str, job_id: str, fleet: ShownFleet, look: Look) -> list[str | Text]:
    """Says all that `why` does, and then gives every column of the job table."""
    snapshot = snapshot_of(fleet.reports(), cluster)
    age, look = _age_of(cluster, fleet, _wrapping(look))
    found = tuple([job for job in snapshot.jobs or () if job.id == job_id]) if snapshot else ()
    if not (snapshot and found):
        return [*age, *_gone(cluster, job_id, fleet, look)]
    row = next(job_rows(cluster, structs.replace(snapshot, jobs=found), NO_FILTERS))
    lines = [*age, *WHY.layout(fleet.answer(WHY, {JOB.name: [job_id]}, [cluster]), look)]
    fields = fields_of(JOBS.columns, row) | {
        "NODES": ", ".join(row.nodes or ()),
        "TIME LIMIT": cells.duration(row.time_limit_seconds),
        "LABELS": ", ".join(f"{key}={value}" for key, value in row.labels.items()),
    }
    # An unknown amount stays, because it would read as none if it were left out.
    amounts = [column.header for column in JOBS.columns if column.key in _AMOUNTS]
    shown = {
        label: text
        for label, text in fields.items()
        if text not in ("", cells.NONE) and (text != cells.UNKNOWN or label in amounts)
    }
    return [*lines, "", *field_lines(shown, look)]


def fields_of(columns: Sequence[Column[Any]], row: Any) -> dict[str, str]:
    """Returns the uncut text of each of a row's cells, by its column's heading."""
    return {column.header: text_of((column.wide_cell or column.cell)(row)) for column in columns if column.header}


def field_lines(fields: Mapping[str, str], look: Look) -> list[Text]:
    indent = max([_LABEL_WIDTH, *(len(label) + 1 for label in fields)])
    lines: list[Text] = []
    for label, text in fields.items():
        first, *rest = textwrap.wrap(look.spell(text), max(1, look.width - indent), break_on_hyphens=False) or [""]
        lines += [toned(label.ljust(indent), "dim", look) + first, *(Text(" " * indent + line) for line in rest)]
    return lines


def row(table: Table[Any], typed: Typed, opened: Any, fleet: ShownFleet, look: Look) -> list[str | Text]:
    """Gives every column of a row, as it is at the moment on show."""
    context = fleet.with_past(table, table.context(fleet.reports(), typed))
    identity = attrgetter("cluster", *table.identity)
    found = next((row for row in table.rows(context) if identity(row) == identity(opened)), None)
    if found is None:
        return [*_gone(opened.cluster, "this row", fleet, look)]
    age, look = _age_of(opened.cluster, fleet, _wrapping(look))
    notes = [line for note in table.footnotes(context, [found]) for line in look.wrap(note, "dim")]
    return [*age, *field_lines(fields_of(table.given(context.parameters).columns, found), look), *notes]


def status(cluster: str | None, tries: Callable[[Reading], str] | None, fleet: ShownFleet, look: Look) -> list[str]:
    """Says how one cluster is, or how all of them are with the troubled ones first."""
    look = _wrapping(look)
    lines = [*look.wrap(fleet.history.error, "warn"), ""] if fleet.history.error else []
    tried = {reading.report.cluster: tries(reading) for reading in fleet.state.readings} if tries else {}
    for report in worst_first(fleet.reports(cluster)):
        snapshot, tone = report.snapshot, cells.STATE_TONES.get(report.status)
        lines += look.wrap(f"{report.cluster}: {report.status}", tone or "strong")
        warnings = snapshot.warnings if snapshot else ()
        last = tried.get(report.cluster) or f"tried at {cells.moment(report.attempted_at)}"
        sentences = [
            cells.Toned(report.error or "", tone),
            *(cells.Toned(f"warning: {warning.message}", "warn") for warning in warnings),
            cells.Toned(", ".join(facts(snapshot)) if snapshot else "", None),
            cells.Toned(f"as of {cells.moment(snapshot.observed_at)}" if snapshot else "", "dim"),
            cells.Toned(f"its address is {report.source}" if report.source and not fleet.moment else "", "dim"),
            cells.Toned("" if fleet.moment else last, "dim"),
        ]
        lines += [line for text, tone in sentences for line in look.wrap(f"  {text}", tone, indent="    ")]
        lines.append("")
    return lines[:-1] or ["No cluster has answered yet."]


def _age_of(cluster: str, fleet: ShownFleet, look: Look) -> tuple[list[str], Look]:
    """Says if a cluster's figures are old. The Look for them then has no colour, since green would say all is well."""
    lines = [line for text in age_warnings(fleet.reports(cluster), now()) for line in look.wrap(text, "warn")]
    return lines, replace(look, colour=not lines)


def _gone(cluster: str, name: str, fleet: ShownFleet, look: Look) -> list[str]:
    if snapshot_of(fleet.reports(), cluster) is None:
        return look.wrap(f"Nothing is known of {cluster}, or of {name}; Esc goes back.", "warn")
    lists = "did not then list" if fleet.moment else "no longer lists"
    return look.wrap(f"{cluster} {lists} {name}; Esc goes back.", "dim")


def _wrapping(look: Look) -> Look:
    return replace(look, wide=False)
