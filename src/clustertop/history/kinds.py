"""How each kind of record is cut into three parts for storing, and put together again.

- Its *shape* is what it shares with other records, or with itself at other times. It is stored once, as JSON with
  the model's own field names, so a field that the model gains is stored with no change here.
- Its *own* values are what would make nearly every shape unique, such as a job's id and times.
- Its *figures* move at every read. They end no span: a span has those of its first read, and samples have later ones.

The order of the own values and of the figures is a stored format.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from clustertop.model import Device, Job, Ledger, Limit, Node, Queue, Snapshot
from clustertop.model.node import DeviceState
from clustertop.model.section import Section
from clustertop.model.site_rules import Membership

Record = TypeVar("Record")
Values = Sequence[Any]

_DEVICE_STATES: tuple[DeviceState, ...] = "free", "allocated", "unavailable", "unknown"
"""A span has a state's position here, so a new one goes at the end."""
_ALL_THAT_IS_FREE = -1
"""As a shape's `restricted`. A tainted node then keeps its shape while jobs come and go."""


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[Record]):
    code: int
    record_type: type[Record]
    listed_in: Callable[[Snapshot], Sequence[Record] | None]
    key: Callable[[Record], Hashable]
    """Tells a record from the others of its snapshot."""
    figures: Callable[[Record], Values | None] = lambda record: None
    without_figures: Callable[[Record], Record] = lambda record: record
    split: Callable[[Record], tuple[Record, Values]] = lambda record: (record, ())
    """Takes a record without figures, and gives its shape and its own values."""
    join: Callable[[Record, Values, Values | None], Record] = lambda shape, own, figures: shape


def _job_figures(job: Job) -> Values | None:
    queueing = job.queueing
    in_line = queueing and [queueing.place_in_line, queueing.priority_parts, list(queueing.planned_nodes)]
    return [job.priority, job.used, job.expected_start_at, in_line if in_line != [None, {}, []] else None]


def _job_without_figures(job: Job) -> Job:
    queueing = job.queueing and replace(job.queueing, place_in_line=None, priority_parts={}, planned_nodes=())
    return replace(job, priority=None, used=None, expected_start_at=None, queueing=queueing)


def _split_job(job: Job) -> tuple[Job, Values]:
    allocations, queueing = job.allocations, job.queueing
    shape = replace(
        job,
        id="",
        uid=None,
        name=None,
        group=None,
        submitted_at=None,
        started_at=None,
        ended_at=None,
        allocations=allocations and tuple([replace(allocation, node="") for allocation in allocations]),
        queueing=queueing and replace(queueing, eligible_at=None),
    )
    times = job.submitted_at, queueing and queueing.eligible_at, job.started_at, job.ended_at
    return shape, (job.id, job.uid, job.name, job.group, *times, [held.node for held in allocations or ()])


def _join_job(shape: Job, own: Values, figures: Values | None) -> Job:
    job_id, uid, name, group, submitted_at, eligible_at, started_at, ended_at, nodes = own
    priority, used, expected_start_at, in_line = figures or (None, None, None, None)
    allocations, queueing = shape.allocations, shape.queueing
    if allocations:
        placed = zip(nodes, allocations, strict=True)
        allocations = tuple([replace(held, node=node) for node, held in placed])
    if queueing and eligible_at:
        queueing = replace(queueing, eligible_at=eligible_at)
    if queueing and in_line:
        place, parts, planned = in_line
        queueing = replace(queueing, place_in_line=place, priority_parts=parts, planned_nodes=tuple(planned))
    return replace(
        shape,
        id=job_id,
        uid=uid,
        name=name,
        group=group,
        submitted_at=submitted_at,
        started_at=started_at,
        ended_at=ended_at,
        allocations=allocations,
        queueing=queueing,
        priority=priority,
        used=used,
        expected_start_at=expected_start_at,
    )


def _node_figures(node: Node) -> Values | None:
    # A change of the order of a node's resources ends no span, so figures go by the sorted keys.
    used = [node.resources[key].used for key in sorted(node.resources)]
    if node.devices and _has_gauges(node.devices):
        return [used, [[device.memory_used, device.utilization] for device in node.devices]]
    return [used, None] if used.count(None) < len(used) else None


def _has_gauges(devices: Sequence[Device]) -> bool:
    return bool([device for device in devices if device.memory_used is not None or device.utilization is not None])


def _node_without_figures(node: Node) -> Node:
    resources, devices = node.resources, node.devices
    if any(ledger.used is not None for ledger in resources.values()):
        resources = {key: replace(ledger, used=None) for key, ledger in resources.items()}
    if devices and _has_gauges(devices):
        devices = tuple([replace(device, memory_used=None, utilization=None) for device in devices])
    return replace(node, resources=resources, devices=devices)


