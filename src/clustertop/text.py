"""Sorts, shortens and words text, and makes other people's text safe to print. Every layer may use it."""

import re
from collections.abc import Iterable, Sequence

_DIGITS = re.compile(r"[0-9]{1,30}")
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, and the characters that reorder or break a line."""


def natural_key(text: str) -> str:
    """Sorts `node2` before `node10`. It is a string because tuples take four times as long to sort."""
    return _DIGITS.sub(_by_size, text.casefold())


def _by_size(number: re.Match[str]) -> str:
    """Makes a number sort before any letter, and a shorter number before a longer one."""
    digits = number[0].lstrip("0")
    return f"\0{chr(len(digits))}{digits}"


def valid_unicode(text: str) -> str:
    """Replaces the lone surrogates that stand for undecodable bytes in file names and arguments."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def safe(text: str) -> str:
    """Spells out whatever a terminal would act on, so that users' text stays text."""
    return text if text.isprintable() else UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 300) -> str:
    """Cuts somebody else's message to fit inside one of ours."""
    line = " ".join(valid_unicode(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def split_commas(values: Iterable[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def some_of(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Words the next step after an unknown word: the nearest right one, or else the choices."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"use one of: {some_of(choices, 20)}" if choices else "there are none to choose from"


def said_once(messages: Iterable[tuple[str, str]], shown: int = 3) -> list[str]:
    """Takes pairs of a cluster and a message, and gives each message once, after the clusters that share it."""
    clusters: dict[str, list[str]] = {}
    for cluster, message in messages:
        clusters.setdefault(message, []).append(cluster)
    return [f"{some_of(names, shown)}: {message}" for message, names in clusters.items()]
