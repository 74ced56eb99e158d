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


def shell_status(code: int | None, signal: int | None) -> int | None:
    """One number for Slurm's `code:signal`. Slurm writes 125, which is no signal, for a job that ran out of memory."""
    return code or (128 + signal if signal and signal < 65 else None if signal else code)


class _Signal(Struct, gc=False):
    id: Number = None
    signal_id: Number = None


class Exit(_Wrapped, gc=False):
    """A job's exit code. Before 23.11 the controller gives a number instead, which is what `wait` returns in C."""

    return_code: Number = None
    signal: _Signal | None = None


def as_exit_code(value: int | Exit | None) -> int | None:
    if isinstance(value, Exit) and not value.set:
        signal = as_number(value.signal.id or value.signal.signal_id) if value.signal else None
        return shell_status(as_number(value.return_code), signal)
    return None if (status := as_number(value)) is None else shell_status(status >> 8 & 0xFF, status & 0x7F)
