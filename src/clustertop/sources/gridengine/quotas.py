"""Which rules of the resource quota sets a job falls under. Of each set, the first rule that matches it counts."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from clustertop.model import Limit, Viewer
from clustertop.model.limit import CountedPer
from clustertop.model.maybe import all_of, any_of, negated
from clustertop.sources.gridengine.settings import Attributes, Settings
from clustertop.sources.gridengine.values import finite, items, matches, pairs, rounded_down
from clustertop.sources.gridengine.wire.text_output import FILTERS

_TERM = re.compile(r"([+-]?)(?:\$(\w+)(?:\*([0-9.]+))?|([0-9.]+))")


class Usage(NamedTuple):
    """A job's part in one queue instance, in the terms of a rule's filters."""

    viewer: Viewer
    project: str | None
    pe: str | None
    queue: str
    host: str

    @property
    def by_filter(self) -> dict[str, str | None]:
        return dict(zip(FILTERS, (self.viewer.user, *self[1:]), strict=True))


class Counter(NamedTuple):
    """One of a rule's counts. A rule has a count for each user, host and so on that it lists in braces."""

    rule: str
    own: tuple[tuple[str, str | None], ...]

    @classmethod
    def of(cls, name: str, rule: Attributes, values: Mapping[str, str | None]) -> "Counter":
        return cls(name, tuple((kind, values.get(kind)) for kind in FILTERS if rule.get(kind, "").startswith("{")))

    @property
    def host(self) -> str | None:
        return dict(self.own).get("hosts")


def rules_for(usage: Usage, settings: Settings) -> Iterator[tuple[Counter, bool]]:
    """Yields each count that the job may add to, and whether it is sure to."""
    values = usage.by_filter
    for _, rules in groupby(settings.all("rule").items(), key=lambda rule: rule[0].partition("/")[0]):
        is_sure = True
        for name, rule in rules:
            applies = all_of(
                _passes(kind, rule[kind], values[kind], usage, settings) for kind in FILTERS if kind in rule
            )
            is_sure = is_sure and applies is not None
            if applies is not False:
                yield Counter.of(name, rule, values), is_sure
            if applies:
                break


def _passes(kind: str, text: str, value: str | None, usage: Usage, settings: Settings) -> bool | None:
    def is_named(entry: str) -> bool | None:
        if kind == "hosts":
            return settings.is_host(entry, usage.host)
        if kind == "users" and entry.startswith("@"):
            return settings.is_listed(entry[1:], usage.viewer)
        if kind == "users" and value is None:
            return entry == "*" or None
        return value is not None and matches(entry, value)

    entries = items(text.strip("{}"))
    named = [is_named(entry) for entry in entries if not entry.startswith("!")]
    is_excepted = any_of(is_named(entry[1:]) for entry in entries if entry.startswith("!"))
    return all_of([any_of(named) if named else True, negated(is_excepted)])


def limits_of(
    counter: Counter, settings: Settings, used: Mapping[str, int] | None, host_values: Mapping[str, str]
) -> Iterator[Limit]:
    """Yields a limit for each consumable that the rule bounds. `used` goes by their names."""
    own = dict(counter.own)
    per: CountedPer = "user" if "users" in own else "project" if "projects" in own else "all"
    subject = own.pop(f"{per}s", None)
    rule = settings.all("rule")[counter.rule]
    # A condition tells people which jobs a rule counts. The policy goes by the rule itself.
    conditions = [f"{kind} {rule[kind]}" for kind in FILTERS if rule.get(kind, "*") not in ("*", "{*}")]
    for name, text in pairs(rule.get("to")).items():
        if kind := settings.consumables.get(name := settings.full_name(name)):
            bound = _bound(text, host_values)
            yield Limit(
                scope="rule",
                owner=counter.rule,
                per=per,
                subject=subject,
                resource=kind.key,
                bound=None if bound is None else max(0, rounded_down(kind.units(bound))),
                used=None if used is None else used.get(name, 0),
                native_name=name,
                variant="/".join(filter(None, own.values())) or None,
                conditions=tuple(conditions),
            )


def _bound(text: str, host_values: Mapping[str, str]) -> float | None:
    """A bound on each host may be a formula, such as `$num_proc*2-1`."""
    if "$" not in text or _TERM.sub("", text):
        return finite(text)
    total = 0.0
    for sign, name, weight, constant in _TERM.findall(text):
        value, factor = finite(host_values.get(name) if name else constant), finite(weight or "1")
        if value is None or factor is None:
            return None
        total += value * factor * (-1 if sign == "-" else 1)
    return total
