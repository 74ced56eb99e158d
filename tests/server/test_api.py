import json
import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec
import pytest

from clustertop.model import Ledger, Node, Queue, Viewer, totals_of
from clustertop.server import published, reply_cache
from clustertop.server.api import api_endpoints
from clustertop.server.page_answers import page_endpoints
from clustertop.server.shown import build_table
from clustertop.transport.limits import out_of_threads
from tests.support.programs import ROOT
from tests.support.serve import DEMO, LAB, changed, down, read, site, stale

SOURCES = "--from", DEMO, "--from", LAB
EXAMPLES = {
    "/api/v1/when": {"gpu": "2"},
    "/api/v1/fit": {"gpu": "2"},
    "/page/fit": {"gpu": "2"},
    "/page/when": {"gpu": "2"},
    "/page/node": {"cluster": "lab", "name": "a100-1"},
    "/page/job": {"cluster": "lab", "name": "ml/wants-8-gpus"},
    "/api/v1/why": {"job": "ml/wants-8-gpus"},
}


@pytest.fixture(scope="module")
def server():
    with site(*read(DEMO, LAB)) as running:
        yield running


@pytest.mark.parametrize(
    ("route", "command"),
    [
        ("summary?model=a100", "--model a100"),
        (
            "nodes?state=READY,draining&sort=-gpu,name&label=rack",
            "nodes --state ready,draining --sort -gpu,name -l rack",
        ),
        ("nodes?cluster=demo-h*&name=a?&name=v1&queue=a100", "nodes --cluster demo-h* a? v1 -n a100"),
        ("node-details?name=a100-1", "nodes a100-1 -d"),
        ("if-drained?name=a100-1", "nodes a100-1 --if-drained"),
        ("problems", "nodes --problems"),
        ("jobs?user=user01,user02&sort=-age", "jobs -u user01,user02 --sort -age"),
        ("usage?by=account&model=gpu", "usage --by account --model gpu"),
        ("queues?sort=-running", "queues --sort -running"),
    ],
)
def test_a_table_is_the_command_lines(server, cli, route, command):
    expected, page = cli.json(*command.split(), *SOURCES), server.json(f"/api/v1/{route}")
    assert page["rows"] == expected["rows"] != []
    assert page["clusters"] == expected["clusters"]


def test_fit_and_why_are_the_command_lines(server, cli):
    fit = server.json("/api/v1/fit", gpu="h100:1", cpu="2", mem="8G", cluster="lab")
    assert fit["verdict"] == "yes"
    assert fit["places"] == cli.json("fit", "--gpu", "h100:1", "--cpu", "2", "--mem", "8G", "--from", LAB)["places"]
    why = server.json("/api/v1/why", job="wants-8-gpus")
    assert why["jobs"] == cli.json("why", "wants-8-gpus", *SOURCES)["jobs"] != []


def test_the_snapshot_reads_back_without_the_servers_own_identity(server, cli, tmp_path):
    (saved := tmp_path / "fleet.json").write_bytes(server.get("/api/v1/snapshot").data)
    assert cli.rows("jobs", "--from", saved) == cli.rows("jobs", *SOURCES)
    assert [report["snapshot"]["viewer"] for report in server.reports().values()] == [None] * 4


def test_the_servers_own_namespace_is_no_readers_default():
    own = Queue(name="clustertop", state="open", default=True, all_nodes=True, quota={"gpu": 0}, quota_used={})
    with site(changed(read(DEMO)[0], viewer=Viewer(queue=own.name), queues=(own,), limits=None)) as server:
        answer = server.json("/api/v1/fit", gpu="1")
        assert answer["verdict"] == "yes"
        assert answer["places"][0]["queue"] is None
        assert server.json("/api/v1/fit", gpu="1", queue=own.name)["verdict"] == "no"


def test_pages_cover_the_table_once(server):
    whole = server.json("/api/v1/jobs", sort="-cpu")
    pages = [server.json("/api/v1/jobs", sort="-cpu", offset=start, limit=50) for start in range(0, 300, 50)]
    assert [row for page in pages for row in page["rows"]] == whole["rows"]
    assert {page["total"] for page in pages} == {len(whole["rows"])}
    assert list(whole) == ["clusters", "rows", "total", "offset", "limit"]


def test_search_needs_every_word_in_any_case(server):
    rows = server.json("/api/v1/jobs", search="VISION h100")["rows"]
    everything = server.json("/api/v1/jobs", queue="vision")["rows"]
    assert rows == [row for row in everything if "h100" in str([row["nodes"], row["accelerators"]])] != []


def test_the_page_has_more_columns_on_request(server):
    def keys(**query):
        return {column["key"] for column in server.json("/page/tables/jobs", **query)["columns"]}

    assert keys(wide="true") > keys()


