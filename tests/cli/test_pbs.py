"""`clustertop pbs`."""

import pytest

from tests.support.pbs_samples import install_commands
from tests.support.pbs_server import JOBS, FakeServer
from tests.support.programs import free_port

pytestmark = pytest.mark.usefixtures("pbs_home")


@pytest.fixture
def address(flavor, serve):
    server = FakeServer.recorded(flavor)
    secret = {
        "Variable_List": "TOKEN=hunter2",
        "submit_args": "-v TOKEN=hunter2",
        "Submit_arguments": "".join(  # as OpenPBS sends it; only qstat turns it into words
            f"<jsdl-hpcpa:Argument>{word}</jsdl-hpcpa:Argument>" for word in ("-v", "TOKEN=hunter2", "run.sh")
        ),
    }
    server.unknown_attributes = frozenset({"nosuch"})
    server.change(JOBS, "2.head", secret | {"Job_Name": "a\x1b[2J\udce9\nb"})
    return serve(server).address


def test_text(cli, address):
    assert cli("pbs", "server", "--from", address).stdout.startswith("head\n    server_state = ")
    assert (
        cli("pbs", "queues", "gpu", "--attributes", "Priority", "--from", address).stdout == "gpu\n    Priority = 100\n"
    )
    assert "    Job_Name = a\\x1b[2J\ufffd\\nb\n" in cli("pbs", "jobs", "2.head", "--from", address).stdout


def test_json(cli, address):
    document = cli.json("pbs", "jobs", "2.head", "--attributes", "Resource_List.walltime", "--from", f"lab={address}")
    attribute = {"name": "Resource_List", "resource": "walltime", "value": "12:00:00", "op": "SET"}
    assert document["rows"] == [{"cluster": "lab", "name": "2.head", "attributes": [attribute]}]
    assert document["clusters"][0]["status"] == "ok"


def test_environments_need_the_flag(cli, address):
    for output in "text", "json", "yaml":
        assert "hunter2" not in cli("pbs", "jobs", "-o", output, "--from", address).stdout
    assert "Variable_List = TOKEN=hunter2" in cli("pbs", "jobs", "--environment", "--from", address).stdout
    assert "--environment" in cli("pbs", "jobs", "--attributes", "Variable_List", "--from", address, status=2).stderr


def test_exit_statuses(cli, address):
    assert "Unknown object (15001)" in cli("pbs", "jobs", "99.head", "--from", address, status=1).stderr
    assert cli("pbs", "jobs", "maint", "--from", address).stderr == "The server lists none.\n"
    assert "Undefined attribute" in cli("pbs", "jobs", "--attributes", "nosuch", "--from", address, status=2).stderr
    assert "no PBS server" in cli("pbs", "nodes", "--from", "demo:", status=2).stderr
    cli("pbs", "nodes", "--queue", "gpu", "--from", address, status=2)
    cli("pbs", "nodes", "--from", address, "--", "-o", status=2)
    both = cli("pbs", "server", "--from", address, "--from", f"dead=pbs://127.0.0.1:{free_port()}", status=3)
    assert "server_state" in both.stdout
    assert "dead is down" in both.stderr


def test_a_short_torque_id(cli, serve):
    assert cli("pbs", "jobs", "2", "--from", serve(FakeServer.recorded("torque")).address).stdout.startswith("2.head\n")


def test_through_commands(cli, pbs_home):
    install_commands(pbs_home / "bin", "openpbs", '*" 99") echo "qstat: Unknown Job Id 99.head" >&2; exit 153;;')
    result = cli("pbs", "jobs", "--from", "pbs:")
    assert "    exec_vnode = " in result.stdout
    assert "PBS_O_" not in result.stdout
    assert "read with pbsnodes and qstat" in result.stderr
    assert "Unknown Job Id" in cli("pbs", "jobs", "99", "--from", "pbs:", status=1).stderr
