"""What somebody wants to run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model.errors import ConfigError
from clustertop.model.job import Constraint, Operator
from clustertop.model.job_array import JobArray
from clustertop.model.keys import is_key
from clustertop.model.notice import Notice
from clustertop.model.part import Part
from clustertop.model.restriction import Toleration

MAX_AMOUNT = 2**63 - 1
MAX_NODES = 1_000_000
MAX_COPIES = 10_000_000

_Choices = tuple[tuple[Constraint, ...], ...]


class NativeOption(Struct, frozen=True, gc=False):
    name: str
    """The option's long name."""
    value: str = ""
    """Its value, as written."""
    line: int | None = None
    """Its line in the file."""


class JobFile(Struct, frozen=True, gc=False):
    """A job file's own options. Only the policies that know its `syntax`, such as `sbatch`, read them."""

    syntax: str
    """Such as `sbatch`."""
    options: tuple[NativeOption, ...] = ()
    """In the file's order."""


class NotJudged(Struct, frozen=True, gc=False, kw_only=True):
    """Something in a job file that was not judged and could decide. It turns a yes into unknown."""

    what: str
    """Such as "the script's --switches"."""
    line: int | None = None
    """Its line in the file."""
    may_help: bool = False
    """It could also let the job start where it otherwise would not, so it turns a no into unknown too."""

    def __str__(self) -> str:
        return f"{self.what} (line {self.line})" if self.line else self.what


