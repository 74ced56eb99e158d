"""Compresses the successive versions of a page, and again only the large parts that have changed.

Deflate blocks that were flushed in full refer to nothing before them, so they can be joined into one gzip stream.
"""

import struct
import zlib
from collections.abc import Mapping, Sequence
from itertools import groupby

from clustertop.render.metrics.reply import GZIP_LEVEL, Payload

_LEAST_KEPT_BYTES = 16 * 1024
"""Smaller parts are compressed together with their neighbours, since each would shrink too little by itself."""
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = zlib.compress(b"", wbits=-zlib.MAX_WBITS)


class PageCompressor:
    def __init__(self) -> None:
        self._deflated: dict[bytes, bytes] = {}

    def payloads(self, *pages: Sequence[bytes]) -> list[Payload]:
        """Each page is given as its parts. What none of these pages has is forgotten."""
        earlier, self._deflated = self._deflated, {}
        payloads = []
        for parts in pages:
            blocks = []
            for is_large, neighbours in groupby(parts, key=lambda part: len(part) >= _LEAST_KEPT_BYTES):
                if is_large:
                    blocks += [self._kept_block(part, earlier) for part in neighbours]
                else:
                    blocks.append(_deflate(b"".join(neighbours)))
            body = b"".join(parts)
            trailer = struct.pack("<II", zlib.crc32(body), len(body) % 2**32)
            payloads.append(Payload(body, gzipped=b"".join([_GZIP_HEADER, *blocks, _LAST_BLOCK, trailer])))
        return payloads

    def _kept_block(self, part: bytes, earlier: Mapping[bytes, bytes]) -> bytes:
        block = self._deflated[part] = self._deflated.get(part) or earlier.get(part) or _deflate(part)
        return block


def _deflate(piece: bytes) -> bytes:
    stream = zlib.compressobj(GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
    return stream.compress(piece) + stream.flush(zlib.Z_FULL_FLUSH)
