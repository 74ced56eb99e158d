"""Reads moments and periods in the ways that people write them, and reckons with them in a time zone.

A word such as `2026-11` or `yesterday` names a span. As a moment it stands for the span's start, so `--since 2026-10
--until 2026-11` is October, and so is `--during 2026-10`.

Every moment that leaves this module is in UTC. Python adds and compares two times of one zone by their wall clocks,
which is wrong on the days when the clocks change.
"""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from math import ceil
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from clustertop.model import ConfigError
from clustertop.model.period import Period
from clustertop.parsing.quantities import parse_duration
from clustertop.text import one_line

FIRST_YEAR, LAST_YEAR = 1970, 9000

_ROUND_STEPS = tuple(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080))
_FORMS = "now, 2h (ago), yesterday 03:00, last month, 2026-11, 2026-11-05 14:30 or 2026-11-05T14:30:00Z"
_CLOCK = r"(?P<clock>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)"
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_DAY_AND_CLOCK = re.compile(rf"(?P<day>today|yesterday|{'|'.join(_WEEKDAYS)})? ?(?:at )?{_CLOCK}?")
_NAMED_SPAN = re.compile(r"(?P<which>this|last)[ -](?P<unit>week|month|year)")
_YEAR_OR_MONTH = re.compile(r"(?P<year>[0-9]{4})(?:-(?P<month>[0-9]{2}))?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_AGO = re.compile(r"-?(?P<duration>[0-9.][0-9a-z. ]*?[a-z])(?: ago)?")


class _Named(NamedTuple):
    """What a text names: a moment, or a span of the calendar."""

    start: datetime
    end: datetime | None = None


def parse_zone(name: str | None) -> ZoneInfo:
    """Returns the zone of that name, or without one this machine's. Its `key` is the name for an answer to show."""
    if name is None:
        import tzlocal

        try:
            return tzlocal.get_localzone()
        except (LookupError, ValueError, OSError):
            raise ConfigError(
                "this machine's time zone has no known name; give one, such as --timezone Europe/Oslo or UTC"
            ) from None
    try:
        return ZoneInfo(name.strip())
    except (LookupError, ValueError, OSError):
        pass
    wanted = name.strip().lower().replace(" ", "_")
    for known in sorted(available_timezones()):
        if wanted in (known.lower(), known.lower().rpartition("/")[2]):
            return ZoneInfo(known)
    raise ConfigError(f"{one_line(name, 60)!r} is not a time zone; write one such as Europe/Oslo, Asia/Kolkata or UTC")


def parse_moment(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    """Returns a moment in UTC, from `now`, `2h`, `yesterday 03:00`, `2026-11` or ISO 8601."""
    return _named(text, now, zone).start


def parse_past_moment(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    """Like `parse_moment`, but it refuses the future. A minute is allowed for clocks that differ."""
    if (moment := parse_moment(text, now, zone)) > now + timedelta(minutes=1):
        raise ConfigError(f"{local_text(moment, zone)} has not come yet; give a past time, such as yesterday 03:00")
    return moment


def parse_period(since: str, until: str | None, now: datetime, zone: ZoneInfo) -> Period:
    """Returns the period from `since` up to `until`, which never reaches past `now`."""
    end = None if until is None else parse_moment(until, now, zone)
    return _past(parse_moment(since, now, zone), end, now, zone)


def parse_span(text: str, now: datetime, zone: ZoneInfo) -> Period:
    """Returns a whole day, week, month or year, or as much of it as is past. `7d` is the last seven days."""
    return _past(*_named(text, now, zone), now, zone)


def _past(start: datetime, end: datetime | None, now: datetime, zone: ZoneInfo) -> Period:
    if start >= now:
        raise ConfigError(f"the period starts at {local_text(start, zone)}, which is not past; give an earlier start")
    if end is not None and end <= start:
        raise ConfigError(
            f"the period from {local_text(start, zone)} to {local_text(end, zone)} is empty; it stops just before "
            "its end, so give a later end"
        )
    return Period(start, min(end or now, now).astimezone(UTC))


def period_before(period: Period, zone: ZoneInfo) -> Period:
    """Returns the period to compare with: as many whole months or days before it, or else as long a time."""
    start, end = period.start.astimezone(zone), period.end.astimezone(zone)
    if period != Period(start_of_day(start.date(), zone), start_of_day(end.date(), zone)):
        return Period(period.start - (period.end - period.start), period.start)
    if start.day == end.day == 1:
        months = (end.year - start.year) * 12 + end.month - start.month
        return Period(start_of_day(_months_later(start.date(), -months), zone), period.start)
    return Period(start_of_day(start.date() - (end.date() - start.date()), zone), period.start)


def steps_of(period: Period, seconds: float, zone: ZoneInfo) -> list[Period]:
    """Cuts a period into steps from its start. A step of whole days follows the calendar, so it may have 23 hours."""
    step = timedelta(seconds=seconds)
    origin = period.start.astimezone(zone if seconds % 86400 == 0 else UTC)
    edges = [period.start]
    while edges[-1] < period.end:
        edges.append(min((origin + step * len(edges)).astimezone(UTC), period.end))
    return [Period(start, end) for start, end in pairwise(edges) if start < end]


def round_steps(period: Period, most: int, zone: ZoneInfo) -> tuple[int, list[Period]]:
    """Picks a round step of which about `most` fill the period. Only the first and the last can be shorter."""
    seconds = next((step for step in _ROUND_STEPS if step * most >= period.seconds), None)
    seconds = seconds or ceil(period.seconds / most / _ROUND_STEPS[-1]) * _ROUND_STEPS[-1]
    midnight = start_of_day(period.start.astimezone(zone).date(), zone)
    steps = steps_of(Period(midnight, period.end), seconds, zone)
    return seconds, [part for step in steps if (part := step.overlap(period))]


def start_of_day(day: date, zone: ZoneInfo) -> datetime:
    """Returns a day's first moment. Where the clocks skip midnight, that is the moment at which they jump."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def local_text(moment: datetime, zone: ZoneInfo) -> str:
    """Writes a moment for people, such as `2026-11-05 14:30 CET`."""
    local = moment.astimezone(zone)
    return local.strftime("%Y-%m-%d %H:%M:%S %Z" if local.second else "%Y-%m-%d %H:%M %Z")


def _named(text: str, now: datetime, zone: ZoneInfo) -> _Named:
    try:
        named = _read(" ".join(text.lower().split()), now.astimezone(UTC), zone)
    except (ValueError, OverflowError):
        raise ConfigError(f"{one_line(text, 60)!r} is not a time; write {_FORMS}") from None
    if not FIRST_YEAR <= named.start.year <= LAST_YEAR:
        raise ConfigError(f"{one_line(text, 60)!r} is not between {FIRST_YEAR} and {LAST_YEAR}; write {_FORMS}")
    return named


def _read(words: str, now: datetime, zone: ZoneInfo) -> _Named:
    today = now.astimezone(zone).date()
    if words == "now":
        return _Named(now)
    if words and (match := _DAY_AND_CLOCK.fullmatch(words)):
        day = _day_named(match["day"] or "today", today)
        if not match["clock"]:
            return _days(day, day + timedelta(days=1), zone)
        hour, _, rest = match["clock"].partition(":")
        return _Named(_on_the_clock(datetime.combine(day, time.fromisoformat(f"{hour:0>2}:{rest}")), zone))
    if match := _NAMED_SPAN.fullmatch(words):
        return _days(*_span_named(match["unit"], 1 if match["which"] == "last" else 0, today), zone)
    if match := _YEAR_OR_MONTH.fullmatch(words):
        first = date(int(match["year"]), int(match["month"] or 1), 1)
        return _days(first, _months_later(first, 1 if match["month"] else 12), zone)
    if _DATE.fullmatch(words):
        day = date.fromisoformat(words)
        return _days(day, day + timedelta(days=1), zone)
    if match := _AGO.fullmatch(words):
        try:
            return _Named(now - timedelta(seconds=parse_duration(match["duration"])))
        except ConfigError:
            pass  # ISO 8601's compact form, such as 20261105T1430Z, also ends in a letter.
    moment = datetime.fromisoformat(words.upper().replace(" UTC", "Z"))
    return _Named(moment.astimezone(UTC) if moment.tzinfo else _on_the_clock(moment, zone))


def _day_named(name: str, today: date) -> date:
    """A weekday is the latest day of that name, which may be today."""
    if name in _WEEKDAYS:
        return today - timedelta(days=(today.weekday() - _WEEKDAYS.index(name)) % 7)
    return today - timedelta(days=1) if name == "yesterday" else today


def _span_named(unit: str, back: int, today: date) -> tuple[date, date]:
    if unit == "week":
        monday = today - timedelta(days=today.weekday(), weeks=back)
        return monday, monday + timedelta(weeks=1)
    months = 1 if unit == "month" else 12
    first = _months_later(today.replace(month=today.month if unit == "month" else 1, day=1), -back * months)
    return first, _months_later(first, months)


def _days(first: date, after_last: date, zone: ZoneInfo) -> _Named:
    return _Named(start_of_day(first, zone), start_of_day(after_last, zone))


def _months_later(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _on_the_clock(shown: datetime, zone: ZoneInfo) -> datetime:
    """Returns the one moment at which the zone's clocks showed this time."""
    first, second = (shown.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.utcoffset() == second.utcoffset():
        return first.astimezone(UTC)
    written = shown.isoformat(" ", "minutes")
    if first.astimezone(UTC) > second.astimezone(UTC):
        raise ConfigError(f"the clocks in {zone.key} skipped {written}; give a time before or after the change")
    raise ConfigError(
        f"the clocks in {zone.key} showed {written} twice; write {first.isoformat()} for the first time or "
        f"{second.isoformat()} for the second"
    )
