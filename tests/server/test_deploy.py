"""The files in deploy/, against the real API server and the real Prometheus."""

import json
import re
import shlex
import subprocess
import tomllib

import pytest
import yaml

from clustertop import collect
from clustertop.cli.commands import record
from clustertop.cli.commands.serve import command
from clustertop.render.metrics.fleet_families import FAMILIES
from clustertop.server import guard
from clustertop.server.listening import ListenAddress
from clustertop.server.service import Settings
from clustertop.sources.kubernetes.client import kubeconfig
from tests.support import kube_objects
from tests.support.programs import ROOT, require, wait_for
from tests.support.prometheus import prometheus, promtool
from tests.support.serve import DEMO, LAB, TOKEN, program, read, site

DEPLOY = ROOT / "deploy"
MANIFESTS = DEPLOY / "kubernetes/clustertop.yaml"
UNIT = DEPLOY / "systemd/clustertop.service"
RECORDER_UNIT = DEPLOY / "systemd/clustertop-record.service"
ALERTS = DEPLOY / "prometheus/alerts.yml"


def manifest(kind):
    return next(document for document in yaml.safe_load_all(MANIFESTS.read_text()) if document["kind"] == kind)


def test_the_service_account_reads_the_whole_cluster_and_can_do_no_more(kube, tmp_path, monkeypatch):
    # A warning would be the pod breaking its namespace's security standard.
    kube.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", MANIFESTS)
    for item in (
        kube_objects.node("g1", {"cpu": "8", "memory": "8Gi", "pods": "10", "nvidia.com/gpu": "4"}),
        kube_objects.resource_slice("g1", [kube_objects.device("gpu-0")]),
        kube_objects.pod("train", "g1", {"cpu": "1", "nvidia.com/gpu": "1"}),
        kube_objects.quota("default", {"requests.cpu": "4"}, {"requests.cpu": "1"}),
    ):
        kube.create(item)

    # What a kubelet would give the pod.
    (tmp_path / "token").write_bytes(kube.kubectl("create", "token", "clustertop", "-n", "clustertop"))
    (tmp_path / "ca.crt").write_bytes(kube.authority.certificate.read_bytes())
    (tmp_path / "namespace").write_text("clustertop")
    (config := tmp_path / "config.toml").write_text(manifest("ConfigMap")["data"]["config.toml"])
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(kube.port))

    report = wait_for("the role to hold", lambda: next((r for r in collect(config=config) if r.status == "ok"), None))
    ours, admins = report.snapshot, collect(kube.address)[0].snapshot
    assert ours.totals == admins.totals
    assert ours.jobs == admins.jobs
    assert ours.warnings == admins.warnings
    assert [(queue.name, queue.quota) for queue in ours.queues] == [
        (queue.name, queue.quota) for queue in admins.queues
    ]
    assert [job.id for job in ours.jobs] == ["default/train"]
    assert any(queue.quota for queue in ours.queues)

    beyond_lists = [
        rule for rule in manifest("ClusterRole")["rules"] if rule["verbs"] not in (["list", "watch"], ["list"])
    ]
    assert [(rule["resources"], rule["verbs"]) for rule in beyond_lists] == [
        (["localqueues/pendingworkloads"], ["get"])
    ]
    for action in "list secrets", "list configmaps", "create pods", "get nodes --subresource=proxy":
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            kube.kubectl("auth", "can-i", *action.split(), "--as=system:serviceaccount:clustertop:clustertop")
        assert refusal.value.stdout.strip() == b"no"
    kube.kubectl("delete", "clusterrolebinding,clusterrole", "clustertop")


def test_every_deployment_gives_flags_that_serve_takes():
    container = manifest("Deployment")["spec"]["template"]["spec"]["containers"][0]
    lines = [
        container["args"],
        json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1]),
        shlex.split(re.search(r"^ExecStart=(.*)", UNIT.read_text(), re.M)[1])[1:],
    ]
    for name, *flags in lines:
        given = command.make_context(name, flags).params
        assert name == "serve"
        assert given["token_file"] or given["listen"].startswith("127.")


