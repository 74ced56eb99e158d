"""`when --usually` on a store whose node is full in office hours."""

import pytest
from msgspec.structs import replace

from clustertop.analysis.when import usually
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.server.past import ServedHistory
from tests.support.past import import_runs, run
from tests.support.recording import at, node, reading, snapshot
from tests.support.serve import site as served_site

MONDAY = -10 * 60
"""In the minutes of `at`."""
PERIOD = {"since": "2026-01-05T00:00:00Z", "until": "2026-01-19T00:00:00Z"}


def read_at(hours):
    """It is full from 9 to 17 on weekdays, and on the second Saturday."""
    day, hour = divmod(hours, 24)
    gpus = 8 if (day % 7 < 5 and 9 <= hour < 17) or day == 12 else 2
    return snapshot(MONDAY + 60 * hours, nodes=[node(gpus=gpus)], scheduler="local")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """No Sunday was recorded."""
    path = tmp_path_factory.mktemp("usually") / "history.db"
    with Store(locate(path), writes=True) as store:
        writer = Writer(store, 3600)
        for hours in [*range(6 * 24 + 1), *range(7 * 24, 13 * 24 + 1), 15 * 24]:
            writer.write_read(reading(read_at(hours)), has_finished_jobs=False)
    return path


def asked(history, zone="UTC", gpus=4):
    period = "--since", PERIOD["since"], "--until", PERIOD["until"]
    return "when", "--usually", "--gpu", gpus, "--history", history, "--timezone", zone, *period


def by_hour(rows):
    return {(row["weekday"], row["hour"]): (row["chance"], row["weeks"]) for row in rows}


def test_each_hour_has_its_chance_and_a_gap_has_none(cli, history):
    document = cli.json(*asked(history))
    hours = by_hour(document["rows"])
    assert len(hours) == 168
    assert [hours["Tue", hour] for hour in (8, 9, 16, 17)] == [(1, 2), (0, 2), (0, 2), (1, 2)]
    assert hours["Sat", 3] == (0.5, 2)
    assert hours["Sun", 12] == (None, 0)
    assert document["weeks"][0]["best"][0] == {"weekday": "Mon", "hour": 17, "hours": 16, "chance": 1}


def test_the_hours_are_those_of_the_users_zone(cli, history):
    hours = by_hour(cli.rows(*asked(history, "Asia/Tokyo")))
    assert [hours["Tue", 17][0], hours["Tue", 18][0], hours["Wed", 1][0], hours["Wed", 2][0]] == [1, 0, 0, 1]


def test_the_map_needs_no_colour(cli, history):
    text = cli(*asked(history)).stdout
    assert f"Tue {'██' * 9}{' ·' * 8}{'██' * 7}  2\n" in text
    assert f"Sun {' ?' * 24}  0\n" in text
    assert "Best: Mon 17:00 to Tue 09:00 (100%)" in " ".join(text.split())


def test_a_large_cluster_is_judged_in_blocks(cli, history, monkeypatch):
    monkeypatch.setattr(usually, "_RECORDS_A_WEEK", 60)
    document = cli.json(*asked(history))
    hours = by_hour(document["rows"])
    assert document["weeks"][0]["block_hours"] == 3
    assert [hours["Tue", hour][0] for hour in (6, 8, 9, 11)] == [1, 1, 0, 0]


def test_of_a_very_large_cluster_only_the_latest_moments_are_judged(cli, history, monkeypatch):
    monkeypatch.setattr(usually, "_RECORDS_A_WEEK", 0)
    monkeypatch.setattr(usually, "_FEWEST_MOMENTS", 1)
    rows = cli.json(*asked(history))["rows"]
    assert sum(row["moments"] for row in rows) == 12  # They are the hours of one block.


def test_a_job_that_never_fits_is_told_so(cli, history):
    assert "could never have started" in cli(*asked(history, gpus=9)).stdout


def test_what_fit_cannot_tell_is_no_chance_of_zero(cli, tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        writer = Writer(store, 3600)
        for minute in 0, 60, 120:
            writer.write_read(reading(replace(snapshot(minute), nodes=None)), has_finished_jobs=False)
    document = cli.json(*asked(tmp_path / "history.db"))
    assert {row["chance"] for row in document["rows"]} == {None}
    assert document["weeks"][0]["message"].startswith("It cannot be told")


def test_an_accounting_alone_is_named_as_the_cause(cli, tmp_path):
    with Store(locate(tmp_path / "history.db"), writes=True) as store:
        import_runs(Writer(store), [run()], at(-60), at(600))
    assert "only the accounting" in cli(*asked(tmp_path / "history.db"), status=3).stdout


@pytest.mark.parametrize("hidden_names", [False, True])
def test_the_api_gives_the_same_hours(cli, history, hidden_names):
    served_history = ServedHistory(locate(history), is_shared=True)
    with served_site(reading(read_at(15 * 24)).report, history=served_history, hidden_names=hidden_names) as served:
        rows = served.json("/api/v1/usually", gpu="4", timezone="UTC", limit="200", **PERIOD)["rows"]
    assert by_hour(rows) == by_hour(cli.rows(*asked(history)))


def test_the_demo_has_a_usual_week(cli):
    demo = "demo:?at=2026-01-05T08:00:00Z&clusters=1"
    period = "--since", "2026-01-04T00:00:00Z", "--until", "2026-01-04T06:00:00Z", "--timezone", "UTC"
    rows = cli.rows("when", "--usually", "--gpu", "1", "--from", demo, *period)
    assert [row["hour"] for row in rows if row["moments"]] == [0, 1, 2, 3, 4, 5]


def test_it_needs_a_request(cli, history):
    assert "say what the job needs" in cli("when", "--usually", "--history", history, status=2).stderr
