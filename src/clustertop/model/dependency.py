"""What a job needs of another before it may start."""

from typing import Literal

from msgspec import Struct

DependsOn = Literal["start", "end", "success", "failure", "matching_task", "namesakes", "other"]


class JobDependency(Struct, frozen=True, gc=False, kw_only=True):
    job_id: str | None = None
    """The id of a job, or the `group` of several. `None` where it names no job."""
    on: DependsOn
    """`matching_task` is the success of the task with the same index, and `namesakes` the end of its user's earlier
    jobs of the same name."""
    delay_seconds: int = 0
    """How much later it may start."""
    has_failed: bool = False
    """The scheduler says that it can no longer be met."""
