"""Recording a real API server."""

import json

from clustertop.history.location import locate
from clustertop.history.store import Store
from tests.support import kube_objects
from tests.support.recording import at, minute_of, stored_runs


def test_a_pod_has_its_own_end_and_its_namesake_is_another_run(kube, cli, tmp_path):
    def record(name):
        cli("record", "--once", "--history", tmp_path / "history.db", "--from", f"{name}={kube.address}")

    def set_status(**status):
        kube.kubectl(
            "patch", "pod", "train", "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        )

    pod = kube_objects.pod("train", "g1", {"cpu": "1"})
    kube.create(kube_objects.node("g1", {"cpu": "8", "memory": "8Gi", "pods": "10"}))
    kube.create(pod)
    set_status(phase="Running", startTime=at(0).isoformat())
    record("one-name")
    ended = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": at(7).isoformat()}}
    container = {"name": pod["spec"]["containers"][0]["name"], "image": "", "imageID": "", "state": ended}
    set_status(phase="Succeeded", containerStatuses=[{**container, "ready": False, "restartCount": 0}])
    record("another-name")
    kube.kubectl("delete", "pod", "train", "--force")
    kube.create(pod)
    record("one-name")
    with Store(locate(tmp_path / "history.db")) as store:
        first, second = stored_runs(store)
    assert first.outcome == "completed"
    assert minute_of(first.ended_at) == 7
    assert second.uid not in (0, first.uid)
    assert second.cluster_id == first.cluster_id
