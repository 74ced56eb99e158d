"""Cuts a list in protobuf between its items as its bytes are unzipped, so that no whole page is ever in memory.

The list lies in an envelope, after the field that names its kind. It has its metadata first, and then a field for each
item. All these fields are a tag of one byte, a length, and that many bytes.
"""

from collections.abc import Iterable, Iterator

from clustertop.sources.kubernetes.wire.common import PROTOBUF_MARK

_TYPE_TAG, _BODY_TAG = 0x0A, 0x12
_WIRE_TYPE_BITS, _HAS_LENGTH = 7, 2
_MOST_LENGTH_BITS = 35


class FramingError(ValueError):
    """The bytes are no such list, or they end too soon."""


def split_list(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the envelope's type, and then the list in runs of whole fields, each of which is a valid list."""
    rest, buffer = iter(pieces), bytearray()

    def read_more() -> None:
        if (piece := next(rest, None)) is None:
            raise FramingError
        buffer.extend(piece)

    while not (kind := _span(buffer, len(PROTOBUF_MARK))) or not (body := _span(buffer, kind[1])):
        read_more()
    if (buffer[len(PROTOBUF_MARK)], buffer[kind[1]]) != (_TYPE_TAG, _BODY_TAG):
        raise FramingError
    yield bytes(buffer[kind[0] : kind[1]])
    del buffer[: body[0]]
    left = body[1] - body[0]
    while left:
        end, limit = 0, min(left, len(buffer))
        while end < limit and (field := _span(buffer, end)) and field[1] <= limit:
            end = field[1]
        if end:
            yield bytes(memoryview(buffer)[:end])
            del buffer[:end]
            left -= end
        if left:
            read_more()
    for _ in rest:  # Only at its end does gzip check that nothing was damaged.
        pass


def _span(data: bytearray, position: int) -> tuple[int, int] | None:
    """Where the content of the field at this position starts and ends, or `None` if its length is not all there."""
    length = shift = 0
    try:
        if data[position] & _WIRE_TYPE_BITS != _HAS_LENGTH:
            raise FramingError
        while shift < _MOST_LENGTH_BITS:
            position += 1
            length |= (data[position] & 0x7F) << shift
            if data[position] < 0x80:
                return position + 1, position + 1 + length
            shift += 7
    except IndexError:
        return None
    raise FramingError
