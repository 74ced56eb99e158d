"""`-o name`, which gives a table's rows as bare names for `xargs` and shell loops."""

from collections.abc import Sequence

from msgspec import Struct

from clustertop.text import safe

NAMING_FIELDS = "id", "name", "node", "owner", "resource", "cluster"
"""A row is named by the first of these fields that it has."""


def as_names(rows: Sequence[Struct]) -> str:
    """Each name comes once, in the order of the rows. A row that has none is left out."""
    if not rows:
        return ""
    field = next(name for name in NAMING_FIELDS if name in rows[0].__struct_fields__)
    return "".join(f"{safe(name)}\n" for name in dict.fromkeys(getattr(row, field) for row in rows) if name)
