"""`when --backtest`: how well the forecast has done on the jobs of the history."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from clustertop.analysis.when.scores import Accuracy, BacktestRow, Score, backtest_rows, score
from clustertop.answers.declarations import Context
from clustertop.answers.forecast_past import ACCOUNTING_SECONDS, ALL_TIME_SINCE
from clustertop.answers.parameters import QUEUE
from clustertop.answers.past.common import DURING, SINCE, PastDocument, PastTable, period_in, period_parameters
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.period import Period
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import Look, table_lines
from clustertop.sources.policies import policy_for
from clustertop.text import counted

WHOLE_PERIOD = "all that is recorded"
_TRUSTED_FROM = 0.85
"""Chance alone often takes a share that should be 9 in 10 down to this."""


class Compared(Struct):
    estimate: str
    accuracy: Accuracy


class BacktestDocument(PastDocument):
    rows: Sequence[BacktestRow]
    """In the order in which the jobs became eligible."""
    scores: Sequence[Score]
    """The summary of each cluster's rows."""


def _wanted(context: Context) -> WantedPast:
    """Unless told otherwise it takes all that is stored, and spares a live accounting as `when` itself does."""
    period = period_in(context, "1d")
    if context.value(SINCE) or context.value(DURING):
        return WantedPast(period=period, runs=True, moments=True)
    return WantedPast(
        period=replace(period, start=ALL_TIME_SINCE), runs=True, moments=True, accounting_seconds=ACCOUNTING_SECONDS
    )


def _coverage(past: ClusterPast) -> float:
    """Of the time from the first that is known to the last. A backtest makes no claim about any other."""
    if not past.covered:
        return 0
    return Period(past.covered[0].start, past.covered[-1].end).share_in(past.covered)


def _all_rows(context: Context) -> dict[str, list[BacktestRow]]:
    found, queue = {}, context.filters.queue
    for past in context.past:
        rows = backtest_rows(past, policy_for)
        found[past.cluster] = [row for row in rows if queue in (None, row.queue)]
    return found


def scores(context: Context) -> list[Score]:
    return [score(cluster, rows) for cluster, rows in context.once(_all_rows).items() if rows]


def _lines(context: Context, rows: Sequence[BacktestRow], look: Look) -> list[str]:
    lines = [line for found in scores(context) for line in ("", *_summary(found, look))][1:]
    return [*table_lines(_COLUMNS, rows, look), "", *lines] if look.wide and rows else lines


def score_sentences(found: Score) -> list[cells.Toned]:
    """A "now" comes from the judge and a later time from past jobs, so each can be wrong without the other."""
    jobs, learned = counted(found.jobs, "job"), found.forecasts - found.told_now
    if found.bound_held is None:
        return [cells.Toned(f"{found.cluster} has had {jobs}, which are too few to forecast any from.", None)]
    said = [cells.Toned(f"{found.cluster}: {learned:,} of {jobs} got a forecast from their past.", "strong")]
    if (share := found.learned_bound_held) is not None:
        words = f'{share:.0%} of them started within the time that was given for "9 in 10".'
        said.append(_judged(words, share, "Do not rely on that time here: allow for a longer wait."))
    if (share := found.now_held) is not None:
        words = f'{found.told_now:,} more had room and got "now", and {share:.0%} of those started within a minute.'
        said.append(_judged(words, share, 'Do not rely on a "now" here: jobs often wait although they have room.'))
    if not found.expected:
        said.append(cells.Toned("No estimate of the scheduler's own was recorded.", "dim"))
    return said


def _judged(words: str, share: float, warning: str) -> cells.Toned:
    return cells.Toned(words, None) if share >= _TRUSTED_FROM else cells.Toned(f"{words} {warning}", "warn")


def comparisons(found: Score) -> list[Compared]:
    compared = {
        "likely wait": found.likely,
        "  of jobs that waited over a minute": found.likely_if_waiting,
        "  of jobs that the scheduler estimated": found.likely_if_expected,
        "the scheduler's estimate": found.expected,
    }
    return [
        Compared(name, accuracy) for name, accuracy in compared.items() if accuracy and found.bound_held is not None
    ]


def _summary(found: Score, look: Look) -> Iterator[str]:
    said = score_sentences(found)
    yield from (line for sentence in said if sentence.tone != "dim" for line in look.wrap(*sentence))
    if rows := comparisons(found):
        yield from ("", *table_lines(COMPARISON, rows, look))
    yield from (line for sentence in said if sentence.tone == "dim" for line in look.wrap(*sentence))


COMPARISON: list[Column[Compared]] = [
    Column("estimate", "ESTIMATE", lambda row: row.estimate),
    Column("jobs", "JOBS", lambda row: f"{row.accuracy.jobs:,}", right=True),
    Column("within", "WITHIN 2X", lambda row: f"{row.accuracy.within_factor_2:.0%}", right=True),
    Column("error", "MEDIAN ERROR", lambda row: cells.duration(row.accuracy.median_error_seconds), right=True),
]


def _time_column(key: str, head: str) -> Column[BacktestRow]:
    def cell(row: BacktestRow) -> str:
        return cells.NONE if (seconds := getattr(row, key)) is None else cells.duration(seconds)

    return Column(key, head, cell, right=True)


_COLUMNS: list[Column[Any]] = [
    CLUSTER,
    Column("id", "JOB", lambda row: row.id),
    Column("queue", "QUEUE", lambda row: row.queue or cells.NONE),
    _time_column("waited_seconds", "WAITED"),
    _time_column("likely_wait_seconds", "LIKELY"),
    _time_column("bound_wait_seconds", "BOUND"),
    _time_column("expected_wait_seconds", "SCHEDULER"),
]

BACKTEST: PastTable[BacktestRow] = PastTable(
    name="backtest",
    title="Backtest",
    help="Each recorded job's wait, beside its forecast from what had happened before it was submitted.",
    examples=("when --backtest", "when --backtest --since 90d -o csv"),
    parameters=(*period_parameters(WHOLE_PERIOD), QUEUE),
    needs_past=_wanted,
    lists="jobs",
    row_type=BacktestRow,
    rows_of=lambda context: [row for rows in context.once(_all_rows).values() for row in rows],
    columns=_COLUMNS,
    identity=("id", "submitted_at"),
    searched=("id", "queue"),
    coverage=_coverage,
    layout=_lines,
    document_class=BacktestDocument,
    document_fields=lambda context: {"scores": scores(context)},
)
