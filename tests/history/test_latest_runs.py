"""A forecast wants only the newest runs of each queue, and must spare the accounting."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from clustertop.history import past
from clustertop.model.past import WantedPast
from clustertop.model.period import Period
from tests.support.past import LONG_AFTER, import_runs, run, told
from tests.support.recording import at, reading, snapshot

LATEST = WantedPast(period=Period(at(0), LONG_AFTER), runs=True, latest_runs=3, accounting_seconds=14 * 86_400)


def ids_before(minute, store):
    (found,) = past.read_stored_past(LATEST, store, [reading(snapshot(minute)).report], LONG_AFTER)
    return {run.id for run in found.runs}


def test_a_busy_queue_is_cut_short_but_keeps_the_runs_that_went_on(store, writer):
    busy = [run(str(number), started=100 * number, ended=100 * number + 5) for number in range(1, 9)]
    import_runs(writer, [*busy, run("long", 0, 700), run("rare", 0, 5, queue="debug")], at(-10), at(1000))
    assert ids_before(1000, store) == {"6", "7", "8", "long", "rare"}
    assert ids_before(450, store) == {"2", "3", "4", "long", "rare"}


@pytest.mark.parametrize(("runs_a_query", "days"), [(0, [1, 2, 4, 7]), (5, [1, 2]), (9, [1])])
def test_a_live_accounting_is_asked_backwards_until_enough_runs_have_come(monkeypatch, runs_a_query, days):
    asked = []

    def periods(since, until, progress):
        asked.append((until - since) / timedelta(days=1))
        yield told([run(f"{len(asked)}-{number}") for number in range(runs_a_query)], since, until)

    accounting = SimpleNamespace(is_saved=False, periods=periods)
    monkeypatch.setattr(past, "accountings_of", lambda entry: {"lab": accounting})
    past.read_past(LATEST, None, [reading(snapshot(100))], LONG_AFTER)
    assert asked == days
