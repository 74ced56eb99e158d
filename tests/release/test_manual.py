"""The examples in the README, the manual and `--help` work, and their links lead somewhere."""

import re
import runpy
import shlex
from itertools import pairwise
from pathlib import Path

import click
import pytest

from clustertop.cli.main import root
from clustertop.config.file import Config, parse_config
from clustertop.config.resolver import Resolver
from tests.support.programs import ROOT
from tests.support.transcripts import assert_current, with_real_output

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_A_SERVER_OR_NEVER_END = {
    "mcp",
    "wait",
    "serve",
    "collector",
    "mesos-exporter",
    "pbs",
    "add",
    "remove",
    "--context",
    "--watch",
    "-r",
}
NEED_A_STORE = {"record", "forget", "--history"}
"""tests/cli/test_past.py and test_record.py run such commands on a store."""
NOT_TASK_PAGES = {
    "CONTRIBUTING.md",
    "adding-a-scheduler.md",
    "architecture.md",
    "glossary.md",
    "mesos-metrics.md",
    "performance.md",
    "reference.md",
}
DEMO = "demo:?at=2026-01-05T10:00:00Z"
POD = """
kind: Pod
apiVersion: v1
spec:
  containers: [{resources: {limits: {nvidia.com/gpu: 1, cpu: 2}}}]
"""


def blocks(language):
    found = ((page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES)
    return [pytest.param(block, id=page.name) for page, texts in found for block in texts]


def help_texts(command):
    yield command.epilog or ""
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from help_texts(command.get_command(click.Context(command), name))


def command_lines():
    """The examples that are shown without their output."""
    text = "\n".join([*(page.read_text() for page in PAGES), *help_texts(root)])
    text = re.sub(r"```console\n.*?```", "", text, flags=re.DOTALL)
    lines = re.findall(r"^ {2,4}clustertop((?: .*)?)$", text.replace("\\\n", ""), re.MULTILINE)
    return sorted({re.split(r"  | [|>#] ", line)[0].strip() for line in lines})


def parse(words):
    """As far as click goes before it runs anything. Gives the last command's name."""
    context = root.make_context("clustertop", list(words))
    while isinstance(context.command, click.Group) and (rest := [*context._protected_args, *context.args]):
        name, command, rest = context.command.resolve_command(context, rest)
        context = command.make_context(name, rest, parent=context)
    return context.info_name


@pytest.fixture
def demo(cli, tmp_path, monkeypatch):
    """A user whose configured clusters are invented, with the files that the examples name."""
    (tmp_path / "config.toml").write_text(f'[clusters]\nprod.url = "{DEMO}"\ngpu-lab.url = "{DEMO}&clusters=1"')
    (tmp_path / "pod.yaml").write_text(POD)
    (tmp_path / "job.sbatch").write_text("#!/bin/sh\n#SBATCH --gres=gpu:1 --mem=8G\n")
    for name in "token", "token.txt", "site.crt", "site.key":
        (tmp_path / name).touch()
    monkeypatch.setenv("CLUSTERTOP_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\n```console\n" in page.read_text()], ids=lambda page: page.name
)
def test_outputs_are_current(page, tmp_path):
    assert_current(page, with_real_output(page.read_text(), tmp_path))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in NOT_TASK_PAGES],
    ids=lambda page: page.name,
)
def test_a_task_page_starts_with_a_command_and_its_output(page):
    """Only a few lines of prose may come first, and the files that the command needs."""
    text = re.sub(r"<!-- file: \S+ -->\n```.*?```|<!--.*?-->", "", page.read_text(), flags=re.DOTALL)
    opening = re.match(r"(.*?)```console\n(.*?)```", text, re.DOTALL)
    assert opening, "the page has no console block"
    before, block = opening.groups()
    assert not re.search(r"^(\||```)", before, re.MULTILINE), "a table or an unchecked block comes first"
    assert len(before.split()) <= 120
    assert re.search(r"^(?!\$ |\.\.\.$).+", block.replace("\\\n", ""), re.MULTILINE), "the block shows no output"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_says_when_it_shows_a_recording(page):
    text = page.read_text()
    if re.search(r"^<!-- recording: ", text, re.MULTILINE):
        assert "record" in re.sub(r"<!--.*?-->|```.*?```", "", text, flags=re.DOTALL)


@pytest.mark.parametrize("line", command_lines())
def test_commands(cli, demo, line):
    """Those that name a host, or do not end, are parsed, with their addresses, but not run."""
    words = shlex.split(line)
    command = parse(words)
    sources = {after for word, after in pairwise(words) if word == "--from"} - {"demo:"}
    for source in sources:
        if ":" in source:  # opening an address checks it, and contacts nothing
            Resolver(Config()).given(source).source.close()
    all_saved = all(re.fullmatch(r"\w+\.(tgz|json)", source) for source in sources)
    if (NEED_A_SERVER_OR_NEVER_END | NEED_A_STORE).intersection(words) or not all_saved:
        return
    for name in sources:
        cli("capture", "-o", name) if name.endswith(".tgz") else Path(name).write_text(cli("snapshot").stdout)
    if command in ("history", "events", "report"):  # Their examples name November 2026, and count back from now.
        words += "--from", "demo:?at=2026-12-25T10:00:00Z", "--at", "2026-12-25T10:00:00Z"
    elif {"--at", "--backtest"}.intersection(words):  # They need a past that ends today, whichever day that is.
        words += "--from", "demo:", "--cluster", "demo-hpc"
    result = cli(*words, status=None)
    says_no = result.exit_code == 1 and (command in ("fit", "why", "when") or "Nothing is named" in result.stderr)
    assert (result.exit_code == 0 or says_no) and result.output, result.stderr


@pytest.mark.parametrize("block", [block for block in blocks("toml") if not block.values[0].startswith("[project")])
def test_configs(block, tmp_path):
    config = parse_config(block, tmp_path / "config.toml")
    assert [entry.name for entry in Resolver(config).entries([])] == list(config.clusters)


@pytest.mark.parametrize("block", blocks("python"))
def test_python(block, demo, capsys):
    code = compile(block, "example", "exec")
    if "pbs.connect" not in block:  # tests/pbs runs that against a replaying server
        exec(code, {})
        assert capsys.readouterr().out


def test_the_example_program(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["example", DEMO])
    runpy.run_path(str(ROOT / "examples/free_gpus.py"))
    assert "Two GPUs and eight cores: yes" in capsys.readouterr().out


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []
