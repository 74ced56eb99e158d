"""Opens a store, for reading or for writing, after making sure that it is ours and of this format."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import msgspec
from sqlalchemy import Connection, column, inspect, select, table
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from clustertop.history.backend import Backend
from clustertop.history.location import Location, NoStoreError, RefusedStoreError, StoreError
from clustertop.history.postgresql import PostgresqlBackend
from clustertop.history.schema import FORMAT, FORMAT_TABLE
from clustertop.history.sqlite import SqliteBackend


class Store:
    """Use it in a `with` block. Every failure of the database is raised as a `StoreError`.

    A store that is opened for reading never changes, and any number of threads may share it. One that is opened for
    writing is created or migrated first, and belongs to one thread at a time.
    """

    backend: Backend

    def __init__(self, location: Location, *, writes: bool = False) -> None:
        self.location = location
        with self.explaining():
            if location.path:
                self.backend = SqliteBackend(location, location.path, writes=writes)
            else:
                self.backend = PostgresqlBackend(location, location.url or "", writes=writes)
            try:
                if writes:
                    self._prepare_for_writing()
                else:
                    self._check_readable()
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A reader sees one state of the store throughout. What a writer does is committed whole, or not at all."""
        with self.explaining(), self.backend.engine.begin() as connection:
            yield connection

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self.backend.explain(error.orig or error) from None
        except sqlite3.Error as error:
            raise self.backend.explain(error) from None
        except PoolTimeoutError:
            raise StoreError(f"the history {self.location} has too many readers; try again later") from None
        except (zlib.error, msgspec.DecodeError):
            raise StoreError(f"the history {self.location} is damaged; restore a backup of it") from None
        except OSError as error:
            what = f"the history {self.location} cannot be used ({error.strerror})"
            raise StoreError(f"{what}; check its folder, or name another --history") from None

    def _stored_format(self) -> int:
        """It is 0 for a database without tables. One that is newer or not ours is refused."""
        with self.transaction() as connection:
            names = inspect(connection).get_table_names()
            if not names:
                return 0
            if FORMAT_TABLE not in names:
                raise self.backend.foreign()
            found = str(connection.scalar(select(table(FORMAT_TABLE, column("version_num")))))
        if not found.isdecimal():
            raise self.backend.foreign()
        if int(found) > FORMAT:
            raise RefusedStoreError(
                f"the history {self.location} has format {found}, and this clustertop knows only {FORMAT}; "
                "it was left as it is, so upgrade clustertop"
            )
        return int(found)

    def _check_readable(self) -> None:
        found = self._stored_format()
        if not found:
            raise NoStoreError(f"there is no history at {self.location}; start one with `clustertop record`")
        if found < FORMAT:
            raise StoreError(
                f"the history {self.location} has the older format {found}; `clustertop record --once` upgrades it"
            )

    def _prepare_for_writing(self) -> None:
        if self._stored_format() < FORMAT:
            with self.backend.migration_lock():
                if self._stored_format() < FORMAT:
                    self._migrate()
        self.backend.prepare_for_writing()

    def _migrate(self) -> None:
        # Alembic is slow to import, and is needed once in the life of a format.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction() as connection:
            self.backend.mark_as_ours(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, str(FORMAT))
