"""Widgets that hold only the lines on screen, however many there are to scroll through."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollBarRender
from textual.strip import Strip
from textual.widget import Widget

from clustertop.tui.styles import PLAIN, strip_of


class Lines(Widget):
    """It is as high as its lines, and repaints only those that changed."""

    DEFAULT_CSS = "Lines { height: 0; }"
    strips: Sequence[Strip] = ()
    _texts: Sequence[Text] = ()

    def show(self, texts: Sequence[Text]) -> None:
        if texts != self._texts:
            self._texts = texts
            self.show_strips([strip_of(text) for text in texts])

    def show_strips(self, strips: Sequence[Strip]) -> None:
        before, self.strips = self.strips, strips
        if len(before) != len(strips):
            self.styles.height = len(strips)
            self.refresh()
        elif changed := [Region(0, y, self.size.width, 1) for y, old in enumerate(before) if old is not strips[y]]:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        strip = self.strips[y] if y < len(self.strips) else Strip([])
        return strip.adjust_cell_length(self.size.width, PLAIN)


class _WholeCellBar(ScrollBarRender):
    VERTICAL_BARS = [" "]


class Window(Lines, ScrollView, can_focus=False, inherit_bindings=False):
    """Shows `room` of `count` lines, from `top` on. Its owner draws them, and is told when the mouse scrolls."""

    DEFAULT_CSS = "Window { height: 0; overflow: hidden auto; scrollbar-size-vertical: 1; }"

    def __init__(self, on_scroll: Callable[[], object], headings: int = 0) -> None:
        super().__init__()
        self._on_scroll, self._headings = on_scroll, headings
        self.count, self.room = 0, 1

    @property
    def max_scroll_y(self) -> int:
        """Textual would know this only after the next layout, and keys that were typed ahead come before that."""
        return max(0, self.count - self.room)

    @property
    def top(self) -> int:
        return round(self.scroll_y)

    def scroll_to_line(self, top: int) -> None:
        self.scroll_target_y = self.scroll_y = top

    def resize(self, count: int, room: int) -> None:
        self.count, self.room = count, max(1, room)
        if (size := Size(1, count + self._headings)) != self.virtual_size:
            # A plain assignment would lay out the whole screen again, for each key of a search.
            self.set_reactive(Widget.virtual_size, size)
            self._scroll_update(size)
        self.scroll_to_line(self.top)

    def on_mount(self) -> None:
        self.vertical_scrollbar.renderer = _WholeCellBar  # type: ignore[misc]

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        if self.is_mounted:
            self.vertical_scrollbar.position = new_value
        self._on_scroll()


class Rows(Window):
    """A window under a line of headings. One `row` is selected, and it is always on screen."""

    def __init__(self, on_scroll: Callable[[], object]) -> None:
        super().__init__(on_scroll, headings=1)
        self._row = 0

    @property
    def row(self) -> int:
        return max(self.top, min(self._row, self.top + self.room - 1, self.count - 1))

    @property
    def line(self) -> int:
        return self.row - self.top

    def resize(self, count: int, room: int) -> None:
        row = self.row
        super().resize(count, room)
        self.select(row)

    def select(self, row: int, line: int | None = None) -> None:
        """The list scrolls as little as it can, or so as to put the row on `line` of the screen."""
        self._row = row = max(0, min(row, self.count - 1))
        top = self.top if line is None else row - line
        self.scroll_to_line(min(max(top, row - self.room + 1), row))
