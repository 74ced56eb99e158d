"""`clustertop wait`, on a real API server and on recordings."""

import threading
from datetime import timedelta

import pytest

from clustertop.transport.retry import RetryPolicy
from tests.support.control_plane import control_plane
from tests.support.kube_objects import node, pod
from tests.support.pbs_samples import saved
from tests.support.programs import ROOT, free_port

OWNER = {
    "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1", "controller": True}]
}


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr("clustertop.answers.wait.LOOKING_AGAIN", RetryPolicy(first=0.1, longest=0.1))
    monkeypatch.setattr("clustertop.answers.wait._SHARE_OF_TIME", 0)
    monkeypatch.setattr("clustertop.analysis.wait.follower._TO_APPEAR", timedelta(seconds=0.3))


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kube")) as plane:
        plane.create(node("n1"))
        yield plane


@pytest.fixture
def wait(cli, kube, monkeypatch):
    def run(job, *options, then=None, status=0, patience="1m"):
        """`then` happens once the command has looked for the first time."""
        once = threading.Lock()
        if then:
            monkeypatch.setattr("clustertop.cli.commands.wait._tell_progress", lambda _: once.acquire(False) and then())
        return cli.json("wait", job, "--max-wait", patience, *options, "--from", kube.address, status=status)

    return run


def set_phase(kube, made, phase):
    kube.call("PATCH", f"{kube.path_of(made)}/{made['metadata']['name']}/status", {"status": {"phase": phase}})


def test_a_pod_starts_and_ends(kube, wait):
    kube.create(made := pod("one", "n1", status={"phase": "Pending"}))
    assert wait("one", "--for", "started", patience="0", status=3)["standing"] == "waiting"
    assert wait("one", "--for", "started", then=lambda: set_phase(kube, made, "Running"))["id"] == "default/one"
    assert wait("default/one", then=lambda: set_phase(kube, made, "Succeeded"))["standing"] == "completed"


def test_a_change_is_seen_without_waiting_for_the_next_look(kube, wait, monkeypatch):
    monkeypatch.setattr("clustertop.answers.wait.LOOKING_AGAIN", RetryPolicy(first=3600, longest=3600))
    kube.create(made := pod("soon", "n1"))
    assert wait("soon", then=lambda: set_phase(kube, made, "Succeeded"), patience="2h")["standing"] == "completed"


def test_a_pod_fails(kube, wait):
    kube.create(made := pod("bad", "n1"))
    assert wait("bad", then=lambda: set_phase(kube, made, "Failed"), status=1)["outcomes"] == {"failed": 1}


def test_a_deleted_pod_has_no_known_end(kube, wait):
    kube.create(made := pod("gone", "n1"))
    assert wait("gone", then=lambda: kube.delete(made), status=3)["standing"] == "forgotten"


def test_a_workload_ends_with_its_last_pod(kube, wait):
    kube.create(pod("train-a", "n1", metadata=OWNER, status={"phase": "Succeeded"}))
    kube.create(last := pod("train-b", "n1", metadata=OWNER))
    assert wait("train", then=lambda: set_phase(kube, last, "Succeeded"))["outcomes"] == {"completed": 2}


def test_a_pod_that_no_node_can_hold(kube, wait):
    kube.create(pod("huge", requests={"cpu": "999"}))
    assert wait("huge", "--for", "started", status=1)["standing"] == "never"


def test_no_such_pod(wait):
    assert wait("nothing", status=1)["standing"] == "not_found"


def test_a_cluster_that_is_down(cli):
    done = cli("wait", "7", "--max-wait", "0.3s", "--from", f"slurm+http://127.0.0.1:{free_port()}", status=3)
    assert "is down" in done.stdout


@pytest.mark.parametrize(("job", "status"), [("0", 0), ("1.head", 1), ("7", 1), ("2", 3), ("4711", 3)])
def test_saved_torque(cli, job, status):
    cli("wait", job, "--from", saved("torque", "qstat-x.xml"), status=status)


@pytest.mark.parametrize(("job", "status"), [("1", 0), ("3", 1), ("15", 1), ("7", 3)])
def test_saved_sacct(cli, job, status):
    cli("wait", job, "--from", f"file:{ROOT}/tests/data/slurm/sacct/sacct.txt?timezone=UTC", status=status)


def test_one_number_in_two_clusters(cli):
    sources = [word for name in "ab" for word in ("--from", f"{name}={saved('torque', 'qstat-x.xml')}")]
    assert "add --cluster" in cli("wait", "0", *sources, status=2).stderr
    cli("wait", "0", "--cluster", "b", *sources)
