"""What a cluster's stored runs held in a period: from the sums where whole days or half hours fit, else run by run."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from sys import intern
from typing import Any, Literal

from msgspec import json
from sqlalchemy import ColumnElement, Connection, TextClause, bindparam, case, func, select

from clustertop.analysis.past.tallies import active_share, held_by_step, merged
from clustertop.history.runs import StoredRun, as_run
from clustertop.history.schema import (
    DAY,
    HALF_HOUR,
    IS_LONG_RUN,
    SECOND,
    daily_sums,
    from_microseconds,
    held_changes,
    mappings,
    runs,
    to_microseconds,
)
from clustertop.history.shared import Mappings
from clustertop.history.sums import holdings
from clustertop.model import ConfigError
from clustertop.model.past import MOST_RUNS, Owner, Tally
from clustertop.model.period import Period, joined
from clustertop.model.run import Run

Which = Literal["all", "ended", "open"]

_start = attrgetter("start")
_ROWS_AT_ONCE = 5000
_ROUNDING = 1e-4
"""Less than this many amount-seconds is what is left where a run was taken out of a sum."""
_CHANGES_IN_SLOTS = (
    select(
        held_changes.c.resource,
        func.sum(held_changes.c.change),
        func.sum(held_changes.c.change * (bindparam("end") - held_changes.c.slot)),
        func.sum(held_changes.c.delayed),
    )
    .where(
        held_changes.c.cluster_id == bindparam("cluster"),
        held_changes.c.slot >= bindparam("start"),
        held_changes.c.slot < bindparam("end"),
    )
    .group_by(held_changes.c.resource)
)


class StoredRuns:
    """One cluster's runs, within one transaction. Those that the newest read has count until `stand_until`."""

    def __init__(self, connection: Connection, cluster_id: int, stand_until: int) -> None:
        self._connection, self._cluster_id = connection, cluster_id
        self._mapping = partial(Mappings().value, connection)
        self._holding = holdings(self._mapping)
        self._end = func.coalesce(runs.c.ended_at, runs.c.seen_at, stand_until)

    def last_seen(self) -> int | None:
        """The latest time at which a run that the newest read lacks was seen to go on."""
        query = select(func.max(runs.c.seen_at)).where(runs.c.cluster_id == self._cluster_id, runs.c.ended_at.is_(None))
        seen_at: int | None = self._connection.scalar(query)
        return seen_at

    def listed(self, period: Period, users: Sequence[str] = (), latest: int | None = None) -> list[Run]:
        """Every run that waited or ran in the period. With `latest`, a queue's period starts so many runs back."""
        since, until = _edges(period)
        wanted = [runs.c.submitted_at < until, *([runs.c.user_name.in_(users)] if users else ())]
        for queue, start in self._latest_since(since, until, latest) if latest else ():
            wanted.append(runs.c.queue.is_distinct_from(queue) | (self._end >= start))
        shared: dict[int, dict[str, Any]] = {}
        found = []
        for ended in [runs.c.ended_at >= since], [runs.c.ended_at.is_(None), self._end >= since]:
            for row in self._rows(list(runs.columns), *wanted, *ended):
                stored = StoredRun(*row)
                if not stored.submitted_at and (stored.started_at or 0) >= until:
                    continue
                ids = filter(None, (stored.labels_id, stored.requested_id, stored.held_id))
                shared |= {mapping_id: self._mapping(mapping_id) for mapping_id in ids if mapping_id not in shared}
                found.append(as_run(stored, shared))
                if len(found) > MOST_RUNS:
                    raise ConfigError(f"that period has more than {MOST_RUNS:,} jobs; give a shorter one, or a user")
        return found

    def _latest_since(self, since: int, until: int, count: int) -> Iterator[tuple[str | None, int]]:
        """Each queue that had more runs than that, and when the first of its latest ones was submitted."""
        inside = runs.c.cluster_id == self._cluster_id, runs.c.submitted_at >= since, runs.c.submitted_at < until
        busy = select(runs.c.queue).where(*inside).group_by(runs.c.queue).having(func.count() > count)
        for queue in self._connection.scalars(busy).all():
            own = select(runs.c.submitted_at).where(*inside, runs.c.queue.is_not_distinct_from(queue))
            first = own.order_by(runs.c.submitted_at.desc()).offset(count - 1).limit(1)
            yield queue, self._connection.execute(first).scalar_one()

    def held(self, period: Period) -> dict[Owner, Tally]:
        """Only the amounts times seconds of each owner."""
        days = _whole(period, DAY)
        if days is None:
            return self._scan(period, holds=True)
        edges = (self._scan(edge, holds=True, which="ended") for edge in period.without([days]))
        return merged([self._daily_sums(days), self._scan(period, holds=True, which="open"), *edges])

    def tallies(self, period: Period, label: str | None, *, counts: bool, is_first: bool) -> dict[Owner, Tally]:
        """What `analysis.past.tallies.tally_runs` gives. Without `counts`, it has no jobs, endings or waits."""
        if label:
            return self._scan(period, holds=True, counts=counts, is_first=is_first, labels=self._label_values(label))
        return merged([self.held(period), self._scan(period, counts=True, is_first=is_first) if counts else {}])

    def held_in(self, parts: Sequence[Period]) -> list[dict[str, float]]:
        """The whole cluster's amounts times seconds in each part. They are in order, and do not overlap."""
        tallies = [Tally() for _ in parts]
        cores = {position: core for position, part in enumerate(parts) if (core := _whole(part, HALF_HOUR))}
        found = list(zip(cores, self._held_in_slots(list(cores.values())), strict=True))
        edges = [
            (position, edge)
            for position, part in enumerate(parts)
            for edge in part.without([cores[position]] if position in cores else [])
        ]
        periods = [edge for _, edge in edges]
        for stretch in joined(periods):
            first, last = bisect_left(periods, stretch.start, key=_start), bisect_left(periods, stretch.end, key=_start)
            held = held_by_step(self._spans(stretch, "ended"), periods[first:last], stretch.end)
            found += zip((position for position, _ in edges[first:last]), held, strict=True)
        if parts:
            whole = Period(parts[0].start, parts[-1].end)
            found += enumerate(held_by_step(self._spans(whole, "open"), parts, whole.end))
        for position, seconds in found:
            tallies[position].add(Tally(seconds))
        return [tally.seconds for tally in tallies]

    def _held_in_slots(self, periods: Sequence[Period]) -> Iterator[dict[str, float]]:
        """What was held at a period's start counts throughout, and each change in it from its own moment on."""
        level: defaultdict[str, float] = defaultdict(float)
        reached, slot_seconds = 0, HALF_HOUR / SECOND
        for period in periods:
            start, end = (edge // HALF_HOUR for edge in _edges(period))
            for key, change, _, _ in self._changes(reached, start) if reached < start else ():
                level[key] += change
            held = defaultdict(float, {key: amount * period.seconds for key, amount in level.items()})
            for key, change, change_times_slots, delayed in self._changes(start, end):
                held[key] += change_times_slots * slot_seconds - delayed
                level[key] += change
            reached = end
            yield {key: seconds for key, seconds in held.items() if seconds > _ROUNDING}

    def _changes(self, start: int, end: int) -> Sequence[Sequence[Any]]:
        slots = {"cluster": self._cluster_id, "start": start, "end": end}
        return self._connection.execute(_CHANGES_IN_SLOTS, slots).all()

    def _daily_sums(self, days: Period) -> dict[Owner, Tally]:
        columns, (since, until) = daily_sums.c, _edges(days)
        key = columns.user_name, columns.account, columns.queue, columns.models, columns.resource
        within = columns.cluster_id == self._cluster_id, columns.day >= since // DAY, columns.day < until // DAY
        tallies: defaultdict[Owner, Tally] = defaultdict(Tally)
        query = select(*key, func.sum(columns.seconds)).where(*within).group_by(*key)
        for user, account, queue, models, resource, seconds in self._connection.execute(query):
            tallies[Owner(user or None, account or None, queue or None, tuple(models.split()))].hold(resource, seconds)
        return tallies

    def _scan(
        self,
        period: Period,
        *,
        which: Which = "all",
        holds: bool = False,
        counts: bool = False,
        is_first: bool = False,
        labels: dict[int, str] | None = None,
    ) -> dict[Owner, Tally]:
        """This loop sees every run of a month, so it works on plain rows and makes no records."""
        since, until = _edges(period)
        # A start that is only the time of one of our reads says nothing of the wait.
        ready_at = case((~runs.c.start_is_estimate, func.coalesce(runs.c.eligible_at, runs.c.submitted_at)), else_=0)
        columns: list[Any] = [
            runs.c[name] for name in ("user_name", "account", "queue", "held_id", "labels_id", "started_at")
        ]
        columns += [self._end, runs.c.suspended_seconds, ready_at, case((runs.c.ended_at < until, runs.c.outcome))]
        tallies: defaultdict[tuple[Any, ...], Tally] = defaultdict(Tally)
        holding, label_of = self._holding, (labels or {}).get
        for user, account, queue, held_id, labels_id, start, end, suspended, ready, ending in self._overlapping(
            period, which, columns
        ):
            models, amounts = holding(held_id)
            tally = tallies[user, account, queue, models, label_of(labels_id)]
            seconds = ((end if end < until else until) - (start if start > since else since)) / SECOND
            if suspended:
                seconds *= active_share(suspended, (end - start) / SECOND)
            if holds and seconds > 0:
                sums = tally.seconds
                for key, amount in amounts.items():
                    sums[key] = sums.get(key, 0) + amount * seconds
            if counts:
                if start >= since:
                    tally.jobs += 1
                    if ready:
                        tally.waits.append((start - ready) / SECOND if start > ready else 0)
                elif is_first and seconds > 0:
                    tally.jobs += 1
                if ending:
                    tally.end(ending)
        return {Owner(*key): tally for key, tally in tallies.items() if tally.seconds or tally.jobs or tally.endings}

    def _spans(self, period: Period, which: Which) -> Iterator[Run]:
        """Runs with no more than it takes to say what they held, and when."""
        columns = [runs.c.held_id, runs.c.started_at, self._end, runs.c.suspended_seconds]
        for held_id, start, end, suspended in self._overlapping(period, which, columns):
            yield Run(
                id="",
                outcome="unknown",
                held=None if held_id is None else self._mapping(held_id),
                started_at=from_microseconds(start),
                ended_at=from_microseconds(end),
                suspended_seconds=suspended,
            )

    def _overlapping(self, period: Period, which: Which, columns: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """A run that started before the period's end has ended within a day of it, unless it is one of the long."""
        since, until = _edges(period)
        started, ended = runs.c.started_at < until, runs.c.ended_at
        if which != "open":
            yield from self._rows(columns, started, ended >= since, ended < until + DAY)
            # The sum keeps the database from choosing the index of all ends, which would reach up to the present.
            yield from self._rows(columns, started, ended + 0 >= until + DAY, IS_LONG_RUN)
        if which != "ended":
            yield from self._rows(columns, started, ended.is_(None), self._end >= since)

    def _rows(self, columns: Sequence[Any], *conditions: ColumnElement[bool] | TextClause) -> Iterator[Sequence[Any]]:
        query = select(*columns).where(runs.c.cluster_id == self._cluster_id, *conditions)
        for rows in self._connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).partitions():
            yield from rows

    def _label_values(self, key: str) -> dict[int, str]:
        """The value of one label in each set of labels that has it."""
        query = select(mappings.c.id, mappings.c.body).where(mappings.c.cluster_id == self._cluster_id)
        rows = self._connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        values = ((mapping_id, json.decode(body).get(key)) for mapping_id, body in rows)
        return {mapping_id: intern(value) for mapping_id, value in values if isinstance(value, str)}


def _edges(period: Period) -> tuple[int, int]:
    return to_microseconds(period.start), to_microseconds(period.end)


def _whole(period: Period, unit: int) -> Period | None:
    """The part of a period that consists of whole days, or whole half hours."""
    since, until = _edges(period)
    since, until = since + -since % unit, until - until % unit
    return Period(from_microseconds(since), from_microseconds(until)) if since < until else None
