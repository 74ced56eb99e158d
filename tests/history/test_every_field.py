"""The store keeps up with the model. These tests find its fields themselves, and so cover those that it gains."""

from itertools import count

import msgspec.inspect as types
from msgspec.structs import replace

from clustertop.history.moments import reports_at
from clustertop.model import Snapshot, totals_of
from tests.support.recording import at, record

NUMBERS = count(1)


def filled(kind, within=()):
    """A value of this type in which nothing is empty or left at its default."""
    match kind:
        case types.StructType() | types.NamedTupleType() | types.DataclassType():
            own = [field for field in kind.fields if field.required or within.count(kind.cls) < 1]
            return kind.cls(**{field.name: filled(field.type, (*within, kind.cls)) for field in own})
        case types.UnionType():
            return filled(next(member for member in kind.types if not isinstance(member, types.NoneType)), within)
        case types.VarTupleType():
            return (filled(kind.item_type, within),)
        case types.ListType():
            return [filled(kind.item_type, within)]
        case types.FrozenSetType():
            return frozenset({filled(kind.item_type, within)})
        case types.TupleType():
            return tuple(filled(item, within) for item in kind.item_types)
        case types.DictType():
            return {filled(kind.key_type, within): filled(kind.value_type, within)}
        case types.LiteralType():
            return kind.values[-1]
        case types.EnumType():
            return [*kind.cls][-1]
    number = next(NUMBERS)
    plain = {types.StrType: f"text{number}", types.IntType: number, types.FloatType: number / 4, types.BoolType: True}
    return {**plain, types.DateTimeType: at(-number)}[type(kind)]


def records_in(kind, found):
    if hasattr(kind, "fields"):
        if kind.cls in found:
            return found
        found[kind.cls] = kind
    inner = [field.type for field in getattr(kind, "fields", ())]
    inner += [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    for part in [*inner, *(getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name))]:
        records_in(part, found)
    return found


def test_a_snapshot_with_every_field_set_comes_back_equal(writer):
    whole = filled(types.type_info(Snapshot))
    whole = replace(whole, observed_at=at(0), totals=totals_of(whole.nodes))
    record(writer, whole)
    assert reports_at(writer.store, at(0), finished_jobs=True)[0].snapshot == whole


def test_every_record_is_stored_by_its_fields_names_so_that_their_order_may_change():
    records = records_in(types.type_info(Snapshot), {})
    assert len(records) > 20
    by_position = [
        record_type.__name__
        for record_type, kind in records.items()
        if isinstance(kind, types.NamedTupleType) or getattr(kind, "array_like", False)
    ]
    assert by_position == []
