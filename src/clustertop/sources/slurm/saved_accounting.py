"""Saved output of sacct, which does not say what was asked for: its period and its users follow from its rows."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from msgspec import Raw

from clustertop.model import Notice, SourceError
from clustertop.model.run import Run, RunPeriod
from clustertop.sources.accounting import RUNS_INCOMPLETE, Inquiry, RunReader, part_of
from clustertop.sources.slurm.convert.runs import convert_runs, is_far_over_its_limit
from clustertop.sources.slurm.wire import replies, sacct_json, sacct_text
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.sacct_rows import Row
from clustertop.text import counted, some_of
from clustertop.transport.decoding import json_documents
from clustertop.transport.document import Document

_SACCT = "sacct -a -D -P -S DATE -o JobID,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,AllocTRES"
_COPIED_SECONDS = 300
"""A file whose own time is so much later than its running jobs show was copied after it was printed."""
_MISSED_JOBS = 10
"""A stretch without jobs, in which the file's usual pace would put so many, was not asked for."""
_WITHOUT_END = "waiting", "running", "unknown"

_Stretch = tuple[int, int]


class _File(NamedTuple):
    printed_at: int
    stretch: _Stretch


class SavedAccounting(RunReader):
    """The files of a folder may overlap, leave gaps, or hold different columns of the same jobs."""

    is_saved = True

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = sorted(documents, key=lambda document: document.modified_at)
        self._name = some_of([document.name for document in documents])

    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        files, runs, warnings = self._read_files(inquiry)
        dated = tuple(filter(_has_its_times, runs))
        if not dated or not files:
            problem = "has no start and end times that can be read" if runs else "lists no jobs"
            raise SourceError("unreadable", f"{self._name} {problem}", f"save `{_SACCT}`, without SLURM_TIME_FORMAT")
        has_several_users = len({run.user for run in dated}) > 1
        warnings += _what_is_missing(self._name, dated, len(runs), has_several_users=has_several_users)
        stretches = _joined([file.stretch for file in files])
        for first, last in stretches:
            period = RunPeriod(
                since=_time(first),
                until=_time(last),
                observed_at=_time(max(file.printed_at for file in files)),
                origin="sacct",
                runs=dated,
                shows_all_users=has_several_users or None,
                warnings=tuple(warnings),
            )
            yield from part_of(period, since or (period.since if len(stretches) > 1 else None), until)

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        return [run for run in self._read_files(inquiry)[1] if job_id in (run.id, run.group)]

    def _read_files(self, inquiry: Inquiry) -> tuple[list[_File], Sequence[Run], list[Notice]]:
        """Returns those files that have times, the runs of all, and what is missing from them."""
        rows: list[Row] = []
        files: list[_File] = []
        warnings: list[Notice] = []
        for document in self._documents:
            inquiry.progress(f"reading {document.name}")
            found, printed_at = _read(document, warnings)
            for row in found:
                row.observed_at = printed_at
            rows += found
            if stretch := _stretch(found, printed_at, document.timezone):
                files.append(_File(printed_at, stretch))
        if len(clusters := sorted({row.cluster for row in rows} - {""})) > 1:
            problem = f"{self._name} has the jobs of the clusters {some_of(clusters)}"
            raise SourceError("unreadable", problem, "save each apart, with `sacct -M CLUSTER`")
        last = max((file.stretch[1] for file in files), default=0)

        def has_lost_its_end(row: Row) -> bool:
            """A later file would list a job that was still running."""
            return is_far_over_its_limit(row) or (row.start is not None and last - row.observed_at > _COPIED_SECONDS)

        runs, doubts = convert_runs(rows, inquiry.resource_names, has_lost_its_end)
        return files, runs, warnings + doubts


