import subprocess
import sys
from datetime import timedelta

import pytest
from msgspec import json

import clustertop
from clustertop import ConfigError, Request
from tests.support.programs import ROOT
from tests.support.serve import DEMO, LAB, read

SCRIPT = "#!/bin/bash\n#SBATCH --gres=gpu:1 --mem=8G --time=0:10:00\npython train.py\n"
WAITING = "ml/wants-8-gpus"


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "train.sh"
    path.write_text(SCRIPT)
    return path


def as_json(answer):
    return json.decode(json.encode(answer))


def test_a_parsed_request_gets_the_commands_answer(cli):
    request = Request.parse(gpu="a100,h100:1", mem="8G", cpu=2, time=timedelta(minutes=10), copies=3, no_preempt=True)
    flags = "--gpu a100,h100:1 --mem 8G --cpu 2 --time 10m --copies 3 --no-preempt"
    assert as_json(clustertop.fit(read(DEMO), request)) == cli.json("fit", *flags.split(), "--from", DEMO)


def test_flags_override_a_file(cli, script):
    expected = cli.json("fit", "-f", script, "--mem", "4G", "--from", DEMO)
    assert as_json(clustertop.fit(DEMO, Request.from_file(script, mem="4G"))) == expected
    assert as_json(clustertop.ask("fit", DEMO, request=Request.from_text(SCRIPT), mem="4G")) == expected


def test_what_was_read_with_its_units_is_never_taken_for_a_slip():
    request = Request.parse(cpu="0.003")
    assert isinstance(request, Request)
    assert clustertop.ask("fit", read(LAB), request=request, nodes=2).request.resources["cpu"] == 3


def test_why_and_when_are_the_commands(cli):
    assert as_json(clustertop.why(read(LAB), WAITING))["jobs"] == cli.json("why", WAITING, "--from", LAB)["jobs"] != []
    assert [row.id for row in clustertop.when(read(LAB), WAITING).rows] == [WAITING]


def test_emit_gives_the_commands_text(cli, script):
    emitted = clustertop.emit(read(DEMO), script)
    assert emitted.verdict == "yes"
    assert emitted.text == cli("fit", "-f", script, "--emit", "--from", DEMO).stdout
    with pytest.raises(ConfigError, match="never changes what a job asks for"):
        clustertop.emit(read(DEMO), script, gpu=2)


def test_wait_tells_a_started_job_from_a_waiting_one():
    running = clustertop.table("jobs", LAB, state="running")[0]["id"]
    assert clustertop.wait(LAB, running, for_="started").verdict == "yes"
    assert clustertop.wait(LAB, running, max_wait=timedelta(0)).standing == "running"
    with pytest.raises(ConfigError, match="not their reports"):
        clustertop.wait(read(LAB), running)


def test_no_answer_has_a_truth_value(script):
    reports, request = read(DEMO), Request.parse(gpu=1)
    answers = [
        clustertop.fit(reports, request),
        clustertop.why(reports, "1"),
        clustertop.when(reports, request),
        clustertop.emit(reports, script),
        clustertop.wait(LAB, WAITING),
    ]
    for answer in answers:
        with pytest.raises(TypeError, match="no truth value"):
            bool(answer)


def test_a_users_type_checker_knows_the_answers(tmp_path):
    (tmp_path / "program.py").write_text(
        "import clustertop\n"
        "request: clustertop.Request = clustertop.Request.parse(gpu='a100:2', cpu=8)\n"
        "rows: clustertop.Rows = clustertop.table('jobs', clustertop.collect(), state=['pending'])\n"
        "seconds: int = clustertop.when(clustertop.collect(), request).rows[0].likely_wait_seconds\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", tmp_path / "program.py"]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert [line.split(":")[1] for line in errors if ": error:" in line] == ["4"]


def test_why_explains_all_that_a_user_has_waiting(cli):
    user = clustertop.table("jobs", read(DEMO), state="pending", cluster="demo-hpc")[0]["user"]
    expected = cli.json("why", "--user", user, "--from", DEMO)["jobs"]
    assert as_json(clustertop.why(DEMO, user=user))["jobs"] == expected != []
