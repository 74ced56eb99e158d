"""Past jobs from sacct, here or on a login node."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

from clustertop.model import ErrorCode, SourceError, Viewer
from clustertop.model.units import now
from clustertop.sources.base import Attempt
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.client import tokens
from clustertop.sources.slurm.client.live_accounting import NO_DATABASE, Database, LiveAccounting, Rows
from clustertop.sources.slurm.wire import sacct_text
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.transport.deadline import Deadline
from clustertop.transport.process import Finished
from clustertop.transport.runner import ANY_FAILURE, Batch, Command, Runner

# Command lines, folders and comments are never asked for.
COLUMNS = (
    "JobID,JobName,User,Account,Partition,QOS,Reservation,State,ExitCode,Submit,Eligible,Start,End,ElapsedRaw,"
    "Suspended,TimelimitRaw,NNodes,NodeList,ReqTRES,AllocTRES,TotalCPU,NTasks,MaxRSS,TRESUsageInTot"
)
# --duplicates lists every run of a requeued job, --local leaves out a federation's other clusters, and --noconvert
# keeps sizes exact.
_OPTIONS = "--allusers", "--duplicates", "--local", "--noconvert", "--parsable2", f"--format={COLUMNS}"
_ENV = {"SLURM_TIME_FORMAT": "%s", "SACCT_FEDERATION": None}
_DESCRIBING = (
    Command("sacctmgr", ("-n", "-P", "show", "tres", "format=Type,Name")),
    Command("sacctmgr", ("show", "config")),
)
_DISABLED = re.compile("accounting storage is disabled|not running a supported accounting_storage|not a supported")
_CAUSES: tuple[tuple[str, ErrorCode, str], ...] = (
    ("timed out", "timeout", "slurmdbd is overloaded, so try again later"),
    ("Query result exceeds|exceeds maximum|too wide", "too_large", "the site limits what one query may return"),
    ("[Mm]unge|authenticat", "unauthorized", "check that munged runs, and that SLURM_JWT has not expired"),
    ("persistent connection|talking to the database", "unreachable", "slurmdbd is down or out of reach"),
    ("configuration|slurm.conf", "config", "set SLURM_CONF, or use slurm+ssh:// with a login node"),
)


class Sacct(LiveAccounting):
    origin = "sacct"

    def __init__(
        self,
        read_controller: Callable[[Attempt], wire.Records],
        runner: Runner,
        environment: Callable[[], Mapping[str, str | None]],
    ) -> None:
        super().__init__(read_controller)
        self._runner, self._environment = runner, environment

    def describe(self, deadline: Deadline) -> Database:
        reply = self._runner.run(Batch(_DESCRIBING, env=self._environment(), give_up_on=ANY_FAILURE), deadline)
        try:
            counted, config = (_output(result()) for result in reply.results)
        except SourceError as error:
            if error.failure.code != "not_found" or error.advice == NO_DATABASE:
                raise
            return Database(shows_all_users=None, counts_gpus=True)  # Some sites install sacct without sacctmgr.
        # The last of the two is slurmdbd's own setting, which is the one that sacct obeys.
        private = re.findall(r"(?m)^PrivateData *= *(.*)$", config)
        shows_all_users = "jobs" not in private[-1] if private else None
        if not shows_all_users and self._is_privileged(self._user(reply.viewer), deadline):
            shows_all_users = True
        return Database(shows_all_users, counts_gpus=bool(re.search(r"(?m)^gres\|gpu\b(?!mem|util)", counted)))

    def _user(self, viewer: Viewer) -> str | None:
        return (viewer if self._runner.host else tokens.holder(viewer)).user

    def _is_privileged(self, user: str | None, deadline: Deadline) -> bool:
        if user in ("root", None):
            return user == "root"
        command = Command("sacctmgr", ("-n", "-P", "show", "user", f"name={user}", "format=AdminLevel"))
        (result,) = self._runner.run(Batch([command], env=self._environment()), deadline).results
        return result().stdout.strip() in (b"Operator", b"Administrator")

    def rows_between(self, since: str, until: str, deadline: Deadline) -> Rows:
        return self._rows((f"--starttime={since}", f"--endtime={until}"), deadline)

    def rows_of(self, job: str, deadline: Deadline) -> Rows:
        return self._rows((f"--jobs={job}", "--allocations"), deadline)

    def _rows(self, selection: Sequence[str], deadline: Deadline) -> Rows:
        delimiter = f"~{os.urandom(4).hex()}~"  # No job's name can imitate a field or a line with it.
        command = Command("sacct", (*_OPTIONS, f"--delimiter={delimiter}", *selection))
        (result,) = self._runner.run(Batch([command], env={**self._environment(), **_ENV}), deadline).results
        output = _output(result())
        if (start := output.find(f"JobID{delimiter}")) < 0:
            raise SourceError("bad_reply", "sacct printed no list", "check that it is Slurm's own sacct")
        return sacct_text.read_rows(output[start:], Clock(now()), delimiter)


def _output(done: Finished) -> str:
    """sacct can exit with 0 and an empty list after its query has failed, and then only stderr tells."""
    output = done.stdout.decode(errors="replace")
    said = done.stderr + (output[-300:] if done.status else "")
    if _DISABLED.search(said):
        raise SourceError("not_found", "this Slurm keeps no accounting of past jobs", NO_DATABASE, reached=True)
    cause = next(((code, advice) for pattern, code, advice in _CAUSES if re.search(pattern, said)), None)
    if done.status or (cause and "error" in said) or "slurmdbd: " in said:
        code, advice = cause or ("command_failed", "check that `sacct` works")
        raise done.failure(advice, code=code)
    return output
