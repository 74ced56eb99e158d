"""`history`: what was allocated, free and waited for, step by step."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from clustertop.analysis.judge.phrases import noun
from clustertop.analysis.past.series import CHARTED, HistoryRow, by_class, history_rows
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import MODEL, Parameter, UnusableValueError, comma_list
from clustertop.answers.past.common import (
    PastDocument,
    PastTable,
    period_in,
    period_parameters,
    period_text,
    share_text,
    zone_in,
)
from clustertop.model import ConfigError
from clustertop.model.keys import ACCELERATORS, BYTES, class_of, is_accelerator, is_key
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.period import Period
from clustertop.model.units import CORE, GIB
from clustertop.parsing.quantities import parse_duration
from clustertop.parsing.times import round_steps, steps_of
from clustertop.render import cells
from clustertop.render.chart import Point, chart_lines, legend, mark_line, short_number
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import Look, table_lines
from clustertop.text import suggestion

USUAL_PERIOD = "24h"
USUAL_STEPS = 70
"""So many fit into 80 columns."""
MOST_STEPS = 10_000
_CLASSES = (*ACCELERATORS, "cpu", "memory")


def _step(texts: Sequence[str]) -> float | None:
    if texts and (seconds := parse_duration(texts[-1])) < 1:
        raise UnusableValueError("give at least 1s")
    return seconds if texts else None


def _classes_or_keys(texts: Sequence[str]) -> tuple[str, ...]:
    wanted = tuple(text.lower().removesuffix("/*") for text in comma_list(texts))
    if unknown := [text for text in wanted if class_of(text) not in _CLASSES or not is_key(text)]:
        raise UnusableValueError(suggestion(unknown[0], _CLASSES))
    return wanted


def _step_count(texts: Sequence[str]) -> int:
    if not (texts[-1].isdecimal() and 1 <= int(texts[-1]) <= MOST_STEPS):
        raise UnusableValueError(f"give a whole number from 1 to {MOST_STEPS:,}")
    return int(texts[-1])


STEPS = Parameter(
    "steps", "About how many round steps to take.", parse=_step_count, default=str(USUAL_STEPS), front_ends=("page",)
)
STEP = Parameter("step", "The length of a step, such as 10m or 1d.", ("--step",), "DURATION", _step)
RESOURCE = Parameter(
    "resource",
    "Only these classes or exact models, such as gpu, memory or gpu/t4.",
    ("--resource",),
    "RESOURCES",
    _classes_or_keys,
    many=True,
)


class HistoryDocument(PastDocument):
    rows: Sequence[HistoryRow]
    """One for each step of each resource."""
    step_seconds: float
    """The length of a step. The first and the last can be shorter, and a day follows the clocks."""


def _steps(context: Context) -> tuple[float, list[Period]]:
    period, zone = period_in(context, USUAL_PERIOD), zone_in(context)
    if (seconds := context.value(STEP)) is None:
        return round_steps(period, context.value(STEPS), zone)
    if period.seconds / seconds > MOST_STEPS:
        raise ConfigError(f"that period has more than {MOST_STEPS:,} steps; give a longer step or a shorter period")
    return seconds, steps_of(period, seconds, zone) if seconds < period.seconds else [period]


def _wanted(context: Context) -> WantedPast:
    return WantedPast(period=period_in(context, USUAL_PERIOD), steps=tuple(context.once(_steps)[1]))


def _rows(context: Context) -> Iterator[HistoryRow]:
    wanted = set(context.value(RESOURCE) or ())
    for past in context.past:
        for row in history_rows(past):
            is_named = not wanted or not wanted.isdisjoint((row.resource, class_of(row.resource)))
            if is_named and context.filters.wants_model([row.resource]):
                yield row


def _coverage(past: ClusterPast) -> float:
    return min(1.0, sum(step.known_seconds for step in past.steps) / past.period.seconds)


def class_title(kind: str) -> str:
    return {"cpu": "CPU cores", "memory": "GiB of memory"}.get(kind) or noun(kind, plural=True)


def points_of(series: Sequence[HistoryRow], zone: ZoneInfo) -> list[Point]:
    """One class's rows, in cards, cores or GiB."""
    unit = CORE if series[0].resource == "cpu" else GIB if series[0].resource in BYTES else 1

    def point(row: HistoryRow) -> Point:
        total, allocated, free, waiting = (
            None if (mean := getattr(row, figure)) is None else mean / unit for figure in CHARTED
        )
        return Point(row.at.astimezone(zone), total, allocated, free, waiting, row.coverage)

    return [point(row) for row in series]


