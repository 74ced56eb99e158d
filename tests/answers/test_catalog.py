"""The catalog: a new table takes one file and one line, and what is declared is consistent."""

import dataclasses
import subprocess
import sys
import textwrap

import pytest

from clustertop import ConfigError, collect
from clustertop.analysis.status import Measured
from clustertop.answers import catalog
from clustertop.answers.idle import IDLE
from clustertop.answers.jobs import JOBS
from clustertop.answers.nodes import NODES
from clustertop.answers.usage import USAGE
from clustertop.model import Gap
from clustertop.model.measurement import Measurement
from clustertop.render.table import column_heads, page_cells
from tests.support.fit_clusters import cluster, down, node, running
from tests.support.kubernetes import LAB

ROLES_FILE = """
    from msgspec import Struct

    from clustertop.analysis.selection import select_nodes
    from clustertop.answers.declarations import Table
    from clustertop.answers.parameters import COMMON_FILTERS, Parameter
    from clustertop.render.table import CLUSTER, Column

    ROLE = Parameter("role", "Only this role.", ("--role",), "ROLE")


    class RoleRow(Struct):
        cluster: str
        name: str
        role: str


    def rows_of(context):
        for cluster, snapshot in context.snapshots():
            for node in select_nodes(snapshot, context.filters):
                for role in node.roles:
                    if context.value(ROLE) in (None, role):
                        yield RoleRow(cluster, node.name, role)


    ROLES = Table(
        name="roles",
        title="Roles",
        help="A row for each role of each node.",
        examples=("roles --role worker",),
        parameters=(ROLE, *COMMON_FILTERS),
        row_type=RoleRow,
        rows_of=rows_of,
        columns=[CLUSTER, Column("name", "NODE", lambda row: row.name), Column("role", "ROLE", lambda row: row.role)],
        complete=lambda snapshot: snapshot.has_all_nodes,
    )
"""


@pytest.fixture
def roles(tmp_path, monkeypatch):
    """Adds a table as a contributor would, with one file and one line."""
    (tmp_path / "roles_table.py").write_text(textwrap.dedent(ROLES_FILE))
    monkeypatch.syspath_prepend(tmp_path)
    line = catalog.Entry("roles", "roles_table:ROLES", "Which node has which role.")
    monkeypatch.setattr(catalog, "ENTRIES", [*catalog.ENTRIES, line])
    yield
    sys.modules.pop("roles_table", None)


@pytest.mark.parametrize("front_end", ["command", "api", "live", "page"])
def test_a_new_table_is_offered_to_every_front_end(roles, front_end):
    assert catalog.tables(front_end)["roles"].title == "Roles"


def test_a_new_table_is_in_the_help_without_being_imported(cli, roles):
    assert "Which node has which role." in cli("--help").stdout
    assert "roles_table" not in sys.modules


def test_a_new_table_has_its_own_help(cli, roles):
    text = cli("roles", "--help").stdout
    assert "Only this role." in text
    assert "clustertop roles --role worker" in text


def test_a_new_table_filters_sorts_and_prints(cli, roles):
    text = cli("--name", "cp-*", "roles", "--sort", "-role", "--from", LAB).stdout
    assert text == "NODE  ROLE\ncp-1  master\ncp-1  control-plane\n"


def test_a_new_tables_own_parameter_reaches_its_rows(cli, roles):
    assert cli("roles", "--role", "master", "-o", "csv", "--from", LAB).stdout == "cluster,name,role\nlab,cp-1,master\n"


def test_a_new_table_never_makes_a_dead_cluster_look_empty(cli, roles, tmp_path):
    (tmp_path / "dead").write_text("")
    assert cli.json("roles", "--from", tmp_path / "dead", status=3)["clusters"][0]["status"] == "down"


def test_help_imports_no_table():
    code = "import sys; from clustertop.cli.main import root; root(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    answers = {name for name in loaded if name.startswith("clustertop.answers.")}
    assert answers == {"clustertop.answers.catalog", "clustertop.answers.parameters", "clustertop.answers.topics"}


