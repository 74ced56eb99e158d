"""What a job asks for: its amounts, how they split over nodes, and which nodes will do."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from clustertop.model import NODE_NAME, Amounts, Chunk, Constraint, add_amounts, known_sum
from clustertop.model.job import LayoutRange, Queueing
from clustertop.model.part import Part
from clustertop.model.units import CORE, MIB
from clustertop.parsing.host_lists import hosts
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.gres import Keys
from clustertop.sources.slurm.convert.nodes import times
from clustertop.sources.slurm.convert.sizes import ContradictionError, JobSize, part_of_size
from clustertop.sources.slurm.wire.notation import Gres, gres_in_tres, gres_list, tres

MAX_ALTERNATIVES = 256
"""A feature expression with more of them, once it is multiplied out, is left unchecked."""
_ALWAYS = ("cpu", "memory")
_AT_MOST_ONE = frozenset({None, 1})

Alternatives = tuple[tuple[Constraint, ...], ...]


class Demand(Struct, frozen=True, gc=False):
    requested: Amounts
    chunks: tuple[Chunk, ...] | None
    constraints: Alternatives
    queueing: Queueing | None = None
    """Holds the layouts of a job that waits, unless its one chunk says it all."""


def demand_of(request: wire.Request, keys: Keys, largest: Mapping[str, int], *, started: bool) -> Demand:
    """`largest` is the most CPUs, and the most of each GRES by name, that one node has."""
    nodes = request.node_count or tres(request.tres_req_str).get("node") or 1
    if not started:
        nodes = _enough_nodes(request, nodes, largest)
    gres = asked_gres(request, nodes)
    # Once a job has started, `cpus` is what it got, in whole cores.
    cpus = (started and tres(request.tres_req_str).get("cpu")) or request.cpus or tres(request.tres_req_str).get("cpu")
    if request.cpus_per_tres:
        cpus = max(cpus or 0, _per_gres(request.cpus_per_tres, gres)) or None
    # Until it is placed, a job's count may leave out what `-N 2-3`, --mincpus or MaxMemPerCPU makes it need.
    cpus = cpus and max(cpus, nodes * (1 if started else request.minimum_cpus_per_node or 1))
    memory = (
        (_per_gres(request.memory_per_tres, gres) if request.memory_per_tres else None)
        or times(request.memory_per_node, nodes)
        or (None if started else times(request.memory_per_cpu, cpus))
        or tres(request.tres_req_str).get("mem")
    )
    units: dict[str, int | None] = {"cpu": cpus, "memory": memory}
    for entry in gres:
        add_amounts(units, {keys.of(entry): entry.amount})
    # `-n 64` alone lets Slurm put the tasks wherever there is room.
    loose_tasks = request.tasks if not started and _may_spread(request, nodes) else None
    requested, pieces = _scaled(units), loose_tasks or nodes
    chunks = (Chunk(1, requested),) if pieces == 1 else _chunks(units, pieces, may_share=bool(loose_tasks))
    part = None if started else _waiting_part(request, keys)
    most_nodes = part.most_nodes if part else nodes
    constraints = constraints_of(request.features, request.required_nodes, request.excluded_nodes, most_nodes)
    if part is None:
        return Demand(requested, chunks, constraints)
    layout = LayoutRange(**{name: getattr(part, name) for name in LayoutRange.__struct_fields__})
    return Demand(requested, chunks, constraints, Queueing(layout=layout))


def _waiting_part(request: wire.Request, keys: Keys) -> Part | None:
    """Returns `None` for one plain task, and for a record that does not tell the job's layouts."""
    if _is_one_plain_task(request):
        return None
    nodes, tasks = request.node_count or 1, request.tasks or 1
    memory_per_gpu = _rate_per_gpu(request.memory_per_tres)
    cpus_per_task = request.cpus_per_task or (request.cpus or 1) // max(tasks, nodes) or 1
    size = JobSize(
        min_nodes=nodes,
        max_nodes=request.max_nodes,
        # Slurm shows one task for each node where the job gives no number.
        tasks=tasks if tasks > nodes or request.tres_per_task else None,
        tasks_per_node=request.tasks_per_node,
        tasks_per_gpu=request.tasks_per_tres,
        tasks_per_core=request.tasks_per_core,
        threads_per_core=request.threads_per_core,
        cpus_per_task=cpus_per_task,
        cpus_per_gpu=_rate_per_gpu(request.cpus_per_tres),
        min_cpus_per_node=request.minimum_cpus_per_node or 1,
        memory_per_node=None if memory_per_gpu or request.memory_per_cpu else request.memory_per_node,
        memory_per_cpu=None if memory_per_gpu else request.memory_per_cpu or None,
        memory_per_gpu=memory_per_gpu,
        gres_per_job=gres_list(request.tres_per_job),
        gres_per_node=gres_list(request.tres_per_node),
        gres_per_task=gres_list(request.tres_per_task),
        named_nodes=hosts(request.required_nodes),
        is_exclusive=request.exclusive == "NODE",
    )
    if request.tres_per_socket or len(size.gres_per_job) > 1 or any(gres.amount is None for gres in size.all_gres):
        return None
    if not size.all_gres and not size.tasks_per_gpu and gres_in_tres(request.tres_req_str):
        return None
    try:
        part = part_of_size(size, keys)
    except ContradictionError:
        return None
    is_one_task = part.most_nodes == 1 and part.fewest_tasks == 1
    has_rules = part.exclusive or part.takes_all or part.threads_per_core or part.tasks_per_core
    return part if has_rules or not is_one_task else None


