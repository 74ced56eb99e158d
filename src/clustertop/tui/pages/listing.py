"""Which rows a table page lists, and what must be said beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from clustertop.analysis.hidden import UNMATCHABLE
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import Typed
from clustertop.render.table import Column, Link
from clustertop.text import some_of
from clustertop.tui.advice import with_filters
from clustertop.tui.pages.base import Page, Shared


@dataclass(frozen=True, eq=False)
class Listing:
    """A table of the catalog as a tab shows it, or the part of it that lies behind a row of another table."""

    title: str
    table: Table[Any]
    open: Callable[[Shared, Any, Link | None, Typed], Page | None]
    """Makes the page behind a row's link, if there is one. It also gets the parameters of the row's table."""
    describe: Callable[[Shared, Any], Page | None]
    cluster: str | None = None
    """If it is set, only this cluster's rows are listed."""
    fixed: Typed = field(default_factory=dict)
    """The parameters that define this part of the table, which the user cannot clear."""
    by_cluster: bool = False
    """Whether a cluster's rows and their order depend on no other cluster, so they can be kept while others change."""
    first_figure: str | None = None
    """The key of the column that Enter opens at first, where that is not the first with a link."""
    when_empty: str | None = None
    """What no rows mean while the user has set no filter of their own."""
    share_of_page: int = 1
    """Its rows take at most one in so many lines of the page."""


def targets_of(columns: Sequence[Column[Any]], row: Any) -> list[Column[Any]]:
    """The columns whose cells in this row lead somewhere. Of those that lead to one place, it gives the first."""
    links = [column.link(row) if column.link else None for column in columns]
    return [columns[position] for position, link in enumerate(links) if link and links.index(link) == position]


@dataclass(frozen=True)
class Notes:
    """What the catalog says beside a table's rows. Finding it out can be slow, so it is done with the rows."""

    incomplete: Sequence[str] = ()
    """The clusters whose rows may be missing."""
    why_empty: Sequence[str] = ()
    remarks: Sequence[str] = ()
    """The table's warnings, and then its footnotes."""

    @property
    def beside_rows(self) -> list[str]:
        doubt = [f"Rows may be missing for {some_of(self.incomplete)}"] if self.incomplete else []
        return [*doubt, *self.remarks]


def notes_of(table: Table[Any], context: Context, rows: Sequence[Any]) -> Notes:
    incomplete, warnings = table.incomplete(context), table.warnings(context)
    if unmatchable := table.unmatchable(context):
        warnings = [*warnings, f"{some_of(sorted(unmatchable))}: {UNMATCHABLE.message}"]
    why_empty = [table.why_empty(context)]
    if context.filters.mine and any(snapshot.viewer is None for _, snapshot in context.snapshots()):
        why_empty.append("A list of your own needs a cluster that can say who you are.")
    elif incomplete and table.lack and not (warnings or context.filters.mine):
        why_empty.append(f"{some_of(incomplete)} {table.lack}.")
    remarks = dict.fromkeys([*warnings, *table.footnotes(context, rows)])
    reworded = partial(with_filters, parameters=table.parameters_in("live"))
    return Notes(incomplete, list(map(reworded, why_empty)), list(map(reworded, remarks)))
