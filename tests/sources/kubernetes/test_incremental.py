"""Converting only what changed gives what converting everything does."""

import copy
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.client.cache import Cache, after_changes, as_listing
from clustertop.sources.kubernetes.convert.snapshot import Converter, convert
from clustertop.sources.kubernetes.wire.events import EventDecoder
from clustertop.sources.kubernetes.wire.lists import Listing
from tests.support.job_queues import recorded_objects
from tests.support.kube_objects import pod
from tests.support.kubernetes import lab_objects

START = datetime(2026, 1, 5, tzinfo=UTC)


class Cluster:
    def __init__(self, objects):
        self.decoders = {thing["kind"]: EventDecoder(Listing(thing["kind"])) for thing in objects}
        self.caches = {kind: Cache() for kind in self.decoders}
        for thing in objects:
            self.send("ADDED", thing)

    def send(self, event_type, thing):
        kind, metadata = thing["kind"], thing["metadata"] | {"resourceVersion": "1"}
        line = json.dumps({"type": event_type, "object": thing | {"metadata": metadata}}).encode() + b"\n"
        self.caches[kind] = after_changes(self.caches[kind], self.decoders[kind].feed(line))

    def records(self, step, **fields):
        records = wire.Records(observed_at=START + timedelta(seconds=step), **fields)
        for kind, cache in self.caches.items():
            as_listing(cache, kind).store(records)
        return records


def with_metrics(objects):
    def metrics(thing, **body):
        return {"kind": f"{thing['kind']}Metrics", "metadata": thing["metadata"], **body}

    usage = {"usage": {"cpu": "1"}}
    pods = [metrics(thing, containers=[usage]) for thing in objects if thing["kind"] == "Pod"]
    nodes = [metrics(thing, **usage) for thing in objects if thing["kind"] == "Node"]
    return [*objects, *pods, *nodes]


def changed(thing, others, chance):
    """Gives it a part of another object of its kind, or makes it unreadable."""
    thing, other = copy.deepcopy(thing), chance.choice(others)
    part = chance.choice(["spec", "status", "labels", "node", "nothing", "nothing", "damage"])
    if part == "labels":
        thing["metadata"]["labels"] = other["metadata"].get("labels", {})
    elif part == "node" and thing["kind"] == "Pod":
        thing["spec"]["nodeName"] = other["spec"].get("nodeName", "")
    elif part == "damage" and chance.random() < 0.2:
        thing["status"] = 7
    elif part in other:
        thing[part] = other[part]
    return thing


@pytest.mark.parametrize("seed", range(4))
def test_every_step_equals_a_full_conversion(seed):
    chance = random.Random(seed)
    objects = with_metrics(recorded_objects("tree") if seed == 0 else lab_objects())
    objects = [thing for thing in objects if thing["kind"] in wire.KINDS]
    cluster, converter, fields = Cluster(objects), Converter(), {}
    for step in range(120):
        for _ in range(chance.randrange(4)):
            kind = chance.choice([*cluster.caches, "Pod", "Pod", "Node"])
            of_kind = [thing for thing in objects if thing["kind"] == kind]
            event_type = chance.choice(["MODIFIED", "MODIFIED", "DELETED"])
            cluster.send(event_type, changed(chance.choice(of_kind), of_kind, chance))
        if chance.random() < 0.15:
            fields = {
                "resource_names": chance.choice([{}, {}, {"nvidia.com/gpu": "npu"}]),
                "incomplete": chance.choice([[], [], ["Pod"], ["ResourceClaim"], ["DeviceClass"]]),
                "version": chance.choice(["v1.34.0", "v1.37.0"]),
            }
        records = cluster.records(step, **fields)
        assert converter(records) == convert(records), step


def test_an_autoscaler_that_comes_and_goes_is_noticed():
    cluster, converter = Cluster(lab_objects()), Converter()
    assert not converter(cluster.records(0)).adds_nodes
    cluster.send("ADDED", pod("cluster-autoscaler-1"))
    assert converter(cluster.records(1)).adds_nodes
    cluster.send("ADDED", pod("another"))
    assert converter(cluster.records(2)).adds_nodes
    cluster.send("DELETED", pod("cluster-autoscaler-1"))
    assert not converter(cluster.records(3)).adds_nodes


def test_only_the_changed_pod_and_its_node_are_new_objects():
    cluster, converter = Cluster(lab_objects()), Converter()
    before = converter(cluster.records(0))
    cluster.send("ADDED", pod("new", "cpu-1", {"cpu": "1"}))
    after = converter(cluster.records(1))
    known = {id(record) for record in (*before.jobs, *before.nodes)}
    assert [record.name for record in (*after.jobs, *after.nodes) if id(record) not in known] == ["new", "cpu-1"]
