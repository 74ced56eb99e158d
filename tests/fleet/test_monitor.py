import gc
import threading
import weakref
from collections import Counter
from dataclasses import replace

import pytest
from msgspec import structs

from clustertop.cli.watch import refresh_policy
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet import on_demand
from clustertop.fleet.clock import Clock
from clustertop.fleet.monitor import SWEEP_SECONDS, Monitor
from clustertop.fleet.on_demand import OnDemand
from clustertop.model import Report, Snapshot, SourceError
from clustertop.model.units import now
from clustertop.sources.address import Address
from clustertop.sources.base import Cluster, Source
from tests.support.programs import wait_for

PATIENCE = 60


class Scripted(Source):
    """Its clusters and its listing (as None) can be made to fail or hang. A snapshot's version counts the reads."""

    def __init__(self, *names, name="site"):
        self.name, self.names, self.many = name, list(names), len(names) != 1
        self.calls, self.failing, self.relayed, self.gates = Counter(), set(), {}, {}
        self.closed, self.error_code = False, "unreachable"

    def hold(self, name):
        self.gates[name] = threading.Event()
        return self.gates[name]

    def _call(self, name, attempt):
        self.calls[name] += 1
        attempt.progress("halfway")
        if name in self.gates:
            self.gates[name].wait(PATIENCE)
        if name in self.failing:
            raise SourceError(self.error_code, f"{name or 'the list'} is unreachable", "")

    def clusters(self, attempt):
        self._call(None, attempt)
        return [self.cluster_with_id(name) for name in self.names]

    def cluster_with_id(self, name):
        def read(attempt):
            self._call(name, attempt)
            snapshot = Snapshot(scheduler="test", version=str(self.calls[name]), observed_at=now())
            return self.relayed.get(name) or Report(cluster=name, status="ok", attempted_at=now(), snapshot=snapshot)

        return Cluster(name, read, name)

    def close(self):
        self.closed = True


def entry_of(source):
    return ConfiguredSource(Address("test", target=source.name), source, "a test", timeout=100)


class Bench:
    """A Monitor that is not started, with a clock that is moved by hand."""

    def __init__(self, *sources, interval=10, **options):
        self.time = 0
        self.entries = [entry_of(source) for source in sources]
        self.monitor = Monitor(self.entries, interval, clock=Clock(monotonic=lambda: self.time), **options)

    def advance(self, seconds=0, busy=()):
        self.time += seconds
        self.monitor.tick()
        return self.settle(busy)

    def settle(self, busy=()):
        wait_for("the reads", lambda: self.monitor.underway() == [(name, "halfway") for name in busy])
        return {report.cluster: report for report in self.monitor.state().reports}

    def fresh(self, max_age, native_id=None):
        return OnDemand(self.monitor).report(self.entries[0], max_age, native_id)


def statuses(reports):
    return {name: report.status for name, report in reports.items()}


def test_each_cluster_is_read_once_per_interval():
    source = Scripted("a", "b")
    bench = Bench(source)
    assert bench.monitor.state().first_reads == ("site",)
    assert statuses(bench.advance()) == {"a": "ok", "b": "ok"}
    state = bench.monitor.state()
    bench.advance(9)
    assert bench.monitor.state() is state
    bench.advance(1)
    assert source.calls == {None: 2, "a": 2, "b": 2}
    assert bench.monitor.state().entries == (bench.entries[0],) * 2


@pytest.mark.parametrize("failing", ["a", None])
def test_a_cluster_that_could_not_be_reached_is_soon_seen_to_be_back(failing):
    source = Scripted("a", "b")
    source.failing = {failing}
    bench = Bench(source)
    for _ in range(60):
        bench.advance(10)
    source.failing = set()
    for _ in range(3):
        reports = bench.advance(10)
    assert reports["a"].status == "ok"


@pytest.mark.parametrize("failing", ["a", None])
def test_failures_double_the_wait_up_to_a_cap_and_success_resets_it(failing):
    source = Scripted("a", "b")
    source.failing, source.error_code = {failing}, "timeout"
    bench = Bench(source, longest_backoff=80)
    tries = []
    for step in range(33):
        source.failing = source.failing if step < 30 else set()
        before = source.calls[failing]
        bench.advance(10 if step else 0)
        tries += [bench.time] * (source.calls[failing] - before)
    assert tries == [0, 20, 60, 140, 220, 300, 310, 320]
    assert source.calls["b"] == (33 if failing else 3)


