"""Importing accounting, choosing among routes, and going on when the store fails."""

import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from clustertop.history import recorder as recorder_module
from clustertop.history import sqlite
from clustertop.history.location import locate
from clustertop.history.moments import reports_at
from clustertop.history.recorder import Recorder, Recording
from clustertop.history.store import Store
from clustertop.history.subscriber import MOST_WAITING, RecordingSubscriber
from clustertop.history.writer import Outcome
from clustertop.model import Gap, SourceError
from clustertop.model.run import RunPeriod
from clustertop.model.units import as_if_at, now
from tests.support.programs import wait_for
from tests.support.recording import at, busy_snapshot, job, reading, row_counts, snapshot

HOUR = 60


class HourlyAccounting:
    """It notes the minute at which each period that it is asked for starts."""

    is_saved = False

    def __init__(self):
        self.asked, self.fails_at, self.shows_all_users = [], None, True

    def periods(self, since, until):
        while since < (until or now()):
            minute = (since - at(0)) / timedelta(minutes=1)
            if minute == self.fails_at:
                raise SourceError("timeout", "slurmdbd did not answer", "try again")
            self.asked.append(minute)
            end = min(since + timedelta(hours=1), until or now())
            told = {"origin": "sacct", "runs": (), "shows_all_users": self.shows_all_users}
            yield RunPeriod(since=since, until=end, observed_at=now(), **told)
            since = end


@pytest.fixture
def accounting(monkeypatch):
    hourly = HourlyAccounting()
    monkeypatch.setattr(recorder_module, "accountings_of", lambda entry: {"lab": hourly})
    return hourly


@pytest.fixture
def recorder(tmp_path):
    with closing(Recorder(Recording(location=locate(tmp_path / "history.db")))) as opened:
        yield opened


def test_a_backfill_goes_on_where_it_stopped(recorder, accounting):
    accounting.fails_at = 2 * HOUR
    with as_if_at(at(3 * HOUR)):
        with pytest.raises(SourceError):
            recorder.import_accounting(reading(snapshot(0)), at(0))
        accounting.fails_at = None
        recorder.import_accounting(reading(snapshot(0)), at(-HOUR))
    assert accounting.asked == [0, 60, -60, 115, 175]


def test_a_backfill_asks_again_where_it_saw_only_its_own_jobs(recorder, accounting):
    with as_if_at(at(HOUR)):
        for accounting.shows_all_users in False, True:
            recorder.import_accounting(reading(snapshot(0)), at(0))
    assert accounting.asked == [0, 0]


def test_a_recorder_takes_in_accounting_every_quarter_of_an_hour_and_after_downtime(recorder, accounting):
    for minute in 0, 10, 20, 30, 100:
        with as_if_at(at(minute)):
            recorder.store(reading(snapshot(minute)))
            recorder.import_accounting(reading(snapshot(minute)))
    assert accounting.asked == [-5, 15, 75]


def test_of_two_routes_the_one_that_sees_more_is_recorded(recorder):
    def by(route, minute, **fields):
        return recorder.store(reading(snapshot(minute, **fields), route, f"{route}=slurm:", identity="abc"))

    partial = {"warnings": (Gap.JOBS_INCOMPLETE.notice("hidden"),)}
    outcomes = [by("user", 0, **partial), by("admin", 1), by("user", 2, **partial), by("user", 12, **partial)]
    assert outcomes == [Outcome.STORED, Outcome.STORED, None, Outcome.STORED]


def test_keep_is_applied_while_recording(recorder):
    recorder.store(reading(snapshot(0, job())))
    recorder.store(reading(snapshot(10)))
    recorder.close()
    with closing(Recorder(replace(recorder.recording, keep_seconds=86_400))) as keeping, as_if_at(at(48 * HOUR)):
        keeping.store(reading(snapshot(48 * HOUR)))
    with Store(recorder.recording.location) as store:
        assert row_counts(store)["runs"] == 0


def test_a_deleted_file_is_made_again(recorder, tmp_path):
    recorder.store(reading(snapshot(0)))
    (tmp_path / "history.db").unlink()
    recorder.store(reading(snapshot(1)))
    with Store(recorder.recording.location) as store:
        assert row_counts(store)["reads"] == 1


@pytest.mark.parametrize("trouble", ["disk is full", "locked by another program"])
def test_a_full_disk_or_a_locked_file_leaves_a_gap(recorder, monkeypatch, trouble):
    said, connect = [], sqlite.SqliteBackend._connect

    def connect_without_room(backend):
        connection = connect(backend)
        connection.execute("PRAGMA max_page_count = 1")  # It then stays at the size that it has.
        return connection

    recorder.store(reading(snapshot(0)))
    recorder.close()
    with RecordingSubscriber(recorder, said.append) as subscriber:
        with monkeypatch.context() as patch, closing(sqlite3.connect(recorder.recording.location.path)) as other:
            if "full" in trouble:
                patch.setattr(sqlite.SqliteBackend, "_connect", connect_without_room)
            else:
                patch.setattr(sqlite, "WAIT_SECONDS", 0.01)
                other.execute("BEGIN IMMEDIATE")
            subscriber(reading(snapshot(10, *(job(str(number)) for number in range(200)))))
            wait_for("the loss", lambda: said)
            assert subscriber.health == (False, 0, 1)
        subscriber(reading(busy_snapshot(20)))
    assert subscriber.health == (True, 1, 1)
    assert trouble in said[0]
    assert said[1:] == ["history is being recorded again"]
    with Store(recorder.recording.location) as store:
        assert reports_at(store, at(11))[0].status == "stale"
        assert reports_at(store, at(20))[0].snapshot == busy_snapshot(20)


def test_while_the_store_hangs_only_the_newest_reads_wait(recorder, monkeypatch):
    hanging, going_on, stored = threading.Event(), threading.Event(), []

    def hang(reading):
        hanging.set()
        going_on.wait(60)
        stored.append(reading.report.snapshot.observed_at)
        return Outcome.STORED

    monkeypatch.setattr(recorder, "store", hang)
    with RecordingSubscriber(recorder, print) as subscriber:
        for minute in range(10):
            subscriber(reading(snapshot(minute)))
            hanging.wait(60)
        assert subscriber.health == (False, 0, 9 - MOST_WAITING)
        going_on.set()
    assert stored == [at(0), at(7), at(8), at(9)]
