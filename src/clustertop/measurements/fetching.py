"""Asks each cluster's Prometheus for its cards' utilisation, all at once."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from clustertop.analysis.status import Measured
from clustertop.config.resolver import ConfiguredSource
from clustertop.measurements.cards import measure_cards
from clustertop.model import Report, Snapshot, SourceError
from clustertop.sources.policies import policy_for
from clustertop.transport.deadline import Deadline, in_background, outcome

LEAST_INTERVAL = 30
"""The fewest seconds between two fetches, since each has Prometheus go through the whole window."""


def fetch_measurements(clusters: Iterable[tuple[Report, ConfiguredSource]], seconds: int) -> dict[str, Measured]:
    """The measurements over the `seconds` before each snapshot, by cluster.

    A cluster that has no Prometheus or no snapshot is left out. One whose Prometheus fails gets an `error`.
    """
    asked = {
        report.cluster: in_background(partial(_measured, entry, report.snapshot, seconds))
        for report, entry in clusters
        if report.snapshot and entry.shared.prometheus
    }
    return {cluster: outcome(future) for cluster, future in asked.items()}


def _measured(entry: ConfiguredSource, snapshot: Snapshot, seconds: int) -> Measured:
    try:
        measured = measure_cards(entry.shared, snapshot.observed_at, seconds, Deadline(entry.timeout))
    except SourceError as error:
        return Measured(seconds, error=f"its Prometheus failed: {error}")
    if not measured.cards:
        no_series = "its Prometheus has no series of NVIDIA's, AMD's or Ascend's exporter; check prometheus_selector"
        return Measured(seconds, error=no_series, warnings=measured.warnings)
    indexes_match = entry.shared.prometheus_indexes_match
    if indexes_match is None:
        indexes_match = policy_for(snapshot).numbers_cards_as_the_driver
    return replace(measured, indexes_match=indexes_match)
