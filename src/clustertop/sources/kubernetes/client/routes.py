"""Two ways to GET a path from an API server: ourselves, or through kubectl for a login method that we lack."""

import os
import re
import shutil
from typing import Protocol

from clustertop.model import SourceError
from clustertop.sources.kubernetes.client.credentials import Credential, Credentials, impersonation
from clustertop.sources.kubernetes.client.kubeconfig import Connection, Server, User, pem
from clustertop.transport import process
from clustertop.transport.deadline import Deadline
from clustertop.transport.http import KeptClient, Response
from clustertop.transport.proxy import proxy_from_environment
from clustertop.transport.tls import Tls

_KUBECTL_STATUSES = {
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "Expired": 410,
    "Gone": 410,
    "TooManyRequests": 429,
    "ServiceUnavailable": 503,
}


class Route(Protocol):
    def get(self, path: str, accept: str, deadline: Deadline) -> Response: ...

    def close(self) -> None: ...


def route_for(connection: Connection) -> Route:
    provider = connection.user.auth_provider
    if provider and shutil.which("kubectl"):
        return ThroughKubectl(connection)
    if provider and not provider.config.get("id-token"):
        raise SourceError(
            "unauthorized",
            f"the context {connection.name} logs in with {provider.name!r}, which needs kubectl; install it",
        )
    return Direct(connection)


class Direct:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        server = connection.server
        self._base = _base_url(server, connection.user)
        self._credentials = Credentials(connection)
        proxy = server.proxy_url or proxy_from_environment(self._base)
        self._client = KeptClient(proxy=proxy, connections=8, gzip=not server.disable_compression)

    def get(self, path: str, accept: str, deadline: Deadline) -> Response:
        if not self._base.lower().startswith("https:"):  # like kubectl, send no credential in the clear
            return self._send(path, accept, deadline, None)
        credential = self._credentials.current(deadline)
        response = self._send(path, accept, deadline, credential)
        if response.status == 401 and (renewed := self._credentials.current(deadline, credential)) != credential:
            return self._send(path, accept, deadline, renewed)
        return response

    def _send(self, path: str, accept: str, deadline: Deadline, credential: Credential | None) -> Response:
        headers = [("Accept", accept), *impersonation(self._connection.user)]
        if credential and credential.authorization:
            headers.append(("Authorization", credential.authorization))
        tls = _tls(self._connection.server, credential) if credential else None
        return self._client.using(tls).request(self._base + path, deadline, headers=headers)

    def close(self) -> None:
        self._client.close()


def _base_url(server: Server, user: User) -> str:
    """Like kubectl, it takes an address without a scheme for HTTPS only if something is set up for TLS."""
    address = server.server.strip().rstrip("/")
    if "://" in address:
        return address
    trusts = server.certificate_authority or server.certificate_authority_data or server.insecure_skip_tls_verify
    return (
        f"https://{address}"
        if trusts or user.client_certificate or user.client_certificate_data
        else f"http://{address}"
    )


def _tls(server: Server, credential: Credential) -> Tls:
    return Tls(
        authorities=pem(server.certificate_authority_data, server.certificate_authority, "certificate-authority"),
        certificate=credential.certificate,
        key=credential.key,
        server_name=server.tls_server_name or None,
        verify=not server.insecure_skip_tls_verify,
    )


class ThroughKubectl:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, path: str, accept: str, deadline: Deadline) -> Response:
        name = self._connection.name
        env = {**os.environ, "KUBECONFIG": os.pathsep.join(map(str, self._connection.files))}
        done = process.run(["kubectl", f"--context={name}", "get", "--raw", path], deadline, env=env)
        if done.status == 0:
            return Response(name, 200, body=done.stdout)
        if refused := re.search(r"(?:Error from server|logged in to the server) \((\w+)\):? ?(.*)", done.stderr):
            return Response(name, _KUBECTL_STATUSES.get(refused[1], 500), body=refused[2].encode())
        if "must be logged in" in done.stderr:
            return Response(name, 401)
        raise done.failure(f"check that `kubectl --context {name} get nodes` works")

    def close(self) -> None:
        pass
