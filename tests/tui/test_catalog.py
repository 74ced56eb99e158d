"""The tabs are the catalog's tables: they sort as the command does, and a new table needs no code here."""

import sys
from operator import attrgetter
from types import ModuleType

import msgspec
import pytest

from clustertop.answers import catalog
from clustertop.answers.declarations import Table, per_cluster
from clustertop.answers.parameters import Parameter
from clustertop.model import Gap
from clustertop.render.table import CLUSTER, Column, Link
from clustertop.tui.pages.tabs import listings
from clustertop.tui.rows.row_index import Query, RowIndex
from tests.support import serve
from tests.support.tui_fleet import Site

TABS = list(listings())


class Lamp(msgspec.Struct, frozen=True):
    cluster: str
    name: str
    watts: int


def lamps_of(cluster, snapshot, filters):
    return [Lamp(cluster, node.name, 10 * len(node.name)) for node in snapshot.nodes]


@pytest.fixture
def add_lamps(monkeypatch):
    """Adds a toy table to the catalog, as one module and one line."""
    least = Parameter("least", "Only lamps of at least so many watts.", parse=lambda texts: int(texts[-1]), default="0")

    def rows_of(context):
        lamps = [lamp for lamp in per_cluster(lamps_of)(context) if lamp.watts >= context.value(least)]
        return sorted(lamps, key=attrgetter("name"))

    def add(link=None):
        module = ModuleType("toy_lamps")
        module.LAMPS = Table(
            name="lamps",
            title="Lamps",
            help="A lamp on each node.",
            parameters=(least,),
            row_type=Lamp,
            rows_of=rows_of,
            columns=[
                CLUSTER,
                Column("name", "LAMP", attrgetter("name"), link=link),
                Column("watts", "WATTS", lambda lamp: str(lamp.watts)),
            ],
            complete=attrgetter("has_all_nodes"),
        )
        monkeypatch.setitem(sys.modules, module.__name__, module)
        monkeypatch.setattr(catalog, "ENTRIES", [*catalog.ENTRIES, catalog.Entry("lamps", "toy_lamps:LAMPS", "Lamps.")])
        return str(len(TABS) + 1)

    return add


def test_the_tabs_keep_their_numbers():
    titles = [listing.title for listing in listings().values()]
    assert titles[:7] == ["clusters", "nodes", "jobs", "queues", "usage", "problems", "idle"]


def test_a_new_table_gets_a_tab_with_help_search_filters_and_sorting(show, add_lamps):
    key = add_lamps()
    screen = show(size=(100, 24))
    assert f"{key}:lamps" in screen.text
    assert screen.press(key).column("LAMP") == ["c1", "g1", "g10", "g2"]
    assert screen.press("s", "s").column("LAMP")[0] == "g10"
    assert screen.press("/", *"g !10", "enter").column("LAMP") == ["g1", "g2"]
    assert screen.press("escape", *":least=30", "enter").column("LAMP") == ["g10"]
    assert "least: Only lamps of at least so many watts." in screen.press("i").text
    assert "WATTS        30" in screen.press("escape", "enter").text
    assert "A lamp on each node." in screen.press("?", "G").text


def test_a_new_table_keeps_its_own_order_across_clusters_and_names_incomplete_ones(show, add_lamps):
    key = add_lamps()
    screen = show(Site(), Site("west", warnings=(Gap.NODES_INCOMPLETE.notice("some are hidden"),))).press(key)
    assert screen.column("CLUSTER")[:4] == ["east", "west", "east", "west"]
    assert "Rows may be missing for west" in screen.text
    assert screen.press("j").refresh().selected[1][:2] == ["west", "c1"]


def test_enter_follows_the_links_of_a_new_table(show, add_lamps):
    key = add_lamps(link=lambda lamp: Link("node", {"name": lamp.name}))
    assert show().press(key, "j", "enter").column("ID") == ["11"]


@pytest.mark.parametrize("name", [name for name in TABS if name != "idle"])
def test_every_column_sorts_as_on_the_command_line(name):
    listing, reports = listings()[name], serve.read(serve.DEMO)
    table = listing.table
    index = RowIndex(table, table.context(reports), by_cluster=listing.by_cluster)
    assert index.rows
    assert [index.position(row) for row in index.rows] == list(range(len(index.rows)))
    for column in table.columns:
        for sign in "+-":
            query = Query(column.key, descending=sign == "-")
            index.prepare(query)
            expected = table.rows(table.context(reports, sort=[sign + column.key]))
            assert [index.rows[number] for number in index.pick(query)] == expected, column.key