@pytest.mark.parametrize("name", catalog.tables())
def test_a_table_names_only_fields_of_its_rows(name):
    table = catalog.tables()[name]
    assert {"cluster", *table.identity, *table.searched} <= set(table.row_type.__struct_fields__)


@pytest.mark.parametrize("name", catalog.tables("live"))
def test_no_two_rows_have_one_identity(name):
    table = catalog.tables()[name]
    rows = table.rows(table.context(collect(LAB, "demo:?at=2026-01-05T10:00:00Z")))
    identities = {tuple(getattr(row, field) for field in ("cluster", *table.identity)) for row in rows}
    assert len(identities) == len(rows) > 0


def test_a_wrong_value_is_blamed_in_the_front_ends_own_spelling():
    with pytest.raises(ConfigError, match=r"^below is '200'; give a percentage"):
        IDLE.context((), {"below": ["200"]})
    with pytest.raises(ConfigError, match=r"^--below is 'nan'; give a percentage"):
        IDLE.context((), {"below": ["nan"]}, as_flags=True)


def test_columns_follow_the_parameters():
    context = USAGE.context((), {"by": ["Partition"]})
    assert column_heads(USAGE.given(context.parameters).columns)[0].title == "Queue"


def test_a_page_gets_cells_with_their_links():
    (row,) = JOBS.rows(JOBS.context([cluster(node("g1"), jobs=(running("7", "g1", {"cpu": 2}, 1),))]))
    cells = dict(zip((column.key for column in JOBS.columns), page_cells(JOBS.columns, row), strict=True))
    assert cells["cpu"].text == "2"
    assert cells["state"].tone == "good"
    assert cells["nodes"].link.parameters == {"name": "g1"}


def test_dead_and_partial_clusters_are_incomplete():
    partial = cluster(node("a"), name="part", warnings=(Gap.NODES_INCOMPLETE.notice("one is unreadable"),))
    context = NODES.context([cluster(node("a")), partial, down()])
    assert NODES.incomplete(context) == ["part", "dead"]
    assert NODES.why_empty(context) == "Nothing to show, but there is no complete list from part, dead."


def test_my_jobs_are_incomplete_where_it_is_unknown_who_i_am():
    assert JOBS.incomplete(JOBS.context([cluster()], {"mine": ["true"]})) == ["lab"]
    assert JOBS.incomplete(JOBS.context([cluster()], {"mine": ["false"]})) == []


def idle_context(**fields):
    report = cluster(node("g1", {"gpu": 1}, {"gpu": 1}), jobs=(running("7", "g1", {"gpu": 1}, 1),))
    return IDLE.context([report], **fields)


def quiet_for(seconds):
    return {"lab": Measured(seconds, [Measurement(hosts=("g1",), index=0, now=0, peak=0, seconds=seconds)])}


def test_idle_judges_the_measurements_in_its_context():
    assert [row.job_ids for row in IDLE.rows(idle_context(measurements=quiet_for(1800)))] == [("7",)]


def test_idle_does_not_judge_by_measurements_of_another_window():
    context = idle_context(measurements=quiet_for(3600))
    assert IDLE.rows(context) == []
    assert IDLE.incomplete(context) == ["lab"]


def test_idle_gives_no_all_clear_without_measurements():
    assert IDLE.why_empty(idle_context()).startswith("Nothing to show, but")


@pytest.mark.parametrize("setting", ["identity", "searched"])
def test_a_table_that_names_a_field_which_its_rows_lack_is_refused(setting):
    with pytest.raises(TypeError, match=f"no field 'colour'; give the table its own `{setting}`"):
        dataclasses.replace(NODES, **{setting: ("colour",)})


def test_a_table_without_states_takes_no_state_filter():
    assert "state" not in [parameter.name for parameter in dataclasses.replace(NODES, states=()).parameters]
