"""The usage table: who holds and who waits for what. The biggest holder of the whole fleet comes first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

from msgspec import Struct, structs

from clustertop.analysis import usage
from clustertop.analysis.hidden import can_group
from clustertop.analysis.selection import NO_ACCELERATOR, NO_FILTERS, Filters, select_jobs
from clustertop.analysis.usage import OWNER, Tally, is_card, label_in
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import (
    COMMON_FILTERS,
    HOLDER,
    HOLDERS,
    MINE,
    MINE_AS,
    RESOURCE,
    USAGE_GROUPINGS,
    USER,
    Parameter,
    grouping,
)
from clustertop.model import JOB_STATES, Snapshot, known_sum
from clustertop.model.keys import key_order
from clustertop.render import cells
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import CLUSTER, CORES_ON_PAGE, MEMORY_ON_PAGE, Column, Link, OnPage
from clustertop.render.text import Look, table_lines
from clustertop.text import natural_key, some_of

_UNKNOWN = Tally(devices=None, cpu=None, memory=None)
_FILTERS = MINE, MINE_AS, USER, *COMMON_FILTERS, *HOLDERS, RESOURCE
_KEPT = tuple(parameter.name for parameter in _FILTERS)
_ANY_FIGURE = "allocated,waiting,limited"
_SUMMED = "cpu", "memory", "waiting_cpu", "waiting_memory"
_JOB_COUNTS = "jobs", "waiting_jobs", "waiting_on_limits_jobs"
FLEET_FIGURES = *_SUMMED, *_JOB_COUNTS
"""The fields that mean the same for every accelerator, and so can be added up over a holder's rows."""

BY = Parameter(
    "by",
    "What to add up by: user, account, queue, group, model or label:KEY.",
    ("--by",),
    "WHAT",
    partial(grouping, USAGE_GROUPINGS),
    choices=USAGE_GROUPINGS,
    default=OWNER,
    default_help="user, or queue where jobs have none",
)


class UsageRow(Struct, frozen=True, kw_only=True):
    cluster: str
    name: str | None
    """The user, account, queue, group or label's value; null for jobs that have none."""
    unexplained: bool
    """The row is what no visible job explains."""
    resource: str | None
    """The accelerator that the row's jobs hold or wait for; null for jobs without one."""
    jobs: int
    """How many jobs hold something."""
    allocated: int | None
    """How many of `resource` they hold."""
    cpu: int | None
    """The CPU that they hold."""
    memory: int | None
    """The memory that they hold."""
    waiting_jobs: int | None
    """How many jobs wait for room or for their turn."""
    waiting: int | None
    """How many of `resource` those jobs ask for."""
    waiting_cpu: int | None
    """The CPU that they ask for."""
    waiting_memory: int | None
    """The memory that they ask for."""
    waiting_on_limits_jobs: int | None
    """How many jobs a limit holds back."""
    waiting_on_limits: int | None
    """How many of `resource` those jobs ask for."""
    holder_cards: int | None = None
    """The whole cards, of every model, in all the rows that have this name. Slices and shares do not count."""
    held_as_shares: bool = False
    """The row is `unexplained` only because its cards are in use through the shares that other rows list."""


class Holder(Struct, frozen=True):
    """One name's rows, which are one for each cluster and accelerator."""

    name: str | None
    cards: int | None
    rows: Sequence[UsageRow]


def holders_of(rows: Sequence[UsageRow]) -> list[Holder]:
    """The biggest holder of whole cards first. What no visible job explains has no holder, and is left out."""
    by_name: dict[str | None, list[UsageRow]] = {}
    for row in rows:
        if not row.unexplained:
            by_name.setdefault(row.name, []).append(row)
    holders = [Holder(name, known_sum(map(_cards, own)), sorted(own, key=_row_rank)) for name, own in by_name.items()]
    return sorted(holders, key=_holder_rank)


