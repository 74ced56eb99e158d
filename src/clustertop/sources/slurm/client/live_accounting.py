"""slurmdbd's past jobs, by commands or through slurmrestd: what both ways share."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from math import ceil
from typing import NamedTuple

from clustertop.model import Notice, SourceError
from clustertop.model.limit import NO_LIMITS
from clustertop.model.run import Run, RunPeriod, lasting_id
from clustertop.model.units import now
from clustertop.sources.accounting import RUNS_INCOMPLETE, Inquiry, RunReader, day_by_day
from clustertop.sources.base import Attempt
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.jobs import job_id
from clustertop.sources.slurm.convert.runs import convert_runs, is_far_over_its_limit
from clustertop.sources.slurm.convert.snapshot import hidden_jobs_warning
from clustertop.sources.slurm.wire.notation import gres_list
from clustertop.sources.slurm.wire.sacct_rows import Row
from clustertop.text import counted
from clustertop.transport.deadline import Deadline

NO_DATABASE = "ask the administrator for slurmdbd, or keep a history from now on with `clustertop record`"

_JOB_ID = re.compile(r"[0-9]{1,10}(?:[_+][0-9]{1,10})?")
_SETTLING_SECONDS = 300
"""The controller may not yet have listed a job that is younger, since the clocks of two hosts differ."""
_ONLY_OWN = Notice(RUNS_INCOMPLETE, "the accounting shows you only your own jobs (PrivateData)")
_PERHAPS_ONLY_OWN = Notice(RUNS_INCOMPLETE, "the accounting may hide other users' jobs from you (PrivateData)")
_NO_GPUS = Notice(
    RUNS_INCOMPLETE,
    "the accounting does not count GPUs, so what jobs held of them is unknown; "
    "an administrator can add gres/gpu to AccountingStorageTRES",
)


class Database(NamedTuple):
    """What a site's slurmdbd keeps, and shows to the reader."""

    shows_all_users: bool | None
    counts_gpus: bool
    is_coordinator: bool = False
    """The reader may see the jobs of some other users, which then proves nothing about the rest."""


Rows = tuple[list[Row], list[int]]
"""The jobs, and the places of the records that could not be read."""


class LiveAccounting(RunReader):
    origin: str

    def __init__(self, read_controller: Callable[[Attempt], wire.Records]) -> None:
        self._read_controller = read_controller

    @abstractmethod
    def describe(self, deadline: Deadline) -> Database: ...

    @abstractmethod
    def rows_between(self, since: str, until: str, deadline: Deadline) -> Rows:
        """The times are in Slurm's own notation."""

    @abstractmethod
    def rows_of(self, job: str, deadline: Deadline) -> Rows: ...

    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        database = self.describe(Deadline(inquiry.timeout))
        controller = self._controller(inquiry)
        counts_gpus = database.counts_gpus or not controller.may_have_gpus
        shows_all_users = database.shows_all_users

        def query(start: datetime, end: datetime) -> RunPeriod:
            nonlocal shows_all_users
            observed_at = now()
            bounds = f"uts{int(start.timestamp())}", f"uts{ceil(end.timestamp())}"  # This notation needs no zone.
            rows, unreadable = self.rows_between(*bounds, Deadline(inquiry.timeout))
            rows = [row for row in rows if not controller.is_unnumbered_task(row)]
            for row in rows:
                row.observed_at = int(observed_at.timestamp())
            runs, warnings = convert_runs(rows, inquiry.resource_names, controller.has_lost, counts_gpus=counts_gpus)
            if shows_all_users is None and not database.is_coordinator and len({run.user for run in runs}) > 1:
                shows_all_users = True
            if unreadable:
                lost = f"left out {counted(len(unreadable), 'record')} of {self.origin} that cannot be read"
                warnings.append(Notice(RUNS_INCOMPLETE, lost))
            if not shows_all_users:
                warnings.append(_PERHAPS_ONLY_OWN if shows_all_users is None else _ONLY_OWN)
            if not counts_gpus:
                warnings.append(_NO_GPUS)
            return RunPeriod(
                since=start,
                until=end,
                observed_at=observed_at,
                origin=self.origin,
                runs=runs,
                shows_all_users=shows_all_users,
                warnings=tuple(warnings),
            )

        yield from day_by_day(query, since, until, inquiry)

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        if not _JOB_ID.fullmatch(job_id):
            return ()
        rows, unreadable = self.rows_of(job_id, Deadline(inquiry.timeout))
        if unreadable:
            raise SourceError("bad_reply", f"cannot read all that {self.origin} has of job {job_id}", "ask it yourself")
        runs = convert_runs(rows, inquiry.resource_names)[0]
        return sorted(runs, key=lambda run: (run.submitted_at is not None, run.submitted_at))

    def _controller(self, inquiry: Inquiry) -> "_Controller":
        """The database can be read while the controller is down, as it is during much maintenance."""
        try:
            return _Controller(self._read_controller(Attempt(Deadline(inquiry.timeout), limits=NO_LIMITS)))
        except SourceError:
            return _Controller(wire.Records(observed_at=now()))


class _Controller:
    """What the controller knew just before the database was asked."""

    def __init__(self, records: wire.Records) -> None:
        nodes = records.nodes
        self.may_have_gpus = nodes is None or any(gres.name == "gpu" for node in nodes for gres in gres_list(node.gres))
        self._listed_at = int(records.observed_at.timestamp()) - _SETTLING_SECONDS
        self._is_whole = records.jobs is not None and not records.unreadable and not hidden_jobs_warning(records)
        self._submitted = {lasting_id(job_id(job)): job.submit_time or 0 for job in records.jobs or ()}
        self._arrays = {str(job.array_job_id) for job in records.jobs or () if "_" in job_id(job)}

    def is_unnumbered_task(self, row: Row) -> bool:
        """For some seconds slurmdbd has an array's last task under the array's bare id, and later under its own.

        A history would keep both. A record from long ago is of an earlier job that had the same number.
        """
        return row.id in self._arrays and (row.end is None or row.end > self._listed_at)

    def has_lost(self, row: Row) -> bool:
        """Whether a run that has no end in the database is over, because the controller has no such run."""
        if (row.submit or 0) > self._listed_at:
            return False
        if (submitted := self._submitted.get(lasting_id(row.id))) is not None:
            return submitted > (row.submit or 0) and row.start is not None and submitted >= row.start
        if not self._is_whole:
            return is_far_over_its_limit(row)
        # A task that has started since was still one of its array's waiting tasks.
        has_just_started = (row.start or row.observed_at) > self._listed_at
        return not (has_just_started and f"{row.id.partition('_')[0]}_[]" in self._submitted)
