import pytest

from clustertop.analysis.forecast.lanes import NO_LIMIT, Shape
from clustertop.analysis.forecast.replay import Batch, replayed_wait
from clustertop.analysis.forecast.run_times import RunTimes


@pytest.mark.parametrize(
    ("size", "limit", "wait"),
    [(2, 100, 0), (2, 101, 600), (3, 50, 600), (8, 50, 600)],
    ids=["ends in time to be backfilled", "would delay the first", "has no room", "needs everything"],
)
def test_a_job_passes_the_first_in_line_only_if_that_delays_nothing(size, limit, wait):
    line, ends = [Batch(size=8, seconds=500, limit=900, count=1)], [(100.0, 1, 6)]
    assert replayed_wait(Batch(size, 0, limit, 1), line, ends, now=0, free=2, total=8) == wait


def test_a_long_line_flows_through_the_pool():
    line = [Batch(size=1, seconds=100, limit=900, count=4000)]
    assert replayed_wait(Batch(1, 0, 900, 1), line, [], now=0, free=4, total=4) == pytest.approx(100_000, rel=0.01)


@pytest.mark.parametrize(("elapsed", "expected"), [(0, 200), (250, 900), (1000, 3600), (4000, 8000)])
def test_a_run_time_goes_by_the_kin_that_ran_for_longer(elapsed, expected):
    shape, run_times = Shape("ana", None, 3600, 1, 0), RunTimes()
    for seconds in 100, 200, 900:
        run_times.learn(shape, seconds)
    assert run_times.expected(shape, elapsed) == expected


def test_nothing_is_learned_of_a_job_without_kin():
    assert RunTimes().learned(Shape("ana", None, NO_LIMIT, 1, 0), 0) is None
