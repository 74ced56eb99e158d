"""Where a store is. Nothing here imports a database library, so any command may ask."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from clustertop.model import ClustertopError, ConfigError
from clustertop.transport.files import typed_path

MAX_GAP_SECONDS = 900.0
"""For how long a read stands if no other follows it, unless the recorder is told otherwise."""

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]*)://", re.IGNORECASE)
_POSTGRESQL_SCHEMES = "postgresql", "postgres", "postgresql+psycopg"


class StoreError(ClustertopError):
    """A store cannot be opened, read or written. Its text never has a password."""


class RefusedStoreError(StoreError):
    """It is newer, damaged or not ours, so trying again is of no use."""


class NoStoreError(StoreError):
    """Nothing has been recorded at this location."""


@dataclass(frozen=True)
class Location:
    """A SQLite file or a PostgreSQL database. As text, it has no login and no options."""

    path: Path | None = None
    url: str | None = field(default=None, repr=False)
    is_default: bool = False
    """Nobody named it."""

    @property
    def is_unused_default(self) -> bool:
        return self.is_default and self.path is not None and not self.path.exists()

    def __str__(self) -> str:
        if self.url is None:
            return str(self.path)
        # An unescaped password can hold any character, so all that comes before the last @ is left out.
        before_options, _, options = self.url.partition("://")[2].partition("?")
        return "postgresql://" + ("..." if "@" in options else before_options.rpartition("@")[2])


def locate(named: str | os.PathLike[str] | None) -> Location:
    """Takes what `--history` or the config says. With nothing, it gives the user's own store."""
    if not named:
        state = typed_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        return Location(path=state / "clustertop/history.db", is_default=True)
    text = os.fspath(named).strip()
    if url := _URL.match(text):
        if url["scheme"].lower() not in _POSTGRESQL_SCHEMES:
            raise ConfigError(
                f"history cannot be kept at {url[0]}...; give a file's path, or postgresql://HOST/DATABASE"
            )
        return Location(url="postgresql://" + text[url.end() :])
    if re.search(r"\b(password|dbname)\s*=|:.*@", text):
        raise ConfigError("history looks like a database's settings; write them as postgresql://USER@HOST/DATABASE")
    return Location(path=typed_path(text).absolute())
