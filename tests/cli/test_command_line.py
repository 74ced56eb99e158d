"""The program as a shell sees it."""

import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from clustertop import __version__
from clustertop.answers import topics
from clustertop.cli.main import commands
from tests.support.cli import PROGRAM
from tests.support.kube_objects import node
from tests.support.kubernetes import LAB, MockApi, serving, write_kubeconfig
from tests.support.programs import free_port, wait_for, write_program


def on_a_terminal(*args, **env):
    master, slave = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, *map(str, args)], stdout=slave, stderr=slave, env=os.environ | {"TERM": "xterm"} | env
    ):
        os.close(slave)
        output = b""
        with suppress(OSError):
            while chunk := os.read(master, 65536):
                output += chunk
    os.close(master)
    return output.decode()


def test_version(cli):
    assert cli("--version").stdout == f"clustertop {__version__}\n"


@pytest.mark.parametrize("name", commands())
def test_every_command_has_help(cli, name):
    assert f"  {name} " in cli("--help").stdout
    assert "usage" in cli(name, "--help").output.lower()


def test_help_lists_commands_by_question_before_the_options(cli):
    text = cli("--help").stdout
    words = ["What is free?", "  nodes -d ", "Can I run?", "  fit ", "  nodes --problems ", "  --from "]
    assert sorted(words, key=text.index) == words


def test_every_entry_of_the_catalog_is_under_a_question():
    assert topics.entries_by_topic("command")[topics.MORE] == []


@pytest.mark.parametrize(
    ("command", "heading", "flag"),
    [
        ("fit", "What the job needs", "--gpu"),
        ("fit", "Which clusters to read", "--from"),
        ("jobs", "Filters", "--mine"),
        ("record", "The past", "--keep"),
    ],
)
def test_a_long_list_of_options_has_headings(cli, command, heading, flag):
    section = cli(command, "--help").stdout.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    assert f"  {flag} " in section


def test_help_imports_nothing_heavy():
    code = "import sys; from clustertop.cli.main import root; root(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "Examples:" in loaded
    assert not {"msgspec", "urllib3", "yaml"} & set(loaded)


def test_a_quick_exit_keeps_the_status_the_output_and_the_clean_up():
    code = """
import atexit, sys, threading
from clustertop import runtime

with runtime.quick_exit():
    atexit.register(print, "cleaned up")
    threading.Thread(target=lambda: (threading.main_thread().join(), print("thread ended"))).start()
    print("buffered")
    sys.exit(3)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 3
    assert done.stdout.splitlines() == ["buffered", "thread ended", "cleaned up"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no device that is always full")
@pytest.mark.parametrize("size", [100, 6000])  # Python drops the longer text when it first fails to write it.
def test_a_quick_exit_is_no_success_when_its_output_is_lost(size):
    code = f"from clustertop import runtime\nwith runtime.quick_exit(): print('x' * {size}); raise SystemExit(0)"
    with Path("/dev/full").open("w") as full:
        env = os.environ | {"PYTHONUNBUFFERED": ""}
        done = subprocess.run([sys.executable, "-c", code], stdout=full, stderr=subprocess.PIPE, env=env, timeout=60)
    assert done.returncode == 120
    assert b"No space left on device" in done.stderr


def test_clean_up_that_was_registered_before_the_command_began_still_runs():
    code = "import atexit; atexit.register(print, 'cleaned up'); from clustertop.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "-V"], capture_output=True, text=True, check=True, timeout=60)
    assert done.stdout.splitlines() == [f"clustertop {__version__}", "cleaned up"]


def test_the_command_exits_without_taking_its_objects_apart():
    code = """
from clustertop.cli.main import main

class Loud:
    def __del__(self, print=print):
        print("taken apart")

loud = Loud()
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "-V"], capture_output=True, text=True, check=True, timeout=60)
    assert done.stdout == f"clustertop {__version__}\n"


def test_a_plain_table_imports_none_of_its_variants():
    commands = f"[root([name, '--from', {str(LAB)!r}], standalone_mode=False) for name in ('jobs', 'nodes')]"
    code = f"import sys; from clustertop.cli.main import root; {commands}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "clustertop.answers.nodes" in loaded
    assert not {"clustertop.answers.past.runs", "clustertop.answers.drain", "clustertop.model.past"} & set(loaded)


