"""What a partition's rules do to a request."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from clustertop.model import Node, Notice, Queue, Snapshot
from clustertop.model.request import MAX_AMOUNT, Request
from clustertop.model.units import CORE, MIB

_CHECKED = frozenset({"min_nodes", "max_memory_per_node", "exclusive", "exclusive_user"})


def refusals(queue: Queue, request: Request) -> Iterator[Notice]:
    cpus, mib = _size(request)
    for note in queue.notes:
        broken = {
            "min_nodes": request.nodes < _bound(note),
            "max_cpus_per_node": cpus > _bound(note),
            "max_memory_per_node": mib > _bound(note),
            "needs_reservation": not request.tolerations,
        }
        if broken.get(note.code):
            yield note


def is_checked(note: Notice, request: Request) -> bool:
    if note.code == "max_memory_per_cpu":  # releases differ on memory that is given per GPU
        return request.native_names.get("memory") != "mem-per-gpu"
    return note.code in _CHECKED


def terms(queue: Queue, request: Request, snapshot: Snapshot) -> Callable[[Node], Request] | None:
    notes, taken = {note.code: note for note in queue.notes}, request
    if (limit := notes.get("max_memory_per_cpu")) and is_checked(limit, request):
        taken = _with_cpus_for_its_memory(taken, _bound(limit))
    if "exclusive" in notes:
        taken = replace(taken, exclusive=True)
    elif "exclusive_user" in notes:
        alone, own_cpus = replace(taken, exclusive=True), _own_cpus(snapshot)
        return lambda node: taken if node.resources["cpu"].allocated == own_cpus[node.name] else alone
    return None if taken is request else lambda node: taken


def _with_cpus_for_its_memory(request: Request, mib_per_cpu: int) -> Request:
    """Slurm does not refuse a job that is over MaxMemPerCPU: it gives each task more CPUs."""
    cpus, mib = _size(request)
    if not 0 < cpus * mib_per_cpu < mib:
        return request
    step = cpus if request.packed or request.native_names.get("memory") == "mem-per-cpu" else request.tasks_per_node
    cpus = -(-mib // (mib_per_cpu * step)) * step
    return replace(request, resources={**request.resources, "cpu": min(cpus * CORE, MAX_AMOUNT)})


def _own_cpus(snapshot: Snapshot) -> Counter[str]:
    """What the viewer holds on each node. Other users' jobs may be hidden, but their CPUs show."""
    held: Counter[str] = Counter()
    if user := snapshot.viewer and snapshot.viewer.user:
        for job in snapshot.jobs or ():
            for allocation in (job.allocations or ()) if job.user == user else ():
                held[allocation.node] += allocation.resources.get("cpu") or 0
    return held


def _size(request: Request) -> tuple[int, int]:
    return (request.resources.get("cpu") or CORE) // CORE, request.resources.get("memory", 0) // MIB


def _bound(note: Notice) -> int:
    """A snapshot has the figure only in the note's words."""
    return int(number[0]) if (number := re.search("[0-9]{1,18}", note.message)) else 0
