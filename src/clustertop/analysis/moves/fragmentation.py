"""Waiting jobs for which enough accelerators are free in all but not together, and the move that would start them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from clustertop.analysis.holdings import Share, shares_by_node
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.state import State
from clustertop.analysis.moves.room import held_by, judgement_of, room_for
from clustertop.model import Job, Snapshot
from clustertop.model.keys import class_of, is_accelerator, is_held_whole
from clustertop.policy import Cause, Policy

MAX_SHAPES, MAX_NODES, MAX_MOVED, MAX_TRIES = 8, 4, 3, 8
"""The unlike waiting jobs that are looked at; and for each, the nodes to clear, the jobs of one node to move together,
and the moves that are put to the judge."""
_HELD_BY_JOBS = Cause.NOT_FREE, Cause.IN_USE


class Move(NamedTuple):
    job: Job
    to: tuple[str, ...]


class Fragmentation(NamedTuple):
    job: Job
    """The one that waits."""
    key: str
    wanted: int
    """On each of its nodes."""
    free: Sequence[int]
    """On each node that could take the job and has any, the fewest first."""
    node: str
    """The one that the moves clear, or else the one that lacks least."""
    moves: Sequence[Move] = ()
    """The judge has found that the job starts after them, and that the moved jobs have room beside it."""


class _Stock(NamedTuple):
    fit: NodeFit
    free: int
    keys: tuple[str, ...]


def fragmentation(snapshot: Snapshot, policy: Policy) -> Iterator[Fragmentation]:
    """Of jobs that compete for the same free cards, only the first in line is reported."""
    state, reported = State(snapshot), set[str]()
    for job in islice(_unlike_jobs(snapshot), MAX_SHAPES):
        judgement = judgement_of(job, state, policy)
        if judgement and (found := _scattered(judgement)):
            key, wanted, stocks = found
            names = {stock.fit.node.name for stock in stocks if stock.free}
            if names.isdisjoint(reported):
                reported |= names
                short = sorted((stock for stock in stocks if stock.free < wanted), key=lambda stock: -stock.free)
                node, moves = _first_move(job, short[:MAX_NODES], wanted, state, policy)
                free = sorted(stock.free for stock in stocks if stock.free)
                yield Fragmentation(job, key, wanted, free, node, moves)


def _unlike_jobs(snapshot: Snapshot) -> Iterator[Job]:
    """Leaves out those for which the whole cluster has too few free, which spares most of the judging."""
    waiting = [job for job in snapshot.jobs or () if job.is_demand and job.waits_for != "nodes"]
    waiting.sort(key=lambda job: (-(job.priority or 0), job.submitted_at.timestamp() if job.submitted_at else 0))
    free: dict[str, int] = {}
    for key, total in snapshot.totals.items():
        free[class_of(key)] = free.get(class_of(key), 0) + (total.free or 0)
    seen = set[object]()
    for job in waiting:
        cards = [(key, amount) for key, amount in (job.requested or {}).items() if is_accelerator(key)]
        shape = job.queues, job.constraints, *cards
        if shape not in seen and any(1 < (amount or 0) <= free.get(class_of(key), 0) for key, amount in cards):
            seen.add(shape)
            yield job


def _scattered(judgement: Judgement) -> tuple[str, int, list[_Stock]] | None:
    """Returns the key, how many the job wants on a node, and the nodes that only other jobs keep it from."""
    trial = next((trial for trial in judgement.open_trials if len(trial.parts) == 1), None)
    if trial is None or judgement.verdict != "no":
        return None
    (part,) = trial.parts
    least = part.least_on_node()
    if (key := next((key for key in least if is_accelerator(key) and is_held_whole(key)), None)) is None:
        return None
    stocks = [
        _Stock(fit, supply.free, need.sure)
        for fit in trial.fits[0]
        if all(obstacle.cause in _HELD_BY_JOBS for obstacle in fit.obstacles)
        for need, supply in zip(fit.needs, fit.supplies, strict=True)
        if need.key == key
    ]
    in_all, together = part.least_in_all()[key], sum(stock.free // least[key] for stock in stocks) * least[key]
    return (key, least[key], stocks) if together < in_all <= sum(stock.free for stock in stocks) else None


def _first_move(
    job: Job, stocks: Sequence[_Stock], wanted: int, state: State, policy: Policy
) -> tuple[str, Sequence[Move]]:
    by_node = shares_by_node(state.snapshot.jobs or ())
    options = (
        (stock.fit.node.name, moved)
        for count in range(1, MAX_MOVED + 1)
        for stock in stocks
        for moved in _enough_to_move(stock, wanted, count, by_node)
    )
    for name, moved in islice(options, MAX_TRIES):
        if moves := _verified(job, moved, state.copy(), policy):
            return name, moves
    return stocks[0].fit.node.name, ()


def _enough_to_move(stock: _Stock, wanted: int, count: int, by_node: Mapping[str, Sequence[Share]]) -> list[list[Job]]:
    """The sets of so many jobs that would free enough there. Those that hold least come first, as they fit best."""
    held = [
        (cards, job)
        for job, amounts in by_node.get(stock.fit.node.name, ())
        if (cards := sum(amounts.get(key) or 0 for key in stock.keys))
        if job.state == "running" and len(job.allocations or ()) == 1
    ]
    sets = [
        (sum(cards for cards, _ in chosen), [job for _, job in chosen]) for chosen in combinations(held[:16], count)
    ]
    return [jobs for cards, jobs in sorted(sets, key=lambda pair: pair[0]) if stock.free + cards >= wanted][:2]


def _verified(job: Job, moved: Sequence[Job], state: State, policy: Policy) -> list[Move]:
    for other in moved:
        state.release(held_by(other))
    judgement = judgement_of(job, state, policy)
    if judgement is None or judgement.start is None:
        return []
    state.place(judgement.start.holding)
    moves = []
    for other in moved:
        if (start := room_for(other, state, policy).start) is None:
            return []
        state.place(start.holding)
        moves.append(Move(other, start.node_names))
    return moves
