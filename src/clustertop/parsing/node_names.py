"""Nodes as people name them: by name, with the wildcards `*` and `?`, or in a host list such as `gpu[01-02],cpu7`."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

from clustertop.model import ConfigError
from clustertop.parsing.host_lists import host_count, hosts
from clustertop.text import one_line

MAX_TYPED_NAMES = 20_000
MAX_TYPED_WILDCARDS = 200
"""Each is tried on every node, while plain names are only looked up."""

_NUMBERS = re.compile(r"\[[0-9][0-9,:-]*\]")
_OUTER_COMMA = re.compile(r",(?![^\[\]]*\])")


def names_node(name: str, typed: str) -> bool:
    """A name always stands for itself too, since a node can be called `big[0]`."""
    return name == typed or _matcher(typed)(name)


def split_names(typed: str) -> list[str]:
    """Splits at the commas that are not in brackets."""
    return [word.strip() for word in _OUTER_COMMA.split(typed) if word.strip()]


def spelt_out(word: str, most: int = MAX_TYPED_NAMES) -> tuple[str, ...]:
    """The names in a host list. A word without numbers in brackets is only itself."""
    if not _NUMBERS.search(word):
        return (word,)
    try:
        if host_count(word) > most:
            raise ValueError(f"it stands for over {most:,} names")
        return hosts.__wrapped__(word)  # A server's readers must not fill the cache of the schedulers' own lists.
    except ValueError as error:
        raise ConfigError(f"cannot use {one_line(word, 60)!r}, as {error}; write it like gpu[01-04,07]") from None


@lru_cache(maxsize=128)
def _matcher(typed: str) -> Callable[[str], bool]:
    names: set[str] = set()
    patterns: list[str] = []
    for word in split_names(typed):
        if re.search(r"[*?[]", _NUMBERS.sub("", word)):
            is_list = "[" not in _NUMBERS.sub("", word)
            patterns += spelt_out(word, MAX_TYPED_WILDCARDS) if is_list else [word]
        else:
            names.update(spelt_out(word))
        if len(names) > MAX_TYPED_NAMES or len(patterns) > MAX_TYPED_WILDCARDS:
            raise ConfigError(f"{one_line(typed, 60)!r} stands for too many names; use a wildcard, such as 'gpu*'")
    wildcards = re.compile("|".join(map(fnmatch.translate, patterns))) if patterns else None
    names.update(split_names(typed))
    return lambda name: name in names or bool(wildcards and wildcards.match(name))
