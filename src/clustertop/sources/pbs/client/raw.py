"""What both sources offer besides a read: one kind of record, unconverted, for `clustertop pbs`."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clustertop.model import Notice, SourceError
from clustertop.pbs.records import Record
from clustertop.sources.accounting import LazyRunReader, RunReader
from clustertop.sources.base import Attempt, Cluster, SingleSource
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.wire.output import Kind
from clustertop.transport.deadline import Deadline


@dataclass(frozen=True)
class Query:
    kind: Kind
    name: str | None = None
    attributes: tuple[str, ...] = ()
    finished: bool = False
    environment: bool = False
    """Whether jobs' environments are wanted, which can hold secrets."""


@dataclass(frozen=True)
class Raw:
    records: list[Record]
    notices: Sequence[Notice] = ()


class NoSuchObjectError(SourceError):
    """The answer is no, which is not a failure of the cluster."""


@dataclass(frozen=True, kw_only=True)
class PbsCluster(Cluster):
    raw: Callable[[Query, Deadline], Raw]


class PbsSource(SingleSource):
    has_cheap_finished_jobs = False  # A server keeps them for weeks.

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        return [PbsCluster(self.name, self.read, accounting=self.accounting(), raw=self.raw)]

    def accounting(self) -> RunReader:
        def load() -> RunReader:
            from clustertop.sources.pbs.accounting import PbsAccounting

            return PbsAccounting(lambda inquiry: self.read(Attempt(Deadline(inquiry.timeout), finished_jobs=True)))

        return LazyRunReader(load)

    @abstractmethod
    def read(self, attempt: Attempt) -> wire.Records: ...

    @abstractmethod
    def raw(self, query: Query, deadline: Deadline) -> Raw:
        """Returns the records as they come, which may have more attributes than were asked for."""
