"""The page's view of any table in the catalog: a screenful of finished cells, and what must be said beside them."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct, json

from clustertop.analysis.hidden import UNMATCHABLE
from clustertop.answers import catalog
from clustertop.answers.caveats import read_warnings
from clustertop.answers.declarations import Table
from clustertop.answers.parameters import SEARCH, Parameter
from clustertop.answers.past.common import PastTable
from clustertop.answers.usage import BY, USAGE, Holder, holders_of
from clustertop.render.data import as_csv
from clustertop.render.table import CLUSTER, Column
from clustertop.server.api import Endpoint, table_parameters
from clustertop.server.page_cells import DrawnCell, PageColumn, PageLayout
from clustertop.server.page_usage import holder_cells
from clustertop.server.published import PublishedState
from clustertop.server.query import LIMIT, OFFSET, Query
from clustertop.server.shown import BuiltTable
from clustertop.text import some_of

WIDE = Parameter("wide", "Every column, as with -o wide.", switch=True)


class PageRow(Struct):
    key: str
    """It stays the same from one read to the next, so that a refresh keeps the reader's focus."""
    cluster: str
    cells: list[DrawnCell]
    parts: Sequence["PageRow"] = ()
    """The rows that this one adds up. It opens into them if there are several."""


class PageTable(Struct, kw_only=True):
    columns: list[PageColumn]
    rows: list[PageRow]
    total: int
    offset: int = 0
    empty: str | None = None
    """What to say in place of the table, if it has no rows."""
    warnings: Sequence[str] = ()
    footnotes: Sequence[str] = ()
    period: tuple[datetime, datetime] | None = None
    """What a table of the past covers."""


class Download(Struct):
    """A file for the browser to save. A plain link could not send the token."""

    name: str
    media_type: str
    text: str


def page_table_endpoints() -> list[Endpoint]:
    endpoints = []
    for name, table in catalog.tables("page").items():
        parameters = table_parameters(table, "page")
        form = Parameter("form", "The kind of file.", choices=tuple(download_forms(table)), default="csv")
        endpoints += [
            Endpoint(f"/page/tables/{name}", table.about, [*parameters, WIDE], PageTable, partial(page_table, name)),
            Endpoint(f"/page/files/{name}", table.about, [*parameters, form], Download, partial(_file, name, form)),
        ]
    return endpoints


def download_forms(table: Table[Any]) -> list[str]:
    return ["csv", "html"] if table.page else ["csv"]


def _file(name: str, form: Parameter, state: PublishedState, query: Query) -> Download:
    """All the rows, as the command writes them with `-o csv` or `-o html`."""
    built = state.table(name, query)
    table, rows = built.table, built.found(query.value(SEARCH))
    if query.value(form) == "html" and table.page:
        return Download(f"{name}.html", "text/html", table.page(built.context, rows))
    return Download(f"{name}.csv", "text/csv", "".join(as_csv(table.row_type, rows)))


def page_table(name: str, state: PublishedState, query: Query) -> PageTable:
    offset, limit = query.value(OFFSET), query.value(LIMIT)
    built = state.table(name, query)
    table = built.table
    layout = PageLayout(table.row_type, _shown_columns(built, wide=query.value(WIDE)))
    if _is_by_holder(built, query):
        page = _folded_table(built, layout, offset, limit)
    else:
        rows, total = built.page(query.value(SEARCH), offset, limit)
        page = table_of(built, layout, rows, total=total)
    page.offset, page.empty, page.period = offset, None if page.total else _why_empty(built), period_of(built)
    page.warnings = table_warnings(built)
    page.footnotes = [note for note in table.footnotes(built.context, built.rows) if note not in page.warnings]
    return page


def _is_by_holder(built: BuiltTable, query: Query) -> bool:
    """A search or another order takes a holder's rows apart."""
    context = built.context
    return built.table.name == USAGE.name and context.value(BY) != "model" and not (context.sort or query.value(SEARCH))


def _folded_table(built: BuiltTable, layout: PageLayout, offset: int, limit: int) -> PageTable:
    """One row for each holder, so that a page never ends within one."""

    def folded(holder: Holder) -> PageRow:
        parts = [_row(built, layout, row) for row in holder.rows]
        key, cells = json.encode(holder.name).decode(), holder_cells(built, layout, holder)
        return PageRow(key, parts[0].cluster, cells, parts)

    items = [*holders_of(built.rows), *(row for row in built.rows if row.unexplained)]
    shown = items[offset : offset + limit]
    rows = [folded(item) if isinstance(item, Holder) else _row(built, layout, item) for item in shown]
    return PageTable(columns=layout.heads, rows=rows, total=len(items))


def table_warnings(built: BuiltTable) -> list[str]:
    """What the command says beside the rows. The page itself names the clusters that are down, stale or old."""
    table, context = built.table, built.context
    warnings = list(table.warnings(context))
    if unmatchable := sorted(table.unmatchable(context)):
        warnings.append(f"{some_of(unmatchable)}: {UNMATCHABLE.message}")
    if isinstance(table, PastTable):
        return warnings + table.notes(context)
    return warnings + read_warnings(context.reports, list(filter(None, [context.filters.queue])), needs_viewer=False)


def first_rows(built: BuiltTable, most: int) -> PageTable:
    layout = PageLayout(built.table.row_type, _shown_columns(built, wide=False))
    return table_of(built, layout, built.rows[:most], total=len(built.rows))


def table_of(built: BuiltTable, layout: PageLayout, rows: Sequence[Any], *, total: int) -> PageTable:
    return PageTable(columns=layout.heads, rows=[_row(built, layout, row) for row in rows], total=total)


def _row(built: BuiltTable, layout: PageLayout, row: Any) -> PageRow:
    return PageRow(_key(built, row), row.cluster, layout.cells(row))


def period_of(built: BuiltTable) -> tuple[datetime, datetime] | None:
    wanted = built.table.needs_past(built.context) if isinstance(built.table, PastTable) else None
    return (wanted.period.start, wanted.period.end) if wanted else None


def _shown_columns(built: BuiltTable, wide: bool) -> list[Column[Any]]:
    """They depend on all the rows, so that they stay in place while the reader searches and turns pages."""
    usual = {column.key for column in built.usual_columns}
    offered = [column for column in built.table.columns if wide or column.key in usual or column.page.is_usual]
    shown = [column for column in offered if column is not CLUSTER and not column.terminal_only]
    return [CLUSTER, *shown] if len(built.context.reports) > 1 else shown


def _key(built: BuiltTable, row: Struct) -> str:
    return json.encode([getattr(row, name) for name in ("cluster", *built.table.identity)]).decode()


def _why_empty(built: BuiltTable) -> str:
    table, reports = built.table, built.context.reports
    if isinstance(table, PastTable):
        return "Nothing matches this search." if built.rows else table.why_empty(built.context)
    if all(getattr(report.snapshot, table.lists, None) is None for report in reports):
        return f"The {table.lists} are not known."
    incomplete = table.incomplete(built.context)
    is_all_known = not incomplete and all(report.status == "ok" for report in reports)
    if built.rows:
        return "Nothing matches this search." if is_all_known else "Nothing matches this search, in what could be read."
    if incomplete and table.lack:
        return f"Nothing to show, but {some_of(incomplete)} {table.lack}."
    return table.why_empty(built.context) if is_all_known or incomplete else "Nothing to show, in what could be read."
