"""`history`, `events`, `report` and `jobs --since`, answered from a store on each database."""

import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from clustertop.answers.catalog import tables
from clustertop.answers.past.history import means_text, points_of
from clustertop.history.past import read_past
from clustertop.history.writer import Writer
from clustertop.model import Gap, Ledger, Report, SourceError
from clustertop.render.text import Look
from clustertop.sources.slurm.client.sacct import Sacct
from tests.support.past import LONG_AFTER, answered, document, import_runs, run, told
from tests.support.recording import at, job, node, reading, record, snapshot

DAY = 1440


def gpu_rows(store, **typed):
    return [row for row in answered("history", store, **typed)[2] if row.resource == "gpu/l4"]


def by_name(store, **typed):
    return {row.name: row for row in answered("report", store, **typed)[2]}


def unusable(name, state, held=0):
    ledger = Ledger.of(total=8, allocatable=8, allocated=held, usable=False)
    return node(name, state=state, resources={"gpu/l4": ledger})


def test_a_step_is_a_mean_over_time_and_a_gap_is_null(store, writer):
    record(writer, *(snapshot(minute, nodes=[node(gpus=gpus)]) for minute, gpus in ((0, 8), (5, 0), (20, 4), (50, 2))))
    rows = gpu_rows(store, since=0, until=80, step="20m")
    assert [row.allocated for row in rows] == [2, None, 2, 2]
    assert [row.coverage for row in rows] == [1, 0, 0.5, 0.25]


def test_a_read_without_all_jobs_leaves_demand_unknown(store, writer):
    waiting = job(started=None, gpus=3)
    record(writer, snapshot(0, waiting), snapshot(10, waiting, warnings=(Gap.JOBS_INCOMPLETE.notice("hidden"),)))
    assert [row.waiting for row in gpu_rows(store, since=0, until=20, step="10m")] == [3, None]


def test_an_exact_model_leaves_out_its_namesakes(store, writer):
    ledger = Ledger.of(total=8, allocatable=8, allocated=0, usable=True)
    record(writer, snapshot(0, nodes=[node(), node("g2", resources={"gpu/l4-b": ledger})]))
    rows = answered("history", store, since=0, until=10, resource="gpu/l4")[2]
    assert {row.resource for row in rows} == {"gpu/l4"}


def test_means_say_when_they_rest_on_different_parts_of_the_period(store, writer):
    import_runs(writer, [run(started=0, ended=30, gpus=4)], at(0), at(60))
    record(writer, snapshot(60, nodes=[node(gpus=1)]))
    rows = gpu_rows(store, since=0, until=70, step="1h")
    assert "allocated; in the recorded part, 7 free" in means_text(rows, points_of(rows, UTC))


def test_the_accounting_tells_only_what_was_allocated(store, writer):
    import_runs(writer, [run(started=0, ended=30, gpus=4)], at(0), at(60))
    record(writer, snapshot(60, nodes=[node(gpus=1)]))
    before, watched = gpu_rows(store, since=0, until=70, step="1h")
    assert (before.source, before.allocated) == ("accounting", 2)
    assert before.free is None
    assert (watched.source, watched.free) == ("reads", 7)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [("Europe/Oslo", "2026-03-29", 23), ("Europe/Oslo", "2026-10-25", 25), ("Asia/Kolkata", "2026-10-25", 24)],
)
def test_a_day_has_the_hours_that_its_clocks_give_it(store, writer, zone, day, hours):
    import_runs(writer, [run(started=0, ended=360 * DAY, gpus=1)], at(0), at(360 * DAY))
    (row,) = by_name(store, during=day, timezone=zone).values()
    assert row.gpu_hours == hours
    assert len(gpu_rows(store, during=day, timezone=zone, step="1h")) == hours


def test_a_day_in_kolkata_starts_on_the_half_hour(store, writer):
    start = (datetime(2026, 1, 6, 18, tzinfo=UTC) - at(0)) / timedelta(minutes=1)
    import_runs(writer, [run(started=start, ended=start + 60, gpus=1)], at(0), at(9 * DAY))
    assert by_name(store, during="2026-01-07", timezone="Kolkata")["ana"].gpu_hours == 0.5
    assert document("report", store, during="2026-01-07", timezone="Kolkata").timezone == "Asia/Kolkata"