def fleet_row(context: Context, holder: Holder) -> UsageRow:
    """The holder's first row, with the `FLEET_FIGURES` of all their rows."""
    figures = {field: known_sum(getattr(row, field) for row in holder.rows) for field in FLEET_FIGURES}
    counts = context.once(_job_counts)
    figures |= {field: counts[holder.name, field] for field in _JOB_COUNTS if figures[field]}
    return structs.replace(holder.rows[0], **figures)


def fleet_link(context: Context, holder: Holder, field: str) -> Link:
    """Where the name or a figure of `fleet_row` leads."""
    counted = _ANY_FIGURE if field == "name" else _counted(field)
    return _link_in_fleet(context.value(BY), holder.name, counted)


def row_link(context: Context, row: UsageRow, field: str) -> Link | None:
    """Where a figure of one row leads from its holder's `fleet_row`, which is in no one cluster."""
    link = _jobs_link(context.value(BY), _counted(field), row)
    return link and structs.replace(link, parameters={**link.parameters, "cluster": row.cluster})


def _job_counts(context: Context) -> Counter[tuple[str | None, str]]:
    """By holder and field. A job with two models is in two rows, so the rows' counts cannot be added up."""
    counts, filters, left_out = Counter[tuple[str | None, str]](), context.filters, _ungroupable(context)
    for cluster, snapshot in context.snapshots():
        jobs = () if cluster in left_out else select_jobs(snapshot, replace(filters, models=(), resources=()))
        name_of = usage.grouping_in(snapshot, context.value(BY))
        for field in _JOB_COUNTS:
            pairs = usage.counted_under(snapshot, jobs, _counted(field))
            ids = {job_id for job_id, key in pairs if _is_shown(key, filters)}
            for job in jobs:
                if job.id in ids:
                    counts[name_of(job), field] += job.count
    return counts


def _counted(field: str) -> str:
    return "limited" if "limits" in field else "waiting" if "waiting" in field else "allocated"


def _is_shown(key: str | None, filters: Filters) -> bool:
    return filters.wants_model([key or "cpu"]) and filters.wants_resource(key)


def _cards(row: UsageRow) -> int | None:
    """Jobs of which it is unknown what they hold are in the row without an accelerator, and may well hold cards."""
    if row.resource is None and row.cpu is None and row.memory is None:
        return None
    return row.allocated if is_card(row.resource) else 0


def _row_rank(row: UsageRow) -> tuple[object, ...]:
    return key_order(row.resource or "cpu")[0], -(row.allocated or 0), key_order(row.resource or "cpu")


def _holder_rank(holder: Holder) -> tuple[object, ...]:
    """Jobs without a name are nobody, so they come last. Slices, shares and then CPUs only break ties."""
    cards = sum(_cards(row) or 0 for row in holder.rows)
    devices, cpu = (sum(getattr(row, field) or 0 for row in holder.rows) for field in ("allocated", "cpu"))
    return holder.name is None, -cards, -devices, -cpu, natural_key(holder.name or "")


def _ungroupable(context: Context) -> list[str]:
    return [cluster for cluster, snapshot in context.snapshots() if not can_group(snapshot, context.value(BY))]


def _warnings(context: Context) -> list[str]:
    left_out = _ungroupable(context)
    warnings = [f"{cluster}: that label is hidden there, so its jobs are left out" for cluster in left_out]
    stale = [
        report.cluster for report in context.reports if report.status == "stale" and report.cluster not in left_out
    ]
    if stale and len(context.reports) > 1:
        warnings.append(f"{some_of(stale)}: stale, so the holders' totals and order count what was last seen there")
    return warnings


def _rows(context: Context) -> Iterator[UsageRow]:
    left_out = _ungroupable(context)
    rows = [
        row
        for cluster, snapshot in context.snapshots()
        if cluster not in left_out
        for row in _cluster_rows(context.value(BY), cluster, snapshot, context.filters)
    ]
    for holder in holders_of(rows):
        yield from (structs.replace(row, holder_cards=holder.cards) for row in holder.rows)
    yield from (row for row in rows if row.unexplained)


def _cluster_rows(by: str, cluster: str, snapshot: Snapshot, filters: Filters) -> Iterator[UsageRow]:
    job_filters, name_of = replace(filters, models=(), resources=()), usage.grouping_in(snapshot, by)
    jobs = select_jobs(snapshot, job_filters)
    held, waiting = usage.held(snapshot, jobs, name_of), usage.waiting(jobs, name_of)
    on_limits = usage.waiting_on_limits(jobs, name_of)

    def make_row(name: str | None, key: str | None, holds: Tally, *, unexplained: bool = False) -> UsageRow:
        if not snapshot.shows_waiting or (unexplained and not snapshot.has_all_jobs):
            waits = limited = _UNKNOWN
        elif unexplained:
            waits = limited = Tally()
        else:
            waits, limited = waiting.get((name, key), Tally()), on_limits.get((name, key), Tally())
        return UsageRow(
            cluster=cluster,
            name=name,
            unexplained=unexplained,
            resource=key,
            jobs=holds.jobs,
            allocated=holds.devices,
            cpu=holds.cpu,
            memory=holds.memory,
            waiting_jobs=None if waits is _UNKNOWN else waits.jobs,
            waiting=waits.devices,
            waiting_cpu=waits.cpu,
            waiting_memory=waits.memory,
            waiting_on_limits_jobs=None if limited is _UNKNOWN else limited.jobs,
            waiting_on_limits=limited.devices,
            held_as_shares=bool(unexplained and key and holds.devices == usage.cards_held_as_shares(snapshot, key)),
        )

    rows = [make_row(*pair, held.get(pair, Tally())) for pair in {**held, **waiting, **on_limits}]
    if job_filters == NO_FILTERS:
        rows += [make_row(None, key, rest, unexplained=True) for key, rest in usage.unexplained(snapshot, held).items()]
    yield from (row for row in rows if _is_shown(row.resource, filters))


def _name(by: str, row: UsageRow) -> Cell:
    if row.held_as_shares:
        return Toned("(held as shares)", "dim")
    if row.unexplained:
        return Toned("(no visible job)", "warn")
    return row.name or Toned("(jobs)" if by == "model" else f"(no {label_in(by) or by})", "dim")


def _holder_filter(by: str, name: str | None) -> dict[str, str]:
    """Only `holder` can say that a job has no name, or that it is in this queue and no other."""
    if by == "model":
        return {}
    if name and name == name.strip() and "," not in name and by in (OWNER, "user", "account", "group"):
        return {by: name}
    return {HOLDER.name: f"{by}={name or ''}"}


def _jobs_link(by: str, counted: str, row: UsageRow) -> Link | None:
    """What no job explains can only be looked for on the nodes."""
    if row.unexplained:
        return Link("nodes", {RESOURCE.name: row.resource} if row.resource else {})
    filters = {**_holder_filter(by, row.name), RESOURCE.name: row.resource or NO_ACCELERATOR, "counted": counted}
    return Link("jobs", filters, keeps=_KEPT)


def _link_in_fleet(by: str, name: str | None, counted: str) -> Link:
    return Link("jobs", {**_holder_filter(by, name), "counted": counted}, keeps=_KEPT, all_clusters=True)


def _cards_link(by: str, row: UsageRow) -> Link | None:
    return _link_in_fleet(by, row.name, "cards") if row.holder_cards else None


def _cards_cell(row: UsageRow) -> Cell:
    if row.unexplained or row.holder_cards == 0:
        return Toned(cells.NONE, "dim")
    return Toned(cells.amount("devices", row.holder_cards), "strong")


