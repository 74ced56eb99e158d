"""What an answer wants to know of the past, and what the history store and the schedulers' accounting tell of it."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from clustertop.model.amounts import Amounts
from clustertop.model.event import Event
from clustertop.model.notice import Notice
from clustertop.model.period import Period
from clustertop.model.report import Report, Viewer
from clustertop.model.run import Run

Figure = Literal["total", "allocated", "free", "waiting", "broken", "drained"]
FIGURES: tuple[Figure, ...] = get_args(Figure)
Levels = Mapping[Figure, Amounts]
"""A cluster's figures at one read. A figure that is left out is unknown for every resource."""

Moments = Callable[[Iterable[datetime]], Iterator[Report]]
"""Gives a cluster as it was read at each of some moments, one at a time. In a gap, the report is stale or down."""

UNKNOWN_AMOUNT = "?"
"""In a tally, `?memory` counts the seconds of runs that held an unknown amount of memory, and `?` alone those of runs
of which nothing is known. That keeps a tally a plain sum, from which a run can be taken out again."""

MOST_RUNS = 1_000_000
LATEST_PERIOD = timedelta(days=90)


class WantedPast(Struct, frozen=True, kw_only=True):
    """Only what is asked for is fetched."""

    period: Period
    steps: tuple[Period, ...] = ()
    """The cluster's figures over each of these parts of the period."""
    events: bool = False
    runs: bool = False
    """Every run that waited or ran in the period."""
    users: tuple[str, ...] = ()
    """With `runs`, those of other users may be left out."""
    adds_present_jobs: bool = True
    """With `runs`, the jobs of the present read stand in where no record covers the period. No tally has those."""
    with_use: bool = False
    """With `runs`, also what they used, for which the accounting is asked even where reads cover the period."""
    latest_runs: int | None = None
    """With `runs`, about so many of each queue's newest will do. The period then ends with the cluster's snapshot,
    however old that is, and is at most `LATEST_PERIOD` long."""
    accounting_seconds: int | None = None
    """A live accounting is asked about no more than so much of the end of the period."""
    moments: bool = False
    """A way to read back any moment. It costs nothing until it is used."""
    tallies: bool = False
    """What each owner held, and how their jobs fared."""
    label: str | None = None
    """The key of the label whose values are to tell owners apart."""
    before: Period | None = None
    """An earlier period, of which only the hours that were held and the cluster's figures are wanted."""
    is_optional: bool = False
    """The answer is about the present, and does without a past. The clusters are then always read."""
    asks_accounting: bool = True
    """Whether a scheduler's accounting may be asked for what the store does not cover."""


class Owner(NamedTuple):
    """All that a report can tell runs apart by."""

    user: str | None
    account: str | None
    queue: str | None
    models: tuple[str, ...]
    """The keys of the accelerators that the runs held."""
    label: str | None = None
    """The value of the label that was asked for."""


@dataclass(slots=True)
class Tally:
    """Some runs, added up over a period. Tallies of periods that follow one another add up too."""

    seconds: dict[str, float] = field(default_factory=dict)
    """Amount times seconds, by resource key. See `UNKNOWN_AMOUNT`."""
    jobs: int = 0
    """How many runs started in the period, or were already running at the start of all that is added up."""
    endings: dict[str, int] = field(default_factory=dict)
    """How many runs that had started ended in the period, by outcome."""
    waits: "array[float]" = field(default_factory=lambda: array("d"))
    """The seconds that each run which started in the period had waited, where that is known."""

    def hold(self, key: str, seconds: float) -> None:
        self.seconds[key] = self.seconds.get(key, 0) + seconds

    def end(self, outcome: str, count: int = 1) -> None:
        self.endings[outcome] = self.endings.get(outcome, 0) + count

    def add(self, other: "Tally") -> None:
        for key, seconds in other.seconds.items():
            self.hold(key, seconds)
        self.jobs += other.jobs
        for outcome, count in other.endings.items():
            self.end(outcome, count)
        self.waits.extend(other.waits)


class Integral(Struct, frozen=True, array_like=True):
    """One figure summed over time. All are whole numbers of microseconds, so that a difference of two is exact."""

    known: int = 0
    """For how long the figure was read."""
    sums: Mapping[str, int] = {}
    """Amount times time, by resource key."""
    unknown: Mapping[str, int] = {}
    """For how much of `known` it was unknown for this resource."""

    def mean(self, key: str) -> float | None:
        """The mean over the time in which it was known."""
        known = self.known - self.unknown.get(key, 0)
        return self.sums.get(key, 0) / known if known else None


Integrals = Mapping[Figure, Integral]


class Step(Struct, frozen=True, kw_only=True):
    period: Period
    figures: Integrals = {}
    """What the reads showed."""
    accounted_seconds: float = 0
    """In a step for which no read stands, how much of it the accounting covers."""
    held: Mapping[str, float] = {}
    """Amount times seconds of all runs in that time."""

    @property
    def known_seconds(self) -> float:
        read = max((integral.known for integral in self.figures.values()), default=0)
        return read / 1_000_000 or self.accounted_seconds


class PastSource(Struct, frozen=True):
    name: str
    """`recorded reads`, `recorded accounting`, or what was asked just now, such as `sacct`."""
    share: float
    """How much of the period it covers, from 0 to 1. Sources can overlap."""


@dataclass(frozen=True, kw_only=True)
class ClusterPast:
    """One cluster over one period. Outside `covered`, runs may be missing; outside `watched`, events may be."""

    cluster: str
    period: Period
    scheduler: str | None = None
    viewer: Viewer | None = None
    covered: Sequence[Period] = ()
    """The parts of the period of which everybody's jobs are known."""
    watched: Sequence[Period] = ()
    """The parts of the period for which a read stands."""
    unaccounted: Sequence[Period] = ()
    """The parts of the period that the cluster's accounting has not been asked about. Without one, there are none."""
    nearest_known: Period | None = None
    """If nothing of the period is known, the nearest stretch of time that is."""
    sources: Sequence[PastSource] = ()
    observed_at: datetime | None = None
    """The latest time at which the runs that have not ended were seen."""
    warnings: Sequence[Notice] = ()
    error: str | None = None
    """Why the store or the accounting failed to give its part."""
    steps: Sequence[Step] = ()
    events: Sequence[Event] = ()
    runs: Sequence[Run] = ()
    """No two have the same key. Each is whole, so it can reach outside the period."""
    tallies: Mapping[Owner, Tally] = field(default_factory=dict)
    moments: Moments | None = None
    before: "ClusterPast | None" = None

    @property
    def coverage(self) -> float:
        return self.period.share_in(self.covered)


def parts_lacking_use(runs: Iterable[Run], parts: Sequence[Period]) -> list[Period]:
    """Those of the parts in which a run ended of which it is unknown what it used."""
    ends = [run.ended_at for run in runs if run.started_at and run.ended_at and run.cpu_seconds is None]
    return [part for part in parts if any(part.start <= end < part.end for end in ends)]
