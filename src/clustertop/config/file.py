"""The TOML config: where it is, and what it may say."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path
from typing import Any

from clustertop.model import ConfigError, SourceError
from clustertop.model.keys import CLASSES, is_key
from clustertop.parsing.quantities import parse_duration
from clustertop.text import suggestion
from clustertop.transport.encoding import decode_text, not_text
from clustertop.transport.files import read_settings, typed_path

SYSTEM_PATH = Path("/etc/clustertop/config.toml")
MAX_TIMEOUT = 86_400
_NUMBER = re.compile(r"-?[0-9.,:]{1,10} ?[a-z]{0,8}")
_KEYS = ("clusters", "timeout", "resources", "history", "min_interval")


@dataclass(frozen=True)
class Config:
    """What one file says, or what the site's and the user's say together."""

    files: tuple[Path, ...] = ()
    """The files that were read. Where two disagree, the later one wins."""
    timeout: float | None = None
    resources: Mapping[str, str] = field(default_factory=dict)
    history: str | None = field(default=None, repr=False)
    """A file's path or a PostgreSQL URL, which may have a password."""
    min_interval: float = 0
    """The fewest seconds between two reads of a real cluster by anything that keeps reading."""
    clusters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    origins: Mapping[str, Path] = field(default_factory=dict)
    """The file that each cluster is in."""
    overridden: Mapping[str, Path] = field(default_factory=dict)
    """The earlier file of each cluster that a later file defines again."""

    @property
    def path(self) -> Path | None:
        """The file that has the last word."""
        return self.files[-1] if self.files else None

    def extended_by(self, later: "Config") -> "Config":
        """A cluster is replaced whole, so that the site's credentials never go to an address that the user chose."""
        return Config(
            files=self.files + later.files,
            timeout=later.timeout or self.timeout,
            resources={**self.resources, **later.resources},
            history=later.history or self.history,
            min_interval=max(self.min_interval, later.min_interval),
            clusters={**self.clusters, **later.clusters},
            origins={**self.origins, **later.origins},
            overridden={name: path for name, path in self.origins.items() if name in later.clusters},
        )


def user_path() -> Path:
    return typed_path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "clustertop/config.toml"


def named_path(given: str | os.PathLike[str] | None) -> Path | None:
    named = given or os.environ.get("CLUSTERTOP_CONFIG")
    return typed_path(named) if named else None


def site_config() -> Config:
    """Reads the config that the user's own adds to. One that the user may not read is meant for some service."""
    is_readable = os.path.isfile(SYSTEM_PATH) and os.access(SYSTEM_PATH, os.R_OK)  # noqa: PTH113
    return _read(SYSTEM_PATH) if is_readable else Config()


def load_config(given: str | os.PathLike[str] | None = None) -> Config:
    """A file that the user names replaces the site's, but for its floor. It must exist, so that a slip is noticed."""
    if path := named_path(given):
        named = _read(path)
        with suppress(ConfigError):  # Naming a file is how people carry on while the site's is broken.
            named = replace(named, min_interval=max(named.min_interval, site_config().min_interval))
        return named
    if os.path.isfile(user_path()):  # noqa: PTH113  (pathlib raises if the folder is closed)
        return site_config().extended_by(_read(user_path()))
    return _read(SYSTEM_PATH) if os.path.isfile(SYSTEM_PATH) else Config()  # noqa: PTH113


def _read(path: Path) -> Config:
    try:
        text = decode_text(read_settings(path))
    except SourceError as error:
        raise ConfigError(str(error)) from None
    return parse_config(text, path)


def parse_config(text: str, path: Path) -> Config:
    import tomllib  # It is slow to import, and there is often no config.

    if "\0" in text:
        raise ConfigError(str(not_text(str(path))))
    try:
        document = tomllib.loads(text)
        for key in document:
            if key not in _KEYS:
                raise ConfigError(f"unknown key {key!r}; {suggestion(key, _KEYS)}")
        clusters = document.get("clusters", {})
        if not isinstance(clusters, dict) or not all(isinstance(table, dict) for table in clusters.values()):
            raise ConfigError('write each cluster as a table: [clusters.NAME], then url = "ADDRESS"')
        return Config(
            files=(path,),
            timeout=read_timeout(document.get("timeout")),
            resources=read_resources(document.get("resources")),
            history=_read_history(document.get("history"), path),
            min_interval=read_timeout(document.get("min_interval"), "min_interval") or 0,
            clusters=clusters,
            origins=dict.fromkeys(clusters, path),
        )
    except (ValueError, RecursionError) as error:  # A number of thousands of digits is a plain ValueError.
        unquoted = str(error).startswith(("Invalid value", "Expected newline"))
        advice = 'put any value but a plain number in straight quotes, as in timeout = "30s"'
        raise ConfigError(f"{path} is not valid TOML ({error}); {advice if unquoted else 'correct it'}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _read_history(value: object, config_path: Path) -> str | None:
    """A relative path starts at the config's folder, so that every command finds the same store."""
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip():
        raise ConfigError('write history as a path or a URL in quotes: history = "/var/lib/clustertop/history.db"')
    return value if "://" in value else str(config_path.parent / typed_path(value.strip()))


def read_timeout(value: object, key: str = "timeout") -> float | None:
    if value is None:
        return None
    if isinstance(value, time):  # This is what TOML makes of 00:01:30 without quotes.
        value = f"{value:%H:%M:%S}"
    seconds = value
    if isinstance(value, str):
        with suppress(ConfigError):  # Its message would quote the text.
            seconds = parse_duration(value)
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds <= MAX_TIMEOUT:
        # Text that is not a number may be a misplaced secret.
        shown = repr(value) if _NUMBER.fullmatch(str(value)) else "not a duration"
        raise ConfigError(f"{key} is {shown}; give seconds above 0 and up to {MAX_TIMEOUT:,}, or a unit, as in 2m")
    return float(seconds)


def read_resources(table: object) -> dict[str, str]:
    if table is None:
        return {}
    if not isinstance(table, dict) or not all(isinstance(key, str) for key in table.values()):
        raise ConfigError('write resources as a table with the names in quotes: "example.com/card" = "gpu/x1"')
    keys = {name: _resource_key(key.strip()) for name, key in table.items()}
    for name, key in keys.items():
        if not is_key(key):
            raise ConfigError(
                f"resources maps {name!r} to {key!r}; write CLASS or CLASS/MODEL, of {', '.join(CLASSES)}"
            )
    return keys


def _resource_key(typed: str) -> str:
    """A key may be typed in any letter case. Only a scheduler's own name for a resource keeps its case."""
    kind, slash, rest = typed.partition("/")
    return f"other{slash}{rest}" if kind.lower() == "other" else typed.lower()
