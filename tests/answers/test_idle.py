"""`idle`, with history from a real Prometheus. The series are invented, with the labels of NVIDIA's DCGM exporter."""

import json
import os
from datetime import UTC, datetime

import pytest

from tests.support.http import Reply, http_server
from tests.support.kube_objects import claim, device, listed, node, pod, resource_slice
from tests.support.kubernetes import LAB
from tests.support.programs import TESTS, free_port
from tests.support.prometheus import prometheus

NOW = int(datetime(2026, 1, 5, 10, tzinfo=UTC).timestamp())
GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb"
UTIL, ENGINE, MEMORY = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE", "DCGM_FI_DEV_FB_USED"


def running(name, on, requests, since="2026-01-05T01:00:00Z"):
    return pod(name, on, requests, status={"startTime": since})


OBJECTS = [
    node("named", {GPU: "8"}),
    running("sleeper", "named", {GPU: "2"}),
    running("worker", "named", {GPU: "1"}),
    running("paused", "named", {GPU: "1"}),
    running("young", "named", {GPU: "1"}, since="2026-01-05T09:50:00Z"),
    running("unwatched", "named", {GPU: "1"}),
    running("exporter-x7", "named", {}),
    node("counted.example.org", {GPU: "4"}),
    running("trio", "counted.example.org", {GPU: "3"}),
    node("sliced", {MIG: "2"}),
    running("slice", "sliced", {MIG: "1"}),
    node("placed"),
    resource_slice("placed", [device("a", uuid="GPU-a"), device("b", uuid="GPU-b")]),
    claim("c", on="placed", devices=["a"], pods=["claimant"]),
    running("claimant", "placed", {}),
]


def steady(percent):
    return lambda minutes_ago: percent


def on_named(gpu, job=None):
    """The host name is the exporter's pod, and `pod` is that too, as when Prometheus does not honour its labels."""
    holder = {"exported_namespace": "default", "exported_pod": job} if job else {}
    return {"Hostname": "exporter-x7", "gpu": gpu, "namespace": "default", "pod": "exporter-x7", **holder}


SERIES = [
    (UTIL, on_named(0, "sleeper"), steady(0)),
    (UTIL, on_named(1, "sleeper"), steady(2)),
    (UTIL, on_named(2, "worker"), steady(90)),
    (UTIL, on_named(3, "paused"), lambda minutes_ago: 80 if minutes_ago > 20 else 0),
    (UTIL, on_named(4, "young"), steady(0)),
    (UTIL, on_named(5, "unwatched"), lambda minutes_ago: 0 if minutes_ago < 9 else None),
    (UTIL, on_named(6), steady(0)),
    (UTIL, on_named(7), steady(70)),
    *((UTIL, {"Hostname": "counted", "gpu": gpu}, steady(0 if gpu else 99)) for gpu in range(4)),
    (UTIL, {"UUID": "GPU-a", "gpu": 0}, steady(1)),
    (UTIL, {"UUID": "GPU-b", "gpu": 1}, steady(0)),
    (UTIL, {"Hostname": "elsewhere", "gpu": 0, "site": "other"}, steady(0)),
    (ENGINE, {"Hostname": "sliced", "gpu": 0, "GPU_I_ID": 7, "namespace": "default", "pod": "slice"}, steady(0.03)),
    (ENGINE, {"Hostname": "sliced", "gpu": 0, "GPU_I_ID": 8}, steady(0.5)),
    *((MEMORY, on_named(gpu, "sleeper"), steady(1024)) for gpu in (0, 1)),
]


