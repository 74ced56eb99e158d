"""What a job finds in its lane at one moment, as the numbers by which past jobs are judged to be like it."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustertop.analysis.forecast.lanes import NEVER, Shape, Track
from clustertop.analysis.forecast.pool import Pool, scaled, size_class
from clustertop.analysis.forecast.replay import Batch, replayed_wait, room_at

DEPTH = 24
"""How many shapes of waiting jobs are looked at, from the front of the line."""
Floats = NDArray[np.float64]


class Situation(NamedTuple):
    """A job that waits, or is about to, at one moment."""

    moment: float
    shape: Shape
    tasks_before: int = 0
    """Jobs of its own array or batch that join the line just before it."""
    number: int | None = None
    """Its position among the lane's tracks, if it is in line already."""
    waited: float = 0


class Signals(NamedTuple):
    """Times are `scaled`, and amounts are logarithms."""

    replayed_wait: float
    wait_for_room: float
    """If no other job started first."""
    work_ahead: float
    """How long the jobs ahead would keep the whole pool busy."""
    demand: float
    """What waits, as a share of the pool."""
    room: float
    """How many times the job fits into what is free."""
    size: float
    limit: float
    memory: float
    waited: float
    easier_job_waited: float
    """For how long a job has been waiting that is no larger and no longer."""
    since_last_start: float
    own_jobs_ahead: float
    own_turn: float
    """How long the user's jobs ahead take to start, if each waits for another of theirs to end, as under a limit."""
    own_oldest_waited: float
    own_newest_waited: float
    own_share: float
    alike_waited: float
    """For how long the oldest job of the same user and shape has been waiting."""
    alike_last_wait: float
    own_last_wait: float
    own_usual_wait: float
    class_usual_wait: float
    qos_usual_wait: float
    usual_wait: float


def signals_of(situation: Situation, pool: Pool) -> Signals:
    """It moves the pool forward, so situations must come in the order of time."""
    pool.advance(situation.moment)
    now, shape, tasks_before, number, own_wait = situation
    tracks, position = pool.tracks, len(pool.tracks) if number is None else number

    def waited(numbers: Sequence[int], index: int = 0) -> float:
        return scaled(now - tracks[numbers[index]].eligible if numbers else 0)

    capacity = max(pool.capacity, shape.size)
    free = capacity - pool.held
    line, work, easier_since = [], 0.0, now
    for other, numbers in islice(pool.waiting.items(), DEPTH):
        if ahead := bisect_left(numbers, position):
            ahead += tracks[numbers[ahead - 1]].run.count - 1
            batch = Batch(min(other.size, capacity), pool.run_times.expected(other), other.limit, ahead)
            line.append(batch)
            work += batch.size * batch.seconds * ahead
            if other.size <= shape.size and other.limit <= shape.limit:
                easier_since = min(easier_since, tracks[numbers[0]].eligible)
    if tasks_before:
        line.append(Batch(shape.size, pool.run_times.expected(shape), shape.limit, tasks_before))
    itself = Batch(shape.size, 0, shape.limit, 1)
    own, usual = pool.waiting_of[shape.user], pool.usual_wait.get((), scaled(0))
    of_class = pool.usual_wait.get(size_class(shape), usual)
    own_ahead = bisect_left(own, position) + tasks_before
    own_work = own_ahead * shape.size * pool.run_times.expected(shape)
    return Signals(
        replayed_wait=scaled(replayed_wait(itself, line, pool.ends, now, free, capacity)),
        wait_for_room=scaled(room_at(shape.size, pool.ends, now, free) - now),
        work_ahead=scaled(work / capacity),
        demand=math.log(pool.wanted / capacity + 0.1),
        room=math.log(free / shape.size + 0.1),
        size=math.log(shape.size),
        limit=scaled(shape.limit),
        memory=math.log1p(shape.memory),
        waited=scaled(own_wait),
        easier_job_waited=scaled(now - easier_since),
        since_last_start=scaled(min(now - pool.last_start, 86_400)),
        own_jobs_ahead=math.log1p(own_ahead),
        own_turn=scaled(own_work / max(pool.held_by[shape.user], shape.size)),
        own_oldest_waited=waited(own),
        own_newest_waited=waited(own, -1),
        own_share=math.log(pool.held_by[shape.user] / capacity + 0.1),
        alike_waited=waited(pool.waiting.get(shape, ())),
        alike_last_wait=pool.last_wait.get(shape, of_class),
        own_last_wait=pool.last_wait.get(shape.user, usual),
        own_usual_wait=pool.usual_wait.get(shape.user, usual),
        class_usual_wait=of_class,
        qos_usual_wait=pool.usual_wait.get(("qos", shape.qos), usual),
        usual_wait=usual,
    )


class ClusterLoad:
    """How much of one resource all queues held and wanted. Queues often share their nodes."""

    def __init__(self, tracks: Sequence[Track], resource: str) -> None:
        rows = [
            (
                track.eligible,
                track.left,
                track.started,
                track.ended if track.started < NEVER else NEVER,
                track.asked.get(resource, 0) * track.run.count,
                track.held.get(resource, 0),
            )
            for track in tracks
        ]
        eligible, left, started, ended, asked, held = np.array(rows, dtype=float).T
        self._wanted, self._held = _steps(eligible, left, asked), _steps(started, ended, held)

    def signals(self, moments: Floats) -> Floats:
        """Two columns: what was held and what waited, just before each moment."""
        return np.log1p([levels[np.searchsorted(times, moments)] for times, levels in (self._held, self._wanted)]).T


def _steps(begins: Floats, ends: Floats, amounts: Floats) -> tuple[Floats, Floats]:
    """The times at which a sum changes, and its level before each of them and after the last."""
    times = np.concatenate([begins, ends])
    order = times.argsort(kind="stable")
    return times[order], np.concatenate([[0], np.concatenate([amounts, -amounts])[order].cumsum()]).clip(0)
