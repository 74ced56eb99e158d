"""Asking an accounting for a long period without harming it."""

from datetime import UTC, datetime, timedelta

import pytest

from clustertop.model import SourceError
from clustertop.model.run import RunPeriod
from clustertop.sources.accounting import Inquiry, day_by_day

START = datetime(2020, 1, 1, tzinfo=UTC)


def hours_read(failure, days=2):
    """`failure` gives the error code for a query's start and length in hours, if it is to fail."""
    pauses = []

    def query(since, until):
        if code := failure((since - START) / timedelta(hours=1), (until - since) / timedelta(hours=1)):
            raise SourceError(code, "it failed", "")
        return RunPeriod(since=since, until=until, observed_at=until, origin="test", runs=())

    periods = day_by_day(query, START, START + timedelta(days=days), Inquiry(timeout=1), pauses.append)
    return [(period.until - period.since) / timedelta(hours=1) for period in periods], pauses


def test_it_asks_for_a_day_at_a_time():
    assert hours_read(lambda start, hours: None, days=2.5)[0] == [24, 24, 12]


def test_a_slow_database_is_asked_for_less_after_growing_pauses():
    lengths, pauses = hours_read(lambda start, hours: hours > 6 and "timeout")
    assert lengths == [6] * 8
    assert pauses[1:3] == [1, 2]


@pytest.mark.parametrize(("code", "tries"), [("timeout", 4), ("unreachable", 1), ("forbidden", 1)])
def test_it_gives_up(code, tries):
    asked = []
    with pytest.raises(SourceError):
        hours_read(lambda start, hours: asked.append(start) or code)
    assert len(asked) == tries


def test_a_database_that_goes_away_for_a_moment_costs_no_day():
    failures = ["unreachable"]
    assert hours_read(lambda start, hours: start and failures and failures.pop())[0] == [24, 24]
