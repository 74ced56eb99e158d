import asyncio
import json
import re
import signal
import subprocess
import threading

import pytest
from mcp import Client, StdioServerParameters
from msgspec.structs import replace

from clustertop.answers import catalog
from clustertop.answers.gathering import FromReports, FromSources
from clustertop.config.file import load_config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.history.location import locate
from clustertop.mcp.quoting import MARK, NOTICE
from clustertop.mcp.stdio import make_server
from clustertop.mcp.tools import Tool, tools
from clustertop.model import Notice
from tests.support.cli import PROGRAM
from tests.support.serve import DEMO, LAB, changed, down, read

SCRIPT = "#!/bin/bash\n#SBATCH --gres=gpu:1 --mem=8G --time=0:10:00\npython train.py\n"
WAITING = "ml/wants-8-gpus"
NEEDS = {"fit": {"gpu": "1"}, "when": {"gpu": 1}, "why": {"job": WAITING}, "if-drained": {"name": ["a100-1"]}}
NEEDS["usually"] = {"gpu": 1}
MOST_CHARACTERS = 8_000


def of_reports(*reports):
    return FromReports(reports, lambda: locate(None), pytest.fail)


def called(gatherer, *calls):
    async def call_all():
        async with Client(make_server(gatherer)) as client:
            return await asyncio.gather(*(client.call_tool(name, arguments) for name, arguments in calls))

    return asyncio.run(call_all())


def test_the_sdks_client_calls_every_tool_of_the_program(tmp_path):
    program = StdioServerParameters(command=str(PROGRAM), args=["mcp", "--from", LAB], env={"HOME": str(tmp_path)})

    async def call_all():
        async with Client(program) as client:
            listed = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint for tool in listed)
            return {tool.name: await client.call_tool(tool.name, NEEDS.get(tool.name, {})) for tool in listed}

    results = asyncio.run(call_all())
    texts = {name: result.content[0].text for name, result in results.items()}
    assert list(results) == list(catalog.entries("command"))
    assert [texts[name] for name, result in results.items() if result.is_error] == []
    assert max(map(len, texts.values())) < MOST_CHARACTERS
    assert "Yes: there is room for 1 GPU" in texts["fit"]
    assert WAITING in texts["why"]
    assert "a100-1" in texts["nodes"]


