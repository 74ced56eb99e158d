"""Advice is worded for the command line. Where it names a flag, the live view names what is typed here instead."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from clustertop.answers.parameters import MINE, Parameter
from clustertop.render.cells import Tone
from clustertop.render.text import Look

_FLAG = re.compile(r"`[^`]*`|(?<![\w-])(?P<flag>--?[a-z][a-z-]*)(?: (?P<value>[A-Z]+\b|\S*\d(?:\S*\w)?))?")
"""A value is a placeholder such as USER, or has a digit. A command in backticks is matched whole, so that it stays."""


def field_name(parameter: Parameter) -> str:
    return parameter.name.replace("_", "-")


def with_filters(sentence: str, parameters: Iterable[Parameter]) -> str:
    """For a table: `--as USER` becomes `:as=USER`."""
    return _reworded(sentence, parameters, lambda given, value: "m" if given is MINE else f":{given.name}={value}")


def with_fields(sentence: str, parameters: Iterable[Parameter]) -> str:
    """For a form: `--mem` becomes `the field mem`, and `--mem 8G` becomes `mem [8G]`, as the form would show it."""

    def field(given: Parameter, value: str) -> str:
        return f"{field_name(given)} [{value}]" if value else f"the field {field_name(given)}"

    return _reworded(sentence, parameters, field)


def _reworded(sentence: str, parameters: Iterable[Parameter], spell: Callable[[Parameter, str], str]) -> str:
    by_flag = {flag: parameter for parameter in parameters for flag in parameter.flags} | {MINE.flags[0]: MINE}

    def replacement(found: re.Match[str]) -> str:
        return spell(by_flag[found["flag"]], found["value"] or "") if found["flag"] in by_flag else found[0]

    return _FLAG.sub(replacement, sentence)


@dataclass(frozen=True)
class RewordingLook(Look):
    """Rewords a layout's prose before it is wrapped. Lines to paste are never wrapped, so they keep their flags."""

    reword: Callable[[str], str] = str

    def wrap(self, text: str, tone: Tone | None = None, indent: str = "  ") -> list[str]:
        return super().wrap(self.reword(text), tone, indent)


def rewording(look: Look, reword: Callable[[str], str]) -> Look:
    return RewordingLook(**vars(look), reword=reword)