def _figure(by: str, field: str, key: str, header: str, **options: Any) -> Column[UsageRow]:
    def cell(row: UsageRow) -> Cell:
        value = getattr(row, field)
        return Toned(cells.NONE, "dim") if value == 0 else cells.amount(key, value)

    def link(row: UsageRow) -> Link | None:
        return _jobs_link(by, _counted(field), row) if getattr(row, field) else None

    return Column(field, header, cell, right=True, link=link, **options)


def _any_waits_on_limits(rows: Sequence[UsageRow]) -> bool:
    return any(cells.adds_to_waiting(row.waiting_on_limits, row.waiting) for row in rows)


def _only_jobs_tell(rows: Sequence[UsageRow]) -> bool:
    """Jobs without accelerators that wait on limits show in no other column."""
    return any(row.waiting_on_limits_jobs and not row.waiting_on_limits for row in rows)


def _columns(by: str) -> list[Column[UsageRow]]:
    figure = partial(_figure, by)
    return [
        Column(
            "name",
            "HELD BY" if by == "model" else (label_in(by) or by).upper(),
            partial(_name, by),
            needed=lambda rows: by != "model" or any(row.unexplained for row in rows),
            link=partial(_jobs_link, by, _ANY_FIGURE),
        ),
        Column(
            "holder_cards",
            "ALL CARDS",
            _cards_cell,
            right=True,
            needed=lambda rows: by != "model" and any(row.holder_cards != _cards(row) for row in rows),
            link=partial(_cards_link, by),
            page=OnPage(is_of_group=True),
        ),
        CLUSTER,
        Column("resource", "ACCELERATOR", lambda row: row.resource or Toned(cells.NONE, "dim"), shrink_to=16),
        figure("allocated", "devices", "ALLOC", page=OnPage(title="Allocated", has_gauge=True)),
        figure("cpu", "cpu", "CPU", drop_order=4, page=CORES_ON_PAGE),
        figure("memory", "memory", "GiB", drop_order=3, page=MEMORY_ON_PAGE),
        figure("jobs", "jobs", "JOBS", drop_order=2),
        figure("waiting", "devices", "WAITING", page=OnPage(title="Waits for", has_gauge=True)),
        figure("waiting_jobs", "jobs", "WAITING JOBS", drop_order=1),
        figure(
            "waiting_on_limits", "devices", "LIMITED", needed=_any_waits_on_limits, page=OnPage(title="Waits on limits")
        ),
        figure("waiting_on_limits_jobs", "jobs", "LIMITED JOBS", drop_order=1, needed=_only_jobs_tell),
        figure("waiting_cpu", "cpu", "WAITING CPU", wide_only=True),
        figure("waiting_memory", "memory", "WAITING GiB", wide_only=True),
    ]


def _layout(context: Context, rows: Sequence[UsageRow], look: Look) -> list[str]:
    """A holder's total stands only beside the first of their rows, where it cannot be taken for a row's own figure."""
    repeats = {
        id(row) for above, row in pairwise(rows) if (above.name, above.unexplained) == (row.name, row.unexplained)
    }
    columns = [
        replace(column, cell=lambda row: "" if id(row) in repeats else _cards_cell(row))
        if column.key == "holder_cards"
        else column
        for column in _columns(context.value(BY))
    ]
    return table_lines(columns, rows, look) if rows else []


USAGE = Table(
    name="usage",
    title="Usage",
    help="Who holds and who waits for what, the biggest holder of whole cards first. The rows add up to the "
    "summary's figures.",
    examples=("usage", "usage --by account --model a100", "usage --by label:project", "usage --by model -o csv"),
    parameters=(BY, *_FILTERS),
    row_type=UsageRow,
    rows_of=_rows,
    columns=_columns(OWNER),
    columns_for=lambda parameters: _columns(parameters.get(BY.name, OWNER)),
    identity=("name", "resource", "unexplained"),
    searched=("name", "resource"),
    states=JOB_STATES,
    lists="jobs",
    complete=attrgetter("has_all_jobs"),
    unsure=_ungroupable,
    warnings=_warnings,
    layout=_layout,
)
