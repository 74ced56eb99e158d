"""Runs commands on another host through the user's own `ssh`, all over one connection.

The remote login shell may be any shell and may print anything. So it is given only words that mean the same to all of
them, `/bin/sh` does the work, and each answer comes back between marks that no banner can contain.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from clustertop.model import ConfigError, SourceError, Viewer
from clustertop.text import one_line
from clustertop.transport import ssh_causes, ssh_client
from clustertop.transport.deadline import Deadline
from clustertop.transport.process import Finished
from clustertop.transport.runner import NOT_FOUND, Batch, Command, Reply, Runner

# ssh pastes both names into the user's ProxyCommand, so neither may mean anything to a shell.
_HOST = re.compile(r"\w[\w.+-]{0,254}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]{1,45}(?:%\w+)?", re.ASCII)
_USER = re.compile(r"\w[\w.@+-]{0,254}")
_SCRIPT_RAN = 93
_STDERR_KEPT = 16_384
# Inside single quotes, csh still acts on ! and line ends, and fish on backslashes. % is printf's.
_NOT_LITERAL = re.compile(rb"[^ -~]|['\\!%]")

# Every shell takes -l with commands on stdin; csh refuses it with -c. A profile may end the shell or swallow stdin,
# and then the script runs without it.
_LOG_IN = f"""\
CLUSTERTOP_PATH=$PATH; export CLUSTERTOP_PATH CLUSTERTOP_SCRIPT
echo 'exec /bin/sh -c '\\''eval "$(printf "$CLUSTERTOP_SCRIPT")"'\\' | "${{SHELL:-/bin/sh}}" -l
[ $? = {_SCRIPT_RAN} ] || (eval "$(printf "$CLUSTERTOP_SCRIPT")")
exit 0"""
# /etc/profile may drop what the shell's other start-up files put on the PATH.
_PRELUDE = """\
PATH=$PATH${CLUSTERTOP_PATH:+:$CLUSTERTOP_PATH}; export PATH; unset CLUSTERTOP_PATH CLUSTERTOP_SCRIPT
given_up=
mark() { printf '\\n%s:%s\\n' "$nonce" "$1"; }
step() {
  mark out
  [ "$given_up" ] || { said=$( (eval "$1") 2>&1 >&3 3>&- </dev/null ); code=$?; } 3>&1
  mark "$code"; printf %s "$said"
}"""


@dataclass(frozen=True)
class Target:
    """What is left out here comes from the user's ssh config, so `host` may be an alias."""

    host: str
    user: str | None = None
    port: int | None = None
    config_file: str | None = None

    def __post_init__(self) -> None:
        if not _HOST.fullmatch(self.host):
            raise ConfigError(f"{one_line(self.host, 60)!r} is not a host name; give a name, an ssh alias or an IP")
        if self.user is not None and not _USER.fullmatch(self.user):
            raise ConfigError(f"{one_line(self.user, 60)!r} is not a plain user name; set User in your ssh config")
        if self.port is not None and not 0 < self.port < 65_536:
            raise ConfigError(f"{self.port} is not a port; give a number from 1 to 65535")

    def command(self, *words: str, flags: Sequence[str] = ()) -> str:
        """What the user would type to run `words` there, or to log in."""
        remote = [shlex.join(words)] if words else []
        return shlex.join(["ssh", *flags, *self.flags, self.host, *remote])

    @property
    def flags(self) -> list[str]:
        """The arguments that tell ssh the config file, the user and the port."""
        given = {"-F": self.config_file, "-l": self.user, "-p": self.port}
        return [word for flag, value in given.items() if value for word in (flag, str(value))]


