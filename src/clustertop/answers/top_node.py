"""`top node` in arena's layout. Scripts split its lines at spaces, so no cell has one and nothing is ever cut."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from msgspec import Struct

from clustertop.analysis.dedicated import dedicated_to
from clustertop.analysis.holdings import Share, limits_on, shares_by_node
from clustertop.analysis.selection import Filters, select_nodes
from clustertop.answers.declarations import Context, Table, per_cluster
from clustertop.answers.nodes import NODES, accelerators_of, gpus_of
from clustertop.answers.parameters import COMMON_FILTERS, Parameter
from clustertop.model import Ledger, Node, NodeState, Snapshot
from clustertop.model.keys import ACCELERATORS, class_amount, class_ledger, class_of
from clustertop.render import cells
from clustertop.render.cells import Cell
from clustertop.render.table import Column
from clustertop.render.text import Look, table_lines
from clustertop.text import natural_key

DASHES = "-" * 89
CLUSTER_LABEL = "Allocated/Total GPUs In Cluster:"
_CLASS_HEADERS = {"gpu-mig": "MIG", "gpu-shared": "SHARED"}
_OTHER_CLASSES = [*_CLASS_HEADERS, *(kind for kind in ACCELERATORS if kind != "gpu" and kind not in _CLASS_HEADERS)]
"""The classes that get a column beside whole GPUs. Pieces of GPUs come first."""


class GpuJob(Struct, frozen=True):
    namespace: str | None
    """The job's namespace or queue."""
    name: str
    """The job's id, without its namespace."""
    gpu_requests: int | None
    """The GPUs that it holds on this node."""
    gpu_limits: int | None
    """Its limit of GPUs on this node."""


class TopNodeRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str
    address: str | None
    roles: tuple[str, ...]
    gpu_total: int | None
    """The whole GPUs that are installed."""
    gpu_allocated: int | None
    """The whole GPUs that jobs hold."""
    gpu_free: int | None
    """The whole GPUs that are free."""
    state: NodeState
    other_accelerators: Mapping[str, Ledger]
    """A ledger for each kind of accelerator that is not a whole GPU."""
    gpu_jobs: tuple[GpuJob, ...] | None
    """The jobs that hold GPUs on it."""
    dedicated_to: str | None = None
    """The class of accelerator, if its only restriction keeps out the jobs that use none. People see `gpu-only`."""


def _rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[TopNodeRow]:
    by_node = shares_by_node(job for job in snapshot.jobs or () if not filters.queue or filters.queue in job.queues)
    for node in select_nodes(snapshot, filters):
        gpus = gpus_of(node)
        shares = [share for share in by_node.get(node.name, ()) if class_amount(share.resources, "gpu") != 0]
        shares.sort(key=lambda share: natural_key(share.job.id))
        yield TopNodeRow(
            cluster=cluster,
            name=node.name,
            address=node.address,
            roles=node.roles,
            gpu_total=gpus.total,
            gpu_allocated=gpus.allocated,
            gpu_free=gpus.free,
            state=node.state,
            dedicated_to=dedicated_to(node),
            other_accelerators={key: ledger for key, ledger in accelerators_of(node).items() if class_of(key) != "gpu"},
            gpu_jobs=None if snapshot.jobs is None else tuple(_gpu_job(node, share) for share in shares),
        )


def _gpu_job(node: Node, share: Share) -> GpuJob:
    job = share.job
    namespace = job.queues[0] if job.queues else None
    limits = class_amount(limits_on(node, [share]), "gpu")
    return GpuJob(namespace, job.id.removeprefix(f"{namespace}/"), class_amount(share.resources, "gpu"), limits)


def _count(value: int | None) -> str:
    return cells.amount("gpu", value)


def _ratio(ledger: Ledger) -> str:
    return f"{_count(ledger.allocated)}/{_count(ledger.total)}"


def _class_column(kind: str) -> Column[TopNodeRow]:
    def has(row: TopNodeRow) -> bool:
        return any(class_of(key) == kind for key in row.other_accelerators)

    return Column(
        kind.replace("-", "_"),
        f"{_CLASS_HEADERS.get(kind, kind.upper())}(Allocated/Total)",
        lambda row: _ratio(class_ledger(row.other_accelerators, kind)) if has(row) else cells.NONE,
        lambda row: class_ledger(row.other_accelerators, kind).free,
        needed=lambda rows: any(map(has, rows)),
    )


def _unclassified(row: TopNodeRow) -> str:
    others = [(key, ledger) for key, ledger in row.other_accelerators.items() if class_of(key) == "other"]
    return ",".join(f"{cells.word(cells.resource_label(key))}={_ratio(ledger)}" for key, ledger in others) or cells.NONE


def _roles(row: TopNodeRow) -> str:
    return cells.word(",".join(row.roles)) or "<none>"