@pytest.mark.parametrize(("ending", "status"), [(None, 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_stdout_has_only_the_protocol_until_it_ends(ending, status):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "mcp", "--from", DEMO], text=True, **pipes) as process:
        try:
            request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
            print(json.dumps(request), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == 1
            if ending:
                process.send_signal(ending)
            else:
                process.stdin.close()
            assert process.wait(30) == status
        finally:
            process.kill()
        assert process.stdout.read() == ""
        assert "Traceback" not in process.stderr.read()


def test_without_the_sdk_it_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setattr("clustertop.cli.commands.mcp.find_spec", lambda name: None)
    assert "pip install 'clustertop[mcp]'" in cli("mcp", "--from", DEMO, status=2).stderr


def test_many_calls_share_a_read_until_it_is_old(monkeypatch):
    reads, read_once, clock = [], Monitor.read_once, [0]
    monkeypatch.setattr(Monitor, "read_once", lambda monitor: reads.append(monitor) or read_once(monitor))
    monkeypatch.setattr("clustertop.answers.gathering.monotonic", lambda: clock[0])
    entries = Resolver(load_config(None)).entries([LAB])
    gatherer = FromSources(entries, lambda: locate(None), pytest.fail, are_named=True, max_age=10)
    called(gatherer, *[("nodes", {}), ("fit", {"gpu": "1"}), ("limits", {}), ("jobs", {"state": "pending"})] * 5)
    assert len(reads) == 1
    clock[0] = 11
    called(gatherer, ("nodes", {}))
    assert len(reads) == 2


def test_a_slow_answer_holds_up_no_other_tool(monkeypatch):
    has_begun, has_answered = threading.Event(), threading.Event()

    def slow(tool, *arguments):
        has_begun.set()
        return [str(has_answered.wait(30))]

    async def call_both():
        async with Client(make_server(of_reports(*read(DEMO)))) as client:
            first = asyncio.create_task(client.call_tool("nodes", {}))
            await asyncio.to_thread(has_begun.wait, 30)
            await client.call_tool("fit", {"gpu": "1"})
            has_answered.set()
            return await first

    monkeypatch.setattr(Tool, "_table_lines", slow)
    assert asyncio.run(call_both()).content[0].text.startswith("True")


def test_a_file_is_emitted_whole_and_apart():
    calls = {"file": SCRIPT}, {"file": SCRIPT.replace("gpu:1", "gpu:99")}, {}, {"file": SCRIPT, "gpu": "2"}
    results = called(of_reports(*read(DEMO)), *(("fit", {"emit": True, **more}) for more in calls))
    yes, no, without_file, with_needs = ([block.text for block in result.content] for result in results)
    assert f"{MARK}It starts now on" in yes[0]
    assert re.sub("#SBATCH --partition=.*\n", "", yes[1]) == SCRIPT
    assert len(no) == 1
    assert "send its text" in without_file[0]
    assert "never changes what a job asks for" in with_needs[0]


def test_a_job_file_is_text_and_never_a_path(tmp_path):
    (tmp_path / "job.sh").write_text(SCRIPT)
    calls = [("fit", {"file": file}) for file in (SCRIPT, str(tmp_path / "job.sh"), SCRIPT + "#" * 2**20)]
    text, path, huge = called(of_reports(*read(DEMO)), *calls)
    assert "sbatch" in text.content[0].text
    assert "never opened" in path.content[0].text
    assert "over 1 MiB" in huge.content[0].text


@pytest.mark.parametrize("name", ["from", "config", "history", "kubeconfig", "timeout", "watch"])
def test_the_client_cannot_choose_what_is_read(name):
    (result,) = called(of_reports(*read(DEMO)), ("nodes", {name: "demo:"}))
    assert result.is_error
    assert "there is no parameter" in result.content[0].text


@pytest.mark.parametrize("name", ["nodes", "node-details", "jobs"])
def test_a_long_table_is_cut_and_still_names_the_dead(name):
    (text,) = tools()[name].answer({}, of_reports(*read("demo:?nodes=200&clusters=1"), down(*read(LAB))))
    assert len(text) < MOST_CHARACTERS
    assert any(line.startswith("Cut:") and "Narrow it with" in line for line in text.splitlines())
    assert "error: dead is down" in text


@pytest.mark.parametrize(("name", "arguments"), [("jobs", {}), ("jobs", {"wide": True}), ("why", {"job": WAITING})])
def test_other_peoples_text_stays_marked_and_short(name, arguments):
    (report,) = read(LAB)
    planted = "PLANTED\nPLANTED\u2028PLANTED\x85\U000e0041" + "PLANTED " * 10_000
    (job,) = [job for job in report.snapshot.jobs if job.id == WAITING]
    job = replace(job, name=planted, user=planted, reason=Notice(code="x", message=planted))
    report = changed(report, jobs=(job,), warnings=(Notice(code="x", message=planted),))
    (text,) = tools()[name].answer(arguments, of_reports(report))
    assert "PLANTED" in text
    assert NOTICE in text.partition("PLANTED")[0]
    assert [line for line in text.splitlines() if "PLANTED" in line and not line.startswith(MARK)] == []
    assert "\U000e0041" not in text
    assert len(text) < MOST_CHARACTERS


def test_a_chart_can_be_had_as_rows():
    entries = Resolver(load_config(None)).entries([DEMO])
    gatherer = FromSources(entries, lambda: locate(None), pytest.fail, are_named=True, max_age=10)
    arguments = {"during": "2026-01-04", "step": "12h", "cluster": "demo-lab", "resource": "gpu"}
    assert "█" in tools()["history"].answer(arguments, gatherer)[0]
    assert "TOTAL" in tools()["history"].answer(arguments | {"rows": True}, gatherer)[0]


def test_the_client_cannot_reach_beyond_the_servers_clusters():
    entries = Resolver(load_config(None)).entries([DEMO])
    gatherer = FromSources(
        entries, lambda: locate(None), pytest.fail, are_named=True, patterns=["demo-lab"], max_age=10
    )
    calls = [(name, {"cluster": "demo-hpc", **more}) for name in ("nodes", "events") for more in ({}, {"at": "1h"})]
    assert [result.is_error for result in called(gatherer, *calls)] == [True] * 4
