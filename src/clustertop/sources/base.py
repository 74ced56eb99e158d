"""What a source is: it lists its clusters, then reads each into native records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from clustertop.model import Notice, Report, Snapshot, SourceError
from clustertop.model.limit import EVERYBODYS_LIMITS, WantedLimits
from clustertop.sources.accounting import RunReader
from clustertop.transport.deadline import Deadline

if TYPE_CHECKING:
    from clustertop.sources.own_past import OwnPast


class Records(Struct, kw_only=True):
    """Base of each source's `wire.Records`: all that its `convert` needs. A capture is these, saved.

    Subclasses are a stored format: add fields with defaults, and never rename one.
    """

    source_name: ClassVar[str]
    """The `name` of the `SchedulerType` that these records belong to."""

    observed_at: datetime
    notices: list[Notice] = []
    """What went wrong while reading. `convert` passes these on as warnings."""
    resource_names: dict[str, str] = {}
    """The config's map from native names to resource keys, which wins over the source's own."""
    identity: str | None = None
    fingerprints: tuple[str, ...] = ()
    """Both as in a Report. See `identity.py`."""


class Options(Struct, frozen=True, kw_only=True):
    """Base of each source's options, which come from the config or the address's query."""


class Following(Struct, frozen=True, kw_only=True):
    """Says that this cluster will be read again and again. Its source may then follow it in between, until `close`."""

    interval: float
    next_round_in: float
    """The seconds until the next regular read."""
    is_round: bool
    """False for a read that `wake` caused, which should ask the scheduler for as little as it can."""
    wants_changes: bool
    """Whether every change is worth a read. If not, only losing touch with the cluster is, and regaining it."""
    wake: Callable[[], None]
    """Asks for a read soon. Any thread may call it."""


class Attempt(Struct, frozen=True):
    """One try at listing or reading."""

    deadline: Deadline
    finished_jobs: bool = False
    """Whether finished jobs are wanted. A source may send them anyway."""
    progress: Callable[[str], None] = lambda note: None
    limits: WantedLimits = EVERYBODYS_LIMITS
    causes: dict[Notice, SourceError] = {}
    """The failures that cost only a part of the read, by the warning that each became."""
    hub_id: str | None = None
    """The id of the hub that reads, if it is one. A report that has been through that hub is not to be passed on."""
    following: Following | None = None
    """None for a one-off read."""
    checks_rights: bool = False
    """Whether to find out about rights that this read does not need, for a diagnosis."""

    def warning(self, code: str, loss: str, cause: SourceError) -> Notice:
        """The warning for a part that could not be read. `loss` says what the report lacks because of it."""
        notice = Notice(code, f"{loss}: {cause}")
        self.causes[notice] = cause
        return notice

    @contextmanager
    def at_the_cost_of(self, code: str, loss: str, notices: list[Notice]) -> Iterator[None]:
        """A failure within it ends only that part of the read, and adds its warning to `notices`."""
        try:
            yield
        except SourceError as error:
            notices.append(self.warning(code, loss, error))


@dataclass(frozen=True)
class Cluster:
    name: str
    read: Callable[[Attempt], Records | Report]
    """A Report comes from a source that relays one, such as a saved snapshot."""
    native_id: str | None = None
    convert: Callable[[Records], Snapshot] | None = None
    """Gives what its scheduler's `convert` would, but may reuse its work on the records of the read before."""
    accounting: RunReader | None = None
    """Reads what the scheduler remembers of past jobs, where it can."""
    own_past: "Callable[[], OwnPast] | None" = None


class Source(ABC):
    """Made without I/O, so that a wrong address is a `ConfigError` before anything is read.

    It may be read many times, from several threads, and keeps its connections and logins in between.
    """

    name: str
    """What to call it if it cannot list its clusters."""
    many = False
    """Whether it names its own clusters, even when it lists only one."""
    is_hub = False
    """Whether it passes on live reports, which may reach us by another route too."""
    has_cheap_finished_jobs = True
    """Whether a recorder should ask for finished jobs at every read, to learn when and how they ended."""
    has_own_past = False
    """Whether it needs no store: it has `as_at`, and it lists, without I/O, clusters that have an `own_past`."""
    server: object = None
    """Where its last read went, if the address does not say. It is compared only with this process's other sources."""
    least_interval = 5.0
    """The fewest seconds between reads that a live view may choose. Lower it where a read costs no scheduler."""

    @abstractmethod
    def clusters(self, attempt: Attempt) -> Sequence[Cluster]: ...

    def as_at(self, moment: datetime) -> "Source":
        """The same source as it was at a past moment."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Releases connections."""


class SingleSource(Source):
    """The usual case: one cluster, listed without I/O."""

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        return [Cluster(self.name, self.read, accounting=self.accounting())]

    def accounting(self) -> RunReader | None:
        return None

    @abstractmethod
    def read(self, attempt: Attempt) -> Records: ...


class Found(Struct, frozen=True):
    """A cluster that the user's own tools are set up for."""

    address: str
    origin: str
