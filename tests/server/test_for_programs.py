"""A job file by POST, `fields=` and `format=text`."""

import socket

import pytest

from clustertop.server.api import api_endpoints
from clustertop.server.guard import Rules
from clustertop.sources.job_files import MAX_SENT_BYTES
from tests.support.serve import DEMO, LAB, TOKEN, down, read, site

SCRIPT = b"#!/bin/bash\n#SBATCH --gres=gpu:1 --mem=8G --time=0:10:00\npython train.py\n"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def server():
    with site(*read(DEMO, LAB), down(*read(LAB))) as running:
        yield running


def post(server, path="/api/v1/fit", body=SCRIPT, headers=None):
    return server.get(path, headers, method="POST", body=body)


def test_a_posted_file_is_read_as_the_command_reads_it(server, cli, tmp_path):
    (tmp_path / "job.sh").write_bytes(SCRIPT)
    expected = cli.json("fit", "-f", tmp_path / "job.sh", "--mem", "4G", "--from", DEMO)
    answer = post(server, "/api/v1/fit?mem=4G&cluster=demo-*", headers=FORM).json()
    assert answer["request"] == expected["request"]
    assert answer["verdict"] == expected["verdict"]
    assert post(server, "/api/v1/when").json()["request"]["time_limit_seconds"] == 600


def test_different_files_never_share_an_answer(server):
    first = post(server)
    second = post(server, body=SCRIPT.replace(b"0:10", b"0:20"), headers={"If-None-Match": first.headers["ETag"]})
    assert second.json()["request"]["time_limit_seconds"] == 1200


@pytest.mark.parametrize("body", [SCRIPT.replace(b"\n", b"\r\n"), SCRIPT.decode().encode("utf-16")])
def test_a_file_from_windows_is_the_same(server, body):
    assert post(server, body=body).json()["request"] == post(server).json()["request"]


def test_a_path_in_the_body_is_not_opened(server, tmp_path):
    (tmp_path / "job.sh").write_bytes(SCRIPT)
    assert post(server, body=str(tmp_path / "job.sh")).status == 400


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", {}, 400),
        (b"\0\xff" * 100, {}, 400),
        (b"#SBATCH --mem=8G#SBATCH --gres=gpu:8", FORM, 400),
        (SCRIPT, {"Content-Type": "multipart/form-data; boundary=x"}, 415),
        (SCRIPT, {"Origin": "https://other.example"}, 403),
        (SCRIPT, {"Origin": "null"}, 403),
        (SCRIPT, {"Sec-Fetch-Site": "same-site"}, 403),
        (SCRIPT, {"Sec-Fetch-Site": "same-origin"}, 200),
        (SCRIPT, {"Host": "other.example"}, 421),
    ],
)
def test_what_may_be_posted(server, body, headers, status):
    assert post(server, body=body, headers=headers).status == status


def test_only_routes_that_take_a_file_take_a_post(server):
    assert post(server, "/api/v1/why?job=1").status == 405


def test_a_post_needs_the_token():
    with site(*read(DEMO), rules=Rules(TOKEN)) as guarded:
        assert post(guarded).status == 401
        assert post(guarded, headers={"Authorization": f"Bearer {TOKEN}"}).status == 200


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (b"Content-Length: %d\r\n\r\n" % (MAX_SENT_BYTES + 1), b"413"),
        (b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % (MAX_SENT_BYTES + 1) + b"#" * (MAX_SENT_BYTES + 1), b"413"),
        (b"Content-Length: 1000\r\n\r\n" + SCRIPT, b"408"),
    ],
    ids=["announced", "chunked", "unfinished"],
)
def test_a_body_has_a_limit_and_a_deadline(server, monkeypatch, rest, status):
    if status == b"408":
        monkeypatch.setattr("clustertop.server.posted.REQUEST_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(b"POST /api/v1/fit HTTP/1.1\r\nHost: localhost\r\n" + rest)
        assert connection.recv(100).split()[1] == status


def test_fields_of_a_table_keep_the_status_and_the_paging(server):
    whole = server.json("/api/v1/nodes")
    rows = [{"name": row["name"], "gpu_free": row["gpu_free"]} for row in whole["rows"]]
    assert server.json("/api/v1/nodes", fields="name,gpu_free") == whole | {"rows": rows}


def test_fields_of_an_answer_keep_the_status(server):
    whole = server.json("/api/v1/fit", gpu="1")
    assert server.json("/api/v1/fit", gpu="1", fields="verdict,places.nodes,clusters.cluster") == {
        "verdict": "yes",
        "places": [{"nodes": place["nodes"]} for place in whole["places"]],
        "clusters": whole["clusters"],
    }


@pytest.mark.parametrize("query", ["name=absent&fields=nam", "fields=name.x", "fields=name&format=text", "format=xml"])
def test_wrong_fields_and_formats_are_refused(server, query):
    assert server.get(f"/api/v1/nodes?{query}").status == 400


@pytest.mark.parametrize("route", ["fit?gpu=1", "why?job=1", "when?gpu=1", "jobs?name=absent", "idle?", "summary?"])
def test_text_names_a_dead_cluster(server, route):
    reply = server.get(f"/api/v1/{route}&format=text")
    assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert "error: dead is down: it did not answer" in reply.data.decode()


def test_text_says_when_it_has_only_some_rows(server):
    text = server.get("/api/v1/nodes?format=text&limit=2").data.decode()
    assert f"This shows 2 of {server.json('/api/v1/nodes')['total']} rows" in text


def test_openapi_describes_each_post(server):
    paths = server.json("/openapi.json")["paths"]
    posted = [path for path in paths if "post" in paths[path]]
    assert posted == [endpoint.path for endpoint in api_endpoints() if post(server, endpoint.path).status != 405] != []


@pytest.mark.parametrize("route", ["jobs?", "usage?", "queues?", "limits?all=true", "fit?gpu=8", "when?gpu=8"])
def test_text_hides_what_json_hides(route):
    (report,) = [report for report in read(DEMO) if report.cluster == "demo-hpc"]
    users = {job.user for job in report.snapshot.jobs}
    with site(report, hidden_names=True) as hiding:
        reply = hiding.get(f"/api/v1/{route}&format=text")
    assert reply.status == 200
    assert [user for user in users if user in reply.data.decode()] == []
