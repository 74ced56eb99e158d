"""A page of text that scrolls."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.strip import Strip

from clustertop.render.pasting import CommandLine, continued
from clustertop.render.text import Look, text_width
from clustertop.tui.pages.base import MARGINS, JobName, Page, Shared
from clustertop.tui.styles import folded, strip_of
from clustertop.tui.timeline import ShownFleet
from clustertop.tui.widgets.lines import Window

Write = Callable[[ShownFleet, Look], Sequence[str | Text]]
"""A `str` is a line as the command prints it, in its colours."""


def screen_rows(lines: Iterable[str | Text], look: Look) -> list[Text]:
    """Breaks long lines into rows, so that nothing is cut and a command can still be copied."""
    rows: list[Text] = []
    for line in lines:
        text = Text.from_ansi(line) if isinstance(line, str) else line
        if isinstance(line, CommandLine) and text.cell_len > look.width:
            # These rows go from edge to edge, because a margin would be copied into the command.
            rows += map(Text, continued(line, look.width + MARGINS, text_width))
        else:
            rows += (Text(" ") + row for row in folded(text, look.width))
    return rows


def _written(write: Write, fleet: ShownFleet, look: Look) -> list[Strip]:
    return [strip_of(row) for row in screen_rows(write(fleet, look), look)]


class TextPage(Page):
    """Its text is written again, off the drawing thread, whenever the fleet or the width changes."""

    def __init__(
        self, shared: Shared, title: str, write: Write, *, job: JobName | None = None, every_second: bool = False
    ) -> None:
        """`job` is the job that it is about."""
        super().__init__(shared, title, Window(shared.changed))
        self.write, self._job, self._every_second = write, job, every_second
        self._written_for: object = None
        self._text: list[Strip] = []
        self._text_moment = shared.fleet.moment

    @property
    def waiting_job(self) -> JobName | None:
        return self._job

    def compose(self) -> ComposeResult:
        yield self.window

    def update(self, height: int) -> None:
        fleet, look, window = self.shared.fleet, self.shared.look, self.window
        wanted = fleet.stamp, look, self.write, self._every_second and int(time.monotonic())
        if not self.background.busy and self._written_for != wanted:
            self._written_for = wanted
            self.background.run(partial(_written, self.write, fleet, look), partial(self._take, fleet), fleet.moment)
        window.resize(len(self._text), height)
        rows = self._text[window.top : window.top + height] if self._is_current else []
        # The scroll bar would cover the backslash of a continued command.
        window.styles.scrollbar_size_vertical = 0 if any(row.cell_length > look.width + 1 for row in rows) else 1
        window.show_strips(rows)

    def position(self) -> str:
        window = self.window
        if self.background.busy and not (self._text and self._is_current):
            return "working…"
        place = f"{window.top + window.room}/{window.count}" if window.max_scroll_y else ""
        return f"updating… {place}".rstrip() if self.background.slow else place

    @property
    def _is_current(self) -> bool:
        """Text about one moment must never stand under the title of another."""
        return self._text_moment == self.shared.fleet.moment

    def _take(self, fleet: ShownFleet, text: list[Strip]) -> None:
        self._text, self._text_moment = text, fleet.moment
