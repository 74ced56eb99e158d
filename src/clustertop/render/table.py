"""Columns, which say how people see and sort a table's rows, and their form for a page that draws them itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from clustertop.render.cells import Bar, Cell, Tone, Toned, safe

Row = TypeVar("Row", bound=Struct)

_ABBREVIATIONS = frozenset({"CPU", "GPU", "ID", "MIG", "QOS"})


class Link(Struct, frozen=True):
    """Where a cell leads, within the cluster of its row."""

    view: str
    """`node` or `job` for one of them, or else the name of a table."""
    parameters: Mapping[str, str]
    """The `name` of the node, the `id` of the job, or the table's parameters."""
    keeps: tuple[str, ...] = ()
    """The filters of the row's own table that narrowed the figure, and so must be passed on if they are set."""
    all_clusters: bool = False
    """Whether the figure is of every cluster in the table, and not only of the row's."""

    def typed(self, before: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        """The parameters for the table that it leads to. `before` are those of the table that it is in."""
        kept = {name: before[name] for name in self.keeps if before.get(name)}
        return kept | {name: [text] for name, text in self.parameters.items()}


class OnPage(Struct, frozen=True, kw_only=True):
    """How a column differs on the web page, which has more room and more means than a terminal."""

    title: str | None = None
    """Whole words, in place of a header that is cut short."""
    unit: str | None = None
    """It goes into each cell, where the title does not have it."""
    has_gauge: bool = False
    """Whether its count is also drawn as a bar."""
    devices: str | None = None
    """For a column that lists accelerators, the field of the row that has them by resource key."""
    is_remark: bool = False
    """Whether it is long and often empty, and so goes on a line under its row."""
    is_of_group: bool = False
    """Whether it is a figure of all the rows with one name. It then stands only beside the first of them."""
    is_usual: bool = False
    """Whether the page shows it although a terminal needs `-o wide`."""


_AS_IN_A_TERMINAL = OnPage()
CORES_ON_PAGE, MEMORY_ON_PAGE = OnPage(title="Cores"), OnPage(title="Memory", unit="GiB")


@dataclass(frozen=True)
class Column(Generic[Row]):
    key: str
    """The column's sort key. Without `value`, it is also the field of the row that is sorted by."""
    header: str
    cell: Callable[[Row], Cell]
    value: Callable[[Row], Any] | None = None
    wide_cell: Callable[[Row], Cell] | None = None
    """This is used in place of `cell` where there is room for everything."""
    shorter_cells: Callable[[Row], Iterable[Cell]] | None = None
    """Ever shorter ways to write a cell that would be cut. The first that fits is used."""
    right: bool = False
    wide_only: bool = False
    terminal_only: bool = False
    needed: Callable[[Sequence[Row]], bool] | None = None
    """Tells whether the column has anything to say about these rows."""
    drop_order: int = 0
    """When the table is too wide, columns go in this order, from 1. With 0 it stays."""
    shrink_to: int = 0
    """When the table is too wide, its text may be cut to this width."""
    is_worth_squeezing_in: bool = False
    """Whether text is cut somewhat below `shrink_to` before this column is dropped."""
    link: Callable[[Row], Link | None] | None = None
    page: OnPage = _AS_IN_A_TERMINAL


class ColumnHead(Struct, frozen=True):
    key: str
    title: str
    numeric: bool
    drop_order: int


class PageCell(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    tone: Tone | None = None
    bar: Bar | None = None
    link: Link | None = None


def usual_columns(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> list[Column[Row]]:
    """The columns that a table of these rows shows unless it is asked for all of them."""
    return [column for column in columns if not column.wide_only and (column.needed is None or column.needed(rows))]


def column_heads(columns: Sequence[Column[Row]]) -> list[ColumnHead]:
    return [ColumnHead(column.key, _title(column.header), column.right, column.drop_order) for column in columns]


def page_cells(columns: Sequence[Column[Row]], row: Row) -> list[PageCell]:
    return [_page_cell(column.cell(row), column.link(row) if column.link else None) for column in columns]


def _page_cell(cell: Cell, link: Link | None) -> PageCell:
    if isinstance(cell, Bar):
        return PageCell(bar=cell)
    text, tone = cell if isinstance(cell, Toned) else (cell, None)
    return PageCell(safe(text.strip()), tone, link=link)


def _is_shouted(word: str) -> bool:
    return word.isupper() and word not in _ABBREVIATIONS and not word.startswith("(")


def _title(header: str) -> str:
    """`FREE GiB` becomes `Free GiB`. Words such as `GPU-hours` and `(UTC)` are already as they should be."""
    title = " ".join(word.lower() if _is_shouted(word) else word for word in header.split())
    return title[:1].upper() + title[1:]


class _InCluster(Protocol):
    @property
    def cluster(self) -> str: ...


def _several_clusters(rows: Sequence[_InCluster]) -> bool:
    return any(row.cluster != rows[0].cluster for row in rows)


CLUSTER: Column[Any] = Column("cluster", "CLUSTER", attrgetter("cluster"), needed=_several_clusters, shrink_to=12)
