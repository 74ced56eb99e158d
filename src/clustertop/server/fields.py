"""`fields=`: a reply with only the keys that its reader names."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import inspect

from clustertop.model import ConfigError
from clustertop.text import one_line, suggestion

Selection = Mapping[str, "Selection"]
"""The keys to keep, each with those to keep within it. An empty one keeps the whole value."""


def select_fields(reply_type: Any, fields: Sequence[str], within: str | None = None) -> Selection:
    """Goes by the reply's type, so that a wrong name is refused also when there are no rows.

    With `within`, the fields are those of that key, and the reply's other keys stay. `clusters` always stays whole.
    """
    keys, paths = _keys_of(inspect.type_info(reply_type)), [field.split(".") for field in fields]
    if within:
        return {key: _selection(shape, paths, "a row") if key == within else {} for key, shape in keys.items()}
    return {**_selection(inspect.type_info(reply_type), paths, "the answer"), "clusters": {}}


def picked(value: Any, selection: Selection) -> Any:
    if not selection or value is None:
        return value
    if isinstance(value, list | tuple):
        return [picked(item, selection) for item in value]
    return {key: picked(getattr(value, key), within) for key, within in selection.items()}


def _selection(shape: inspect.Type, paths: Sequence[Sequence[str]], owner: str) -> Selection:
    keys, selection = _keys_of(shape), {}
    for key in dict.fromkeys(path[0] for path in paths):
        if key not in keys:
            advice = suggestion(key, keys) if keys else "ask for all of it"
            raise ConfigError(f"fields: {owner} has no field {one_line(key, 60)!r}; {advice}")
        rests = [path[1:] for path in paths if path[0] == key]
        selection[key] = _selection(keys[key], rests, key) if all(rests) else {}
    return selection


def _keys_of(shape: inspect.Type) -> dict[str, inspect.Type]:
    """The fields of a record, or of the records in a list."""
    if isinstance(shape, inspect.StructType):
        return {field.name: field.type for field in shape.fields}
    if isinstance(shape, inspect.CollectionType):
        return _keys_of(shape.item_type)
    if isinstance(shape, inspect.UnionType):
        return {key: inner for member in shape.types for key, inner in _keys_of(member).items()}
    return {}
