"""The times in scontrol's text, which are on a wall clock and name no zone unless SLURM_TIME_FORMAT was set."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import lru_cache

_EPOCH = re.compile(r"([0-9]{9,11})(?:~\w+)?")
_PLAIN = re.compile(r"([0-9-]{10}T[0-9]{2}:[0-9])([0-9]):([0-9]{2})")
_LAST_MOMENT = 2**32 - 2
"""Slurm writes this and more for never."""
_CLOCK_SKEW = 300
"""The seconds by which the clocks of two hosts may differ."""
_SAVING_TIME = 30
"""The seconds that may pass between the printing of a job and the last write to its file."""
_ZONE_STEP, _NEAREST_ZONES, _FARTHEST_ZONES = 900, 1800, 26 * 3600


class Clock:
    """Reads the times of one text as seconds since 1970, and keeps what they say about when it was printed.

    Without a `zone`, the text is taken to be in this machine's.
    """

    def __init__(self, written_at: datetime, zone: tzinfo | None = None, *, zone_is_wrong: bool = False) -> None:
        self._written_at, self._zone, self._zone_is_wrong = int(written_at.timestamp()), zone, zone_is_wrong
        self._latest: int | None = None
        self._latest_is_now = False
        self._readings = lru_cache(maxsize=4096)(self._readings_of)
        self.planned = lru_cache(maxsize=4096)(self._planned)

    def past(self, text: str, not_after: int | None = None) -> int | None:
        """In the hour that repeats when summer time ends, this is the later reading, if that has come yet."""
        if epoch := _EPOCH.fullmatch(text):
            return int(epoch[1])
        if not (readings := self._readings(text)):
            return None
        moment = readings[-1] if readings[-1] <= (not_after or self._written_at + _SAVING_TIME) else readings[0]
        self._latest = max(self._latest or moment, moment)
        return moment

    def _planned(self, text: str) -> int | None:
        """In the hour that repeats, this is the earlier reading, if that is still to come."""
        if epoch := _EPOCH.fullmatch(text):
            return int(epoch[1])
        if not (readings := self._readings(text)):
            return None
        return readings[0] if readings[0] >= self._written_at else readings[-1]

    def running_since(self, text: str, run_seconds: int) -> int | None:
        """The start of a job that runs. Its run time settles the repeated hour, and tells when the text was printed."""
        if not (readings := self._readings(text)):
            return self.past(text)
        start = min(readings, key=lambda reading: abs(reading + run_seconds - self._written_at))
        self._latest, self._latest_is_now = max(self._latest or start, start + run_seconds), True
        return start

    def saw(self, moment: int, *, is_now: bool) -> None:
        """Takes note of the latest moment in a text whose times the caller has read with `readings`."""
        self._latest, self._latest_is_now = moment, is_now

    def readings(self, text: str) -> Sequence[int]:
        """The moments that a time can mean: two in the hour that repeats, and none for a word such as `Unknown`.

        Clocks change only at a whole ten minutes, so a long text needs its zone's rules just once for each.
        """
        if plain := _PLAIN.fullmatch(text):
            seconds = int(plain[2]) * 60 + int(plain[3])
            found = [start + seconds for start in self._readings(f"{plain[1]}0:00")]
        else:
            found = [int(epoch[1])] if (epoch := _EPOCH.fullmatch(text)) else self._readings(text.replace(" ", "T", 1))
        return found if found and 0 < found[0] < _LAST_MOMENT else ()

    @property
    def zone_error(self) -> int | None:
        """The seconds by which the text is ahead of its file's time, if a wrong zone is the likely cause.

        A text may be older than its file because it was copied, so being behind counts only by the exact distance
        between two zones.
        """
        if self._latest is None or abs(lead := self._latest - self._written_at) > _FARTHEST_ZONES:
            return None
        if lead > _CLOCK_SKEW:
            return lead
        is_whole_step = (_SAVING_TIME - lead) % _ZONE_STEP <= 2 * _SAVING_TIME
        return lead if self._latest_is_now and is_whole_step and lead <= _SAVING_TIME - _NEAREST_ZONES else None

    def _readings_of(self, text: str) -> list[int]:
        """The one or two moments that a time can mean, in order."""
        if self._zone_is_wrong or "T" not in text:
            return []
        try:
            wall = datetime.fromisoformat(text)
            return sorted({int(wall.replace(tzinfo=wall.tzinfo or self._zone, fold=n).timestamp()) for n in (0, 1)})
        except (ValueError, OverflowError, OSError):
            return []