def test_jobs_failures_and_waits(store, writer):
    runs = [run(str(number), started=100, ended=110, submitted_at=at(100 - number)) for number in range(1, 11)]
    runs[0], runs[1] = replace(runs[0], outcome="out_of_memory"), replace(runs[1], outcome="cancelled")
    earlier = run("earlier", started=-30, ended=5, submitted_at=at(-900))
    never_ran = replace(run("never"), started_at=None, held={}, outcome="cancelled")
    import_runs(writer, [*runs, earlier, never_ran], at(-60), at(200))
    row = by_name(store, since=0, until=200)["ana"]
    assert row.jobs == 11
    assert row.failed_jobs == 1
    assert (row.median_wait_seconds, row.p90_wait_seconds) == (5 * 60, 9 * 60)


def test_a_job_that_vanished_is_not_said_to_have_ended_well(store, writer):
    record(writer, snapshot(0, job()), snapshot(10))
    assert by_name(store, since=0, until=20)["ana"].failed_jobs is None


def test_a_run_with_two_models_has_its_cpus_counted_once(store, writer):
    import_runs(writer, [run(held={"gpu/a100": 1, "gpu/l4": 2, "cpu": 4000})], at(0), at(60))
    rows = by_name(store, since=0, until=60, by="model")
    assert {name: (row.gpu_hours, row.cpu_hours) for name, row in rows.items()} == {
        "gpu/a100": (1, 4),
        "gpu/l4": (2, 0),
    }


def test_unknown_amounts_are_not_zero(store, writer):
    import_runs(writer, [run(held={"cpu": 1000, "memory": None}), run("2", user="bo", held=None)], at(0), at(60))
    rows = by_name(store, since=0, until=60)
    assert (rows["ana"].cpu_hours, rows["ana"].memory_gib_hours) == (1, None)
    assert rows["bo"].gpu_hours is None
    assert document("report", store, since=0, until=60).clusters[0].total.is_lower_bound


@pytest.mark.parametrize(("known_from", "change"), [(0, 0.5), (30, None)])
def test_there_is_a_change_only_from_a_period_that_is_wholly_known(store, writer, known_from, change):
    import_runs(writer, [run(gpus=2), run("2", started=60, ended=120, gpus=3)], at(known_from), at(120))
    assert by_name(store, since=60, until=120)["ana"].gpu_change == change


@pytest.mark.parametrize("shows_all_users", [False, None])
def test_an_accounting_that_may_hide_users_gives_only_lower_bounds(store, writer, shows_all_users):
    import_runs(writer, [run()], at(0), at(60), shows_all_users=shows_all_users)
    row = by_name(store, since=0, until=60)["ana"]
    assert row.gpu_hours == 2
    assert row.is_lower_bound


def test_utilisation_and_lost_hours(store, writer):
    sick = node("g4", resources={"gpu/l4": Ledger.of(total=8, allocatable=6, allocated=0, usable=True)})
    nodes = node(gpus=6), unusable("g2", "down"), unusable("g3", "draining", held=2), sick
    record(writer, *(snapshot(minute, nodes=nodes) for minute in (0, 15, 30)))
    gpus = document("report", store, since=0, until=30).clusters[0].resources[0]
    assert gpus.utilization == 8 / 32
    assert gpus.broken_hours == (8 + 2) / 2
    assert gpus.drained_hours == 6 / 2


def test_a_node_that_is_only_restricted_now_and_then_neither_flaps_nor_loses_hours(store, writer):
    kept = {"gpu/l4": Ledger.of(total=8, allocatable=8, allocated=0, usable=True, restricted=True)}
    nodes = [node(state="restricted", resources=kept), node(gpus=0)] * 4
    record(writer, *(reads := [snapshot(minute, nodes=[one]) for minute, one in enumerate(nodes)]))
    assert answered("problems", store, now=at(8), readings=[reading(reads[-1])])[2] == []
    gpus = document("report", store, since=0, until=7).clusters[0].resources[0]
    assert (gpus.broken_hours, gpus.drained_hours) == (0, 0)