def _split_node(node: Node) -> tuple[Node, Values]:
    """Its shape is the node as it would be with no job on it."""
    emptied: dict[str, Ledger] = {}
    allocated: list[int | None] = []
    for key, ledger in node.resources.items():
        if ledger.allocated is None or ledger.free is None:
            emptied[key] = ledger
            allocated.append(None)
        else:
            restricted = _ALL_THAT_IS_FREE if ledger.free and ledger.restricted == ledger.free else ledger.restricted
            emptied[key] = replace(ledger, allocated=0, free=ledger.free + ledger.allocated, restricted=restricted)
            allocated.append(ledger.allocated)
    # Several cards usually have one holder, so each holding is written once and the cards point to it.
    holdings: dict[object, int] = {}
    held = [(_DEVICE_STATES.index(device.state), device.job_ids) for device in node.devices or ()]
    pointers = [holdings.setdefault(holding, len(holdings)) for holding in held]
    devices = node.devices and tuple([replace(device, state="free", job_ids=None) for device in node.devices])
    shape = replace(node, since=None, resources=emptied, devices=devices)
    return shape, (node.since, allocated, list(holdings), pointers)


def _join_node(shape: Node, own: Values, figures: Values | None) -> Node:
    since, allocated, holdings, pointers = own
    used, gauges = figures or ((), None)
    used_by_key = dict(zip(sorted(shape.resources), used, strict=False))
    resources = {
        key: _join_ledger(ledger, amount, used_by_key.get(key))
        for (key, ledger), amount in zip(shape.resources.items(), allocated, strict=True)
    }
    devices = shape.devices
    if devices:
        held = [(_DEVICE_STATES[state], None if job_ids is None else tuple(job_ids)) for state, job_ids in holdings]
        parts = zip(devices, map(held.__getitem__, pointers), gauges or [(None, None)] * len(devices), strict=True)
        devices = tuple(
            [
                replace(device, state=state, job_ids=job_ids, memory_used=memory_used, utilization=utilization)
                for device, (state, job_ids), (memory_used, utilization) in parts
            ]
        )
    return replace(shape, since=since, resources=resources, devices=devices)


def _join_ledger(emptied: Ledger, allocated: int | None, used: int | None) -> Ledger:
    if allocated is None or emptied.free is None:
        return replace(emptied, used=used)
    free = emptied.free - allocated
    restricted = free if emptied.restricted == _ALL_THAT_IS_FREE else emptied.restricted
    return replace(emptied, allocated=allocated, free=free, restricted=restricted, used=used)


def _is_budget(limit: Limit) -> bool:
    """What is used of a budget, such as GPU-minutes, grows for as long as any job runs."""
    return limit.counts == "seconds"


NODES = Kind(
    code=0,
    record_type=Node,
    listed_in=attrgetter("nodes"),
    key=attrgetter("name"),
    figures=_node_figures,
    without_figures=_node_without_figures,
    split=_split_node,
    join=_join_node,
)
JOBS = Kind(
    code=1,
    record_type=Job,
    listed_in=attrgetter("jobs"),
    key=attrgetter("id"),
    figures=_job_figures,
    without_figures=_job_without_figures,
    split=_split_job,
    join=_join_job,
)
LIMITS = Kind(
    code=2,
    record_type=Limit,
    listed_in=attrgetter("limits"),
    key=attrgetter("scope", "owner", "per", "subject", "resource", "kind", "counts", "variant", "native_name"),
    figures=lambda limit: [limit.used] if _is_budget(limit) else None,
    without_figures=lambda limit: replace(limit, used=None) if _is_budget(limit) else limit,
    split=lambda limit: (replace(limit, used=None), [limit.used]),
    join=lambda shape, own, figures: replace(shape, used=(figures or own)[0]),
)
QUEUES = Kind(
    code=3,
    record_type=Queue,
    listed_in=attrgetter("queues"),
    key=attrgetter("name"),
    split=lambda queue: (replace(queue, quota_used=None), [queue.quota_used]),
    join=lambda shape, own, figures: replace(shape, quota_used=own[0]),
)
SECTIONS = Kind(code=4, record_type=Section, listed_in=attrgetter("sections"), key=attrgetter("node", "name"))
MEMBERSHIPS = Kind(
    code=5,
    record_type=Membership,
    listed_in=lambda snapshot: snapshot.site_rules.memberships if snapshot.site_rules else None,
    key=attrgetter("user", "account", "queue"),
    figures=lambda membership: [membership.least_fair_share, membership.most_fair_share],
    without_figures=lambda membership: replace(membership, least_fair_share=0, most_fair_share=1),
    join=lambda shape, own, figures: (
        replace(shape, least_fair_share=figures[0], most_fair_share=figures[1]) if figures else shape
    ),
)
KINDS: tuple[Kind[Any], ...] = NODES, JOBS, LIMITS, QUEUES, SECTIONS, MEMBERSHIPS


def without_lists(snapshot: Snapshot) -> Snapshot:
    """A list that was read becomes empty, and one that was not stays `None`. Totals follow from the nodes."""
    emptied = with_lists(snapshot, [()] * len(KINDS))
    return replace(emptied, totals={}) if snapshot.nodes else emptied


def with_lists(snapshot: Snapshot, lists: Sequence[tuple[Any, ...]]) -> Snapshot:
    """`lists` are in the order of `KINDS`."""
    nodes, jobs, limits, queues, sections, memberships = (
        None if kind.listed_in(snapshot) is None else records for kind, records in zip(KINDS, lists, strict=True)
    )
    site_rules = snapshot.site_rules and replace(snapshot.site_rules, memberships=memberships)
    return replace(
        snapshot, nodes=nodes, jobs=jobs, limits=limits, queues=queues, sections=sections, site_rules=site_rules
    )
