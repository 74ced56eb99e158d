"""Stepping back in time, the chart, and what the present learns from the store."""

import threading
from datetime import timedelta

import pytest
from msgspec.structs import replace

from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Snapshot, totals_of
from clustertop.model.units import now
from clustertop.tui.past import History
from tests.support.recording import reading
from tests.support.tui_fleet import Site, job, node


def read_at(moment, nodes, jobs=()):
    return Snapshot(scheduler="slurm", observed_at=moment, nodes=tuple(nodes), totals=totals_of(nodes), jobs=jobs)


@pytest.fixture
def record(tmp_path):
    """Stores reads of the cluster `east`, and returns that history."""

    def stored(*snapshots, **options):
        location = locate(tmp_path / "history.db")
        with Store(location, writes=True) as store:
            writer = Writer(store)
            for snapshot in snapshots:
                writer.write_read(reading(snapshot, name="east"))
        return History(location, **options)

    return stored


@pytest.fixture
def hour():
    return now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)


@pytest.fixture
def history(record, hour):
    old = read_at(hour, [node("old1", 2)], (job("7", "user1", 2, "old1"),))
    return record(old, read_at(hour + timedelta(hours=1), [node("old2")]))


def go_to(screen, moment):
    return screen.press("@").paste(moment.isoformat()).press("enter")


def test_every_tab_shows_the_moment_under_a_banner_and_one_key_returns(show, history, hour):
    screen = go_to(show(history=history, colour=False), hour)
    assert f"THE PAST: {hour:%Y-%m-%d %H:%M} UTC" in screen.lines[0]
    assert all(segment.style.reverse for segment in screen.strips[0])
    assert "2/4 free" in screen.text
    assert screen.column("NAME") == ["old1"]
    assert screen.press("3").column("ID") == ["7"]
    assert "No: there is no room" in screen.press("f", "3", "enter").text
    assert "THE PAST" in screen.lines[0]
    assert screen.press("escape", "n").column("ID") == ["11", "12", "13"]
    assert "THE PAST" not in screen.text


def test_steps_go_by_hours_and_days_and_a_gap_is_never_empty(show, history, hour):
    screen = go_to(show(history=history), hour)
    assert screen.press("]").column("NAME") == ["old2"]
    assert "east is stale, 1h old: nothing was recorded" in screen.press("]").text
    assert screen.press("[", "[").column("NAME") == ["old1"]
    assert "no complete list from east" in screen.press("{").text
    assert "THE PAST" not in screen.press("}", "}").text


def test_a_cluster_that_the_store_lacks_is_unknown_in_the_past(show, history, hour):
    screen = go_to(show(Site(), Site("west"), history=history), hour)
    assert "west is down: the history has nothing of it" in screen.text
    assert screen.column("NAME")[0] == "old1"


def test_without_a_history_it_stays_in_the_present_and_says_how_to_start_one(show):
    screen = show().press("[")
    assert "`clustertop record` starts a history" in screen.text
    assert "THE PAST" not in screen.text
    assert "Nothing is known of this period" in screen.press("H").text


def test_a_wrong_time_is_refused(show, history):
    assert "teatime" in "".join(show(history=history).press("@").paste("teatime").press("enter").lines[:-2])


def test_a_damaged_store_is_named_and_the_present_goes_on(show, tmp_path):
    (damaged := tmp_path / "h.db").write_text("no database " * 100)
    screen = show(history=History(locate(damaged)), size=(200, 24)).press("6")
    assert "no power" in screen.text
    assert "h.db" in screen.text
    assert "THE PAST" not in screen.press("[").text


def test_a_store_that_hangs_blocks_no_key(show, history, hour, monkeypatch):
    answers, state_at = threading.Event(), history.state_at
    monkeypatch.setattr(history, "state_at", lambda *arguments: answers.wait(120) and state_at(*arguments))
    screen = show(history=history)
    screen.waits_for_workers = False
    go_to(screen, hour).press("3").until(lambda: "ACCELERATORS" in screen.text and "user2" in screen.text)
    assert "reading the history" in screen.lines[0]
    answers.set()
    screen.until(lambda: "THE PAST" in screen.text)
    assert "user2" not in screen.text, "the rows of the present never stand under the banner"


def test_the_chart_marks_the_moment_and_grows_to_take_it_in(show, history, hour):
    screen = show(history=history, size=(80, 30)).press("H")
    assert "east: GPUs, on average" in screen.text
    assert "▲" not in screen.text
    column = go_to(screen, hour).place_of("▲")[0]
    assert screen.press("[").place_of("▲")[0] < column
    assert f"{now() - timedelta(days=7):%Y-%m-}" in screen.press("{").body[1]
    assert "▲" in screen.text


def test_it_can_open_on_a_moment(show, history, hour):
    assert show(history=history, at=hour).column("NAME") == ["old1"]


def test_the_problems_tab_knows_flapping_nodes_and_the_chart_their_events(show, record, hour):
    states = ["ready", "down"] * 5 + ["ready"]
    first = read_at(hour, [node("g1")])
    reads = [
        replace(first, observed_at=hour + timedelta(minutes=minute), nodes=(node("g1", state=state),))
        for minute, state in enumerate(states)
    ]
    screen = show(history=record(*reads))
    assert "flapping" in screen.press("6").text
    assert "g1" in screen.press("H", "d").text
