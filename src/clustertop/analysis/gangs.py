"""Gangs, whose jobs work only together, that hold accelerators while some of their jobs have no node."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clustertop.model import Job, Snapshot
from clustertop.model.keys import is_accelerator
from clustertop.policy import Policy


class PartialGang(NamedTuple):
    name: str
    placed: Sequence[Job]
    waiting: Sequence[Job]


def partial_gangs(snapshot: Snapshot, policy: Policy) -> Iterator[PartialGang]:
    """A job counts as waiting only once the scheduler has failed to place it, so a gang that is starting is spared."""
    waiting: defaultdict[str, list[Job]] = defaultdict(list)
    placed: defaultdict[str, list[Job]] = defaultdict(list)
    for job in snapshot.jobs or ():
        if job.state == "pending" and job.waits_for and not job.allocations and (name := policy.gang_of(job)):
            waiting[name].append(job)
    for job in snapshot.jobs or () if waiting else ():
        if job.allocations and job.state != "finished" and (name := policy.gang_of(job)) and name in waiting:
            placed[name].append(job)
    for name, jobs in placed.items():
        if any(is_accelerator(key) for job in jobs for held in job.allocations or () for key in held.resources):
            yield PartialGang(name, jobs, waiting[name])


def gangs_by_node(snapshot: Snapshot, policy: Policy) -> dict[str, list[tuple[PartialGang, Job]]]:
    """The jobs of partial gangs that hold accelerators on each node."""
    holders: defaultdict[str, list[tuple[PartialGang, Job]]] = defaultdict(list)
    for gang in partial_gangs(snapshot, policy) if snapshot.has_all_nodes else ():
        for job in gang.placed:
            for held in job.allocations or ():
                if any(map(is_accelerator, held.resources)):
                    holders[held.node].append((gang, job))
    return dict(holders)
