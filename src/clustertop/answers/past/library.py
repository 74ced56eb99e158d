"""`past`, the library's way to ask about a period."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from clustertop.answers.catalog import tables
from clustertop.answers.past.common import PastTable
from clustertop.config.file import load_config, read_timeout
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading
from clustertop.history.location import locate
from clustertop.history.past import read_past, store_if_any
from clustertop.model import ConfigError
from clustertop.text import suggestion

FilePath = str | os.PathLike[str]


def past(
    name: str,
    /,
    *addresses: FilePath,
    history: FilePath | None = None,
    config: FilePath | None = None,
    timeout: float | None = None,
    **parameters: str | datetime | Sequence[str] | None,
) -> Any:
    """Answers `history`, `events`, `report` or `runs` (which is `jobs --since`), with the records of their `-o json`.

    The parameters have the API's names, such as `since="7d"` and `by="account"`. A time may be a `datetime`.

    Without addresses it reads the history alone, if there is one. Otherwise it reads the clusters as `collect` does,
    and asks their accounting for what the history does not cover. Look at `coverage` in the answer's `clusters`.
    """
    known = {name: table for name, table in tables("api").items() if isinstance(table, PastTable)}
    if (table := known.get(name)) is None:
        raise ConfigError(f"there is no table {name!r} of the past; {suggestion(name, known)}")
    accepted = [parameter.name for parameter in table.parameters_in("api")]
    if unknown := sorted(parameters.keys() - accepted):
        raise ConfigError(f"{name} has no parameter {unknown[0]!r}; {suggestion(unknown[0], accepted)}")
    asked = table.context((), {key: _texts(value) for key, value in parameters.items() if value is not None})
    wanted, settings = table.needs_past(asked), load_config(config)
    assert wanted
    with store_if_any(locate(history or settings.history)) as store:
        resolver = Resolver(settings, read_timeout(timeout))
        entries = resolver.entries([os.fspath(text) for text in addresses]) if addresses or store is None else []
        try:
            readings: Sequence[Reading] = Monitor(entries).read_once().readings if entries else ()
            found = read_past(wanted, store, readings, asked.now, other_clusters=None if addresses else ())
        finally:
            for entry in entries:
                entry.source.close()
    context = replace(asked, reports=[reading.report for reading in readings], past=found)
    return table.document(context, table.rows(context))


def _texts(value: str | datetime | Sequence[str]) -> Sequence[str]:
    if isinstance(value, datetime):
        return [value.isoformat()]
    return [value] if isinstance(value, str) else value
