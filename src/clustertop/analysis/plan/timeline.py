"""What holds each node, and until when. Times are epoch seconds.

A job without a time limit ends at a time from `UNTIMED` on, the oldest first. So one search serves both kinds of job,
and a start that late is no time at all, but only says which jobs must end first.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from clustertop.analysis.judge.state import State, cards_with, node_with
from clustertop.analysis.plan.answer import RunTime
from clustertop.model import HOLDING_STATES, Allocation, Job, Node
from clustertop.policy import NodeCap

UNTIMED = 2e11
"""It is in the year 8307, so every earlier time is a date."""
_GRACE_SECONDS = 900
_END = attrgetter("end")


class Span(NamedTuple):
    start: float
    end: float
    allocation: Allocation | None
    """`None` takes the whole node."""
    job_id: str | None = None
    reservation: str | None = None


class Running:
    """The jobs that run and the reservations, which are the same for every replay of a snapshot."""

    def __init__(self, state: State, run_time: RunTime | None) -> None:
        self.state, self._run_time = state, run_time
        self.now = float(int(state.snapshot.observed_at.timestamp()))
        self._nodes: dict[tuple[str, int], Node] = {}

    @cached_property
    def jobs(self) -> Sequence[Job]:
        return [job for job in self.state.snapshot.jobs or () if job.state in HOLDING_STATES]

    @cached_property
    def ends(self) -> Mapping[str, float]:
        """By job id. A job that is just past its time is about to end, but one that is far past it has no limit."""
        ends, untimed = {}, []
        for job in self.jobs:
            seconds = self.seconds_of(job, job.time_limit_seconds)
            started = job.started_at.timestamp() if job.started_at else self.now
            is_overdue = started + min(job.time_limit_seconds or UNTIMED, UNTIMED) < self.now - _GRACE_SECONDS
            if job.started_at and job.state == "running" and started + seconds < UNTIMED and not is_overdue:
                ends[job.id] = max(self.now + 1, started + seconds)
            else:
                untimed.append((started, job.id))
        return ends | {job_id: UNTIMED + rank for rank, (_, job_id) in enumerate(sorted(untimed))}

    def seconds_of(self, job: Job, limit: int | None) -> float:
        learned = self._run_time(job) if self._run_time else None
        return max(1, min(UNTIMED if learned is None else learned, UNTIMED if limit is None else limit, UNTIMED))

    @cached_property
    def spans(self) -> Mapping[str, Sequence[Span]]:
        """By node, the first to end first."""
        spans: dict[str, list[Span]] = {name: [] for name in self.state.nodes}
        for job in sorted(self.jobs, key=lambda job: self.ends[job.id]):
            for allocation in job.allocations or ():
                if allocation.node in spans:
                    spans[allocation.node].append(Span(-math.inf, self.ends[job.id], allocation, job.id))
        return spans

    @cached_property
    def reserved(self) -> Mapping[str, Sequence[Span]]:
        spans: defaultdict[str, list[Span]] = defaultdict(list)
        for reservation in filter(self.state.site.leaves_to_plan, self.state.snapshot.reservations or ()):
            start = reservation.starts_at.timestamp() if reservation.starts_at else self.now
            end = reservation.ends_at.timestamp() if reservation.ends_at else math.inf
            shares = {share.node: share for share in reservation.allocations} | dict.fromkeys(reservation.nodes)
            for name, share in shares.items():
                spans[name].append(Span(start, end if end < UNTIMED else math.inf, share, reservation=reservation.name))
        return dict(spans)

    def ended(self, name: str, time: float) -> Sequence[Span]:
        spans = self.spans[name]
        return spans[: bisect_right(spans, time, key=_END)]

    def node_at(self, name: str, time: float) -> Node:
        """Alike moments give the same object, so the judge checks it once."""
        if not (ended := self.ended(name, time)):
            return self.state.nodes[name]
        if (node := self._nodes.get((name, len(ended)))) is None:
            node = self._nodes[name, len(ended)] = self.node_during(name, time, ())
        return node

    def left_of(self, cap: NodeCap, name: str, time: float, others: Sequence[Span]) -> float:
        """The least that is left of a node's cap from `time` on, with the `others` as in `node_during`."""
        lefts = []
        for moment in {time, *(max(time, span.start) for span in others)}:
            ended = [(span.job_id or "", span.allocation) for span in self.ended(name, moment)]
            freed = sum(cap.freed_by(self._by_id[job_id], held) for job_id, held in ended if held)
            present = [span.allocation for span in others if span.start <= moment < span.end]
            lefts.append(cap.left + freed - sum(held.resources.get(cap.key) or 0 for held in present if held))
        return min(lefts)

    @cached_property
    def _by_id(self) -> Mapping[str, Job]:
        return {job.id: job for job in self.jobs}

    def node_during(self, name: str, time: float, others: Sequence[Span]) -> Node:
        """The node at its fullest from `time` on, with the `others`, all of which a job would meet, beside its own."""
        as_read, peak = self.state.nodes[name], dict[str, int]()
        for moment in sorted({time, *(max(time, span.start) for span in others)}):
            change = dict.fromkeys(as_read.resources, 0)
            _add(change, self.ended(name, moment), -1)
            _add(change, (span for span in others if span.start <= moment < span.end), 1)
            peak = {key: max(amount, peak.get(key, amount)) for key, amount in change.items()}
        cards = as_read.cards
        for spans, sign in ((self.ended(name, time), -1), (others, 1)) if cards else ():
            pieces = (held for span in spans if span.allocation for held in span.allocation.pieces)
            cards = cards_with(cards, pieces, sign)
        return node_with(as_read, peak, cards)


