"""`when`, its usual week and its backtest, in the words of the command."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from clustertop.analysis.fit.answer import Alternative
from clustertop.analysis.judge.phrases import request_text
from clustertop.analysis.when.answer import Outlook, Wait, WhenAnswer
from clustertop.answers.parameters import CLUSTER
from clustertop.answers.past.common import share_text
from clustertop.answers.when import WHEN
from clustertop.answers.when_backtest import BACKTEST, COMPARISON, comparisons, score_sentences, scores
from clustertop.answers.when_text import details, forecast_notes, shortcut_text, where
from clustertop.answers.when_usually import USUALLY
from clustertop.render.table import column_heads
from clustertop.server.api import Endpoint, answer_question
from clustertop.server.page_tables import period_of, table_warnings
from clustertop.server.published import PublishedState
from clustertop.server.query import Query


class WaitCard(Struct, kw_only=True):
    cluster: str
    where: str
    outlook: Outlook
    message: str
    details: list[str]
    lines: Sequence[str]


class Waits(Struct, kw_only=True):
    request: str | None
    rows: list[WaitCard]
    alternatives: Sequence[Alternative]
    shortcuts: list[tuple[str, Sequence[str]]]
    """What would help, and its lines."""
    notes: list[str]


class WeekHour(Struct):
    chance: float | None
    text: str
    weeks: int


class Week(Struct):
    cluster: str
    message: str
    days: dict[str, list[WeekHour]]
    """It is empty where nothing is known."""


class Weeks(Struct):
    weeks: list[Week]
    warnings: Sequence[str]


class Scored(Struct):
    cluster: str
    sentences: list[tuple[str, str | None]]
    """Each with its tone."""
    rows: list[list[str]]


class Scores(Struct, kw_only=True):
    period: tuple[datetime, datetime] | None
    columns: list[str]
    clusters: list[Scored]
    warnings: Sequence[str]
    empty: str | None


def _waits(state: PublishedState, query: Query) -> Waits:
    answer = answer_question(WHEN, state, query)
    return Waits(
        request=request_text(answer.request, answer.in_bytes) if answer.request else None,
        rows=[_card(row, answer) for row in answer.rows],
        alternatives=answer.alternatives,
        shortcuts=[(shortcut_text(shortcut), shortcut.wait.lines) for shortcut in answer.shortcuts],
        notes=list(forecast_notes(answer.rows)),
    )


def _card(row: Wait, answer: WhenAnswer) -> WaitCard:
    return WaitCard(
        cluster=row.cluster,
        where=where(row),
        outlook=row.outlook,
        message=row.message,
        details=list(details(row, answer)),
        lines=row.lines,
    )


def _weeks(state: PublishedState, query: Query) -> Weeks:
    built = state.table("usually", query)
    weeks = []
    for week in sorted(USUALLY.document_fields(built.context)["weeks"], key=lambda week: -(week.chance or 0)):
        days: dict[str, list[WeekHour]] = {}
        for hour in built.rows:
            if hour.cluster == week.cluster and week.chance is not None:
                days.setdefault(hour.weekday, []).append(WeekHour(hour.chance, share_text(hour.chance), hour.weeks))
        coarse = f" It is large, so {week.block_hours} hours are judged as one." if week.block_hours > 1 else ""
        weeks.append(Week(week.cluster, week.message + coarse, days))
    return Weeks(weeks, USUALLY.warnings(built.context))


def _scores(state: PublishedState, query: Query) -> Scores:
    built = state.table("backtest", query)
    clusters = [
        Scored(
            found.cluster,
            [(sentence.text, sentence.tone) for sentence in score_sentences(found)],
            [[str(column.cell(row)) for column in COMPARISON] for row in comparisons(found)],
        )
        for found in scores(built.context)
    ]
    return Scores(
        period=period_of(built),
        columns=[head.title for head in column_heads(COMPARISON)],
        clusters=clusters,
        warnings=table_warnings(built),
        empty=None if clusters else BACKTEST.why_empty(built.context),
    )


def when_endpoints() -> list[Endpoint]:
    return [
        Endpoint("/page/when", WHEN.about, (CLUSTER, *WHEN.parameters_in("page")), Waits, _waits),
        Endpoint("/page/weeks", USUALLY.about, (CLUSTER, *USUALLY.parameters_in("page")), Weeks, _weeks),
        Endpoint("/page/scores", BACKTEST.about, (CLUSTER, *BACKTEST.parameters_in("page")), Scores, _scores),
    ]
