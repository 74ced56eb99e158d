"""`when --usually`: at which hours of the week a request had room."""

from collections.abc import Iterator, Sequence
from functools import partial

from clustertop.analysis.fit.parse import FIELDS
from clustertop.analysis.judge.phrases import request_text
from clustertop.analysis.viewer import seen_by
from clustertop.analysis.when.best_times import UsualWeek, usual_week
from clustertop.analysis.when.usually import WEEKDAYS, Judged, UsualHour, judge_week
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import AS, AS_GROUP, VIEWER
from clustertop.answers.past.common import (
    PastDocument,
    PastTable,
    period_in,
    period_parameters,
    period_text,
    share_text,
    watched_share,
    zone_in,
)
from clustertop.answers.questions import FIT, NO_PREEMPT, request_in
from clustertop.model import ConfigError
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.request import Request
from clustertop.render.cells import Tone
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import Look, table_lines
from clustertop.sources.policies import policy_for

USUAL_PERIOD = "28d"
MOST_DAYS = 92

_SHADES: Sequence[tuple[float, str, str, Tone | None, str]] = (
    (0.9, "██", "##", "good", "90% or more"),
    (0.6, "▓▓", "**", "good", "60%"),
    (0.3, "▒▒", "++", "warn", "30%"),
    (0.0001, "░░", "--", "warn", "less"),
    (0, " ·", " .", "dim", "never"),
)
"""From which chance on, the marks with and without Unicode, their colour, and the legend's words."""
_UNKNOWN = " ?"


class UsuallyDocument(PastDocument):
    request: Request
    """What was judged."""
    rows: Sequence[UsualHour]
    """The 168 hours of each cluster that has recorded reads, from Monday's first."""
    weeks: Sequence[UsualWeek]
    """The summary of each cluster, also of one that has no rows."""


def _request(context: Context) -> Request:
    if not (context.request or any(context.parameters.get(name) for name in FIELDS if name != "queue")):
        raise ConfigError("say what the job needs, as in: when --usually --gpu 2 --time 4h")
    return request_in(context)


def _wanted(context: Context) -> WantedPast:
    period = period_in(context, USUAL_PERIOD)
    if period.seconds > (MOST_DAYS + 1) * 86_400:
        raise ConfigError(f"the usual week is made from at most {MOST_DAYS} days; give a shorter period")
    return WantedPast(period=period, moments=True, asks_accounting=False)


def _judged(context: Context) -> list[tuple[ClusterPast, Judged]]:
    found = []
    for past in context.past:
        # A past read has the recorder for its viewer.
        user = context.value(AS) or (past.viewer.user if past.viewer else None)
        seen = partial(seen_by, user=user, groups=context.parameters.get(AS_GROUP.name, ()))
        found.append((past, judge_week(past, _request(context), zone_in(context), seen, policy_for)))
    return found


def _weeks(context: Context) -> list[UsualWeek]:
    return [usual_week(past, judged) for past, judged in context.once(_judged)]


def _warnings(context: Context) -> list[str]:
    return [
        f"{past.cluster}: fit could not tell at some moments: {judged.doubt}"
        for past, judged in context.once(_judged)
        if judged.doubt and any(hour.chance is not None for hour in judged.hours)
    ]


def _lines(context: Context, rows: Sequence[UsualHour], look: Look) -> list[str]:
    if not context.past:
        return []
    period = period_text(context.past[0].period, zone_in(context))
    lines = look.wrap(f"Room for a job with {request_text(_request(context), ())}, from {period}", "strong")
    has_map = False
    for week, (_, judged) in sorted(
        zip(context.once(_weeks), context.once(_judged), strict=True), key=lambda pair: -(pair[0].chance or 0)
    ):
        lines += "", *look.wrap(f"{week.cluster}: {week.message}")
        if week.chance is not None and not judged.obstacle:
            has_map = True
            lines += table_lines(_COLUMNS[1:], judged.hours, look) if look.wide else _heat_map(judged.hours, look)
            if week.block_hours > 1:
                lines += look.wrap(f"It is large, so {week.block_hours} hours are judged as one.", "dim")
    if has_map and not look.wide:
        legend = [f"{_marks(least, look).strip()} {words}" for least, *_, words in _SHADES]
        lines += "", "  ".join([*legend, f"{_UNKNOWN.strip()} unknown"])
    return lines


def _heat_map(hours: Sequence[UsualHour], look: Look) -> Iterator[str]:
    yield look.paint("    " + "".join(f"{hour:02}    " for hour in range(0, 24, 3)) + "  WEEKS", "dim")
    for weekday in WEEKDAYS:
        day = [hour for hour in hours if hour.weekday == weekday]
        fewest, most = min(hour.weeks for hour in day), max(hour.weeks for hour in day)
        weeks = str(most) if fewest == most else f"{fewest}-{most}"
        yield f"{weekday} {''.join(_marks(hour.chance, look) for hour in day)}  {weeks}"


def _marks(chance: float | None, look: Look) -> str:
    if chance is None:
        return _UNKNOWN
    _, shade, plain, tone, _ = next(entry for entry in _SHADES if chance >= entry[0])
    marks = shade if look.unicode else plain
    return marks[: -len(marks.strip())] + look.paint(marks.strip(), tone)


_COLUMNS: list[Column[UsualHour]] = [
    CLUSTER,
    Column("weekday", "DAY", lambda row: row.weekday, value=lambda row: WEEKDAYS.index(row.weekday)),
    Column("hour", "HOUR", lambda row: f"{row.hour:02}:00", right=True),
    Column("chance", "CHANCE", lambda row: share_text(row.chance), right=True),
    Column("weeks", "WEEKS", lambda row: str(row.weeks), right=True),
    Column("moments", "MOMENTS", lambda row: str(row.moments), right=True),
]


class _UsuallyTable(PastTable[UsualHour]):
    def notes(self, context: Context) -> list[str]:
        """The hours themselves show the gaps."""
        return [f"{past.cluster}: {warning.message}" for past in context.past for warning in past.warnings]

    def why_empty(self, context: Context) -> str:
        return "There is no usual week without recorded reads."


USUALLY = _UsuallyTable(
    name="usually",
    title="Usually",
    help="The week, hour by hour, with the chance that this request had room.",
    examples=("when --usually --gpu a100:4 --time 8h", "when --usually -f job.sbatch --since 8w"),
    parameters=(
        *(need for need in FIT.parameters if need.name in FIELDS),
        NO_PREEMPT,
        *VIEWER,
        *period_parameters(USUAL_PERIOD),
    ),
    needs_past=_wanted,
    row_type=UsualHour,
    rows_of=lambda context: [hour for _, judged in context.once(_judged) for hour in judged.hours],
    columns=_COLUMNS,
    identity=("weekday", "hour"),
    searched=("weekday",),
    coverage=watched_share,
    warnings=_warnings,
    layout=_lines,
    document_class=UsuallyDocument,
    document_fields=lambda context: {"request": _request(context), "weeks": context.once(_weeks)},
)
