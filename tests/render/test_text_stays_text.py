"""Names stay names in every output format, and commands stay whole at every width."""

import csv
import json
import re
import shlex

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import Struct

from clustertop.answers.doctor import doctor_lines
from clustertop.cli import watch
from clustertop.doctor.records import Detail, Diagnosis, Step
from clustertop.render.data import as_json
from clustertop.render.pasting import CommandLine, continued
from clustertop.render.text import Look, text_width
from tests.support.formats import as_csv, as_yaml
from tests.support.shell import words_of

# Unquoted, these are no strings: first by YAML 1.2's core schema, then what YAML 1.1's types add.
NOT_TEXT = re.compile(
    r"|~|null|Null|NULL|true|True|TRUE|false|False|FALSE|0o[0-7]+|0x[0-9a-fA-F]+|\.(nan|NaN|NAN)"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)"
    r"|[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|<<|=|[-+]?0b[01_]+|[-+]?[0-9][0-9_:]*(\.[0-9_]*)?"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}"
)
ACTIVE = "\x1b[2J\x07\r\x7f\x85\x9b\u061c\u200f\u2028\u202e\u2066"


class Row(Struct):
    name: str
    labels: dict[str, str]
    queues: list[str]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.from_regex(NOT_TEXT, fullmatch=True) | st.text())
@example("1e-4")
@example("0089")
@example("y")
def test_yaml_keeps_every_string_a_string(text):
    printed = as_yaml({text: [text]})
    assert yaml.safe_load(printed) == {text: [text]}
    unquoted = [token.value for token in yaml.scan(printed) if getattr(token, "plain", False)]
    assert not any(map(NOT_TEXT.fullmatch, unquoted))


@pytest.mark.parametrize("write", [as_json, as_yaml, lambda rows: as_csv(Row, rows)], ids=["json", "yaml", "csv"])
def test_data_carries_nothing_that_a_terminal_acts_on(write):
    assert write([Row(ACTIVE, {ACTIVE: ACTIVE}, [ACTIVE])]).replace("\n", "").isprintable()


def test_a_nested_csv_cell_is_json_whatever_it_holds():
    (row,) = csv.DictReader(as_csv(Row, [Row("a", {"key": ACTIVE}, [])]).splitlines())
    assert json.loads(row["labels"]) == {"key": ACTIVE}


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("text", ["=1+1", " +1", "-1", "@a", "\t=1", "\uff1d1", "a;=1+1;", 'a;"=1";', "a,=1"])
def test_no_csv_cell_is_a_formula(text, delimiter):
    rows = csv.reader(as_csv(Row, [Row(text, {text: text}, [text])]).splitlines(), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@\uff1d"))]


@pytest.mark.parametrize("width", [20, 40, 80])
def test_the_command_that_checks_a_node_is_one_line(cli, tmp_path, width):
    name, saved = "gke-research-prod-a100-spot-pool-7f3c9d21-x4qz.c.lab.internal", tmp_path / "node.json"
    saved.write_text(json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}))
    lines = cli("nodes", "-d", "--from", saved, env={"COLUMNS": str(width)}).stdout.splitlines()
    assert f"Check with: kubectl describe node {name}" in lines


@pytest.mark.parametrize("width", [20, 40, 80])
def test_a_command_in_advice_is_one_line(width):
    command = "`kubectl --context research-prod get nodes,pods --all-namespaces -o json`"
    advice, look = f"check that {command} works, then try again", Look(width)
    assert any(command in line for line in look.wrap(advice))
    step = Step("login", "failed", (Detail("it failed", None, advice),))
    found = Diagnosis(cluster="lab", source=None, origin="a test", status="down", duration_seconds=1, steps=(step,))
    assert any(command in line for line in doctor_lines([found], look))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text("ab '\"\\$節", max_size=40), min_size=1, max_size=6), st.integers(20, 45))
def test_a_continued_command_is_the_same_command(words, width):
    rows = continued(CommandLine(shlex.join(words)), width, text_width)
    assert words_of("\n".join(rows)) == words
    assert all(text_width(row) == width for row in rows[:-1])
    assert text_width(rows[-1]) <= width


def test_a_redrawn_table_continues_a_command_that_the_screen_would_cut(capfd):
    look, words = Look(30, terminal=True), ["kubectl", "describe", "node", "gke-research-prod-a100-spot-pool-7"]
    watch._redraw([look.command(shlex.join(words))], [], "", look)
    rows = re.sub(r"\x1b\[[?0-9]*[A-Za-z]", "", capfd.readouterr().out).splitlines()[1:]
    assert words_of("\n".join(row[:30] for row in rows)) == words
