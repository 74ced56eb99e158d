"""The values of a script's options, and the size of job that they describe."""

import math
import re
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from clustertop.model import ConfigError, Toleration
from clustertop.model.job_array import JobArray
from clustertop.model.part import Part
from clustertop.model.units import MIB
from clustertop.parsing.host_lists import hosts, ranges
from clustertop.parsing.quantities import parse_count, parse_size
from clustertop.sources.slurm.convert.demand import constraints_of
from clustertop.sources.slurm.convert.gres import Keys
from clustertop.sources.slurm.convert.nodes import RESERVED
from clustertop.sources.slurm.convert.sizes import ContradictionError, JobSize, part_of_size
from clustertop.sources.slurm.script.directives import Component
from clustertop.sources.slurm.wire.notation import Gres, gres_list
from clustertop.text import one_line, split_commas

_Value = TypeVar("_Value")

_LARGEST_INDEX = 4_000_000
MAX_COUNT = 2**31 - 1
MAX_PARTITION_CHOICES = 32
"""The combinations of partitions that are tried for a heterogeneous job."""
_KEYS = Keys({})
_HINTS = {"nomultithread": 1, "compute_bound": 1, "memory_bound": 1, "multithread": None}
"""The threads of each core that a job with this hint uses."""
_OVERRIDE_HINT = frozenset({"ntasks-per-core", "threads-per-core", "extra-node-info"})
_CLASHES = (
    ("mem", "mem-per-cpu"),
    ("mem", "mem-per-gpu"),
    ("mem-per-cpu", "mem-per-gpu"),
    ("cpus-per-task", "cpus-per-gpu"),
    ("ntasks-per-gpu", "gpus-per-task"),
    ("ntasks-per-gpu", "gpus-per-socket"),
    ("ntasks-per-gpu", "ntasks-per-node"),
    ("exclusive", "oversubscribe"),
)


def value_of(component: Component, name: str, parse: Callable[[str], _Value]) -> _Value | None:
    """Returns `None` if the option is not given. An error names its line."""
    if (option := component.get(name)) is None:
        return None
    try:
        return parse(option.value)
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"line {option.line}: --{name}: {one_line(str(error), 300)}") from None


def size_of(component: Component) -> JobSize:
    for first, second in _CLASHES:
        if first in component and second in component:
            line = component[second].line
            raise ConfigError(f"line {line}: sbatch refuses --{second} together with --{first}; keep one of them")

    def count(name: str) -> int | None:
        return value_of(component, name, _count)

    def gpus(name: str) -> tuple[Gres, ...]:
        return value_of(component, name, _gpus) or ()

    min_nodes, max_nodes = value_of(component, "nodes", _node_range) or (None, None)
    cpus_in_tres, gres_in_tres = value_of(component, "tres-per-task", _tres) or (None, ())
    hinted_threads = value_of(component, "hint", _hint) if _OVERRIDE_HINT.isdisjoint(component) else None
    return JobSize(
        min_nodes=min_nodes,
        max_nodes=max_nodes,
        tasks=count("ntasks"),
        tasks_per_node=count("ntasks-per-node"),
        tasks_per_gpu=count("ntasks-per-gpu"),
        tasks_per_core=count("ntasks-per-core"),
        threads_per_core=count("threads-per-core") or hinted_threads,
        cpus_per_task=count("cpus-per-task") or cpus_in_tres,
        cpus_per_gpu=count("cpus-per-gpu"),
        min_cpus_per_node=count("mincpus"),
        memory_per_node=value_of(component, "mem", _mib),
        memory_per_cpu=value_of(component, "mem-per-cpu", _mib),
        memory_per_gpu=value_of(component, "mem-per-gpu", _mib),
        storage=value_of(component, "tmp", _mib),
        gres_per_job=gpus("gpus"),
        gres_per_node=(*gpus("gpus-per-node"), *(value_of(component, "gres", _gres) or ())),
        gres_per_task=(*gpus("gpus-per-task"), *gres_in_tres),
        named_nodes=tuple(dict.fromkeys(value_of(component, "nodelist", hosts) or ())),
        is_exclusive=value_of(component, "exclusive", _exclusive) == "",
    )


