"""What jobs hold and wait for, added up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from clustertop.model import Amounts, Job, Node, Snapshot, add_amounts
from clustertop.model.keys import is_held_whole


class Share(NamedTuple):
    """What one job holds on one node."""

    job: Job
    resources: Amounts


def shares_by_node(jobs: Iterable[Job]) -> dict[str, list[Share]]:
    shares: defaultdict[str, list[Share]] = defaultdict(list)
    for job in jobs:
        for allocation in job.allocations or ():
            shares[allocation.node].append(Share(job, allocation.resources))
    return dict(shares)


def counted_twice(node: Node | None, shares: Sequence[Share]) -> dict[str, int]:
    """By how much these jobs' amounts overstate what they hold, because some share a device."""
    surplus: Counter[str] = Counter()
    for device in (node.devices or ()) if node else ():
        if device.job_ids and len(device.job_ids) > 1 and is_held_whole(device.key):
            holders = sum(share.job.id in device.job_ids and device.key in share.resources for share in shares)
            surplus[device.key] += max(0, holders - 1)
    return dict(+surplus)


def held_on(node: Node | None, shares: Sequence[Share]) -> dict[str, int | None]:
    """A device that several of these jobs share counts once, as it does in the node's ledger."""
    held: dict[str, int | None] = {}
    for share in shares:
        add_amounts(held, share.resources)
    add_amounts(held, counted_twice(node, shares), -1)
    return held


def held_by(jobs: Sequence[Job], nodes: Mapping[str, Node]) -> dict[str, int | None] | None:
    if None in [job.allocations for job in jobs]:
        return None
    allocations = [allocation for job in jobs for allocation in job.allocations or ()]
    # Alike jobs share one object of amounts, which is added once for all of them.
    amounts = [allocation.resources for allocation in allocations]
    by_id = dict(zip(map(id, amounts), amounts, strict=True))
    held: dict[str, int | None] = {}
    for identity, count in Counter(map(id, amounts)).items():
        add_amounts(held, by_id[identity], count)
    names = {allocation.node for allocation in allocations}
    if sharing := [nodes[name] for name in names if name in nodes and has_shared_device(nodes[name])]:
        shares = shares_by_node(jobs)
        for node in sharing:
            add_amounts(held, counted_twice(node, shares[node.name]), -1)
    return held


def has_shared_device(node: Node) -> bool:
    return node.devices is not None and any(len(device.job_ids or ()) > 1 for device in node.devices)


def holding(job: Job) -> Amounts | None:
    """One job's size as people think of it: what it holds once it is placed, else what it asks for."""
    if not job.allocations:
        return job.requested
    if len(job.allocations) == 1:
        return job.allocations[0].resources
    return held_by([job], {})


def requested_by(jobs: Iterable[Job]) -> dict[str, int | None] | None:
    requested: dict[str, int | None] = {}
    for job in jobs:
        if job.requested is None:
            return None
        add_amounts(requested, job.requested, job.count)
    return requested


def waiting_demand(snapshot: Snapshot, queue: str | None = None) -> Amounts | None:
    """What pending jobs ask for. Those that wait for something other than capacity are not demand."""
    if not snapshot.has_all_waiting:
        return None
    return requested_by(job for job in _pending(snapshot) if job.is_demand and (not queue or queue in job.queues))


def demand_on_limits(snapshot: Snapshot, queue: str | None = None) -> Amounts | None:
    """What the jobs that a limit holds back ask for."""
    if not snapshot.has_all_waiting:
        return None
    jobs = (job for job in _pending(snapshot) if job.waits_on_limits)
    return requested_by(job for job in jobs if not queue or queue in job.queues)


def _pending(snapshot: Snapshot) -> list[Job]:
    return [job for job in snapshot.jobs or () if job.state == "pending"]


def unexplained(node: Node, shares: Sequence[Share]) -> dict[str, int | None]:
    """What is allocated on a node beyond what these jobs hold."""
    held = held_on(node, shares)
    rest: dict[str, int | None] = {}
    for key, ledger in node.resources.items():
        explained = held.get(key, 0)
        if ledger.scheduled:
            rest[key] = None if ledger.allocated is None or explained is None else ledger.allocated - explained
    return {key: amount for key, amount in rest.items() if amount != 0}


def limits_on(node: Node, shares: Sequence[Share]) -> dict[str, int | None] | None:
    """The jobs' limits under the node's own keys. Unknown where a job has none on record, or spans nodes."""
    limits: dict[str, int | None] = {}
    for job, resources in shares:
        if job.limits is None or len(job.allocations or ()) > 1:
            return None
        for key, amount in job.limits.items():
            own = (
                key
                if key in node.resources
                else next((held_key for held_key in resources if held_key.startswith(f"{key}/")), key)
            )
            add_amounts(limits, {own: amount})
    add_amounts(limits, {key: n for key, n in counted_twice(node, shares).items() if key in limits}, -1)
    return limits
