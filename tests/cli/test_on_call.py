"""`nodes --problems --check` and `events --follow`."""

import json
import os
import subprocess

import pytest

from tests.support.cli import PROGRAM
from tests.support.kube_objects import listed, node, pod
from tests.support.programs import free_port, wait_for
from tests.support.serve import read, site

GPU = "nvidia.com/gpu"
HEALTHY = node("g1", {GPU: "8"}), node("g2", {GPU: "8"}), pod("train", "g1", {GPU: "1"})
BROKEN = HEALTHY[0], node("g2", {GPU: "8"}, ready="False"), HEALTHY[2]


@pytest.fixture
def save(tmp_path):
    def saved(*objects):
        (tmp_path / "next").write_text(json.dumps(listed(*objects)))
        return str((tmp_path / "next").replace(tmp_path / "lab.json"))

    return saved


@pytest.mark.parametrize(
    ("objects", "words", "status"),
    [
        (HEALTHY, [], 0),
        (BROKEN, [], 1),
        (BROKEN, ["--cause", "missing,draining"], 0),
        (BROKEN, ["g1"], 0),
        (HEALTHY, ["g3"], 3),
        (HEALTHY[:2], [], 3),
    ],
    ids=["healthy", "down", "another cause", "another node", "no such node", "holders unknown"],
)
def test_the_exit_status_of_a_check(cli, save, objects, words, status):
    cli("nodes", "--problems", "--check", *words, "--from", save(*objects), status=status)


@pytest.mark.parametrize(("objects", "status"), [(HEALTHY, 3), (BROKEN, 1)])
def test_a_check_does_not_pass_beside_a_dead_cluster(cli, save, objects, status):
    dead = f"mesos+http://127.0.0.1:{free_port()}"
    cli("nodes", "--problems", "--check", "--from", save(*objects), "--from", dead, status=status)


def test_a_check_passes_on_an_old_file_but_not_on_a_hub_that_relays_it(cli, save):
    os.utime(path := save(*HEALTHY), (1_000_000_000, 1_000_000_000))
    cli("nodes", "--problems", "--check", "--from", path, status=0)
    with site(*read(path)) as hub:
        cli("nodes", "--problems", "--check", "--from", f"clustertop+http://{hub.host}", status=3)


def test_without_check_a_problem_is_no_failure(cli, save):
    assert [row["cause"] for row in cli.rows("nodes", "--problems", "--from", save(*BROKEN))] == ["down"]


@pytest.mark.parametrize(
    "words", ["nodes --check --watch", "events --follow --since 2h", "events --follow -o csv", "nodes --cause dwon"]
)
def test_flags_that_cannot_work_are_refused(cli, save, words):
    cli(*words.split(), "--from", save(*HEALTHY), status=2)


def test_following_prints_each_change_once(save, tmp_path):
    path, output, log = save(*HEALTHY), tmp_path / "output", tmp_path / "log"

    def changes(count):
        wait_for(f"{count} lines", lambda: output.read_text().count("\n") >= count)
        events = map(json.loads, output.read_text().splitlines())
        return [(event["kind"], event["node"] or event["job"], event["after"]) for event in events]

    command = [PROGRAM, "events", "--follow", "--watch", "0.1", "--from", path]
    with output.open("w") as stdout, log.open("w") as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
    try:
        wait_for("the first read", lambda: "Following" in log.read_text())
        save(*BROKEN, pod("next", None, {GPU: "1"}))
        assert changes(2) == [("node_state", "g2", "down"), ("job_state", "default/next", "pending")]
        (tmp_path / "lab.json").unlink()
        assert changes(3)[2:] == [("cluster_state", None, "down")]
        save(*BROKEN)
        assert changes(5)[3:] == [("cluster_state", None, "up"), ("job_state", "default/next", None)]
    finally:
        process.kill()
        process.wait()


def test_a_cluster_that_is_down_from_the_start_is_not_taken_for_a_quiet_one():
    command = [PROGRAM, "events", "--follow", "--kind", "cards", "--from", f"mesos+http://127.0.0.1:{free_port()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            event = json.loads(process.stdout.readline())
        finally:
            process.kill()
    assert event["kind"] == "cluster_state"
    assert event["after"] == "down"
