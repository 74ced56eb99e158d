"""What a request's batch script says beyond its parts, and how flags change it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from clustertop.model import NODE_NAME, Constraint, Snapshot
from clustertop.model.keys import is_accelerator
from clustertop.model.limit import NODES
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.site_rules import SiteRules
from clustertop.model.units import CORE, MIB
from clustertop.parsing.host_lists import hosts
from clustertop.policy import Candidate, Cause, Obstacle
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.slurm.script.directives import SYNTAX, Component, components_of
from clustertop.sources.slurm.script.options import OPTIONS
from clustertop.sources.slurm.script.values import job_array, size_of, value_of
from clustertop.text import some_of

_CHOOSES_FROM_NODELIST = (23, 2)
_USUAL_ARRAY_INDICES = 1_001


def components(request: Request) -> list[Component]:
    """Returns one for each part of a batch script, and none for any other request."""
    job_file = request.job_file
    return components_of(job_file.options) if job_file and job_file.syntax == SYNTAX and request.parts else []


def in_the_script_s_terms(part: Part, component: Component) -> Part:
    """Flags give amounts for each node. sbatch refuses those beside a script's amounts for each CPU or GPU."""
    part = _with_gpus_in_the_script_s_terms(part, component)
    per_node, per_task, per_device = dict(part.per_node), dict(part.per_task), dict(part.per_device)
    at_least, per_cpu = dict(part.at_least), dict(part.per_cpu)
    fewest_tasks, most_tasks = part.task_range()
    gpus = sum(amount for key, amount in part.least_on_node().items() if is_accelerator(key))
    if "cpu" in per_node:
        cpus = max(1, math.ceil(per_node.pop("cpu") / CORE))
        if gpus and "cpus-per-gpu" in component:
            per_device["cpu"] = math.ceil(cpus / gpus) * CORE
        elif fewest_tasks == most_tasks:
            per_task["cpu"] = math.ceil(cpus / most_tasks) * CORE
        else:
            per_task["cpu"], at_least["cpu"] = CORE, cpus * CORE
    part = structs.replace(part, per_node=dict(per_node), per_task=per_task, per_device=per_device, at_least=at_least)
    if per_node.get("memory") and "mem-per-cpu" in component:
        cpus = max(1, part.least_on_node().get("cpu", 0) // CORE)
        per_cpu["memory"] = math.ceil(per_node.pop("memory") / MIB / cpus) * MIB
    elif per_node.get("memory") and gpus and "mem-per-gpu" in component:
        per_device["memory"] = math.ceil(per_node.pop("memory") / MIB / gpus) * MIB
    return structs.replace(part, per_node=per_node, per_cpu=per_cpu, per_device=per_device)


def _with_gpus_in_the_script_s_terms(part: Part, component: Component) -> Part:
    typed = {key: count for key, count in part.per_node.items() if is_accelerator(key) and key not in part.native_names}
    others = {key: amount for key, amount in part.per_node.items() if key not in typed}
    if typed and "gpus-per-task" in component:
        shares = {key: math.ceil(count / part.task_range()[0]) for key, count in typed.items()}
        return structs.replace(part, per_node=others, per_task={**part.per_task, **shares})
    if len(typed) == 1 and "gpus" in component and "gpus-per-node" not in component and not part.per_job:
        totals = {key: count * part.fewest_nodes for key, count in typed.items() if count}
        return structs.replace(part, per_node=others, per_job=totals)
    return part


def with_node_bounds(candidate: Candidate, component: Component) -> Candidate:
    """Slurm raises a script's fewest nodes to MinNodes, but does not lower its most to MaxNodes."""
    size, (part, *others) = size_of(component), candidate.parts
    most = size.max_nodes and min(size.max_nodes, size.tasks or size.max_nodes, part.spread_total or size.max_nodes)
    charges = []
    for charge in candidate.charges:
        limit, is_range = charge.limit, size.max_nodes != size.min_nodes
        if limit.resource == NODES and limit.kind == "minimum" and (fewest := limit.bound or 1) > part.min_nodes:
            if fewest <= (most or fewest):
                most_nodes = part.max_nodes and max(part.max_nodes, fewest)
                tasks = part.tasks and max(part.tasks, fewest)
                part = structs.replace(part, min_nodes=fewest, max_nodes=most_nodes, tasks=tasks)
                part = _open_to_other_nodes(part)
            charges.append(charge._replace(amount=part.min_nodes))
        else:
            is_most = limit.resource == NODES and limit.kind == "maximum" and is_range
            charges.append(charge._replace(amount=most) if is_most else charge)
    return replace(candidate, parts=(part, *others), charges=tuple(charges))


def _open_to_other_nodes(part: Part) -> Part:
    """The nodes that a script names are no longer all of its nodes once it gets more."""
    only_named = Constraint(NODE_NAME, "in", part.required_nodes)
    choices = tuple(tuple(test for test in choice if test != only_named) for choice in part.constraints)
    return structs.replace(part, constraints=choices if all(choices) else ())


def check_script(component: Component, part: Part, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Yields what makes this cluster refuse the script in every partition."""
    match = re.match(r"([0-9]{1,4})\.([0-9]{1,4})", snapshot.version or "")
    release = (int(match[1]), int(match[2])) if match else None
    for name, option in component.items():
        if release and release < OPTIONS[name].since:
            yield _refused(f"Slurm {snapshot.version} has no --{name} (line {option.line})")
    names = {name.partition(":")[0] for name in part.native_names.values()}
    if "gpu" in names and names & {"shard", "mps"}:
        yield _refused("Slurm gives no job both whole GPUs and shares")
    if "mem-per-gpu" in component and not any(map(is_accelerator, part.least_on_node())):
        yield _refused(f"Slurm refuses --mem-per-gpu (line {component['mem-per-gpu'].line}) without GPUs")
    if release and release < _CHOOSES_FROM_NODELIST and "nodelist" in component and "nodes" in component:
        nodelist = component["nodelist"]
        if not part.required_nodes and part.max_nodes and len(set(hosts(nodelist.value))) > part.max_nodes:
            words = f"whether Slurm {snapshot.version} takes a --nodelist (line {nodelist.line}) longer than the job"
            yield doubt(Cause.NOT_JUDGED, "job_options", words)
    yield from _check_names(component, snapshot)


def check_array(request: Request, snapshot: Snapshot) -> Iterator[Obstacle]:
    """The request's array may be a piece of the script's. The script's indices count all the same."""
    first = next(iter(components(request)), {})
    if not (request.array and (whole := value_of(first, "array", job_array))):
        return
    rules, largest, where = snapshot.site_rules or SiteRules(), whole.ranges[-1][1], f"line {first['array'].line}"
    if rules.array_indices is None and largest >= _USUAL_ARRAY_INDICES:
        words = f"whether the cluster's MaxArraySize allows an index above {_USUAL_ARRAY_INDICES - 1:,} ({where})"
        yield doubt(Cause.NOT_VISIBLE, "job_options", words)
    elif rules.array_indices is not None and largest >= rules.array_indices:
        yield _refused(f"MaxArraySize allows only indices below {rules.array_indices:,}, and {where} has {largest:,}")
    elif rules.array_tasks is not None and whole.size > rules.array_tasks:
        yield _refused(f"max_array_tasks allows an array {rules.array_tasks:,} tasks, and {where} has {whole.size:,}")


def _check_names(component: Component, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Slurm refuses a name that it does not know even where the job could do without it, but nodes can be hidden."""
    nodes = snapshot.nodes or ()
    unknown = {}
    if "exclude" in component:
        unknown["exclude"] = set(hosts(component["exclude"].value)) - {node.name for node in nodes}
    if "constraint" in component and "|" in component["constraint"].value:
        features = re.findall(r"([^&|,()\[\]*]+)(?:\*[0-9]+)?", component["constraint"].value)
        unknown["constraint"] = set(features) - {label for node in nodes for label in node.labels}
    for name, names in unknown.items():
        if names:
            where = f"--{name} (line {component[name].line})"
            words = f"whether Slurm knows {some_of(sorted(names))} in {where}, since it refuses an unknown name"
            yield doubt(Cause.NOT_JUDGED, "job_options", words)


def _refused(words: str) -> Obstacle:
    return refusal(Cause.QUEUE_RULE, "job_options", words, lasting=True)
