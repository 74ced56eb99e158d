from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from clustertop.model import ConfigError
from clustertop.model.period import Period
from clustertop.parsing.times import parse_moment, parse_period, parse_span, parse_zone, period_before, steps_of

OSLO, KOLKATA = ZoneInfo("Europe/Oslo"), ZoneInfo("Asia/Kolkata")
NOW = datetime(2026, 12, 10, 20, 15, tzinfo=UTC)  # a Thursday, and already Friday in Kolkata


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "zone", "moment"),
    [
        ("now", OSLO, "2026-12-10 20:15"),
        ("2h", OSLO, "2026-12-10 18:15"),
        ("1h30m ago", OSLO, "2026-12-10 18:45"),
        ("3 days ago", OSLO, "2026-12-07 20:15"),
        ("-7d", OSLO, "2026-12-03 20:15"),
        (" Yesterday  3:00", OSLO, "2026-12-09 02:00"),
        ("yesterday 03:00", KOLKATA, "2026-12-09 21:30"),
        ("08:00:30", OSLO, "2026-12-10 07:00:30"),
        ("monday", OSLO, "2026-12-06 23:00"),
        ("last week", OSLO, "2026-11-29 23:00"),
        ("last-month", KOLKATA, "2026-10-31 18:30"),
        ("this year", OSLO, "2025-12-31 23:00"),
        ("2026-07", OSLO, "2026-06-30 22:00"),
        ("2026-07-04 12:00", OSLO, "2026-07-04 10:00"),
        ("2026-07-04 12:00 UTC", OSLO, "2026-07-04 12:00"),
        ("2026-07-04T12:00:00.000001Z", OSLO, "2026-07-04 12:00:00.000001"),
        ("20260704T1200Z", OSLO, "2026-07-04 12:00"),
        ("2026-10-25T02:30+01:00", OSLO, "2026-10-25 01:30"),
        ("2026-09-06", ZoneInfo("America/Santiago"), "2026-09-06 04:00"),  # a day without a midnight
    ],
)
def test_a_moment_is_read_in_the_zone(text, zone, moment):
    assert parse_moment(text, NOW, zone) == utc(moment)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2026-03-29 02:30", "skipped 2026-03-29 02:30"),
        ("2026-10-25 02:30", r"twice; write 2026-10-25T02:30:00\+02:00 for the first"),
        *((text, "is not a time") for text in ("", "soon", "90", "2026-13", "2026-02-30", "25:00", "99999999999w")),
        ("0001-01-02", "not between 1970"),
    ],
)
def test_a_time_that_names_no_single_moment_is_refused(text, message):
    with pytest.raises(ConfigError, match=message):
        parse_moment(text, NOW, OSLO)


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("2026-11", None, "2026-10-31 23:00", "2026-12-10 20:15"),
        ("2026-10", "2026-11", "2026-09-30 22:00", "2026-10-31 23:00"),
        ("2h", "2030", "2026-12-10 18:15", "2026-12-10 20:15"),
    ],
)
def test_a_period_never_reaches_past_now(since, until, start, end):
    assert parse_period(since, until, NOW, OSLO) == Period(utc(start), utc(end))


@pytest.mark.parametrize(("since", "until", "message"), [("2027", None, "not past"), ("1h", "2h", "is empty")])
def test_a_period_without_a_past_is_refused(since, until, message):
    with pytest.raises(ConfigError, match=message):
        parse_period(since, until, NOW, OSLO)


@pytest.mark.parametrize(("since", "before"), [("2026-03", "2026-02"), ("2026-10-26", "2026-10-25"), ("2025", "2024")])
def test_the_period_before_follows_the_calendar(since, before):
    assert period_before(parse_span(since, NOW, OSLO), OSLO) == parse_span(before, NOW, OSLO)


def test_the_period_before_some_hours_is_as_long():
    assert period_before(parse_period("2h", None, NOW, OSLO), OSLO) == parse_period("4h", "2h", NOW, OSLO)


def test_steps_of_a_day_follow_the_clocks():
    steps = steps_of(parse_period("2026-03-28", "2026-03-31", NOW, OSLO), 86400, OSLO)
    assert [step.seconds / 3600 for step in steps] == [24, 23, 24]


def test_a_long_day_has_25_steps_of_an_hour():
    assert len(steps_of(parse_span("2026-10-25", NOW, OSLO), 3600, OSLO)) == 25


@pytest.mark.parametrize("name", ["Asia/Kolkata", "asia/kolkata", "Kolkata"])
def test_a_zone_is_found_as_people_write_it(name):
    assert parse_zone(name).key == "Asia/Kolkata"


@pytest.mark.parametrize("name", ["Mars/Olympus", "", "../etc/passwd", "Asia"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(ConfigError, match="is not a time zone"):
        parse_zone(name)
