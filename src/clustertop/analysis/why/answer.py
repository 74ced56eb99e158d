"""The answer to `why`. These records are its JSON."""

from datetime import datetime

from msgspec import Struct

from clustertop.analysis.fit.answer import Alternative, StartForecast
from clustertop.analysis.judge.wording import NodeCount
from clustertop.analysis.status import ClusterStatus, WithoutTruth
from clustertop.model import Amounts, JobState, Notice
from clustertop.model.dependency import DependsOn
from clustertop.model.job import Ending


class HeldBy(Struct, frozen=True, kw_only=True):
    id: str
    """The id of a job that holds something which the waiting one needs."""
    user: str | None
    """That job's user."""
    state: JobState
    """That job's state."""
    holds: str
    """What it holds of that, in words."""
    amounts: Amounts
    """The same as figures, by resource key or by the limit's resource."""
    nodes: tuple[str, ...] = ()
    """The nodes on which it is in the way. There are none if it only uses up a limit."""
    limit: str | None = None
    """The scheduler's word for the limit that it uses up, or else the name of what carries that."""
    until: datetime | None = None
    """When its time limit ends it."""


class DependedOn(Struct, frozen=True, kw_only=True):
    id: str | None
    """The id of the job or array that it depends on. `None` where the dependency names no job."""
    on: DependsOn
    """What it waits for."""
    name: str | None = None
    """That job's name."""
    user: str | None = None
    """That job's user."""
    state: JobState | None = None
    """That job's state, or the liveliest of an array's. `None` if it is not listed."""
    reason_code: str | None = None
    """The scheduler's word for why that job waits in its turn."""
    ending: Ending | None = None
    """How that job ended."""
    until: datetime | None = None
    """When its time limit ends it, if it runs."""
    can_be_met: bool = True
    """False only with proof that it never will be."""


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
    forecast: StartForecast | None = None
    """When it probably starts. Null without a stored history, or with too little."""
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
    """Whether `place_in_line` is the scheduler's, or follows from its rules. Otherwise it goes by priority and age."""
    priority: int | None = None
    priority_parts: dict[str, int] = {}
    """What its priority is the sum of, where the scheduler tells."""
    alternatives: tuple[Alternative, ...] = ()
    """The smallest changes with which it would start now, if it were submitted again."""
    holders: tuple[HeldBy, ...] = ()
    """The first few jobs that hold what it needs. Those of a limit come first, and then those that end soonest."""
    holder_count: int = 0
    """How many such jobs there are."""
    dependencies: tuple[DependedOn, ...] = ()
    """The first few jobs that it depends on. Those that cannot satisfy it come first."""
    dependency_count: int = 0
    """How many there are."""
    needs_one_dependency: bool = False
    """Otherwise it needs them all."""


class Searched(ClusterStatus, frozen=True, kw_only=True):
    matches: int | None
    """How many jobs match. `None` if none was found among jobs that could not all be read, or that may be older than
    it."""
    job_may_be_newer: bool = False
    """Whether none was found in the last read of a hub or server, which may have been before the job was submitted."""


class WhyAnswer(WithoutTruth, frozen=True, kw_only=True):
    job: str
    """The id or name. As it was asked for. It is empty if the jobs were picked by their user."""
    jobs: tuple[Explanation, ...]
    """The jobs that match."""
    clusters: tuple[Searched, ...]
    """How the search went in each cluster."""
    users: tuple[str, ...] = ()
    """The users whose jobs were asked for."""
    mine: bool = False
    """Whether the viewer's own were."""
