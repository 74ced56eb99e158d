"""What decides, besides hardware and limits, who starts: accounts, service classes, priority and preemption."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Enforced = Literal["memberships", "qos", "limits", "whole_budgets"]
"""With `whole_budgets`, a job starts only if its budget lasts until its time limit."""
Hidden = Literal["jobs", "reservations", "account_use", "other_users"]
WhenPreempted = Literal["exempt", "ends", "suspended"]
PriorityFactor = Literal["age", "membership", "fair_share", "job_size", "queue", "qos", "resources"]
QosFlag = Literal[
    "refuses_beyond_limits",
    "overrides_queue_qos",
    "needs_reservation",
    "exceeds_queue_time",
    "exceeds_queue_max_nodes",
    "exceeds_queue_min_nodes",
    "scales_time_limit",
    "preempts_itself",
    "preempts_only_lower_priority",
]


class Account(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    parent: str | None = None
    """`None` for the root, and where it could not be read."""
    is_root: bool = False


class Membership(Struct, frozen=True, gc=False, kw_only=True):
    """A user's right to run under an account."""

    user: str
    account: str
    queue: str | None = None
    """It holds only there, in place of the one that names no queue."""
    variant: str
    """The `variant` of the limits that it carries, whose scope is `user`."""
    is_default: bool | None = None
    qos: tuple[str, ...] | None = None
    """Those that its jobs may take. `None` if they were not read."""
    default_qos: str | None = None
    least_fair_share: float = 0
    most_fair_share: float = 1
    """Its fair-share factor lies between these two."""
    priority: int = 0


class Qos(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    priority: int = 0
    flags: tuple[QosFlag, ...] = ()
    preempts: tuple[str, ...] = ()
    """The QOS whose jobs its own may displace."""
    when_preempted: WhenPreempted | None = None
    """`None` leaves it to the cluster, as for `safe_seconds`."""
    safe_seconds: int | None = None
    """For how long a job that has started cannot be displaced."""
    usage_factor: float = 1
    """What its jobs' use is multiplied by in budgets."""
    limit_factor: float | None = None
    """What accounts' and users' bounds on resources are multiplied by for its jobs."""


class QueueRules(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    tier: int | None = None
    """Jobs of a higher tier go first, whatever their priority."""
    priority: int | None = None
    when_preempted: WhenPreempted | None = None
    billing_weights: Mapping[str, float] | None = {}
    """What one unit of a resource costs. With none, a job costs its CPUs. `None` if they could not be read."""


class Ordering(Struct, frozen=True, gc=False, kw_only=True):
    """How waiting jobs are ranked, and which may pass others."""

    weights: Mapping[PriorityFactor, int] | None = None
    """Empty if jobs go in the order in which they came. `None` if priority is made in a way that is not known."""
    unscaled: tuple[PriorityFactor, ...] = ()
    """These factors are taken as they are, instead of as a part of the highest."""
    favours_large_jobs: bool = True
    """The factor of a job's size is its part of the cluster's nodes and CPUs."""
    backfills: bool = True
    """A job may pass those ahead if it does not delay them."""
    backfill_depth: int | None = None
    """How many waiting jobs are considered for that."""
    backfill_step_seconds: int = 60
    backfill_window_seconds: int = 86_400
    """No nodes are kept for a job that would start later than this."""


class Preemption(Struct, frozen=True, gc=False, kw_only=True):
    by: Literal["qos", "tier", "nothing"]
    when_preempted: WhenPreempted = "exempt"
    safe_seconds: int = 0
    within_qos: bool = False
    only_lower_priority: bool = False
    most_priority: int | None = None
    """A job with more is never displaced."""


class SiteRules(Struct, frozen=True, kw_only=True):
    """Whatever is `None` was not read."""

    enforced: tuple[Enforced, ...] | None = None
    hidden: tuple[Hidden, ...] = ()
    """What the scheduler keeps from the user who read it."""
    accounts: tuple[Account, ...] = ()
    memberships: tuple[Membership, ...] | None = None
    only_user: str | None = None
    """Where the memberships are not everybody's, the user whose they are."""
    qos: tuple[Qos, ...] | None = None
    queues: tuple[QueueRules, ...] = ()
    ordering: Ordering | None = None
    preemption: Preemption | None = None
    bills_largest_resource: bool = False
    """A job costs its dearest resource on a node, instead of their sum."""
    rewrites_jobs: bool = False
    """A plug-in of the site may change or refuse any job."""
    lists_licences: bool = False
    """Every licence is among the limits."""
    array_indices: int | None = None
    """Every index of an array must be below this."""
    array_tasks: int | None = None
    """The most tasks that one array may have, if the site bounds that too."""
