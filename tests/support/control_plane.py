"""A real etcd, kube-apiserver and kube-scheduler on loopback, with TLS and RBAC. There is no kubelet."""

import json
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.certificates import Authority
from tests.support.programs import free_port, require, running, wait_for

INSTALL = "micromamba create -p .tools -c conda-forge kubernetes-server kubernetes-client etcd"
TOKENS = {"admin": "admin-token-0123", "reader": "reader-token-0123", "member": "member-token-0123"}
"""Only `admin` has any rights to begin with."""
_IRREGULAR = {"RuntimeClass": "runtimeclasses", "DeviceClass": "deviceclasses", "PriorityClass": "priorityclasses"}


class ApiError(Exception):
    pass


class ControlPlane:
    def __init__(self, folder, feature_gates=(), alpha_apis=()):
        self._gates = [f"--feature-gates={gate}=true" for gate in feature_gates]
        self._apis = [f"--runtime-config={api}=true" for api in alpha_apis]
        self.folder = Path(folder)
        self.authority = Authority(folder)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._http = urllib3.PoolManager(ca_certs=str(self.authority.certificate), retries=False, timeout=60, maxsize=8)
        self.kubeconfig = self.write_kubeconfig("admin", {"token": TOKENS["admin"]})

    def write_kubeconfig(self, name, user, namespace=None, **cluster):
        """Writes a kubeconfig whose one context is called `real`."""
        server = {"server": self.url, "certificate-authority": str(self.authority.certificate)} | cluster
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "real",
            "clusters": [{"name": "real", "cluster": server}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "real", "context": {"cluster": "real", "user": name, "namespace": namespace or ""}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    @property
    def address(self):
        return f"k8s:?kubeconfig={self.kubeconfig}"

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKENS['admin']}", "Content-Type": kind}
        reply = self._http.request(method, self.url + path, body=body and json.dumps(body), headers=headers)
        if reply.status >= 300:
            raise ApiError(f"{method} {path}: {reply.status} {reply.data[:600]}")
        return reply.json()

    def path_of(self, thing):
        version, kind, namespace = thing["apiVersion"], thing["kind"], thing["metadata"].get("namespace")
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        return (
            group + (f"/namespaces/{namespace}" if namespace else "") + f"/{_IRREGULAR.get(kind, kind.lower() + 's')}"
        )

    def create(self, thing):
        """Creates an object and sets its status, as a kubelet or a controller would."""
        created = self.call("POST", self.path_of(thing), thing)
        if thing["kind"] == "ResourceQuota" or (thing["kind"] == "Pod" and thing["spec"].get("nodeName")):
            self.call("PATCH", f"{self.path_of(thing)}/{thing['metadata']['name']}/status", {"status": thing["status"]})
        return created

    def get(self, thing):
        return self.call("GET", f"{self.path_of(thing)}/{thing['metadata']['name']}")

    def delete(self, thing, grace=0):
        self.call("DELETE", f"{self.path_of(thing)}/{thing['metadata']['name']}?gracePeriodSeconds={grace}")

    def namespace(self, name):
        if name not in [existing["metadata"]["name"] for existing in self.call("GET", "/api/v1/namespaces")["items"]]:
            self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def verdict(self, pod):
        """Submits an unbound pod and deletes it again. Gives (its node, None) or (None, the refusal)."""
        self.create(pod)

        def decided():
            found = self.get(pod)
            refusals = [
                condition["message"]
                for condition in found["status"].get("conditions", [])
                if condition["status"] == "False"
            ]
            bound = found["spec"].get("nodeName")
            return (bound, None) if bound else refusals and (None, refusals[0])

        try:
            return wait_for(f"a decision on {pod['metadata']['name']}", decided)
        finally:
            self.delete(pod)

    def clear(self):
        for namespace in self.call("GET", "/api/v1/namespaces")["items"]:
            for resource in "pods", "resourcequotas":
                self.call(
                    "DELETE", f"/api/v1/namespaces/{namespace['metadata']['name']}/{resource}?gracePeriodSeconds=0"
                )
        dra = "/apis/resource.k8s.io/v1"
        for claim in self.call("GET", f"{dra}/resourceclaims")["items"]:
            path = f"{dra}/namespaces/{claim['metadata']['namespace']}/resourceclaims/{claim['metadata']['name']}"
            self.call("PATCH", path, {"metadata": {"finalizers": None}})  # no controller is there to lift it
            with suppress(ApiError):  # one that was being deleted has gone with its finalizer
                self.call("DELETE", path)
        for resource in "resourceslices", "deviceclasses":
            self.call("DELETE", f"{dra}/{resource}")
        self.call("DELETE", "/api/v1/nodes")

    def kubectl(self, *args):
        command = [
            require("kubectl", INSTALL),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder}/cache",
            *args,
        ]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout

    def etcd(self, *flags):
        peer = f"http://127.0.0.1:{free_port()}"
        command = [
            require("etcd", INSTALL),
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        return running([*command, *flags], self.folder / "etcd.log")

    @contextmanager
    def api_server(self, *flags):
        pair = self.authority.issue("apiserver", ("127.0.0.1", "api.test"))
        key, tokens = self.folder / "accounts.key", self.folder / "tokens.csv"
        key.write_bytes(
            rsa.generate_private_key(65537, 2048).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        groups = {"admin": ",system:masters"}
        tokens.write_text("".join(f"{token},{user},{user}{groups.get(user, '')}\n" for user, token in TOKENS.items()))
        command = [
            require("kube-apiserver", INSTALL),
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={pair.certificate}",
            f"--tls-private-key-file={pair.key}",
            f"--client-ca-file={self.authority.certificate}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.url}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self._gates,
            *self._apis,
            *flags,
        ]
        with running(command, self.folder / "apiserver.log") as process:
            wait_for("the API server", lambda: self._ready(process), 240)
            yield process

    def _ready(self, process):
        assert process.poll() is None, (self.folder / "apiserver.log").read_text()[-2000:]
        try:
            return self._http.request("GET", f"{self.url}/readyz").status == 200 and self.call(
                "GET", "/api/v1/namespaces/default"
            )
        except (urllib3.exceptions.HTTPError, ApiError):
            return False

    def scheduler(self):
        command = [require("kube-scheduler", INSTALL), f"--kubeconfig={self.kubeconfig}", "--leader-elect=false"]
        command += self._gates
        return running(
            [*command, "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"], self.folder / "scheduler.log"
        )


@contextmanager
def control_plane(folder, **features):
    plane = ControlPlane(folder, **features)
    with ExitStack() as stack:
        for start in plane.etcd, plane.api_server, plane.scheduler:
            stack.enter_context(start())
        yield plane
