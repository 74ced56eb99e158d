"""Numbers that keep the order of a list, and stay the same while other members come and go."""

from bisect import bisect_left
from collections.abc import Sequence

_STEP = 2**20
"""The room between the ranks of members that are added at an end."""
_LEAST_ROOM_AFTER_MOVING = 2**10


def fill_ranks(ranks: list[int | None], new_positions: Sequence[int], *, may_have_moved: bool = True) -> set[int]:
    """Makes `ranks` increase throughout, and returns the positions whose rank it set or changed.

    `new_positions` are those of the `None`s, in order. As few of the other ranks as possible are changed. A caller
    who knows that those increase already can say that none `may_have_moved`.
    """
    known = [rank for rank in ranks if rank is not None] if may_have_moved else []
    if known != sorted(known):
        kept = _longest_increasing(known)
        ranks[:] = [rank if rank in kept else None for rank in ranks]
        new_positions = [position for position, rank in enumerate(ranks) if rank is None]
    changed: set[int] = set()
    for position in new_positions:
        if ranks[position] is None:
            changed.update(_fill_around(ranks, position))
    return changed


def _fill_around(ranks: list[int | None], start: int) -> range:
    """Spreads a stretch of `None`s between its neighbours. Where they leave no room, it takes in more and more."""
    end, least_room = start, 1
    while True:
        while end < len(ranks) and ranks[end] is None:
            end += 1
        count = end - start
        low = ranks[start - 1] if start else None
        high = ranks[end] if end < len(ranks) else None
        if low is None:
            low = 0 if high is None else high - _STEP * (count + 1)
        step = _STEP if high is None else (high - low) // (count + 1)
        if step >= least_room:
            ranks[start:end] = range(low + step, low + step * (count + 1), step)
            return range(start, end)
        start, end = max(0, start - count), min(len(ranks), end + count)
        least_room = _LEAST_ROOM_AFTER_MOVING


def _longest_increasing(numbers: Sequence[int]) -> set[int]:
    tails: list[int] = []
    before: dict[int, int | None] = {}
    for number in numbers:
        length = bisect_left(tails, number)
        before[number] = tails[length - 1] if length else None
        tails[length : length + 1] = [number]
    kept = set()
    last: int | None = tails[-1]
    while last is not None:
        kept.add(last)
        last = before[last]
    return kept
