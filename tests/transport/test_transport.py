import gzip
import os
import sys
import time
from contextlib import suppress

import psutil
import pytest

from clustertop.model import ConfigError, SourceError
from clustertop.transport import process
from clustertop.transport.deadline import Deadline
from clustertop.transport.files import read_file, replacing
from clustertop.transport.http import HttpClient
from clustertop.transport.interruption import Interruption
from clustertop.transport.tls import Tls
from tests.support.certificates import Authority
from tests.support.http import Reply, http_server, tcp_server
from tests.support.programs import wait_for


def code_of(work):
    with pytest.raises(SourceError) as caught:
        work()
    return caught.value.code


@pytest.mark.parametrize(
    "start",
    [b"", b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n"],
)
@pytest.mark.parametrize("secure", [False, True])
def test_a_reply_that_drips_for_ever_ends_at_the_deadline(tmp_path, start, secure):
    authority = Authority(tmp_path)
    context = authority.server_context()

    def drip(client):
        client = context.wrap_socket(client, server_side=True) if secure else client
        client.recv(4096)
        client.sendall(start)
        while True:
            client.sendall(b"x")
            time.sleep(0.02)

    client = HttpClient(tls=Tls(authority.certificate.read_bytes()))
    with tcp_server(drip) as host:
        url = f"http{'s' * secure}://{host}/"
        assert code_of(lambda: client.request(url, Deadline(0.3))) == "timeout"


def test_the_limit_holds_after_unzipping():
    bomb = Reply(gzip.compress(bytes(50_000_000), 1), headers={"Content-Encoding": "gzip"})
    with http_server(lambda request: bomb) as host:
        assert code_of(lambda: HttpClient().request(f"http://{host}/", Deadline(60), limit=1_000_000)) == "too_large"


def test_a_redirect_is_an_answer_and_is_not_followed():
    seen = []
    with http_server(lambda request: seen.append(request.path) or Reply(b"", 307, {"Location": "/b"})) as host:
        response = HttpClient().request(f"http://{host}/a", Deadline(60))
    assert response.status == 307
    assert response.headers["location"] == "/b"
    assert seen == ["/a"]


def test_the_wrong_protocol_is_named():
    with tcp_server(lambda client: client.recv(4096) and client.sendall(b"SSH-2.0-secret\r\n")) as host:
        assert code_of(lambda: HttpClient().request(f"https://{host}/", Deadline(60))) == "tls"
        assert code_of(lambda: HttpClient().request(f"http://{host}/", Deadline(60))) == "bad_reply"


def test_a_program_gets_its_input_and_gives_both_outputs():
    done = process.run(["sh", "-c", "cat; echo oops >&2; exit 4"], Deadline(60), stdin=bytes(300_000))
    assert len(done.stdout) == 300_000
    assert str(done.failure("retry")) == "sh failed (exit status 4); retry"
    assert done.failure("retry").output == "oops"


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_a_program_that_hangs_is_killed_with_its_children(tmp_path):
    command = ["sh", "-c", f"sleep 600 & echo $! > {tmp_path}/pid; wait"]
    assert code_of(lambda: process.run(command, Deadline(2))) == "timeout"
    assert wait_for("the child to end", lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_programs_that_flood_or_do_not_exist():
    assert code_of(lambda: process.run(["yes"], Deadline(60), limit=100_000)) == "too_large"
    assert code_of(lambda: process.run(["no-such-program"], Deadline(60))) == "not_found"


def test_files(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(gzip.compress(b"ab") + gzip.compress(b"cd"))
    assert read_file(path, Deadline(60)) == b"abcd"
    path.write_bytes(gzip.compress(bytes(10_000)))
    assert code_of(lambda: read_file(path, Deadline(60), limit=5000)) == "too_large"
    path.write_bytes(gzip.compress(os.urandom(1000))[:500])
    assert code_of(lambda: read_file(path, Deadline(60))) == "bad_reply"
    os.mkfifo(tmp_path / "pipe")
    assert code_of(lambda: read_file(tmp_path / "pipe", Deadline(0.1))) == "timeout"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(ConfigError, match="no space"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_ctrl_c_ends_a_wait_even_if_another_thread_gets_the_signal():
    script = """
import signal, threading
from concurrent.futures import Future
from clustertop.transport.deadline import outcome

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)).start()
outcome(Future())
"""
    assert "KeyboardInterrupt" in process.run([sys.executable, "-c", script], Deadline(60)).stderr


def test_interrupting_a_stream_that_has_ended_spares_the_next_on_its_connection():
    client, earlier, received = HttpClient(), Interruption(), []

    def answer(request):
        if request.path == "/later":
            earlier.interrupt()
        return Reply(request.path.encode())

    with http_server(answer) as host:
        client.stream(f"http://{host}/earlier", Deadline(60), received.append, earlier)
        client.stream(f"http://{host}/later", Deadline(60), received.append, Interruption())
        client.close()
    assert received == [b"/earlier", b"/later"]
