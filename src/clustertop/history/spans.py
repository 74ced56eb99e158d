"""A span is a row for as long as one node, job or other record stayed the same: from one read, until another.

Reads are numbered, and a span has the numbers. To find those of one read among years of them, spans are sorted into
classes by their length: one of class c lasts at most 4**c reads. So in each class only the spans that end within the
next 4**c reads can hold a given read, and those lie side by side in the primary key. Open spans have a class of their
own.
"""

import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from operator import ne
from typing import Any, Generic, NamedTuple

from msgspec import msgpack
from sqlalchemy import Connection, bindparam, select, union_all

from clustertop.history.kinds import KINDS, Kind, Record, Values
from clustertop.history.ranks import fill_ranks
from clustertop.history.schema import samples, spans
from clustertop.history.shared import Shapes, load_shapes

OPEN = 99
"""The length class of a span that has not ended. Its `until_read` is 0."""

_INSERT = spans.insert()
_CLOSE = (
    spans.update()
    .where(spans.c.cluster_id == bindparam("cluster"), spans.c.length_class == OPEN, spans.c.until_read == 0)
    .where(spans.c.kind == bindparam("code"), spans.c.rank == bindparam("place"))
    .values(length_class=bindparam("length"), until_read=bindparam("until"))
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


class OpenSpans(Generic[Record]):
    """The open spans of one kind in one cluster, as the recorder remembers them.

    Nearly all records are unchanged at a read, so whatever touches all of them is left to loops that run in C.
    """

    def __init__(self, kind: Kind[Record], listed: Listed) -> None:
        self._kind = kind
        keys, self._records = self._by_key(listed.records)
        self._ranks = dict(zip(keys, listed.ranks, strict=True))
        self._since = dict(zip(keys, listed.since, strict=True))
        self._first_figures = dict(zip(keys, listed.first_figures, strict=True))

    def _by_key(self, records: Sequence[Record]) -> tuple[list[Hashable], dict[Hashable, Record]]:
        keys = list(map(self._kind.key, records))
        by_key = dict(zip(keys, records, strict=True))
        if len(by_key) == len(keys):
            return keys, by_key
        keys = _numbered(keys)
        return keys, dict(zip(keys, records, strict=True))

    def store(
        self, connection: Connection, shapes: Shapes, cluster_id: int, read: int, records: Sequence[Record]
    ) -> list[tuple[Record | None, Record | None]]:
        """Ends and begins spans. It returns each record that came, went or changed, as it was and as it is."""
        kind, before = self._kind, self._records
        keys, self._records = self._by_key(records)
        earlier = list(map(before.get, keys))
        differing = list(compress(range(len(keys)), map(ne, earlier, records)))
        added = [position for position in differing if earlier[position] is None]
        changed = [
            position
            for position in differing
            if (old := earlier[position]) is None
            or kind.without_figures(old) != kind.without_figures(records[position])
        ]
        gone = list(before.keys() - self._records.keys()) if len(before) + len(added) > len(keys) else []
        ranks = list(map(self._ranks.get, keys))
        begun = sorted(fill_ranks(ranks, added).union(changed))
        ended = [*gone, *(keys[position] for position in begun if earlier[position] is not None)]
        self._end(connection, cluster_id, read, ended)
        self._begin(connection, shapes, cluster_id, read, {keys[position]: ranks[position] or 0 for position in begun})
        return [(before[key], None) for key in gone] + [(earlier[position], records[position]) for position in changed]

    def _end(self, connection: Connection, cluster_id: int, read: int, keys: Sequence[Hashable]) -> None:
        rows = []
        for key in keys:
            rank, length = self._ranks.pop(key), length_class(read - self._since.pop(key))
            rows.append(
                {"cluster": cluster_id, "code": self._kind.code, "place": rank, "length": length, "until": read}
            )
            del self._first_figures[key]
        if rows:
            connection.execute(_CLOSE, rows)

    def _begin(
        self, connection: Connection, shapes: Shapes, cluster_id: int, read: int, ranks: dict[Hashable, int]
    ) -> None:
        if not ranks:
            return
        kind = self._kind
        parts = [kind.split(kind.without_figures(self._records[key])) for key in ranks]
        shape_ids = shapes.ids(connection, cluster_id, [shape for shape, _ in parts])
        common = {
            "cluster_id": cluster_id,
            "length_class": OPEN,
            "until_read": 0,
            "kind": kind.code,
            "since_read": read,
        }
        rows = []
        for (key, rank), (_, own), shape_id in zip(ranks.items(), parts, shape_ids, strict=True):
            figures = kind.figures(self._records[key])
            self._ranks[key], self._since[key], self._first_figures[key] = rank, read, figures
            rows.append({**common, "rank": rank, "shape_id": shape_id, "own": msgpack.encode((own, figures))})
        connection.execute(_INSERT, rows)

    def moved_figures(self) -> dict[int, Values | None]:
        """By rank, the figures that are no longer what their span says."""
        return {
            self._ranks[key]: figures
            for key, record in self._records.items()
            if (figures := self._kind.figures(record)) != self._first_figures[key]
        }


def store_sample(connection: Connection, cluster_id: int, read: int, lists: Iterable[OpenSpans[Any]]) -> None:
    body = zlib.compress(msgpack.encode([open_spans.moved_figures() for open_spans in lists]))
    connection.execute(samples.insert(), {"cluster_id": cluster_id, "read": read, "body": body})


def _numbered(keys: Iterable[Hashable]) -> list[Hashable]:
    """Tells apart records that have one key, as two limits can."""
    seen: Counter[Hashable] = Counter()
    numbered = []
    for key in keys:
        numbered.append((key, seen[key]) if seen[key] else key)
        seen[key] += 1
    return numbered
