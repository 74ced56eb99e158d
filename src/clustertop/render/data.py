"""Tables and snapshots for programs: JSON, YAML and CSV, in the model's units."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Generic

from msgspec import Struct, json

from clustertop.analysis.status import ClusterStatus
from clustertop.model import Report
from clustertop.render.by_column import Texts, written_fields
from clustertop.render.cells import UNSAFE, safe
from clustertop.render.table import Row

_FORMULA_SIGN = "[-=+@\uff0d\uff1d\uff0b\uff20]"
_FORMULA_START = re.compile(rf'^(?=\s*{_FORMULA_SIGN})|(?<=;)(?="*{_FORMULA_SIGN})')
"""A spreadsheet that parts cells by semicolons, as in much of Europe, begins a new cell after each one."""
_WORDS = r'"[0-9A-Za-z_][0-9A-Za-z_ ./:-]*+"'
_HARMLESS_COLUMN = re.compile(rf"(?:\n(?:{_WORDS}|null|[0-9]++|false|true|\[(?:{_WORDS},?)*+\]))*+")
"""The JSON of most columns: no cell of it can be a formula, or need quotes."""
_WITHOUT_SYNTAX = str.maketrans(",", " ", '"[]')


class TableDocument(Struct, Generic[Row]):
    """Rows with the status of every cluster, so that a dead one never looks empty."""

    clusters: list[ClusterStatus]
    rows: Sequence[Row]


def cluster_statuses(reports: Sequence[Report], now: datetime) -> list[ClusterStatus]:
    return [ClusterStatus.of(report).as_of(now) for report in reports]


def as_document(value: object, form: str, indent: bool = True) -> str | Iterator[str]:
    """Writes a value in the `form` given, which is `json` or `yaml`. YAML comes in pieces."""
    if form == "json":
        return as_json(value, indent)
    from clustertop.render.yaml_writer import yaml_pieces

    return yaml_pieces(value)


def as_json(value: object, indent: bool = True) -> str:
    """JSON's own escapes leave out some characters that a terminal acts on."""
    data = json.encode(value)
    text = data.decode()
    if not text.isascii() or "\x7f" in text:
        data = _with_escapes(text).encode()
    return (json.format(data) if indent else data).decode() + "\n"


def _with_escapes(encoded: str) -> str:
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded)


def as_csv(row_type: type[Row], rows: Sequence[Row]) -> Iterator[str]:
    """Yields the text in pieces. Unknown is an empty cell, words are joined by spaces, and anything deeper is JSON."""
    yield ",".join(row_type.__struct_fields__) + "\n"
    for batch in written_fields(rows, partial(_csv_column, Texts(_csv_cell))):
        yield "\n".join(map(",".join, batch)) + "\n"


def _csv_column(cells: Texts, lines: str) -> list[str]:
    if _HARMLESS_COLUMN.fullmatch(text := f"\n{lines}"):
        return text.replace("\nnull", "\n").translate(_WITHOUT_SYNTAX).split("\n")[1:]
    return cells.of_column(lines)


def _csv_cell(encoded: str) -> str:
    value = json.decode(encoded)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    elif isinstance(value, list | dict):
        value = _with_escapes(encoded)
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = _FORMULA_START.sub("'", safe(value))  # It has no line ends any more.
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text
