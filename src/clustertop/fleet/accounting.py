"""The one wrapper around every source's accounting: it finds a cluster's, and keeps secrets out of its errors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.reading import failure_of, list_clusters
from clustertop.model import SourceError
from clustertop.model.run import Run, RunPeriod
from clustertop.sources.accounting import Inquiry, RunReader
from clustertop.sources.base import Attempt
from clustertop.transport.deadline import Deadline


@dataclass(frozen=True)
class ClusterAccounting:
    """One cluster's accounting. Its methods mean what `RunReader`'s do, and raise only `SourceError`."""

    entry: ConfiguredSource
    cluster: str
    reader: RunReader

    @property
    def is_saved(self) -> bool:
        return self.reader.is_saved

    def periods(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        progress: Callable[[str], None] = lambda note: None,
    ) -> Iterator[RunPeriod]:
        inquiry = Inquiry(timeout=self.entry.timeout, progress=progress, resource_names=self.entry.resource_names)
        with _explained(self.entry, self.cluster):
            yield from self.reader.periods(since, until, inquiry)

    def runs_of(self, job_id: str, timeout: float | None = None) -> Sequence[Run]:
        inquiry = Inquiry(timeout=timeout or self.entry.timeout, resource_names=self.entry.resource_names)
        with _explained(self.entry, self.cluster):
            return self.reader.runs_of(job_id, inquiry)


def accountings_of(entry: ConfiguredSource) -> dict[str, ClusterAccounting]:
    """By the name that the entry gives each cluster. One whose source has no accounting is left out."""
    with _explained(entry, entry.name):
        clusters = list_clusters(entry, Attempt(Deadline(entry.timeout)))
    return {
        cluster.name: ClusterAccounting(entry, cluster.name, cluster.accounting)
        for cluster in clusters
        if cluster.accounting
    }


@contextmanager
def _explained(entry: ConfiguredSource, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise SourceError(**vars(failure_of(entry, name, error))) from None
