"""What is alike for every source: config, faults, output and the exit status."""

import dataclasses
import json
import threading
import time
from contextlib import contextmanager

import pytest
import yaml
from msgspec.structs import replace

from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.doctor.steps import steps_of
from clustertop.fleet.monitor import Monitor
from clustertop.sources.registry import SOURCE_TYPES
from tests.support.http import Reply, http_server, tcp_server
from tests.support.kubernetes import LAB, write_kubeconfig
from tests.support.mesos import Mesos
from tests.support.programs import free_port


@contextmanager
def refusing():
    yield f"127.0.0.1:{free_port()}"


def always(*reply):
    return lambda: http_server(lambda request: Reply(*reply))


def silent():
    return tcp_server(lambda link: time.sleep(30))


FAULTS = {
    "refused": (refusing, "connection", "passed failed not_reached not_reached"),
    "silent": (silent, "time", "passed unknown unknown unknown"),
    "expired": (always({}, 401), "login", "passed passed failed not_reached"),
    "forbidden": (always({}, 403), "permissions", "passed passed unknown failed"),
    "login page": (always(b"<html>Sign in</html>"), "data", "passed passed unknown unknown"),
    "oversized": (always(b"{", 200, {"Content-Length": str(2**40)}), "data", "passed passed unknown unknown"),
    "cut off": (always(b"{", 200, {"Content-Length": "99"}), "data", "passed unknown unknown unknown"),
}


@pytest.mark.parametrize("scheme", ["k8s", "slurm", "mesos", "unifyops", "clustertop"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_one_step_and_passes_only_what_it_proves(doctor, tmp_path, scheme, fault):
    server, step, walk = FAULTS[fault]
    if scheme == "clustertop":  # a hub has no permissions of its own
        step, walk = "data" if step == "permissions" else step, walk.rpartition(" ")[0] + " not_needed"
    with server() as host:
        user = "" if scheme == "clustertop" else "me"
        address = f"{scheme}+http://{user}:hunter2@{host}"
        if scheme == "k8s":
            address = write_kubeconfig(tmp_path / "config", f"http://{host}", {"token": "hunter2"})
        checked = doctor(address, "--timeout", 0.3 if fault == "silent" else 60, status=3)
    assert [name for name, outcome in checked.outcomes.items() if outcome == "failed"] == [step]
    assert checked.walk == walk
    assert "passed" not in [checked.outcomes[name] for name in ("data", "version", "time")]
    assert checked.said(step, "code")
    assert "hunter2" not in json.dumps(checked.document)


@pytest.mark.parametrize(
    "table",
    [
        'url = "demo:"\ntimeuot = 3',
        'url = "reader:hunter2@host"',
        'url = "mesos+http://host?password=hunter2"',
        'url = "mesos+http://me:hunter2/x@host"',
        'adress = "mesos+http://me:hunter2@host"',
    ],
)
def test_a_wrong_entry_spares_the_others(cli, doctors, tmp_path, table):
    config = tmp_path / "config.toml"
    dead = f"mesos+http://127.0.0.1:{free_port()}"
    config.write_text(f'[clusters.bad]\n{table}\n[clusters.lab]\nurl = "{LAB}"\n[clusters.dead]\nurl = "{dead}"\n')
    found = doctors("--config", config, status=2)
    assert {name: checked.document["status"] for name, checked in found.items()} == {
        "bad": None,
        "lab": "ok",
        "dead": "down",
    }
    assert found["bad"].walk == "failed not_reached not_reached not_reached"
    assert "[clusters.bad]" in found["bad"].said("config")
    done = cli("doctor", "--config", config, status=2)
    assert "hunter2" not in done.stdout + done.stderr + json.dumps(found["bad"].document)
    assert list(doctors("--config", config, "--cluster", "lab")) == ["lab"]


def test_a_config_that_is_not_toml_is_one_sentence(cli, tmp_path):
    (tmp_path / "config.toml").write_text("[clusters")
    assert "not valid TOML" in cli("doctor", "--config", tmp_path / "config.toml", status=2).stderr


def test_a_missing_secret_is_the_configs_fault(doctor, tmp_path):
    checked = doctor(f"unifyops+http://127.0.0.1:{free_port()}?token_file={tmp_path}/absent", status=3)
    assert checked.walk == "failed not_reached not_reached not_reached"


def test_clusters_and_their_prometheus_are_checked_side_by_side(doctors):
    meeting, mesos = threading.Barrier(3, timeout=60), Mesos("master")

    def answer(request):
        if request.path == "/state" or "DCGM_FI_DEV_FB_USED" in request.query.get("query", ""):
            meeting.wait()
        return Reply({"status": "success"}) if request.path == "/api/v1/query" else mesos(request)

    with http_server(answer) as host:
        address = f"mesos+http://{host}"
        found = doctors("--from", f"a={address}", "--from", f"b={address}?prometheus=http://{host}")
    assert not meeting.broken
    assert "it answers" in found["b"].said("prometheus")


@pytest.mark.parametrize(("seconds", "outcome"), [(30, "passed"), (31, "warning")])
def test_a_read_that_needs_over_half_its_time_is_slow(seconds, outcome):
    (reading,) = Monitor(Resolver(Config()).entries([str(LAB)])).read_once().readings
    time_step = steps_of(dataclasses.replace(reading, report=replace(reading.report, duration_seconds=seconds)))[-1]
    assert time_step.name == "time"
    assert time_step.outcome == outcome


def test_the_text_says_what_was_not_reached(cli):
    text = cli("doctor", "--from", f"dead=mesos+http://127.0.0.1:{free_port()}", "--from", LAB, status=3).stdout
    words = [" ".join(line.split()) for line in text.splitlines()]
    assert any(line.startswith("FAILED connection cannot connect") for line in words)
    assert "- login, permissions, data, version, time: not reached" in words
    assert words[-1] == "Checked 2 clusters: 1 failed, 1 with warnings."


def test_a_servers_text_cannot_reach_the_terminal(cli):
    with Mesos("master").serving() as mesos:
        mesos.state["version"] = "1.9\x1b[2J"
        text = cli("doctor", "--from", f"mesos+{mesos.url}").stdout
    assert "1.9" in text
    assert "\x1b" not in text


def test_the_keys_are_pinned(cli):
    (cluster,) = yaml.safe_load(cli("doctor", "--from", LAB, "-o", "yaml").stdout)["clusters"]
    assert list(cluster) == ["cluster", "source", "origin", "status", "duration_seconds", "steps"]
    names = ["config", "connection", "login", "permissions", "data", "version", "time"]
    assert [step["name"] for step in cluster["steps"]] == names
    assert list(cluster["steps"][0]) == ["name", "outcome", "details"]
    assert list(cluster["steps"][0]["details"][0]) == ["message", "code", "fix", "snippet"]


@pytest.mark.parametrize("kind", SOURCE_TYPES, ids=lambda kind: kind.name)
def test_every_source_has_advice_for_its_own_schemes(kind):
    assert set(kind.advice().not_needed) <= set(kind.schemes)
