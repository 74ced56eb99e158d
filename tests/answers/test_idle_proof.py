"""Calling a card idle takes proof over the whole window. The series are invented, and the Prometheus is real."""

import json
import os
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec
import pytest

from clustertop.model import Allocation, Device, Job, Ledger, Node, Report, Snapshot
from clustertop.model.report import FORMAT, SnapshotFile, totals_of
from tests.support.http import Reply, http_server
from tests.support.kube_objects import listed, node, pod
from tests.support.prometheus import prometheus

NOW = int(datetime(2026, 1, 5, 10, tzinfo=UTC).timestamp())
NVIDIA, AMD, ASCEND = "nvidia.com/gpu", "amd.com/gpu", "huawei.com/Ascend910"
PERCENT, RATIO = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_GPU_UTIL_RATIO"


def between(oldest, newest, value):
    """Samples 30 seconds apart, by how many minutes ago they were taken."""
    return {half / 2: value for half in range(round(oldest * 2), round(newest * 2) - 1, -1)}


def always(value):
    return between(60, 0, value)


def card(name, job=None, **labels):
    holder = {"namespace": "default", "pod": job} if job else {}
    return {"Hostname": "g1", "UUID": f"GPU-{name}", "gpu": "ab".index(name), **holder, **labels}


def amd(index, job, **labels):
    return {"hostname": "g1", "gpu_id": index, "namespace": "default", "pod": job, **labels}


def ascend(index, job):
    return {"node": "g1", "id": index, "vdie_id": f"5E64-{index}", "namespace": "default", "pod_name": job}


QUIET_A, BUSY_B = (PERCENT, card("a", "a"), always(0)), (PERCENT, card("b", "b"), always(90))
SCENES = {
    "new-names": [
        (RATIO, card("a", "a"), always(0.02)),
        (RATIO, card("b", "b"), always(0.9)),
        ("DCGM_FI_DEV_FB_USED_BYTES", card("a", "a"), always(2**30)),
    ],
    "upgraded": [
        (PERCENT, card("a", "a"), between(60, 10, 0)),
        (RATIO, card("a", "a"), between(9.5, 0, 0)),
        (PERCENT, card("b", "b"), between(60, 10, 90)),
        (RATIO, card("b", "b"), between(9.5, 0, 0)),
    ],
    "engine-only": [
        ("DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", card("a", "a"), always(0)),
        ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", card("b", "b"), always(0.5)),
    ],
    "gap": [QUIET_A, (PERCENT, card("b", "b"), between(60, 31, 0) | {0: 0})],
    "short-gap": [QUIET_A, (PERCENT, card("b", "b"), between(60, 14, 0) | between(10, 0, 0))],
    "slow-scrape": [(PERCENT, card("a", "a"), dict.fromkeys(range(60, -1, -2), 0)), BUSY_B],
    "silent": [QUIET_A, (PERCENT, card("b", "b"), between(60, 4, 0))],
    "labels-left-out": [
        QUIET_A,
        (PERCENT, card("b", "b"), between(60, 20.5, 0) | between(9.5, 0, 0)),
        (PERCENT, card("b"), between(20, 10, 95)),
    ],
    "exporter-replaced": [
        (PERCENT, card("a", "a", instance="192.0.2.1:9400"), between(60, 10, 0)),
        (PERCENT, card("a", "a", instance="192.0.2.2:9400"), between(9, 0, 0)),
        BUSY_B,
    ],
    "half-exported": [
        (PERCENT, card("a", "a", namespace="monitoring", exported_namespace="default"), always(0)),
        (PERCENT, card("b", "b", namespace="monitoring", exported_namespace="default"), always(90)),
    ],
    "amd": [
        ("amd_gpu_gfx_activity", amd(0, "a", gpu_partition_id="NA"), always(0)),
        ("amd_gpu_gfx_activity", amd(1, "b", gpu_partition_id="NA"), always(90)),
        ("amd_gpu_used_vram", amd(0, "a", gpu_partition_id="NA"), always(1024)),
    ],
    "amd-partitioned": [
        ("gpu_gfx_activity", amd(0, "a"), always(0)),
        ("gpu_gfx_activity", amd(1, "b", gpu_partition_id=1), always(0)),
    ],
    "ascend": [
        *(("npu_chip_info_utilization", ascend(index, job), always(0)) for index, job in enumerate("ab")),
        ("npu_chip_info_overall_utilization", ascend(1, "b"), always(60)),
        ("npu_chip_info_hbm_used_memory", ascend(0, "a"), always(1024)),
    ],
}
"""In each of these, the pod `a` has been idle for the whole window, and nothing proves that of the pod `b`."""

