"""Makes a tab of each table in the catalog, and says where Enter and `d` lead from its rows.

A table needs no entry here: by default its rows lead wherever the first of their cells with a link does. Only what is
particular to one table is in `_PARTICULARS`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from clustertop.analysis.limits import LimitRow
from clustertop.analysis.summary import SummaryRow
from clustertop.answers import catalog
from clustertop.answers.declarations import Context, Table
from clustertop.answers.nodes import NodeRow
from clustertop.answers.parameters import Typed
from clustertop.model import Job, Snapshot
from clustertop.model.keys import ANY_MODEL, class_of, is_accelerator
from clustertop.render.table import Link
from clustertop.tui.pages import details
from clustertop.tui.pages.base import Page, Shared
from clustertop.tui.pages.listing import Listing
from clustertop.tui.pages.table import TablePage
from clustertop.tui.pages.text import TextPage
from clustertop.tui.rows.clusters import with_every_cluster
from clustertop.tui.rows.devices import with_devices

# One very long id or user name among thousands must not push every other column off the screen.
_JOB_COLUMN_WIDTHS = {"id": 24, "user": 12}


def listings() -> dict[str, Listing]:
    """Returns a listing for each tab, in the order of the tabs, by the catalog's name for its table."""
    return {name: _listing(name, table) for name, table in catalog.tables("live").items()}


def nodes_of(shared: Shared, cluster: str, resource: str | None = None, filters: Typed | None = None) -> Page:
    """Opens a cluster's nodes, or its status if it lists none. An accelerator as `resource` narrows the nodes."""
    snapshot = details.snapshot_of(shared.state.reports, cluster)
    if not (snapshot and snapshot.nodes):
        return _status(shared, cluster)
    listing = replace(listings()["nodes"], title=cluster, cluster=cluster)
    if resource is not None and is_accelerator(resource):
        nodes = listing.table
        table = replace(nodes, rows_of=lambda context: [row for row in nodes.rows_of(context) if _has(row, resource)])
        listing = replace(listing, title=f"{cluster} {resource}", table=table)
    return TablePage(shared, listing, filters)


def _has(row: NodeRow, resource: str) -> bool:
    if resource.endswith(f"/{ANY_MODEL}"):
        return class_of(resource) in map(class_of, row.accelerators)
    return resource in row.accelerators


def _listing(name: str, table: Table[Any]) -> Listing:
    listing = Listing(name, table, open=partial(_follow_link, table), describe=partial(_describe, table))
    return _PARTICULARS[name](listing) if name in _PARTICULARS else listing


def _links(table: Table[Any], row: Any) -> list[Link]:
    links = (column.link(row) for column in table.columns if column.link)
    return [link for link in links if link]


def _follow_link(table: Table[Any], shared: Shared, row: Any, parameters: Typed) -> Page | None:
    shown = table.given(table.context((), parameters).parameters) if table.columns_for else table
    link = next(iter(_links(shown, row)), None)
    if link is None:
        return None
    if link.view == "job":
        job_id = link.parameters["id"]
        return TextPage(shared, job_id, partial(details.job, row.cluster, job_id))
    if link.view == "node":
        node = link.parameters["name"]
        jobs = _some_jobs(node, row.cluster, partial(_jobs_on, node))
        return TablePage(shared, jobs, below=_node_details(shared, row.cluster, node))
    if listing := listings().get(link.view):
        title = " ".join(text for name, text in link.parameters.items() if name != "counted") or listing.title
        cluster = None if link.all_clusters else row.cluster
        return TablePage(shared, replace(listing, title=title, cluster=cluster, fixed=link.typed(parameters)))
    return None


def _describe(table: Table[Any], shared: Shared, row: Any, parameters: Typed) -> Page | None:
    """Shows in full the node that a row is about. A job's row is about the job, although it names a node too."""
    nodes = [link.parameters["name"] for link in _links(table, row) if link.view == "node"]
    return _node_details(shared, row.cluster, nodes[0]) if nodes and table.lists == "nodes" else None


def _status(shared: Shared, cluster: str) -> TextPage:
    return TextPage(shared, cluster, partial(details.status, cluster))


def _node_details(shared: Shared, cluster: str, node: str) -> TextPage:
    return TextPage(shared, node, partial(details.node, cluster, node))


def _jobs_on(node: str, snapshot: Snapshot) -> list[Job]:
    return [job for job in snapshot.jobs or () if any(held.node == node for held in job.allocations or ())]


def _some_jobs(title: str, cluster: str, choose: Callable[[Snapshot], Sequence[Job]]) -> Listing:
    """Returns the job table of one cluster, made from only the jobs that `choose` picks."""
    listing = listings()["jobs"]

    def rows_of(context: Context) -> Iterable[Any]:
        reports = [
            structs.replace(report, snapshot=structs.replace(report.snapshot, jobs=tuple(choose(report.snapshot))))
            for report in context.reports
            if report.snapshot
        ]
        return listing.table.rows_of(replace(context, reports=reports))

    return replace(listing, title=title, cluster=cluster, table=replace(listing.table, rows_of=rows_of))


def _open_cluster(shared: Shared, row: SummaryRow, parameters: Typed) -> Page:
    return nodes_of(shared, row.cluster, row.resource, parameters)


def _open_limit(shared: Shared, row: LimitRow, parameters: Typed) -> Page | None:
    if not row.jobs:
        return None
    ids = set(row.jobs)
    title = f"{row.owner} {row.resource}"
    return TablePage(
        shared, _some_jobs(title, row.cluster, lambda snapshot: [job for job in snapshot.jobs or () if job.id in ids])
    )


def _clusters_tab(listing: Listing) -> Listing:
    return replace(
        listing,
        title="clusters",
        table=with_every_cluster(listing.table),
        open=_open_cluster,
        describe=lambda shared, row, _: _status(shared, row.cluster),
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
    "limits": partial(replace, open=_open_limit, by_cluster=True),
    "problems": partial(replace, by_cluster=True),
}
