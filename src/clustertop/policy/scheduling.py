"""How a scheduler goes through the jobs that wait, as data for the plan."""

from datetime import datetime
from typing import Literal, NamedTuple

Order = tuple[float, ...]


class Calendar(NamedTuple):
    """The rough way in which a scheduler books the future, as Slurm's backfill does. It books whole nodes."""

    step_seconds: int
    """A booking begins and ends on a multiple of this, rounded down."""
    window_seconds: int
    """Nothing is booked for a job that would start later than this."""
    array_tasks: int
    """So many waiting tasks of one array get a booking."""
    first_batch_seconds: int
    """It looks for room only after a batch of running jobs has ended. Each batch reaches twice as far as the last."""


class Scheduling(NamedTuple):
    depth: int | None = None
    """How many waiting jobs it tries in one round. `None` is all."""
    keeps_room_for: int | None = 0
    """No job may delay the first so many that cannot start. `None` is all that it tries."""
    calendar: Calendar | None = None
    """`None` if it keeps just what a job needs, for just as long as it needs it."""
    running_budgets: frozenset[str] = frozenset()
    """The native names of the budgets that count only the time which jobs still have to run."""


class Dependency(NamedTuple):
    job_id: str
    """The id of a job, or the `group` of several."""
    on: Literal["start", "end"] = "end"
    delay_seconds: int = 0


class Turn(NamedTuple):
    """Where a job stands among those that wait, and what it waits for besides room."""

    order: Order = ()
    """The lower goes first. Among equals the older does, and a new job is the youngest."""
    strict_line: str | None = None
    """It passes no job ahead that names the same line."""
    not_before: datetime | None = None
    dependencies: tuple[Dependency, ...] = ()
    needs_one_dependency: bool = False
    """Otherwise it needs them all."""
    tasks_at_once: int | None = None
    """The most tasks of its array that may run together."""
    unplannable: str | None = None
    """Why no replay can tell when it starts, as a clause such as "it is held"."""
