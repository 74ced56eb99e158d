"""One pass through the jobs that wait.

First come those for which the scheduler keeps room, in its order, each at the earliest time that delays none before
it. The others take what is left: whichever can start soonest goes first, as it does where nothing is kept.

Limits upset that order. A job that is over one gets its turn back as soon as the limit frees up, and a job for which
room was kept loses it when another uses the limit up. So a short line under limits is replayed round by round.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from clustertop.analysis.judge.layouts import OutOfBudgetError
from clustertop.analysis.limit_holders import LimitHolders
from clustertop.analysis.plan.allowances import Allowances
from clustertop.analysis.plan.calendar import Bookings
from clustertop.analysis.plan.line import Waiting
from clustertop.analysis.plan.search import Search, Slot
from clustertop.analysis.plan.shapes import Shape, Way
from clustertop.analysis.plan.timeline import UNTIMED, Running, Span, Timeline
from clustertop.model import Job
from clustertop.policy.scheduling import Dependency, Scheduling, Turn

_MAX_SECOND_LOOKS = 1000
"""After so many, the jobs for which nothing is kept go in the order of their last known starts."""
_ROUNDS_JOBS, _ROUNDS_LOOKS = 50, 800
"""Rounds cost the square of the line's length. They are for so many jobs, and stop after so many looks."""
NO_ROOM = "the nodes that are in service have no room for it, even after all the jobs that can be seen have ended"
_AT_A_LIMIT = "it is over a limit, and no job that can be seen frees enough of that"
_UNSEEN_LIMIT = "it waits on a limit that cannot be seen"
_TOO_HARD = "there are too many ways to lay it out to try them all"


class Found(NamedTuple):
    slot: Slot
    seconds: float
    """For how long it runs."""
    after: tuple[str, ...]
    kept: Slot | None = None
    """What the scheduler keeps for it, which differs from `slot` only where that is a start which cannot be."""


class Bound(NamedTuple):
    """A job cannot start before this time, because of these jobs."""

    time: float
    after: tuple[str, ...] = ()


@dataclass(eq=False)
class _Entry:
    job: Job
    turn: Turn
    shape: Shape
    tasks_left: int
    behind: "_Entry | None"
    """The job before it in a strict line."""
    times: list[tuple[float, float]] = field(default_factory=list)
    """The start and the end of each task that has been planned."""


