import json

import pytest
from msgspec.structs import replace

from clustertop import fit
from clustertop.analysis.fit.parse import parse_request
from clustertop.model import Access, ConfigError, Limit, Notice, Queue, Restriction
from clustertop.privacy import serving
from clustertop.server import redaction
from clustertop.server.api import api_endpoints
from clustertop.server.guard import Rules
from clustertop.server.listening import ListenAddress
from clustertop.server.page_answers import page_endpoints
from clustertop.server.service import Settings
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import scheduler_words
from tests.support.serve import DEMO, TOKEN, changed, read, site

WITH_DATA = ["/metrics", *(endpoint.path for endpoint in (*api_endpoints(), *page_endpoints()))]


@pytest.fixture(scope="module")
def server():
    with site(*read(DEMO), rules=Rules(hosts=["top.example.org"], prefix="/tools/top", open_to_all=True)) as running:
        yield running


def test_every_route_with_data_needs_the_token():
    with site(*read(DEMO), rules=Rules(TOKEN, prefix="/top")) as server:
        for path in [*WITH_DATA, "/top/metrics", f"/metrics?token={TOKEN}"]:
            reply = server.get(path)
            assert reply.status == 401, path
            assert reply.json()["error"]["code"] == "unauthorized", path
        for wrong in f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer", "Bearer é":
            assert server.get("/metrics", {"Authorization": wrong}).status == 401
        assert server.get("/metrics", {"Authorization": f"bearer {TOKEN}"}).status == 200
        assert {server.get(path).status for path in ("/", "/healthz", "/openapi.json", "/static/main.js")} == {200}
        assert server.json("/openapi.json")["security"] == [{"token": []}]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9780", 200),
        ("[::1]:9780", 200),
        ("Top.Example.org.:443", 200),
        ("other.example.org", 421),
        ("localhost.example.org", 421),
        ("127.0.0.1.example.org", 421),
    ],
)
def test_it_answers_only_to_its_own_names(server, host, status):
    assert server.get("/api/v1/summary", {"Host": host}).status == status


def test_only_loopback_goes_without_a_token_and_only_it_checks_the_host():
    def rules(listen, **more):
        return Settings(address=ListenAddress.parse(listen), interval=1, **more).rules()

    for listen in "127.0.0.1:1", "localhost:1", "[::1]:1", "9780":
        assert rules(listen).hosts == []
    for listen in ":1", "0.0.0.0:1", "[::]:1", "head.example.org:1":
        with pytest.raises(ConfigError, match="needs a token"):
            rules(listen)
        assert rules(listen, no_token=True).hosts is None


def test_it_only_reads_and_limits_what_it_is_sent(server):
    assert server.get("/metrics", method="POST").json()["error"]["code"] == "read_only"
    assert server.get("/metrics", body=b"x").status == 413
    assert server.get("/metrics", {"X-Long": "x" * 40_000}).status == 431


