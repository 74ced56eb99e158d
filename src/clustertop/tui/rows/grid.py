"""Draws the few rows of a RowIndex that are on screen, in columns that keep still while they scroll."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from clustertop.render.table import Column
from clustertop.render.text import GAP, Look, cell_within, column_widths
from clustertop.tui.rows.row_index import Query, RowIndex, widest_rows
from clustertop.tui.styles import PLAIN, TONES, fitted_cell, glyphs, padded, strip_of

_LEAST_EXTRA = 24
"""A wide-only column of text is not worth showing in fewer characters than this."""
_LINES_KEPT = 1000
_STYLES = {tone: PLAIN + Style.parse(style) for tone, style in TONES.items()}
_SELECTED = PLAIN + Style(reverse=True)
_TARGET = _SELECTED + Style(bold=True, underline=True)

Layout = list[tuple[Column[Any], int]]


class Grid:
    """Widths start from the `widest` rows, and grow when a wider one comes into view."""

    def __init__(self, index: RowIndex, widest: Sequence[Any], look: Look, shift: int, stale: frozenset[str]) -> None:
        """The rows of `stale` clusters get a mark, and nothing in them is green."""
        self.index, self._widest, self.look, self.shift, self._stale = index, widest, look, shift, stale
        self._lines: dict[tuple[int, bool], Strip] = {}
        self._heading: tuple[object, Strip] | None = None
        self._pinned = 0
        self.layout = self._lay_out()

    @property
    def can_shift(self) -> bool:
        """Whether a further `shift` would bring more into view."""
        return _total_width(self.layout) > self.look.width and len(self.layout) > self._pinned + 1

    def lines(self, rows: Sequence[Any]) -> list[Strip]:
        has_groups = any(column.page.is_of_group for column, _ in self.layout)
        keys = [(id(row), has_groups and at > 0 and row.name == rows[at - 1].name) for at, row in enumerate(rows)]
        if unseen := [row for row, key in zip(rows, keys, strict=True) if key not in self._lines]:
            widest = widest_rows(self.index.table.columns, [*self._widest, *unseen])
            if len(self._lines) > _LINES_KEPT or any(a is not b for a, b in zip(widest, self._widest, strict=True)):
                self._widest, self._lines, self._heading = widest, {}, None
                self.layout = self._lay_out()
            for row, key in zip(rows, keys, strict=True):
                if key not in self._lines:
                    self._lines[key] = self.line(row, continues_group=key[1])
        return [self._lines[key] for key in keys]

    def heading(self, query: Query) -> Strip:
        if self._heading is None or self._heading[0] != query:
            line = Text(" ")
            for column, width in self.layout:
                text = self.look.spell(column.header)
                is_sorted = bool(text) and column.key == query.sort
                arrow = ("▼" if query.descending else "▲") if is_sorted else ""
                indent = " " * (width - len(text)) if column.right else ""
                title = Text.assemble(indent, (text, "bold underline" if is_sorted else "bold"), arrow)
                line += padded(title, width + len(GAP))
            self._heading = query, strip_of(line)
        return self._heading[1]

    def column_at(self, x: int) -> Column[Any] | None:
        for column, width in self.layout:
            if (x := x - width - len(GAP)) < 0:
                return column
        return None

    def line(
        self, row: Any, *, selected: bool = False, target: Column[Any] | None = None, continues_group: bool = False
    ) -> Strip:
        """`target` is the column of the selected row that Enter opens.

        A row that `continues_group` leaves out the group's total, which would otherwise seem to count twice.
        """
        is_stale, around = row.cluster in self._stale, _SELECTED if selected else PLAIN
        segments = [Segment("!" if is_stale else " ", _STYLES["warn"])]
        for column, width in self.layout:
            cell = "" if continues_group and column.page.is_of_group else cell_within(column, row, width)
            text, tone = fitted_cell(cell, width, column.right, self.look)
            if column.terminal_only:  # In reverse video, a full bar would look empty.
                drawn = text.rstrip()
                segments += strip_of(Text(drawn) if is_stale else glyphs(drawn))
                segments.append(Segment(text[len(drawn) :], around))
            elif column is target:
                segments += _underlined(text)
            else:
                segments.append(Segment(text, around if selected or (is_stale and tone == "good") else _STYLES[tone]))
            segments.append(Segment(GAP, around))
        line, width = Strip(segments[:-1]), self.look.width + 1
        if line.cell_length > width:
            return Strip([*line.crop(0, width - 1), Segment("…", around)])
        return line.adjust_cell_length(width, around)

    def _lay_out(self) -> Layout:
        uncut = replace(self.look, wide=True)
        if self.look.wide:
            everything = column_widths(_with_wide_cells(self.index.table.columns), self._widest, uncut)
            # A row's cluster and name stay, unless they would leave little room for what scrolls past them.
            self._pinned = 2 if _total_width(everything[:2]) <= self.look.width * 2 // 3 else 0
            return everything[: self._pinned] + everything[self._pinned + self.shift :]
        usual = [column for column in self.index.columns if not column.wide_only]
        layout = column_widths(_with_wide_cells(self.index.columns), self._widest, uncut)
        room = self.look.width - _total_width([pair for pair in layout if not pair[0].wide_only])
        if room < 0:
            return column_widths(usual, self._widest, self.look)
        chosen = []
        for column, width in layout:
            if column.wide_only:
                if len(GAP) + (width if column.right else min(width, _LEAST_EXTRA)) > room:
                    continue
                width = min(width, room - len(GAP))
                room -= width + len(GAP)
            chosen.append((column, width))
        return chosen


def _with_wide_cells(columns: Sequence[Column[Any]]) -> list[Column[Any]]:
    return [replace(column, cell=column.wide_cell or column.cell) for column in columns]


def _total_width(layout: Layout) -> int:
    return sum(width + len(GAP) for _, width in layout) - len(GAP)


def _underlined(cell: str) -> Iterator[Segment]:
    before, text, after = cell.partition(cell.strip() or " ")
    yield from (Segment(before, _SELECTED), Segment(text, _TARGET), Segment(after, _SELECTED))
