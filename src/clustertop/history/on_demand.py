"""The store's past, for an answer that needs it only sometimes. Without a store, nothing more is imported."""

from collections.abc import Callable, Sequence

from clustertop.history.location import Location, StoreError
from clustertop.model import Report
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.units import now


def stored_past(
    locate: Callable[[], Location], warn: Callable[[str], None], wanted: WantedPast, reports: Sequence[Report]
) -> Sequence[ClusterPast]:
    """The answer stands without a past, so a store that fails is only a warning."""
    if (location := locate()).is_unused_default:
        return ()
    from clustertop.history.past import read_stored_past, store_if_any

    try:
        with store_if_any(location) as store:
            return read_stored_past(wanted, store, reports, now()) if store else ()
    except StoreError as error:
        warn(str(error))
        return ()
