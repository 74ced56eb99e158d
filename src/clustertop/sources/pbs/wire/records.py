"""The attributes that we use, under their native names. Values stay text, and times are epoch seconds."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import force_setattr

from clustertop.model import Gap, Notice, SourceError, Viewer
from clustertop.pbs.records import Record, valid_fields
from clustertop.pbs.values import Flavor, parse_status
from clustertop.privacy.credentials import safe_value
from clustertop.sources import base
from clustertop.sources.base import Attempt
from clustertop.sources.pbs.wire.attributes import is_kept
from clustertop.text import valid_unicode

VARIOUS = "<various>"
"""What `pbsnodes -a` prints where a host's vnodes differ."""

_MISSING = {
    "queues": "queues_missing",
    "reservations": "reservations_unavailable",
    "nodes": Gap.NODES_MISSING.value,
    "jobs": Gap.JOBS_MISSING.value,
}
_STATUS = "physmem", "totmem", "availmem", "opsys", "arch", "message"
_GPU_STATUS = "gpu_product_name", "gpu_memory_total", "gpu_memory_used", "gpu_utilization", "gpu_state"
_GPU = re.compile(r"gpu\[([0-9]{1,4})\]")
_AMOUNT = re.compile(rf"[0-9.]+[kmgtp]?[bw]?|@.*|{VARIOUS}", re.IGNORECASE)
# Only the letters of these options are kept, since other arguments can set variables that hold secrets.
_PLACING_OPTION = re.compile(r"(?<!\S)-[ahlqP]")
_SELECT_PAIR = re.compile(r"""(?<![^:+])([^:+=]++)=((?:"[^"]*+"|'[^']*+'|[^+:])++)""")


def _safe_resource(name: str, value: str) -> str:
    """A site's own resource can hold a credential. An amount is none, though licences are often called `tokens`."""
    return value if _AMOUNT.fullmatch(value) else safe_value(name, value)


@lru_cache(maxsize=4096)
def _safe_select(text: str) -> str:
    return _SELECT_PAIR.sub(lambda pair: f"{pair[1]}={_safe_resource(pair[1], pair[2])}", text)


def _native(name: str) -> Any:
    return field(default="", name=name)


class Job(Struct, frozen=True, gc=False, omit_defaults=True):
    id: str = _native("Job_Id")
    name: str = _native("Job_Name")
    owner: str = _native("Job_Owner")
    account: str = _native("Account_Name")
    state: str = _native("job_state")
    queue: str = ""
    priority: str = _native("Priority")
    holds: str = _native("Hold_Types")
    depend: str = ""
    comment: str = ""
    ctime: str = ""
    etime: str = ""
    not_before: str = _native("Execution_Time")
    walltime: str = _native("Resource_List.walltime")
    ncpus: str = _native("Resource_List.ncpus")
    mem: str = _native("Resource_List.mem")
    mem_used: str = _native("resources_used.mem")
    cput_used: str = _native("resources_used.cput")
    walltime_used: str = _native("resources_used.walltime")
    group: str = _native("egroup")
    group_list: str = ""
    brief: bool = False
    """Neither its request nor its place is known: it is from plain `qstat`, or its record was doubtful."""
    # Torque
    nodes: str = _native("Resource_List.nodes")
    procs: str = _native("Resource_List.procs")
    gpus: str = _native("Resource_List.gpus")
    pmem: str = _native("Resource_List.pmem")
    feature: str = _native("Resource_List.feature")
    request_version: str = ""
    exec_host: str = ""
    exec_gpus: str = ""
    start_time: str = ""
    start_count: str = ""
    comp_time: str = ""
    exit_status: str = ""
    job_array_request: str = ""
    node_exclusive: str = ""
    # OpenPBS
    select: str = _native("Resource_List.select")
    place: str = _native("Resource_List.place")
    ngpus: str = _native("Resource_List.ngpus")
    cpupercent: str = _native("resources_used.cpupercent")
    estimated_start: str = _native("estimated.start_time")
    exec_vnode: str = ""
    stime: str = ""
    run_count: str = ""
    obittime: str = ""
    exit_code: str = _native("Exit_status")
    array_indices_submitted: str = ""
    array_indices_remaining: str = ""
    array_state_count: str = ""
    max_run_subjobs: str = ""
    project: str = ""

    def __post_init__(self) -> None:
        if self.select:
            force_setattr(self, "select", _safe_select(self.select))


