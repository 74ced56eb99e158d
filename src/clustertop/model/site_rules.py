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
    """The name by which a job is charged to it."""
    parent: str | None = None
    """`None` for the root, and where it could not be read."""
    is_root: bool = False
    """It is the top of the tree of accounts."""


class Membership(Struct, frozen=True, gc=False, kw_only=True):
    """A user's right to run under an account."""

    user: str
    """The user's login name."""
    account: str
    """The account that the user may run under."""
    queue: str | None = None
    """It holds only there, in place of the one that names no queue."""
    variant: str
    """The `variant` of the limits that it carries, whose scope is `user`."""
    is_default: bool | None = None
    """The user's jobs get this account if they name none. `None` if that was not read."""
    qos: tuple[str, ...] | None = None
    """Those that its jobs may take. `None` if they were not read."""
    default_qos: str | None = None
    """The QOS that its jobs get if they name none."""
    least_fair_share: float = 0
    """The lower bound of its fair-share factor, from 0 to 1."""
    most_fair_share: float = 1
    """The upper bound of its fair-share factor. The two are equal where it is known exactly."""
    priority: int = 0
    """Its own factor in a job's priority, before the weight is applied."""


class Qos(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    """The name by which a job asks for it."""
    priority: int = 0
    """Its factor in a job's priority, before the weight is applied."""
    flags: tuple[QosFlag, ...] = ()
    """Its flags and preemption modes that bear on whether a job starts."""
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
    """The queue's name."""
    tier: int | None = None
    """Jobs of a higher tier go first, whatever their priority."""
    priority: int | None = None
    """Its factor in a job's priority, before the weight is applied: Slurm's `PriorityJobFactor`."""
    when_preempted: WhenPreempted | None = None
    """What happens to its jobs when those of a higher tier need room. `None` leaves it to the cluster."""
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
    """Backfill plans start times in steps of this length: Slurm's `bf_resolution`."""
    backfill_window_seconds: int = 86_400
    """No nodes are kept for a job that would start later than this."""


class Preemption(Struct, frozen=True, gc=False, kw_only=True):
    by: Literal["qos", "tier", "nothing"]
    """What lets one job displace another: its QOS, or its queue's tier."""
    when_preempted: WhenPreempted = "exempt"
    """What happens to a displaced job, unless its QOS or queue says. An `exempt` job is never displaced."""
    safe_seconds: int = 0
    """For how long a job that has started cannot be ended, unless its QOS says."""
    within_qos: bool = False
    """A job may displace those of its own QOS that have a lower priority."""
    only_lower_priority: bool = False
    """A job never displaces one with a higher priority, whatever their QOS or tiers."""
    most_priority: int | None = None
    """A job with more is never displaced."""


class SiteRules(Struct, frozen=True, kw_only=True):
    """Whatever is `None` was not read."""

    enforced: tuple[Enforced, ...] | None = None
    """Which rules stop a job, as `AccountingStorageEnforce` sets them in Slurm."""
    hidden: tuple[Hidden, ...] = ()
    """What the scheduler keeps from the user who read it."""
    accounts: tuple[Account, ...] = ()
    """The accounts that were read, each with its parent."""
    memberships: tuple[Membership, ...] | None = None
    """Which user may run under which account. Slurm calls these associations."""
    only_user: str | None = None
    """Where the memberships are not everybody's, the user whose they are."""
    qos: tuple[Qos, ...] | None = None
    """Each QOS of the cluster."""
    queues: tuple[QueueRules, ...] = ()
    """Each queue's settings for priority, preemption and billing."""
    ordering: Ordering | None = None
    """How waiting jobs are ranked, and which may pass others."""
    preemption: Preemption | None = None
    """Which running jobs a new one may displace."""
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
