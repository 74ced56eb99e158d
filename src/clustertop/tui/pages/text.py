"""Text that scrolls."""

from collections.abc import Callable, Sequence
from functools import partial

from clustertop.model import Report
from clustertop.tui.freshness import stamps_of
from clustertop.tui.ink import folded, padded
from clustertop.tui.pages.base import Context, Hints, Page, scroll_bar, step_of
from clustertop.views.text import Look

Write = Callable[[Sequence[Report], Look], list[str]]


def _written(write: Write, reports: Sequence[Report], look: Look) -> list[str]:
    return [piece for line in write(reports, look) for piece in folded(line, look.width)]


class TextPage(Page):
    """Its text is written again, off the drawing thread, whenever the fleet or the width changes."""

    def __init__(self, context: Context, title: str, write: Write) -> None:
        super().__init__(context, title)
        self.write = write
        self._written_for: object = None
        self._text: list[str] = []
        self._top = self._height = 0

    def hints(self) -> Hints:
        return ("Esc", "back"), ("w", "wide")

    def update(self) -> None:
        state, look = self.context.state, self.context.look
        if not self.background.busy and self._written_for != (wanted := (stamps_of(state.reports), look, self.write)):
            self._written_for = wanted
            self.background.run(partial(_written, self.write, state.reports, look), partial(setattr, self, "_text"))

    def lines(self, height: int) -> list[str]:
        self._height = height
        self.scroll(0)
        shown = zip(self._text[self._top :], scroll_bar(self._top, height, len(self._text)), strict=False)
        return [f" {padded(line, self.context.look.width)}{bar}" for line, bar in shown]

    def act(self, action: str) -> bool:
        if step := step_of(action, self._height, len(self._text)):
            self.scroll(step)
        return bool(step)

    def scroll(self, lines: int) -> None:
        self._top = max(0, min(self._top + lines, len(self._text) - self._height))

    def position(self) -> str:
        if self.background.busy and not self._text:
            return "working…"
        place = f"{self._top + self._height}/{len(self._text)} lines" if len(self._text) > self._height else ""
        return ("updating… " * self.background.slow + place).rstrip()
