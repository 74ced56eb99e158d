"""`nodes NAME --if-drained`: a row for each job that draining the nodes would hit."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from clustertop.analysis.holdings import holding
from clustertop.analysis.moves.drain import Fate, if_drained
from clustertop.analysis.selection import NO_FILTERS, select_nodes
from clustertop.answers.declarations import Context, Table
from clustertop.answers.nodes import NODES
from clustertop.model import Amounts, ConfigError, Snapshot
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column, Link, OnPage
from clustertop.sources.policies import policy_for
from clustertop.text import counted, some_of

_ROOM_CELLS: dict[Fate, cells.Toned] = {
    "yes": cells.Toned("yes", "good"),
    "no": cells.Toned("no", "bad"),
    "unknown": cells.Toned("unknown", "warn"),
    "not_needed": cells.Toned("not needed", None),
}


class HitRow(Struct, frozen=True, kw_only=True):
    cluster: str
    id: str
    """The job's id."""
    user: str | None
    """The job's user."""
    nodes: tuple[str, ...]
    """The drained nodes that it runs on."""
    held: Amounts | None
    """What it holds, on all its nodes."""
    seconds_left: int | None
    """Until its time limit ends it anyway."""
    room: Fate
    """Whether it has room on other nodes now, beside the larger jobs that are hit."""
    moves_to: tuple[str, ...]
    """Where that room is."""
    reason: str | None
    """Why it has none, or why that is not known."""


def _rows(context: Context) -> Iterator[HitRow]:
    if context.filters.names and context.reports and not (_picked(context) or IF_DRAINED.incomplete(context)):
        # A misspelt name must not look like a node that is safe to drain.
        raise ConfigError(f"there is no such node: {some_of(context.filters.names)}; `clustertop nodes` lists them")
    for cluster, snapshot in context.snapshots() if context.filters != NO_FILTERS else ():
        names = {node.name for node in select_nodes(snapshot, context.filters)}
        for job, room, moves_to, reason in if_drained(snapshot, names, policy_for(snapshot)) if names else ():
            ran, limit = cells.seconds_between(job.started_at, snapshot.observed_at), job.time_limit_seconds
            yield HitRow(
                cluster=cluster,
                id=job.id,
                user=job.user,
                nodes=tuple(held.node for held in job.allocations or () if held.node in names),
                held=holding(job),
                seconds_left=None if ran is None or limit is None else max(0, limit - ran),
                room=room,
                moves_to=moves_to,
                reason=reason,
            )


def _picked(context: Context) -> list[str]:
    return [node.name for _, snapshot in context.snapshots() for node in select_nodes(snapshot, context.filters)]


def _shows_all_holders(snapshot: Snapshot) -> bool:
    hides_jobs = snapshot.site_rules is not None and "jobs" in snapshot.site_rules.hidden
    is_placed = all(job.allocations is not None for job in snapshot.jobs or () if job.state == "running")
    return snapshot.has_all_nodes and snapshot.has_all_jobs and is_placed and not hides_jobs


def _footnotes(context: Context, rows: Sequence[HitRow]) -> list[str]:
    if not rows:
        return []
    counts = Counter(row.room for row in rows)
    words: dict[Fate, str] = {
        "yes": "with room elsewhere",
        "no": "without",
        "unknown": "unknown",
        "not_needed": "only serving the node",
    }
    fates = ", ".join(f"{counts[fate]:,} {text}" for fate, text in words.items() if counts[fate] or fate == "yes")
    unseen = [name for name in IF_DRAINED.incomplete(context) if any(row.cluster == name for row in rows)]
    more = f" More may be hit in {some_of(unseen)}." if unseen else ""
    return [f"{counted(len(rows), 'job')} would be hit: {fates}. They are placed together, the largest first.{more}"]


class _DrainTable(Table[HitRow]):
    def why_empty(self, context: Context) -> str:
        if context.filters == NO_FILTERS:
            return "Name the nodes to drain, as in `clustertop nodes NAME --if-drained`."
        if self.incomplete(context):
            return super().why_empty(context)
        return f"No job runs on {some_of(names)}." if (names := _picked(context)) else "No node passes these filters."


_COLUMNS: list[Column[HitRow]] = [
    CLUSTER,
    Column("id", "JOB", lambda row: row.id, shrink_to=16, link=lambda row: Link("job", {"id": row.id})),
    Column("user", "USER", lambda row: row.user or cells.NONE, needed=lambda rows: any(row.user for row in rows)),
    Column("nodes", "ON", lambda row: some_of(row.nodes), shrink_to=8),
    Column(
        "held", "HOLDS", lambda row: cells.accelerators(row.held, short=True), shrink_to=10, page=OnPage(devices="held")
    ),
    Column(
        "left",
        "ENDS IN",
        lambda row: cells.NONE if row.seconds_left is None else cells.duration(row.seconds_left),
        lambda row: row.seconds_left,
        right=True,
    ),
    Column("room", "ROOM", lambda row: _ROOM_CELLS[row.room]),
    Column("reason", "DETAIL", lambda row: row.reason or f"on {some_of(row.moves_to)}", shrink_to=24),
]

IF_DRAINED: Table[HitRow] = _DrainTable(
    name="nodes --if-drained",
    title="If drained",
    help="A row for each job on the named nodes, and whether it has room on the others. Nothing is drained.",
    row_type=HitRow,
    rows_of=_rows,
    columns=_COLUMNS,
    identity=("id",),
    searched=("id", "user", "nodes", "room", "moves_to"),
    states=NODES.states,
    complete=_shows_all_holders,
    lack="did not list all nodes and the jobs on them",
    when_empty="No job would be hit.",
    footnotes=_footnotes,
)
