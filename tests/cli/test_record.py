"""`record`, and `--at` on the other commands."""

import signal
from datetime import datetime

import pytest

import clustertop
from clustertop.answers import catalog
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Notice
from tests.support.cli import PROGRAM
from tests.support.postgresql import PASSWORD, location, postgresql
from tests.support.programs import TESTS, running, wait_for
from tests.support.recording import at, job, node, record, row_counts, saved_read, snapshot

__all__ = ["location", "postgresql"]

DAY = (
    snapshot(0, job("1", started=-30, gpus=8), job("2", started=None), nodes=[node(gpus=8)]),
    snapshot(10, nodes=[node()]),
    snapshot(200, nodes=[node()]),
)


@pytest.fixture
def history(tmp_path):
    with Store(locate(tmp_path / "day.db"), writes=True) as store:
        record(Writer(store), *DAY)
    return "--history", tmp_path / "day.db"


def when(minute):
    return "--at", at(minute).isoformat()


def test_saved_reads_are_recorded_in_the_order_of_their_times(cli, location, tmp_path):
    store = "--history", location.url or location.path
    cli("record", "--once", *store, *(f"--from={saved_read(tmp_path, read)}" for read in reversed(DAY)))
    assert [row["id"] for row in cli.rows("jobs", *store, *when(5))] == ["1", "2"]
    again = cli("record", "--once", *store, "--from", saved_read(tmp_path, DAY[1]))
    assert "has this read or a later one" in again.stderr


def test_a_reader_needs_only_a_role_that_may_select(cli, postgresql, tmp_path):
    database = (url := postgresql.new_database()).rpartition("/")[2]
    cli("record", "--once", "--history", url, "--from", saved_read(tmp_path, DAY[0]))
    grants = f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
    postgresql.execute(grants, database)
    store = "--history", postgresql.url(database, "reader")
    assert PASSWORD not in cli("snapshot", *store, *when(1)).stdout
    refused = cli("record", "--once", *store, "--from", saved_read(tmp_path, DAY[1]), status=3)
    assert "a recorder must own them" in refused.stderr


@pytest.mark.parametrize("name", ["summary", "nodes", "jobs", "queues", "limits", "usage", "top node", "top job"])
def test_every_table_answers_as_the_saved_read_does(cli, history, tmp_path, name):
    words = name.split() if name != "summary" or name in catalog.entries("command") else []
    saved = cli(*words, "--from", saved_read(tmp_path, DAY[1]), "-o", "csv", status=None)
    recorded = cli(*words, *history, *when(11), "-o", "csv", status=None)
    assert recorded.stdout == saved.stdout
    assert recorded.exit_code == saved.exit_code


def test_ages_are_reckoned_from_the_moment(cli, history):
    shown = cli("jobs", *history, *when(2))
    assert "30m" in shown.stdout
    assert " old" not in shown.stderr


@pytest.mark.parametrize(("minute", "status"), [(5, 1), (10, 0), (100, 3), (-5, 3)])
def test_fit_says_yes_only_where_a_read_stood_and_had_room(cli, history, minute, status):
    cli("fit", "--gpu", "8", *history, *when(minute), status=status)


def test_why_finds_a_job_that_waited_then(cli, history):
    answer = cli.json("why", "2", *history, *when(1))
    assert len(answer["jobs"]) == 1
    assert not answer["clusters"][0]["old"]


def test_a_gap_is_named(cli, history):
    assert (
        "from 2026-01-05 10:10 UTC until 2026-01-05 13:20 UTC" in cli("nodes", *history, *when(100), status=None).stderr
    )


def test_a_time_is_read_in_the_given_zone(cli, history):
    assert len(cli.rows("jobs", *history, "--at", "2026-01-05 15:35", "--timezone", "Asia/Kolkata")) == 2


def test_the_config_names_the_store_from_its_own_folder(cli, history, tmp_path):
    (tmp_path / "config.toml").write_text('history = "day.db"')
    assert len(cli.rows("jobs", "--config", tmp_path / "config.toml", *when(5))) == 2


