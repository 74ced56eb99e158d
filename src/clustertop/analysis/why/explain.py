"""`why` over a fleet: finds the jobs that a name stands for, and has each explained."""

import re
from collections.abc import Callable, Iterable, Sequence

from clustertop.analysis.hidden import can_filter
from clustertop.analysis.line import turn_in_line
from clustertop.analysis.selection import NO_FILTERS, Filters, select_jobs
from clustertop.analysis.why.answer import Explanation, Searched, WhyAnswer
from clustertop.analysis.why.explainer import Explainer
from clustertop.model import WAITING_STATES, ConfigError, Job, Report, Snapshot
from clustertop.policy import Policy

MAX_EXPLAINED = 20
"""Per cluster, of the jobs that one name matches."""


def explain(
    reports: Iterable[Report], wanted: str, policy_for: Callable[[Snapshot], Policy], filters: Filters = NO_FILTERS
) -> WhyAnswer:
    """Without a `wanted` job, it explains those that wait of the users whom the filters pick."""
    if not (wanted := wanted.strip()) and not (filters.mine or filters.users):
        raise ConfigError("name a job by its id, as `clustertop jobs` shows it, or by its name; or name a user")
    found: list[Explanation] = []
    clusters = []
    for report in reports:
        snapshot, matches = report.snapshot, []
        if snapshot and (matches := _picked(select_jobs(snapshot, filters), wanted)):
            explainer = Explainer(report.cluster, snapshot, policy_for(snapshot))
            found += map(explainer.explain, matches[:MAX_EXPLAINED])
        sure = matches or (snapshot and _would_list(snapshot, wanted, filters) and report.status != "stale")
        clusters.append(Searched.of(report, matches=len(matches) if sure else None))
    users = tuple(filters.users)
    return WhyAnswer(job=wanted, jobs=tuple(found), clusters=tuple(clusters), users=users, mine=filters.mine)


def _would_list(snapshot: Snapshot, wanted: str, filters: Filters) -> bool:
    """Whether a job that is not found does not exist. Where names are hidden, only serial numbers stay."""
    is_matchable = not (snapshot.names_hidden and wanted) or (wanted.isdecimal() and not filters.queue)
    knows_users = can_filter(snapshot, filters, of_jobs=True) and (snapshot.viewer is not None or not filters.mine)
    return snapshot.has_all_jobs and is_matchable and knows_users


def _picked(jobs: Sequence[Job], wanted: str) -> list[Job]:
    if wanted:
        return _matching(jobs, wanted)
    waiting = (job for job in jobs if job.state in WAITING_STATES)
    return sorted(waiting, key=lambda job: (job.state == "held", turn_in_line(job)))


def _matching(jobs: Sequence[Job], wanted: str) -> list[Job]:
    """By id; else by the id's short form, the name or the group, and then only those that wait, if any do."""
    task = re.fullmatch(r"([0-9]+)(?:_[0-9]+|\[[0-9]+\].*)", wanted)
    stem = task[1] if task else wanted.rpartition("/")[2]
    near = [job for job in jobs if stem in job.id or job.name == wanted or (job.group and stem in job.group)]
    starts, end = tuple(wanted + mark for mark in "._[+"), f"/{wanted}"
    tests: list[Callable[[Job], object]] = [
        lambda job: job.id == wanted,
        lambda job: job.id.endswith(end) or (wanted[0].isdigit() and job.id.startswith(starts)),
        lambda job: wanted in (job.name, job.group) or (job.group or "").endswith(end),
        # An array's waiting tasks share one record.
        lambda job: task and job.state in WAITING_STATES and job.id.startswith((f"{stem}_[", f"{stem}[]")),
    ]
    matches = next((found for test in tests if (found := list(filter(test, near)))), [])
    return [job for job in matches if job.state in WAITING_STATES] or matches
