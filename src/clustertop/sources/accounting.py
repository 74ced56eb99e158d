"""How a source yields what its scheduler's own accounting remembers. Few schedulers have one, so it is optional."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model import SourceError
from clustertop.model.run import Run, RunPeriod
from clustertop.model.units import now
from clustertop.transport.retry import RetryPolicy

RUNS_INCOMPLETE = "runs_incomplete"
"""The code of a warning that some runs, or some of what they held, are missing."""

_DAY, _SHORTEST_QUERY = timedelta(days=1), timedelta(hours=1)
_BACKING_OFF = RetryPolicy(first=1.0, longest=30.0)
_MOST_FAILURES = 4
_LONGEST_REST_SECONDS = 10.0
_QUICK_SECONDS = 1.0
"""A query that takes less has mostly waited for its connection, and was no load on the database."""


class Inquiry(Struct, frozen=True, kw_only=True):
    """How the accounting is to be asked."""

    timeout: float
    """The seconds that one query may take. A long period takes many queries."""
    progress: Callable[[str], None] = lambda note: None
    resource_names: Mapping[str, str] = {}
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


class LazyRunReader(RunReader):
    """Every read of a source lists its accounting, and few ask it, so its code is loaded only then."""

    def __init__(self, load: Callable[[], RunReader], *, is_saved: bool = False) -> None:
        self._load, self.is_saved = load, is_saved

    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        return self._load().periods(since, until, inquiry)

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        return self._load().runs_of(job_id, inquiry)


class WholeAccounting(RunReader):
    """An accounting that can only be read whole, such as a file."""

    @abstractmethod
    def read_all(self, inquiry: Inquiry) -> RunPeriod: ...

    def periods(self, since: datetime | None, until: datetime | None, inquiry: Inquiry) -> Iterator[RunPeriod]:
        return part_of(self.read_all(inquiry), since, until)

    def runs_of(self, job_id: str, inquiry: Inquiry) -> Sequence[Run]:
        return [run for run in self.read_all(inquiry).runs if job_id in (run.id, run.group)]


def part_of(whole: RunPeriod, since: datetime | None, until: datetime | None) -> Iterator[RunPeriod]:
    """Yields what a period has of the time that was asked for, if that is anything."""
    if since is None and until is None:
        yield whole
        return
    since, until = max(since or whole.since, whole.since), min(until or whole.until, whole.until)
    if since < until:
        yield replace(
            whole, since=since, until=until, runs=tuple(run for run in whole.runs if run.overlaps(since, until))
        )


def day_by_day(
    query: Callable[[datetime, datetime], RunPeriod],
    since: datetime | None,
    until: datetime | None,
    inquiry: Inquiry,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[RunPeriod]:
    """Asks for a long period in pieces, so that the site's database stays free for others.

    After a slow query it rests as long as the query took. One that is too slow or too large is asked again for half
    the time, after a growing pause, and later queries keep to that length.
    """
    present = now().replace(microsecond=0)
    until = min(until or present, present)
    start = since = since or until - _DAY
    length, failures, rest = _DAY, 0, 0.0
    while start < until:
        sleep(rest)
        inquiry.progress(f"accounting of {start:%Y-%m-%d} ({(start - since) / (until - since):.0%})")
        end, began = min(start + length, until), time.monotonic()
        try:
            period = query(start, end)
        except SourceError as error:
            failures += 1
            # A database that has never answered is down, and asking it again would only delay that news.
            is_passing = error.code in ("timeout", "too_large") or (error.code == "unreachable" and start > since)
            if not is_passing or failures >= _MOST_FAILURES:
                raise
            if error.code != "unreachable":
                length = max(_SHORTEST_QUERY, timedelta(seconds=(end - start).total_seconds() // 2))
            rest = _BACKING_OFF.pause(failures)
            continue
        took = time.monotonic() - began
        start, failures, rest = end, 0, 0 if took < _QUICK_SECONDS else min(took, _LONGEST_REST_SECONDS)
        yield period
