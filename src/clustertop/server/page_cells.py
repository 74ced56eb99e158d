"""A table's columns and cells as the page draws them.

The catalog decides which columns there are and what each cell says, and a column's `page` says how it differs here.
This adds badges, the names of models and local times, going by the types of a row's fields.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, get_origin

from msgspec import Struct, structs

from clustertop.model import WAITING_STATES, Ledger
from clustertop.model.keys import is_accelerator, key_order
from clustertop.render import cells
from clustertop.render.table import CLUSTER, Column, Link, PageCell, column_heads, page_cells

Role = Literal["lead", "badge", "cluster", "gauge", "figure", "text", "remark"]

_FIRST: list[Role] = ["lead", "badge", "cluster"]
_JOBS_NAMED = 3
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]")


class PageColumn(Struct, kw_only=True):
    key: str
    title: str
    role: Role
    """The `lead` column names its row, and is the heading of the row's card on a phone."""
    numeric: bool
    unit: str | None
    is_of_group: bool


class Devices(Struct):
    resource: str
    count: str
    total: str | None = None
    """If it is given, `count` is how many of these are free."""
    has_free: bool = False


class DrawnCell(PageCell, frozen=True, omit_defaults=True):
    """The page draws the first of these fields that is set, or else the text."""

    badge: str | None = None
    """A state, which decides the badge's colour and icon."""
    devices: Sequence[Devices] | None = None
    resource: str | None = None
    gauge: int | None = None
    time: datetime | None = None
    """It is written in the browser's zone."""
    asks_why: bool = False
    """Whether the cell's link leads to the reason why a job waits."""
    jobs: Sequence[str] | None = None
    """The ids of jobs, each of which leads to its own panel."""
    further: int = 0
    """How many more items the cell has than those that it names and links to."""
    columns: int = 1
    """How many columns it fills. With 0, the cell before it has taken its place."""


class PageLayout:
    def __init__(self, row_type: type[Struct], columns: Sequence[Column[Any]]) -> None:
        types = {field.name: field.type for field in structs.fields(row_type)}
        own = [column for column in columns if column is not CLUSTER]
        lead = next((column for column in own if column.link and not column.right), next(iter(own), None))
        placed = [(column, "lead" if column is lead else _role(column, types.get(column.key))) for column in columns]
        placed.sort(key=lambda pair: _place(*pair))
        self._columns = [column for column, _ in placed]
        self.heads = [
            PageColumn(
                key=head.key,
                title=column.page.title or head.title,
                role=role,
                numeric=head.numeric,
                unit=column.page.unit,
                is_of_group=column.page.is_of_group,
            )
            for (column, role), head in zip(placed, column_heads(self._columns), strict=True)
        ]

    def cells(self, row: Struct) -> list[DrawnCell]:
        plain = page_cells(self._columns, row)
        return [
            DrawnCell(**structs.asdict(cell) | _additions(column, head, cell, row))
            for column, head, cell in zip(self._columns, self.heads, plain, strict=True)
        ]


def _place(column: Column[Any], role: Role) -> int:
    """A figure of a whole group stands beside the group's name, where it is not taken for one of the row's cluster."""
    if column.page.is_of_group:
        return _FIRST.index("badge")
    return _FIRST.index(role) if role in _FIRST else len(_FIRST)


def _role(column: Column[Any], field_type: object) -> Role:
    if column is CLUSTER:
        return "cluster"
    if column.page.is_remark:
        return "remark"
    if get_origin(field_type) is Literal:
        return "badge"
    if not column.right:
        return "text"
    return "gauge" if column.page.has_gauge else "figure"


def _additions(column: Column[Any], head: PageColumn, cell: PageCell, row: Struct) -> dict[str, Any]:
    value = getattr(row, head.key, None)
    if head.role == "badge":
        return {"badge": value}
    if head.role == "gauge":
        return {"gauge": value or None}
    if head.key == "at" and isinstance(value, datetime):
        moment = value.isoformat().replace("+00:00", "Z")
        return {
            "link": Link("nodes", {"at": moment} | ({"search": node} if (node := getattr(row, "node", None)) else {}))
        }
    if head.key == "after":
        return {"text": cell.text.replace(" -> ", " \N{RIGHTWARDS ARROW} ")}
    if head.key == "resource":
        return {"resource": value}
    if cell.link and cell.link.view == "job" and head.key == "jobs" and isinstance(value, tuple):
        return {"jobs": value[:_JOBS_NAMED], "further": max(0, len(value) - _JOBS_NAMED)}
    if cell.link and cell.link.view in ("node", "job") and isinstance(value, tuple) and len(value) > 1:
        return {"text": cells.safe(value[0]), "further": len(value) - 1}
    if cell.link and cell.link.view == "job" and head.role != "lead":
        return {"asks_why": getattr(row, "state", None) in WAITING_STATES}
    if head.key == "gpu" and getattr(row, "all_nodes", False):
        return {"text": "same as the cluster", "tone": "dim"}  # Otherwise each of its rows would list every model.
    if column.page.devices and isinstance(by_key := getattr(row, column.page.devices), Mapping):
        return {"devices": _devices(by_key) or None}
    if isinstance(value, datetime) and _MOMENT.match(cell.text):
        return {"time": value}
    return {}


def _devices(by_key: Mapping[str, Ledger | int | None]) -> list[Devices]:
    devices = []
    for key in sorted(filter(is_accelerator, by_key), key=key_order):
        figure = by_key[key]
        if isinstance(figure, Ledger):
            has_free = bool(figure.free or getattr(figure, "free_at_least", 0))
            devices.append(Devices(key, cells.free(key, figure), cells.amount(key, figure.total), has_free))
        elif figure != 0:
            devices.append(Devices(key, cells.amount(key, figure)))
    return devices
