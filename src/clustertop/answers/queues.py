"""The queue table. Schedulers fill different parts of it, so a column appears only when some row has a use for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from clustertop.analysis.queues import queue_loads
from clustertop.analysis.selection import Filters
from clustertop.answers.declarations import Table, per_cluster
from clustertop.model import HOLDING_STATES, Access, Amounts, Notice, QueueState, Snapshot, Total, known_sum
from clustertop.model.keys import WHOLE_DEVICES, class_amount, class_ledger, class_of, is_accelerator, key_order
from clustertop.model.limit import EVERYBODYS_LIMITS
from clustertop.render import cells
from clustertop.render.cells import Cell, Tone, Toned
from clustertop.render.table import CLUSTER, Column, Link, OnPage
from clustertop.text import some_of

_TONES: dict[QueueState, Tone] = {"open": "good", "stopped": "warn", "closed": "bad", "unknown": "dim"}
_WORDS = {"cpu": "cpu", "memory": "GiB", "storage": "GiB disk"}


class QueueRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str
    state: QueueState
    native_state: str | None
    default: bool
    all_nodes: bool
    nodes: int | None
    """How many nodes serve it."""
    usable_nodes: int | None
    """How many of those take work."""
    running: int | None
    """How many of its jobs run. Here and below, each task of an array counts."""
    suspended: int | None
    """How many of its jobs are suspended."""
    pending: int | None
    """How many of its jobs are pending."""
    held: int | None
    """How many of its jobs are held."""
    resources: Mapping[str, Total] | None
    """The totals of the queue's nodes, which other queues may share."""
    allocated: Amounts | None
    """What its own jobs hold."""
    waiting: Amounts | None
    """What its jobs that wait for room or for their turn ask for."""
    max_time_seconds: int | None
    max_nodes: int | None
    job_limits: Amounts | None
    quota: Amounts | None
    quota_used: Amounts | None
    access: Access | None
    notes: tuple[Notice, ...]
    waiting_on_limits: Amounts | None
    """What its jobs that a limit holds back ask for."""


def _rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[QueueRow]:
    for queue, nodes, totals, tasks, allocated, waiting, waiting_on_limits in queue_loads(snapshot):
        wanted = filters.wants([queue.name], queue.state, {}) and filters.wants_model(totals or ())
        if wanted and filters.queue in (None, queue.name):
            yield QueueRow(
                cluster=cluster,
                name=queue.name,
                state=queue.state,
                native_state=queue.native_state,
                default=queue.default,
                all_nodes=queue.all_nodes,
                nodes=None if nodes is None else len(nodes),
                usable_nodes=None if nodes is None else sum(node.usable for node in nodes),
                running=tasks["running"],
                suspended=tasks["suspended"],
                pending=tasks["pending"],
                held=tasks["held"],
                resources=totals,
                allocated=allocated,
                waiting=waiting,
                waiting_on_limits=waiting_on_limits,
                max_time_seconds=queue.max_time_seconds,
                max_nodes=queue.max_nodes,
                job_limits=queue.job_limits,
                quota=queue.quota,
                quota_used=queue.quota_used,
                access=queue.access,
                notes=queue.notes,
            )


def _word(key: str) -> str:
    return _WORDS.get(key) or cells.short_key(key).removeprefix("other/")


def _listed(amounts: Amounts | None, everything: bool = True) -> str:
    """Writes amounts as `2 gpu/a100, 16 cpu, 64 GiB`."""
    if amounts is None:
        return cells.UNKNOWN
    keys = [key for key in sorted(amounts, key=key_order) if everything or class_of(key) != "other"]
    return ", ".join(f"{cells.amount(key, amounts[key])} {_word(key)}" for key in keys) or cells.NONE


def _groups(keys: Iterable[str], by_class: bool) -> dict[str, list[str]]:
    """Where room is short, several models go under their class rather than being cut off."""
    keys = sorted(keys, key=key_order)
    if not by_class or sum(map(is_accelerator, keys)) < 2:
        return {key: [key] for key in keys}
    return {kind: list(members) for kind, members in groupby(keys, class_of)}


def _main(amounts: Amounts | None) -> str:
    """Lists only the accelerators and CPUs, which are what people compare."""
    if amounts is None:
        return cells.UNKNOWN
    groups = _groups((key for key in amounts if amounts[key] != 0 and (key == "cpu" or is_accelerator(key))), True)
    return _listed({name: known_sum(amounts[key] for key in keys) for name, keys in groups.items()})


