"""How many nodes and jobs a cluster has. Where its list is incomplete, a count is only a lower bound."""

from collections.abc import Iterable

from msgspec import Struct

from clustertop.model import JOB_STATES, WAITING_STATES, Job, JobState, Snapshot


class Count(Struct, frozen=True):
    at_least: int
    """How many were seen."""
    is_exact: bool
    """Whether there can be no more than those."""

    @property
    def exact(self) -> int | None:
        return self.at_least if self.is_exact else None


class ClusterCounts(Struct, frozen=True):
    """A count is `None` if the cluster gave no such list at all."""

    nodes: Count | None
    nodes_out: Count | None
    """The nodes that take no work."""
    running: Count | None
    pending: Count | None


def cluster_counts(snapshot: Snapshot) -> ClusterCounts:
    nodes = nodes_out = None
    if snapshot.nodes is not None:
        nodes = Count(len(snapshot.nodes), snapshot.has_all_nodes)
        nodes_out = Count(sum(not node.usable for node in snapshot.nodes), snapshot.has_all_nodes)
    tasks = {} if snapshot.jobs is None else task_counts(snapshot, snapshot.jobs)
    return ClusterCounts(nodes, nodes_out, tasks.get("running"), tasks.get("pending"))


def task_counts(snapshot: Snapshot, jobs: Iterable[Job]) -> dict[JobState, Count]:
    """Counts some of a snapshot's jobs by state. An array counts once for each of its tasks."""
    tasks = dict.fromkeys(JOB_STATES, 0)
    for job in jobs:
        tasks[job.state] += job.count
    all_jobs, all_waiting = snapshot.has_all_jobs, snapshot.has_all_waiting
    return {state: Count(tasks[state], all_waiting if state in WAITING_STATES else all_jobs) for state in JOB_STATES}
