"""The node table."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter
from typing import get_args

from msgspec import Struct

from clustertop.analysis.dedicated import dedicated_to
from clustertop.analysis.selection import Filters, knows_placements, select_nodes
from clustertop.analysis.usage import owners_of
from clustertop.answers.declarations import Table, per_cluster
from clustertop.answers.parameters import COMMON_FILTERS, FREE, NODES_OF_HOLDERS, RESOURCE
from clustertop.model import Ledger, Node, NodeState, ResourceInfo, Snapshot, known_sum
from clustertop.model.keys import class_ledger, class_of, is_accelerator, key_order
from clustertop.render import cells
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import CLUSTER, Column, Link

_UNKNOWN = Ledger()
_PLAIN = ResourceInfo()


class NodeRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str
    state: NodeState
    native_state: str | None
    reason: str | None
    since: datetime | None
    address: str | None
    roles: tuple[str, ...]
    queues: tuple[str, ...]
    jobs: int | None
    """How many jobs hold something on it."""
    cpu_total: int | None
    """The CPU that is installed."""
    cpu_allocated: int | None
    """The CPU that jobs hold."""
    cpu_free: int | None
    """The CPU that is free."""
    cpu_used: int | None
    """The CPU that is measured in use."""
    memory_total: int | None
    """The memory that is installed."""
    memory_allocated: int | None
    """The memory that jobs hold."""
    memory_free: int | None
    """The memory that is free."""
    memory_used: int | None
    """The memory that is measured in use."""
    gpu_total: int | None
    """Whole GPUs of every model. Each kind of device is in `accelerators`."""
    gpu_allocated: int | None
    """The whole GPUs that jobs hold."""
    gpu_free: int | None
    """The whole GPUs that are free."""
    accelerators: Mapping[str, Ledger]
    """A ledger for each kind of accelerator."""
    labels: Mapping[str, str]
    owners: tuple[str, ...] | None
    """The users whose jobs hold something on it, or their queues where jobs have no user. It has only those seen."""
    dedicated_to: str | None = None
    """The class of accelerator, if its only restriction keeps out the jobs that use none. People see `gpu-only`."""


def accelerators_of(node: Node) -> dict[str, Ledger]:
    """Gives a node's accelerators, and the resources that we cannot classify, which are usually devices too."""
    keys = [
        key
        for key in node.resources
        if is_accelerator(key) or (class_of(key) == "other" and not node.resource_info.get(key, _PLAIN).incidental)
    ]
    return {key: node.resources[key] for key in sorted(keys, key=key_order)}


def gpus_of(node: Node) -> Ledger:
    """A machine that reports nothing at all has an unknown number of GPUs, not none."""
    if not node.virtual and all(ledger.total is None for ledger in node.resources.values()):
        return Ledger(free=None if node.usable else 0)
    return class_ledger(node.resources, "gpu")


def node_rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[NodeRow]:
    jobs = Counter([allocation.node for job in snapshot.jobs or () for allocation in job.allocations or ()])
    counts_jobs, owners = knows_placements(snapshot), defaultdict[str, set[str]](set)
    for job in snapshot.jobs or ():
        for allocation in job.allocations or ():
            owners[allocation.node].update(owners_of(job))
    for node in select_nodes(snapshot, filters):
        cpu, memory, gpu = node.resources.get("cpu", _UNKNOWN), node.resources.get("memory", _UNKNOWN), gpus_of(node)
        yield NodeRow(
            cluster=cluster,
            name=node.name,
            state=node.state,
            native_state=node.native_state,
            reason=node.reason.message if node.reason else None,
            since=node.since,
            address=node.address,
            roles=node.roles,
            queues=node.queues,
            jobs=jobs[node.name] if counts_jobs else None,
            cpu_total=cpu.total,
            cpu_allocated=cpu.allocated,
            cpu_free=cpu.free,
            cpu_used=cpu.used,
            memory_total=memory.total,
            memory_allocated=memory.allocated,
            memory_free=memory.free,
            memory_used=memory.used,
            gpu_total=gpu.total,
            gpu_allocated=gpu.allocated,
            gpu_free=gpu.free,
            accelerators=accelerators_of(node),
            labels=node.labels,
            owners=None if snapshot.jobs is None else tuple(sorted(owners[node.name])),
            dedicated_to=dedicated_to(node),
        )


def _free_of(key: str) -> Callable[[NodeRow], Cell]:
    def cell(row: NodeRow) -> Cell:
        free, total = getattr(row, f"{key}_free"), getattr(row, f"{key}_total")
        return Toned(f"{cells.amount(key, free)}/{cells.amount(key, total)}", None if free else "dim")

    return cell


def _accelerators(row: NodeRow) -> Cell:
    return _listed(row, {key: cells.resource_label(key) for key in row.accelerators})


def _listed(row: NodeRow, labels: Mapping[str, str]) -> Cell:
    """Lists the accelerators that have a label, and counts the others."""
    ledgers = row.accelerators
    parts = [
        f"{cells.amount(key, ledgers[key].free)}/{cells.amount(key, ledgers[key].total)} {label}"
        for key, label in labels.items()
    ]
    text = ", ".join(parts) or (cells.UNKNOWN if row.gpu_total is None else cells.NONE)
    rest = f" +{len(ledgers) - len(labels)}" if len(ledgers) > len(labels) else ""
    return Toned(text + rest, "good" if any(ledger.free for ledger in ledgers.values()) else "dim")


