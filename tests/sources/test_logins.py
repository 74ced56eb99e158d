"""A place says how the user's own tools reach its cluster, and nobody else is told."""

import pytest
from msgspec import json
from msgspec.structs import replace

import clustertop
from clustertop.model.login import Login
from clustertop.model.report import FORMAT, SnapshotFile
from clustertop.server.redaction import Redactor
from clustertop.sources.address import Address
from clustertop.sources.logins import login_for
from tests.support.fit_clusters import cluster, fit, node

LOGIN = Login(ssh_host="zebra", ssh_argv=("ssh", "zebra"))
REPORT = replace(cluster(node("n"), scheduler="slurm"), login=LOGIN)


@pytest.mark.parametrize("scheme", ["slurm+ssh", "pbs+ssh"])
def test_an_ssh_address_gives_the_command_that_logs_in(scheme):
    login = login_for(Address.parse(f"{scheme}://me@login:2222?ssh_config_file=/etc/own"), None)
    assert login == Login(ssh_host="login", ssh_argv=("ssh", "-F", "/etc/own", "-l", "me", "-p", "2222", "login"))


def test_a_place_has_its_cluster_s_login():
    assert fit(REPORT, cpu="1", mem="1G").places[0].submit.ssh_host == "zebra"


@pytest.mark.parametrize("hides_names", [False, True])
def test_a_server_keeps_its_own_login_to_itself(hides_names):
    assert Redactor(hides_names).report(REPORT).login is None


def test_a_file_cannot_say_which_command_to_run(tmp_path):
    (path := tmp_path / "saved.json").write_bytes(json.encode(SnapshotFile(FORMAT, (REPORT,))))
    assert clustertop.collect(str(path))[0].login is None
