"""The families that `serve` exports. docs/metrics.md is written from these."""

from collections.abc import Iterator
from dataclasses import dataclass

from clustertop.model.keys import ACCELERATORS, class_of, model_of
from clustertop.model.units import CORE
from clustertop.render.metrics.family import Family

SPLIT_STATES = "allocated", "unavailable", "free"
UNKNOWN_MODEL = "unknown"

# A class of resource: the stem of its families' names, their unit, and what people call it.
_KINDS = {
    "cpu": ("cpu", "_cores", "CPU cores"),
    "memory": ("memory", "_bytes", "Memory"),
    "storage": ("storage", "_bytes", "Scratch disk"),
    "accelerators": ("accelerators", "", "Accelerators"),
}


def _gauge(name: str, help: str, *labels: str) -> Family:
    return Family(f"clustertop_{name}", "gauge", help, ("cluster", *labels))


@dataclass(frozen=True)
class Slot:
    """Where one resource's figure goes."""

    family: Family
    labels: tuple[str, ...]
    divisor: int


class Figure:
    """One figure of every resource, which takes a family for each unit."""

    def __init__(self, owner: str, word: str, help: str, *, by_state: bool = False) -> None:
        self._families = {}
        for kind, (stem, unit, noun) in _KINDS.items():
            name = "_".join(part for part in (owner, stem, word) if part) + unit
            labels = [owner] if owner else []
            if kind == "accelerators":
                labels += ["class", "model"]
            if by_state:
                labels.append("state")
            self._families[kind] = _gauge(name, f"{noun} {help}", *labels)

    def __iter__(self) -> Iterator[Family]:
        return iter(self._families.values())

    def slot(self, key: str, no_model: str = UNKNOWN_MODEL) -> Slot | None:
        """Finds the family and labels for a resource. `other/...` resources have none, as their units are unknown."""
        kind = class_of(key)
        if kind in ACCELERATORS:
            return Slot(self._families["accelerators"], (kind, model_of(key) or no_model), 1)
        return Slot(self._families[kind], (), CORE if kind == "cpu" else 1) if kind in self._families else None


UP = _gauge("up", "1 if the latest read of the cluster worked, 0 if it is stale or down.")
PARTIAL = _gauge("partial", "1 if the latest read worked but missed some nodes or jobs.")
LAST_SUCCESS = _gauge("last_success_timestamp_seconds", "When the newest figures were observed at the scheduler.")
DURATION = _gauge("collect_duration_seconds", "How long the latest read took, whether or not it worked.")
RELOADED = Family("clustertop_config_last_reload_successful", "gauge", "0 if the latest SIGHUP was refused, else 1.")

_WITH_HISTORY = "Only a server that keeps a history has it."
HISTORY_UP = Family("clustertop_history_up", "gauge", f"0 if the latest read was not stored, else 1. {_WITH_HISTORY}")
HISTORY_STORED = Family("clustertop_history_stored_reads_total", "counter", "Reads that this process has stored.")
HISTORY_LOST = Family("clustertop_history_lost_reads_total", "counter", "Good reads that it could not store.")

INFO = _gauge("cluster_info", "Always 1; the labels say what runs the cluster.", "scheduler", "version")
ADDS_NODES = _gauge("adds_nodes", "1 if the cluster adds and removes nodes on demand.")
WARNINGS = _gauge("warnings", "Warnings from the latest read.", "code")
NODES = _gauge("nodes", "Nodes that are ready, restricted, draining, down or unknown.", "state")
JOBS = _gauge("jobs", "Jobs that are running, suspended, pending or held. Each array task counts.", "state")
SPLIT = Figure("", "", "by state: allocated, unavailable or free.", by_state=True)
CAPACITY = Figure("", "capacity", "installed, healthy or not.")
RESTRICTED = Figure("", "restricted", "free, but tainted or reserved.")
FREE_AT_LEAST = Figure("", "free_at_least", "free on the nodes whose figures are known.")
USED = Figure("", "used", "in measured use.")
WAITING = Figure("", "waiting", "asked for by the jobs that wait for room or for their turn.")
WAITING_ON_LIMITS = Figure("", "waiting_on_limits", "asked for by the jobs that a limit holds back.")
_HOLD_OR_ASK = "jobs hold (allocated) or ask for (waiting, waiting_on_limits)."

