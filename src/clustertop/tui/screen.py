"""The screen: which page is on show, what surrounds it, and the keys that work on every page."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Container, HorizontalGroup
from textual.screen import Screen
from textual.timer import Timer

from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import Refresher
from clustertop.render.text import Look
from clustertop.tui import keys
from clustertop.tui.background import Background
from clustertop.tui.frame.header import Header
from clustertop.tui.frame.status import Status
from clustertop.tui.measuring import Measuring
from clustertop.tui.pages.base import MARGINS, Page, Shared
from clustertop.tui.pages.covers import covers
from clustertop.tui.pages.form import FormPage
from clustertop.tui.pages.table import TablePage
from clustertop.tui.pages.tabs import listings, open_cluster
from clustertop.tui.pages.text import screen_rows
from clustertop.tui.past import History
from clustertop.tui.styles import padded, toned
from clustertop.tui.timeline import ShownFleet, Timeline
from clustertop.tui.widgets.bars import KeyBar, TabBar
from clustertop.tui.widgets.fields import Asking, Prompt
from clustertop.tui.widgets.lines import Lines

LEAST_WIDTH, LEAST_HEIGHT = 40, 8
_TALL = 40
_MESSAGE_SECONDS = 5
_REST_SECONDS = 0.25
_ATTENDED_SECONDS = 120


class MainScreen(Screen[None], inherit_bindings=False):
    """Pages take turns inside this one screen, so that age and trouble stay in sight above every one of them.

    Every method belongs to the drawing thread. None of them waits for a cluster or walks its jobs.
    """

    AUTO_FOCUS = ""
    BINDINGS = keys.SCREEN

    def __init__(
        self,
        app: App[int],
        changed: Callable[[], object],
        monitor: Monitor,
        refresher: Refresher,
        history: History,
        *,
        look: Look,
        zone: ZoneInfo,
        queue: str | None,
        at: datetime | None,
    ) -> None:
        super().__init__()
        self._monitor, self._refresher, self._clock = monitor, refresher, monitor.clock.monotonic
        background = partial(Background, app, changed)
        self.timeline = Timeline(ShownFleet(monitor.state(), history), zone, background(), self.say)
        self.timeline.wanted = at
        self.shared = Shared(changed, background, self._open, self.timeline, Prompt(), Measuring(changed), look, queue)
        self._header, self._status = Header(self.shared), Status(monitor, refresher, self.timeline)
        self._listings = listings()
        self._stacks: dict[str, list[Page]] = {name: [] for name in self._listings}
        """The pages that are open in each tab, and in each cover: a page that is no tab, and lies over them."""
        self._covers = covers(self.shared, self._listings, self._status.tries)
        self._tab, self._covering = "nodes", ""
        self._with_bars = True
        self._message = "", 0.0
        self._used_at = self._clock()
        self._hints: tuple[object, list[str]] = None, []
        self.hints_timer: Timer | None = None
        self._top, self._position, self._breadcrumbs, self._remark = Lines(), Lines(), Lines(), Lines()
        self._tab_bar = TabBar([listing.title for listing in self._listings.values()], self._click_tab)
        self._pages, self._footer = Container(), KeyBar(compact=True, show_command_palette=False)

    def compose(self) -> ComposeResult:
        self._position.styles.width = "1fr"
        yield from (self._top, HorizontalGroup(self._tab_bar, self._position), self._breadcrumbs, self._pages)
        yield from (self._remark, self.shared.prompt, self._footer)

    @property
    def stack(self) -> list[Page]:
        name = self._covering or self._tab
        if not (stack := self._stacks.setdefault(name, [])):
            stack.append(self._covers[name]() if self._covering else TablePage(self.shared, self._listings[name]))
        return stack

    @property
    def page(self) -> Page:
        return self.stack[-1]

    def say(self, message: str) -> None:
        self._message = message, self._clock() + _MESSAGE_SECONDS

    def note_use(self) -> None:
        self._message, self._used_at = ("", 0.0), self._clock()

    async def update(self) -> None:
        """Starts whatever work is due, and draws what is ready."""
        shared, page, (width, height) = self.shared, self.page, self.app.size
        if not page.is_mounted:
            await self._pages.mount(page)
        self._monitor.check_patterns()
        self._refresher.check()
        self.timeline.update(self._monitor.state())
        shared.look = replace(shared.look, width=max(1, width - MARGINS))
        shared.attended = self._clock() - self._used_at < _ATTENDED_SECONDS
        shared.prompt.pass_on()
        self._header.update()
        self._show_only(page)
        if width < LEAST_WIDTH or height < LEAST_HEIGHT:
            self._top.show([Text(f"Needs {LEAST_WIDTH}x{LEAST_HEIGHT}; q quits"), *[Text()] * height])
            return
        around = {self._top: self._top_lines(width, height), self._breadcrumbs: self._way(), self._remark: self._said()}
        for widget, lines in around.items():
            widget.show(lines)
        page.update(max(1, height - sum(map(len, around.values())) - (3 if shared.prompt.asking else 2)))
        self._show_tabs(page.position(), width)
        await self._show_hints(page, width)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._conditions().get(action, True))

    def _conditions(self) -> dict[str, object]:
        page = self.page
        only_mine = self.shared.mine and isinstance(page, TablePage) and page.parameters.takes_mine
        return {
            "back": (self._covering or len(self.stack) > 1) and not page.check_action("clear", ()),
            "mine": not only_mine,
            "everyones": only_mine,
            "pause": not self._refresher.paused,
            "resume": self._refresher.paused,
            "now": self.timeline.wanted,
        }

    def on_mouse_down(self, event: events.MouseDown) -> None:
        meta = event.style.meta
        if "cover" in meta:
            self.action_cover(meta["cover"])
        elif "cluster" in meta:
            self._go_to("summary")
            link = self._header.link_of(meta["cluster"], meta["resource"])
            self.stack[1:] = [open_cluster(self.shared, meta["cluster"], link, {})]
        self.shared.changed()

    def action_move(self, direction: int, distance: str) -> None:
        window = self.page.window
        lines = {"row": 1, "half": max(1, window.room // 2), "page": window.room, "all": window.count}[distance]
        self.page.move(direction * lines)

    def action_tab(self, number: int) -> None:
        """A tab remembers how far it was opened; choosing it again goes back to its start."""
        if number < len(self._listings):
            name = list(self._listings)[number]
            if name == self._tab and not self._covering:
                del self.stack[1:]
            self._go_to(name)

    def action_next_tab(self, step: int) -> None:
        self.action_tab((list(self._listings).index(self._tab) + step) % len(self._listings))

    def action_sideways(self, step: int) -> None:
        if not self.page.shift(step):
            self.action_next_tab(step)

    def action_back(self) -> None:
        if len(self.stack) > 1:
            self.stack.pop()
        else:
            self._covering = ""

    def action_cover(self, name: str) -> None:
        self._go_to(self._tab, cover="" if self._covering == name else name)
        if self._covering:
            del self.stack[1:]

    def action_when(self) -> None:
        job = self.page.waiting_job
        self.action_cover("when")
        if job and isinstance(self.page, FormPage):
            has_several = len(self.shared.fleet.reports()) > 1
            self.page.ask_about({"job": job.id, "cluster": job.cluster if has_several else ""})

    def action_mine(self) -> None:
        self.shared.mine = True
        if not (isinstance(self.page, TablePage) and self.page.parameters.takes_mine):
            self._go_to("jobs")
            del self.stack[1:]

    def action_everyones(self) -> None:
        self.shared.mine = False

    def action_wide(self) -> None:
        self.shared.look = replace(self.shared.look, wide=not self.shared.look.wide)

    def action_bars(self) -> None:
        self._with_bars = not self._with_bars

    def action_pause(self) -> None:
        self._refresher.paused = True

    def action_resume(self) -> None:
        self._refresher.paused = False

    def action_read(self) -> None:
        seconds = self._refresher.request_refresh()
        self.say(f"Refreshing in {seconds:.0f}s, to spare the scheduler." if seconds >= 1 else "Refreshing.")

    def action_step(self, hours: int) -> None:
        self.timeline.step(hours)

    def action_ask_time(self) -> None:
        examples = "20m, yesterday 03:00 or 2026-11-05 14:30"
        self.shared.prompt.open(Asking("Go to: ", self.timeline.go_to, placeholder=examples))

    def action_now(self) -> None:
        self.timeline.wanted = None

    def action_quit(self) -> None:
        self.app.exit()

    def action_suspend(self) -> None:
        self.app.action_suspend_process()

    def _open(self, page: Page) -> None:
        self.shared.prompt.close()
        self.stack.append(page)

    def _go_to(self, tab: str, cover: str = "") -> None:
        self.shared.prompt.close()
        self._tab, self._covering = tab, cover

    def _click_tab(self, number: int) -> None:
        self.action_tab(number)
        self.shared.changed()

    def _show_only(self, page: Page) -> None:
        for child in list(self._pages.children):
            child.display = child is page
        prompt = self.shared.prompt
        self.set_focus(prompt.field if prompt.asking else page.focus_target())
        kept = [kept for stack in self._stacks.values() for kept in stack]
        if closed := [child for child in self._pages.children if child not in kept]:
            self._pages.remove_children(closed)

    def _top_lines(self, width: int, height: int) -> list[Text]:
        look = replace(self.shared.look, width=width)
        notices = self._status.notices(height // 8, look)
        with_bars = self._with_bars and (height >= _TALL or not self.page.needs_room)
        bars = self._header.lines(look, height * 3 // 8 - len(notices) if with_bars else 0, self._status.now)
        return [self._status.title(look, with_legend=bool(bars)), *bars, *notices]

    async def _show_hints(self, page: Page, width: int) -> None:
        """A new footer needs a layout of the whole screen, so hints about the selected row wait until it rests."""
        place = id(page), self.shared.prompt.asking, width
        hints = [action for action, is_offered in (self._conditions() | page.conditions()).items() if is_offered]
        (place_before, hints_before), self._hints = self._hints, (place, hints)
        if place != place_before:
            self._footer.first = page.hints
            await self._footer.recompose()
        elif hints != hints_before:
            if self.hints_timer:
                self.hints_timer.stop()
            self.hints_timer = self.set_timer(_REST_SECONDS, self._renew_hints)

    async def _renew_hints(self) -> None:
        await self._footer.recompose()
        self.hints_timer = None

    def _show_tabs(self, position: str, width: int) -> None:
        position = f" {position} " if position else ""
        current = None if self._covering else list(self._listings).index(self._tab)
        rest = width - self._tab_bar.lay_out(current, width, len(position)) - len(position)
        self._position.show([Text.assemble(((" " + "─" * rest)[:rest], "dim"), position)])

    def _way(self) -> list[Text]:
        """Shows the pages that led here and the active filters. With nothing to say, it takes no line."""
        look = self.shared.look
        words = [*self.page.active_filters(), *(["wide"] if look.wide else [])]
        if len(self.stack) == 1 and not words and not self._covering:
            return []
        *before, here = [page.title for page in self.stack]
        way = toned("".join(f"{name} ▸ " for name in before), "dim", look) + toned(here, "strong", look)
        return [Text(" ") + padded(Text("  ").join([way, *(toned(word, "warn", look) for word in words)]), look.width)]

    def _said(self) -> list[Text]:
        (message, until), look = self._message, replace(self.shared.look, wide=False)
        if error := self.shared.prompt.error:
            return screen_rows(look.wrap(error, "bad"), look)[:3]
        return screen_rows(look.wrap(message, "strong"), look)[:3] if self._clock() < until else []
