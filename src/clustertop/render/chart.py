"""Draws figures over time as columns of text."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from clustertop.render.cells import Tone
from clustertop.render.text import Look

_LABEL_WIDTH = 7
_WIDEST_COLUMN = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"


class Point(NamedTuple):
    """One step of a chart. Null is unknown, and is never drawn as zero."""

    at: datetime
    """In the zone that the chart is to show."""
    total: float | None
    allocated: float | None
    free: float | None
    waiting: float | None
    coverage: float


class _Glyphs(NamedTuple):
    allocated: str
    free: str
    waiting: str
    axis: str
    tick: str
    corner: str
    whole: str
    partly: str


_UNICODE = _Glyphs("█", "·", "▒", "│", "┤", "└", "─", "╌")
_ASCII = _Glyphs("#", ".", "+", "|", "|", "+", "-", "~")
_UNKNOWN = "?"


def legend(look: Look) -> str:
    glyphs = _UNICODE if look.unicode else _ASCII
    return (
        f"{glyphs.allocated} allocated  {look.paint(glyphs.free, 'good')} free  {look.paint(glyphs.waiting, 'warn')} "
        f"waiting  {_UNKNOWN} unknown  {glyphs.partly} partly known"
    )


def chart_lines(points: Sequence[Point], look: Look, height: int = 8) -> list[str]:
    """What is allocated and free, stacked up to the total, and under it what waits, on a scale of its own."""
    glyphs = _UNICODE if look.unicode else _ASCII
    columns = _fitted(points, look.width - _LABEL_WIDTH - 2)
    top = max(max(point.total or 0, (point.allocated or 0) + (point.free or 0)) for point in columns)
    stacks = [_stack(point, top or 1, height, glyphs, look) for point in columns]
    lines = _plot(stacks, {0: top, height // 2: top / 2} if top else {0: 0}, glyphs)
    lines.append(_baseline([(point.allocated, point.coverage) for point in columns], glyphs, look))
    if most := max(point.waiting or 0 for point in columns):
        rows = max(2, height // 3)
        heights = [math.ceil((point.waiting or 0) / most * rows) for point in columns]
        bars = [[look.paint(glyphs.waiting, "warn")] * cells + [" "] * (rows - cells) for cells in heights]
        lines += _plot(bars, {0: most}, glyphs)
        lines.append(_baseline([(point.waiting, point.coverage) for point in columns], glyphs, look))
    return [*lines, " " * (_LABEL_WIDTH + 2) + _time_labels([point.at for point in columns])]


def mark_line(points: Sequence[Point], moment: datetime, look: Look) -> str:
    """Points from below at the column of a chart that has this moment in it."""
    times = [point.at for point in _fitted(points, look.width - _LABEL_WIDTH - 2)]
    if moment < times[0]:
        return ""
    column = times.index(max(time for time in times if time <= moment))
    return " " * (_LABEL_WIDTH + 2 + column) + look.paint("▲" if look.unicode else "^", "strong")


def short_number(value: float) -> str:
    """At most five characters: `3.5`, `128`, `12.3k`."""
    for size, letter in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= 10 * size:
            return f"{value / size:.3g}{letter}" if value < 999 * size else f"{value / size:.0f}{letter}"
    return f"{value:.0f}" if value >= 100 else f"{round(value, 2):.3g}"


def _fitted(points: Sequence[Point], width: int) -> list[Point]:
    if len(points) <= width:
        return [point for point in points for _ in range(min(_WIDEST_COLUMN, width // len(points)))]
    size = math.ceil(len(points) / width)
    return [_mean(points[start : start + size]) for start in range(0, len(points), size)]


def _mean(points: Sequence[Point]) -> Point:
    def mean(values: Sequence[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if known else None

    _, total, allocated, free, waiting, coverage = zip(*points, strict=True)
    return Point(points[0].at, mean(total), mean(allocated), mean(free), mean(waiting), mean(coverage) or 0)


def _stack(point: Point, top: float, height: int, glyphs: _Glyphs, look: Look) -> list[str]:
    """One column's cells, from the bottom. Whatever exists gets a cell, so a full cluster differs from a busy one."""
    if point.allocated is None:
        return [" "] * height
    filled = point.allocated / top * height
    held = max(1, round(filled)) if point.allocated else 0
    if point.free is None and look.unicode:
        whole, eighths = divmod(max(1, round(filled * 8)) if point.allocated else 0, 8)
        return [*glyphs.allocated * whole, _EIGHTHS[eighths], *" " * height][:height]
    free = max(1, round(filled + point.free / top * height) - held) if point.free else 0
    held = min(held, height - min(free, 1))
    return [*glyphs.allocated * held, *[look.paint(glyphs.free, "good")] * free, *" " * height][:height]


def _plot(columns: Sequence[Sequence[str]], labels: dict[int, float], glyphs: _Glyphs) -> list[str]:
    lines = []
    for row, cells in enumerate(reversed(list(zip(*columns, strict=True)))):
        label, axis = (short_number(labels[row]), glyphs.tick) if row in labels else ("", glyphs.axis)
        lines.append(f"{label:>{_LABEL_WIDTH}} {axis}{''.join(cells)}".rstrip())
    return lines


def _baseline(columns: Sequence[tuple[float | None, float]], glyphs: _Glyphs, look: Look) -> str:
    def mark(value: float | None, coverage: float) -> str:
        tone: Tone | None = "dim" if value is None else None
        return look.paint(_UNKNOWN if value is None else glyphs.whole if coverage > 0.99 else glyphs.partly, tone)

    return f"{0:>{_LABEL_WIDTH}} {glyphs.corner}" + "".join(mark(*column) for column in columns)


def time_ticks(times: Sequence[datetime], apart: int) -> dict[int, str]:
    """Labels some of the positions, at least `apart` from one another. Each stands at the start of its step."""
    days = (times[-1] - times[0]).total_seconds() / 86400
    starts = [
        position
        for position, time in enumerate(times)
        if not position or time.timestamp() != times[position - 1].timestamp()
    ]
    midnights = [position for position in starts[1:] if times[position].date() != times[position - 1].date()]
    if not (times[0].hour or times[0].minute):
        midnights.insert(0, 0)
    ticks: dict[int, str] = {}
    for position in (
        midnights if days > 3 else [position for position in starts if not times[position].second] or starts
    ):
        time = times[position]
        if not ticks or position - max(ticks) >= apart:
            is_day = days > 3 or not (time.hour or time.minute)
            ticks[position] = f"{time:%Y-%m}" if days > 400 else f"{time:%b} {time.day}" if is_day else f"{time:%H:%M}"
    return ticks


def _time_labels(times: Sequence[datetime]) -> str:
    line = ""
    for position, label in time_ticks(times, 10).items():
        if not line or position + len(label) <= len(times):
            line = line.ljust(position) + label
    return line
