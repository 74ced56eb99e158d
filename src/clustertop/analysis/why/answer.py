"""The answer to `why`. These records are its JSON."""

from datetime import datetime

from msgspec import Struct

from clustertop.analysis.fit.answer import Alternative
from clustertop.analysis.judge.wording import NodeCount
from clustertop.analysis.status import ClusterStatus, WithoutTruth
from clustertop.model import JobState, Notice


class Explanation(Struct, frozen=True, kw_only=True):
    cluster: str
    id: str
    name: str | None
    user: str | None
    queues: tuple[str, ...]
    state: JobState
    native_state: str | None
    submitted_at: datetime | None
    waited_seconds: int | None
    """How long it has waited."""
    explanation: str
    """The reason, as a plain sentence."""
    reason: Notice | None
    """The scheduler's own word and text."""
    asks_for: str | None = None
    """Its request on each node, in words."""
    never: str | None = None
    """Why it can never start as written, if that is so."""
    obstacles: tuple[NodeCount, ...] | None = None
    """The nodes, counted by what keeps the job off them."""
    nodes_with_room: tuple[str, ...] = ()
    """Nodes that have room for it. The first few."""
    ahead: int | None = None
    """How many pending jobs are ahead of it."""
    first_ahead: tuple[str, ...] = ()
    """The first few of those."""
    expected_start_at: datetime | None = None
    """The scheduler's own estimate."""
    released_by: datetime | None = None
    """When time limits will have freed enough. Jobs ahead may take it."""
    planned_start_at: datetime | None = None
    """When it starts by [the plan](plan.md), which counts the jobs ahead."""
    must_end_first: tuple[str, ...] = ()
    """Where time limits give no start, the jobs whose end would make room for it."""
    rules: tuple[Notice, ...] = ()
    """The limits, reservations and other rules that hold it back, with their figures."""
    doubts: tuple[Notice, ...] = ()
    """What could hold it back, but cannot be seen."""
    shortfall: str | None = None
    """What is missing, where `nodes_with_room` do not hold the whole job."""
    has_room_now: bool = False
    """Whether the figures show room for a job for which the scheduler found none at its last try."""
    place_in_line: int | None = None
    """From 1."""
    place_told_by_scheduler: bool = False
    """Otherwise `place_in_line` goes by priority and age."""
    priority: int | None = None
    priority_parts: dict[str, int] = {}
    """What its priority is the sum of, where the scheduler tells."""
    alternatives: tuple[Alternative, ...] = ()
    """The smallest changes with which it would start now, if it were submitted again."""


class Searched(ClusterStatus, frozen=True, kw_only=True):
    matches: int | None
    """How many jobs match. `None` if none was found among jobs that could not all be read, or that may be older than
    it."""
    job_may_be_newer: bool = False
    """Whether none was found in the last read of a hub or server, which may have been before the job was submitted."""


class WhyAnswer(WithoutTruth, frozen=True, kw_only=True):
    job: str
    """The id or name. As it was asked for."""
    jobs: tuple[Explanation, ...]
    """The jobs that match."""
    clusters: tuple[Searched, ...]
    """How the search went in each cluster."""
