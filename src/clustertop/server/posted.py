"""The job file in the body of a POST. It stays in memory, and is only ever judged."""

import asyncio

from starlette.requests import ClientDisconnect, Request

from clustertop.model import ConfigError
from clustertop.model.units import MIB
from clustertop.server.connections import REQUEST_SECONDS
from clustertop.server.replies import ApiError
from clustertop.sources.job_files import MAX_SENT_BYTES

_CLOSING = {"Connection": "close"}
_ADVICE = "send the file itself as the body, as `curl --data-binary @FILE` does"


async def read_job_file(request: Request) -> bytes:
    media_type = request.headers.get("content-type", "").lower()
    if media_type.startswith("multipart/") or "content-encoding" in request.headers:
        raise ApiError(415, "bad_request", f"a form or a compressed body is not read; {_ADVICE}", _CLOSING)
    _check_size(int(request.headers.get("content-length", "0")))
    body = bytearray()
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            async for piece in request.stream():
                body += piece
                _check_size(len(body))
    except (TimeoutError, ClientDisconnect):
        message = f"the job file did not arrive whole within {REQUEST_SECONDS:g} s; send it again"
        raise ApiError(408, "too_slow", message, _CLOSING) from None
    if not body.strip():
        raise ConfigError(f"the body is empty; {_ADVICE}, or use GET")
    # `curl -d @FILE` takes the line ends out, and a script's first directive would then hide the others.
    if media_type.startswith("application/x-www-form-urlencoded") and b"\n" not in body and body[:1] != b"{":
        raise ConfigError(f"the body has lost its line ends; {_ADVICE}")
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_SENT_BYTES:
        message = f"the job file is over {MAX_SENT_BYTES // MIB} MiB; send only its directives, or its one manifest"
        raise ApiError(413, "too_large", message, _CLOSING)
