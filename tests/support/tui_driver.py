"""Runs the real app under textual's pilot, one step at a time, so that its users need not be async.

No step counts on time. Each ends when the view has nothing left to work out or draw.
"""

import asyncio
import time
from contextlib import contextmanager
from unittest.mock import patch
from zoneinfo import ZoneInfo

from textual import events
from textual.keys import _character_to_key

from clustertop.history.location import locate
from clustertop.render.text import Look
from clustertop.tui.app import LiveView
from clustertop.tui.past import History

PATIENCE = 120


class Driver:
    def __init__(self, view, runner, pilot):
        self.view, self._runner, self._pilot = view, runner, pilot
        self.waits_for_workers = True

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def until(self, holds):
        """Lets the app run until this holds and nothing is left to work out."""

        async def wait():
            end, quiet_rounds = time.monotonic() + PATIENCE, 0
            self.view.changed()
            while not self.view.failure and self.view.return_code is None:
                await (self._pilot.pause(0) if self._is_quiet() else asyncio.sleep(0.002))
                quiet_rounds = quiet_rounds + 1 if self._is_quiet() else 0
                if quiet_rounds >= 2 and holds():
                    return
                assert time.monotonic() < end, self.text
            if self.view.failure:
                raise self.view.failure

        self.run(wait())
        return self

    def _is_quiet(self):
        """Textual has no public way to ask whether a layout, or a new footer, is still to come."""
        view, screen = self.view, self.view.main
        if view.is_due or view.message_queue_size or (self.waits_for_workers and view.workers):
            return False
        if screen.hints_timer or screen._layout_required or screen._callbacks:
            return False
        return all(widget.is_mounted and not widget.message_queue_size for widget in screen.walk_children())

    def type_ahead(self, *keys):
        """Sends all keys before the first has had its effect, as a slow connection does."""
        for key in keys:
            name, character = (_character_to_key(key), key) if len(key) == 1 else (key, None)
            self.view.post_message(events.Key(name, character))
        return self.until(lambda: True)

    def press(self, *keys):
        for key in keys:
            self.type_ahead(key)
        return self

    def paste(self, text):
        self.view.post_message(events.Paste(text))
        return self.until(lambda: True)

    def place_of(self, text):
        """The last place where the screen says this."""
        y = max(y for y, line in enumerate(self.lines) if text in line)
        return self.lines[y].index(text) + len(text) - len(text.lstrip()), y

    def click(self, text):
        self.run(self._pilot.click(offset=self.place_of(text)))
        return self.until(lambda: True)

    def wheel(self, down):
        kind = events.MouseScrollDown if down else events.MouseScrollUp
        self.view.post_message(kind(None, 5, 15, 0, 0, 0, False, False, False))
        return self.until(lambda: True)

    def resize(self, width, height):
        self.run(self._pilot.resize_terminal(width, height))
        return self.until(lambda: len(self.lines) == height)

    def refresh(self):
        before = self.view.monitor.state().version
        self.view.monitor.refresh()
        self.view.monitor.wait(lambda state: state.version > before and not self.view.monitor.underway(), PATIENCE)
        return self.until(lambda: True)

    @property
    def page(self):
        return self.view.main.page

    @property
    def strips(self):
        with self.view._context():
            return self.view.main._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def words(self):
        return " ".join(self.text.split())

    @property
    def body(self):
        """The lines between the tabs and what is at the foot."""
        start, end = self.view.main.query_one("TabBar").region.bottom, self.page.parent.region.bottom
        return [line for line in self.lines[start:end] if line.strip()]

    @property
    def selected(self):
        """Returns the screen line of the highlighted row, and its words."""
        marked = [(y, strip) for y, strip in enumerate(self.strips) if y and sum(_reversed(strip)) > 30]
        assert len(marked) == 1, self.text
        return marked[0][0], marked[0][1].text.split()

    @property
    def underlined(self):
        """The cell of the highlighted row that Enter opens."""
        return "".join(segment.text for segment in self.strips[self.selected[0]] if segment.style.underline)

    def column(self, heading):
        """Returns the first word of each cell under a heading."""
        y = next(y for y, line in enumerate(self.body) if heading in line)
        x = self.body[y].index(heading)
        rows = self.body[y + 1 :]
        end = next((n for n, line in enumerate(rows) if line.startswith("──")), len(rows))
        return [line[x:].split()[0] for line in rows[:end]]


def _reversed(strip):
    return (len(segment.text) for segment in strip if segment.style and segment.style.reverse)


@contextmanager
def driven(entries, size=(80, 24), interval=None, colour=True, unicode=True, history=None, **options):
    """Without an interval the fleet is read once, and then only when `r` is pressed."""
    look = Look(terminal=True, colour=colour, unicode=unicode)
    view = LiveView(entries, interval, look, history or History(locate(None)), ZoneInfo("UTC"), **options)
    # `strips` draws the frames that a test looks at. Drawing all the others too would take a third of its time.
    view.main._compositor_refresh = lambda: view.main._dirty_widgets.clear()
    with (
        patch("textual.screen.UPDATE_PERIOD", 0.005),
        patch("clustertop.tui.screen._REST_SECONDS", 0.001),
        view.monitor,
        asyncio.Runner() as runner,
    ):
        if interval is None:
            view.monitor.refresh()
        running = view.run_test(size=size)
        pilot = runner.run(running.__aenter__())
        try:
            yield Driver(view, runner, pilot)
        finally:
            runner.run(running.__aexit__(None, None, None))