def _shorter_accelerators(row: NodeRow) -> Iterator[Cell]:
    """Names are shortened first, as `gpu/a100-sxm4` is to `a100`. Then the kinds of which nothing is free give way."""
    if len(row.accelerators) < 2:
        return
    labels = {key: _brief_label(key) for key in row.accelerators}
    if len(set(labels.values())) < len(labels):
        labels = {key: cells.resource_label(key) for key in row.accelerators}
    yield _listed(row, labels)
    free_first = sorted(labels, key=lambda key: not row.accelerators[key].free)
    for shown in range(len(labels) - 1, 0, -1):
        yield _listed(row, {key: labels[key] for key in free_first[:shown]})


def _brief_label(key: str) -> str:
    """A slice's profile, such as `1g.10gb`, says by itself that it is no whole card."""
    return re.sub("^(gpu/|gpu-mig/|gpu-)", "", cells.resource_label(cells.short_key(key), shown_as=key))


def _main_free(row: NodeRow) -> int | None:
    """What is free of the node's first class of accelerator."""
    kinds = [class_of(key) for key in row.accelerators if is_accelerator(key)]
    return known_sum(ledger.free for key, ledger in row.accelerators.items() if kinds and class_of(key) == kinds[0])


def _bar(row: NodeRow) -> Cell:
    if ledger := next(iter(row.accelerators.values()), None):
        return cells.bar(ledger.allocated, ledger.unavailable, ledger.free)
    if row.cpu_total is None or row.cpu_allocated is None or row.cpu_free is None:
        return ""
    return cells.bar(row.cpu_allocated, 0 if row.cpu_free else max(0, row.cpu_total - row.cpu_allocated), row.cpu_free)


def _node_link(row: NodeRow) -> Link:
    """A node's details have the sum behind each of its figures."""
    return Link("node", {"name": row.name})


def _jobs_link(row: NodeRow) -> Link | None:
    return Link("jobs", {"node": row.name}) if row.jobs else None


def _wide(key: str, header: str, cell: Callable[[NodeRow], Cell], right: bool = False) -> Column[NodeRow]:
    """The columns that are set right are figures."""
    return Column(key, header, cell, right=right, wide_only=True, link=_node_link if right else None)


_COLUMNS: list[Column[NodeRow]] = [
    CLUSTER,
    Column("name", "NAME", lambda row: row.name, link=_node_link),
    Column("state", "STATE", lambda row: cells.node_state(row.state, row.dedicated_to)),
    Column("cpu", "FREE CPU", _free_of("cpu"), lambda row: row.cpu_free, right=True, link=_node_link),
    Column(
        "memory", "FREE GiB", _free_of("memory"), lambda row: row.memory_free, right=True, drop_order=4, link=_node_link
    ),
    Column(
        "gpu",
        "FREE ACCELERATORS",
        _accelerators,
        lambda row: row.gpu_free,
        shorter_cells=_shorter_accelerators,
        shrink_to=22,
        link=_node_link,
    ),
    Column("free", "", _bar, _main_free, terminal_only=True, drop_order=3),
    Column("jobs", "JOBS", lambda row: cells.amount("jobs", row.jobs), right=True, drop_order=2, link=_jobs_link),
    _wide("cpu_allocated", "CPU ALLOC", lambda row: cells.amount("cpu", row.cpu_allocated), right=True),
    _wide("cpu_used", "CPU USED", lambda row: cells.amount("cpu", row.cpu_used), right=True),
    _wide("memory_allocated", "GiB ALLOC", lambda row: cells.amount("memory", row.memory_allocated), right=True),
    _wide("memory_used", "GiB USED", lambda row: cells.amount("memory", row.memory_used), right=True),
    _wide("address", "ADDRESS", lambda row: row.address or cells.UNKNOWN),
    _wide("roles", "ROLES", lambda row: ",".join(row.roles) or cells.NONE),
    _wide("queues", "QUEUES", lambda row: ",".join(row.queues) or cells.NONE),
    Column(
        "reason",
        "REASON",
        lambda row: row.reason or "",
        needed=lambda rows: any(row.reason for row in rows),
        drop_order=1,
        shrink_to=20,
    ),
]


NODES = Table(
    name="nodes",
    title="Nodes",
    help="A row per node. Figures are free/total; a node that takes no work has nothing free.",
    examples=(
        "nodes --model a100 --sort -gpu    most free A100s first",
        "nodes --resource gpu/t4 --free    with a whole T4 free",
        "nodes --problems",
        "nodes 'gpu-*' -l zone=east -o csv",
        "nodes 'gpu[01-04]' -o name",
        "nodes gpu-7 -d",
    ),
    parameters=(*COMMON_FILTERS, RESOURCE, FREE, *NODES_OF_HOLDERS),
    names_metavar="NAME",
    row_type=NodeRow,
    rows_of=per_cluster(node_rows),
    columns=_COLUMNS,
    searched=("name", "state", "reason", "address", "roles", "queues", "accelerators", "owners"),
    states=get_args(NodeState),
    complete=attrgetter("has_all_nodes"),
)
