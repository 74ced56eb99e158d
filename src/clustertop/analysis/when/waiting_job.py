"""The rows for a job that has been submitted. Whether it can ever start is `why`'s own verdict."""

from msgspec.structs import replace

from clustertop.analysis.when.answer import Wait
from clustertop.analysis.when.timing import Timing
from clustertop.analysis.why.answer import Explanation
from clustertop.model import WAITING_STATES, Job


def waits_of_job(job: Job, told: Explanation, timing: Timing, *, is_stale: bool) -> list[Wait]:
    wait = Wait(cluster=told.cluster, queue=next(iter(job.queues), None), id=job.id, outlook="unknown")
    if is_stale:
        return [replace(wait, reason="the cluster does not answer now")]
    if job.state not in WAITING_STATES:
        reason = "it has ended" if job.state == "finished" else "it has started already"
        return [replace(wait, outlook="started", reason=reason)]
    if told.never:
        return [replace(wait, outlook="never", reason=told.never)]
    if job.state == "held":
        wait = replace(wait, planned_start_at=told.planned_start_at, expected_start_at=told.expected_start_at)
        return [replace(wait, outlook="held", reason=_as_clause(told.explanation))]
    since = job.eligible_since
    waited = max(0, int((timing.snapshot.observed_at - since).total_seconds())) if since else 0
    wait = replace(wait, outlook="later", waited_seconds=waited, expected_start_at=job.expected_start_at)
    planned = timing.plan.of_job(job)
    if planned.outcome == "now":
        if job.is_demand and not planned.doubts:
            return [timing.at_once(replace(wait, queue=planned.queue or wait.queue))]
        # The scheduler sees something in the way that the plan does not.
        return [replace(wait, outlook="unknown", doubts=planned.doubts, reason=_as_clause(told.explanation))]
    waits = [
        timing.timed(replace(wait, queue=queue), job, lambda plan: plan.of_job(job)) for queue in job.queues or [None]
    ]
    # A job that waits in several queues starts in one of them, and the plan has picked it.
    return [
        own
        if planned.queue in (None, own.queue)
        else replace(own, planned_start_at=None, reason="it is planned in another queue")
        for own in waits
    ]


def _as_clause(sentence: str) -> str:
    first, space, rest = sentence.rstrip(".").partition(" ")
    return (first.lower() if first.istitle() else first) + space + rest
