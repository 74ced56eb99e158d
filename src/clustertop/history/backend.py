"""The little in which SQLite and PostgreSQL differ: connecting, locking and explaining failures."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from sqlalchemy import Connection, Engine

from clustertop.history.location import Location, RefusedStoreError, StoreError

WAIT_SECONDS = 10
"""How long a statement waits for a lock, and a connection for its server."""
MIGRATION_WAIT_SECONDS = 600


class Backend(ABC):
    engine: Engine

    def __init__(self, location: Location) -> None:
        self.location = location

    @abstractmethod
    def migration_lock(self) -> AbstractContextManager[None]:
        """Keeps other recorders from creating or migrating the store at the same time."""

    def mark_as_ours(self, connection: Connection) -> None:  # noqa: B027
        """Is called in the transaction that creates the tables."""

    def prepare_for_writing(self) -> None:  # noqa: B027
        """Is called once the store is known to be ours, and of this format."""

    @abstractmethod
    def lock_clusters(self, connection: Connection) -> None:
        """Keeps others from adding a cluster until this transaction ends."""

    @abstractmethod
    def take_lease(self, connection: Connection, cluster_id: int) -> bool:
        """Whether this process may record the cluster. It keeps the lease until it closes the store, or dies."""

    @abstractmethod
    def give_up_lease(self, connection: Connection, cluster_id: int) -> None:
        """Lets another recorder have a lease that this process holds."""

    @abstractmethod
    def scrub(self) -> None:
        """Removes what deleted rows have left behind in the database's files."""

    @abstractmethod
    def explain(self, error: BaseException) -> StoreError:
        """Takes an error of the database's driver."""

    def close(self) -> None:
        self.engine.dispose()

    def foreign(self) -> StoreError:
        return RefusedStoreError(
            f"{self.location} is not a clustertop history, so it was left alone; name another --history"
        )
