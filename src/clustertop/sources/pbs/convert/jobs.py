"""Jobs, in what both families share: states, times, and the reasons for waiting."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import TypeVar

from clustertop.model import WAITING_STATES, Allocation, Amounts, Job, JobState, Notice, Toleration
from clustertop.model.dependency import DependsOn, JobDependency
from clustertop.model.job import Accounting, Queueing, WaitsFor
from clustertop.pbs.values import parse_duration, parse_size
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.comments import meaning_of
from clustertop.sources.pbs.convert.arrays import array_of
from clustertop.sources.pbs.convert.family import Family, Problems, Request
from clustertop.sources.pbs.convert.states import JOB_STATES, ending_of, exit_code_of
from clustertop.sources.pbs.wire.values import (
    DEFAULT_PROJECT,
    PAST_COMMENTS,
    RESERVATION_QUEUE,
    VERDICTS,
    count_of,
    time_of,
)
from clustertop.text import some_of

T = TypeVar("T")

_HOLDS = {
    "u": Notice("user_hold", "held by its owner; qrls releases it"),
    "o": Notice("operator_hold", "held by an operator"),
    "s": Notice("system_hold", "held by the system"),
    "p": Notice("password_hold", "held for a wrong password"),
    "l": Notice("array_limit", "its array already runs as many tasks as it may"),
    "a": Notice("array_hold", "its array is held"),
}
_HELD_FOR: dict[str, WaitsFor] = {
    "start_time": "start_time",
    "dependency": "dependency",
    "array_limit": "array_throttle",
}
_DEPENDS_ON: dict[str, DependsOn] = {"after": "start", "afterany": "end", "afterok": "success", "afternotok": "failure"}
_UNKNOWN = Request()


def convert_jobs(
    records: Sequence[wire.Job], counts: Mapping[str, int], family: Family, problems: Problems
) -> list[Job]:
    """Runs once for each of 200,000 jobs, so what they have in common is worked out once."""
    time, limit_of, priority_of = cache(time_of), cache(_lenient(parse_duration)), cache(_lenient(int))
    user_of, queue_of = cache(_user), cache(_queue)
    accounting_of = cache(_accounting)
    jobs = []
    for job in records:
        if (state := JOB_STATES.get(job.state)) is None:
            problems.add("bad job", job.id)
            continue
        request = _UNKNOWN
        allocations: tuple[Allocation, ...] | None = ()
        try:
            if not job.brief:
                request = family.request(job)
        except ValueError:
            problems.add("bad job", job.id)
        if state == "running":
            try:
                allocations = family.allocations(job, request)
            except ValueError:
                problems.add("bad job", job.id)
                allocations = None
        waits, array = state in WAITING_STATES, array_of(job.id)
        queues, tolerations = queue_of(job.queue)
        reason = None if state == "running" else _reason(job, state)
        jobs.append(
            Job(
                id=job.id,
                name=job.name or None,
                user=user_of(job.owner),
                account=job.account or None,
                group=array,
                group_kind=array and "array",
                queues=queues,
                state=state,
                native_state=job.state,
                reason=reason,
                waits_for=_waits_for(job.state, reason) if waits else None,
                accounting=accounting_of(job.group or job.group_list, job.project, _earlier_runs(job, waits=waits)),
                queueing=_queueing(job.depend) if waits and job.depend else None,
                labels=request.labels if waits else _UNKNOWN.labels,
                priority=priority_of(job.priority),
                count=counts.get(job.id, 1),
                requested=request.amounts,
                used=_used(job) if state == "running" else None,
                chunks=request.chunks,
                constraints=request.constraints,
                tolerations=tolerations,
                allocations=allocations,
                submitted_at=time(job.ctime),
                started_at=None if waits else time(job.stime or job.start_time),
                expected_start_at=time(job.estimated_start or (job.state == "W" and job.not_before) or "")
                if waits
                else None,
                ended_at=time(job.obittime or job.comp_time) if state == "finished" else None,
                ending=ending_of(job) if state == "finished" else None,
                exit_code=exit_code_of(job) if state == "finished" else None,
                time_limit_seconds=limit_of(job.walltime),
            )
        )
    return jobs


def _lenient(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    def read(text: str) -> T | None:
        try:
            return parse(text) if len(text) < 19 else None
        except ValueError:
            return None

    return read


@lru_cache(maxsize=1024)
def _queueing(depend: str) -> Queueing | None:
    """From `afterok:2.head@head:3.head@head,beforeok:9.head@head`. A `before` says what waits for this job."""
    found = []
    for kind, *ids in (part.split(":") for part in depend.split(",") if part and not part.startswith("before")):
        if kind.startswith("after"):
            # Torque's afterokarray can ask for only some of the tasks, so it counts as another kind.
            on = _DEPENDS_ON.get(kind, "other")
            found += [JobDependency(job_id=job_id.partition("@")[0], on=on) for job_id in ids]
        else:
            found.append(JobDependency(on="other"))
    return Queueing(depends_on=tuple(found)) if found else None


def _user(owner: str) -> str | None:
    return (owner.rpartition("@")[0] or owner) or None


def _accounting(groups: str, project: str, run: int) -> Accounting | None:
    """`groups` is a name, or a `group_list` such as `physics@head,users`."""
    group = groups.partition(",")[0].partition("@")[0] or None
    own_project = None if project in ("", DEFAULT_PROJECT) else project
    return Accounting(group=group, project=own_project, run=run) if group or own_project or run else None


def _earlier_runs(job: wire.Job, *, waits: bool) -> int:
    """A job that is run again keeps its submit time, and the server counts its starts."""
    starts = job.run_count or job.start_count
    if not starts or "[]" in job.id:
        return 0
    return max(0, (count_of(starts) or 0) - (0 if waits else 1))


def _queue(name: str) -> tuple[tuple[str, ...], tuple[Toleration, ...]]:
    """A job in a reservation's queue may use what is reserved."""
    reserved = (Toleration(key=name), Toleration(key="resv-exclusive")) if RESERVATION_QUEUE.fullmatch(name) else ()
    return (name,) if name else (), reserved


