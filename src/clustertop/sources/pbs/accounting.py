"""The finished jobs that a PBS server still lists: OpenPBS's job history, and the completed jobs that Torque keeps.

Neither can be asked for a period, and both have only the last run of a job that was run again.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from clustertop.model import Amounts, Gap, Job, Notice, SourceError, add_amounts
from clustertop.model.run import Run, RunPeriod, run_of
from clustertop.pbs.values import parse_duration, parse_size
from clustertop.sources.accounting import RUNS_INCOMPLETE, Inquiry, WholeAccounting
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.convert.arrays import unfold
from clustertop.sources.pbs.convert.family import Family, Problems
from clustertop.sources.pbs.convert.jobs import convert_jobs
from clustertop.sources.pbs.convert.openpbs import OpenPbs
from clustertop.sources.pbs.convert.torque import Torque
from clustertop.sources.pbs.wire.values import time_of
from clustertop.text import counted

_OPENPBS_KEEPS = "336:00:00"
"""The default of job_history_duration."""
_POLLING_SECONDS = 120
"""A job's walltime is measured at intervals, so it can fall this far behind the clock without a suspension."""
_LONGEST_SECONDS = 50 * 365 * 86_400
_HOW_TO_KEEP = {"openpbs": "job_history_enable", "torque": "keep_completed"}


class PbsAccounting(WholeAccounting):
    def __init__(self, read: Callable[[Inquiry], wire.Records]) -> None:
        self._read = read

    def read_all(self, inquiry: Inquiry) -> RunPeriod:
        records, runs = self._runs(inquiry)
        shows_all_users = _shows_all_users(records, runs)
        warnings = [notice for notice in records.notices if notice.code == Gap.JOBS_INCOMPLETE]
        if not shows_all_users:
            hides = "may hide" if shows_all_users is None else "hides"
            warnings.append(Notice(RUNS_INCOMPLETE, f"the server {hides} other users' jobs (query_other_jobs)"))
        if reruns := sum(run.run > 0 for run in runs):
            warnings.append(Notice(RUNS_INCOMPLETE, f"PBS has forgotten the earlier runs of {counted(reruns, 'job')}"))
        if unknown := sum(run.held is None or bool(run.held and not run.started_at) for run in runs):
            warnings.append(Notice(RUNS_INCOMPLETE, f"cannot tell what {counted(unknown, 'job')} held, or when"))
        return RunPeriod(
            since=_first_complete_moment(records, runs),
            until=records.observed_at,
            observed_at=records.observed_at,
            origin="qstat",
            runs=runs,
            shows_all_users=shows_all_users,
            warnings=tuple(warnings),
        )

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        """An id may be given without its server's name."""

        def is_named(name: str | None) -> bool:
            return name is not None and job_id in (name, name.partition(".")[0])

        return [run for run in self._runs(inquiry)[1] if is_named(run.id) or is_named(run.group)]

    def _runs(self, inquiry: Inquiry) -> tuple[wire.Records, tuple[Run, ...]]:
        inquiry.progress("finished jobs")
        records = self._read(inquiry)
        records.resource_names = {**records.resource_names, **inquiry.resource_names}
        if records.jobs is None:
            said = [notice.message for notice in records.notices if notice.code == Gap.JOBS_MISSING]
            raise SourceError("refused", said[0] if said else "the server lists no jobs", "")
        problems = Problems()
        family = (Torque if records.flavor == "torque" else OpenPbs)(records, problems)
        unfolded = unfold(records.jobs, family.places)
        native = {job.id: job for job in unfolded.jobs}
        jobs = convert_jobs(unfolded.jobs, unfolded.counts, family, problems)
        if _kept_seconds(records) == 0 and not any(job.state == "finished" for job in jobs):
            advice = f"ask its administrator to set {_HOW_TO_KEEP[records.flavor]}, or run `clustertop record`"
            raise SourceError("not_found", "this PBS server keeps no finished jobs", advice, reached=True)
        if not records.live:
            records.observed_at = _printed_at(unfolded.jobs, records.observed_at)
        return records, tuple(_run(job, native[job.id], family, records.observed_at) for job in jobs)


