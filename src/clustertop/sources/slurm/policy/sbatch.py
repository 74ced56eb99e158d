"""A request as the options of `sbatch`."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache

from clustertop.model import NODE_NAME, Node
from clustertop.model.keys import class_of, is_accelerator, model_of
from clustertop.model.part import Part
from clustertop.model.request import NativeOption, Request
from clustertop.model.units import CORE, MIB, clock, exact_size
from clustertop.policy import Candidate, NodeAssignment, Placement, Submit
from clustertop.sources.slurm.convert.nodes import RESERVATION_KINDS, RESERVED
from clustertop.sources.slurm.policy import defaults, hetjobs, script
from clustertop.sources.slurm.policy.charging import memory_allowed
from clustertop.sources.slurm.policy.cores import Hardware, on_hardware
from clustertop.sources.slurm.policy.site_rules import RESERVATION
from clustertop.sources.slurm.policy.time_limit import NEEDS_TIME
from clustertop.sources.slurm.script.directives import SYNTAX, Component
from clustertop.sources.slurm.script.options import OPTIONS, Bearing
from clustertop.sources.slurm.script.values import part_of_component

_COMPONENT_SEPARATOR = ":"
_DAY = 86_400
_POSITIONS = {name: position for position, name in enumerate(OPTIONS)}
_GPU_OPTIONS = "gpus", "gpus-per-node", "gpus-per-task"
_NOT_REPEATED = frozenset({"begin", "array", "distribution", "gres-flags", "reservation", "partition"})

Options = dict[str, str]
"""Values by the option's name."""


def submit(placement: Placement) -> Submit:
    components = script.components(placement.request)
    first, *others = _of_components(placement, components) if len(components) > 1 else [_options(placement, components)]
    further = [word for options in others for word in (_COMPONENT_SEPARATOR, *_words(options))]
    return Submit(argv=("sbatch", *_words(first), *further), options=first)


def options_by_component(submit: Submit) -> list[Options]:
    components: list[Options] = [{}]
    for word in submit.argv[1:]:
        if word == _COMPONENT_SEPARATOR:
            components.append({})
        else:
            name, _, value = word.removeprefix("--").partition("=")
            components[-1][name] = value
    return components


def node_likeness(node: Node, request: Request, candidate: Candidate) -> Hashable:
    """A node's memory matters only where the lines may have to say more about memory than the request does."""
    names = tuple((key, info.native_name) for key, info in node.resource_info.items())
    queue, is_script = candidate.queue, request.job_file and request.job_file.syntax == SYNTAX
    has_default_per_gpu = queue and queue.defaults and queue.defaults.per_device.get("memory")
    if is_script or (request.resources.get("memory") and not has_default_per_gpu):
        return names
    sizes = tuple((key, ledger.allocatable) for key, ledger in node.resources.items())
    return names, sizes, node.threads_per_core, node.resources.get("memory")


def _words(options: Options) -> Iterator[str]:
    for name, value in options.items():
        yield f"--{name}={value}" if value or OPTIONS[name].value == "required" else f"--{name}"


def _options(placement: Placement, components: Sequence[Component]) -> Options:
    """A script's own options are repeated as they are, except where a flag has changed what they say."""
    request = placement.request
    component = components[0] if components else {}
    own = _as_written(tuple(component.values())) if components else None
    found = {name: option.value for name, option in component.items() if _is_repeated(name)}
    if placement.queue:
        found["partition"] = placement.queue.name
    found |= {name: value for name, value in (("account", request.account), ("qos", request.qos)) if value}
    needs_time = NEEDS_TIME in placement.candidate.choices
    if seconds := placement.candidate.time_limit_seconds if needs_time else request.time_limit_seconds:
        found["time"] = _time(seconds)
    part = request.all_parts()[0] if own else _as_one_part(placement)
    if part.exclusive:
        found["exclusive"] = ""
    found |= _sizes(part, own)
    says_model = True
    if own is None or _devices(part) != _devices(own) or part.gpu_memory:
        gres, says_model = _gres(placement)
        found |= _gres_options(gres, part, component)
    if own is None and (memory := _memory_beyond_the_request(placement)):
        found = {name: value for name, value in found.items() if not name.startswith("mem")} | memory
    found |= _reservation(placement)
    must_name_nodes = placement.must_name_nodes or not says_model
    if own is None or request.constraints != own.constraints or must_name_nodes:
        found |= _node_choice(placement, must_name_nodes=must_name_nodes)
    # Of a range of nodes, Slurm takes the most that it can get, besides those that are named.
    if placement.must_name_nodes and (part.most_nodes > 1 or "nodes" in found):
        found["nodes"] = str(len({placed.node.name for placed in placement.assignments}))
    if request.array:
        found["array"] = str(request.array)
    return {name: found[name] for name in sorted(found, key=_POSITIONS.__getitem__)}


