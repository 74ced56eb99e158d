"""The question `when`."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from clustertop.analysis.fit.parse import FIELDS
from clustertop.analysis.selection import Filters
from clustertop.analysis.when.answer import WhenAnswer
from clustertop.analysis.when.search import WhenSearch
from clustertop.answers.declarations import Context, Question
from clustertop.answers.forecast_past import wanted_past
from clustertop.answers.parameters import VIEWER
from clustertop.answers.questions import FIT, JOB, NO_PREEMPT, WHY, request_in
from clustertop.answers.when_text import when_lines
from clustertop.model import ConfigError, Report
from clustertop.model.limit import EVERYBODYS_LIMITS
from clustertop.model.past import ClusterPast
from clustertop.model.request import Request
from clustertop.model.units import now
from clustertop.sources.policies import policy_for

WAITING_JOB = JOB._replace(help="A waiting job's id or name. Without it, the answer is for a new job.", required=False)


def answer_when(
    reports: Sequence[Report],
    asked: Request | str,
    pasts: Iterable[ClusterPast],
    *,
    queue: str | None = None,
    is_served: bool = False,
) -> WhenAnswer:
    """`asked` is a new job, or the id or name of one that waits. Only jobs in `queue` are then searched."""
    search = WhenSearch(reports, pasts, policy_for)
    if isinstance(asked, str):
        context = Context(reports, Filters(queue=queue), parameters={JOB.name: asked}, is_served=is_served)
        answer = search.of_job(WHY.answer(context))
    else:
        answer = search.of_request(asked)
    return replace(answer, clusters=tuple(cluster.as_of(now()) for cluster in answer.clusters))


def asked_in(context: Context) -> Request | str:
    needs = [name for name in FIELDS if context.parameters.get(name) and name != "queue"]
    if (job := context.value(WAITING_JOB)) is None:
        if not (needs or context.request):
            raise ConfigError("name a job that waits, or say what a new one needs, as in --gpu 2 --time 4h")
        return request_in(context)
    if needs or context.request or context.value(NO_PREEMPT):
        raise ConfigError("a job that waits has its own request; name the job, or describe a new one, but not both")
    return str(job)


def when_in(context: Context) -> WhenAnswer:
    queue = next(iter(context.parameters.get("queue") or ()), None)
    asked = asked_in(context)
    return answer_when(context.reports, asked, context.past, queue=queue, is_served=context.is_served)


def _verdict(answer: WhenAnswer) -> Literal["yes", "no", "unknown"]:
    if any(row.outlook == "started" or row.planned_start_at for row in answer.rows):
        return "yes"
    if any(row.outlook == "later" and row.likely_wait_seconds is not None for row in answer.rows):
        return "yes"
    return "no" if all(row.outlook == "never" for row in answer.rows) else "unknown"


WHEN = Question(
    name="when",
    title="When",
    help="When will it start, and where soonest? Name a job that waits, or describe a new one as for fit.\n\n"
    "The plan needs no history. The forecast learns from the history, or else from the scheduler's accounting.",
    examples=("when 48213", "when --gpu a100:4 --time 8h", "when -f job.sbatch", "when --backtest"),
    parameters=[WAITING_JOB, *(need for need in FIT.parameters if need.name in FIELDS), NO_PREEMPT, *VIEWER],
    # The jobs ahead start only within their own owners' limits.
    needs_limits=lambda context: EVERYBODYS_LIMITS,
    needs_finished_jobs=lambda context: context.value(WAITING_JOB) is not None,
    needs_past=lambda context: wanted_past(context.now),
    answer_type=WhenAnswer,
    answer=when_in,
    layout=when_lines,
    verdict=_verdict,
    exit_help="0 a time can be told, 1 never or no such job, 3 no time can be told.",
    takes_job_file=True,
)