def _free(row: QueueRow, chosen: Callable[[str], bool], by_class: bool = False) -> Cell:
    if row.resources is None:
        return cells.UNKNOWN
    parts, some = [], False
    for name, keys in _groups(filter(chosen, row.resources), by_class).items():
        totals = [row.resources[key] for key in keys]
        total = replace(Total.added(totals), free_at_least=sum(part.free_at_least for part in totals))
        some |= bool(total.free_at_least)
        figures = f"{cells.free(name, total)}/{cells.amount(name, total.total)}"
        parts.append(figures if name == "cpu" else f"{figures} {_word(name)}")
    return Toned(", ".join(parts) or cells.NONE, None if some else "dim")


def _free_devices(row: QueueRow) -> Cell:
    """Slices and shares are left to the wide table where there are whole devices."""
    whole = {key for key in row.resources or () if class_of(key) in WHOLE_DEVICES}
    return _free(row, whole.__contains__ if whole else is_accelerator, by_class=True)


def _free_of(kind: str) -> Callable[[QueueRow], int | None]:
    return lambda row: None if row.resources is None else class_ledger(row.resources, kind).free


def _quota(row: QueueRow) -> Cell:
    """An unknown quota is `?` only where it is the main thing to know, that is, on nodes that everybody shares."""
    if not row.quota:
        return cells.UNKNOWN if row.quota is None and row.all_nodes else cells.NONE
    used = {key: None if row.quota_used is None else row.quota_used.get(key, 0) for key in row.quota}
    parts = [
        f"{cells.amount(key, used[key])}/{cells.amount(key, row.quota[key])} {_word(key)}"
        for key in sorted(row.quota, key=key_order)
    ]
    full = any(limit is not None and (used[key] or 0) >= limit for key, limit in row.quota.items())
    return Toned(", ".join(parts), "warn" if full else None)


def _job_limits(row: QueueRow) -> str:
    nodes = [] if row.max_nodes is None else [f"{row.max_nodes} node{'' if row.max_nodes == 1 else 's'}"]
    return ", ".join(nodes + ([_listed(row.job_limits)] if row.job_limits else [])) or cells.NONE


def _access(row: QueueRow, shown: int = 3) -> str:
    if row.access is None:
        return cells.NONE
    lists = ((name.replace("denied_", "not "), getattr(row.access, name)) for name in Access.__struct_fields__)
    return "; ".join(f"{label} {some_of(names, shown)}" for label, names in lists if names) or "all"


def _max_time(row: QueueRow) -> str:
    if row.max_time_seconds is None:
        return cells.UNKNOWN if row.state == "unknown" and not row.all_nodes else cells.NONE
    return cells.duration(row.max_time_seconds)


def _count(field: str, header: str, drop_order: int = 0, always: bool = False) -> Column[QueueRow]:
    def cell(row: QueueRow) -> Cell:
        count = getattr(row, field)
        return Toned(cells.amount(field, count), None if count else "dim")

    needed = None if always else _any(lambda row: getattr(row, field))
    return Column(
        field,
        header,
        cell,
        right=True,
        needed=needed,
        drop_order=drop_order,
        link=_jobs_link(field, state=field),
        page=OnPage(title=field.capitalize()),
    )


def _any(test: Callable[[QueueRow], object]) -> Callable[[Sequence[QueueRow]], bool]:
    return lambda rows: any(map(test, rows))


def _has_own_nodes(row: QueueRow) -> bool:
    return not row.all_nodes and row.nodes is not None


def _none_has_own_nodes(rows: Sequence[QueueRow]) -> bool:
    """Where all queues share all nodes, the same is free in every row, and what each queue holds says more."""
    return not any(map(_has_own_nodes, rows))


def _nodes_link(row: QueueRow) -> Link | None:
    return Link("nodes", {"queue": row.name}) if row.nodes else None


def _jobs_link(field: str, **filters: str) -> Callable[[QueueRow], Link | None]:
    return lambda row: Link("jobs", {"queue": row.name, **filters}) if getattr(row, field) else None


