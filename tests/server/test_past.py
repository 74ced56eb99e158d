"""`serve --history`: what it records, whom it shows that, and that no failure of the store stops it."""

import pytest

from clustertop.history.location import locate
from clustertop.history.recorder import Recording
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.server.past import ServedHistory
from clustertop.server.service import Settings
from tests.support.postgresql import PASSWORD, installed_postgresql
from tests.support.programs import wait_for
from tests.support.recording import at, job, reading, record, snapshot
from tests.support.serve import program, site

SMALL = "--from", "demo:?clusters=1&nodes=2", "--interval", "0.1"


@pytest.fixture
def location(tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        writer = Writer(store)
        record(writer, snapshot(0, job(user="marker-user", name="marker-job", uid="marker-uid")), snapshot(10))
        writer.write_read(reading(snapshot(0), "other"))
    return store.location


def test_any_route_answers_as_of_a_moment(location):
    with site(history=ServedHistory(location, is_shared=True, patterns=["lab"])) as served:
        then = served.json("/api/v1/jobs", at="2026-01-05 15:31", timezone="Asia/Kolkata")
        assert [row["user"] for row in then["rows"]] == ["marker-user"]
        assert [cluster["cluster"] for cluster in then["clusters"]] == ["lab"]
        assert served.json("/api/v1/jobs", at=at(10).isoformat())["rows"] == []
        assert not served.json("/api/v1/fit", gpu="1", at=at(10).isoformat())["clusters"][0]["old"]
        assert served.json("/api/v1/snapshot", at=at(99).isoformat())["reports"][0]["status"] == "stale"
        assert served.get("/api/v1/nodes", at="soon").status == 400


def test_hidden_names_cover_the_past(location):
    with site(history=ServedHistory(location, is_shared=True), hidden_names=True) as served:
        reply = served.get("/api/v1/snapshot", at=at(1).isoformat())
    assert len(reply.json()["reports"][0]["snapshot"]["jobs"]) == 1
    assert b"marker" not in reply.data


@pytest.mark.parametrize(
    ("choice", "status"),
    [
        ({}, 403),
        ({"no_token": True}, 403),
        ({"token_file": "t"}, 200),
        ({"hidden_names": True}, 200),
        ({"shares_history": True}, 200),
    ],
)
def test_history_is_shown_only_on_purpose(location, choice, status):
    settings = Settings(address=None, interval=1, recording=Recording(location=location), **choice)
    with site(history=settings.served_history()) as served:
        assert served.get("/api/v1/nodes", at=at(1).isoformat()).status == status


def test_a_server_without_history_says_so():
    with site() as served:
        assert served.get("/api/v1/nodes", at="2h").json()["error"]["code"] == "no_history"


def test_a_file_that_is_not_ours_keeps_it_from_starting(cli, tmp_path):
    (notes := tmp_path / "notes").write_text("my notes")
    assert "not a clustertop history" in cli("serve", *SMALL, "--history", notes, status=3).stderr


def test_a_dead_postgresql_shows_in_a_metric_and_leaves_a_gap(tmp_path):
    with installed_postgresql() as database:
        args = *SMALL, "--history", database.url("postgres"), "--share-history", "--max-gap", "1"
        with program(tmp_path, *args) as served:

            def metric(name):
                return served.scrape().value(f"clustertop_history_{name}")

            def wait_for_outage():
                wait_for("the metric to fall", lambda: metric("up") == 0)
                lost = metric("lost_reads_total")
                wait_for("more lost reads", lambda: metric("lost_reads_total") > lost + 15)

            wait_for_outage()
            with database.serving():
                wait_for("a stored read", lambda: metric("stored_reads_total"))
                assert served.json("/api/v1/nodes", at="now")["rows"]
            wait_for_outage()
            during = served.json("/api/v1/snapshot")["reports"][0]["snapshot"]["observed_at"]
            assert served.get("/api/v1/nodes", at=during).status == 503
            with database.serving():
                wait_for("the metric to rise", lambda: metric("up") == 1)
                assert served.json("/api/v1/snapshot", at=during)["reports"][0]["status"] == "stale"
            assert PASSWORD not in served.log
