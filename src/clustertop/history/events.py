"""Keeps the changes of nodes and clusters that reads show. Those of jobs are in the table of runs."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs
from sqlalchemy import Connection, bindparam, select

from clustertop.analysis.past.changes import Seen, compare
from clustertop.history.clusters import StoredCluster
from clustertop.history.schema import events, from_microseconds, to_microseconds
from clustertop.model import Node, Report
from clustertop.model.event import EVENT_KINDS, Event
from clustertop.model.period import Period

_OF_CLUSTER = events.c.cluster_id == bindparam("cluster")
_LAST_STATE = (
    select(events.c.at, events.c.after)
    .where(_OF_CLUSTER, events.c.kind == "cluster_state")
    .order_by(events.c.at.desc())
    .limit(1)
)


def store_events(
    connection: Connection, cluster: StoredCluster, seen: Seen, report: Report, changed_nodes: Sequence[Node] = ()
) -> Seen:
    """Compares a read, good or failed, with what was seen before it. Returns what has been seen after it."""
    last = connection.execute(_LAST_STATE, {"cluster": cluster.id}).first()
    known = Seen(
        at=None if cluster.last_read_at is None else from_microseconds(cluster.last_read_at),
        is_down=last is not None and last.after == "down",
        nodes=seen.nodes,
        knew_all_nodes=seen.knew_all_nodes,
    )
    known, changes = compare(known, report, changed_nodes=changed_nodes)
    rows = [_row(cluster, event) for event in changes]
    for row in rows:
        if last and row["kind"] == "cluster_state":
            # A failure has our clock's time, and a read may have a hub's. The latest state must still sort last.
            row["at"] = max(row["at"], last.at + 1)
    if rows:
        connection.execute(events.insert(), rows)
    return known


def read_events(connection: Connection, cluster_id: int, name: str, period: Period) -> Sequence[Event]:
    within = events.c.at >= to_microseconds(period.start), events.c.at < to_microseconds(period.end)
    query = select(events).where(_OF_CLUSTER, events.c.kind.in_(EVENT_KINDS), *within)
    return [
        Event(
            cluster=name,
            at=from_microseconds(row.at),
            kind=row.kind,
            node=row.node,
            resource=row.resource,
            before=int(row.before) if row.kind == "cards" else row.before,
            after=int(row.after) if row.kind == "cards" else row.after,
            reason=row.reason,
            previous_read_at=from_microseconds(row.previous_read_at),
        )
        for row in connection.execute(query.order_by(events.c.at, events.c.id), {"cluster": cluster_id})
    ]


def _row(cluster: StoredCluster, event: Event) -> dict[str, Any]:
    """PostgreSQL cannot store NUL."""
    fields = structs.asdict(event)
    texts = {
        name: None if fields[name] is None else str(fields[name]).replace("\0", "\N{REPLACEMENT CHARACTER}")
        for name in ("kind", "node", "resource", "before", "after", "reason")
    }
    return {
        "cluster_id": cluster.id,
        "at": to_microseconds(event.at),
        "previous_read_at": cluster.last_read_at,
        **texts,
    }
