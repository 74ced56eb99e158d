"""`local+ssh://` with several hosts, which are all aliases of one real sshd."""

import pytest

from clustertop import collect
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.sources.relays.files import capture
from tests.support.machines import figures, read, warned
from tests.support.nvidia import Card, install, process
from tests.support.programs import free_port, write_program
from tests.support.sshd import sshd

A100 = "gpu/a100-sxm4-80gb"


@pytest.fixture(autouse=True)
def cards(tools):
    install(tools, Card(process(4_200_000)), Card())


@pytest.fixture(autouse=True)
def separate_machines(tools):
    """Each login is told of namespaces of its own, so that the aliases pass for containers on one kernel."""
    write_program(tools / "readlink", 'echo "$SSH_CLIENT"')


def test_a_list_of_hosts_is_one_cluster_read_with_one_connection_each(server):
    before = server.logins
    (report,) = collect(server.address("local+ssh", "g1,g2,g1"))
    assert report.cluster == "g1+1"
    assert report.status == "ok"
    assert server.logins - before == 2
    assert figures(report.snapshot.totals) == {A100: (4, 2, 0, 2)}
    assert [job.id for job in report.snapshot.jobs] == ["g1/4200000", "g2/4200000"]
    assert report.snapshot.nodes[1].check_command == f"ssh -F {server.config} g2 nvidia-smi"


def test_a_host_that_fails_is_a_down_node(server, cli):
    address = server.address("local+ssh", f"g1:{free_port()},g1:{server.port}")
    snapshot = read(address)
    dead, alive = snapshot.nodes
    assert dead.state == "down"
    assert dead.reason.code == "unreachable"
    assert dead.resources == {}
    assert dead.devices is None
    assert alive.name == f"g1:{server.port}"
    assert alive.state == "ready"
    assert figures(snapshot.totals) == {A100: (2, 1, 0, 1)}
    assert snapshot.partial
    assert "Connection refused" in warned(snapshot)
    assert [row["gpu_total"] for row in cli.rows("nodes", "--from", address, "--state", "down")] == [None]


def test_what_ssh_printed_for_a_down_host_reaches_stderr(server, tools, cli):
    server.configure("Host g2", f"ProxyCommand {tools}/proxy")
    write_program(tools / "proxy", "echo 'ssh: connect to host MARKER port 22: Connection refused' >&2")
    result = cli("nodes", "--from", server.address("local+ssh", "g1,g2"))
    assert "MARKER" in result.stderr
    assert "MARKER" not in result.stdout


def test_a_silent_host_does_not_cost_the_others(server):
    server.configure("Host mute", "ProxyCommand sleep 600")
    snapshot = read(server.address("local+ssh", "mute,g1"), timeout=8)
    assert [node.state for node in snapshot.nodes] == ["down", "ready"]
    assert snapshot.nodes[0].reason.code == "timeout"


def test_the_cluster_is_down_when_all_its_hosts_are(server):
    server.configure(f"Port {free_port()}")
    (report,) = collect(server.address("local+ssh", "g1,g2"))
    assert report.status == "down"
    assert report.error_code == "unreachable"
    assert report.error.startswith("none of the 2 hosts could be read: ssh to g1 failed")


def test_hosts_wait_their_turn(server, monkeypatch):
    monkeypatch.setattr("clustertop.sources.local.client.source.MAX_CONNECTIONS", 1)
    assert [node.state for node in read(server.address("local+ssh", "g1,g2,g3")).nodes] == ["ready"] * 3


def test_healthy_hosts_behind_a_crowded_jump_host_are_all_ready(server, tmp_path):
    # Stricter than the stock 10:30:100, so that there are drops on any machine.
    with sshd(tmp_path / "gateway", "MaxStartups 6:40:100") as gateway:
        server.configure(
            *("Host g*", "ProxyJump bastion", "Host bastion", f"Port {gateway.port}"),
            *(f"IdentityFile {gateway.folder}/user_key", f"UserKnownHostsFile {gateway.folder}/known_hosts"),
        )
        # The gateway drops connections by chance, so one read may get through without any drop.
        for first in range(0, 240, 24):
            hosts = ",".join(f"g{number}" for number in range(first, first + 24))
            snapshot = read(server.address("local+ssh", hosts), timeout=280)
            assert [node.state for node in snapshot.nodes] == ["ready"] * 24
            if gateway.has_dropped:
                break
    assert gateway.has_dropped


@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("proxy", "echo MARKER >&2"),
        ("df", "echo MARKER >&2; exit 1"),
        ("nvidia-smi", "echo MARKER; exit 9"),
        ("nvidia-smi", "echo 'Unable to determine the device handle for GPU0000:3B:00.0: MARKER'; exit 15"),
    ],
)
def test_a_programs_complaint_is_in_no_report_or_record(server, tools, program, script):
    write_program(tools / program, script)
    if program == "proxy":
        server.configure("Host g2", f"ProxyCommand {tools}/proxy")
    entries = Resolver(Config()).entries([server.address("local+ssh", "g1,g2")])
    (reading,) = Monitor(entries, keep_records=True).read_once().readings
    assert reading.report.snapshot.warnings
    assert "MARKER" not in repr((reading.report.snapshot, reading.records))


def test_a_host_without_proc_is_refused(server, tools):
    write_program(tools / "grep", "exit 2")
    (report,) = collect(server.address("local+ssh"))
    assert report.status == "down"
    assert "works with Linux hosts" in report.error


def test_this_machine_without_proc_says_that_it_takes_linux(tools):
    write_program(tools / "grep", "exit 2")
    (report,) = collect("local:")
    assert report.status == "down"
    assert "local: works only on Linux" in report.error


def test_a_capture_gives_the_same_snapshot(server, tmp_path):
    entries = Resolver(Config()).entries([server.address("local+ssh", f"g1,g2:{free_port()}")])
    (reading,) = Monitor(entries, keep_records=True).read_once().readings
    with (tmp_path / "saved.tgz").open("wb") as file:
        capture.write(file, [(reading.report, reading.records)])
    assert read(tmp_path / "saved.tgz") == reading.report.snapshot
