"""When slurmrestd need not send the jobs again.

Asked with `update_time`, the controller says "no change" if its one time stamp for all jobs is earlier than that time.
That alone does not prove the last list right, as Slurm's source shows:

- Much about a waiting job changes without the stamp. Backfill clears and sets expected starts and planned nodes, some
  reasons are set silently, and an expected start that has passed is raised to the present as the list is written.
- The stamp is in whole seconds of the controller's clock, and often from before a wait for a lock. So a change just
  after a list can bear an earlier time than the list.
- What a user may see can change while no job does.

Nodes are always listed in full. Their load moves the stamp anyway, and before release 26 a request with `update_time`
fails when the nodes have changed and the partitions have not.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from clustertop.sources.slurm import wire

MARGIN_SECONDS = 10
"""A change that is stamped up to so long before the list still counts as after it."""
LONGEST_KEEP = 300
"""After so many seconds the jobs are listed whatever the stamp says."""
UNSAFE_VERSION = "v0.0.39"
"""Told that nothing has changed, its handler goes on to write the list that it did not get."""

_SETTLED_STATES = frozenset(
    {"RUNNING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "DEADLINE"}
)
_HOLDS = "JobHeldUser", "JobHeldAdmin"


@dataclass(frozen=True)
class KeptJobs:
    jobs: Sequence[wire.Job]
    listed_at: int
    """By the controller's clock, and not after the list was written."""
    circumstances: object = field(repr=False)
    kept_at: float = field(default_factory=time.monotonic)

    def update_time(self, circumstances: object) -> int | None:
        """What to ask with, or `None` if the jobs must be listed."""
        is_usable = circumstances == self.circumstances and time.monotonic() - self.kept_at < LONGEST_KEEP
        return self.listed_at - MARGIN_SECONDS if is_usable else None


def are_settled(jobs: Sequence[wire.Job]) -> bool:
    """Whether none of them is one that the scheduler is working on."""
    return all(
        _SETTLED_STATES.issuperset(job.job_state) or (job.job_state == ("PENDING",) and job.state_reason in _HOLDS)
        for job in jobs
    )


def allocations(nodes: Sequence[wire.Node]) -> list[object]:
    """If this differs between two reads, a job has started or ended, whatever the stamp says."""
    return [(node.name, node.alloc_cpus, node.alloc_memory, node.gres_used) for node in nodes]
