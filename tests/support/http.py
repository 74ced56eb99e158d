"""Loopback servers that answer as a test tells them to."""

import json
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.support.programs import readable


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes
    certificate: dict | None = None
    """The client's, as `ssl` decodes it."""


@dataclass
class Reply:
    """A body that is not bytes is sent as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Break:
    """In place of a Reply: the server sends these bytes, and then resets or closes the connection."""

    sent: bytes = b""
    reset: bool = False


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, request, client_address):
        pass  # clients that give up are part of the tests


@contextmanager
def _serving(handler, tls=None):
    with _Server(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def http_server(answer, tls=None):
    """Serves `answer(Request) -> Reply` and yields `host:port`. `tls` is a server-side SSLContext."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            peer = self.connection.getpeercert() if tls else None
            reply = answer(Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, sent, peer))
            if isinstance(reply, Break):
                self.close_connection = True
                self.wfile.write(reply.sent)
                if reply.reset:
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    self.connection.close()
                return
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            headers = {"Content-Type": "application/json", "Content-Length": str(len(body))} | reply.headers
            self.close_connection = int(headers["Content-Length"]) != len(body)
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *args):
            pass

    return _serving(Handler, tls)


def tcp_server(talk, tls=None):
    """Calls `talk(socket)` for each connection and yields `host:port`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            talk(self.request)

    return _serving(Handler, tls)


def relay(client, host):
    """Passes bytes between a socket and `host:port`, as a proxy does, until one side closes."""
    name, _, port = host.partition(":")
    with socket.create_connection((name, int(port))) as server:
        while True:
            decrypted = isinstance(client, ssl.SSLSocket) and client.pending()
            ready = [client] if decrypted else readable([client, server], 10)
            if not ready or not (data := ready[0].recv(65536)):
                return
            (server if ready[0] is client else client).sendall(data)
