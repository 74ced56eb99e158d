"""The installed program, on a real pseudo-terminal."""

import re
import signal
import subprocess
import sys

import psutil

from tests.support.cli import PROGRAM
from tests.support.programs import wait_for
from tests.support.terminal import on_terminal

DEMO = "--from", "demo:?at=2026-01-05T10:00:00Z"
_BROKEN = """
from clustertop.cli.main import main
from clustertop.tui.screen import MainScreen

def move(self, *arguments):
    token = "planted-" + "secret"
    raise RuntimeError(token)

MainScreen.action_move = move
main()
"""


def test_a_tour_by_keys_leaves_the_terminal_as_it_was():
    with on_terminal(PROGRAM, "top", *DEMO) as terminal:
        terminal.expect("h100-1").expect("■")
        terminal.type("\x1b[B\r").expect("h100-2 in demo-train")
        terminal.type("3").expect("ACCELERATORS")
        terminal.type("/pending !held\r").expect("Enter why")
        terminal.type("\r").expect("Asks for:")
        terminal.type("\x1b[<0;33;2M\x1b[<0;33;2m").expect("RUN")  # a click on the queues tab
        terminal.type("f1\r").expect("Yes: there is room")
        assert terminal.type("\x03").status() == 0
        assert terminal.is_restored


def test_it_gives_the_terminal_back_while_suspended_and_then_draws_everything():
    with on_terminal(PROGRAM, "top", *DEMO) as terminal:
        process = psutil.Process(terminal.expect("h100-1").type("\x1a").process.pid)
        wait_for("the stop", lambda: not terminal.read(0.05) and process.status() == psutil.STATUS_STOPPED)
        wait_for("the last output", lambda: not terminal.read(0))
        assert terminal.is_restored
        process.resume()
        assert terminal.expect("h100-8").type("q").status() == 0


def test_an_error_restores_the_terminal_and_prints_no_variables():
    with on_terminal(sys.executable, "-c", _BROKEN, "top", *DEMO) as terminal:
        assert terminal.expect("h100-1").type("j").status() == 70
        assert terminal.is_restored
        assert b"clustertop failed (RuntimeError)" in terminal.output.rpartition(b"?1049l")[2]
        assert b"planted-secret" not in terminal.output


def test_no_colour_no_unicode_a_redirected_stderr_and_a_signal():
    env = {"NO_COLOR": "1", "LC_ALL": "C"}
    with on_terminal(PROGRAM, "top", *DEMO, "--interval", "0.01", env=env, stderr=subprocess.DEVNULL) as terminal:
        terminal.expect("h100-1").expect("###").expect("every 0.5s").process.send_signal(signal.SIGTERM)
        assert terminal.status() == 143
        assert terminal.is_restored
        assert terminal.output.isascii()
        codes = {code for codes in re.findall(rb"\x1b\[([0-9;]*)m", terminal.output) for code in codes.split(b";")}
        assert codes <= {b"0", b"1", b"2", b"4", b"7", b"39", b"49"}


def test_a_snapshot_on_stdin_leaves_the_keys_working(cli, tmp_path):
    (saved := tmp_path / "fleet.json").write_text(cli("snapshot", *DEMO).stdout)
    with saved.open() as stdin, on_terminal(PROGRAM, "top", "--from", "-", stdin=stdin) as terminal:
        terminal.expect("h100-1").type("4").expect("RUN")
        assert terminal.type("q").status() == 0


def test_a_wrong_interval_is_refused_before_the_screen_is_taken():
    with on_terminal(PROGRAM, "top", *DEMO, "--interval", "soon") as terminal:
        assert terminal.expect("--interval is 'soon'").status() == 2
        assert b"?1049h" not in terminal.output


def test_without_a_terminal_it_prints_the_summary_once(cli):
    assert cli("top", *DEMO).stdout == cli(*DEMO).stdout != ""


def test_the_interval_is_not_for_the_plain_tables(cli):
    assert "top node --watch" in cli("top", "--interval", "5", "node", *DEMO, status=2).stderr
