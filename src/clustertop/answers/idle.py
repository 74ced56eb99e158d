"""The table of allocated cards that do nothing, and of cards that are busy without an allocation."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from clustertop.analysis.idle import Finding, IdleResult, survey
from clustertop.analysis.selection import Filters, is_mine
from clustertop.analysis.status import ClusterStatus, Measured
from clustertop.analysis.usage import owners_of
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import MINE, MINE_AS, QUEUE, Parameter, UnusableValueError
from clustertop.model import Snapshot, known_sum
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.parsing.quantities import parse_duration
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column, Link, OnPage
from clustertop.render.text import Look, table_lines
from clustertop.text import counted, said_once, some_of

LONGEST_WINDOW = 30 * 86_400


def _window(texts: Sequence[str]) -> int:
    seconds = round(parse_duration(texts[-1]))
    if not 1 <= seconds <= LONGEST_WINDOW:
        raise UnusableValueError("give a time from 1s to 30d")
    return seconds


def _percentage(texts: Sequence[str]) -> float:
    try:
        percentage = float(texts[-1].removesuffix("%"))
    except ValueError:
        percentage = math.nan
    if not 0 < percentage <= 100:
        raise UnusableValueError("give a percentage above 0 and up to 100")
    return percentage


WINDOW = Parameter(
    "for", "Idle for at least this long.", ("--for",), "TIME", _window, default=f"{DEFAULT_WINDOW // 60}m"
)
BELOW = Parameter(
    "below",
    "Idle means always under this.",
    ("--below",),
    "PERCENT",
    _percentage,
    default="5",
    default_help="5; 0<x<=100",
)


class IdleRow(Struct, frozen=True, kw_only=True):
    cluster: str
    kind: Literal["idle", "unallocated"]
    """Whether the cards are held but quiet, or busy without an allocation."""
    node: str
    """The node's name."""
    job_ids: tuple[str, ...]
    """The jobs that hold the cards."""
    owners: tuple[str, ...]
    """The jobs' users, or their queues where they have no user."""
    cards: int
    """How many cards."""
    at_least: bool
    """Only counts are known, so `cards` is a lower bound."""
    in_doubt: bool
    """Only some of `job_ids` hold the idle cards, or the busy ones may be those of a job that has just ended."""
    indexes: tuple[int, ...] | None
    """Their positions in the node."""
    utilization: float
    """The highest percentage: over `seconds` for idle cards, now for unallocated ones."""
    seconds: int | None
    """How long the cards were watched. It is null for a single reading."""
    memory_used: int | None
    """The memory that is in use on them."""


class Coverage(Struct, frozen=True, kw_only=True):
    cluster: str
    source: Literal["prometheus", "single_reading", "none"]
    """Where the measurements came from."""
    cards: int
    """How many cards were measured."""
    too_recent: int
    """How many quiet cards have a job that is younger than the window, or a history that does not cover it."""
    unjudged: int
    """Of how many measured cards it is unknown whether a job holds them."""
    unmeasured: int
    """How many cards and slices have no measurement, on nodes where some are allocated."""
    unplaced: int
    """How many measurements belong to no listed node."""
    error: str | None
    """Why Prometheus gave no measurements."""
    warnings: Sequence[str]
    """What Prometheus said beside a reply that it gave only in part. Cards may be missing then."""


class IdleAnswer(Struct, frozen=True):
    clusters: list[ClusterStatus]
    """How reading each cluster went."""
    measurements: list[Coverage]
    """How well each cluster's cards were measured."""
    rows: Sequence[IdleRow]
    """The table's rows."""


class _Findings(NamedTuple):
    coverages: list[Coverage]
    rows: list[IdleRow]


def _findings(context: Context) -> _Findings:
    seconds, findings = context.value(WINDOW), _Findings([], [])
    for cluster, snapshot in context.snapshots():
        measured = context.measurements.get(cluster, Measured(seconds))
        if measured.seconds != seconds:  # the peak of another window says nothing about this one
            measured = Measured(seconds, error=f"its measurements are over {cells.duration(measured.seconds)}")
        found = survey(snapshot, measured, context.value(BELOW))
        findings.coverages.append(_coverage(cluster, found, measured))
        findings.rows.extend(idle_rows(cluster, snapshot, found, context.filters))
    findings.rows.sort(key=lambda row: (row.kind != "idle", -row.cards))
    return findings


