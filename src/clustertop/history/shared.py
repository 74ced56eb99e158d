"""Values that many rows have in common. Each is stored once for its cluster, and the rows hold its id."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import blake2s
from typing import Any, TypeVar

from msgspec import json
from sqlalchemy import Connection, Table, bindparam, select

from clustertop.history.schema import mappings, shapes

Item = TypeVar("Item")

_BATCH = 500
"""How many values go into one `IN (...)`. Both databases limit the parameters of a statement."""
_MOST_REMEMBERED = 50_000


def batches(items: Collection[Item], size: int = _BATCH) -> Iterator[list[Item]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


class _Shared:
    """It remembers ids, so it must be dropped after a transaction that was rolled back, or that erased something."""

    def __init__(self, table: Table) -> None:
        self._ids: dict[tuple[int, bytes], int] = {}
        self._insert = table.insert()
        self._find = select(table.c.digest, table.c.id).where(
            table.c.cluster_id == bindparam("cluster_id"), table.c.digest.in_(bindparam("digests", expanding=True))
        )

    def _body(self, text: bytes) -> bytes | str:
        return text.decode()

    def _ids_of_texts(self, connection: Connection, cluster_id: int, texts: Sequence[bytes]) -> dict[bytes, int]:
        if len(self._ids) > _MOST_REMEMBERED:
            self._ids.clear()
        digests = {text: blake2s(text, digest_size=16).digest() for text in dict.fromkeys(texts)}
        unknown = {digest: text for text, digest in digests.items() if (cluster_id, digest) not in self._ids}
        self._look_up(connection, cluster_id, unknown)
        if new := [digest for digest in unknown if (cluster_id, digest) not in self._ids]:
            rows = [{"cluster_id": cluster_id, "digest": digest, "body": self._body(unknown[digest])} for digest in new]
            connection.execute(self._insert, rows)
            self._look_up(connection, cluster_id, new)
        return {text: self._ids[cluster_id, digest] for text, digest in digests.items()}

    def _look_up(self, connection: Connection, cluster_id: int, digests: Collection[bytes]) -> None:
        for batch in batches(digests):
            found = connection.execute(self._find, {"cluster_id": cluster_id, "digests": batch})
            self._ids.update({(cluster_id, digest): found_id for digest, found_id in found})


class Shapes(_Shared):
    def __init__(self) -> None:
        super().__init__(shapes)

    def _body(self, text: bytes) -> bytes:
        return zlib.compress(text)

    def ids(self, connection: Connection, cluster_id: int, records: Sequence[object]) -> list[int]:
        texts = list(map(json.encode, records))
        return list(map(self._ids_of_texts(connection, cluster_id, texts).__getitem__, texts))


class Mappings(_Shared):
    def __init__(self) -> None:
        super().__init__(mappings)
        self._values: dict[int, dict[str, Any]] = {}

    def ids(
        self, connection: Connection, cluster_id: int, values: Sequence[Mapping[str, Any] | None]
    ) -> list[int | None]:
        texts = [None if value is None else json.encode(value, order="sorted") for value in values]
        ids = self._ids_of_texts(connection, cluster_id, [text for text in texts if text])
        return [ids[text] if text else None for text in texts]

    def value(self, connection: Connection, mapping_id: int) -> dict[str, Any]:
        if mapping_id not in self._values:
            if len(self._values) > _MOST_REMEMBERED:
                self._values.clear()
            body = connection.execute(select(mappings.c.body).where(mappings.c.id == mapping_id)).scalar_one()
            self._values[mapping_id] = json.decode(body)
        return self._values[mapping_id]


def load_shapes(connection: Connection, ids: Collection[int], record_type: type[Item]) -> dict[int, Item]:
    decode = json.Decoder(record_type).decode
    return {
        shape_id: decode(zlib.decompress(body))
        for batch in batches(ids)
        for shape_id, body in connection.execute(select(shapes.c.id, shapes.c.body).where(shapes.c.id.in_(batch))).all()
    }


def load_mappings(connection: Connection, cluster_id: int) -> dict[int, dict[str, Any]]:
    rows = connection.execute(select(mappings.c.id, mappings.c.body).where(mappings.c.cluster_id == cluster_id))
    return {mapping_id: json.decode(body) for mapping_id, body in rows}
