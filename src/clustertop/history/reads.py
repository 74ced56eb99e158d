"""The row of each read. Its shape is the report without what changes at every read and without its long lists."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, select

from clustertop.history.kinds import with_lists, without_lists
from clustertop.history.many_rows import ForEachRow
from clustertop.history.schema import from_microseconds, reads, to_microseconds
from clustertop.history.shared import Shapes, load_shapes
from clustertop.history.spans import Listed
from clustertop.model import Report, Snapshot, totals_of

_NO_TIME = from_microseconds(0)
_INSERT = ForEachRow(reads.insert(), ("cluster_id", "at", "number", "attempted_at", "duration_seconds", "shape_id"))


class ReadShape(Struct, frozen=True):
    report: Report
    """It has no snapshot."""
    snapshot: Snapshot
    has_finished_jobs: bool
    """Whether the recorder asked for them."""


class Head(NamedTuple):
    """A read, but for its lists."""

    number: int
    report: Report
    snapshot: Snapshot
    has_finished_jobs: bool

    def whole_snapshot(self, lists: Sequence[Listed]) -> Snapshot:
        snapshot = with_lists(self.snapshot, [listed.records for listed in lists])
        return replace(snapshot, totals=totals_of(snapshot.nodes)) if snapshot.nodes else snapshot


def store_head(connection: Connection, shapes: Shapes, cluster_id: int, head: Head) -> None:
    # A report that a hub relays may be stale, but its snapshot was good at the time at which it is stored.
    report = Report(
        cluster="",
        source=head.report.source,
        native_id=head.report.native_id,
        identity=head.report.identity,
        via=head.report.via,
        status="partial" if head.snapshot.partial else "ok",
        attempted_at=_NO_TIME,
    )
    shape = ReadShape(report, replace(without_lists(head.snapshot), observed_at=_NO_TIME), head.has_finished_jobs)
    (shape_id,) = shapes.ids(connection, cluster_id, [shape])
    at, attempted_at = to_microseconds(head.snapshot.observed_at), to_microseconds(head.report.attempted_at)
    _INSERT.execute(connection, [(cluster_id, at, head.number, attempted_at, head.report.duration_seconds, shape_id)])


def head_at(connection: Connection, cluster_id: int, at: int) -> Head | None:
    """The last read at or before that time."""
    earlier = select(reads).where(reads.c.cluster_id == cluster_id, reads.c.at <= at)
    if (row := connection.execute(earlier.order_by(reads.c.at.desc()).limit(1)).first()) is None:
        return None
    shape = load_shapes(connection, [row.shape_id], ReadShape)[row.shape_id]
    report = replace(
        shape.report, attempted_at=from_microseconds(row.attempted_at), duration_seconds=row.duration_seconds
    )
    snapshot = replace(shape.snapshot, observed_at=from_microseconds(row.at))
    return Head(row.number, report, snapshot, shape.has_finished_jobs)
