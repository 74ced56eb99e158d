"""Stand-ins for scontrol and slurmrestd, for what the real ones will not do on request."""

import json
import os
import time
from contextlib import suppress

import pytest

from clustertop import ConfigError, collect
from clustertop.sources.slurm.client import opening
from clustertop.sources.slurm.client.rest import VERSIONS
from tests.support.certificates import Authority
from tests.support.http import Reply, http_server, tcp_server
from tests.support.ledgers import codes, read_one
from tests.support.programs import free_port, write_program
from tests.support.slurm_output import DATA, job
from tests.support.sshd import sshd

RECORDED = DATA / "24.11"


def recorded_api(version, seen=None):
    def answer(request):
        if seen is not None:
            seen.append(request)
        folder, _, what = request.path.rpartition("/")
        if not folder.endswith(f"/slurm/{version}") or what in ("reservations", "licenses"):
            return Reply(b"Unable find requested URL.", 404)
        return Reply((RECORDED / f"rest-{what}.json").read_bytes())

    return answer


@pytest.mark.parametrize("version", VERSIONS)
def test_it_finds_the_api_version_once(version):
    seen = []
    with http_server(recorded_api(version, seen)) as server:
        assert read_one(f"slurm+http://{server}/behind/a/proxy").status == "ok"
    assert [request.path.split("/")[-2] for request in seen[VERSIONS.index(version) :]] == [version] * 5


def test_the_token_is_sent_and_never_shown(cli, tmp_path):
    (tmp_path / "token").write_text("SLURM_JWT=hunter2\n")
    seen = []

    def echo(request):
        seen.append((request.headers["X-SLURM-USER-TOKEN"], request.headers["X-SLURM-USER-NAME"]))
        return Reply({"errors": [{"error": "bad token hunter2"}]}, 500)

    with http_server(echo) as server:
        done = cli("snapshot", "--from", f"slurm+http://u1@{server}?token_file={tmp_path}/token", status=3)
    assert seen == [("hunter2", "u1")]
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize(("query", "sent"), [("", None), ("?token_env=SLURM_JWT", "hunter2")])
def test_slurm_jwt_goes_only_to_a_host_that_it_is_named_for(monkeypatch, query, sent):
    monkeypatch.setenv("SLURM_JWT", "hunter2")
    seen = []
    with http_server(recorded_api(VERSIONS[0], seen)) as server:
        read_one(f"slurm+http://{server}{query}")
    assert {request.headers.get("X-SLURM-USER-TOKEN") for request in seen} == {sent}


def test_https_trusts_only_the_authority_that_is_named(tmp_path):
    authority, seen = Authority(tmp_path), []
    with http_server(recorded_api(VERSIONS[0], seen), authority.server_context()) as server:
        assert read_one(f"slurm+https://u1:hunter2@{server}").error_code == "tls"
        assert seen == []
        assert read_one(f"slurm+https://u1:hunter2@{server}?ca_file={authority.certificate}").status == "ok"
    assert seen[0].headers["X-SLURM-USER-TOKEN"] == "hunter2"


@pytest.mark.parametrize("in_one_file", [False, True])
def test_https_shows_a_client_certificate(tmp_path, in_one_file):
    authority = Authority(tmp_path)
    mine = authority.issue("u1")
    (both := tmp_path / "both.pem").write_bytes(mine.certificate.read_bytes() + mine.key.read_bytes())
    options = f"cert_file={both}" if in_one_file else f"cert_file={mine.certificate}&key_file={mine.key}"
    with http_server(recorded_api(VERSIONS[0]), authority.server_context(ask_for_client_certificate=True)) as server:
        address = f"slurm+https://{server}?ca_file={authority.certificate}"
        assert read_one(address).status == "down"
        assert read_one(f"{address}&{options}").status == "ok"
        wrong = read_one(f"{address}&cert_file={mine.certificate}&key_file={authority.issue('u2').key}")
    assert wrong.error_code == "config"
    assert "key" in wrong.error


