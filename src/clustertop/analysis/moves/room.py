"""Whether a job would have room in a changed state of its cluster."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from clustertop.analysis.judge.judgement import Judgement, Start, Verdict
from clustertop.analysis.judge.state import Holding, State
from clustertop.analysis.judge.trial import Trial
from clustertop.analysis.judge.views import NOW, NOW_AT_BEST
from clustertop.analysis.judge.wording import candidate_reason
from clustertop.analysis.viewer import owner_of
from clustertop.model import Chunk, ConfigError, Job
from clustertop.policy import Cause, Policy


class Room(NamedTuple):
    verdict: Verdict
    start: Start | None = None
    """For a yes."""
    reason: str | None = None
    """What is not known, or the rule that refuses the job. `None` where only room is lacking."""


def judgement_of(job: Job, state: State, policy: Policy) -> Judgement | None:
    """`None` if what the job asks for is not known. Of one that runs, what it holds tells that too."""
    if job.chunks is None and job.allocations:
        job = structs.replace(job, chunks=tuple(Chunk(1, held.resources) for held in job.allocations))
    try:
        request = policy.request_of(job)
    except ConfigError:  # A saved job can hold figures that no request may have.
        return None
    if request is None:
        return None
    return Judgement(structs.replace(request, may_preempt=False), state, policy, owner_of(job, state.site.viewer))


def room_for(job: Job, state: State, policy: Policy) -> Room:
    """For a job that runs, and has been released from the state. It counts against its limits wherever it is."""
    if (judgement := judgement_of(job, state, policy)) is None:
        return Room("unknown", reason="what it asks for is not known")
    room = Room("no") if judgement.trials else Room("unknown", reason="its queue is not listed")
    for candidate in (judged.candidate for judged in judgement.trials):
        kept = tuple(found for found in candidate.obstacles if not (found.doubt and _is_about_limits(found.cause)))
        trial = Trial(replace(candidate, charges=(), obstacles=kept), judgement.request, state, judgement.checkers)
        words = "; ".join(candidate_reason(found, judgement).message for found in trial.refusals or trial.obstacles)
        if trial.refusals:
            room = room._replace(reason=room.reason or words)
        elif not trial.obstacles and (layout := trial.find(NOW).layout):
            return Room("yes", Start(trial, layout))
        elif (at_best := trial.relaxed.find(NOW_AT_BEST)).layout or at_best.gave_up:
            room = Room("unknown", reason=f"not checked: {words}" if words else "it depends on what is not shown")
    if room.verdict == "no" and not state.snapshot.has_all_nodes:
        return Room("unknown", reason="not all nodes could be read")
    return room


def held_by(job: Job) -> Holding:
    return Holding(job.allocations or ())


def _is_about_limits(cause: Cause) -> bool:
    return cause in (Cause.LIMIT, Cause.ACCESS)
