"""Replies as finished bytes, and how they are sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from msgspec import Raw, Struct, json
from starlette.types import Receive, Scope, Send

from clustertop.model.units import KIB
from clustertop.render.data import as_json
from clustertop.render.metrics import Payload
from clustertop.text import valid_unicode

JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
_CHUNK_BYTES = 256 * KIB
BEFORE_SENDING = "before_sending"
"""The key in a request's `state` of a function that is told of each body which a slow reader could keep in memory."""


class Problem(Struct):
    code: str
    message: str


class ErrorDocument(Struct):
    error: Problem


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    status: int = 200

    @classmethod
    def of(cls, content: Payload, content_type: str, etag: str, accept_encoding: str | None) -> Self:
        body, headers = content.negotiate(accept_encoding)
        return cls(body, {**headers, "Content-Type": content_type, "ETag": etag})

    @classmethod
    def error(cls, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> Self:
        body = json_bytes(ErrorDocument(Problem(code, valid_unicode(message))))
        return cls(body, {"Content-Type": JSON, **(headers or {})}, status)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Sends the body in pieces, because each slow reader would otherwise hold its own copy of all of it."""
        length = {} if self.status == 304 else {"Content-Length": str(len(self.body))}
        headers = [(name.lower().encode(), value.encode()) for name, value in {**self.headers, **length}.items()]
        body = b"" if scope["method"] == "HEAD" else self.body
        if len(self.body) > _CHUNK_BYTES:
            scope["state"][BEFORE_SENDING](self.body)
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        for start in range(0, len(body) or 1, _CHUNK_BYTES):
            end = start + _CHUNK_BYTES
            await send({"type": "http.response.body", "body": body[start:end], "more_body": end < len(body)})


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.reply = Reply.error(status, code, message, headers)


def bug_message(error: Exception) -> str:
    """Describes a bug without the error's own text, which may quote anything."""
    return f"clustertop failed ({type(error).__name__}); please report it, with the log of serve --debug"


def json_bytes(value: object) -> bytes:
    """Encodes JSON, and escapes whatever a terminal would act on. Most replies have none of that and are not copied."""
    data = json.encode(value)
    return data if data.isascii() and b"\x7f" not in data else as_json(Raw(data), indent=False).encode()
