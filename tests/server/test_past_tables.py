"""The API's tables of the past come from the store alone, and hide names as the present does."""

import msgspec
import pytest

from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Notice
from clustertop.server.api import api_endpoints
from clustertop.server.past import ServedHistory
from tests.support.past import import_runs, run
from tests.support.recording import at, job, node, reading, record, snapshot
from tests.support.serve import site

HOUR = {"since": at(0).isoformat(), "until": at(60).isoformat()}
TABLES = "history", "events", "report", "runs"
PRESENT = reading(snapshot(60, job(user="zqxuser", queues=("zqxqueue",)))).report


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    location = locate(tmp_path_factory.mktemp("past") / "history.db")
    fields = "name", "user", "account", "group", "queue", "qos", "native_state"
    marked = run("zqxid", **{field: f"zqx{field}" for field in fields}, labels={"zqxkey": "zqxvalue"})
    odd = run("2", held={"gpu/zqxmodel": 1}, requested={"other/zqxlicence": 1})
    with Store(location, writes=True) as store:
        writer = Writer(store)
        drained = node(state="draining", reason=Notice("drain", "for zqxreason"))
        record(writer, snapshot(0, job(started=None, requested={"gpu/zqxwish": 1})), snapshot(10, nodes=[drained]))
        import_runs(writer, [marked, odd], at(-60), at(60))
    return location


@pytest.fixture(scope="module")
def hiding(location):
    with site(PRESENT, history=ServedHistory(location, is_shared=True), hidden_names=True) as server:
        yield server


@pytest.mark.parametrize("table", TABLES)
def test_no_name_is_served_where_names_are_hidden(location, hiding, table):
    with site(PRESENT, history=ServedHistory(location, is_shared=True)) as server:
        plain = server.get(f"/api/v1/{table}", **HOUR)
        assert b"zqx" in plain.data
    hidden = hiding.get(f"/api/v1/{table}", **HOUR)
    assert b"zqx" not in hidden.data
    assert hidden.json()["total"] == plain.json()["total"]


@pytest.mark.parametrize("table", TABLES)
def test_a_reply_is_of_its_declared_type(hiding, table):
    (endpoint,) = (endpoint for endpoint in api_endpoints() if endpoint.path == f"/api/v1/{table}")
    reply = hiding.json(endpoint.path, **HOUR)
    assert msgspec.json.decode(msgspec.json.encode(msgspec.convert(reply, endpoint.reply_type))) == reply


@pytest.mark.parametrize("by", ["account", "queue", "model"])
def test_every_grouping_is_hidden(hiding, by):
    assert "zqx" not in str(hiding.json("/api/v1/report", by=by, **HOUR))


def test_a_stand_in_is_the_same_in_the_past_and_a_real_name_picks_nothing(hiding):
    (running,) = hiding.json("/api/v1/jobs")["rows"]
    (past,) = hiding.json("/api/v1/runs", user=running["user"], state="finished", **HOUR)["rows"]
    assert [past["queue"]] == running["queues"]
    assert hiding.json("/api/v1/runs", user="zqxuser", **HOUR)["rows"] == []


def test_hidden_labels_cannot_be_added_up(hiding):
    assert hiding.get("/api/v1/report", by="label:zqxkey", **HOUR).status == 400


@pytest.mark.parametrize("table", TABLES)
def test_a_history_that_is_not_shared_is_refused(location, table):
    with site(PRESENT, history=ServedHistory(location)) as server:
        assert server.get(f"/api/v1/{table}", **HOUR).status == 403
        assert server.get("/api/v1/problems").status == 200
