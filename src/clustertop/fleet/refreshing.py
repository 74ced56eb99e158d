"""How often a live view or `--watch` reads: a floor that spares the schedulers, and a limit on its own use of CPU."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.monitor import LONGEST_BACKOFF, Monitor

SHORTEST_DEFAULT = 2.0
SHARE_OF_A_CORE = 0.2

CpuClock = Callable[[], float]
"""Gives the seconds of CPU used so far by reads and by the work that follows them."""


def cpu_of_other_threads() -> float:
    """A CpuClock for the drawing thread. It leaves that thread out, so that scrolling never delays a read."""
    return time.process_time() - time.thread_time()


@dataclass(frozen=True)
class RefreshPolicy:
    interval: float
    floor: float
    """The fewest seconds between two reads, even when the user asks for one."""
    remark: str | None = None
    """Why the interval is not the one that was asked for."""
    adapts: bool = False
    """Whether reads that cost much CPU may come less often. An interval that the user chose is kept."""

    @classmethod
    def for_sources(cls, entries: Sequence[ConfiguredSource], asked: float | None, floor: float = 0) -> Self:
        """The source with the longest `least_interval` sets the floor, and the default interval is twice that.

        The config's `min_interval` may raise both.
        """
        own_floor = max([floor, *(entry.source.least_interval for entry in entries)])
        floor = max([own_floor, *(entry.min_interval for entry in entries)])
        if asked is None:
            return cls(max(SHORTEST_DEFAULT, 2 * own_floor, floor), floor, adapts=True)
        if asked < floor:
            return cls(floor, floor, f"Reading every {floor:g}s, the most often that these clusters may be asked.")
        return cls(asked, floor)


class Refresher:
    """Holds a Monitor to a RefreshPolicy. Nothing else may pause that Monitor, and only one thread may call this.

    With `cpu`, it pauses the reads for as long as they have cost more than `SHARE_OF_A_CORE`.
    """

    def __init__(self, monitor: Monitor, floor: float = 0, cpu: CpuClock | None = None) -> None:
        self._monitor, self._floor, self._cpu = monitor, floor, cpu or (lambda: 0.0)
        self._now = monitor.clock.monotonic
        self._cpu_used = self._cpu()
        self._checked_at = self._refreshed_at = self._idle_at = self._now()
        self._within_share_at = self._checked_at
        """The time by which the CPU used so far will have averaged out to the share."""
        self._refresh_wanted = False
        self.paused = False
        """Whether the user has paused the reads."""
        self.rest = 0.0
        """How many seconds the reads are still held back because of their cost."""

    @property
    def busy_seconds(self) -> float:
        """How long some read has been under way at every check."""
        return self._now() - self._idle_at

    def request_refresh(self) -> float:
        """Asks for a read as soon as the floor allows, and returns the seconds until then."""
        self._refresh_wanted = True
        return max(0.0, self._refreshed_at + self._floor - self._now())

    def check(self) -> None:
        """Does what is due. Call it at least about once a second."""
        now = self._now()
        if self._refresh_wanted and now >= self._refreshed_at + self._floor:
            self._refreshed_at, self._refresh_wanted = now, False
            self._monitor.refresh()
        if not self._monitor.underway():
            self._idle_at = now
        self._count_cpu(now)
        if self.paused or self.rest > 0:
            self._monitor.pause()
        else:
            self._monitor.resume()

    def _count_cpu(self, now: float) -> None:
        """A read that uses less than the share of one interval causes no rest, as the interval is waited out anyway."""
        used = self._cpu()
        seconds_needed = (used - self._cpu_used) / SHARE_OF_A_CORE
        start = max(self._within_share_at, self._checked_at)
        self._within_share_at = min(start + seconds_needed, now + LONGEST_BACKOFF)
        self._cpu_used, self._checked_at = used, now
        self.rest = max(0.0, self._within_share_at - now - (self._monitor.interval or 0))
