"""The slot that a scheduler with a rough calendar books, which can be later than the earliest.

It tries a start now, and then each later time at which a booking frees a node. Each time it leaves out the booked
nodes, lets the running jobs end in ever larger batches, and takes the end of the first batch after which there is room.
Sets of nodes are bit masks, by the nodes' positions in the snapshot.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import reduce
from itertools import chain, islice
from operator import itemgetter, or_

from clustertop.analysis.plan.packing import tightest
from clustertop.analysis.plan.search import Search, Slot
from clustertop.analysis.plan.shapes import Way
from clustertop.analysis.plan.timeline import UNTIMED, Span, Timeline
from clustertop.policy.scheduling import Calendar

_TIME = itemgetter(0)


class Bookings:
    def __init__(self, calendar: Calendar, timeline: Timeline) -> None:
        self.calendar, self._timeline, self._running = calendar, timeline, timeline.running
        self._positions = {name: position for position, name in enumerate(self._running.state.nodes)}
        self._begins, self._booked = [self._running.now], [0]
        """The calendar: from each time until the next, the nodes that are booked."""
        self._unbooked = Timeline(self._running)
        """It has only the reservations of parts of nodes, and the jobs that start at once."""
        self._unbooked.spans.clear()
        self._reserved: dict[Span, int] = {}
        for name, spans in self._running.reserved.items():
            for span in spans:
                if span.allocation:
                    self._unbooked.add(name, span)
                else:
                    self._reserved[span] = self._reserved.get(span, 0) | self._mask([name])
        ends = self._running.ends
        endings = ((ends[job.id], [held.node for held in job.allocations or ()]) for job in self._running.jobs)
        self._endings = sorted(endings, key=_TIME)
        self._reach: dict[object, int] = {}

    def is_in_window(self, start: float) -> bool:
        return start <= self._running.now + self.calendar.window_seconds

    def book(self, job_id: str, start: float, seconds: float, nodes: Collection[str]) -> None:
        first = max(self._running.now, self._rounded(start))
        last = max(first + self.calendar.step_seconds, self._rounded(start + seconds))
        mask, begin, end = self._mask(nodes), self._split_at(first), self._split_at(last)
        self._booked[begin:end] = [booked | mask for booked in self._booked[begin:end]]
        for position in end, begin:
            if position and self._booked[position] == self._booked[position - 1]:
                del self._begins[position], self._booked[position]
        for name in nodes:
            self._timeline.add(name, Span(first, last, None, job_id))

    def add_started(self, name: str, span: Span) -> None:
        self._unbooked.add(name, span)

    def slot_for(self, way: Way, seconds: float, not_before: float) -> Slot | None:
        """`None` if the scheduler gives up before it finds one, and so books nothing.

        It checks reservations only for the time that it tries, so the slot may run into one.
        """
        tried, fewest_nodes = not_before, max(part.fewest_nodes for part in way.trial.parts)
        openings, opened = way.openings(), 0
        upcoming = next(openings, None)
        while self.is_in_window(tried):
            reach, later = self._unreserved(way, tried, seconds)
            later = min(later, self._next_freeing(reach, tried, seconds))
            open_nodes = reach & ~self._booked_in(tried, tried + seconds + 1)
            while upcoming and upcoming[0] <= later and (opened & open_nodes).bit_count() < fewest_nodes:
                opened, upcoming = opened | 1 << upcoming[1], next(openings, None)
            may_be_enough = (opened & open_nodes).bit_count() >= fewest_nodes
            if not (may_be_enough and (found := self._after_a_batch(way, seconds, open_nodes, later))):
                tried = later
                continue
            start = max(tried, found.start)
            if start == tried or not self._mask(found.nodes) & self._booked_in(start, self._rounded(start + seconds)):
                return found._replace(start=start)
            tried = start
        return None

    def _unreserved(self, way: Way, start: float, seconds: float) -> tuple[int, float]:
        """The job's nodes that no reservation takes while it would run, and when to try again because of those."""
        key = way.candidate.queue_name, way.candidate.reaches_unassigned_nodes
        if key not in self._reach:
            nodes = self._running.state.nodes.values()
            self._reach[key] = self._mask(node.name for node in nodes if node.usable and way.reaches(node))
        reach, later = self._reach[key], math.inf
        for span, mask in self._reserved.items():
            is_in_the_way = span.end > start and span.start < start + seconds and mask & self._reach[key]
            if is_in_the_way and span.reservation != way.candidate.reservation:
                reach, later = reach & ~mask, min(later, self._rounded(span.end - 1) + self.calendar.step_seconds + 1)
        return reach, later

    def _next_freeing(self, reach: int, start: float, seconds: float) -> float:
        """When a booking next frees one of these nodes. It looks only one entry further than the job would run."""
        closed = 0
        for position in range(bisect_right(self._begins, start) - 1, len(self._begins) - 1):
            closed |= self._booked[position]
            if reach & closed & ~self._booked[position + 1]:
                return self._begins[position + 1]
            if self._begins[position] > start + seconds:
                break
        return math.inf

    def _after_a_batch(self, way: Way, seconds: float, open_nodes: int, not_after: float) -> Slot | None:
        def is_open(name: str) -> bool:
            return name in self._positions and bits[self._positions[name]] == "1"

        bits = f"{open_nodes:0{len(self._positions)}b}"[::-1]
        times = (time for time, position, _ in way.openings() if bits[position] == "1")
        least = next(islice(times, max(part.fewest_nodes for part in way.trial.parts) - 1, None), math.inf)
        for end in chain([self._running.now], self._ends_of_batches(is_open)):
            if end > not_after or end >= UNTIMED:
                break
            search = Search(way, self._unbooked, seconds, is_open=is_open, choose=tightest) if end >= least else None
            if search and (slot := search.earliest(end, end)):
                return slot
        return None

    def _ends_of_batches(self, is_open: Callable[[str], bool]) -> Iterator[float]:
        """A batch is closed only by a job on an open node, and only if the next job anywhere ends beyond its reach."""
        endings, reach = self._endings, self.calendar.first_batch_seconds

        def first_on_open_nodes(positions: Iterable[int]) -> int | None:
            return next((position for position in positions if any(map(is_open, endings[position][1]))), None)

        if (position := first_on_open_nodes(range(len(endings)))) is None:
            return
        origin = endings[position][0] - endings[position][0] % reach + reach
        while position < len(endings):
            last_in_reach = max(position, bisect_right(endings, origin + reach, key=_TIME) - 1)
            if (last := first_on_open_nodes(range(last_in_reach, len(endings)))) is None:
                last = first_on_open_nodes(reversed(range(last_in_reach)))
                yield endings[last or 0][0]
                return
            yield endings[last][0]
            position, reach = last + 1, reach * 2
            while position < len(endings) and endings[position][0] > origin + reach:
                reach *= 2

    def _rounded(self, time: float) -> float:
        return time - time % self.calendar.step_seconds if time < math.inf else time

    def _split_at(self, time: float) -> int:
        position = bisect_right(self._begins, time) - 1
        if self._begins[position] == time:
            return position
        self._begins.insert(position + 1, time)
        self._booked.insert(position + 1, self._booked[position])
        return position + 1

    def _booked_in(self, start: float, end: float) -> int:
        return reduce(or_, self._booked[bisect_right(self._begins, start) - 1 : bisect_left(self._begins, end)], 0)

    def _mask(self, names: Iterable[str]) -> int:
        return reduce(or_, (1 << self._positions[name] for name in names if name in self._positions), 0)
