"""Bars for each cluster and accelerator model, with as much detail as the terminal has room for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import zip_longest

from rich.text import Text

from clustertop.analysis.selection import Filters
from clustertop.analysis.summary import SummaryRow, summary_rows
from clustertop.answers.headings import facts
from clustertop.answers.summary import SUMMARY
from clustertop.model import Report
from clustertop.model.keys import is_accelerator
from clustertop.render import cells
from clustertop.render.cells import Toned
from clustertop.render.freshness import age, stamp_of
from clustertop.render.table import Link
from clustertop.render.text import Look
from clustertop.text import counted
from clustertop.tui.frame.gauges import GaugePanel, gauges_of
from clustertop.tui.frame.trend import Trend
from clustertop.tui.pages.base import Shared
from clustertop.tui.styles import padded, spread, toned

_HEADED_PANEL_WIDTH = 66
"""The width of a panel in which each cluster has a heading line."""
_COMPACT_PANEL_WIDTH = 78
"""The width of a panel that has a column for the clusters' names instead."""
_SHORTEST_HEADING = 60

_Block = tuple[Report, Sequence[SummaryRow]]


@dataclass(frozen=True)
class _Summary:
    """The figures and facts that the header shows of one snapshot."""

    stamp: object
    rows: Sequence[SummaryRow]
    facts: str


