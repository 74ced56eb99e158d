"""What a new read, a failed one and a slow one do to the screen."""

import re
import threading

import pytest

from clustertop.fleet.clock import Clock
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import Refresher
from clustertop.tui import background
from clustertop.tui.pages import details
from clustertop.tui.rows import row_index
from tests.support.programs import wait_for
from tests.support.tui_driver import driven
from tests.support.tui_fleet import Site, node


def test_the_selection_keeps_its_row_and_its_line(show):
    site = Site(nodes=[node(f"n{number}") for number in range(100)])
    screen = show(site).press("pagedown", "pagedown", "j", "j", "j")
    line, (name, *_) = screen.selected
    site.nodes = [node("new1"), node("new2"), *site.nodes]
    assert screen.refresh().selected[0] == line
    assert screen.selected[1][0] == name
    site.nodes = [machine for machine in site.nodes if machine.name != name]
    assert screen.refresh().selected[0] == line
    assert screen.selected[1][0] == f"n{int(name[1:]) + 1}"


def test_a_big_cluster_keeps_its_rows_while_another_is_read_again(show, monkeypatch):
    monkeypatch.setattr(background, "_FREED_AT_ONCE", 2)
    big, slow = Site(nodes=[node(f"n{number}") for number in range(50)]), Site("west")
    slow.answers.clear()
    screen = show(big, slow).press("/", "n", "4", "enter")
    slow.answers.set()
    screen.until(lambda: "CLUSTER" in screen.text)
    assert screen.column("NAME") == ["n4", *(f"n{number}" for number in range(40, 50))]


def test_sort_filter_and_open_pages_survive(show):
    site = Site()
    screen = show(site).press("s", "S", "/", "g", "1", "enter")
    site.nodes.append(node("g11"))
    assert screen.refresh().column("NAME") == ["g11", "g10", "g1"]
    assert "11 is running" in screen.press("G", "enter", "enter").text
    del site.jobs[0]
    assert "east no longer lists 11" in screen.refresh().text


def test_stale_data_stays_with_its_age_and_cause(show):
    site = Site()
    site.age = 7200
    screen = show(site, Site("west"))
    site.error = "head.example.org refused the connection"
    assert "east is stale, 2h old: head.example.org refused the connection" in screen.refresh().text
    assert [line[0] for line in screen.body[1:]] == ["!"] * 4 + [" "] * 4
    assert screen.text.count("4/12 free") == 2
    assert "east is stale, 2h old" in screen.press("enter").text
    site.error = None
    assert "stale" not in screen.refresh().text


def test_old_data_is_marked_without_the_bars_and_without_a_failed_read(show):
    site = Site()
    site.age = 7200
    screen = show(site).press("enter")
    assert "data up to 2h old" in screen.lines[0]
    site.age = 0
    assert "old" not in screen.refresh().lines[0]


@pytest.mark.parametrize(("cost", "period"), [(1, 10), (2, 10), (16, 80)])
def test_dear_reads_come_less_often(cost, period):
    seconds, used, reads = [0], [0], []
    monitor = Monitor([], 10, clock=Clock(monotonic=lambda: seconds[0]))
    refresher = Refresher(monitor, cpu=lambda: used[0])
    for seconds[0] in range(400):
        refresher.check()
        if not monitor.state().paused and (not reads or seconds[0] >= reads[-1] + 10):
            reads.append(seconds[0])
            used[0] += cost
    assert reads[-1] - reads[-2] == period


def test_a_rest_is_shown_and_its_end_does_not_undo_a_pause():
    seconds, used = [0], [0]
    with driven([], interval=10, clock=Clock(monotonic=lambda: seconds[0]), cpu=lambda: used[0]) as screen:
        used[0] = 10
        assert "next read in 40s" in screen.until(lambda: True).lines[0]
        screen.press("p")
        seconds[0] = 100
        assert "paused" in screen.until(lambda: True).lines[0]
        assert screen.view.monitor.state().paused
        assert "every 10s" in screen.press("p").lines[0]
        assert not screen.view.monitor.state().paused


