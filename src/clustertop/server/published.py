"""What readers see of the fleet at one moment, with the caches that last as long as that moment does."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from clustertop.answers.catalog import tables
from clustertop.answers.parameters import CLUSTER, SORT
from clustertop.model.recording import RecordingHealth
from clustertop.render.metrics.compression import PageCompressor
from clustertop.render.metrics.fleet import Lines, fleet_page
from clustertop.render.metrics.history import history_page
from clustertop.server.query import Query
from clustertop.server.reply_cache import ReplyCache
from clustertop.server.shown import BuiltTable, ShownFleet, build_table

STARTING = "starting"
"""The error code of a cluster whose first read has not ended."""
_TABLES_KEPT = 4
_RUN_ID = os.urandom(6).hex()
"""Part of every ETag, so that one from before a restart never matches."""
_versions = count()


class _SharedTable:
    """Readers who want a table while it is being built wait for that one."""

    def __init__(self) -> None:
        self.building = threading.Lock()
        self.built: BuiltTable | None = None


class PublishedState:
    """It never changes, so whatever is worked out from it can be cached until the next one replaces it."""

    def __init__(
        self,
        fleet: ShownFleet,
        lines: Sequence[Lines],
        *,
        interval: float,
        reloaded: bool,
        recording: RecordingHealth | None = None,
        compressor: PageCompressor | None = None,
    ) -> None:
        self.fleet, self.interval = fleet, interval
        self.etag = f'W/"{_RUN_ID}-{next(_versions)}"'
        # Compressing now means that no scrape waits for it.
        self.metrics, self.nameless_metrics = (compressor or PageCompressor()).payloads(
            [*fleet_page(lines, reloaded), history_page(recording)],
            [*fleet_page(lines, reloaded, names=False), history_page(recording)],
        )
        self.replies = ReplyCache()
        self._looking_up = threading.Lock()
        self._shared_table = lru_cache(_TABLES_KEPT)(lambda name, query: _SharedTable())

    def table(self, name: str, query: Query) -> BuiltTable:
        """The last few tables are kept, so that paging and searching do not build a big one again."""
        deciding = [parameter.name for parameter in (CLUSTER, SORT, *tables()[name].parameters)]
        query = query.only(deciding)
        with self._looking_up:
            shared = self._shared_table(name, query)
        with shared.building:
            shared.built = shared.built or build_table(self.fleet, name, query)
            return shared.built
