"""What a source may rely on, whether its commands run here or through a real sshd."""

import getpass

import pytest

from clustertop.model import SourceError
from clustertop.transport.deadline import Deadline
from clustertop.transport.runner import Batch, Command, LocalRunner
from clustertop.transport.ssh import SshRunner
from tests.support.programs import write_program
from tests.support.sshd import sshd


@pytest.fixture(scope="module", params=["here", "over ssh"])
def runner(request, tmp_path_factory):
    if request.param == "here":
        yield LocalRunner()
    else:
        with sshd(tmp_path_factory.mktemp("sshd")) as server:
            yield SshRunner(server.target)


def script(text, **fields):
    return Command("sh", script=text, **fields)


def run(runner, *commands, **options):
    return [result() for result in runner.run(Batch(commands, **options), Deadline(60)).results]


def test_each_command_keeps_its_own_answer(runner):
    commands = Command("printf", ["a\\377"]), script("echo out; printf err >&2; exit 255"), Command("cat")
    results = run(runner, *commands)
    assert [result.status for result in results] == [0, 255, 0]
    assert [result.stdout for result in results] == [b"a\xff", b"out\n", b""]
    assert [result.stderr for result in results] == ["", "err", ""]


def test_output_can_be_taken_as_it_arrives_and_is_still_returned():
    pieces = []
    (result,) = run(LocalRunner(), script("seq 50000; echo err >&2", on_output=pieces.append))
    assert b"".join(pieces) == result.stdout
    assert result.stdout.endswith(b"\n50000\n")


def test_stdin_arrives_as_it_is(runner):
    text = "it's 100%\n\\n $HOME\n"
    results = run(runner, Command("cat", stdin=text), script("true; cat", stdin=text))
    assert [result.stdout.decode() for result in results] == [text, text]


def test_variables_can_be_set_and_unset(runner):
    (result,) = run(runner, script('echo "${HOME-none} $ADDED"'), env={"HOME": None, "ADDED": "a 'b'"})
    assert result.stdout == b"none a 'b'\n"


def test_the_extra_path_comes_after_the_users(runner, tmp_path):
    write_program(tmp_path / "site-tool", "echo found")
    write_program(tmp_path / "cat", "echo impostor")
    results = run(runner, Command("site-tool"), Command("cat"), extra_path=[str(tmp_path)])
    assert [result.stdout for result in results] == [b"found\n", b""]


@pytest.mark.parametrize("missing", [Command("absent"), Command("absent", script="absent -a")])
def test_a_missing_program_costs_only_its_own_result(runner, missing):
    first, second = runner.run(Batch([missing, Command("true")]), Deadline(60)).results
    with pytest.raises(SourceError, match="absent was not found") as raised:
        first()
    assert raised.value.code == "not_found"
    assert second().status == 0


@pytest.mark.parametrize(
    ("said", "status", "second_status"), [("so it's *gone* now", 3, 3), ("it's *gone*", 0, 7), ("it's not gone", 3, 7)]
)
def test_the_first_command_can_spare_the_others(runner, said, status, second_status):
    first = script(f'echo "{said}" >&2; exit {status}')
    assert run(runner, first, script("exit 7"), give_up_on=["it's *gone*"])[1].status == second_status


def test_the_viewer_is_the_user_who_ran_the_commands(runner):
    assert runner.run(Batch([]), Deadline(60)).viewer.user == getpass.getuser()


def test_local_commands_can_run_side_by_side(tmp_path):
    waiting = script(f"until [ -e {tmp_path}/second ]; do sleep 0.02; done")
    results = run(LocalRunner(), waiting, script(f"touch {tmp_path}/second"), side_by_side=True)
    assert [result.status for result in results] == [0, 0]
