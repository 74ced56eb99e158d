"""How a source tells its cluster's past by itself, so that no store is needed. The demo does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from clustertop.model import Amounts, Node
from clustertop.model.period import Period
from clustertop.model.run import Run


class Claim(NamedTuple):
    """What a job waited for or held, between two times in seconds since 1970."""

    start: int
    end: int
    kind: Literal["waiting", "held", "draining"]
    """`draining` repeats the part of a `held` claim in which its node was draining."""
    amounts: Amounts


class OwnPast(ABC):
    """Its methods may also yield what lies outside the period, or in a gap."""

    origin: str
    """What an answer names as its source."""
    known: Sequence[Period]
    """In order. Between two of these periods, the cluster could not be read."""

    @abstractmethod
    def idle_nodes(self, period: Period) -> Iterator[tuple[Period, Node]]:
        """Each node as it would be without jobs, for each stretch in which it stayed so. Its stretches are in order."""

    @abstractmethod
    def claims(self, period: Period) -> Iterator[Claim]: ...

    @abstractmethod
    def runs(self, period: Period) -> Iterator[Run]: ...
