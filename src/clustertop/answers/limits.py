"""The limits table: what binds the viewer, how much of it is used, and what is left."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from clustertop.analysis.limits import (
    BUDGET_SUFFIX,
    MOST_JOBS,
    Caveats,
    ClusterLimits,
    LimitRow,
    caveats_of,
    is_counted,
    is_rule_for_each,
    knows_viewer,
)
from clustertop.analysis.selection import matches
from clustertop.analysis.status import ClusterStatus
from clustertop.answers.declarations import Context, Table
from clustertop.answers.parameters import MODEL, NAME, QUEUE, RESOURCE, VIEWER, Parameter
from clustertop.model import Snapshot
from clustertop.model.keys import BYTES, class_of, is_accelerator, model_of
from clustertop.model.limit import EVERYBODYS_LIMITS, TIME, WITHIN_ONE_JOB
from clustertop.model.units import CORE
from clustertop.render import cells
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import CLUSTER, Column, Link
from clustertop.sources.policies import policy_for
from clustertop.text import some_of

ALL = Parameter("all", "Everybody's, as a tree.", ("--all",), switch=True)

_SCOPE_WORDS = {
    "qos": "QOS",
    "local_queue": "LocalQueue",
    "cluster_queue": "ClusterQueue",
    "volcano_queue": "Volcano queue",
    "parallel_environment": "PE",
}
_KIND_SIGNS = {"maximum": "", "minimum": "min ", "guarantee": "kept "}
_CAVEATS_SHOWN = 3
_HOUR = 3600
_JOBS_SHOWN, _JOBS_SHOWN_WIDE = 3, 5
_SCOPES_WITH_VARIANTS = "user", "local_queue", "cluster_queue", "cohort", "rule"
"""Their limits hold only for one of a user's accounts, or for one flavor, host or queue."""
_NOTHING = Toned(cells.NONE, "dim")


class LimitsDocument(Struct):
    clusters: list[ClusterStatus]
    rows: Sequence[LimitRow]
    unread: list[str]
    """The clusters whose rows may be missing: their limits were not all read, or it is not known who asks."""


def _rows(context: Context) -> Iterator[LimitRow]:
    queue = context.filters.queue
    for cluster, snapshot in context.snapshots():
        limits = ClusterLimits(cluster, snapshot, policy_for(snapshot))
        rows = limits.of_everybody(queue) if context.value(ALL) else limits.of_viewer(queue)
        yield from (row for row in rows if _is_wanted(row, context))


def _is_wanted(row: LimitRow, context: Context) -> bool:
    filters, key = context.filters, row.resource.removesuffix(BUDGET_SUFFIX)
    names = [name for name in (row.owner, row.subject) if name]
    if filters.names and not any(matches(name, pattern) for name in names for pattern in filters.names):
        return False

    def is_picked(key: str) -> bool:
        return filters.wants_model([key]) and filters.wants_resource(key)

    if is_picked(key):
        return True
    # A bound on a whole class binds each of its models.
    if not is_accelerator(key) or model_of(key):
        return False
    snapshot = dict(context.snapshots())[row.cluster]
    return any(is_picked(other) for other in snapshot.totals if class_of(other) == key)


def _caveats(context: Context) -> dict[str, Caveats]:
    if context.value(ALL):
        return {cluster: Caveats() for cluster, _ in context.snapshots()}
    queue = context.filters.queue
    return {cluster: caveats_of(snapshot, policy_for(snapshot), queue) for cluster, snapshot in context.snapshots()}


def _unsure(context: Context) -> Iterator[str]:
    for cluster, snapshot in context.snapshots():
        if context.value(ALL):
            lacks_some = snapshot.limits_read != "everybody"
        else:
            lacks_some = _lacks_groups(snapshot) or (_lacks_viewer(snapshot, context) and _names_people(snapshot))
        if lacks_some or context.once(_caveats)[cluster].unseen or (snapshot.names_hidden and context.filters.names):
            yield cluster


