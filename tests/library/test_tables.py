import runpy
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import clustertop
from clustertop import ConfigError, IncompleteError, IncompleteWarning
from clustertop.answers import catalog
from tests.support.programs import ROOT
from tests.support.serve import DEMO, LAB, changed, down, read, stale

NEEDS = {"if-drained": {"name": "a100-1"}, "usually": {"gpu": 1}}


@pytest.mark.parametrize("name", catalog.tables())
def test_every_table_is_flat(name):
    rows = clustertop.table(name, read(LAB), partial=True, **NEEDS.get(name, {}))
    assert [status.cluster for status in rows.clusters] == ["lab"]
    assert all(list(row) == rows.columns for row in rows)
    plain = str, int, float, datetime, tuple, type(None)
    assert [value for row in rows for value in row.values() if not isinstance(value, plain)] == []
    assert pd.DataFrame(rows, columns=rows.columns).shape == (len(rows), len(rows.columns))


@pytest.mark.parametrize("clusters", [read(DEMO), DEMO, [DEMO]], ids=["reports", "address", "addresses"])
def test_filters_are_the_commands_flags(cli, clusters):
    flags = "--state", "running,pending", "--sort", "-age", "--cluster", "*hpc", "-n", "a100"
    expected = cli.rows("jobs", *flags, "--from", DEMO)
    rows = clustertop.table(
        "jobs", clusters, state=["running", "pending"], sort="-age", cluster="*hpc", namespace="a100"
    )
    assert [row["id"] for row in rows] == [row["id"] for row in expected] != []


def test_keys_within_keys_are_joined_by_dots(cli):
    (expected,) = cli.rows("nodes", "a100-1", "--from", LAB)
    (row,) = clustertop.table("nodes", read(LAB), search="a100-1")
    assert row["accelerators.gpu/a100-sxm4-80gb.free"] == expected["accelerators"]["gpu/a100-sxm4-80gb"]["free"]


def test_a_dead_cluster_raises_and_the_error_has_the_other_rows():
    reports = [*read(LAB), down(*read(LAB))]
    with pytest.raises(IncompleteError, match="dead is down: it did not answer") as raised:
        clustertop.table("nodes", reports)
    assert raised.value.rows == clustertop.table("nodes", read(LAB))
    assert clustertop.table("nodes", reports, partial=True).incomplete == ["dead"]


@pytest.mark.parametrize("trouble", ["no cluster", "stale", "no jobs"])
def test_what_is_not_known_never_passes_for_no_rows(trouble):
    (lab,) = read(LAB)
    reports = {"no cluster": [], "stale": [stale(lab)], "no jobs": [changed(lab, jobs=None)]}[trouble]
    with pytest.raises(IncompleteError):
        clustertop.table("jobs", reports, name="absent")


def test_cards_that_nothing_measures_never_pass_for_busy():
    with pytest.raises(IncompleteError, match="nothing measures"):
        clustertop.table("idle", read(LAB), for_="2h")


def test_no_rows_from_a_complete_list_mean_none():
    rows = clustertop.table("jobs", read(LAB), name="absent")
    assert rows == []
    assert "state" in rows.columns


def test_rows_that_may_lack_others_come_with_a_warning():
    with pytest.warns(IncompleteWarning, match="no complete list from lab"):
        assert clustertop.table("jobs", [*read(DEMO), changed(*read(LAB), jobs=None)])


@pytest.mark.parametrize(
    ("name", "filters", "message"),
    [
        ("node", {}, "did you mean 'nodes'"),
        ("fit", {}, "there is no table 'fit'"),
        ("nodes", {"stat": "down"}, "did you mean 'state'"),
        ("nodes", {"name": []}, "would let every row pass"),
        ("nodes", {"name": {"a": 1}}, "cannot be a dict"),
        ("nodes", {"cluster": "absent"}, "absent"),
        ("nodes", {"queue": ["a", "b"]}, "given 2 times"),
        ("jobs", {"all": True}, "may lack the finished jobs"),
        ("problems", {"check": True}, "no parameter 'check'"),
        ("events", {"follow": True}, "no parameter 'follow'"),
    ],
)
def test_wrong_words_are_refused(name, filters, message):
    with pytest.raises(ConfigError, match=message):
        clustertop.table(name, read(LAB), **filters)


def test_a_source_with_its_own_past_needs_no_history(cli):
    flags = "--from", DEMO, "--at", "2026-01-03T10:00:00Z"
    rows = clustertop.table("jobs", DEMO, at="2026-01-03T10:00:00Z")
    assert [row["id"] for row in rows] == [row["id"] for row in cli.rows("jobs", *flags)] != []


def test_a_number_from_pandas_is_a_number():
    assert clustertop.Request.parse(gpu=np.int64(2), cpu=np.float64(4)).resources == {"gpu": 2, "cpu": 4000}


def test_the_pandas_example_adds_up_to_the_commands_figure(cli, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["with_pandas.py", LAB])
    held = runpy.run_path(str(ROOT / "examples/with_pandas.py"))["held"]
    assert "lab" in capsys.readouterr().out
    assert held.sum() == sum(row["gpu_allocated"] for row in cli.rows("nodes", "--from", LAB)) > 0
