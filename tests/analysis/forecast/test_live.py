"""A live forecast, on a simulated site that is stopped at one moment."""

from datetime import timedelta
from functools import cache
from statistics import mean

from msgspec.structs import replace

from clustertop.analysis.forecast.backtest import backtest
from clustertop.analysis.forecast.live import LiveForecast
from tests.support.simulated_site import job_at, known_at, simulated_runs, snapshot_at


@cache
def site():
    return simulated_runs(500, seed=2, load=0.97)


def live_at(moment, known_until=None):
    runs = known_at(site(), known_until or moment)
    return LiveForecast(runs, known_until or moment, snapshot_at(site(), moment), by_queue=True)


def test_it_is_the_forecast_that_the_backtest_makes():
    expected = {track.run.id: forecast for track, forecast in backtest(site(), by_queue=True)}
    for run in site()[150::170]:
        moment = run.submitted_at - timedelta(milliseconds=1)
        new = replace(job_at(run, moment), id="", submitted_at=None)
        assert live_at(moment).of_job(new, "main") == expected[run.id]


def test_jobs_in_line_keep_their_bounds():
    kept = []
    for moment in (run.submitted_at + timedelta(seconds=30) for run in site()[250::60]):
        live = live_at(moment)
        for run in (run for run in site() if run.submitted_at < moment < run.started_at):
            left = (run.started_at - moment).total_seconds()
            kept.append(left <= live.of_job(job_at(run, moment), "main").bound)
    assert len(kept) > 20
    assert mean(kept) >= 0.85


def test_the_snapshot_ends_what_an_old_history_left_running():
    last = max(run.ended_at for run in site())
    new = replace(job_at(site()[0], site()[0].submitted_at - timedelta(1)), id="", submitted_at=None)
    busiest = max(site(), key=lambda run: run.started_at - run.submitted_at).submitted_at
    assert live_at(busiest).of_job(new, "main").likely > 600
    assert live_at(last + timedelta(hours=1), known_until=busiest).of_job(new, "main").likely == 0
