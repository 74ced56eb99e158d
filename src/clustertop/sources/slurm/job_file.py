"""The request in a batch script's `#SBATCH` lines."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clustertop.model import NODE_NAME, ConfigError
from clustertop.model.part import Apart, Part
from clustertop.model.request import JobFile, NativeOption, NotJudged, Request
from clustertop.sources.slurm.convert.demand import constraints_of
from clustertop.sources.slurm.convert.reservations import licences_of
from clustertop.sources.slurm.script.directives import (
    DIRECTIVE,
    SEPARATOR,
    SYNTAX,
    Component,
    components_of,
    read_directives,
)
from clustertop.sources.slurm.script.options import OPTIONS, UNKNOWN, Bearing
from clustertop.sources.slurm.script.values import (
    MAX_COUNT,
    MAX_PARTITION_CHOICES,
    job_array,
    part_of_component,
    partitions_of,
    seconds,
    size_of,
    value_of,
)
from clustertop.text import one_line
from clustertop.transport.document import Document

DESCRIPTION = "a script with #SBATCH lines"
MAX_COMPONENTS = 128
"""Slurm's own limit."""
_MAX_NAMED = 50

_AT_ONCE = re.compile(r"now(?:\+0+[a-z]*)?|today", re.IGNORECASE)
_LATER = re.compile(
    r"now\+[0-9]+[a-z]*|tomorrow|midnight|noon|elevenses|fika|teatime|[0-9:]+(?: ?[ap]m)?", re.IGNORECASE
)
_UNJUDGED_VALUES = {
    "nodes": r"[,:]",
    "exclusive": r"mcs|topo",
    "hint": r"memory_bound",
    "distribution": r"arbitrary|plane",
    "gres-flags": r"enforce-binding|one-task-per-sharing",
    "tres-per-task": r"license",
    "constraint": r"[*!]",
    "nodelist": r"[/{]",
    "exclude": r"[/{]",
    "licenses": r"[|(]",
    "nice": r"-",
}
"""What makes a judged option one that may hinder the job in a way that is not judged."""


def recognises(document: Document) -> bool:
    return bool(re.search(rf"^{DIRECTIVE}\b", document.text, re.MULTILINE))


def read(document: Document) -> Request:
    options, unread_lines = read_directives(document.text)
    components = components_of(options)
    if len(components) > MAX_COMPONENTS:
        raise ConfigError(f"it has over {MAX_COMPONENTS} components, which is Slurm's limit too")
    parts = [part_of_component(component) for component in components]
    doubts = [doubt for pair in zip(components, parts, strict=True) for doubt in _not_judged(*pair)]
    if len(parts) > 1:
        apart = Apart(NODE_NAME)
        parts = [replace(part, name=f"component {index}", apart=apart) for index, part in enumerate(parts)]
        if math.prod(len(partitions_of(component)) or 1 for component in components) > MAX_PARTITION_CHOICES:
            doubts.append(NotJudged(what="the many combinations of its components' partitions", may_help=True))
    first = components[0]
    for component in components:
        for name, parse in ("time", seconds), ("time-min", seconds), ("array", job_array):
            value_of(component, name, parse)
    array = value_of(first, "array", job_array)
    # Those that could turn a no come first, so that cutting the list loses none of their effect.
    doubts = sorted(dict.fromkeys([*doubts, *unread_lines]), key=lambda doubt: not doubt.may_help)
    request = Request.of_parts(
        parts,
        job_file=JobFile(SYNTAX, tuple(_kept(options))),
        time_limit_seconds=value_of(first, "time", seconds),
        queues=partitions_of(first),
        account=value_of(first, "account", str),
        qos=value_of(first, "qos", str),
        licences=_licences(components),
        not_judged=tuple(doubts[:_MAX_NAMED]),
        not_now=next((f"{_named(option)} (line {option.line})" for option in options if _is_not_now(option)), None),
        array=array,
        copies=array.at_once if array else None,
    )
    return _summarised(request) if len(parts) == 1 else request


def _licences(components: Sequence[Component]) -> dict[str, int]:
    """Alternatives, as in `a|b`, are not judged."""
    licences: Counter[str] = Counter()
    for component in components:
        if "licenses" in component and not re.search(_UNJUDGED_VALUES["licenses"], component["licenses"].value):
            licences.update(value_of(component, "licenses", licences_of))
    return dict(+licences)


