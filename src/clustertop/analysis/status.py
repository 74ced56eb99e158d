"""How reading each cluster went, and how measuring its cards did."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NoReturn, Self

from msgspec import Struct, structs

from clustertop.model import Notice, Report, Status
from clustertop.model.measurement import Measurement

LISTS = "nodes", "jobs", "queues"
OLD_AFTER = timedelta(minutes=5)
"""Figures are old from this age on. A slow read, or a hub at its usual pace, stays well within it."""


class WithoutTruth(Struct, frozen=True):
    """The base of every answer. A record is always true, so `if answer:` would take a no or an unknown for a yes."""

    def __bool__(self) -> NoReturn:
        fields = self.__struct_fields__
        key = next((name for name in ("verdict", "jobs", "rows") if name in fields), fields[0])
        raise TypeError(f"an answer has no truth value, because it may be no or unknown; look at its `{key}`")


class ClusterStatus(Struct, frozen=True):
    """How reading a cluster went, so that a dead one never looks empty."""

    cluster: str
    status: Status
    error: str | None
    observed_at: datetime | None
    """When the scheduler gave these figures."""
    warnings: Sequence[Notice]
    """The warnings of the cluster's snapshot."""
    unlisted: Sequence[str] = ()
    """Which of nodes, jobs and queues it did not list, so that no rows does not mean none."""
    old: bool = False
    """Whether the figures were old when this answer was made. `observed_at` says when they were read."""

    @classmethod
    def of(cls, report: Report, **findings: Any) -> Self:
        """Takes the status from a report. `findings` are the values of a subclass's own fields."""
        snapshot = report.snapshot
        observed_at, warnings = (snapshot.observed_at, snapshot.warnings) if snapshot else (None, ())
        unlisted = [part for part in LISTS if getattr(snapshot, part, None) is None]
        return cls(report.cluster, report.status, report.error, observed_at, warnings, unlisted, **findings)

    def as_of(self, now: datetime) -> Self:
        """Judges the age of the figures. Those of a stale cluster are old however recent they are."""
        is_old = self.observed_at is not None and (self.status == "stale" or now - self.observed_at > OLD_AFTER)
        return structs.replace(self, old=is_old)


class Measured(Struct, frozen=True):
    """What one cluster's Prometheus said about its cards."""

    seconds: int
    """The length of the window that was asked about."""
    cards: Sequence[Measurement] | None = None
    error: str | None = None
    """Why there are no `cards`, as a clause that follows the cluster's name."""
    warnings: Sequence[str] = ()
    """What the server said beside a reply that it gave only in part."""
    indexes_match: bool = True
    """Whether the exporter numbers a node's cards as the scheduler does."""
