"""A span of time."""

from datetime import datetime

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
