"""The questions `fit` and `why`. They need each scheduler's policy, which the analysis may not fetch for itself."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from clustertop.analysis.fit.answer import FitAnswer
from clustertop.analysis.fit.parse import FIELDS, parse_request
from clustertop.analysis.fit.search import search
from clustertop.analysis.selection import Filters
from clustertop.analysis.why.answer import WhyAnswer
from clustertop.analysis.why.explain import explain
from clustertop.answers.declarations import Context, Question
from clustertop.answers.fit import fit_lines
from clustertop.answers.forecast_past import stored_runs
from clustertop.answers.parameters import AS, MINE, QUEUE, USER, VIEWER, Parameter
from clustertop.answers.why import why_lines
from clustertop.model import Report
from clustertop.model.keys import WHOLE_DEVICES
from clustertop.model.limit import EVERYBODYS_LIMITS
from clustertop.model.request import Request
from clustertop.model.units import now
from clustertop.sources.policies import policy_for


def fit(reports: Iterable[Report], request: Request) -> FitAnswer:
    """Where the request can start now, best first and with the lines to paste; else the nearest misses.

    It judges the reports that `collect` gave, and contacts nothing.
    """
    answer = search(reports, request, policy_for)
    return replace(answer, clusters=tuple(cluster.as_of(now()) for cluster in answer.clusters))


def why(reports: Iterable[Report], job: str, queue: str | None = None) -> WhyAnswer:
    """`job` is an id, a name or a workload. With a `queue`, only its jobs are searched."""
    return _why(list(reports), job, Filters(queue=queue), is_served=False)


def _why(reports: Sequence[Report], job: str, filters: Filters, *, is_served: bool) -> WhyAnswer:
    answer = explain(reports, job, policy_for, filters)
    clusters = []
    for report, cluster in zip(reports, answer.clusters, strict=True):
        # A hub answers from its last read, so it cannot rule out a job that was submitted a moment ago.
        may_be_newer = (is_served or bool(report.via)) and cluster.matches == 0
        searched = replace(cluster, matches=None, job_may_be_newer=True) if may_be_newer else cluster
        clusters.append(searched.as_of(now()))
    return replace(answer, clusters=tuple(clusters))


_NEEDS_HELP = {
    **{kind: f"{kind.upper()}s on each node." for kind in WHOLE_DEVICES},
    "gpu": "GPUs on each node: of any model, of this one, or of the first of these that has room.",
    "cpu": "CPUs on each node, such as 16 or 0.5.",
    "mem": "Memory on each node, such as 256G.",
    "gpu_mem": "The least nominal memory of each GPU.",
    "resource": "Any other resource on each node. Repeatable.",
    "nodes": "How many nodes.  [default: 1]",
    "time": "How long it runs, such as 8h.",
    "queue": "Only these queues or namespaces.",
    "qos": "The Slurm QOS that it is submitted with.",
    "account": "The account that it is charged to.",
    "local_queue": "The Kueue LocalQueue that it is submitted to.",
    "label": "Only nodes with these labels. Repeatable.",
    "tolerate": "Use nodes with this taint or reservation; * is any. Repeatable.",
}
_REPEATABLE_NEEDS = "resource", "queue", "label", "tolerate"
_PLACING_NEEDS = "queue", "qos", "account", "local_queue", "label", "tolerate"


def _need(name: str, form: str) -> Parameter:
    """Its value stays text, because `parse_request` reads the needs together."""
    flags = ("-l", "--label") if name == "label" else (f"--{name.replace('_', '-')}",)
    heading = "Where it may run" if name in _PLACING_NEEDS else "What the job needs"
    need = Parameter(name, _NEEDS_HELP[name], flags, form, parse=tuple, many=name in _REPEATABLE_NEEDS, heading=heading)
    if name not in WHOLE_DEVICES:
        return need
    both = f"resource={name}/MODEL=2,{name}/OTHER=2"
    return need._replace(
        if_repeated=f"for either model, write {name}=MODEL,OTHER:2; for both on one node, write {both}"
    )


NO_PREEMPT = Parameter("no_preempt", "Leave out places where it would preempt jobs.", ("--no-preempt",), switch=True)
COPIES = Parameter("copies", "A sweep: where can this many independent copies start?", ("--copies",), "N", parse=tuple)


def request_in(context: Context) -> Request:
    """The request that `fit`'s parameters describe. They override the job file's."""
    request = parse_request({name: context.parameters.get(name) for name in (*FIELDS, COPIES.name)}, context.request)
    return replace(request, may_preempt=False) if context.value(NO_PREEMPT) else request


def with_forecast(answer: FitAnswer, context: Context) -> FitAnswer:
    """Only the no to a single job gets one."""
    if answer.verdict != "no" or (answer.request.copies or 1) > 1:
        return answer
    later = {cluster.cluster for cluster in answer.clusters if cluster.could_ever_fit is not False}
    if not (pasts := stored_runs(context, lambda report: report.cluster in later)):
        return answer
    from clustertop.answers.forecasts import fit_with_forecasts

    return fit_with_forecasts(answer, context.reports, pasts)


FIT = Question(
    name="fit",
    title="Fit",
    help="Where can this start now? Amounts are per node, and all nodes come from one cluster and queue.",
    examples=(
        "fit --gpu a100:4 --cpu 32 --mem 256G --time 8h",
        "fit --gpu 8 --nodes 2 --gpu-mem 80G",
        "fit --gpu a100,h100:2 --copies 20",
        "fit -f pod.yaml",
        "fit -f job.sbatch --wait",
    ),
    parameters=[*(_need(name, form) for name, form in FIELDS.items()), COPIES, NO_PREEMPT, *VIEWER],
    needs_limits=lambda context: context.viewers_limits,
    answer_type=FitAnswer,
    answer=lambda context: with_forecast(fit(context.reports, request_in(context)), context),
    layout=fit_lines,
    verdict=lambda answer: answer.verdict,
    exit_help="0 yes, 1 no, 3 cannot tell.",
    takes_job_file=True,
)

JOB = Parameter("job", "A job's id or name.")


def _found(answer: WhyAnswer) -> Literal["yes", "no", "unknown"]:
    """A cluster that is down may have a job of that name too, so the answer is then in doubt even if one was found."""
    if any(cluster.status == "down" for cluster in answer.clusters):
        return "unknown"
    if answer.jobs:
        return "yes"
    return "unknown" if any(cluster.matches is None for cluster in answer.clusters) else "no"


def _why_with_forecasts(context: Context) -> WhyAnswer:
    answer = _why(context.reports, context.value(JOB) or "", context.filters, is_served=context.is_served)
    waiting = {job.cluster for job in answer.jobs if job.state == "pending" and not job.never}
    if not (pasts := stored_runs(context, lambda report: report.cluster in waiting)):
        return answer
    from clustertop.answers.forecasts import why_with_forecasts

    return why_with_forecasts(answer, context.reports, pasts)


WHY = Question(
    name="why",
    title="Why",
    help="Why is this job waiting? JOB is an id, or the name of a job or of its workload.",
    examples=("why 48213", "why --mine", "why ml/train-0", "why train-0 -n ml --cluster prod"),
    parameters=(
        JOB,
        MINE._replace(help="Your jobs. Without JOB, all those that wait."),
        USER._replace(help="These users' jobs. Without JOB, all those that wait."),
        QUEUE,
        *VIEWER,
    ),
    # Whose job it is shows only once it has been read.
    needs_limits=lambda context: (
        context.viewers_limits if context.value(AS) or context.filters.mine else EVERYBODYS_LIMITS
    ),
    needs_finished_jobs=lambda context: True,
    answer_type=WhyAnswer,
    answer=_why_with_forecasts,
    layout=why_lines,
    verdict=_found,
    exit_help="0 found, 1 no such job, 3 cannot tell, as when a cluster is down or a hub may not have the job yet.",
)
