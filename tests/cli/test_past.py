"""The commands about the past, on a real Slurm's saved accounting and on a store."""

import csv
import io
import os
import re
import shutil
from datetime import UTC, datetime

import pytest
from msgspec import json

import clustertop
from clustertop.history import schema
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import ConfigError
from tests.support.past import import_runs, run
from tests.support.programs import ROOT
from tests.support.recording import at, job, node, record, snapshot, stored_runs

SAVED_AT = datetime(2026, 12, 25, 17, 15, 53, tzinfo=UTC)
EVENING = "--since", "2026-12-25T17:05:00Z", "--until", "2026-12-25T17:12:00Z"
HOUR = "--since", at(0).isoformat(), "--until", at(60).isoformat(), "--timezone", "UTC"
AWKWARD = "=1+1<script>alert(1)</script>\x1b[31m"


@pytest.fixture
def sacct(tmp_path):
    path = shutil.copy(ROOT / "tests/data/slurm/sacct/sacct.txt", tmp_path)
    os.utime(path, (SAVED_AT.timestamp(),) * 2)
    return "--from", f"hpc=file:{path}?timezone=UTC"


@pytest.fixture
def history(tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        writer = Writer(store)
        record(
            writer, *(snapshot(minute, nodes=[node(state="down" if minute % 2 else "ready")]) for minute in range(7))
        )
        wasteful = {"held": {"cpu": 16_000, "memory": 200 * 2**30}, "peak_memory_bytes": 209 * 2**20}
        import_runs(writer, [run(user=AWKWARD, ended=30), run("2", ended=50, **wasteful)], at(-60), at(60))
    return "--history", tmp_path / "history.db"


def figures(rows):
    return {row["name"]: (row["allocated_seconds"], row["jobs"], row["median_wait_seconds"]) for row in rows}


def test_a_report_from_the_accounting_creates_no_store(cli, sacct, tmp_path):
    answer = cli.json("report", *sacct, *EVENING, env={"XDG_STATE_HOME": str(tmp_path / "state")})
    assert answer["clusters"][0]["sources"] == [{"name": "sacct", "share": 1}]
    assert not (tmp_path / "state").exists()


def test_one_users_accounting_does_not_cover_the_cluster(cli, tmp_path):
    header, *lines = (ROOT / "tests/data/slurm/sacct/sacct.txt").read_text().splitlines(keepends=True)
    (own := tmp_path / "own.txt").write_text(header + "".join(line for line in lines if "|amara|" in line))
    os.utime(own, (SAVED_AT.timestamp(),) * 2)
    answer = cli.json("report", "--from", f"file:{own}?timezone=UTC", *EVENING)
    assert [row["name"] for row in answer["rows"]] == ["amara"]
    assert answer["clusters"][0]["coverage"] == 0


def test_the_accounting_fills_what_the_store_lacks_and_nothing_counts_twice(cli, sacct, tmp_path):
    store = "--history", tmp_path / "part.db"
    alone = cli.rows("report", *sacct, *EVENING)
    cli("record", "--once", *store, *sacct)
    assert figures(cli.rows("report", *store, *EVENING)) == figures(alone)
    with Store(locate(store[1]), writes=True) as opened, opened.transaction() as connection:
        middle = schema.to_microseconds(datetime(2026, 12, 25, 17, 5, 20, tzinfo=UTC))
        connection.execute(schema.coverage.update().values(until=middle))
    both = cli.json("report", *store, *sacct, *EVENING)
    assert [source["name"] for source in both["clusters"][0]["sources"]] == ["recorded accounting", "sacct"]
    assert figures(both["rows"]) == figures(alone)
    assert cli.rows("jobs", *store, *sacct, *EVENING) == cli.rows("jobs", *sacct, *EVENING)


def test_an_accounting_that_hides_users_takes_nothing_from_the_reads_between_two_gaps(cli, tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        record(Writer(store), *(snapshot(minute, job(started=20)) for minute in (20, 30)), snapshot(600))
    own = f"5|bo|COMPLETED|{at(0):%FT%T}|{at(60):%FT%T}|cpu=1,node=1"
    (saved := tmp_path / "own.txt").write_text(f"JobID|User|State|Start|End|AllocTRES\n{own}\n")
    os.utime(saved, (at(60).timestamp(),) * 2)
    rows = cli.rows("report", "--history", tmp_path / "history.db", "--from", f"lab=file:{saved}?timezone=UTC", *HOUR)
    assert {row["name"]: row["allocated_seconds"] for row in rows}["ana"] == {"gpu/l4": 2 * 600}


def test_known_hours_are_a_lower_bound_where_other_runs_held_unknown_cards(cli, tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        import_runs(Writer(store), [run(), run("2", held={"gpu": None})], at(0), at(60))
    assert re.search(r"ana +≥2\.0 ", cli("report", "--history", tmp_path / "history.db", *HOUR).stdout)


@pytest.mark.parametrize("command", [["report"], ["history"], ["events"]])
def test_without_any_past_it_says_how_to_get_one(cli, command):
    result = cli(*command, "--from", ROOT / "tests/data/slurm/24.11", status=3)
    assert result.stdout == ""
    assert "`clustertop record`" in result.stderr


def test_without_any_past_the_jobs_of_the_present_read_are_listed(cli):
    source = "--from", ROOT / "tests/data/slurm/24.11"
    answer = cli.json("jobs", "--since", "2000", *source)
    assert {row["id"] for row in answer["rows"]} == {row["id"] for row in cli.rows("jobs", "--all", *source)}
    assert answer["clusters"][0]["status"] == "partial"


def test_keep_also_drops_what_saved_accounting_brings(cli, tmp_path):
    saved, store = tmp_path / "old.txt", tmp_path / "history.db"
    saved.write_text("JobID|User|State|Start|End\n5|bo|COMPLETED|2020-01-01T10:00:00|2020-01-01T11:00:00\n")
    cli("record", "--once", "--keep", "30d", "--history", store, "--from", f"file:{saved}?timezone=UTC")
    with Store(locate(store)) as opened:
        assert stored_runs(opened) == []


def test_a_store_that_was_named_must_exist(cli, tmp_path):
    assert "there is no history at" in cli("report", "--history", tmp_path / "typo.db", status=3).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "--by", "acount"], "did you mean 'account'?"),
        (["report", "--by", "label:"], "label:KEY"),
        (["report", "--during", "2026-01", "--since", "2h"], "names a whole period"),
        (["report", "--cluster", "lba"], "did you mean 'lab'?"),
        (["report", "--watch"], "is about the past"),
        (["history", "--since", "1000d", "--step", "1m"], "more than 10,000 steps"),
        (["history", "--step", "0"], "at least 1s"),
        (["events", "--since", "soon"], "is not a time"),
        (["events", "--timezone", "Mars"], "is not a time zone"),
    ],
)
def test_wrong_words_are_explained(cli, history, words, message):
    assert message in cli(*words, *history, status=2).stderr


