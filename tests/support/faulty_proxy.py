"""A proxy on loopback that can drop its connections, or leave them open and pass nothing."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests.support.http import tcp_server
from tests.support.programs import readable


class FaultyProxy:
    def __init__(self, port):
        self._port, self._clients, self._silenced = port, set(), set()
        self._is_silent, self._closed = False, threading.Event()
        self.host = None

    @property
    def connections(self):
        return len(self._clients)

    def drop(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def silence(self):
        """As when a firewall forgets them, the connections of this time stay silent for good."""
        self._is_silent = True
        self._silenced |= set(self._clients)
        try:
            yield
        finally:
            self._is_silent = False

    def _talk(self, client):
        self._clients.add(client)
        if self._is_silent:
            self._silenced.add(client)
        try:
            with socket.create_connection(("127.0.0.1", self._port)) as server:
                self._relay(client, server)
        finally:
            self._clients.discard(client)

    def _relay(self, client, server):
        while not self._closed.is_set():
            for ready in readable([client] if client in self._silenced else [client, server], 1):
                data = ready.recv(65536)
                if client not in self._silenced and data:
                    (server if ready is client else client).sendall(data)
                elif not data and (ready is client or client not in self._silenced):
                    return


@contextmanager
def faulty_proxy(port):
    proxy = FaultyProxy(port)
    with tcp_server(proxy._talk) as proxy.host:
        try:
            yield proxy
        finally:
            proxy._closed.set()
