"""`events`: the changes of nodes and clusters that reads have shown."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from clustertop.analysis.past.changes import Seen, compare
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import NAME, TIMEZONE, Parameter, some_choices
from clustertop.answers.past.common import (
    DURING,
    SINCE,
    UNTIL,
    PastDocument,
    PastTable,
    period_in,
    period_parameters,
    watched_share,
)
from clustertop.model import ConfigError, Report
from clustertop.model.event import EVENT_KINDS, Event
from clustertop.model.past import WantedPast
from clustertop.parsing.node_names import names_node
from clustertop.parsing.times import parse_zone
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column, Link

USUAL_PERIOD = "7d"
_LONG_UNSEEN = 900
"""After so many seconds without a read, the time of a change is shown as uncertain."""


class EventsDocument(PastDocument):
    rows: Sequence[Event]
    """The oldest first."""


KIND = Parameter(
    "kind", "Only these kinds, such as node_state or cards.", ("--kind",), "KINDS", some_choices(EVENT_KINDS), many=True
)


FOLLOW = Parameter(
    "follow",
    "Print each change, also of jobs, as a line of JSON when it happens.",
    ("--follow",),
    switch=True,
    front_ends=("command",),
)


def _rows(context: Context) -> Iterator[Event]:
    rows = (event for past in context.past for event in past.events if _is_wanted(event, context))
    yield from sorted(rows, key=lambda row: row.at)


def _is_wanted(event: Event, context: Context) -> bool:
    kinds, patterns = context.value(KIND), context.filters.names
    is_named = not patterns or any(event.node and names_node(event.node, pattern) for pattern in patterns)
    return is_named and (not kinds or event.kind in kinds)


def _follower(context: Context) -> Callable[[Report], list[Event]] | None:
    if not context.value(FOLLOW):
        return None
    if any(context.value(parameter) for parameter in (SINCE, UNTIL, DURING)):
        raise ConfigError("--follow shows what happens from now on; leave it out, or leave out the period")
    seen: dict[str, Seen] = {}

    def changes(report: Report) -> list[Event]:
        before = seen.get(report.cluster)
        seen[report.cluster], events = compare(before or Seen(), report, jobs=True)
        if before is None and seen[report.cluster].is_down:
            at, reason = report.attempted_at, report.error
            events = [Event(cluster=report.cluster, at=at, kind="cluster_state", after="down", reason=reason)]
        # A watched cluster shows a change at once, while `observed_at` is still the time of the last proof.
        events = [replace(event, at=max(event.at, report.attempted_at)) for event in events]
        # Whatever the filters are, a reader must not take a cluster that is down for one where nothing happens.
        return [event for event in events if event.kind == "cluster_state" or _is_wanted(event, context)]

    return changes


def _change(row: Event) -> cells.Cell:
    if row.kind == "cards":
        fewer = int(row.after or 0) < int(row.before or 0)
        text = f"{row.before} -> {row.after} {cells.short_key(row.resource or '')}"
        return cells.Toned(text, "bad" if fewer else "good")
    if row.kind == "cluster_state":
        return cells.Toned("cluster lost", "bad") if row.after == "down" else cells.Toned("cluster is back", "good")
    if row.before is None or row.after is None:
        return f"appeared, {row.after}" if row.before is None else cells.Toned(f"vanished, was {row.before}", "warn")
    return cells.Toned(f"{row.before} -> {row.after}", cells.STATE_TONES.get(str(row.after)))


def _unseen_seconds(row: Event) -> int:
    return cells.seconds_between(row.previous_read_at, row.at) or 0


def _detail(row: Event) -> str:
    unseen = _unseen_seconds(row)
    doubt = f"(at some time in the {cells.duration(unseen)} before)" if unseen > _LONG_UNSEEN else None
    return " ".join(filter(None, (doubt, row.reason)))


def _columns(zone: ZoneInfo) -> list[Column[Any]]:
    return [
        Column("at", f"TIME ({zone.key})", lambda row: f"{row.at.astimezone(zone):%Y-%m-%d %H:%M:%S}"),
        CLUSTER,
        Column(
            "node",
            "NODE",
            lambda row: row.node or row.job or row.cluster,
            link=lambda row: Link("node", {"name": row.node}) if row.node and row.after is not None else None,
        ),
        Column("after", "CHANGE", _change, lambda row: str(row.after), shrink_to=20),
        Column("kind", "KIND", lambda row: row.kind, wide_only=True),
        Column("reason", "DETAIL", _detail, needed=lambda rows: any(map(_detail, rows)), shrink_to=12),
    ]


def _columns_for(parameters: Mapping[str, Any]) -> list[Column[Any]]:
    return _columns(parse_zone(parameters.get(TIMEZONE.name)))


EVENTS: PastTable[Event] = PastTable(
    name="events",
    title="Events",
    help="Nodes that changed state, appeared or vanished, cards that went missing, and clusters that were lost.\n\n"
    "NODE is a node's name, with * and ? as wildcards, or a host list such as gpu[01-02].",
    examples=("events", "events --since 'yesterday 03:00' --until 'yesterday 04:00'", "events 'gpu-*' --kind cards"),
    parameters=(*period_parameters(USUAL_PERIOD), KIND, NAME, FOLLOW),
    follower=_follower,
    names_metavar="NODE",
    needs_past=lambda context: WantedPast(period=period_in(context, USUAL_PERIOD), events=True, asks_accounting=False),
    row_type=Event,
    rows_of=_rows,
    columns=_columns(ZoneInfo("UTC")),
    columns_for=_columns_for,
    identity=("at", "kind", "node", "job", "resource"),
    searched=("node", "kind", "resource", "reason"),
    coverage=watched_share,
    document_class=EventsDocument,
)