def _coverages(context: Context) -> list[Coverage]:
    return context.once(_findings).coverages


def _coverage(cluster: str, found: IdleResult, measured: Measured) -> Coverage:
    return Coverage(
        cluster=cluster,
        source="none" if not found.measured else "single_reading" if measured.cards is None else "prometheus",
        cards=found.measured,
        too_recent=found.too_recent,
        unjudged=found.unjudged,
        unmeasured=found.unmeasured,
        unplaced=found.unplaced,
        error=measured.error,
        warnings=measured.warnings,
    )


def _judged_any(coverage: Coverage) -> bool:
    return coverage.cards > coverage.unjudged + coverage.too_recent


def _is_in_part(coverage: Coverage) -> bool:
    return bool(coverage.error or coverage.warnings)


def idle_rows(cluster: str, snapshot: Snapshot, found: IdleResult, filters: Filters) -> Iterator[IdleRow]:
    for finding in found.findings:
        jobs = finding.jobs
        if (not filters.mine or any(is_mine(job, snapshot.viewer) for job in jobs)) and (
            not filters.queue or any(filters.queue in job.queues for job in jobs)
        ):
            yield _row(cluster, finding)


def _row(cluster: str, finding: Finding) -> IdleRow:
    found, idle = finding.measurements, finding.kind == "idle"
    exact = len(found) == finding.cards
    indexes = [card.index for card in found if card.index is not None]
    return IdleRow(
        cluster=cluster,
        kind=finding.kind,
        node=finding.node.name,
        job_ids=tuple(job.id for job in finding.jobs),
        owners=tuple(dict.fromkeys(owner for job in finding.jobs for owner in owners_of(job))),
        cards=finding.cards,
        at_least=not exact,
        in_doubt=finding.in_doubt,
        indexes=tuple(sorted(set(indexes))) if exact and len(indexes) == len(found) else None,
        utilization=round(max(card.peak if idle else card.now or 0 for card in found), 1),
        seconds=found[0].seconds if idle else None,
        memory_used=known_sum(card.memory_used for card in found) if exact else None,
    )


def _some_or_all(row: IdleRow, names: Sequence[str]) -> str:
    """An idle card has a holder, even one that we cannot name. A card that is busy without an allocation has none."""
    if not names:
        return cells.UNKNOWN if row.kind == "idle" else cells.NONE
    return (" or " if row.in_doubt else ", ").join(names)


_NODE = Column[IdleRow]("node", "NODE", lambda row: row.node, link=lambda row: Link("node", {"name": row.node}))
_FIGURES: list[Column[IdleRow]] = [
    Column("cards", "CARDS", lambda row: ("≥" if row.at_least else "") + str(row.cards), right=True),
    Column("indexes", "WHICH", lambda row: ",".join(map(str, row.indexes or ())) or cells.UNKNOWN, drop_order=2),
    Column("utilization", "BUSY", lambda row: f"{row.utilization:g}%", right=True),
    Column(
        "memory_used",
        "GiB USED",
        lambda row: cells.amount("memory", row.memory_used),
        right=True,
        drop_order=1,
        page=OnPage(title="Memory used", unit="GiB"),
    ),
]
_IDLE: list[Column[IdleRow]] = [
    CLUSTER,
    Column(
        "job_ids",
        "JOB",
        lambda row: _some_or_all(row, row.job_ids),
        shrink_to=26,
        link=lambda row: Link("job", {"id": row.job_ids[0]}) if row.job_ids else None,
    ),
    Column("owners", "OWNER", lambda row: _some_or_all(row, row.owners), shrink_to=10),
    _NODE,
    *_FIGURES,
    Column("seconds", "SEEN FOR", lambda row: "1 reading" if row.seconds is None else cells.duration(row.seconds)),
]


_KIND = Column[IdleRow]("kind", "FINDING", lambda row: cells.Toned(row.kind, "warn"))
_NOTHING_FOUND = "Of the cards that could be judged, none is idle or busy without an allocation."
_DOUBTS = {
    "idle": 'where a row says "or", nothing tells which of those jobs holds the idle cards.',
    "unallocated": "its series name no jobs, so a busy card may be that of a job that ended in the last few minutes.",
}


