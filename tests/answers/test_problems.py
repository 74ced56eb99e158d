import json
import re

import pytest

from clustertop import Ledger, Node
from clustertop.analysis.problems import CAUSES, problems
from clustertop.answers.problems import ProblemRow, losses
from tests.support.kube_objects import listed, node, pod, taint
from tests.support.kubernetes import LAB

GPU = "nvidia.com/gpu"


def test_the_recorded_cluster(cli):
    rows = cli.rows("nodes", "--problems", "--from", LAB)
    assert [(row["name"], row["cause"], row["detail"], row["since"]) for row in rows] == [
        ("v100-lost", "down", "the kubelet is silent", "2026-12-01T10:00:00Z"),
        ("a100-cordoned", "draining", "cordoned", None),
        ("a100-sick", "missing", "only 5 of 8 gpu/a100", None),
        ("a100-sick", "overcommitted", "6 held of 5 gpu/a100", None),
    ]
    last = cli("nodes", "--problems", "--from", LAB).stdout.splitlines()[-1]
    assert last == "Accelerators lost: 2 gpu down; 7 gpu draining; 2 gpu missing"


def test_cards_are_stranded_when_cpu_memory_or_pod_slots_run_out(cli, tmp_path):
    nodes = [
        node(name, {GPU: "4", "pods": "1" if name == "slots" else "9"}) for name in ("cpu", "memory", "slots", "fine")
    ]
    asks = {"cpu": {"cpu": "7500m", GPU: "1"}, "memory": {"memory": "32Gi"}, "slots": {}, "fine": {"cpu": "7"}}
    (tmp_path / "saved").write_text(json.dumps(listed(*nodes, *(pod(name, name, asks[name]) for name in asks))))
    rows = cli.rows("nodes", "--problems", "--from", tmp_path / "saved")
    assert [(row["cause"], row["detail"], row["lost"]) for row in rows] == [
        ("stranded", "only 0.5 cores left", {"gpu": 3}),
        ("stranded", "only 0 GiB of memory left", {"gpu": 4}),
        ("stranded", "only 0 pods left", {"gpu": 4}),
    ]


def test_each_lost_card_has_one_cause():
    def lost(state):
        ledger = Ledger.of(total=8, allocatable=6, allocated=1, blocked=5, usable=state == "ready")
        return {
            problem.cause: problem.lost for problem in problems(Node(name="n", state=state, resources={"gpu": ledger}))
        }

    assert lost("ready") == {"missing": {"gpu": 2}, "blocked": {"gpu": 5}}
    assert lost("down") == {"down": {"gpu": 7}, "missing": {}}


def test_a_cluster_that_was_not_read_has_unknown_losses(cli, tmp_path):
    (tmp_path / "dead").write_text("")
    assert cli("nodes", "--problems", "--from", tmp_path / "dead", status=3).stdout == "Accelerators lost: ?\n"


def test_vanished_cards_and_sick_nodes(cli, tmp_path):
    count = {"nvidia.com/gpu.count": "8"}
    nodes = [
        node("dead-plugin", {GPU: "0"}, labels=count),
        node("one-lost", {GPU: "7"}, labels=count),
        node("one-sliced", {GPU: "7", "nvidia.com/mig-1g.10gb": "7"}, labels=count),
        node("full-disk", {GPU: "2"}, taints=[taint("node.kubernetes.io/disk-pressure")]),
        node("reserved", {GPU: "2"}, taints=[taint("team")]),
    ]
    (tmp_path / "saved").write_text(json.dumps(listed(*nodes, pod("p"))))
    rows = cli.rows("nodes", "--problems", "--from", tmp_path / "saved")
    assert [(row["name"], row["cause"], row["lost"]) for row in rows] == [
        ("full-disk", "unhealthy", {"gpu": 2}),
        ("dead-plugin", "missing", {"gpu": 8}),
        ("one-lost", "missing", {"gpu": 1}),
    ]
    assert rows[-1]["detail"] == "only 7 of 8 gpu"


def test_without_pods_there_is_no_all_clear(cli, tmp_path):
    (tmp_path / "saved").write_text(json.dumps(listed(node("n", {GPU: "2"}))))
    result = cli("nodes", "--problems", "--from", tmp_path / "saved")
    assert result.stdout == "Accelerators lost: ?\n"
    assert "No problems" not in result.stderr


@pytest.mark.parametrize("cause", CAUSES)
def test_the_sum_of_losses_is_in_words(cause):
    row = ProblemRow(
        cluster="lab", name="n", cause=cause, resource=None, detail="", since=None, age_seconds=None, lost={"gpu": 2}
    )
    assert re.fullmatch("Accelerators lost: 2 gpu [a-z ]+", losses([row]))
