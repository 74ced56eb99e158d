"""What every request passes before a route sees it, and the headers that every reply gets."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clustertop.model import ConfigError, SourceError, hops
from clustertop.model.units import KIB
from clustertop.server.hub_id import random_hub_id
from clustertop.server.peer import is_own_user
from clustertop.server.replies import Reply
from clustertop.sources.address import read_secret

MAX_HEAD_BYTES = 32 * KIB
MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH = 16, 4096

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_ON_EVERY_REPLY = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"private, no-cache"),
]
_WITHOUT_DATA = "/", "/healthz", "/openapi.json"
_PROXY_HEADERS = "forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"
SEES_NAMES = "clustertop.sees_names"
"""The key in a request's scope that tells whether its sender may learn of users, accounts, namespaces and jobs."""
_ONLY_FOR_OWNER = (
    "this server has no token, so it shows clusters only to the user who runs it, and not through a proxy; "
    "whoever runs it can add --token-file FILE and share the token, or add --no-token to let everybody read"
)


@dataclass
class Rules:
    token: str | None = field(default=None, repr=False)
    """The token that readers must send. A reload replaces it."""
    hosts: Sequence[str] | None = None
    """The host names that the server answers to besides loopback's. With `None` it answers to any."""
    prefix: str = ""
    open_to_all: bool = False
    """Without this or a token, only the server's own user sees names."""
    hub_id: str = field(default_factory=random_hub_id)
    """Every reply carries it, so that hubs that read each other can end a loop."""


def read_token(path: Path) -> str:
    try:
        token = read_secret("token", str(path), None) or ""
    except SourceError as error:
        raise ConfigError(str(error)) from None
    if not MIN_TOKEN_LENGTH <= len(token) <= MAX_TOKEN_LENGTH or not all("!" <= letter <= "~" for letter in token):
        raise ConfigError(
            f"{path} does not hold a token, which is one word of {MIN_TOKEN_LENGTH} or more ASCII characters; "
            "make one with `openssl rand -hex 32`"
        )
    return token


def host_name(host: str) -> str:
    """The bare, lower-case name in a Host header such as `Name:80`, `name.` or `[::1]:80`."""
    host = host.strip().lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].removesuffix(".")


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, rules: Rules, posted_paths: Sequence[str] = ()) -> None:
        """`posted_paths` are the routes that take a job file by POST."""
        self._app, self._rules, self._posted_paths = app, rules, posted_paths
        self._headers = [*_ON_EVERY_REPLY, (hops.HEADER.lower().encode(), rules.hub_id.encode())]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *self._headers]}
            await send(message)

        # Routes answer with or without the prefix, since some proxies take it off and a probe knows of none.
        prefix, path = self._rules.prefix, scope["path"]
        if prefix and path.startswith(f"{prefix}/"):
            scope = {**scope, "path": path.removeprefix(prefix)}
        if prefix and path == prefix:
            answer: ASGIApp = Reply(headers={"Location": f"{prefix.rpartition('/')[2]}/"}, status=308)
        else:
            scope = {**scope, SEES_NAMES: self._sees_names(scope)}
            answer = self._refusal(scope) or self._app
        await answer(scope, receive, send_with_headers)

    def _sees_names(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        if self._rules.token:
            return _has_token(headers, self._rules.token)
        return self._rules.open_to_all or _is_from_owner(scope, headers)

    def _refusal(self, scope: Scope) -> Reply | None:
        headers, path, rules = Headers(scope=scope), scope["path"], self._rules
        size = len(path) + len(scope["query_string"]) + sum(len(name) + len(value) for name, value in scope["headers"])
        closing = {"Connection": "close"}
        if size > MAX_HEAD_BYTES:
            return Reply.error(431, "too_large", "the URL and headers are over 32 KiB; send less", closing)
        methods = ("GET", "HEAD", "POST") if path in self._posted_paths else ("GET", "HEAD")
        if scope["method"] not in methods:
            allowed = {"Allow": ", ".join(methods), **closing}
            return Reply.error(405, "read_only", "clustertop only reads; use GET", allowed)
        if scope["method"] == "POST":
            if _is_cross_site(headers):
                return Reply.error(403, "cross_site", "another site's page may not post here; use a program", closing)
        elif headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
            return Reply.error(413, "too_large", "GET takes no body; put parameters in the query", closing)
        # Any web page can point its own name at 127.0.0.1 and so read from here, but it cannot change this header.
        name = host_name(headers.get("host", ""))
        if rules.hosts is not None and name not in rules.hosts and not is_loopback(name) and path != "/healthz":
            advice = "use localhost, or start it with --allow-host NAME"
            return Reply.error(421, "wrong_host", f"this server does not answer to that name; {advice}")
        if scope[SEES_NAMES] or path in _WITHOUT_DATA or path.startswith("/static/"):
            return None
        if rules.token:
            message = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`"
            return Reply.error(401, "unauthorized", message, {"WWW-Authenticate": 'Bearer realm="clustertop"'})
        return None if path == "/metrics" else Reply.error(403, "not_owner", _ONLY_FOR_OWNER)


def _is_cross_site(headers: Headers) -> bool:
    """Any web page can make a browser post a form here, but the browser then says where the page is from."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "none").lower()


def _is_from_owner(scope: Scope, headers: Headers) -> bool:
    """A proxy asks for somebody else, even if the same account runs it. Its headers or its own name give it away."""
    if any(name in headers for name in _PROXY_HEADERS) or not is_loopback(host_name(headers.get("host", ""))):
        return False
    return bool(scope["client"] and scope["server"]) and is_own_user(scope["client"], scope["server"])


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    # Digests are compared, so that the time taken does not tell the length either.
    equal = hmac.compare_digest(sha256(given.strip().encode()).digest(), sha256(token.encode()).digest())
    return equal and scheme.lower() == "bearer"
