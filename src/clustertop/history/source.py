"""A store at one moment as a source, so that every table and question can be asked about the past."""

import os
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from clustertop.config.file import load_config
from clustertop.config.resolver import ConfiguredSource
from clustertop.history.location import Location, locate
from clustertop.history.moments import report_at, reports_at, watched_clusters
from clustertop.history.store import Store
from clustertop.model import ConfigError, Report
from clustertop.model.units import now
from clustertop.parsing.times import parse_past_moment, parse_zone
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Cluster, Source


class StoredMoment(Source):
    name = "history"
    many = True

    def __init__(self, store: Store, moment: datetime) -> None:
        self._store, self._moment = store, moment
        self._clusters = watched_clusters(store)

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        return [Cluster(cluster.name, partial(self._read, cluster.id)) for cluster in self._clusters]

    def _read(self, cluster_id: int, attempt: Attempt) -> Report:
        return report_at(self._store, cluster_id, self._moment, finished_jobs=attempt.finished_jobs)

    def close(self) -> None:
        self._store.close()


def entry_at(location: Location, moment: datetime) -> ConfiguredSource:
    """Raises `StoreError` at once if there is nothing to read."""
    return ConfiguredSource(Address.of_file(str(location)), StoredMoment(Store(location), moment), origin="--at")


def collect_at(
    at: datetime | str,
    history: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    timezone: str | None = None,
) -> list[Report]:
    """Returns each recorded cluster as it was at a past moment, from the history alone.

    `at` is a time with a zone, or a text as `--at` takes it, which is read in `timezone` or else in this machine's.
    `history` is a file or a PostgreSQL URL. Without it, the config's or the user's own is read.

    In a gap a report is `stale`, and before the first read `down`. A history that cannot be read raises
    `ClustertopError`.
    """
    if isinstance(at, str):
        at = parse_past_moment(at, now(), parse_zone(timezone))
    elif at.utcoffset() is None:
        raise ConfigError("at is a time without a zone; give it one, as in datetime(2026, 11, 5, tzinfo=UTC)")
    with Store(locate(history or load_config(config).history)) as store:
        return reports_at(store, at)