class Request(Struct, frozen=True, kw_only=True):
    """`Request(resources={"gpu/a100": 4, "cpu": 16_000, "memory": 256 * 2**30}, nodes=2)`."""

    resources: Mapping[str, int] = {}
    """What it needs, by resource key. On each node, in millicores, bytes and devices. A model matches by whole words,
    and a bare class is any model."""
    nodes: int = 1
    """How many nodes."""
    gpu_memory: int | None = None
    """The least nominal size of each GPU, in bytes."""
    time_limit_seconds: int | None = None
    """How long it runs."""
    queues: tuple[str, ...] = ()
    """The queues that it may use. Any one of these will do."""
    account: str | None = None
    """The account to charge."""
    constraints: tuple[tuple[Constraint, ...], ...] = ()
    """A node must meet every constraint of at least one entry."""
    tolerations: tuple[Toleration, ...] = ()
    """The restrictions that it gets past."""
    exclusive: bool = False
    """No other job may be on its nodes."""
    packed: bool = False
    """`nodes` counts tasks, of which a node may take several."""
    tasks_per_node: int = 1
    """How many processes a job file splits each node's CPUs into. Only the lines to paste depend on it."""
    native_names: Mapping[str, str] = {}
    """What a job file calls these resources. Its own scheduler takes only what is offered under that name."""
    unchecked: tuple[Notice, ...] = ()
    """What a job file asks for that was not judged, and that changes no verdict."""
    parts: tuple[Part, ...] = ()
    """The parts that start together. If there are any, `resources`, `nodes` and `packed` only sum up the first."""
    qos: str | None = None
    """The QOS or priority class that it asks for."""
    local_queue: str | None = None
    """Its queue in Kueue or Volcano."""
    may_preempt: bool = True
    """Whether a place counts where it would start only by preempting other jobs."""
    licences: Mapping[str, int] = {}
    """What the whole job takes that is on no node, by resource key."""
    job_file: JobFile | None = None
    """The file's own options, if it came from one."""
    not_judged: tuple[NotJudged, ...] = ()
    """What in its file was not judged, and could decide."""
    not_now: str | None = None
    """What in a job file keeps the job from starting at once, such as "the script's --hold (line 3)"."""
    job_id: str | None = None
    """The waiting job that it stands for, which the scheduler has already accepted and given its defaults."""
    models: tuple[str, ...] = ()
    """The resource keys of which any one will do, the preferred one first. `resources` has the amount under that."""
    copies: int | None = None
    """For a sweep, how many independent jobs like this are to start. For an array, the tasks that may run at once."""
    array: JobArray | None = None
    """The tasks of a job file's array."""

    @classmethod
    def of_parts(cls, parts: Sequence[Part], **fields: Any) -> "Request":
        """Sums up the first part in `resources` and `nodes`, as if it were split evenly over the fewest nodes."""
        first = parts[0]
        packed = first.fewest_nodes < first.most_nodes and not (first.per_job or first.per_node)
        count = min(first.fewest_tasks if packed else first.fewest_nodes, MAX_NODES)
        resources = first.on_node(math.ceil(first.fewest_tasks / count), math.ceil(first.spread_total / count))
        return cls(parts=tuple(parts), resources=resources, nodes=count, packed=packed, **fields)

    def all_parts(self) -> tuple[Part, ...]:
        """Returns its parts, each with what the request asks of all of them."""
        return tuple(
            replace(
                part,
                gpu_memory=self.gpu_memory or part.gpu_memory,
                native_names={**self.native_names, **part.native_names},
                constraints=_both(self.constraints, part.constraints),
                tolerations=(*self.tolerations, *part.tolerations),
                exclusive=part.exclusive or ("node" if self.exclusive else None),
            )
            for part in self.parts or [part_of(self.resources, self.nodes, packed=self.packed)]
        )

    def native_options(self, syntax: str) -> dict[str, str]:
        """The last value of each option of the job file, if it is written in that syntax."""
        if self.job_file is None or self.job_file.syntax != syntax:
            return {}
        return {option.name: option.value for option in self.job_file.options}

    def __post_init__(self) -> None:
        for key, amount in self.resources.items():
            if not is_key(key):
                raise ConfigError(f"{key!r} is not a resource; write cpu, memory, gpu, gpu/MODEL or other/NAME")
            _check(key, amount, 0, MAX_AMOUNT)
        if isinstance(self.queues, str):
            raise ConfigError(f"queues is a list of names; write ({self.queues!r},)")
        if not all(isinstance(toleration, Toleration) for toleration in self.tolerations):
            raise ConfigError('tolerations is a list of Toleration; write (Toleration(key="KEY"),)')
        if not all(
            isinstance(choice, tuple | list) and all(map(_is_constraint, choice)) for choice in self.constraints
        ):
            raise ConfigError(
                f"constraints is a list of lists of Constraint, with the operators {', '.join(get_args(Operator))}; "
                'write ((Constraint("zone", "in", ("east",)),),)'
            )
        _check("the number of nodes", self.nodes, 1, MAX_NODES)
        _check("the number of tasks per node", self.tasks_per_node, 1, MAX_AMOUNT)
        _check("the number of copies", 1 if self.copies is None else self.copies, 1, MAX_COPIES)
        if self.models and self.models[0] not in self.resources:
            raise ConfigError(f"the first of models, {self.models[0]!r}, is not in resources; give its amount there")
        _check("GPU memory", self.gpu_memory or 0, 0, MAX_AMOUNT)
        _check("the time limit", self.time_limit_seconds or 0, 0, MAX_AMOUNT)


def part_of(resources: Mapping[str, int], count: int, *, packed: bool = False) -> Part:
    """So many tasks of one size. Unless they are `packed`, each has a node of its own."""
    return Part(per_task=resources, tasks=count, max_tasks_per_node=None if packed else 1)


def _both(first: _Choices, second: _Choices) -> _Choices:
    return tuple((*left, *right) for left in first for right in second) or first or second


def _is_constraint(value: object) -> bool:
    return isinstance(value, Constraint) and value.operator in get_args(Operator) and not isinstance(value.values, str)


def _check(what: str, number: object, least: int, most: int) -> None:
    if not isinstance(number, int) or not least <= number <= most:
        raise ConfigError(f"{what} cannot be {number!r}; give a whole number from {least} to {most:,}")
