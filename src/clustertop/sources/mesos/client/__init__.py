"""The `mesos+http://` and `mesos+https://` source."""

import os
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from clustertop.model import ClustertopError, ConfigError, SourceError
from clustertop.sources import base
from clustertop.sources.address import Address, read_secret
from clustertop.sources.base import Attempt, Found, SingleSource, Source
from clustertop.sources.login import LoginOptions
from clustertop.transport.files import read_settings

if TYPE_CHECKING:  # discovery imports this module on every run, so the rest waits until it is needed
    from clustertop.sources.mesos.client.api import Api
    from clustertop.sources.mesos.client.login import Login
    from clustertop.transport.tls import Tls

VARIABLE = "MESOS_MASTER"
MASTER_PORT = 5050
MAX_MASTERS = 15
_HOST = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?")


class Options(LoginOptions, frozen=True):
    user: str | None = None
    private_key_file: str | None = None
    private_key_env: str | None = None
    login_url: str | None = None
    insecure: bool = False
    redirect_hosts: str | tuple[str, ...] = ()


def open_source(address: Address) -> Source:
    if address.target:
        raise ConfigError(f"a Mesos address needs two slashes; write {address.scheme}://HOST:PORT")
    return MesosSource(address, address.read_options(Options))


def discover() -> Sequence[Found]:
    return [Found("mesos+http:", VARIABLE)] if os.environ.get(VARIABLE, "").strip() else []


class MesosSource(SingleSource):
    def __init__(self, address: Address, options: Options) -> None:
        self._address, self._options = address, options
        self._lock = threading.Lock()
        self._open: tuple[object, Api] | None = None
        if (options.password_file or options.password_env) and not (options.user or address.user):
            raise ConfigError("a password needs a user; add the option user")
        try:
            self.name = urlsplit(_urls(self._place())[0]).hostname or "mesos"
        except ClustertopError:
            if address.host:
                raise
            self.name = "mesos"  # a wrong variable must not hide the user's other clusters: reading will explain

    def read(self, attempt: Attempt) -> base.Records:
        from clustertop.sources.mesos.client.survey import Survey

        place = self._place()
        return Survey(self._api(place), attempt).run(_urls(place))

    def close(self) -> None:
        if self._open:
            self._open[1].close()

    def _place(self) -> Address:
        return self._address if self._address.host else _from_environment(self._address)

    def _api(self, place: Address) -> "Api":
        from clustertop.sources.mesos.client.api import Api
        from clustertop.transport.http import HttpClient
        from clustertop.transport.proxy import proxy_from_environment

        tls, urls, hosts = self._tls(place), _urls(place), self._options.redirect_hosts
        with self._lock:
            if self._open is None or self._open[0] != (place, tls):  # certificates are renewed in place
                self.close()
                http = HttpClient(tls=tls, proxy=proxy_from_environment(urls[0]))
                allowed = hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts
                self._open = (place, tls), Api(http, self._login(place), urls, allowed, "the option redirect_hosts")
            return self._open[1]

    def _tls(self, place: Address) -> "Tls | None":
        options = self._options
        # From plain HTTP, a redirect can still lead to a leader that speaks TLS.
        given = options.ca_file or options.cert_file or options.insecure
        return options.tls(verify=not options.insecure) if given or place.transport != "http" else None

    def _login(self, place: Address) -> "Login | None":
        from clustertop.sources.mesos.client.login import Account, Password, ServiceAccount, Token

        options, user = self._options, place.user or self._options.user

        def secret(name: str) -> str:
            return read_secret(name, getattr(options, f"{name}_file"), getattr(options, f"{name}_env")) or ""

        if options.private_key_file or options.private_key_env:
            return ServiceAccount(lambda: Account.of(secret("private_key"), user, options.login_url))
        if options.token_file or options.token_env:
            return Token(lambda: secret("token"))
        if user and (place.password or options.password_file or options.password_env):
            return Password(user, lambda: place.password or secret("password"))
        return None


def _from_environment(address: Address) -> Address:
    """`HOST:PORT`, `master@HOST:PORT`, a URL, or `file://` and the path of a file that holds one of these."""
    value = os.environ.get(VARIABLE, "").strip()
    if value.startswith("file://"):
        value = read_settings(Path(value.removeprefix("file://"))).decode(errors="replace").strip()
    advice = f"name the masters, as in {address.scheme}://HOST1:5050,HOST2:5050"
    scheme, _, rest = value.rpartition("://")
    if scheme not in ("", "http", "https") or not rest:
        problem = "names ZooKeeper, which clustertop does not ask" if scheme == "zk" else "does not name a master"
        raise SourceError("config", f"{VARIABLE} {problem}; {advice}")
    found = Address.parse(f"{'mesos+https' if scheme == 'https' else address.scheme}://{rest.removeprefix('master@')}")
    return replace(found, user=found.user or address.user, password=found.password or address.password)


def _urls(address: Address) -> list[str]:
    """A host without a port is a master on its usual one, unless a path shows that it is behind a proxy."""
    path, urls = address.path.rstrip("/").removesuffix("/state"), []
    for host in address.host.split(","):
        match = _HOST.fullmatch(host := host.strip())
        if not match or (match[1] and not 0 < int(match[1][1:]) < 65_536):
            raise ConfigError(f"a Mesos address has a wrong host or port; write {address.scheme}://HOST:PORT")
        urls.append(f"{address.transport}://{host}{'' if match[1] or path else f':{MASTER_PORT}'}{path}")
    if len(urls) > MAX_MASTERS:
        raise ConfigError(f"a Mesos address can list up to {MAX_MASTERS} masters; give those of one cluster")
    return urls