def test_a_search_leaves_out_the_words_after_an_exclamation_mark(server, cli):
    expected = cli.rows("jobs", "--state", "pending,held,suspended", *SOURCES)
    assert server.json("/api/v1/jobs", search="!running")["rows"] == expected != []
    assert server.json("/page/tables/jobs", search="!running")["total"] == len(expected)
    (area,) = server.json("/page/map", cluster="demo-hpc", search="!ready")["clusters"]
    unready = [row for row in cli.rows("nodes", "--cluster", "demo-hpc", *SOURCES) if row["state"] != "ready"]
    assert {tile["name"] for tile in area["nodes"]} == {row["name"] for row in unready} != set()


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("nodes?stat=down", 400, "did you mean 'state'?"),
        ("nodes?user=x", 400, "no parameter 'user'"),
        ("nodes?state=asleep", 400, "no state 'asleep'"),
        ("nodes?sort=colour", 400, "cannot be sorted by 'colour'"),
        ("nodes?limit=10001", 400, "from 0 to 10,000"),
        ("nodes?offset=-1", 400, "whole number"),
        ("nodes?offset=%C2%B2", 400, "whole number"),
        ("nodes?queue=a&queue=b", 400, "give it once"),
        ("nodes?search=" + "x" * 1001, 400, "too long"),
        ("nodes?cluster=demo-hpd", 404, "did you mean 'demo-hpc'?"),
        ("jobs?state=finished", 400, "keeps no finished jobs"),
        ("usage?by=users", 400, "did you mean 'user'?"),
        ("idle?for=2h", 400, "measures over 30m"),
        ("idle?below=0", 400, "give a percentage"),
        ("jobs?mine=true", 400, "no parameter 'mine'"),
        ("fit", 400, "say what the job needs"),
        ("fit?mem=lots", 400, "mem:"),
        ("why?job=", 400, "name a job"),
        ("node", 404, "did you mean '/api/v1/nodes'?"),
        ("%ff%00", 404, "there is nothing at"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_question_gets_one_sentence_as_json(server, route, status, words):
    reply = server.get(f"/api/v1/{route}")
    assert reply.status == status
    assert reply.headers["Content-Type"] == "application/json"
    assert words in reply.json()["error"]["message"]


def test_an_etag_holds_until_the_fleet_changes():
    first, second, _ = read(DEMO)
    with site(first) as server:
        known = {"If-None-Match": f'"other", {server.get("/api/v1/nodes").headers["ETag"]}'}
        unchanged = server.get("/api/v1/nodes", known)
        assert unchanged.status == 304
        assert unchanged.data == b""
        server.show(second)
        assert server.get("/api/v1/nodes", known).json()["clusters"][0]["cluster"] == second.cluster


def test_head_has_the_length_and_gzip_the_same_body(server):
    plain, head = server.get("/api/v1/snapshot"), server.get("/api/v1/snapshot", method="HEAD")
    assert head.data == b""
    assert int(head.headers["Content-Length"]) == len(plain.data)
    zipped = server.get("/api/v1/snapshot", {"Accept-Encoding": "gzip"})
    assert zipped.data == plain.data
    assert int(zipped.headers["Content-Length"]) < len(plain.data) / 4


def test_no_dead_or_unread_cluster_looks_empty():
    first, second, third = read(DEMO)
    with site() as server:
        server.show(stale(first), down(second), first_reads=("slow",))
        for route in "nodes", "summary", "fit?gpu=1", "why?job=1":
            statuses = {
                cluster["cluster"]: cluster["status"] for cluster in server.json(f"/api/v1/{route}")["clusters"]
            }
            assert statuses == {first.cluster: "stale", "dead": "down", "slow": "down"}
        assert server.json("/api/v1/fit", gpu="1")["verdict"] == "unknown"
        assert server.reports()["slow"]["error_code"] == "starting"

        server.show(stale(first), third)
        overview = server.json("/page/overview")
        pools = {pool["resource"]: pool for pool in overview["classes"] + overview["models"]}
        assert pools["gpu"]["total"] == sum(third.snapshot.totals[key].total for key in ("gpu/rtx-4090", "gpu/t4"))
        assert pools["gpu/l4"]["free"] is None
        assert pools["gpu/l4"]["clusters"][0]["total"] == 16


def test_demand_without_a_node_list_does_not_make_the_supply_zero():
    with site(changed(read(DEMO)[0], nodes=None, totals={})) as server:
        (pool,) = server.json("/page/overview")["classes"]
    assert pool["resource"] == "gpu"
    assert pool["free"] is None
    assert pool["total"] is None
    assert pool["waiting"] > 0


def test_losses_give_no_all_clear_where_what_is_held_is_unknown():
    unsure = Ledger.of(total=8, allocatable=8, allocated=None, usable=True)
    nodes = [Node(name="g1", state="ready", resources={"gpu": unsure})]
    first, second, _ = read(DEMO)
    with site(changed(first, nodes=nodes, totals=totals_of(nodes), jobs=None), second) as server:
        assert server.json("/page/losses")["unseen"] == [first.cluster]


def test_a_slow_table_is_built_once_and_holds_up_no_scrape(monkeypatch):
    started, release, calls = threading.Event(), threading.Event(), []

    def slow_table(*args):
        calls.append(started.set())
        release.wait(60)
        return build_table(*args)

    monkeypatch.setattr(published, "build_table", slow_table)
    with site(*read(DEMO)) as server, ThreadPoolExecutor(10) as pool:
        replies = [pool.submit(server.json, "/api/v1/jobs") for _ in range(10)]
        assert started.wait(60)
        assert server.scrape().series("clustertop_up")
        assert server.json("/page/overview")["clusters"]
        release.set()
        assert [reply.result()["total"] for reply in replies] == [server.json("/api/v1/jobs", limit=1)["total"]] * 10
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/api/v1/fit?gpu=a100:2&gpu=h100:2", "resource=gpu/MODEL=2,gpu/OTHER=2"),
        ("/page/fit?npu=1&npu=2", "resource=npu/MODEL=2,npu/OTHER=2"),
        *((f"/api/v1/fit?{name}=1&{name}=2", "give it once") for name in ("cpu", "mem", "gpu_mem", "nodes", "time")),
        ("/metrics?cluster=lab", "takes no parameters"),
    ],
)
def test_no_parameter_is_dropped_in_silence(server, path, advice):
    reply = server.get(path)
    assert reply.status == 400
    assert advice in reply.json()["error"]["message"]