def _is_one_plain_task(request: wire.Request) -> bool:
    """Tells it of most waiting jobs at a glance. Working out their layouts would take half of the conversion."""
    return (
        _AT_MOST_ONE.issuperset((request.node_count, request.max_nodes, request.tasks, request.tasks_per_node))
        and not (request.tasks_per_tres or request.tasks_per_core or request.threads_per_core)
        and request.exclusive != "NODE"
        and not (request.tres_per_job or request.tres_per_task or request.required_nodes)
        and request.memory_per_node != 0
    )


def _rate_per_gpu(text: str) -> int | None:
    return next((rate.amount for rate in gres_list(text) if rate.name == "gpu"), None)


def _may_spread(request: wire.Request, nodes: int) -> bool:
    if (tasks := request.tasks or 1) <= 1 or tasks < nodes or request.max_nodes:
        return False
    return not (request.tasks_per_node or request.memory_per_node or request.tres_per_node or request.tres_per_socket)


def asked_gres(request: wire.Request, nodes: int) -> Sequence[Gres]:
    """For the whole job."""
    if not (request.tres_per_job or request.tres_per_node or request.tres_per_task or request.tres_per_socket):
        if request.tasks_per_tres:  # `-n 4 --ntasks-per-gpu=2` alone
            return [Gres("gpu", "", request.tasks and math.ceil(request.tasks / request.tasks_per_tres))]
        if "gres/" not in request.tres_req_str:
            return ()
    ways = (
        (request.tres_per_job, 1),
        (request.tres_per_node, nodes),
        (request.tres_per_task, request.tasks or nodes),
        (request.tres_per_socket, times(request.sockets_per_node, nodes)),
    )
    return _largest_way(ways, gres_in_tres(request.tres_req_str))


@lru_cache(maxsize=4096)
def _largest_way(ways: tuple[tuple[str, int | None], ...], accounted: tuple[Gres, ...]) -> Sequence[Gres]:
    """The four ways to ask can be combined, and then describe the same devices."""
    lists = [[entry._replace(amount=times(entry.amount, factor)) for entry in gres_list(text)] for text, factor in ways]
    by_name: dict[str, list[Gres]] = {}
    for entries in *lists, accounted:
        for name in dict.fromkeys(entry.name for entry in entries):
            named = [entry for entry in entries if entry.name == name]
            if name not in by_name or _size(named) > _size(by_name[name]):
                by_name[name] = named
    return [entry for named in by_name.values() for entry in named if entry.amount != 0]


