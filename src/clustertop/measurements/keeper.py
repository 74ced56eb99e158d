"""Keeps each cluster's latest measurements for a front end that runs on, so that no reader ever causes a query.

Prometheus goes through the whole window for each query, so a cluster is measured at most once in `LEAST_INTERVAL`
seconds, and over one window for all readers. A read that comes sooner waits for its turn, and gives way to a newer one.

Measurements stay together with the snapshot for whose moment they were asked. Against a later snapshot, the card of a
job that has ended in between would look busy without an allocation.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from clustertop.analysis.status import Measured
from clustertop.config.resolver import ConfiguredSource
from clustertop.measurements.fetching import LEAST_INTERVAL, fetch_measurements
from clustertop.model import Report, Snapshot
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.transport.deadline import in_background

log = logging.getLogger(__name__)

MAX_AGE = 5 * 60
"""How many seconds measurements may lag behind their cluster's latest read and still be used."""

Fetch = Callable[[Iterable[tuple[Report, ConfiguredSource]], int], Mapping[str, Measured]]


@dataclass(frozen=True)
class MeasuredSnapshot:
    """A snapshot, with either the measurements that go with it or the reason why there are none."""

    snapshot: Snapshot
    measured: Measured
    has_failed: bool = False
    """Whether there are none because the last query failed, rather than because one is still to be answered."""


def as_measured(
    reports: Sequence[Report], latest: Mapping[str, MeasuredSnapshot]
) -> tuple[list[Report], dict[str, Measured]]:
    """The `reports` and `measurements` for a table's context. A measured cluster gets the snapshot of that moment."""
    known = {
        report.cluster: latest[report.cluster] for report in reports if report.snapshot and report.cluster in latest
    }
    return (
        [
            replace(report, snapshot=known[report.cluster].snapshot) if report.cluster in known else report
            for report in reports
        ],
        {cluster: found.measured for cluster, found in known.items()},
    )


@dataclass
class _Cluster:
    entry: ConfiguredSource
    report: Report
    newest: Snapshot
    """The snapshot of `report`, which is from the latest read and is measured next."""
    result: MeasuredSnapshot | None = None
    has_worker: bool = False
    next_query_at: float = 0.0
    """By the monotonic clock."""


class MeasurementKeeper:
    """Call `follow` after each read of the fleet, and `latest` at any time. Neither waits, and any thread may call.

    `on_change` is called from a background thread whenever a cluster has new measurements, or a new failure.
    `as_measured` makes what `latest` gives into the parts of a table's context.
    """

    def __init__(
        self,
        on_change: Callable[[], object],
        window: int = DEFAULT_WINDOW,
        *,
        min_interval: float = LEAST_INTERVAL,
        fetch: Fetch = fetch_measurements,
    ) -> None:
        self.window = window
        self._on_change, self._min_interval, self._fetch = on_change, min_interval, fetch
        self._clusters: dict[str, _Cluster] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def follow(self, reads: Iterable[tuple[Report, ConfiguredSource]]) -> None:
        """Takes the whole fleet. New snapshots get measured, and clusters that are gone are forgotten."""
        with self._lock:
            before, self._clusters = self._clusters, {}
            for report, entry in reads:
                if not (report.snapshot and entry.shared.prometheus):
                    continue
                cluster = before.get(report.cluster)
                if cluster is None or (cluster.entry.address, cluster.entry.shared) != (entry.address, entry.shared):
                    cluster = _Cluster(entry, report, report.snapshot)
                cluster.entry, cluster.report, cluster.newest = entry, report, report.snapshot
                self._clusters[report.cluster] = cluster
                if not cluster.has_worker and self._is_behind(report.cluster, cluster):
                    worker = in_background(partial(self._catch_up, report.cluster, cluster))
                    # The worker needs the lock to end, so it is done already only if no thread could be started.
                    cluster.has_worker = not worker.done()

    def latest(self) -> dict[str, MeasuredSnapshot]:
        """What there is for each cluster that has a snapshot and a Prometheus, by the cluster's name."""
        with self._lock:
            return {name: self._usable(cluster) for name, cluster in self._clusters.items()}

    def close(self) -> None:
        """Starts no further query. One that is under way ends by its own deadline, and is dropped."""
        self._closed.set()

    def _is_followed(self, name: str, cluster: _Cluster) -> bool:
        return not self._closed.is_set() and self._clusters.get(name) is cluster

    def _is_behind(self, name: str, cluster: _Cluster) -> bool:
        is_measured = cluster.result is not None and cluster.result.snapshot is cluster.newest
        return self._is_followed(name, cluster) and not is_measured

    def _catch_up(self, name: str, cluster: _Cluster) -> None:
        while self._wait_for_turn(name, cluster):
            with self._lock:
                report, entry, snapshot = cluster.report, cluster.entry, cluster.newest
            measured = self._measure(report, entry)
            with self._lock:
                cluster.result = MeasuredSnapshot(snapshot, measured, has_failed=measured.error is not None)
                is_followed = self._is_followed(name, cluster)
            if is_followed:
                try:
                    self._on_change()
                except Exception as error:  # If the worker ended here, this cluster would never be measured again.
                    log.debug("announcing the measurements of %s failed", name, exc_info=error)

    def _wait_for_turn(self, name: str, cluster: _Cluster) -> bool:
        """Waits until the cluster may be measured again, and tells whether there is a new read to measure."""
        self._closed.wait(cluster.next_query_at - time.monotonic())
        with self._lock:
            cluster.has_worker = self._is_behind(name, cluster)
            if cluster.has_worker:
                cluster.next_query_at = time.monotonic() + self._min_interval
            return cluster.has_worker

    def _measure(self, report: Report, entry: ConfiguredSource) -> Measured:
        try:
            return self._fetch([(report, entry)], self.window)[report.cluster]
        except Exception as error:
            log.debug("measuring %s failed", report.cluster, exc_info=error)
            return Measured(self.window, error=f"clustertop failed to measure it ({type(error).__name__})")

    def _usable(self, cluster: _Cluster) -> MeasuredSnapshot:
        result, newest = cluster.result, cluster.newest
        if result is None:
            return MeasuredSnapshot(newest, Measured(self.window, error="its Prometheus has not answered yet"))
        if result.has_failed:
            return MeasuredSnapshot(newest, result.measured, has_failed=True)
        if abs((newest.observed_at - result.snapshot.observed_at).total_seconds()) > MAX_AGE:
            too_old = "its last measurements are too old, and new ones have not come yet"
            return MeasuredSnapshot(newest, Measured(self.window, error=too_old))
        return result
