"""Ctrl-C in every command, while it waits for something that never answers."""

import signal
import socket
import subprocess
import threading

import pytest

from clustertop.cli.main import commands
from tests.support.broken_servers import broken, programs_left, silent
from tests.support.cli import PROGRAM
from tests.support.http import tcp_server
from tests.support.programs import free_port, wait_for

pytestmark = pytest.mark.usefixtures("pbs_home")

READERS = [
    "", "nodes", "nodes --watch 5", "jobs", "queues", "usage", "fit --gpu 1", "fit --gpu 1 --wait", "why 1", "idle",
    "top", "top node", "top job", "snapshot", "capture -o saved.tgz", "doctor", "pbs nodes", "limits",
    "wait 1", "when 1", "me",
    "record", "record --once", "history", "events", "report",
]  # fmt: skip
OTHERS = "clusters", "serve", "collector", "mesos-exporter", "mcp"


def interrupt(words, folder, waiting, number=signal.SIGINT):
    """Signals a waiting command, and returns its exit status. Its own deadlines are far longer than we wait."""
    with subprocess.Popen([PROGRAM, *words], cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            wait_for("it to wait", lambda: waiting() or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            process.send_signal(number)
            status = process.wait(30)
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    return status


def interrupt_reading(line, pbs_home, folder, number=signal.SIGINT):
    with broken("pbs+ssh", "silent", pbs_home) as address:
        words = [*line.split(), *([] if "clusters" in line else ["--from"]), f"{address}?timeout=600"]
        status = interrupt(words, folder, lambda: len(programs_left(pbs_home)) == 2, number)
    wait_for("ssh to end", lambda: not programs_left(pbs_home), 20)
    assert list(folder.iterdir()) == []
    return status


def test_no_command_is_left_out():
    assert {line.split()[0] for line in READERS if line} | {*OTHERS, "completion", "man"} == set(commands())


@pytest.mark.parametrize("line", [*READERS, "clusters add hpc"])
def test_a_reading_command(pbs_home, tmp_path, line):
    assert interrupt_reading(line, pbs_home, tmp_path) == 130


def test_serve(pbs_home, tmp_path):
    assert interrupt_reading(f"serve --listen 127.0.0.1:{free_port()}", pbs_home, tmp_path) in (0, 130)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_being_ended_takes_the_programs_along(pbs_home, tmp_path, number):
    assert interrupt_reading("capture -o saved.tgz", pbs_home, tmp_path, number) == 128 + number


@pytest.mark.parametrize(
    "line",
    [
        "collector --broker amqp://HOST --from demo:?clusters=1&jointcloud_id=1",
        "collector ask 1 --broker amqp://HOST --timeout 600",
        "idle --from demo:?clusters=1&prometheus=http://HOST&timeout=600",
    ],
)
def test_waiting_for_another_server(tmp_path, line):
    reached = threading.Event()
    with tcp_server(lambda link: reached.set() or silent(link)) as host:
        assert interrupt(line.replace("HOST", host).split(), tmp_path, reached.is_set) in (0, 130)


def test_the_exporter_in_the_middle_of_a_scrape(tmp_path):
    reached, port, links = threading.Event(), free_port(), []

    def scraping():
        if not links:
            links.append(socket.create_connection(("127.0.0.1", port)))
            links[0].sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return reached.is_set()

    with tcp_server(lambda link: reached.set() or silent(link)) as host:
        words = ["mesos-exporter", "-master", f"http://{host}", "-addr", f"127.0.0.1:{port}", "-timeout", "600s"]
        assert interrupt(words, tmp_path, scraping) in (0, 130)
    links[0].close()
