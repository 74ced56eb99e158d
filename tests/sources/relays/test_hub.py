"""Reading a fleet through another clustertop's server."""

import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from clustertop import collect
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.duplicates import repeats
from clustertop.fleet.monitor import Monitor
from clustertop.model import FORMAT, SnapshotFile
from clustertop.model.hops import MAX_HOPS
from clustertop.sources.base import Attempt
from clustertop.sources.identity import digest
from clustertop.transport.deadline import Deadline
from tests.support.certificates import Authority
from tests.support.http import Reply, http_server, tcp_server
from tests.support.programs import free_port, wait_for
from tests.support.serve import DEMO, LAB, TOKEN, down, program, read, stale


def document(*reports):
    return msgspec.json.encode(SnapshotFile(FORMAT, reports))


def test_the_command_line_reads_a_real_server_over_tls_with_a_token(cli, tmp_path):
    authority, token, dead = Authority(tmp_path), tmp_path / "token", tmp_path / "dead.json"
    pair = authority.issue("site")
    token.write_text(TOKEN)
    dead.write_text("{")
    flags = "--token-file", token, "--tls-cert", pair.certificate, "--tls-key", pair.key, "--prefix", "/top"
    sources = "--from", DEMO, "--from", LAB, "--from", dead
    with program(tmp_path, *sources, *flags, ca_certs=str(authority.certificate)) as server:
        server.headers = {"Authorization": f"Bearer {TOKEN}"}
        server.wait_for_reads()
        trusted = f"clustertop+{server.url}?ca_file={authority.certificate}"
        hub = f"{trusted}&token_file={token}"
        for command in ["nodes", "-d"], ["jobs"], []:
            assert cli.json(*command, "--from", hub, status=3) == cli.json(*command, *sources, status=3)

        mine = cli.rows("jobs", "--mine", "--from", f"{hub}&user=user03", status=3)
        assert {row["user"] for row in mine} == {"user03"}
        assert cli.rows("jobs", "--all", "--from", hub, status=3) == cli.rows("jobs", "--all", *sources, status=3)

        (refused,), (untrusted,) = collect(trusted), collect(f"clustertop+{server.url}")
        assert refused.error_code == "unauthorized"
        assert untrusted.error_code == "tls"
        assert "token_file" in refused.error

        capture = tmp_path / "capture.json"
        cli("capture", "-o", capture, "--from", hub, status=None)
        assert TOKEN.encode() not in capture.read_bytes()
        assert cli.rows("jobs", "--from", capture, status=3) == cli.rows("jobs", *sources, status=3)


def test_each_cluster_keeps_its_own_status_and_age():
    first, second, third = read(DEMO)
    sent = first, stale(second), down(third)
    with http_server(lambda request: Reply(document(*sent), headers={"Clustertop-Hub": "abc"})) as host:
        got = collect(f"clustertop+http://{host}")
    assert [report.via for report in got] == [(f"{host}#abc",)] * 3
    assert [replace(report, via=(), snapshot=None) for report in got] == [
        replace(report, snapshot=None) for report in sent
    ]
    assert got[1].snapshot.observed_at == second.snapshot.observed_at


def test_an_older_hub_is_read_without_finished_jobs(cli):
    body = document(*read(LAB))
    with http_server(lambda request: Reply(b"{}", status=400) if request.query else Reply(body)) as host:
        assert "keeps no finished jobs" in cli("jobs", "--all", "--from", f"clustertop+http://{host}").stderr


@pytest.mark.parametrize("flags", [(), ("--hide-names",)])
def test_finished_jobs_are_served_only_when_asked_for_and_never_with_hidden_names(tmp_path, flags):
    with program(tmp_path, "--from", LAB, *flags) as server:
        server.wait_for_reads()
        usual, asked = (server.json("/api/v1/snapshot", **query) for query in ({}, {"finished": "true"}))
    assert b'"finished"' not in msgspec.json.encode(usual)
    assert (b'"finished"' in msgspec.json.encode(asked)) is not bool(flags)
    assert (b"finished_unavailable" in msgspec.json.encode(asked)) is bool(flags)
    assert asked["reports"][0]["snapshot"]["viewer"] is None


