"""The clusters as readers may see them, and the tables that a query makes of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from clustertop.answers.catalog import tables
from clustertop.answers.declarations import Context, Declaration, Table
from clustertop.answers.idle import WINDOW
from clustertop.answers.parameters import CLUSTER, SORT
from clustertop.answers.search import Search
from clustertop.fleet.naming import UnknownClusterError, select_names
from clustertop.measurements.keeper import MeasuredSnapshot, as_measured
from clustertop.model import ConfigError, Report
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.render import cells
from clustertop.render.table import Column, usual_columns
from clustertop.server.query import Query
from clustertop.server.replies import ApiError
from clustertop.text import split_commas


@dataclass(frozen=True, kw_only=True)
class ShownFleet:
    reports: Sequence[Report] = ()
    measured: Mapping[str, MeasuredSnapshot] = field(default_factory=dict)
    """The latest measurements of each cluster that has a Prometheus."""
    window: int = DEFAULT_WINDOW
    """The seconds that all measurements cover."""
    problem: str | None = None
    """Why there are no clusters to show."""
    next_tries: Mapping[str, datetime | None] = field(default_factory=dict)
    """When each cluster whose read failed is tried again."""
    past_of: Callable[[WantedPast, Context], Sequence[ClusterPast]] = lambda wanted, context: ()
    """Gives the past of a context's clusters, as readers may see it."""

    def with_past(self, declared: Declaration, context: Context) -> Context:
        wanted = declared.needs_past(context)
        if wanted:
            return replace(context, past=self.past_of(wanted, context))
        return replace(context, stored_past=lambda late, reports: self.past_of(late, replace(context, reports=reports)))

    def chosen_reports(self, query: Query) -> list[Report]:
        if self.problem:
            raise ApiError(503, "no_clusters", self.problem)
        names = [report.cluster for report in self.reports]
        patterns: list[str] = []
        for text in query.value(CLUSTER):
            patterns += [text] if text in names else split_commas([text])  # A cluster's own name may have a comma.
        try:
            chosen = set(select_names(names, patterns))
        except UnknownClusterError as error:
            raise ApiError(404, "not_found", str(error)) from None
        return [report for report in self.reports if report.cluster in chosen]


@dataclass(frozen=True)
class BuiltTable:
    """A table's rows after filtering and sorting, but before searching and paging."""

    table: Table[Any]
    context: Context
    rows: Sequence[Any]

    def found(self, typed: str | None) -> Sequence[Any]:
        return self.page(typed, 0, len(self.rows))[0]

    def page(self, typed: str | None, offset: int, limit: int) -> tuple[Sequence[Any], int]:
        """Some of the rows that a search finds, and how many it finds in all."""
        search = Search.parse(typed or "")
        positions = search.pick(self._search_texts) if search else range(len(self.rows))
        return [self.rows[position] for position in positions[offset : offset + limit]], len(positions)

    @cached_property
    def usual_columns(self) -> list[Column[Any]]:
        """The columns that the command would show for the whole fleet, or for any one of its clusters."""
        by_cluster = defaultdict[str, list[Any]](list)
        for row in self.rows:
            by_cluster[row.cluster].append(row)
        columns = self.table.columns
        keys = {column.key for rows in (self.rows, *by_cluster.values()) for column in usual_columns(columns, rows)}
        return [column for column in columns if column.key in keys]

    @cached_property
    def _search_texts(self) -> list[str]:
        return self.table.search_texts(self.rows)


def build_table(fleet: ShownFleet, name: str, query: Query) -> BuiltTable:
    table = tables()[name]
    context = _context(table, fleet, query)
    if table.needs_finished_jobs(context) or ("finished" in context.filters.states and not table.needs_past(context)):
        raise ConfigError("serve keeps no finished jobs; use `clustertop jobs --all` on the scheduler itself")
    context = fleet.with_past(table, context)
    return BuiltTable(table.given(context.parameters), context, table.rows(context))


def _context(table: Table[Any], fleet: ShownFleet, query: Query) -> Context:
    reports, sort = fleet.chosen_reports(query), query.value(SORT)
    if table.measured_over is None:
        return table.context(reports, query.typed, sort=sort)
    reports, measurements = as_measured(reports, fleet.measured)
    typed = {WINDOW.name: [f"{fleet.window}s"], **query.typed}
    context = table.context(reports, typed, sort=sort, measurements=measurements)
    if table.measured_over(context) != fleet.window:
        raise ConfigError(
            f"this server measures over {cells.duration(fleet.window)}, and a reader never causes a query; "
            f"leave out `{WINDOW.name}`, or start serve with another --idle-for"
        )
    return context