def _lacks_groups(snapshot: Snapshot) -> bool:
    viewer = snapshot.viewer
    is_user_alone = bool(viewer and viewer.user and not viewer.groups)
    return is_user_alone and any(limit.per == "group" for limit in snapshot.limits or ())


def _lacks_viewer(snapshot: Snapshot, context: Context) -> bool:
    return not knows_viewer(snapshot, policy_for(snapshot), context.filters.queue)


def _names_people(snapshot: Snapshot) -> bool:
    return any(limit.subject or limit.scope == "user" for limit in snapshot.limits or ())


def _warnings(context: Context) -> list[str]:
    def clusters(*, read: str) -> list[str]:
        return [cluster for cluster, snapshot in context.snapshots() if snapshot.limits_read == read]

    warnings = []
    if unread := clusters(read="nobody"):
        warnings.append(f"{some_of(unread)}: limits were not read, so there may be some that are not shown")
    if context.value(ALL) and (own_only := clusters(read="user")):
        warnings.append(f"{some_of(own_only)}: only the reader's own limits were read")
    for cluster, caveats in context.once(_caveats).items():
        warnings += [f"{cluster}: not shown: {notice.message}" for notice in caveats.unseen[:_CAVEATS_SHOWN]]
        if caveats.shut_out:
            warnings.append(f"{cluster}: you can submit nothing, as {caveats.shut_out.message}")
    return warnings


def _none_means(context: Context) -> str:
    if context.value(ALL):
        return "No limits are set."
    if shut_out := [cluster for cluster, caveats in context.once(_caveats).items() if caveats.shut_out]:
        return f"There are no limits to show, because you cannot submit jobs on {some_of(shut_out)}."
    return "No limit applies to you."


def _footnotes(context: Context, rows: Sequence[LimitRow]) -> list[str]:
    notes = []
    if not context.value(ALL):
        with_rows = {row.cluster for row in rows}
        unknown = [
            cluster
            for cluster, snapshot in context.snapshots()
            if cluster in with_rows and _lacks_viewer(snapshot, context)
        ]
        if unknown:
            notes.append(
                f"It is not known who you are on {some_of(unknown)}, so these limits may not be yours. "
                "Name a user (--as), or a namespace or role (-n)."
            )
        if without_groups := [cluster for cluster, snapshot in context.snapshots() if _lacks_groups(snapshot)]:
            notes.append(
                f"Your groups on {some_of(without_groups)} are not known, so other limits on groups may bind you. "
                "Name them (--as-group)."
            )
    if any(map(_can_borrow, rows)):
        notes.append("LEFT includes what can be borrowed.")
    return notes


def _can_borrow(row: LimitRow) -> bool:
    if row.bound is None or row.used is None or row.left is None:
        return False
    return row.left > max(0, row.bound - row.used)


def _owner(row: LimitRow) -> str:
    name = "server" if row.scope == "server" else f"{_SCOPE_WORDS.get(row.scope, row.scope)} {row.owner}"
    # The page strips spaces from a cell, so the tree is drawn with marks.
    return "· " * row.depth + name


def _owner_link(row: LimitRow) -> Link | None:
    if row.scope in ("queue", "user"):
        return Link("jobs", {row.scope: row.owner})
    return Link("jobs", {"account": ",".join((row.owner, *row.accounts_below))}) if row.scope == "account" else None


def _counted_for(row: LimitRow) -> str:
    if row.per == "all":
        return "all"
    return f"{row.per} {row.subject}" if row.subject else f"each {row.per}"


def _resource(row: LimitRow) -> str:
    key = row.resource.removesuffix(BUDGET_SUFFIX)
    label = cells.resource_label(key).replace("submitted_jobs", "submitted jobs")
    if key == row.resource:
        return label
    return "run time in all" if key == TIME else f"{label} hours"