def test_a_period_of_which_nothing_is_known_does_not_look_empty(store, writer):
    record(writer, snapshot(0))
    for name in "history", "events", "report", "runs":
        assert document(name, store, since=100, until=200).clusters[0].status == "down"


def test_events_outlast_a_restart_and_a_lost_cluster(store, writer):
    record(writer, snapshot(0))
    for minute in 1, 2:
        failed = Report(cluster="lab", status="down", error="no answer", attempted_at=at(minute))
        Writer(store).write_read(dataclasses.replace(reading(snapshot(0)), report=failed))
    record(Writer(store), snapshot(100, nodes=[unusable("g1", "down")]), snapshot(101, nodes=[unusable("g1", "down")]))
    table, context, rows = answered("events", store, since=0, until=200)
    assert [(row.at, row.kind, row.after) for row in rows] == [
        (at(1), "cluster_state", "down"),
        (at(100), "cluster_state", "up"),
        (at(100), "node_state", "down"),
    ]
    assert "at some time in the 1h40m before" in table.lines(context, rows, Look(wide=True))[-1]


def test_problems_name_a_node_that_flaps(store, writer):
    reads = [snapshot(minute, nodes=[unusable("g1", "down") if minute % 2 else node()]) for minute in range(7)]
    record(writer, *reads)
    (row,) = answered("problems", store, now=at(6), readings=[reading(reads[-1])])[2]
    assert (row.name, row.cause) == ("g1", "flapping")
    assert answered("problems", store, now=at(DAY + 2), readings=[reading(reads[-1])])[2] == []


@pytest.fixture
def watched_to_its_end(writer):
    """The present read of a Slurm whose one job the reads saw end, and whose accounting is not in the store yet."""
    record(writer, snapshot(0, job()), snapshot(10, job()), snapshot(20), snapshot(30))
    return reading(snapshot(30), address="lab=slurm:")


def test_a_command_asks_what_a_job_used_before_the_recorder_does(store, watched_to_its_end, monkeypatch):
    accounted = run(ended=20, held={"cpu": 4000}, peak_memory_bytes=123)
    monkeypatch.setattr(Sacct, "periods", lambda self, since, until, inquiry: [told([accounted], since, until)])
    table, context, rows = answered("runs", store, readings=[watched_to_its_end], since=0, until=30)
    assert [(row.peak_memory, row.accelerators) for row in rows] == [(123, {"gpu/l4": 2})]
    assert not table.warnings(context)


def test_an_accounting_that_fails_leaves_the_recorded_jobs_with_a_warning(store, watched_to_its_end, monkeypatch):
    def fail(*arguments):
        raise SourceError("unreachable", "slurmdbd is down", "try later")

    monkeypatch.setattr(Sacct, "periods", fail)
    table, context, rows = answered("runs", store, readings=[watched_to_its_end], since=0, until=30)
    assert [row.peak_memory for row in rows] == [None]
    assert "what the jobs used is unknown: slurmdbd is down" in table.notes(context)[0]


def test_a_server_says_what_only_the_accounting_knows(store, writer, watched_to_its_end, monkeypatch):
    monkeypatch.setattr(Sacct, "periods", lambda *arguments: pytest.fail("a reader caused a query"))
    table = tables()["runs"]

    def said():
        typed = {"since": [at(-60).isoformat()], "until": [at(30).isoformat()]}
        context = table.context([watched_to_its_end.report], typed, now=LONG_AFTER)
        wanted = replace(table.needs_past(context), asks_accounting=False)
        context = dataclasses.replace(context, past=read_past(wanted, store, [watched_to_its_end], LONG_AFTER))
        return " ".join([*table.notes(context), *table.warnings(context)])

    assert "--backfill" in said()
    assert "every 15 minutes" in said()
    import_runs(writer, [run(ended=20)], at(-60), at(30))
    assert said() == ""


def test_past_jobs_are_those_that_waited_or_ran_in_the_period(store, writer):
    runs = [run("before", 0, 50), run("across", 0, 500), run("waits", 205, 300), run("after", 400, 410)]
    import_runs(writer, [*runs, run("open", 10, None)], at(0), at(600))
    assert [row.id for row in answered("runs", store, since=100, until=200)[2]] == ["across", "open", "waits"]
