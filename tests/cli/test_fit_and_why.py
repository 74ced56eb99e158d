import json

import pytest
from msgspec import json as records

import clustertop
from clustertop.cli.commands import fit as fit_command
from clustertop.model import FORMAT, Notice, SnapshotFile
from tests.support.fit_clusters import cluster, down, node, running, waiting
from tests.support.programs import TESTS

LAB = TESTS / "data/kubernetes/lab"
BUSY = cluster(node("g1", {"gpu": 4}, {"gpu": 4}), scheduler="slurm", jobs=(running("1", "g1", {"gpu": 4}, 2),))


@pytest.fixture
def save(tmp_path):
    def save(*reports):
        (path := tmp_path / "new.json").write_bytes(records.encode(SnapshotFile(FORMAT, reports)))
        return path.replace(tmp_path / "fleet.json")

    return save


@pytest.fixture
def looks(monkeypatch):
    """The verdict of each look, with short pauses between them. `looks.then` runs after each."""

    class Looks(list):
        def then(self):
            pass

    def fit(reports, request):
        answer = clustertop.fit(reports, request)
        verdicts.append(answer.verdict)
        verdicts.then()
        return answer

    verdicts = Looks()
    monkeypatch.setattr(fit_command, "fit", fit)
    monkeypatch.setattr(fit_command.RefreshPolicy, "for_sources", lambda *_: fit_command.RefreshPolicy(0.02, 0))
    return verdicts


def test_the_verdict_is_the_exit_status(cli, save):
    cli("fit", "--cpu", "1", "--from", save(BUSY, down()), status=0)
    cli("fit", "--gpu", "1", "--from", save(BUSY, down()), status=3)
    assert cli("fit", "--gpu", "1", "--from", save(BUSY), status=1).stdout.splitlines() == [
        "No: there is no room now for 1 GPU.",
        "",
        "Nearest:",
        "  g1: no GPUs free",
        "",
        "Nodes:",
        "  1 is short of free GPUs",
        "",
        "Submitted now, it would be first in line on lab, and planned to start at",
        "  2026-01-05 12:00 UTC (in 2h), if jobs run until their time limits.",
    ]
    for wrong in [], ["--mem", "4"], ["-f", "absent.yaml"], ["--cpu", "1", "--wait", "--from", "-"]:
        assert cli("fit", "--from", save(BUSY), *wrong, status=2).stderr.count("\n") == 1


def test_json_keys(cli):
    answer = cli.json("fit", "--gpu", "a100:1", "--from", LAB)
    keys = {
        "": "verdict request places misses could_ever_fit released_by unchecked notes clusters doubts in_bytes "
        "alternatives",
        "places": "cluster scheduler nodes queue free stranded waiting_jobs lines submit copies preempts",
        "misses": "cluster node reasons might_fit lacks",
        "clusters": "cluster status error observed_at warnings unlisted old "
        "verdict could_ever_fit released_by obstacles limits_read waiting_jobs "
        "planned_start_at place_in_line must_end_first forecast",
    }
    assert {part: " ".join(answer[part][0] if part else answer) for part in keys} == keys
    assert " ".join(answer["request"]) == (
        "resources nodes gpu_memory time_limit_seconds queues account constraints tolerations exclusive packed "
        "tasks_per_node native_names unchecked parts qos local_queue may_preempt licences job_file not_judged "
        "not_now job_id models copies array"
    )
    answer = cli.json("why", "wants-8-gpus", "--from", LAB)
    assert " ".join(answer) == "job jobs clusters users mine"
    assert (
        " ".join(answer["clusters"][0])
        == "cluster status error observed_at warnings unlisted old matches job_may_be_newer"
    )
    assert " ".join(answer["jobs"][0]) == (
        "cluster id name user queues state native_state submitted_at waited_seconds explanation reason asks_for never "
        "obstacles nodes_with_room ahead first_ahead expected_start_at released_by planned_start_at must_end_first "
        "forecast rules doubts shortfall has_room_now place_in_line place_told_by_scheduler priority priority_parts "
        "alternatives holders holder_count dependencies dependency_count needs_one_dependency"
    )


def test_a_file_from_stdin_and_the_lines_to_paste(cli):
    manifest = b"spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}"
    shown = cli.process("fit", "-f", "-", "--mem", "900G", "--from", LAB, stdin=manifest).stdout
    assert shown.startswith("Room now; no limits were read.\nYes: there is room for 1 GPU and 900 GiB, in 1 place.")
    assert "For a100-1 on lab:\nspec:\n  containers:\n  - resources:\n      requests: {memory: 900Gi}\n" in shown


def test_wait_returns_when_there_is_room(cli, save, looks):
    looks.then = lambda: len(looks) == 2 and save(cluster(node("g1", {"gpu": 4})))
    done = cli("fit", "--gpu", "1", "--wait", "-o", "json", "--from", save(BUSY))
    assert json.loads(done.stdout)["verdict"] == "yes"
    assert done.stderr.count("No room yet") == 1
    assert looks[:2] == ["no", "no"]


def test_wait_goes_on_until_all_copies_start(cli, save, looks):
    looks.then = lambda: len(looks) == 2 and save(cluster(node("g1", {"gpu": 4})))
    cli("fit", "--gpu", "1", "--copies", "4", "--wait", "--from", save(cluster(node("g1", {"gpu": 4}, {"gpu": 1}))))
    assert looks[:2] == ["no", "no"]


def test_wait_says_once_that_joining_the_queue_is_quicker(cli, save, looks):
    crowded = cluster(node("g1", {"gpu": 4}, {"gpu": 4}), jobs=(waiting("2", {"gpu": 1}),))
    looks.then = lambda: len(looks) == 3 and save(cluster(node("g1", {"gpu": 4})))
    done = cli("fit", "--gpu", "1", "--wait", "--from", save(crowded))
    assert done.stderr.count("Submitting now") == 1


def test_wait_stops_at_room_that_has_a_doubt(cli, save, looks):
    limited = cluster(node("g1", {"gpu": 4}), jobs=(waiting("2", waits_for="limit"),))
    cli("fit", "--gpu", "1", "--wait", "--from", save(limited), status=3)
    assert looks == ["unknown"]


def test_wait_gives_up(cli, save, looks):
    cli("fit", "--gpu", "5", "--wait", "--from", save(BUSY), status=1)
    assert looks == ["no"]
    done = cli("fit", "--gpu", "1", "--max-wait", "1s", "--from", save(BUSY), status=1)
    assert "No room yet" in done.stderr


def test_why_lists_the_clusters_that_have_the_id(cli, save):
    job = waiting("7", name="a\x1b[2Jb", reason=Notice("Odd", "two\x07words"))
    path = save(cluster(name="one", jobs=(job,)), cluster(name="two", jobs=(job,)))
    lines = cli("why", "7", "--from", path).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["7", "CLUSTER", "one", "two", "Pick"]
    shown = cli("why", "7", "--cluster", "two", "--from", path).stdout
    assert shown.startswith("7 (a\\x1b[2Jb) is pending on two.")
    assert shown.replace("\n", "").isprintable()
    cli("why", "8", "--from", path, status=1)
    cli("why", "8", "--from", save(cluster(jobs=None)), status=3)
