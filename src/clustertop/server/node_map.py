"""The page's node map: a cell for each device, in a form small enough for 10,000 nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import Struct

from clustertop.analysis.counts import Count
from clustertop.analysis.dedicated import dedicated_to
from clustertop.analysis.devices import CellState, bar_parts, device_cells
from clustertop.analysis.holdings import Share, shares_by_node
from clustertop.analysis.selection import select_nodes
from clustertop.answers.declarations import Context
from clustertop.answers.nodes import NODES, accelerators_of
from clustertop.answers.parameters import CLUSTER, SEARCH
from clustertop.answers.search import Search
from clustertop.model import Node, NodeState, Snapshot
from clustertop.model.keys import class_of, is_accelerator
from clustertop.render import cells
from clustertop.server.api import Endpoint
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.text import natural_key

MAX_CELLS = 32
"""The most cells for one resource of one node. More than that, such as time slices, become a bar."""
_LETTERS = {"allocated": "a", "unavailable": "u", "restricted": "r", "free": "f", "unknown": "?"}


class Strip(Struct, omit_defaults=True, gc=False):
    """One resource of a node: `cells` with a letter for each device, else the `parts` of a bar."""

    resource: str
    free: int | None
    total: int | None
    cells: str = ""
    owners: Sequence[str | None] = ()
    """Who holds each cell's device. It is empty if no owner is known."""
    parts: dict[CellState, int] = {}


class Tile(Struct, gc=False):
    name: str
    state: NodeState
    strips: list[Strip]
    word: str | None = None
    """What people see in place of `restricted`, if the node is only kept for the jobs that use its accelerators."""


class Area(Struct):
    cluster: str
    nodes: list[Tile] | None
    count: Count | None


class Owner(Struct):
    name: str
    devices: dict[str, int]
    """How many cells the owner holds, by class."""


class NodeMap(Struct):
    clusters: list[Area]
    count: Count
    owners: list[Owner]
    """Those with most cells come first."""


def _node_map(state: PublishedState, query: Query) -> NodeMap:
    context = NODES.context(state.fleet.chosen_reports(query), query.typed)
    search = Search.parse(query.value(SEARCH) or "")
    incomplete, areas = NODES.incomplete(context), []
    for report in context.reports:
        if report.snapshot is None or report.snapshot.nodes is None:
            areas.append(Area(report.cluster, nodes=None, count=None))
            continue
        tiles = list(_tiles(report.snapshot, select_nodes(report.snapshot, context.filters)))
        if search:
            tiles = _found(tiles, search, replace(context, reports=[report]))
        areas.append(Area(report.cluster, tiles, Count(len(tiles), is_exact=report.cluster not in incomplete)))
    shown = [tile for area in areas for tile in area.nodes or ()]
    return NodeMap(areas, Count(len(shown), is_exact=not incomplete), _owners(shown))


def _tiles(snapshot: Snapshot, nodes: Sequence[Node]) -> Iterator[Tile]:
    shares = shares_by_node(snapshot.jobs or ())
    devices = {node.name: _device_keys(node) for node in nodes}
    for node in sorted(nodes, key=lambda node: (not devices[node.name], natural_key(node.name))):
        keys = devices[node.name] or [key for key in ("cpu",) if key in node.resources]
        strips, kept_for = [_strip(node, key, shares.get(node.name, ())) for key in keys], dedicated_to(node)
        yield Tile(node.name, node.state, strips, cells.node_state(node.state, kept_for).text if kept_for else None)


def _device_keys(node: Node) -> list[str]:
    """Cards may be offered as a resource of no class, such as `gpu-mem`. Other such resources would hide the CPUs."""
    of_cards = {device.key for device in node.devices or ()}
    keys = list(accelerators_of(node))
    return list(filter(is_accelerator, keys)) or [key for key in keys if key in of_cards]


def _strip(node: Node, key: str, shares: Sequence[Share]) -> Strip:
    ledger = node.resources[key]
    drawn = device_cells(node, key, shares, MAX_CELLS) if is_accelerator(key) else None
    if drawn is None or not drawn.states:
        return Strip(key, ledger.free, ledger.total, parts=bar_parts(ledger))
    letters = "".join([_LETTERS[state] for state in drawn.states])
    return Strip(key, ledger.free, ledger.total, letters, drawn.owners if any(drawn.owners) else ())


def _found(tiles: Sequence[Tile], search: Search, context: Context) -> list[Tile]:
    rows = NODES.rows(context)
    texts = {row.name: text for row, text in zip(rows, NODES.search_texts(rows), strict=True)}
    return [tile for tile in tiles if search.matches(texts[tile.name])]


def _owners(tiles: Sequence[Tile]) -> list[Owner]:
    held: dict[str, Counter[str]] = {}
    for tile in tiles:
        for strip in tile.strips:
            for owner in filter(None, strip.owners):
                held.setdefault(owner, Counter())[class_of(strip.resource)] += 1
    return [Owner(name, dict(held[name])) for name in sorted(held, key=lambda name: (-held[name].total(), name))]


NODE_MAP = Endpoint(
    "/page/map", "The page's node map.", (CLUSTER, *NODES.parameters_in("page"), SEARCH), NodeMap, _node_map
)
