"""The records of accounting, reservations, licences and priority. Units are those of `records`."""

from typing import Literal

from msgspec import Struct

LimitName = Literal[
    "GrpJobs",
    "GrpSubmitJobs",
    "GrpWall",
    "GrpTRES",
    "GrpTRESMins",
    "GrpTRESRunMins",
    "MaxJobs",
    "MaxSubmitJobs",
    "MaxWall",
    "MaxTRESPerJob",
    "MaxTRESPerNode",
    "MaxTRESMinsPerJob",
    "MinTRESPerJob",
    "MaxJobsPerUser",
    "MaxSubmitJobsPerUser",
    "MaxTRESPerUser",
    "MaxTRESRunMinsPerUser",
    "MaxJobsPerAccount",
    "MaxSubmitJobsPerAccount",
    "MaxTRESPerAccount",
    "MaxTRESRunMinsPerAccount",
]


class Record(Struct, frozen=True, gc=False, omit_defaults=True):
    pass


class Bound(Record, frozen=True, kw_only=True):
    name: LimitName
    tres: str = ""
    """As in `gres/gpu`, for a limit on one."""
    limit: int | None
    """`None` if there is one that could not be read."""
    used: int | None = None
    running: int | None = None
    """For GrpTRESMins, what the running jobs may still spend."""
    user: str = ""
    account: str = ""
    """Whose count this is, under a QOS's limit for each user or account."""


class Association(Record, frozen=True, kw_only=True):
    account: str
    user: str = ""
    partition: str = ""
    parent: str = ""
    is_default: bool | None = None
    is_operator: bool = False
    qos: tuple[str, ...] | None = None
    default_qos: str = ""
    priority: int = 0
    fair_share: float | None = None
    """To two decimals, as scontrol prints it."""
    exact_fair_share: float | None = None
    bounds: tuple[Bound, ...] = ()
    """A user's association has the Max limits that it inherits."""


class Qos(Record, frozen=True, kw_only=True):
    name: str
    priority: int = 0
    flags: tuple[str, ...] = ()
    preempt: tuple[str, ...] = ()
    preempt_mode: str = ""
    preempt_exempt_seconds: int | None = None
    usage_factor: float | None = None
    limit_factor: float | None = None
    bounds: tuple[Bound, ...] = ()
    lists_use: bool = False
    """A user or an account that is not among the bounds uses nothing."""


class Accounting(Record, frozen=True, kw_only=True):
    associations: tuple[Association, ...] | None = None
    qos: tuple[Qos, ...] | None = None
    has_qos_settings: bool = False
    """The flags of each QOS and whom it preempts were read, which only slurmdbd tells."""
    only_user: str = ""
    """Only this user's associations and their parents were asked for."""


class Cores(Record, frozen=True):
    node: str
    count: int


class Reservation(Record, frozen=True, kw_only=True):
    name: str
    start_time: int | None = None
    end_time: int | None = None
    state: str = ""
    nodes: str = ""
    cores: tuple[Cores, ...] = ()
    """Of the nodes that it does not take whole."""
    partition: str = ""
    flags: tuple[str, ...] = ()
    users: str = ""
    groups: str = ""
    accounts: str = ""
    qos: str = ""
    """In these four lists, a name with a minus in front is shut out."""
    licenses: str = ""


class License(Record, frozen=True, kw_only=True):
    name: str
    total: int | None = None
    free: int | None = None


class PriorityParts(Record, frozen=True, kw_only=True):
    job_id: int
    parts: dict[str, int]


class Scheduling(Record, frozen=True, kw_only=True):
    """The settings that bear on who starts. Plugins are named without their kind."""

    storage_type: str = ""
    enforce: str = ""
    scheduler_type: str = ""
    backfill_depth: int | None = None
    backfill_resolution: int | None = None
    backfill_window: int | None = None
    priority_type: str = ""
    priority_flags: str = ""
    favor_small: bool = False
    weights: dict[str, int] = {}
    """By what follows `PriorityWeight` in their names. Those of all TRES are added up."""
    has_site_factor: bool = False
    has_submit_plugins: bool = False
    preempt_exempt_seconds: int | None = None
    min_exempt_priority: int | None = None
    max_array_size: int | None = None
    max_array_tasks: int | None = None
