"""Rules that say what each text field holds, and the walk that applies them. Text without a rule is never copied.

Rules mirror a record: a dict has one for each field. Lists and optional fields need no level of their own.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from msgspec import Struct, inspect, structs

T = TypeVar("T")

Rewrite: TypeAlias = Callable[[str], str]
Rule: TypeAlias = "Rewrite | Fields | Entries | When | Derived"
Fields: TypeAlias = Mapping[str, Rule]

# A literal is one of our own words.
_TEXTLESS = (
    inspect.NoneType,
    inspect.BoolType,
    inspect.IntType,
    inspect.FloatType,
    inspect.DateTimeType,
    inspect.LiteralType,
)


class Entry(NamedTuple):
    key: Any
    value: Any


@dataclass(frozen=True)
class Entries:
    """For a map. An entry whose key becomes `None` is left out."""

    keys: Callable[[str], str | None] | None = None
    values: "Rule | None" = None


@dataclass(frozen=True)
class When:
    """Chooses by the record that the field is in, or by the `Entry` of a map."""

    test: Callable[[Any], object]
    then: Rule
    otherwise: Rule


@dataclass(frozen=True)
class Derived:
    """Makes a value that is set anew, from its record or `Entry`."""

    make: Callable[[Any], str | None]


def rewrite(record: T, rules: Fields, unknown: Rewrite) -> T:
    """A copy. `unknown` replaces any text that no rule covers."""
    copy: T = _Walk(unknown).value(record, rules, None)
    return copy


class _Walk:
    def __init__(self, unknown: Rewrite) -> None:
        self._unknown = unknown
        self._shared: dict[tuple[int, int], Any] = {}

    def value(self, value: Any, rule: "Rule | None", owner: object) -> Any:
        while isinstance(rule, When):
            rule = rule.then if rule.test(owner) else rule.otherwise
        if isinstance(rule, Derived):
            return value and rule.make(owner)
        if isinstance(value, str):
            return value and (rule if callable(rule) else self._unknown)(value)
        if isinstance(value, Struct):
            return self._record(value, rule if isinstance(rule, dict) else {})
        if value is None or isinstance(value, int | float | datetime):
            return value
        # Alike jobs share their parts, and conversion is quick only while they do.
        if (copy := self._shared.get(key := (id(value), id(rule)))) is None:
            copy = self._shared[key] = self._collection(value, rule, owner)
        return copy

    def _record(self, record: Struct, rules: Fields) -> Struct:
        changes = {
            name: self.value(value, rules.get(name), record)
            for name in _text_fields(type(record))
            if (value := getattr(record, name))
        }
        return structs.replace(record, **changes) if changes else record

    def _collection(self, value: object, rule: "Rule | None", owner: object) -> object:
        if isinstance(value, list | tuple):
            items = [self.value(item, rule, owner) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if not isinstance(value, Mapping):
            raise TypeError(f"a {type(value).__name__} cannot be anonymized")
        entries = rule if isinstance(rule, Entries) else Entries()
        copy: dict[object, object] = {}
        for key, item in value.items():
            new_key = (entries.keys or self._unknown)(key) if isinstance(key, str) else key
            if new_key is not None and new_key not in copy:
                copy[new_key] = self.value(item, entries.values, Entry(key, item))
        return copy


@cache
def _text_fields(kind: type[Struct]) -> tuple[str, ...]:
    fields = structs.fields(kind)
    return tuple(
        each.name for each in fields if any(_unclassified(inspect.type_info(each.type), None, (each.name,), ()))
    )


def unclassified(kind: type[Struct], rules: Fields) -> list[str]:
    """The paths of the fields that can hold text and have no rule."""
    return list(dict.fromkeys(map(".".join, _unclassified(inspect.type_info(kind), rules, (), ()))))


def _unclassified(
    kind: inspect.Type, rule: "Rule | None", path: tuple[str, ...], above: tuple[tuple[type, int], ...]
) -> Iterator[tuple[str, ...]]:
    if isinstance(rule, When):
        for branch in rule.then, rule.otherwise:
            yield from _unclassified(kind, branch, path, above)
    elif isinstance(kind, inspect.UnionType):
        for each in kind.types:
            yield from _unclassified(each, rule, path, above)
    elif isinstance(kind, inspect.CollectionType):
        yield from _unclassified(kind.item_type, rule, path, above)
    elif isinstance(kind, inspect.DictType):
        entries = rule if isinstance(rule, Entries) else Entries()
        if entries.keys is None and not isinstance(kind.key_type, _TEXTLESS):
            yield *path, "<key>"
        yield from _unclassified(kind.value_type, entries.values, (*path, "<value>"), above)
    elif isinstance(kind, inspect.StructType):
        if (visit := (kind.cls, id(rule))) not in above:  # a record may hold one of its own kind
            for field in kind.fields:
                inner = rule.get(field.name) if isinstance(rule, dict) else None
                yield from _unclassified(field.type, inner, (*path, field.name), (*above, visit))
    elif not (isinstance(kind, _TEXTLESS) or callable(rule) or isinstance(rule, Derived)):
        yield path
