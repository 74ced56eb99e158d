"""A pooled HTTP client whose every request ends by its deadline, within a size limit."""

import ssl
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import BadStatusLine, HTTPException, IncompleteRead
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import urllib3
from urllib3 import exceptions

from clustertop import __version__
from clustertop.model import ErrorCode, SourceError
from clustertop.model.errors import reading_reply
from clustertop.privacy.secrets import without_secrets
from clustertop.text import one_line
from clustertop.transport.deadline import CONNECT_SECONDS, Deadline
from clustertop.transport.interruption import Interruption, interruptible, interruptible_pool
from clustertop.transport.limits import CHUNK_BYTES, MAX_REPLY_BYTES, gather, gunzip, too_large
from clustertop.transport.retry import RetryPolicy
from clustertop.transport.tls import Tls, TlsCause

Headers = Mapping[str, str] | Iterable[tuple[str, str]]

MAX_TRIES = 5
RETRIES = RetryPolicy(first=0.05, longest=0.4)
"""The pauses between the tries of a GET whose connection broke, as it does when a load balancer reloads."""
_STREAM_CHUNK_BYTES = 64 * 1024
_BROKEN_CONNECTION = (
    ConnectionResetError,
    ConnectionAbortedError,
    BrokenPipeError,
    IncompleteRead,
    exceptions.ClosedPoolError,
    ssl.SSLEOFError,
    ssl.SSLZeroReturnError,
)
_NOT_TLS = "WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"
"""The reasons that releases of OpenSSL give when the peer answers in plain text."""

_REFUSALS: dict[int, tuple[ErrorCode, str]] = {
    401: ("unauthorized", "log in again, or renew the credential"),
    403: ("forbidden", "ask its administrator for read access"),
    404: ("not_found", "check the address"),
    407: ("unauthorized", "give the proxy its user and password"),
    429: ("refused", "it is overloaded, so try again later"),
}


@dataclass(frozen=True)
class Response:
    server: str
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    """The reply's headers, with their names in lower case."""
    body: bytes = field(default=b"", repr=False)
    secrets: Sequence[str] = field(default=(), repr=False)
    """The credentials that the request carried, which a server or a proxy may quote."""
    output: str | None = field(default=None, repr=False)
    """What a program that fetched the reply for us printed about a refusal."""
    is_zipped: bool = False
    """Whether the body was left as gzip data, to be read through `pieces`."""

    def pieces(self, limit: int = MAX_REPLY_BYTES) -> Iterator[bytes]:
        """The body, unzipped only as it is needed."""
        if not self.is_zipped:
            yield self.body
            return
        what, size = f"the reply from {self.server}", 0
        chunks = (self.body[start : start + CHUNK_BYTES] for start in range(0, len(self.body), CHUNK_BYTES))
        for piece in gunzip(chunks, what):
            if (size := size + len(piece)) > limit:
                raise too_large(what, limit)
            yield piece

    def without_secrets(self, said: str) -> str:
        return without_secrets(said, *self.secrets)

    def refusal(self, detail: str = "") -> SourceError:
        """Returns the error for a status that the caller cannot use. `detail` is the server's own explanation."""
        advice = "check the address, and log in" if 300 <= self.status < 400 else "check the server's health"
        code, advice = _REFUSALS.get(self.status, ("refused", advice))
        said = f" ({one_line(self.without_secrets(detail))})" if detail else ""
        return SourceError(
            code,
            f"{self.server} answered HTTP {self.status}{said}",
            advice,
            http_status=self.status,
            reached=self.status != HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
            output=self.output,
        )


