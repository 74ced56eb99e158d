"""What keeps a node's accelerators from being used, and how many each cause costs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from clustertop.model import Amounts, Job, Ledger, Node, Snapshot, add_amounts
from clustertop.model.keys import class_of, is_accelerator, is_held_whole
from clustertop.model.units import CORE, GIB

Cause = Literal[
    "down",
    "draining",
    "unknown",
    "unhealthy",
    "missing",
    "blocked",
    "stranded",
    "stuck",
    "overcommitted",
    "flapping",
    "fragmented",
    "partial_gang",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)

# With less than this left, hardly any job that wants a card can start.
_LEAST = {"cpu": CORE, "memory": GIB}


class Problem(NamedTuple):
    cause: Cause
    resource: str | None
    """The resource whose figures show the problem, or `None` if the node's state shows it."""
    lost: Amounts
    """Idle accelerators that nobody can get for this reason. Each is counted under one cause."""
    jobs: Sequence[Job] = ()
    """The jobs that hold them, or the one that waits for them."""
    outages: int = 0
    """How often a node that flaps has gone out of service."""


def is_stuck(job: Job) -> bool:
    """Whether a job is placed, and yet waits for something before its program can run."""
    return job.state == "running" and job.waits_for is not None


def stuck_jobs(snapshot: Snapshot) -> dict[str, list[Job]]:
    """Returns the stuck jobs that hold accelerators, by the name of their node."""
    by_node: dict[str, list[Job]] = {}
    for job in snapshot.jobs or ():
        if is_stuck(job):
            for allocation in job.allocations or ():
                if any(map(is_accelerator, allocation.resources)):
                    by_node.setdefault(allocation.node, []).append(job)
    return by_node


def problems(node: Node, stuck: Sequence[Job] = (), outages: int = 0) -> Iterator[Problem]:
    """`outages` is how often the node has lately gone out of service, if that is often enough to call it flapping."""
    cards = {key: ledger for key, ledger in node.resources.items() if is_accelerator(key)}
    if node.state in ("down", "draining", "unknown"):
        yield Problem(
            node.state, None, {key: ledger.unavailable for key, ledger in cards.items() if ledger.unavailable != 0}
        )
    for key, ledger in cards.items():
        missing = _missing(ledger)
        lost = min(missing, missing if ledger.unavailable is None else ledger.unavailable) if node.usable else 0
        vanished = (installed(node, key) or 0) - (ledger.total or 0)
        if is_absent(node, key):
            yield Problem("missing", key, {key: None})
        elif missing or vanished:
            yield Problem("missing", key, {key: lost + vanished} if lost + vanished else {})
        # The shares of a card that is held whole are in use, not lost.
        if node.usable and is_held_whole(key) and (ledger.unavailable or 0) > lost:
            yield Problem("blocked", key, {key: (ledger.unavailable or 0) - lost})
    idle = {key: ledger.free for key, ledger in cards.items() if ledger.free != 0}
    if node.usable and any(restriction.fault for restriction in node.restrictions):
        yield Problem("unhealthy", None, idle)
    elif any(idle.values()) and (short := _exhausted(node)):
        yield Problem("stranded", short, idle)
    if stuck and node.usable:
        yield Problem("stuck", None, held_accelerators(stuck, node.name), stuck)
    for key, ledger in node.resources.items():
        if ledger.allocated is not None and ledger.allocatable is not None and ledger.allocated > ledger.allocatable:
            yield Problem("overcommitted", key, {})
    if outages:
        yield Problem("flapping", None, {}, outages=outages)


def installed(node: Node, key: str) -> int | None:
    info = node.resource_info.get(key)
    return (info.expected if info else None) or node.resources[key].total


def is_absent(node: Node, key: str) -> bool:
    return key in node.resource_info and node.resource_info[key].absent


def can_tell(snapshot: Snapshot) -> bool:
    """Whether every kind of problem could have been seen: that takes all nodes, and what is allocated on them."""
    return snapshot.has_all_nodes and all(
        total.allocated is not None or not total.scheduled for total in snapshot.totals.values()
    )


def lost_by_cause(found: Iterable[tuple[Cause, Amounts]]) -> dict[Cause, dict[str, int | None]]:
    """Adds up the losses of each cause by class, because people ask how many are lost, not which models."""
    lost: dict[Cause, dict[str, int | None]] = {cause: {} for cause in CAUSES}
    for cause, amounts in found:
        for key, amount in amounts.items():
            add_amounts(lost[cause], {class_of(key): amount})
    return {cause: amounts for cause, amounts in lost.items() if amounts}


def held_accelerators(jobs: Sequence[Job], node_name: str) -> Amounts:
    held: dict[str, int | None] = {}
    for job in jobs:
        for allocation in job.allocations or ():
            if allocation.node == node_name:
                add_amounts(held, {key: amount for key, amount in allocation.resources.items() if is_accelerator(key)})
    return held


def _missing(ledger: Ledger) -> int:
    return 0 if ledger.total is None or ledger.allocatable is None else max(0, ledger.total - ledger.allocatable)


def _exhausted(node: Node) -> str | None:
    needs = _LEAST | {key: info.per_job for key, info in node.resource_info.items() if info.per_job}
    for key, least in needs.items():
        if key in node.resources and (free := node.resources[key].free) is not None and free < least:
            return key
    return None