def _read(document: Document, warnings: list[Notice]) -> tuple[list[Row], int]:
    """Returns a file's rows, and when they were printed."""
    clock = Clock(document.modified_at, document.timezone)
    rows, unreadable = _json_rows(document) if document.is_json else sacct_text.read_rows(document.text, clock)
    if unreadable:
        unit = "record" if document.is_json else "line"
        lost = f"left out {counted(len(unreadable), unit)} of {document.name} that cannot be read"
        warnings.append(Notice(RUNS_INCOMPLETE, f"{lost}, from {unit} {unreadable[0]} on; save it again"))
    # A running job's elapsed time tells the moment at which sacct printed it.
    presents = [
        row.start + row.elapsed + (row.suspended or 0)
        for row in rows
        if row.state == "RUNNING" and row.start and row.elapsed is not None and not row.end
    ]
    latest = max([0, *presents, *(max(row.submit or 0, row.start or 0, row.end or 0) for row in rows)])
    clock.saw(latest, is_now=bool(presents))
    if clock.zone_error is not None and not document.is_json:
        problem = f"the times in {document.name} are {abs(clock.zone_error) / 3600:.1f} hours off the file's own"
        if document.timezone is None:
            advice = "name the cluster's zone, as in file:PATH?timezone=Europe/Berlin"
            raise SourceError("unreadable", f"{problem}, so it seems to be from another time zone", advice)
        warnings.append(Notice("wrong_timezone", f"{problem}; check timezone={document.timezone}"))
    modified_at = int(document.modified_at.timestamp())
    was_copied = bool(presents) and modified_at - latest > _COPIED_SECONDS
    return rows, latest if was_copied else max(latest, modified_at)


def _json_rows(document: Document) -> tuple[list[Row], list[int]]:
    jobs: list[Raw] = []
    for raw in json_documents(document.data, document.name):
        reply = replies.decode_reply(raw, document.name)
        if reply.complaint:
            raise SourceError("unreadable", f"{document.name} holds an error ({reply.complaint})", "save it again")
        jobs += reply.jobs or ()
    return sacct_json.read_rows(jobs)


def _has_its_times(run: Run) -> bool:
    has_start = bool(run.started_at or (run.held == {} and (run.submitted_at or run.ended_at)))
    return (has_start or run.outcome == "waiting") and bool(run.ended_at or run.outcome in _WITHOUT_END)


def _what_is_missing(name: str, runs: Sequence[Run], listed: int, *, has_several_users: bool) -> list[Notice]:
    notices = []
    if listed > len(runs):
        lost = f"left out {counted(listed - len(runs), 'job')} of {name} without start and end times"
        notices.append(Notice(RUNS_INCOMPLETE, f"{lost}; save `{_SACCT}`"))
    if any(run.held is None or None in run.held.values() for run in runs):
        notices.append(Notice(RUNS_INCOMPLETE, f"{name} does not say all that jobs held; add the column AllocTRES"))
    if not has_several_users:
        cause = "sacct lists other users' jobs only with -a, and not at all under PrivateData"
        notices.append(Notice(RUNS_INCOMPLETE, f"{name} may have only one user's jobs: {cause}"))
    return notices


def _stretch(rows: Sequence[Row], printed_at: int, zone: tzinfo | None) -> _Stretch | None:
    """Guesses the -S and -E that sacct was given.

    `sacct -S 2026-11-01` also lists a long job from October, but none that ended in October. So if no job ends for long
    after the first arrives, and then many do, the period starts on the day of the first end. Its end follows in the
    same way from the last arrival.
    """
    arrivals = [first for row in rows if (first := row.submit or row.start or row.end)]
    if not arrivals:
        return None
    ends = [row.end for row in rows if row.end]
    since, until, last_arrival = min(arrivals), printed_at, max(arrivals)
    if len(ends) == len(rows):
        until = min(until, _midnight(max(ends), zone, days_later=1))
    first_end = min(ends, default=since)
    if sum(end - first_end < first_end - since for end in ends) >= _MISSED_JOBS:
        since = max(since, _midnight(first_end, zone))
    if sum(last_arrival - arrival < until - last_arrival for arrival in arrivals) >= _MISSED_JOBS:
        until = min(until, _midnight(last_arrival, zone, days_later=1))
    return min(since, until - 1), until


def _joined(stretches: Sequence[_Stretch]) -> list[_Stretch]:
    joined: list[_Stretch] = []
    for since, until in sorted(stretches):
        if joined and since <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(until, joined[-1][1])
        else:
            joined.append((since, until))
    return joined


def _midnight(seconds: int, zone: tzinfo | None, days_later: int = 0) -> int:
    day = _time(seconds).astimezone(zone).date() + timedelta(days=days_later)
    return int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp())


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
