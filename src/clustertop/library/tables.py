"""`table`: any table of the catalog as flat rows, which never pass for complete when they are not."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import structs

from clustertop.analysis.status import ClusterStatus
from clustertop.answers.caveats import caveats_of, failures_of
from clustertop.answers.declarations import Context, Table
from clustertop.answers.gathering import Asked
from clustertop.answers.keywords import Value, keyword_parameters, typed_from
from clustertop.answers.parameters import SEARCH
from clustertop.library.asking import Clusters, FilePath, context_for, declaration
from clustertop.model import ClustertopError
from clustertop.text import some_of


class Rows(list[dict[str, Any]]):
    """A list of flat dicts with the same keys, and what is known about it."""

    columns: Sequence[str] = ()
    """The keys. Without rows, they are the table's own fields."""
    clusters: Sequence[ClusterStatus] = ()
    """How reading each cluster went."""
    incomplete: Sequence[str] = ()
    """The clusters whose rows may be missing or out of date."""
    caveats: Sequence[str] = ()
    """The errors and warnings that the command would print."""
    details: Mapping[str, Any] = {}
    """The further keys of the table's JSON, such as a report's `since` and `until`."""


class IncompleteError(ClustertopError):
    """A cluster could not be read, or there are no rows and that does not mean none. `rows` has what is known."""

    rows: Rows


class IncompleteWarning(UserWarning):
    """There are rows, but a cluster may have more."""


def table(
    name: str,
    reports: Clusters = None,
    /,
    *,
    partial: bool = False,
    history: FilePath | None = None,
    config: FilePath | None = None,
    timeout: float | None = None,
    **filters: Value,
) -> Rows:
    """Any table as flat dicts, ready for pandas: `table("jobs", reports, state="pending", sort="-age")`.

    The filters are the command's long flags. In place of reports, give addresses to read them now.

    Where the command would exit with 3, or no rows might be taken for none, it raises `IncompleteError`. Where rows may
    be missing, it warns. With `partial=True` it does neither, and you look at the rows' `incomplete` yourself.
    """
    declared: Table[Any] = declaration(name, Table)
    asked = Asked(declared, typed_from(filters, keyword_parameters(declared)))
    with context_for(asked, reports, history, config, timeout) as context:
        rows = _rows(declared, context, declared.found(declared.rows(context), asked.value(SEARCH)))
        if not partial:
            _object_if_incomplete(rows, failures_of(declared, context))
    return rows


def _rows(declared: Table[Any], context: Context, records: Sequence[Any]) -> Rows:
    flat = [dict(_flattened(record)) for record in msgspec.to_builtins(records, builtin_types=(datetime,))]
    fields = declared.row_type.__struct_fields__
    seen = dict.fromkeys(key for row in flat for key in row) if flat else fields
    columns = sorted(seen, key=lambda key: fields.index(key.partition(".")[0]))
    blank = dict.fromkeys(columns)
    rows = Rows(blank | row for row in flat)
    details = structs.asdict(declared.document(context, ()))
    del details["rows"]
    rows.columns, rows.clusters, rows.details = columns, details.pop("clusters"), details
    stale = [status.cluster for status in rows.clusters if status.status in ("stale", "down")]
    rows.incomplete = list(dict.fromkeys([*declared.incomplete(context), *stale]))
    rows.caveats = caveats_of(declared, context, beside_layout=False)
    return rows


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A key within a key is joined by a dot. A list of plain values is a tuple, and anything deeper is JSON."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif not isinstance(value, list | tuple):
            yield prefix + key, value
        elif any(isinstance(item, dict | list | tuple) for item in value):
            yield prefix + key, msgspec.json.encode(value).decode()
        else:
            yield prefix + key, tuple(value)


def _object_if_incomplete(rows: Rows, failures: Sequence[str]) -> None:
    if rows.clusters and not rows.incomplete and not failures:
        return
    cause = f"there is no complete list from {some_of(rows.incomplete)}" if rows.clusters else "no cluster is known"
    said = [caveat.partition(": ")[2] for caveat in rows.caveats]
    if failures or said:
        cause += f" ({some_of(failures or said, 1)})"
    message = f"{cause}; pass partial=True to accept what is known"
    if rows and not failures:
        warnings.warn(message, IncompleteWarning, stacklevel=3)
        return
    error = IncompleteError(message)
    error.rows = rows
    raise error