class HttpClient:
    """Threads may share a client. It follows no redirect, as only a caller knows where credentials may go."""

    def __init__(
        self,
        *,
        tls: Tls | None = None,
        proxy: str | None = None,
        unix_socket: str | None = None,
        connections: int = 4,
        gzip: bool = True,
    ) -> None:
        self._settings: dict[str, Any] = {"maxsize": connections}
        if tls is not None:
            self._settings |= {"ssl_context": tls.context(), "server_hostname": tls.server_name}
            self._settings["cert_reqs"] = ssl.CERT_REQUIRED if tls.verify else ssl.CERT_NONE
        self._pools = _manager(proxy, tls, self._settings)
        self._pools.pool_classes_by_scheme = {
            scheme: interruptible_pool(pool, unix_socket) for scheme, pool in self._pools.pool_classes_by_scheme.items()
        }
        # urllib3 would leave the sockets of a dropped pool open until the garbage collector finds it.
        self._pools.pools.dispose_func = lambda pool: pool.close()
        self._unix_socket = unix_socket
        self._headers = {"User-Agent": f"clustertop/{__version__}", "Accept-Encoding": "gzip" if gzip else "identity"}

    def request(
        self,
        url: str,
        deadline: Deadline,
        *,
        headers: Headers = (),
        body: bytes | None = None,
        limit: int = MAX_REPLY_BYTES,
        left_zipped: str | None = None,
    ) -> Response:
        """GETs `url`, or POSTs `body` to it. Any HTTP status is an answer.

        A GET is sent again if its connection breaks. A POST is not, because the server may have acted on it.
        A reply with the status 200 and the content type `left_zipped` is not unzipped.
        """
        server = self._unix_socket or _host_and_port(url)
        sendable = _sendable(headers, self._headers, server)
        tries, failures = MAX_TRIES if body is None else 1, 0
        while True:
            try:
                with interruptible(Interruption(), deadline, server):
                    return self._exchange(url, server, sendable, body, deadline, limit, left_zipped=left_zipped)
            except (exceptions.HTTPError, HTTPException, OSError) as error:
                failures += 1
                pause = RETRIES.pause(failures)
                if failures == tries or pause >= deadline.left or not _connection_broke(error):
                    raise (_explain(error, server) if deadline.left else deadline.error(server)) from None
            time.sleep(pause)

    def stream(
        self,
        url: str,
        deadline: Deadline,
        receive: Callable[[bytes], object],
        interruption: Interruption,
        *,
        headers: Headers = (),
    ) -> Response:
        """GETs `url` once. With the status 200, the body goes to `receive` as it arrives, and not into the Response."""
        server = self._unix_socket or _host_and_port(url)
        sendable = _sendable(headers, self._headers | {"Accept-Encoding": "identity"}, server)
        try:
            with interruptible(interruption, deadline, server):
                return self._exchange(url, server, sendable, None, deadline, MAX_REPLY_BYTES, receive)
        except (exceptions.HTTPError, HTTPException, OSError) as error:
            raise (_explain(error, server) if deadline.left else deadline.error(server)) from None

    def _exchange(
        self,
        url: str,
        server: str,
        headers: urllib3.HTTPHeaderDict,
        body: bytes | None,
        deadline: Deadline,
        limit: int,
        receive: Callable[[bytes], object] | None = None,
        left_zipped: str | None = None,
    ) -> Response:
        left = deadline.check(server)
        reply = self._pools.urlopen(
            "GET" if body is None else "POST",
            url,
            body=body,
            headers=headers,
            timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, left), read=left),
            retries=False,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        is_zipped = reply.headers.get("Content-Encoding", "").lower() == "gzip"
        stays_zipped = is_zipped and reply.status == 200 and reply.headers.get("Content-Type", "") == left_zipped
        try:
            if receive and reply.status == 200:
                content = b""
                for chunk in _as_it_arrives(reply):
                    receive(chunk)
            else:
                content = _content(reply, limit, f"the reply from {server}", unzips=is_zipped and not stays_zipped)
        except BaseException:
            reply.close()
            raise
        finally:
            reply.release_conn()
        received = {name.lower(): value for name, value in reply.headers.items()}
        if reply.status == 200 and not content and received.keys().isdisjoint({"content-length", "transfer-encoding"}):
            raise IncompleteRead(b"")  # http.client takes a connection that closes among the headers for their end
        return Response(server, reply.status, received, content, _secrets_in(headers), is_zipped=stays_zipped)

    def close(self) -> None:
        self._pools.clear()


@reading_reply()
def _content(reply: urllib3.BaseHTTPResponse, limit: int, what: str, *, unzips: bool) -> bytes:
    if (getattr(reply, "length_remaining", None) or 0) > limit:
        raise too_large(what, limit)
    chunks: Iterable[bytes] = reply.stream(CHUNK_BYTES, decode_content=False)
    return gather(gunzip(chunks, what) if unzips else chunks, limit, what)


