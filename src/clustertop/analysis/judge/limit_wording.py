"""A limit that is in a job's way, in words."""

from clustertop.analysis.judge.phrases import amount_text, duration_text
from clustertop.model import Limit
from clustertop.model.keys import BYTES
from clustertop.model.limit import JOBS, NODES, SUBMITTED_JOBS, TIME, WITHIN_ONE_JOB
from clustertop.policy import Obstacle
from clustertop.text import counted

_SCOPES = {
    "qos": "the QOS",
    "account": "the account",
    "user": "the user",
    "reservation": "the reservation",
    "local_queue": "the LocalQueue",
    "cluster_queue": "the ClusterQueue",
    "cohort": "the cohort",
    "volcano_queue": "the Volcano queue",
    "rule": "the rule",
    "parallel_environment": "the parallel environment",
}
_COUNTS = {JOBS: "running job", SUBMITTED_JOBS: "submitted job", NODES: "node"}


def owner_text(limit: Limit, queue_word: str) -> str:
    if limit.scope == "server":
        return "the server"
    return f"{_SCOPES.get(limit.scope, queue_word)} {limit.owner}"


def figure_text(limit: Limit, amount: int) -> str:
    if limit.resource == TIME:
        return duration_text(amount)
    if limit.counts == "seconds":
        return f"{_amount_text(limit.resource, amount // 60)} for a minute"
    return _amount_text(limit.resource, amount)


def _amount_text(resource: str, amount: int) -> str:
    return counted(amount, _COUNTS[resource]) if resource in _COUNTS else amount_text(resource, amount)


def limit_text(obstacle: Obstacle, limit: Limit, queue_word: str, reader: str | None = None) -> str:
    """What the user `reader` holds is told as "you hold"."""
    owner = owner_text(limit, queue_word)
    if obstacle.have is None:
        return f"how much {limit.resource} is left in the quota of {owner}"
    have, wanted = figure_text(limit, obstacle.have), figure_text(limit, obstacle.wanted or 0)
    if limit.kind == "minimum":
        return f"{owner}: a job needs at least {have}"
    if limit.resource == TIME:
        return f"{owner} allows {have}, not {wanted}"
    if limit.per == "job" and limit.resource == NODES:
        return f"{owner} allows a job {have}, not {obstacle.wanted}"
    if limit.per in WITHIN_ONE_JOB:
        return f"{owner} allows a job {have} at most" + ("" if limit.per == "job" else f" for each {limit.per}")
    if limit.per == "all":
        quota = f"the quota of {owner}" + (" on pods' limits" if limit.counts == "limits" else "")
        if limit.scope in ("cluster_queue", "cohort") and limit.variant:
            quota += f" for the flavor {limit.variant}"
        return f"{quota} is {have} in all" if obstacle.lasting else f"{quota} has {have} left"
    allows = f"{owner} allows each {limit.per}"
    if obstacle.lasting or limit.bound is None:
        return f"{allows} {have}, and {asking_text(obstacle, limit)}"
    held = _bare_figure(limit, max(limit.bound - obstacle.have, limit.used or 0))
    is_reader = limit.per == "user" and reader and limit.subject == reader
    holds = "you hold" if is_reader else f"{limit.subject or f'the {limit.per}'} holds"
    return f"{holds} {held} of the {figure_text(limit, limit.bound)} that {allows}, and {asking_text(obstacle, limit)}"


def asking_text(obstacle: Obstacle, limit: Limit) -> str:
    if limit.resource in (JOBS, SUBMITTED_JOBS) and obstacle.wanted == 1:
        return "this would be one more"
    return f"this job asks for {_bare_figure(limit, obstacle.wanted or 0)}"


def _bare_figure(limit: Limit, amount: int) -> str:
    """Leaves out the noun of a plain count, for a sentence that has already named it."""
    is_plain_count = limit.resource not in (TIME, "cpu", *BYTES) and limit.counts != "seconds"
    return str(amount) if is_plain_count else figure_text(limit, amount)