def part_of_component(component: Component) -> Part:
    size = size_of(component)
    try:
        part = part_of_size(size, _KEYS)
    except ContradictionError as error:
        counts = (option for name, option in component.items() if name.startswith(("nodes", "ntasks", "gpus", "gres")))
        line = max(option.line or 0 for option in counts)
        raise ConfigError(f"line {line}: Slurm refuses this job, because {error}; make the counts agree") from None
    value_of(component, "exclude", hosts)
    features, named, excluded = (value_of(component, name, str) or "" for name in ("constraint", "nodelist", "exclude"))
    reservations = value_of(component, "reservation", lambda names: [*split_commas([names]), RESERVED]) or []
    return replace(
        part,
        constraints=constraints_of(features, "" if "/" in named else named, excluded, part.most_nodes),
        required_nodes=() if "/" in named else part.required_nodes,
        tolerations=tuple(Toleration(key=name) for name in reservations),
    )


def job_array(expression: str) -> JobArray:
    indices, has_throttle, throttle = expression.partition("%")
    runs = ranges(indices)
    if any(run[-1] > _LARGEST_INDEX for run in runs) or sum(map(len, runs)) > _LARGEST_INDEX + 1:
        raise ValueError(f"Slurm has no array index above {_LARGEST_INDEX:,}")
    if has_throttle and not throttle.isdecimal():
        raise ValueError("what follows % is not a number of tasks")
    return JobArray.of(runs, int(throttle or 0))


def partitions_of(component: Component) -> tuple[str, ...]:
    return tuple(split_commas([component["partition"].value])) if "partition" in component else ()


def seconds(text: str) -> int | None:
    """Reads Slurm's forms of a time limit: minutes, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if text.upper() in ("INFINITE", "UNLIMITED", "-1"):
        return None
    if not (match := re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)):
        raise ConfigError(f"{text!r} is not a time that sbatch takes; write minutes, 08:00:00 or 2-00:00:00")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return int(match[1] or 0) * 86_400 + sum(part * unit for part, unit in zip(parts, units, strict=False)) or None


def _count(text: str) -> int:
    if not 1 <= (number := parse_count(text)) <= MAX_COUNT:
        raise ConfigError(f"it cannot be {number}; give a whole number from 1 to {MAX_COUNT:,}")
    return number


def _node_range(text: str) -> tuple[int, int]:
    """Returns the fewest and the most nodes in `2`, `1k`, `2-4` or `2,4,8`."""
    counts = ranges(re.sub(r"([0-9]{1,6})[kK]\b", lambda match: str(int(match[1]) * 1024), text))
    return _count(str(min(span[0] for span in counts))), _count(str(max(span[-1] for span in counts)))


def _mib(text: str) -> int:
    if not re.fullmatch(r"[0-9]+(?:[KMGT]B?)?", text, re.IGNORECASE):
        raise ConfigError(f"{text!r} is not a size that sbatch takes; write a whole number with K, M, G or T")
    return math.ceil(parse_size(text, bare_unit=MIB) / MIB)


def _hint(text: str) -> int | None:
    hints = text.lower().split(",")
    if not _HINTS.keys() >= set(hints):
        raise ConfigError(f"{text!r} is not a hint; write one of {', '.join(_HINTS)}")
    return _HINTS[hints[-1]]


def _exclusive(text: str) -> str:
    if text.lower() not in ("", "user", "mcs", "topo"):
        raise ConfigError(f"{text!r} is not a way to be exclusive; write user, mcs, topo or nothing")
    return text.lower()


def _gres(text: str) -> tuple[Gres, ...]:
    entries = gres_list("" if text.lower() == "none" else text)
    if any(gres.amount is None for gres in entries):
        raise ValueError(f"{text[:80]!r} has no count; write NAME:TYPE:COUNT")
    if "$" in text:
        raise ValueError("sbatch does not expand a shell variable in these lines; write the value out")
    if not re.fullmatch(r"[\w.+:=/,-]*", text, re.ASCII) or not (entries or text.lower() in ("", "none")):
        raise ValueError(f"{text[:80]!r} is not a list of generic resources; write NAME:TYPE:COUNT")
    return tuple(gres for gres in entries if gres.amount)


def _gpus(text: str) -> tuple[Gres, ...]:
    return _gres(",".join(f"gpu:{entry}" for entry in text.split(",")))


def _tres(text: str) -> tuple[int | None, tuple[Gres, ...]]:
    """Returns the CPUs and the generic resources in `cpu=4,gres/gpu:a100=1`."""
    cpus, generic = None, []
    for entry in text.split(","):
        if match := re.fullmatch(r"cpu[:=](.*)", entry):
            cpus = _count(match[1])
        elif entry.startswith(("gres/", "gres:")):
            generic.append(entry)
        elif not entry.startswith("license"):
            raise ValueError(f"{entry[:80]!r} is neither cpu=N nor gres/NAME=N")
    return cpus, _gres(",".join(generic))
