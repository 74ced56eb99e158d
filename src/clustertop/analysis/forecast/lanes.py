"""Sorts runs into lanes: the jobs of one queue that compete for one resource."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from clustertop.model import Job
from clustertop.model.amounts import Amounts
from clustertop.model.keys import class_of, is_accelerator, key_order
from clustertop.model.run import Run

NEVER = math.inf
NO_LIMIT = 365 * 86_400
"""It stands for the time limit of a job that has none, so that such a job sorts after the others."""


class Lane(NamedTuple):
    queue: str | None
    """`None` where every queue leads to the same nodes."""
    resource: str
    """The accelerator that its jobs ask for, with or without a model, or else `cpu`."""


class Shape(NamedTuple):
    """What is known of a job before it starts."""

    user: str | None
    qos: str | None
    limit: int
    size: int
    """How much it asks for of its lane's resource."""
    memory: int

    @classmethod
    def of(cls, job: Job | Run, asked: Mapping[str, int], resource: str) -> "Shape":
        limit = job.time_limit_seconds or NO_LIMIT
        return cls(job.user, job.qos, limit, asked.get(resource, 0), asked.get("memory", 0))


class Track(Struct, gc=False):
    """One run's way through the queue. Times are seconds since the epoch, and `NEVER` for what has not happened."""

    run: Run
    queue: str | None
    asked: Mapping[str, int]
    held: Mapping[str, int]
    """Both have each accelerator under its model and under its class."""
    submitted: float
    eligible: float
    started: float
    left: float
    """When it stopped waiting, whether it started or was cancelled."""
    ended: float
    tasks_before: int = 0
    """How many jobs of its `batch` come before it."""
    resource: str = "cpu"
    """Its lane's."""

    @property
    def burst(self) -> tuple[str | None, float]:
        """The jobs that one user submits in one hour share one fate, more or less."""
        return self.run.user, self.eligible // 3_600

    @property
    def batch(self) -> object:
        """The same for the jobs that join the line together: an array's tasks, or what a user submits in one second.

        Times are in whole seconds, but a scheduler that numbers its jobs still tells which of them came first.
        """
        if self.run.group:
            return self.run.group, self.eligible
        if self.eligible == self.submitted and self.run.id.partition(".")[0].isdecimal():
            return self.run.user, self.queue, self.resource, self.submitted
        return None

    def shape(self, resource: str) -> Shape:
        return Shape.of(self.run, self.asked, resource)


class Lanes:
    """The runs of one cluster, in the order in which they became eligible."""

    def __init__(self, runs: Iterable[Run], *, by_queue: bool) -> None:
        self._by_queue = by_queue
        self._amounts: dict[object, dict[str, int]] = {}
        self.tracks = sorted(self._tracks(runs), key=lambda track: (track.eligible, len(track.run.id), track.run.id))
        self._first_held = _first_held(self.tracks)
        self._in_queue: defaultdict[str | None, list[Track]] = defaultdict(list)
        tasks: Counter[object] = Counter()
        for track in self.tracks:
            track.resource = self.lane_of(track.queue, track.asked, track.submitted).resource
            self._in_queue[track.queue].append(track)
            if batch := track.batch:
                track.tasks_before = tasks[batch]
                tasks[batch] += track.run.count

    def in_lane(self, lane: Lane) -> list[Track]:
        """All that ask for or hold the lane's resource, so a lane of CPUs has the jobs with GPUs too."""
        resource = lane.resource
        return [track for track in self._in_queue[lane.queue] if resource in track.asked or resource in track.held]

    def lane_of(self, queue: str | None, asked: Mapping[str, int], moment: float) -> Lane:
        """While a queue has shown only one model, it makes no difference whether a job names it."""
        queue = queue if self._by_queue else None
        cards = [key for key in asked if is_accelerator(key)]
        if not cards:
            return Lane(queue, "cpu")
        kind = class_of(min(cards, key=key_order))
        models = [key for key in cards if key.startswith(f"{kind}/")]
        first_seen = self._first_held.get((queue, kind), {})
        if len(models) == 1 and any(seen < moment for model, seen in first_seen.items() if model != models[0]):
            return Lane(queue, models[0])
        return Lane(queue, kind)

    def with_classes(self, amounts: Amounts) -> Mapping[str, int]:
        """Adds each class of accelerator as the sum of its models. Most jobs ask for the same few amounts."""
        identity = tuple(amounts.items())
        if (known := self._amounts.get(identity)) is None:
            known = self._amounts[identity] = {}
            for key, amount in amounts.items():
                for name in {key, class_of(key) if is_accelerator(key) else key} if amount else ():
                    known[name] = known.get(name, 0) + (amount or 0)
        return known

    def _tracks(self, runs: Iterable[Run]) -> Iterable[Track]:
        tells_eligibility = False
        for run in sorted((run for run in runs if run.submitted_at), key=attrgetter("submitted_at")):
            tells_eligibility = tells_eligibility or run.eligible_at is not None
            # Where the scheduler records eligibility, a job without it was held throughout, and so never in line.
            if run.submitted_at is None or (tells_eligibility and not (run.eligible_at or run.started_at)):
                continue
            submitted = run.submitted_at.timestamp()
            started = max(submitted, run.started_at.timestamp()) if run.started_at else NEVER
            eligible = min(max(submitted, run.eligible_at.timestamp()), started) if run.eligible_at else submitted
            ended = run.ended_at.timestamp() if run.has_ended and run.ended_at else NEVER
            if run.has_ended and not run.ended_at:  # Its end was lost, so it must not hold or wait for ever.
                ended = eligible
            ended = max(ended, started if run.started_at else eligible)
            asked = self.with_classes(run.requested or run.held or {})
            held = self.with_classes(run.held) if run.held else asked
            queue = run.queue if self._by_queue else None
            yield Track(run, queue, asked, held, submitted, eligible, started, min(started, ended), ended)


def _first_held(tracks: Iterable[Track]) -> dict[tuple[str | None, str], dict[str, float]]:
    """For each queue and class of accelerator, when a job first held each model."""
    first_seen: defaultdict[tuple[str | None, str], dict[str, float]] = defaultdict(dict)
    for track in tracks:
        for key in track.held:
            if "/" in key and is_accelerator(key):
                models = first_seen[track.queue, class_of(key)]
                models[key] = min(models.get(key, NEVER), track.started)
    return first_seen
