"""A form for a question of the catalog, whose answer then follows the fleet."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Grid, HorizontalGroup
from textual.widget import Widget
from textual.widgets import Label

from clustertop.answers.declarations import Question
from clustertop.answers.parameters import CLUSTER, Parameter
from clustertop.fleet.naming import select_names
from clustertop.model import ConfigError
from clustertop.model.keys import WHOLE_DEVICES, class_of
from clustertop.render.text import Look
from clustertop.text import some_of, split_commas
from clustertop.tui import keys
from clustertop.tui.advice import field_name, rewording, with_fields
from clustertop.tui.pages.base import Shared
from clustertop.tui.pages.text import TextPage
from clustertop.tui.styles import padded, toned
from clustertop.tui.timeline import ShownFleet
from clustertop.tui.widgets.fields import Field
from clustertop.tui.widgets.lines import Lines

_FIELD_WIDTH, _MOST_ACROSS = 26, 4
_ROOMY = 16
"""From this height on, an empty line parts the form from its answer."""
_FORM_KEYS = {binding.key for binding in keys.FORM}
_CLUSTER = CLUSTER._replace(flags=("--cluster",))
_EXAMPLES = {
    "gpu": "a100:4",
    "cpu": "16",
    "mem": "256G",
    "gpu_mem": "80G",
    "resource": "KEY=2",
    "time": "8h",
    "label": "KEY=V",
    "no_preempt": "true",
}
_HELP = {
    "gpu": "GPUs on each node: 2 is any model, a100:2 that one, a100,h100:2 either.",
    "no_preempt": "With true, places where it would preempt jobs are left out.",
    "job": "A waiting job's id or name. Leave it empty to ask about a new job.",
}
"""This replaces the command's help, where that leans on the flag beside it."""


class FormPage(TextPage, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    FormPage Grid {
        grid-columns: 26; grid-rows: 1; margin: 0 0 0 1; overflow-y: auto; scrollbar-size-vertical: 0;
        Field { width: 1fr; }
        HorizontalGroup { padding-right: 1; &:focus-within Label { text-style: bold; } }
    }
    """
    BINDINGS = [*keys.FORM]

    def __init__(self, shared: Shared, question: Question[Any], introduction: str) -> None:
        super().__init__(shared, question.name, lambda _, look: look.wrap(introduction, "dim", indent=""))
        self._question, self._introduction = question, introduction
        self._fields: dict[str, Field] = {}
        self._labels: dict[str, Label] = {}
        self._boxes: dict[str, Widget] = {}
        self._parameters = {parameter.name: parameter for parameter in (*question.parameters_in("live"), _CLUSTER)}
        self._grid, self._help = Grid(), Lines()
        self._focus = next(iter(self._parameters))
        self._to_ask: Mapping[str, str] | None = None

    def compose(self) -> ComposeResult:
        with self._grid:
            for name, parameter in self._parameters.items():
                field = self._fields[name] = Field(f"e.g. {_EXAMPLES[name]}" if name in _EXAMPLES else "")
                label = self._labels[name] = Label(field_name(parameter))
                self._boxes[name] = HorizontalGroup(label, Label("[", markup=False), field, Label("]", markup=False))
                yield self._boxes[name]
        yield from (self._help, self.window)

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
            self._focus, self._to_ask = next(iter(self._to_ask)), None
            self.action_ask()
        names, across = self._names(), self._across()
        for name, box in self._boxes.items():
            box.display = name in names
        for column in (names[first::across] for first in range(across)):
            for name in column:
                self._labels[name].styles.width = max(map(len, column)) + 1
        look, gap = self.shared.look, [Text()] if height >= _ROOMY else []
        about_field = toned(_help_of(self._parameters[self._focus]), "dim", look)
        self._help.show([Text(" ") + padded(about_field, look.width), *gap])
        lines = min(len(range(0, len(names), across)), max(1, height // 2))
        self._grid.styles.grid_size_columns, self._grid.styles.height = across, lines
        super().update(max(1, height - lines - 1 - len(gap)))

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
        look = rewording(look, partial(with_fields, parameters=self._parameters.values()))
        patterns = split_commas(typed.get(_CLUSTER.name, ()))
        try:
            names = select_names([*(report.cluster for report in fleet.reports()), *fleet.state.first_reads], patterns)
            answer = fleet.answer(self._question, typed, names)
        except ConfigError as error:
            return look.wrap(str(error), "bad")
        unread = [name for name in fleet.state.first_reads if name in names]
        if unread and self._question.verdict(answer) != "yes":
            return look.wrap(f"Cannot tell yet: {some_of(unread)} has not answered.", "warn")
        return self._question.layout(answer, look)


def _help_of(parameter: Parameter) -> str:
    """A field cannot be given twice, as a flag can."""
    return _HELP.get(parameter.name, parameter.help).replace("Repeatable.", "Separate several with commas.")
