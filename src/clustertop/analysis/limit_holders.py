"""The jobs that make up the use of a limit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from clustertop.analysis.holdings import holding
from clustertop.model import Accounting, Job, Limit
from clustertop.model.limit import JOBS, NODES, SUBMITTED_JOBS, TIME
from clustertop.policy import Policy, Site
from clustertop.policy.binding import Carrier

_Key = tuple[Carrier | None, str, str | None]
"""A carrier, or `None` for the whole server; what is counted together; and whose count it is."""


class LimitHolders:
    def __init__(self, site: Site, policy: Policy) -> None:
        self._site, self._policy = site, policy

    def of(self, limit: Limit) -> list[Job] | None:
        """The largest holder comes first. `None` for a budget or a limit with conditions, where that cannot be told."""
        if limit.conditions or limit.counts == "seconds" or self._site.snapshot.jobs is None:
            return None
        carriers: Iterable[Carrier | None] = [None]
        if limit.scope != "server":
            carriers = dict.fromkeys(Carrier(limit.scope, limit.owner, variant) for variant in (None, limit.variant))
        subject = None if limit.per == "all" else limit.subject
        jobs = {job.id: job for carrier in carriers for job in self._jobs.get((carrier, limit.per, subject), ())}
        shares = [(self.share(job, limit), job) for job in jobs.values()]
        return [job for share, job in sorted(shares, key=lambda pair: -pair[0]) if share]

    def share(self, job: Job, limit: Limit) -> int:
        if not self._policy.counts_against(job, limit):
            return 0
        if limit.resource in (JOBS, SUBMITTED_JOBS):
            return job.count
        if limit.resource == TIME:
            return job.time_limit_seconds or 0
        if limit.resource == NODES:
            return len(job.allocations or ()) or sum(chunk.nodes for chunk in job.chunks or ())
        licences = job.accounting.licences if job.accounting else {}
        amounts = (job.limits if limit.counts == "limits" else holding(job)) or {}
        return job.count * sum(amount or 0 for key, amount in {**amounts, **licences}.items() if limit.covers(key))

    @cached_property
    def _jobs(self) -> Mapping[_Key, Sequence[Job]]:
        jobs: defaultdict[_Key, list[Job]] = defaultdict(list)
        for job in self._site.snapshot.jobs or ():
            if job.state == "finished":
                continue
            counted_as = job.accounting or Accounting()
            subjects = {
                "all": None,
                "user": job.user,
                "account": job.account,
                "group": counted_as.group,
                "project": counted_as.project,
            }
            for carrier in None, *self._policy.carriers_of(job, self._site):
                for per, subject in subjects.items():
                    if subject or per == "all":
                        jobs[carrier, per, subject].append(job)
        return jobs
