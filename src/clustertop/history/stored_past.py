"""What a store knows of one cluster's past."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection

from clustertop.history.clusters import StoredCluster
from clustertop.history.coverage import CoverageKind, covered
from clustertop.history.events import read_events
from clustertop.history.levels import summed_levels
from clustertop.history.location import Location
from clustertop.history.moments import report_at
from clustertop.history.schema import from_microseconds, to_microseconds
from clustertop.history.store import Store
from clustertop.history.sum_queries import StoredRuns
from clustertop.model import Report
from clustertop.model.event import Event
from clustertop.model.past import Integrals
from clustertop.model.period import Period


class StoredPast:
    """It lasts for one transaction."""

    origin = "recorded reads"
    warnings = ()

    def __init__(self, location: Location, connection: Connection, cluster: StoredCluster, now: datetime) -> None:
        self._location = location
        self.cluster, self._connection, self._now = cluster, connection, to_microseconds(now)
        self.scheduler = cluster.scheduler
        last = cluster.last_read_at or 0
        self._stands_until = last and max(last, min(self._now, last + cluster.max_gap))
        self.runs = StoredRuns(connection, cluster.id, self._stands_until)

    def observed_at(self) -> datetime | None:
        latest = max(self.cluster.last_read_at or 0, self.runs.last_seen() or 0)
        return from_microseconds(latest) if latest else None

    def covered(self, kind: CoverageKind, period: Period) -> list[Period]:
        periods = covered(self._connection, self.cluster, kind, self._now)
        return period.parts_in(Period(from_microseconds(since), from_microseconds(until)) for since, until in periods)

    def levels(self, steps: Sequence[Period]) -> list[Integrals]:
        return summed_levels(self._connection, self.cluster.id, steps, self._stands_until)

    def events(self, name: str, period: Period) -> Sequence[Event]:
        return read_events(self._connection, self.cluster.id, name, period)

    def moments(self, moments: Iterable[datetime]) -> Iterator[Report]:
        """An answer calls it after the transaction has ended, so it opens the store for itself."""
        with Store(self._location) as store:
            for moment in moments:
                yield report_at(store, self.cluster.id, moment)
