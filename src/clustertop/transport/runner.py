"""Runs a source's commands, so that the source need not know on which host.

`LocalRunner` runs them on this machine, and `ssh.SshRunner` on another, over one connection.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial

from msgspec import Struct

from clustertop.model import SourceError, Viewer
from clustertop.transport import process
from clustertop.transport.deadline import Deadline, in_background
from clustertop.transport.identity import local_viewer
from clustertop.transport.limits import MAX_REPLY_BYTES
from clustertop.transport.process import Finished

NOT_FOUND = 127
"""The status with which a shell says that a program is not on the PATH."""
ANY_FAILURE = ("",)
"""The value of `Batch.give_up_on` that gives up whatever the first command printed."""


class Command(Struct, frozen=True):
    program: str
    """The program to run. With a `script`, it is only the name by which errors call the command."""
    arguments: Sequence[str] = ()
    """They arrive exactly as they are given."""
    script: str | None = None
    """A POSIX shell script to run in place of the program."""
    stdin: str = ""
    on_output: Callable[[bytes], None] | None = None
    """On this machine it is given each piece of stdout as it arrives, maybe in another thread. Over SSH it is not."""


class Batch(Struct, frozen=True):
    """The commands of one read, and how to run them."""

    commands: Sequence[Command]
    env: Mapping[str, str | None] = {}
    """Changes to the user's environment on that host. `None` unsets a variable."""
    extra_path: Sequence[str] = ()
    """Folders in which to look for programs after those on the user's PATH."""
    side_by_side: bool = False
    """Whether the commands may run at the same time. Over SSH they always run in order."""
    give_up_on: Sequence[str] = ()
    """If the first command fails with one of these texts on its stderr, those that have not started get its answer."""
    limit: int = MAX_REPLY_BYTES
    """The most bytes of output: of one command here, and of all together over SSH."""


class Reply(Struct, frozen=True):
    viewer: Viewer
    """The user as whom the commands ran."""
    results: Sequence[Callable[[], Finished]]
    """For each command, a function that waits for it and returns what it printed, whatever its exit status.

    It raises a `SourceError` if the program is missing, or printed too much, or did not end in time.
    """


class Runner(ABC):
    host: str | None = None
    """The other host's name, or `None` for this machine."""
    login_command: str | None = None
    """What the user would type to log in to the other host."""

    @abstractmethod
    def run(self, batch: Batch, deadline: Deadline) -> Reply:
        """Raises a `SourceError` only if the host cannot be reached. Each command's own fate is in the reply."""


class LocalRunner(Runner):
    def run(self, batch: Batch, deadline: Deadline) -> Reply:
        environment = {name: value for name, value in {**os.environ, **batch.env}.items() if value is not None}
        if batch.extra_path:
            environment["PATH"] = os.pathsep.join([environment.get("PATH") or os.defpath, *batch.extra_path])
        runs: list[Future[Finished]] = []
        for command in batch.commands:
            work = partial(_run_here, command, environment, batch.limit, deadline)
            if batch.side_by_side:
                runs.append(in_background(work))
            elif runs and _gives_up(runs[0], batch.give_up_on):
                runs.append(runs[0])
            else:
                runs.append(_in_foreground(work))
        return Reply(local_viewer(), [run.result for run in runs])


def _run_here(command: Command, environment: Mapping[str, str], limit: int, deadline: Deadline) -> Finished:
    words = ["/bin/sh", "-c", command.script] if command.script else [command.program, *command.arguments]
    done = process.run(
        words,
        deadline,
        name=command.program,
        env=environment,
        stdin=os.fsencode(command.stdin),
        limit=limit,
        on_output=command.on_output,
    )
    if done.status == NOT_FOUND:
        raise process.not_found(command.program)
    return done


def _in_foreground(work: Callable[[], Finished]) -> Future[Finished]:
    run: Future[Finished] = Future()
    try:
        run.set_result(work())
    except SourceError as error:
        run.set_exception(error)
    return run


def _gives_up(first: Future[Finished], signs: Sequence[str]) -> bool:
    if first.exception():
        return bool(signs)
    done = first.result()
    return done.status != 0 and any(sign in done.stderr for sign in signs)
