"""The forecast on simulated sites: how good it is, what it may know, and when it says nothing."""

import math
from datetime import timedelta
from functools import cache
from statistics import mean, median

import pytest
from msgspec.structs import replace

from clustertop.analysis.forecast.backtest import backtest
from clustertop.analysis.forecast.examples import arrivals
from clustertop.analysis.forecast.lanes import Lanes
from clustertop.model.run import Run
from tests.support.simulated_site import at, simulated_runs

LATER = timedelta(hours=15)


def forecasts(runs, by_queue=True):
    return {track.run.id: forecast for track, forecast in backtest(runs, by_queue=by_queue)}


def waited(run):
    return (run.started_at - run.eligible_at).total_seconds()


def share_kept(runs, found):
    return mean(waited(run) <= found[run.id].bound + 60 for run in runs)


def error(runs, estimate):
    return mean(abs(math.log((waited(run) + 60) / (estimate(run) + 60))) for run in runs)


@cache
def busy_site():
    runs = simulated_runs(700, seed=1, load=0.9)
    return runs, forecasts(runs)


def steady(count, wait, first=0, **fields):
    """A job every hour. With `wait=None` each is cancelled after two hours in line."""
    runs = []
    for number in range(first, first + count):
        submitted = 3600 * number
        started = None if wait is None else at(submitted + wait)
        times = {"submitted_at": at(submitted), "eligible_at": at(submitted), "started_at": started}
        usual = {"user": f"u{number % 5}", "queue": "main", "requested": {"cpu": 1000}, **times}
        ending = {"ended_at": at(submitted + (7200 if wait is None else wait + 60))}
        outcome = "cancelled" if wait is None else "completed"
        runs.append(Run(**{"id": str(number), "outcome": outcome, **usual, **ending, **fields}))
    return runs


def test_the_bound_holds_and_the_likely_wait_beats_the_best_constant():
    runs, found = busy_site()
    scored = runs[200:]
    usual = median(map(waited, scored))
    assert 0.87 <= share_kept(scored, found) < 1
    assert error(scored, lambda run: found[run.id].likely) < 0.6 * error(scored, lambda run: usual)


def test_the_order_of_the_runs_makes_no_difference():
    runs, found = busy_site()
    assert forecasts(runs[::-1]) == found


@pytest.mark.parametrize("moment", ["submitted_at", "started_at", "ended_at"])
def test_nothing_from_a_jobs_own_second_on_changes_its_forecast(moment):
    runs = busy_site()[0][:300]
    cut = getattr(runs[250], moment)
    probe = replace(runs[0], id="probe", submitted_at=cut, eligible_at=cut, started_at=cut, ended_at=cut)

    def with_another_future(run):
        if run.started_at >= cut:
            return replace(
                run, started_at=run.started_at + LATER, ended_at=run.ended_at + 2 * LATER, held={"gpu/l4": 99}
            )
        return replace(run, ended_at=run.ended_at + LATER) if run.ended_at >= cut else run

    before = [run for run in runs if run.submitted_at < cut]
    rivals = [replace(probe, id=str(number)) for number in range(900, 905)]
    real = forecasts([*runs, *rivals, probe])
    changed = forecasts([with_another_future(run) for run in [*before, probe]])
    assert real["probe"] is not None
    assert changed == {job_id: real[job_id] for job_id in changed}


def test_it_follows_a_site_that_changes():
    runs = steady(300, 0) + steady(150, 1800, first=300)
    found = forecasts(runs)
    assert found["299"].likely == 0
    assert found["449"].likely == pytest.approx(1800, rel=0.1)


def test_each_queue_and_each_model_has_waits_of_its_own():
    def of(name, wait, **fields):
        return [replace(run, id=f"{name}-{run.id}") for run in steady(80, wait, **fields)]

    runs = [
        *of("debug", 0, queue="debug"),
        *of("cpu", 300),
        *of("l4", 600, requested={"gpu/l4": 1}, held={"gpu/l4": 1}),
        *of("h100", 3000, requested={"gpu/h100": 1}, held={"gpu/h100": 1}),
    ]
    found = forecasts(runs)
    likely = [found[f"{name}-79"].likely for name in ("debug", "cpu", "l4", "h100")]
    assert likely == pytest.approx([0, 300, 600, 3000], rel=0.1)


