"""Makes a tab of each table in the catalog, and a page of each Link in its cells.

A table needs no entry here. Only how one is fitted to a terminal is in `_PARTICULARS`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from clustertop.analysis.limits import LimitRow
from clustertop.answers import catalog
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import Typed
from clustertop.render.table import Link
from clustertop.tui.pages import details
from clustertop.tui.pages.base import JobName, Page, Shared
from clustertop.tui.pages.listing import Listing
from clustertop.tui.pages.parameters import words_of
from clustertop.tui.pages.table import TablePage
from clustertop.tui.pages.text import TextPage
from clustertop.tui.rows.clusters import with_every_cluster
from clustertop.tui.rows.devices import with_devices

# One very long id or user name among thousands must not push every other column off the screen.
_JOB_COLUMN_WIDTHS = {"id": 24, "user": 12}


def listings() -> dict[str, Listing]:
    """Returns a listing for each tab, in the order of the tabs, by the catalog's name for its table."""
    return {name: _listing(name, table) for name, table in catalog.tables("live").items()}


def page_behind(shared: Shared, cluster: str, link: Link, typed: Typed) -> Page | None:
    """`typed` has the parameters with which the link's own row was listed."""
    if link.view == "job":
        job_id = link.parameters["id"]
        return TextPage(shared, job_id, partial(details.job, cluster, job_id), job=JobName(cluster, job_id))
    if link.view == "node":
        node = link.parameters["name"]
        jobs = replace(listings()["jobs"], title=node, cluster=cluster, fixed={"node": [node]}, share_of_page=2)
        return TablePage(
            shared, replace(jobs, when_empty="No job is on this node."), below=_node_details(shared, cluster, node)
        )
    if listing := listings().get(link.view):
        fixed, only = link.typed(typed), None if link.all_clusters else cluster
        title = " ".join([*filter(None, [only]), listing.title, *words_of(fixed)])
        return TablePage(shared, replace(listing, title=title, cluster=only, fixed=fixed))
    return None


def open_cluster(shared: Shared, cluster: str, link: Link | None, typed: Typed) -> Page:
    """A cluster that lists nothing behind its figures opens its status."""
    snapshot = details.snapshot_of(shared.fleet.reports(), cluster)
    page = page_behind(shared, cluster, link, typed) if link and snapshot and snapshot.nodes is not None else None
    return page or _status(shared, cluster)


def _listing(name: str, table: Table[Any]) -> Listing:
    listing = Listing(name, table, open=_open, describe=partial(_describe, table))
    return _PARTICULARS[name](listing) if name in _PARTICULARS else listing


def _open(shared: Shared, row: Any, link: Link | None, typed: Typed) -> Page | None:
    return page_behind(shared, row.cluster, link, typed) if link else None


def _describe(table: Table[Any], shared: Shared, row: Any) -> Page | None:
    """Shows in full the node that a row is about. A job's row is about the job, although it names a node too."""
    links = [column.link(row) for column in table.columns if column.link and table.lists == "nodes"]
    nodes = [link.parameters["name"] for link in links if link and link.view == "node"]
    return _node_details(shared, row.cluster, nodes[0]) if nodes else None


def _status(shared: Shared, cluster: str) -> TextPage:
    return TextPage(shared, cluster, partial(details.status, cluster, None))


def _node_details(shared: Shared, cluster: str, node: str) -> TextPage:
    return TextPage(shared, node, partial(details.node, cluster, node))


def _open_limit(shared: Shared, row: LimitRow, link: Link | None, typed: Typed) -> Page | None:
    """A link can name only one job, whereas the cell lists all that hold the limit."""
    if not (link and link.view == "job"):
        return _open(shared, row, link, typed)
    listing, ids = listings()["jobs"], set(row.jobs or ())

    def rows_of(context: Context) -> Iterable[Any]:
        return [job for job in listing.table.rows_of(context) if job.id in ids]

    title, table = f"{row.owner} {row.resource}", replace(listing.table, rows_of=rows_of)
    return TablePage(shared, replace(listing, title=title, cluster=row.cluster, table=table))


def _clusters_tab(listing: Listing) -> Listing:
    return replace(
        listing,
        title="clusters",
        table=with_every_cluster(listing.table),
        open=lambda shared, row, link, typed: open_cluster(shared, row.cluster, link, typed),
        describe=lambda shared, row: _status(shared, row.cluster),
        by_cluster=True,
    )


def _jobs_tab(listing: Listing) -> Listing:
    columns = [
        replace(column, shrink_to=_JOB_COLUMN_WIDTHS.get(column.key, column.shrink_to))
        for column in listing.table.columns
    ]
    return replace(listing, table=replace(listing.table, columns=columns), by_cluster=True)


_PARTICULARS: Mapping[str, Callable[[Listing], Listing]] = {
    "summary": _clusters_tab,
    "nodes": lambda listing: replace(listing, table=with_devices(listing.table), by_cluster=True),
    "jobs": _jobs_tab,
    "queues": partial(replace, by_cluster=True),
    "limits": partial(replace, open=_open_limit, first_figure="jobs", by_cluster=True),
}
