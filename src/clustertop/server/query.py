"""A query string checked against a route's parameters, and the parameters that the server adds to the catalog's."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from clustertop.answers.parameters import Parameter, Typed, UnusableValueError, comma_list
from clustertop.model import ConfigError
from clustertop.text import one_line, suggestion

MAX_VALUES = 100
MAX_VALUE_LENGTH = 1000
WHOLE_NUMBERS = {"offset": range(10**9 + 1), "limit": range(10_001)}
"""The parameters that take a whole number, each with the numbers that it allows."""


def _whole_number(allowed: range, texts: Sequence[str]) -> int:
    if not (texts[-1].isdecimal() and int(texts[-1]) in allowed):
        raise UnusableValueError(f"give a whole number from {allowed[0]} to {allowed[-1]:,}")
    return int(texts[-1])


CLUSTER = Parameter("cluster", "Only clusters with such a name; * and ? are wildcards.", many=True)
AT = Parameter("at", "Answer from the history as of this past time, such as 2h or 2026-11-05T03:00:00Z.")
ZONE = Parameter("timezone", "The zone of a time that names none, such as Europe/Oslo. Without it, the server's.")
SEARCH = Parameter("search", "Only rows that have every word, in any letter case, and no word that follows a !.")
SORT = Parameter("sort", "Sort by these keys; -KEY puts the largest first.", parse=comma_list, many=True)
OFFSET = Parameter(
    "offset", "How many rows to skip.", parse=partial(_whole_number, WHOLE_NUMBERS["offset"]), default="0"
)
LIMIT = Parameter(
    "limit", "The most rows to give.", parse=partial(_whole_number, WHOLE_NUMBERS["limit"]), default="1000"
)


@dataclass(frozen=True)
class Query:
    """Equal queries get equal replies. An empty value counts as not given, as a form sends it."""

    pairs: tuple[tuple[str, str], ...] = ()

    @classmethod
    def checked(cls, pairs: Iterable[tuple[str, str]], parameters: Sequence[Parameter]) -> Self:
        """Checks which parameters are given, and how often. Their values are checked when they are parsed."""
        known, given = {parameter.name for parameter in parameters}, list(pairs)
        if len(given) > MAX_VALUES or any(len(value) > MAX_VALUE_LENGTH for _, value in given):
            raise ConfigError(f"the query is too long; give up to {MAX_VALUES} values of {MAX_VALUE_LENGTH} characters")
        for name, _ in given:
            if name not in known:
                advice = suggestion(name, [parameter.name for parameter in parameters])
                raise ConfigError(f"there is no parameter {one_line(name, 60)!r}; {advice}")
        query = cls(tuple(sorted((pair for pair in given if pair[1].strip()), key=lambda pair: pair[0])))
        for parameter in parameters:
            name, times = parameter.name, len(query.texts(parameter.name))
            if parameter.required and not times:
                raise ConfigError(f"the parameter {name} is missing; add ?{name}=...")
            if times > 1 and not parameter.many:
                raise ConfigError(f"{name} is given {times} times; {parameter.if_repeated}")
        return query

    @property
    def typed(self) -> Typed:
        return {name: self.texts(name) for name, _ in self.pairs}

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(value for given, value in self.pairs if given == name)

    def value(self, parameter: Parameter) -> Any:
        """The parameter's parsed value, or else its default."""
        return parameter.value(self.texts(parameter.name))

    def only(self, names: Collection[str]) -> "Query":
        return Query(tuple(pair for pair in self.pairs if pair[0] in names))
