"""Lays columns out as aligned text that fits a width."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from operator import attrgetter
from typing import Any, cast

from msgspec import Struct

from clustertop.render.cells import Bar, Cell, Tone, Toned, safe
from clustertop.render.pasting import CommandLine
from clustertop.render.table import Column, Row

GAP = "  "
BAR_WIDTH = 8
_SHORTEST_NAME = 12
_IN_BACKTICKS = re.compile("`[^`]+`")
_KEPT_SPACE = "\0"
"""Stands for a space at which no line may break. `Look.spell` leaves none of these in a text."""
_ANSI: dict[Tone, str] = {"good": "32", "warn": "33", "bad": "31", "dim": "2", "strong": "1"}
# Each part has its own glyph, so that colour is never the only signal.
_BAR_PARTS = ("█", "#", "34"), ("▒", "x", "31"), ("·", ".", "1;32")


@dataclass(frozen=True)
class Look:
    """How text is to be shown. The default is for a pipe."""

    width: int = 80
    wide: bool = False
    """Whether to show every column, uncut, whatever the width."""
    terminal: bool = False
    colour: bool = False
    unicode: bool = True
    widen_with: str = "-o wide"
    """What the user types to see everything."""

    def paint(self, text: str, tone: Tone | None) -> str:
        return f"\x1b[{_ANSI[tone]}m{text}\x1b[0m" if tone and text and self.colour else text

    def spell(self, text: str) -> str:
        return safe(text) if self.unicode else safe(text).replace("≥", ">=")

    def wrap(self, text: str, tone: Tone | None = None, indent: str = "  ") -> list[str]:
        """Wraps prose. A command in backticks stays on one line, even if that line is then too long."""
        width = 10**6 if self.wide else self.width
        joined = _IN_BACKTICKS.sub(lambda match: match[0].replace(" ", _KEPT_SPACE), self.spell(text))
        lines = textwrap.wrap(joined, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        return [
            self.command(line.replace(_KEPT_SPACE, " "), tone) if _KEPT_SPACE in line else self.paint(line, tone)
            for line in lines
        ]

    def command(self, text: str, tone: Tone | None = None) -> CommandLine:
        """A line with a command to paste, which is never wrapped."""
        return CommandLine(self.paint(self.spell(text), tone))


class _LaidColumn(Struct):
    declared: Column[Any]
    cells: list[Cell]
    """The column's cells, with its header as the first."""
    width: int
    plain: bool = False
    """Below the header all is printable ASCII, which needs neither escaping nor measuring."""


def table_lines(columns: Sequence[Column[Row]], rows: Sequence[Row], look: Look, fit: bool = True) -> list[str]:
    """Lays out the header, and then exactly one line for each row."""
    laid = [_lay(column, rows, look) for column in columns if _shown(column, rows, look)]
    if fit and not look.wide:
        laid = [_with_shorter_cells(column, rows, look) for column in _fitted(laid, look)]
    return list(map(str.rstrip, map(GAP.join, zip(*(_drawn(column, look) for column in laid), strict=True))))


def wrapped_table_lines(columns: Sequence[Column[Row]], rows: Sequence[Row], look: Look) -> list[str]:
    """For a table whose last column is a sentence. That goes on over further lines, where `table_lines` cuts it."""
    if look.wide:
        return table_lines(columns, rows, look)
    *others, last = _fitted([_lay(column, rows, look) for column in columns if _shown(column, rows, look)], look)
    starts = map(GAP.join, zip(*(_drawn(column, look) for column in others), strict=True))
    indent, narrow = " " * sum(column.width + len(GAP) for column in others), replace(look, width=last.width)
    lines: list[str] = []
    for start, cell in zip(starts, last.cells, strict=True):
        text, tone = cell if isinstance(cell, Toned) else (cast(str, cell), None)
        first, *rest = narrow.wrap(text, tone, indent="") or [""]
        lines += (start + GAP + first).rstrip(), *(indent + line for line in rest)
    return lines


def cell_within(column: Column[Row], row: Row, width: int) -> Cell:
    """The row's cell, in a shorter form if only that fits. With none that does, the shortest is left to be cut."""
    cell = column.cell(row)
    if column.shorter_cells and _cell_width(cell) > width:
        for cell in column.shorter_cells(row):
            if _cell_width(cell) <= width:
                break
    return cell


def _cell_width(cell: Cell) -> int:
    return BAR_WIDTH if isinstance(cell, Bar) else text_width(cell if isinstance(cell, str) else cell.text)


def _with_shorter_cells(laid: _LaidColumn, rows: Sequence[Any], look: Look) -> _LaidColumn:
    column, width = laid.declared, laid.width
    if column.shorter_cells is None or max(map(_cell_width, set(laid.cells))) <= width:
        return laid
    shortened = _lay(replace(column, cell=lambda row: cell_within(column, row, width)), rows, look)
    shortened.width = width
    return shortened


def _drawn(laid: _LaidColumn, look: Look) -> list[str]:
    width, right = laid.width, laid.declared.right
    if laid.plain and max(map(len, texts := cast(list[str], laid.cells[1:])), default=0) <= width:
        pad = str.rjust if right else str.ljust
        return [draw_cell(laid.cells[0], width, right, look), *map(pad, texts, repeat(width))]
    drawn = {cell: draw_cell(cell, width, right, look) for cell in set(laid.cells)}
    return list(map(drawn.__getitem__, laid.cells))


