"""`--watch`, and arena's `-r`."""

import json
import os
import signal
import subprocess
from itertools import islice

import pytest
import yaml

from clustertop.cli import watch
from clustertop.fleet.refreshing import RefreshPolicy
from clustertop.model import ConfigError
from clustertop.render.text import Look
from tests.support.cli import PROGRAM
from tests.support.kubernetes import LAB
from tests.support.programs import free_port
from tests.support.terminal import on_terminal
from tests.support.tui_fleet import Site, node

DEMO = "--from", "demo:?at=2026-01-05T10:00:00Z"


@pytest.fixture
def two_rounds(monkeypatch):
    rounds = watch.rounds
    monkeypatch.setattr(watch, "rounds", lambda *args: islice(rounds(*args), 2))
    monkeypatch.setattr("clustertop.fleet.refreshing.SHORTEST_DEFAULT", 0.01)
    monkeypatch.setattr("clustertop.sources.relays.demo.client.DemoSource.least_interval", 0.01)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "nodes",
        "nodes -d h100-1",
        "nodes --problems",
        "jobs",
        "queues",
        "usage -o csv",
        "top node",
        "top job",
        "idle",
    ],
)
def test_each_round_is_the_plain_table(cli, two_rounds, command):
    once = cli(*command.split(), *DEMO).stdout
    assert cli(*command.split(), *DEMO, "--watch").stdout == f"{once}\n{once}"


@pytest.mark.parametrize("table", ["node", "job"])
def test_arenas_refresh_flag(cli, two_rounds, table):
    assert cli("top", table, "-r", *DEMO).stdout == cli("top", table, *DEMO, "--watch").stdout


def test_programs_get_a_document_for_each_round(cli, two_rounds):
    once = cli.json("nodes", *DEMO)
    assert [json.loads(line) for line in cli("nodes", *DEMO, "-o", "json", "--watch").stdout.splitlines()] == [once] * 2
    assert list(yaml.safe_load_all(cli("nodes", *DEMO, "-o", "yaml", "--watch").stdout)) == [once] * 2


def test_idle_is_watched_with_its_warnings(cli, two_rounds):
    lab = "--from", f"file:{LAB}"
    result = cli("idle", *lab, "-o", "json", "--watch", "0.5")
    assert [json.loads(line)["measurements"][0]["source"] for line in result.stdout.splitlines()] == ["none"] * 2
    assert result.stderr.count("nothing measures its cards") == 1


def test_idle_spares_prometheus(cli, monkeypatch):
    rounds = watch.rounds
    monkeypatch.setattr(watch, "rounds", lambda *args: islice(rounds(*args), 1))
    result = cli("idle", "--from", f"file:{LAB}?prometheus=http://127.0.0.1:{free_port()}", "--watch", "1")
    assert "Reading every 30s" in result.stderr
    assert "its Prometheus failed" in " ".join(result.stdout.split())


def test_an_interrupted_redraw_lets_lines_wrap_again(monkeypatch, capsys):
    def interrupted(lines):
        raise KeyboardInterrupt

    monkeypatch.setattr(watch, "write_lines", interrupted)
    with pytest.raises(KeyboardInterrupt):
        watch._redraw(["a row"], [], "a title", Look())
    assert capsys.readouterr().out.endswith("\x1b[?7h")


def test_an_empty_table_is_explained_once_and_watched_on(cli, two_rounds):
    assert cli("nodes", "absent", *DEMO, "--watch").stderr.count("Nothing is named absent") == 1


def test_a_failed_read_keeps_the_rows_and_says_their_age_and_cause(cli, monkeypatch):
    site, rounds = Site(nodes=[node("g1")]), watch.rounds
    site.age = 7200

    def until_stale(*args):
        for state in rounds(*args):
            yield state
            site.error = "it refused the connection"
            if state.reports[0].status == "stale":
                return

    monkeypatch.setattr(watch, "rounds", until_stale)
    monkeypatch.setattr("clustertop.cli.tables.resolve_entries", lambda: [site.entry])
    result = cli("nodes", "--watch", "0.01")
    assert "g1" in result.stdout.split("\n\n")[-1]
    assert "east is stale, 2h old: it refused the connection" in result.stderr


def test_the_most_delicate_source_sets_the_floor():
    scheduler, file = Site(), Site()
    scheduler.least_interval, file.least_interval = 5, 0.5
    both = [file.entry, scheduler.entry]
    assert watch.refresh_policy(both, "1", "--watch").interval == 5
    assert "every 5s" in watch.refresh_policy(both, "1", "--watch").remark
    assert watch.refresh_policy(both, "2m", "--watch") == RefreshPolicy(interval=120, floor=5)
    assert watch.refresh_policy(both, None, "--watch").interval == 10
    assert watch.refresh_policy([file.entry], "default", "--watch").interval == 2


@pytest.mark.parametrize("typed", ["0", "-1", "nan", "gpu-7", "2d"])
def test_a_wrong_interval(typed):
    with pytest.raises(ConfigError, match="put a bare --watch last"):
        watch.refresh_policy([Site().entry], typed, "--watch")


def test_an_unknown_cluster_ends_it(cli):
    assert "no cluster is named 'x'" in cli("nodes", *DEMO, "--cluster", "x", "--watch", status=2).stderr


def test_it_ends_when_nobody_reads():
    command = [PROGRAM, "nodes", *DEMO, "--watch", "0.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ) as process:
        try:
            assert b"NAME" in process.stdout.readline()
            process.stdout.close()
            assert process.wait(120) == 0
        finally:
            process.kill()


def test_a_terminal_is_redrawn_in_place_and_never_scrolled():
    with on_terminal(PROGRAM, "nodes", *DEMO, "--watch", "0.5") as terminal:
        terminal.expect("data up to").expect("more lines", times=2).process.send_signal(signal.SIGINT)
        assert terminal.status() == 130
        assert terminal.output.split(b"\x1b[H")[1].count(b"\n") == 23
