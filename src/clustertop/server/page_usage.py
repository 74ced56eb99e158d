"""The row into which the page folds a holder's rows of `usage`."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from clustertop.answers.usage import FLEET_FIGURES, Holder, UsageRow, fleet_link, fleet_row, row_link
from clustertop.model import known_sum
from clustertop.render import cells
from clustertop.server.page_cells import Devices, DrawnCell, PageLayout
from clustertop.server.shown import BuiltTable

_BY_MODEL = "waiting", "waiting_on_limits"


def holder_cells(built: BuiltTable, layout: PageLayout, holder: Holder) -> list[DrawnCell]:
    """Models are never added to each other, so they are listed. Those that are held fill two columns."""

    def listed(field: str) -> DrawnCell:
        """One row's figure leads to its jobs at once. Several have their links in the opened rows."""
        own = [row for row in holder.rows if getattr(row, field)]
        cell = _listed(holder.rows, field)
        return replace(cell, link=row_link(built.context, own[0], field)) if len(own) == 1 else cell

    def folded(key: str, cell: DrawnCell) -> DrawnCell:
        if key == "resource":
            return replace(listed("allocated"), columns=2)
        if key == "allocated":
            return DrawnCell(columns=0)
        if key in _BY_MODEL:
            return listed(key)
        if cell.link and key in ("name", *FLEET_FIGURES):
            return replace(cell, link=fleet_link(built.context, holder, key))
        return cell

    drawn = layout.cells(fleet_row(built.context, holder))
    return [folded(head.key, cell) for head, cell in zip(layout.heads, drawn, strict=True)]


def _listed(rows: Sequence[UsageRow], field: str) -> DrawnCell:
    """A list names models briefly, so those that it would call the same are one item."""
    amounts = defaultdict[str, list[int | None]](list)
    for row in rows:
        if row.resource and getattr(row, field) != 0:
            amounts[cells.short_key(row.resource)].append(getattr(row, field))
    if devices := [Devices(key, cells.amount(key, known_sum(parts))) for key, parts in amounts.items()]:
        return DrawnCell(devices=devices)
    is_unknown = any(getattr(row, field) is None or (row.cpu is None and row.memory is None) for row in rows)
    return DrawnCell(cells.UNKNOWN if is_unknown else cells.NONE)
