"""How a source yields what its scheduler's own accounting remembers. Few schedulers have one, so it is optional."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from clustertop.model.run import Run, RunPeriod


@dataclass(frozen=True, kw_only=True)
class Inquiry:
    """How the accounting is to be asked."""

    timeout: float
    """The seconds that one query may take. A long period takes many queries."""
    progress: Callable[[str], None] = lambda note: None
    resource_names: Mapping[str, str] = field(default_factory=dict)
    """The config's map from native names to resource keys."""


class RunReader(ABC):
    """It does no I/O until it is asked. Its methods raise `SourceError`, with `not_found` if the site keeps none."""

    is_saved = False
    """Whether it reads a file, which costs no scheduler anything and needs no period."""

    @abstractmethod
    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        """Yields periods that follow one another, oldest first, so that an import can stop and go on later.

        Without `until` they go up to the present. Without `since`, a file yields all it has, and a server its last day.
        """

    @abstractmethod
    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        """Every run of one job, or of the tasks of one array, oldest first."""
