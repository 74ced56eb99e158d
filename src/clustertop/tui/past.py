"""Reads the past for the live view. All of this may wait for a store, so none of it runs on the drawing thread."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from clustertop.answers.declarations import Context, Declaration
from clustertop.config.resolver import FALLBACK
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.naming import matches
from clustertop.fleet.reading import Reading
from clustertop.fleet.state import FleetState
from clustertop.history.location import Location, NoStoreError, StoreError
from clustertop.history.past import read_past, store_if_any
from clustertop.model import Report
from clustertop.model.past import ClusterPast, WantedPast

if TYPE_CHECKING:
    from clustertop.history.store import Store

_KEPT_SECONDS = 60
_KEPT_SECONDS_OF_ACCOUNTING = 900
_MOST_KEPT = 8
_NO_HISTORY = "no_history"


class _Fetched(NamedTuple):
    """A past is kept for a while, so that refreshes do not burden the store or a scheduler's accounting."""

    past: Sequence[ClusterPast]
    now: datetime
    expires_at: float


class History:
    def __init__(self, location: Location, other_clusters: Sequence[str] | None = None) -> None:
        """With `other_clusters`, the store's further clusters are shown too: those that match a pattern, or all."""
        self._location, self._other_clusters = location, other_clusters
        self._kept: dict[object, _Fetched] = {}
        self.error: str | None = None
        """Why the store could not be read at the last try."""

    def added_to(self, declared: Declaration, context: Context, state: FleetState, moment: datetime | None) -> Context:
        """Adds the past that an answer wants, or else the means to fetch it once its verdict shows that it must."""

        def fetch(wanted: WantedPast, reports: Sequence[Report]) -> _Fetched:
            names = {report.cluster: report.snapshot is not None for report in reports}
            readings = [reading for reading in _of_clusters(state) if reading.report.cluster in names]
            wanted = structs.replace(wanted, asks_accounting=False) if moment else wanted
            asked = structs.replace(wanted, period=None) if wanted.is_optional else (declared.name, context.parameters)
            key = repr(asked), moment, *names.items()
            kept = self._kept.get(key)
            if kept is None or time.monotonic() >= kept.expires_at:
                others = self._other_clusters if moment or not wanted.is_optional else None
                kept = self._read(wanted, readings, context.now, others)
                self._kept = dict([*list(self._kept.items())[-_MOST_KEPT:], (key, kept)])
            return kept

        if (needed := declared.needs_past(context)) is None:
            return replace(context, stored_past=lambda wanted, reports: fetch(wanted, reports).past)
        fetched = fetch(needed, context.reports)
        # The period of a table about the past must be the one that was fetched.
        return replace(context, past=fetched.past, now=context.now if needed.is_optional else fetched.now)

    def state_at(self, moment: datetime, present: FleetState) -> FleetState:
        """The fleet as it was, under the names that it has now. It raises StoreError if nothing has a past."""
        live = _of_clusters(present)
        with store_if_any(self._location) as store:
            stored = self._stored_at(store, moment, live) if store else {}
        readings = [
            replace(reading, report=stored.pop(reading.report.cluster))
            if reading.report.cluster in stored
            else _told_at(reading, moment)
            for reading in live
        ]
        reports = (*(reading.report for reading in readings), *stored.values())
        if all(report.error_code == _NO_HISTORY for report in reports):
            raise NoStoreError("Nothing is recorded of these clusters; `clustertop record` starts a history.")
        return FleetState(present.version, reports, first_reads=(), readings=tuple(readings))

    def _read(
        self, wanted: WantedPast, readings: Sequence[Reading], now: datetime, others: Sequence[str] | None
    ) -> _Fetched:
        try:
            with store_if_any(self._location) as store:
                past = read_past(wanted, store, readings, now, other_clusters=others)
            self.error = None
        except StoreError as error:
            self.error, past = str(error), read_past(wanted, None, readings, now)
        seconds = _KEPT_SECONDS_OF_ACCOUNTING if wanted.asks_accounting else _KEPT_SECONDS
        return _Fetched(past, now, expires_at=time.monotonic() + seconds)

    def _stored_at(self, store: "Store", moment: datetime, live: Sequence[Reading]) -> dict[str, Report]:
        from clustertop.history.clusters import find_cluster
        from clustertop.history.moments import report_at, watched_clusters

        with store.transaction() as connection:
            found = {reading.report.cluster: find_cluster(connection, reading) for reading in live}
        ids = {name: cluster.id for name, cluster in found.items() if cluster}
        if (patterns := self._other_clusters) is not None:
            for cluster in watched_clusters(store):
                is_new = cluster.name not in found and cluster.id not in ids.values()
                if is_new and any(matches(pattern, cluster.name) for pattern in patterns or ["*"]):
                    ids[cluster.name] = cluster.id
        return {name: structs.replace(report_at(store, id, moment), cluster=name) for name, id in ids.items()}


def _of_clusters(state: FleetState) -> list[Reading]:
    """This machine is shown only for want of a cluster, so it is no part of anybody's past."""
    return [reading for reading in state.readings if reading.entry.origin != FALLBACK]


def _told_at(reading: Reading, moment: datetime) -> Reading:
    """A cluster that the store lacks is unknown at that moment, unless its source has a past of its own."""
    name, entry = reading.report.cluster, reading.entry
    if entry.source.has_own_past:
        state = Monitor([replace(entry, source=entry.source.as_at(moment))]).read_once()
        for told in state.readings:
            if told.key == reading.key:
                return replace(told, report=structs.replace(told.report, cluster=name))
    error = "the history has nothing of it"
    return replace(
        reading, report=Report(cluster=name, status="down", error=error, error_code=_NO_HISTORY, attempted_at=moment)
    )
