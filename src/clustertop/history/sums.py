"""Keeps sums of what the runs that have ended held, so that a report or a chart need not look at each run.

A run that changes is taken out as it was and put in as it is, in the transaction that changes it. Runs that have not
ended grow at every read. They are few, so they are in no sum, and a query adds them itself.

- `daily_sums` has each owner's amount times seconds for each day in UTC.
- `held_changes` has, for each half hour, by how much the whole cluster's holdings rose or fell in it. A run is in two
  rows however long it ran, and `sum_queries.py` turns the changes back into amount times seconds.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Table, text

from clustertop.analysis.past.tallies import active_share, models_in, summable
from clustertop.history.many_rows import ForEachRow
from clustertop.history.runs import RunChange
from clustertop.history.schema import DAY, HALF_HOUR, SECOND, daily_sums, held_changes
from clustertop.model import Amounts

Holding = tuple[tuple[str, ...], dict[str, int]]
"""The accelerators among what a run held, and what it adds to a tally in each second."""


def holdings(amounts_of: Callable[[int], Amounts]) -> Callable[[int | None], Holding]:
    """Makes a function that gives the holding for a run's `held_id`, and works each out once."""

    @cache
    def holding(held_id: int | None) -> Holding:
        held = None if held_id is None else amounts_of(held_id)
        return models_in(held), summable(held)

    return holding


def update_sums(
    connection: Connection, cluster_id: int, changes: Sequence[RunChange], amounts_of: Callable[[int], Amounts]
) -> None:
    holding = holdings(amounts_of)
    days: defaultdict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0.0, 0])
    slots: defaultdict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for sign, run in ((sign, run) for old, new in changes for sign, run in ((-1, old), (1, new)) if run):
        start, end = run.started_at, run.ended_at
        if start is None or end is None or end <= start:
            continue
        if not (share := sign * active_share(run.suspended_seconds, (end - start) / SECOND)):
            continue
        models, amounts = holding(run.held_id)
        owner = run.user_name or "", run.account or "", run.queue or "", " ".join(models)
        for day in range(start // DAY, (end - 1) // DAY + 1):
            seconds = share * (min(end, (day + 1) * DAY) - max(start, day * DAY)) / SECOND
            for key, amount in amounts.items():
                sums = days[day, *owner, key]
                sums[0] += amount * seconds
                sums[1] += sign
        for moment, rise in (start, share), (end, -share):
            slot, delay = divmod(moment, HALF_HOUR)
            for key, amount in amounts.items():
                sums = slots[slot, key]
                sums[0] += amount * rise
                sums[1] += amount * rise * delay / SECOND
    for table, rows in (daily_sums, days), (held_changes, slots):
        _addition(table).execute(connection, [(cluster_id, *key, *sums) for key, sums in rows.items() if any(sums)])
    # A row that no run is left in goes, with the names in it and whatever rounding left over.
    if lessened := {key[0] for key, (_, runs) in days.items() if runs < 0}:
        columns = daily_sums.c
        emptied = columns.cluster_id == cluster_id, columns.day.between(min(lessened), max(lessened)), columns.runs <= 0
        connection.execute(daily_sums.delete().where(*emptied))


@cache
def _addition(table: Table) -> ForEachRow:
    """Inserts a row, or adds its figures to the row with that key. Both databases spell this alike."""
    names, keys = table.columns.keys(), table.primary_key.columns.keys()
    additions = ", ".join(f"{name} = {table.name}.{name} + excluded.{name}" for name in names if name not in keys)
    statement = text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join(f':{name}' for name in names)}) "
        f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {additions}"
    )
    return ForEachRow(statement, names)
