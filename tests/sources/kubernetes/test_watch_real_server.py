"""A Monitor follows a real API server through every kind of break, with only the rights of the shipped role."""

import base64
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import urllib3
import yaml
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from clustertop.model.units import now
from clustertop.sources.kubernetes.client.api import Api
from tests.support.control_plane import ControlPlane
from tests.support.faulty_proxy import faulty_proxy
from tests.support.following import at_time_of, following, report_when
from tests.support.kube_objects import claim, device, node, pod, quota, resource_slice
from tests.support.ledgers import read_one
from tests.support.programs import ROOT, wait_for, write_program

CHANGES = 3000 if os.environ.get("CLUSTERTOP_TEST_FULL") else 600
STAGES = 6
NODES = [f"node-{number}" for number in range(8)]
ACCOUNT = "/api/v1/namespaces/clustertop/serviceaccounts/clustertop"


class Churn:
    """Makes seeded changes. Each object has its own history, so they can be sent side by side."""

    def __init__(self, plane):
        self._plane, self._random, self._existing = plane, random.Random(21), set()

    def run(self):
        steps = {}
        for _ in range(CHANGES // STAGES):
            thing = self._object()
            name = thing["kind"], thing["metadata"]["name"]
            action = self._random.choice(["patch", "patch", "delete"]) if name in self._existing else "create"
            (self._existing.discard if action == "delete" else self._existing.add)(name)
            steps.setdefault(name, []).append((action, thing, self._patch(thing)))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._send, steps.values()))

    def _object(self):
        choose, kind = self._random.choice, self._random.random()
        if kind < 0.08:
            return node(choose(NODES), {"nvidia.com/gpu": "8"})
        if kind < 0.11:
            return resource_slice(choose(["dra-0", "dra-1"]), [device("gpu-0"), device("gpu-1")])
        if kind < 0.14:
            return claim(f"claim-{self._random.randrange(5)}")
        if kind < 0.17:
            return quota("default", {"count/secrets": "9"}, {"count/secrets": "1"}, f"quota-{choose('ab')}")
        requests = {"cpu": choose(["100m", "1"]), "nvidia.com/gpu": choose("01")}
        return pod(f"pod-{self._random.randrange(150)}", choose([*NODES, None]), requests)

    def _patch(self, thing):
        choose = self._random.choice
        if thing["kind"] == "Node":
            return "", {"spec": {"unschedulable": choose([True, False])}}
        if thing["kind"] == "Pod" and self._random.random() < 0.2:
            return "/status", {"status": {"phase": "Succeeded"}}
        return "", {"metadata": {"labels": {"step": str(self._random.randrange(1000))}}}

    def _send(self, steps):
        for action, thing, (part, patch) in steps:
            if action == "patch":
                self._plane.call("PATCH", f"{self._plane.path_of(thing)}/{thing['metadata']['name']}{part}", patch)
            else:
                getattr(self._plane, action)(thing)


def issue_token(plane, expires_in=None):
    """The server issues none for under ten minutes, so a shorter one is signed here, with this test server's key."""
    token = plane.call("POST", f"{ACCOUNT}/token", {"spec": {}})["status"]["token"]
    if expires_in is not None:
        head, body, _ = token.split(".")
        leeway = 60
        claims = json.loads(base64.urlsafe_b64decode(body + "==")) | {"exp": int(time.time()) - leeway + expires_in}
        signed = f"{head}.{unpadded(json.dumps(claims).encode())}"
        key = serialization.load_pem_private_key((plane.folder / "accounts.key").read_bytes(), None)
        token = f"{signed}.{unpadded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
    (plane.folder / "next.json").write_text(json.dumps({"kind": "ExecCredential", "status": {"token": token}}))
    (plane.folder / "next.json").replace(plane.folder / "credential.json")


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def address_through(proxy, plane):
    for thing in yaml.safe_load_all((ROOT / "deploy/kubernetes/clustertop.yaml").read_text()):
        if thing["kind"] in ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
            plane.create(thing)
    plugin = plane.folder / "login"
    write_program(plugin, f"echo >> {plane.folder}/logins; cat {plane.folder}/credential.json")
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": str(plugin)}}
    return f"k8s:?kubeconfig={plane.write_kubeconfig('watcher', user, server=f'https://{proxy.host}')}"


def compact(plane):
    version = plane.call("GET", "/api/v1/nodes")["metadata"]["resourceVersion"]
    reply = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/compaction", json={"revision": version})
    assert reply.status == 200, reply.data


def test_a_followed_cluster_equals_a_fresh_list_after_every_kind_of_break(tmp_path, monkeypatch):
    lists, list_pages = [], Api._list

    def counting(api, path, *args, **options):
        if path == "/api/v1/pods" and options.get("with_uids"):
            lists.append(path)
        return list_pages(api, path, *args, **options)

    monkeypatch.setattr(Api, "_list", counting)
    plane = ControlPlane(tmp_path)
    with plane.etcd(), faulty_proxy(plane.port) as proxy, ExitStack() as server:
        server.enter_context(plane.api_server())
        address, churn = address_through(proxy, plane), Churn(plane)
        for name in "dra-0", "dra-1":
            plane.create(node(name))
        issue_token(plane, expires_in=5)
        wait_for("the role to apply", lambda: read_one(address).status == "ok")
        issue_token(plane, expires_in=5)

        def check_caught_up():
            since, fresh = now(), read_one(plane.address).snapshot
            report = report_when(monitor, lambda report: report.status == "ok" and report.snapshot.observed_at > since)
            assert at_time_of(report.snapshot, fresh) == fresh

        def check_stale_since(cut_at):
            report = report_when(monitor, lambda report: report.status == "stale")
            assert report.snapshot.observed_at <= cut_at

        with following(address, 1, longest_backoff=2) as monitor:
            issue_token(plane)
            logins = (tmp_path / "logins").stat().st_size
            churn.run()
            check_caught_up()

            with ThreadPoolExecutor(1) as background:
                changing = background.submit(churn.run)
                for _ in range(3):
                    proxy.drop()
                    time.sleep(0.2)
                changing.result()
            check_caught_up()
            assert len(lists) <= 3  # Polling would list once a second. On a busy machine, a slow resumption costs one.

            with proxy.silence():
                cut_at = now()
                churn.run()
                check_stale_since(cut_at)
            check_caught_up()

            wait_for("the expired token to be renewed", lambda: (tmp_path / "logins").stat().st_size > logins)
            churn.run()
            check_caught_up()

            server.close()
            check_stale_since(now())
            # Without its cache, the server watches etcd itself, so that a compaction expires our versions.
            server.enter_context(plane.api_server("--watch-cache=false"))
            issue_token(plane)
            churn.run()
            check_caught_up()

            before = len(lists)
            with proxy.silence():
                churn.run()
                compact(plane)
            proxy.drop()
            check_caught_up()
            assert len(lists) > before
            assert len(monitor.state().reports[0].snapshot.jobs) > 50
        wait_for("the streams to close", lambda: proxy.connections == 0)
