import time

import pytest

from tests.support.http import Reply, http_server, tcp_server
from tests.support.kubernetes import LAB
from tests.support.programs import free_port
from tests.support.prometheus import prometheus

SITE = f"file:{LAB}?"
PAGE = b'DCGM_FI_DEV_GPU_UTIL{gpu="0",Hostname="n",site="a"} 7\n'


def test_a_real_prometheus(doctor, tmp_path):
    with (
        http_server(lambda request: Reply(PAGE, headers={"Content-Type": "text/plain; version=0.0.4"})) as exporter,
        prometheus(tmp_path, [exporter]) as server,
    ):
        server.wait_for("DCGM_FI_DEV_GPU_UTIL offset 2s")
        address = f"{SITE}prometheus={server.url}"
        assert doctor(address).said("prometheus") == "it has series for 1 device"
        assert "prometheus_selector" in doctor(f'{address}&prometheus_selector=site="b"').said("prometheus", "fix")
        assert "base URL" in doctor(f"{address}/api/v1").said("prometheus", "fix")


@pytest.mark.parametrize(
    ("options", "outcome", "status"),
    [
        ("prometheus=http://{dead}", "warning", 0),
        ("prometheus={dead}", "failed", 2),
        ("prometheus=http://{dead}&prometheus_selector=a", "failed", 2),
        ("prometheus=http://{dead}&prometheus_token_env=CLUSTERTOP_ABSENT", "failed", 2),
        ('prometheus_selector=a="b"', "warning", 0),
    ],
)
def test_an_outage_warns_and_a_wrong_option_fails(doctor, options, outcome, status):
    checked = doctor(SITE + options.format(dead=f"127.0.0.1:{free_port()}"), status=status)
    assert checked.document["status"] == "ok"
    assert checked.outcomes["prometheus"] == outcome


def test_a_silent_prometheus_ends_with_the_time_out(doctor):
    with tcp_server(lambda link: time.sleep(60)) as host:
        checked = doctor(f"{SITE}prometheus=http://{host}", "--timeout", 0.5, status=None)
    assert checked.said("prometheus", "code") == "timeout"


@pytest.mark.parametrize("options", ["http://me:hunter2@{host}", "http://{host}&prometheus_token_env=TOKEN"])
def test_a_quoted_credential_is_not_shown(doctor, monkeypatch, options):
    monkeypatch.setenv("TOKEN", "hunter2")
    with http_server(lambda request: Reply({"status": "error", "error": "not hunter2"}, 401)) as host:
        checked = doctor(f"{SITE}prometheus={options.format(host=host)}")
    assert "(not ***)" in checked.said("prometheus")
    assert "hunter2" not in str(checked.document)


def test_a_cluster_that_is_not_chosen_is_not_asked(doctors):
    asked = []
    with http_server(lambda request: asked.append(request) or Reply()) as host:
        found = doctors("--from", f"a={SITE}prometheus=http://{host}", "--from", f"b={LAB}", "--cluster", "b")
    assert list(found) == ["b"]
    assert asked == []