def test_namespaces_that_share_all_nodes_learn_from_each_other():
    runs = [*steady(80, 600), *steady(1, 0, first=80, queue="new")]
    assert forecasts(runs)["80"] is None
    assert forecasts(runs, by_queue=False)["80"].likely == pytest.approx(600, rel=0.1)


def test_jobs_that_were_cancelled_in_line_are_lower_bounds():
    forecast = forecasts(steady(100, None))["99"]
    assert forecast.is_open_ended
    assert 7000 <= forecast.likely < forecast.bound


def test_jobs_that_still_wait_count_before_any_has_started():
    stuck = steady(40, None, first=100, outcome="waiting", ended_at=None)
    assert forecasts(steady(100, 0) + stuck)["139"].likely > 10 * 3600


def test_the_time_for_which_a_job_was_held_is_no_wait():
    runs = [replace(run, submitted_at=run.submitted_at - timedelta(minutes=30)) for run in steady(100, 0)]
    never_released = [replace(run, id=f"held-{run.id}", eligible_at=None) for run in steady(99, None, first=1)]
    found = forecasts(runs + never_released)
    assert found["99"].bound == 0
    assert "held-50" not in found


def test_later_tasks_of_an_array_wait_longer():
    def task(array, index):
        (run,) = steady(1, 60 + 300 * index, first=3 * array, group=str(array))
        return replace(run, id=f"{array}_{index}")

    found = forecasts([task(array, index) for array in range(30) for index in range(9)])
    assert found["29_0"].likely < 400
    assert found["29_8"].likely > 1500


def test_one_users_flood_of_jobs_does_not_crowd_out_what_is_known_of_the_others():
    (first,) = steady(1, None, first=100, user="flood", requested={"cpu": 2000}, outcome="waiting", ended_at=None)
    flood = [replace(first, id=f"flood-{number}") for number in range(4000)]
    examples = arrivals(Lanes(steady(100, 0) + flood, by_queue=True).tracks, "cpu", most=500)
    assert sum(track.run.user != "flood" for _, track in examples) == 100


def test_the_basis_is_never_more_than_the_jobs_that_came_before():
    runs, found = busy_site()
    assert all(0 < found[run.id].basis_jobs <= before for before, run in enumerate(runs) if found[run.id])


def test_it_says_nothing_of_the_first_jobs_a_giant_or_after_a_long_pause():
    giant, late = steady(1, 0, first=100, requested={"cpu": 3000}), steady(1, 0, first=2000)
    found = forecasts(steady(100, 0) + giant + late)
    assert [job_id for job_id, forecast in found.items() if not forecast] == [*map(str, range(50)), "100", "2000"]


def test_odd_records_do_no_harm():
    (usual,) = steady(1, 0, first=60)
    odd = [
        replace(usual, id="no-submit", submitted_at=None),
        replace(usual, id="no-size", requested=None),
        replace(usual, id="unknown-size", requested={"cpu": None}),
        replace(usual, id="lost-end", outcome="unknown", ended_at=None),
        replace(usual, id="backwards", started_at=at(0), ended_at=at(-5)),
    ]
    assert forecasts(steady(100, 0) + odd)["99"].bound == 0


def sweeps(lengths):
    """One a day, each submitted within one second, to a machine that runs one job a minute."""
    runs = []
    for day, length in enumerate(lengths):
        for position in range(length):
            submitted, started = at(86_400 * day), at(86_400 * day + 60 * position)
            times = {"submitted_at": submitted, "started_at": started, "ended_at": started + timedelta(minutes=1)}
            runs.append(Run(id=str(len(runs)), user="ada", outcome="completed", requested={"cpu": 1000}, **times))
    return runs


def test_a_job_is_forecast_behind_those_that_its_user_submitted_in_the_same_second():
    runs = sweeps([40, 30, 40, 30, 400])
    found = forecasts(runs)
    first, last = found[runs[-400].id], found[runs[-1].id]
    assert first.likely < 600
    assert last.likely > 3600
    assert last.bound > 399 * 60


def test_the_jobs_that_follow_in_its_own_second_do_not_change_a_forecast():
    runs = sweeps([40, 30, 40, 30])
    assert forecasts(runs[:-15])[runs[-16].id] == forecasts(runs)[runs[-16].id]
