"""Grid Engine's notations for amounts, times, lists, ranges and patterns."""

import math
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

_AMOUNT = re.compile(r"(-?(?:[0-9]{1,20}\.?[0-9]*|\.[0-9]+))([kmgtKMGT]?)(?:\(.*\))?")
_CLOCK = re.compile(r"(?:([0-9]{1,9}):)?([0-9]{0,9}):([0-9]{0,9}):([0-9]{0,9})")
_WORDS = {"true": 1.0, "false": 0.0, "infinity": math.inf}
_RANGE = re.compile(r"([0-9]{1,9})?(?:(-)([0-9]{1,9})?(?::([1-9][0-9]{0,8}))?)?")
_MOST_SLOTS = 9_999_999


@lru_cache(maxsize=4096)
def number(text: str | None) -> float | None:
    """Reads `14.000000`, `8G`, `1:30:00`, `true` or `INFINITY`. A small letter counts in thousands."""
    if match := _AMOUNT.fullmatch(text or ""):
        base = 1024 if match[2].isupper() else 1000
        return float(match[1]) * (base ** ("kmgt".index(match[2].lower()) + 1) if match[2] else 1.0)
    if match := _CLOCK.fullmatch(text or ""):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    return _WORDS.get((text or "").lower())


def finite(text: str | None) -> float | None:
    return None if (value := number(text)) == math.inf else value


def seconds(text: str | None) -> int | None:
    """`None` for no limit."""
    return max(0, int(finite(text) or 0)) or None


def rounded_up(amount: float) -> int:
    """Three slots with 0.333333 GPUs each hold one GPU."""
    return math.ceil(round(amount, 3))


def rounded_down(amount: float) -> int:
    return math.floor(round(amount, 3))


def items(text: str | None) -> list[str]:
    """A list's items stand between commas or blanks."""
    return [item for item in (text or "").replace(",", " ").split() if item.upper() != "NONE"]


def pairs(text: str | None) -> dict[str, str]:
    """Reads `gpu=2,exclusive`. A name without a value is true."""
    found = (item.partition("=") for item in items(re.sub(r"(?<=[0-9])\([^)]*\)", "", text or "")))
    return {name: value or "true" for name, _, value in found}


def joined(values: Iterable[tuple[str, object]]) -> str:
    return ",".join(f"{name}={value}" for name, value in values)


def ranges(text: str) -> list[range]:
    """Reads an array's tasks (`1,5-10:2`) or a number of slots (`4`, `2-8`, `-8`, `2-`)."""
    found = []
    for item in text.split(","):
        if not item or not (match := _RANGE.fullmatch(item)):
            raise ValueError(f"{text[:40]!r} is not a number or a range")
        first = int(match[1] or 1)
        found.append(range(first, int(match[3] or _MOST_SLOTS if match[2] else first) + 1, int(match[4] or 1)))
    if not all(found) or not all(span.start for span in found):
        raise ValueError(f"the range {text[:40]!r} is empty or starts at 0")
    return found


def matches(expression: str, value: str) -> bool | None:
    """Compares with wildcards, `|`, `&` and `!`. `None` for an expression with brackets inside it."""
    expression = expression[1:-1] if re.fullmatch(r"\([^()]*\)", expression) else expression
    if "(" in expression:
        return None
    return any(
        all(fnmatchcase(value, term.removeprefix("!")) != term.startswith("!") for term in choice.split("&"))
        for choice in expression.split("|")
    )


def is_host(pattern: str, host: str) -> bool:
    """Grid Engine resolves a name that is typed without its domain."""
    return any(matches(pattern.lower(), name.lower()) for name in (host, host.partition(".")[0]))