@pytest.mark.parametrize("failing", ["a", None])
def test_a_failure_keeps_the_last_good_snapshot(failing):
    source = Scripted("a", "never")
    source.failing = {"never"}
    bench = Bench(source)
    good = bench.advance()["a"]
    source.failing.add(failing)
    reports = bench.advance(10)
    assert statuses(reports) == {"a": "stale", "never": "down"}
    assert reports["a"].snapshot is good.snapshot
    assert reports["a"].error_code == "unreachable"
    assert reports["a"].native_id == "a"
    source.failing = {"never"}
    assert bench.advance(10)["a"].status == "stale"
    assert bench.advance(10)["a"].status == "ok"
    assert bench.settle()["a"].error is None


def test_a_source_that_never_listed_is_one_down_report():
    source = Scripted("a", "b")
    source.failing = {None}
    bench = Bench(source)
    assert statuses(bench.advance()) == {"site": "down"}
    source.failing = set()
    assert statuses(bench.advance(20)) == {"a": "ok", "b": "ok"}


def test_a_relayed_down_report_is_stale_here_without_backing_off():
    source = Scripted("a")
    bench = Bench(source)
    good = bench.advance()["a"]
    source.relayed["a"] = Report(cluster="a", status="down", error="far away", attempted_at=now(), via=("hub",))
    report = bench.advance(10)["a"]
    assert report.status == "stale"
    assert report.error == "far away"
    assert report.via == ("hub",)
    assert report.snapshot == good.snapshot
    source.relayed.clear()
    assert bench.advance(10)["a"].status == "ok"


def test_clusters_appear_as_they_answer_and_leave_with_the_list():
    source = Scripted("slow", "quick")
    gate, bench = source.hold("slow"), Bench(source)
    assert statuses(bench.advance(busy=["slow"])) == {"quick": "ok"}
    assert bench.monitor.state().first_reads == ("slow",)
    gate.set()
    assert list(bench.settle()) == ["slow", "quick"]
    source.names = ["quick", "new"]
    assert list(bench.advance(10)) == ["quick", "new"]


@pytest.mark.parametrize("hanging", ["a", None])
def test_what_hangs_times_out_and_is_never_read_twice_at_once(hanging):
    source = Scripted("a", "b")
    bench = Bench(source)
    bench.advance()
    gate = source.hold(hanging)
    bench.advance(10, busy=[hanging or "site"])
    for _ in range(5):
        report = bench.advance(1000)["a"]
        bench.monitor.refresh()
        bench.settle()
    assert report.status == "stale"
    assert report.error_code == "timeout"
    assert source.calls[hanging] == 2
    gate.set()
    wait_for("a new read", lambda: bench.advance(50)["a"].status == "ok")


def test_a_hanging_cluster_that_leaves_the_list_and_returns_is_not_read_again():
    source = Scripted("a", "b")
    gate, bench = source.hold("a"), Bench(source)
    bench.advance(busy=["a"])
    for names in ["b"], ["a", "b"], ["b"], ["a", "b"]:
        source.names = names
        bench.advance(1000)
    assert source.calls["a"] == 1
    gate.set()


def test_what_a_listing_read_is_not_kept_between_rounds():
    source, listed = Scripted("a"), []

    def clusters(attempt):
        listed.append(weakref.ref(cluster := source.cluster_with_id("a")))
        return [cluster]

    source.clusters = clusters
    bench = Bench(source)
    bench.advance()
    wait_for("the cluster to be let go", lambda: gc.collect() >= 0 and listed[0]() is None)
    assert statuses(bench.settle()) == {"a": "ok"}


def test_a_failure_that_holds_its_reply_in_a_cycle_is_let_go():
    source, replies = Scripted("a"), []

    def clusters(attempt):
        replies.append(weakref.ref(reply := Scripted()))
        reply.error = SourceError("bad_reply", "it was cut off", "")
        raise reply.error

    source.clusters, bench = clusters, Bench(source, interval=None)
    gc.disable()  # a few large objects never reach Python's own threshold
    try:
        with bench.monitor:
            bench.fresh(0).result(PATIENCE)
            assert replies[0]() is not None

            def let_go():
                bench.time += SWEEP_SECONDS
                bench.fresh(0).result(PATIENCE)
                return replies[0]() is None

            wait_for("the first reply to be let go", let_go)
    finally:
        gc.enable()


