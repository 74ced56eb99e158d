"""What every page can do, and what all of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from textual.widget import Widget

from clustertop.render.text import Look
from clustertop.tui import keys
from clustertop.tui.background import Background
from clustertop.tui.measuring import Measuring
from clustertop.tui.timeline import ShownFleet, Timeline
from clustertop.tui.widgets.fields import Prompt
from clustertop.tui.widgets.lines import Window

MARGINS = 2
"""The margins take one column for marks on the left, and one for the scroll bar on the right."""


class JobName(NamedTuple):
    """An id alone may name a job on each of several clusters."""

    cluster: str
    id: str


@dataclass
class Shared:
    changed: Callable[[], object]
    """Asks for the screen to be brought up to date. Any thread may call it."""
    background: Callable[[], Background]
    open: Callable[["Page"], None]
    timeline: Timeline
    prompt: Prompt
    measuring: Measuring
    look: Look
    """How a page's text is shown. Its width is that inside the margins."""
    queue: str | None = None
    mine: bool = False
    attended: bool = True
    """Whether somebody has used the view lately, so that it pays to prepare for their next key."""

    @property
    def fleet(self) -> ShownFleet:
        return self.timeline.shown


class Page(Widget, can_focus=True):
    """A page takes those of `keys.PAGE` for which it has an action."""

    BINDINGS = keys.PAGE
    needs_room = True
    """Whether the bars make way for this page on a short terminal."""
    hints: tuple[str, ...] = ()
    """Which of the keys that work everywhere come first in the footer while it is on show."""

    def __init__(self, shared: Shared, title: str, window: Window) -> None:
        super().__init__()
        self.shared, self.title, self.window = shared, title, window
        self.background = shared.background()

    @property
    def busy(self) -> bool:
        return self.background.busy

    @property
    def waiting_job(self) -> JobName | None:
        """The waiting job that the user is looking at."""
        return None

    def update(self, height: int) -> None:
        """Starts whatever work is due, and draws what is ready. It is called only for the page on show."""
        raise NotImplementedError

    def move(self, lines: int) -> None:
        self.window.scroll_to_line(self.window.top + lines)

    def shift(self, columns: int) -> bool:
        """Scrolls sideways, and returns whether this page can."""
        return False

    def position(self) -> str:
        return ""

    def active_filters(self) -> list[str]:
        return []

    def focus_target(self) -> Widget:
        return self

    def conditions(self) -> dict[str, object]:
        """For each action that is not always on offer, whether it is now."""
        return {}

    def watch_has_focus(self, _has_focus: bool) -> None:
        """No style depends on the focus, so there is no need to apply the style sheet to the whole page again."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return hasattr(self, f"action_{action}") and bool(self.conditions().get(action, True))
