"""The three tables as one answer, for the command, the API and the MCP tool."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from clustertop.analysis.limits import LimitRow
from clustertop.analysis.status import ClusterStatus, WithoutTruth
from clustertop.answers.declarations import Context, Question, Table, Verdict
from clustertop.answers.me.jobs import MY_JOBS, MyJob, waiting_text
from clustertop.answers.me.limits import MY_LIMITS
from clustertop.answers.me.starts import MY_STARTS, Start
from clustertop.answers.me.viewer import PARAMETERS, left_out
from clustertop.model import WAITING_STATES
from clustertop.render.data import cluster_statuses
from clustertop.render.text import Look, table_lines, wrapped_table_lines
from clustertop.text import some_of

PARTS: tuple[Table[Any], ...] = MY_JOBS, MY_STARTS, MY_LIMITS
"""Each one's name is the key of its rows in the answer."""
_WAITING_SHOWN, _ROWS_SHOWN = 5, 12


class MeAnswer(WithoutTruth, frozen=True, kw_only=True):
    jobs: Sequence[MyJob]
    """Those that wait come first."""
    starts: Sequence[Start]
    """Whether a small job could start now, for each model of each cluster."""
    limits: Sequence[LimitRow]
    """The rows of `limits`."""
    left_out: Sequence[str]
    """The clusters on which it is not known who asks."""
    incomplete: Mapping[str, Sequence[str]]
    """For each of `jobs`, `starts` and `limits`, the clusters whose rows may be missing."""
    notes: Sequence[str]
    """What must be said beside the rows."""
    clusters: Sequence[ClusterStatus]
    """How reading each cluster went."""


def answer_of(parts: Sequence[Table[Any]], context: Context) -> MeAnswer:
    """A front end that shows a part in its own way leaves it out here."""
    rows = {part.name: part.rows(context) if part in parts else [] for part in PARTS}
    notes = (note for part in parts for note in (*part.warnings(context), *part.footnotes(context, rows[part.name])))
    return MeAnswer(
        **rows,
        left_out=list(left_out(context)),
        incomplete={part.name: part.incomplete(context) for part in parts},
        notes=list(dict.fromkeys(notes)),
        clusters=cluster_statuses(context.reports, context.now),
    )


def _unseen(answer: MeAnswer) -> set[str]:
    return {*answer.left_out, *(cluster.cluster for cluster in answer.clusters if cluster.status == "down")}


def _verdict(answer: MeAnswer) -> Verdict:
    is_any_down = any(cluster.status == "down" for cluster in answer.clusters)
    return "unknown" if is_any_down or len(answer.left_out) == len(answer.clusters) else "yes"


def lines_of(parts: Sequence[Table[Any]], answer: MeAnswer, look: Look) -> list[str]:
    lines: list[str] = []
    for part in parts if len(_unseen(answer)) < len(answer.clusters) else ():
        lines += *look.wrap(part.title, "strong"), *_part_lines(part, answer, look), ""
    lines += [line for note in answer.notes for line in look.wrap(note, "warn")]
    return lines[:-1] if lines and not answer.notes else lines


def _part_lines(part: Table[Any], answer: MeAnswer, look: Look) -> Iterator[str]:
    rows, incomplete = getattr(answer, part.name), answer.incomplete[part.name]
    if not rows and not incomplete:
        yield from look.wrap(part.when_empty or "")
    waiting = [row for row in rows if part is MY_JOBS and row.state in WAITING_STATES]
    # A reason is a sentence or two, which a column would cut.
    for job in waiting if look.wide else waiting[:_WAITING_SHOWN]:
        name = f" ({job.name})" if job.name and not job.id.endswith(job.name) else ""
        text = f"{job.id}{name} is {job.state} on {job.cluster}. {waiting_text(job)}"
        yield from look.wrap(text, "bad" if job.never else None)
    if not look.wide:
        yield from _more(len(waiting) - _WAITING_SHOWN, "more waiting", look)
    if listed := rows[len(waiting) :]:
        shown = listed if look.wide else listed[:_ROWS_SHOWN]
        yield from (table_lines if part is MY_LIMITS else wrapped_table_lines)(part.columns, shown, look)
        yield from _more(len(listed) - len(shown), "more", look)
    if not rows and incomplete:
        yield from look.wrap(f"None were found, but there may be some on {some_of(incomplete)}.", "warn")
    elif partly_read := [cluster for cluster in incomplete if cluster not in answer.left_out]:
        yield from look.wrap(f"There may be more on {some_of(partly_read)}.", "warn")


def _more(count: int, words: str, look: Look) -> Iterator[str]:
    if count > 0:
        yield look.paint(f"and {count:,} {words} ({look.widen_with} lists all)", "dim")


ME = Question(
    name="me",
    title="Me",
    help="Your jobs, with why they wait and when they start; where a small job could start now; and your limits.\n\n"
    "On Kubernetes, your jobs are those in your namespace. `why` says more of a job, and `fit` judges a larger one.",
    examples=("me", "me -n vision           in this namespace, on Kubernetes", "me --as amara          another user"),
    parameters=PARAMETERS,
    needs_limits=lambda context: context.viewers_limits,
    needs_finished_jobs=lambda context: True,  # A job may wait for one that has ended.
    answer_type=MeAnswer,
    answer=partial(answer_of, PARTS),
    layout=partial(lines_of, PARTS),
    verdict=_verdict,
    exit_help="0 fine, 3 a cluster is down, or it is not known who you are on any.",
)
