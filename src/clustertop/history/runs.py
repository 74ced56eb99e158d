"""The table of runs: its rows as records, and how they are found and written."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from hashlib import blake2s
from typing import Any

from msgspec import Struct, structs
from sqlalchemy import Connection, bindparam, select

from clustertop.history.many_rows import ForEachRow
from clustertop.history.schema import from_microseconds, runs, to_microseconds
from clustertop.history.shared import Mappings, batches
from clustertop.model.run import Run, RunOutcome, lasting_id

RowKey = tuple[int, str, int, int]
"""A run's submit time, id, number and uid."""


class StoredRun(Struct, frozen=True, gc=False):
    """A row of `runs`, whose columns `schema.py` explains."""

    cluster_id: int
    submitted_at: int
    job_id: str
    run: int
    uid: int
    name: str | None
    user_name: str | None
    account: str | None
    workload: str | None
    queue: str | None
    qos: str | None
    labels_id: int | None
    requested_id: int | None
    held_id: int | None
    node_count: int | None
    eligible_at: int | None
    expected_start_at: int | None
    started_at: int | None
    ended_at: int | None
    seen_at: int | None
    start_is_estimate: bool
    end_is_estimate: bool
    is_accounted: bool
    held_was_seen: bool
    outcome: RunOutcome
    native_state: str | None
    exit_code: int | None
    time_limit_seconds: int | None
    suspended_seconds: float
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    gpu_use: float | None
    peak_gpu_memory_bytes: int | None

    @property
    def key(self) -> RowKey:
        return self.submitted_at, self.job_id, self.run, self.uid

    @property
    def has_known_end(self) -> bool:
        return self.ended_at is not None and not self.end_is_estimate


RunChange = tuple[StoredRun | None, StoredRun | None]
"""A row as it was and as it is. A new one has no first, and a deleted one no second."""

_KEY_COLUMNS = "cluster_id", "submitted_at", "job_id", "run", "uid"
_INSERT = ForEachRow(runs.insert(), StoredRun.__struct_fields__)
_DELETE = ForEachRow(runs.delete().where(*(runs.c[name] == bindparam(name) for name in _KEY_COLUMNS)), _KEY_COLUMNS)
_AT_TIMES = select(runs).where(
    runs.c.cluster_id == bindparam("cluster_id"), runs.c.submitted_at.in_(bindparam("times", expanding=True))
)
# SQLite tries every id with every time in the primary key. That is quickest for a few times, of which one may be that
# of a whole array. For many, the empty text makes it go through the rows of each time instead.
_FIND_AT_FEW_TIMES = _AT_TIMES.where(runs.c.job_id.in_(bindparam("ids", expanding=True)))
_FIND_AT_MANY_TIMES = _AT_TIMES.where((runs.c.job_id + "").in_(bindparam("ids", expanding=True)))
_FEW_TIMES = 32


def row_key(job_id: str, submitted_at: datetime | None, run: int, uid: str | None) -> RowKey:
    digest = int.from_bytes(blake2s(uid.encode(), digest_size=6).digest()) if uid else 0
    return _microseconds(submitted_at) or 0, _text(lasting_id(job_id)) or "", run, digest


