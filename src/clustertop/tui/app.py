"""The textual application: it owns the terminal, keeps keys in order, and has the screen brought up to date."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from textual import events
from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.widgets import Input
from textual.worker import WorkerFailed

from clustertop import runtime
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.clock import SYSTEM_CLOCK, Clock
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import CpuClock, Refresher
from clustertop.render.text import Look
from clustertop.tui.past import History
from clustertop.tui.screen import MainScreen
from clustertop.tui.styles import AsciiOnly

LONGEST_BACKOFF = 30.0
"""Somebody is looking, so a cluster that is back must not be shown as down for long."""
_FIELD_SECONDS = 10


class LiveView(App[int], inherit_bindings=False):
    """The caller starts and stops its `monitor`."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = """
    * {
        scrollbar-color: ansi_default; scrollbar-color-hover: ansi_default; scrollbar-color-active: ansi_default;
        scrollbar-background: ansi_default; scrollbar-background-hover: ansi_default;
        scrollbar-background-active: ansi_default;
    }
    Screen { overflow: hidden; }
    Input > .input--cursor, Input > .input--selection {
        color: ansi_default; background: ansi_default; text-style: reverse;
    }
    FooterKey:hover { color: ansi_default; background: ansi_default; }
    """

    def __init__(
        self,
        entries: Sequence[ConfiguredSource],
        interval: float | None,
        look: Look,
        history: History,
        zone: ZoneInfo,
        *,
        least_interval: float = 0,
        cpu: CpuClock | None = None,
        patterns: Sequence[str] = (),
        queue: str | None = None,
        at: datetime | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        """With `cpu`, reads come less often if they cost much. With `at`, it opens on that moment of the past."""
        super().__init__(ansi_color=True)
        self.theme, self.animation_level, self.scroll_sensitivity_y = "ansi-dark", "none", 3
        self._own_filters = [*([] if look.colour else [NoColor()]), *([] if look.unicode else [AsciiOnly()])]
        self.failure: Exception | None = None
        self.is_due = True
        """Whether an update of the screen has been asked for, and has yet to start."""
        self.monitor = Monitor(
            entries,
            interval,
            patterns=patterns,
            changes_at_once=True,
            on_change=lambda _: self.changed(),
            longest_backoff=LONGEST_BACKOFF,
            clock=clock,
        )
        refresher, look = Refresher(self.monitor, least_interval, cpu), replace(look, colour=True, widen_with="Ctrl-O")
        with self._context():
            self.main = MainScreen(
                self, self.changed, self.monitor, refresher, history, look=look, zone=zone, queue=queue, at=at
            )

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

    def changed(self) -> None:
        """Any thread may call this. Many calls in a row lead to one update."""
        if not self.is_due:
            self.is_due = True
            self.call_later(self._update)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self._own_filters

    async def on_mount(self) -> None:
        if not self.is_headless:
            for number in signal.SIGTERM, signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(number, self.exit, 128 + number)
        await self.push_screen(self.main)
        self.set_interval(1, self.changed)  # The ages on screen change every second.
        # After Ctrl-Z the shell has written over the screen.
        self.app_resume_signal.subscribe(self, lambda _: self.main.refresh())
        self.call_later(self._update)

    def on_resize(self) -> None:
        self.changed()

    def on_unmount(self) -> None:
        self.main.shared.measuring.close()

    async def on_event(self, event: events.Event) -> None:
        """A key has its whole effect before the next is looked at, since that effect decides what the next means."""
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_typed or isinstance(event, events.MouseDown):
            self.main.note_use()
        self.is_due |= is_typed  # The update below serves whatever the key changes.
        await super().on_event(event)
        if is_typed:
            taken = asyncio.Event()
            if isinstance(self.focused, Input) and self.focused.call_later(taken.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(taken.wait(), _FIELD_SECONDS)
            await self._update()

    async def _update(self) -> None:
        self.is_due = False
        if self.main.is_running and self.return_code is None:
            await self.main.update()

    def _handle_exception(self, error: Exception) -> None:
        """Replaces textual's own traceback, which prints local variables and so could print a secret."""
        cause = error.error if isinstance(error, WorkerFailed) else error
        self.failure = self.failure or (cause if isinstance(cause, Exception) else error)
        self.panic()