def test_a_live_view_cannot_make_it_read_more_often_than_a_source_allows():
    scheduler, file = Scripted("a", name="scheduler"), Scripted("b", name="file")
    file.least_interval = 0.5
    pace = refresh_policy([entry_of(scheduler), entry_of(file)], "1", "--watch")
    bench = Bench(scheduler, file, interval=pace.interval)
    for second in range(11):
        bench.advance(min(second, 1))
    assert scheduler.least_interval == 5
    assert scheduler.calls["a"] == 3


@pytest.mark.parametrize("status", ["ok", "down"])
def test_a_cluster_from_two_hubs_is_there_once_under_its_own_name_also_when_they_fail(status):
    near, far = Scripted("a", name="near"), Scripted("a", name="far")
    snapshot = Snapshot(scheduler="test", observed_at=now()) if status == "ok" else None
    report = Report(cluster="a", source="k8s:", native_id="a", status=status, attempted_at=now(), snapshot=snapshot)
    near.relayed["a"] = structs.replace(report, via=("n#1",))
    far.relayed["a"] = structs.replace(report, via=("n#1", "f#2"))
    assert list(Bench(far, near).advance()) == ["far/a", "near/a"]
    near.is_hub = far.is_hub = True
    bench = Bench(far, near)
    for failing in set(), {None}:
        near.failing = failing
        assert {name: report.via for name, report in bench.advance(10).items()} == {"a": ("n#1",)}


def test_pause_refresh_and_resume():
    source = Scripted("a")
    source.failing = {"a"}
    bench = Bench(source)
    bench.advance()
    bench.monitor.pause()
    bench.advance(1000)
    assert source.calls["a"] == 1
    assert bench.monitor.state().paused
    source.failing = set()
    bench.monitor.refresh()
    assert statuses(bench.settle()) == {"a": "ok"}
    bench.monitor.resume()
    bench.advance(10)
    assert source.calls["a"] == 3
    assert not bench.monitor.state().paused


def test_patterns_choose_what_is_read():
    source, other, dead = Scripted("gpu-1", "cpu-1"), Scripted("x", name="other"), Scripted("y", name="dead")
    dead.failing = {None}
    assert list(Bench(source, other, dead, patterns=["gpu-*"]).advance()) == ["gpu-1"]
    assert source.calls["cpu-1"] == other.calls["x"] == 0
    bench = Bench(source, patterns=["gpu1"])
    assert bench.advance() == {}
    assert bench.monitor.state().problem == "no cluster is named 'gpu1'; did you mean 'gpu-1'?"


def test_equal_names_get_their_source_in_front():
    assert list(Bench(Scripted("a", name="one"), Scripted("a", name="two")).advance()) == ["one/a", "two/a"]


def test_a_reload_keeps_what_is_unchanged():
    kept, dropped = Scripted("a", name="kept"), Scripted("b", name="dropped")
    bench = Bench(kept, dropped)
    before = bench.advance()["a"]
    twin, added = Scripted("a", name="kept"), Scripted("c", name="added")
    bench.monitor.replace([entry_of(added), replace(entry_of(twin), timeout=7)])
    reports = bench.advance(1)
    assert list(reports) == ["c", "a"]
    assert reports["a"] == before
    assert kept.calls["a"] == 1
    assert not kept.closed
    assert twin.closed
    assert dropped.closed
    assert bench.monitor.state().entries[1].timeout == 7


@pytest.mark.parametrize("native_id", [None, "a"])
def test_on_demand_reads_are_shared_and_only_when_too_old(native_id):
    source = Scripted("a")
    gate, bench = source.hold("a"), Bench(source, interval=None)
    bench.advance(1000)
    assert not source.calls
    burst = [bench.fresh(30, native_id) for _ in range(20)]
    wait_for("the read", lambda: source.calls["a"])
    burst += [bench.fresh(30, native_id) for _ in range(20)]
    assert not burst[0].cancel()
    gate.set()
    assert {future.result(PATIENCE).snapshot.version for future in burst} == {"1"}
    bench.time += 29
    assert bench.fresh(30, native_id).result(0).snapshot.version == "1"
    bench.time += 1
    assert bench.fresh(30, native_id).result(PATIENCE).snapshot.version == "2"
    assert bench.fresh(0, native_id).result(PATIENCE).snapshot.version == "3"
    assert source.calls[None] == (0 if native_id else 3)


