"""The parts of a page that stands alone: it has no script, and fetches nothing.

Every function takes plain text and escapes it. Only `Markup` passes as it is.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import groupby

from clustertop.render.chart import Point, short_number, time_ticks
from clustertop.text import safe

_WIDTH, _LEFT, _TOP, _BOTTOM = 880, 46, 8, 22
_STYLE = """
:root { --ink: #161b28; --dim: #5b6478; --rule: #e2e5ec; --allocated: #4f68b3; --free: #bfe8d4; --waiting: #d98a0b;
  --unavailable: #e7b9bd; font: 15px/1.5 Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
* { box-sizing: border-box; print-color-adjust: exact; }
body { max-width: 960px; margin: 0 auto; padding: 40px; color: var(--ink); background: #fff; }
h1 { margin: 0; font-size: 1.9rem; letter-spacing: -0.02em; }
h2 { margin: 40px 0 12px; padding-top: 20px; border-top: 2px solid var(--ink); font-size: 1.4rem; }
h3 { margin: 30px 0 6px; font-size: 1.05rem; break-after: avoid; }
p { margin: 4px 0; } .dim, footer { color: var(--dim); } footer { margin-top: 40px; font-size: 0.85rem; }
.warning { margin: 10px 0; padding: 8px 12px; border-left: 4px solid var(--waiting); background: #fdf5e6; }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); gap: 10px; margin: 16px 0; }
.figure { padding: 12px; border: 1px solid var(--rule); border-radius: 10px; break-inside: avoid; }
.figure b { display: block; font-size: 1.55rem; line-height: 1.3; } .figure span { display: block; font-size: 0.82rem; }
svg { display: block; width: 100%; height: auto; break-inside: avoid; } svg text { fill: var(--dim); font-size: 12px; }
svg line { stroke: #161b281c; } .legend { font-size: 0.85rem; color: var(--dim); }
.legend i { display: inline-block; width: 11px; height: 11px; margin: 0 5px 0 14px; }
.legend i:first-child { margin-left: 0; }
.allocated { fill: var(--allocated); background: var(--allocated); }
.free { fill: var(--free); background: var(--free); }
.waiting { fill: var(--waiting); background: var(--waiting); }
.unavailable { fill: var(--unavailable); background: var(--unavailable); }
.gap { fill: url(#gap); background: repeating-linear-gradient(135deg, #c3c9d6 0 1px, #fff 1px 4px); }
.scrolls { overflow-x: auto; } table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 8px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
th { color: var(--dim); font-size: 0.82rem; font-weight: 600; } tfoot td { font-weight: 650; border-bottom: 0; }
tr > :first-child { padding-left: 0; text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 7em; }
.bar { display: block; width: 150px; } .bar i { display: block; height: 11px; border-radius: 2px; }
@media (max-width: 640px) { body { padding: 16px; } } @media print { body { padding: 0; } tr { break-inside: avoid; } }
"""
_HATCHING = (
    '<svg style="position:absolute;width:0;height:0" aria-hidden="true"><pattern id="gap" width="6" height="6" '
    'patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="1" height="6" fill="#c3c9d6"/>'
    "</pattern></svg>"
)


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *content: str, **attributes: str | float) -> Markup:
    """An attribute that is a word of Python's, such as `class`, is given with an underscore after it."""
    written = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(safe(str(value)))}"' for key, value in attributes.items()
    )
    inside = "".join(part if isinstance(part, Markup) else escape(safe(part)) for part in content)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def page(title: str, parts: Iterable[Markup]) -> str:
    head = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    )
    body = "\n".join(parts)
    return f"{head}{tag('title', title)}<style>{_STYLE}</style></head>\n<body>{_HATCHING}\n{body}\n</body></html>\n"


def figure(title: str, value: str, note: str) -> Markup:
    return tag("div", tag("span", title), tag("b", value), tag("span", note, class_="dim"), class_="figure")


def bar(share: float) -> Markup:
    return tag("span", tag("i", class_="allocated", style=f"width:{100 * share:.1f}%"), class_="bar")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], total: Sequence[str]) -> Markup:
    def row(cell: str, texts: Sequence[str]) -> Markup:
        return tag("tr", *(tag(cell, text) for text in texts))

    body = tag("tbody", *(row("td", texts) for texts in rows))
    parts = tag("thead", row("th", headings)), body, tag("tfoot", row("td", total))
    return tag("div", tag("table", *parts), class_="scrolls")


def charts(points: Sequence[Point], title: str) -> list[Markup]:
    """What was allocated, free and unavailable, and under it what waited, with a legend. A gap is hatched."""
    stacked = {
        "unavailable": [None if point.free is None else point.total for point in points],
        "free": [None if point.free is None else (point.allocated or 0) + point.free for point in points],
        "allocated": [point.allocated for point in points],
    }
    layers = {name: values for name, values in stacked.items() if any(values)}
    known = stacked["free"] if "free" in layers else stacked["allocated"]
    parts = [_chart(points, layers, known, 200, title)]
    if any(waiting := [point.waiting for point in points]):
        layers["waiting"] = waiting
        parts.append(_chart(points, {"waiting": waiting}, waiting, 100, f"{title} that jobs waited for"))
    words: dict[str, str] = {name: name for name in ("allocated", "free", "unavailable", "waiting") if name in layers}
    if None in known or ("waiting" in layers and None in waiting):
        words["gap"] = "unknown"
    legend = [part for name, word in words.items() for part in (tag("i", class_=name), word)]
    return [tag("p", *legend, class_="legend"), *parts]


def _chart(
    points: Sequence[Point],
    layers: dict[str, list[float | None]],
    known: Sequence[float | None],
    height: int,
    title: str,
) -> Markup:
    most = max((value or 0 for values in layers.values() for value in values), default=0) or 1
    tick, floor = _round_tick(most / (height // 50)), height - _BOTTOM

    def x(position: int) -> float:
        return round(_LEFT + (_WIDTH - _LEFT) * position / len(points), 1)

    def y(value: float) -> float:
        return round(floor - (floor - _TOP) * value / most, 1)

    shapes = []
    for is_gap, run in groupby(range(len(points)), lambda position: known[position] is None):
        if is_gap:
            positions = list(run)
            left, right = x(positions[0]), x(positions[-1] + 1)
            shapes.append(tag("rect", x=left, y=_TOP, width=round(right - left, 1), height=floor - _TOP, class_="gap"))
    shapes += [tag("path", d=_outline(values, x, y), class_=name) for name, values in layers.items()]
    for value in (tick * number for number in range(int(most / tick) + 1)):
        shapes.append(tag("line", x1=_LEFT, x2=_WIDTH, y1=y(value), y2=y(value)))
        shapes.append(tag("text", short_number(value), x=_LEFT - 8, y=y(value) + 4, text_anchor="end"))
    for position, label in time_ticks([point.at for point in points], math.ceil(len(points) / 10)).items():
        if x(position) < _WIDTH - 45:
            shapes.append(tag("line", x1=x(position), x2=x(position), y1=floor, y2=floor + 16))
            shapes.append(tag("text", label, x=x(position) + 4, y=floor + 16))
    return tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=title)


def _outline(values: Sequence[float | None], x: Callable[[int], float], y: Callable[[float], float]) -> str:
    """Each mean is a flat step, since a slope would claim to know what lay between two of them."""
    steps = "".join(f"V{y(value or 0)}H{x(position + 1)}" for position, value in enumerate(values))
    return f"M{x(0)} {y(0)}{steps}V{y(0)}Z"


def _round_tick(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
