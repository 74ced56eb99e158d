"""What the jobs in a list count against each limit. It stands in where the controller's own counts were not read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from clustertop.parsing.host_lists import hosts
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert import job_states
from clustertop.sources.slurm.wire.limit_records import Accounting, LimitName
from clustertop.sources.slurm.wire.notation import array_size, tres

Counted = Literal["jobs", "submitted", "tres", "running_minutes"]
COUNTED: Mapping[LimitName, Counted] = {
    "GrpJobs": "jobs",
    "MaxJobs": "jobs",
    "MaxJobsPerUser": "jobs",
    "MaxJobsPerAccount": "jobs",
    "GrpSubmitJobs": "submitted",
    "MaxSubmitJobs": "submitted",
    "MaxSubmitJobsPerUser": "submitted",
    "MaxSubmitJobsPerAccount": "submitted",
    "GrpTRES": "tres",
    "MaxTRESPerUser": "tres",
    "MaxTRESPerAccount": "tres",
    "GrpTRESRunMins": "running_minutes",
    "MaxTRESRunMinsPerUser": "running_minutes",
    "MaxTRESRunMinsPerAccount": "running_minutes",
}


class Holder(NamedTuple):
    """A QOS, perhaps for one user or account; or an account; or a user's association."""

    qos: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""


class UseByJobs:
    def __init__(self, records: wire.Records, accounting: Accounting, *, saw_all_jobs: bool) -> None:
        self._records, self.saw_all_jobs = records, saw_all_jobs
        associations = accounting.associations or ()
        self._parents = {known.account: known.parent for known in associations if not known.user}
        self._own_partitions = {(known.user, known.account, known.partition) for known in associations}
        self._partition_qos = {partition.name: partition.qos for partition in records.partitions or ()}
        self._usage_factors = {qos.name: qos.usage_factor for qos in accounting.qos or ()}

    def used(self, holder: Holder, counted: Counted, label: str) -> int | None:
        """Returns `None` where jobs that count may not be in the list."""
        if not self._is_complete(holder):
            return None
        jobs = self._jobs.get(holder, ())
        if counted == "submitted":
            return sum(map(_tasks, jobs))
        started = [job for job in jobs if _state(job) in ("running", "suspended")]
        if counted == "jobs":
            return len(started)
        if counted == "running_minutes":
            return int(sum(_amount(job, label) * self._minutes_left(job) for job in started))
        if label == "node":  # A node counts once, however many of the jobs are on it.
            with suppress(ValueError):
                return len({name for job in started for name in hosts(job.nodes)})
        return sum(_amount(job, label) for job in started)

    def holders_under(self, qos: str) -> list[Holder]:
        """The users and accounts that have jobs under a QOS."""
        return [holder for holder in self._jobs if holder.qos == qos and (holder.user or holder.account)]

    def _is_complete(self, holder: Holder) -> bool:
        if holder.user and holder.user == self._records.user and self._records.jobs is not None:
            return all(lost.kind != "job" for lost in self._records.unreadable)
        return self.saw_all_jobs and bool(holder.qos or holder.user or self._knows_all_accounts)

    @cached_property
    def _knows_all_accounts(self) -> bool:
        accounts = {holder.account for holder in self._jobs if holder.user and holder.account}
        return all("root" in self._lineage(account) for account in accounts)

    def _minutes_left(self, job: wire.Job) -> float:
        factor = self._usage_factors.get(job.qos)
        seconds = max(0, (job.end_time or 0) - self._records.observed_at.timestamp())
        return seconds / 60 * (1 if factor is None else factor)

    @cached_property
    def _jobs(self) -> Mapping[Holder, list[wire.Job]]:
        jobs: defaultdict[Holder, list[wire.Job]] = defaultdict(list)
        for job in self._records.jobs or ():
            if _state(job) not in (None, "finished"):
                for holder in self._holders(job):
                    jobs[holder].append(job)
        return jobs

    def _holders(self, job: wire.Job) -> Iterator[Holder]:
        user, account, partitions = job.user_name, job.account, job.partition.split(",")
        for qos in {job.qos, *(self._partition_qos.get(name, "") for name in partitions)} - {""}:
            yield from {Holder(qos), Holder(qos, user=user), Holder(qos, account=account)}
        has_own = (user, account, partitions[0]) in self._own_partitions
        yield Holder(user=user, account=account, partition=partitions[0] if has_own else "")
        yield from (Holder(account=name) for name in self._lineage(account))

    def _lineage(self, account: str) -> list[str]:
        lineage: list[str] = []
        while account and account not in lineage:
            lineage.append(account)
            account = self._parents.get(account, "")
        return lineage


def _state(job: wire.Job) -> str | None:
    native = job_states.native_state(job.job_state)
    return job_states.STATES[native] if native else None


def _amount(job: wire.Job, label: str) -> int:
    return tres(job.request.tres_alloc_str).get(label) or 0


def _tasks(job: wire.Job) -> int:
    with suppress(ValueError):  # The job is reported as unreadable elsewhere.
        return array_size(job.array_task_string) if job.array_task_string else 1
    return 1