def means_text(series: Sequence[HistoryRow], points: Sequence[Point]) -> str:
    """The accounting knows only what was allocated, so the other means can rest on much less of the period."""
    means = []
    for figure in "allocated", "free", "waiting":
        known = [
            (mean, row.seconds * row.coverage)
            for row, point in zip(series, points, strict=True)
            if (mean := getattr(point, figure)) is not None
        ]
        seconds = sum(weight for _, weight in known)
        mean = short_number(sum(mean * weight for mean, weight in known) / seconds) if seconds else cells.UNKNOWN
        means.append(f"{mean} {figure}")
    if any(row.source == "accounting" and row.free is None for row in series):
        return f"{means[0]}; in the recorded part, {', '.join(means[1:])}"
    return ", ".join(means)


def charted(kind: str, context: Context) -> bool:
    """Memory gets a chart only if it is asked for."""
    return is_accelerator(kind) or kind == "cpu" or bool(context.value(RESOURCE))


def accounting_notes(rows: Sequence[HistoryRow]) -> list[str]:
    has_accounting = any(row.source == "accounting" for row in rows)
    return ["Where nothing was recorded, the accounting tells only what was allocated."] if has_accounting else []


def charts(context: Context, rows: Sequence[HistoryRow], look: Look, marked: datetime | None = None) -> list[str]:
    if not rows:
        return []
    if look.wide:
        return table_lines(_COLUMNS, rows, look)
    zone, step = zone_in(context), cells.duration(context.once(_steps)[0])
    lines = look.wrap(f"{period_text(period_in(context, USUAL_PERIOD), zone)}, in steps of {step}")
    for past in context.past:
        for kind, series in by_class([row for row in rows if row.cluster == past.cluster]).items():
            if charted(kind, context):
                points = points_of(series, zone)
                heading = f"{past.cluster}: {class_title(kind)}, on average {means_text(series, points)}"
                lines += ["", *look.wrap(heading, "strong"), *chart_lines(points, look, 6 if kind == "cpu" else 8)]
                lines += [mark_line(points, marked, look)] if marked else []
    return [*lines, "", legend(look), *(line for note in accounting_notes(rows) for line in look.wrap(note, "dim"))]


def _figure(field: str) -> Column[HistoryRow]:
    def cell(row: HistoryRow) -> str:
        mean = getattr(row, field)
        if mean is None or is_accelerator(row.resource):
            return cells.UNKNOWN if mean is None else f"{round(mean, 1):g}"
        return cells.amount(row.resource, round(mean))

    return Column(field, field.upper(), cell, right=True)


_COLUMNS: list[Column[Any]] = [
    CLUSTER,
    Column("at", "AT", lambda row: cells.moment(row.at)),
    Column("resource", "RESOURCE", lambda row: cells.resource_label(row.resource), shrink_to=10),
    *map(_figure, CHARTED),
    Column("coverage", "KNOWN", lambda row: share_text(row.coverage), right=True, drop_order=1),
]

HISTORY: PastTable[HistoryRow] = PastTable(
    name="history",
    title="History",
    help="What was allocated, free and waited for, as means over each step.\n\n"
    "It draws a chart for each class of accelerator and for CPUs. -o wide lists the figures, model by model.",
    examples=("history", "history --since 7d --model a100", "history --during yesterday --step 1h -o csv"),
    parameters=(*period_parameters(USUAL_PERIOD), STEP, STEPS, RESOURCE, MODEL),
    needs_past=_wanted,
    row_type=HistoryRow,
    rows_of=_rows,
    columns=_COLUMNS,
    identity=("at", "resource"),
    searched=("resource",),
    coverage=_coverage,
    layout=charts,
    document_class=HistoryDocument,
    document_fields=lambda context: {"step_seconds": context.once(_steps)[0]},
)
