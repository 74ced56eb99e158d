"""Asks qacct for finished jobs."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from clustertop.model import SourceError
from clustertop.model.run import Run, RunPeriod
from clustertop.model.units import now
from clustertop.sources.accounting import Inquiry, RunReader, part_of
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.commands import ENVIRONMENT, command, output_of
from clustertop.sources.gridengine.convert.configuration import Configuration
from clustertop.sources.gridengine.convert.runs import read_runs
from clustertop.sources.gridengine.wire import text_output, xml_output
from clustertop.transport.deadline import Deadline
from clustertop.transport.runner import ANY_FAILURE, Batch, Runner

_NO_JOBS = "no jobs running since startup", "not found"


class Accounting(RunReader):
    """qacct reads its whole file for every query, so one query serves a period of any length."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        present = now()
        since = since or min(until or present, present) - timedelta(days=1)
        inquiry.progress("accounting from qacct")
        # With -E, the period is that of the jobs' ends. A job that ended after `until` may still have run before it.
        runs = self._runs(f"-E -b {since.astimezone(UTC):%Y%m%d%H%M.%S} -j", inquiry)
        whole = RunPeriod(since=since, until=present, observed_at=present, origin="qacct", runs=runs)
        return part_of(whole, since, until)

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        if not (number := re.fullmatch(r"([0-9]+)(?:_[0-9]+)?", job_id)):
            return []
        return [run for run in self._runs(f"-j {number[1]}", inquiry) if job_id in (run.id, run.group)]

    def _runs(self, options: str, inquiry: Inquiry) -> tuple[Run, ...]:
        commands = [
            command("qhost", "qhost -F -xml"),
            command("qconf", "qconf -sc"),
            command("qacct", f"qacct {options}"),
        ]
        batch = Batch(commands, env=ENVIRONMENT, give_up_on=ANY_FAILURE)
        hosts, complexes, past = self._runner.run(batch, Deadline(inquiry.timeout)).results
        records = wire.Records(observed_at=now(), resource_names=dict(inquiry.resource_names))
        with output_of(hosts) as text:
            records.hosts, _ = xml_output.read_hosts(text)
        with output_of(complexes) as text:
            records.objects = text_output.read_objects(text)
        done = past()
        if "No such file" in done.stderr:
            advice = "read it from a host that has the cell's `accounting` file, or wait until a job has ended"
            raise SourceError("not_found", f"{done.program} finds no accounting file", advice)
        if done.status and any(sign in done.stderr for sign in _NO_JOBS):
            return ()
        with output_of(past) as text:
            return read_runs(text, Configuration(records), records.hosts, UTC)
