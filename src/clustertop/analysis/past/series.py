"""A cluster's figures step by step, as `history` charts them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.model.keys import ANY_MODEL, class_of, key_order, model_of
from clustertop.model.past import UNKNOWN_AMOUNT, ClusterPast, Figure, Step

CHARTED: tuple[Figure, ...] = "total", "allocated", "free", "waiting"


class HistoryRow(Struct, frozen=True, kw_only=True, gc=False):
    """The figures are means over the part of the step in which they were known, and null if they never were."""

    cluster: str
    at: datetime
    """When the step starts."""
    seconds: float
    """How long the step is."""
    resource: str
    """A resource key. `gpu/any` is the demand that names no model, and `gpu` the cards whose model is unknown."""
    total: float | None
    """What was installed."""
    allocated: float | None
    """What jobs held."""
    free: float | None
    """What the scheduler could hand out."""
    waiting: float | None
    """What the jobs that waited for room or for their turn asked for."""
    coverage: float
    """How much of the step the figures rest on, from 0 to 1."""
    source: Literal["reads", "accounting"] | None
    """Where the figures come from. The accounting knows only `allocated`. Null in a gap."""


def history_rows(past: ClusterPast) -> Iterator[HistoryRow]:
    keys = {key for step in past.steps for key in _keys_in(step)}
    for key in sorted(keys, key=lambda key: (key_order(key)[0], model_of(key) == ANY_MODEL, key_order(key))):
        for step in past.steps:
            yield _row(past.cluster, step, key)


def _keys_in(step: Step) -> Iterator[str]:
    for integral in step.figures.values():
        yield from (key for key, amount in [*integral.sums.items(), *integral.unknown.items()] if amount)
    yield from (key.removeprefix(UNKNOWN_AMOUNT) for key in step.held if key != UNKNOWN_AMOUNT)


def _row(cluster: str, step: Step, key: str) -> HistoryRow:
    seconds = step.period.seconds
    means: dict[str, float | None] = {
        figure: step.figures[figure].mean(key) if figure in step.figures else None for figure in CHARTED
    }
    source: Literal["reads", "accounting"] | None = "reads" if step.figures else None
    if step.accounted_seconds:
        source, means["allocated"] = "accounting", _mean_held(step.held, key, step.accounted_seconds)
    rounded = {figure: None if mean is None else plain_number(mean) for figure, mean in means.items()}
    return HistoryRow(
        cluster=cluster,
        at=step.period.start,
        seconds=plain_number(seconds),
        resource=key,
        coverage=plain_number(step.known_seconds / seconds, 6),
        source=source,
        **rounded,
    )


def _mean_held(held: Mapping[str, float], key: str, seconds: float) -> float | None:
    return None if held.get(UNKNOWN_AMOUNT) or held.get(UNKNOWN_AMOUNT + key) else held.get(key, 0) / seconds


def plain_number(value: float, places: int = 3) -> float:
    """Rounds, and makes a whole number an integer, so that JSON and CSV show `6` and not `6.0`."""
    rounded = round(value, places)
    return int(rounded) if rounded == int(rounded) else rounded


def by_class(rows: Sequence[HistoryRow]) -> dict[str, list[HistoryRow]]:
    """Adds up one cluster's models, so that each class of resource has one series."""
    steps: dict[str, dict[datetime, list[HistoryRow]]] = {}
    for row in rows:
        steps.setdefault(class_of(row.resource), {}).setdefault(row.at, []).append(row)
    return {kind: [_added(kind, series[at]) for at in sorted(series)] for kind, series in steps.items()}


def _added(kind: str, rows: Sequence[HistoryRow]) -> HistoryRow:
    first = rows[0]
    figures = {figure: [getattr(row, figure) for row in rows] for figure in CHARTED}
    sums = {figure: None if None in values else sum(values) for figure, values in figures.items()}
    return HistoryRow(
        cluster=first.cluster,
        at=first.at,
        seconds=first.seconds,
        resource=kind,
        coverage=first.coverage,
        source=first.source,
        **sums,
    )
