"""The summary, `nodes` and `jobs`: figures, formats, sorting, filters and width."""

import csv
import io
import json

import pytest
import yaml
from wcwidth import wcswidth

from clustertop import collect
from clustertop.answers.catalog import tables
from clustertop.answers.declarations import Context
from clustertop.render import cells
from clustertop.render.text import Look, draw_cell, table_lines
from tests.support.kube_objects import listed, node, pod
from tests.support.kubernetes import LAB

COMMANDS = [(), ("nodes",), ("nodes", "-d"), ("nodes", "--problems"), ("jobs",), ("usage",)]
DEMO = "demo:?at=2026-01-05T10:00:00Z"
AWKWARD = "=1+1\x1b[2J\x9b\u202e\n日本"


def save(tmp_path, *objects):
    (tmp_path / "saved").write_text(json.dumps(listed(*objects)))
    return tmp_path / "saved"


def line_with(text, word):
    return next(line.split() for line in text.splitlines() if word in line.split())


def test_the_summary(cli):
    text = cli("--from", LAB).stdout
    assert text.split("\n")[0].split() == ["RESOURCE", "TOTAL", "ALLOC", "UNAVAIL", "FREE", "RESTR", "WAITING"]
    assert "lab: kubernetes, 12 nodes (2 out), 35 running, 2 pending" in text
    assert line_with(text, "gpu/a100-sxm4-80gb")[1:] == ["24", "14", "9", "1", "0", "0"]
    assert line_with(text, "npu/ascend910")[1:] == ["8", "4", "0", "4", "4", "0"]
    assert line_with(text, "gpu/any")[-1] == "11"  # 8 and 3 are pending; the gated pod is not demand
    assert "rdma" not in text
    assert "aliyun.com/gpu-mem" in text


