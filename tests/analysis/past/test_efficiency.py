import pytest

from clustertop.analysis.past.efficiency import BetterRequest, better_request
from clustertop.model.units import GIB, MIB
from tests.support.past import run

HOUR = 3600
WASTEFUL = {
    "held": {"cpu": 16_000, "memory": 200 * GIB},
    "cpu_seconds": 2.0 * HOUR,
    "peak_memory_bytes": 209 * MIB,
    "time_limit_seconds": 48 * HOUR,
}


def better(seconds=HOUR, **fields):
    return better_request(run(**{**WASTEFUL, **fields}), seconds)


def test_less_is_suggested_with_a_margin():
    assert better() == BetterRequest(cpu=3000, memory=512 * MIB, time_limit_seconds=2 * HOUR)


def test_a_request_that_fits_is_left_alone():
    assert better(cpu_seconds=12.0 * HOUR, peak_memory_bytes=150 * GIB, time_limit_seconds=2 * HOUR) is None


def test_what_was_not_measured_is_not_taken_for_unused():
    assert better(cpu_seconds=None, peak_memory_bytes=None) == BetterRequest(time_limit_seconds=2 * HOUR)


@pytest.mark.parametrize("outcome", ["failed", "cancelled", "preempted", "unknown", "running"])
def test_a_run_that_broke_off_shows_nothing(outcome):
    assert better(outcome=outcome) is None


def test_a_run_too_short_to_be_sampled_shows_nothing():
    assert better(seconds=20) is None


def test_more_is_suggested_of_what_ran_out():
    assert better(outcome="out_of_memory", node_count=2) == BetterRequest(memory=200 * GIB)
    assert better(outcome="timeout") == BetterRequest(time_limit_seconds=96 * HOUR)


def test_each_node_gets_room_for_the_whole_peak():
    assert better(node_count=4, peak_memory_bytes=16 * GIB).memory == 20 * GIB
