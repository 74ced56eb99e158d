"""The answer to `fit`. These records are its JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.analysis.judge.judgement import Verdict
from clustertop.analysis.judge.wording import NodeCount
from clustertop.analysis.status import ClusterStatus, WithoutTruth
from clustertop.model import Notice
from clustertop.model.limit import LimitsRead
from clustertop.model.request import Request
from clustertop.policy import Submit

ChangeKind = Literal["qos", "account", "local_queue", "queue", "time", "model", "cards"]
Lacks = Literal["model", "resource"]


class Place(Struct, frozen=True, kw_only=True):
    cluster: str
    scheduler: str
    """The cluster's scheduler, which says how to read `submit`."""
    nodes: tuple[str, ...]
    """The nodes to use."""
    queue: str | None
    """The queue to submit to."""
    free: dict[str, int | None]
    """What the request can use there now, on the node that has least."""
    stranded: int
    """How many free accelerators the job would leave without CPU or memory to go with them."""
    waiting_jobs: int | None
    """Jobs that already wait for the same queue, and may go first."""
    lines: tuple[str, ...]
    """What to paste, in the scheduler's own syntax."""
    submit: Submit | None = None
    """The same for a program. Null where there are no lines."""
    copies: int = 1
    """How many of a sweep's jobs start here. Outside a sweep, the places are choices for one job."""
    preempts: tuple[str, ...] = ()
    """The jobs that it may displace there."""


class Alternative(Struct, frozen=True, kw_only=True):
    """A small change with which the job starts now."""

    cluster: str
    change: ChangeKind
    """What differs from the request."""
    message: str
    """Such as "starts now if it ends within 1h50m"."""
    queue: str | None
    """The queue in which the changed job starts."""
    nodes: tuple[str, ...]
    """Where it could start. The scheduler may choose others."""
    lines: tuple[str, ...]
    """What to paste to submit the changed job."""
    submit: Submit | None = None
    """The same for a program."""
    preempts: tuple[str, ...] = ()
    """The jobs that it may displace."""


class Miss(Struct, frozen=True, kw_only=True):
    cluster: str
    node: str | None
    """The node's name. `None` where the reason is the whole cluster's."""
    reasons: tuple[Notice, ...]
    """What keeps the job off it."""
    might_fit: bool = False
    """Nothing rules it out, but something that would decide is unknown."""
    lacks: Lacks | None = None
    """`resource` if the node has nothing of a kind that the job needs, and `model` if it has only what will not do."""


class StartForecast(Struct, frozen=True, kw_only=True):
    """What [`when`](when.md) forecasts, in the queue where that is soonest."""

    queue: str | None
    """That queue."""
    likely_wait_seconds: int
    """Half of such jobs start within this time of becoming eligible."""
    bound_wait_seconds: int
    """9 in 10 start within this."""
    basis_jobs: int
    """How many past jobs that rests on."""
    is_open_ended: bool
    """Most of them had not started, so the likely wait is only a lower bound."""
    message: str
    """The time that is left, in words."""


class ClusterFit(ClusterStatus, frozen=True, kw_only=True):
    verdict: Verdict
    """Whether it can start now in this cluster. For a sweep that falls short, whether a further copy can."""
    could_ever_fit: bool | None = None
    """Whether it would fit. On today's nodes, if they were empty and in service."""
    released_by: datetime | None = None
    """When running jobs' time limits will have freed enough, if nothing else starts."""
    obstacles: tuple[NodeCount, ...] = ()
    """The nodes, counted by what keeps the job off them."""
    limits_read: LimitsRead = "nobody"
    """Whose limits the verdict took into account."""
    waiting_jobs: int | None = None
    """After a no, the jobs that wait for room in the queues that would accept this one."""
    planned_start_at: datetime | None = None
    """After a no, when it starts by [the plan](plan.md) if it is submitted now, in the queue where that is soonest."""
    place_in_line: int | None = None
    """Its place among the jobs that wait for the same nodes, from 1."""
    must_end_first: tuple[str, ...] = ()
    """Where time limits give no start, the jobs whose end would make room for it."""
    forecast: StartForecast | None = None
    """After a no, when it probably starts. Null without a stored history, or with too little."""


class FitAnswer(WithoutTruth, frozen=True, kw_only=True):
    verdict: Verdict
    """Whether it can start now."""
    request: Request
    """The request, as it was understood."""
    places: tuple[Place, ...]
    """Where it can start. Best first. With the verdict `unknown`, they have room, but something else that decides is
    not known. A sweep's places are to be used together, and after a no they are for the copies that do start."""
    misses: tuple[Miss, ...]
    """The nodes that it does not fit on. Nearest first."""
    could_ever_fit: bool | None
    """Whether it would fit on today's nodes, if they were empty and in service."""
    released_by: datetime | None
    """When running jobs' time limits will have freed enough, if nothing else starts."""
    unchecked: tuple[str, ...]
    """The codes of what could not be checked."""
    notes: tuple[Notice, ...]
    """What each code in `unchecked` stands for here."""
    clusters: tuple[ClusterFit, ...]
    """The answer for each cluster."""
    doubts: tuple[Notice, ...] = ()
    """Those of the `notes` that keep the places from being a yes."""
    in_bytes: tuple[str, ...] = ()
    """The `other/` resources that the clusters count in bytes, if the request may ask for one."""
    alternatives: tuple[Alternative, ...] = ()
    """Unless the verdict is yes, the smallest changes that start now on the clusters that said no."""