def test_the_library_reads_a_moment(history):
    assert clustertop.collect_at(at(5), history[1])[0].snapshot == DAY[0]
    assert clustertop.collect_at("2026-01-05 11:10", history[1], timezone="Europe/Oslo")[0].snapshot == DAY[1]
    with pytest.raises(clustertop.ConfigError, match="without a zone"):
        clustertop.collect_at(datetime.fromisoformat("2026-01-05T10:00"), history[1])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("nodes", "--at", "8999"), "has not come yet"),
        (("nodes", "--at", "now", "--watch"), "nothing to wait for"),
        (("fit", "--gpu", "1", "--at", "now", "--wait"), "nothing to wait for"),
        (("nodes", "--at", "now", "--cluster", "other"), "other"),
        (("record", "--once", "--keep", "90"), "from one day"),
        (("record", "--interval", "1h"), "--max-gap"),
        (("record", "--once", "--interval", "5"), "contradict"),
    ],
)
def test_wrong_usage_is_explained(cli, history, args, message):
    assert message in cli(*args, *history, "--from", "demo:", status=2).stderr


def test_without_a_store_it_says_how_to_start_one(cli, tmp_path):
    assert "clustertop record" in cli("nodes", "--at", "2h", "--history", tmp_path / "none.db", status=3).stderr


@pytest.mark.parametrize("pace", ["--once", "--interval=1"])
def test_stand_in_names_are_refused(cli, tmp_path, pace):
    hidden = saved_read(tmp_path, snapshot(0, job(), warnings=(Notice("names_hidden", "hidden"),)))
    assert "stand-ins" in cli.process("record", pace, "--history", tmp_path / "h.db", "--from", hidden, status=3).stderr


def test_a_second_recorder_stands_by_and_takes_over_from_a_dead_one(tmp_path):
    command = [
        PROGRAM,
        "record",
        "--interval",
        "0.1",
        "--history",
        tmp_path / "h.db",
        "--from",
        "demo:?clusters=1&nodes=2",
    ]
    first_log, second_log = tmp_path / "first.log", tmp_path / "second.log"
    with running(command, first_log) as first:
        wait_for("the first to start", lambda: "recording to" in first_log.read_text())
        with Store(locate(tmp_path / "h.db")) as store:
            wait_for("a read", lambda: row_counts(store)["reads"])
        with running(command, second_log) as second:
            wait_for("the second to stand by", lambda: "another recorder" in second_log.read_text())
            first.kill()
            wait_for("it to take over", lambda: "recorded here from now on" in second_log.read_text())
            second.send_signal(signal.SIGTERM)
            assert second.wait(30) == 0


def test_saved_accounting_is_imported_once_and_is_no_read(cli, tmp_path):
    command = "record", "--once", "--history", tmp_path / "h.db", "--from", f"hpc={TESTS}/data/slurm/sacct/sacct.txt"
    cli(*command)
    assert " 0 new runs" in cli(*command).stderr
    with Store(locate(tmp_path / "h.db")) as store:
        assert row_counts(store)["runs"] > 0
        assert row_counts(store)["reads"] == 0


def test_forget_erases_a_user(cli, history, tmp_path):
    assert "1 in all" in cli("history", "forget", "--user", "ana", *history).stderr
    assert cli.rows("jobs", *history, *when(5)) == []
    cli("history", "forget", "--user", "ana", "--history", tmp_path / "mistyped.db", status=3)
    assert not (tmp_path / "mistyped.db").exists()


def test_the_demo_shows_any_moment_without_a_history(cli):
    (report,) = cli.json("snapshot", "--from", "demo:?clusters=1&nodes=2", *when(0))["reports"]
    assert report["snapshot"]["observed_at"] == "2026-01-05T10:00:00Z"


def test_a_config_in_a_pipe_names_both_the_clusters_and_the_store(cli, tmp_path):
    config = f'history = "{tmp_path}/h.db"\n[clusters.piped]\nurl = "demo:?clusters=1&nodes=2"'
    cli.process("record", "--once", "--config", "/dev/stdin", stdin=config.encode())
    assert [report.cluster for report in clustertop.collect_at("now", tmp_path / "h.db")] == ["piped"]
