"""Hosts, and the queue instances on them."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence

from clustertop.model import Ledger, Node, Notice, ResourceInfo
from clustertop.model.keys import class_of, is_accelerator, other_key
from clustertop.model.node import NodeState
from clustertop.model.section import Section
from clustertop.model.units import CORE
from clustertop.parsing.device_names import device_key
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.convert.configuration import Configuration
from clustertop.sources.gridengine.settings import MODEL_NAMES, Complex
from clustertop.sources.gridengine.values import finite, joined, pairs, rounded_down, rounded_up

# What each letter of a queue instance's state makes of a host on which no other queue is open, and its meaning.
STATES: Mapping[str, tuple[NodeState, str]] = {
    "u": ("down", "unreachable"),
    "E": ("down", "in an error state"),
    "c": ("down", "configured ambiguously"),
    "d": ("draining", "disabled"),
    "D": ("draining", "disabled by its calendar"),
    "s": ("draining", "suspended"),
    "C": ("draining", "suspended by its calendar"),
    "o": ("draining", "orphaned"),
    "S": ("ready", "suspended for another queue"),
    "a": ("ready", "overloaded"),
    "A": ("ready", "overloaded"),
    "P": ("ready", "preempted"),
}
_BEST_FIRST: tuple[NodeState, ...] = "ready", "unknown", "draining", "down"
_PRINTED_PRECISION = 0.001
"""qhost prints sizes as `1.234T`."""


def state_of(letters: str) -> tuple[NodeState, str]:
    if not set(letters) <= STATES.keys():
        return "unknown", "in a state that clustertop does not know"
    return next((STATES[letter] for letter in STATES if letter in letters), ("ready", "open"))


def keys_on(host: wire.Host, configuration: Configuration) -> dict[str, str]:
    """The resource key of each consumable that the host counts."""
    capacities, keys = configuration.capacities(host.name), {"slots": "cpu"}
    model = next(filter(None, ((host.values | capacities).get(name) for name in MODEL_NAMES)), None)
    for name, kind in configuration.settings.consumables.items():
        if name != "slots" and (name in capacities or host.dominance.get(name) == "hc"):
            key = device_key("gpu", model) if kind.key == "gpu" else kind.key
            if key in keys.values():
                key = device_key(class_of(key), f"{model or ''} {name} 2") if is_accelerator(key) else other_key(name)
            keys[name] = key
    return keys


class HostConverter:
    def __init__(
        self,
        host: wire.Host,
        instances: Sequence[wire.Instance] | None,
        held: Mapping[str, int] | None,
        configuration: Configuration,
        guessed: Collection[str],
    ) -> None:
        """`held` is what the jobs there hold of each consumable, if all are known. Of the `guessed` it may be wrong."""
        self._guessed = guessed
        self._host, self._instances, self._held, self._configuration = host, instances, held, configuration
        self._capacities = configuration.capacities(host.name)
        self._complexes = configuration.settings.complexes
        self._state, self._reason = self._state_and_reason()
        is_seized = any(
            kind.relop == "EXCL" and (finite(host.values.get(name, "1")) or 0) <= 0 and host.dominance[name] == "hc"
            for name, kind in self._complexes.items()
        ) and any(instance.used for instance in instances or ())
        self._is_shut = is_seized or all(instance.state for instance in instances or ())

    def _state_and_reason(self) -> tuple[NodeState, str | None]:
        if self._instances is None:
            return "unknown", "its queues were not read"
        if not self._instances:
            return "draining", "it has no queue"
        states = [state_of(instance.state) for instance in self._instances]
        state, words = min(states, key=lambda found: (_BEST_FIRST.index(found[0]), found[1] != "open"))
        return state, None if words == "open" else f"its queues are {words}"

    def node(self, login: str | None) -> Node:
        host, instances = self._host, self._instances or ()
        keys = keys_on(host, self._configuration)
        resources = {key: self._ledger(name, self._complexes[name]) for name, key in keys.items() if name != "slots"}
        installed, in_use = (
            finite(host.values.get(name, host.summary.get(name))) for name in ("mem_total", "mem_used")
        )
        if "memory" not in resources and installed:
            resources["memory"] = Ledger.of(
                total=int(installed),
                allocatable=int(installed),
                allocated=None,
                usable=self._state == "ready",
                used=None if in_use is None else int(in_use),
                scheduled=False,
            )
        fixed = {name: value for name, value in host.values.items() if host.dominance.get(name) == "hf"}
        command = shlex.join(["qhost", "-F", "-q", "-j", "-h", host.name])
        letters = sorted({instance.state for instance in instances})
        return Node(
            name=host.name,
            state=self._state,
            native_state=",".join(filter(None, letters)) or None,
            reason=Notice("queue_state", self._reason) if self._reason else None,
            labels={name: value.removesuffix(".000000") for name, value in fixed.items()}
            | ({"arch": host.values["arch"]} if "arch" in host.values else {}),
            queues=tuple(instance.queue for instance in instances),
            resources={"cpu": self._cpus(), **resources},
            resource_info={key: self._info(name, key) for name, key in keys.items()},
            check_command=f"{login} {shlex.quote(command)}" if login else command,
        )

    def _info(self, name: str, key: str) -> ResourceInfo:
        is_size = key.startswith("other/") and self._complexes[name].type == "MEMORY"
        return ResourceInfo(native_name=name, unit="bytes" if is_size else None, incidental=is_size)

    def _ledger(self, name: str, kind: Complex) -> Ledger:
        total, left = finite(self._capacities.get(name)), finite(self._host.values.get(name))
        allocated = None if self._held is None else self._held.get(name, 0)
        usable = self._state == "ready"
        if total is None and left is not None and allocated is not None:
            total = left + allocated
        if total is None:
            free = 0 if self._is_shut or not usable else None if left is None else max(0, rounded_down(left))
            return Ledger.of_free(total=None, free=free)
        blocked: int | None = None
        if left is not None:
            # The hosts and the jobs are listed at different moments. A card is free only if both lists say so.
            if allocated and is_accelerator(kind.key) and name not in self._guessed:
                left = min(left, total - allocated)
            is_as_printed = allocated is not None and abs(total - left - allocated) <= total * _PRINTED_PRECISION
            if kind.type == "MEMORY" and is_as_printed:
                left = total - (allocated or 0)
            # The value is the host's own count, unless a measurement or the whole cluster's count is lower.
            if self._host.dominance.get(name) == "hc":
                allocated = max(0, rounded_up(total - left))
            blocked = None if allocated is None else max(0, rounded_down(total) - allocated - rounded_down(left))
        size = max(0, rounded_down(total))
        blocked = size if self._is_shut else blocked
        return Ledger.of(total=size, allocatable=size, allocated=allocated, usable=usable, blocked=blocked)

    def _slots_left(self) -> int | None:
        """Queues on one host each offer their own slots, and only the host's own count of slots caps their sum."""
        if self._is_shut:
            return 0
        rooms = [room_in(instance) for instance in self._instances or () if not instance.state]
        if None in rooms:
            return None
        room = sum(filter(None, rooms))
        if "slots" not in self._capacities and self._host.dominance.get("slots") != "hc":
            return room if self._host.values or self._host.name in self._configuration.hosts else None
        left = finite(self._host.values.get("slots"))
        return None if left is None else max(0, min(room, int(left)))

    def _cpus(self) -> Ledger:
        instances = self._instances or ()
        offered = sum(instance.slots or 0 for instance in instances)
        if (cap := finite(self._capacities.get("slots"))) is not None:
            offered = max(0, min(offered, int(cap)))
        is_counted = self._instances is not None and all(instance.used is not None for instance in instances)
        used = sum(instance.used or 0 for instance in instances)
        most = int(cap or max((instance.slots or 0 for instance in instances), default=0))
        total = max(0, int(finite(self._host.summary.get("num_proc")) or most))
        left, load = self._slots_left(), finite(self._host.summary.get("load_avg"))
        free = None if left is None else max(0, min(left, total - used))
        return Ledger.of(
            total=total * CORE,
            allocatable=offered * CORE if self._instances is not None else None,
            allocated=used * CORE if is_counted else None,
            usable=self._state == "ready",
            blocked=None if free is None else max(0, offered - used - free) * CORE,
            used=None if load is None else max(0, round(load * CORE)),
        )

    def sections(self, held_in: Callable[[str], Mapping[str, int]] | None) -> list[Section]:
        """What the policy needs of the host, and of each queue instance on it."""
        host, configuration = self._host, self._configuration
        fixed = {name: value for name, value in self._capacities.items() if name not in host.values}
        shown = {name: value for name, value in host.values.items() if host.dominance.get(name, "h")[:1] == "h"}
        measured = [name for name in shown if host.dominance.get(name, "").lower() == "hl"]
        rules = configuration.hosts.get(host.name, {}) | {
            "complex_values": joined((name, value) for name, value in (shown | fixed).items() if name not in measured),
            "load_values": joined((name, shown[name]) for name in measured),
        }
        if (left := self._slots_left()) is not None:
            rules["slots_left"] = str(left)
        found = [Section(name=host.name, node=host.name, rules=rules)]
        for instance in self._instances or ():
            rules = configuration.of_instance(instance.queue, host.name) | {"state": instance.state}
            if instance.slots is not None and (room := room_in(instance)) is not None:
                rules |= {"slots": str(instance.slots), "slots_left": str(room)}
            if held_in and "complex_values" in rules:
                held = held_in(f"{instance.queue}@{host.name}")
                rules["used"] = joined((name, held.get(name, 0)) for name in pairs(rules["complex_values"]))
            found.append(Section(name=host.name, node=host.name, queues=(instance.queue,), rules=rules))
        return found


def room_in(instance: wire.Instance) -> int | None:
    if instance.slots is None or instance.used is None:
        return None
    return max(0, instance.slots - instance.used - instance.reserved)
