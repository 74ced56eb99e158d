"""Where people type: a field of one line, and the prompt for a search, a filter or a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from textual import events
from textual.binding import Binding
from textual.containers import HorizontalGroup
from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input, Label

from clustertop.analysis.fit.parse import MAX_VALUE_LENGTH
from clustertop.model import ConfigError
from clustertop.tui import keys

MAX_LENGTH = MAX_VALUE_LENGTH + 1
"""This is more than `fit` takes, so that a paste that had to be cut is refused and not judged without its end."""

_EDITING = [
    replace(binding, priority=True)
    for binding in Binding.make_bindings(Input.BINDINGS)
    if binding.action not in ("submit", "copy")
]
_EDITING_KEYS = {binding.key for binding in _EDITING}


class Field(Input, inherit_bindings=False):
    """An Input whose text is always printable. Enter and Ctrl-C are left to what surrounds it."""

    BINDINGS = [*_EDITING]
    virtual_size = Reactive(Size(0, 0))
    """A field's width does not depend on its text, so a key need not have the whole screen laid out again."""

    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Textual does not know which character its own name for `@` stands for.
        return key in _EDITING_KEYS or key == "at" or super().check_consume_key(key, character)

    def replace(self, text: str, start: int, end: int) -> None:
        room = MAX_LENGTH - len(self.value) + abs(end - start)
        super().replace("".join(sign if sign.isprintable() else " " for sign in text[:room]), start, end)

    def fill(self, text: str) -> None:
        self.replace(text, 0, len(self.value))

    def on_paste(self, event: events.Paste) -> None:
        """Input would drop all but the first line, without a word."""
        event.prevent_default().stop()
        self.replace(event.text.strip("\r\n"), *self.selection)

    def action_delete_left(self) -> None:
        if not self.value and isinstance(self.parent, Prompt):
            self.parent.action_cancel()
        super().action_delete_left()

    def action_delete_left_word(self) -> None:
        """As in a shell, a word ends only at a space, so that one key deletes a whole filter."""
        self.delete(self.value[: self.cursor_position].rstrip().rfind(" ") + 1, self.cursor_position)


@dataclass(frozen=True)
class Asking:
    sign: str
    take: Callable[[str], object]
    """It may raise ConfigError. The prompt then stays open, and says why."""
    text: str = ""
    placeholder: str = ""
    as_typed: bool = False
    """Whether `take` gets the text after each key, and an empty one if the user gives up."""


class Prompt(HorizontalGroup):
    DEFAULT_CSS = "Prompt { display: none; padding: 0 1; Field { width: 1fr; } }"
    BINDINGS = keys.PROMPT

    def __init__(self) -> None:
        self._sign, self.field = Label(markup=False), Field()
        super().__init__(self._sign, self.field)
        self.asking: Asking | None = None
        self._refused = "", ""

    @property
    def error(self) -> str:
        text, error = self._refused
        return error if self.asking and text == self.field.value else ""

    def open(self, asking: Asking) -> None:
        self.asking, self.display, self._refused = asking, True, ("", "")
        self._sign.update(asking.sign)
        self.field.placeholder = asking.placeholder
        self.field.fill(asking.text)

    def close(self) -> None:
        self.asking, self.display = None, False

    def pass_on(self) -> None:
        if self.asking and self.asking.as_typed:
            self.asking.take(self.field.value)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key in ("enter", "escape")

    def action_keep(self) -> None:
        try:
            if self.asking:
                self.asking.take(self.field.value)
            self.close()
        except ConfigError as error:
            self._refused = self.field.value, str(error)

    def action_cancel(self) -> None:
        self.field.fill("")
        self.pass_on()
        self.close()
