"""A query string checked against a route's parameters, and the parameters that the server adds to the catalog's."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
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


ZONE = Parameter("timezone", "The zone of a time that names none, such as Europe/Oslo. Without it, the server's.")
FIELDS = Parameter(
    "fields",
    "Only these keys of each row, or of the answer; a.b is a key within a key. The reply then lacks the others, but "
    "always has `clusters`.",
    parse=comma_list,
    many=True,
)
REPLY_FORMAT = Parameter("format", "JSON, or the command's text.", choices=("json", "text"), default="json")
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
    job_file: bytes | None = field(default=None, repr=False)
    """The body of a POST."""

    @property
    def key(self) -> Hashable:
        """Stands for the query in a cache, without keeping a job file in memory."""
        return self.pairs, None if self.job_file is None else sha256(self.job_file).digest()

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
