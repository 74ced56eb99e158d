"""How much of a class of resource a whole cluster offers to a newcomer, for a scheduler above it.

That scheduler places work wherever `available` is at least what the job needs. So a figure may leave out what cannot be
told, but never holds anything that might not be there, and it is 0 only if 0 is known.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import Access, Ledger, Node, Queue, Snapshot, Viewer
from clustertop.model.keys import class_of, is_accelerator
from clustertop.model.maybe import all_of, any_of
from clustertop.model.request import Request
from clustertop.policy import Cause, Policy

_EVERY_MACHINE_HAS = "cpu", "memory"

# Warnings, each with a test for the kinds that it concerns.
_MAY_OVERSTATE: Mapping[str, Callable[[str], bool]] = {
    "dra_unavailable": is_accelerator,  # a claim that was not read may hold a card that a device plugin offers too
    "more_gpus_than_cards": lambda kind: kind == "gpu",
    "one_namespace": lambda kind: True,
    "maintenance_unavailable": lambda kind: True,
}
_MAY_UNDERSTATE: Mapping[str, Callable[[str], bool]] = {
    "dra_pool_incomplete": is_accelerator,
    "dra_without_node": is_accelerator,
    "devices_missing": is_accelerator,
    "storage_unavailable": lambda kind: kind == "storage",
}

_WHETHER_JOBS_ENTER = Cause.ACCESS, Cause.QUEUE_STATE


class Offer(NamedTuple):
    """In the model's units. `available` is known to be free, not restricted, and behind a queue that starts jobs."""

    total: int
    available: int


def offer_of(snapshot: Snapshot, kind: str, policy: Policy) -> Offer | None:
    """None if nothing can tell. What the cluster lacks is 0."""
    if _is_warned_of(snapshot, kind, _MAY_OVERSTATE):
        return None
    ledgers = [
        (ledger, reachable)
        for resources, reachable in _places(snapshot, policy)
        for key, ledger in resources.items()
        if class_of(key) == kind
    ]
    some_unseen = _is_warned_of(snapshot, kind, _MAY_UNDERSTATE)
    if not ledgers:
        return Offer(0, 0) if _lacks(snapshot, kind) and not some_unseen else None
    totals = [ledger.total for ledger, _ in ledgers if ledger.total is not None]
    amounts = [_available(ledger, kind, reachable) for ledger, reachable in ledgers]
    available = sum(amount or 0 for amount in amounts)
    some_unknown = some_unseen or None in amounts or (snapshot.nodes is not None and not snapshot.has_all_nodes)
    if not totals or (some_unknown and not available):
        return None
    return Offer(sum(totals), available)


def _is_warned_of(snapshot: Snapshot, kind: str, warnings: Mapping[str, Callable[[str], bool]]) -> bool:
    return any(warning.code in warnings and warnings[warning.code](kind) for warning in snapshot.warnings)


def _lacks(snapshot: Snapshot, kind: str) -> bool:
    """Any gap may hide devices: a server whose GPUs could not be read, for one, lists none."""
    has_no_machine = snapshot.nodes == ()
    return not snapshot.partial and (has_no_machine or kind not in _EVERY_MACHINE_HAS)


def _places(snapshot: Snapshot, policy: Policy) -> Iterator[tuple[Mapping[str, Ledger], bool | None]]:
    """Each set of ledgers, and whether a new job can start there. None is unknown."""
    if not snapshot.nodes:
        yield snapshot.totals, True
        return
    queues = _Queues(snapshot, policy)
    for node in snapshot.nodes:
        yield node.resources, node.usable and (queues.reach(node) if policy.chooses_queue else True)


def _available(ledger: Ledger, kind: str, reachable: bool | None) -> int | None:
    if reachable is False:
        return 0
    amount = _open_to_all(ledger, kind)
    if amount and (reachable is None or ledger.total is None or max(amount, ledger.free or 0) > ledger.total):
        return None
    return amount


def _open_to_all(ledger: Ledger, kind: str) -> int | None:
    if ledger.free is not None and ledger.restricted is not None:
        return max(0, ledger.free - ledger.restricted)
    if kind == "memory" and not ledger.scheduled and ledger.total is not None and ledger.used is not None:
        return max(0, ledger.total - ledger.used) if ledger.restricted == 0 else 0
    return None


class _Queues:
    """Which nodes a new job can reach, where every job goes through a queue."""

    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        listed, viewer = snapshot.queues or (), snapshot.viewer or Viewer()
        self._were_read = snapshot.queues is not None
        self._everywhere = [queue.name for queue in listed if queue.all_nodes]
        self._starts = {queue.name: _starts_jobs(queue, viewer, policy) for queue in listed}
        # A routing queue is said to have its destinations' nodes, but only a destination can start a job there.
        routers = [queue.name for queue in listed if queue.routes_to]
        routed = any_of([self._starts[name] for name in routers])
        for queue in listed:
            if queue.only_routed:
                self._starts[queue.name] = all_of([self._starts[queue.name], routed])
        self._starts |= dict.fromkeys(routers, False)
        self._need_idle_nodes = {queue.name for queue in listed if queue.exclusive}

    def reach(self, node: Node) -> bool | None:
        if not self._were_read:
            return None
        return any_of([self._starts_on(node, name) for name in (*node.queues, *self._everywhere)])

    def _starts_on(self, node: Node, queue: str) -> bool | None:
        return all_of([self._starts.get(queue), _is_idle(node) if queue in self._need_idle_nodes else True])


def _is_idle(node: Node) -> bool | None:
    held = [ledger.allocated for ledger in node.resources.values() if ledger.scheduled]
    return all_of([None if amount is None else amount == 0 for amount in held])


def _starts_jobs(queue: Queue, viewer: Viewer, policy: Policy) -> bool | None:
    """The user who read the cluster stands for the newcomer. Root does not, since jobs are not sent as root."""
    access = queue.access or Access()
    if access.users == ("root",):
        return False
    access = replace(access, denied_users=tuple(user for user in access.denied_users if user != "root"))
    # Whether a routing queue leads there is asked separately.
    as_entered = replace(queue, access=access, only_routed=False)
    obstacles = list(policy.check_queue(as_entered, Request(), Viewer() if viewer.user == "root" else viewer))
    if not all(obstacle.doubt for obstacle in obstacles):
        return False
    in_doubt = queue.state == "unknown" or any(obstacle.cause in _WHETHER_JOBS_ENTER for obstacle in obstacles)
    return None if in_doubt else True