def test_the_image_copies_all_that_the_package_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = re.findall(r"^COPY (?!--from)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    copied = set(" ".join(lines).split())
    assert copied >= {"pyproject.toml", "src", project["readme"], *project["license-files"]}
    assert copied == set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M))


def test_the_recorders_unit_gives_flags_that_record_takes():
    name, *flags = shlex.split(re.search(r"^ExecStart=(.*)", RECORDER_UNIT.read_text(), re.M)[1])[1:]
    assert name == "record"
    assert not record.command.make_context(name, flags).params["once"]


@pytest.mark.parametrize("shipped", [UNIT, RECORDER_UNIT], ids=["serve", "record"])
def test_systemd_accepts_the_unit(tmp_path, shipped):
    (unit := tmp_path / shipped.name).write_text(re.sub(r"(Exec\w+=)\S+", r"\1/bin/true", shipped.read_text()))
    verify = [require("systemd-analyze", "apt-get install systemd"), "verify", unit]
    done = subprocess.run(verify, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert shipped.name not in done.stderr, done.stderr


def test_every_alert_is_tested_and_uses_declared_metrics():
    tests = ALERTS.with_name("alerts_test.yml")
    done = promtool("test", "rules", tests)
    assert done.returncode == 0, done.stdout + done.stderr
    tested = tests.read_text() + (ROOT / "tests/server/test_alerts.py").read_text()
    assert [name for name in re.findall(r"alert: (\w+)", ALERTS.read_text()) if name not in tested] == []
    assert set(re.findall(r"clustertop_\w+", ALERTS.read_text())) <= {family.name for family in FAMILIES}


def test_the_unit_feeds_every_alert_to_a_prometheus_without_a_token(tmp_path, monkeypatch):
    flags = shlex.split(re.search(r"^ExecStart=(.*)", UNIT.read_text(), re.M)[1])[2:]
    given = command.make_context("serve", flags).params
    unit = Settings(address=ListenAddress.parse(given["listen"]), interval=1, no_token=given["no_token"])
    assert given["token_file"] is None
    monkeypatch.setattr(guard, "is_own_user", lambda client, server: False)
    # This server keeps no history. `test_past.py` scrapes one that does.
    selectors = set(re.findall(r"clustertop_(?!history)\w+", ALERTS.read_text()))
    with (
        site(*read(DEMO, LAB), rules=unit.rules()) as server,
        prometheus(tmp_path, [server.host], config={"rule_files": [str(ALERTS)]}) as store,
    ):
        store.wait_for("sum(clustertop_up) == 4")
        assert store.query('{queue!=""}') == []
        assert [selector for selector in selectors if not store.query(selector)] == []


def test_prometheus_scrapes_with_the_token_and_answers_every_query_of_the_dashboard(tmp_path):
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    (token := tmp_path / "token").write_text(TOKEN)

    def filled(query):
        return query.replace("$cluster", ".*").replace("$model", ".*").replace("$class", "gpu")

    with (
        program(tmp_path, "--from", DEMO, "--from", LAB, "--token-file", token) as server,
        prometheus(
            tmp_path / "prometheus",
            [server.host],
            job={"authorization": {"credentials_file": str(token)}},
            config={"rule_files": [str(ALERTS)]},
        ) as store,
    ):
        server.headers = {"Authorization": f"Bearer {TOKEN}"}
        store.wait_for("sum(clustertop_up) == 4")
        assert store.value('count({__name__=~"clustertop_.+"})') == len(server.scrape().samples)
        answers = {
            panel["title"]: [store.query(filled(target["expr"])) for target in panel["targets"]]
            for panel in dashboard["panels"]
        }
        assert [title for title, results in answers.items() if not all(results)] == []
        rows = [row for row in server.json("/api/v1/summary")["rows"] if row["resource"].startswith("gpu/")]
        assert answers["Known to be free"] == [[({}, sum(row["free_at_least"] for row in rows))]]
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert {label in labels for labels, _ in store.query(filled(selector))} == {True}
