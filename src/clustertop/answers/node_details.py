"""`nodes -d`: each node's ledgers, and the sum behind what is free, job by job."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from clustertop.analysis.holdings import counted_twice, limits_on, shares_by_node, unexplained
from clustertop.analysis.selection import Filters, select_nodes
from clustertop.answers.declarations import Table, per_cluster
from clustertop.answers.nodes import NODES, NodeRow, node_rows
from clustertop.model import Amounts, Device, JobState, Ledger, ResourceInfo, Restriction, Snapshot
from clustertop.model.keys import key_order
from clustertop.render import cells
from clustertop.render.cells import Toned
from clustertop.render.table import Column
from clustertop.render.text import Look, table_lines
from clustertop.text import natural_key

_SHOWN_AS = {"millicores": "cpu", "bytes": "memory"}


class Holder(Struct, frozen=True):
    id: str
    """The job's id."""
    user: str | None
    """The job's user."""
    resources: Amounts
    """What the job holds on this node."""
    state: JobState
    """The job's state. One that is suspended may still hold memory and cards."""
    ending: bool = False
    """It has been told to stop, as an evicted pod has, but still holds its resources."""


class NodeDetailRow(NodeRow, frozen=True, kw_only=True):
    resources: Mapping[str, Ledger]
    resource_info: Mapping[str, ResourceInfo]
    limits: Amounts | None
    """The limits of its jobs, added up. It is null if a job has none on record, or spans several nodes."""
    restrictions: tuple[Restriction, ...]
    devices: tuple[Device, ...] | None
    holders: tuple[Holder, ...] | None
    """The jobs that hold something on it."""
    unexplained: Amounts
    """What is allocated on the node, but not to a job in `holders`."""
    counted_twice: Amounts
    """Devices that several of `holders` share."""
    check_command: str | None


class FigureLine(Struct):
    label: str
    figures: Mapping[str, Any]
    shows_zero: bool = False
    job: str | None = None

    def text(self, key: str) -> str:
        amount = self.figures.get(key, 0)
        return cells.amount(key, amount, exact=True) if amount != 0 or self.shows_zero else ""


