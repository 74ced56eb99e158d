"""The nodes and jobs that a user's filters pick. Filters narrow what is shown, never what a node has allocated."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from clustertop.analysis.array_tasks import array_start, waits_among
from clustertop.analysis.constraints import meets
from clustertop.analysis.holdings import holding
from clustertop.analysis.usage import OWNER, counted_under, grouping_in
from clustertop.model import Constraint, Job, Node, Snapshot, Viewer
from clustertop.model.keys import class_of, demand_key, is_accelerator
from clustertop.parsing.device_names import model_matches
from clustertop.parsing.node_names import names_node


def matches(name: str, pattern: str) -> bool:
    """Matches a name against a wildcard pattern, or else exactly, since array ids such as `7[1]` look like patterns."""
    return name == pattern or fnmatchcase(name, pattern)


NO_ACCELERATOR = "none"
"""As a resource key in a filter, it picks what has no accelerator."""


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
    resources: Sequence[str] = ()
    """Whole resource keys. `gpu` is only the GPUs whose model is unknown, and `gpu/*` is every whole GPU."""
    free: bool = False
    owners: Sequence[str] = ()
    accounts: Sequence[str] = ()
    groups: Sequence[str] = ()
    holder: tuple[str, str | None] | None = None
    """A grouping of `usage`, and the name under which it counts the jobs."""
    counted: Sequence[str] = ()

    @property
    def names_holders(self) -> bool:
        return bool(self.owners or self.accounts or self.groups)

    def wants_resource(self, key: str | None) -> bool:
        """`None` stands for no accelerator."""
        spellings = (key, f"{class_of(key)}/*") if key else (NO_ACCELERATOR,)
        return not self.resources or any(spelling in self.resources for spelling in spellings)

    def wants_amounts(self, keys: Iterable[str], *, is_placed: bool) -> bool:
        """What is not placed yet, and names no model, asks for `gpu/any` rather than for cards of an unknown model."""
        own = [key if is_placed or not is_accelerator(key) else demand_key(key) for key in keys]
        return any(map(self.wants_resource, own if any(map(is_accelerator, own)) else [*own, None]))

    def wants_holder(self, owner: str | None, account: str | None, group: str | None) -> bool:
        return (
            (not self.owners or owner in self.owners)
            and (not self.accounts or account in self.accounts)
            and (not self.groups or group in self.groups)
        )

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
    if filters.names_holders:
        used = {allocation.node for job in _of_holders(snapshot, filters) for allocation in job.allocations or ()}
        nodes = [node for node in nodes if node.name in used]
    if filters.resources:
        nodes = [node for node in nodes if filters.wants_amounts(node.resources, is_placed=True)]
    if filters.free:
        nodes = [node for node in nodes if any(_free_amounts(node, filters))]
    return [
        node
        for node in nodes
        if filters.wants([node.name], node.state, node.labels, names_node) and filters.wants_model(node.resources)
    ]


def may_miss_nodes(snapshot: Snapshot, filters: Filters) -> bool:
    """Whether a node may have failed a filter only because something about it is unknown."""
    if filters.names_holders and not knows_placements(snapshot):
        return True
    return filters.free and any(None in _free_amounts(node, filters) for node in snapshot.nodes or ())


def knows_placements(snapshot: Snapshot) -> bool:
    return snapshot.has_all_jobs and all(job.allocations is not None for job in snapshot.jobs or ())


def select_jobs(snapshot: Snapshot, filters: Filters) -> Sequence[Job]:
    if filters == NO_FILTERS:
        return snapshot.jobs or ()
    jobs = [
        job
        for job in _of_holders(snapshot, filters)
        if (not filters.queue or filters.queue in job.queues)
        and (not filters.users or job.user in filters.users)
        and (not filters.mine or is_mine(job, snapshot.viewer))
        and filters.wants(_job_names(job), job.state, job.labels, partial(_names_job, job.id))
        and (not filters.nodes or _is_on(job, filters.nodes))
        and filters.wants_model(_job_keys(job))
    ]
    if filters.counted:
        return _counted(snapshot, jobs, filters)
    if filters.resources:
        return [job for job in jobs if filters.wants_amounts(holding(job) or (), is_placed=bool(job.allocations))]
    return jobs


def _of_holders(snapshot: Snapshot, filters: Filters) -> Sequence[Job]:
    jobs: Sequence[Job] = snapshot.jobs or ()
    if filters.holder:
        name_of = grouping_in(snapshot, filters.holder[0])
        jobs = [job for job in jobs if name_of(job) == filters.holder[1]]
    if filters.names_holders:
        owner_of = grouping_in(snapshot, OWNER)
        jobs = [job for job in jobs if filters.wants_holder(owner_of(job), job.account, job.group)]
    return jobs


def _counted(snapshot: Snapshot, jobs: Sequence[Job], filters: Filters) -> list[Job]:
    """The figures are split only by accelerator, so any other resource is looked for in the job itself."""
    pairs = [pair for figure in filters.counted for pair in counted_under(snapshot, jobs, figure)]
    counted, wanted = {job_id for job_id, _ in pairs}, {job_id for job_id, key in pairs if filters.wants_resource(key)}
    others = {key for key in filters.resources if not is_accelerator(key)}
    return [job for job in jobs if job.id in wanted or (job.id in counted and others.intersection(_job_keys(job)))]


def _free_amounts(node: Node, filters: Filters) -> list[int | None]:
    """What a node has free of the resources that the filters name, or else of any accelerator."""
    return [
        ledger.free
        for key, ledger in node.resources.items()
        if (filters.wants_resource(key) if filters.resources else is_accelerator(key))
        and (not is_accelerator(key) or filters.wants_model([key]))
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


def _names_job(job_id: str, name: str, pattern: str) -> bool:
    """The brackets in a task's id are no wildcard, or `6[3]` would be the job 63.

    A task waits only in the array's own record, and not in another task that has the array as its group.
    """
    if array_start(pattern):
        return pattern in (name, name.partition(".")[0]) or waits_among(pattern, job_id)
    return matches(name, pattern)


def _job_names(job: Job) -> list[str]:
    group = job.group or job.id
    return [job.id, job.id.rpartition("/")[2], job.name or job.id, group, group.rpartition("/")[2], job.user or job.id]


def _job_keys(job: Job) -> Iterable[str]:
    yield from job.requested or ()
    for allocation in job.allocations or ():
        yield from allocation.resources