NODE_STATE = _gauge("node_state", "Always 1; the label is the node's present state.", "node", "state")
NODE_PROBLEM = _gauge(
    "node_problem", "1 while `nodes --problems` finds this fault of the node itself.", "node", "cause"
)
NODE_SPLIT = Figure("node", "", "of a node by state: allocated, unavailable or free.", by_state=True)
NODE_CAPACITY = Figure("node", "capacity", "installed in a node.")

QUEUE_OPEN = _gauge("queue_open", "1 if a queue both takes and starts jobs.", "queue")
QUEUE_JOBS = _gauge("queue_jobs", "A queue's jobs by state.", "queue", "state")
QUEUE_OLDEST = _gauge(
    "queue_oldest_pending_timestamp_seconds", "When a queue's oldest pending job was submitted.", "queue"
)
QUEUE_SPLIT = Figure("queue", "", f"that a queue's {_HOLD_OR_ASK}", by_state=True)
QUEUE_QUOTA = Figure("queue", "quota", "that a queue's quota allows.")

ACCOUNT_JOBS = _gauge("account_jobs", "An account's own jobs by state.", "account", "state")
ACCOUNT_SPLIT = Figure("account", "", f"that an account's own {_HOLD_OR_ASK}", by_state=True)

_LIMIT_LABELS = "scope", "owner", "per", "subject", "resource", "variant", "native_name"
LIMIT_BOUND = _gauge("limit_bound", "What a limit allows, in cores, bytes, seconds or as a count.", *_LIMIT_LABELS)
LIMIT_USED = _gauge("limit_used", "How much of a limit is used.", *_LIMIT_LABELS)
LIMIT_LEFT = _gauge("limit_left", "What one more job can have of a limit, borrowing included.", *_LIMIT_LABELS)
LIMITS_OMITTED = _gauge("limits_omitted", "Limits that have no series, because the cluster has too many.")
LIMITS_READ = _gauge("limits_read", "1 if everybody's limits were read. With 0, some may have no series.")

USER_JOBS = _gauge("user_jobs", "A user's jobs by state.", "user", "state")
USER_SPLIT = Figure("user", "", f"that a user's {_HOLD_OR_ASK}", by_state=True)

SECTIONS: dict[str, tuple[Family, ...]] = {
    "Health": (UP, PARTIAL, LAST_SUCCESS, DURATION, RELOADED),
    "History": (HISTORY_UP, HISTORY_STORED, HISTORY_LOST),
    "Clusters": (
        INFO,
        ADDS_NODES,
        WARNINGS,
        NODES,
        JOBS,
        LIMITS_READ,
        LIMITS_OMITTED,
        *SPLIT,
        *CAPACITY,
        *RESTRICTED,
        *FREE_AT_LEAST,
        *USED,
        *WAITING,
        *WAITING_ON_LIMITS,
    ),
    "Nodes": (NODE_STATE, NODE_PROBLEM, *NODE_SPLIT, *NODE_CAPACITY),
    "Queues": (QUEUE_OPEN, QUEUE_JOBS, QUEUE_OLDEST, *QUEUE_SPLIT, *QUEUE_QUOTA),
    "Limits": (LIMIT_BOUND, LIMIT_USED, LIMIT_LEFT),
    "Accounts": (ACCOUNT_JOBS, *ACCOUNT_SPLIT),
    "Users": (USER_JOBS, *USER_SPLIT),
}
FAMILIES = tuple(family for section in SECTIONS.values() for family in section)

OLDEST_OF_ALL_QUEUES = Family(QUEUE_OLDEST.name, QUEUE_OLDEST.type, QUEUE_OLDEST.help, ("cluster",))
"""This takes QUEUE_OLDEST's place and name where queues may not be named, so that one alert rule suits both pages."""
_NAMELESS_LABELS = {"cluster", "scheduler", "version", "code", "state", "class", "model", "node", "cause"}
NAMELESS_FAMILIES = (*(family for family in FAMILIES if set(family.labels) <= _NAMELESS_LABELS), OLDEST_OF_ALL_QUEUES)
"""Those that name no user, account or namespace. Any queue may: partitions are often named after who paid for them."""
