"""Writes many records quickly, by working out the text of each distinct value of a field only once.

The JSON encoder turns a whole column into text in one call. That JSON is the key under which a value's own text is
kept, and it is all that the text is made from, so no format can disagree with `-o json`.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, json, structs

BATCH = 2_000
"""How many records are in memory as text at a time."""
_MOST_KEPT = 10_000
_ENCODER = json.Encoder()


class _Texts(dict[str, str]):
    def __init__(self, write: Callable[[str], str]) -> None:
        self._write = write

    def __missing__(self, as_json: str) -> str:
        text = self[as_json] = self._write(as_json)
        return text


def written_fields(records: Sequence[Struct], write: Callable[[str], str]) -> Iterator[Iterator[tuple[str, ...]]]:
    """Yields batches of records, each record as the texts that `write` makes of its fields' JSON."""
    texts = _Texts(write)
    for start in range(0, len(records), BATCH):
        if len(texts) > _MOST_KEPT:
            texts.clear()
        columns = zip(*map(structs.astuple, records[start : start + BATCH]), strict=True)
        lines = [_ENCODER.encode_lines(column).decode().split("\n")[:-1] for column in columns]
        yield zip(*[list(map(texts.__getitem__, column)) for column in lines], strict=True)
