"""A cluster at one moment, and the outcome of trying to read it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model.admission import Admission
from clustertop.model.device_claim import DeviceClass
from clustertop.model.job import Job
from clustertop.model.keys import key_order
from clustertop.model.ledger import Ledger, Total
from clustertop.model.limit import Limit, LimitsRead
from clustertop.model.login import Login
from clustertop.model.node import Node
from clustertop.model.notice import Gap, Notice
from clustertop.model.priority import DisruptionBudget, PriorityClass
from clustertop.model.queue import Queue
from clustertop.model.reservation import Reservation
from clustertop.model.section import Section
from clustertop.model.site_rules import SiteRules

FORMAT = 2
Status = Literal["ok", "partial", "stale", "down"]


class Viewer(Struct, frozen=True, gc=False, kw_only=True):
    """Who is looking. Where jobs have no user, those in the viewer's `queue` are theirs."""

    user: str | None = None
    """Their user name on the cluster."""
    queue: str | None = None
    """Their namespace or queue."""
    groups: tuple[str, ...] | None = None
    """The Unix groups that they are in."""
    accounts: tuple[str, ...] | None = None
    """The accounts that they may charge."""
    other_users: tuple[str, ...] = ()
    """Their user names by their other routes to this cluster."""
    other_queues: tuple[str, ...] = ()
    """Who they are by their other routes to this cluster. Those jobs are theirs too."""


class Snapshot(Struct, frozen=True, kw_only=True):
    scheduler: str
    """kubernetes, slurm, torque, openpbs, gridengine, mesos, unifyops, local, or a plug-in's name."""
    version: str | None = None
    """The scheduler's release."""
    observed_at: datetime
    """When the scheduler said this."""
    viewer: Viewer | None = None
    """Whose jobs `--mine` picks."""
    shows_waiting: bool = True
    """False where waiting work is kept outside the scheduler, so that demand is unknown."""
    shows_placement_rules: bool = False
    """Jobs' `placement_rules` were read, so a job without them has none."""
    warnings: tuple[Notice, ...] = ()
    """What could not be read, each with a [code](troubleshooting.md#warning-codes)."""
    adds_nodes: bool = False
    """The cluster adds nodes on demand, so today's nodes cannot prove that a job will never fit."""
    has_unread_devices: bool = False
    """There are signs of devices that are in no node's resources."""
    expects_devices: bool = False
    """Devices are still being published, so today's cannot prove that a job will never fit."""
    device_classes: tuple[DeviceClass, ...] | None = None
    """The classes from which claims pick devices. `None` if they were not read."""
    priority_classes: tuple[PriorityClass, ...] = ()
    """Those that were read, or that jobs show."""
    has_all_priority_classes: bool = False
    """The list itself was read, so there is no other class, and no default but one that it marks."""
    disruption_budgets: tuple[DisruptionBudget, ...] | None = None
    """Those that protect a running job. `None` if they were not read."""
    limits_read: LimitsRead = "nobody"
    """Whose limits were read. `user` is the viewer's alone."""
    limits: tuple[Limit, ...] | None = None
    """`None` if the source makes no such records, and then the bounds in its queues hold."""
    admission: Admission | None = None
    """The queues that hold jobs back before the scheduler sees them. `None` if there is no sign of any."""
    reservations: tuple[Reservation, ...] | None = None
    """Present and later ones. `None` if they were not read."""
    sections: tuple[Section, ...] = ()
    """The pieces of those nodes that are handed out in pieces, or under rules of their own."""
    rules: Mapping[str, str] = {}
    """The scheduler's own settings for the whole cluster. Only that scheduler's policy reads them."""
    site_rules: SiteRules | None = None
    """Accounts, QOS, priority and preemption, where the scheduler has such."""
    totals: Mapping[str, Total] = {}
    """The nodes' ledgers added up, by resource key."""
    nodes: tuple[Node, ...] | None = None
    """Null if they could not be listed."""
    jobs: tuple[Job, ...] | None = None
    """Null if they could not be listed. Finished jobs are left out unless they were asked for."""
    queues: tuple[Queue, ...] | None = None
    """Null if they could not be listed."""

    @property
    def partial(self) -> bool:
        return self._has(*Gap)

    @property
    def has_all_nodes(self) -> bool:
        return self.nodes is not None and not self._has(Gap.NODES_INCOMPLETE)

    @property
    def has_all_jobs(self) -> bool:
        return self.jobs is not None and not self._has(Gap.JOBS_INCOMPLETE)

    @property
    def has_all_waiting(self) -> bool:
        return self.shows_waiting and self.has_all_jobs

    @property
    def names_hidden(self) -> bool:
        """Whether a server has put stand-ins in place of the names of users, queues and jobs."""
        return any(warning.code == "names_hidden" for warning in self.warnings)

    def is_repeat_of(self, other: "Snapshot") -> bool:
        """Whether only the time differs. That is quick to tell where the two share their records."""
        return replace(self, observed_at=other.observed_at) == other

    def _has(self, *gaps: Gap) -> bool:
        return any(warning.code in gaps for warning in self.warnings)


class Report(Struct, frozen=True, kw_only=True):
    cluster: str
    """The cluster's name."""
    source: str | None = None
    """Its address, without secrets."""
    login: Login | None = None
    """How the tools of the user who read it reach it."""
    native_id: str | None = None
    """Its id at its source."""
    identity: str | None = None
    """An opaque digest that is equal by every route and lasts, where the scheduler has an id to make it from."""
    fingerprints: tuple[str, ...] = ()
    """Opaque digests of what only this cluster has at present. Live reports that share one are of one cluster."""
    also_named: tuple[str, ...] = ()
    """The names of the other routes to this cluster, whose reports this one stands for."""
    via: tuple[str, ...] = ()
    """The hubs that it came through."""
    status: Status
    """How much could be read."""
    error: str | None = None
    """What failed, and what to try."""
    error_code: str | None = None
    """The [code](troubleshooting.md#error-codes) of the error, for programs."""
    attempted_at: datetime
    """When the read began."""
    duration_seconds: float | None = None
    """How long the read took."""
    snapshot: Snapshot | None = None
    """It is null if the cluster is down."""


class SnapshotFile(Struct, frozen=True):
    """What `clustertop snapshot` prints."""

    format: int
    """The number of the file's format."""
    reports: tuple[Report, ...]
    """One for each cluster."""


def totals_of(nodes: Iterable[Node] | None) -> dict[str, Total]:
    ledgers: defaultdict[str, list[Ledger]] = defaultdict(list)
    for node in nodes or ():
        for key, ledger in node.resources.items():
            ledgers[key].append(ledger)
    return {key: Total.over(ledgers[key]) for key in sorted(ledgers, key=key_order)}
