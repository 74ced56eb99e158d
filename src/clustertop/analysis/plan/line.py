"""The jobs that wait, in the order in which the scheduler tries them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from clustertop.model import HOLDING_STATES, WAITING_STATES, Job
from clustertop.policy import Policy, Site
from clustertop.policy.scheduling import Turn


class Waiting(NamedTuple):
    job: Job
    turn: Turn


class Line:
    def __init__(self, site: Site, policy: Policy) -> None:
        self._site, self._policy = site, policy
        self._among: dict[frozenset[str], Sequence[Waiting]] = {}

    @cached_property
    def _jobs(self) -> Sequence[Job]:
        return [job for job in self._site.snapshot.jobs or () if job.state in WAITING_STATES]

    @cached_property
    def by_id(self) -> Mapping[str, Job]:
        return {job.id: job for job in self._jobs}

    def among(self, queues: frozenset[str]) -> Sequence[Waiting]:
        """The jobs in these queues, or in any if none is named."""
        if queues not in self._among:
            jobs = [job for job in self._jobs if not (queues and job.queues and queues.isdisjoint(job.queues))]
            jobs.sort(key=lambda job: (job.submitted_at.timestamp() if job.submitted_at else 0, len(job.id), job.id))
            waiting = [Waiting(job, self._policy.turn_of(job, self._site)) for job in jobs]
            self._among[queues] = sorted(waiting, key=attrgetter("turn.order"))
        return self._among[queues]

    def last_of_gang(self, job: Job) -> Sequence[Job]:
        """Of the jobs that wait with it in one gang, the last in line of each size. The others start before those."""
        waiting = (other for other in self._gang_of(job) if other.state == "pending")
        last_of_size = {frozenset((other.requested or {}).items()): other for other in waiting}
        return [last for last in last_of_size.values() if last.id != job.id]

    def gang_ids(self, job: Job) -> set[str]:
        """Those of its gang's jobs, whether they wait or run."""
        return {other.id for other in self._gang_of(job)}

    def _gang_of(self, job: Job) -> Sequence[Job]:
        gang = self._policy.gang_of(job) if job.state == "pending" else None
        return self._gangs[gang] if gang else ()

    @cached_property
    def _gangs(self) -> defaultdict[str | None, list[Job]]:
        gangs: defaultdict[str | None, list[Job]] = defaultdict(list)
        placed = (job for job in self._site.snapshot.jobs or () if job.state in HOLDING_STATES)
        for job in *placed, *(waiting.job for waiting in self.among(frozenset())):
            gangs[self._policy.gang_of(job)].append(job)
        return gangs

    def rival_queues(self, queues: Iterable[str]) -> frozenset[str]:
        """These, and all whose jobs can delay theirs: by a node in common, or a job that waits in both. None is all."""
        found, known = set(queues), self._site.queues
        if not self._policy.chooses_queue or any(queue.all_nodes for queue in known.values()):
            return frozenset()
        unvisited = list(found)
        while unvisited:
            new = self._neighbours[unvisited.pop()] - found
            found |= new
            unvisited += new
        return frozenset(found) if found <= self._site.queues_named_by_nodes.keys() else frozenset()

    @cached_property
    def _neighbours(self) -> defaultdict[str, set[str]]:
        neighbours: defaultdict[str, set[str]] = defaultdict(set)
        for names in {node.queues for node in self._site.snapshot.nodes or ()} | {job.queues for job in self._jobs}:
            for name in names:
                neighbours[name].update(names)
        return neighbours
