"""Tab offers what earlier commands saw, in real shells, and man pages come from the help."""

import os
import subprocess
import time
from pathlib import Path

import pytest
import time_machine
from click.shell_completion import BashComplete

from clustertop.cli.main import commands, root
from clustertop.cli.seen_names import recall, remember
from tests.support.cli import PROGRAM
from tests.support.fit_clusters import cluster, down, node, waiting
from tests.support.programs import require
from tests.support.terminal import on_terminal

SLURM = str(Path(__file__).parents[1] / "data/slurm/24.11")


def _offered(line):
    *words, start = line.split(" ")
    completer = BashComplete(root, {}, "clustertop", "_CLUSTERTOP_COMPLETE")
    return [item.value for item in completer.get_completions(words, start)]


@pytest.fixture
def seen(cli):
    """The cluster is gone from the config by the time of the Tab, so only the cache can know its names."""
    cli("clusters", "add", "lab", SLURM)
    cli("nodes")
    cli("clusters", "remove", "lab")


@pytest.mark.usefixtures("seen")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("why 2", ["20", "21"]),
        ("wait 17", ["17"]),
        ("jobs 17", ["17"]),
        ("nodes gpu01,gpu04", ["gpu01,gpu04"]),
        ("jobs --node cpu05", ["cpu05"]),
        ("fit --queue de", ["debug"]),
        ("jobs -n ba", ["batch"]),
        ("fit --gpu a", ["a100"]),
        ("nodes --model v", ["v100"]),
        ("--from demo: nodes gpu", []),
    ],
)
def test_tab_offers_what_was_seen(line, offered):
    assert _offered(line) == offered


def test_tab_reads_no_cluster(cli):
    cli("clusters", "add", "lab", SLURM, "--no-check")
    assert _offered("nodes gpu") == []


def test_only_plain_names_are_offered():
    odd = "$(touch x)", "a b", "a;b", "`b`", "*", "-rf", "a\nb", "a\x1b[2J", "~root"
    remember((), [cluster(jobs=[waiting(name) for name in (*odd, "ml/train-0")])])
    assert recall((), "jobs") == ["ml/train-0"]


def test_the_cache_is_private():
    remember((), [cluster(node("n1"))])
    assert (Path.home() / ".cache/clustertop/names.json").stat().st_mode & 0o077 == 0


def test_a_cluster_that_is_down_keeps_its_names():
    remember((), [cluster(node("n1"))])
    remember((), [down("lab"), cluster(node("n2"), name="other")])
    assert recall((), "nodes") == ["n1", "n2"]


def test_jobs_are_forgotten_after_a_day():
    remember((), [cluster(node("n1"), jobs=[waiting("1")])])
    with time_machine.travel(time.time() + 2 * 86_400):
        assert recall((), "jobs") == []
        assert recall((), "nodes") == ["n1"]


def test_a_broken_cache_offers_nothing_and_is_replaced():
    remember((), [cluster(node("n1"))])
    (Path.home() / ".cache/clustertop/names.json").write_bytes(b"\xff{")
    assert recall((), "nodes") == []
    remember((), [cluster(node("n2"))])
    assert recall((), "nodes") == ["n2"]


def test_a_command_works_where_no_cache_can_be_written(cli):
    (Path.home() / ".cache").write_text("")
    assert cli("--from", SLURM, "nodes", "gpu01", "-o", "name").stdout == "gpu01\n"


def _path():
    return {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}


@pytest.mark.usefixtures("seen")
@pytest.mark.parametrize(
    ("shell", "set_up"),
    [
        ("bash --norc", 'eval "$(clustertop completion bash)"'),
        ("zsh -f", 'autoload compinit; compinit -u; eval "$(clustertop completion zsh)"'),
    ],
)
def test_tab_in_a_real_shell(shell, set_up):
    require(shell.split()[0], "apt-get install zsh")
    with on_terminal(*shell.split(), env=_path()) as terminal:
        terminal.type(f"{set_up}; echo $((6*7))ready\n")
        terminal.expect("42ready")
        terminal.type("clustertop fit --queue de\t")
        terminal.expect("bug")


@pytest.mark.usefixtures("seen")
def test_tab_in_fish():
    script = "clustertop completion fish | source; complete -C 'clustertop fit --queue de'"
    fish = require("fish", "apt-get install fish")
    done = subprocess.run([fish, "-c", script], env=os.environ | _path(), capture_output=True, text=True, timeout=60)
    assert done.stdout == "debug\n"


def test_each_command_has_a_man_page_with_its_flags_and_examples(cli, tmp_path):
    cli("man", tmp_path)
    assert {f"clustertop-{name}.1" for name in [*commands(), "top-node"]} <= {page.name for page in tmp_path.iterdir()}
    groff = [require("groff", "apt-get install groff-base"), "-man", "-ww", "-Tutf8", "-P-cbou"]
    done = subprocess.run([*groff, *tmp_path.iterdir()], capture_output=True, text=True, timeout=60)
    assert done.stderr == ""
    assert "clustertop jobs --node 'gpu[01-02]' -o name" in done.stdout
    assert "--max-wait DURATION" in done.stdout
