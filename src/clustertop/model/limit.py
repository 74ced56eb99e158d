"""One bound on what jobs may take: a Slurm QOS or association, a PBS rule, a ResourceQuota, a Kueue queue."""

from typing import Literal

from msgspec import Struct

from clustertop.model.keys import class_of, is_accelerator, model_of

LimitScope = Literal[
    "queue",
    "server",
    "qos",
    "account",
    "user",
    "reservation",
    "local_queue",
    "cluster_queue",
    "cohort",
    "volcano_queue",
    "rule",
    "parallel_environment",
]
"""A `queue` is one of the snapshot's queues, whatever the scheduler calls it."""
CountedPer = Literal["job", "node", "task", "container", "cpu", "user", "account", "group", "project", "all"]
LimitsRead = Literal["everybody", "user", "nobody"]

JOBS, SUBMITTED_JOBS, NODES, TIME = "jobs", "submitted_jobs", "nodes", "time"
"""What a limit can bound besides a resource key. `time` is in seconds."""
STANDARD_OBJECT_QUOTAS = (
    r"count/(pods|services|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas"
    r"|(cron)?jobs\.batch|(deployments|replicasets|statefulsets|daemonsets)\.apps"
    r"|resourceclaim(template)?s\.resource\.k8s\.io)|services\.(loadbalancers|nodeports)|requests\.storage"
)
"""A pattern for the quotas on objects whose names are the same at every site, and so need no hiding."""
WITHIN_ONE_JOB: frozenset[CountedPer] = frozenset({"job", "node", "task", "container", "cpu"})

LimitId = tuple[str | bool | None, ...]


class WantedLimits(Struct, frozen=True):
    """Whose limits a read should fetch. That costs a scheduler more, so each command asks for what it needs."""

    whose: LimitsRead = "everybody"
    user: str | None = None
    """For `user`, somebody other than the one who reads."""


EVERYBODYS_LIMITS, NO_LIMITS = WantedLimits("everybody"), WantedLimits("nobody")


class Limit(Struct, frozen=True, gc=False, kw_only=True):
    """What is left of it is computed by the judge's State, because that depends on its relatives."""

    scope: LimitScope
    """What carries it. A `queue` is one of the snapshot's queues."""
    owner: str
    """The name of what carries it."""
    per: CountedPer
    """What is counted together."""
    subject: str | None = None
    """Whose count this is. `None` is the rule for each user, account, group or project that has none of their own."""
    resource: str
    """A resource key, or `jobs`, `submitted_jobs`, `nodes` or `time`. A licence is `other/NAME`."""
    bound: int | None
    """`None` if it could not be read. Where there is no limit, there is no record."""
    used: int | None = None
    """How much of it is taken."""
    kind: Literal["maximum", "minimum", "guarantee"] = "maximum"
    """A job must ask for a `minimum`. A `guarantee` is kept from others, and bounds nothing for its owner."""
    beyond: Literal["waits", "refused"] = "waits"
    """What happens to a job that would break it."""
    native_name: str | None = None
    """The scheduler's own word for it."""
    variant: str | None = None
    """Tells apart an owner's limits on one resource: a ResourceQuota's name, a Kueue flavor, a partition."""
    counts: Literal["requests", "limits", "seconds"] = "requests"
    """`limits` are a pod's. `seconds` is a budget: the amount times the time for which it is held."""
    conditions: tuple[str, ...] = ()
    """It binds only jobs that meet all of these, such as a ResourceQuota's scopes. Only a policy can tell."""
    parent: str | None = None
    """The owner of the next limit up, which has the same `per`, `resource`, `counts` and `variant`."""
    parent_scope: LimitScope | None = None
    """Where the parent's differs from `scope`."""
    pooled: bool = False
    """It lends to its parent and borrows from it, as in Kueue. Otherwise the parent's bound simply holds as well."""
    lending_limit: int | None = None
    """The most that it lends."""
    borrowing_limit: int | None = None
    """The most that it borrows. For it and `lending_limit`, `None` is no limit."""

    @property
    def id(self) -> LimitId:
        """Stays the same while the bound and the use change."""
        place = self.scope, self.owner, self.per, self.subject
        return *place, self.resource, self.kind, self.counts, self.variant, self.native_name

    def covers(self, key: str) -> bool:
        """Whether an amount under this key counts against it. A bound on `gpu` covers every model."""
        if key == self.resource:
            return True
        return is_accelerator(key) and class_of(key) == class_of(self.resource) and model_of(self.resource) is None
