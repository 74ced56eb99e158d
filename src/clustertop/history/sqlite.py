"""A store in one SQLite file.

Leases and the migration lock are locks on empty files beside it, which the system releases when their holder dies.
The database file itself is opened only through SQLite, because closing any other descriptor of it would drop the
locks that SQLite holds in this process.
"""

import fcntl
import os
import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import Connection, QueuePool, create_engine, event

from clustertop.history.backend import MIGRATION_WAIT_SECONDS, WAIT_SECONDS, Backend
from clustertop.history.location import Location, NoStoreError, RefusedStoreError, StoreError

APPLICATION_ID = int.from_bytes(b"ctop")
_SMALLEST_PAGE = 512
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "gluster", "afs", "panfs", "weka", "9p", "ocfs", "gfs"),
    *("fuse.", "virtiofs", "pvfs", "orangefs"),
)
"""How the names of their types begin. WAL needs shared memory, which hosts cannot share through such a file."""
_DAMAGED = "is damaged", "it was left as it is; restore a backup, or name another --history"
_EXPLANATIONS = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: ("cannot grow, because its disk is full", "make room, or shorten --keep"),
    sqlite3.SQLITE_BUSY: ("is locked by another program", "close that program, or try again later"),
    sqlite3.SQLITE_READONLY: ("may not be written", "check who owns it and its folder"),
    sqlite3.SQLITE_CANTOPEN: ("cannot be opened", "check that it is a file, and who owns it and its folder"),
    sqlite3.SQLITE_IOERR: ("could not be read or written", "check its disk and your quota"),
}


class SqliteBackend(Backend):
    def __init__(self, location: Location, path: Path, *, writes: bool) -> None:
        super().__init__(location)
        self._path, self._writes = path.resolve(), writes
        self._leases: dict[int, int] = {}
        if not self._path.exists():
            if not writes:
                raise NoStoreError(f"there is no history at {location}; start one with `clustertop record`")
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                # SQLite gives its journal and WAL files the mode of this one.
                self._path.touch(mode=0o600, exist_ok=False)
        self._refuse_foreign_file()
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, hide_parameters=True)
        # The driver would begin no transaction for a query or for DDL, and a writer must not wait until it writes.
        begin = "BEGIN IMMEDIATE" if writes else "BEGIN"
        event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql(begin))

    def _connect(self) -> sqlite3.Connection:
        # A reader opens it for writing too, where it may, since it must roll back what a killed recorder left.
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw", WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.execute("PRAGMA secure_delete = ON" if self._writes else "PRAGMA query_only = ON")
        return connection

    def _refuse_foreign_file(self) -> None:
        """Looks at the file as immutable, which leaves no journal or lock beside somebody else's database."""
        if not self._path.is_file() or 0 < self._path.stat().st_size < _SMALLEST_PAGE:
            raise self.foreign()
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as connection:
                (schema_version,) = connection.execute("PRAGMA schema_version").fetchone()
                (application_id,) = connection.execute("PRAGMA application_id").fetchone()
        except sqlite3.DatabaseError as error:
            # A file that is being written can look damaged without its journal, so that is judged later.
            if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
                raise self.explain(error) from None
        else:
            # A recorder that is just starting, or that was killed then, has left a database that never had a table.
            if application_id != APPLICATION_ID and (application_id or schema_version):
                raise self.foreign()

    @contextmanager
    def migration_lock(self) -> Iterator[None]:
        give_up_at = time.monotonic() + MIGRATION_WAIT_SECONDS
        while (descriptor := self._try_lock("migration")) is None:
            if time.monotonic() > give_up_at:
                raise StoreError(f"another recorder is still migrating {self.location}; try again later")
            time.sleep(0.05)
        try:
            yield
        finally:
            os.close(descriptor)

    def mark_as_ours(self, connection: Connection) -> None:
        self._path.chmod(0o600)  # It may have been there, empty.
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")

    def prepare_for_writing(self) -> None:
        is_shared = is_on_network(self._path)
        if is_shared:
            self._claim_for_this_host()
        give_up_at = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                with closing(self._connect()) as connection:
                    connection.execute(f"PRAGMA journal_mode = {'DELETE' if is_shared else 'WAL'}")
                return
            except sqlite3.OperationalError as error:
                # SQLite does not wait for another writer when it changes the mode, since that could deadlock.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                    raise
            time.sleep(0.05)

    def _claim_for_this_host(self) -> None:
        """Locks often do not reach other hosts, so the first host that records here is the only one that may."""
        claim, this_host = self._locks_folder() / "host", socket.gethostname()
        with suppress(FileExistsError):
            claim.symlink_to(this_host)  # Making a link is atomic on every network file system.
        if (host := str(claim.readlink())) != this_host:
            raise StoreError(
                f"{self.location} is on a network file system, and the host {host} records to it; record there, "
                f"use PostgreSQL, or delete {claim} if {host} has stopped"
            )

    def lock_clusters(self, connection: Connection) -> None:
        """A writer's transaction has the whole file to itself already."""

    def take_lease(self, connection: Connection, cluster_id: int) -> bool:
        if cluster_id not in self._leases and (descriptor := self._try_lock(f"cluster-{cluster_id}")) is not None:
            self._leases[cluster_id] = descriptor
        return cluster_id in self._leases

    def give_up_lease(self, connection: Connection, cluster_id: int) -> None:
        os.close(self._leases.pop(cluster_id))

    def _locks_folder(self) -> Path:
        folder = self._path.with_name(f"{self._path.name}-locks")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def _try_lock(self, name: str) -> int | None:
        descriptor = os.open(self._locks_folder() / name, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return None
            raise
        return descriptor

    def scrub(self) -> None:
        with closing(self._connect()) as connection:
            connection.execute("VACUUM")
            (is_blocked, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise StoreError(f"a reader keeps old pages of {self.location} in use; run this again when it has ended")

    def explain(self, error: BaseException) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return self.foreign()
        what, advice = _EXPLANATIONS.get(code, (f"could not be used ({error})", "check that nobody has altered it"))
        kind = RefusedStoreError if code == sqlite3.SQLITE_CORRUPT else StoreError
        return kind(f"the history {self.location} {what}; {advice}")

    def close(self) -> None:
        super().close()
        while self._leases:
            os.close(self._leases.popitem()[1])


def is_on_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place the later one counts, as when an automounter has mounted a home folder.
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and innermost.fstype.startswith(_NETWORK_FILE_SYSTEMS)