@pytest.mark.parametrize("flags", [(), ("--finished-jobs",)])
def test_a_hub_of_hubs_passes_on_finished_jobs_only_when_told_to(tmp_path, cli, flags):
    with program(tmp_path, "--from", LAB) as site:
        site.wait_for_reads()
        with program(tmp_path, "--from", f"clustertop+{site.url}", *flags) as hub:
            hub.wait_for_reads()
            shown = cli("jobs", "--all", "-o", "csv", "--from", f"clustertop+{hub.url}")
    assert (",finished," in shown.stdout) is bool(flags)
    assert ("keeps no finished jobs" in shown.stderr) is not bool(flags)


def test_an_unchanged_fleet_is_not_sent_again():
    known = []

    def answer(request):
        known.append(request.headers.get("If-None-Match"))
        return Reply(status=304) if known[-1] else Reply(document(*read(DEMO)), headers={"ETag": 'W/"1"'})

    with http_server(answer) as host:
        source, attempt = Resolver(Config()).given(f"clustertop+http://{host}").source, Attempt(Deadline(60))
        once, again = ([cluster.read(attempt) for cluster in source.clusters(attempt)] for _ in range(2))
    assert known == [None, 'W/"1"']
    assert once == again != []


def test_a_report_that_was_here_before_or_came_too_far_is_dropped():
    first, second, third = read(DEMO)
    sent = replace(first, via=("here#own",)), replace(second, via=("far#1",) * MAX_HOPS), third
    with http_server(lambda request: Reply(document(*sent))) as host:
        monitor = Monitor([Resolver(Config()).given(f"clustertop+http://{host}")])
        monitor.read_as_hub("own")
        with monitor:
            assert [report.cluster for report in monitor.read_once().reports] == [third.cluster]


def test_a_cluster_that_comes_by_two_routes_counts_once():
    own = read(DEMO)[0]
    round_about = replace(own, cluster="b/lab", via=("a#1", "b#2"))
    direct, namesake = replace(own, cluster="a/lab", via=("a#1",)), replace(own, cluster="c/lab", via=("c#3",))
    other_region = replace(round_about, cluster="b/eu/lab", source="k8s:eu/lab")
    arrivals = [("own", own), ("b", round_about), ("a", direct), ("c", namesake), ("b", other_region), ("new", None)]
    assert repeats([*arrivals, ("a under another name", direct)]) == {1, 6}


def test_hubs_that_all_read_each_other_neither_grow_nor_keep_a_dead_site_fresh(tmp_path):
    ports, snapshot = {name: free_port() for name in "abc"}, read(DEMO)[2]
    with ExitStack() as stack:
        hubs = {}
        for name, port in ports.items():
            (own := tmp_path / f"{name}.json").write_bytes(document(replace(snapshot, cluster=f"site-{name}")))
            peers = [f"--from=hub-{peer}=clustertop+http://127.0.0.1:{ports[peer]}" for peer in ports if peer != name]
            hubs[name] = stack.enter_context(program(tmp_path, "--from", own, *peers, "--interval", "0.3", port=port))

        def seen(name):
            return sorted((cluster, report["status"]) for cluster, report in hubs[name].reports().items())

        def settles_on(names, statuses):
            expected = [(f"site-{name}", status) for name, status in zip("abc", statuses, strict=True)]
            wait_for(str(expected), lambda: all(seen(name) == expected for name in names), 120)

        settles_on("abc", ["ok", "ok", "ok"])
        hubs["c"].process.terminate()
        settles_on("ab", ["ok", "ok", "stale"])


@pytest.mark.skipif(not Path("/proc/self/ns/net").exists(), reason="the id outlasts a restart only on Linux")
def test_a_restarted_hub_knows_its_own_clusters_when_they_come_back(tmp_path):
    first, second, _ = read(DEMO)
    (own := tmp_path / "own.json").write_bytes(document(first))
    port = free_port()
    with program(tmp_path, "--from", own, port=port) as before:
        before.wait_for_reads()
        (held_by_peer,) = collect(f"clustertop+{before.url}")
    with (
        http_server(lambda request: Reply(document(second, held_by_peer), headers={"Clustertop-Hub": "peer"})) as peer,
        program(tmp_path, "--from", own, "--from", f"clustertop+http://{peer}", port=port) as after,
        program(tmp_path, "--from", own) as neighbour,
    ):
        after.wait_for_reads()
        assert list(after.reports()) == [first.cluster, second.cluster]
        assert len({hub.get("/healthz").headers["Clustertop-Hub"] for hub in (after, neighbour)}) == 2