class Replay:
    def __init__(self, running: Running, holders: LimitHolders, scheduling: Scheduling, depth: int) -> None:
        self._running, self._scheduling, self._tasks_left = running, scheduling, depth
        self._timeline, self._allowances = Timeline(running), Allowances(running, holders, scheduling.running_budgets)
        self._bookings = Bookings(scheduling.calendar, self._timeline) if scheduling.calendar else None
        self._keeps_left = math.inf if scheduling.keeps_room_for is None else scheduling.keeps_room_for
        self._entries: defaultdict[str, list[_Entry]] = defaultdict(list)
        """By the job's id, and by its group."""
        self._last_in_line: dict[str | None, _Entry] = {}
        self._running_jobs: defaultdict[str, list[Job]] = defaultdict(list)
        for job in running.jobs:
            for name in {job.id, job.group or job.id}:
                self._running_jobs[name].append(job)
        self.results: dict[str, Found | str] = {}
        """By job id, the start of its first task or why it has none. Jobs beyond the depth are left out."""
        self.is_cut_short = False
        self.needs_rounds = False
        """Whether limits can change the order, and the line is short enough to follow that."""
        self._clock = running.now

    def run(self, line: Sequence[Waiting], shape_of: Callable[[Job], Shape | str]) -> None:
        entries = list(self._admit(line, shape_of))
        is_short = sum(entry.tasks_left for entry in entries) <= _ROUNDS_JOBS
        ways = (way for entry in entries for way in entry.shape.ways)
        self.needs_rounds = bool(self._keeps_left) and is_short and any(way.counts_against_limits for way in ways)
        if self.needs_rounds and not self._bookings:
            self._run_rounds(entries)
        for entry in entries:
            while entry.tasks_left and self._keeps_left and self._is_tried_now(entry):
                found = self._find(entry, may_keep=True)
                if isinstance(found, Found) and not found.kept and found.slot.start > self._running.now:
                    break
                self._settle(entry, found)
        self._run_the_rest([entry for entry in entries if entry.tasks_left])

    def find_for_new(self, job: Job, turn: Turn, ways: Sequence[Way]) -> Found | str:
        """Plans a job behind all that were run, and changes nothing."""
        bound = self._behind(self._last_in_line.get(turn.strict_line))
        return bound if isinstance(bound, str) else self._earliest(job, ways, bound, may_keep=True)

    def _admit(self, line: Sequence[Waiting], shape_of: Callable[[Job], Shape | str]) -> Iterator[_Entry]:
        for job, turn in line:
            if self._tasks_left <= 0 and not turn.unplannable:
                self.is_cut_short = True
                return
            if isinstance(shape := turn.unplannable or shape_of(job), str):
                self.results[job.id] = shape
                continue
            tasks = min(job.count, self._bookings.calendar.array_tasks) if self._bookings else job.count
            self.is_cut_short |= tasks > self._tasks_left
            entry = _Entry(job, turn, shape, min(tasks, self._tasks_left), self._last_in_line.get(turn.strict_line))
            self._tasks_left -= tasks
            if turn.strict_line is not None and job.state == "pending":
                self._last_in_line[turn.strict_line] = entry
            for name in {job.id, job.group or job.id}:
                self._entries[name].append(entry)
            yield entry

    def _is_tried_now(self, entry: _Entry) -> bool:
        """A scheduler keeps nothing for a job that is held, or over a limit."""
        if entry.job.state == "held" or self._awaits_another(entry):
            return False
        if (at_once := entry.turn.tasks_at_once) and len(self._tasks_of(entry.job.group)) >= at_once:
            return False
        if entry.job.waits_on_limits:
            return False
        return not all(way.is_over_a_limit for way in entry.shape.ways)

    def _run_rounds(self, entries: Sequence[_Entry]) -> None:
        """The scheduler makes a round whenever a job ends, and forgets what it has kept in the one before."""
        looks_left = _ROUNDS_LOOKS
        while looks_left > 0 and (waiting := [entry for entry in entries if entry.tasks_left]):
            looks_left -= len(waiting)
            next_start = self._run_round(waiting)
            ends = chain(self._running.ends.values(), (end for entry in entries for _, end in entry.times))
            if next_start >= UNTIMED:
                return
            self._clock = min(next_start, min((end for end in ends if end > self._clock), default=math.inf))

    def _run_round(self, waiting: Sequence[_Entry]) -> float:
        """Starts what can start, and returns the soonest time at which another job might."""
        kept: list[tuple[str, Span]] = []
        next_start, keeps_left = math.inf, self._keeps_left
        for entry in waiting:
            while entry.tasks_left and not self._awaits_another(entry):
                if isinstance(found := self._find(entry, may_keep=False), str):
                    break
                start, holding = found.slot.start, found.slot.way.trial.holding(found.slot.layout)
                if start <= self._clock:
                    self._settle(entry, found)
                    continue
                next_start = min(next_start, start)
                bound = self._bound(entry)
                is_eligible = isinstance(bound, Bound) and bound.time <= self._clock
                is_allowed = self._allowances.allowed_from(holding.charges, self._clock, 1).time <= self._clock
                if keeps_left and is_eligible and is_allowed:
                    keeps_left -= 1
                    for taken in holding.allocations:
                        kept.append((taken.node, span := Span(start, start + found.seconds, taken, entry.job.id)))
                        self._timeline.add(taken.node, span)
                break
        for name, span in kept:
            self._timeline.remove(name, span)
        return next_start

    def _run_the_rest(self, entries: Sequence[_Entry]) -> None:
        """A job's start can only get later as others are planned, so its last known start orders the heap."""
        heap = [(self._running.now, rank) for rank in range(len(entries))]
        blocked: list[int] = []
        looks_left, changes = len(entries) + _MAX_SECOND_LOOKS, 0
        known: dict[object, tuple[int, Found | str]] = {}
        while heap:
            time, rank = heapq.heappop(heap)
            entry = entries[rank]
            if self._awaits_another(entry):
                blocked.append(rank)
                continue
            is_plain = not (entry.behind or entry.job.state == "held" or entry.turn.tasks_at_once)
            alike = (entry.shape, entry.job.waits_on_limits) if is_plain else entry
            if (is_shared := alike in known and known[alike][0] == changes) is False:
                known[alike], looks_left = (changes, self._find(entry, may_keep=False)), looks_left - 1
            found = known[alike][1]
            if isinstance(found, Found) and time < min(found.slot.start, UNTIMED) and looks_left > 0:
                heapq.heappush(heap, (min(found.slot.start, UNTIMED), rank))
                continue
            if is_shared and isinstance(found, Found):
                found = found._replace(seconds=self._seconds(entry.job, found.slot.way))
            self._settle(entry, found)
            changes += 1
            for again in [rank, *blocked] if entry.tasks_left else blocked:
                heapq.heappush(heap, (time, again))
            blocked = []
        for rank in blocked:
            self.results.setdefault(entries[rank].job.id, "it waits for a job that in turn waits for it")

    def _awaits_another(self, entry: _Entry) -> bool:
        others = [other for wanted in entry.turn.dependencies for other in self._entries.get(wanted.job_id, ())]
        return any(other and other.tasks_left for other in (*others, entry.behind))

    def _find(self, entry: _Entry, *, may_keep: bool) -> Found | str:
        if isinstance(bound := self._bound(entry), str):
            return bound
        ways = entry.shape.ways
        if entry.job.waits_on_limits and not (entry.behind or any(way.sees_limits for way in ways)):
            return _UNSEEN_LIMIT
        return self._earliest(entry.job, ways, max(bound, Bound(self._clock)), may_keep=may_keep)

    def _bound(self, entry: _Entry) -> Bound | str:
        """From when it waits only for room and limits."""
        bounds = [self._behind(entry.behind), self._after_dependencies(entry.turn), self._within_throttle(entry)]
        if entry.turn.not_before:
            bounds.append(Bound(entry.turn.not_before.timestamp()))
        if reason := next((bound for bound in bounds if isinstance(bound, str)), None):
            return reason
        return max(bound for bound in bounds if isinstance(bound, Bound))

    def _behind(self, ahead: _Entry | None) -> Bound | str:
        if ahead is None:
            return Bound(self._running.now)
        if isinstance(found := self.results[ahead.job.id], str):
            return f"it cannot pass job {ahead.job.id}, which cannot be planned"
        return Bound(ahead.times[-1][0], found.after)

    def _after_dependencies(self, turn: Turn) -> Bound | str:
        bounds = {wanted: self._satisfied_at(wanted) for wanted in turn.dependencies}
        known = [bound for bound in bounds.values() if bound]
        if known and turn.needs_one_dependency:
            return min(known)
        if unknown := next((wanted for wanted, bound in bounds.items() if bound is None), None):
            return f"it depends on job {unknown.job_id}, which cannot be planned"
        return max(known, default=Bound(self._running.now))

    def _satisfied_at(self, wanted: Dependency) -> Bound | None:
        entries, tasks = self._entries.get(wanted.job_id, ()), self._tasks_of(wanted.job_id)
        if not tasks or any(len(entry.times) < entry.job.count for entry in entries):
            return None
        if wanted.on == "start":
            return Bound(max(start for start, _ in tasks) + wanted.delay_seconds)
        return Bound(max(end for _, end in tasks), (wanted.job_id,))

    def _within_throttle(self, entry: _Entry) -> Bound:
        ends = sorted(end for _, end in self._tasks_of(entry.job.group)) if entry.turn.tasks_at_once else []
        if (at_once := entry.turn.tasks_at_once) and len(ends) >= at_once:
            return Bound(ends[-at_once])
        return Bound(self._running.now)

    def _tasks_of(self, name: str | None) -> list[tuple[float, float]]:
        """The starts and ends, of those that run or have been planned."""
        running = [
            (job.started_at.timestamp() if job.started_at else self._running.now, self._running.ends[job.id])
            for job in self._running_jobs.get(name or "", ())
        ]
        return running + [times for entry in self._entries.get(name or "", ()) for times in entry.times]

    def _earliest(self, job: Job, ways: Sequence[Way], bound: Bound, *, may_keep: bool) -> Found | str:
        best: Found | str = NO_ROOM
        for way in ways:
            try:
                found = self._earliest_by(job, way, bound, may_keep=may_keep)
            except OutOfBudgetError:
                found = _TOO_HARD
            if isinstance(best, str) or (isinstance(found, Found) and found.slot.start < best.slot.start):
                best = found
        return best

    def _earliest_by(self, job: Job, way: Way, bound: Bound, *, may_keep: bool) -> Found | str:
        """A scheduler fits a job in by its time limit, however soon it will really end."""
        limit = min(way.candidate.time_limit_seconds or UNTIMED, UNTIMED)
        seconds, not_after = self._seconds(job, way), math.inf
        for reservation in self._running.state.snapshot.reservations or ():
            if reservation.name == way.candidate.reservation:
                bound = max(bound, Bound(reservation.starts_at.timestamp() if reservation.starts_at else 0))
                not_after = reservation.ends_at.timestamp() if reservation.ends_at else math.inf
        while slots := self._slots(way, limit, bound.time, not_after, may_keep=may_keep):
            slot, kept = slots
            holding = way.trial.holding(slot.layout)
            allowed = self._allowances.allowed_from(holding.charges, slot.start, seconds)
            if allowed.time == math.inf:
                return _AT_A_LIMIT
            if allowed.time == slot.start:
                is_exclusive = any(part.exclusive for part in way.trial.parts)
                after = [
                    job_id
                    for taken in holding.allocations
                    for job_id in self._timeline.making_room(taken, slot.start, is_exclusive=is_exclusive)
                ]
                return Found(slot, seconds, tuple(dict.fromkeys([*bound.after, *after])), kept)
            bound = Bound(allowed.time, (*bound.after, *allowed.after))
        return NO_ROOM

    def _slots(
        self, way: Way, limit: float, not_before: float, not_after: float, *, may_keep: bool
    ) -> tuple[Slot, Slot | None] | None:
        """Returns the slot in which the job starts, and the one that the scheduler keeps for it."""
        bookings, may_keep = self._bookings, may_keep and self._keeps_left > 0
        booked = bookings.slot_for(way, limit, not_before) if bookings and may_keep else None
        kept = booked if bookings and booked and bookings.is_in_window(booked.start) else None
        if kept and kept.start <= not_after and self._is_free_of_others(kept, limit):
            return kept, kept
        step = bookings.calendar.step_seconds if bookings else 0
        if (slot := Search(way, self._timeline, limit, step=step).earliest(not_before, not_after)) is None:
            return None
        return slot, slot if may_keep and not bookings else kept

    def _is_free_of_others(self, slot: Slot, limit: float) -> bool:
        """A calendar can miss reservations, and knows nothing of the later jobs for which it keeps no nodes."""
        own, now = slot.way.candidate.reservation, self._running.now
        return not any(
            span.reservation != own if span.reservation else span.allocation and span.start > now
            for name in slot.nodes
            for span in self._timeline.spans.get(name, ())
            if span.end > slot.start and span.start < slot.start + limit
        )

    def _seconds(self, job: Job, way: Way) -> float:
        return self._running.seconds_of(job, way.candidate.time_limit_seconds or None)

    def _settle(self, entry: _Entry, found: Found | str) -> None:
        job_id = entry.job.id
        if isinstance(found, str):
            self.results.setdefault(job_id, found)
            entry.tasks_left = 0
            return
        slot, start, end = found.slot, found.slot.start, found.slot.start + found.seconds
        kept = found.kept if start > self._running.now else None
        self.results.setdefault(job_id, found._replace(kept=kept))
        entry.tasks_left -= 1
        entry.times.append((start, end))
        self._keeps_left -= kept is not None
        holding = slot.way.trial.holding(slot.layout)
        self._allowances.charge(job_id, holding.charges, start, end)
        if self._bookings and kept:
            self._bookings.book(job_id, kept.start, found.seconds, kept.nodes)
            return
        for taken in holding.allocations:
            self._timeline.add(taken.node, span := Span(start, end, taken, job_id))
            if self._bookings and start == self._running.now:
                self._bookings.add_started(taken.node, span)
