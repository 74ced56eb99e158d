"""Folds a big cluster's running jobs into a few, so that each of the many sums over jobs is short."""

from collections import defaultdict

from msgspec.structs import replace

from clustertop.analysis.holdings import has_shared_device
from clustertop.model import Allocation, Job, Snapshot, add_amounts


def with_alike_jobs_folded(snapshot: Snapshot) -> Snapshot:
    """Only for sums by state, queue, account or user: a folded job has the id and the node of its first member.

    Jobs are alike if they share one object of amounts, as the pods of a workload do. One that is in trouble, or that
    may share a device with another, stays as it is.
    """
    if not snapshot.jobs:
        return snapshot
    sharing = {node.name for node in snapshot.nodes or () if has_shared_device(node)}
    others: list[Job] = []
    alike: defaultdict[object, list[Job]] = defaultdict(list)
    for job in snapshot.jobs:
        held = job.allocations
        is_plain = job.state == "running" and job.reason is None and job.waits_for is None
        if is_plain and held and len(held) == 1 and held[0].node not in sharing:
            alike[id(held[0].resources), job.queues, job.account, job.user, job.count].append(job)
        else:
            others.append(job)
    return replace(snapshot, jobs=(*(_folded(jobs[0], len(jobs)) for jobs in alike.values()), *others))


def _folded(job: Job, times: int) -> Job:
    if times == 1 or not job.allocations:
        return job
    held: dict[str, int | None] = {}
    add_amounts(held, job.allocations[0].resources, times)
    return replace(job, count=job.count * times, allocations=(Allocation(job.allocations[0].node, held),))