def column_widths(columns: Sequence[Column[Row]], rows: Sequence[Row], look: Look) -> list[tuple[Column[Row], int]]:
    """These columns fitted as `table_lines` fits them, for a view that draws a few rows at a time."""
    laid = [_lay(column, rows, look) for column in columns]
    return [(column.declared, column.width) for column in (laid if look.wide else _fitted(laid, look))]


def text_width(text: str) -> int:
    if text.isascii() or text.replace("…", "").replace("≥", "").isascii():  # our own marks need no import
        return len(text)
    from wcwidth import wcswidth

    return max(0, wcswidth(text))


def _shown(column: Column[Row], rows: Sequence[Row], look: Look) -> bool:
    if column.terminal_only and not look.terminal:
        return False
    return look.wide or (not column.wide_only and (column.needed is None or column.needed(rows)))


def _lay(column: Column[Row], rows: Sequence[Row], look: Look) -> _LaidColumn:
    """Makes a column's cells and finds its width. Most columns repeat a few values, so each is measured once."""
    cells: list[Cell] = [Toned(column.header, "strong"), *map((look.wide and column.wide_cell) or column.cell, rows)]
    if set(map(type, texts := cast(list[str], cells[1:]))) == {str} and _is_plain("".join(texts) + column.header):
        return _LaidColumn(column, cells, max(len(column.header), *map(len, texts)), plain=True)
    spelt: dict[Cell, Cell] = {}
    width = 0
    for cell in set(cells):
        if isinstance(cell, Bar):
            spelt[cell], width = cell, max(width, BAR_WIDTH)
        else:
            text = look.spell(cell if isinstance(cell, str) else cell.text)
            spelt[cell] = text if isinstance(cell, str) else Toned(text, cell.tone)
            width = max(width, text_width(text))
    return _LaidColumn(column, list(map(spelt.__getitem__, cells)), width)


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _fitted(laid: list[_LaidColumn], look: Look) -> list[_LaidColumn]:
    """Drops columns until cutting long text is enough. Names are cut last, and only on a terminal."""

    def excess(width_of: Callable[[_LaidColumn], int]) -> int:
        return sum(map(width_of, laid)) + len(GAP) * (len(laid) - 1) - look.width

    spares = sorted((column for column in laid if column.declared.drop_order), key=attrgetter("declared.drop_order"))
    for spare in spares:
        if excess(_tight_width if spare.declared.is_worth_squeezing_in else _short_width) > 0:
            laid = [column for column in laid if column is not spare]
    stages = [_short_width, _tight_width, _last_resort_width] if look.terminal else [_short_width, _tight_width]
    for least in [[width_of(column) for column in laid] for width_of in stages]:
        for _ in range(excess(attrgetter("width"))):
            if wider := [column for column, width in zip(laid, least, strict=True) if column.width > width]:
                max(wider, key=lambda column: column.width).width -= 1
    return laid


def _short_width(column: _LaidColumn) -> int:
    declared = column.declared
    return min(column.width, max(declared.shrink_to, len(declared.header))) if declared.shrink_to else column.width


def _tight_width(column: _LaidColumn) -> int:
    """Text that may be cut at all gives up another quarter."""
    short, declared = _short_width(column), column.declared
    return min(short, max(short * 3 // 4, _SHORTEST_NAME, len(declared.header))) if declared.shrink_to else short


def _last_resort_width(column: _LaidColumn) -> int:
    return _short_width(column) if column.declared.right else min(_short_width(column), _SHORTEST_NAME)


def draw_cell(cell: Cell, width: int, right: bool, look: Look) -> str:
    if isinstance(cell, Bar):
        return draw_bar(cell, look) + " " * (width - BAR_WIDTH)
    text, tone = (cell, None) if isinstance(cell, str) else cell
    if (size := text_width(text)) > width:
        text = _cut(text, width, "…" if look.unicode else "~")
        size = text_width(text)
    padding = " " * (width - size)
    return padding + look.paint(text, tone) if right else look.paint(text, tone) + padding


def _cut(text: str, width: int, mark: str) -> str:
    """Shortens text to a width. A sentence loses its end, but a name its middle, because names differ at the end."""
    name = max(text.split(" "), key=len)
    if name != text and (room := width - text_width(text) + text_width(name)) >= _SHORTEST_NAME:
        return text.replace(name, _cut(name, room, mark), 1)
    tail = "" if " " in text else text[len(text) - (width - 1) // 3 :]
    head = text[: width - 1]
    while head and text_width(head + mark + tail) > width:
        head = head[:-1]
    return head + mark + tail


def draw_bar(bar: Bar, look: Look, width: int = BAR_WIDTH) -> str:
    if not (whole := sum(bar)):
        return " " * width
    # Any part that exists gets a cell: one free card in a hundred is what people are looking for.
    cells = [max(1, round(part * width / whole)) if part else 0 for part in bar]
    cells[cells.index(max(cells))] += width - sum(cells)
    drawn = ""
    for count, (glyph, plain, colour) in zip(cells, _BAR_PARTS, strict=True):
        piece = (glyph if look.unicode else plain) * count
        drawn += f"\x1b[{colour}m{piece}\x1b[0m" if piece and look.colour else piece
    return drawn
