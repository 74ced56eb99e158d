"""The store's sums give what a plain recount of the runs gives, wherever a period's edges fall."""

import os
import random
from collections import Counter
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from clustertop.analysis.past.tallies import tally_runs
from clustertop.history import schema
from clustertop.history.levels import drop_levels_before
from clustertop.model.past import WantedPast
from clustertop.model.period import Period
from clustertop.parsing.times import round_steps, steps_of
from tests.support.past import import_runs, past_of, run
from tests.support.recording import at, node, record, snapshot

DAY = 1440
END = 9 * DAY
HOLDINGS = (
    {"cpu": 1000, "memory": 2**30},
    {"cpu": 8000, "gpu/l4": 2, "memory": 2**38},
    {"gpu/l4": 1, "gpu/a100": 4, "memory": None},
    None,
)


def random_run(chance, number):
    start = chance.choice((chance.uniform(0, END), chance.randrange(0, END, 30), chance.randrange(0, END, DAY)))
    end = start + chance.choice((0, 30, DAY, chance.uniform(0, 90), chance.uniform(0, 6 * DAY)))
    return run(
        str(number),
        start,
        end if end < END else None,
        user=chance.choice(("ana", "bo", None)),
        queue=chance.choice(("gpu", "cpu")),
        labels=chance.choice(({}, {"team": "red"}, {"team": "blue", "app": "x"})),
        held=chance.choice(HOLDINGS),
        suspended_seconds=chance.choice((0, 0, 600)),
        **({"outcome": chance.choice(("completed", "failed"))} if end < END else {}),
    )


@pytest.fixture
def runs(writer):
    """Every run is stored twice: first wrongly, and then as it really was."""
    chance = random.Random(1)
    runs = [random_run(chance, number) for number in range(150)]
    wrong = [replace(one, user="nobody", ended_at=one.ended_at + timedelta(days=2)) for one in runs if one.ended_at]
    import_runs(writer, wrong, at(0), at(END))
    import_runs(writer, [replace(one, user=one.user or "") for one in runs], at(0), at(END))
    return runs


def random_periods(count):
    chance = random.Random(2)
    for _ in range(count):
        unit = chance.choice((0.37, 30, DAY))
        start, end = sorted(chance.sample(range(int(END / unit) + 1), 2))
        yield Period(at(start * unit), at(end * unit))


def recount(runs, period, name_of):
    """Shares no code with the product."""
    seconds = Counter()
    for one in runs:
        end = one.ended_at or at(END)
        if (held := (min(end, period.end) - max(one.started_at, period.start)).total_seconds()) > 0:
            held *= max(0, 1 - one.suspended_seconds / (end - one.started_at).total_seconds())
            for key, amount in {"?": 1}.items() if one.held is None else one.held.items():
                seconds[name_of(one), key if amount else f"?{key}"] += held * (amount or 1)
    return +seconds


def summed(tallies, name_of):
    seconds = Counter()
    for owner, tally in tallies.items():
        seconds.update({(name_of(owner), key): amount for key, amount in tally.seconds.items()})
    return seconds


def counts(tallies):
    found = Counter()
    for owner, tally in tallies.items():
        facts = {"jobs": tally.jobs, "waits": len(tally.waits), "waited": round(sum(tally.waits)), **tally.endings}
        found.update({(owner.user or None, owner.models, fact): number for fact, number in facts.items()})
    return +found


def test_a_report_equals_a_recount(store, runs):
    for period in random_periods(25 if os.environ.get("CLUSTERTOP_TEST_FULL") else 8):
        tallies = past_of(store, WantedPast(period=period, tallies=True)).tallies
        by_user = recount(runs, period, lambda one: one.user)
        assert summed(tallies, lambda owner: owner.user or None) == pytest.approx(by_user)
        from_accounting = tally_runs(runs, period, at(END))
        assert summed(from_accounting, lambda owner: owner.user) == pytest.approx(by_user)
        assert counts(tallies) == counts(from_accounting)


def test_sums_by_label_equal_a_recount(store, runs):
    for period in random_periods(5):
        tallies = past_of(store, WantedPast(period=period, tallies=True, label="team")).tallies
        expected = recount(runs, period, lambda one: one.labels.get("team"))
        assert summed(tallies, lambda owner: owner.label) == pytest.approx(expected)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Asia/Kathmandu"])
def test_a_chart_from_the_accounting_equals_a_recount(store, runs, zone):
    for period in random_periods(4):
        steps = round_steps(period, 12, ZoneInfo(zone))[1]
        for step in past_of(store, WantedPast(period=period, steps=tuple(steps))).steps:
            expected = {key: seconds for (_, key), seconds in recount(runs, step.period, lambda one: None).items()}
            # Rounding can leave a few byte-seconds where a suspended run has ended.
            held = {key: seconds for key, seconds in step.held.items() if key != "memory" or seconds > 1000}
            assert held == pytest.approx(expected)


def test_no_sum_keeps_the_name_of_a_run_that_was_taken_out(store, runs):
    with store.transaction() as connection:
        assert set(connection.scalars(select(schema.daily_sums.c.user_name))) == {"ana", "bo", ""}


@pytest.fixture
def allocated_by_minute(writer):
    """Reads at random minutes, some more than 15 apart. A minute in a gap is left out."""
    chance, minute, known = random.Random(3), 0, {}
    for _ in range(60):
        gpus, pause = chance.choice((0, 3, 3, 8)), chance.choice((1, 4, 15, 15, 16, 70))
        record(writer, snapshot(minute, nodes=[node(gpus=gpus)]))
        known |= dict.fromkeys(range(minute, minute + pause) if pause <= 15 else (), gpus)
        minute += pause
    record(writer, snapshot(minute, nodes=[node(gpus=5)]))
    return known | dict.fromkeys(range(minute, minute + 15), 5)


@pytest.mark.parametrize("kept_from", [None, 333])
def test_means_of_reads_equal_a_recount(store, writer, allocated_by_minute, kept_from):
    if kept_from:
        with writer.store.transaction() as connection:
            drop_levels_before(connection, 1, schema.to_microseconds(at(kept_from)))
    known = {minute: gpus for minute, gpus in allocated_by_minute.items() if minute >= (kept_from or 0)}
    period = Period(at(-20), at(max(known) + 60))
    for length in 7, 60:
        steps = steps_of(period, length * 60, ZoneInfo("UTC"))
        for number, step in enumerate(past_of(store, WantedPast(period=period, steps=tuple(steps))).steps):
            first = number * length - 20
            values = [known[minute] for minute in range(first, first + length) if minute in known]
            assert step.known_seconds == 60 * len(values)
            if values:
                assert step.figures["allocated"].mean("gpu/l4") == pytest.approx(sum(values) / len(values))