def test_unknown_is_a_question_mark_or_a_lower_bound(cli, tmp_path):
    path = save(tmp_path, node("a"), node("b"), pod("p", "a", {"cpu": "lots"}))
    assert line_with(cli("--from", path).stdout, "cpu")[2:6] == ["16", "?", "?", "≥8"]
    assert line_with(cli("nodes", "--from", path).stdout, "a")[2] == "?/8"
    assert ">=8" in cli.process("--from", path, env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize("command", [*COMMANDS, ("top", "node"), ("top", "job")])
def test_a_dead_cluster_never_looks_empty(cli, tmp_path, command):
    (tmp_path / "dead").write_text("")
    sources = "--from", tmp_path / "dead", "--from", LAB
    result = cli(*command, *sources, status=3)
    assert "dead is empty" in result.output
    assert "a100" in result.stdout
    document = cli.json(*command, *sources, status=3)
    assert [(cluster["cluster"], cluster["status"]) for cluster in document["clusters"]] == [
        ("dead", "down"),
        ("lab", "ok"),
    ]
    assert [cluster["unlisted"] for cluster in document["clusters"]] == [["nodes", "jobs", "queues"], []]


@pytest.mark.parametrize("command", [*COMMANDS, ("top", "node"), ("top", "job")])
def test_every_format_has_the_same_rows(cli, command):
    def printed(form):
        return cli(*command, "--from", LAB, "-o", form).stdout

    document = json.loads(printed("json"))
    assert yaml.safe_load(printed("yaml")) == document
    rows = list(csv.DictReader(io.StringIO(printed("csv"))))
    assert [list(row) for row in rows] == [list(row) for row in document["rows"]]


@pytest.mark.parametrize(
    ("command", "wide_only"),
    [
        ((), "ALLOCATABLE"),
        (("nodes",), "192.0.2.14"),
        (("nodes", "-d"), "Labels: "),
        (("nodes", "--problems"), "2026-12-01 10:00 UTC"),
        (("jobs",), "CPU LIMIT"),
        (("queues",), "WAITS FOR"),
        (("usage",), "WAITING CPU"),
        (("top", "job"), "gpu/a100-sxm4-80gb"),
    ],
)
def test_wide_shows_what_the_plain_table_leaves_out(cli, command, wide_only):
    assert wide_only in cli(*command, "--from", LAB, "-o", "wide").stdout
    assert wide_only not in cli(*command, "--from", LAB).stdout


@pytest.mark.parametrize("source", [LAB, DEMO, f"{DEMO}&clusters=30&nodes=900"])
@pytest.mark.parametrize("command", COMMANDS)
def test_tables_fit_80_columns_and_a_pipe_gets_no_colour_or_bars(cli, command, source):
    text = cli(*command, "--from", source).stdout
    assert max(map(wcswidth, text.splitlines())) <= 80
    assert not set(text) & set("\x1b█▒")


@pytest.mark.parametrize("name", tables("api"))
@pytest.mark.parametrize("width", [60, 80, 200])
def test_on_a_terminal_even_long_names_fit(tmp_path, name, width):
    long = "ip-10-0-1-2." + "日本" * 30 + ".compute.internal"
    reports = collect(save(tmp_path, node(long, {"nvidia.com/gpu": "2"}, ready="False"), pod(long, long)))
    table = tables()[name]
    lines = table_lines(table.columns, table.rows(Context(reports)), Look(width, terminal=True))
    assert max(map(wcswidth, lines)) <= width


def test_a_pipe_never_gets_a_cut_name(cli, tmp_path):
    assert "n" * 90 in cli("nodes", "--from", save(tmp_path, node("n" * 90))).stdout


@pytest.mark.parametrize("form", ["table", "wide", "json", "yaml", "csv"])
@pytest.mark.parametrize("command", [*COMMANDS, ("top", "node", "-d"), ("top", "job")])
def test_users_text_stays_text(cli, tmp_path, command, form):
    gpu = {"nvidia.com/gpu": "1"}
    objects = (
        node(AWKWARD, gpu | {AWKWARD: "1"}, ready="False"),
        pod(AWKWARD, AWKWARD, gpu, namespace=AWKWARD),
        pod(AWKWARD, "gone"),
    )
    result = cli(*command, "-o", form, "--from", save(tmp_path, *objects))
    assert "1+1" in result.stdout
    assert not set(result.output) & set("\x1b\x9b\u202e")
    if form == "csv":
        assert not [cell for row in csv.reader(io.StringIO(result.stdout)) for cell in row if cell.startswith("=")]


def test_sorting(cli, tmp_path):
    nodes = [
        node(name, {"cpu": cpu}) for name, cpu in {"node10": "4", "node2": "16", "node1": "?", "node3": "4"}.items()
    ]
    path = save(tmp_path, *nodes, pod("p"))

    def order(*sort):
        return [row["name"].removeprefix("node") for row in cli.rows("nodes", "--from", path, *sort)]

    assert order() == ["1", "2", "3", "10"]
    assert order("--sort", "-name") == ["10", "3", "2", "1"]
    assert order("--sort", "CPU,-name") == ["10", "3", "2", "1"]
    assert order("--sort", "-cpu_free") == ["2", "3", "10", "1"]
    assert "did you mean 'memory'?" in cli("nodes", "--sort", "memry", "--from", path, status=2).stderr


@pytest.mark.parametrize("name", tables("api"))
def test_every_sort_key_works(name):
    table, reports = tables()[name], collect(LAB, "demo:?clusters=2")
    count = len(table.rows(Context(reports)))
    assert {column.key for column in table.columns} <= table.sort_values().keys()
    assert {len(table.rows(Context(reports, sort=[key]))) for key in table.sort_values()} == {count}


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["nodes", "a100-?", "cp-1"], ["a100-1", "cp-1"]),
        (["nodes", "--state", "Down,draining"], ["a100-cordoned", "v100-lost"]),
        (["nodes", "--model", "a100", "--state", "ready"], ["a100-1", "a100-sick"]),
        (["nodes", "--model", "a10"], []),
        (["nodes", "--model", "npu,t4"], ["npu-1", "t4-sliced"]),
        (["nodes", "-l", "nvidia.com/gpu.count in (1, 2),!nvidia.com/mig.strategy"], ["t4-sliced"]),
        (["nodes", "-l", "gpushare", "-l", "gpushare!=false"], ["share-1"]),
        (["jobs", "--state", "pending,held"], ["wants-8-gpus", "dra-waiting", "gated"]),
        (["jobs", "-n", "infer", "--model", "mig"], ["mig-large", "mig-small"]),
        (["jobs", "bert", "-l", "training.kubeflow.org/replica-type=worker"], ["bert-worker-0", "bert-worker-1"]),
        (["jobs", "--name", "*fin*"], None),
        (["jobs", "--all", "--name", "*fin*"], ["finished"]),
    ],
)
def test_filters(cli, words, names):
    """Asking by name for what does not exist is a no; an empty filter is not."""
    assert [row["name"] for row in cli.rows(*words, "--from", LAB, status=int(names is None))] == (names or [])


def test_filters_in_the_summary_add_up_the_chosen_nodes(cli):
    rows = {row["resource"]: row for row in cli.rows("--from", LAB, "--model", "a100", "--state", "ready")}
    assert rows["gpu/a100-sxm4-80gb"]["total"] == 16
    assert rows["cpu"]["total"] == 192_000
    assert rows["cpu"]["waiting"] is None


