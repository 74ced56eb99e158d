"""A recorder that is killed at any moment loses nothing that it committed, and leaves nothing half done."""

import multiprocessing
import os
import random
import time
from contextlib import suppress

from clustertop.history.location import locate
from clustertop.history.moments import reports_at
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from tests.support.future import skip_under_later_clock
from tests.support.recording import at, busy_snapshot, record, record_until_killed, row_counts, stored_runs

KILLS = 100 if os.environ.get("CLUSTERTOP_TEST_FULL") else 20


def kill_a_recorder(processes, location, seconds):
    """Returns the numbers of the reads that it said it had committed."""
    ours, theirs = processes.Pipe(duplex=False)
    recorder = processes.Process(target=record_until_killed, args=(location, theirs))
    recorder.start()
    theirs.close()
    try:
        assert ours.poll(60)
        committed = [ours.recv()]
        time.sleep(seconds)
    finally:
        recorder.kill()
        recorder.join()
    with suppress(EOFError), ours:
        while True:
            committed.append(ours.recv())
    return committed


def test_kills_lose_nothing_that_was_committed(location, tmp_path):
    skip_under_later_clock()
    processes, chance = multiprocessing.get_context("forkserver"), random.Random(1)
    libraries = "psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"
    processes.set_forkserver_preload(["tests.support.recording", *libraries])
    committed = [number for _ in range(KILLS) for number in kill_a_recorder(processes, location, chance.random() / 40)]
    with Store(location) as store, Store(locate(tmp_path / "undisturbed.db"), writes=True) as undisturbed:
        for number in committed:
            assert reports_at(store, at(number))[0].snapshot == busy_snapshot(number)
        record(Writer(undisturbed), *map(busy_snapshot, range(row_counts(store)["reads"])))
        assert row_counts(store) == row_counts(undisturbed)
        assert stored_runs(store) == stored_runs(undisturbed)