class Node(Struct, frozen=True, omit_defaults=True):
    """On OpenPBS, a vnode."""

    name: str
    state: str = ""
    jobs: str = ""
    # Torque
    power_state: str = ""
    np: str = ""
    gpus: str = ""
    properties: str = ""
    note: str = ""
    status: dict[str, str] = {}
    gpu_status: dict[int, dict[str, str]] = {}
    # OpenPBS
    mom: str = _native("Mom")
    comment: str = ""
    queue: str = ""
    partition: str = ""
    resv: str = ""
    sharing: str = ""
    max_running: str = ""
    max_user_run: str = ""
    max_group_run: str = ""
    no_multinode_jobs: str = ""
    last_state_change_time: str = ""
    resources_available: dict[str, str] = {}
    resources_assigned: dict[str, str] = {}

    def __post_init__(self) -> None:
        offered = {name: _safe_resource(name, value) for name, value in self.resources_available.items()}
        force_setattr(self, "resources_available", offered)

    @property
    def host(self) -> str:
        host = self.resources_available.get("host", VARIOUS)
        return host if host and host != VARIOUS else self.name.partition("[")[0]


class Reservation(Struct, frozen=True, omit_defaults=True):
    """One of OpenPBS's. Of a standing one, the server describes only the current or the next occurrence."""

    name: str
    queue: str = ""
    state: str = _native("reserve_state")
    start: str = _native("reserve_start")
    end: str = _native("reserve_end")
    vnodes: str = _native("resv_nodes")
    place: str = _native("Resource_List.place")


class Settings(Struct, frozen=True):
    """A queue's or the server's. An attribute that repeats has its values joined by commas."""

    name: str
    attributes: dict[str, str] = {}

    def __post_init__(self) -> None:
        safe = {key: _safe_resource(key.partition(".")[2], value) for key, value in self.attributes.items()}
        force_setattr(self, "attributes", safe)

    def get(self, key: str) -> str:
        return self.attributes.get(key, "")

    def is_set(self, key: str) -> bool:
        return self.get(key).lower() in ("true", "1")


class Records(base.Records, kw_only=True):
    source_name = "pbs"

    flavor: Flavor
    version: str | None = None
    viewer: Viewer | None = None
    live: bool = False
    """Everything was read in one go, and nobody picked among the jobs."""
    login: str | None = None
    """The command that reaches the cluster, if it was read over SSH."""
    server: Settings | None = None
    queues: list[Settings] | None = None
    nodes: list[Node] | None = None
    jobs: list[Job] | None = None
    reservations: list[Reservation] | None = None


def not_listed(kind: str, error: SourceError, attempt: Attempt) -> Notice:
    return attempt.warning(_MISSING[kind], f"cannot list the {kind}", error)


def job_of(record: Record) -> Job:
    fields: dict[str, Any] = valid_fields(record)
    fields["Job_Id"], fields["brief"] = valid_unicode(record.name), False
    return msgspec.convert(fields, Job)


def node_of(record: Record) -> Node:
    text = valid_fields(record)
    status, cards = parse_status(text.get("status", "")), parse_status(text.get("gpu_status", ""))
    parts = {
        "name": valid_unicode(record.name),
        "status": {key: status[key] for key in _STATUS if key in status},
        "gpu_status": {int(gpu[1]): _card(value) for key, value in cards.items() if (gpu := _GPU.fullmatch(key))},
        "resources_available": resources(text, "resources_available"),
        "resources_assigned": resources(text, "resources_assigned"),
    }
    return msgspec.convert(text | parts, Node)


def reservation_of(record: Record) -> Reservation:
    return msgspec.convert(valid_fields(record) | {"name": valid_unicode(record.name)}, Reservation)


def settings_of(record: Record) -> Settings:
    kept = {valid_unicode(key): valid_unicode(",".join(record.get_all(key))) for key in record if is_kept(key)}
    if "default_qsub_arguments" in kept:
        kept["default_qsub_arguments"] = " ".join(_PLACING_OPTION.findall(kept["default_qsub_arguments"]))
    return Settings(valid_unicode(record.name), kept)


def resources(attributes: dict[str, str], name: str) -> dict[str, str]:
    """All that is keyed `name.resource`, by resource."""
    start = f"{name}."
    return {valid_unicode(key[len(start) :]): value for key, value in attributes.items() if key.startswith(start)}


def _card(text: str) -> dict[str, str]:
    pairs = (item.partition("=") for item in text.split(";"))
    return {key: value for key, _, value in pairs if key in _GPU_STATUS}
