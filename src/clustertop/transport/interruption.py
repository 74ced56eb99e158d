"""Lets one thread end another's HTTP request, by shutting its socket."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from urllib3 import exceptions
from urllib3.connection import HTTPConnection

from clustertop.transport.deadline import Deadline


class Interruption:
    """Holds the connection of one request, so that another thread can end it."""

    def __init__(self) -> None:
        self.connection: HTTPConnection | None = None
        self.socket: Any = None
        self.interrupted = False
        self._lock = threading.Lock()

    def interrupt(self) -> None:
        with self._lock, suppress(OSError, TypeError):
            self.interrupted = True
            stream: Any = self.socket or (self.connection and self.connection.sock)
            # Below TLS, whose own shutdown is not safe beside a reading thread.
            socket.socket.shutdown(getattr(stream, "socket", stream), socket.SHUT_RDWR)

    def forget_connection(self) -> None:
        """Once a connection is back in its pool, shutting it would end another request."""
        with self._lock:
            self.connection = self.socket = None


_CURRENT: ContextVar[Interruption] = ContextVar("interruption")


@contextmanager
def interruptible(interruption: Interruption, deadline: Deadline, server: str) -> Iterator[None]:
    """Ends the request that the block makes at its deadline, or when another thread says so."""
    token = _CURRENT.set(interruption)
    try:
        with deadline.watchdog(interruption.interrupt):
            yield
    finally:
        _CURRENT.reset(token)
    if interruption.interrupted:  # a reply without a stated length looks complete when its socket is shut
        raise deadline.error(server)


def interruptible_pool(pool: Any, unix_socket: str | None) -> Any:
    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        def _new_conn(self) -> Any:
            _CURRENT.get().connection = self
            if unix_socket is None:
                return super()._new_conn()
            stream = socket.socket(socket.AF_UNIX)
            try:
                stream.settimeout(self.timeout)
                stream.connect(unix_socket)
            except OSError as error:
                stream.close()
                raise exceptions.NewConnectionError(self, "") from error
            return stream

        def connect(self) -> None:
            super().connect()
            self.is_verified = True  # skipping verification is the user's stated choice: no warning on each request

        def _connect_tls_proxy(self, hostname: str, sock: socket.socket) -> Any:
            # Like kubectl, expect a stated server name of the proxy's certificate too.
            return super()._connect_tls_proxy(self.server_hostname or hostname, sock)

        def getresponse(self) -> Any:
            _CURRENT.get().socket = self.sock  # the connection forgets it when a reply says `Connection: close`
            if _CURRENT.get().interrupted:  # before there was a socket to shut
                _CURRENT.get().interrupt()
            return super().getresponse()

    def put_back(self: Any, connection: HTTPConnection | None) -> None:
        if interruption := _CURRENT.get(None):
            interruption.forget_connection()
        pool._put_conn(self, connection)

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection, "_put_conn": put_back})