def test_a_token_file_with_more_lines_is_never_shown(cli, tmp_path):
    (tmp_path / "token").write_text("hunter2\nhunter3\n")
    with http_server(recorded_api(VERSIONS[0])) as server:
        done = cli("snapshot", "--from", f"slurm+http://{server}?token_file={tmp_path}/token", status=3)
    assert "hunter" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(b"<html>Log in</html>"), "web page"),
        (Reply({}), "lists no nodes"),
        (Reply([]), "expected form"),
        (Reply(b'{"nodes": [', headers={"Content-Length": "999"}), "broke off"),
        (Reply(b"", headers={"Content-Length": str(2**40)}), "over the limit"),
        (Reply(b"", 302, {"Location": "/login"}), "log in"),
        (Reply(b"Authentication failure", 401), "needs a token"),
        (Reply(b"", 404), "v0.0.37 to v0.0.45"),
        (Reply({"nodes": [], "errors": [{"error": "Zero Bytes were transmitted"}]}), "Zero Bytes"),
    ],
)
def test_a_bad_reply_is_down(reply, said):
    with http_server(lambda request: reply) as server:
        report = read_one(f"slurm+http://{server}")
    assert report.status == "down"
    assert said in report.error


def test_a_refused_connection_is_down():
    assert read_one(f"slurm+http://127.0.0.1:{free_port()}").error_code == "unreachable"


@pytest.mark.parametrize("drip", [b"", b" "])
def test_a_silent_or_dripping_server_times_out(drip):
    def talk(connection):
        with suppress(OSError):
            connection.sendall(drip and b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(100):
                connection.sendall(drip)
                time.sleep(0.05)

    with tcp_server(talk) as server:
        assert read_one(f"slurm+http://{server}", timeout=0.3).error_code == "timeout"


@pytest.mark.parametrize(("refused", "code"), [("jobs", "jobs_missing"), ("nodes", "nodes_missing")])
def test_one_forbidden_list_leaves_the_other(refused, code):
    api, denied = recorded_api(VERSIONS[0]), Reply({"errors": [{"error": "Access/permission denied"}]}, 500)
    with http_server(lambda request: denied if request.path.endswith(refused) else api(request)) as server:
        report = read_one(f"slurm+http://{server}")
    assert report.status == "partial"
    assert codes(report.snapshot) == {code}
    assert getattr(report.snapshot, refused) is None


def test_partition_limits_in_the_nested_shape(saved):
    reply = json.loads((RECORDED / "rest-partitions.json").read_text())
    first = reply["partitions"][0]
    first["maximums"] |= {"nodes": {"set": True, "number": 2}, "cpus_per_node": {"set": True, "number": 8}}
    first |= {"accounts": {"deny": "a,b"}, "groups": {"allowed": "lab"}, "partition": {"state": ["DRAIN"]}}
    queue = saved(json.dumps(reply)).queues[0]
    assert queue.state == "closed"
    assert queue.max_nodes == 2
    assert queue.job_limits == {"cpu": 16_000}
    assert queue.access.groups == ("lab",)
    assert queue.access.denied_accounts == ("a", "b")


@pytest.fixture
def scontrol(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return lambda script: write_program(tmp_path / "bin/scontrol", script)


def test_the_jobs_of_sibling_clusters_are_left_out(scontrol, tmp_path):
    (tmp_path / "own").write_text(job(1))
    (tmp_path / "siblings").write_text(job(2))
    scontrol(f"""
        case "$*" in
            *nodes) cat {RECORDED}/scontrol-nodes-d.txt;;
            *--local*jobs) cat {tmp_path}/own;;
            *jobs) cat {tmp_path}/own {tmp_path}/siblings;;
            *) cat {RECORDED}/scontrol-partitions-o.txt;;
        esac""")
    assert [found.id for found in read_one("slurm:").snapshot.jobs] == ["1"]


@pytest.mark.parametrize(("ending", "ids"), [("true", ["1", "2", "3"]), ("exit 1", None), ("kill -9 $$", None)])
def test_jobs_that_were_read_as_they_arrived_count_only_if_scontrol_succeeds(scontrol, tmp_path, ending, ids):
    (tmp_path / "jobs").write_text("".join(job(number, SubmitTime="1767600000SEAL") for number in (1, 2, 3)))
    scontrol(f"""
        case "$*" in
            *nodes) cat {RECORDED}/scontrol-nodes-d.txt;;
            *jobs) sed "s/SEAL/${{SLURM_TIME_FORMAT#%s}}/" {tmp_path}/jobs; {ending};;
            *) cat {RECORDED}/scontrol-partitions-o.txt;;
        esac""")
    jobs = read_one("slurm:").snapshot.jobs
    assert (jobs and [found.id for found in jobs]) == ids


def test_three_runs_in_a_clean_environment(scontrol, tmp_path, monkeypatch):
    for name in "SCONTROL_FEDERATION", "SQUEUE_USERS", "SLURM_CLUSTERS", "SLURM_BITSTR_LEN":
        monkeypatch.setenv(name, "9")
    scontrol(f"""
        echo "[$SCONTROL_FEDERATION$SQUEUE_USERS$SLURM_CLUSTERS] $SLURM_BITSTR_LEN" >> {tmp_path}/runs
        case "$*" in
            *nodes) cat {RECORDED}/scontrol-nodes-d.txt;;
            *jobs) cat {RECORDED}/scontrol-jobs-d.txt;;
            *) printf 'scontrol: '; cat {RECORDED}/scontrol-partitions-o.txt
               printf 'scontrol: Configuration data as of 1\\nPrivateData = none\\n';;
        esac""")
    report = read_one("slurm:")
    assert report.status == "ok"
    assert len(report.snapshot.jobs) == 19
    assert len(report.snapshot.queues) == 4
    assert (tmp_path / "runs").read_text() == "[] 0\n" * 3


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("echo 'slurm_load_node error: Unable to contact slurm controller' >&2; exit 1", "unreachable"),
        ("echo 'scontrol: error: Munge encode failed' >&2; exit 1", "unauthorized"),
        (f"head -c 2000 {RECORDED}/scontrol-nodes-d.txt; exit 137", "command_failed"),
        ("true", "bad_reply"),
        ("exec sleep 30", "timeout"),
    ],
)
def test_a_failing_scontrol_is_down(scontrol, script, code):
    scontrol(script)
    report = read_one("slurm:", timeout=0.3 if code == "timeout" else 60)
    assert report.status == "down"
    assert report.error_code == code


