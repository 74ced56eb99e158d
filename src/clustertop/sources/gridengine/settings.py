"""The cluster's configuration, as the converter and the policy both look things up in it.

It travels in `Snapshot.rules`, under keys such as `pe.smp.allocation_rule`. Where an answer can be `None`, that means
that it cannot be told from what was read.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from clustertop.model import Viewer
from clustertop.model.maybe import all_of, any_of, negated
from clustertop.model.units import CORE
from clustertop.sources.gridengine.values import finite, is_host, items, matches, rounded_up

Attributes = Mapping[str, str]
SINGLE_HOST = "$pe_slots"
MEMORY_NAMES = "h_vmem", "m_mem_free", "mem_free", "virtual_free", "h_rss", "h_data", "s_vmem", "mem", "memory"
"""The first of these that a site makes consumable on its hosts is its memory."""
MODEL_NAMES = "gpu_type", "gpu_model"


class Complex(NamedTuple):
    """The definition of a resource. The fields are the columns of `qconf -sc`, and two of ours."""

    shortcut: str = ""
    type: str = "INT"
    relop: str = "<="
    requestable: str = "YES"
    consumable: str = "NO"
    default: str = "0"
    key: str = ""
    """A consumable's resource key."""
    on_hosts: str = ""
    """Set if some host counts it. Otherwise only queues or the whole cluster do."""

    def units(self, amount: float) -> float:
        return amount * CORE if self.key == "cpu" else amount


def as_rules(objects: Iterable[tuple[str, str, Attributes]]) -> dict[str, str]:
    """An object without attributes still exists, so it gets an empty one."""
    return {
        f"{kind}.{name}.{attribute}": value
        for kind, name, attributes in objects
        for attribute, value in (attributes or {"none": ""}).items()
    }


class Settings:
    def __init__(self, rules: Mapping[str, str]) -> None:
        self._objects: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for key, value in rules.items():
            kind, _, rest = key.partition(".")
            name, _, attribute = rest.rpartition(".")
            self._objects[kind].setdefault(name, {})[attribute] = value
        self._hosts: dict[str, frozenset[str] | None] = {}

    def all(self, kind: str) -> Mapping[str, Attributes]:
        return self._objects.get(kind, {})

    @cached_property
    def cluster(self) -> Attributes:
        return self.all("cluster").get("global", {})

    @cached_property
    def complexes(self) -> Mapping[str, Complex]:
        return {
            name: Complex(**{field: value for field, value in columns.items() if field in Complex._fields})
            for name, columns in self.all("complex").items()
        }

    @cached_property
    def consumables(self) -> Mapping[str, Complex]:
        return {name: found for name, found in self.complexes.items() if found.key}

    @property
    def unnamed_gpus(self) -> list[str]:
        """The consumables that look like GPUs, but are not counted as such."""
        others = [name for name, kind in self.consumables.items() if kind.key.startswith("other/")]
        return [name for name in others if "gpu" in name.lower() and self.consumables[name].type != "MEMORY"]

    def full_name(self, name: str) -> str:
        by_shortcut = (full for full, found in self.complexes.items() if found.shortcut == name)
        return name if name in self.complexes else next(by_shortcut, name)

    def consumed(self, requests: Mapping[str, str]) -> dict[str, float]:
        """How much of each consumable a job takes for a slot or for itself, with the defaults that it did not ask."""
        amounts = {name: finite(requests.get(name, found.default)) for name, found in self.consumables.items()}
        return {name: amount for name, amount in amounts.items() if amount and amount > 0} | {"slots": 1}

    def taken(self, consumed: Mapping[str, float], slots: int, *, is_master: bool = True) -> dict[str, float]:
        """What so many slots of a job take on one host: by name, in the model's units."""
        times = {"YES": slots, "JOB": int(is_master)}
        kinds = {name: self.consumables[name] for name in consumed}
        return {name: kind.units(consumed[name] * times.get(kind.consumable, 1)) for name, kind in kinds.items()}

    def held(self, consumed: Mapping[str, float], slots: int, *, is_master: bool = True) -> dict[str, int]:
        taken = self.taken(consumed, slots, is_master=is_master)
        return {name: rounded_up(amount) for name, amount in taken.items() if amount}

    def is_guess(self, name: str, slots: int) -> bool:
        """Without `qconf -sc`, it is not known whether a parallel job takes a consumable once or for each slot."""
        return slots > 1 and name != "slots" and "complexes_missing" in self.cluster

    def slots_per_host(self, pe: str | None, slots: int) -> int | None:
        """`None` where the scheduler may spread the slots in any way."""
        rule = self.all("pe").get(pe, {}).get("allocation_rule", "") if pe else SINGLE_HOST
        return slots if rule == SINGLE_HOST or slots == 1 else (int(rule) or None) if rule.isdecimal() else None

    def hosts_in(self, group: str) -> frozenset[str] | None:
        if group not in self._hosts:
            self._hosts[group] = None  # This ends a circle of groups.
            if (attributes := self.all("hostgroup").get(group)) is not None:
                entries = items(attributes.get("hostlist"))
                members = [self.hosts_in(entry) if entry.startswith("@") else {entry} for entry in entries]
                if None not in members:
                    self._hosts[group] = frozenset(host for hosts in members for host in hosts or ())
        return self._hosts[group]

    def is_host(self, pattern: str, host: str) -> bool | None:
        """The pattern is a host's, or with `@` a host group's."""
        if not pattern.startswith("@"):
            return is_host(pattern, host)
        groups = [self.hosts_in(name) for name in self.all("hostgroup") if matches(pattern, name)]
        return any_of(None if hosts is None else host in hosts for hosts in groups or [None])

    def is_instance(self, pattern: str, queue: str, host: str) -> bool | None:
        """The pattern is one of `-q`: `gpu.q`, `gpu.q@gpu01` or `*@@gpuhosts`."""
        queues, _, hosts = pattern.partition("@")
        return matches(queues or "*", queue) and (not hosts or self.is_host(hosts, host))

    def is_listed(self, access_list: str, viewer: Viewer) -> bool | None:
        """Of a user's Unix groups, Grid Engine looks only at the primary one."""
        if (attributes := self.all("acl").get(access_list)) is None:
            return None
        user, group = viewer.user, f"@{viewer.groups[0]}" if viewer.groups else None
        own = ((entry, group if entry.startswith("@") else user) for entry in items(attributes.get("entries")))
        return any_of(None if name is None else entry == name for entry, name in own)

    def admits_user(self, allowed: str | None, barred: str | None, viewer: Viewer) -> bool | None:
        is_barred = any_of(self.is_listed(name, viewer) for name in items(barred))
        is_allowed = any_of(self.is_listed(name, viewer) for name in items(allowed)) if items(allowed) else True
        return all_of([is_allowed, negated(is_barred)])
