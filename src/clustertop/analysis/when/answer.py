"""The answer to `when`. These records are its JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.analysis.fit.answer import Alternative, ChangeKind
from clustertop.analysis.status import ClusterStatus, WithoutTruth
from clustertop.model import Notice
from clustertop.model.request import Request
from clustertop.policy import Submit

Outlook = Literal["now", "later", "unknown", "held", "never", "started"]


class Wait(Struct, frozen=True, kw_only=True):
    """When a job starts in one queue of one cluster."""

    cluster: str
    queue: str | None = None
    """Null where the row speaks for the whole cluster."""
    id: str | None = None
    """The job's id. Null for a job that has not been submitted."""
    outlook: Outlook
    """`now` is `fit`'s yes, and `later` its no. `started` is a job that no longer waits."""
    message: str = ""
    """The row in plain words."""
    planned_start_at: datetime | None = None
    """When it starts if every job runs until its time limit and no other job comes. It needs no history."""
    likely_wait_seconds: int | None = None
    """Half of such jobs start within this time from when they became eligible. Null with too little history."""
    bound_wait_seconds: int | None = None
    """9 in 10 of them start within this time."""
    basis_jobs: int = 0
    """How many past jobs the forecast rests on. One that is less alike counts as a fraction."""
    is_open_ended: bool = False
    """Most of those had not started yet, so the likely wait is only a lower bound."""
    no_forecast: Notice | None = None
    """Why the history gives no forecast."""
    waited_seconds: int = 0
    """How much of those waits is over."""
    replayed_start_at: datetime | None = None
    """The plan with the run times that the history leads to expect, in place of the time limits."""
    expected_start_at: datetime | None = None
    """The scheduler's own estimate."""
    place_in_line: int | None = None
    """Among the jobs that wait for the same nodes, from 1."""
    after: tuple[str, ...] = ()
    """Jobs whose end makes room for it."""
    reason: str | None = None
    """Why it has no planned start."""
    doubts: tuple[Notice, ...] = ()
    """What could not be seen, and may make it later."""
    preempts: tuple[str, ...] = ()
    """The jobs that it may displace to start now."""
    lines: tuple[str, ...] = ()
    """What to paste to submit it there."""
    submit: Submit | None = None
    """The same for a program."""

    @property
    def likely_seconds_left(self) -> int | None:
        return None if self.likely_wait_seconds is None else self.likely_wait_seconds - self.waited_seconds


class Shortcut(Struct, frozen=True, kw_only=True):
    """A change with which the job would still wait, but much less."""

    change: ChangeKind
    """What differs from the request."""
    message: str
    """Such as "with a 2-hour limit, probably in 5 minutes"."""
    wait: Wait
    """The changed job's row."""


class WhenAnswer(WithoutTruth, frozen=True, kw_only=True):
    job: str | None = None
    """The id or name that was asked about."""
    request: Request | None = None
    """The new job, as it was understood."""
    rows: tuple[Wait, ...]
    """Soonest first."""
    alternatives: tuple[Alternative, ...] = ()
    """The smallest changes with which it starts now."""
    shortcuts: tuple[Shortcut, ...] = ()
    """Changes that would at least halve the wait of the first row."""
    clusters: tuple[ClusterStatus, ...]
    """How reading each cluster went."""
    in_bytes: tuple[str, ...] = ()
    """The `other/` resources that the clusters count in bytes."""