@pytest.mark.parametrize(("failing", "status"), [("nodes", "down"), ("jobs", "partial")])
def test_what_a_failed_scontrol_printed_goes_only_to_stderr(scontrol, cli, failing, status):
    scontrol(f'case "$*" in *{failing}) echo PLANTED >&2; exit 1;; *) cat {RECORDED}/scontrol-nodes-d.txt;; esac')
    done = cli("snapshot", "--from", "slurm:", status=None)
    assert json.loads(done.stdout)["reports"][0]["status"] == status
    assert "PLANTED" not in done.stdout
    assert "PLANTED" in done.stderr


@pytest.mark.parametrize(
    ("said", "code", "runs"),
    [("Unable to contact slurm controller", "unreachable", 1), ("Access/permission denied", "forbidden", 3)],
)
def test_over_ssh_a_dead_controller_is_waited_for_once(scontrol, tmp_path, said, code, runs):
    program = scontrol(f"echo ran >> {tmp_path}/runs; echo 'slurm_load_node error: {said}' >&2; exit 1")
    with sshd(tmp_path / "sshd") as server:
        server.set_path(program.parent)
        assert read_one(server.address("slurm+ssh")).error_code == code
    assert (tmp_path / "runs").read_text() == "ran\n" * runs


def test_discovery(scontrol, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert opening.discover() == []
    program = scontrol("exit 1")
    assert [found.address for found in opening.discover()] == ["slurm:"]
    monkeypatch.setattr(opening, "_PACKAGED", program.resolve())
    monkeypatch.setattr(opening, "_CONFIG_FILES", ())
    assert opening.discover() == []
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    assert opening.discover()


@pytest.mark.parametrize(
    "address", ["slurm://head", "slurm:name", "slurm+http:", "slurm+unix://rest.sock", "slurm:?x=1"]
)
def test_wrong_addresses(scontrol, address):
    scontrol("exit 1")
    with pytest.raises(ConfigError):
        collect(address)