def _printed_at(jobs: Sequence[wire.Job], modified_at: datetime) -> datetime:
    """A file that was copied later must not make its running jobs longer. Their walltimes tell when it was printed."""
    presents = [
        started_at + timedelta(seconds=min(walltime, _LONGEST_SECONDS))
        for job in jobs
        if job.state == "R"
        and (started_at := time_of(job.stime or job.start_time))
        and (walltime := _figure(parse_duration, job.walltime_used)) is not None
    ]
    if not presents:
        return modified_at
    events = (time_of(text) for job in jobs for text in (job.ctime, job.obittime, job.comp_time))
    latest = max([*presents, *filter(None, events)])
    return latest if (modified_at - latest).total_seconds() > 2 * _POLLING_SECONDS else modified_at


def _run(job: Job, native: wire.Job, family: Family, observed_at: datetime) -> Run:
    run = replace(run_of(job), eligible_at=time_of(native.etime))
    if run.started_at is None:
        return replace(run, held=None) if native.brief and run.outcome != "waiting" else run
    if job.state != "running":  # A snapshot gives nothing to a job that is finished or suspended.
        held, node_count = _held(native, family)
        run = replace(run, held=held, node_count=node_count or run.node_count)
    walltime = _figure(parse_duration, native.walltime_used)
    if run.has_ended and run.ended_at is None and walltime is not None:  # Older releases of OpenPBS have no obittime.
        length = timedelta(seconds=min(walltime, _LONGEST_SECONDS))
        run = replace(run, ended_at=run.started_at and run.started_at + length)
    if walltime is not None and job.state != "running" and run.started_at:
        idle = int(((run.ended_at or observed_at) - run.started_at).total_seconds()) - walltime
        run = replace(run, suspended_seconds=idle if idle > _POLLING_SECONDS else 0)
    if not run.has_ended:
        return run
    # A job that ends before it is first measured has 0 for both.
    cpu_seconds, memory = _figure(parse_duration, native.cput_used), _figure(parse_size, native.mem_used)
    return replace(run, cpu_seconds=cpu_seconds if cpu_seconds or memory else None, peak_memory_bytes=memory or None)


def _held(native: wire.Job, family: Family) -> tuple[Amounts | None, int | None]:
    """Returns the amounts and the number of nodes."""
    if native.exec_vnode or native.exec_host:
        with suppress(ValueError):
            if allocations := family.allocations(native, family.request(native)):
                held: dict[str, int | None] = {}
                for allocation in allocations:
                    add_amounts(held, allocation.resources)
                return held, len(allocations)
    return None, None


def _figure(parse: Callable[[str], int], text: str) -> int | None:
    with suppress(ValueError):
        return parse(text) if len(text) < 19 else None
    return None


def _kept_seconds(records: wire.Records) -> int | None:
    """For how long every finished job is listed, or `None` if the settings do not say."""
    if (server := records.server) is None:
        return None
    if records.flavor == "openpbs":
        is_on = server.is_set("job_history_enable")
        return _figure(parse_duration, server.get("job_history_duration") or _OPENPBS_KEEPS) if is_on else 0
    # A queue's own setting wins over the server's.
    default = server.get("keep_completed")
    settings = [queue.get("keep_completed") or default for queue in records.queues or ()] or [default]
    kept = [_figure(parse_duration, setting) for setting in settings]
    return None if None in kept else min(seconds for seconds in kept if seconds is not None)


def _first_complete_moment(records: wire.Records, runs: Sequence[Run]) -> datetime:
    """The server forgets the jobs that ended first, and may have begun to keep any only lately."""
    finished, observed_at = [run for run in runs if run.ended_at], records.observed_at
    if (kept := _kept_seconds(records)) is None:
        return min([observed_at, *(run.ended_at for run in finished if run.ended_at)])
    first = min([observed_at, *(run.submitted_at for run in finished if run.submitted_at)])
    return max(first, observed_at - timedelta(seconds=min(kept, _LONGEST_SECONDS)))


def _shows_all_users(records: wire.Records, runs: Sequence[Run]) -> bool | None:
    if len({run.user for run in runs}) > 1:
        return True
    return records.server.is_set("query_other_jobs") if records.server else None