def _as_it_arrives(reply: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    if reply.chunked:
        return reply.read_chunked(_STREAM_CHUNK_BYTES, decode_content=False)
    return iter(lambda: reply.read1(_STREAM_CHUNK_BYTES, decode_content=False), b"")


class KeptClient:
    """Keeps one HttpClient between reads, and makes it again when its certificates change."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._current: tuple[Tls | None, HttpClient] | None = None

    def using(self, tls: Tls | None) -> HttpClient:
        with self._lock:
            if self._current is None or self._current[0] != tls:
                self.close()
                self._current = tls, HttpClient(tls=tls, **self._settings)
            return self._current[1]

    def close(self) -> None:
        if self._current:
            self._current[1].close()


def _manager(proxy: str | None, tls: Tls | None, settings: Mapping[str, Any]) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(**settings)
    try:
        parts = urlsplit(proxy)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        address = _host_and_port(proxy)
        if parts.scheme in ("socks5", "socks5h"):
            from urllib3.contrib.socks import SOCKSProxyManager

            # The proxy resolves names, as it does for kubectl: they often exist only behind it.
            return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **settings)
        pair = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
        login = {"Proxy-Authorization": f"Basic {pair}"} if user or password else {}
        # Like kubectl, trust the server's authority for the proxy too, and show it our certificate if it asks.
        context = tls.context(with_system_roots=True) if tls and parts.scheme == "https" else None
        url = f"{parts.scheme}://{address}"
        return urllib3.ProxyManager(url, proxy_headers=login, proxy_ssl_context=context, **settings)
    except (ValueError, SourceError):
        raise SourceError(
            "config", "the proxy's URL is wrong", "write http://, https:// or socks5://HOST:PORT"
        ) from None


def _sendable(headers: Headers, defaults: Mapping[str, str], server: str) -> urllib3.HTTPHeaderDict:
    """A user's name in a header may be in any script, and goes as UTF-8. http.client encodes text as Latin-1."""
    pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
    given = {name.lower() for name, _ in pairs}
    pairs += [(name, value) for name, value in defaults.items() if name.lower() not in given]
    if not all(
        name.isascii() and (name + value).isprintable() and (value.isascii() or not _is_credential(name))
        for name, value in pairs
    ):
        raise SourceError("config", f"a credential for {server} holds a line break or non-ASCII text", "correct it")
    return urllib3.HTTPHeaderDict([(name, value.encode().decode("latin-1")) for name, value in pairs])


def _is_credential(header: str) -> bool:
    return header.lower().endswith(("authorization", "-token"))


def _secrets_in(headers: Mapping[str, str]) -> list[str]:
    secrets = [value for name, value in headers.items() if name.lower().endswith("-token")]
    if authorization := headers.get("Authorization"):
        secrets.append(authorization.rpartition(" ")[2].removeprefix("token="))
        if authorization.startswith("Basic "):
            with suppress(ValueError):
                secrets.append(b64decode(secrets[-1]).decode(errors="replace").partition(":")[2])
    return secrets


def _host_and_port(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise SourceError("config", "the server's address is not a valid URL", "write it as https://HOST:PORT")


def _explain(error: BaseException, server: str) -> SourceError:
    if isinstance(error, exceptions.ProxyError):
        cause = _root_cause(error.original_error)
        return SourceError(
            "unreachable", f"the proxy for {server} failed ({_describe(cause)})", "check the proxy setting"
        )
    cause = _root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return SourceError(
            "tls",
            f"the certificate of {server} was not accepted ({cause.verify_message.rstrip('.')})",
            "check the certificate authority and the server's name",
            cause=TlsCause.UNTRUSTED,
        )
    if isinstance(error, exceptions.SSLError):
        return SourceError(
            "tls",
            f"TLS with {server} failed ({_describe(cause)})",
            "check that it speaks https, and any client certificate",
            cause=TlsCause.PLAIN_HTTP if getattr(cause, "reason", None) in _NOT_TLS else TlsCause.HANDSHAKE,
        )
    if isinstance(error, exceptions.TimeoutError):  # which a refused connection is too, to urllib3
        return SourceError(
            "unreachable",
            f"cannot connect to {server} ({_describe(cause)})",
            "check the address, the network and any VPN",
        )
    if isinstance(error, exceptions.LocationValueError):
        return SourceError("config", f"{server} is not a valid address", "correct it")
    return SourceError(
        "bad_reply",
        f"{server} broke off or did not speak HTTP ({_describe(cause)})",
        "check the address, then try again",
    )


def _connection_broke(error: BaseException) -> bool:
    """Whether the peer reset or closed the connection before its reply was whole."""
    cause = _root_cause(error)
    if isinstance(cause, BadStatusLine) and str(cause).startswith("HTTP/") and not str(cause).endswith("\n"):
        return True
    # For an end between two chunks, urllib3 raises a ProtocolError that has no cause.
    return type(cause) is exceptions.ProtocolError or any(
        isinstance(link, _BROKEN_CONNECTION) for link in _chain(error)
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _root_cause(error: BaseException) -> BaseException:
    return list(_chain(error))[-1]


def _describe(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return error.reason.lower().replace("_", " ")
    if isinstance(error, OSError):
        return one_line(error.strerror or str(error), 100).lower()
    return type(error).__name__  # its text can quote the peer's bytes
