"""Folds a big cluster's running jobs into a few, so that each of the many sums over jobs is short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from msgspec.structs import replace

from clustertop.analysis.holdings import has_shared_device
from clustertop.model import Allocation, Job, Snapshot, add_amounts
from clustertop.model.successive import earlier_results


@dataclass(eq=False, slots=True)
class _Group:
    likeness: object
    """What its members have in common. It is `None` for a job that stays as it is."""
    first: Job


class JobFolder:
    """Folds the successive snapshots of one cluster, and looks only at the jobs that are new.

    Jobs are alike if they share one object of amounts, as the pods of a workload do. One that is in trouble, or that
    may share a device with another, stays as it is.
    """

    def __init__(self) -> None:
        self._jobs: Sequence[Job] = ()
        self._group_of_each: Sequence[_Group | None] = ()
        self._groups: dict[object, _Group] = {}
        self._sharing: set[str] = set()

    def folded(self, snapshot: Snapshot) -> Snapshot:
        """Only for sums by state, queue, account or user: a folded job has the id and the node of some alike job."""
        jobs, sharing = snapshot.jobs or (), {node.name for node in snapshot.nodes or () if has_shared_device(node)}
        if sharing != self._sharing:
            self._jobs, self._groups, self._sharing = (), {}, sharing
        known = earlier_results(jobs, self._jobs, self._group_of_each, attrgetter("id"))
        groups = [group or self._group_of(jobs[position]) for position, group in enumerate(known)]
        sizes = Counter(groups)
        self._jobs, self._group_of_each = jobs, groups
        self._groups = {group.likeness: group for group in sizes if group.likeness}
        if not jobs:
            return snapshot
        return replace(snapshot, jobs=tuple([_times(group.first, size) for group, size in sizes.items()]))

    def _group_of(self, job: Job) -> _Group:
        held = job.allocations
        is_plain = job.state == "running" and job.reason is None and job.waits_for is None
        if not (is_plain and held and len(held) == 1 and held[0].node not in self._sharing):
            return _Group(None, job)
        likeness = id(held[0].resources), job.queues, job.account, job.user, job.count
        if likeness not in self._groups:
            self._groups[likeness] = _Group(likeness, job)
        return self._groups[likeness]


def _times(job: Job, times: int) -> Job:
    if times == 1 or not job.allocations:
        return job
    held: dict[str, int | None] = {}
    add_amounts(held, job.allocations[0].resources, times)
    return replace(job, count=job.count * times, allocations=(Allocation(job.allocations[0].node, held),))
