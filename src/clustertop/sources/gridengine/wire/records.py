"""What is kept of the commands' output. A capture is these records, so they hold no environment, command or path."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.model import Viewer
from clustertop.model.job import WaitsFor
from clustertop.sources import base

Kind = Literal["complex", "host", "queue", "pe", "acl", "hostgroup", "project", "user", "rule", "cluster", "request"]


class Object(Struct, omit_defaults=True):
    """One object of `qconf`. A quota's rule is named `SET/NUMBER`, and attributes that are not set are left out."""

    kind: Kind
    name: str
    attributes: dict[str, str]
    where: str = ""
    """For a queue's exceptions, such as `[gpu03=8]`, the host or host group."""


class Instance(Struct):
    """One queue on one host."""

    queue: str
    host: str
    slots: int | None
    used: int | None
    reserved: int
    state: str


class Host(Struct):
    name: str
    summary: dict[str, str]
    """The columns of plain `qhost`."""
    values: dict[str, str]
    """The resources of `qhost -F`. A consumable's value is what is left."""
    dominance: dict[str, str]
    """Where each value comes from: `g`lobal or `h`ost, and then `c`onsumable, `f`ixed or `l`oad."""


class Asked(Struct):
    """What alike jobs request."""

    resources: dict[str, str]
    queues: list[str]
    pe: str | None = None
    pe_range: str | None = None
    predecessors: list[str] = []
    """The numbers of the jobs that it still waits for."""
    has_master_queue: bool = False


class JobRow(Struct, gc=False):
    """A job's part in one queue instance, or its waiting tasks."""

    number: str
    name: str
    owner: str
    state: str
    priority: float
    at: datetime | None
    """When it started, or if it waits, when it was submitted."""
    slots: int
    tasks: str | None
    instance: str | None
    asked: int
    """Its place in `Records.asked`."""


class QuotaUse(Struct):
    rule: str
    filters: dict[str, str]
    used: dict[str, str]


class AdvanceReservation(Struct):
    id: str
    state: str
    starts_at: datetime | None
    ends_at: datetime | None
    slots: dict[str, int]
    """By queue instance."""


class Records(base.Records, kw_only=True):
    """Whatever is `None` was not read."""

    source_name = "gridengine"

    version: str | None = None
    viewer: Viewer | None = None
    login: str | None = None
    hosts: list[Host] | None = None
    instances: list[Instance] | None = None
    jobs: list[JobRow] | None = None
    asked: list[Asked] = []
    projects: dict[str, str] | None = None
    """By job number, for the jobs that have one."""
    masters: dict[str, str] = {}
    """By job id, the queue instance of a parallel job's master task."""
    waits: dict[str, WaitsFor] = {}
    """By job number, what the scheduler says that it waits for."""
    objects: list[Object] = []
    has_quotas: bool = False
    """The resource quota sets were read, so there are no others."""
    quota_use: list[QuotaUse] | None = None
    reservations: list[AdvanceReservation] | None = None