def test_a_cluster_that_is_down_shows_its_tries_and_is_soon_seen_to_be_back(show):
    site, seconds = Site(), [0]
    site.error = "refused"
    screen = show(site, interval=10, clock=Clock(monotonic=lambda: seconds[0]))
    monitor = screen.view.monitor

    def ten_seconds_later():
        seconds[0] += 10
        monitor.tick()
        wait_for("the round", lambda: not monitor.underway())

    assert re.search(r"east is down: refused +tried \S+ ago, next in 20s", screen.text)
    for _ in range(60):
        ten_seconds_later()
    assert re.search(r"tried \S+ ago, next in [123]0s", screen.press("enter").text)
    assert "r tries again" in screen.press("p").text
    assert "r tries again" in screen.press("e").body[-1]
    screen.press("p")
    site.error = None
    for _ in range(3):
        ten_seconds_later()
    assert "east is down" not in screen.until(lambda: True).text


def test_nothing_of_a_stale_cluster_is_green_and_its_pages_give_their_age(show):
    def has_green():
        colours = [segment.style.color for strip in screen.strips[1:] for segment in strip if segment.style]
        return any(colour and colour.number == 2 for colour in colours)

    site = Site()
    site.age = 7200
    screen = show(site)
    assert has_green()
    site.error = "refused"
    screen.refresh()
    assert not has_green()
    for keys in ["d"], ["3", "enter"]:
        assert "these figures are 2h old" in screen.press(*keys).body[1]
        assert not has_green()


def test_a_dead_cluster_never_looks_empty(show):
    site = Site()
    site.error = "the login has expired; " + "renew it " * 12 + "today"
    screen = show(site)
    assert "0 of 1 cluster" in screen.text
    assert "east is down: the login has expired" in screen.text
    assert "no complete list from east" in screen.text
    assert "today" in screen.body[-1], "the room of the rows goes to the whole error"
    assert screen.press("1").selected[1][:4] == ["east", "?", "down", "?"]
    assert "today" in screen.press("e").text


def test_each_cluster_appears_as_it_answers_and_a_slow_one_blocks_no_key(show):
    slow = Site("west")
    slow.answers.clear()
    screen = show(Site(), slow)
    assert "Reading west" in screen.text
    assert screen.press("3", "j").selected[1][0] == "12"
    slow.answers.set()
    screen.until(lambda: "Reading west" not in screen.text and len(screen.column("ID")) == 6)
    assert screen.selected[1][:2] == ["east", "12"]


def test_rows_and_orders_are_made_off_the_drawing_thread_once_per_snapshot(show, monkeypatch):
    threads, orders = [], row_index.orders
    monkeypatch.setattr(
        row_index, "orders", lambda values: threads.append(threading.current_thread()) or orders(values)
    )
    screen = show()
    made = len(threads)
    screen.press(*"ssSs<<jk")
    assert made > 0
    assert len(threads) == made
    assert threading.current_thread() not in threads


def test_the_trend_grows_with_each_read(show):
    site = Site(nodes=[node("g1", 0)])
    screen = show(site)
    for held in 2, 4:
        site.nodes = [node("g1", held)]
        screen.refresh()
    assert "▁▄▇" in screen.text


def test_pause_stops_the_monitor_and_refresh_still_reads(show):
    site = Site()
    screen = show(site, interval=3600)
    assert "every 3600s" in screen.text
    assert "paused" in screen.press("p").lines[0]
    assert screen.view.monitor.state().paused
    screen.press("r").until(lambda: site.reads == 2)
    assert "paused" not in screen.press("p").lines[0]


def test_holding_the_refresh_key_keeps_to_the_floor(show):
    site, seconds = Site(), [0]
    screen = show(site, least_interval=5, clock=Clock(monotonic=lambda: seconds[0]))
    assert "Refreshing in 5s" in screen.type_ahead(*"r" * 20).text
    assert not screen.view.monitor.underway()
    assert site.reads == 1
    seconds[0] = 5
    screen.until(lambda: site.reads == 2)


def test_an_error_in_the_background_ends_the_view(show, monkeypatch):
    screen = show()
    monkeypatch.setattr(details, "node", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        screen.press("d").until(lambda: False)
