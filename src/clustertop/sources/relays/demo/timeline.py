"""What happens on each invented node, and when. A snapshot and the past are both read from here, so they agree.

A node's time is cut into shifts of twelve hours, which begin at another hour on each node. No job outlasts its shift,
so a shift can be worked out without those before it, and no state is kept. In a shift, one job has the whole node, or
the node is divided into slots in which jobs take turns. Times are seconds since 1970.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from clustertop.model import Amounts, NodeState
from clustertop.model.job import Ending
from clustertop.model.units import CORE, GIB
from clustertop.sources.relays.demo.sites import GANG_SIZE, OUTAGES, Hardware, Site

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
SHIFT = 12 * HOUR
LONGEST_WAIT, _LONGEST_WAIT_FOR_A_SLOT = 20 * HOUR, 3 * HOUR
SYSTEM_GIB = 8
"""The memory that a node keeps for itself."""
SHIFTS_WITH_OWN_IDS = 160
"""Job ids come round again after so many shifts, which is longer than the past reaches back."""

_MOST_SLOTS, _TURNS = 16, (1, 1, 2, 2, 3, 4)
_BAD_ENDINGS: tuple[Ending, ...] = "failed", "failed", "failed", "cancelled", "cancelled", "out_of_memory", "timeout"
_MASK = 2**64 - 1


def random_of(*numbers: int) -> int:
    """Returns a random number that depends only on the arguments. Tuples of integers hash alike in every process."""
    mixed = (hash(numbers) & _MASK) * 0x9E3779B97F4A7C15 & _MASK
    return (mixed ^ mixed >> 29) >> 8


def bustle(moment: int) -> float:
    """How busy people are, from 0 on a weekend's night to 1 at 15:00 UTC on a weekday."""
    is_weekend = (moment // DAY + 3) % 7 >= 5
    daylight = (1 + math.cos((moment - 15 * HOUR) * math.tau / DAY)) / 2
    return 0.3 * daylight if is_weekend else 0.35 + 0.65 * daylight


@cache
def amounts_of(key: str | None, cards: int, cores: int, memory: int) -> Amounts:
    return {"cpu": cores, "memory": memory} | ({key: cards} if key and cards else {})


class Outage(NamedTuple):
    start: int
    end: int
    state: NodeState
    reason: str


class Condition(NamedTuple):
    """How a node is, apart from its jobs."""

    outage: Outage | None
    cards: int
    """How many of its cards work."""


class Booking(NamedTuple):
    """One job's whole life."""

    serial: int
    draw: int
    """The random number that chooses its owner, its task and how well it uses what it holds."""
    submitted: int
    start: int
    """For a job that is cancelled while it waits, this is `end`."""
    end: int
    ending: Ending
    time_limit: int
    amounts: Amounts
    cards: range
    gang_member: int | None = None


@dataclass(frozen=True)
class Machine:
    site: Site
    seed: int
    number: int
    name: str
    hardware: Hardware
    cluster_size: int
    small_jobs: int
    gang_member: int | None
    """Which of the gang's workers is meant for it. The last one's node has lost a card, so that worker never starts."""

    @property
    def is_reserved(self) -> bool:
        return self.number % 11 == 5 and self.gang_member is None and self.hardware.is_divisible

    @property
    def ids_per_shift(self) -> int:
        return _MOST_SLOTS * max(_TURNS) + self.small_jobs

    def shift_at(self, moment: int) -> int:
        return (moment - self._start_of(0)) // SHIFT

    def condition_at(self, moment: int) -> Condition:
        shift = self.shift_at(moment)
        outage = next((outage for outage in self._outages(shift) if outage.start <= moment < outage.end), None)
        return Condition(outage, self._working_cards(shift))

    def conditions(self, since: int, until: int) -> Iterator[tuple[int, int, Condition]]:
        """Yields the start and the end of each stretch in which the node stayed the same."""
        edges = {since}
        for shift in range(self.shift_at(since), self.shift_at(until) + 1):
            edges.update(edge for outage in self._outages(shift) for edge in (outage.start, outage.end))
            if self._working_cards(shift) != self._working_cards(shift - 1):
                edges.add(self._start_of(shift))
        for start, end in pairwise([*sorted(edge for edge in edges if since <= edge < until), until]):
            yield start, end, self.condition_at(start)

    def bookings(self, since: int, until: int) -> Iterator[Booking]:
        """The jobs that wait or run at some time from `since` up to and including `until`."""
        for shift in range(self.shift_at(since), self.shift_at(until + LONGEST_WAIT) + 1):
            outages = None
            for planned in self._planned(shift, since, until):
                outages = self._outages(shift) if outages is None else outages
                booking = _despite(outages, planned) if outages else planned
                if booking and booking.submitted <= until and booking.end > since:
                    yield booking

    def _start_of(self, shift: int) -> int:
        """The nodes of the gang change shifts together."""
        return shift * SHIFT + (self.number * 16_661 % SHIFT if self.gang_member is None else 5 * HOUR)

    def _working_cards(self, shift: int) -> int:
        if self.gang_member is not None:
            return self.hardware.cards - (self.gang_member == GANG_SIZE - 1)
        # Such a card works for four days, and is then lost for twelve.
        is_lost = self.number % 13 == 2 and (shift // 8 + self.number) % 4 != 2
        return max(0, self.hardware.cards - is_lost)

    def _outages(self, shift: int) -> list[Outage]:
        """Those that touch a shift. Where several overlap, the first one shows."""
        if self.gang_member is not None:
            return []
        start, end = self._start_of(shift), self._start_of(shift + 1)
        outages = [
            Outage(begins, begins + trouble.seconds, trouble.state, trouble.reason)
            for trouble in self.site.troubles
            if self.name in trouble.nodes
            for begins in range(trouble.next_start(start), end, trouble.every)
        ]
        draw = random_of(self.seed, self.number, shift)
        if draw % 14 == 0:
            outages.append(Outage(start + (draw >> 16) % (SHIFT // 3), end, *OUTAGES[(draw >> 8) % len(OUTAGES)]))
        return outages

    def _planned(self, shift: int, since: int, until: int) -> Iterator[Booking]:
        """What would run without outages. It may leave out the jobs that cannot touch the period."""
        hardware, start = self.hardware, self._start_of(shift)
        first = (shift % SHIFTS_WITH_OWN_IDS * self.cluster_size + self.number) * self.ids_per_shift
        parts = self._working_cards(shift) if hardware.cards else 4
        is_divisible = hardware.is_divisible
        draw = random_of(self.seed, self.number, shift, 1)
        if self.gang_member is not None:
            yield self._gang_worker(first, shift)
            parts = parts if parts < hardware.cards else 0
        elif hardware.key and is_divisible and parts == hardware.cards and draw % 100 < 45 * self.site.load:
            wait = LONGEST_WAIT * (0.15 + 0.85 * bustle(start - 4 * HOUR)) * (0.25 + (draw >> 8) % 750 / 1000)
            yield self._booking(first, draw >> 2, start, SHIFT, int(wait), range(parts))
            parts = 0
        if start - _LONGEST_WAIT_FOR_A_SLOT > until:
            return
        slot = 0
        while slot < parts:
            draw = random_of(self.seed, self.number, shift, slot, 2)
            width = min((1, 1, 2, 4)[draw % 4] if is_divisible else 1, parts - slot, max(1, parts // 2))
            turns = _TURNS[(draw >> 4) % len(_TURNS)] if is_divisible else 1
            length = SHIFT // turns
            for turn in range(turns):
                begins = start + turn * length
                if begins + length <= since or begins - _LONGEST_WAIT_FOR_A_SLOT > until:
                    continue
                own, busy = random_of(draw, turn), bustle(begins + length // 2)
                if own % 1000 < 1000 * (self.site.load + 0.55 * (busy - 0.5)):
                    luck = (own >> 30) % 1000 / 1000
                    wait = _LONGEST_WAIT_FOR_A_SLOT * max(0.0, luck * busy - 0.15) ** 2 * width / 4
                    serial = first + 1 + slot * max(_TURNS) + turn
                    yield self._booking(serial, own, begins, length, 2 + int(wait), range(slot, slot + width))
            slot += width
        if self.small_jobs and start <= until:
            cores, memory = (amount // 5 // self.small_jobs for amount in self._offered())
            amounts, end = amounts_of(None, 0, cores, memory), start + SHIFT
            for serial in range(first + self.ids_per_shift - self.small_jobs, first + self.ids_per_shift):
                yield Booking(serial, random_of(serial), start, start, end, "completed", SHIFT, amounts, range(0))

    def _offered(self) -> tuple[int, int]:
        return (self.hardware.cores - 1) * CORE, (self.hardware.memory_gib - SYSTEM_GIB) * GIB

    def _amounts(self, width: int, draw: int) -> Amounts:
        """Shares are counted in sixteenths of one part of the node. Small jobs, if there are any, get four of them."""
        hardware, (cores, memory) = self.hardware, self._offered()
        share = width * min(12 if self.small_jobs else 16, 9 + (draw >> 4) % 8)
        whole = 16 * (hardware.cards or 4)
        cores, memory = max(1, cores * share // (whole * CORE)) * CORE, memory * share // (whole * GIB) * GIB
        return amounts_of(hardware.key, width, cores, memory)

    def _booking(self, serial: int, draw: int, start: int, length: int, wait: int, slots: range) -> Booking:
        fate = (draw >> 22) % 64
        ending = _BAD_ENDINGS[fate] if fate < len(_BAD_ENDINGS) else "completed"
        if ending == "timeout" and self.site.pods:
            ending = "failed"
        if ending == "completed":
            seconds = length - (draw >> 40) % (length // 20)
        else:
            seconds = length if ending == "timeout" else 40 + (draw >> 36) % length * 9 // 10
        cards = slots if self.hardware.cards else range(0)
        amounts = self._amounts(len(slots), draw)
        return Booking(serial, draw, start - wait, start, start + seconds, ending, length, amounts, cards)

    def _gang_worker(self, serial: int, shift: int) -> Booking:
        """Its owner gives up at the end of each shift, and tries again."""
        draw, cards = random_of(self.seed, shift, 3), self.hardware.cards
        submitted, end = self._start_of(shift), self._start_of(shift + 1)
        start = end if self.gang_member == GANG_SIZE - 1 else submitted
        amounts = self._amounts(cards, draw)
        return Booking(serial, draw, submitted, start, end, "cancelled", SHIFT, amounts, range(cards), self.gang_member)


def _despite(outages: list[Outage], booking: Booking) -> Booking | None:
    """No job starts in an outage or runs into a planned one. A node that goes down ends its jobs."""
    for outage in outages:
        if outage.start <= booking.start < outage.end:
            return None
        if booking.start < outage.start < booking.end:
            if outage.reason == "maintenance":
                return None
            if outage.state == "down":
                booking = booking._replace(end=outage.start, ending="node_failure")
    return booking


def machines_of(site: Site, cluster: str, size: int, small_jobs: int) -> list[Machine]:
    """The kinds of hardware keep their usual proportions at any size of cluster."""
    usual_total, seed = sum(hardware.nodes for hardware in site.hardware), crc32(cluster.encode(), site.seed)
    machines: list[Machine] = []
    usual_so_far = 0
    for hardware in site.hardware:
        usual_so_far += hardware.nodes
        count = math.ceil(size * usual_so_far / usual_total) - len(machines)
        for position in range(count):
            member = position if hardware.has_gang and position < GANG_SIZE <= count else None
            name = f"{hardware.prefix}{position + 1}"
            machines.append(Machine(site, seed, len(machines), name, hardware, size, small_jobs, member))
    return machines
