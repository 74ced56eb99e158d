"""A span is a row for as long as one node, job or other record stayed the same: from one read, until another.

Reads are numbered, and a span has the numbers. To find those of one read among years of them, spans are sorted into
classes by their length: one of class c lasts at most 4**c reads. So in each class only the spans that end within the
next 4**c reads can hold a given read, and those lie side by side in the primary key. Open spans have a class of their
own.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, Generic, NamedTuple, cast

from msgspec import msgpack
from sqlalchemy import Connection, bindparam, literal_column, select, union_all

from clustertop.history.kinds import KINDS, Kind, Record, Values
from clustertop.history.many_rows import ForEachRow
from clustertop.history.ranks import fill_ranks
from clustertop.history.schema import samples, spans
from clustertop.history.shared import Shapes, load_shapes

OPEN = 99
"""The length class of a span that has not ended. Its `until_read` is 0."""

_STRIDE = 64
"""How many records are compared at a time, in a loop that runs in C."""

_INSERT = ForEachRow(
    spans.insert(), ("cluster_id", "length_class", "until_read", "kind", "rank", "since_read", "shape_id", "own")
)
_IS_OPEN = spans.c.length_class == literal_column(str(OPEN)), spans.c.until_read == literal_column("0")
_CLOSE = ForEachRow(
    spans.update()
    .where(spans.c.cluster_id == bindparam("cluster"), *_IS_OPEN)
    .where(spans.c.kind == bindparam("code"), spans.c.rank == bindparam("place"))
    .values(length_class=bindparam("length"), until_read=bindparam("until")),
    ("cluster", "code", "place", "length", "until"),
)


def length_class(reads: int) -> int:
    return ((reads - 1).bit_length() + 1) // 2


class Listed(NamedTuple):
    """The records of one kind at one read, in order, with what their spans say."""

    records: tuple[Any, ...] = ()
    ranks: Sequence[int] = ()
    since: Sequence[int] = ()
    first_figures: Sequence[Values | None] = ()


def read_lists(connection: Connection, cluster_id: int, read: int, last_read: int) -> list[Listed]:
    """One for each of `KINDS`. Figures are those of the latest sample, or of the span if that began later."""
    begun = select(spans.c.kind, spans.c.rank, spans.c.since_read, spans.c.shape_id, spans.c.own).where(
        spans.c.cluster_id == cluster_id, spans.c.since_read <= read
    )
    ended = [
        begun.where(
            spans.c.length_class == length, spans.c.until_read.between(read + 1, min(read + 4**length, last_read))
        )
        for length in range(length_class(last_read) + 1)
    ]
    rows: list[list[Any]] = [[] for _ in KINDS]
    for row in map(tuple, connection.execute(union_all(begun.where(spans.c.length_class == OPEN), *ended)).all()):
        rows[row[0]].append(row)
    sampled_read, sampled = _latest_sample(connection, cluster_id, read)
    return [_listed(connection, kind, sorted(rows[kind.code]), sampled_read, sampled[kind.code]) for kind in KINDS]


def _listed(
    connection: Connection, kind: Kind[Any], rows: Sequence[Any], sampled_read: int, sampled: dict[int, Values | None]
) -> Listed:
    if not rows:
        return Listed()
    _, ranks, since, shape_ids, packed = zip(*rows, strict=True)
    shapes = load_shapes(connection, set(shape_ids), kind.record_type)
    own, first_figures = zip(*map(msgpack.decode, packed), strict=True)
    figures = [
        sampled.get(rank, first) if since_read <= sampled_read else first
        for rank, since_read, first in zip(ranks, since, first_figures, strict=True)
    ]
    return Listed(tuple(map(kind.join, map(shapes.__getitem__, shape_ids), own, figures)), ranks, since, first_figures)


def _latest_sample(connection: Connection, cluster_id: int, read: int) -> tuple[int, list[dict[int, Values | None]]]:
    earlier = select(samples.c.read, samples.c.body).where(samples.c.cluster_id == cluster_id, samples.c.read <= read)
    if row := connection.execute(earlier.order_by(samples.c.read.desc()).limit(1)).first():
        return row.read, msgpack.decode(zlib.decompress(row.body))
    return 0, [{} for _ in KINDS]


class _Comparison(NamedTuple):
    """How a list differs from that of the read before."""

    ranks: list[int | None]
    """For each of its records, the rank that it had. A new one had none."""
    differing: list[tuple[int, Any]]
    """The position of each record that is new or differs in any way, with what it was."""
    gone: list[tuple[int, Any]]
    """The rank of each record that is gone, with the record."""
    has_other_order: bool


class OpenSpans(Generic[Record]):
    """The open spans of one kind in one cluster, as the recorder remembers them."""

    def __init__(self, kind: Kind[Record], listed: Listed) -> None:
        self._kind = kind
        self._records: Sequence[Record] = listed.records
        self._ranks = listed.ranks
        self._rank_by_key = dict(zip(map(kind.key, listed.records), listed.ranks, strict=True))
        """Of several records with one key, as two limits can have, it has at most one."""
        self._since = dict(zip(listed.ranks, listed.since, strict=True))
        self._first_figures = dict(zip(listed.ranks, listed.first_figures, strict=True))

    def store(
        self, connection: Connection, shapes: Shapes, cluster_id: int, read: int, records: Sequence[Record]
    ) -> list[tuple[Record | None, Record | None]]:
        """Ends and begins spans. It returns each record that came, went or changed, as it was and as it is."""
        kind = self._kind
        earlier_ranks, differing, gone, has_other_order = self._compare(records)
        changed = {
            position: old
            for position, old in differing
            if old is None or kind.without_figures(old) != kind.without_figures(records[position])
        }
        ranks = earlier_ranks.copy()
        added = [position for position, old in differing if old is None]
        begun = sorted(fill_ranks(ranks, added, may_have_moved=has_other_order).union(changed))
        replaced = [(rank, records[position]) for position in begun if (rank := earlier_ranks[position]) is not None]
        self._end(connection, cluster_id, read, gone + replaced)
        self._records, self._ranks = records, cast(list[int], ranks)
        self._begin(connection, shapes, cluster_id, read, begun)
        return [(old, None) for _, old in gone] + [(old, records[position]) for position, old in changed.items()]

    def _compare(self, records: Sequence[Record]) -> _Comparison:
        """Nearly every record is unchanged and follows the same one as before, so that is tried before its key."""
        earlier_ranks = self._ranks
        unmatched: list[Record | None] = [*self._records, None]
        ranks: list[int | None] = []
        differing: list[tuple[int, Record | None]] = []
        expected, has_other_order = 0, False
        while (position := len(ranks)) < len(records):
            record = records[position]
            if record == unmatched[expected]:
                alike = _equal_at_start(
                    records[position : position + _STRIDE], unmatched[expected : expected + _STRIDE]
                )
                ranks += earlier_ranks[expected : expected + alike]
                unmatched[expected : expected + alike] = [None] * alike
                expected += alike
            elif (found := self._earlier_position(record, unmatched, expected)) is None:
                differing.append((position, None))
                ranks.append(None)
            else:
                if found == expected or record != unmatched[found]:
                    differing.append((position, unmatched[found]))
                ranks.append(earlier_ranks[found])
                has_other_order |= found < expected
                unmatched[found], expected = None, found + 1
        gone = [(earlier_ranks[position], self._records[position]) for position in compress(count(), unmatched)]
        return _Comparison(ranks, differing, gone, has_other_order)

    def _earlier_position(self, record: Record, unmatched: Sequence[Record | None], expected: int) -> int | None:
        key = self._kind.key(record)
        if (likeliest := unmatched[expected]) is not None and self._kind.key(likeliest) == key:
            return expected
        if (rank := self._rank_by_key.get(key)) is None:
            return None
        position = bisect_left(self._ranks, rank)
        return None if unmatched[position] is None else position

    def _end(self, connection: Connection, cluster_id: int, read: int, ended: Sequence[tuple[int, Record]]) -> None:
        rows = []
        for rank, record in ended:
            rows.append((cluster_id, self._kind.code, rank, length_class(read - self._since.pop(rank)), read))
            del self._first_figures[rank]
            if self._rank_by_key.get(key := self._kind.key(record)) == rank:
                del self._rank_by_key[key]
        _CLOSE.execute(connection, rows)

    def _begin(
        self, connection: Connection, shapes: Shapes, cluster_id: int, read: int, positions: Sequence[int]
    ) -> None:
        if not positions:
            return
        kind = self._kind
        parts = [kind.split(kind.without_figures(self._records[position])) for position in positions]
        shape_ids = shapes.ids(connection, cluster_id, [shape for shape, _ in parts])
        rows = []
        for position, (_, own), shape_id in zip(positions, parts, shape_ids, strict=True):
            record, rank = self._records[position], self._ranks[position]
            figures = kind.figures(record)
            self._rank_by_key[kind.key(record)], self._since[rank], self._first_figures[rank] = rank, read, figures
            rows.append((cluster_id, OPEN, 0, kind.code, rank, read, shape_id, msgpack.encode((own, figures))))
        _INSERT.execute(connection, rows)

    def moved_figures(self) -> dict[int, Values | None]:
        """By rank, the figures that are no longer what their span says."""
        return {
            rank: figures
            for rank, record in zip(self._ranks, self._records, strict=True)
            if (figures := self._kind.figures(record)) != self._first_figures[rank]
        }


def _equal_at_start(first: Sequence[object], second: Sequence[object]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def store_sample(connection: Connection, cluster_id: int, read: int, lists: Iterable[OpenSpans[Any]]) -> None:
    body = zlib.compress(msgpack.encode([open_spans.moved_figures() for open_spans in lists]))
    connection.execute(samples.insert(), {"cluster_id": cluster_id, "read": read, "body": body})