def test_every_reply_has_the_policy(server):
    for path in "/", "/api/v1/jobs", "/absent":
        headers = server.get(path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in headers


def test_only_the_pages_own_files_are_served(server):
    assert server.get("/static/vendor/preact/LICENSE").status == 200
    assert server.get("/static/..%2fapp.py").status == server.get("/static/").status == 404


def test_the_prefix_is_optional_and_gains_its_slash(server):
    assert server.get("/tools/top/metrics").data == server.get("/metrics").data
    assert server.get("/tools/top").headers["Location"] == "top/"


def hide_names(snapshot, key):
    return serving.hide_names(snapshot, key, policy_for(snapshot), scheduler_words())


def with_names_everywhere():
    pods, users, _ = read(DEMO)
    jobs = [
        replace(job, labels={"owner": "planted"}, reason=Notice("Limit", "planted volume"), account="planted_grant")
        for job in users.snapshot.jobs
    ]
    user = jobs[0].user
    # scontrol gives a sentence in place of a code, and a Mesos framework can be named like a PBS job.
    jobs[0] = replace(jobs[0], reason=Notice(f"uid {user} is not in the group", ""))
    jobs[1] = replace(jobs[1], group="2026.planted", group_kind="framework")
    held_for = {"reason": Notice("drain", f"for {user}"), "restrictions": (Restriction(kind="r", key=f"{user}_1"),)}
    queue = Queue(name="a100", state="open", access=Access(users=("planted",)), notes=(Notice("limit", "u:planted"),))
    nodes = [replace(node, **held_for) for node in users.snapshot.nodes]
    return pods, changed(users, jobs=jobs, nodes=nodes, queues=[queue], warnings=[Notice("bad_job", "job planted")])


def test_hidden_names_reach_no_reader():
    reports = with_names_everywhere()
    jobs = [job for report in reports for job in report.snapshot.jobs]
    names = {"planted", *(name for job in jobs for name in (job.user, job.name, job.account))} - {None, "serve"}
    names |= {queue.name for queue in reports[0].snapshot.queues}
    with site(*reports, hidden_names=True, per_user=True) as server:
        row = server.json("/api/v1/jobs", state="pending")["rows"][0]
        waiting, node = row["id"], server.json("/api/v1/nodes", sort="-gpu")["rows"][0]
        queries = {"/api/v1/fit": "?gpu=1", "/page/fit": "?gpu=1", "/api/v1/why": f"?job={waiting}"}
        queries |= dict.fromkeys(("/api/v1/when", "/page/when"), f"?job={waiting}")
        queries["/page/job"] = f"?cluster={row['cluster']}&name={waiting}"
        queries["/page/node"] = f"?cluster={node['cluster']}&name={node['name']}"
        queries |= dict.fromkeys(("/api/v1/usually", "/page/weeks"), "?gpu=1")
        for path in WITH_DATA:
            reply = server.get(path + queries.get(path, ""))
            assert reply.status == 200 or reply.json()["error"]["code"] == "no_history", path
            assert [name for name in names if name in reply.data.decode()] == [], path
        assert server.json("/api/v1/jobs", user=jobs[-1].user)["total"] == 0


def test_an_error_and_an_address_are_hidden_from_readers_but_logged():
    report, logged = replace(read(DEMO)[0], source="ssh://planted@head"), []
    failed = replace(report, status="stale", error="planted may not list pods", error_code="forbidden")
    with site(report, hidden_names=True, say=logged.append) as server:
        server.show(failed, replace(failed, cluster="dead", status="down", snapshot=None), first_reads=("slow",))
        for path in "/api/v1/snapshot", "/api/v1/summary", "/api/v1/fit?gpu=1", "/page/overview":
            assert b"planted" not in server.get(path).data, path
        shown = server.reports()
    assert [shown[name]["error_code"] for name in (report.cluster, "slow")] == ["forbidden", "starting"]
    assert shown[report.cluster]["snapshot"]["jobs"]
    assert "dead is down: planted may not list pods" in logged


def test_a_report_that_cannot_be_hidden_is_not_shown(monkeypatch):
    monkeypatch.setattr(redaction, "hide_report", lambda *args: 1 / 0)
    with site(replace(read(DEMO)[0], source="ssh://planted@head"), hidden_names=True) as server:
        assert b"planted" not in server.get("/api/v1/snapshot").data
        assert [report["error_code"] for report in server.reports().values()] == ["internal"]


def test_hiding_names_keeps_every_figure_and_link():
    def figures(server):
        usage = server.json("/api/v1/usage", by="user")["rows"]
        return server.json("/api/v1/summary")["rows"], sorted(json.dumps(row | {"name": None}) for row in usage)

    with site(*read(DEMO)) as plain, site(*read(DEMO), hidden_names=True) as hidden:
        assert figures(hidden) == figures(plain)
    pods, users, _ = (report.snapshot for report in read(DEMO))
    hidden = hide_names(pods, b"key")
    on_devices = {job for node in hidden.nodes for device in node.devices or () for job in device.job_ids}
    assert set() < on_devices <= {job.id for job in hidden.jobs}
    assert hidden.jobs[0].id != hide_names(pods, b"another key").jobs[0].id
    assert [job.id for job in hide_names(users, b"key").jobs] == [job.id for job in users.jobs]
    task = replace(users.jobs[0], id="7[1].head", group="7[].head", group_kind="array")
    assert hide_names(replace(users, jobs=[task]), b"key").jobs[0].group == "7[].head"


def test_partitions_keep_their_names_and_their_rules_when_names_are_hidden():
    report = read(DEMO)[1]
    notes = Notice("min_nodes", "a job needs at least 2 nodes"), Notice("max_cpus_per_node", "at most 4 CPUs of a node")
    queues = [replace(queue, notes=notes, access=Access(accounts=("lab",))) for queue in report.snapshot.queues]
    limits = [
        Limit(scope="queue", owner=queue.name, per=per, resource=resource, bound=bound, kind=kind)
        for queue in queues
        for per, resource, bound, kind in (("job", "nodes", 2, "minimum"), ("node", "cpu", 4000, "maximum"))
    ]
    snapshot = hide_names(replace(report.snapshot, queues=queues, limits=limits, jobs=()), b"key")
    assert [queue.name for queue in snapshot.queues] == [queue.name for queue in queues]

    def verdict(cpu, nodes):
        request = replace(parse_request({"cpu": [cpu], "nodes": [nodes]}), account="lab")
        return fit([replace(report, snapshot=snapshot)], request).verdict

    assert verdict("4", "2") == "unknown"  # There is room, but the account cannot be matched.
    assert verdict("5", "2") == "no"
    assert verdict("4", "1") == "no"


def test_hidden_roles_still_nest_and_own_their_reservations():
    report = read(DEMO)[0]
    queues = [Queue(name=name, state="open") for name in ("*", "ann", "ann/batch")]
    queues[1] = replace(queues[1], notes=(Notice("limit_quota", "quota ann-limits: limits.cpu 1 of 4"),))
    node = replace(
        report.snapshot.nodes[0], queues=("ann",), restrictions=(Restriction(kind="reservation", key="ann"),)
    )
    hidden = hide_names(replace(report.snapshot, scheduler="mesos", queues=queues, nodes=[node], jobs=()), b"key")
    anybody, outer, inner = (queue.name for queue in hidden.queues)
    assert anybody == "*"
    assert inner.rpartition("/")[0] == outer
    assert outer[:5] == "role-"
    assert hidden.nodes[0].queues == (outer,)
    assert hidden.nodes[0].restrictions[0].key == outer
    assert hidden.queues[1].notes[0].message == "limit quota"