OTHER_SCENES = {
    "just-ended": [QUIET_A, (PERCENT, card("b", "gone"), between(60, 0.5, 90))],
    "just-unlabelled": [
        QUIET_A,
        (PERCENT, card("b", "gone"), between(60, 1, 90)),
        (PERCENT, card("b"), between(0.5, 0, 90)),
    ],
    "busy-long-after": [
        QUIET_A,
        (PERCENT, card("b", "gone"), between(60, 10, 90)),
        (PERCENT, card("b"), between(9.5, 0, 90)),
    ],
    "no-job-labels": [(PERCENT, card("a"), always(90)), (PERCENT, card("b"), always(90))],
    "other-domain": [(PERCENT, card(name, Hostname="g1.west.example"), always(0)) for name in "ab"],
    "by-index": [(PERCENT, card("a"), always(0)), (PERCENT, card("b"), always(90))],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    lines = [
        "{}{{{}}} {} {}\n".format(
            name,
            ",".join(f'{label}="{text}"' for label, text in (labels | {"scene": scene}).items()),
            samples[ago],
            NOW - round(ago * 60),
        )
        for scene, series in (SCENES | OTHER_SCENES).items()
        for name, labels, samples in series
        for ago in sorted(samples, reverse=True)
    ]
    with prometheus(tmp_path_factory.mktemp("prometheus"), history="".join(lines)) as running:
        yield running


@pytest.fixture
def idle(cli, server, tmp_path):
    """Asks about a node with two cards, each held by one of `pods`."""

    def ask(scene, *words, pods="ab", host="g1", url=None, options="", saved=None, status=0):
        resource = {"amd": AMD, "ascend": ASCEND}.get(scene.partition("-")[0], NVIDIA)
        holders = [pod(name, host, {resource: "1"}, status={"startTime": "2026-01-05T01:00:00Z"}) for name in pods]
        path = tmp_path / "site"
        path.write_text(saved or json.dumps(listed(node(host, {resource: "2"}), *holders)))
        os.utime(path, (NOW, NOW))
        selector = quote(f'scene="{scene}"')
        address = f"file:{path}?prometheus={url or server.url}&prometheus_selector={selector}{options}"
        return cli.json("idle", "--from", address, *words, status=status)

    return ask


def findings(answer):
    return [(row["kind"], row["job_ids"], row["cards"]) for row in answer["rows"]]


@pytest.mark.parametrize("scene", SCENES)
def test_only_the_card_that_was_quiet_throughout_is_idle(idle, scene):
    assert findings(idle(scene)) == [("idle", ["default/a"], 1)]


@pytest.mark.parametrize("scene", ["new-names", "amd", "ascend"])
def test_memory_is_in_bytes(idle, scene):
    assert idle(scene)["rows"][0]["memory_used"] == 2**30


def test_a_card_with_no_sample_in_a_short_window_is_not_judged(idle):
    answer = idle("silent", "--for", "2m")
    assert findings(answer) == [("idle", ["default/a"], 1)]
    assert answer["measurements"][0]["too_recent"] == 1


@pytest.mark.parametrize("scene", ["just-ended", "just-unlabelled"])
def test_the_last_sample_of_a_job_that_ended_is_no_use_without_an_allocation(idle, scene):
    answer = idle(scene, pods="a")
    assert findings(answer) == [("idle", ["default/a"], 1)]
    assert answer["measurements"][0]["unjudged"] == 1


def test_a_card_that_is_busy_long_after_its_job_ended_is_listed(idle):
    busy = idle("busy-long-after", pods="a")["rows"][1]
    assert busy["kind"] == "unallocated"
    assert busy["in_doubt"] is False


def test_a_busy_card_is_in_doubt_where_the_series_name_no_jobs(idle):
    (busy,) = idle("no-job-labels", pods="a")["rows"]
    assert busy["kind"] == "unallocated"
    assert busy["in_doubt"] is True


@pytest.mark.parametrize(("host", "unplaced"), [("g1.east.example", 2), ("g1.west.example", 0), ("g1", 0)])
def test_two_names_with_domains_match_only_if_the_domains_do(idle, host, unplaced):
    assert idle("other-domain", host=host)["measurements"][0]["unplaced"] == unplaced


def slurm_with_two_holders():
    at, held = datetime.fromtimestamp(NOW, UTC), {"gpu/a100": 1}
    devices = [Device(key="gpu/a100", state="allocated", index=index, job_ids=(str(index + 1),)) for index in (0, 1)]
    ledger = Ledger.of(total=2, allocatable=2, allocated=2, usable=True)
    nodes = (Node(name="g1", state="ready", resources={"gpu/a100": ledger}, devices=tuple(devices)),)
    jobs = tuple(Job(id=number, state="running", allocations=(Allocation("g1", held),)) for number in "12")
    snapshot = Snapshot(scheduler="slurm", observed_at=at, nodes=nodes, jobs=jobs, totals=totals_of(nodes))
    report = Report(cluster="hpc", status="ok", attempted_at=at, snapshot=snapshot)
    return msgspec.json.encode(SnapshotFile(FORMAT, (report,))).decode()


def test_slurms_index_blames_no_single_job(idle):
    (row,) = idle("by-index", saved=slurm_with_two_holders())["rows"]
    assert row["job_ids"] == ["1", "2"]
    assert row["in_doubt"] is True


def test_a_site_can_say_that_its_indexes_match(idle):
    answer = idle("by-index", saved=slurm_with_two_holders(), options="&prometheus_indexes_match=true")
    assert findings(answer) == [("idle", ["1"], 1)]


def test_a_card_whose_peak_a_partial_reply_lacks_is_not_judged(idle, server):
    def without_a_peak(request):
        reply = json.loads(server.get(request.path, **request.query))
        reply["data"]["result"] = [
            sample for sample in reply["data"]["result"] if not {"GPU-b", "peak"} <= set(sample["metric"].values())
        ]
        return Reply(reply | {"warnings": ["a store did not answer"]})

    with http_server(without_a_peak) as host:
        answer = idle("upgraded", url=f"http://{host}")
    assert findings(answer) == [("idle", ["default/a"], 1)]
    assert answer["measurements"][0]["warnings"] == ["a store did not answer"]


def test_mimir_gets_its_tenant(idle, server):
    def mimir(request):
        if request.headers.get("X-Scope-OrgID") != "research":
            return Reply(b"no org id\n", 401)
        return Reply(json.loads(server.get(request.path, **request.query)))

    with http_server(mimir) as host:
        refused = idle("gap", url=f"http://{host}", status=3)
        answer = idle("gap", url=f"http://{host}", options="&prometheus_tenant=research")
    assert "prometheus_tenant" in refused["measurements"][0]["error"]
    assert findings(answer) == [("idle", ["default/a"], 1)]
