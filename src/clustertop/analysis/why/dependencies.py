"""The jobs that a waiting job depends on, and whether they can still satisfy it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from clustertop.analysis.array_tasks import waits_among
from clustertop.analysis.line import turn_in_line
from clustertop.analysis.why.answer import DependedOn
from clustertop.model import JOB_STATES, WAITING_STATES, Job, Snapshot
from clustertop.model.dependency import JobDependency
from clustertop.model.job import Ending

_FINAL_FAILURES: frozenset[Ending] = frozenset({"failed", "cancelled", "timeout", "out_of_memory"})
"""After any other bad end the job may run again, or it is not known how it ended."""
_LONGEST_CHAIN = 50


class Dependencies:
    def __init__(self, snapshot: Snapshot) -> None:
        self._jobs = snapshot.jobs or ()
        self._hopeless: dict[str, bool] = {}

    def of(self, job: Job) -> list[DependedOn]:
        found = [row for wanted in _listed(job) for row in self._rows(job, wanted)]
        return sorted(found, key=lambda row: row.can_be_met)

    def can_never_be_met(self, job: Job, depth: int = 0) -> bool:
        if job.id not in self._hopeless:
            self._hopeless[job.id] = False  # This ends a loop of dependencies.
            lost = [self._is_lost(wanted, depth) for wanted in _listed(job)]
            needs_one = bool(job.queueing and job.queueing.needs_one_dependency)
            self._hopeless[job.id] = bool(lost) and (all(lost) if needs_one else any(lost))
        return self._hopeless[job.id]

    def _rows(self, job: Job, wanted: JobDependency) -> Iterator[DependedOn]:
        namesakes = self._namesakes(job) if wanted.on == "namesakes" else []
        for other in namesakes:
            yield _row(other.id, wanted, [other], can_be_met=True)
        if not namesakes:
            yield _row(wanted.job_id, wanted, self._named(wanted.job_id), can_be_met=not self._is_lost(wanted, 0))

    def _is_lost(self, wanted: JobDependency, depth: int) -> bool:
        """A job that can never start may still be cancelled, which is an end and a failure, but no success."""
        if wanted.has_failed or wanted.on not in ("success", "failure"):
            return wanted.has_failed
        others = self._named(wanted.job_id)
        if wanted.on == "failure":
            # Of an array, the task that failed may have been forgotten.
            return [(other.id, other.ending) for other in others] == [(wanted.job_id, "completed")]
        if any(other.ending in _FINAL_FAILURES for other in others):
            return True
        waiting = [other for other in others if other.state in WAITING_STATES] if depth < _LONGEST_CHAIN else []
        return any(self.can_never_be_met(other, depth + 1) for other in waiting)

    def _named(self, job_id: str | None) -> Sequence[Job]:
        if job_id is None:
            return ()
        array = self._by_name.get(job_id.partition("_")[0], ())
        return self._by_name.get(job_id) or [other for other in array if waits_among(job_id, other.id)]

    def _namesakes(self, job: Job) -> list[Job]:
        return [
            other
            for other in (self._jobs if job.name else ())
            if (other.name, other.user) == (job.name, job.user)
            and other.state != "finished"
            and (other.state not in WAITING_STATES or turn_in_line(other)[1:] < turn_in_line(job)[1:])
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Job]]:
        jobs: defaultdict[str, list[Job]] = defaultdict(list)
        for job in self._jobs:
            for name in {job.id, job.group or job.id}:
                jobs[name].append(job)
        return dict(jobs)


def _listed(job: Job) -> Sequence[JobDependency]:
    return job.queueing.depends_on if job.queueing else ()


def _row(job_id: str | None, wanted: JobDependency, jobs: Sequence[Job], *, can_be_met: bool) -> DependedOn:
    """A task that failed speaks for an array which had to succeed, and otherwise its liveliest task does."""
    if not jobs:
        return DependedOn(id=job_id, on=wanted.on, can_be_met=can_be_met)
    failed = [job for job in jobs if job.ending in _FINAL_FAILURES and wanted.on == "success"]
    shown = failed[0] if failed else min(jobs, key=lambda job: JOB_STATES.index(job.state))
    ends = [job.ends_by for job in jobs if job.state != "finished"]
    return DependedOn(
        id=shown.id if failed else job_id,
        on=wanted.on,
        name=shown.name,
        user=shown.user,
        state=shown.state,
        reason_code=shown.reason.code if shown.reason and shown.state in WAITING_STATES else None,
        ending=shown.ending,
        until=max(filter(None, ends), default=None) if all(ends) and not failed else None,
        can_be_met=can_be_met,
    )