def as_rows(
    connection: Connection, mappings: Mappings, cluster_id: int, keyed: Mapping[RowKey, Run], *, is_accounted: bool
) -> list[StoredRun]:
    """Rows that say just what the runs do. Their labels and amounts are stored on the way."""
    shared = [value for run in keyed.values() for value in (run.labels or None, run.requested, run.held)]
    ids = iter(mappings.ids(connection, cluster_id, shared))
    return [
        StoredRun(
            cluster_id,
            *key,
            name=_text(run.name),
            user_name=_text(run.user),
            account=_text(run.account),
            workload=_text(run.group),
            queue=_text(run.queue),
            qos=_text(run.qos),
            labels_id=next(ids),
            requested_id=next(ids),
            held_id=next(ids),
            node_count=_if_it_fits(run.node_count, 32),
            eligible_at=_microseconds(run.eligible_at),
            expected_start_at=_microseconds(run.expected_start_at),
            started_at=_microseconds(run.started_at),
            ended_at=_microseconds(run.ended_at) if run.has_ended else None,
            seen_at=None,
            start_is_estimate=False,
            end_is_estimate=False,
            is_accounted=is_accounted,
            held_was_seen=not is_accounted and run.outcome == "running" and bool(run.held),
            outcome=run.outcome,
            native_state=_text(run.native_state),
            exit_code=_if_it_fits(run.exit_code),
            time_limit_seconds=_if_it_fits(run.time_limit_seconds),
            suspended_seconds=run.suspended_seconds,
            cpu_seconds=run.cpu_seconds,
            peak_memory_bytes=_if_it_fits(run.peak_memory_bytes),
            gpu_use=run.gpu_use,
            peak_gpu_memory_bytes=_if_it_fits(run.peak_gpu_memory_bytes),
        )
        for key, run in keyed.items()
    ]


def as_run(row: StoredRun, mappings: Mapping[int, Mapping[str, Any]]) -> Run:
    def moment(microseconds: int | None) -> datetime | None:
        return from_microseconds(microseconds) if microseconds else None

    return Run(
        id=row.job_id,
        run=row.run,
        name=row.name,
        user=row.user_name,
        account=row.account,
        group=row.workload,
        queue=row.queue,
        qos=row.qos,
        labels=mappings[row.labels_id] if row.labels_id else {},
        submitted_at=moment(row.submitted_at),
        eligible_at=moment(row.eligible_at),
        started_at=moment(row.started_at),
        ended_at=moment(row.ended_at),
        expected_start_at=moment(row.expected_start_at),
        outcome=row.outcome,
        native_state=row.native_state,
        exit_code=row.exit_code,
        time_limit_seconds=row.time_limit_seconds,
        suspended_seconds=round(row.suspended_seconds),
        requested=mappings[row.requested_id] if row.requested_id else None,
        held=mappings[row.held_id] if row.held_id else None,
        node_count=row.node_count,
        cpu_seconds=row.cpu_seconds,
        peak_memory_bytes=row.peak_memory_bytes,
        gpu_use=row.gpu_use,
        peak_gpu_memory_bytes=row.peak_gpu_memory_bytes,
    )


def find_runs(connection: Connection, cluster_id: int, keys: Collection[RowKey]) -> dict[RowKey, StoredRun]:
    """The rows with these keys, and the other runs of the same submissions."""
    found: dict[RowKey, StoredRun] = {}
    for batch in batches(sorted(keys)):
        times, ids = list({key[0] for key in batch}), [key[1] for key in batch]
        query = _FIND_AT_FEW_TIMES if len(times) <= _FEW_TIMES else _FIND_AT_MANY_TIMES
        found |= by_key(connection.execute(query, {"cluster_id": cluster_id, "times": times, "ids": ids}).all())
    return found


def by_key(rows: Iterable[Sequence[Any]]) -> dict[RowKey, StoredRun]:
    return {run.key: run for run in (StoredRun(*row) for row in rows)}


def write_runs(connection: Connection, changes: Sequence[RunChange]) -> None:
    _DELETE.execute(connection, [(row.cluster_id, *row.key) for row, _ in changes if row])
    _INSERT.execute(connection, [structs.astuple(row) for _, row in changes if row])


def _microseconds(moment: datetime | None) -> int | None:
    return to_microseconds(moment) if moment else None


def _if_it_fits(number: int | None, bits: int = 64) -> int | None:
    """Anybody can submit a job that asks for more than a column holds, and that must not stop the recording."""
    return number if number is None or number.bit_length() < bits else None


def _text(text: str | None) -> str | None:
    """PostgreSQL cannot store NUL, and one job's name must not stop the recording."""
    return text and text.replace("\0", "\N{REPLACEMENT CHARACTER}")
