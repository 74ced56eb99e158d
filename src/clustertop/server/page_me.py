"""`me` on the page. A server does not know who its reader is, so they say so in a form."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from clustertop.answers.declarations import Context, Table
from clustertop.answers.me.jobs import MY_JOBS
from clustertop.answers.me.limits import MY_LIMITS
from clustertop.answers.me.question import ME
from clustertop.answers.me.starts import MY_STARTS, Start
from clustertop.answers.me.viewer import left_out_warnings
from clustertop.answers.parameters import CLUSTER
from clustertop.server.api import Endpoint
from clustertop.server.page_tables import PageTable, first_rows
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.server.shown import BuiltTable

_MOST_ROWS = 200


class PageMe(Struct):
    jobs: PageTable
    starts: Sequence[Start]
    limits: PageTable
    warnings: list[str]


def _me(state: PublishedState, query: Query) -> PageMe:
    context = state.fleet.with_past(ME, ME.context(state.fleet.chosen_reports(query), query.typed, is_served=True))
    warnings = left_out_warnings(context)
    return PageMe(
        _table(MY_JOBS, context, warnings), MY_STARTS.rows(context), _table(MY_LIMITS, context, warnings), warnings
    )


def _table(part: Table[Any], context: Context, said_above: Sequence[str]) -> PageTable:
    rows = part.rows(context)
    table = first_rows(BuiltTable(part, context, rows), _MOST_ROWS)
    table.empty = None if rows else part.why_empty(context)
    table.warnings = [warning for warning in part.warnings(context) if warning not in said_above]
    table.footnotes = part.footnotes(context, rows)
    return table


PAGE_ME = Endpoint("/page/me", ME.about, (CLUSTER, *ME.parameters_in("page")), PageMe, _me)
