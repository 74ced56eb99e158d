"""Jobs gathered under what owns them. A job without an owner is its own workload."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from clustertop.analysis.holdings import held_by, requested_by
from clustertop.model import JOB_STATES, Amounts, Job, JobState, Snapshot
from clustertop.text import natural_key


@dataclass(frozen=True)
class Workload:
    id: str
    name: str
    """Its id, without its namespace."""
    kind: str | None
    queues: tuple[str, ...]
    state: JobState
    jobs: int
    ending_jobs: int
    requested: Amounts | None
    held: Amounts | None
    nodes: tuple[str, ...]
    since: datetime | None


def workloads(snapshot: Snapshot, jobs: Sequence[Job]) -> list[Workload]:
    nodes = {node.name: node for node in snapshot.nodes or ()}
    groups: defaultdict[tuple[str, str | None, bool], list[Job]] = defaultdict(list)
    for job in jobs:
        groups[job.group or job.id, job.group_kind, job.group is None].append(job)
    found = []
    for (name, kind, _), members in groups.items():
        queues = tuple(dict.fromkeys(queue for job in members for queue in job.queues))
        places = {allocation.node for job in members for allocation in job.allocations or ()}
        found.append(
            Workload(
                id=name,
                name=name.removeprefix(f"{queues[0]}/") if queues else name,
                kind=kind,
                queues=queues,
                state=min((job.state for job in members), key=JOB_STATES.index),
                jobs=sum(job.count for job in members),
                ending_jobs=sum(job.count for job in members if job.is_ending),
                requested=requested_by(members),
                held=held_by(members, nodes),
                nodes=tuple(sorted(places, key=natural_key)),
                since=min((time for job in members if (time := job.submitted_at or job.started_at)), default=None),
            )
        )
    return found