def _used(job: wire.Job) -> Amounts | None:
    used = {}
    if job.cpupercent.isdecimal() and len(job.cpupercent) < 12:
        used["cpu"] = int(job.cpupercent) * 10
    if (kib := job.mem_used.removesuffix("kb")) != job.mem_used and kib.isdecimal() and len(kib) < 16:
        used["memory"] = int(kib) * 1024
    elif job.mem_used and (memory := _lenient(parse_size)(job.mem_used)) is not None:
        used["memory"] = memory
    return used or None


def _waits_for(native_state: str, reason: Notice | None) -> WaitsFor | None:
    if JOB_STATES[native_state] == "held":
        return _HELD_FOR.get(reason.code if reason else "", "hold")
    meaning = meaning_of(reason.message) if reason else None
    return meaning.waits_for if meaning else None


def _reason(job: wire.Job, state: JobState) -> Notice | None:
    if state == "finished":
        status = job.exit_code or job.exit_status
        return Notice("exit_status", f"exit status {status}") if status not in ("", "0") else None
    if job.state == "W":
        return Notice("start_time", "the start time that it asked for has not come yet")
    if job.state == "H":
        return _hold(job.holds, job.depend, job.comment)
    return _comment(job.comment) if job.comment else None


@lru_cache(maxsize=1024)
def _hold(holds: str, depend: str, comment: str) -> Notice | None:
    """A dependency shows as a system hold. A user's hold is named first, since it outlasts the dependency."""
    if "u" not in holds and "o" not in holds:
        needs = [part.split(":") for part in depend.split(",") if part and not part.startswith("before")]
        if needs:
            said = "; ".join(f"{kind} {some_of([job_id.partition('@')[0] for job_id in ids])}" for kind, *ids in needs)
            return Notice("dependency", f"waits for other jobs: {said}")
        if "s" in holds and (notice := _comment(comment)):
            return Notice("system_hold", notice.message)
    return next((notice for letter, notice in _HOLDS.items() if letter in holds), None)


@lru_cache(maxsize=1024)
def _comment(text: str) -> Notice | None:
    if not text or text.startswith(PAST_COMMENTS):
        return None
    verdict = text.partition(":")[0]
    return Notice(verdict if verdict in VERDICTS else "comment", text)
