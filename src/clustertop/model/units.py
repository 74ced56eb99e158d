"""The units of sizes, CPUs and time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

KIB, MIB, GIB, TIB = 2**10, 2**20, 2**30, 2**40
CORE = 1000
_LAST_MOMENT = 2**33
_present: ContextVar[datetime | None] = ContextVar("present", default=None)
_zone: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


def now() -> datetime:
    return _present.get() or datetime.now(UTC)


@contextmanager
def as_if_at(present: datetime) -> Iterator[None]:
    """Stops `now` in this thread, so that an answer about a past moment reckons every age from that moment."""
    token = _present.set(present)
    try:
        yield
    finally:
        _present.reset(token)


@contextmanager
def times_shown_in(zone: tzinfo) -> Iterator[None]:
    """Makes `in_viewers_zone` use this zone in place of the machine's, in this thread."""
    token = _zone.set(zone)
    try:
        yield
    finally:
        _zone.reset(token)


def in_viewers_zone(time: datetime) -> datetime:
    return time.astimezone(_zone.get())


def time_text(time: datetime, exact: bool = False) -> str:
    """Writes a time as the reader's clock shows it, such as `2026-11-05 14:30 CET`. `exact` keeps any seconds.

    It is not for the text of a snapshot, which is stored and is read by people in other zones.
    """
    local = in_viewers_zone(time)
    return f"{local:%Y-%m-%d %H:%M:%S %Z}" if exact and local.second else f"{local:%Y-%m-%d %H:%M %Z}"


@lru_cache(maxsize=4096)
def moment(seconds: float | None) -> datetime | None:
    """Converts whole seconds since 1970. Schedulers write 0, or a huge number, for never."""
    return datetime.fromtimestamp(int(seconds), UTC) if seconds and 0 < seconds < _LAST_MOMENT else None


def exact_size(size: int) -> tuple[int, str]:
    """Returns the size in the largest unit that divides it: `(256, "G")`, or `(1000, "")` for bytes."""
    units = (TIB, "T"), (GIB, "G"), (MIB, "M"), (KIB, "K")
    return next(((size // unit, letter) for unit, letter in units if size and not size % unit), (size, ""))


def clock(seconds: int) -> str:
    """Writes a duration as `08:00:00`, with as many hours as it takes."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
