"""One line for one resource of a cluster: its bar, figures and trend, in columns that neighbours share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import Struct
from rich.text import Text

from clustertop.analysis.summary import SummaryRow
from clustertop.model import Report, Total
from clustertop.model.keys import BYTES, is_accelerator
from clustertop.render import cells
from clustertop.render.cells import Bar, Cell, Toned
from clustertop.render.table import Column
from clustertop.render.text import BAR_WIDTH, GAP, Look, column_widths
from clustertop.tui.frame.trend import Trend
from clustertop.tui.styles import TONES, fitted_cell, glyphs, slim_bar

_LONGEST_BAR = 40
_NARROW, _ROOMY = 66, 96


class Gauge(Struct):
    row: SummaryRow
    label: str
    trend: str
    stale: bool
    main: bool
    """Whether the restricted and waiting amounts are shown. Beside accelerators, CPUs and memory go without."""
    name: Cell = ""
    age: Cell = ""


def gauges_of(report: Report, rows: Sequence[SummaryRow], trends: Mapping[str, Trend], look: Look) -> list[Gauge]:
    """Models are shortened where room is scarce, unless two would then look alike."""
    roomy, keys = look.width >= _ROOMY, [row.resource for row in rows]
    if not roomy and len(set(map(cells.short_key, keys))) == len(keys):
        keys = list(map(cells.short_key, keys))
    trend_width = 16 if roomy else 8 if look.width >= _NARROW else 6
    return [
        Gauge(
            row,
            label=f"{key} GiB" if key in BYTES else key,
            trend=trends[row.resource].line(trend_width),
            stale=report.status == "stale",
            main=is_accelerator(key) or row is rows[0],
        )
        for row, key in zip(rows, keys, strict=True)
    ]


class GaugePanel:
    """Lays gauges out in shared columns. The bars get the room that the other columns leave."""

    def __init__(self, gauges: Sequence[Gauge], look: Look) -> None:
        self._look, self._gap = look, " " if look.width < _ROOMY else GAP
        columns = [column for column in _COLUMNS if column.needed is None or column.needed(gauges)]
        # Two columns may yet be dropped, so the room saved by their narrower gaps is not counted.
        saved = len(columns[2:]) * (len(GAP) - len(self._gap))
        self._layout = column_widths(columns, gauges, replace(look, width=look.width + saved))
        others = sum(width + len(self._gap) for _, width in self._layout) - len(self._gap) - BAR_WIDTH
        self._bar_width = max(BAR_WIDTH, min(_LONGEST_BAR, look.width - others))
        self.width = min(look.width, others + self._bar_width)

    def line(self, gauge: Gauge) -> Text:
        return Text(self._gap).join(self._cell(gauge, column, width) for column, width in self._layout)

    def _cell(self, gauge: Gauge, column: Column[Gauge], width: int) -> Text:
        cell = column.cell(gauge)
        if column.key != "bar":
            text, tone = fitted_cell(cell, width, column.right, self._look)
            return Text.assemble((text, TONES[tone]))
        bar = slim_bar(cell, self._bar_width) if isinstance(cell, Bar) else " " * self._bar_width
        # Where a source cannot tell held from unavailable, the bar must not claim either.
        bar = bar if gauge.row.allocated is not None else bar.replace("■", "▓")
        return Text(bar) if gauge.stale else glyphs(bar)


def _bar(gauge: Gauge) -> Cell:
    row = gauge.row
    if row.allocated is None and row.total is not None and row.free is not None:
        return Bar(max(0, row.total - row.free), 0, row.free)
    return cells.bar(row.allocated, row.unavailable, row.free) or " " * BAR_WIDTH


def _free(gauge: Gauge) -> Cell:
    if (row := gauge.row).demand_only:
        return ""
    free = cells.free(row.resource, Total(free=row.free, free_at_least=row.free_at_least))
    some = row.free_at_least and not gauge.stale
    return Toned(f"{free}/{cells.amount(row.resource, row.total)} free", "good" if some else "dim")


def _restricted(gauge: Gauge) -> Cell:
    row = gauge.row
    return Toned(f"{cells.amount(row.resource, row.restricted)} restr", "warn") if row.restricted and gauge.main else ""


def _waiting(gauge: Gauge) -> Cell:
    """A blank cell means that nothing waits, so unknown demand gets a question mark."""
    row = gauge.row
    if row.waiting == 0 or not gauge.main:
        return ""
    return Toned(f"{cells.amount(row.resource, row.waiting)} wait", "warn" if row.waiting else "dim")


def _limited(gauge: Gauge) -> Cell:
    row = gauge.row
    if not gauge.main or not cells.adds_to_waiting(row.waiting_on_limits, row.waiting):
        return ""
    return Toned(f"{cells.amount(row.resource, row.waiting_on_limits)} limited", "warn")


def _optional(column: Column[Gauge]) -> Column[Gauge]:
    return replace(column, needed=lambda gauges: any(map(column.cell, gauges)))


_COLUMNS: list[Column[Gauge]] = [
    _optional(Column("name", "", lambda gauge: gauge.name, shrink_to=10)),
    Column("resource", "", lambda gauge: gauge.label, shrink_to=12),
    Column("bar", "", _bar),
    Column("free", "", _free, right=True),
    _optional(Column("restricted", "", _restricted, right=True, drop_order=4)),
    _optional(Column("waiting", "", _waiting, right=True, drop_order=3)),
    _optional(Column("waiting_on_limits", "", _limited, right=True, drop_order=2)),
    Column("trend", "", lambda gauge: Toned(gauge.trend, "dim"), right=True, drop_order=1),
    _optional(Column("age", "", lambda gauge: gauge.age, right=True)),
]
