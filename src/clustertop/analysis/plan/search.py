"""The earliest slot in a timeline for one candidate.

Room appears only when something ends. So the search goes from end to end, keeps the nodes on which the job's smallest
layout could stay for its whole time, and asks the judge for a layout whenever those might be enough.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clustertop.analysis.judge.layouts import Layout, LayoutSearch, OutOfBudgetError, Room, rooms_of
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.state import cpus_beyond, node_with
from clustertop.analysis.judge.trial import Pool
from clustertop.analysis.judge.views import NOW
from clustertop.analysis.plan.openings import Opening
from clustertop.analysis.plan.shapes import Way
from clustertop.analysis.plan.timeline import Span, Timeline
from clustertop.model import Node
from clustertop.model.part import Part

Choose = Callable[[Part, Sequence[tuple[int, Room]]], Sequence[Room]]
"""Picks among the nodes with room, each of which comes with its position."""
_SPARE_NODES = 8
"""Where many nodes have room at one moment, the judge chooses among so many more than the job needs."""
_MAX_NODES_TRIED = 100_000
"""By all the layouts that fail in one search."""


class Slot(NamedTuple):
    way: Way
    start: float
    layout: Layout
    nodes: tuple[str, ...]
    """Those of the layout, and any others that the scheduler would spread the job over."""


class Search:
    """It is used once. It raises OutOfBudgetError if too many layouts fail."""

    def __init__(
        self,
        way: Way,
        timeline: Timeline,
        seconds: float,
        *,
        step: int = 0,
        is_open: Callable[[str], bool] = bool,
        choose: Choose | None = None,
    ) -> None:
        """`seconds` is the job's time limit, and `step` that of a calendar which books whole nodes."""
        self._way, self._timeline, self._running = way, timeline, timeline.running
        self._seconds, self._step, self._is_open, self._choose = seconds, step, is_open, choose
        self._parts = way.trial.parts
        self._rooms: list[dict[str, Room]] = [{} for _ in self._parts]
        self._tasks = [0 for _ in self._parts]
        self._positions: dict[str, int] = {}
        self._due: list[Opening] = []
        self._nodes_tried = 0

    def earliest(self, not_before: float, not_after: float = math.inf) -> Slot | None:
        openings, due = self._way.openings(), self._due
        upcoming = next(openings, None)
        time, gained = not_before, 0
        most_gained = sum(part.fewest_nodes for part in self._parts) + _SPARE_NODES
        while True:
            is_new = upcoming is not None and (not due or upcoming < due[0])
            opening = upcoming if is_new else due[0] if due else None
            if gained and (opening is None or opening[0] > time or gained >= most_gained):
                if slot := self._slot_at(time):
                    return slot
                most_gained, gained = most_gained * 2 if gained >= most_gained else most_gained, 0
            if opening is None or (time := max(time, opening[0])) > not_after:
                return None
            _, position, name = opening
            if is_new:
                self._positions[name], upcoming = position, next(openings, None)
                if not self._is_open(name):
                    continue
            else:
                heapq.heappop(due)
            again = self._look_at(name, time)
            if again < math.inf:
                heapq.heappush(due, (again, position, name))
            gained += any(name in rooms for rooms in self._rooms)

    def _look_at(self, name: str, time: float) -> float:
        """Notes the node's room for a start at that time, and returns when it is next worth a look."""
        met = self._spans_met(name, time)
        if whole := [span.end for span in met if span.allocation is None]:
            for index in range(len(self._parts)):
                self._note(index, name, None)
            return max(whole)
        node, may_open = self._node(name, time, met), False
        for index, part in enumerate(self._parts):
            (fit,) = self._way.trial.check_nodes(self._way.candidate.parts[index], [node])
            if self._way.is_confined and not self._way.trial.confinement(fit):
                continue
            self._note(index, name, next(iter(rooms_of(part, [fit], NOW)), None))
            may_open = may_open or not any(obstacle.lasting for obstacle in fit.obstacles)
        return self._timeline.next_end(name, time) if may_open else math.inf

    def _note(self, index: int, name: str, room: Room | None) -> None:
        if before := self._rooms[index].pop(name, None):
            self._tasks[index] -= before.tasks
        if room:
            self._rooms[index][name] = room
            self._tasks[index] += room.tasks

    def _spans_met(self, name: str, time: float) -> Sequence[Span]:
        if not (spans := self._timeline.spans.get(name)):
            return ()
        end, own = time + self._seconds, self._way.candidate.reservation
        booked_end = booked_until(time, self._seconds, self._step, self._running.now) if self._step else end
        return [
            span
            for span in spans
            if span.end > time
            and span.start < (booked_end if span.job_id else end)
            and (own is None or span.reservation != own)
        ]

    def _node(self, name: str, time: float, met: Sequence[Span]) -> Node:
        """What the job may share with those that run is known only as long as nothing has changed on the node."""
        candidate = self._way.candidate
        if candidate.given_back and not met and not self._running.ended(name, time):
            return self._way.trial.state.nodes[name]
        met = [*met, *(Span(time, math.inf, share) for share in candidate.set_aside if share.node == name)]
        node = self._running.node_during(name, time, met) if met else self._running.node_at(name, time)
        if caps := candidate.node_caps.get(name):
            lefts = (self._running.left_of(cap, name, time, met) for cap in caps)
            return node_with(node, cpus_beyond(node, lefts), node.cards)
        return node

    def _slot_at(self, time: float) -> Slot | None:
        if not self._may_be_enough():
            return None
        # A node that had room for an earlier start may have none for this one, which runs into a later span.
        for name in {name for rooms in self._rooms for name in rooms if name in self._timeline.spans}:
            self._look_at(name, time)
        if not self._may_be_enough():
            return None
        trial, pools = self._way.trial, dict[object, list[list[NodeFit]]]()
        for index, rooms in enumerate(self._rooms):
            for name in sorted(rooms, key=self._positions.__getitem__):
                fit = rooms[name].fit
                pools.setdefault(trial.confinement(fit), [[] for _ in self._parts])[index].append(fit)
        for pool in pools.values():
            if (chosen := self._chosen(pool)) and (layout := self._layout([chosen])):
                return Slot(self._way, time, layout, tuple(fit.node.name for fit in chosen))
            if layout := self._layout(pool):
                names = dict.fromkeys(taking.fit.node.name for takings in layout for taking in takings)
                return Slot(self._way, time, layout, tuple(names))
        self._nodes_tried += sum(map(len, self._rooms))
        if self._nodes_tried > _MAX_NODES_TRIED:
            raise OutOfBudgetError
        return None

    def _chosen(self, pool: Pool) -> list[NodeFit]:
        part, *others = self._parts
        if self._choose is None or others or part.per_job or part.within or part.required_nodes:
            return []
        rooms = [(self._positions[fit.node.name], self._rooms[0][fit.node.name]) for fit in pool[0]]
        chosen = self._choose(part, rooms)
        return [room.fit for room in chosen] if len(chosen) <= part.most_nodes else []

    def _layout(self, pool: Pool) -> Layout | None:
        return LayoutSearch(self._parts, pool, NOW).find(self._is_allowed)

    def _is_allowed(self, layout: Layout) -> bool:
        return not any(obstacle.lasting for obstacle in self._way.trial.limits_broken_by(layout))

    def _may_be_enough(self) -> bool:
        return all(
            len(rooms) >= part.fewest_nodes and tasks >= part.fewest_tasks
            for part, rooms, tasks in zip(self._parts, self._rooms, self._tasks, strict=True)
        )


def booked_until(start: float, seconds: float, step: int, now: float) -> float:
    """A calendar lets a job pass only the bookings that begin at this time or later.

    It rounds a job's end down. But for a start now, or where a booking ends, it wants the job over before the next.
    """
    end = start + seconds
    return end + 1 if start == now or start % step == 0 else end - end % step
