"""A form for a question of the catalog, whose answer then follows the fleet."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Grid, HorizontalGroup
from textual.widget import Widget
from textual.widgets import Label

from clustertop.answers.declarations import Question
from clustertop.model import ConfigError
from clustertop.model.keys import WHOLE_DEVICES, class_of
from clustertop.render.text import Look
from clustertop.text import some_of
from clustertop.tui import keys
from clustertop.tui.pages.base import Shared
from clustertop.tui.pages.text import TextPage
from clustertop.tui.timeline import ShownFleet
from clustertop.tui.widgets.fields import Field

_FIELD_WIDTH, _MOST_ACROSS = 26, 4
_FORM_KEYS = {binding.key for binding in keys.FORM}


class FormPage(TextPage, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    FormPage Grid {
        grid-columns: 26; grid-rows: 1; margin: 0 0 1 1; overflow-y: auto; scrollbar-size-vertical: 0;
        .name { min-width: 10; }
        Field { width: 1fr; }
        HorizontalGroup { padding-right: 1; &:focus-within Label { text-style: bold; } }
    }
    """
    BINDINGS = [*keys.FORM]

    def __init__(self, shared: Shared, question: Question[Any], introduction: str) -> None:
        super().__init__(shared, question.name, lambda _, look: look.wrap(introduction, "dim", indent=""))
        self._question, self._introduction = question, introduction
        self._fields: dict[str, Field] = {}
        self._boxes: dict[str, Widget] = {}
        self._grid = Grid()
        self._focus = question.parameters_in("live")[0].name
        self._to_ask: Mapping[str, str] | None = None

    def compose(self) -> ComposeResult:
        with self._grid:
            for parameter in self._question.parameters_in("live"):
                name = parameter.name
                field = self._fields[name] = Field(
                    parameter.metavar or ("true|false" if parameter.switch else name.upper())
                )
                label = Label(f"{name.replace('_', '-')} ".ljust(9) + "[", markup=False, classes="name")
                self._boxes[name] = HorizontalGroup(label, field, Label("]", markup=False))
                yield self._boxes[name]
        yield self.window

    def on_mount(self) -> None:
        self._fields["queue"].fill(self.shared.queue or "")

    def ask_about(self, values: Mapping[str, str]) -> None:
        """Has the form filled with these values alone, and answered."""
        self._to_ask = values

    def update(self, height: int) -> None:
        """On a small terminal the form scrolls with its focus, to leave room for the answer."""
        if self._to_ask is not None:
            for name, field in self._fields.items():
                field.fill(self._to_ask.get(name, ""))
            self._to_ask = None
            self.action_ask()
        names, across = self._names(), self._across()
        for name, box in self._boxes.items():
            box.display = name in names
        lines = min(len(range(0, len(names), across)), max(1, height // 2))
        self._grid.styles.grid_size_columns, self._grid.styles.height = across, lines
        super().update(max(1, height - lines - 1))

    def focus_target(self) -> Widget:
        return self._fields[self._focus]

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key in _FORM_KEYS

    def on_mouse_down(self, event: events.MouseDown) -> None:
        clicked = (name for name in self._names() if self._boxes[name].region.contains(*event.screen_offset))
        self._focus = next(clicked, self._focus)
        self.shared.changed()

    def action_next_field(self, step: int) -> None:
        names = self._names()
        self._focus = names[(names.index(self._focus) + step) % len(names)]

    def action_next_line(self, step: int) -> None:
        self.action_next_field(step * self._across())

    def action_ask(self) -> None:
        typed = {name: [field.value.strip()] for name, field in self._fields.items() if field.value.strip()}
        self.write = partial(self._answer, typed)
        self.window.scroll_to_line(0)

    def _across(self) -> int:
        return max(1, min(_MOST_ACROSS, self.shared.look.width // _FIELD_WIDTH))

    def _names(self) -> list[str]:
        """Returns the fields to show. Rarer classes of device are left out, unless some cluster has them."""
        reports = self.shared.fleet.reports()
        present = {class_of(key) for report in reports if report.snapshot for key in report.snapshot.totals}
        rare = set(WHOLE_DEVICES[1:]) - present - {self._focus}
        return [name for name, field in self._fields.items() if name not in rare or field.value]

    def _answer(self, typed: Mapping[str, list[str]], fleet: ShownFleet, look: Look) -> list[str]:
        if not typed:
            return look.wrap(self._introduction, "warn", indent="")
        try:
            answer = fleet.answer(self._question, typed)
        except ConfigError as error:
            return look.wrap(str(error), "bad")
        if (unread := fleet.state.first_reads) and self._question.verdict(answer) != "yes":
            return look.wrap(f"Cannot tell yet: {some_of(unread)} has not answered.", "warn")
        return self._question.layout(answer, look)