def test_options_go_before_or_after_the_command(cli):
    document = cli.json(
        "--from", LAB, "--timeout", "1m", "top", "--from", "demo:?clusters=1", "node", "--from", f"b={LAB}"
    )
    assert [status["cluster"] for status in document["clusters"]] == ["lab", "demo-train", "b"]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["node"], "did you mean 'nodes'?"),
        (["--from", "absent.json"], "absent.json"),
        (["--from", "demo:", "--timeout", "soon"], "not a duration"),
        (["nodes", "--from", "demo:", "--state", "redy"], "did you mean 'ready'?"),
        (["nodes", "--from", "demo:", "-l", "a=b=c"], "KEY=VALUE"),
        (["--model", "a100", "snapshot", "--from", "demo:"], "--model does not apply"),
    ],
)
def test_wrong_usage_exits_with_2(cli, words, hint):
    result = cli(*words, status=2)
    assert result.stdout == ""
    assert hint in result.stderr


def test_a_bug_shows_a_traceback_only_with_debug(cli, monkeypatch):
    monkeypatch.setattr("clustertop.answers.declarations.Table.rows", lambda *args: 1 / 0)
    assert "Traceback" not in cli("--from", LAB, status=70).stderr
    assert "Traceback" in cli("--from", LAB, "--debug", status=70).stderr


def test_a_terminal_gets_colour_and_bars_unless_it_declines():
    assert {"\x1b", "█"} <= set(on_a_terminal("--from", LAB))
    plain = on_a_terminal("nodes", "--from", LAB, NO_COLOR="1")
    assert "█" in plain
    assert "\x1b" not in plain


def test_a_closed_pipe_is_no_error():
    command = [PROGRAM, "jobs", "--from", "demo:?nodes=600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        assert process.wait() == 0


def test_a_slow_read_shows_progress_on_stderr(cli, tmp_path, monkeypatch):
    said = threading.Event()
    monkeypatch.setattr("clustertop.cli.progress.tell", lambda line: line.startswith("reading mock") and said.set())
    with serving(tmp_path, MockApi([node("n")], interfere=lambda request: said.wait(30) and None)) as address:
        assert cli.rows("nodes", "--from", address)[0]["name"] == "n"
    assert said.is_set()


def test_ctrl_c_ends_a_read_and_its_child_process(tmp_path):
    plugin = write_program(tmp_path / "login", f"echo $$ > {tmp_path}/pid; exec sleep 600")
    address = write_kubeconfig(tmp_path / "k", f"https://127.0.0.1:{free_port()}", {"exec": {"command": str(plugin)}})
    with subprocess.Popen([PROGRAM, "--from", address, "--timeout", "600"], stderr=subprocess.PIPE) as process:
        child = psutil.Process(int(wait_for("the plugin", (tmp_path / "pid").read_text)))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()
    assert wait_for("the plugin to end", lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("no", "nodes"),
        ("nodes --sort name,-memory_f", "name,-memory_free"),
        ("jobs --state pe", "pending"),
        ("--from de", "demo:"),
    ],
)
def test_completion(cli, line, offered):
    env = {
        "_CLUSTERTOP_COMPLETE": "bash_complete",
        "COMP_WORDS": f"clustertop {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    assert cli.process(env=env).stdout == f"plain,{offered}\n"


def test_the_completion_script_loads_in_bash(cli):
    script = cli("completion", "bash").stdout + "complete -p clustertop"
    assert "_clustertop_completion" in subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout


def test_the_kubectl_plugin_reads_the_current_context(tmp_path):
    with serving(tmp_path, MockApi([node("n")])):
        env = os.environ | {"KUBECONFIG": str(tmp_path / "kubeconfig")}
        done = subprocess.run([Path(PROGRAM).with_name("kubectl-clustertop")], env=env, capture_output=True, text=True)
    assert "mock: kubernetes, 1 node" in done.stdout
