"""Hands the terminal's events to a Session through textual, and repaints the lines of a frame that changed."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import cache

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from clustertop import runtime
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import cpu_of_other_threads
from clustertop.render.text import Look
from clustertop.tui.session import Session
from clustertop.tui.styles import in_ascii, runs

_WHEEL_LINES = 3
_ATTRIBUTES = {"1": "bold", "2": "dim", "4": "underline", "7": "reverse"}
_PLAIN = Style(color="default", bgcolor="default")


class _Call(Message):
    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__()
        self.call = call


class Canvas(Widget, can_focus=True):
    """The only widget. It holds one screen of lines, however many rows there are."""

    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, session: Session, look: Look) -> None:
        super().__init__()
        self._session, self._look = session, look
        self.lines: list[str] = []

    def draw(self) -> None:
        if self._session.finished:
            self.app.exit()
            return
        width, height = self.size
        before, self.lines = self.lines, self._session.frame(width, height)
        if len(before) != height:
            self.refresh()
        elif changed := [Region(0, y, width, 1) for y in range(height) if before[y] != self.lines[y]]:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        pieces = runs(self.lines[y]) if y < len(self.lines) else ()
        look = self._look
        segments = [
            Segment(text if look.unicode else in_ascii(text), _style(code, look.colour)) for text, code in pieces
        ]
        return Strip(segments).adjust_cell_length(self.size.width, _PLAIN)

    def on_mount(self) -> None:
        self.set_interval(1, self.draw)  # The ages on screen change every second.
        # After Ctrl-Z the shell has written over the screen.
        self.app.app_resume_signal.subscribe(self, lambda _: self.refresh())

    def on_resize(self) -> None:
        self.draw()

    def on__call(self, message: _Call) -> None:
        message.call()
        self.draw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if event.key == "ctrl+z":
            self.app.action_suspend_process()
        else:
            self._session.press(event.character if event.is_printable and event.character else event.key)
        self.draw()

    def on_paste(self, event: events.Paste) -> None:
        self._session.page.paste(event.text)
        self.draw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1:
            self._session.click(event.x, event.y)
            self.draw()

    def on_mouse_scroll_down(self) -> None:
        self._session.page.scroll(_WHEEL_LINES)
        self.draw()

    def on_mouse_scroll_up(self) -> None:
        self._session.page.scroll(-_WHEEL_LINES)
        self.draw()


class LiveView(App[int], inherit_bindings=False):
    """The textual application. The caller starts and stops its `monitor`."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(
        self,
        entries: Sequence[ConfiguredSource],
        interval: float | None,
        look: Look,
        *,
        least_interval: float = 0,
        adapts: bool = False,
        patterns: Sequence[str] = (),
        queue: str | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self.failure: Exception | None = None
        self.monitor = Monitor(
            entries, interval, patterns=patterns, changes_at_once=True, on_change=lambda _: self._post(lambda: None)
        )
        cpu = cpu_of_other_threads if adapts else None
        self.session = Session(
            self.monitor, self._post, least_interval=least_interval, queue=queue, unicode=look.unicode, cpu=cpu
        )
        self.canvas = Canvas(self.session, look)

    def show(self) -> int:
        """Runs the view and returns its exit status. An error is raised only after the terminal is restored."""
        runtime.exempt_existing_objects()
        real_stderr = sys.__stderr__
        if os.isatty(2):
            logging.disable()  # --debug's lines would land in the middle of the screen.
        # Textual draws on stderr, which users may have redirected.
        sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
        try:
            status = self.run()
        finally:
            sys.__stderr__ = real_stderr  # type: ignore[misc]
            logging.disable(logging.NOTSET)
        if self.failure:
            raise self.failure
        return status or 0

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in signal.SIGTERM, signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(number, self.exit, 128 + number)

    def on_unmount(self) -> None:
        self.session.close()

    def _post(self, call: Callable[[], object]) -> None:
        if self.canvas.is_running:
            self.canvas.post_message(_Call(call))

    def _handle_exception(self, error: Exception) -> None:
        """Replaces textual's own traceback, which prints local variables and so could print a secret."""
        self.failure = self.failure or error
        self.panic()


@cache
def _style(code: str, colour: bool) -> Style:
    style = _PLAIN
    for part in filter(None, code.split(";")):
        if part in _ATTRIBUTES:
            style += Style.parse(_ATTRIBUTES[part])
        elif colour:
            style += Style(color=Color.from_ansi(int(part) - 30))
    return style
