"""YAML and CSV say what the JSON says, and are written as they go."""

import csv
import io
import json
from typing import Any

import pytest
import ruamel.yaml
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import Struct

from clustertop.answers.catalog import tables
from clustertop.model import FORMAT, SnapshotFile
from clustertop.render import data
from clustertop.render.by_column import BATCH
from clustertop.render.data import TableDocument, as_json
from clustertop.text import safe
from tests.support.formats import as_csv, as_yaml
from tests.support.serve import DEMO, read

READERS = {"1.1": yaml.safe_load, "1.2": lambda text: ruamel.yaml.YAML(typ="safe", pure=True).load(text)}
AWKWARD = *"-?:,[]{}#&*!|>'\"%@`~=<.+ \t\n\r\\;0_aeyN\x85\xa0\u2028\ufeff\U0001f600", "null", "no", "<<", "---", "%s"
TEXTS = st.text() | st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | TEXTS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3), max_leaves=8
)


class Row(Struct):
    name: str
    value: Any = None


class Sparse(Struct, omit_defaults=True, rename="camel"):
    some_name: str | None = None


def same(one, other):
    """Unlike `==`, it tells 1 from 1.0 and true, and minds the order of keys."""
    return json.dumps(one) == json.dumps(other)


@pytest.mark.parametrize("version", READERS)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES)
@example([1e16, 1e-7, 1.0, -0.0, 1, True, "1"])
@example({"k" * 1100: {"\u20ac" * 200: [[], {}, [[1], {"a": [2]}]]}})
@example([Sparse(), Sparse("a"), Row("b", Row("c", [Row("d")]))])
def test_yaml_reads_back_as_the_json(version, value):
    document = TableDocument([], [Row("a", value)])
    assert same(READERS[version](as_yaml(document)), json.loads(as_json(document)))


@pytest.mark.parametrize("version", READERS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.builds(Row, TEXTS, VALUES), min_size=5, max_size=8))
def test_a_long_table_reads_back_as_the_json_too(version, rows):
    document = TableDocument([], rows * 10)
    assert same(READERS[version](as_yaml(document)), json.loads(as_json(document)))


def test_a_whole_snapshot_reads_back_as_the_json():
    document = SnapshotFile(FORMAT, read(DEMO))
    assert same(yaml.load(as_yaml(document), yaml.CSafeLoader), json.loads(as_json(document)))


@pytest.mark.parametrize("name", tables())
def test_the_rows_of_every_table_have_all_their_fields_in_json(name):
    """CSV takes its header and its cells from the fields."""
    row_type = tables()[name].row_type
    assert not row_type.__struct_config__.omit_defaults
    assert row_type.__struct_encode_fields__ == row_type.__struct_fields__


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TEXTS)
def test_csv_keeps_a_text_but_for_the_marks_against_formulas(text):
    (_, row) = csv.reader(io.StringIO(as_csv(Row, [Row(text, 7)])))
    assert row[0].replace("'", "") == safe(text).replace("'", "")
    assert not row[0].lstrip().startswith(tuple("=+-@"))
    assert row[1] == "7"


@pytest.mark.parametrize(
    ("value", "cell"),
    [(None, ""), (True, "true"), (-3, "-3"), (0.5, "0.5"), ("", ""), ((), ""), (("a", "b"), "a b"), ({}, "{}")],
)
def test_a_csv_cell(value, cell):
    assert as_csv(Row, [Row("a", value)]) == f"name,value\na,{cell}\n"


@settings(derandomize=True, deadline=None, max_examples=100)
@given(VALUES | st.lists(st.text("anul0 -.", max_size=4), max_size=3))
@example("null")
@example([True, 1])
def test_a_csv_cell_does_not_depend_on_the_others_in_its_column(value):
    alone, beside_a_formula = as_csv(Row, [Row("a", value)]), as_csv(Row, [Row("a", value), Row("a", "=1")])
    assert beside_a_formula == f"{alone}a,'=1\n"


@pytest.mark.parametrize(
    "write",
    [lambda rows: data.as_csv(Row, rows), lambda rows: data.as_document(TableDocument([], rows), "yaml")],
    ids=["csv", "yaml"],
)
def test_many_rows_come_in_pieces_and_in_order(write):
    names = [f"job{number}" for number in range(6 * BATCH + 1)]
    pieces = list(write([Row(name) for name in names]))
    assert max(piece.count("job") for piece in pieces) == BATCH
    assert [word for word in "".join(pieces).replace(",", " ").split() if word.startswith("job")] == names
