"""Invented runs, and ways to ask a store or an accounting about the past."""

from datetime import timedelta

from clustertop.answers.catalog import tables
from clustertop.history.past import read_past
from clustertop.model.run import Run, RunPeriod
from tests.support.recording import at, reading, snapshot

LONG_AFTER = at(0) + timedelta(days=1000)


def run(job_id="1", started=0, ended=60, gpus=2, **fields):
    """Its times are minutes, as in `recording`. With `ended=None` it still runs."""
    usual = {
        "user": "ana",
        "account": "nlp",
        "queue": "gpu",
        "submitted_at": at(started - 10),
        "started_at": at(started),
        "ended_at": None if ended is None else at(ended),
        "outcome": "running" if ended is None else "completed",
        "held": {"gpu/l4": gpus, "cpu": 4000},
    }
    return Run(id=job_id, **{**usual, **fields})


def told(runs, since, until, **fields):
    return RunPeriod(since=since, until=until, observed_at=until, origin="sacct", runs=tuple(runs), **fields)


def import_runs(writer, runs, since, until, **fields):
    writer.write_accounting(writer.cluster_id(reading(snapshot(0))), told(runs, since, until, **fields))


def past_of(store, wanted, now=LONG_AFTER):
    (past,) = read_past(wanted, store, (), now, other_clusters=())
    return past


def answered(name, store, now=LONG_AFTER, readings=(), **typed):
    """A table of the catalog, the context that it is answered from, and its rows. Times may be given as minutes."""
    table = tables()[name]
    texts = {key: [value if isinstance(value, str) else at(value).isoformat()] for key, value in typed.items()}
    asked = table.context((), {"timezone": ["UTC"], **texts}, now=now)
    past = read_past(table.needs_past(asked), store, readings, now, other_clusters=())
    context = table.context([one.report for one in readings], {"timezone": ["UTC"], **texts}, now=now, past=past)
    return table, context, table.rows(context)


def document(name, store, **typed):
    table, context, rows = answered(name, store, **typed)
    return table.document(context, rows)
