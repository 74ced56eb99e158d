"""What the library's functions share: finding a name in the catalog, and the clusters to answer from."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from clustertop.answers import catalog
from clustertop.answers.declarations import Context, Declaration
from clustertop.answers.gathering import Asked, FromReports, FromSources, Gatherer
from clustertop.config.file import Config, load_config, read_timeout
from clustertop.config.resolver import ConfiguredSource, Resolver
from clustertop.history.location import Location, StoreError, locate
from clustertop.model import ConfigError, Report
from clustertop.text import suggestion

FilePath = str | os.PathLike[str]
Addresses = FilePath | Iterable[FilePath] | None
Clusters = Iterable[Report] | Report | Addresses
"""Reports that were read before, or addresses to read now. `None` is the clusters that the command would read."""
Declared = TypeVar("Declared", bound=Declaration)


def declaration(name: str, kind: type[Declared]) -> Declared:
    entries = catalog.entries()
    if (entry := entries.get(name.replace("_", "-"))) and isinstance(declared := entry.load(), kind):
        return declared
    known = [name for name, entry in entries.items() if isinstance(entry.load(), kind)]
    raise ConfigError(f"there is no {kind.__name__.lower()} {name!r}; {suggestion(name, known)}")


def listed(clusters: Clusters) -> tuple[list[Report], list[str]]:
    """The reports and the addresses, of which one list is empty."""
    given = [clusters] if isinstance(clusters, str | os.PathLike | Report) else list(clusters or ())
    reports = [item for item in given if isinstance(item, Report)]
    addresses = [os.fspath(item) for item in given if not isinstance(item, Report)]
    if reports and addresses:
        raise ConfigError("these are reports and addresses; give only one kind, or `collect` the addresses first")
    return reports, addresses


@contextmanager
def opened(addresses: Sequence[str], config: Config, timeout: float | None) -> Iterator[list[ConfiguredSource]]:
    entries = Resolver(config, read_timeout(timeout)).entries(addresses)
    try:
        yield entries
    finally:
        for entry in entries:
            entry.source.close()


@contextmanager
def context_for(
    asked: Asked,
    clusters: Clusters,
    history: FilePath | None = None,
    config: FilePath | None = None,
    timeout: float | None = None,
) -> Iterator[Context]:
    reports, addresses = listed(clusters)
    settings = cache(lambda: load_config(config))  # Most answers from reports need no config.

    def location() -> Location:
        return locate(history or settings().history)

    def warn(message: str) -> None:
        if history:
            raise StoreError(message)
        warnings.warn(message, stacklevel=1)

    with ExitStack() as stack:
        gatherer: Gatherer
        if clusters is not None and not addresses:
            gatherer = FromReports(reports, location, warn)
        elif history and not addresses and _is_about_past(asked):
            gatherer = Gatherer(location, warn)
        else:
            entries = stack.enter_context(opened(addresses, settings(), timeout))
            # Only the chosen clusters are read, but a period's may be in the store alone.
            patterns = () if _is_about_past(asked) else asked.patterns
            gatherer = FromSources(entries, location, warn, are_named=bool(addresses), patterns=patterns)
        yield stack.enter_context(gatherer.context_for(asked))


def _is_about_past(asked: Asked) -> bool:
    wanted = asked.declared.needs_past(asked.context())
    return wanted is not None and not wanted.is_optional
