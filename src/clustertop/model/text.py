"""Text helpers that every layer needs."""

import re
from collections.abc import Iterable, Sequence

_DIGITS = re.compile(r"[0-9]{1,30}")
_SET_SECRET = re.compile(r'((?:passw(?:or)?d|pwd|secret|token|key)(?:=|" ?: ?))\S+', re.IGNORECASE)


def natural_key(text: str) -> str:
    """Sorts `node2` before `node10`. It is a string because tuples take four times as long to sort."""
    return _DIGITS.sub(_by_size, text.casefold())


def _by_size(number: re.Match[str]) -> str:
    """Before any letter, and a shorter number before a longer one."""
    digits = number[0].lstrip("0")
    return f"\0{chr(len(digits))}{digits}"


def valid_unicode(text: str) -> str:
    """Replaces the lone surrogates that stand for undecodable bytes in file names and arguments."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def one_line(text: str, limit: int = 300) -> str:
    """Somebody else's message, cut to fit inside one of ours."""
    line = " ".join(valid_unicode(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def without_secrets(message: str, *secrets: str | None) -> str:
    """A server may quote the credential that it refuses."""
    for secret in filter(None, secrets):
        message = message.replace(secret, "***")
    return message


def may_hold_a_secret(text: str) -> bool:
    """Whether it has a URL's login, or sets something like a password."""
    return bool(_SET_SECRET.search(text) or re.search("://.*@", text))


def without_set_secrets(said: str) -> str:
    """For what a program prints when it fails, whose own credentials we do not know."""
    return _SET_SECRET.sub(r"\1***", said)


def split_commas(values: Iterable[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def some_of(names: Sequence[str], shown: int = 3) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def suggestion(word: str, known: Iterable[str]) -> str:
    """The next step after an unknown word: the nearest right one, else the choices."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"use one of: {some_of(choices, 20)}" if choices else "there are none to choose from"
