"""A quick replay of one lane as a single pool of its resource, since a history has neither nodes nor priorities."""

from bisect import insort
from collections.abc import Sequence

from msgspec import Struct

MAX_ENDS, MAX_LOOKS = 60, 400
"""After so many ends, or looks at a batch in line, the work still ahead is taken to flow through the pool evenly."""

End = tuple[float, int, int]
"""When a running job is expected to end, its number, and how much it holds."""


class Batch(Struct, gc=False):
    """Alike jobs that wait."""

    size: int
    seconds: float
    limit: int
    count: int


def replayed_wait(own: Batch, line: Sequence[Batch], ends: Sequence[End], now: float, free: int, total: int) -> float:
    """How long `own` waits behind the line, which this uses up. `ends` are sorted.

    Jobs start in order. Once one does not fit, later ones may pass it only if their limits show that they do not
    delay it, which is known as EASY backfilling.
    """
    running, waiting, moment = list(ends[: 2 * MAX_ENDS]), [*line, own], now
    for _ in range(min(MAX_ENDS, MAX_LOOKS // len(waiting))):
        blocked, reserved_at, spare, has_emptied = 0, None, 0, False
        for batch in waiting:
            size = batch.size
            if size <= free:
                room = free
                if blocked:
                    if reserved_at is None:
                        reserved_at, spare = _reservation(blocked, running, moment, free)
                    if moment + batch.limit > reserved_at:
                        if spare < size:
                            continue
                        room = min(free, spare)
                        spare -= min(batch.count, room // size) * size
                if batch is own:
                    return moment - now
                starting = min(batch.count, room // size)
                batch.count -= starting
                free -= starting * size
                has_emptied = has_emptied or not batch.count
                insort(running, (moment + batch.seconds, 0, starting * size))
            if not blocked and batch.count:
                blocked = size
        if has_emptied:
            waiting = [batch for batch in waiting if batch.count]
        if not running:
            break
        moment, _, released = running.pop(0)
        free += released
    return moment - now + sum(batch.size * batch.seconds * batch.count for batch in waiting) / total


def room_at(size: int, ends: Sequence[End], now: float, free: int) -> float:
    """When there would be room for so much if nothing else started."""
    return _reservation(size, ends[: 2 * MAX_ENDS], now, free)[0]


def _reservation(size: int, ends: Sequence[End], moment: float, free: int) -> tuple[float, int]:
    """When so much will be free, and how much more than that."""
    for end, _, released in ends:
        if free >= size:
            break
        moment, free = end, free + released
    return moment, max(0, free - size)
