import json
import shutil
from collections import Counter

import pytest

from clustertop.analysis.usage import GROUPINGS
from tests.support.kube_objects import claim, device, listed, node, pod, resource_slice
from tests.support.kubernetes import LAB
from tests.support.slurm_output import DATA

DEMO = "demo:?at=2026-01-05T10:00:00Z"


@pytest.mark.parametrize("by", GROUPINGS)
@pytest.mark.parametrize("source", [LAB, DEMO])
def test_the_rows_add_up_to_the_summary(cli, source, by):
    held, waiting = Counter(), Counter()
    for row in cli.rows("usage", "--by", by, "--from", source):
        assert not row["unexplained"]
        for key, field in (row["resource"], "allocated"), ("cpu", "cpu"), ("memory", "memory"):
            held[row["cluster"], key] += row[field]
            waiting[row["cluster"], key] += row["waiting" if field == "allocated" else f"waiting_{field}"]
    summary = [row for row in cli.rows("--from", source) if not row["resource"].startswith(("other", "storage"))]
    assert +held == +Counter({(row["cluster"], row["resource"]): row["allocated"] or 0 for row in summary})
    assert +waiting == +Counter({(row["cluster"], row["resource"]): row["waiting"] for row in summary})


def test_who_holds_most_comes_first(cli):
    rows = cli.rows("usage", "--from", LAB, "--model", "a100,t4")
    assert [(row["name"], row["allocated"], row["jobs"]) for row in rows] == [("ml", 14, 8), ("infer", 3, 3)]


def test_a_card_that_listed_shares_take_is_not_put_down_to_a_hidden_job(cli, tmp_path):
    for path in DATA.glob("24.11/rest-*.json"):
        shutil.copy(path, tmp_path)
    source = "--from", tmp_path, "--resource", "gpu/t4"
    assert [(row["allocated"], row["held_as_shares"]) for row in cli.rows("usage", *source)] == [(1, True)]
    assert "(held as shares)" in cli("usage", *source).stdout


def test_what_no_visible_job_explains_has_its_own_row(cli, tmp_path):
    cards = resource_slice("n", [device("a"), device("b")]), claim("orphan", on="n", devices=["a"])
    (tmp_path / "saved").write_text(json.dumps(listed(node("n"), pod("p", "n"), *cards)))
    last = cli.rows("usage", "--from", tmp_path / "saved")[-1]
    assert last["unexplained"] is True
    assert last["resource"] == "gpu/h100"
    assert last["allocated"] == 1
    assert "(no visible job)" in cli("usage", "--from", tmp_path / "saved").stdout


def test_without_jobs_who_holds_what_is_unknown(cli, tmp_path):
    (tmp_path / "saved").write_text(json.dumps(listed(node("n"))))
    (row,) = cli.rows("usage", "--from", tmp_path / "saved")
    assert row["unexplained"] is True
    assert row["cpu"] is None
    assert row["waiting"] is None


def test_other_words_for_a_queue_and_one_users_jobs(cli):
    demo = "--from", "demo:?at=2026-01-05T10:00:00Z"
    assert cli.rows("usage", "--by", "partition", *demo) == cli.rows("usage", "--by", "queue", *demo)
    assert {row["name"] for row in cli.rows("usage", "--user", "user02", *demo)} == {"user02"}
