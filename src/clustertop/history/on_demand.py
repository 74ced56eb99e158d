"""The past for an answer that needs it only sometimes. Where there is none to read, nothing more is imported."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.reading import Reading
from clustertop.history.location import Location, StoreError
from clustertop.model import Report
from clustertop.model.units import now

if TYPE_CHECKING:
    from clustertop.model.past import ClusterPast, WantedPast


def stored_past(
    locate: Callable[[], Location],
    warn: Callable[[str], None],
    entries: Sequence[ConfiguredSource],
    wanted: "WantedPast",
    reports: Sequence[Report],
) -> "Sequence[ClusterPast]":
    """From the store, or from one of the `entries` that tells its own, as the demo does.

    The answer stands without a past, so a store that fails is only a warning.
    """
    telling = {entry.address.shown: entry for entry in entries if entry.source.has_own_past}
    told = [
        Reading(entry=entry, key=report.cluster, report=report)
        for report in reports
        if (entry := telling.get(report.source or ""))
    ]
    if (location := locate()).is_unused_default and not told:
        return ()
    from clustertop.history.past import read_past, read_stored_past, store_if_any

    others = [report for report in reports if report.source not in telling]
    try:
        with store_if_any(location) as store:
            stored = read_stored_past(wanted, store, others, now()) if store else ()
            return [*stored, *read_past(wanted, store, told, now())]
    except StoreError as error:
        warn(str(error))
        return ()
