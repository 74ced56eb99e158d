"""What each key does. The bindings, the footer and the help page are all made from this table."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType

from clustertop.render.text import Look
from clustertop.tui.rows.devices import LEGEND

_KEY_NAMES = {"enter": "Enter", "escape": "Esc", "tab": "Tab", "pagedown": "PgDn", "ctrl+o": "Ctrl-O"}


def _bind(keys: str, action: str, hint: str = "") -> list[Binding]:
    """`keys` has spaces between them, and the footer shows the first if there is a `hint`.

    Textual runs a binding with priority before it looks at the next key. Any other would run too late for keys that
    were typed ahead: the `p` of `/pending` would pause the view.
    """
    return [
        Binding(key, action, hint, show=bool(hint) and not position, key_display=_KEY_NAMES.get(key), priority=True)
        for position, key in enumerate(keys.split())
    ]


class KeyGroup(NamedTuple):
    """Keys that share one line of the help page. An action belongs to the page on show unless it names the screen."""

    shown: str
    help: str
    bindings: list[Binding]


def _moves(back: str, forward: str, distance: str) -> list[Binding]:
    return _bind(back, f"screen.move(-1, '{distance}')") + _bind(forward, f"screen.move(1, '{distance}')")


SECTIONS = {
    "Move": (
        KeyGroup("Up Down k j", "a row", _moves("up k", "down j", "row")),
        KeyGroup(
            "PgUp PgDn",
            "a page; also Ctrl-B, Ctrl-F and Space",
            _moves("pageup ctrl+b", "pagedown ctrl+f space", "page"),
        ),
        KeyGroup("Ctrl-U Ctrl-D", "half a page", _moves("ctrl+u", "ctrl+d", "half")),
        KeyGroup("Home End g G", "the first or last row", _moves("home g", "end G", "all")),
        KeyGroup(
            "Tab Shift-Tab",
            "the next or the previous tab; a digit goes to its tab",
            _bind("tab", "screen.next_tab(1)")
            + _bind("shift+tab", "screen.next_tab(-1)")
            + [binding for tab in range(9) for binding in _bind(str(tab + 1), f"screen.tab({tab})")],
        ),
        KeyGroup(
            "Left Right h l",
            "another tab; with every column shown, sideways",
            _bind("left h", "screen.sideways(-1)") + _bind("right l", "screen.sideways(1)"),
        ),
        KeyGroup(
            "Enter",
            "open what is behind the underlined cell, or say why a job waits",
            _bind("enter", "open", "open") + _bind("enter", "why", "why"),
        ),
        KeyGroup(
            ". ,",
            "underline the row's next or previous figure",
            _bind("full_stop", "figure(1)", "figure") + _bind("comma", "figure(-1)"),
        ),
        KeyGroup(
            "d",
            "a row in full, such as a queue's limits; in the chart, events",
            _bind("d", "details", "details") + _bind("d", "events", "events") + _bind("d", "describe"),
        ),
        KeyGroup(
            "Esc",
            "clear the search, then the filters, or go back",
            _bind("escape backspace", "clear", "clear") + _bind("escape backspace", "screen.back", "back"),
        ),
    ),
    "Choose": (
        KeyGroup("/", "search as you type: every word must match, and no !word", _bind("slash", "search", "search")),
        KeyGroup(":", "filter as the command does: state=pending model=a100", _bind("colon", "filter", "filter")),
        KeyGroup(
            "s > <",
            "sort by the next or the previous column",
            _bind("s greater_than_sign", "sort(1)", "sort") + _bind("less_than_sign", "sort(-1)"),
        ),
        KeyGroup("S", "reverse the order", _bind("S", "sort(0)")),
        KeyGroup("m", "only my jobs", _bind("m", "screen.mine", "mine") + _bind("m", "screen.everyones", "everyone's")),
        KeyGroup(
            "b",
            "add usage up by something else; chart a day, a week or a month",
            _bind("b", "regroup", "by") + _bind("b", "period", "period"),
        ),
        KeyGroup("w", "every column, uncut", _bind("w ctrl+o", "screen.wide", "wide")),
        KeyGroup("t", "hide or show the bars", _bind("t", "screen.bars")),
    ),
    "Ask": (
        KeyGroup("M", "my jobs, my limits, and where I could start", _bind("M", "screen.cover('me')", "me")),
        KeyGroup("f", "fit: where can this start now?", _bind("f", "screen.cover('fit')", "fit")),
        KeyGroup("W", "when will this job, or a new one, start?", _bind("W", "screen.when", "when")),
        KeyGroup("i", "about this table: its notes in full, and its filters", _bind("i", "about")),
        KeyGroup("e", "each cluster's errors and warnings in full", _bind("e", "screen.cover('status')", "status")),
        KeyGroup(
            "r p",
            "refresh now; pause or resume",
            _bind("r", "screen.read", "refresh")
            + _bind("p", "screen.pause", "pause")
            + _bind("p", "screen.resume", "resume"),
        ),
        KeyGroup(
            "? q",
            "this page; quit",
            _bind("question_mark f1", "screen.cover('keys')", "keys")
            + _bind("q ctrl+c", "screen.quit", "quit")
            + _bind("ctrl+z", "screen.suspend"),
        ),
    ),
    "Look back": (
        KeyGroup("H", "a chart of the history", _bind("H", "screen.cover('history')", "history")),
        KeyGroup(
            "[ ]",
            "an hour back or on; every tab then shows that moment",
            _bind("left_square_bracket", "screen.step(-1)", "earlier")
            + _bind("right_square_bracket", "screen.step(1)"),
        ),
        KeyGroup(
            "{ }",
            "a day back or on",
            _bind("left_curly_bracket", "screen.step(-24)") + _bind("right_curly_bracket", "screen.step(24)"),
        ),
        KeyGroup("@", "go to a time, such as 20m or yesterday 03:00", _bind("at", "screen.ask_time", "time")),
        KeyGroup("n", "back to now", _bind("n", "screen.now", "now")),
    ),
}

_ALL = [binding for section in SECTIONS.values() for group in section for binding in group.bindings]
SCREEN: list[BindingType] = [binding for binding in _ALL if binding.action.startswith("screen.")]
PAGE: list[BindingType] = [binding for binding in _ALL if not binding.action.startswith("screen.")]
PROMPT: list[BindingType] = [*_bind("enter", "keep", "keep"), *_bind("escape", "cancel", "cancel")]
FORM = [
    *_bind("enter", "ask", "ask"),
    *_bind("tab", "next_field(1)", "next field"),
    *_bind("shift+tab", "next_field(-1)"),
    *_bind("down", "next_line(1)"),
    *_bind("up", "next_line(-1)"),
    *_bind("pagedown", "screen.move(1, 'page')", "scroll"),
    *_bind("ctrl+o", "screen.wide", "all"),
]

ALWAYS_IN_FOOTER = "keys", "quit"
FOOTER_ORDER = (
    *("keep", "cancel", "ask", "now", "resume", "open", "why", "clear", "back", "next field", "scroll", "all"),
    *("details", "by", "period", "events", "everyone's", "figure", "search", "me", "fit", "when", "history"),
    *("sort", "mine", "filter", "earlier", "time", "pause", "refresh", "status", "wide"),
    *ALWAYS_IN_FOOTER,
)
"""The most useful hints come first."""

_SIGNS = (
    *LEGEND,
    ("▁▃▅▇", "the share that was not free, since this view opened"),
    ("!", "a row from a stale cluster"),
    ("?", "unknown, which is never the same as 0"),
)
_MOUSE = "Click a tab, a bar, a heading or a row; then click a figure to open it. Hold Shift to select text."
_INDENT = 18


def help_lines(tabs: Sequence[tuple[str, str]], look: Look) -> list[str | Text]:
    """`tabs` has the label of each tab, and what it shows."""
    keys = {title: [(group.shown, group.help) for group in section] for title, section in SECTIONS.items()}
    lines: list[str | Text] = []
    for title, entries in (*keys.items(), ("Tabs", tabs), ("Signs", _SIGNS)):
        lines.append(Text.assemble((title, "bold underline")))
        for name, text in entries:
            first, *rest = look.wrap(" " * _INDENT + text, indent=" " * _INDENT)
            lines += Text.assemble((f"  {name}".ljust(_INDENT), "bold"), first[_INDENT:]), *rest
        lines.append("")
    return [*lines, *look.wrap(_MOUSE, indent="")]
