"""What a partition's rules do to a request."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from clustertop.model import Ledger, Node, Notice, Queue, Snapshot
from clustertop.model.request import MAX_AMOUNT, Request
from clustertop.model.units import CORE, MIB


def refusals(queue: Queue, request: Request) -> Iterator[Notice]:
    (cpus, mib), bounds = _size(request), queue.note_figures
    broken = {
        "min_nodes": request.nodes < (bounds.get("min_nodes") or 0),
        "max_cpus_per_node": cpus * CORE > (bounds.get("max_cpus_per_node") or MAX_AMOUNT),
        "max_memory_per_node": mib * MIB > (bounds.get("max_memory_per_node") or MAX_AMOUNT),
        "needs_reservation": not request.tolerations,
    }
    return (note for note in queue.notes if broken.get(note.code))


def is_checked(queue: Queue, code: str, request: Request) -> bool:
    if code == "max_memory_per_cpu" and request.native_names.get("memory") == "mem-per-gpu":  # releases differ
        return False
    # The CPUs of a node are bounded for the partition's jobs together, so one job's are only half the check.
    return code in ("exclusive", "exclusive_user") or (code != "max_cpus_per_node" and code in queue.note_figures)


def terms(queue: Queue, request: Request, snapshot: Snapshot) -> Callable[[Node], Request] | None:
    codes, taken = {note.code for note in queue.notes}, request
    if is_checked(queue, "max_memory_per_cpu", request):
        taken = _with_cpus_for_its_memory(taken, (queue.note_figures["max_memory_per_cpu"] or 0) // MIB)
    if "exclusive" in codes:
        taken = replace(taken, exclusive=True)
    elif "exclusive_user" in codes:
        alone, own_cpus = replace(taken, exclusive=True), _own_cpus(snapshot)
        return lambda node: taken if node.resources.get("cpu", Ledger()).allocated == own_cpus[node.name] else alone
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