def test_a_demand_during_a_round_shares_its_read():
    source = Scripted("a")
    gate, bench = source.hold(None), Bench(source)
    bench.advance(busy=["site"])
    asked = bench.fresh(0)
    gate.set()
    assert asked.result(PATIENCE).status == "ok"
    assert source.calls == {None: 1, "a": 1}


@pytest.mark.parametrize("failing", ["a", None])
def test_an_on_demand_failure_is_stale_and_holds_briefly(failing):
    source = Scripted("a")
    bench = Bench(source, interval=None)
    bench.fresh(30).result(PATIENCE)
    source.failing = {failing}
    calls = []
    for seconds in 30, 0.5, 0.5, 1, 1:
        bench.time += seconds
        assert bench.fresh(30).result(PATIENCE).status == "stale"
        calls.append(source.calls[failing])
    assert calls == [2, 2, 3, 3, 4]


def test_those_who_wait_for_a_hanging_read_are_released_at_its_deadline():
    source = Scripted("a")
    gate, bench = source.hold("a"), Bench(source, interval=None)
    asked = bench.fresh(0)
    bench.settle(busy=["a"])
    bench.advance(102)
    assert asked.result(PATIENCE).error_code == bench.fresh(0).result(PATIENCE).error_code == "timeout"
    assert source.calls["a"] == 1
    gate.set()


def test_asking_for_the_one_cluster_of_many_says_so():
    source = Scripted("a", "b")
    assert "holds 2 clusters" in Bench(source, interval=None).fresh(30).result(PATIENCE).error
    assert Bench(source, interval=None, patterns=["b"]).fresh(30).result(PATIENCE).cluster == "b"


def test_clusters_asked_for_by_id_are_not_shown_and_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(on_demand, "MAX_UNLISTED", 5)
    source = Scripted("a", "b")
    bench = Bench(source)
    bench.advance()
    for name in *"cdefghij", "c", "a":
        assert bench.fresh(30, name).result(PATIENCE).status == "ok"
    assert list(bench.settle()) == ["a", "b"]
    assert source.calls["c"] == 2
    assert source.calls["a"] == 1


def test_a_listing_on_demand_reads_no_cluster():
    source = Scripted("a", "b")
    bench = Bench(source, interval=None)
    for _ in range(2):
        assert OnDemand(bench.monitor).listing(bench.entries[0], 30).result(PATIENCE) == [("a", "a"), ("b", "b")]
    assert source.calls == {None: 1}
    source.failing = {None}
    with pytest.raises(SourceError, match="the list is unreachable"):
        OnDemand(bench.monitor).listing(bench.entries[0], 0).result(PATIENCE)


def test_a_started_monitor_polls_and_tells_changes_even_after_a_callback_fails():
    source, told = Scripted("a"), []

    def on_change(state):
        told.append(state)
        if len(told) == 1:
            raise ValueError

    with Monitor([entry_of(source)], 0.01, on_change=on_change) as monitor:
        assert monitor.wait(timeout=PATIENCE).reports[0].status == "ok"
        wait_for("three changes", lambda: len(told) >= 3)
    assert [state.version for state in told] == sorted({state.version for state in told})
    assert not any(thread.name == "clustertop-monitor" for thread in threading.enumerate())


def test_stop_releases_those_who_wait_and_closes_the_sources():
    source = Scripted("a")
    gate, entry = source.hold("a"), entry_of(source)
    with Monitor([entry]) as monitor:
        asked = OnDemand(monitor).report(entry, 0)
        wait_for("the read", lambda: source.calls["a"])
    assert asked.result(PATIENCE).status == "down"
    assert source.closed
    with pytest.raises(SourceError, match="no longer being read"):
        OnDemand(monitor).report(entry, 0)
    gate.set()
