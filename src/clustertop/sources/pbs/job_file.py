"""The request in a batch script's `#PBS` lines, in either family's syntax."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product

from clustertop.model import NODE_NAME, ConfigError, Constraint, Notice
from clustertop.model.request import Request
from clustertop.model.units import CORE, parse_count
from clustertop.pbs.values import parse_duration, parse_size
from clustertop.sources.document import Document

DESCRIPTION = "a script with #PBS lines"
DIRECTIVE = "#PBS"
MAX_CHOICES = 256

_NOT_JUDGED = {"-a": "start time", "-h": "hold", "-J": "array", "-t": "array"}
_NO_BEARING = {"ompthreads", "exclusive_process", "exclusive_thread", "default", "shared"}
_READ = {"select", "nodes", "procs", "ncpus", "ngpus", "mem", "pmem", "walltime", "place", "naccesspolicy", "host"}


@dataclass
class _Part:
    count: int = 1
    cpus: int = 1
    processes: int = 1
    gpus: int = 0
    memory: int = 0
    hosts: list[str] = field(default_factory=list)
    needs: list[tuple[Constraint, ...]] = field(default_factory=list)
    """Each is met in any one of its ways."""

    @property
    def size(self) -> tuple[int, int, int]:
        return self.gpus, self.cpus, self.memory


def recognises(document: Document) -> bool:
    return bool(re.search(rf"^{DIRECTIVE}\b", document.text, re.M))


def read(document: Document) -> Request:
    notes: list[Notice] = []
    options: dict[str, str] = {}
    limits: dict[str, str] = {}
    for flag, value in _options(document.text):
        options[flag] = value
        if flag == "-l":
            limits |= {name: amount for name, _, amount in (each.partition("=") for each in value.split(","))}
    notes += [Notice("job_options", f"the script's {what}") for flag, what in _NOT_JUDGED.items() if flag in options]
    notes += [Notice("job_options", f"the script's -l {name}") for name in limits if name not in _READ]

    parts, packed = _parts(limits, notes)
    part = max(parts, key=lambda each: each.size)
    alike = [each for each in parts if (each.size, each.needs) == (part.size, part.needs)]
    if len(alike) < len(parts):
        notes.append(Notice("other_parts", "the job's other chunks: only its largest kind was judged"))
    count, hosts = sum(each.count for each in alike), tuple(host for each in alike for host in each.hosts)
    memory = part.memory
    if "select" not in limits and ("mem" in limits or "pmem" in limits):
        each_node = -(-parse_size(limits.get("mem", "0")) // max(1, sum(each.count for each in parts)))
        memory = max(each_node, parse_size(limits.get("pmem", "0")) * part.cpus)
    resources = {
        key: amount for key, amount in {"gpu": part.gpus, "cpu": part.cpus * CORE, "memory": memory}.items() if amount
    }
    place = limits.get("place", "").split(":")
    processes = part.processes
    if "pack" in place:
        processes *= max(1, count)
        resources, count = {key: amount * count for key, amount in resources.items()}, 1
    named = [Constraint(NODE_NAME, "in", hosts)] if all(each.hosts for each in alike) else []
    return Request(
        resources=resources,
        nodes=count,
        packed=packed and count > 1 and "scatter" not in place,
        tasks_per_node=processes,
        time_limit_seconds=parse_duration(limits["walltime"]) if "walltime" in limits else None,
        queues=(queue,) if (queue := options.get("-q", "").partition("@")[0]) else (),
        account=options.get("-A"),
        constraints=tuple((*ways, *named) for ways in islice(product(*part.needs), MAX_CHOICES) if ways or named),
        exclusive=bool({"excl", "exclhost"} & set(place))
        or "-n" in options
        or limits.get("naccesspolicy") == "singlejob",
        unchecked=tuple(notes),
    )


def _options(text: str) -> Iterator[tuple[str, str]]:
    """As qsub reads them: only until the first command."""
    for number, line in enumerate(map(str.strip, text.replace("\\\n", "").split("\n")), 1):
        if line and not line.startswith(("#", ":")):
            return
        if line.startswith(DIRECTIVE):
            try:
                words = shlex.split(re.sub(r"\s#.*", "", line[len(DIRECTIVE) : 100_000]))
            except ValueError:
                raise ConfigError(f"line {number} has an open quote; close it") from None
            for word, following in zip(words, [*words[1:], ""], strict=False):
                if word.startswith("-"):
                    yield word[:2], word[2:] or following


def _parts(limits: Mapping[str, str], notes: list[Notice]) -> tuple[list[_Part], bool]:
    """The chunks, and whether several may share a node."""
    for name in "select", "nodes":
        if name in limits:
            return [_part(text, notes) for text in limits[name].split("+")[:10_000]], name == "select"
    if "procs" in limits:
        return [_Part(count=parse_count(limits["procs"]))], True
    flat = ":".join(f"{name}={limits[name]}" for name in ("ncpus", "ngpus", "host") if name in limits)
    return [_part(flat, notes)], False


def _part(text: str, notes: list[Notice]) -> _Part:
    part = _Part()
    for index, word in enumerate(filter(None, text.split(":"))):
        name, equals, value = word.partition("=")
        if name in _NO_BEARING:
            continue
        if not equals and not index and name.isdecimal():
            part.count = parse_count(name)
        elif name == "host" or not (equals or index):
            part.hosts.append(value or name)
        elif name in ("ncpus", "ppn"):
            part.cpus = parse_count(value)
        elif name == "mpiprocs":
            part.processes = parse_count(value) or 1
        elif name in ("ngpus", "gpus"):
            part.gpus = parse_count(value)
        elif name == "mem":
            part.memory = parse_size(value)
        elif not equals:
            part.needs.append((Constraint(name, "exists"),))
        elif value[:1].isdecimal() or name == "vnode":
            notes.append(Notice("job_options", f"the script's {word}"))
        else:
            part.needs.append(_ways(name, value))
    return part


def _ways(name: str, value: str) -> tuple[Constraint, ...]:
    """Only the cluster knows whether a resource is one word or a list, whose members are labels of their own."""
    if value.lower() in ("true", "false"):
        return (Constraint(name, "in" if value.lower() == "true" else "not_in", ("True",)),)
    return Constraint(name, "in", (value,)), Constraint(f"{name}.{value}", "exists")
