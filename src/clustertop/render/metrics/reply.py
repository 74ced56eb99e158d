"""A rendered page as an HTTP reply, compressed for those who ask."""

import re
import threading
import zlib

from clustertop.render.metrics.page import CONTENT_TYPE

GZIP_LEVEL = 1
"""Higher levels cost far more CPU than they save bytes."""
_REFUSED = re.compile(r"q=0(\.0*)?")


class Payload:
    """A page's bytes, which are compressed at most once, however many readers they have."""

    def __init__(self, body: bytes, gzipped: bytes | None = None) -> None:
        self.body, self._gzipped = body, gzipped
        self._compressing = threading.Lock()

    def negotiate(self, accept_encoding: str | None) -> tuple[bytes, dict[str, str]]:
        """The body and its headers, for a request with this `Accept-Encoding`."""
        headers = {"Content-Type": CONTENT_TYPE, "Vary": "Accept-Encoding"}
        if not accepts_gzip(accept_encoding):
            return self.body, headers
        with self._compressing:
            self._gzipped = self._gzipped or zlib.compress(self.body, GZIP_LEVEL, wbits=31)
        return self._gzipped, headers | {"Content-Encoding": "gzip"}


def accepts_gzip(accept_encoding: str | None) -> bool:
    offers = (offer.partition(";") for offer in "".join((accept_encoding or "").lower().split()).split(","))
    wanted = {coding: not _REFUSED.fullmatch(weight) for coding, _, weight in offers}
    return wanted.get("gzip", wanted.get("*", False))
