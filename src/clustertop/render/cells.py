"""Values as people read them. Amounts round down, so that what looks free is free."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from clustertop.analysis.counts import Count
from clustertop.model import Amounts, Ledger, Total
from clustertop.model.keys import BYTES, is_accelerator, key_order
from clustertop.model.units import CORE, GIB, time_text
from clustertop.text import UNSAFE as UNSAFE
from clustertop.text import safe as safe

UNKNOWN = "?"
NONE = "-"

Tone = Literal["good", "warn", "bad", "dim", "strong"]

STATE_TONES: dict[str, Tone] = {
    "ready": "good",
    "running": "good",
    "restricted": "warn",
    "draining": "warn",
    "pending": "warn",
    "partial": "warn",
    "stale": "warn",
    "down": "bad",
    "unknown": "bad",
    "held": "dim",
    "suspended": "dim",
    "finished": "dim",
}


class Toned(NamedTuple):
    text: str
    tone: Tone | None


class Bar(NamedTuple):
    allocated: int
    unavailable: int
    free: int


Cell = str | Toned | Bar


@lru_cache(maxsize=4096)
def amount(key: str, value: int | None, exact: bool = False) -> str:
    """Writes an amount in cores, in GiB or as a count. `exact` keeps enough decimals for a sum to be checked."""
    if value is None:
        return UNKNOWN
    unit = CORE if key == "cpu" else GIB if key in BYTES else 1
    whole, rest = divmod(abs(value), unit)
    sign = "-" if value < 0 else ""
    places = 3 if exact or not whole else 1 if whole < 100 else 0
    if not rest or not places:
        return f"{sign}{whole}"
    text = f"{whole}.{rest * 10**places // unit:0{places}}".rstrip("0").rstrip(".")
    return "<0.001" if text == "0" else sign + text


def free(key: str, ledger: Ledger) -> str:
    if ledger.free is None and isinstance(ledger, Total) and ledger.free_at_least:
        return f"≥{amount(key, ledger.free_at_least)}"
    return amount(key, ledger.free)


def count(figure: Count | None) -> str:
    """A lower bound is marked with `≥`. A lower bound of zero says nothing, so it is shown as unknown."""
    if figure is None or not (figure.is_exact or figure.at_least):
        return UNKNOWN
    return f"{figure.at_least:,}" if figure.is_exact else f"≥{figure.at_least:,}"


def adds_to_waiting(on_limits: int | None, waiting: int | None) -> bool:
    """Whether what waits on limits is worth showing. Where all demand is unknown, one question mark says so."""
    return bool(on_limits) or (on_limits is None and waiting is not None)


def word(text: str) -> str:
    """Replaces spaces by underscores, for layouts that scripts split at spaces."""
    return "_".join(text.split())


def resource_label(key: str, shown_as: str | None = None) -> str:
    """Names a resource with its unit. `shown_as` is the key of another resource whose unit it has."""
    like = shown_as or key
    return key.removeprefix("other/") + (" (GiB)" if like in BYTES else " (cores)" if like == "cpu" else "")


def accelerators(amounts: Amounts | None, short: bool = False) -> str:
    if amounts is None:
        return UNKNOWN
    return _accelerators(tuple(amounts.items()), short) if amounts else NONE


@lru_cache(maxsize=4096)
def _accelerators(items: tuple[tuple[str, int | None], ...], short: bool) -> str:
    amounts = dict(items)
    keys = sorted((key for key in amounts if is_accelerator(key)), key=key_order)
    return ", ".join(f"{amount(key, amounts[key])} {short_key(key) if short else key}" for key in keys) or NONE


@lru_cache(maxsize=1024)
def short_key(key: str) -> str:
    """Cuts a model's name after its first word with a digit, as in `gpu/a100` and `gpu/rtx-4090`."""
    return re.sub(r"([0-9][^-]*)-.*", r"\1", key) if is_accelerator(key) else key


def bar(allocated: int | None, unavailable: int | None, free: int | None) -> Cell:
    return "" if allocated is None or unavailable is None or free is None else Bar(allocated, unavailable, free)


@lru_cache(maxsize=256)
def state(name: str) -> Toned:
    return Toned(name, STATE_TONES.get(name))


def node_state(name: str, dedicated_to: str | None) -> Toned:
    """A healthy node that is only kept for jobs with accelerators should not look like trouble."""
    return Toned(f"{dedicated_to}-only", "good") if dedicated_to else state(name)


@lru_cache(maxsize=4096)
def duration(seconds: float | None) -> str:
    """Writes a duration in its largest unit, and adds the next unit below ten of those: `45s`, `3m20s`, `14h`."""
    if seconds is None:
        return UNKNOWN
    left = max(0, int(seconds))
    for size, unit, smaller, subunit in (86_400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"):
        if left >= size:
            rest = left % size // smaller
            return f"{left // size}{unit}" + (f"{rest}{subunit}" if rest and left < 10 * size else "")
    return f"{left}s"


def seconds_between(start: datetime | None, end: datetime) -> int | None:
    return None if start is None else max(0, int((end - start).total_seconds()))


def moment(time: datetime | None, exact: bool = False) -> str:
    return UNKNOWN if time is None else time_text(time, exact)


def time_from(time: datetime, now: datetime) -> str:
    ahead = (time - now).total_seconds()
    if ahead >= 36_000:  # From ten hours on no minutes are shown, and 13h59m must not read as 13h.
        ahead = round(ahead / 3600) * 3600
    return moment(time) + (f" (in {duration(ahead)})" if ahead > 0 else "")


def percent(part: int | None, whole: int | None) -> str:
    """Writes a share as a whole percentage, rounded half up. A share of a whole of zero is 0%."""
    if part is None or whole is None:
        return f"{UNKNOWN}%"
    return f"{(200 * part + whole) // (2 * whole) if whole else 0}%"
