"""`why`'s answer for people."""

from collections.abc import Iterable, Iterator

from clustertop.analysis.plan.wording import once_ended
from clustertop.analysis.why.answer import Explanation, WhyAnswer
from clustertop.answers.fit import alternative_lines
from clustertop.answers.why_others import dependency_lines, holder_lines
from clustertop.render import cells
from clustertop.render.table import Column
from clustertop.render.text import Look, wrapped_table_lines
from clustertop.text import counted, one_line, some_of

_LABEL_WIDTH = 13

MATCH_COLUMNS: list[Column[Explanation]] = [
    Column("cluster", "CLUSTER", lambda row: row.cluster),
    Column("id", "JOB", lambda row: row.id),
    Column("state", "STATE", lambda row: cells.state(row.state)),
    Column("reason", "REASON", lambda row: row.reason.code if row.reason else cells.NONE, drop_order=1),
    Column(
        "explanation",
        "WHY",
        lambda row: f"It can never start: {row.never}." if row.never else row.explanation,
        shrink_to=36,
    ),
]


def why_lines(answer: WhyAnswer, look: Look) -> list[str]:
    """Explains a single job in full. Several jobs are only listed, unless the look is wide."""
    if not answer.jobs:
        return look.wrap(_not_found(answer))
    matches = sum(cluster.matches or 0 for cluster in answer.clusters)
    rest = [f"and {matches - len(answer.jobs):,} more"] if matches > len(answer.jobs) else []
    if len(answer.jobs) == 1 or look.wide:
        return [line for job in answer.jobs for line in ("", *_one_job(job, answer, look))][1:] + rest
    several = len({job.cluster for job in answer.jobs}) > 1
    advice = "Pick one with --cluster NAME" if several else "Pick one by its id"
    jobs = counted(matches, "job")
    return [
        *look.wrap(f"{answer.job} matches {jobs}:" if answer.job else f"{jobs}{_whose(answer)} wait:", "strong"),
        *wrapped_table_lines(MATCH_COLUMNS, answer.jobs, look),
        *rest,
        *look.wrap(f"{advice}, or explain each with {look.widen_with}.", "dim"),
    ]


def _whose(answer: WhyAnswer) -> str:
    return f" of {some_of(answer.users)}" if answer.users else " of yours" if answer.mine else ""


def _not_found(answer: WhyAnswer) -> str:
    unsure = [cluster for cluster in answer.clusters if cluster.matches is None]
    unread = [cluster.cluster for cluster in unsure if not cluster.job_may_be_newer]
    relayed = [cluster for cluster in unsure if cluster.job_may_be_newer]
    doubt = f", but the jobs of {some_of(unread)} could not all be read" if unread else ""
    whose = _whose(answer)
    if not answer.job:
        missing = f"No waiting job{whose} was found"
        doubt = f", but {some_of(unread)} may have some, as its jobs or their users are not all known" if unread else ""
    else:
        missing = f"{answer.job}{whose} was not found" if relayed else f"No job{whose} is called {answer.job}"
    if not relayed:
        return f"{missing}{doubt}; `clustertop jobs` lists {'them' if answer.job else 'every job'}."
    read_at = cells.moment(min(cluster.observed_at for cluster in relayed if cluster.observed_at))
    return (
        f"{missing}{doubt}. The figures of {some_of([cluster.cluster for cluster in relayed])} come "
        f"through a hub, from {read_at}, and may be older than the job; if you have just submitted it, ask again."
    )


def _one_job(job: Explanation, answer: WhyAnswer, look: Look) -> Iterator[str]:
    name = f" ({job.name})" if job.name and not job.id.endswith(job.name) else ""
    queue = f" in {','.join(job.queues)}" if job.queues else ""
    waited = "" if job.waited_seconds is None else f", submitted {cells.duration(job.waited_seconds)} ago"
    yield from look.wrap(f"{job.id}{name} is {job.state}{queue} on {job.cluster}{waited}.", "strong")
    for sentence in explanation_sentences(job, answer):
        yield from look.wrap(*sentence)
    facts = list(explanation_facts(job, answer))
    if facts:
        yield ""
    for label, text in facts:
        yield from look.wrap((label and f"{label}:").ljust(_LABEL_WIDTH) + text, indent=" " * _LABEL_WIDTH)
    yield from alternative_lines(job.alternatives, look, "If you submit it again, it", names_clusters=False)


