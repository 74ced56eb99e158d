"""A span of time."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct


class Period(Struct, frozen=True, order=True):
    """From `start` up to, but not including, `end`. Both are in UTC."""

    start: datetime
    """Its first moment."""
    end: datetime
    """The first moment after it."""

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

    def overlap(self, other: "Period") -> "Period | None":
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Period(start, end) if start < end else None

    def parts_in(self, periods: Iterable["Period"]) -> list["Period"]:
        """The parts of this period that lie in any of the others, in order."""
        return joined(part for period in periods if (part := self.overlap(period)))

    def without(self, periods: Iterable["Period"]) -> list["Period"]:
        """The parts of this period that lie in none of the others, in order."""
        edges = [self.start, *(edge for part in self.parts_in(periods) for edge in (part.start, part.end)), self.end]
        return joined(map(Period, edges[::2], edges[1::2]))

    def share_in(self, periods: Iterable["Period"]) -> float:
        """How much of this period lies in any of the others, from 0 to 1."""
        return sum((part.end - part.start for part in self.parts_in(periods)), timedelta()) / (self.end - self.start)


def joined(periods: Iterable[Period], across: timedelta = timedelta()) -> list[Period]:
    """Sorts periods, and makes one of those that overlap, touch, or are at most `across` apart."""
    result: list[Period] = []
    for period in sorted(period for period in periods if period.start < period.end):
        if result and period.start - result[-1].end <= across:
            result[-1] = Period(result[-1].start, max(result[-1].end, period.end))
        else:
            result.append(period)
    return result