_COLUMNS: list[Column[QueueRow]] = [
    CLUSTER,
    Column(
        "name",
        "NAME",
        lambda row: f"{row.name}*" if row.default and row.name != "*" else row.name,
        link=lambda row: Link("jobs", {"queue": row.name}),
    ),
    Column("state", "STATE", lambda row: Toned(row.state, _TONES[row.state])),
    Column(
        "nodes",
        "NODES UP",
        lambda row: cells.UNKNOWN if row.nodes is None else f"{row.usable_nodes}/{row.nodes}",
        right=True,
        needed=_any(_has_own_nodes),
        drop_order=6,
        link=_nodes_link,
    ),
    Column(
        "cpu",
        "FREE CPU",
        lambda row: _free(row, lambda key: key == "cpu"),
        _free_of("cpu"),
        right=True,
        needed=_any(_has_own_nodes),
        drop_order=8,
        link=_nodes_link,
        page=OnPage(title="Free cores"),
    ),
    Column(
        "gpu",
        "FREE ACCELERATORS",
        _free_devices,
        _free_of("gpu"),
        wide_cell=lambda row: _free(row, is_accelerator),
        needed=lambda rows: (
            not _none_has_own_nodes(rows) and any(is_accelerator(key) for row in rows for key in row.resources or ())
        ),
        shrink_to=18,
        link=_nodes_link,
        page=OnPage(devices="resources"),
    ),
    _count("running", "RUN", always=True),
    _count("pending", "PEND", always=True),
    _count("held", "HELD", drop_order=5),
    _count("suspended", "SUSP", drop_order=2),
    Column(
        "allocated",
        "HOLDS",
        lambda row: _main(row.allocated),
        lambda row: class_amount(row.allocated, "gpu"),
        wide_cell=lambda row: _listed(row.allocated, everything=False),
        needed=_none_has_own_nodes,
        link=_jobs_link("allocated", state=",".join(HOLDING_STATES), counted="placed"),
        shrink_to=20,
        page=OnPage(devices="allocated"),
    ),
    Column(
        "waiting",
        "WAITS FOR",
        lambda row: _listed(row.waiting, everything=False),
        lambda row: class_amount(row.waiting, "gpu"),
        link=_jobs_link("waiting", counted="waiting"),
        wide_only=True,
    ),
    Column(
        "waiting_on_limits",
        "LIMITED",
        lambda row: _listed(row.waiting_on_limits, everything=False),
        lambda row: class_amount(row.waiting_on_limits, "gpu"),
        link=_jobs_link("waiting_on_limits", counted="limited"),
        wide_only=True,
        page=OnPage(title="Waits on limits"),
    ),
    Column(
        "time",
        "MAX TIME",
        _max_time,
        lambda row: row.max_time_seconds,
        right=True,
        needed=_any(lambda row: row.max_time_seconds is not None),
        drop_order=9,
    ),
    Column(
        "job_limits",
        "PER JOB",
        _job_limits,
        needed=_any(lambda row: row.job_limits or row.max_nodes is not None),
        drop_order=4,
        shrink_to=12,
        page=OnPage(is_remark=True),
    ),
    Column(
        "quota",
        "QUOTA USED",
        _quota,
        needed=_any(lambda row: row.quota),
        drop_order=7,
        shrink_to=20,
        page=OnPage(is_remark=True),
    ),
    Column(
        "access",
        "ACCESS",
        _access,
        wide_cell=lambda row: _access(row, shown=20),
        # It is never dropped for lack of room, since a queue that is not for everybody would then look open.
        needed=_any(lambda row: row.access and row.access != Access()),
        shrink_to=16,
        page=OnPage(is_remark=True),
    ),
    Column(
        "notes",
        "NOTES",
        lambda row: "; ".join(note.message for note in row.notes),
        needed=_any(lambda row: row.notes),
        drop_order=1,
        shrink_to=20,
        page=OnPage(is_remark=True),
    ),
]


QUEUES = Table(
    name="queues",
    title="Queues",
    help="A row per queue, partition, namespace or role. * marks the default.\n\n"
    "A closed queue takes no new jobs, and a stopped one starts none. FREE is free/total on the queue's nodes, which "
    "other queues may share. QUOTA USED is used/limit. Jobs are counted by array task.",
    examples=(
        "queues --sort -pending",
        "queues --model a100 --state open    where A100 jobs can go",
        "queues gpu -o wide                  with its limits, access and other rules",
    ),
    names_metavar="NAME",
    row_type=QueueRow,
    rows_of=per_cluster(_rows),
    columns=_COLUMNS,
    searched=("name", "state", "resources", "allocated", "waiting", "job_limits", "quota", "access", "notes"),
    states=get_args(QueueState),
    lists="queues",
    needs_limits=lambda context: EVERYBODYS_LIMITS,
    complete=lambda snapshot: snapshot.queues is not None,
)
