"""Lets records that were just decoded share their equal parts, as those from a scheduler do.

A decoder gives every job its own copy of its queue's name, its request and its labels. Most of a big snapshot's memory
would be such copies.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import chain
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, get_args

from msgspec import Struct, json, structs

_TOO_SMALL_TO_SHARE = {bool, int, float, datetime}
_ENCODER = json.Encoder()

_Seen = defaultdict[object, dict[object, object]]
"""For each declared type, the first value that was seen with each content."""


def share_equal_parts(records: Sequence[Struct]) -> None:
    """Changes the records in place, so nobody else may have them yet. All must be of one type."""
    _share(records, defaultdict(dict))


def _share(records: Sequence[Struct], seen: _Seen) -> None:
    for name, declared in _shareable_fields(type(records[0])):
        values = list(map(attrgetter(name), records))
        sample = next(filter(None, values), values[0])
        if not sample and not isinstance(sample, dict):  # There is only one None, and one empty tuple.
            continue
        # Mappings cannot be hashed, but two values of one type are equal if their JSON is.
        contents = values if isinstance(sample, str) and declared == {str} else _as_json(values)
        shared: list[Any] = list(map(seen[declared].setdefault, contents, values))
        for record, value in zip(records, shared, strict=True):
            structs.force_setattr(record, name, value)
        if sample and isinstance(sample, tuple) and isinstance(sample[0], Struct):
            distinct = dict(zip(contents, shared, strict=True)).values()
            _share(list(chain.from_iterable(filter(None, distinct))), seen)


def _as_json(values: Sequence[object]) -> list[Any]:
    return _ENCODER.encode_lines(values).splitlines()


@cache
def _shareable_fields(record: type[Struct]) -> list[tuple[str, frozenset[object]]]:
    fields = []
    for field in structs.fields(record):
        choices = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
        declared = frozenset(choices) - {NoneType}
        if not declared <= _TOO_SMALL_TO_SHARE:
            fields.append((field.name, declared))
    return fields
