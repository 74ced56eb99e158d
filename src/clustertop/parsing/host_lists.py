"""Ranges such as `0-20:4,33` and host lists such as `gpu[01-02]`, as schedulers and pdsh write them."""

import re
from functools import lru_cache
from itertools import product
from math import prod

MAX_NAMES = 250_000
"""In one host list, or one list of devices."""
MAX_NAME_LENGTH = 255

_MOST_DIGITS = 18
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18})(?::([1-9][0-9]{0,9}))?)?")
_HOSTS = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")


def ranges(text: str) -> list[range]:
    """From `0-20:4,33`. Raises ValueError, like everything below."""
    found = []
    for part in text.split(","):
        if not (match := _RANGE.fullmatch(part)) or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{part[:40]!r} is not a range")
        found.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return found


@lru_cache(maxsize=4096)
def how_many(text: str) -> int:
    return sum(map(len, ranges(text)))


@lru_cache(maxsize=16_384)
def hosts(text: str) -> tuple[str, ...]:
    """The names in `cpu[02-03],r[1-2]n[1,3]`, in order and with their padding."""
    names: list[str] = []
    if host_count(text) > MAX_NAMES:
        raise ValueError(f"a host list has over {MAX_NAMES:,} names")
    for pieces in map(_BRACKETS.split, _HOSTS.findall(text)):
        if sum(map(len, pieces[::2])) + len(pieces) // 2 * _MOST_DIGITS > MAX_NAME_LENGTH:
            raise ValueError(f"a host's name can have over {MAX_NAME_LENGTH} characters")
        choices = [_padded(piece) if place % 2 else [piece] for place, piece in enumerate(pieces)]
        names += map("".join, product(*choices))
    return tuple(names)


@lru_cache(maxsize=16_384)
def host_count(text: str) -> int:
    if _HOSTS.sub("", text).strip(","):
        raise ValueError(f"{text[:40]!r} is not a host list")
    return sum(prod(map(how_many, _BRACKETS.findall(pattern))) for pattern in _HOSTS.findall(text))


def _padded(text: str) -> list[str]:
    parts = zip(text.split(","), ranges(text), strict=True)
    return [str(number).zfill(len(part.partition("-")[0])) for part, numbers in parts for number in numbers]
