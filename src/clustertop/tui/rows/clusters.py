"""The summary as a flat table. Where the command prints a heading for each cluster, it has two more columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import structs

from clustertop.analysis.summary import SummaryRow
from clustertop.answers.declarations import Context, Table
from clustertop.model import Status, Total
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column

_DROP_ORDER = {"unavailable": 2, "allocated": 3, "total": 4}
"""The two further columns leave too little room on a narrow terminal. What is free and what waits stay."""
_STATUS = Column[Any](
    "status",
    "STATUS",
    lambda row: cells.state(row.status),
    needed=lambda rows: any(row.status != "ok" for row in rows),
)


class ClusterRow(SummaryRow, frozen=True, kw_only=True):
    status: Status


def with_every_cluster(summary: Table[Any]) -> Table[Any]:
    """A cluster that gave no figures at all still gets a row, of unknowns, so that it never seems to be gone."""

    def rows_of(context: Context) -> Iterator[ClusterRow]:
        for report in context.reports:
            for row in summary.rows_of(replace(context, reports=[report])):
                yield ClusterRow(**structs.asdict(row), status=report.status)
            if not (report.snapshot and report.snapshot.totals):
                yield ClusterRow(
                    **structs.asdict(Total()),
                    cluster=report.cluster,
                    resource=cells.UNKNOWN,
                    demand_only=False,
                    waiting=None,
                    waiting_on_limits=None,
                    status=report.status,
                )

    resource, *figures = summary.columns
    unindented = replace(resource, header="RESOURCE", cell=lambda row: cells.resource_label(row.resource), shrink_to=20)
    figures = [replace(column, drop_order=_DROP_ORDER.get(column.key, column.drop_order)) for column in figures]
    columns = [replace(CLUSTER, needed=None), unindented, _STATUS, *figures]
    return replace(summary, row_type=ClusterRow, rows_of=rows_of, columns=columns)