def test_a_name_stays_text_in_a_spreadsheet(cli, history):
    rows = csv.DictReader(io.StringIO(cli("report", *history, *HOUR, "-o", "csv").stdout))
    assert next(rows)["name"].startswith("'=1+1")


def test_the_page_escapes_names_and_refers_to_nothing_outside(cli, history):
    page = cli("report", *history, *HOUR, "-o", "html").stdout
    assert "&lt;script&gt;alert(1)" in page
    assert re.findall(r"<script|\x1b|src=|href=|https?:|@import", page) == []
    assert 'aria-label="GPUs"' in page


def test_a_past_job_shows_what_it_used_and_a_better_request(cli, history):
    _, line = cli("jobs", "2", *history, *HOUR).stdout.splitlines()
    assert "209M/200G" in line
    assert line.endswith("--mem 512M")


def test_past_jobs_are_picked_by_user_and_outcome(cli, history):
    assert [row["id"] for row in cli.rows("jobs", *history, *HOUR, "--mine", "--as", "ana")] == ["2"]
    assert cli.rows("jobs", *history, *HOUR, "--state", "failed") == []
    assert len(cli.rows("jobs", *history, *HOUR, "--state", "finished")) == 2


def test_a_node_flapped_at_a_past_moment(cli, history):
    rows = cli.rows("nodes", "--problems", *history, "--at", at(6).isoformat())
    assert [row["cause"] for row in rows] == ["flapping"]


def test_the_library_answers_as_the_command_does(cli, history):
    rows = clustertop.table("report", history=history[1], since=at(0), until=at(60), timezone="UTC")
    expected = cli.json("report", *history, *HOUR)
    assert [row["gpu_hours"] for row in rows] == [row["gpu_hours"] for row in expected.pop("rows")] != []
    assert json.decode(json.encode({"clusters": rows.clusters, **rows.details})) == expected
    with pytest.raises(ConfigError, match="did you mean 'since'"):
        clustertop.table("report", history=history[1], sinc="1d")


def test_the_library_gives_a_past_moment(history):
    states = [clustertop.table("nodes", history=history[1], at=at(minute))[0]["state"] for minute in (2, 3)]
    assert states == ["ready", "down"]
