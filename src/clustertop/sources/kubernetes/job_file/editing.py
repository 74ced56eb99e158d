"""Changes values in a manifest's text, and keeps its comments, its order and its layout.

The caller changes plain values. Each difference then becomes one insertion or replacement at the position that the
parser reports, so nothing else in the text is touched.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

from clustertop.sources.kubernetes.policy.yaml_lines import text as scalar_text
from clustertop.transport.decoding import json_documents

_MOST_PASSES = 4
_MERGE = "<<"


class _Node(NamedTuple):
    event: Any
    end: int
    children: list["_Node"]
    """A mapping's alternate between key and value."""

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, change: Callable[[list[Any]], None]) -> str | None:
    """`change` gets the documents that are not empty. Returns `None` if the text cannot be made to say the result."""
    return _edited_json(text, change) if text.lstrip().startswith(("{", "[")) else _edited_yaml(text, change)


def _edited_json(text: str, change: Callable[[list[Any]], None]) -> str:
    documents = [json.loads(bytes(document)) for document in json_documents(text.encode(), "the manifest")]
    before = _unshared(documents)
    change(documents)
    if documents == before:
        return text
    indent = re.search(r"\n([ \t]+)", text)
    return "".join(json.dumps(value, indent=indent and indent[1], ensure_ascii=False) + "\n" for value in documents)


def _edited_yaml(text: str, change: Callable[[list[Any]], None]) -> str | None:
    """A change to an anchored value also reaches its aliases. The next pass spells out those that must not have it."""
    try:
        wanted = [document for document in _values(text) if document is not None]
        change(wanted)
        for _ in range(_MOST_PASSES):
            found = [pair for pair in zip(_trees(text), _values(text), strict=True) if pair[1] is not None]
            edits = [
                edit for (node, old), new in zip(found, wanted, strict=True) for edit in _edits(text, node, old, new)
            ]
            if not edits:
                return text
            for edit in sorted(edits, reverse=True):
                text = text[: edit.start] + edit.text + text[edit.end :]
    except yaml.YAMLError:
        pass
    return None


def _values(text: str) -> list[Any]:
    return [_unshared(document) for document in yaml.safe_load_all(text)]


def _unshared(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return [_unshared(inner) for inner in value] if isinstance(value, list) else value


def _trees(text: str) -> list[_Node]:
    stack = [_Node(None, 0, [])]
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Node(event, 0, []))
        elif isinstance(event, yaml.CollectionEndEvent | yaml.NodeEvent) and event.end_mark:
            node = stack.pop() if isinstance(event, yaml.CollectionEndEvent) else _Node(event, 0, [])
            stack[-1].children.append(node._replace(end=event.end_mark.index))
    return stack[0].children


def _edits(text: str, node: _Node, old: Any, new: Any) -> Iterator[_Edit]:
    """Keys and entries are only ever added or changed, never removed."""
    if old == new:
        return
    if not node.children:
        space = " " if text[node.start - 1] == ":" else ""
        anchor = "" if isinstance(node.event, yaml.AliasEvent) or not node.event.anchor else f"&{node.event.anchor} "
        yield _Edit(node.start, node.end, space + anchor + _flow(new))
    elif isinstance(node.event, yaml.MappingStartEvent):
        values = {
            getattr(key.event, "value", None): value
            for key, value in zip(node.children[::2], node.children[1::2], strict=True)
        }
        changed = [key for key in new if key not in old or old[key] != new[key]]
        for key in changed:
            if key in values:
                yield from _edits(text, values[key], old[key], new[key])
        added = [f"{_flow(key)}: {_flow(new[key])}" for key in changed if key not in values]
        if _MERGE in values:
            yield from _after_merge(text, node, values[_MERGE], added)
        else:
            yield from _before(text, node, node.children[0].start, added)
    else:
        added, kept = new[: len(new) - len(old)], new[len(new) - len(old) :]
        for child, before, after in zip(node.children, old, kept, strict=False):
            yield from _edits(text, child, before, after)
        if node.event.flow_style:
            yield from _before(text, node, node.children[0].start, [_flow(entry) for entry in added])
        elif dash := re.compile(r"^[ -]*?(-)(?=\s)", re.MULTILINE).search(text, text.rfind("\n", 0, node.start) + 1):
            yield from _before(text, node, dash.start(1), [f"- {_flow(entry)}" for entry in added])


def _before(text: str, node: _Node, position: int, entries: list[str]) -> Iterator[_Edit]:
    """New entries go first, because only the start of a block's first entry is a safe place in every style."""
    column = position - text.rfind("\n", 0, position) - 1
    separator = ", " if node.event.flow_style else "\n" + " " * column
    if entries:
        yield _Edit(position, position, "".join(entry + separator for entry in entries))


def _after_merge(text: str, node: _Node, merged: _Node, entries: list[str]) -> Iterator[_Edit]:
    """kubectl lets a merge overwrite the keys that stand before it, although YAML says otherwise."""
    while merged.children and not merged.event.flow_style:
        merged = merged.children[-1]
    first = node.children[0].start
    separator = ", " if node.event.flow_style else "\n" + " " * (first - text.rfind("\n", 0, first) - 1)
    if entries:
        yield _Edit(merged.end, merged.end, "".join(separator + entry for entry in entries))


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return scalar_text(value) if isinstance(value, str) else json.dumps(value, default=str)