def series_name(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The address of the saved cluster, with its Prometheus."""
    folder = tmp_path_factory.mktemp("idle")
    (folder / "site").write_text(json.dumps(listed(*OBJECTS)))
    os.utime(folder / "site", (NOW, NOW))
    history = "".join(
        f"{series_name(name, labels)} {value} {NOW - 60 * ago}\n"
        for name, labels, curve in SERIES
        for ago in range(60, -1, -1)
        if (value := curve(ago)) is not None
    )
    with prometheus(folder / "prometheus", history=history) as server:
        yield f"file:{folder}/site?prometheus={server.url}"


def brief(rows):
    return [
        (row["kind"], *row["job_ids"], row["node"], row["cards"], row["indexes"], row["utilization"]) for row in rows
    ]


def test_idle_and_unallocated_cards_worst_first(cli, site):
    answer = cli.json("idle", "--from", site)
    assert brief(answer["rows"]) == [
        ("idle", "default/trio", "counted.example.org", 2, None, 0),
        ("idle", "default/sleeper", "named", 2, [0, 1], 2),
        ("idle", "default/claimant", "placed", 1, [0], 1),
        ("idle", "default/slice", "sliced", 1, [0], 3),
        ("unallocated", "sliced", 1, [0], 50),
        ("unallocated", "named", 1, [7], 70),
    ]
    trio, sleeper, *_ = answer["rows"]
    assert trio["at_least"] is True
    assert sleeper["owners"] == ["default"]
    assert sleeper["memory_used"] == 2**31
    assert sleeper["seconds"] == 1800
    assert answer["measurements"] == [
        {
            "cluster": "site",
            "source": "prometheus",
            "cards": 16,
            "too_recent": 2,
            "unjudged": 0,
            "unmeasured": 0,
            "unplaced": 1,
            "error": None,
            "warnings": [],
        }
    ]
    text = cli("idle", "--from", site).stdout
    assert "≥2" in text
    assert "Busy without an allocation:" in text


def test_the_window_the_threshold_and_the_selector(cli, site):
    def idle_jobs(*words):
        return {
            job.removeprefix("default/") for row in cli.rows("idle", "--from", site, *words) for job in row["job_ids"]
        }

    assert idle_jobs("--for", "5m") - idle_jobs() == {"paused", "young", "unwatched"}
    assert idle_jobs("--for", "2h") == set()
    assert idle_jobs("--below", "1%") == {"sleeper", "trio"}
    assert cli.json("idle", "--from", f'{site}&prometheus_selector=site!="other"')["measurements"][0]["unplaced"] == 0


def test_without_a_measurement_it_says_so(cli):
    text = cli("idle", "--from", LAB).stdout
    assert "nothing measures its cards" in text
    assert "none is idle" not in text


def test_clusters_without_a_measurement_share_one_sentence(cli):
    text = cli("idle", "--from", LAB, "--from", f"hpc={TESTS / 'data/slurm/24.11'}").stdout
    assert text.count("nothing measures its cards") == 1
    assert "hpc: nothing measures" in text


def test_a_single_reading_is_labelled_as_one(cli):
    source = "demo:?at=2026-01-05T10:00:00Z"
    rows = cli.rows("idle", "--from", source)
    names = {(row["cluster"], row["id"]): row["name"] for row in cli.rows("jobs", "--from", source)}
    assert rows
    assert {row["seconds"] for row in rows} == {None}
    assert {names[row["cluster"], row["job_ids"][0]].partition("-")[0] for row in rows} == {"notebook", "llm"}
    assert "1 reading" in cli("idle", "--from", source).stdout


def test_a_failing_prometheus_is_explained_without_its_password(cli):
    result = cli(
        "idle", "--from", f"file:{LAB}?prometheus=http://me:hunter2@127.0.0.1:{free_port()}", "-o", "csv", status=3
    )
    assert "connection refused" in result.stderr
    assert "hunter2" not in result.output
    assert "hunter2" not in cli("snapshot", "--from", f"file:{LAB}?prometheus=http://me:hunter2@127.0.0.1:1").output
    with http_server(lambda request: Reply({"status": "error", "error": "too many samples"}, 422)) as host:
        assert (
            "too many samples"
            in cli.json("idle", "--from", f"file:{LAB}?prometheus=http://{host}", status=3)["measurements"][0]["error"]
        )


def test_cards_whose_holders_are_unknown_get_no_all_clear(cli, site, tmp_path):
    path = tmp_path / "nodes"
    path.write_text(json.dumps(listed(node("counted", {GPU: "4"}))))
    os.utime(path, (NOW, NOW))
    text = " ".join(cli("idle", "--from", f"file:{path}?{site.partition('?')[2]}").stdout.split())
    assert "it is unknown who holds 4 of them" in text
    assert "none is idle" not in text


@pytest.mark.parametrize("options", ["http://me:hunter2@{host}", "http://{host}&prometheus_token_env=TOKEN"])
def test_a_credential_that_prometheus_quotes_is_not_shown(cli, monkeypatch, options):
    monkeypatch.setenv("TOKEN", "hunter2")
    with http_server(lambda request: Reply({"status": "error", "error": "not hunter2"}, 401)) as host:
        run = cli("idle", "--from", f"file:{LAB}?prometheus={options.format(host=host)}", "-o", "json", status=3)
    assert "(not ***)" in run.stdout
    assert "hunter2" not in run.output
