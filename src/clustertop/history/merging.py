"""Makes one row for each run out of what reads show and what the scheduler's accounting says.

The scheduler's own times win. Where it tells none, a run starts at the first read that shows it holding something,
and ends when the last read that showed it no longer stands. Such a time is marked as an estimate, and gives way.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select

from clustertop.history.runs import RowKey, RunChange, StoredRun, as_rows, by_key, find_runs, row_key
from clustertop.history.schema import SECOND, runs, to_microseconds
from clustertop.history.shared import Mappings
from clustertop.model import Amounts, Job
from clustertop.model.keys import is_accelerator
from clustertop.model.run import Run, key_of, run_of

_KEPT_IF_UNTOLD = (
    *("name", "user_name", "account", "workload", "queue", "qos", "labels_id", "requested_id", "held_id"),
    *("node_count", "eligible_at", "exit_code", "time_limit_seconds"),
    *("cpu_seconds", "peak_memory_bytes", "gpu_use", "peak_gpu_memory_bytes"),
)
_ACCELERATORS = "all accelerators"


class ReadTimes(NamedTuple):
    at: int
    previous_at: int
    """The time of the read before. Of a cluster's first read, it is that read's own."""
    previous_stood_until: int
    """It is `at`, unless there is a gap between the two."""


class WatchedRuns:
    """Turns the jobs that changed between two reads of one cluster into changes of its runs."""

    def __init__(self, cluster_id: int, jobs: Iterable[Job]) -> None:
        self._cluster_id = cluster_id
        self._suspended = {_key(job) for job in jobs if job.state == "suspended"}
        self.may_have_unseen = True
        """Whether the table may hold runs that have not ended although the newest read lacks them."""

    def changes(
        self,
        connection: Connection,
        mappings: Mappings,
        jobs: Sequence[tuple[Job | None, Job | None]],
        times: ReadTimes,
        *,
        has_all_jobs: bool,
    ) -> list[RunChange]:
        present = {_key(job): job for _, job in jobs if job}
        gone = {_key(job) for job, _ in jobs if job} - present.keys()
        seen = {key: run for key, job in present.items() if _is_one_run(run := run_of(job))}
        before = find_runs(connection, self._cluster_id, {*seen, *gone, *self._suspended})
        if has_all_jobs and self.may_have_unseen:
            before |= self._unseen(connection)
            gone |= {key for key, row in before.items() if row.seen_at is not None and key not in present}
        after = dict(before)
        for key in self._suspended & after.keys():
            seconds = (times.previous_stood_until - times.previous_at) / SECOND
            if after[key].ended_at is None:
                after[key] = replace(after[key], suspended_seconds=after[key].suspended_seconds + seconds)
        self._suspended = (self._suspended - gone - present.keys()) | {
            key for key, job in present.items() if job.state == "suspended"
        }
        submitted = {row.job_id: row for key, row in before.items() if key in gone and row.started_at is None}
        for row in as_rows(connection, mappings, self._cluster_id, seen, is_accounted=False):
            old = after.get(row.key)
            if old and _has_gone_back_to_the_queue(old, row, times):
                # The scheduler does not number this job's runs, so the one that ended makes way under its start time.
                earlier = replace(_ended(old, times, row.started_at), uid=old.started_at or 0, outcome="requeued")
                after[earlier.key], old = earlier, None
            if not row.submitted_at and (waited := submitted.get(row.job_id)):
                # Some schedulers tell the submit time only while a job waits.
                row = replace(row, eligible_at=row.eligible_at or waited.eligible_at or waited.submitted_at)
            job = present[row.key]
            if job.state == "suspended" or job.is_ending:
                row = replace(row, held_was_seen=False)  # It may show less than it held while it ran.
            after[row.key] = _as_watched(old, row, times)
        self.may_have_unseen = self.may_have_unseen and not has_all_jobs
        resubmitted = {key[1]: key[0] for key in present}
        for key in gone & after.keys():
            self._leave(after, after[key], times, has_all_jobs, resubmitted.get(key[1]))
        return _differences(before, after)

    def _leave(
        self, rows: dict[RowKey, StoredRun], row: StoredRun, times: ReadTimes, is_sure: bool, resubmitted_at: int | None
    ) -> None:
        """Deals with a run that a read lacks."""
        if row.ended_at is not None:
            return
        if not is_sure or (row.seen_at or 0) > times.at:  # The accounting may have seen it after this read began.
            rows[row.key] = replace(row, seen_at=row.seen_at or times.previous_stood_until)
            self.may_have_unseen = True
        elif row.started_at is None:
            # It was cancelled, or too short to see, or it stood for pods that now exist. Only accounting can tell.
            del rows[row.key]
        else:
            rows[row.key] = _ended(row, times, resubmitted_at)

    def _unseen(self, connection: Connection) -> dict[RowKey, StoredRun]:
        unseen = runs.c.cluster_id == self._cluster_id, runs.c.ended_at.is_(None), runs.c.seen_at.is_not(None)
        return by_key(connection.execute(select(runs).where(*unseen)))


def accounted_changes(
    connection: Connection, mappings: Mappings, cluster_id: int, told_runs: Iterable[Run], told_at: datetime
) -> list[RunChange]:
    told = {row_key(run.id, run.submitted_at, run.run, None): run for run in told_runs if _is_one_run(run)}
    before = find_runs(connection, cluster_id, told) | find_runs(
        connection, cluster_id, [(0, *key[1:]) for key in told]
    )
    # A read may have lacked a part of a run's key, and then only its id and start tell which run it was.
    unkeyed = {(row.job_id, row.started_at): key for key, row in before.items() if row.uid or not row.submitted_at}
    after, observed_at = dict(before), to_microseconds(told_at)
    for row in as_rows(connection, mappings, cluster_id, told, is_accounted=True):
        key = unkeyed.get((row.job_id, row.started_at), row.key)
        old = after.pop(key, None)
        if key[3]:  # It made way for a later run, which now has its key.
            row = replace(row, submitted_at=key[0], run=key[2], uid=key[3])
        if old and old.started_at is not None and row.started_at is not None:
            row = _with_best_held(connection, mappings, old, row)
        merged = _as_accounted(old, row, observed_at)
        after[merged.key] = merged
    return _differences(before, after)


def _with_best_held(connection: Connection, mappings: Mappings, old: StoredRun, told: StoredRun) -> StoredRun:
    told = replace(told, held_was_seen=old.held_was_seen)
    if old.held_id is None or told.held_id in (None, old.held_id):
        return told
    accounted, earlier = (mappings.value(connection, row.held_id or 0) for row in (told, old))
    held = _best_amounts(accounted, earlier, were_seen=old.held_was_seen)
    return replace(told, held_id=mappings.ids(connection, told.cluster_id, [held])[0])


def _best_amounts(accounted: Amounts, earlier: Amounts, *, were_seen: bool) -> Amounts:
    """The accounting wins where it knows an amount, except over the accelerators that a read saw.

    Those are taken together, since what an accounting calls `gpu` may be `gpu/a100` or a slice in a read.
    """

    def part_of(key: str) -> str:
        return _ACCELERATORS if is_accelerator(key) else key

    def unknown_in(amounts: Amounts) -> set[str]:
        return {part_of(key) for key, amount in amounts.items() if amount is None}

    taken = (unknown_in(accounted) | ({_ACCELERATORS} if were_seen else set())) - unknown_in(earlier)
    kept = {key: amount for key, amount in accounted.items() if part_of(key) not in taken}
    return kept | {key: amount for key, amount in earlier.items() if part_of(key) in taken}


def _key(job: Job) -> RowKey:
    return row_key(*key_of(job), job.uid)


def _is_one_run(run: Run) -> bool:
    """The tasks of an array that still wait share a record, which is no run of its own."""
    return run.count == 1 and not run.key.id.endswith("_[]")


def _has_gone_back_to_the_queue(old: StoredRun, new: StoredRun, times: ReadTimes) -> bool:
    if old.started_at is None or (old.is_accounted and (old.ended_at or old.seen_at or old.started_at) >= times.at):
        return False
    if new.outcome == "waiting":
        return old.started_at <= times.previous_at
    return not old.start_is_estimate and old.started_at <= times.previous_at < (new.started_at or 0)


def _ended(row: StoredRun, times: ReadTimes, not_after: int | None = None) -> StoredRun:
    if row.ended_at is not None:
        return row
    end = row.seen_at or times.previous_stood_until
    if not_after and not_after >= times.previous_at:
        end = min(end, not_after)
    end = max(end, row.started_at or 0)
    return replace(row, ended_at=end, end_is_estimate=True, seen_at=None, outcome="unknown", native_state=None)


def _as_watched(old: StoredRun | None, new: StoredRun, times: ReadTimes) -> StoredRun:
    if old and old.is_accounted and (old.has_known_end or (new.outcome == "waiting" and old.started_at)):
        # The accounting knows more, or is newer than this read.
        return replace(old, labels_id=old.labels_id or new.labels_id, seen_at=None)
    if old:
        keeps_held = old.started_at is not None and old.held_id is not None and not new.held_was_seen
        held = {name: getattr(old, name) for name in ("held_id", "held_was_seen", "node_count") if keeps_held}
        new = replace(
            _completed(new, old), is_accounted=old.is_accounted, suspended_seconds=old.suspended_seconds, **held
        )
    if new.outcome not in ("waiting", "running") and new.started_at is not None and new.held_id is None:
        # No read saw it run. It held what it asked for, unless the accounting comes to say that it got more.
        new = replace(new, held_id=new.requested_id)
    if new.outcome == "running" and new.started_at is None:
        return replace(new, started_at=times.at, start_is_estimate=True)
    if new.outcome not in ("waiting", "running") and new.ended_at is None:
        end = _ended(old, times).ended_at if old else new.started_at or times.at
        return replace(new, ended_at=max(end or 0, new.started_at or 0), end_is_estimate=True)
    return new


def _as_accounted(old: StoredRun | None, new: StoredRun, observed_at: int) -> StoredRun:
    if new.ended_at is not None:
        if old and new.started_at is None and old.start_is_estimate:
            old = replace(old, started_at=None)  # It held something for a moment, but it never ran.
        return _completed(new, old) if old else new
    if old and (old.has_known_end or (old.started_at is not None and new.started_at is None)):
        return old  # The accounting is older than what we have.
    if new.outcome not in ("waiting", "running"):
        # The scheduler lost its end. It counts only for as long as we watched it.
        return old or replace(new, ended_at=new.started_at or new.submitted_at, end_is_estimate=True)
    if old is None:
        return replace(new, seen_at=observed_at)
    new = _completed(new, old)
    if old.ended_at is None:
        return replace(new, seen_at=old.seen_at and max(old.seen_at, observed_at))
    if old.ended_at >= observed_at:
        return replace(new, ended_at=old.ended_at, end_is_estimate=True, outcome=old.outcome, native_state=None)
    return replace(new, seen_at=observed_at)


def _completed(new: StoredRun, old: StoredRun) -> StoredRun:
    """Adds what only the earlier row knows."""
    kept = {name: getattr(old, name) for name in _KEPT_IF_UNTOLD if getattr(new, name) is None}
    if old.started_at is None:
        kept.pop("held_id", None)  # That it held nothing while it waited says nothing of its run.
    elif new.started_at is None:
        kept |= {"started_at": old.started_at, "start_is_estimate": old.start_is_estimate}
    return replace(new, expected_start_at=old.expected_start_at or new.expected_start_at, **kept)


def _differences(before: dict[RowKey, StoredRun], after: dict[RowKey, StoredRun]) -> list[RunChange]:
    return [(before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)]
