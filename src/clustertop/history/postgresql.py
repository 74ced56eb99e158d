"""A store in PostgreSQL. Leases and the migration lock are advisory locks, which end with their holder's session."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from sqlalchemy import Connection, create_engine, func, select

from clustertop.history.backend import MIGRATION_WAIT_SECONDS, WAIT_SECONDS, Backend
from clustertop.history.location import Location, StoreError
from clustertop.history.schema import metadata
from clustertop.model import ConfigError
from clustertop.privacy.secrets import without_secrets
from clustertop.text import one_line

_LOCK_SPACE = int.from_bytes(b"ctop")
_MIGRATION_LOCK, _CLUSTERS_LOCK = -1, -2
"""A lease has its cluster's id, which is positive."""
_CLIENT_DEFAULTS = {
    "connect_timeout": WAIT_SECONDS,
    "application_name": "clustertop",
    "client_encoding": "utf8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# The keepalives let the server notice a recorder whose host has vanished, and so free its leases.
_SESSION_SETTINGS = (
    f"SET lock_timeout = '{WAIT_SECONDS}s'; SET statement_timeout = '{MIGRATION_WAIT_SECONDS}s'; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
)
_ADVICE = {
    "42501": "a reader needs SELECT on its tables, and a recorder must own them",
    "25006": "record with a role that may write",
    "53100": "make room on the server's disk, or shorten --keep",
    "55P03": "another session holds a lock, so try again later",
}


class PostgresqlBackend(Backend):
    def __init__(self, location: Location, url: str, *, writes: bool) -> None:
        super().__init__(location)
        if not find_spec("psycopg"):
            raise ConfigError("history in PostgreSQL needs its driver; run pip install 'clustertop[postgresql]'")
        import psycopg

        # The driver's messages quote what they cannot parse, and a host's name is where half a password would land.
        malformed = ConfigError(
            "the history's address is malformed; write postgresql://USER@HOST:PORT/DATABASE, "
            "and keep the password in ~/.pgpass, or percent-encode it"
        )
        try:
            given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            raise malformed from None
        if any("@" in given.get(part, "") for part in ("host", "port", "dbname")):
            raise malformed
        self._passwords = given.get("password"), given.get("sslpassword")

        def connect() -> psycopg.Connection[Any]:
            connection = psycopg.connect(**{**_CLIENT_DEFAULTS, **given})
            connection.execute(_SESSION_SETTINGS)
            connection.commit()
            return connection

        # A reader's queries must all see one state. A writer has one session, which holds its leases.
        reading = {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=connect,
            hide_parameters=True,
            pool_pre_ping=True,
            pool_use_lifo=True,
            execution_options={} if writes else reading,
        )

    @contextmanager
    def migration_lock(self) -> Iterator[None]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{MIGRATION_WAIT_SECONDS}s'")
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK_SPACE, _MIGRATION_LOCK)))
            yield

    def lock_clusters(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK_SPACE, _CLUSTERS_LOCK)))

    def take_lease(self, connection: Connection, cluster_id: int) -> bool:
        leases: set[int] = connection.info.setdefault("leases", set())  # It is emptied when the session is lost.
        if cluster_id not in leases and connection.scalar(select(func.pg_try_advisory_lock(_LOCK_SPACE, cluster_id))):
            leases.add(cluster_id)
        return cluster_id in leases

    def give_up_lease(self, connection: Connection, cluster_id: int) -> None:
        connection.execute(select(func.pg_advisory_unlock(_LOCK_SPACE, cluster_id)))
        connection.info["leases"].remove(cluster_id)

    def scrub(self) -> None:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(metadata.tables)}")

    def explain(self, error: BaseException) -> StoreError:
        # Only the first line is told, because the details quote rows.
        said = one_line(without_secrets(str(error).partition("\n")[0], *self._passwords), 300)
        advice = _ADVICE.get(getattr(error, "sqlstate", None) or "", "check the server, the database and the login")
        return StoreError(f"the history {self.location} could not be used ({said}); {advice}")
