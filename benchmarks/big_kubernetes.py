"""A real API server with many nodes and pods. They are cloned straight into etcd, which takes seconds, not minutes."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import urllib3

from tests.support.control_plane import ControlPlane
from tests.support.kube_objects import container, node, pod

PODS_PER_NODE = 30
WORKLOADS = 100
_NODE, _POD, _OWNER = "node-xxxxx", "pod-yyyyyyy", "app-zzzzz"
_ETCD_FLAGS = "--max-txn-ops=1000", "--max-request-bytes=33554432", "--quota-backend-bytes=8000000000"


def _template(number: int) -> dict[str, Any]:
    """Returns a pod of about 7 KB as JSON, with the environment, statuses and managed fields of a real one."""
    requests = {"cpu": f"{100 + number}m", "memory": "1Gi"} | ({"nvidia.com/gpu": "1"} if number % 10 == 0 else {})
    env = [{"name": f"SETTING_{n}", "value": f"ordinary value {n}"} for n in range(30)]
    started = "2026-01-05T10:00:00Z"
    conditions = "Initialized", "Ready", "ContainersReady", "PodScheduled", "PodReadyToStartContainers"
    state = {"name": "main", "image": "example.invalid/app", "imageID": "", "ready": True, "restartCount": 0}
    state |= {"state": {"running": {"startedAt": started}}, "allocatedResources": requests}
    return pod(
        f"{_POD}-{number:03}",
        _NODE,
        containers=[container(requests, env=env)],
        metadata={
            "labels": {"app": _OWNER, "pod-template-hash": "5d8f7c9b6d"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": _OWNER, "uid": "1"}],
        },
        status={
            "startTime": started,
            "conditions": [
                {"type": condition, "status": "True", "lastTransitionTime": started} for condition in conditions
            ],
            "containerStatuses": [state | {"resources": {"requests": requests}}],
        },
    )


@contextmanager
def big_cluster(folder: Path, nodes: int) -> Iterator[ControlPlane]:
    plane = ControlPlane(folder)
    with plane.etcd(*_ETCD_FLAGS):
        with plane.api_server():
            sizes = {"cpu": "96", "memory": "1Ti", "nvidia.com/gpu": "8"}
            plane.create(node(_NODE, sizes, labels={"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}))
            for number in range(WORKLOADS):
                plane.create(_template(number))
        (machine,), templates = take_from_etcd(plane, "/registry/minions/"), take_from_etcd(plane, "/registry/pods/")
        _put(plane, (_clone(machine, {_NODE: n}) for n in range(nodes)))
        _put(
            plane,
            (
                _clone(templates[n % WORKLOADS], {_NODE: n // PODS_PER_NODE, _POD: n, _OWNER: n % (nodes * 3)})
                for n in range(nodes * PODS_PER_NODE)
            ),
        )
        with plane.api_server():
            yield plane


def _clone(entry: tuple[bytes, bytes], numbers: dict[str, int]) -> tuple[bytes, bytes]:
    """Copies a stored object under another name of the same length, so that its protobuf stays valid."""
    key, value = entry
    for placeholder, number in numbers.items():
        prefix, _, digits = placeholder.partition("-")
        old, new = placeholder.encode(), f"{prefix}-{number:0{len(digits)}}".encode()
        key, value = key.replace(old, new), value.replace(old, new)
    return key, value


def _etcd(plane: ControlPlane, path: str, body: dict[str, Any]) -> Any:
    reply = urllib3.request("POST", f"{plane.etcd_url}/v3/kv/{path}", body=json.dumps(body), timeout=120)
    assert reply.status == 200, reply.data
    return reply.json()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def take_from_etcd(plane: ControlPlane, prefix: str) -> list[tuple[bytes, bytes]]:
    span = {"key": _text(prefix.encode()), "range_end": _text(prefix.encode() + b"\xff"), "prev_kv": True}
    found = _etcd(plane, "deleterange", span)["prev_kvs"]
    return [(base64.b64decode(entry["key"]), base64.b64decode(entry["value"])) for entry in found]


def _put(plane: ControlPlane, entries: Iterable[tuple[bytes, bytes]]) -> None:
    rest = iter(entries)
    while batch := list(islice(rest, 500)):
        _etcd(plane, "txn", {"success": [{"request_put": {"key": _text(k), "value": _text(v)}} for k, v in batch]})
