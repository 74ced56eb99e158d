"""The lines of `why` about other jobs: those that hold what the job needs, and those that it depends on."""

from collections.abc import Iterator
from datetime import datetime

from clustertop.analysis.why.answer import DependedOn, Explanation, HeldBy
from clustertop.model.dependency import DependsOn
from clustertop.model.job import Ending
from clustertop.render import cells
from clustertop.text import counted, some_of

_AWAITED: dict[DependsOn, str] = {
    "start": "to start",
    "end": "to end",
    "success": "to end well",
    "failure": "to fail",
    "matching_task": "to finish the task with the same index",
    "namesakes": "to end, as it has the same name",
    "other": "in a way of the scheduler's own",
}
_ENDED: dict[Ending | None, str] = {
    "completed": "has ended well",
    "failed": "has failed",
    "cancelled": "was cancelled",
    "timeout": "ran out of time",
    "out_of_memory": "ran out of memory",
    "node_failure": "lost its node",
    "preempted": "was preempted",
}


def holder_lines(job: Explanation, now: datetime) -> Iterator[str]:
    yield from (_holder(holder, now) for holder in job.holders)
    if rest := job.holder_count - len(job.holders):
        yield f"and {counted(rest, 'more job')}"


def dependency_lines(job: Explanation, now: datetime) -> Iterator[str]:
    for position, other in enumerate(job.dependencies):
        yield ("or " if position and job.needs_one_dependency else "") + _dependency(other, job.user, now)
    if rest := job.dependency_count - len(job.dependencies):
        yield f"{'or' if job.needs_one_dependency else 'and'} {rest:,} more"


def _holder(holder: HeldBy, now: datetime) -> str:
    whose = f" of {holder.user}" if holder.user else ""
    where = f"on {some_of(holder.nodes)}" if holder.nodes else "counted against the limit"
    if holder.until and holder.until < now:
        end = "past its time limit"
    elif holder.until:
        end = f"until {cells.time_from(holder.until, now)}"
    else:
        end = "with no known end" if holder.state == "running" else f"while {holder.state}"
    return f"{holder.id}{whose}: {holder.holds} {where}, {end}"


def _dependency(other: DependedOn, user: str | None, now: datetime) -> str:
    if other.id is None:
        return "its user's earlier jobs of the same name" if other.on == "namesakes" else "a rule that names no job"
    name = f" ({other.name})" if other.name else ""
    whose = f" of {other.user}" if other.user not in (None, user) else ""
    outlook = "" if other.can_be_met else ", so that cannot happen"
    return f"{other.id}{name}{whose} {_AWAITED[other.on]}; {_standing(other, now)}{outlook}"


def _standing(other: DependedOn, now: datetime) -> str:
    if other.state is None:
        return "it is not listed" if other.can_be_met else "the scheduler says that it ended otherwise"
    if other.state == "finished":
        return f"it {_ENDED.get(other.ending, 'has ended')}"
    reason = f" [{other.reason_code}]" if other.reason_code else ""
    return f"it is {other.state}{reason}" + (f" until {cells.time_from(other.until, now)}" if other.until else "")
