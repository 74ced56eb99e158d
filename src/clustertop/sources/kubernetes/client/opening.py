"""The `k8s:` source."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from clustertop.model import ConfigError, Snapshot, SourceError
from clustertop.sources import base
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Cluster, Found, Source
from clustertop.sources.kubernetes.client.kubeconfig import Connection, Kubeconfig, in_cluster

if TYPE_CHECKING:
    from clustertop.sources.kubernetes.client.follower import Follower
    from clustertop.sources.kubernetes.client.routes import Route
    from clustertop.sources.kubernetes.convert.snapshot import Converter
    from clustertop.sources.kubernetes.wire import Records


class Options(base.Options, frozen=True):
    context: str | None = None
    kubeconfig: str | None = None
    namespace: str | None = None
    """The namespace to read, in place of the context's, if listing all of them is forbidden."""
    in_cluster: bool = False


def open_source(address: Address) -> Source:
    if address.host:
        raise ConfigError("a k8s address names a kubeconfig context, not a host; write k8s:CONTEXT")
    options = address.read_options(Options)
    return KubernetesSource(address.target or options.context, options)


def discover() -> Sequence[Found]:
    try:
        kubeconfig = Kubeconfig()
    except SourceError:
        return [Found("k8s:", "a kubeconfig")]  # reading it will say what is wrong, which beats showing nothing
    return [Found("k8s:", f"the current context in {kubeconfig.files[0]}")] if kubeconfig.current_context else []


def other_contexts(sources: Sequence[Source], path: str | None) -> list[Found]:
    """The contexts in a kubeconfig that none of `sources` reads."""
    try:
        kubeconfig = Kubeconfig(path)
    except SourceError as error:
        raise ConfigError(str(error)) from None
    if not kubeconfig.contexts:
        raise ConfigError("--all-contexts found no kubeconfig with a context; set KUBECONFIG, or give --kubeconfig")
    ours = [source for source in sources if isinstance(source, KubernetesSource)]
    taken = {source.context or kubeconfig.current_context for source in ours if source.reads(path)}
    origin = f"a context in {kubeconfig.files[0]}"
    return [Found(f"k8s:{quote(name, safe=':/@')}", origin) for name in kubeconfig.contexts if name not in taken]


class KubernetesSource(Source):
    def __init__(self, context: str | None, options: Options) -> None:
        self.name = "in-cluster" if options.in_cluster else context or "k8s"
        self.context, self._options = context, options
        self._lock = threading.Lock()
        self._open: tuple[Connection, Route] | None = None
        self._follower: Follower | None = None
        self._converter: Converter | None = None
        self._closings = 0

    def reads(self, kubeconfig: str | None) -> bool:
        return not self._options.in_cluster and self._options.kubeconfig == kubeconfig

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        connection = self._connection()
        return [
            Cluster(connection.name, partial(self._read, connection.context, self._closings), convert=self._convert)
        ]

    def _connection(self, context: str | None = None) -> Connection:
        if self._options.in_cluster:
            return in_cluster()
        return Kubeconfig(self._options.kubeconfig).connection(context or self.context)

    def _read(self, context: str, closings: int, attempt: Attempt) -> "Records":
        # Discovery imports this package for the users of every scheduler, and must not wait for HTTP and OpenSSL.
        from clustertop.sources.kubernetes.client.reader import ClusterReader
        from clustertop.sources.kubernetes.client.routes import route_for

        connection = self._connection(context)  # afresh, because logging in again rewrites the file
        with self._lock:
            if self._open is None or self._open[0] != connection:
                self._disconnect()
                self._open = connection, route_for(connection)
            route = self._open[1]
            self.server = connection.server.server.strip().rstrip("/")
            # A read that began before `close` must leave no stream behind.
            if attempt.following and self._follower is None and closings == self._closings:
                from clustertop.sources.kubernetes.client.follower import Follower

                self._follower = Follower(route, attempt.following)
            follower = self._follower
        namespace = self._options.namespace or connection.namespace
        if follower and attempt.following:
            return follower.read(attempt, attempt.following, namespace, connection.context or None)
        return ClusterReader(route, attempt, namespace).read(connection.context or None)

    def _convert(self, records: base.Records) -> Snapshot:
        from clustertop.sources.kubernetes.convert.snapshot import Converter
        from clustertop.sources.kubernetes.wire import Records

        assert isinstance(records, Records)
        # It is taken out while in use, since a read that was given up can overlap with the next.
        with self._lock:
            converter, self._converter = self._converter or Converter(), None
        snapshot = converter(records)
        self._converter = converter
        return snapshot

    def close(self) -> None:
        with self._lock:
            self._closings, self._converter = self._closings + 1, None
            self._disconnect()

    def _disconnect(self) -> None:
        if self._follower:
            self._follower.close()
            self._follower = None
        if self._open:
            self._open[1].close()