def _size(entries: Sequence[Gres]) -> int:
    return known_sum(entry.amount for entry in entries) or 0


def _enough_nodes(request: wire.Request, nodes: int, largest: Mapping[str, int]) -> int:
    """Slurm may show `--gpus=16` or `-n 500` as one node until it places the job, though no node is that large."""
    tasks = request.tasks or 1
    if tasks == 1 and not request.tres_per_job:
        return nodes
    spread = [(entry.name, entry.amount) for entry in gres_list(request.tres_per_job)]
    if tasks > 1:
        spread += [("cpu", request.cpus)]
        spread += [(entry.name, times(entry.amount, tasks)) for entry in gres_list(request.tres_per_task)]
    needed = max(
        (math.ceil(amount / largest[name]) for name, amount in spread if amount and name in largest), default=0
    )
    return max(nodes, min(needed, request.max_nodes or needed))


def _per_gres(text: str, gres: Sequence[Gres]) -> int:
    """From --cpus-per-gpu or --mem-per-gpu."""
    return sum(
        (rate.amount or 0) * _size([entry for entry in gres if entry.name == rate.name]) for rate in gres_list(text)
    )


def _scaled(units: Amounts) -> Amounts:
    return {**units, "cpu": times(units["cpu"], CORE), "memory": times(units["memory"], MIB)}


def _chunks(units: Amounts, nodes: int, *, may_share: bool) -> tuple[Chunk, ...]:
    """As even as whole CPUs and devices allow. Slurm may choose a less even split."""
    edges = sorted({0, nodes, *(amount % nodes for amount in units.values() if amount)})
    chunks = []
    for first, end in pairwise(edges):
        share = {key: amount and amount // nodes + (first < amount % nodes) for key, amount in units.items()}
        resources = _scaled({key: amount for key, amount in share.items() if amount != 0 or key in _ALWAYS})
        chunks.append(Chunk(end - first, resources, may_share=may_share))
    return tuple(chunks)


@lru_cache(maxsize=4096)
def constraints_of(expression: str, required_nodes: str, excluded_nodes: str, nodes: int) -> Alternatives:
    by_name = []
    # With fewer names than nodes, the job's other nodes can be any.
    if len(required := hosts(required_nodes)) >= nodes:
        by_name.append(Constraint(NODE_NAME, "in", required))
    if excluded_nodes:
        by_name.append(Constraint(NODE_NAME, "not_in", hosts(excluded_nodes)))
    alternatives = tuple(
        (*(Constraint(feature, "exists") for feature in features), *by_name) for features in _features(expression)
    )
    return alternatives if all(alternatives) else ()


def _features(expression: str) -> list[tuple[str, ...]]:
    """`(a|b)&c` as [(a, c), (b, c)]. A feature with a count (`a*2`) binds only some nodes, so it rules none out."""
    expression = re.sub(r"(?:\([^()]*\)|[^&|,()\[\]*]+)\*[0-9]+", "*", expression)
    try:
        return _group(iter(re.findall(r"[&|,()\[\]]|[^&|,()\[\]]+", expression)))
    except (OverflowError, RecursionError):
        return [()]


def _group(tokens: Iterator[str]) -> list[tuple[str, ...]]:
    """Up to the closing bracket. Slurm has no precedence: it works from left to right."""
    found: list[tuple[str, ...]] = [()]
    operator = "&"
    for token in tokens:
        if token in (")", "]"):
            break
        if token in ("&", ",", "|"):
            operator = token
            continue
        operand = _group(tokens) if token in ("(", "[") else [() if token == "*" else (token,)]
        found = found + operand if operator == "|" else [left + right for left in found for right in operand]
        if len(found) > MAX_ALTERNATIVES:
            raise OverflowError
    return found