class _Answer(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class SshRunner(Runner):
    """Runs the commands one after another, in the user's login environment on the target."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.host = target.host
        self.login_command = target.command()

    def run(self, batch: Batch, deadline: Deadline) -> Reply:
        target = self._target
        nonce = os.urandom(16).hex()  # `secrets` would make discovery wait for OpenSSL
        arguments = [*target.flags, "--", target.host, _for_any_shell(_script(nonce, batch))]
        try:
            # A background program that the profile started can hold the connection open after the script has ended.
            done = ssh_client.run(arguments, deadline, batch.limit, end_mark=f"\n{nonce}:end\n".encode())
        except SourceError as error:
            if error.code == "timeout":
                raise deadline.error(f"{target.host} (over ssh)") from None
            raise
        answers = _answers(done.stdout, nonce)
        if answers is None or len(answers) != len(batch.commands) + 1:
            raise _failure(target, done, started=f"{nonce}:".encode() in done.stdout)
        identity, *others = answers
        results = [partial(self._result, *pair) for pair in zip(batch.commands, others, strict=True)]
        return Reply(_viewer(identity.stdout.decode(errors="replace")), results)

    def _result(self, command: Command, answer: _Answer) -> Finished:
        if answer.status == NOT_FOUND:
            advice = "add it to PATH in your login profile there, or choose a host that has it"
            raise SourceError("not_found", f"{command.program} was not found on {self.host}", advice)
        return Finished(f"{command.program} on {self.host}", answer.status, answer.stdout, answer.stderr)


def _shell_line(command: Command) -> str:
    line = command.script or shlex.join(["exec", command.program, *command.arguments])
    return f"printf %s {shlex.quote(command.stdin)} | (\n{line}\n)" if command.stdin else line


def _script(nonce: str, batch: Batch) -> str:
    changes = [
        shlex.join(["unset", name] if value is None else ["export", f"{name}={value}"])
        for name, value in batch.env.items()
    ]
    changes += [f"PATH=$PATH:{shlex.quote(folder)}" for folder in batch.extra_path]
    steps = [shlex.join(["step", line]) for line in ["LC_ALL=C id", *map(_shell_line, batch.commands)]]
    if batch.give_up_on:
        patterns = "|".join(f"*{shlex.quote(text)}*" for text in batch.give_up_on)
        steps.insert(2, f'[ "$code" = 0 ] || case $said in {patterns}) given_up=1 ;; esac')
    body = "\n".join([f"nonce={nonce}", _PRELUDE, *changes, "mark begin", *steps, "mark end", f"exit {_SCRIPT_RAN}"])
    return f"CLUSTERTOP_SCRIPT='{_escaped(body)}'\n{_LOG_IN}"


def _for_any_shell(script: str) -> str:
    """Passes the script as an argument, because a start-up file may read stdin."""
    return f"""exec /bin/sh -c 'eval "$(printf "$1")"' clustertop '{_escaped(script)}'"""


def _escaped(script: str) -> str:
    """Returns one line of ASCII that printf turns back. fish re-encodes anything else, even in a variable."""
    return _NOT_LITERAL.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(script)).decode()


def _answers(output: bytes, nonce: str) -> list[_Answer] | None:
    """Returns each step's answer, or `None` if the script did not run to its end."""
    parts = re.split(rb"\n%b:(\w+)\n" % nonce.encode(), output)
    marks, texts = parts[1::2], parts[2::2]
    if marks[-1:] != [b"end"] or b"begin" not in marks:
        return None
    first = len(marks) - marks[::-1].index(b"begin")
    return [
        _Answer(int(marks[step + 1]), texts[step], texts[step + 1][-_STDERR_KEPT:].decode(errors="replace"))
        for step in range(first, len(marks) - 1, 2)
    ]


def _viewer(output: str) -> Viewer:
    """Reads the output of plain `id`, because `id -Gn` cannot tell `domain users` from two groups."""
    user = re.match(r"uid=\d+\((.*?)\) gid=", output)
    groups = re.findall(r"(?:\bgid=|groups=|,)\d+\((.*?)\)(?=,\d| \w+=|$)", output)
    return Viewer(user=user[1] if user else None, groups=tuple(dict.fromkeys(groups)) or None)


def _failure(target: Target, done: Finished, *, started: bool) -> SourceError:
    if started:
        return SourceError("bad_reply", f"the answer from {target.host} was cut off", "check the connection, and retry")
    cause, output = ssh_causes.diagnose(done)
    advice = cause.advice.format(ssh=target.command(), ssh_shared=target.command(flags=["-fN"]))
    if done.status == ssh_causes.SSH_FAILED:
        what = f"ssh to {target.host} failed"
    else:
        what = f"{target.host} did not run our commands"
    return SourceError(cause.code, f"{what} ({cause.phrase})", advice, output=output)
