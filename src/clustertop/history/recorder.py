"""Keeps a store fed from a fleet: its reads, its accounting now and then, and the dropping of what is too old."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from clustertop.fleet.accounting import ClusterAccounting, accountings_of
from clustertop.fleet.reading import Reading, is_live
from clustertop.history import importing
from clustertop.history.erasing import drop_before
from clustertop.history.location import MAX_GAP_SECONDS, Location, StoreError
from clustertop.history.store import Store
from clustertop.history.writer import Outcome, Writer
from clustertop.model.units import now

_DROP_EVERY_SECONDS = 6 * 3600


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What the user chose."""

    location: Location
    max_gap_seconds: float = MAX_GAP_SECONDS
    keep_seconds: float | None = None
    has_finished_jobs: bool = False
    """Whether the reads ask for them where that is cheap."""


@dataclass(frozen=True)
class Imported:
    """How far an import has come."""

    runs: int = 0
    """How many it has added or corrected."""
    until: datetime | None = None
    warnings: tuple[str, ...] = ()


class Recorder:
    """Its methods block, are thread-safe and raise `StoreError`. After a failure, the next opens the store anew."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._lock = threading.Lock()
        self._writer: Writer | None = None
        self._leading: dict[int, Reading] = {}
        """By cluster, the latest reading of the route that is being recorded."""
        self._dropped_at: dict[int, float] = {}

    def open(self) -> None:
        with self._writing():
            pass

    def close(self) -> None:
        with self._lock:
            self._close()

    def store(self, reading: Reading) -> Outcome | None:
        """It gives None if the cluster is being recorded by another of this process's routes."""
        with self._writing() as writer:
            if reading.report.snapshot and reading.report.snapshot.names_hidden:
                return Outcome.NAMES_HIDDEN  # Not even its cluster is added.
            if (cluster_id := writer.cluster_id(reading)) is None:
                return Outcome.FAILED
            if not self._takes_lead(cluster_id, reading):
                return None
            has_finished_jobs = self.recording.has_finished_jobs and reading.entry.source.has_cheap_finished_jobs
            outcome = writer.write_read(reading, has_finished_jobs=has_finished_jobs)
            if outcome == Outcome.STORED:
                self._drop_old(writer, cluster_id)
            return outcome

    def import_accounting(
        self, reading: Reading, since: datetime | None = None, progress: Callable[[Imported], object] = lambda _: None
    ) -> Imported | None:
        """Imports all of a saved accounting. Of a live one, what is missing from `since` on, or else what is due.

        It gives None if the source has no accounting, and also raises `SourceError`.
        """
        if not (accounting := accountings_of(reading.entry).get(reading.report.cluster)):
            return None
        imported = Imported()
        for start, end in self._wanted(reading, accounting, since):
            for period in accounting.periods(start, end):
                with self._writing() as writer:
                    cluster_id = writer.cluster_id(reading)
                    assert cluster_id is not None
                    runs = writer.write_accounting(cluster_id, period, is_saved=accounting.is_saved)
                warnings = dict.fromkeys([*imported.warnings, *(warning.message for warning in period.warnings)])
                imported = Imported(imported.runs + runs, period.until, tuple(warnings))
                progress(imported)
        if accounting.is_saved and imported.until:  # It comes without a read, after which the old would be dropped.
            with self._writing() as writer:
                assert cluster_id is not None
                self._dropped_at.pop(cluster_id, None)
                self._drop_old(writer, cluster_id)
        return imported

    def _wanted(
        self, reading: Reading, accounting: ClusterAccounting, since: datetime | None
    ) -> list[tuple[datetime | None, datetime | None]]:
        with self._writing() as writer:
            if (cluster_id := writer.cluster_id(reading)) is None:
                return []
            if accounting.is_saved:
                return [(None, None)]
            with writer.changing(cluster_id) as (connection, cluster):
                if since:
                    return [*importing.missing_since(connection, cluster, since, now())]
                return [(due, None)] if (due := importing.due_since(connection, cluster, now())) else []

    def _takes_lead(self, cluster_id: int, reading: Reading) -> bool:
        """Routes to one cluster may see different jobs, so one is recorded until it fails or another sees more."""
        leader = self._leading.get(cluster_id)
        if leader and is_live(reading.entry) and _route(leader) != _route(reading):
            ranks = "ok", "partial", "stale", "down"
            is_better = ranks.index(reading.report.status) < ranks.index(leader.report.status)
            silence = (reading.report.attempted_at - leader.report.attempted_at).total_seconds()
            if not is_better and silence < self.recording.max_gap_seconds / 2:
                return False
        self._leading[cluster_id] = reading
        return True

    def _drop_old(self, writer: Writer, cluster_id: int) -> None:
        keep, last = self.recording.keep_seconds, self._dropped_at.get(cluster_id)
        if keep and (last is None or time.monotonic() - last > _DROP_EVERY_SECONDS):
            self._dropped_at[cluster_id] = time.monotonic()
            drop_before(writer, cluster_id, now() - timedelta(seconds=keep))

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        location = self.recording.location
        with self._lock:
            if self._writer and location.path and not location.path.exists():
                self._close()  # SQLite would go on writing to a file that nobody can open.
            try:
                if self._writer is None:
                    self._writer = Writer(Store(location, writes=True), self.recording.max_gap_seconds)
                yield self._writer
            except StoreError:
                self._close()  # This also frees its leases for a recorder that can write.
                raise

    def _close(self) -> None:
        if self._writer:
            self._writer.store.close()
        self._writer, self._leading = None, {}


def _route(reading: Reading) -> tuple[str, str]:
    return reading.entry.name, reading.report.cluster


def complaint_about(outcome: Outcome) -> str | None:
    """Why a good read was not stored, where the user should know."""
    return {
        Outcome.NAMES_HIDDEN: "its names are stand-ins that change whenever its server restarts, so every user and job "
        "would count again each time; record the cluster itself, or add --history to that server",
        Outcome.IN_THE_FUTURE: "its read is dated over an hour ahead; set the clock of this host or of the scheduler's",
        Outcome.CLOCK_WENT_BACK: "the history's newest read of it is dated after the present; set this host's clock, "
        "or if it was wrong then, wait until that time or name another --history",
        Outcome.LEASED_TO_ANOTHER: "another recorder is recording it",
    }.get(outcome)
