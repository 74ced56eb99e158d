"""The tables of a store, as they are in the newest format. Each change to them needs a script in `migrations/`.

Every time is a whole number of microseconds since 1970 in UTC, so that both databases compare and sum times alike.
There are no foreign keys, because each would need an index of its own on the largest tables.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)

FORMAT = 1
FORMAT_TABLE = "clustertop_format"
SECOND = 1_000_000
HALF_HOUR, DAY = 1800 * SECOND, 86400 * SECOND
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)

metadata = MetaData()


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_microseconds(microseconds: int) -> datetime:
    return _EPOCH + _MICROSECOND * microseconds


def _row_id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


clusters = Table(
    "clusters",
    metadata,
    _row_id(),
    Column("name", Text, nullable=False, unique=True),
    Column("scheduler", Text, nullable=False),
    Column("identity", Text),
    # The newest read: its time, and its number among the cluster's reads. The number is 0 before the first.
    Column("last_read_at", BigInteger),
    Column("last_read", Integer, nullable=False),
    # For how long a read stands if no other follows it, as the recorder of the newest read had it.
    Column("max_gap", BigInteger, nullable=False),
    # It grows when something is erased, which tells a running recorder that what it remembers is out of date.
    Column("revision", Integer, nullable=False),
)

cluster_keys = Table(
    "cluster_keys",
    metadata,
    # A `name` under which a recorder knew the cluster, or a `fingerprint` of its newest read.
    _key("kind", Text),
    _key("key", Text),
    _key("cluster_id", Integer),
    sqlite_with_rowid=False,
)

reads = Table(
    "reads",
    metadata,
    _key("cluster_id", Integer),
    _key("at", BigInteger),
    Column("number", Integer, nullable=False),
    Column("attempted_at", BigInteger, nullable=False),
    Column("duration_seconds", Double),
    # The report without its long lists, which are in `spans`.
    Column("shape_id", Integer, nullable=False),
    sqlite_with_rowid=False,
)

coverage = Table(
    "coverage",
    metadata,
    _key("cluster_id", Integer),
    # `reads` stood throughout, `jobs` is where they also had all jobs, and `accounting` was imported whole.
    # The live accounting was `asked` about a period, whether or not it showed every user's jobs.
    _key("kind", Text),
    _key("since", BigInteger),
    Column("until", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

shapes = Table(
    "shapes",
    metadata,
    _row_id(),
    Column("cluster_id", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    # What many spans have in common, as JSON compressed with zlib. A field that it lacks takes its default.
    Column("body", LargeBinary, nullable=False),
    UniqueConstraint("cluster_id", "digest"),
)

spans = Table(
    "spans",
    metadata,
    # `spans.py` explains this key, which finds the spans of one read without a second index.
    _key("cluster_id", Integer),
    _key("length_class", SmallInteger),
    _key("until_read", Integer),
    _key("kind", SmallInteger),
    _key("rank", BigInteger),
    Column("since_read", Integer, nullable=False),
    Column("shape_id", Integer, nullable=False),
    # What the record does not share with others, as a MessagePack array.
    Column("own", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

samples = Table(
    "samples",
    metadata,
    _key("cluster_id", Integer),
    _key("read", Integer),
    # The figures that move at every read, as MessagePack compressed with zlib.
    Column("body", LargeBinary, nullable=False),
)

mappings = Table(
    "mappings",
    metadata,
    _row_id(),
    Column("cluster_id", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    # A JSON object that runs share: their labels, or amounts by resource key.
    Column("body", Text, nullable=False),
    UniqueConstraint("cluster_id", "digest"),
)

IS_LONG_RUN = text(f"ended_at - started_at > {DAY}")
"""A database uses the index of the long runs only for a query that has this very text."""

runs = Table(
    "runs",
    metadata,
    _key("cluster_id", Integer),
    # It is 0 where the scheduler does not tell it.
    _key("submitted_at", BigInteger),
    _key("job_id", Text),
    _key("run", Integer),
    # A digest of the job's uid, and 0 if it has none.
    _key("uid", BigInteger),
    Column("name", Text),
    Column("user_name", Text),
    Column("account", Text),
    Column("workload", Text),
    Column("queue", Text),
    Column("qos", Text),
    Column("labels_id", Integer),
    Column("requested_id", Integer),
    Column("held_id", Integer),
    Column("node_count", Integer),
    Column("eligible_at", BigInteger),
    # The scheduler's first estimate that a read saw.
    Column("expected_start_at", BigInteger),
    Column("started_at", BigInteger),
    Column("ended_at", BigInteger),
    # Of a run that has not ended, when it was last seen. It is null while the cluster's newest read has the run.
    Column("seen_at", BigInteger),
    # The time is that of one of our reads, because the scheduler did not tell its own.
    Column("start_is_estimate", Boolean, nullable=False),
    Column("end_is_estimate", Boolean, nullable=False),
    Column("is_accounted", Boolean, nullable=False),
    # A read showed what it held. That names models and devices which an accounting often does not count.
    Column("held_was_seen", Boolean, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("native_state", Text),
    Column("exit_code", BigInteger),
    Column("time_limit_seconds", BigInteger),
    Column("suspended_seconds", Double, nullable=False),
    Column("cpu_seconds", Double),
    Column("peak_memory_bytes", BigInteger),
    Column("gpu_use", Double),
    Column("peak_gpu_memory_bytes", BigInteger),
    Index("runs_by_end", "cluster_id", "ended_at", "started_at"),
    Index("long_runs", "cluster_id", "started_at", "ended_at", sqlite_where=IS_LONG_RUN, postgresql_where=IS_LONG_RUN),
    sqlite_with_rowid=False,
)

levels = Table(
    "levels",
    metadata,
    _key("cluster_id", Integer),
    _key("at", BigInteger),
    # The cluster's figures from then on, and their running totals, as JSON compressed with zlib. See `levels.py`.
    Column("figures", LargeBinary, nullable=False),
    Column("totals", LargeBinary),
)

events = Table(
    "events",
    metadata,
    _row_id(),
    Column("cluster_id", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("previous_read_at", BigInteger, nullable=False),
    Column("node", Text),
    Column("resource", Text),
    Column("before", Text),
    Column("after", Text),
    Column("reason", Text),
    Index("events_by_time", "cluster_id", "kind", "at"),
)

daily_sums = Table(
    "daily_sums",
    metadata,
    _key("cluster_id", Integer),
    # The number of days since 1970. `sums.py` explains this table and the next.
    _key("day", Integer),
    # Each is empty where the runs have none.
    _key("user_name", Text),
    _key("account", Text),
    _key("queue", Text),
    _key("models", Text),
    _key("resource", Text),
    Column("seconds", Double, nullable=False),
    Column("runs", Integer, nullable=False),
    sqlite_with_rowid=False,
)

held_changes = Table(
    "held_changes",
    metadata,
    _key("cluster_id", Integer),
    # The number of half hours since 1970.
    _key("slot", Integer),
    _key("resource", Text),
    Column("change", Double, nullable=False),
    # The sum of each change times the seconds from the start of the slot until it.
    Column("delayed", Double, nullable=False),
    sqlite_with_rowid=False,
)
