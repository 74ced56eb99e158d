"""Writes many records quickly, by working out the text of each distinct value of a field only once.

The JSON encoder turns a whole column into text in one call. That JSON is the key under which a value's own text is
kept, and it is all that the text is made from, so no format can disagree with `-o json`.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, json, structs

BATCH = 2_000
"""How many records are in memory as text at a time."""
_MOST_KEPT = 20_000
_ENCODER = json.Encoder()


class Texts(dict[str, str]):
    """Gives the text for a value's JSON, and calls `write` only for a value that it has not seen lately."""

    def __init__(self, write: Callable[[str], str]) -> None:
        self._write = write

    def __missing__(self, encoded: str) -> str:
        text = self[encoded] = self._write(encoded)
        return text

    def of_column(self, lines: str) -> list[str]:
        if len(self) > _MOST_KEPT:
            self.clear()
        return list(map(self.__getitem__, lines.split("\n")))


def written_fields(
    records: Sequence[Struct], write_column: Callable[[str], list[str]]
) -> Iterator[Iterator[tuple[str, ...]]]:
    """Yields batches of records, each as its fields' texts. `write_column` gets one field's JSON, a line a record."""
    for start in range(0, len(records), BATCH):
        columns = zip(*map(structs.astuple, records[start : start + BATCH]), strict=True)
        yield zip(*[write_column(_ENCODER.encode_lines(column)[:-1].decode()) for column in columns], strict=True)
