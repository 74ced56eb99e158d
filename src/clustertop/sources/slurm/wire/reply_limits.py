"""Associations, QOS, reservations and licences in Slurm's JSON."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, convert, field

from clustertop.parsing.host_lists import hosts, how_many
from clustertop.sources.slurm.wire.limit_records import Association, Bound, Cores, License, LimitName, Qos, Reservation
from clustertop.sources.slurm.wire.shapes import Number, Text, Words, as_number, as_states, as_words

_ASSOCIATION_PATHS: Mapping[LimitName, str] = {
    "GrpJobs": "max/jobs/per/count",
    "GrpSubmitJobs": "max/jobs/per/submitted",
    "GrpWall": "max/per/account/wall_clock",
    "GrpTRES": "max/tres/total",
    "GrpTRESMins": "max/tres/group/minutes",
    "GrpTRESRunMins": "max/tres/group/active",
    "MaxJobs": "max/jobs/active",
    "MaxSubmitJobs": "max/jobs/total",
    "MaxWall": "max/jobs/per/wall_clock",
    "MaxTRESPerJob": "max/tres/per/job",
    "MaxTRESPerNode": "max/tres/per/node",
    "MaxTRESMinsPerJob": "max/tres/minutes/per/job",
}
_QOS_PATHS: Mapping[LimitName, str] = {
    "GrpJobs": "max/active_jobs/count",
    "GrpSubmitJobs": "max/jobs/count",
    "GrpWall": "max/wall_clock/per/qos",
    "GrpTRES": "max/tres/total",
    "GrpTRESMins": "max/tres/minutes/total",
    "GrpTRESRunMins": "max/tres/minutes/per/qos",
    "MaxWall": "max/wall_clock/per/job",
    "MaxTRESPerJob": "max/tres/per/job",
    "MaxTRESPerNode": "max/tres/per/node",
    "MaxTRESMinsPerJob": "max/tres/minutes/per/job",
    "MinTRESPerJob": "min/tres/per/job",
    "MaxJobsPerUser": "max/jobs/active_jobs/per/user",
    "MaxSubmitJobsPerUser": "max/jobs/per/user",
    "MaxTRESPerUser": "max/tres/per/user",
    "MaxTRESRunMinsPerUser": "max/tres/minutes/per/user",
    "MaxJobsPerAccount": "max/jobs/active_jobs/per/account",
    "MaxSubmitJobsPerAccount": "max/jobs/per/account",
    "MaxTRESPerAccount": "max/tres/per/account",
    "MaxTRESRunMinsPerAccount": "max/tres/minutes/per/account",
}


class _Tres(Struct):
    type: str
    name: Text = None
    count: Number = None


class _Default(Struct):
    qos: Text = None


class _Association(Struct):
    account: str
    cluster: Text = None
    user: Text = None
    partition: Text = None
    parent_account: Text = None
    is_default: bool | int | None = None
    qos: Words = None
    default: _Default = field(default_factory=_Default)
    priority: Number = None
    max: dict[str, Any] = {}


class _Preempt(Struct):
    names: Words = field(default=None, name="list")
    mode: Words = None
    exempt_time: Number = None


class _Qos(Struct):
    name: str
    priority: Number = None
    flags: Words = None
    preempt: _Preempt = field(default_factory=_Preempt)
    usage_factor: Any = None
    limits: dict[str, Any] = {}


class _Cores(Struct):
    node: str
    core: str


class _Reservation(Struct):
    name: str
    start_time: Number = None
    end_time: Number = None
    node_list: Text = None
    core_count: Number = None
    core_spec_cnt: Number = None
    core_specializations: list[_Cores] = []
    partition: Text = None
    flags: Words = None
    users: Text = None
    groups: Text = None
    accounts: Text = None
    qos: Text = None
    licenses: Text = None


class _License(Struct, rename={"name": "LicenseName", "total": "Total", "free": "Free"}):
    name: str
    total: Number = None
    free: Number = None


class LimitsReply(Struct):
    """Each method returns `None` if the document has no such list, and raises ValueError if it is unreadable."""

    associations: list[_Association] | None = None
    qos: list[_Qos] | None = None
    before_23_02: list[_Qos] | None = field(default=None, name="QOS")
    reservations: list[_Reservation] | None = None
    licenses: list[_License] | None = None

    def read_associations(self, cluster: str | None) -> list[Association] | None:
        if self.associations is None:
            return None
        if cluster is None and len({given.cluster for given in self.associations}) > 1:
            raise ValueError("the associations are of several clusters, and nothing says which this is")
        return [_association(given) for given in self.associations if cluster in (None, given.cluster)]

    def read_qos(self) -> list[Qos] | None:
        listed = self.before_23_02 if self.qos is None else self.qos
        return None if listed is None else list(map(_qos, listed))

    def read_reservations(self) -> list[Reservation] | None:
        return None if self.reservations is None else list(map(_reservation, self.reservations))

    def read_licenses(self) -> list[License] | None:
        if self.licenses is None:
            return None
        return [
            License(name=given.name, total=as_number(given.total), free=as_number(given.free))
            for given in self.licenses
        ]


def _association(given: _Association) -> Association:
    return Association(
        account=given.account,
        user=given.user or "",
        partition=given.partition or "",
        parent=given.parent_account or "" if not given.user else "",
        is_default=bool(given.is_default) if given.user and given.is_default is not None else None,
        qos=as_words(given.qos),
        default_qos=given.default.qos or "",
        priority=as_number(given.priority) or 0,
        bounds=tuple(_bounds({"max": given.max}, _ASSOCIATION_PATHS)),
    )


def _qos(given: _Qos) -> Qos:
    return Qos(
        name=given.name,
        priority=as_number(given.priority) or 0,
        flags=as_words(given.flags),
        preempt=as_words(given.preempt.names),
        preempt_mode=",".join(mode for mode in as_states(given.preempt.mode) if mode != "DISABLED"),
        preempt_exempt_seconds=as_number(given.preempt.exempt_time),
        usage_factor=_factor(given.usage_factor),
        limit_factor=_factor(given.limits.get("factor")) or None,
        bounds=tuple(_bounds(given.limits, _QOS_PATHS)),
    )


def _reservation(given: _Reservation) -> Reservation:
    cores = tuple(Cores(part.node, how_many(part.core)) for part in given.core_specializations)
    if not cores and as_number(given.core_spec_cnt):  # Up to v0.0.38 only their sum is told, which no node exceeds.
        cores = tuple(Cores(node, as_number(given.core_count) or 0) for node in hosts(given.node_list or ""))
    return Reservation(
        name=given.name,
        start_time=as_number(given.start_time) or None,
        end_time=as_number(given.end_time) or None,
        nodes=given.node_list or "",
        cores=cores,
        partition=given.partition or "",
        flags=as_states(given.flags),
        users=given.users or "",
        groups=given.groups or "",
        accounts=given.accounts or "",
        qos=given.qos or "",
        licenses=given.licenses or "",
    )


def _bounds(limits: Mapping[str, Any], paths: Mapping[LimitName, str]) -> Iterator[Bound]:
    for name, path in paths.items():
        value: Any = limits
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        if "TRES" not in name:
            if (limit := as_number(convert(value, Number))) is not None:
                yield Bound(name=name, limit=limit)
            continue
        for tres in convert(value or [], list[_Tres]):
            if (limit := as_number(tres.count)) is not None:
                yield Bound(name=name, tres=f"{tres.type}/{tres.name}" if tres.name else tres.type, limit=limit)


def _factor(value: Any) -> float | None:
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    return float(value) if isinstance(value, int | float) and math.isfinite(value) and 0 <= value < 2**31 else None
