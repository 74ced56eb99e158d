"""What a job counts against each limit that binds it."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from clustertop.model import Limit
from clustertop.model.keys import is_accelerator, model_of
from clustertop.model.limit import JOBS, NODES, SUBMITTED_JOBS, TIME, WITHIN_ONE_JOB
from clustertop.model.request import Request
from clustertop.policy import Cause, Charge, Placement, Site
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.slurm.convert.limits import BILLING, SPENT_BUDGETS
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.effect import Effect
from clustertop.sources.slurm.policy.enrolment import HOW_TO_SUPPLY, Enrolment
from clustertop.sources.slurm.policy.job_size import JobSize
from clustertop.sources.slurm.policy.precedence import Binding, is_counted_under

_OWNERS = {"qos": "the QOS", "account": "the account", "user": "the user"}


@dataclass(frozen=True)
class Charging:
    site: Site
    request: Request
    enrolment: Enrolment
    binding: Binding
    size: JobSize
    queue: str | None
    seconds: int | None
    has_time: bool
    """Otherwise `seconds` is only the partition's maximum, which Slurm gives the job as it starts."""

    def apply(self, effect: Effect) -> None:
        limits = self.binding.limits
        if self.binding.possible:
            question = f"which accounts are above {self.enrolment.account}, whose limits hold too ({self._advice})"
            limits = [*limits, *self.binding.possible] if effect.fears("limits", question) else limits
        if limits and Directory.of(self.site).enforces("limits") is None:
            question = "whether Slurm enforces the limits that it would break, which only `scontrol show config` tells"
            limits = limits if effect.fears("limits", question) else []
        for limit in filter(self._concerns_the_job, limits):
            # Each account above the job's has a charge of its own, so none must bring its parent in again.
            effect.charges += self._charges(replace(limit, parent=None), effect)

    @property
    def _advice(self) -> str:
        if "account_use" in Directory.of(self.site).rules.hidden:
            return "PrivateData=usage hides it from you"
        return HOW_TO_SUPPLY

    def _concerns_the_job(self, limit: Limit) -> bool:
        if limit.resource == SUBMITTED_JOBS:
            return not self.request.job_id
        is_typed = is_accelerator(limit.resource) and model_of(limit.resource) is not None
        return not is_typed or limit.kind == "minimum" or self.size.names_model(limit.resource)

    def _charges(self, limit: Limit, effect: Effect) -> Iterator[Charge]:
        if limit.counts == "seconds" and self._usage_factor == 0 and limit.resource != TIME:
            limit = replace(limit, used=0)
        if limit.used is None and limit.per not in WITHIN_ONE_JOB and self._takes(limit):
            what = f"{limit.native_name} of {_OWNERS[limit.scope]} {limit.owner}"
            effect.obstacles.append(doubt(Cause.LIMIT, "limits", f"how much of the {what} is in use ({self._advice})"))
            limit = replace(limit, used=0)
        if limit.counts == "seconds":
            yield from self._budget(limit, effect)
        elif limit.resource == SUBMITTED_JOBS:
            yield Charge(limit, self.request.array.size if self.request.array else 1)
        elif limit.resource == TIME:
            yield Charge(limit, self._scaled_seconds)
        elif limit.resource == NODES and limit.per not in WITHIN_ONE_JOB:
            yield self._shared_nodes(limit, effect)
        elif self._needs_own_count(limit):
            nodes = self.size.asked(NODES) if limit.per == "node" else 1
            yield Charge(limit, self._amount(limit, effect) // nodes)
        else:
            yield Charge(limit)

    def _needs_own_count(self, limit: Limit) -> bool:
        """The judge does not know what a job costs, that a MIG slice is a GPU, or that a whole node's GPUs count."""
        if is_accelerator(limit.resource) and self.size.takes_whole_nodes:
            return True
        return limit.resource == BILLING or (limit.resource == "gpu" and self.size.takes_slices)

    def _budget(self, limit: Limit, effect: Effect) -> Iterator[Charge]:
        is_safe = Directory.of(self.site).enforces("whole_budgets")
        if limit.native_name in SPENT_BUDGETS and not is_safe and self._takes(limit):
            question = "whether a job must be able to finish within a budget, which only `scontrol show config` tells"
            if is_safe is False or not effect.fears("limits", question):
                yield Charge(limit, 1)  # Any job starts while something is left.
                if self.enrolment.refuses_beyond_limits and not self.request.job_id:
                    yield Charge(replace(limit, per="job", used=None), self._spending(limit, effect))
                return
        if not self.has_time and self._takes(limit):
            budget = f"the {limit.native_name} of {_OWNERS[limit.scope]} {limit.owner}"
            if self.seconds is None or effect.fears("limits", f"whether a job without --time can keep to {budget}"):
                words = f"a job without a time limit cannot keep to {budget}; give --time"
                effect.obstacles.append(refusal(Cause.QUEUE_RULE, "quota", words, lasting=True))
        is_plain = self._scaled_seconds == self.seconds and not self._needs_own_count(limit)
        yield Charge(limit, None if is_plain else self._spending(limit, effect))

    def _spending(self, limit: Limit, effect: Effect) -> int:
        return (1 if limit.resource == TIME else self._amount(limit, effect)) * (self._scaled_seconds or 0)

    def _amount(self, limit: Limit, effect: Effect) -> int:
        if limit.resource == BILLING and Directory.of(self.site).rules_of(self.queue).billing_weights is None:
            is_feared = effect.fears("limits", f"what the job costs, since partition {self.queue}'s weights are unread")
            return (limit.bound or 0) + 1 if is_feared else limit.bound or 0 if limit.kind == "minimum" else 0
        better, worse = sorted(self.size.range_of(limit.resource), reverse=limit.kind == "minimum")
        question = f"how much the job counts against {limit.native_name}, which depends on the nodes that it gets"
        return worse if worse != better and effect.fears("limits", question) else better

    def _shared_nodes(self, limit: Limit, effect: Effect) -> Charge:
        """A node on which such jobs already run is not counted again, but Slurm need not choose one."""
        most = sum(part.most_nodes for part in self.request.all_parts())
        if not limit.used or limit.bound is None or limit.used + most <= limit.bound:
            return Charge(limit)
        owner = f"{_OWNERS[limit.scope]} {limit.owner}"
        if effect.fears("limits", f"whether Slurm picks nodes that already count against the limit of {owner}"):
            return Charge(limit)
        if limit.used >= limit.bound and self.site.snapshot.has_all_jobs:
            self._keep_to(limit, effect)
        return Charge(replace(limit, used=0))

    def _keep_to(self, limit: Limit, effect: Effect) -> None:
        directory = Directory.of(self.site)
        jobs = (job for job in directory.running_jobs if is_counted_under(limit, job, self.site))
        in_use = {allocation.node for job in jobs for allocation in job.allocations or ()}
        words = f"{_OWNERS[limit.scope]} {limit.owner} allows no further node"
        closed = refusal(Cause.QUEUE_RULE, "quota", words, lasting=False)
        effect.closed_nodes |= {node.name: closed for node in directory.nodes_of(self.queue) if node.name not in in_use}

    def _takes(self, limit: Limit) -> bool:
        return limit.resource in (JOBS, SUBMITTED_JOBS, TIME) or self.size.range_of(limit.resource)[1] > 0

    @property
    def _usage_factor(self) -> float:
        return self.enrolment.qos.usage_factor if self.enrolment.qos else 1

    @property
    def _scaled_seconds(self) -> int | None:
        qos = self.enrolment.qos
        if self.seconds is None or qos is None or "scales_time_limit" not in qos.flags:
            return self.seconds
        return int(self.seconds // 60 * qos.usage_factor) * 60


def memory_allowed(placement: Placement) -> int | None:
    """Returns the most memory on each node that the limits of accounts and QOS leave a job."""
    nodes, seconds = len(placement.assignments), placement.candidate.time_limit_seconds
    bounds = []
    for limit in (charge.limit for charge in placement.candidate.charges if charge.amount is None):
        if (
            limit.scope != "queue"
            and limit.resource == "memory"
            and limit.kind == "maximum"
            and limit.bound is not None
        ):
            left = (limit.bound - (limit.used or 0)) // (1 if limit.per == "node" else nodes)
            bounds.append(left // (seconds or 1) if limit.counts == "seconds" else left)
    return min(bounds, default=None)