def detail_rows(cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[NodeDetailRow]:
    by_node = shares_by_node(snapshot.jobs or ())
    for row, node in zip(node_rows(cluster, snapshot, filters), select_nodes(snapshot, filters), strict=True):
        shares = sorted(by_node.get(node.name, ()), key=lambda share: natural_key(share.job.id))
        shown = [share for share in shares if not filters.queue or filters.queue in share.job.queues]
        yield NodeDetailRow(
            **structs.asdict(row),
            resources={key: node.resources[key] for key in sorted(node.resources, key=key_order)},
            resource_info=node.resource_info,
            limits=limits_on(node, shares) if shares and snapshot.has_all_jobs else None,
            restrictions=node.restrictions,
            devices=node.devices,
            holders=None
            if snapshot.jobs is None
            else tuple(Holder(job.id, job.user, held, job.state, job.is_ending) for job, held in shown),
            unexplained=unexplained(node, shown),
            counted_twice=counted_twice(node, shown),
            check_command=node.check_command,
        )


def detail_lines(rows: Sequence[NodeDetailRow], look: Look) -> list[str]:
    lines: list[str] = []
    for row in rows:
        parts = _facts(row, look), _ledgers(row, look), _sum(row, look), _devices(row.devices or (), look)
        check = [look.command(f"Check with: {row.check_command}", "dim")] if row.check_command else []
        lines += [line for part in (*parts, check) if part for line in (*part, "")]
    return lines[:-1]


def _facts(row: NodeDetailRow, look: Look) -> list[str]:
    native = f" ({row.native_state})" if row.native_state not in (None, row.state) else ""
    facts = {
        "Reason": row.reason,
        "Since": cells.moment(row.since) if row.since and row.reason else None,
        "Address": row.address,
        "Roles": ", ".join(row.roles),
        "Queues": ", ".join(row.queues),
        "Restrictions": ", ".join(f"{restriction.kind} {restriction}" for restriction in row.restrictions),
        "Labels": ", ".join(f"{key}={value}" for key, value in row.labels.items()) if look.wide else None,
    }
    state = cells.node_state(row.state, row.dedicated_to).text
    title = look.wrap(f"{row.name} in {row.cluster}: {state}{native}", "strong")
    return title + [line for name, fact in facts.items() if fact for line in look.wrap(f"{name}: {fact}")]


def _ledgers(row: NodeDetailRow, look: Look) -> list[str]:
    shown_as = {key: _SHOWN_AS[info.unit] for key, info in row.resource_info.items() if info.unit}

    def column(name: str, header: str, **options: Any) -> Column[FigureLine]:
        def cell(line: FigureLine) -> str:
            return cells.amount(shown_as.get(line.label, line.label), line.figures[name])

        return Column(name, header, cell, right=True, **options)

    lines = [
        FigureLine(key, structs.asdict(ledger) | {"limits": None if row.limits is None else row.limits.get(key, 0)})
        for key, ledger in row.resources.items()
    ]
    columns = [
        Column[FigureLine](
            "resource",
            "RESOURCE",
            lambda line: cells.resource_label(line.label, shown_as.get(line.label)),
            shrink_to=22,
        ),
        column("total", "TOTAL"),
        column("allocated", "ALLOC"),
        column("unavailable", "UNAVAIL"),
        column("free", "FREE"),
        column("restricted", "RESTR", needed=lambda lines: any(line.figures["restricted"] for line in lines)),
        column("limits", "LIMITS", needed=lambda lines: row.limits is not None, drop_order=1),
        column(
            "used", "USED", needed=lambda lines: any(line.figures["used"] is not None for line in lines), drop_order=2
        ),
    ]
    return table_lines(columns, lines, look) if lines else []


def summed_keys(row: NodeDetailRow) -> list[str]:
    return [key for key in row.resources if key in ("cpu", "memory") or key in row.accelerators]


def _held_as_shares(row: NodeDetailRow, key: str) -> int:
    """How many whole cards are allocated only because listed jobs hold shares of them."""
    sharing = {holder.id for holder in row.holders or () if key not in holder.resources}
    cards = sum(
        device.key == key and device.state == "allocated" and sharing >= {*device.job_ids}
        for device in row.devices or ()
        if device.job_ids
    )
    return max(0, min(cards, row.unexplained.get(key) or 0))


def _split_shared(row: NodeDetailRow) -> tuple[list[Holder], Counter[str]]:
    """The holders with only what is theirs alone, and the whole devices that several of them hold together."""
    holders = {holder.id: holder for holder in row.holders or ()}
    shared: Counter[str] = Counter()
    taken: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for device in (device for device in row.devices or () if device.key in row.counted_twice):
        ids = [
            job_id for job_id in device.job_ids or () if job_id in holders and device.key in holders[job_id].resources
        ]
        if len(ids) > 1:
            shared[device.key] += 1
            for job_id in ids:
                taken[job_id][device.key] += 1

    def alone(holder: Holder) -> Holder:
        own = {key: amount and amount - taken[holder.id][key] for key, amount in holder.resources.items()}
        return structs.replace(holder, resources=own)

    return list(map(alone, row.holders or ())), shared


def _holder_label(holder: Holder) -> str:
    state = "ending" if holder.ending else None if holder.state == "running" else holder.state
    about = ", ".join(filter(None, (holder.user, state)))
    return f"- {holder.id}" + (f" ({about})" if about else "")


def sum_lines(row: NodeDetailRow) -> list[FigureLine]:
    """The subtraction that leads from what is allocatable, job by job, to what is free."""
    ledgers = {key: row.resources[key] for key in summed_keys(row)}
    left = {
        key: None if ledger.allocatable is None or ledger.allocated is None else ledger.allocatable - ledger.allocated
        for key, ledger in ledgers.items()
    }
    blocked = {key: max(0, rest) - (ledgers[key].free or 0) for key, rest in left.items() if rest is not None}
    over = {key: -rest for key, rest in left.items() if rest is not None and rest < 0}
    holders, shared = _split_shared(row)
    as_shares = {key: _held_as_shares(row, key) for key in ledgers}
    rest = {key: amount and amount - as_shares[key] for key, amount in row.unexplained.items() if key in ledgers}
    unbooked = {key: -amount for key, amount in rest.items() if amount is not None and amount < 0}
    steps: list[tuple[str, Amounts]] = [
        ("- shared by jobs above", shared),
        ("- in use by shares above", as_shares),
        ("- not held by a job above", {key: amount for key, amount in rest.items() if key not in unbooked}),
        ("+ not in the node's figure", unbooked),
        ("- blocked" if row.state in ("ready", "restricted") else f"- idle, but {row.state}", blocked),
        ("+ overcommitted", over),
    ]
    return [
        FigureLine("  allocatable", {key: ledger.allocatable for key, ledger in ledgers.items()}, shows_zero=True),
        *(FigureLine(_holder_label(holder), holder.resources, job=holder.id) for holder in holders),
        *(FigureLine(label, figures) for label, figures in steps if any(amount != 0 for amount in figures.values())),
        FigureLine("= free", {key: ledger.free for key, ledger in ledgers.items()}, shows_zero=True),
    ]


def _sum(row: NodeDetailRow, look: Look) -> list[str]:
    keys, lines = summed_keys(row), sum_lines(row)

    def column(key: str) -> Column[FigureLine]:
        def cell(line: FigureLine) -> Toned:
            return Toned(line.text(key), "strong" if line is lines[-1] else None)

        return Column(key, cells.resource_label(key), cell, right=True)

    label = Column[FigureLine]("step", "", lambda line: line.label, shrink_to=26)
    return table_lines([label, *map(column, keys)], lines, look) if keys else []


def _devices(devices: Sequence[Device], look: Look) -> list[str]:
    def position(device: Device) -> str:
        return " ".join(str(part) for part in (device.index, device.name) if part is not None) or cells.UNKNOWN

    def memory(device: Device) -> str:
        return f"{cells.amount('memory', device.memory_used)}/{cells.amount('memory', device.memory)}"

    def busy(device: Device) -> str:
        return cells.UNKNOWN if device.utilization is None else f"{device.utilization}%"

    def jobs(device: Device) -> str:
        return cells.UNKNOWN if device.job_ids is None else ", ".join(device.job_ids) or cells.NONE

    columns: list[Column[Device]] = [
        Column("index", "DEVICE", position),
        Column("key", "KIND", lambda device: cells.resource_label(device.key), shrink_to=16),
        Column("state", "STATE", lambda device: Toned(device.state, "good" if device.state == "free" else None)),
        Column("utilization", "BUSY", busy, right=True),
        Column("memory", "GiB USED", memory, right=True),
        Column("jobs", "JOBS", jobs, shrink_to=12),
        Column("uuid", "UUID", lambda device: device.uuid or cells.UNKNOWN, wide_only=True),
    ]
    return table_lines(columns, devices, look) if devices else []


_COLUMNS: Sequence[Column[Any]] = NODES.columns
NODE_DETAILS = Table(
    name="nodes",
    title="Node details",
    help="Nodes with every resource, their devices, and the jobs that hold them.",
    row_type=NodeDetailRow,
    rows_of=per_cluster(detail_rows),
    columns=_COLUMNS,
    searched=NODES.searched,
    states=NODES.states,
    complete=NODES.complete,
    layout=lambda context, rows, look: detail_lines(rows, look),
)
