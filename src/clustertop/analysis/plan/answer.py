"""What the plan says of one job."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.model import Job, Notice

Outcome = Literal["now", "planned", "in_line", "beyond_depth", "never", "unknown"]
RunTime = Callable[[Job], float | None]
"""For how many seconds in all a job runs. `None` leaves it at its time limit."""


class PlannedStart(Struct, frozen=True, kw_only=True):
    outcome: Outcome
    """`now` and `planned` have a time. `in_line` waits for jobs without a time limit, `beyond_depth` is further back
    than the plan goes, and `never` and `unknown` have a `reason`."""
    queue: str | None = None
    """The queue in which it starts."""
    start_at: datetime | None = None
    """When it starts, if every job runs until its time limit and no other job comes."""
    nodes: tuple[str, ...] = ()
    """Where it starts."""
    place_in_line: int | None = None
    """Among the jobs that wait for the same nodes, from 1. Each task of an array counts."""
    after: tuple[str, ...] = ()
    """The ids of jobs whose end makes room for it. Others might do as well."""
    is_kept: bool = False
    """The scheduler keeps the room for it. Otherwise a job that comes later may take it."""
    reason: str | None = None
    """Why it has no time."""
    doubts: tuple[Notice, ...] = ()
    """What could not be seen, and may make it later."""
