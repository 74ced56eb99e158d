"""Who "you" are on each cluster: a user where jobs have users, and a namespace where they have none."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from msgspec import structs

from clustertop.analysis.selection import Filters
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import AS, QUEUE, VIEWER
from clustertop.model import Report, Snapshot, Viewer
from clustertop.sources.policies import policy_for
from clustertop.text import some_of

PARAMETERS = *VIEWER, QUEUE._replace(help="Your namespace or role, on the clusters that have those.")

Lack = Literal["user", "namespace", "names"]
_ADVICE: dict[Lack, str] = {
    "user": "your user name there is not known; give it with --as USER",
    "namespace": "your namespace there is not known; give it with --namespace NAME",
    "names": "names are hidden there, so nothing can be told to be yours",
}


class OwnCluster(NamedTuple):
    name: str
    snapshot: Snapshot
    context: Context
    """It has this cluster alone, with the person as its viewer, and any namespace that they gave as its filter."""


def own_clusters(context: Context) -> list[OwnCluster]:
    """The clusters that were read, and on which it is known who asks."""
    return [found for _, found in context.once(_identified) if isinstance(found, OwnCluster)]


def left_out(context: Context) -> dict[str, Lack]:
    return {cluster: found for cluster, found in context.once(_identified) if not isinstance(found, OwnCluster)}


def left_out_warnings(context: Context) -> list[str]:
    by_lack: dict[Lack, list[str]] = {}
    for cluster, lack in left_out(context).items():
        by_lack.setdefault(lack, []).append(cluster)
    return [f"{some_of(clusters)}: left out, because {_ADVICE[lack]}" for lack, clusters in by_lack.items()]


def not_current(context: Context) -> Iterator[str]:
    """The clusters of which the person's present rows may be missing, whatever the table."""
    yield from left_out(context)
    yield from (report.cluster for report in context.reports if report.error)


def _identified(context: Context) -> list[tuple[str, OwnCluster | Lack]]:
    return [(report.cluster, _own(report, report.snapshot, context)) for report in context.reports if report.snapshot]


def _own(report: Report, snapshot: Snapshot, context: Context) -> OwnCluster | Lack:
    if snapshot.names_hidden:
        return "names"
    viewer, chooses_queue = snapshot.viewer or Viewer(), policy_for(snapshot).chooses_queue
    goes_by_user = chooses_queue or _jobs_have_users(snapshot)
    namespace = None if chooses_queue or (goes_by_user and not snapshot.queues) else context.filters.queue
    if goes_by_user and not viewer.user:
        return "user"
    # The reader's own namespace says nothing of where another user works.
    if not goes_by_user and not namespace and (context.value(AS) or not viewer.queue):
        return "namespace"
    if namespace:
        snapshot = structs.replace(snapshot, viewer=structs.replace(viewer, queue=namespace, other_queues=()))
    alone = [structs.replace(report, snapshot=snapshot)]
    return OwnCluster(
        report.cluster, snapshot, replace(context, reports=alone, filters=Filters(queue=namespace), parameters={})
    )


def _jobs_have_users(snapshot: Snapshot) -> bool:
    """Where there is no job to tell by, queues that all share every node are taken for namespaces."""
    if snapshot.jobs:
        return any(job.user for job in snapshot.jobs)
    if snapshot.viewer and snapshot.viewer.queue:
        return False
    return not snapshot.queues or not all(queue.all_nodes for queue in snapshot.queues)
