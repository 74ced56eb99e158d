"""The waiting jobs that Slurm would not let a job pass.

Slurm's backfill keeps nodes for each waiting job from its expected start on. A job of lower rank may use those nodes
only if it ends before then. Without backfill, it may use no node of a partition in which such a job waits.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from clustertop.model import Job, Notice
from clustertop.model.limit import NODES
from clustertop.model.request import Request
from clustertop.model.site_rules import Ordering, PriorityFactor
from clustertop.model.units import time_text
from clustertop.policy import Cause
from clustertop.policy.obstacle import refusal
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.effect import Effect
from clustertop.sources.slurm.policy.enrolment import Enrolment
from clustertop.sources.slurm.policy.job_size import JobSize

Range = tuple[float, float]
_ANY: Range = 0, 1
_UNBOUNDED: Range = 0, float("inf")
_USUAL_NICE = 100
_HIDDEN = Notice("priority", "other users' waiting jobs, which PrivateData=jobs hides and which may go first")


@dataclass(frozen=True)
class Rank:
    """Where a job stands among those that wait."""

    directory: Directory
    request: Request
    enrolment: Enrolment
    size: JobSize
    queue: str | None

    @cached_property
    def priority(self) -> Range:
        """The least and the most that Slurm may give the job."""
        if (job := self.enrolment.job) and job.priority is not None and job.qos == self.enrolment.qos_name:
            return job.priority, job.priority
        ordering = self.directory.rules.ordering
        if ordering is None or ordering.weights is None:
            return _UNBOUNDED
        if not ordering.weights:  # It comes after every job that is there already.
            return 0, 0
        factors = self._factors(ordering)
        parts = [(weight, factors[name]) for name, weight in ordering.weights.items() if weight]
        least, most = (sum(weight * factor[end] for weight, factor in parts) - self._nice for end in (0, 1))
        return max(1, int(least - 0.01)), max(1, most if most == float("inf") else int(most + 0.01))

    def is_behind(self, other: Job, *, in_reservation: bool) -> bool | None:
        """Follows the order in which Slurm sorts its queue. `None` is unknown."""
        if (preemption := self.directory.rules.preemption) and preemption.by == "qos":
            own, theirs = self.enrolment.qos, self.directory.qos.get(other.qos)
            if own and theirs and (theirs.name in own.preempts or own.name in theirs.preempts):
                return theirs.name not in own.preempts
        if ("reservation" in other.labels) != in_reservation:
            return not in_reservation
        own_tier = self.directory.rules_of(self.queue).tier
        tiers = [tier for name in other.queues if (tier := self.directory.rules_of(name).tier) is not None]
        if own_tier is not None and tiers and set(tiers) != {own_tier}:
            return True if min(tiers) > own_tier else False if max(tiers) < own_tier else None
        least, most = self.priority
        if other.priority is None or (self.enrolment.job and least == other.priority):
            return None
        return True if other.priority >= most else False if other.priority < least else None

    @property
    def _nice(self) -> int:
        nice = self.request.native_options("sbatch").get("nice")
        return 0 if nice is None else int(nice) if nice.isdecimal() else _USUAL_NICE

    def _factors(self, ordering: Ordering) -> Mapping[PriorityFactor, Range]:
        directory, membership, qos = self.directory, self.enrolment.membership, self.enrolment.qos

        def scaled(name: PriorityFactor, own: int | None, highest: int | None) -> Range:
            if own is not None and (own == 0 or name in ordering.unscaled):
                return own, own
            if own is None or not highest:
                return _UNBOUNDED if name in ordering.unscaled else _ANY
            return own / highest, own / highest

        highest_queue = max((queue.priority or 0 for queue in directory.rules.queues), default=None)
        highest_qos = max((known.priority for known in directory.qos.values()), default=None)
        return {
            "age": (0, 0),
            "fair_share": (membership.least_fair_share, membership.most_fair_share) if membership else _ANY,
            "membership": scaled("membership", membership.priority if membership else None, None),
            "queue": scaled("queue", directory.rules_of(self.queue).priority, highest_queue),
            "qos": scaled("qos", qos.priority if qos else None, highest_qos),
            "job_size": self._size_factor() if ordering.favours_large_jobs else _ANY,
            "resources": scaled("resources", None, None),
        }

    def _size_factor(self) -> Range:
        nodes, cpus = self.directory.snapshot.nodes, self.directory.snapshot.totals.get("cpu")
        if not nodes or cpus is None or not cpus.total:
            return _ANY
        of_nodes = self.size.asked(NODES) / len(nodes)
        least, most = self.size.asked("cpu"), self.size.range_of("cpu")[1]
        return (of_nodes + least / cpus.total) / 2, (of_nodes + most / cpus.total) / 2


def apply_jobs_ahead(rank: Rank, seconds: int | None, effect: Effect, *, in_reservation: bool) -> None:
    directory = rank.directory
    ordering, now = directory.rules.ordering or Ordering(), directory.snapshot.observed_at
    reached = {node.name for node in directory.nodes_of(rank.queue)}
    _apply_hidden_jobs(rank, effect)
    for job in directory.planned_jobs if ordering.backfills else directory.jobs_in_line:
        if job is rank.enrolment.job or (is_behind := rank.is_behind(job, in_reservation=in_reservation)) is False:
            continue
        words, slack = f"job {job.id} is ahead, and this Slurm lets no job pass another", -float("inf")
        if ordering.backfills and job.expected_start_at:
            until_start = (job.expected_start_at - now).total_seconds()
            slack = -float("inf") if seconds is None else until_start - seconds
            words = f"kept for job {job.id}, which is ahead and is to start at {time_text(job.expected_start_at)}"
        planned = job.queueing.planned_nodes if job.queueing and ordering.backfills else ()
        if slack >= 2 * ordering.backfill_step_seconds:
            continue
        if not (nodes := reached.intersection(planned or _nodes_of_its_partitions(job, directory))):
            continue
        # Only a job that lacks room also stops Slurm's main scheduler, which knows nothing of backfill's plans.
        is_certain = is_behind and job.waits_for in ("room", "turn") and slack < -ordering.backfill_step_seconds
        is_certain = is_certain and bool(planned or not ordering.backfills)
        if is_certain or effect.fears("priority", f"whether Slurm keeps the nodes for job {job.id}, which waits"):
            _close(nodes, words, effect)
    if ordering.backfills and ordering.backfill_depth and len(directory.jobs_in_line) >= ordering.backfill_depth:
        _apply_backfill_depth(rank, ordering.backfill_depth, effect, in_reservation=in_reservation)


def _apply_hidden_jobs(rank: Rank, effect: Effect) -> None:
    if "jobs" not in rank.directory.rules.hidden:
        return
    effect.unchecked.append(_HIDDEN)
    planned = [node.name for node in rank.directory.nodes_of(rank.queue) if "PLANNED" in (node.native_state or "")]
    question = "whether the job ends before one for which Slurm keeps the nodes, which PrivateData=jobs hides"
    if planned and effect.fears("priority", question):
        _close(planned, "kept for a job that waits", effect)


def _apply_backfill_depth(rank: Rank, depth: int, effect: Effect, *, in_reservation: bool) -> None:
    """Behind a job of its partition, a job starts only if backfill gets as far as it."""
    line = rank.directory.jobs_in_line
    ahead = [job for job in line if rank.is_behind(job, in_reservation=in_reservation) is not False]
    if len(ahead) >= depth and any(rank.queue in job.queues for job in ahead):
        question = f"whether backfill, which tries {depth} jobs, gets past the {len(ahead)} that may be ahead"
        if effect.fears("priority", question):
            _close([node.name for node in rank.directory.nodes_of(rank.queue)], f"{len(ahead)} jobs are ahead", effect)


def _nodes_of_its_partitions(job: Job, directory: Directory) -> Iterator[str]:
    return (node.name for queue in job.queues for node in directory.nodes_of(queue))


def _close(nodes: Collection[str], words: str, effect: Effect) -> None:
    closed = refusal(Cause.JOBS_AHEAD, "jobs_ahead", words, lasting=False)
    for name in nodes:
        effect.closed_nodes.setdefault(name, closed)