def _summarised(request: Request) -> Request:
    """Moves what a job of one part asks of its nodes up to the request, where flags add to it and answers show it."""
    (part,) = request.parts
    return replace(
        request,
        parts=(replace(part, constraints=(), tolerations=()),),
        constraints=part.constraints,
        tolerations=part.tolerations,
        exclusive=bool(part.exclusive),
        native_names={key: name for key, name in part.native_names.items() if ":" in name},
        tasks_per_node=math.ceil(part.fewest_tasks / request.nodes),
    )


def _not_judged(component: Component, part: Part) -> Iterator[NotJudged]:
    for option in component.values():
        if _may_hinder(option, part):
            may_help = OPTIONS.get(option.name, UNKNOWN).bearing is Bearing.MAY_DECIDE
            yield NotJudged(what=_named(option), line=option.line, may_help=may_help)
    size = size_of(component)
    if len(size.gres_per_job) > 1:
        yield NotJudged(what="the script's --gpus of several types", line=component["gpus"].line)
    if size.gres_per_job and (size.tasks_per_gpu or 0) > (size.cpus_per_gpu or MAX_COUNT):
        yield NotJudged(what="the script's more tasks than CPUs for each GPU", line=component["ntasks-per-gpu"].line)
    if len({bool(gres.type) for gres in size.gres_per_node if gres.name == "gpu"}) > 1:
        line = (component.get("gres") or component["gpus-per-node"]).line
        yield NotJudged(what="the script's mix of GPUs with and without a type", line=line, may_help=True)
    has_fixed_nodes = size.min_nodes is not None and size.min_nodes == size.max_nodes
    has_tasks = size.tasks or size.gres_per_job or (size.tasks_per_node and (has_fixed_nodes or not size.max_nodes))
    if "gpus-per-task" in component and not has_tasks and (size.cpus_per_task or not has_fixed_nodes):
        what = "the script's --gpus-per-task without --ntasks, which some releases refuse"
        yield NotJudged(what=what, line=component["gpus-per-task"].line)


def _may_hinder(option: NativeOption, part: Part) -> bool:
    bearing = OPTIONS.get(option.name, UNKNOWN).bearing
    if bearing is not Bearing.JUDGED:
        spans_nodes = bearing is Bearing.MAY_HINDER_SEVERAL_NODES and part.most_nodes > 1
        return spans_nodes or bearing in (Bearing.MAY_HINDER, Bearing.MAY_DECIDE)
    if option.name == "begin":  # A date may be past, and the cluster's time zone is not known here.
        return not _AT_ONCE.fullmatch(option.value) and not _LATER.fullmatch(option.value)
    if option.name == "constraint" and _has_unjudged_features(option.value, part):
        return True
    pattern = _UNJUDGED_VALUES.get(option.name)
    return bool(pattern and re.search(pattern, option.value, re.IGNORECASE))


def _has_unjudged_features(expression: str, part: Part) -> bool:
    """In `[a|b]` all nodes must have the same feature. An expression with too many alternatives is not read at all."""
    is_unread = bool(expression) and not constraints_of(expression, "", "", 1)
    return is_unread or ("[" in expression and part.most_nodes > 1)


def _is_not_now(option: NativeOption) -> bool:
    if option.name == "begin":
        return not _AT_ONCE.fullmatch(option.value) and bool(_LATER.fullmatch(option.value))
    return OPTIONS.get(option.name, UNKNOWN).bearing is Bearing.NOT_NOW


def _kept(options: Sequence[NativeOption]) -> Iterator[NativeOption]:
    """The values of other options may be paths or secrets. Of those, the policy needs only the newer ones' names."""
    for option in options:
        known = OPTIONS.get(option.name, UNKNOWN)
        if option.name == SEPARATOR or known.bearing is Bearing.JUDGED:
            yield option
        elif known.since > UNKNOWN.since:
            yield replace(option, value="")


def _named(option: NativeOption) -> str:
    if option.name not in OPTIONS:
        return f"the script's --{one_line(option.name, 40)}, which sbatch knows only if a plugin adds it"
    is_judged = OPTIONS[option.name].bearing is Bearing.JUDGED
    return f"the script's --{option.name}" + (f"={one_line(option.value, 40)}" if is_judged else "")
