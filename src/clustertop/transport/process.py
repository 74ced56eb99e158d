"""Running a program: no shell, a deadline, a size limit, and nothing left behind."""

import atexit
import fcntl
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from clustertop.model import ErrorCode, SourceError
from clustertop.privacy.secrets import without_secrets, without_set_secrets
from clustertop.text import one_line
from clustertop.transport.deadline import Deadline
from clustertop.transport.limits import CHUNK_BYTES, MAX_REPLY_BYTES, Intake

_STDERR_KEPT = 16_384
_POLL_SECONDS = 0.1
_SECONDS_AFTER_END_MARK = 0.25
_running: set[subprocess.Popen[bytes]] = set()
_starting = threading.Lock()
_exiting = threading.Event()

terminal_is_free = threading.Event()
"""Set by a front end that can spare its terminal for a login prompt. A library call or a full-screen view cannot."""


@dataclass(frozen=True)
class Finished:
    program: str
    status: int
    stdout: bytes = field(repr=False)
    stderr: str = field(repr=False)

    def failure(self, advice: str, secrets: Sequence[str] = (), code: ErrorCode = "command_failed") -> SourceError:
        what = f"{self.program} failed (exit status {self.status})"
        return SourceError(code, what, advice, output=self.complaint(secrets))

    def complaint(self, secrets: Sequence[str] = ()) -> str | None:
        """The last lines of stderr, without the secrets that we know or can recognise."""
        last_lines = without_secrets(" ".join(self.stderr.strip().splitlines()[-2:]), *secrets)
        return one_line(without_set_secrets(last_lines)) or None


def not_found(program: str) -> SourceError:
    return SourceError("not_found", f"{program} was not found", "install it, or add it to PATH")


def has_terminal() -> bool:
    return terminal_is_free.is_set() and os.isatty(0) and os.isatty(2)


def is_prompting() -> bool:
    """Whether a program may be using the terminal, so that we must not draw on it."""
    return any(process.stderr is None for process in list(_running))


def run(
    command: Sequence[str],
    deadline: Deadline,
    *,
    name: str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    interactive: bool = False,
    limit: int = MAX_REPLY_BYTES,
    end_mark: bytes | None = None,
    on_output: Callable[[bytes], None] | None = None,
) -> Finished:
    """Any exit status is an answer. Only an `interactive` program can reach the terminal, so no other can prompt.

    `name` is what errors call the program. A program that lingers after it has printed `end_mark` is killed, and what
    it printed is its answer. `on_output` is given each piece of stdout as it arrives.
    """
    program = name or PurePath(command[0]).name
    deadline.check(program)
    try:
        with _starting:
            if _exiting.is_set():  # a reader whose program we have just killed goes on to its next
                raise SourceError("command_failed", f"{program} was not run, because clustertop is ending", "try again")
            process = subprocess.Popen(
                command,
                env=env,
                stdin=None if interactive else subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if interactive else subprocess.PIPE,
                start_new_session=not interactive,
            )
            _running.add(process)
    except FileNotFoundError:
        raise not_found(command[0]) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SourceError("command_failed", f"{command[0]} cannot be run ({cause})", "check the file") from None
    try:
        with process, Intake(limit, f"the output of {program}") as intake:
            try:
                stderr = _communicate(process, program, stdin, deadline, intake, end_mark, on_output)
                status = process.wait(deadline.check(program))
            except BaseException:
                _kill(process)
                raise
            stdout = intake.content
    except subprocess.TimeoutExpired:
        raise deadline.error(program) from None
    finally:
        _running.discard(process)
    return Finished(program, status, stdout, stderr.decode(errors="replace"))


class _EndWatch:
    """Looks for a mark in output that arrives in pieces, and then gives the program a moment to end by itself."""

    def __init__(self, mark: bytes | None) -> None:
        self._mark = mark
        self._recent = b""
        self._seen_at: float | None = None

    def see(self, chunk: bytes) -> None:
        if self._mark and self._seen_at is None:
            self._recent = self._recent[-len(self._mark) :] + chunk
            if self._mark in self._recent:
                self._seen_at = time.monotonic()

    @property
    def is_overdue(self) -> bool:
        return self._seen_at is not None and time.monotonic() - self._seen_at > _SECONDS_AFTER_END_MARK


def _communicate(
    process: subprocess.Popen[bytes],
    program: str,
    stdin: bytes,
    deadline: Deadline,
    stdout: Intake,
    end_mark: bytes | None,
    on_output: Callable[[bytes], None] | None,
) -> bytes:
    """Feeds the program and collects its output until it ends. Returns the end of its stderr."""
    stderr, unsent = bytearray(), memoryview(stdin)
    end_watch = _EndWatch(end_mark)
    with selectors.DefaultSelector() as selector:
        for pipe, take in (process.stdout, stdout.add), (process.stderr, stderr.extend):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, take)
        if on_output and process.stdout is not None:
            _widen(process.stdout.fileno())
        if process.stdin is not None:
            os.set_blocking(process.stdin.fileno(), False)
            selector.register(process.stdin, selectors.EVENT_WRITE)
        while selector.get_map():
            if end_watch.is_overdue:
                _kill(process)
                break
            ended = process.poll() is not None
            ready = selector.select(0 if ended else min(_POLL_SECONDS, deadline.check(program)))
            if ended and not (ready and deadline.check(program)):
                break  # a daemon that it started, such as ssh's shared connection, may hold the pipes open
            for entry, _ in ready:
                if process.stdin is not None and entry.fileobj is process.stdin:
                    if not (unsent := _send(entry.fd, unsent)):
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(entry.fd, CHUNK_BYTES):
                    entry.data(chunk)
                    if entry.fileobj is process.stdout:
                        end_watch.see(chunk)
                        if on_output:
                            on_output(chunk)
                else:
                    selector.unregister(entry.fileobj)
            del stderr[:-_STDERR_KEPT]
    return bytes(stderr)


def _widen(pipe: int) -> None:
    """Lets a program print on while we work on what it has printed."""
    with suppress(AttributeError, OSError):  # Only Linux can, and only up to a quota for each user.
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)


def _send(descriptor: int, data: memoryview) -> memoryview:
    try:
        return data[os.write(descriptor, data) :]
    except BrokenPipeError:
        return data[:0]


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)  # its own group, unless it is interactive
    process.kill()


@atexit.register
def _kill_all() -> None:
    """Ctrl-C does not reach a program in its own session."""
    with _starting:
        _exiting.set()
    for process in list(_running):
        _kill(process)
