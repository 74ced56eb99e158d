"""Small clusters at chosen minutes, and ways to put them into a store and to look at what is there."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count

from msgspec import json
from sqlalchemy import func, select

from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.reading import Reading
from clustertop.history import schema
from clustertop.history.runs import StoredRun
from clustertop.history.store import Store
from clustertop.history.writer import Outcome, Writer
from clustertop.model import FORMAT, Job, Ledger, Node, Report, Snapshot, SnapshotFile, totals_of
from clustertop.model.job import Allocation

START = datetime(2026, 1, 5, 10, tzinfo=UTC)


def at(minute):
    return START + timedelta(minutes=minute)


def minute_of(microseconds):
    return None if microseconds is None else (schema.from_microseconds(microseconds) - START) / timedelta(minutes=1)


def node(name="g1", gpus=0, **fields):
    ledger = Ledger.of(total=8, allocatable=8, allocated=gpus, usable=True)
    return Node(**{"name": name, "state": "ready", "resources": {"gpu/l4": ledger}, **fields})


def job(job_id="1", started=0, gpus=2, **fields):
    """A running job, or with `started=None` a waiting one."""
    usual = {"user": "ana", "queues": ("gpu",), "submitted_at": at(-10), "requested": {"gpu/l4": gpus}}
    if started is None:
        return Job(id=job_id, **{**usual, "state": "pending", "allocations": (), **fields})
    running = {"state": "running", "started_at": at(started), "allocations": (Allocation("g1", {"gpu/l4": gpus}),)}
    return Job(id=job_id, **{**usual, **running, **fields})


def snapshot(minute, *jobs, nodes=None, **fields):
    nodes = (node(),) if nodes is None else tuple(nodes)
    usual = {"scheduler": "slurm", "nodes": nodes, "totals": totals_of(nodes), "jobs": jobs}
    return Snapshot(observed_at=at(minute), **{**usual, **fields})


@cache
def _entry(address):
    return Resolver(Config(), None).entries([address])[0]  # It is never read.


def reading(snapshot, name="lab", address="demo:", **fields):
    status = "partial" if snapshot.partial else "ok"
    report = Report(cluster=name, status=status, attempted_at=snapshot.observed_at, snapshot=snapshot, **fields)
    return Reading(entry=_entry(address), key=report.identity or name, report=report)


def record(writer, *snapshots):
    return [writer.write_read(reading(snapshot), has_finished_jobs=True) for snapshot in snapshots]


def stored_runs(store):
    with store.transaction() as connection:
        rows = connection.execute(select(schema.runs).order_by(schema.runs.c.job_id, schema.runs.c.started_at))
        return [StoredRun(*row) for row in rows]


def row_counts(store):
    with store.transaction() as connection:
        tables = schema.metadata.tables.values()
        return {table.name: connection.scalar(select(func.count()).select_from(table)) for table in tables}


def busy_snapshot(number):
    """A read every minute, in which a few of 30 jobs have been replaced since the last."""
    ids = range(3 * number, 3 * number + 30)
    jobs = [job(str(job_id), started=job_id // 3 - 10, user=f"user{job_id % 4}") for job_id in ids]
    return snapshot(number, *jobs, nodes=[node(gpus=number % 8)])


def record_until_killed(location, pipe):
    """Goes on after the store's last read, and sends the number of each read once it is committed."""
    with Store(location, writes=True) as store:
        writer = Writer(store)
        for number in count(row_counts(store)["reads"]):
            while record(writer, busy_snapshot(number)) != [Outcome.STORED]:
                pass  # PostgreSQL may not have noticed yet that the lease's last holder is dead.
            pipe.send(number)


def saved_read(folder, snapshot, name="lab"):
    path = folder / f"{name}-{snapshot.observed_at.timestamp():.0f}.json"
    path.write_bytes(json.encode(SnapshotFile(FORMAT, (reading(snapshot, name).report,))))
    return path