def test_mine(cli):
    rows = cli.rows("jobs", "--mine", "--from", DEMO)
    assert {row["user"] or row["queues"][0] for row in rows} == {"vision", "user01"}
    assert "lab" in cli("jobs", "--mine", "--from", LAB).stderr


def test_details_show_a_sum_that_ends_in_what_is_free(cli):
    text = cli("nodes", "-d", "dra-1", "--from", LAB).stdout
    steps = [line_with(text, word)[-3:] for word in ("allocatable", "=")]
    assert steps == [["4", "64", "512"], ["2", "62", "512"]]
    assert line_with(text, "shared") == ["-", "shared", "by", "jobs", "above", "2"]
    assert line_with(text, "ml/dra-a") == ["-", "ml/dra-a", "1"]
    assert "kubectl describe node dra-1" in text
    assert line_with(cli("nodes", "-d", "a100-sick", "--from", LAB).stdout, "overcommitted")[-1] == "1"
    assert "- idle, but draining" in cli("nodes", "-d", "a100-cordoned", "--from", LAB).stdout
    (row,) = cli.rows("nodes", "-d", "a100-1", "-n", "ml", "--from", LAB)
    assert row["unexplained"] == {"cpu": 50, "memory": 2**26, "other/pods": 1}


def test_thirty_clusters_take_a_line_per_model_and_a_dead_one_says_why(cli, tmp_path):
    (tmp_path / "dead").write_text("")
    lines = cli("--from", f"{DEMO}&clusters=30", "--from", tmp_path / "dead", status=3).stdout.splitlines()
    assert len(lines) < 110  # Ten copies of the demo have 100 models.
    assert any(line.startswith("dead: down: dead is empty") for line in lines)
    assert "30 of 31 clusters answered" in " ".join(lines[-2:])


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("cpu", 1999, "1.9"),
        ("cpu", 50, "0.05"),
        ("cpu", 199_999, "199"),
        ("memory", 1, "<0.001"),
        ("gpu", 0, "0"),
        ("gpu", None, "?"),
    ],
)
def test_amounts_round_down(key, value, text):
    assert cells.amount(key, value) == text


def test_an_unreadable_node_leaves_only_lower_bounds(cli, tmp_path):
    path = save(tmp_path, node("a", {"nvidia.com/gpu": "8"}), node("b") | {"status": 1}, pod("p"))
    assert line_with(cli("--from", path).stdout, "gpu")[1:5] == ["?", "?", "?", "≥8"]


def test_a_misspelt_namespace_gets_a_hint(cli):
    assert "did you mean 'infer'?" in cli("jobs", "-n", "infre", "--from", LAB).stderr


def test_a_schedulers_own_resource_is_shown_in_its_unit(cli, tmp_path):
    document = cli.json("snapshot", "--from", f"{DEMO}&nodes=1")
    first = document["reports"][0]["snapshot"]["nodes"][0]
    for name, unit, total in ("spare", "millicores", 6500), ("huge", "bytes", 2**32), ("slots", None, 6500):
        first["resources"][f"other/{name}"] = {"total": total}
        first["resource_info"][f"other/{name}"] = {"unit": unit, "incidental": True}
    (tmp_path / "saved").write_text(json.dumps(document))
    text = cli("nodes", "-d", "--from", tmp_path / "saved").stdout
    assert line_with(text, "spare")[:3] == ["spare", "(cores)", "6.5"]
    assert line_with(text, "huge")[:3] == ["huge", "(GiB)", "4"]
    assert line_with(text, "slots")[:2] == ["slots", "6500"]


def test_without_nodes_a_wanted_model_is_unknown_rather_than_absent(cli, tmp_path):
    document = cli.json("snapshot", "--from", f"{DEMO}&clusters=1")
    document["reports"][0]["snapshot"] |= {"nodes": None, "totals": {}}
    (tmp_path / "saved").write_text(json.dumps(document))
    assert line_with(cli("--from", tmp_path / "saved").stdout, "gpu/l4")[1:] == ["?", "?", "?", "?", "12"]


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("- 06d801fe-0f4f-421a-bf96-0001/task-17 (ann)", "- 06d801fe-0f…sk-17 (ann)"),
        ("06d801fe-0f4f-421a-bf96-0001/task-17", "06d801fe-0f4f-42…/task-17"),
        ("the node was drained for a firmware update", "the node was drained for…"),
    ],
)
def test_a_name_is_cut_in_its_middle_and_a_sentence_at_its_end(text, cut):
    assert draw_cell(text, 25, right=False, look=Look()) == cut
