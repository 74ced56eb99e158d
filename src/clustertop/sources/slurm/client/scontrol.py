"""Reading a cluster with three runs of scontrol, here or on a login node."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from clustertop.model import ErrorCode, SourceError
from clustertop.model.units import now
from clustertop.sources.accounting import LazyRunReader, RunReader
from clustertop.sources.base import Attempt, Options, SingleSource
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.client import private_data, survey, tokens
from clustertop.sources.slurm.client.keeping import as_failure
from clustertop.sources.slurm.wire.arriving_jobs import ArrivingJobs
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.text_jobs import read_jobs
from clustertop.transport.files import typed_path
from clustertop.transport.process import Finished
from clustertop.transport.runner import Batch, Command, Reply, Runner

if TYPE_CHECKING:
    from clustertop.sources.slurm.client.sacctmgr import AccountingReader

# -a includes hidden partitions; -d says which GPUs are in use, and what a job holds on each node.
_NODES = "-a", "-d", "show", "nodes"
# --local leaves out the jobs of sibling clusters, which FederationParameters=fed_display would add.
_JOBS = "--local", "-a", "-d", "show", "jobs"
# The small questions share a run. Only the config tells for certain whether jobs are hidden.
_QUESTIONS = "show partitions\nshow config\n"
_QUESTIONS_FOR_LIMITS = "show reservations\nshow licenses\n"
# After these complaints, each further run would wait for the controller all over again.
_NO_CONTROLLER = ("Unable to contact slurm controller", "timed out")

_UNSET = (
    *(f"SCONTROL_{word}" for word in ("ALL", "FEDERATION", "FUTURE", "LOCAL", "SIBLING")),
    "SLURM_CLUSTERS",
    "SLURM_DEBUG_FLAGS",
)
_UNSET_PREFIXES = ("SCONTROL_", "SQUEUE_", "SINFO_")
_CAUSES: tuple[tuple[str, ErrorCode, str], ...] = (
    (
        "Unable to contact slurm controller",
        "unreachable",
        "the controller is down or out of reach; try `scontrol ping`",
    ),
    ("timed out", "timeout", "the controller is overloaded, so try again later"),
    ("Access/permission denied", "forbidden", "the site's PrivateData setting hides this from you"),
    ("[Mm]unge|authenticat", "unauthorized", "check that munged runs, and that SLURM_JWT has not expired"),
    ("configuration|slurm.conf", "config", "set SLURM_CONF, or use slurm+ssh:// with a login node"),
)


class LocalOptions(Options, frozen=True):
    conf_file: str | None = None


class ScontrolSource(SingleSource):
    """`slurm:` and `slurm+ssh://`."""

    def __init__(self, runner: Runner, conf_file: str | None = None) -> None:
        self.name = runner.host or "slurm"
        self._runner, self._conf_file = runner, conf_file
        self._accounting: AccountingReader | None = None

    def read(self, attempt: Attempt) -> wire.Records:
        seal = f"~{os.urandom(6).hex()}"  # Slurm has room for 31 characters in a time
        is_here = self._runner.host is None
        env = self._environment() | {"SLURM_TIME_FORMAT": f"%s{seal}"}  # Such times need no zone.
        observed_at = now()
        wants_limits = attempt.limits.whose != "nobody"
        arrived = ArrivingJobs(Clock(observed_at), seal)
        commands = (
            Command("scontrol", _NODES),
            Command("scontrol", _JOBS, on_output=arrived.take),
            Command("scontrol", ("-a", "-o"), stdin=_QUESTIONS + (_QUESTIONS_FOR_LIMITS if wants_limits else "")),
        )
        batch = Batch(commands, env=env, side_by_side=True, give_up_on=_NO_CONTROLLER)
        reply = self._runner.run(batch, attempt.deadline)
        viewer = tokens.holder(reply.viewer) if is_here else reply.viewer
        records = wire.Records(
            observed_at=observed_at, user=viewer.user, groups=viewer.groups, ssh_command=self._runner.login_command
        )
        _read_answers(records, attempt, reply, arrived, seal)
        if wants_limits:
            self._read_limits(records, attempt, reply, env)
        return records

    def _read_limits(self, records: wire.Records, attempt: Attempt, reply: Reply, env: dict[str, str | None]) -> None:
        from clustertop.sources.slurm.client.sacctmgr import AccountingReader
        from clustertop.sources.slurm.wire import text_reservations, text_scheduling

        cluster = None
        try:
            done = reply.results[2]()
            output = re.sub(r"(?m)^scontrol: ", "", done.stdout.decode(errors="replace"))
            cluster = text_scheduling.read_cluster_name(output)
            records.licenses = text_reservations.read_licenses(output)
            records.reservations = text_reservations.read_reservations(output, Clock(records.observed_at))
            if records.reservations is None and done.status != 0 and records.settings:
                raise done.failure("check that `scontrol show reservations` works", code="command_failed")
        except (SourceError, ValueError) as error:
            loss = "cannot list the reservations"
            records.notices.append(attempt.warning(wire.RESERVATIONS_UNREAD, loss, as_failure(error)))
        self._accounting = self._accounting or AccountingReader(self._runner)
        self._accounting.fill(records, attempt, cluster, env)

    def accounting(self) -> RunReader:
        def load() -> RunReader:
            from clustertop.sources.slurm.client.sacct import Sacct

            return Sacct(self.read, self._runner, self._environment)

        return LazyRunReader(load)

    def _environment(self) -> dict[str, str | None]:
        env: dict[str, str | None] = {"SLURM_BITSTR_LEN": "0"}  # Array expressions are then not shortened.
        env |= dict.fromkeys(_UNSET)
        return env | self._local_environment() if self._runner.host is None else env

    def _local_environment(self) -> dict[str, str | None]:
        env: dict[str, str | None] = {name: None for name in os.environ if name.startswith(_UNSET_PREFIXES)}
        # This is the same zone, but glibc then reads it once, and not for every time that scontrol prints.
        env["TZ"] = os.environ.get("TZ", ":/etc/localtime")
        if self._conf_file:
            if not (conf := typed_path(self._conf_file)).is_file():  # scontrol would wait a minute for it
                raise SourceError("config", f"there is no file {conf}", "correct conf_file")
            env["SLURM_CONF"] = str(conf)
        return env


def _read_answers(
    records: wire.Records, attempt: Attempt, reply: Reply, arrived: ArrivingJobs, seal: str
) -> wire.Records:
    nodes_result, jobs_result, settings_result = reply.results
    # These are loaded while scontrol works, rather than before or after it.
    from clustertop.sources.slurm.convert import snapshot  # noqa: F401
    from clustertop.sources.slurm.wire import text_nodes, text_partitions

    clock = Clock(records.observed_at)

    def nodes() -> list[wire.Node]:
        output = _output(nodes_result(), "NodeName=", "No nodes in the system")
        return text_nodes.read_nodes(output, records.unreadable, clock)

    def jobs() -> list[wire.Job]:
        done = jobs_result()
        rest = _output(replace(done, stdout=done.stdout[arrived.bytes_read :]), "JobId=", "No jobs in the system")
        return arrived.jobs + read_jobs(rest, records.unreadable, clock, seal)

    def partitions() -> list[wire.Partition]:
        done = settings_result()
        records.settings, records.version = text_partitions.read_settings(done.stdout.decode(errors="replace"))
        if records.settings:  # It is printed after the partitions, so a failure was of a later question.
            done = replace(done, status=0)
        output = _output(done, "PartitionName=", "No partitions in the system")
        return text_partitions.read_partitions(output, records.unreadable)

    return survey.fill(records, attempt, nodes, jobs, partitions)


def _output(done: Finished, *starts: str) -> str:
    """Returns the output from its first record on. Silence is an error: scontrol says so when a list is empty."""
    if done.status != 0:
        said = done.stderr + done.stdout[-300:].decode(errors="replace")
        code, advice = next(
            ((code, advice) for pattern, code, advice in _CAUSES if re.search(pattern, said)),
            ("command_failed", "check that `scontrol show nodes` works"),
        )
        error = done.failure(advice, code=code)
        raise private_data.hidden(error) if code == "forbidden" else error
    output = done.stdout.decode(errors="replace")
    # Reading questions from stdin, scontrol may put its prompt in front of the answer.
    if not (first := re.search(rf"^(?:scontrol: )?({'|'.join(starts)})", output, re.MULTILINE)):
        raise SourceError("bad_reply", f"{done.program} printed no list", "check that it is Slurm's own scontrol")
    return output[first.start(1) :]
