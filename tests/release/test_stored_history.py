"""A history that a release wrote opens whole in every later one."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text

from clustertop import collect_at
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Outcome, Writer
from tests.support.postgresql import location, postgresql
from tests.support.programs import ROOT
from tests.support.recording import at, record, snapshot
from tests.support.stored_day import READS, record_day

__all__ = ["location", "postgresql"]


@pytest.fixture
def path(tmp_path):
    """The store of format 1, after a recorder has opened it and so migrated it."""
    with closing(sqlite3.connect(path := tmp_path / "history.db")) as connection:
        connection.executescript((Path(__file__).parent / "data/history-1.sql").read_text())
    Store(locate(path), writes=True).close()
    return path


def test_every_moment_comes_back(path):
    assert {minute: collect_at(at(minute), path)[0].snapshot for minute in READS} == READS


def test_its_sums_and_events_are_there(cli, path):
    period = "--history", path, "--since", at(-60).isoformat(), "--until", at(31).isoformat()
    held = {row["name"]: row["allocated_seconds"]["gpu/l4"] for row in cli.rows("report", *period, "--by", "user")}
    assert held == {"ana": 2 * 1800, "bo": 4 * 1800}
    assert [row["after"] for row in cli.rows("events", *period) if row["kind"] == "node_state"] == ["draining"]


def test_recording_goes_on(path):
    with Store(locate(path), writes=True) as store:
        assert record(Writer(store), snapshot(121)) == [Outcome.STORED]
    assert collect_at(at(121), path)[0].snapshot == snapshot(121)


def test_the_manuals_query_and_columns_hold_on_both_databases(location):
    manual = (ROOT / "docs/history.md").read_text().partition("### Your own queries")[2].partition("\n## ")[0]
    query = re.search("```sql(.*?)```", manual, re.S)[1].replace("gpu/a100", "gpu/l4")
    columns = {name for cell in re.findall(r"^\| (`.*?) \|", manual, re.M) for name in re.findall(r"\w+", cell)}
    with Store(location, writes=True) as store:
        record_day(Writer(store))
        with store.transaction() as connection:
            assert dict(connection.execute(text(query)).all()) == {"ana": 1, "bo": 2}
            assert set(connection.execute(text("SELECT * FROM jobs")).keys()) == columns
