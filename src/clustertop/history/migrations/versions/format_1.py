"""Format 1: the first tables, and the view `jobs` for people's own queries."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_TIME = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%SZ', {} / 1000000, 'unixepoch')",
    "postgresql": "to_timestamp({} / 1000000)",
}
_JSON = {"sqlite": "{}", "postgresql": "CAST({} AS jsonb)"}


def upgrade() -> None:
    _create_tables()
    time, json = (forms[op.get_bind().dialect.name].format for forms in (_TIME, _JSON))
    op.execute(f"""
        CREATE VIEW jobs AS SELECT
            clusters.name AS cluster, job_id, runs.name, user_name, account, workload, queue, qos, outcome, exit_code,
            {time("NULLIF(submitted_at, 0)")} AS submitted_at,
            {time("started_at")} AS started_at,
            {time("ended_at")} AS ended_at,
            end_is_estimate,
            (started_at - COALESCE(eligible_at, NULLIF(submitted_at, 0))) / 1000000 AS waited_seconds,
            (ended_at - started_at) / 1000000 - suspended_seconds AS held_seconds,
            time_limit_seconds, node_count,
            {json("held.body")} AS held,
            {json("requested.body")} AS requested,
            {json("labels.body")} AS labels,
            cpu_seconds, peak_memory_bytes, gpu_use
        FROM runs
        JOIN clusters ON clusters.id = runs.cluster_id
        LEFT JOIN mappings AS held ON held.id = held_id
        LEFT JOIN mappings AS requested ON requested.id = requested_id
        LEFT JOIN mappings AS labels ON labels.id = labels_id
    """)


def _create_tables() -> None:
    op.create_table(
        "cluster_keys",
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("kind", "key", "cluster_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "clusters",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scheduler", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=True),
        sa.Column("last_read_at", sa.BigInteger(), nullable=True),
        sa.Column("last_read", sa.Integer(), nullable=False),
        sa.Column("max_gap", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "coverage",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("since", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "kind", "since"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_sums",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("account", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("queue", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("models", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("resource", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "day", "user_name", "account", "queue", "models", "resource"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("cluster_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("previous_read_at", sa.BigInteger(), nullable=False),
        sa.Column("node", sa.Text(), nullable=True),
        sa.Column("resource", sa.Text(), nullable=True),
        sa.Column("before", sa.Text(), nullable=True),
        sa.Column("after", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_time", "events", ["cluster_id", "kind", "at"], unique=False)
    op.create_table(
        "held_changes",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("resource", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("change", sa.Double(), nullable=False),
        sa.Column("delayed", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "slot", "resource"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "levels",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("figures", sa.LargeBinary(), nullable=False),
        sa.Column("totals", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("cluster_id", "at"),
    )
    op.create_table(
        "mappings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("cluster_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("cluster_id", "digest"),
    )
    op.create_table(
        "reads",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("attempted_at", sa.BigInteger(), nullable=False),
        sa.Column("duration_seconds", sa.Double(), nullable=True),
        sa.Column("shape_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "at"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("submitted_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("run", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("uid", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=True),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("workload", sa.Text(), nullable=True),
        sa.Column("queue", sa.Text(), nullable=True),
        sa.Column("qos", sa.Text(), nullable=True),
        sa.Column("labels_id", sa.Integer(), nullable=True),
        sa.Column("requested_id", sa.Integer(), nullable=True),
        sa.Column("held_id", sa.Integer(), nullable=True),
        sa.Column("node_count", sa.Integer(), nullable=True),
        sa.Column("eligible_at", sa.BigInteger(), nullable=True),
        sa.Column("expected_start_at", sa.BigInteger(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("seen_at", sa.BigInteger(), nullable=True),
        sa.Column("start_is_estimate", sa.Boolean(), nullable=False),
        sa.Column("end_is_estimate", sa.Boolean(), nullable=False),
        sa.Column("is_accounted", sa.Boolean(), nullable=False),
        sa.Column("held_was_seen", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("native_state", sa.Text(), nullable=True),
        sa.Column("exit_code", sa.BigInteger(), nullable=True),
        sa.Column("time_limit_seconds", sa.BigInteger(), nullable=True),
        sa.Column("suspended_seconds", sa.Double(), nullable=False),
        sa.Column("cpu_seconds", sa.Double(), nullable=True),
        sa.Column("peak_memory_bytes", sa.BigInteger(), nullable=True),
        sa.Column("gpu_use", sa.Double(), nullable=True),
        sa.Column("peak_gpu_memory_bytes", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("cluster_id", "submitted_at", "job_id", "run", "uid"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "long_runs",
        "runs",
        ["cluster_id", "started_at", "ended_at"],
        unique=False,
        sqlite_where=sa.text("ended_at - started_at > 86400000000"),
        postgresql_where=sa.text("ended_at - started_at > 86400000000"),
    )
    op.create_index("runs_by_end", "runs", ["cluster_id", "ended_at", "started_at"], unique=False)
    op.create_table(
        "samples",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("read", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "read"),
    )
    op.create_table(
        "shapes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("cluster_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("cluster_id", "digest"),
    )
    op.create_table(
        "spans",
        sa.Column("cluster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("length_class", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("until_read", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("rank", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("since_read", sa.Integer(), nullable=False),
        sa.Column("shape_id", sa.Integer(), nullable=False),
        sa.Column("own", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "length_class", "until_read", "kind", "rank"),
        sqlite_with_rowid=False,
    )
