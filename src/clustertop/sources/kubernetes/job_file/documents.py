"""A manifest's objects, with the line of every field, so that a refusal can name it."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import yaml

from clustertop.model import ConfigError
from clustertop.transport.decoding import json_documents, without_nulls
from clustertop.transport.document import Document
from clustertop.transport.yaml_reader import read_yaml

T = TypeVar("T")

Position = tuple[str | int, ...]
"""The index of a document, and then the keys and indices within it."""

_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"(?=(\s*:)?)|\n')
_FALSE = "false", "no", "off", "n"


class Fields(dict[str, Any]):
    """A mapping in a manifest. As in Kubernetes, a field with nothing after it counts as absent."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}
        self.path: Position | None = None
        """Where it stands in the file. `None` for what is only implied."""

    def line_of(self, name: str) -> int:
        return self.lines.get(name, self.line)

    def error(self, name: str, problem: str) -> ConfigError:
        return ConfigError(f"line {self.line_of(name)}: {problem}")

    def changed(self, **values: Any) -> "Fields":
        copy = Fields(self.line)
        copy.update(self, **values)
        copy.lines, copy.path = self.lines, self.path
        return copy

    def mapping(self, *path: str) -> "Fields":
        """Returns the mapping at the end of the path, or an empty one."""
        name, *rest = path
        value = self.get(name)
        if value is None:
            value = Fields(self.line_of(name))
        if not isinstance(value, Fields):
            raise self.error(name, f"{name} must hold lines of `key: value`; check its indentation and spaces")
        return value.mapping(*rest) if rest else value

    def entries(self, name: str) -> list["Fields"]:
        value = [] if self.get(name) is None else self[name]
        if not isinstance(value, list) or not all(isinstance(entry, Fields) for entry in value):
            raise self.error(name, f"{name} is not of the expected form; write a list of `- key: value` entries")
        return value

    def text(self, name: str) -> str:
        return self.typed(name, str) if self.get(name) is not None else ""

    def texts(self, name: str) -> dict[str, str]:
        """Returns a mapping such as `labels`."""
        values = self.mapping(name)
        for key, value in values.items():
            if isinstance(value, dict | list):
                raise values.error(key, f"{key!r} is out of place in {name}; check its indentation")
        return {key: "" if value is None else str(value) for key, value in values.items()}

    def count(self, name: str, default: int = 1) -> int:
        if self.get(name) is None:
            return default
        if not re.fullmatch(r"[0-9]{1,10}", str(self[name])):
            raise self.error(name, f"{name} is not a count; write a whole number, such as 2")
        return int(self[name])

    def is_set(self, name: str) -> bool:
        value = self.get(name)
        return bool(value) and not (isinstance(value, str) and value.lower() in _FALSE)

    def typed(self, name: str, shape: type[T]) -> T:
        try:
            return msgspec.convert(without_nulls(self.get(name)), shape, strict=False)
        except msgspec.ValidationError as error:
            raise self.error(name, f"{name} is not of the expected form ({error}); correct it") from None


class _Scalar(str):
    line: int


class _JsonObject(list[tuple[str, Any]]):
    """Its fields in the order of the text, with those that come twice."""


def objects_in(document: Document) -> list[Fields]:
    """Returns every document of the file, or the items of one that is a list."""
    values = _json_values(document) if document.is_json else _yaml_values(document)
    _note_paths(values, ())
    return list(_unlisted(values))


def _note_paths(value: Any, path: Position) -> None:
    if isinstance(value, Fields):
        value.path = path
    if isinstance(value, Fields | list):
        for key, inner in value.items() if isinstance(value, Fields) else enumerate(value):
            _note_paths(inner, (*path, key))


def implied(value: dict[str, Any], line: int) -> Fields:
    """Returns what an operator adds by itself, as if it stood on that line."""
    fields: Fields = _located(value, line)
    return fields


def nested_mappings(value: Any) -> Iterator[Fields]:
    if isinstance(value, Fields):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from nested_mappings(inner)


def _yaml_values(document: Document) -> list[Any]:
    def with_line(event: yaml.ScalarEvent) -> str:
        scalar = _Scalar(event.value)
        scalar.line = event.start_mark.line + 1 if event.start_mark else 1
        return scalar

    return [_located(value, 1) for value in read_yaml(document.data, document.name, scalar=with_line)]


def _json_values(document: Document) -> list[Any]:
    lines = _lines_of_json_keys(document.text)

    def with_lines(value: Any) -> Any:
        if not isinstance(value, _JsonObject):
            return [with_lines(inner) for inner in value] if isinstance(value, list) else value
        fields = {}
        for name, inner in value:
            key = _Scalar(name)
            key.line = next(lines, 1)
            fields[key] = with_lines(inner)
        return fields

    texts = json_documents(document.data, document.name)
    values = [json.loads(bytes(text).decode(errors="replace"), object_pairs_hook=_JsonObject) for text in texts]
    return [_located(with_lines(value), 1) for value in values]


def _lines_of_json_keys(text: str) -> Iterator[int]:
    line = 1
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "\n":
            line += 1
        elif token[1]:
            yield line


def _located(value: Any, line: int) -> Any:
    if isinstance(value, list):
        return [_located(inner, line) for inner in value]
    if not isinstance(value, dict):
        return str(value) if isinstance(value, str) else value
    lines = {str(key): key.line if isinstance(key, _Scalar) else line for key in value}
    fields = Fields(min(lines.values(), default=line))
    fields.lines = lines
    for name, key_line in lines.items():
        if name[:1].isspace():
            problem = f"it is indented with U+{ord(name[0]):04X}, which YAML does not take for a space"
            raise fields.error(name, f"{problem}; indent with plain spaces")
        fields[name] = _located(value[name], key_line)
    return fields


def _unlisted(values: list[Any]) -> Iterator[Fields]:
    for value in values:
        if isinstance(value, list):
            yield from _unlisted(value)
        elif not isinstance(value, Fields):
            raise ConfigError("one of its documents is plain text, not an object; correct or delete that document")
        elif "items" in value and (value.text("kind") or "List").endswith("List"):
            kind = value.text("kind").removesuffix("List")
            yield from _unlisted([item.changed(kind=item.get("kind", kind)) for item in value.entries("items")])
        else:
            yield value
