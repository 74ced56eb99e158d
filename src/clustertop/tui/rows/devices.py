"""The node table with a glyph for each device, in place of its bar."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

from msgspec import structs

from clustertop.analysis.devices import device_cells
from clustertop.answers.declarations import Context, Table
from clustertop.answers.nodes import NodeRow
from clustertop.model import Node
from clustertop.model.keys import is_accelerator
from clustertop.render import cells
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import Column

MOST_CELLS = 16
LEGEND = (
    ("■ □ ✕", "a device that is allocated, free or unavailable, in the node's own order"),
    ("● ○ ✕", "the same where only counts are known, so the order means nothing"),
)
_PLACED = {"allocated": "■", "free": "□", "restricted": "□", "unavailable": "✕", "unknown": cells.UNKNOWN}
_COUNTED = _PLACED | {"allocated": "●", "free": "○", "restricted": "○"}


class DeviceRow(NodeRow, frozen=True, kw_only=True):
    devices: Cell


def with_devices(nodes: Table[Any]) -> Table[Any]:
    def rows_of(context: Context) -> Iterator[DeviceRow]:
        by_name = {cluster: {node.name: node for node in found.nodes or ()} for cluster, found in context.snapshots()}
        for row in nodes.rows_of(context):
            yield DeviceRow(**structs.asdict(row), devices=_devices(by_name[row.cluster][row.name]))

    last_dropped = max(column.drop_order for column in nodes.columns)
    columns = [_adapted(column, last_dropped) for column in nodes.columns]
    return replace(nodes, row_type=DeviceRow, rows_of=rows_of, columns=columns)


def _devices(node: Node) -> Cell:
    """A node with too many devices gets a bar. It is of the first kind only, because classes are never added."""
    ledgers = {key: ledger for key, ledger in node.resources.items() if is_accelerator(key)}
    if sum(ledger.total or 1 for ledger in ledgers.values()) > MOST_CELLS:
        first = next(iter(ledgers.values()))
        return cells.bar(first.allocated, first.unavailable, first.free)
    return " ".join(_glyphs(node, key) for key in ledgers)


def _glyphs(node: Node, key: str) -> str:
    found = device_cells(node, key)
    if found is None:
        return cells.UNKNOWN
    glyphs = _PLACED if found.placed else _COUNTED
    return "".join([glyphs[state] for state in found.states])


def _adapted(column: Column[Any], last_dropped: int) -> Column[Any]:
    """On a narrow terminal the devices go last, after long names are cut and models are shortened."""

    def with_short_models(row: DeviceRow) -> Cell:
        cell = column.cell(row)
        parts = [
            f"{cells.amount(key, ledger.free)}/{cells.amount(key, ledger.total)} "
            + cells.resource_label(cells.short_key(key))
            for key, ledger in row.accelerators.items()
        ]
        return Toned(", ".join(parts), cell.tone) if parts and isinstance(cell, Toned) else cell

    changes: dict[str, dict[str, Any]] = {
        "name": {"shrink_to": 18},
        "cpu": {"drop_order": last_dropped + 1},
        "gpu": {"cell": with_short_models, "wide_cell": column.wide_cell or column.cell, "shrink_to": 1},
        "free": {
            "header": "DEVICES",
            "cell": attrgetter("devices"),
            "needed": lambda rows: any(row.devices for row in rows),
            "drop_order": last_dropped + 2,
        },
    }
    return replace(column, **changes.get(column.key, {}))
