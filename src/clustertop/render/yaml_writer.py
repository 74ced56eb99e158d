"""Writes block YAML piece by piece, which readers of YAML 1.1 and 1.2 both take for the value's JSON.

PyYAML builds a graph of the whole document first, which for 150,000 jobs takes minutes and gigabytes. Only what JSON
can hold is written here, and text stays on one line, so few of YAML's rules apply.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct, json, structs

from clustertop.render.by_column import Texts, written_fields

_MANY_RECORDS = 50
"""Fewer are written one after the other, since each may hold long lists of its own."""
_LONGEST_BARE_KEY = 1000
"""A reader looks only 1,024 characters ahead for a key's colon."""
_NEEDS_QUOTES = re.compile(
    r"""\A(?:[-+.0-9~<=?:,\[\]{}#&*!|>'"%@` ]|(?i:y|n|yes|no|on|off|true|false|null|)\Z)|: | #|[: ]\Z"""
)
"""The start of every number, date, truth value and null of either version, and whatever else is YAML's own syntax."""


def yaml_pieces(value: object) -> Iterator[str]:
    return _pieces(value, "", "", is_item=True)


def _pieces(value: Any, lead: str, indent: str, *, is_item: bool) -> Iterator[str]:
    """Writes `lead`, which is a key with its colon or an item's dash, and then the value.

    `indent` is that of the key, or of what follows the dash.
    """
    if _has_all_fields(value):
        if not is_item:
            indent += "  "
            lead += f"\n{indent}"
        for name, field in zip(value.__struct_encode_fields__, structs.astuple(value), strict=True):
            yield from _pieces(field, f"{lead}{_text(name)}:", indent, is_item=False)
            lead = indent
    elif not is_item and _are_alike_records(value):
        yield f"{lead}\n"
        if len(value) >= _MANY_RECORDS:
            yield from _many_records(value, indent)
        else:
            for record in value:
                yield from _pieces(record, f"{indent}- ", f"{indent}  ", is_item=True)
    else:
        write = _item if is_item else _after_key
        yield lead + write(json.decode(json.encode(value)), indent)


def _has_all_fields(value: object) -> bool:
    """Whether it is a record whose JSON is just its fields, under their names."""
    if not isinstance(value, Struct) or not value.__struct_fields__:
        return False
    config = value.__struct_config__
    return not (config.omit_defaults or config.array_like or config.tag_field)


def _are_alike_records(value: object) -> bool:
    return isinstance(value, list | tuple) and len(set(map(type, value))) == 1 and _has_all_fields(value[0])


def _many_records(records: Sequence[Struct], indent: str) -> Iterator[str]:
    keys = [f"{_text(name).replace('%', '%%')}:%s" for name in records[0].__struct_encode_fields__]
    template = f"{indent}- " + f"{indent}  ".join(keys)
    for batch in written_fields(records, Texts(partial(_json_after_key, f"{indent}  ")).of_column):
        yield "".join([template % fields for fields in batch])


def _json_after_key(indent: str, as_json: str) -> str:
    return _after_key(json.decode(as_json), indent)


def _after_key(value: object, indent: str) -> str:
    if value and isinstance(value, dict):
        return f"\n{indent}  {_item(value, indent + '  ')}"
    if value and isinstance(value, list):
        return f"\n{indent}{_item(value, indent)}"
    return f" {_scalar(value)}\n"


def _item(value: object, indent: str) -> str:
    """Returns the value's lines. The first lacks its indent, because a dash may stand there."""
    if value and isinstance(value, dict):
        return indent.join([_key(key, indent) + _after_key(item, indent) for key, item in value.items()])
    if value and isinstance(value, list):
        return indent.join([f"- {_item(item, indent + '  ')}" for item in value])
    return f"{_scalar(value)}\n"


@lru_cache(maxsize=1024)
def _key(key: str, indent: str) -> str:
    written = _text(key)
    return f"{written}:" if len(written) <= _LONGEST_BARE_KEY else f"? {written}\n{indent}:"


def _scalar(value: object) -> str:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, float):  # YAML 1.1 takes 1e+16 for text, and wants 1.0e+16.
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    return json.encode(value).decode()


def _text(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        escaped = text.encode("unicode_escape").decode().replace('"', '\\"')  # Python's escapes are YAML's too.
        return f'"{escaped}"'
    return "'" + text.replace("'", "''") + "'" if _NEEDS_QUOTES.search(text) else text
