"""What both sources offer besides a read: one kind of record, unconverted, for `clustertop pbs`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clustertop.model import Notice, SourceError
from clustertop.pbs.records import Record
from clustertop.sources.base import SingleSource
from clustertop.sources.pbs.wire.output import Kind
from clustertop.transport.deadline import Deadline


@dataclass(frozen=True)
class Query:
    kind: Kind | Literal["reservations"]
    name: str | None = None
    attributes: tuple[str, ...] = ()
    finished: bool = False


@dataclass(frozen=True)
class Raw:
    records: list[Record]
    notices: Sequence[Notice] = ()


class NoSuchObjectError(SourceError):
    """The answer is no, which is not a failure of the cluster."""


class PbsSource(SingleSource):
    @abstractmethod
    def raw(self, query: Query, deadline: Deadline) -> Raw:
        """The records as they come, which may be with more attributes than were asked for."""
