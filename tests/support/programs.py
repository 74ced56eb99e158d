"""Finding and running real servers, on loopback."""

import os
import selectors
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.future import skip_under_later_clock

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
TOOLS = ROOT / ".tools/bin"


def require(program, how_to_install):
    """Returns a program's path, or skips the test if it is not installed."""
    skip_under_later_clock()
    path = shutil.which(program, path=os.pathsep.join([str(TOOLS), os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        pytest.skip(f"needs {program}: {how_to_install}")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def readable(streams, seconds):
    """Those of the streams that have something to read. Unlike `select`, it takes descriptors of any number."""
    with selectors.PollSelector() as selector:
        for stream in streams:
            selector.register(stream, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(seconds)]


def wait_for(what, probe, seconds=60):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with suppress(OSError):
            if result := probe():
                return result
        time.sleep(0.05)
    raise TimeoutError(f"waited {seconds} s for {what}")


@contextmanager
def running(command, log, **options):
    """Starts a program in its own process group, and kills that group afterwards."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def write_program(path, script):
    """Writes a shell script that stands in for a program."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
