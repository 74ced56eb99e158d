"""The site's own `pbsnodes` and `qstat`, here or over SSH, for when we cannot speak to the server ourselves."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

from clustertop.model import SourceError, Viewer
from clustertop.model.text import one_line
from clustertop.model.units import now
from clustertop.pbs.settings import openpbs_settings
from clustertop.sources.document import Document
from clustertop.sources.pbs import saved
from clustertop.sources.pbs.wire.output import Kind, Output
from clustertop.transport import process, ssh
from clustertop.transport.deadline import Deadline

# Times are printed without a zone, and two of Torque's variables hide jobs.
_ENVIRONMENT = {"TZ": "UTC", "PBS_QSTAT_EXECONLY": None, "PBS_QSTAT_NO_COMPLETE": None}


@dataclass(frozen=True)
class Question:
    kind: Kind
    name: str | None = None
    finished: bool = False

    @property
    def program(self) -> str:
        return "pbsnodes" if self.kind == "nodes" else "qstat"

    def script(self, server: str | None) -> str:
        """The families' flags differ, and -x even means two things. Both job forms used here escape newlines."""
        if self.kind == "server":
            return shlex.join(["qstat", "-Bf", *([server] if server else [])])
        place = [word] if (word := (self.name or "") + (f"@{server}" if server else "")) else []
        if self.kind == "queues":
            return shlex.join(["qstat", "-Qf", *place])
        if self.kind == "nodes":
            start = ["pbsnodes", *(["-s", server] if server else [])]
            torque = shlex.join([*start, self.name or "-a"])
            openpbs = shlex.join([*start, *(["-v", self.name] if self.name else ["-av"])])
        else:
            torque = shlex.join(["qstat", "-x", "-t", *place])
            openpbs = shlex.join(["qstat", "-f", "-w", "-t", *place])
            if self.finished:  # refused where the server keeps no history
                openpbs = f"{shlex.join(['qstat', '-f', '-w', '-t', '-x', *place])} 2>/dev/null || {openpbs}"
        return f"case $(qstat --version 2>&1) in *pbs_version*) {openpbs};; *) {torque};; esac"


Answers = list[Output | SourceError]


def ask_here(questions: Sequence[Question], server: str | None, deadline: Deadline) -> Answers:
    """Raises if the first question fails, since the others would only fail in the same way."""
    env = {name: value for name, value in (dict(os.environ) | _ENVIRONMENT).items() if value is not None}
    if home := openpbs_settings().get("PBS_EXEC"):
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{home}/bin"
    answers: Answers = []
    for question in questions:
        try:
            done = process.run(["/bin/sh", "-c", question.script(server)], deadline, env=env)
            if done.status == ssh.NOT_FOUND:
                raise SourceError("not_found", f"{question.program} was not found; add it to PATH")
            answers.append(_read(question, done, question.program))
        except SourceError as error:
            failure = deadline.error(question.program) if error.code == "timeout" else error
            if not answers:
                raise failure from None
            answers.append(failure)
    return answers


def ask_there(questions: Sequence[Question], target: ssh.Target, deadline: Deadline) -> tuple[Answers, Viewer]:
    """As `ask_here`, over one connection."""
    scripts = [question.script(None) for question in questions]
    reply = ssh.run(target, scripts, deadline, env=_ENVIRONMENT, give_up_on=[""])  # on any failure of the first
    answers: Answers = []
    for question, done in zip(questions, reply.results, strict=True):
        try:
            if done.status == ssh.NOT_FOUND:
                raise target.not_found(question.program)
            answers.append(_read(question, done, f"{question.program} on {target.host}"))
        except SourceError as error:
            if not answers:
                raise
            answers.append(error)
    return answers, Viewer(user=reply.user, groups=reply.groups)


class NoSuchObjectError(SourceError):
    """The answer is no, which is not a failure of the cluster."""


def _read(question: Question, done: process.Finished, program: str) -> Output:
    kind, said = question.kind, done.stderr.lower()
    if done.status:
        if kind == "nodes" and "no node list" in said and not question.name:
            return Output({kind: []})
        if question.name and ("unknown" in said or "has finished" in said):
            raise NoSuchObjectError("not_found", f"{program} answered: {one_line(done.stderr)}; check the name")
        failed = process.Finished(program, done.status, b"", done.stderr)
        raise failed.failure("check that the server is up, and that the command works for you")
    document = Document.of(f"the output of {program}", done.stdout, now())
    if not document.head and kind in ("queues", "jobs"):
        return Output({kind: []})
    output = saved.parse(document, UTC) if saved.recognises(document) else Output()
    if kind not in output.records or (kind == "server" and not output.records[kind]):
        raise SourceError("bad_reply", f"{program} did not list the {kind}; check that it is Torque's or OpenPBS's")
    return Output({kind: output.records[kind]}, output.flavor, brief=output.brief, cut=output.cut)