def test_a_hub_on_a_new_port_counts_its_own_cluster_once_when_it_comes_back(tmp_path):
    live = replace(read(DEMO)[0], fingerprints=(digest("one"),))
    with http_server(lambda request: Reply(document(live), headers={"Clustertop-Hub": "site"})) as site:
        own = f"clustertop+http://{site}"
        # The site has restarted as well, so that no id in this report is known any more.
        held_by_peer = replace(stale(live), via=("site#before", "hub#before"))
        with (
            http_server(lambda request: Reply(document(held_by_peer), headers={"Clustertop-Hub": "peer"})) as peer,
            program(tmp_path, "--from", f"clustertop+http://{peer}", "--from", own) as hub,
        ):
            hub.wait_for_reads()
            (report,) = collect(f"clustertop+{hub.url}")
    assert report.status == "ok"
    assert report.via[0] == f"{site}#site"


def test_a_hub_that_hides_names_still_tells_which_cluster_it_has(tmp_path):
    with http_server(lambda request: Reply(document(replace(read(DEMO)[0], fingerprints=(digest("one"),))))) as site:
        own = f"clustertop+http://{site}"
        with program(tmp_path, "--from", own, "--hide-names") as hub:
            hub.wait_for_reads()
            (relayed,) = collect(f"clustertop+{hub.url}")
    assert relayed.fingerprints == (digest("one"),)


def test_no_job_is_mine_where_names_are_hidden(tmp_path):
    with program(tmp_path, "--from", DEMO, "--hide-names") as server:
        server.wait_for_reads()
        reports = collect(f"clustertop+{server.url}?user=user01&namespace=vision")
    assert [report.snapshot.viewer for report in reports] == [None] * 3


def drip(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
    while True:
        connection.sendall(b" ")
        time.sleep(0.05)


def replying(*args, **options):
    return lambda: http_server(lambda request: Reply(*args, **options))


@pytest.mark.parametrize(
    ("server", "code"),
    [
        (lambda: tcp_server(lambda connection: time.sleep(5)), "timeout"),
        (lambda: tcp_server(drip), "timeout"),
        (replying(b'{"format": 1, "rep', headers={"Content-Length": "999"}), "bad_reply"),
        (replying(b"{", headers={"Content-Length": str(2**40)}), "too_large"),
        (replying(b"<html>Log in</html>"), "bad_reply"),
        (replying({"nodes": []}), "bad_reply"),
        (replying({"format": 99, "reports": []}), "unreadable"),
        (replying({"format": 1, "reports": []}), "not_found"),
        (replying(status=302, headers={"Location": "/login"}), "refused"),
        (replying(status=304), "refused"),
        (replying(status=401), "unauthorized"),
        (replying(status=421), "refused"),
    ],
)
def test_a_faulty_hub_is_down_with_one_sentence(server, code):
    with server() as host:
        (report,) = collect(f"clustertop+http://:{TOKEN}@{host}", timeout=0.5 if code == "timeout" else 60)
    assert report.cluster == host
    assert report.status == "down"
    assert report.error_code == code
    assert "; " in report.error
    assert TOKEN not in repr(report)


def test_a_hub_that_is_not_there_is_down():
    (report,) = collect(f"clustertop+http://127.0.0.1:{free_port()}")
    assert report.status == "down"
    assert report.error_code == "unreachable"


@pytest.mark.parametrize("address", ["clustertop+http:", "clustertop+http://localhost?tokenfile=x"])
def test_a_wrong_address_is_refused_before_any_request(cli, address):
    assert cli("--from", address, status=2).stderr.count("\n") == 1


def test_a_command_counts_a_hub_once_but_keeps_two_saved_moments_of_it(tmp_path):
    with http_server(lambda request: Reply(document(*read(DEMO)), headers={"Clustertop-Hub": "abc"})) as host:
        reports = collect(f"a=clustertop+http://{host}", f"b=clustertop+http://{host}")
    assert [report.cluster for report in reports] == ["demo-train", "demo-hpc", "demo-lab"]
    for day in "monday", "tuesday":
        (tmp_path / day).write_bytes(document(*reports))
    assert len(collect(tmp_path / "monday", tmp_path / "tuesday")) == 6