def explanation_sentences(job: Explanation, answer: WhyAnswer) -> Iterator[cells.Toned]:
    word = job.reason.code if job.reason else job.native_state
    yield cells.Toned(job.explanation + (f" [{word}]" if word else ""), None)
    if any(cluster.cluster == job.cluster and cluster.status == "stale" for cluster in answer.clusters):
        yield cells.Toned("The cluster does not answer now, so this is from its last good read.", "warn")
    if job.never:
        yield cells.Toned(f"It can never start as written: {job.never}.", "bad")
    for rule in job.rules:
        yield cells.Toned(f"{as_sentence(rule.message)}.", None)


def as_sentence(message: str) -> str:
    """A name keeps its case."""
    first, _, rest = message.partition(" ")
    return f"{first.capitalize()} {rest}" if first in ("you", "the") else message


def explanation_facts(job: Explanation, answer: WhyAnswer) -> Iterator[tuple[str, str]]:
    now = next(cluster.observed_at for cluster in answer.clusters if cluster.cluster == job.cluster)
    if job.asks_for:
        yield "Asks for", job.asks_for
    if job.obstacles:
        yield "Nodes", ", ".join(count.message for count in job.obstacles)
        room = sum(count.nodes for count in job.obstacles if count.code == "fits")
        if room:
            yield "Room on", _first_of(job.nodes_with_room, room) + (f" ({job.shortfall})" if job.shortfall else "")
    if now:
        yield from _under("Held by", holder_lines(job, now))
        yield from _under("Depends on", dependency_lines(job, now))
    if job.doubts:
        yield "Not seen", "; ".join(doubt.message for doubt in job.doubts)
    yield from _turn(job)
    if job.expected_start_at and now:
        yield "Start", f"{cells.time_from(job.expected_start_at, now)}, says the scheduler"
    elif job.state == "pending" and not job.never:
        yield "Start", "the scheduler gives no estimate"
    if job.planned_start_at and now:
        yield "Planned", f"{cells.time_from(job.planned_start_at, now)}, going by the queue and time limits"
    elif job.must_end_first:
        yield "Planned", once_ended(job.must_end_first)
    elif job.released_by and now:
        yield "Freed by", f"{cells.time_from(job.released_by, now)}, going by time limits; jobs ahead may take it"
    if job.forecast:
        yield "Forecast", job.forecast.message
    if (
        job.reason
        and job.reason.message != job.reason.code
        and job.reason.message[1:].rstrip(".") not in job.explanation
    ):
        yield "Last try" if job.has_room_now else "Message", one_line(job.reason.message, 2000)


def _under(label: str, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if position else label, line) for position, line in enumerate(lines))


def _turn(job: Explanation) -> Iterator[tuple[str, str]]:
    if job.place_in_line and not job.never:
        source = "in the scheduler's order" if job.place_told_by_scheduler else "going by priority and age"
        yield "In line", f"number {job.place_in_line:,}, {source}"
    if job.ahead and job.first_ahead:
        more = ", ..." if job.ahead > len(job.first_ahead) else ""
        yield "Ahead", f"{counted(job.ahead, 'job')} ({', '.join(job.first_ahead)}{more})"
    if job.priority_parts:
        largest_first = sorted(job.priority_parts.items(), key=lambda part: -part[1])
        parts = ", ".join(f"{name.replace('_', ' ')} {amount:,}" for name, amount in largest_first)
        yield "Priority", parts if job.priority is None else f"{job.priority:,} ({parts})"


def _first_of(names: tuple[str, ...], count: int) -> str:
    return ", ".join(names) + (f" and {count - len(names):,} more" if count > len(names) else "")
