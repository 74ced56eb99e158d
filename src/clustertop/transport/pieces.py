"""Decodes a big document of ours in pieces, so that a deadline holds.

One call of the decoder cannot be interrupted, and no other thread runs meanwhile. So the document is first decoded as
an outline, in which each record of a list is still raw JSON. That is quick, and the records then follow in batches.

The outline's type is derived from the record's own. Splitting the JSON one level at a time would need no such type, but
it scans the whole document again at every level, and takes about 40% longer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

from msgspec import NODEFAULT, Raw, Struct, defstruct, field, json, structs, to_builtins

from clustertop.model import Job, Report
from clustertop.transport.deadline import Deadline
from clustertop.transport.decoding import ShapeError, check_figures, decode_figures, decode_json
from clustertop.transport.sharing import share_equal_parts

PIECE_BYTES = 1 << 20
"""About this much is decoded between two looks at the clock. A smaller document is decoded in one call."""

T = TypeVar("T", bound=Struct)


def decode_in_pieces(data: bytes | Raw, shape: type[T], what: str, deadline: Deadline, strict: bool = True) -> T:
    deadline.check(what)
    if len(data) > PIECE_BYTES:
        try:
            outline = decode_json(data, json.Decoder(_outline_of(shape), strict=strict), what)
            return cast(T, _OutlineFiller(what, deadline, strict).filled(outline))
        except ShapeError:
            deadline.check(what)  # Only decoding the whole document can say where in it the fault is.
    return decode_figures(data, json.Decoder(shape, strict=strict), what)


@dataclass(frozen=True)
class _OutlineFiller:
    what: str
    deadline: Deadline
    strict: bool

    def filled(self, outline: Struct) -> Struct:
        shape = type(outline).__bases__[0]
        values = structs.asdict(outline)
        postponed = _postponed(shape)
        plain = {name: value for name, value in values.items() if name not in postponed}
        check_figures(to_builtins(plain, builtin_types=[datetime]), self.what)
        for name, part in postponed.items():
            value = values[name]
            if not value or value is part.default:
                continue
            if part.container is None:
                values[name] = self.filled(value)
            elif part.record is Report:
                values[name] = part.container(map(self.filled, value))
            else:
                values[name] = part.container(self._records(value, part.record))
        return cast(Struct, shape(**values))

    def _records(self, raw: Sequence[Raw], record: type[Struct]) -> list[Struct]:
        decoder = json.Decoder(GenericAlias(list, record), strict=self.strict)
        size = max(1, len(raw) * PIECE_BYTES // sum(map(len, raw)))
        records: list[Struct] = []
        for start in range(0, len(raw), size):
            self.deadline.check(self.what)
            batch = decode_figures(b"[%b]" % b",".join(raw[start : start + size]), decoder, self.what)
            if record is Job:
                share_equal_parts(batch)
            records += batch
        return records


@dataclass(frozen=True)
class _RecordField:
    """Describes a field that holds records, whose decoding is postponed."""

    record: type[Struct]
    container: Any
    """It is `list` or `tuple`, or None for a single record."""
    is_optional: bool
    default: object

    @property
    def in_outline(self) -> Any:
        outlined: Any
        if self.container is None:
            outlined = _outline_of(self.record)
        else:
            # A report holds a whole cluster, which is too much for one piece, so it is outlined too.
            item = _outline_of(self.record) if self.record is Report else Raw
            outlined = GenericAlias(self.container, (item, ...) if self.container is tuple else item)
        return outlined | None if self.is_optional else outlined


@cache
def _postponed(shape: type[Struct]) -> dict[str, _RecordField]:
    """Finds the fields with a list of records, and those with a single record that has such a list."""
    parts = {}
    for declared in structs.fields(shape):
        choices = get_args(declared.type) if isinstance(declared.type, UnionType) else (declared.type,)
        kind, *others = (choice for choice in choices if choice is not NoneType)
        container = get_origin(kind)
        record = get_args(kind)[0] if container in (list, tuple) else kind
        if others or not (isinstance(record, type) and issubclass(record, Struct)):
            continue
        # A record that completes itself after decoding must see its lists whole.
        if container or (not hasattr(record, "__post_init__") and _postponed(record)):
            parts[declared.name] = _RecordField(
                record, container, is_optional=NoneType in choices, default=declared.default
            )
    return parts


@cache
def _outline_of(shape: type[Struct]) -> type[Struct]:
    parts = _postponed(shape)
    fields = [
        (declared.name, parts[declared.name].in_outline, _as_declared(declared))
        for declared in structs.fields(shape)
        if declared.name in parts
    ]
    return defstruct(shape.__name__, fields, bases=(shape,), kw_only=True)


def _as_declared(declared: structs.FieldInfo) -> Any:
    if declared.default_factory is NODEFAULT:
        return field(default=declared.default, name=declared.encode_name)
    return field(default_factory=declared.default_factory, name=declared.encode_name)
