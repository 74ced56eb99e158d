"""The search language of the live view, the API and the page.

A row matches if its text has every word, in any letter case, and none of the words that start with `!`:
`pending a100 !debug`. Figures are not part of a row's text, or a digit would match nearly everything.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple, Self

from msgspec import Struct, structs

from clustertop.analysis.array_tasks import array_start, waits_among
from clustertop.model import Notice

_BATCH = 500
"""So many rows stay in the processor's cache while one field after another is taken from them."""


class Search(NamedTuple):
    wanted: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()

    @classmethod
    def parse(cls, typed: str) -> Self:
        """A lone `!` is ignored, because it is what stands there while the next word is being typed."""
        words = typed.casefold().split()
        return cls(
            wanted=tuple(word for word in words if not word.startswith("!")),
            unwanted=tuple(word[1:] for word in words if word.startswith("!") and word != "!"),
        )

    def __bool__(self) -> bool:
        return bool(self.wanted or self.unwanted)

    def matches(self, text: str) -> bool:
        folded = text.casefold()
        return all(_has(folded, word) for word in self.wanted) and not any(_has(folded, word) for word in self.unwanted)

    def narrows(self, before: "Search") -> bool:
        """Whether all that this search finds was found by `before`, so that only those rows need looking at."""
        if any(map(array_start, (*self.wanted, *self.unwanted, *before.unwanted))):
            return False  # `5_10` is found in `5_[10-20]`, where `5_1` is not.
        still_wanted = all(any(old in new for new in self.wanted) for old in before.wanted)
        still_unwanted = all(any(new in old for new in self.unwanted) for old in before.unwanted)
        return still_wanted and still_unwanted

    def pick(self, texts: Sequence[str], positions: Sequence[int] | None = None) -> Sequence[int]:
        """Those of `positions`, in their order, whose text matches. `texts` come from `search_texts`."""
        picked = range(len(texts)) if positions is None else positions
        for word in self.wanted:
            picked = _having(picked, texts, word, present=True)
        for word in self.unwanted:
            picked = _having(picked, texts, word, present=False)
        return picked


def _has(text: str, word: str) -> bool:
    """A task's id is also found in the record of its array's waiting tasks, but not in a task that names that array."""
    if word in text or not ((start := array_start(word)) and start in text):
        return word in text
    others = text.split()
    return any(waits_among(word, other) for other in others) and start not in map(array_start, others)


def _having(positions: Sequence[int], texts: Sequence[str], word: str, present: bool) -> Sequence[int]:
    if start := array_start(word):
        return [
            position
            for position in positions
            if (word in (text := texts[position]) or (start in text and _has(text, word))) is present
        ]
    if len(positions) * 3 < len(texts):
        return [position for position in positions if (word in texts[position]) is present]
    # Going through the texts in their own order first is several times quicker than jumping about in memory.
    passes = [(word in text) is present for text in texts]
    return positions if all(passes) else [position for position in positions if passes[position]]


def search_texts(rows: Sequence[Struct], fields: Sequence[str]) -> list[str]:
    """For each row, the words in these fields, in lower case."""
    texts: list[str] = []
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        by_field = [_field_texts(list(map(attrgetter(name), batch))) for name in fields]
        texts += map(str.casefold, map(" ".join, zip(*by_field, strict=True)))
    return texts


def _field_texts(values: list[Any]) -> list[str]:
    """The same as `_words` of each value. Nearly every field holds text or a flat list of it, which needs no call."""
    if not any(values):
        return [""] * len(values)
    kinds = set(map(type, values))
    if kinds <= {str, NoneType}:
        return [value or "" for value in values] if NoneType in kinds else values
    if kinds <= {tuple, list, dict, NoneType}:
        with suppress(TypeError):
            return [" ".join(value) if value else "" for value in values]
    return list(map(_words, values))


def _words(value: object) -> str:
    """Of amounts only the resource keys are words."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple | list | dict | Mapping):
        return " ".join(map(_words, value))
    if isinstance(value, Notice):
        return value.message
    return _words(structs.astuple(value)) if isinstance(value, Struct) else ""
