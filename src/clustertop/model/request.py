"""What somebody wants to run, and the dialect in which each scheduler is asked for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model.errors import ConfigError
from clustertop.model.job import Constraint, Job, Operator, Toleration
from clustertop.model.keys import is_key
from clustertop.model.node import Node, Restriction
from clustertop.model.notice import Notice
from clustertop.model.queue import Queue
from clustertop.model.report import Snapshot

MAX_AMOUNT = 2**63 - 1
MAX_NODES = 1_000_000
LOOSE_LAYOUT = Notice("layout", "other ways to spread the job: it was judged as if it had to fit on one node")
"""Among a request's `unchecked`, it means that the scheduler may split these amounts over several nodes."""


class Request(Struct, frozen=True, kw_only=True):
    """`Request(resources={"gpu/a100": 4, "cpu": 16_000, "memory": 256 * 2**30}, nodes=2)`."""

    resources: Mapping[str, int] = {}
    """On each node, in millicores, bytes and devices. A model matches by whole words, and a bare class is any model."""
    nodes: int = 1
    gpu_memory: int | None = None
    """The least nominal size of each GPU, in bytes."""
    time_limit_seconds: int | None = None
    queues: tuple[str, ...] = ()
    """Any one of these will do."""
    account: str | None = None
    constraints: tuple[tuple[Constraint, ...], ...] = ()
    """A node must meet every constraint of at least one entry."""
    tolerations: tuple[Toleration, ...] = ()
    exclusive: bool = False
    """No other job may be on its nodes."""
    packed: bool = False
    """`nodes` counts tasks, of which a node may take several."""
    tasks_per_node: int = 1
    """How many processes a job file splits each node's CPUs into. Only the lines to paste depend on it."""
    native_names: Mapping[str, str] = {}
    """What a job file calls these resources. Its own scheduler takes only what is offered under that name,
    and the lines to paste keep to the same options."""
    unchecked: tuple[Notice, ...] = ()
    """What a job file asks for that the fields above cannot express."""

    def __post_init__(self) -> None:
        for key, amount in self.resources.items():
            if not is_key(key):
                raise ConfigError(f"{key!r} is not a resource; write cpu, memory, gpu, gpu/MODEL or other/NAME")
            _check(key, amount, 0, MAX_AMOUNT)
        if isinstance(self.queues, str):
            raise ConfigError(f"queues is a list of names; write ({self.queues!r},)")
        if not all(isinstance(each, Toleration) for each in self.tolerations):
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
        _check("GPU memory", self.gpu_memory or 0, 0, MAX_AMOUNT)
        _check("the time limit", self.time_limit_seconds or 0, 0, MAX_AMOUNT)


def _is_constraint(value: object) -> bool:
    return isinstance(value, Constraint) and value.operator in get_args(Operator) and not isinstance(value.values, str)


def _check(what: str, number: object, least: int, most: int) -> None:
    if not isinstance(number, int) or not least <= number <= most:
        raise ConfigError(f"{what} cannot be {number!r}; give a whole number from {least} to {most:,}")


class Seat(NamedTuple):
    """One node's part in a job."""

    node: Node
    devices: Mapping[str, int]
    """The accelerators that one task takes there, under the node's own keys."""
    restrictions: tuple[Restriction, ...]
    """Those that the job has to get past."""
    tasks: int = 1

    def native_name(self, key: str) -> str | None:
        info = self.node.resource_info.get(key)
        return info.native_name if info else None


class Placing(NamedTuple):
    """A request with the place found for it, for a dialect to write."""

    request: Request
    queue: Queue | None
    seats: Sequence[Seat]
    picky: bool
    """The cluster has devices that look alike but will not do, so the lines must name the model or the nodes."""

    @property
    def alike(self) -> bool:
        """Whether the job takes the same devices on every node."""
        return all(seat.devices == self.seats[0].devices for seat in self.seats[1:])

    @property
    def features(self) -> list[list[str]] | None:
        """The constraints as choices of labels that must be present. `None` if they say anything else."""
        choices = self.request.constraints
        plain = all(each.operator == "exists" for choice in choices for each in choice) and all(choices)
        return [[each.label for each in choice] for choice in choices] if plain else None


class Wait(NamedTuple):
    """A scheduler's reason, in plain words."""

    sentence: str
    never: bool = False
    """Waiting will not help."""


class Dialect:
    """What differs between schedulers, handed to the analysis as data. This base suits one that we cannot write for."""

    queue_word = "queue"
    chooses_queue = False
    """Users pick any queue that will have them. Otherwise a queue is their home, as a namespace is."""
    default_queue: str | None = None
    """The home of a job that names none, even where the snapshot does not list it."""
    least: Mapping[str, int] = {}
    """What a job needs free on a node although it does not ask for it."""
    steps: Mapping[str, int] = {}
    """Amounts are handed out in multiples of these."""
    confining_kinds: frozenset[str] = frozenset()
    """A job that gets past such a restriction runs only on nodes that have it."""
    spread_keys: frozenset[str] = frozenset()
    """A waiting job's chunks only guess how these split over nodes, so they cannot prove that it will never start."""
    unread_keys: frozenset[str] = frozenset()
    """These stand in a job's request for a part that could not be read."""

    def adapt(self, request: Request) -> Request:
        """The request as this scheduler would take it."""
        resources = {key: amount + -amount % self.steps.get(key, 1) for key, amount in request.resources.items()}
        names = {key: name for key, name in request.native_names.items() if self.is_own_name(name)}
        return replace(request, resources=resources, native_names=names)

    def is_own_name(self, native_name: str) -> bool:
        return False

    def job_native_names(self, keys: Sequence[str]) -> Mapping[str, str]:
        """What a job that asks for these keys must have called them, where that follows from the key."""
        return {}

    def lasts(self, restriction: Restriction) -> bool:
        """Whether it stays until somebody lifts it."""
        return False

    def admits(self, queue: str | None, restriction: Restriction) -> bool:
        """Whether a job in that queue can get past it, given that the job tolerates it."""
        return True

    def outer_queues(self, queue: str) -> Sequence[str]:
        """Those whose quotas it counts against too."""
        return ()

    def refusals(self, queue: Queue, request: Request) -> Iterable[Notice]:
        """Those of the queue's notes that rule the request out."""
        return ()

    def checks(self, queue: Queue, note: Notice, request: Request) -> bool:
        """Whether `refusals` and `terms` leave nothing of this note of a queue unchecked."""
        return False

    def terms(self, queue: Queue, request: Request, snapshot: Snapshot) -> Callable[[Node], Request] | None:
        """What the queue makes of the request on each node, if it changes it. Alike nodes get the same object."""
        return None

    def write(self, placing: Placing) -> Sequence[str]:
        """The lines to paste."""
        return ()

    def unchecked(self, request: Request) -> Sequence[Notice]:
        """The rules of this scheduler that no snapshot shows."""
        return ()

    def explain(self, job: Job) -> Wait | None:
        """`None` for a reason that the dialect does not know."""
        return None