def _amount(row: LimitRow, value: int | None) -> str:
    key = row.resource.removesuffix(BUDGET_SUFFIX)
    if key == TIME:
        return cells.duration(value)
    if key != row.resource and value and key not in ("cpu", *BYTES):
        return cells.amount("cpu", value * CORE // _HOUR)  # As for cores, a part of an hour then shows.
    return cells.amount(key, value // _HOUR if value and key != row.resource else value)


def _used(row: LimitRow) -> Cell:
    return _amount(row, row.used) if is_counted(row.per, row.subject) else _NOTHING


def _left(row: LimitRow) -> Cell:
    if row.kind != "maximum" or row.per in WITHIN_ONE_JOB or is_rule_for_each(row.per, row.subject):
        return _NOTHING
    return Toned(_amount(row, row.left), "good" if row.left else "warn")


def _jobs(row: LimitRow, shown: int = _JOBS_SHOWN) -> Cell:
    if not row.jobs:
        return cells.UNKNOWN if row.jobs is None else _NOTHING
    return some_of(row.jobs, shown) + (" at least" if len(row.jobs) == MOST_JOBS else "")


def _jobs_link(row: LimitRow) -> Link | None:
    return Link("job", {"id": row.jobs[0]}) if row.jobs else None


def _which(row: LimitRow) -> str:
    return ", ".join(filter(None, [row.variant, *row.conditions]))


def _needs_which(rows: Sequence[LimitRow]) -> bool:
    """Whether two rows would look alike without it, or one binds only some jobs."""
    alike = {(row.cluster, row.scope, row.owner, row.per, row.subject, row.resource, row.native_name) for row in rows}
    return len(alike) < len(rows) or any(row.conditions or row.scope in _SCOPES_WITH_VARIANTS for row in rows)


_COLUMNS: list[Column[LimitRow]] = [
    CLUSTER,
    Column("owner", "SET ON", _owner, shrink_to=22, link=_owner_link),
    Column("subject", "FOR", _counted_for, needed=lambda rows: any(row.per != "all" for row in rows), shrink_to=12),
    Column("counted", "RESOURCE", _resource, attrgetter("resource"), shrink_to=14),
    Column("variant", "WHICH", _which, needed=_needs_which, shrink_to=10),
    Column("bound", "LIMIT", lambda row: _KIND_SIGNS[row.kind] + _amount(row, row.bound), right=True),
    Column("used", "USED", _used, right=True),
    Column("left", "LEFT", _left, right=True),
    Column(
        "jobs",
        "HELD BY",
        _jobs,
        lambda row: None if row.jobs is None else len(row.jobs),
        wide_cell=lambda row: _jobs(row, shown=_JOBS_SHOWN_WIDE),
        link=_jobs_link,
        shrink_to=9,
        drop_order=2,
    ),
    Column("native_name", "SETTING", lambda row: row.native_name or _NOTHING, drop_order=1),
]

LIMITS: Table[LimitRow] = Table(
    name="limits",
    title="Limits",
    help="The limits and quotas that bind you, tightest first: what is used, what is left, and which jobs hold it.\n\n"
    "LEFT is what one more job can have. It includes what can be borrowed, and is never more than a parent account "
    "has left. `fit` judges by the same figures.",
    examples=(
        "limits",
        "limits --as amara      another user's",
        "limits -n vision       those of a job in this queue or namespace",
        "limits --all           the tree of accounts or cohorts",
    ),
    parameters=(ALL, *VIEWER, NAME, MODEL, RESOURCE, QUEUE),
    row_type=LimitRow,
    rows_of=_rows,
    columns=_COLUMNS,
    identity=("scope", "owner", "per", "subject", "resource", "kind", "variant", "native_name"),
    searched=("scope", "owner", "subject", "resource", "variant", "native_name", "jobs"),
    lists="queues",
    needs_limits=lambda context: EVERYBODYS_LIMITS if context.value(ALL) else context.viewers_limits,
    complete=lambda snapshot: snapshot.limits_read != "nobody",
    document_class=LimitsDocument,
    document_fields=lambda context: {"unread": LIMITS.incomplete(context)},
    unsure=_unsure,
    none_means=_none_means,
    warnings=_warnings,
    footnotes=_footnotes,
)
