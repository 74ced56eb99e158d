"""Where the store has reads, the backtest asks the same code as `when`."""

from datetime import timedelta
from itertools import pairwise

import pytest
from msgspec.structs import replace

from clustertop.analysis.when.scores import backtest_rows
from clustertop.answers.when import answer_when
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Viewer
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.period import Period
from clustertop.model.request import Request
from clustertop.sources.policies import policy_for
from tests.support.past import import_runs, past_of
from tests.support.recording import reading
from tests.support.simulated_site import BEGINNING, known_at, simulated_runs, snapshot_at


@pytest.mark.parametrize("has_room", [False, True])
def test_a_recorded_job_gets_the_forecast_that_its_owner_would_have_got(tmp_path, has_room):
    runs = simulated_runs(200, seed=2, load=0.8)
    run = next(
        run
        for before, run in pairwise(runs[120:])
        if run.submitted_at - before.submitted_at > timedelta(minutes=1)
        and (run.started_at == run.submitted_at) == has_room
    )
    moment, end = run.submitted_at - timedelta(milliseconds=1), run.submitted_at + timedelta(seconds=30)
    before = reading(snapshot_at(runs, moment, viewer=Viewer(user=run.user)))
    period = Period(BEGINNING, end + timedelta(seconds=1))
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        writer = Writer(store)
        writer.write_read(before, has_finished_jobs=False)
        writer.write_read(reading(snapshot_at(runs, end)), has_finished_jobs=False)
        import_runs(writer, known_at(runs, end), BEGINNING, end)
        past = past_of(store, WantedPast(period=period, runs=True, moments=True), period.end)
        rows = {row.id: row for row in backtest_rows(past, policy_for)}
    then = ClusterPast(cluster="lab", period=period, covered=[period], runs=known_at(runs, moment), observed_at=moment)
    request = Request(resources=run.requested, time_limit_seconds=run.time_limit_seconds)
    (live,) = answer_when([before.report], request, [then]).rows
    assert [row.id for row in rows.values() if row.saw_nodes] == [run.id]
    assert (live.outlook == "now") == has_room
    assert rows[run.id].likely_wait_seconds == pytest.approx(live.likely_wait_seconds, rel=0.01)
    assert rows[run.id].bound_wait_seconds == pytest.approx(live.bound_wait_seconds, rel=0.01)


def test_a_read_that_is_dated_before_a_job_but_shows_it_is_not_used(tmp_path):
    runs = simulated_runs(100, seed=2, load=0.8)
    submitted = runs[90].submitted_at
    end = submitted + timedelta(seconds=30)
    slow = replace(snapshot_at(runs, submitted + timedelta(seconds=1)), observed_at=submitted - timedelta(seconds=1))
    period = Period(BEGINNING, end + timedelta(seconds=1))
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        writer = Writer(store)
        for snapshot in slow, snapshot_at(runs, end):
            writer.write_read(reading(snapshot), has_finished_jobs=False)
        import_runs(writer, known_at(runs, end), BEGINNING, end)
        past = past_of(store, WantedPast(period=period, runs=True, moments=True), period.end)
        assert not any(row.saw_nodes for row in backtest_rows(past, policy_for))
