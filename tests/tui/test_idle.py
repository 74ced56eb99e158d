"""The idle tab, with a stand-in for the query. The command's and the server's tests use a real Prometheus."""

import threading
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from clustertop.analysis.status import Measured
from clustertop.measurements import keeper
from clustertop.measurements.keeper import MAX_AGE, MeasurementKeeper
from clustertop.model.measurement import Measurement
from clustertop.model.units import now
from clustertop.sources.address import SharedOptions
from tests.support.tui_fleet import Site, job, node

ALL_CLEAR = "none is idle"
LONG_AGO = now() - timedelta(days=1)


class MeasuredSite(Site):
    """One job holds one card, and its Prometheus answers only while `measures` is set."""

    def __init__(self):
        super().__init__(nodes=[node("g1", 1, gpus=1)], jobs=[job("11", "user1", 1, "g1", started_at=LONG_AGO)])
        self.busy, self.failure, self.queries = 0, None, []
        self.measures = threading.Event()
        self.measures.set()

    @property
    def entry(self):
        return replace(super().entry, shared=SharedOptions(prometheus="http://127.0.0.1:1"))

    def fetch(self, clusters, seconds):
        self.queries.append((threading.current_thread(), seconds))
        self.measures.wait(120)
        card = Measurement(hosts=("g1",), index=0, now=self.busy, peak=self.busy, seconds=seconds)
        return {self.name: Measured(seconds, error=self.failure) if self.failure else Measured(seconds, [card])}


@pytest.fixture
def site(monkeypatch):
    site = MeasuredSite()
    monkeypatch.setattr(keeper, "MeasurementKeeper", partial(MeasurementKeeper, min_interval=0, fetch=site.fetch))
    yield site
    site.measures.set()


def wait_for_words(screen, text):
    return screen.until(lambda: text in screen.words)


def test_prometheus_is_asked_only_once_the_tab_is_open_and_never_on_the_drawing_thread(show, site):
    screen = show(site).press(*"134562").refresh()
    assert site.queries == []
    wait_for_words(screen.press("7"), "Prometheus measures 1 card")
    assert screen.column("JOB")[0] == "11"
    assert [thread for thread, _ in site.queries if thread is threading.current_thread()] == []
    assert "11 is running in batch on east" in screen.press("enter").text
    assert "g1 in east" in screen.press("escape", "d").text


def test_measurements_that_have_not_come_are_no_all_clear_and_block_no_key(show, site):
    site.busy = 90
    site.measures.clear()
    screen = show(site).press("7")
    assert "its Prometheus has not answered yet" in screen.words
    assert ALL_CLEAR not in screen.words
    assert screen.press("3").column("ID") == ["11"]
    site.measures.set()
    wait_for_words(screen.press("7"), ALL_CLEAR)


def test_a_failure_takes_the_all_clear_back(show, site):
    site.busy = 90
    screen = wait_for_words(show(site).press("7"), ALL_CLEAR)
    site.failure = "its Prometheus failed: refused"
    wait_for_words(screen.refresh(), site.failure)
    assert ALL_CLEAR not in screen.words


def test_old_measurements_are_no_all_clear(show, site):
    site.busy, site.age = 90, 2 * MAX_AGE
    screen = wait_for_words(show(site).press("7"), ALL_CLEAR)
    site.measures.clear()
    site.age = 0
    assert "measurements are too old" in screen.refresh().words
    assert ALL_CLEAR not in screen.words


def test_another_window_is_measured_anew(show, site):
    screen = wait_for_words(show(site).press("7"), "30m")
    screen.press(*":for=2h", "enter").until(lambda: "1 0 0% ? 2h" in screen.words)
    assert [seconds for _, seconds in site.queries] == [1800, 7200]


def test_clusters_without_measurements_are_named_beside_the_rows_of_the_others(show, site):
    screen = show(site, *(Site(f"site{number}") for number in range(12))).press("7")
    wait_for_words(screen, "FINDING")
    assert "Rows may be missing for site0" in screen.text
    assert "site10, site11: nothing measures its cards" in screen.press("i", "G").words


def test_without_any_measurements_it_says_what_to_set(show):
    screen = show().press("7")
    assert "which are idle is unknown; set its option `prometheus`" in screen.words
    assert ALL_CLEAR not in screen.words
