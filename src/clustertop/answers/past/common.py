"""What the tables about the past share: a period in a time zone, and how much of it is known for each cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from clustertop.analysis.past.report import NEARLY_ALL
from clustertop.analysis.selection import NO_FILTERS
from clustertop.analysis.status import ClusterStatus
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import TIMEZONE, Parameter
from clustertop.model import ConfigError, Snapshot, Status
from clustertop.model.past import ClusterPast, PastSource
from clustertop.model.period import Period
from clustertop.parsing.times import local_text, parse_period, parse_span, parse_zone
from clustertop.render.table import Row
from clustertop.text import said_once, some_of

SINCE = Parameter("since", "From this time on: 2h, yesterday 03:00, 2026-11, or ISO 8601.", ("--since",), "TIME")
UNTIL = Parameter("until", "Up to just before this time.", ("--until",), "TIME", default_help="now")
DURING = Parameter("during", "A whole day, week, month or year: yesterday, last month, 2026-11.", ("--during",), "SPAN")
BACKFILL = "missing jobs can be added from the scheduler's accounting, with `clustertop record --once --backfill TIME`"


def period_parameters(usual: str) -> tuple[Parameter, ...]:
    return SINCE._replace(default_help=usual), UNTIL, DURING, TIMEZONE


def zone_in(context: Context) -> ZoneInfo:
    return context.once(_zone)


def _zone(context: Context) -> ZoneInfo:
    return parse_zone(context.value(TIMEZONE))


def period_in(context: Context, usual: str) -> Period:
    """`usual` is how long the period is if nobody says when it starts."""
    since, until, during, zone = context.value(SINCE), context.value(UNTIL), context.value(DURING), zone_in(context)
    if during and (since or until):
        raise ConfigError("`during` names a whole period; leave out `since` and `until`, or leave it out")
    if during:
        return parse_span(during, context.now, zone)
    if since:
        return parse_period(since, until, context.now, zone)
    end = parse_period("1970-01-02", until, context.now, zone).end
    return parse_period(usual, None, end, zone)


def period_text(period: Period, zone: ZoneInfo) -> str:
    start, end = (local_text(moment.replace(second=0), zone) for moment in (period.start, period.end))
    return f"{start} to {end}" + ("" if zone.key.endswith("UTC") else f" ({zone.key})")


def share_text(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "?"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def sources_text(past: ClusterPast) -> str:
    return ", ".join(f"{source.name} ({share_text(source.share)})" for source in past.sources)


def watched_share(past: ClusterPast) -> float:
    return past.period.share_in(past.watched)


class PastStatus(ClusterStatus, frozen=True):
    """How much of a period is known for a cluster. It is `partial` if only a part is, and `down` if nothing is."""

    coverage: float = 0
    """How much of the period the answer covers, from 0 to 1."""
    sources: Sequence[PastSource] = ()
    """What it was made from."""


class PastDocument(Struct):
    clusters: Sequence[PastStatus]
    """How much of the period is known for each cluster."""
    since: datetime
    """The start of the period."""
    until: datetime
    """Its end, which is not part of it."""
    timezone: str
    """The zone in which the times were read, and in which days begin."""


def _gap_text(past: ClusterPast, share: float, zone: ZoneInfo) -> str:
    if not share:
        return "no part of the period is known in full, so much may be missing here"
    text = f"only {share_text(share)} of the period is known, so the rest is missing here"
    if not (gaps := past.period.without([*past.covered, *past.watched])):
        return text
    longest = period_text(max(gaps, key=attrgetter("seconds")), zone)
    return f"{text}; {'the gap' if len(gaps) == 1 else f'the longest of {len(gaps):,} gaps'} is {longest}"


def backfill_would_help(past: ClusterPast) -> bool:
    """A command asks the accounting about its gaps itself, whereas a server's reader never causes a query."""
    return past.coverage < NEARLY_ALL and any(part.without(past.covered) for part in past.unaccounted)


def _any_snapshot(snapshot: Snapshot) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class PastTable(Table[Row]):
    """Its rows come from `Context.past`, so that is what makes it complete, and not the last read."""

    complete: Callable[[Snapshot], bool] = _any_snapshot
    coverage: Callable[[ClusterPast], float] = attrgetter("coverage")
    """How much of the period the rows of this table cover."""

    def check(self, context: Context) -> None:
        super().check(context)
        self.needs_past(context)

    def incomplete(self, context: Context) -> list[str]:
        unsure = {*self.unsure(context), *self.unmatchable(context)}
        return [past.cluster for past in context.past if self.coverage(past) < NEARLY_ALL or past.cluster in unsure]

    def why_empty(self, context: Context) -> str:
        if self.knows_nothing(context):
            nearest = [
                f"{past.cluster} from {period_text(past.nearest_known, zone_in(context))}"
                for past in context.past
                if past.nearest_known
            ]
            if nearest:
                return f"Nothing is known of this period. The nearest that is known: {some_of(nearest)}."
            return "Nothing is known of this period. `clustertop record` keeps a history from now on."
        if incomplete := self.incomplete(context):
            return f"Nothing to show, but the period is only partly known for {some_of(incomplete)}."
        return "There are none in this period." if context.filters == NO_FILTERS else "Nothing passes these filters."

    def knows_nothing(self, context: Context) -> bool:
        return all(self._status(past) == "down" for past in context.past)

    def statuses(self, context: Context) -> list[PastStatus]:
        return [
            PastStatus(
                past.cluster,
                self._status(past),
                past.error or ("nothing is known of this period" if self._status(past) == "down" else None),
                past.observed_at,
                past.warnings,
                coverage=round(self.coverage(past), 6),
                sources=past.sources,
            )
            for past in context.past
        ]

    def notes(self, context: Context) -> list[str]:
        """What must be said beside the rows of a period that is not wholly known."""
        notes = [(past.cluster, warning.message) for past in context.past for warning in past.warnings]
        if not self.knows_nothing(context):
            partly_known = [past for past in context.past if self.coverage(past) < NEARLY_ALL]
            notes += [(past.cluster, _gap_text(past, self.coverage(past), zone_in(context))) for past in partly_known]
        if (wanted := self.needs_past(context)) and wanted.asks_accounting:
            notes += [(past.cluster, BACKFILL) for past in context.past if backfill_would_help(past)]
        return said_once(notes)

    def document(self, context: Context, rows: Sequence[Row]) -> Any:
        wanted = self.needs_past(context)
        assert wanted
        fields = {"clusters": self.statuses(context), **self.document_fields(context)}
        since, until = wanted.period.start, wanted.period.end
        return self.document_class(since=since, until=until, timezone=zone_in(context).key, rows=rows, **fields)

    def _status(self, past: ClusterPast) -> Status:
        if (coverage := self.coverage(past)) >= NEARLY_ALL:
            return "ok"
        return "partial" if coverage or past.events or past.runs or past.tallies else "down"
