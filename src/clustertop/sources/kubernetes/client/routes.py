"""Two ways to GET a path from an API server: ourselves, or through kubectl for a login method that we lack."""

import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote, unquote, urlsplit

from clustertop.model import SourceError
from clustertop.sources.address.auth_options import basic_authorization
from clustertop.sources.kubernetes.client.credentials import Credential, Credentials, impersonation
from clustertop.sources.kubernetes.client.kubeconfig import Connection, Server, pem
from clustertop.sources.kubernetes.wire.common import PROTOBUF_TYPE
from clustertop.transport import process
from clustertop.transport.deadline import Deadline
from clustertop.transport.http import Headers, HttpClient, KeptClient, Response
from clustertop.transport.interruption import Interruption
from clustertop.transport.proxy import proxy_from_environment
from clustertop.transport.tls import Tls

_CONNECTIONS = 32
"""Enough to keep one for each kind that is watched."""
_LOGIN_SECONDS = 60.0
_KUBECTL_STATUSES = {
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "Expired": 410,
    "Gone": 410,
    "TooManyRequests": 429,
    "ServiceUnavailable": 503,
}

_Send = Callable[[HttpClient, Headers], Response]


class Route(Protocol):
    def get(self, path: str, accept: str, deadline: Deadline) -> Response: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Endpoint:
    """A kubeconfig's `server`, taken apart."""

    scheme: str
    host: str
    prefix: str
    """The path that a gateway has in front of the API's own, such as `/k8s/clusters/c-1`."""
    authorization: str | None = field(repr=False)
    """The header that a `user:password@` in the address stands for."""

    @classmethod
    def of(cls, server: Server) -> "_Endpoint":
        address = server.server.strip()
        try:
            # kubectl chooses the scheme before it looks at any certificate, so without one it is always HTTP.
            parts = urlsplit(address if "://" in address else f"http://{address}")
        except ValueError:
            problem = "the server's address is not a valid URL"
            raise SourceError("config", problem, "write it as https://HOST:PORT") from None
        path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).rstrip("/")
        login = basic_authorization(unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return cls(parts.scheme, parts.netloc.rpartition("@")[2], quote(path, safe="/$&+,:;=@"), login)


def route_for(connection: Connection) -> Route:
    endpoint, provider = _Endpoint.of(connection.server), connection.user.auth_provider
    if provider is None or endpoint.scheme != "https" or endpoint.authorization:  # kubectl would not use it either
        return Direct(connection, endpoint)
    was_piped = any(path.is_fifo() for path in connection.files)  # we have emptied it, so kubectl cannot read it
    if shutil.which("kubectl") and not was_piped:
        return ThroughKubectl(connection, endpoint)
    if not provider.config.get("id-token"):
        advice = "save the kubeconfig to a file, which kubectl can read too" if was_piped else "install it"
        raise SourceError(
            "unauthorized",
            f"the context {connection.name} logs in with {provider.name!r}, which needs kubectl",
            advice,
        )
    return Direct(connection, endpoint)


class Direct:
    def __init__(self, connection: Connection, endpoint: _Endpoint) -> None:
        self._connection, self._endpoint = connection, endpoint
        server = connection.server
        self._base = f"{endpoint.scheme}://{endpoint.host}{endpoint.prefix}"
        self._credentials = Credentials(connection)
        proxy = server.proxy_url or proxy_from_environment(self._base)
        self._client = KeptClient(proxy=proxy, connections=_CONNECTIONS, gzip=not server.disable_compression)

    def get(self, path: str, accept: str, deadline: Deadline) -> Response:
        def send(client: HttpClient, headers: Headers) -> Response:
            return client.request(self._base + path, deadline, headers=headers, left_zipped=PROTOBUF_TYPE)

        return self._request(send, accept, deadline)

    def stream(
        self, path: str, accept: str, seconds: float, receive: Callable[[bytes], object], interruption: Interruption
    ) -> Response:
        """As `HttpClient.stream`. The `seconds` are the server's alone, since a login plugin may need many more."""

        def send(client: HttpClient, headers: Headers) -> Response:
            return client.stream(self._base + path, Deadline(seconds), receive, interruption, headers=headers)

        return self._request(send, accept, Deadline(_LOGIN_SECONDS))

    def log_in(self) -> None:
        """Renews a credential that has expired, so that this takes no time from the next request."""
        if self._endpoint.scheme == "https":
            self._credentials.current(Deadline(_LOGIN_SECONDS))

    def drop_idle_connections(self) -> None:
        self._client.close()

    def _request(self, send: _Send, accept: str, deadline: Deadline) -> Response:
        response = self._as_user(send, accept, deadline)
        if response.status == 401 and (user := self._connection.missing_user):
            problem = f"{response.server} wants a login, and the kubeconfig has no user {user!r}"
            raise response.refusal().amended(what=problem, advice="add it, or log in again")
        return response

    def _as_user(self, send: _Send, accept: str, deadline: Deadline) -> Response:
        if self._endpoint.scheme != "https":  # like kubectl, send none of the user's credentials in the clear
            return self._send(send, accept, None)
        credential = self._credentials.current(deadline)
        response = self._send(send, accept, credential)
        if response.status == 401 and (renewed := self._credentials.current(deadline, credential)) != credential:
            return self._send(send, accept, renewed)
        return response

    def _send(self, send: _Send, accept: str, credential: Credential | None) -> Response:
        headers = [("Accept", accept), *impersonation(self._connection.user)]
        if authorization := self._endpoint.authorization or (credential.authorization if credential else None):
            headers.append(("Authorization", authorization))
        tls = _tls(self._connection.server, credential) if credential else None
        return send(self._client.using(tls), headers)

    def close(self) -> None:
        self._client.close()


def _tls(server: Server, credential: Credential) -> Tls:
    return Tls(
        authorities=pem(server.certificate_authority_data, server.certificate_authority, "certificate-authority"),
        certificate=credential.certificate,
        key=credential.key,
        server_name=server.tls_server_name or None,
        verify=not server.insecure_skip_tls_verify,
    )


class ThroughKubectl:
    def __init__(self, connection: Connection, endpoint: _Endpoint) -> None:
        self._connection, self._prefix = connection, endpoint.prefix
        self._flags = [f"--context={connection.context}"]
        if os.pathsep in str(connection.files[0]):  # KUBECONFIG cannot name such a file
            self._flags.append(f"--kubeconfig={connection.files[0]}")
        if endpoint.prefix:
            # With --raw, kubectl drops the path in the server's address up to 1.33, and keeps it from 1.34. So
            # it gets an address without one, and the whole path from us.
            self._flags.append(f"--server={endpoint.scheme}://{endpoint.host}")
            if server_name := connection.server.tls_server_name:  # --server clears it
                self._flags.append(f"--tls-server-name={server_name}")

    def get(self, path: str, accept: str, deadline: Deadline) -> Response:
        name, context, files = self._connection.name, self._connection.context, self._connection.files
        env = {**os.environ, "KUBECONFIG": os.pathsep.join(map(str, files))}
        done = process.run(["kubectl", *self._flags, "get", "--raw", self._prefix + path], deadline, env=env)
        if done.status == 0:
            return Response(name, 200, body=done.stdout)
        provider = self._connection.user.auth_provider
        settings = provider.config if provider else {}
        secrets = [value for key, value in settings.items() if key.endswith(("-token", "-secret"))]
        if refused := re.search(r"(?:Error from server|logged in to the server) \((\w+)\)", done.stderr):
            return Response(name, _KUBECTL_STATUSES.get(refused[1], 500), output=done.complaint(secrets))
        if "must be logged in" in done.stderr:
            return Response(name, 401, output=done.complaint(secrets))
        check = shlex.join(["kubectl", "--context", context, "get", "nodes"])
        raise done.failure(f"check that `{check}` works", secrets)

    def close(self) -> None:
        pass
