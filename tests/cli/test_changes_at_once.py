"""The commands that keep reading see a change on a real API server long before their next round."""

import json
import subprocess
from contextlib import contextmanager
from datetime import datetime

from clustertop.model.units import now
from tests.support.cli import PROGRAM
from tests.support.kube_objects import node, pod
from tests.support.programs import wait_for

GPU = {"nvidia.com/gpu": "1"}


@contextmanager
def following_events(kube, folder):
    lines, log = folder / "lines", folder / "log"
    command = [PROGRAM, "events", "--follow", "--watch", "1h", "--from", kube.address]
    with lines.open("w") as out, log.open("w") as err, subprocess.Popen(command, stdout=out, stderr=err) as process:
        try:
            wait_for("the first read", lambda: "Following" in log.read_text())
            yield lambda: [json.loads(line) for line in lines.read_text().split("\n")[:-1]]
        finally:
            process.kill()


def test_an_event_comes_at_once_and_its_times_enclose_the_change(kube, tmp_path):
    with following_events(kube, tmp_path) as events:
        before = now()
        kube.create(node("new"))
        (event,) = wait_for("an event", events)
    assert event["kind"] == "node_added"
    assert datetime.fromisoformat(event["previous_read_at"]) < before < datetime.fromisoformat(event["at"])


def test_fit_ends_its_wait_when_a_pod_ends(kube, cli, monkeypatch):
    kube.create(node("n", GPU))
    kube.create(holder := pod("holder", "n", GPU))
    holders = [holder]
    monkeypatch.setattr("clustertop.cli.commands.fit.SECONDS_BETWEEN_LOOKS", 3600)
    monkeypatch.setattr("clustertop.cli.commands.fit.tell", lambda *words: holders and kube.delete(holders.pop()))
    assert cli.json("fit", "--gpu", "1", "--wait", "--from", kube.address)["verdict"] == "yes"
    assert not holders
