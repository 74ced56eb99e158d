"""`clustertop queues`, for each shape that sources give their queues."""

from datetime import UTC, datetime

import pytest
from msgspec import json

from clustertop.model import (
    Access,
    Allocation,
    Gap,
    Job,
    Ledger,
    Node,
    Queue,
    Report,
    Snapshot,
    SnapshotFile,
    totals_of,
)

NOW = datetime(2026, 1, 5, tzinfo=UTC)


def node(name, queues=(), state="ready", **sizes):
    ledgers = {
        key.replace("_", "/"): Ledger.of(total=total, allocatable=total, allocated=taken, usable=state == "ready")
        for key, (total, taken) in sizes.items()
    }
    return Node(name=name, state=state, queues=queues, resources=ledgers)


NODES = (
    node("g1", ("gpu",), cpu=(16_000, 4000), gpu_a100=(4, 1)),
    node("c1", ("cpu",), cpu=(8000, 0)),
    node("c2", ("cpu",), "down", cpu=(8000, 0)),
)
JOBS = (
    Job(id="1", state="running", queues=("gpu",), allocations=(Allocation("g1", {"cpu": 4000, "gpu/a100": 1}),)),
    Job(id="2", state="pending", queues=("gpu", "cpu"), count=3, requested={"cpu": 2000}, allocations=()),
)
PARTITIONS = (
    Queue(name="gpu", state="open", max_time_seconds=86_400, access=Access(groups=("ml",))),
    Queue(name="cpu", state="stopped", default=True),
)


@pytest.fixture
def source(tmp_path):
    def write(queues=PARTITIONS, jobs=JOBS, **more):
        snapshot = Snapshot(
            scheduler="any", observed_at=NOW, totals=totals_of(NODES), nodes=NODES, jobs=jobs, queues=queues, **more
        )
        report = Report(cluster="lab", status="ok", attempted_at=NOW, snapshot=snapshot)
        (tmp_path / "lab.json").write_bytes(json.encode(SnapshotFile(1, (report,))))
        return "--from", tmp_path / "lab.json"

    return write


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_partitions_show_what_is_free(cli, source):
    assert lines(cli("queues", *source(), env={"COLUMNS": "100"})) == [
        "NAME STATE NODES UP FREE CPU FREE ACCELERATORS RUN PEND MAX TIME ACCESS",
        "gpu open 1/1 12/16 3/4 gpu/a100 1 3 1d groups ml",
        "cpu* stopped 1/2 8/16 - 0 3 - -",
    ]


def test_namespaces_show_holdings_and_quotas(cli, source):
    queues = (
        Queue(
            name="gpu", state="open", all_nodes=True, quota={"cpu": 8000, "gpu": 2}, quota_used={"cpu": 4000, "gpu": 1}
        ),
        Queue(name="cpu", state="open", all_nodes=True, quota={}),
        Queue(name="secret", state="open", all_nodes=True),
    )
    assert lines(cli("queues", *source(queues))) == [
        "NAME STATE RUN PEND HOLDS QUOTA USED",
        "gpu open 1 3 1 gpu/a100, 4 cpu 1/2 gpu, 4/8 cpu",
        "cpu open 0 3 - -",
        "secret open 0 0 - ?",
    ]


def test_several_models_are_added_by_class_until_there_is_room(cli):
    narrow, wide = (
        cli("queues", "vision", "--from", "demo:?at=2026-01-05T10:00:00Z", "-o", form).stdout
        for form in ("table", "wide")
    )
    assert "gpu/h100" in wide
    assert "gpu/h100" not in narrow
    assert "…" not in narrow


def test_json_keys_and_units(cli, source):
    row, _ = cli.rows("queues", *source())
    assert " ".join(row) == (
        "cluster name state native_state default all_nodes nodes usable_nodes running suspended pending held resources "
        "allocated waiting max_time_seconds max_nodes job_limits quota quota_used access notes"
        " waiting_on_limits"
    )
    assert row["allocated"] == {"cpu": 4000, "gpu/a100": 1}
    assert row["waiting"] == {"cpu": 6000}
    assert row["resources"]["gpu/a100"]["free"] == 3


def test_what_was_not_seen_is_unknown(cli, source):
    row, _ = cli.rows("queues", *source(warnings=(Gap.JOBS_INCOMPLETE.notice("hidden"),)))
    assert row["running"] is None
    assert row["pending"] is None
    assert row["allocated"] is None
    assert row["nodes"] == 1
    row, _ = cli.rows("queues", *source(shows_waiting=False))
    assert row["running"] == 1
    assert row["pending"] is None
    assert row["waiting"] is None


def test_jobs_and_nodes_reveal_unlisted_queues(cli, source):
    rows = cli.rows("queues", *source(queues=None))
    assert [(row["name"], row["state"], row["pending"]) for row in rows] == [
        ("cpu", "unknown", 3),
        ("gpu", "unknown", 3),
    ]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("g*", ["gpu"]),
        ("--model a100", ["gpu"]),
        ("--state stopped", ["cpu"]),
        ("-n cpu", ["cpu"]),
        ("--sort cpu", ["cpu", "gpu"]),
    ],
)
def test_filters_and_sorting(cli, source, words, names):
    assert [row["name"] for row in cli.rows("queues", *words.split(), *source())] == names


@pytest.mark.parametrize("columns", ["80", "60"])
def test_a_narrow_screen_never_makes_a_restricted_queue_look_open(cli, source, columns):
    assert "groups ml" in cli("queues", *source(), env={"COLUMNS": columns}).stdout


def test_no_such_queue(cli, source):
    assert "Nothing is named nosuch" in cli("queues", "nosuch", *source(), status=1).stderr


def test_the_demo_fits_80_columns_and_agrees_with_jobs(cli):
    assert max(map(len, cli("queues", "--from", "demo:?at=2026-01-05T10:00:00Z").stdout.splitlines())) <= 80
    running = sum(row["running"] for row in cli.rows("queues", "--from", "demo:?at=2026-01-05T10:00:00Z"))
    assert running == sum(
        row["count"] for row in cli.rows("jobs", "--state", "running", "--from", "demo:?at=2026-01-05T10:00:00Z")
    )