def _add(change: dict[str, int], spans: Iterable[Span], sign: int) -> None:
    for span in spans:
        for key, amount in span.allocation.resources.items() if span.allocation else ():
            if amount and key in change:
                change[key] += sign * amount


class Timeline:
    """What one replay has added to that."""

    def __init__(self, running: Running) -> None:
        self.running = running
        self.spans: dict[str, list[Span]] = {name: list(spans) for name, spans in running.reserved.items()}
        """By node, for the nodes that have any: reservations and planned jobs."""

    def add(self, name: str, span: Span) -> None:
        self.spans.setdefault(name, []).append(span)

    def remove(self, name: str, span: Span) -> None:
        self.spans[name].remove(span)
        if not self.spans[name]:
            del self.spans[name]

    def next_end(self, name: str, time: float) -> float:
        """When a job or a reservation next leaves the node."""
        running = self.running.spans[name]
        position = bisect_right(running, time, key=_END)
        end = running[position].end if position < len(running) else math.inf
        for span in self.spans.get(name, ()):
            if time < span.end < end:
                end = span.end
        return end

    def making_room(self, taken: Allocation, time: float, *, is_exclusive: bool) -> list[str]:
        """Of the jobs that have left the node by then, those that could not have stayed beside what is taken."""
        name, spans = taken.node, self.spans.get(taken.node, ())
        node = self.running.node_during(name, time, [span for span in spans if span.start <= time < span.end])
        spare = {
            key: ledger.free - (taken.resources.get(key) or 0)
            for key, ledger in node.resources.items()
            if ledger.scheduled and ledger.free is not None
        }
        ended = [*self.running.ended(name, time), *(span for span in spans if span.end <= time)]
        needed = []
        for span in sorted(ended, key=_END, reverse=True):
            resources = span.allocation.resources if span.allocation else {}
            held = {key: amount for key, amount in resources.items() if amount and key in spare}
            if span.allocation and not is_exclusive and all(amount <= spare[key] for key, amount in held.items()):
                spare |= {key: spare[key] - amount for key, amount in held.items()}
            elif span.job_id:
                needed.append(span.job_id)
        return needed[::-1]