def _gpu_column(name: str) -> Column[TopNodeRow]:
    value = attrgetter(f"gpu_{name}")

    def cell(row: TopNodeRow) -> Cell:
        return cells.Toned(_count(value(row)), "good" if name == "free" and value(row) else None)

    return Column(name, f"GPU({name.title()})", cell, value)


_COLUMNS: list[Column[TopNodeRow]] = [
    Column("name", "NAME", lambda row: cells.word(row.name)),
    Column("address", "IPADDRESS", lambda row: cells.word(row.address or "unknown")),
    Column("roles", "ROLE", _roles),
    *map(_gpu_column, ("total", "allocated", "free")),
    Column("state", "STATUS", lambda row: cells.node_state(row.state, row.dedicated_to)),
    *map(_class_column, _OTHER_CLASSES),
    Column(
        "other_accelerators",
        "OTHER(Allocated/Total)",
        _unclassified,
        needed=lambda rows: any(_unclassified(row) != cells.NONE for row in rows),
    ),
]
_JOB_COLUMNS: list[Column[GpuJob]] = [
    Column("namespace", "NAMESPACE", lambda job: cells.word(job.namespace or cells.NONE)),
    Column("name", "NAME", lambda job: cells.word(job.name)),
    Column("gpu_requests", "GPU REQUESTS", lambda job: _count(job.gpu_requests)),
    Column("gpu_limits", "GPU LIMITS", lambda job: _count(job.gpu_limits)),
]


def _layout(context: Context, rows: Sequence[TopNodeRow], look: Look) -> list[str]:
    by_cluster: defaultdict[str, list[TopNodeRow]] = defaultdict(list)
    for row in rows:
        by_cluster[row.cluster].append(row)
    lines: list[str] = []
    for report in context.reports:
        own = by_cluster[report.cluster]
        if len(context.reports) > 1:
            if lines:
                lines.append("")
            lines.append(look.paint(look.spell(f"CLUSTER: {report.cluster}"), "strong"))
        figure = _cluster_figure(report.snapshot)
        if context.value(DETAILS):
            lines += [line for row in own for line in _node_block(row, look)]
            if own:
                lines.append("")
            lines.append(f"{CLUSTER_LABEL}  {figure}")
        else:
            table = table_lines(_COLUMNS, own, replace(look, wide=False), fit=False)
            lines += [*table, DASHES, CLUSTER_LABEL, figure]
    return lines


def _cluster_figure(snapshot: Snapshot | None) -> str:
    """Gives the allocated and total GPUs of the whole cluster, as the label says, whatever the filters."""
    gpus = Ledger()
    if snapshot and snapshot.has_all_nodes:
        gpus = Ledger.added([gpus_of(node) for node in snapshot.nodes or ()])
    elif snapshot and snapshot.nodes is None and snapshot.totals:
        gpus = class_ledger(snapshot.totals, "gpu")
    return f"{_ratio(gpus)} ({cells.percent(gpus.allocated, gpus.total)})"


def _node_block(row: TopNodeRow, look: Look) -> list[str]:
    name = look.spell(cells.word(row.name))
    share = cells.percent(row.gpu_allocated, row.gpu_total)
    figures = {
        f"Total GPUs In Node {name}:": _count(row.gpu_total),
        f"Allocated GPUs In Node {name}:": f"{_count(row.gpu_allocated)} ({share})",
        f"Free GPUs In Node {name}:": _count(row.gpu_free),
    }
    for key, ledger in row.other_accelerators.items():
        figures[f"Allocated/Total {look.spell(cells.word(cells.resource_label(key)))} In Node {name}:"] = _ratio(ledger)
    return [
        "",
        f"NAME:       {name}",
        f"IPADDRESS:  {look.spell(cells.word(row.address or 'unknown'))}",
        f"ROLE:       {look.spell(_roles(row))}",
        f"STATUS:     {look.paint(*cells.node_state(row.state, row.dedicated_to))}",
        "",
        *([*table_lines(_JOB_COLUMNS, row.gpu_jobs, look, fit=False), ""] if row.gpu_jobs else []),
        *(f"{label} {figure}" for label, figure in figures.items()),
        DASHES,
    ]


DETAILS = Parameter("details", "List each node's GPU jobs.", ("-d", "--details"), switch=True)


TOP_NODE = Table(
    name="top node",
    title="Top node",
    help="Whole GPUs on each node, with slices, shares and other accelerators beside them.",
    examples=("top node", "top node -d gpu-7"),
    parameters=(DETAILS, *COMMON_FILTERS),
    names_metavar="NAME",
    row_type=TopNodeRow,
    rows_of=per_cluster(_rows),
    columns=_COLUMNS,
    states=NODES.states,
    complete=NODES.complete,
    layout=_layout,
)
