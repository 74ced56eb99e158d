"""The order in which Slurm tries jobs, and how its backfill books nodes for them."""

import re

from clustertop.model import Job, Viewer
from clustertop.model.job import Queueing
from clustertop.model.request import Request
from clustertop.model.site_rules import Ordering
from clustertop.policy import Candidate, Site
from clustertop.policy.scheduling import Calendar, Dependency, Scheduling, Turn
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.enrolment import Enrolment
from clustertop.sources.slurm.policy.job_size import JobSize
from clustertop.sources.slurm.policy.jobs_ahead import Rank

_USUAL_ORDERING = Ordering()
_USUAL_DEPTH = 500
_ARRAY_TASKS = 20
"""The default of bf_max_job_array_resv."""
_FIRST_BATCH_SECONDS = 30
_RUNNING_BUDGETS = frozenset({"GrpTRESRunMins", "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"})
_PLANNABLE = "start", "end", "success", "matching_task"
_THROTTLE = re.compile(r"%([0-9]{1,9})\]$")


def scheduling(site: Site) -> Scheduling:
    """Where the config was not read, Slurm's defaults are assumed."""
    ordering = Directory.of(site).rules.ordering or _USUAL_ORDERING
    if not ordering.backfills:
        return Scheduling(keeps_room_for=None, running_budgets=_RUNNING_BUDGETS)
    calendar = Calendar(
        step_seconds=ordering.backfill_step_seconds,
        window_seconds=ordering.backfill_window_seconds,
        array_tasks=_ARRAY_TASKS,
        first_batch_seconds=_FIRST_BATCH_SECONDS,
    )
    depth = ordering.backfill_depth or _USUAL_DEPTH
    return Scheduling(depth=depth, keeps_room_for=None, calendar=calendar, running_budgets=_RUNNING_BUDGETS)


def turn_of(job: Job, site: Site, usual: Turn) -> Turn:
    turn = _in_line(site, job.queues, job.priority or 0, in_reservation="reservation" in job.labels)
    if job.group_kind == "hetjob":
        return turn._replace(unplannable="the components of a heterogeneous job must start together")
    if job.group_kind == "array" and (throttle := _THROTTLE.search(job.id)):
        turn = turn._replace(tasks_at_once=int(throttle[1]) or None)
        if job.waits_for == "array_throttle":
            return turn
    if job.waits_for == "dependency" and job.reason and job.reason.code == "Dependency":
        return _with_dependencies(turn, job.queueing or Queueing())
    return turn._replace(not_before=usual.not_before, unplannable=usual.unplannable) if job.state == "held" else turn


def turn_of_new(request: Request, candidate: Candidate, site: Site, viewer: Viewer) -> Turn:
    """A priority that is known only within a range is taken at its lowest."""
    directory = Directory.of(site)
    enrolment = Enrolment(directory, request, candidate.queue, viewer)
    rank = Rank(directory, request, enrolment, JobSize(candidate, request, directory), candidate.queue_name)
    queues = (candidate.queue_name,) if candidate.queue_name else ()
    return _in_line(site, queues, rank.priority[0], in_reservation=candidate.reservation is not None)


def _in_line(site: Site, queues: tuple[str, ...], priority: float, *, in_reservation: bool) -> Turn:
    directory = Directory.of(site)
    tier = max([directory.rules_of(name).tier or 0 for name in queues] or [0])
    backfills = (directory.rules.ordering or _USUAL_ORDERING).backfills
    return Turn((not in_reservation, -tier, -priority), None if backfills else ",".join(queues))


def _with_dependencies(turn: Turn, queueing: Queueing) -> Turn:
    """Every job is taken to end well."""
    dependencies = tuple(
        Dependency(wanted.job_id, "start" if wanted.on == "start" else "end", wanted.delay_seconds)
        for wanted in queueing.depends_on
        if wanted.job_id and wanted.on in _PLANNABLE and not wanted.has_failed
    )
    if not dependencies or len(dependencies) < len(queueing.depends_on):
        return turn._replace(unplannable="it depends on something other than the start or the good end of a job")
    return turn._replace(dependencies=dependencies, needs_one_dependency=queueing.needs_one_dependency)
