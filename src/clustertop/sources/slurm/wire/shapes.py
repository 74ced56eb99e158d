"""The shapes that one JSON value has had over Slurm's releases."""

from msgspec import Struct

# What Slurm's C code writes for "not set" and "unlimited", where an API version lets it through.
_NO_VALUE = frozenset(2**bits - less for bits in (32, 64) for less in (1, 2))
PER_CPU = 2**63


class _Wrapped(Struct, gc=False):
    set: bool = False
    infinite: bool = False
    number: int | float = 0


Number = int | float | _Wrapped | None
Text = str | None
Words = str | list[str] | None


def as_number(value: Number) -> int | None:
    if isinstance(value, _Wrapped):
        value = value.number if value.set and not value.infinite else None
    return None if value is None or value in _NO_VALUE or not 0 <= value < PER_CPU else int(value)


def as_words(value: Words) -> tuple[str, ...]:
    return tuple(filter(None, value.split(",") if isinstance(value, str) else value or ()))


def as_states(*values: Words) -> tuple[str, ...]:
    return tuple(word.strip().upper() for value in values for word in as_words(value))