class Header:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self.background = shared.background()
        self._summaries: dict[str, _Summary] = {}
        self._trends: defaultdict[str, defaultdict[str, Trend]] = defaultdict(lambda: defaultdict(Trend))
        self._moment: datetime | None = None
        """The moment that the summaries are of."""
        self._drawn: tuple[object, list[Text]] = None, []

    def update(self) -> None:
        fleet = self._shared.fleet
        reports = [report for report in fleet.reports() if report.snapshot]
        due = [report for report in reports if not self._is_summarized(report)]
        if (due or self._moment != fleet.moment) and not self.background.busy:
            filters, take = Filters(queue=self._shared.queue), partial(self._take, due, fleet.moment)
            self.background.run(lambda: [_summarize(report, filters) for report in due], take)

    def lines(self, look: Look, most: int, now: datetime) -> list[Text]:
        """A bar carries its cluster and resource as metadata, for a click."""
        if self._moment != self._shared.fleet.moment:  # Blank lines keep the page still until the figures are there.
            return [Text() for _ in self._drawn[1][: max(0, most)]]
        wanted = look, most, self._shared.fleet.state.version, int(now.timestamp())
        if self._drawn[0] != wanted:
            self._drawn = wanted, self._draw(look, most, now) if most > 0 else []
        return self._drawn[1]

    def link_of(self, cluster: str, resource: str | None) -> Link | None:
        """A bar leads where the first cell of its row in the summary does, and a heading to all nodes."""
        link = SUMMARY.columns[0].link
        rows = [row for row in self._summaries[cluster].rows if row.resource == resource]
        return link(rows[0]) if link and rows else Link("nodes", {})

    def _is_summarized(self, report: Report) -> bool:
        summary = self._summaries.get(report.cluster)
        return summary is not None and summary.stamp == stamp_of(report)

    def _take(self, reports: Sequence[Report], moment: datetime | None, summaries: Sequence[_Summary]) -> None:
        for report, summary in zip(reports, summaries, strict=True):
            self._summaries[report.cluster] = summary
            for row in summary.rows if report.status != "stale" and not moment else ():
                if row.total and row.free is not None:
                    self._trends[report.cluster][row.resource].add(1 - row.free / row.total)
        self._moment, self._drawn = moment, (None, self._drawn[1])

    def _draw(self, look: Look, most: int, now: datetime) -> list[Text]:
        reports = [
            report for report in self._shared.fleet.reports() if report.snapshot and report.cluster in self._summaries
        ]
        if not reports:
            return []
        for headed in True, False:
            blocks = [(report, _chosen(self._summaries[report.cluster].rows, headed)) for report in reports]
            panel_width = _HEADED_PANEL_WIDTH if headed else _COMPACT_PANEL_WIDTH
            across = max(1, min(len(blocks), look.width // panel_width))
            packings = (_packed(blocks, height, headed=headed) for height in range(1, most + 1))
            if panels := next((packing for packing in packings if 0 < len(packing) <= across), None):
                return self._side_by_side(panels, look, now, headed=headed)
        if not (panels := _packed_with_fewer_bars(blocks, across, max(1, most - 1))):
            return []
        hidden = sum(len(rows) for _, rows in blocks) - sum(len(rows) for panel in panels for _, rows in panel)
        more = toned(f" and {counted(hidden, 'more bar')}; tab 1 lists them all", "dim", look)
        return [*self._side_by_side(panels, look, now, headed=False), more][:most]

    def _side_by_side(
        self, panels: Sequence[Sequence[_Block]], look: Look, now: datetime, *, headed: bool
    ) -> list[Text]:
        width = look.width // len(panels)
        inner = replace(look, width=width - (2 if len(panels) == 1 else 3), wide=False)
        drawn = [self._panel(blocks, headed, inner, now) for blocks in panels]
        return [
            Text().join(padded(Text(" ") + line, width) for line in lines)
            for lines in zip_longest(*drawn, fillvalue=Text())
        ]

    def _panel(self, blocks: Sequence[_Block], headed: bool, look: Look, now: datetime) -> list[Text]:
        trends = defaultdict[str, defaultdict[str, Trend]](lambda: defaultdict(Trend)) if self._moment else self._trends
        gauges = [gauges_of(report, rows, trends[report.cluster], look) for report, rows in blocks]
        if not headed:
            for (report, _), (first, *_) in zip(blocks, gauges, strict=True):
                first.name, first.age = _name(report), _age(report, now)
        panel = GaugePanel([gauge for own in gauges for gauge in own], look)
        heading_look = replace(look, width=max(panel.width, _SHORTEST_HEADING))
        lines: list[Text] = []
        for (report, _), own in zip(blocks, gauges, strict=True):
            heading = [(self._heading(report, heading_look, now), None)] if headed else []
            for line, resource in (*heading, *((panel.line(gauge), gauge.row.resource) for gauge in own)):
                lines.append(padded(line, look.width))
                lines[-1].apply_meta({"cluster": report.cluster, "resource": resource})
        return lines

    def _heading(self, report: Report, look: Look, now: datetime) -> Text:
        told = toned(f"  {self._summaries[report.cluster].facts}", "dim", look)
        return spread(toned(*_name(report), look) + told, Text(" ") + toned(*_age(report, now), look), look.width)


def _summarize(report: Report, filters: Filters) -> _Summary:
    assert report.snapshot
    rows = list(summary_rows(report.cluster, report.snapshot, filters))
    return _Summary(stamp_of(report), rows, ", ".join(facts(report.snapshot)))


def _chosen(rows: Sequence[SummaryRow], headed: bool) -> Sequence[SummaryRow]:
    """A cluster without accelerators shows its CPUs."""
    wanted = [row for row in rows if is_accelerator(row.resource) or (headed and row.resource in ("cpu", "memory"))]
    return wanted or [row for row in rows if row.resource == "cpu"]


def _packed_with_fewer_bars(blocks: Sequence[_Block], across: int, height: int) -> list[list[_Block]]:
    """Each cluster gets as many bars as fit, so that one with many models does not crowd out the others."""
    for bars in range(height, 0, -1):
        panels = _packed([(report, rows[:bars]) for report, rows in blocks], height, headed=False)
        if len(panels) <= across:
            break
    return panels[:across]


def _packed(blocks: Sequence[_Block], height: int, *, headed: bool) -> list[list[_Block]]:
    """Packs the clusters, in order, into panels of this height. It returns no panels if one cluster is taller."""
    panels: list[list[_Block]] = []
    room = 0
    for block in blocks:
        _, rows = block
        size = len(rows) + 1 if headed else len(rows)
        if size > height:
            return []
        if size > room:
            panels.append([])
            room = height
        if size:
            panels[-1].append(block)
            room -= size
    return panels


def _name(report: Report) -> Toned:
    return Toned(report.cluster, cells.STATE_TONES.get(report.status, "strong"))


def _age(report: Report, now: datetime) -> Toned:
    text = age(report, now).rjust(3)
    return Toned(f"stale {text}", "warn") if report.status == "stale" else Toned(text, "dim")
