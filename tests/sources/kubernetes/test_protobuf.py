"""Pods as protobuf give the same Snapshot as pods in JSON."""

import gzip
import random

import pytest
from msgspec.structs import replace

from clustertop.model import SourceError
from clustertop.sources.kubernetes.wire.common import PROTOBUF_TYPE
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.http import Response
from tests.support.control_plane import TOKENS
from tests.support.http import Reply
from tests.support.kube_objects import node, pod
from tests.support.kubernetes import DATA, MockApi, lab_objects, serving
from tests.support.ledgers import by_id, read_one
from tests.support.random_pods import OVERHEAD, create_runtime_class, random_pod

RECORDED = (DATA / "pods.pb").read_bytes()


def read_with_pods(tmp_path, body, **headers):
    reply = Reply(body, headers=headers)
    api = MockApi(lab_objects(), interfere=lambda request: body and request.path == "/api/v1/pods" and reply)
    with serving(tmp_path, api) as address:
        return read_one(address).snapshot


def test_the_recorded_pods(tmp_path):
    binary, text = read_with_pods(tmp_path, RECORDED), read_with_pods(tmp_path, None)
    assert replace(binary, observed_at=text.observed_at) == text


@pytest.mark.parametrize("body", [RECORDED[:4], RECORDED[:20_000], RECORDED.replace(b"PodList", b"PadList")], ids=len)
def test_a_broken_list_is_not_an_empty_one(tmp_path, body):
    assert read_with_pods(tmp_path, body).jobs is None


def pods_in(pieces):
    listing = Listing("Pod")
    listing.open_page(pieces, "the page")[1]()
    return listing.version, listing.objects


@pytest.mark.parametrize("size", [4, 7, 1000, 20_001])
def test_a_page_may_be_cut_into_pieces_anywhere(size):
    version, pods = pods_in([RECORDED])
    assert len(pods) > 10
    assert pods_in(RECORDED[start : start + size] for start in range(0, len(RECORDED), size)) == (version, pods)


def test_a_page_that_ends_anywhere_within_its_list_is_refused():
    items = [field(2, field(1, field(1, name)), field(2, b"")) for name in (b"a", b"b")]
    page = RECORDED[:4] + field(1, field(2, b"PodList")) + field(2, field(1, field(2, b"7")), *items)
    assert [pod.metadata.name for pod in pods_in([page])[1]] == ["a", "b"]
    for end in range(4, len(page)):
        with pytest.raises(SourceError, match="not a protobuf list"):
            pods_in([page[:end]])


def test_a_page_without_pods_still_gives_its_version_and_its_token():
    listing, envelope = Listing("Pod"), RECORDED[:4] + field(1, field(2, b"PodList"))
    token, fold = listing.open_page([envelope, field(2, field(1, field(2, b"7"), field(3, b"more")))], "the page")
    fold()
    assert (token, listing.version, listing.objects) == ("more", "7", [])
    assert pods_in([envelope, field(2)]) == ("", [])


def test_a_token_that_comes_after_the_first_items_is_not_missed():
    item, late = field(2, field(1, field(1, b"a"))), field(1, field(3, b"more"))
    page = RECORDED[:4] + field(1, field(2, b"PodList")) + field(2, item, late)
    with pytest.raises(SourceError, match="not a protobuf list"):
        pods_in([page[: -len(late)], late])


def test_a_zipped_page_is_checked_to_its_end(tmp_path):
    zipped, headers = gzip.compress(RECORDED), {"Content-Type": PROTOBUF_TYPE, "Content-Encoding": "gzip"}
    assert read_with_pods(tmp_path, zipped, **headers).jobs == read_with_pods(tmp_path, RECORDED).jobs
    assert read_with_pods(tmp_path, zipped[:-8] + bytes(8), **headers).jobs is None
    assert read_with_pods(tmp_path, zipped[:-8], **headers).jobs is None
    with pytest.raises(SourceError, match="over the limit"):
        list(Response("server", 200, body=zipped, is_zipped=True).pieces(limit=len(RECORDED) - 1))


def field(number, *parts):
    """A length-delimited field of under 128 bytes."""
    tag, body = number << 3 | 2, b"".join(parts)
    return bytes([tag] if tag < 128 else [tag & 127 | 128, tag >> 7]) + bytes([len(body)]) + body


def test_a_pod_level_resize_which_only_newer_servers_report(tmp_path):
    def cores(number, text):
        return field(number, field(1, b"cpu"), field(2, field(1, text)))

    def requested(allocated, actual):
        spec, status = field(40, cores(2, b"1")), cores(19, allocated) + field(20, cores(2, actual))
        item = field(2, field(1, field(1, b"p")), field(2, spec), field(3, status))
        (job,) = read_with_pods(tmp_path, RECORDED[:4] + field(1, field(2, b"PodList")) + field(2, item)).jobs
        return job.requested["cpu"]

    assert requested(b"2", b"1") == 2000
    assert requested(b"1", b"3") == 3000


def test_every_field_from_the_real_server(kube, monkeypatch):
    rng = random.Random(7)
    create_runtime_class(kube, "sandbox", OVERHEAD)
    kube.create(node("n", annotations={"hami.io/node-nvidia-register": "GPU-a,10,16000,100,T4,0,true:"}))
    for number in range(20):
        kube.create(random_pod(rng, f"p{number}", "n"))
    term = {
        "matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a", ""]}],
        "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}],
    }
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1", "controller": True}
    waiting = {"name": "main", "image": "", "imageID": "", "ready": False, "restartCount": 3}
    kube.create(
        pod(
            "rich",
            "n",
            {"nvidia.com/gpu": "1"},
            metadata={
                "labels": {"empty": ""},
                "annotations": {"hami.io/vgpu-devices-allocated": "GPU-a,NVIDIA,100,5:;", "other": "x"},
                "ownerReferences": [owner | {"name": "k", "uid": "2", "controller": False}, owner],
            },
            status={
                "startTime": "2026-01-05T10:00:00Z",
                "containerStatuses": [waiting | {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}],
                "resourceClaimStatuses": [{"name": "made", "resourceClaimName": "generated"}],
            },
            resourceClaims=[
                {"name": "g", "resourceClaimName": "c"},
                {"name": "made", "resourceClaimTemplateName": "t"},
            ],
            activeDeadlineSeconds=60,
        )
    )
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    gates, tolerations = [{"name": "example.com/wait"}], [{"key": "a", "value": "b"}, {"operator": "Exists"}]
    kube.create(
        pod("gated", schedulingGates=gates, affinity=affinity, nodeSelector={"a": "b"}, tolerations=tolerations)
    )

    monkeypatch.setattr("clustertop.sources.kubernetes.client.api.PAGE_SIZE", 7)
    binary = read_one(kube.address).snapshot
    monkeypatch.setattr("clustertop.sources.kubernetes.client.api._ACCEPT", {})
    text = read_one(kube.address).snapshot
    assert replace(binary, observed_at=text.observed_at) == text
    assert by_id(binary)["default/rich"].reason.code == "CrashLoopBackOff"


def test_a_refusal_in_protobuf_keeps_the_servers_words(kube):
    path = kube.write_kubeconfig("nobody", {"token": TOKENS["admin"], "as": "nobody"})
    assert 'User "nobody" cannot list resource "pods"' in read_one(f"k8s:?kubeconfig={path}").error