def _layout(context: Context, rows: Sequence[IdleRow], look: Look) -> list[str]:
    lines: list[str] = []
    for kind, title, columns in (
        ("idle", "Allocated, but doing nothing:", _IDLE),
        ("unallocated", "Busy without an allocation:", [CLUSTER, _NODE, *_FIGURES]),
    ):
        if own := [row for row in rows if row.kind == kind]:
            lines += [look.paint(title, "strong"), *table_lines(columns, own, look), ""]
    if not rows and any(map(_judged_any, _coverages(context))):
        lines += [_NOTHING_FOUND, ""]
    return lines + [line for note in _footnotes(context, rows) for line in look.wrap(note, "dim")]


def _footnotes(context: Context, rows: Sequence[IdleRow]) -> list[str]:
    doubts = [f"{row.cluster}: {_DOUBTS[row.kind]}" for row in sorted(rows, key=lambda row: row.kind) if row.in_doubt]
    return [*_coverage_sentences(_coverages(context)), *dict.fromkeys(doubts)]


def _warnings(context: Context) -> list[str]:
    gaps = [coverage for coverage in _coverages(context) if _is_in_part(coverage) or coverage.source == "none"]
    return _coverage_sentences(gaps)


def _unsure(context: Context) -> list[str]:
    return [coverage.cluster for coverage in _coverages(context) if _is_in_part(coverage) or not _judged_any(coverage)]


def _coverage_sentences(coverages: Sequence[Coverage]) -> list[str]:
    """Every cluster is named, since each needs its own option."""
    return said_once([(coverage.cluster, _coverage_text(coverage)) for coverage in coverages], shown=len(coverages))


def _coverage_text(coverage: Coverage) -> str:
    parts: Sequence[tuple[object, str]] = [
        (coverage.source == "prometheus", f"Prometheus measures {counted(coverage.cards, 'card')}"),
        (
            coverage.source == "single_reading",
            f"a single reading of {counted(coverage.cards, 'card')}, which may have caught a pause",
        ),
        (coverage.source == "none", "nothing measures its cards, so which are idle is unknown"),
        (coverage.too_recent, f"{coverage.too_recent:,} quiet cards have too short a job or history to judge"),
        (coverage.unjudged, f"it is unknown who holds {coverage.unjudged:,} of them"),
        (
            coverage.cards and coverage.unmeasured,
            f"nothing measures {counted(coverage.unmeasured, 'further card')} on nodes in use",
        ),
        (coverage.unplaced, f"{coverage.unplaced:,} of its Prometheus series match no node"),
        (coverage.warnings, f"its Prometheus answered only in part ({some_of(coverage.warnings, 1)})"),
        (coverage.error, str(coverage.error)),
        (coverage.source == "none" and not coverage.error and not coverage.unplaced, "set its option `prometheus`"),
    ]
    return "; ".join(text for applies, text in parts if applies) + "."


IDLE = Table(
    name="idle",
    title="Idle",
    help="Allocated cards that do nothing, worst first, and cards that are busy without an allocation.\n\n"
    "History comes from a cluster's `prometheus` option. Without it, a source's own single reading is used.",
    examples=("idle --for 2h", "idle --from 'k8s:?prometheus=http://localhost:9090'"),
    parameters=(WINDOW, BELOW, MINE, MINE_AS, QUEUE),
    measured_over=lambda context: context.value(WINDOW),
    row_type=IdleRow,
    rows_of=lambda context: context.once(_findings).rows,
    columns=[CLUSTER, _KIND, *_IDLE[1:]],
    identity=("kind", "node", "job_ids", "indexes"),
    searched=("kind", "node", "job_ids", "owners"),
    complete=lambda snapshot: snapshot.has_all_nodes,
    unsure=_unsure,
    lack="did not list all nodes, or had no cards that could be judged",
    when_empty=_NOTHING_FOUND,
    warnings=_warnings,
    footnotes=_footnotes,
    layout=_layout,
    layout_tells=("warnings", "emptiness"),
    document_class=IdleAnswer,
    document_fields=lambda context: {"measurements": _coverages(context)},
)
