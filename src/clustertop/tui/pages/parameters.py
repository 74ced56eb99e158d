"""The values that the user has given to a table's filters and other parameters."""

import shlex
from collections.abc import Sequence
from typing import Any

from clustertop.answers.declarations import Table
from clustertop.answers.parameters import MINE, Parameter, Typed
from clustertop.model import ConfigError
from clustertop.text import suggestion
from clustertop.tui.widgets.fields import Asking


class TableParameters:
    """They are typed as words such as `state=pending model=a100`. `mine` has a key instead, and the grouping both."""

    def __init__(self, table: Table[Any]) -> None:
        self._table = table
        offered = table.parameters_in("live")
        self.takes_mine = any(parameter.name == MINE.name for parameter in offered)
        self.grouping: Parameter | None = next((parameter for parameter in offered if parameter.choices), None)
        """The first parameter that has choices, such as what usage is added up by."""
        self.names = [parameter.name for parameter in offered if parameter.name != MINE.name]
        self._repeatable = {parameter.name for parameter in offered if parameter.many}
        self._typed: Typed = {}
        self._choice: Typed = {}

    @property
    def values(self) -> Typed:
        return {**self._choice, **self._typed}

    @property
    def words(self) -> list[str]:
        return words_of(self._typed)

    def next_grouping(self) -> None:
        if grouping := self.grouping:
            choices, current = grouping.choices, grouping.value(self.values.get(grouping.name, ()))
            following = choices.index(current) + 1 if current in choices else 0
            self._choice = {grouping.name: [choices[following % len(choices)]]}
            self._typed = {name: texts for name, texts in self._typed.items() if name != grouping.name}

    def clear(self) -> None:
        self._typed = {}

    def asking(self) -> Asking:
        names = " ".join(f"{name}=" for name in self.names)
        return Asking(":", self._take, "".join(f"{word} " for word in self.words), placeholder=names)

    def _take(self, line: str) -> None:
        """After a mistake the rows stay as they were."""
        typed: dict[str, list[str]] = {}
        for word in _split(line):
            name, _, text = word.partition("=")
            if name not in self.names:
                raise ConfigError(f"this table has no filter {name!r}; {suggestion(name, self.names)}")
            if not text:
                raise ConfigError(f"{name} needs a value; write {name}=VALUE, without spaces")
            if name in typed and name not in self._repeatable:
                raise ConfigError(f"{name} is given twice; give it once")
            typed.setdefault(name, []).append(text)
        self._table.context([], typed)  # This refuses the values that the table cannot use.
        self._typed = typed


def words_of(typed: Typed) -> list[str]:
    return [f"{name}={shlex.quote(text)}" for name, texts in typed.items() for text in texts]


def _split(line: str) -> Sequence[str]:
    try:
        return shlex.split(line)
    except ValueError:
        raise ConfigError("a quote is not closed, or the line ends in a backslash") from None
