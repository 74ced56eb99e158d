"""The memory of `serve` while pods come and go for a long time.

No real server here makes a million changes in minutes, so a stand-in streams pods that a real one has stored. Each
version either removes the oldest pod or adds one, and every ten pods have labels that none before them had.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil
from google.protobuf import empty_pb2, unknown_fields

from benchmarks.big_kubernetes import PODS_PER_NODE, big_cluster, take_from_etcd
from benchmarks.measure import heading, verdict
from tests.support.http import Reply, Request
from tests.support.kube_objects import node
from tests.support.kubernetes import MockApi, serving
from tests.support.programs import wait_for
from tests.support.serve import program

EVENTS_PER_WATCH = 4000
_PROTOBUF = {"Content-Type": "application/vnd.kubernetes.protobuf"}
_MARK = b"k8s\0"


def part(number: int, *contents: bytes | str) -> bytes:
    """One field of a protobuf message. A field that is written twice is merged, which is how a pod is renamed."""
    data = b"".join(content.encode() if isinstance(content, str) else content for content in contents)
    length, left = bytearray(), len(data)
    while left > 127:
        length.append(left & 127 | 128)
        left >>= 7
    return bytes([number << 3 | 2, *length, left]) + data


def wrapped(kind: str, body: bytes) -> bytes:
    return _MARK + part(1, part(2, kind)) + part(2, body)


def frame(event_type: str, pod: bytes) -> bytes:
    event = part(1, event_type) + part(2, part(1, wrapped("Pod", pod)))
    return len(event).to_bytes(4) + event


def stored_pods(folder: Path) -> list[bytes]:
    with big_cluster(folder, 4) as plane:
        envelopes = [
            empty_pb2.Empty.FromString(value[len(_MARK) :]) for _, value in take_from_etcd(plane, "/registry/pods/")
        ]
    fields = (field for envelope in envelopes[:100] for field in unknown_fields.UnknownFieldSet(envelope))
    return [field.data for field in fields if field.field_number == 2]


class Churning:
    def __init__(self, templates: list[bytes], nodes: int) -> None:
        self.templates, self.nodes, self.pods = templates, nodes, nodes * PODS_PER_NODE
        self.version = self.last_version = 2
        sizes = {"cpu": "96", "memory": "1Ti", "nvidia.com/gpu": "8"}
        self.others = MockApi([node(f"node-{number}", sizes) for number in range(nodes)], page=2000)

    def pod(self, number: int, version: int) -> bytes:
        label = part(11, part(1, "app"), part(2, f"app-{number // 10}"))
        meta = part(1, part(1, f"pod-{number:09}"), part(5, f"{number:036}"), part(6, str(version)), label)
        template = self.templates[number // 10 % len(self.templates)]
        return template + meta + part(2, part(10, f"node-{number % self.nodes}"))

    def event(self, version: int) -> bytes:
        oldest = (version - 1) // 2
        return (
            frame("DELETED", self.pod(oldest, version))
            if version % 2
            else frame("ADDED", self.pod(oldest + self.pods, version))
        )

    def __call__(self, request: Request) -> Reply:
        query, is_pods = request.query, request.path == "/api/v1/pods"
        if "watch" in query:
            if not is_pods:
                time.sleep(int(query["timeoutSeconds"]))
                return Reply(b"")
            earliest_end = time.monotonic() + 0.5
            self.version = since = int(query["resourceVersion"])
            until = min(since + EVENTS_PER_WATCH, self.last_version)
            events = b"".join(map(self.event, range(since + 1, until + 1)))
            time.sleep(max(0.0, earliest_end - time.monotonic()))
            return Reply(events + frame("BOOKMARK", part(1, part(6, str(until)))), headers=_PROTOBUF)
        if not is_pods:
            reply: Reply = self.others(request)
            if isinstance(reply.body, dict) and "items" in reply.body:
                reply.body["metadata"]["resourceVersion"] = "2"
            return reply
        if query["limit"] == "1":
            return Reply({"metadata": {"resourceVersion": str(self.last_version)}})
        version, start = map(int, query.get("continue", f"{self.version // 2 * 2} 0").split())
        end = min(start + int(query["limit"]), self.pods)
        meta = part(1, part(2, str(version)), part(3, f"{version} {end}" if end < self.pods else ""))
        items = b"".join(part(2, self.pod(version // 2 + number, version)) for number in range(start, end))
        return Reply(wrapped("PodList", meta + items), headers=_PROTOBUF)


def main() -> None:
    nodes, events = (5000, 1_000_000) if "--large" in sys.argv else (200, 100_000)
    heading(f"Memory of serve, {nodes * PODS_PER_NODE:,} pods and {events:,} events")
    with tempfile.TemporaryDirectory() as name:
        api, sizes = Churning(stored_pods(folder := Path(name)), nodes), []
        with (
            serving(folder, api) as address,
            program(folder, "--from", address, "--interval", 30, "--timeout", 600, "--no-token") as server,
        ):
            wait_for(
                "the first read", lambda: 'clustertop_up{cluster="mock"} 1' in server.get("/metrics").data.decode(), 600
            )
            for fifth in range(6):
                api.last_version = 2 + fifth * events // 5
                wait_for("the events", lambda: api.version == api.last_version, 600)
                sizes.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
                print(f"  after {api.version - 2:>9,} events {sizes[-1]:5.0f} MiB", flush=True)
            assert 'clustertop_up{cluster="mock"} 1' in server.get("/metrics").data.decode(), server.log
    verdict("MiB at the end over that after three fifths", sizes[-1] / sizes[3], at_most=1.05)
    verdict("MiB at most", max(sizes), at_most=400)


if __name__ == "__main__":
    main()
