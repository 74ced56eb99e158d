"""The command's long flags as named values, which is how the library and the MCP tools take them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import SupportsFloat

from clustertop.answers.declarations import Context, Declaration, Table
from clustertop.answers.parameters import AT, CLUSTER, SEARCH, SORT, TIMEZONE, Parameter, Typed
from clustertop.model import ConfigError
from clustertop.text import one_line, suggestion

Value = str | float | bool | datetime | timedelta | Sequence[str | float] | None
"""`None` is not given. A sequence is a flag that is given once for each of its items."""


def keyword_parameters(declared: Declaration) -> list[Parameter]:
    own = [parameter for parameter in declared.parameters_in("command") if not _steers_command(declared, parameter)]
    added = [SEARCH, SORT] if isinstance(declared, Table) else []
    return [*own, *added, CLUSTER, AT, *([] if TIMEZONE in own else [TIMEZONE])]


def typed_from(values: Mapping[str, object], parameters: Sequence[Parameter]) -> Typed:
    """A name may be any long flag of its parameter, with `_` for `-`, and with a `_` after it, as in `as_`."""
    by_name = {
        _plain(spelling): parameter
        for parameter in parameters
        for spelling in (parameter.name, *(flag for flag in parameter.flags if flag.startswith("--")))
    }
    typed: dict[str, list[str]] = {}
    for name, value in values.items():
        if (parameter := by_name.get(_plain(name))) is None:
            raise ConfigError(f"there is no parameter {one_line(name, 60)!r}; {suggestion(name, by_name)}")
        if value is None:
            continue
        items = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        if not items and parameter.field:
            raise ConfigError(f"{name} is empty, which would let every row pass; give a value, or leave it out")
        texts = (_text(parameter, item) for item in items)
        typed.setdefault(parameter.name, []).extend(text for text in texts if text.strip())
    for parameter in parameters:
        times = len(typed.get(parameter.name, ()))
        if parameter.required and not times:
            raise ConfigError(f"{parameter.name} is missing; give it")
        if times > 1 and not parameter.many:
            raise ConfigError(f"{parameter.name} is given {times} times; {parameter.if_repeated}")
    return {name: texts for name, texts in typed.items() if texts}


def _steers_command(declared: Declaration, parameter: Parameter) -> bool:
    """Whether it is a switch that makes the command keep running or sets its exit status, which no call can do."""
    if not (parameter.switch and isinstance(declared, Table)):
        return False
    switched_on = Context((), parameters={parameter.name: True})
    return bool(declared.follower(switched_on) or declared.verdict(switched_on, ()))


def _plain(name: str) -> str:
    return name.replace("-", "_").strip("_")


def _text(parameter: Parameter, value: object) -> str:
    if isinstance(value, bool):
        if not parameter.switch:
            raise ConfigError(f"{parameter.name} is not a switch; give it a value")
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds())}s"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | SupportsFloat):  # NumPy's numbers are of neither of Python's own types.
        return str(value)
    raise ConfigError(f"{parameter.name} cannot be a {type(value).__name__}; write it as the command takes it")
