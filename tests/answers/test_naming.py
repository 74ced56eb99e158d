"""How nodes and jobs are named in filters and on screens: host lists, array tasks and `-o name`."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from clustertop.answers import catalog
from clustertop.answers.jobs import JOBS
from clustertop.answers.search import Search
from clustertop.model import ConfigError
from clustertop.parsing.node_names import names_node
from clustertop.render.names import NAMING_FIELDS
from tests.support import kube_objects as kube
from tests.support import serve
from tests.support.fit_clusters import HOUR, NOW, cluster, node, running, waiting

DATA = Path(__file__).parents[1] / "data"
SLURM = "--from", DATA / "slurm/24.11"
NODES = "gpu1", "gpu01", "gpu02", "gpu03", "gpu12", "gpu02-ib", "big[0]", "cpu7", "rack-b"


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("gpu[01-02]", ["gpu01", "gpu02"]),
        ("gpu[01,03],cpu7", ["gpu01", "gpu03", "cpu7"]),
        ("gpu[1-2]", ["gpu1"]),
        ("gpu[12]", ["gpu12"]),
        ("gpu[02-03]*", ["gpu02", "gpu03", "gpu02-ib"]),
        ("big[0], cpu?", ["big[0]", "cpu7"]),
        ("rack-[a-c]", ["rack-b"]),
    ],
)
def test_what_a_typed_name_stands_for(typed, named):
    assert [name for name in NODES if names_node(name, typed)] == named


@pytest.mark.parametrize("typed", ["gpu[02-01]", "gpu[1-999999999]", "gpu[1-999]*", "gpu[1-]"])
def test_a_host_list_that_cannot_be_used_is_refused(typed):
    with pytest.raises(ConfigError, match="write it like"):
        names_node("gpu01", typed)


def test_nodes_takes_a_host_list(cli):
    assert cli(*SLURM, "nodes", "gpu[01-02],cpu03", "-o", "name").stdout == "cpu03\ngpu01\ngpu02\n"


def test_if_drained_takes_a_host_list(cli):
    listed = cli.rows("--from", DATA / "slurm/24.11", "nodes", "gpu[01-02]", "--if-drained", status=None)
    assert {name for row in listed for name in row["nodes"]} == {"gpu01", "gpu02"}


def test_fit_takes_a_host_list_in_a_selector(cli):
    answer = cli.json("--from", DATA / "slurm/24.11", "fit", "--cpu", "1", "-l", "@name=cpu[02,04],@name!=cpu[01-02]")
    assert [place["nodes"] for place in answer["places"]] == [["cpu04"]]


def _lab(*jobs):
    return cluster(node("gpu01"), node("gpu02"), node("gpu03"), jobs=jobs)


def _ids(report, **typed):
    return [row.id for row in JOBS.rows(JOBS.context([report], typed))]


@pytest.mark.parametrize("hidden_names", [False, True])
def test_the_api_picks_jobs_by_their_nodes(hidden_names):
    report = _lab(*(running(str(number), f"gpu0{number}", {"cpu": 1}, 1) for number in (1, 2, 3)))
    with serve.site(report, hidden_names=hidden_names) as site:
        assert [row["id"] for row in site.json("/api/v1/jobs", node="gpu[01,03]")["rows"]] == ["1", "3"]


def test_a_job_whose_nodes_are_unknown_may_be_on_any():
    report = _lab(replace(running("1", "gpu01", {}, 1), allocations=None))
    assert JOBS.incomplete(JOBS.context([report], {"node": ["gpu01"]})) == ["lab"]


def test_a_misspelt_node_does_not_look_idle(cli):
    assert "no node is named gpu9" in cli(*SLURM, "jobs", "--node", "gpu9").stderr


@pytest.mark.parametrize(
    ("task", "found"), [("5_10", ["5_[7-12%2]"]), ("5_1", ["5_1"]), ("5_99", []), ("6[3]", ["6[].head"])]
)
def test_a_waiting_task_is_found_in_its_array(task, found):
    sibling = replace(waiting("6[1].head"), group="6[].head")
    report = _lab(*map(waiting, ("5_[7-12%2]", "5_1", "6[].head", "63")), sibling)
    rows = JOBS.rows(JOBS.context([report]))
    assert _ids(report, name=[task]) == found
    assert [rows[position].id for position in Search.parse(task).pick(JOBS.search_texts(rows))] == found


def test_a_longer_task_id_is_searched_for_in_all_rows():
    assert not Search.parse("5_10").narrows(Search.parse("5_1"))


def test_pending_jobs_are_listed_in_their_line():
    turns = {"1": (1, NOW), "2": (1, NOW - HOUR), "3": (9, NOW)}
    jobs = [waiting(job_id, priority=priority, submitted_at=at) for job_id, (priority, at) in turns.items()]
    assert _ids(_lab(*jobs)) == ["3", "2", "1"]


def test_a_running_job_has_its_time_left():
    assert JOBS.rows(JOBS.context([_lab(running("1", "gpu01", {}, 2))]))[0].seconds_left == 7200


@pytest.mark.parametrize(
    "name", [name for name in catalog.tables("command") if name != "usually"]
)  # It refuses -o name.
def test_every_table_has_a_field_to_name_its_rows(name):
    assert set(NAMING_FIELDS[:-1]) & set(catalog.tables()[name].row_type.__struct_fields__)


def test_ids_of_several_clusters_come_with_a_warning(cli):
    assert "several clusters" in cli("--from", "demo:", "jobs", "-o", "name").stderr


def test_tasks_of_one_framework_look_different(cli):
    lines = cli("--from", DATA / "mesos/master", "jobs", env={"COLUMNS": "100"}).stdout.splitlines()
    assert lines[0].split()[:2] == ["ID", "NAME"]
    assert len({line.split()[0] for line in lines}) == len(lines)


@pytest.fixture
def saved(tmp_path):
    def save(*objects):
        (tmp_path / "saved.json").write_text(json.dumps(kube.listed(*objects)))
        return "--from", tmp_path / "saved.json"

    return save


GPU = {"nvidia.com/gpu": "1"}


def test_a_gang_that_lacks_a_pod_is_incomplete(cli, saved):
    owner = {"ownerReferences": [{"kind": "PyTorchJob", "name": "train", "controller": True}]}
    no_room = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient gpu"}
    pods = [kube.pod(f"train-{number}", "n", GPU, metadata=owner) for number in range(3)]
    last = kube.pod("train-3", None, GPU, metadata=owner, status={"conditions": [no_room]})
    text = cli(*saved(kube.node("n", {"nvidia.com/gpu": "3"}), *pods, last), "top", "job").stdout
    assert text.splitlines()[1].split()[:2] == ["train", "INCOMPLETE(3/4)"]


def test_an_evicted_pod_is_ending(cli, saved):
    evicted = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]}
    pod = kube.pod("p", "n", metadata={"deletionTimestamp": "2026-01-05T10:00:00Z"}, status=evicted)
    source = saved(kube.node("n"), pod)
    (row,) = cli.rows(*source, "jobs")
    assert row["state"] == "running"
    assert row["reason"] == "it is being evicted"
    assert "running (ending)" in cli(*source, "jobs").stdout


@pytest.mark.parametrize(
    ("taints", "word"), [(["nvidia.com/gpu"], "gpu-only"), (["nvidia.com/gpu", "team"], "restricted")]
)
def test_the_usual_gpu_taint_is_no_trouble(cli, saved, taints, word):
    source = saved(kube.node("n", GPU, taints=map(kube.taint, taints)))
    assert cli(*source, "nodes").stdout.splitlines()[1].split()[1] == word
    assert cli.rows(*source, "nodes")[0]["state"] == "restricted"


@pytest.mark.parametrize(("evicted", "status"), [(0, "RUNNING"), (1, "ENDING(1/2)"), (2, "ENDING")])
def test_a_workload_with_evicted_pods_is_ending(cli, saved, evicted, status):
    owner = {"ownerReferences": [{"kind": "Job", "name": "train", "controller": True}]}
    deleted = owner | {"deletionTimestamp": "2026-01-05T10:00:00Z"}
    pods = [kube.pod(f"train-{number}", "n", metadata=deleted if number < evicted else owner) for number in range(2)]
    heading, row = cli(*saved(kube.node("n"), *pods), "top", "job").stdout.splitlines()
    assert row.split()[:2] == ["train", status]
    assert len(row.split()) == len(heading.split())


def test_a_nodes_sum_marks_a_pod_that_is_ending(cli, saved):
    pod = kube.pod("p", "n", GPU, metadata={"deletionTimestamp": "2026-01-05T10:00:00Z"})
    assert "/p (ending)" in cli(*saved(kube.node("n", GPU), pod), "nodes", "-d").stdout


@pytest.mark.parametrize(
    ("columns", "name", "shown"),
    [
        ("120", "gpu02", "0/2 gpu/a100, 1/2 gpu/v100"),
        ("60", "gpu02", "0/2 a100, 1/2 v100"),
        ("60", "gpu03", "1/2 t4, 5/8 shared/t4"),
        ("60", "gpu04", "1/2 1g.10gb +1"),
    ],
)
def test_a_narrow_table_shortens_a_nodes_models_and_cuts_none(cli, columns, name, shown):
    lines = cli(*SLURM, "nodes", env={"COLUMNS": columns}).stdout.splitlines()
    assert shown in next(line for line in lines if line.startswith(name))
