"""What a server shows of its history: who may see it, and the fleet as it was at a moment."""

import dataclasses
import threading
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clustertop.answers.declarations import Context
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.naming import matches
from clustertop.fleet.reading import Reading
from clustertop.history.location import Location, NoStoreError, StoreError
from clustertop.history.past import read_past
from clustertop.model import ConfigError, Report
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.server.redaction import Redactor
from clustertop.server.replies import ApiError
from clustertop.server.shown import ShownFleet

if TYPE_CHECKING:
    from clustertop.history.store import Store


class ServedHistory:
    """Any thread may use it. `location` is None for a server that keeps no history."""

    def __init__(
        self, location: Location | None = None, *, is_shared: bool = False, patterns: Sequence[str] = ()
    ) -> None:
        self._location, self._is_shared, self._patterns = location, is_shared, patterns
        self._store: Store | None = None
        self._opening = threading.Lock()

    def store(self) -> "Store":
        """Opens it for reading, if readers may see it. Whoever shows what is in it must hide names where asked to."""
        if self._location is None:
            raise ApiError(404, "no_history", "this server keeps no history; whoever runs it can add --history FILE")
        if not self._is_shared:
            raise ApiError(
                403,
                "history_not_shared",
                "history is personal data, so this server shows it only with --token-file, --hide-names or "
                "--share-history; whoever runs it can add one of them",
            )
        from clustertop.history.store import Store

        with self._opening:
            self._store = self._store or Store(self._location)
            return self._store

    def serves(self, cluster: str) -> bool:
        """A store that several recorders share may hold clusters that `--cluster` leaves out."""
        return not self._patterns or any(matches(pattern, cluster) for pattern in self._patterns)

    def fleet_at(self, moment: datetime, readings: Sequence[Reading], redactor: Redactor, window: int) -> ShownFleet:
        """`readings` are the present ones."""
        if self._needs_no_store(readings):
            entries = {id(reading.entry): reading.entry for reading in readings}.values()
            earlier = [dataclasses.replace(entry, source=entry.source.as_at(moment)) for entry in entries]
            names = {reading.report.cluster for reading in readings}
            readings = [reading for reading in Monitor(earlier).read_once().readings if reading.report.cluster in names]
            reports = [reading.report for reading in readings]
        else:
            readings, reports = (), self._reports_at(moment)
        shown = [redactor.report(report) for report in reports]
        return ShownFleet(reports=shown, window=window, past_of=partial(self.past_of, readings, redactor))

    def _needs_no_store(self, readings: Sequence[Reading]) -> bool:
        return not self._location and bool(readings) and all(reading.entry.source.has_own_past for reading in readings)

    def _reports_at(self, moment: datetime) -> list[Report]:
        store = self.store()
        from clustertop.history.moments import report_at, watched_clusters

        served = [cluster for cluster in watched_clusters(store) if self.serves(cluster.name)]
        if not served:
            raise NoStoreError("none of the served clusters has been recorded")
        return [report_at(store, cluster.id, moment) for cluster in served]

    def past_of(
        self, readings: Sequence[Reading], redactor: Redactor, wanted: WantedPast, context: Context
    ) -> list[ClusterPast]:
        """The past of a context's clusters, from the store alone. Those without a reading are found by their names."""
        if wanted.label and redactor.hides_names:
            raise ConfigError("this server hides labels; add up by user, account, queue or model")
        names = [report.cluster for report in context.reports]
        read = {reading.report.cluster: reading for reading in readings if reading.report.cluster in names}
        unread = [name for name in names if name not in read]
        # A reader names users by their stand-ins, which the store does not know.
        stored = replace(wanted, asks_accounting=False, users=() if redactor.hides_names else wanted.users)
        try:
            store = None if self._needs_no_store(list(read.values())) else self.store()
            found = read_past(stored, store, list(read.values()), context.now, other_clusters=unread or None)
        except (ApiError, StoreError):
            if wanted.is_optional:
                return []
            raise
        pasts = {past.cluster: past for past in found}
        return [
            redactor.past(
                pasts.get(name) or ClusterPast(cluster=name, period=wanted.period),
                read[name].report.snapshot if name in read else None,
            )
            for name in names
        ]


def unavailable(error: StoreError) -> ApiError:
    """The error's own words name the server's files and database, so they are only for its log."""
    if isinstance(error, NoStoreError):
        return ApiError(404, "no_history", "nothing has been recorded yet; try again shortly")
    return ApiError(503, "history_unavailable", "the history cannot be read just now; try again later")
