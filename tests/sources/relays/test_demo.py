"""The demo's past must agree with its present, and with itself."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import clustertop
from clustertop.analysis.past.changes import flapping
from clustertop.analysis.past.levels import levels_of
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.history.past import read_past
from clustertop.model.past import WantedPast
from clustertop.model.period import Period
from clustertop.model.run import run_of
from tests.support.serve import program

NOW = datetime(2026, 1, 5, 10, tzinfo=UTC)
DEMO = "demo:?at=2026-01-05T10:00:00Z"
MONTH = Period(NOW - timedelta(days=30), NOW)
GAP = Period(datetime(2025, 12, 30, 6, tzinfo=UTC), datetime(2025, 12, 30, 15, tzinfo=UTC))
MOMENTS = [moment for number in range(1, 30) if (moment := NOW - timedelta(seconds=number * 86_011)) not in GAP]
SECOND = timedelta(seconds=1)


def past_of(wanted, address=DEMO):
    readings = Monitor(Resolver(Config()).entries([address])).read_once().readings
    return {past.cluster: past for past in read_past(wanted, None, readings, NOW)}


def snapshots_at(moment):
    return {report.cluster: report.snapshot for report in clustertop.collect(f"demo:?at={moment:%FT%TZ}")}


@pytest.fixture(scope="module")
def month():
    steps = (MONTH, *(Period(moment, moment + SECOND) for moment in MOMENTS))
    return past_of(WantedPast(period=MONTH, steps=steps, events=True, runs=True, tallies=True))


def test_the_figures_of_a_moment_are_those_of_the_chart(month):
    for position, moment in enumerate(MOMENTS, 1):
        for cluster, snapshot in snapshots_at(moment).items():
            charted = month[cluster].steps[position].figures
            for figure, amounts in levels_of(snapshot).items():
                means = {key: charted[figure].mean(key) for key, amount in charted[figure].sums.items() if amount}
                assert means == {key: amount for key, amount in amounts.items() if amount}, (cluster, moment, figure)


def test_the_report_has_the_hours_under_the_chart(month):
    for past in month.values():
        for key, microseconds in past.steps[0].figures["allocated"].sums.items():
            reported = sum(tally.seconds.get(key, 0) for tally in past.tallies.values())
            assert reported == pytest.approx(microseconds / 1e6), (past.cluster, key)


def test_the_jobs_of_a_moment_are_the_runs_of_the_past(month):
    for moment in MOMENTS[::6]:
        for cluster, snapshot in snapshots_at(moment).items():
            started = [run for run in month[cluster].runs if run.started_at and run.started_at <= moment]
            runs = {run.key: (run.user, run.held) for run in started if (run.ended_at or NOW) > moment}
            jobs = [run_of(job) for job in snapshot.jobs if job.state == "running"]
            assert runs == {run.key: (run.user, run.held) for run in jobs}


def test_the_events_lead_to_the_present_states(month):
    for cluster, snapshot in snapshots_at(NOW - SECOND).items():
        last = {event.node: event.after for event in month[cluster].events if event.kind == "node_state"}
        assert last == {node.name: node.state for node in snapshot.nodes if node.name in last}


def test_the_month_has_something_of_everything(month):
    hpc = month["demo-hpc"]
    assert {event.kind for past in month.values() for event in past.events} == {"node_state", "cards", "cluster_state"}
    assert any(event.reason == "power failure" for event in hpc.events)
    assert list(flapping(event for event in hpc.events if event.at >= NOW - timedelta(days=1))) == ["c7"]
    assert {run.outcome for run in hpc.runs} >= {"completed", "failed", "timeout", "out_of_memory", "node_failure"}
    assert any(run.peak_memory_bytes < run.held["memory"] / 50 for run in hpc.runs if run.peak_memory_bytes)


def test_the_gap_is_unknown_in_the_chart_and_stale_as_a_moment(month, cli):
    assert {name: MONTH.without(past.covered) for name, past in month.items()} == {
        "demo-train": [],
        "demo-hpc": [],
        "demo-lab": [GAP],
    }
    assert past_of(WantedPast(period=GAP, steps=(GAP,)))["demo-lab"].steps[0].figures == {}
    reports = cli.json("snapshot", "--from", DEMO, "--at", "2025-12-30T09:00:00Z")["reports"]
    assert [report["status"] for report in reports] == ["ok", "ok", "stale"]


def test_a_period_can_end_at_a_past_moment(cli):
    answer = cli.json("report", "--from", DEMO, "--at", "2025-12-20T09:00:00Z", "--since", "1d")
    assert [cluster["coverage"] for cluster in answer["clusters"]] == [1, 1, 1]


def test_a_large_cluster_has_a_shorter_past():
    (past,) = past_of(WantedPast(period=MONTH), "demo:?nodes=620&clusters=1&at=2026-01-05T10:00:00Z").values()
    assert past.coverage == pytest.approx(0.2)


def test_the_past_writes_nothing_and_a_plain_read_does_not_load_it(tmp_path):
    program = (
        "import sys, clustertop; clustertop.collect('demo:'); assert not [m for m in sys.modules if 'own_past' in m];"
        "assert clustertop.table('report', 'demo:', since='1d'); assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-B", "-c", program], env={"HOME": str(tmp_path)}, check=True, timeout=60)
    assert list(tmp_path.iterdir()) == []


def test_a_server_shows_the_past_without_a_store_and_hides_its_names(tmp_path):
    with program(tmp_path, "--from", DEMO, "--hide-names") as server:
        server.wait_for_reads()
        report = server.get("/api/v1/report", during="2026-01-02")
        then = server.json("/api/v1/summary", at="2025-12-30T09:00:00Z")
    assert [cluster["coverage"] for cluster in report.json()["clusters"]] == [1, 1, 1]
    assert b"user01" not in report.data
    assert [cluster["status"] for cluster in then["clusters"]] == ["ok", "ok", "stale"]


def test_every_job_that_waits_has_a_reason():
    jobs = [job for moment in MOMENTS[::6] for snapshot in snapshots_at(moment).values() for job in snapshot.jobs]
    assert {job.waits_for for job in jobs if job.state == "pending"} == {"room", "turn", "limit", "other"}
    assert all(job.reason for job in jobs if job.state != "running")


def test_a_demo_in_the_config_has_its_past_too(cli):
    then = "--at", "2025-12-20T09:00:00Z"
    named = cli.rows("nodes", "--from", DEMO, *then)
    cli("clusters", "add", "demo", DEMO)
    assert cli.rows("nodes", *then) == named
    assert len(clustertop.table("nodes", at=then[1])) == len(named)


def test_a_running_pod_is_not_said_to_be_stuck(cli):
    source = "--from", DEMO, "--cluster", "demo-train"
    pod = cli.rows("jobs", "--state", "running", *source)[0]["id"]
    assert "containers are not running" not in cli("why", pod, *source).stdout


def test_a_demo_that_stopped_long_ago_is_backtested_up_to_its_own_present(cli):
    assert cli.rows("when", "--backtest", "--from", "demo:?clusters=1&nodes=2&at=2021-01-05T10:00:00Z")


def test_a_servers_sentences_are_in_utc_whatever_its_own_zone(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with program(tmp_path, "--from", DEMO, "--cluster", "demo-hpc") as server:
        server.wait_for_reads()
        answer = server.get("/api/v1/fit", gpu="v100:4", time="3d")
    assert b"begins at 2026-01-08 08:00 UTC" in answer.data


@pytest.mark.parametrize("cluster", ["demo-train", "demo-hpc", "demo-lab"])
@pytest.mark.parametrize("question", [("fit", "--gpu", "1"), ("fit", "--cpu", "1", "--time", "1h"), ("limits",)])
def test_nobody_is_told_to_save_more_of_an_invented_cluster(cli, cluster, question):
    result = cli(*question, "--from", DEMO, "--cluster", cluster)
    assert "save `" not in result.stdout + result.stderr