def _of_components(placement: Placement, components: Sequence[Component]) -> Iterator[Options]:
    """Gives each component of a heterogeneous job its partition, and what flags have changed for the whole job."""
    typed = hetjobs.typed_options(placement.request, components[0])
    time = _time(typed.time_limit_seconds) if typed.time_limit_seconds else None
    changed = {"account": typed.account, "qos": typed.qos, "time": time}
    for index in range(len(components)):
        found = {"partition": placement.candidate.choices.get(str(index)), **changed}
        yield {name: value for name, value in found.items() if value}


@lru_cache(maxsize=16)
def _as_written(written: tuple[NativeOption, ...]) -> Part:
    """Returns the script's part before any flag changed it. Each of thousands of places asks for it."""
    return part_of_component({option.name: option for option in written})


def _is_repeated(name: str) -> bool:
    return OPTIONS[name].bearing is Bearing.JUDGED and name not in _NOT_REPEATED


def _as_one_part(placement: Placement) -> Part:
    """Puts flags, or another scheduler's file, into the terms of a script."""
    request = placement.request
    amounts, exclusive = dict(request.resources), request.all_parts()[0].exclusive
    if request.packed:
        cpus, memory = amounts.get("cpu", 0) // CORE or 1, amounts.pop("memory", 0)
        per_cpu = {"memory": math.ceil(memory / MIB / cpus) * MIB} if memory else {}
        return Part(tasks=request.nodes, per_task=amounts, per_cpu=per_cpu, exclusive=exclusive)
    cpus = amounts.pop("cpu", 0)
    tasks = 1 if cpus // CORE % request.tasks_per_node else request.tasks_per_node
    return Part(
        min_nodes=request.nodes,
        max_nodes=request.nodes if request.nodes > 1 or tasks > 1 else None,
        min_tasks_per_node=tasks,
        max_tasks_per_node=tasks if request.nodes > 1 or tasks > 1 else None,
        per_task={"cpu": cpus // tasks},
        per_node=amounts,
        exclusive=exclusive,
    )


def _sizes(part: Part, own: Part | None) -> Options:
    """Returns the options for nodes, tasks, CPUs and memory in which the part differs from its script's."""
    before, now = _size_options(own) if own else {}, _size_options(part)
    changed = {name: value for name, value in now.items() if before.get(name) != value}
    if own and own.tasks and not part.tasks:  # The script's own --ntasks would otherwise still hold.
        changed["ntasks"] = str(part.fewest_tasks)
    return changed


def _size_options(part: Part) -> Options:
    counts = {
        "nodes": part.max_nodes if part.max_nodes == part.min_nodes else None,
        "ntasks": part.tasks,
        "ntasks-per-node": part.max_tasks_per_node,
        "cpus-per-task": part.per_task.get("cpu", 0) // CORE,
        "cpus-per-gpu": part.per_device.get("cpu", 0) // CORE,
        "mincpus": part.at_least.get("cpu", 0) // CORE,
    }
    sizes = {
        "mem": part.per_node.get("memory"),
        "mem-per-cpu": part.per_cpu.get("memory"),
        "mem-per-gpu": part.per_device.get("memory"),
        "tmp": part.per_node.get("storage") or part.per_task.get("storage"),
    }
    written = {name: str(count) for name, count in counts.items() if count}
    return written | {name: _size(size) for name, size in sizes.items() if size}


def _devices(part: Part) -> list[Mapping[str, int]]:
    ways = part.per_task, part.per_node, part.per_job
    return [{key: count for key, count in way.items() if is_accelerator(key) or model_of(key)} for way in ways]


def _gres(placement: Placement) -> tuple[dict[str, int], bool]:
    """Returns the generic resources of a node or task, and whether they say enough to get the right devices."""
    assignment = placement.assignments[0]
    has_one_model = len({key for placed in placement.assignments for key in placed.devices}) == 1
    is_typed = placement.must_name_model and (has_one_model or placement.has_alike_devices)
    counts: dict[str, int] = {}
    for key, count in assignment.devices.items():
        name = assignment.native_name(key) or _usual_name(key)
        name = name if is_typed else name.partition(":")[0]
        counts[name] = counts.get(name, 0) + count
    says_model = not placement.must_name_model or all(":" in name for name in counts)
    for key, count in placement.request.resources.items():
        if count and not is_accelerator(key) and (other := model_of(key)):
            counts[assignment.native_name(key) or other] = count
    return counts, says_model


def _gres_options(gres: Mapping[str, int], part: Part, component: Component) -> Options:
    """The ways to ask for GPUs must agree with each other, so the line changes all those that the script has."""
    gpus = {name: count for name, count in gres.items() if name.partition(":")[0] == "gpu"}
    is_per_task = defaults.gpus_in(part.per_task) > 0
    names = [name for name in _GPU_OPTIONS if name in component] or (["gpus-per-task"] if is_per_task else [])
    found = {}
    for name in names:
        amounts = {"gpus": part.least_in_all(), "gpus-per-node": part.least_on_node(), "gpus-per-task": part.per_task}
        wanted, placed = defaults.gpus_in(amounts[name]), sum(gpus.values())
        entries = (f"{gpu}:{math.ceil(count * wanted / placed)}".removeprefix("gpu:") for gpu, count in gpus.items())
        found[name] = ",".join(entries) or "0"
    others = {name: count for name, count in gres.items() if not (names and name in gpus)}
    if others or "gres" in component:
        found["gres"] = ",".join(f"{name}:{count}" for name, count in others.items()) or "none"
    return found


def _memory_beyond_the_request(placement: Placement) -> Options:
    """Flags are not held to the default memory. Where DefMemPerGPU is in the way, only --mem-per-gpu replaces it."""
    placed, queue = placement.assignments[0], placement.candidate.queue
    asked = placement.request.resources.get("memory")
    if not (memory := asked or _memory_that_fits(placement)):
        return {}
    per_gpu = queue.defaults.per_device.get("memory") if queue and queue.defaults else None
    if per_gpu and (gpus := defaults.gpus_in(placed.devices)) and not _all_defaults_fit(placement):
        return {"mem-per-gpu": _size(memory // gpus if asked else max(1, memory // gpus // MIB) * MIB)}
    return {} if asked else {"mem": _size(memory)}


def _all_defaults_fit(placement: Placement) -> bool:
    return all(
        _free_memory(placed, placement) is None or _default_fits(placed, placement) for placed in placement.assignments
    )


def _memory_that_fits(placement: Placement) -> int | None:
    """Returns the --mem for a request that gives none, or `None` if the partition's default is known to fit."""
    if _all_defaults_fit(placement):
        return None
    counted = [placed for placed in placement.assignments if _free_memory(placed, placement) is not None]
    memory = min(amount for placed in counted for amount in _memory_bounds(placed, placement))
    if (allowed := _memory_allowed(placement)) is not None:
        memory = min(memory, allowed)
    return max(MIB, memory - memory % MIB)


def _free_memory(placed: NodeAssignment, placement: Placement) -> int | None:
    """The copies of a sweep that go to one node have equal parts of it."""
    ledger = placed.node.resources.get("memory")
    if ledger is None or ledger.free is None or not ledger.scheduled:
        return None
    return ledger.free // placement.sharing.get(placed.node.name, 1)


def _memory_allowed(placement: Placement) -> int | None:
    allowed = memory_allowed(placement)
    if allowed is None or not placement.sharing:
        return allowed
    return allowed * len(placement.assignments) // sum(placement.sharing.values())


def _default_fits(placed: NodeAssignment, placement: Placement) -> bool:
    queue = placement.candidate.queue
    part = defaults.with_default_memory(placed.part, queue)
    if queue is None or part is None or part.takes_all:
        return False
    part = on_hardware(part, Hardware.of(placed.node, part, whole_cores=queue.whole_cores, whole_sockets=False))
    amounts = part.on_node(placed.tasks, 0)
    one_cpu = part.per_cpu.get("memory", 0) * (placed.node.threads_per_core or 1)
    memory, allowed = max(one_cpu, amounts.get("memory", 0)), _memory_allowed(placement)
    return memory <= (_free_memory(placed, placement) or 0) and (allowed is None or memory <= allowed)


def _memory_bounds(placed: NodeAssignment, placement: Placement) -> Iterator[int]:
    """The job's share of the node's memory is that of its CPUs or its GPUs, as far as it is free and allowed."""
    ledgers, cpus = placed.node.resources, max(CORE, placed.resources.get("cpu", 0))
    totals = {key: ledger.allocatable or 0 for key, ledger in ledgers.items()}
    shares = cpus / (totals.get("cpu") or cpus), defaults.gpus_in(placed.resources) / (defaults.gpus_in(totals) or 1)
    yield int(totals["memory"] * max(shares))
    yield _free_memory(placed, placement) or 0
    for limit in placement.limits:
        if limit.resource == "memory" and limit.bound and limit.kind == "maximum":
            yield limit.bound * cpus // CORE if limit.per == "cpu" else limit.bound


def _reservation(placement: Placement) -> Options:
    if (entered := placement.candidate.choices.get(RESERVATION)) is not None:
        return {"reservation": entered} if entered else {}
    for restriction in placement.assignments[0].restrictions:
        if restriction.kind in RESERVATION_KINDS:  # Older releases do not say which reservation has the node.
            keys = (toleration.key for toleration in placement.request.tolerations)
            named = next((key for key in keys if key and key != RESERVED), "NAME")
            return {"reservation": named if restriction.key == RESERVED else restriction.key}
    return {}


def _node_choice(placement: Placement, *, must_name_nodes: bool) -> Options:
    """Nodes are named only where neither a GRES type, nor features, nor leaving some out gets the right ones."""
    choices = placement.request.constraints
    features = [[test.label for test in choice if test.operator == "exists"] for choice in choices]
    others = {tuple(test for test in choice if test.operator != "exists") for choice in choices}
    tests = next(iter(others), ())
    only_excludes = all(test.label == NODE_NAME and test.operator == "not_in" for test in tests)
    if must_name_nodes or len(others) > 1 or not only_excludes:
        return {"nodelist": ",".join(dict.fromkeys(placed.node.name for placed in placement.assignments))}
    found = {"exclude": ",".join(name for test in tests for name in test.values)} if tests else {}
    if features and all(features):
        terms = ["&".join(labels) for labels in features]
        found["constraint"] = "|".join(f"({term})" if "&" in term and len(terms) > 1 else term for term in terms)
    return found


def _usual_name(key: str) -> str:
    """For a snapshot that does not say. The type is then unknown too."""
    return "shard" if class_of(key) == "gpu-shared" else class_of(key).partition("-")[0]


def _size(size: int) -> str:
    return "{}{}".format(*exact_size(math.ceil(size / MIB) * MIB))


def _time(seconds: int) -> str:
    days, rest = divmod(seconds, _DAY)
    return f"{days}-{clock(rest)}" if days else clock(rest)