def test_json_escapes_what_a_terminal_would_act_on():
    name = "é\x1b\x7f\x9b\u202e\u2066"
    with site(msgspec.structs.replace(read(DEMO)[0], cluster=name)) as server:
        assert list(server.reports()) == [name]
        for path in "/api/v1/snapshot", "/api/v1/jobs", "/page/overview", "/api/v1/jobs?cluster=other", "/%C2%9B":
            assert not set(name[1:]) & set(server.get(path).data.decode()), path


def test_a_lack_of_threads_is_busy_and_passes(monkeypatch):
    refused = Future()
    refused.set_exception(out_of_threads())
    with site(*read(DEMO)) as server:
        with monkeypatch.context() as patch:
            patch.setattr(reply_cache, "in_background", lambda work: refused)
            assert server.get("/api/v1/jobs").json()["error"]["code"] == "busy"
        assert server.json("/api/v1/nodes")["rows"]
        assert server.json("/api/v1/jobs")["rows"]


def test_a_bug_is_an_error_without_its_text(monkeypatch):
    monkeypatch.setattr(published, "build_table", lambda *args: {}["a-secret"])
    with site(*read(DEMO)) as server:
        reply = server.get("/api/v1/jobs")
    assert reply.status == 500
    assert reply.json()["error"]["code"] == "internal"
    assert b"a-secret" not in reply.data


@pytest.mark.parametrize("known_devices", [True, False])
def test_the_maps_cells_add_up_to_the_totals(known_devices):
    for report in read(DEMO, LAB):
        nodes = [
            node if known_devices else msgspec.structs.replace(node, devices=None) for node in report.snapshot.nodes
        ]
        with site(changed(report, nodes=nodes)) as server:
            strips = [strip for tile in server.json("/page/map")["clusters"][0]["nodes"] for strip in tile["strips"]]
        for key in {strip["resource"] for strip in strips} - {"cpu", "other/aliyun.com/gpu-mem"}:
            cells, total = "".join(s["cells"] for s in strips if s["resource"] == key), report.snapshot.totals[key]
            expected = [total.allocated, total.unavailable, total.restricted, total.free - total.restricted]
            assert [cells.count(letter) for letter in "aurf"] == expected


PRESENT_ENDPOINTS = [
    endpoint
    for endpoint in (*api_endpoints(), *page_endpoints())
    if all(parameter.name != "since" for parameter in endpoint.parameters)
]
"""The others need a history, and test_past_tables.py has one."""


@pytest.mark.parametrize("endpoint", PRESENT_ENDPOINTS, ids=lambda endpoint: endpoint.path)
def test_a_reply_is_of_its_declared_type(server, endpoint):
    reply = server.json(endpoint.path, **EXAMPLES.get(endpoint.path, {}))
    assert json.loads(msgspec.json.encode(msgspec.convert(reply, endpoint.reply_type))) == reply


def test_the_openapi_document_is_whole(server):
    text = server.get("/openapi.json").data.decode()
    document = json.loads(text)
    schemas, paths = document["components"]["schemas"], document["paths"]
    tables = "summary", "nodes", "node-details", "problems", "jobs", "usage", "queues", "idle"
    assert set(paths) >= {"/metrics", "/healthz", *(f"/api/v1/{name}" for name in (*tables, "snapshot", "fit", "why"))}
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', text)) == set(schemas)
    assert all(re.fullmatch(r"[\w.-]+", name) for name in schemas)
    assert list(schemas["JobRow"]["properties"]) == list(server.json("/api/v1/jobs")["rows"][0])


def test_the_docs_name_every_route_and_parameter():
    page = (ROOT / "docs/api.md").read_text()
    names = {endpoint.path for endpoint in api_endpoints()} | {
        parameter.name for endpoint in api_endpoints() for parameter in endpoint.parameters
    }
    assert [name for name in names if f"`{name}`" not in page] == []
