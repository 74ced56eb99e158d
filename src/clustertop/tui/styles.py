"""Styled text, in the terminal's own colours and background, so that a light theme works as well as a dark one."""

from itertools import accumulate

from rich.cells import chop_cells
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.color import Color
from textual.filter import LineFilter
from textual.strip import Strip

from clustertop.render.cells import Bar, Cell, Tone
from clustertop.render.text import BAR_WIDTH, Look, draw_bar, draw_cell, text_width

PLAIN = Style(color="default", bgcolor="default")
TONES: dict[Tone | None, str] = {
    "good": "green",
    "warn": "yellow",
    "bad": "red",
    "dim": "dim",
    "strong": "bold",
    None: "none",
}
_GLYPH_STYLES = {"[█■●▓]+": "blue", "[□○·]+": "bold green", "[▒✕]+": "red"}
_CONSOLE = Console()
# The first line has each glyph that we draw, and the second what stands for it without Unicode.
_ASCII = str.maketrans(
    "─▸▲▼…·▓█▒■□●○✕▁▂▃▄▅▆▇",
    "->^v~.%#x#.*ox_.-~=+*",
)


def toned(text: str, tone: Tone | None, look: Look) -> Text:
    """Anybody's text may be given, since neither markup nor escapes in it have any effect."""
    return Text.assemble((look.spell(text), TONES[tone]))


def glyphs(text: str) -> Text:
    """Colours a bar, or a row of devices."""
    coloured = Text(text)
    for pattern, style in _GLYPH_STYLES.items():
        coloured.highlight_regex(pattern, style)
    return coloured


def slim_bar(bar: Bar, width: int) -> str:
    """Draws a bar in the devices' glyphs, because full blocks on neighbouring lines run into each other."""
    return draw_bar(bar, Look(), width).replace("█", "■").replace("▒", "✕")


def fitted_cell(cell: Cell, width: int, right: bool, look: Look) -> tuple[str, Tone | None]:
    """Cuts or pads a cell to its column, as the command does."""
    if isinstance(cell, Bar):
        return draw_bar(cell, Look()) + " " * (width - BAR_WIDTH), None
    text, tone = (cell, None) if isinstance(cell, str) else cell
    return draw_cell(look.spell(text), width, right, look), tone


def padded(line: Text, width: int) -> Text:
    """Makes the line exactly this wide. A line that is too long ends in an ellipsis."""
    line = line.copy()
    line.truncate(max(1, width), overflow="ellipsis", pad=True)
    return line


def spread(left: Text, right: Text, width: int) -> Text:
    """Puts one text at each edge of a line. If they do not fit, the left one is cut."""
    return padded(left, width - right.cell_len) + right


def folded(line: Text, width: int) -> list[Text]:
    """Breaks the line into rows of this width, so that none of it is lost."""
    if line.cell_len <= width:
        return [line]
    return list(line.divide(accumulate(map(len, chop_cells(line.plain, width)[:-1]))))


def strip_of(line: Text) -> Strip:
    return Strip(line.render(_CONSOLE)).apply_style(PLAIN)


class AsciiOnly(LineFilter):
    """Replaces every other character with ASCII of the same width, so that columns stay aligned."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [segment if segment.text.isascii() else _in_ascii(segment) for segment in segments]


def _in_ascii(segment: Segment) -> Segment:
    text = segment.text.translate(_ASCII)
    return Segment("".join(sign if sign.isascii() else "?" * text_width(sign) for sign in text), segment.style)
