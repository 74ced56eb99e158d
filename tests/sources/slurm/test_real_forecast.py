"""The forecast against Slurm's own estimate, on a seeded stream of short jobs that `clustertop record` has watched."""

import gzip
import os
import random

import msgspec
import pytest

from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model.run import Run
from tests.support.past import import_runs
from tests.support.programs import TESTS
from tests.support.slurm_stream import record_stream

RECORDED = TESTS / "sources/slurm/data/stream-runs.json.gz"
"""The runs in the store of one full trial, with Slurm's estimates."""


def import_recorded(path):
    runs = msgspec.json.decode(gzip.decompress(RECORDED.read_bytes()), type=list[Run])
    times = [time for run in runs for time in (run.submitted_at, run.ended_at) if time]
    with Store(locate(path), writes=True) as store:
        import_runs(Writer(store), runs, min(times), max(times))


@pytest.mark.timeout(1800)  # The stream takes about ten minutes, so only the full trial makes a new one.
def test_the_median_error_is_at_most_a_third_of_slurm_s(cli, tmp_path):
    store = tmp_path / "history.db"
    if os.environ.get("CLUSTERTOP_TEST_FULL"):
        record_stream(random.Random(2), 400, store)
    else:
        import_recorded(store)
    (score,) = cli.json("when", "--backtest", "--history", store)["scores"]
    print(score)
    ours, slurms = score["likely_if_expected"], score["expected"]
    assert ours["jobs"] == slurms["jobs"]
    assert ours["jobs"] >= 100
    assert ours["median_error_seconds"] <= slurms["median_error_seconds"] / 3
