"""A page that is compressed part by part is one plain gzip stream."""

import random
import zlib

from clustertop.render.metrics import compression
from clustertop.render.metrics.compression import PageCompressor


def part(number, size):
    return (b"series_%d 1\n" % number) * size


def test_every_version_unzips_to_its_page_as_a_single_member():
    chance, compressor = random.Random(1), PageCompressor()
    for _ in range(30):
        pages = [[part(chance.randrange(4), chance.choice([0, 3, 2000])) for _ in range(size)] for size in (0, 2, 7)]
        for parts, payload in zip(pages, compressor.payloads(*pages), strict=True):
            stream = zlib.decompressobj(wbits=31)
            assert stream.decompress(payload.negotiate("gzip")[0]) == payload.body == b"".join(parts)
            assert stream.eof
            assert not stream.unused_data


def test_only_new_parts_are_compressed_and_old_ones_are_forgotten(monkeypatch):
    compressed, deflate = [], compression._deflate
    monkeypatch.setattr(compression, "_deflate", lambda piece: compressed.append(piece) or deflate(piece))
    compressor, (first, second, third) = PageCompressor(), (part(number, 2000) for number in range(3))
    compressor.payloads([first, second], [second])
    compressor.payloads([third, second])
    compressor.payloads([first, second])
    assert compressed == [first, second, third, first]
