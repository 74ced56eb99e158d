"""The nodes and jobs that a user's filters pick. Filters narrow what is shown, never what a node has allocated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from clustertop.analysis.array_tasks import array_start, waits_among
from clustertop.analysis.constraints import meets
from clustertop.model import Constraint, Job, Node, Snapshot, Viewer
from clustertop.parsing.device_names import model_matches
from clustertop.parsing.node_names import names_node


def matches(name: str, pattern: str) -> bool:
    """Matches a name against a wildcard pattern, or else exactly, since array ids such as `7[1]` look like patterns."""
    return name == pattern or fnmatchcase(name, pattern)


@dataclass(frozen=True)
class Filters:
    """Something is picked if it passes every filter that is set. Of several names or states, one is enough."""

    names: Sequence[str] = ()
    states: Sequence[str] = ()
    labels: Sequence[Constraint] = ()
    models: Sequence[str] = ()
    queue: str | None = None
    users: Sequence[str] = ()
    mine: bool = False
    nodes: Sequence[str] = ()
    """For jobs, the nodes on which they hold something."""

    def wants_model(self, keys: Iterable[str]) -> bool:
        return not self.models or any(model_matches(model, key) for key in keys for model in self.models)

    def wants(
        self,
        names: Sequence[str],
        state: str,
        labels: Mapping[str, str],
        is_named: Callable[[str, str], bool] = matches,
    ) -> bool:
        return (
            (not self.states or state in self.states)
            and (not self.names or any(is_named(name, pattern) for name in names for pattern in self.names))
            and all(meets(constraint, names[0], labels) for constraint in self.labels)
        )


NO_FILTERS = Filters()


def select_nodes(snapshot: Snapshot, filters: Filters) -> Sequence[Node]:
    nodes: Sequence[Node] = snapshot.nodes or ()
    if filters == NO_FILTERS:
        return nodes
    if filters.queue and not _all_nodes_serve(snapshot, filters.queue):
        nodes = [node for node in nodes if filters.queue in node.queues]
    return [
        node
        for node in nodes
        if filters.wants([node.name], node.state, node.labels, names_node) and filters.wants_model(node.resources)
    ]


def select_jobs(snapshot: Snapshot, filters: Filters) -> Sequence[Job]:
    if filters == NO_FILTERS:
        return snapshot.jobs or ()
    return [
        job
        for job in snapshot.jobs or ()
        if (not filters.queue or filters.queue in job.queues)
        and (not filters.users or job.user in filters.users)
        and (not filters.mine or is_mine(job, snapshot.viewer))
        and filters.wants(_job_names(job), job.state, job.labels, _names_job)
        and (not filters.nodes or _is_on(job, filters.nodes))
        and filters.wants_model(_job_keys(job))
    ]


def is_mine(job: Job, viewer: Viewer | None) -> bool:
    if viewer is None:
        return False
    if job.user:
        return job.user == viewer.user or job.user in viewer.other_users
    return viewer.queue in job.queues or any(queue in job.queues for queue in viewer.other_queues)


def _all_nodes_serve(snapshot: Snapshot, name: str) -> bool:
    """Whether the queue may use every node. Where no node names any queue, none can be ruled out."""
    named = [queue for queue in snapshot.queues or () if queue.name == name]
    return named[0].all_nodes if named else not any(node.queues for node in snapshot.nodes or ())


def _is_on(job: Job, nodes: Sequence[str]) -> bool:
    return any(names_node(allocation.node, typed) for allocation in job.allocations or () for typed in nodes)


def _names_job(name: str, pattern: str) -> bool:
    """The brackets in a task's id are no wildcard, or `6[3]` would be the job 63."""
    if array_start(pattern):
        return pattern in (name, name.partition(".")[0]) or waits_among(pattern, name)
    return matches(name, pattern)


def _job_names(job: Job) -> list[str]:
    group = job.group or job.id
    return [job.id, job.id.rpartition("/")[2], job.name or job.id, group, group.rpartition("/")[2], job.user or job.id]


def _job_keys(job: Job) -> Iterable[str]:
    yield from job.requested or ()
    for allocation in job.allocations or ():
        yield from allocation.resources
