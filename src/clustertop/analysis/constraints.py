"""Whether labels meet constraints, and constraints as people type them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from clustertop.model import NODE_NAME, ConfigError, Constraint, Node
from clustertop.parsing.node_names import MAX_TYPED_NAMES, spelt_out

_Choice = list[tuple[Constraint, frozenset[str]]]

_LABEL = r"[^\s=!,()]+"
_SET = re.compile(rf"({_LABEL})\s+(in|notin)\s*\(([^()]*)\)")
_EQUAL = re.compile(rf"({_LABEL})\s*(==|=|!=)\s*([^=!]*)")
_SEVERAL = re.compile(r"\[[0-9]+[,-]")
_PRESENT = re.compile(rf"(!?)\s*({_LABEL})")


def meets(constraint: Constraint, name: str, labels: Mapping[str, str]) -> bool:
    value = name if constraint.label == NODE_NAME else labels.get(constraint.label)
    match constraint.operator:
        case "in" | "not_in":
            return (value in constraint.values) == (constraint.operator == "in")
        case "exists" | "absent":
            return (value is not None) == (constraint.operator == "exists")
        case "greater" | "less":
            try:
                difference = int(value or "") - int(constraint.values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if constraint.operator == "greater" else difference < 0


def matcher(choices: Sequence[Sequence[Constraint]]) -> Callable[[Node], bool]:
    """Returns the test of whether a node meets one of the choices. It is as quick for thousands of names as for one."""
    for_any: list[_Choice] = []
    by_name: defaultdict[str, list[_Choice]] = defaultdict(list)
    for choice in choices:
        indexed = [(constraint, frozenset(constraint.values)) for constraint in choice]
        names = next((test.values for test in choice if (test.label, test.operator) == (NODE_NAME, "in")), None)
        if names is None:
            for_any.append(indexed)
        for name in names or ():
            by_name[name].append(indexed)

    def passes(constraint: Constraint, values: frozenset[str], node: Node) -> bool:
        if constraint.operator not in ("in", "not_in"):
            return meets(constraint, node.name, node.labels)
        value = node.name if constraint.label == NODE_NAME else node.labels.get(constraint.label)
        return (value in values) == (constraint.operator == "in")

    def matches(node: Node) -> bool:
        possible = chain(for_any, by_name.get(node.name, ()))
        return any(all(passes(constraint, values, node) for constraint, values in choice) for choice in possible)

    return matches


def parse_selector(text: str) -> list[Constraint]:
    """Parses one of kubectl's label selectors, such as `a=1,b!=2,c,!d,e in (1,2)`."""
    constraints = []
    for part in (part.strip() for part in re.split(r",(?![^()]*\)|[^\[\]]*\])", text)):
        if match := _SET.fullmatch(part):
            values = _spelt_out([value.strip() for value in re.split(r",(?![^\[\]]*\])", match[3])])
            constraints.append(Constraint(match[1], "in" if match[2] == "in" else "not_in", values))
        elif match := _EQUAL.fullmatch(part):
            constraints.append(Constraint(match[1], "not_in" if match[2] == "!=" else "in", _spelt_out([match[3]])))
        elif match := _PRESENT.fullmatch(part):
            constraints.append(Constraint(match[2], "absent" if match[1] else "exists"))
        else:
            raise ConfigError(f"{part!r} is not a label test; write KEY=VALUE, KEY!=VALUE, KEY, !KEY or 'KEY in (A,B)'")
    return constraints


def _spelt_out(values: Sequence[str]) -> tuple[str, ...]:
    """A value may be a host list. A single number in brackets is part of a name, as in `big[0]`."""
    found: list[str] = []
    for value in values:
        found += spelt_out(value, MAX_TYPED_NAMES - len(found)) if _SEVERAL.search(value) else [value]
    return tuple(found)
