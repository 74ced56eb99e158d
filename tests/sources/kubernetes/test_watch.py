"""Following a cluster, with the faults that a real server cannot be made to show on cue."""

import gc
import json
import random
import threading
import time
import weakref
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest

from clustertop.fleet import tracking
from clustertop.model import SourceError
from clustertop.model.units import now
from clustertop.sources.kubernetes.client import follower, stream
from clustertop.sources.kubernetes.client.cache import Cache, after_changes
from clustertop.sources.kubernetes.wire.events import Bookmark, Change, EventDecoder, Refusal
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.http import Response
from tests.support.following import following, report_when
from tests.support.http import Break, Reply
from tests.support.kube_objects import claim, device, node, pod, resource_slice
from tests.support.kubernetes import MockApi, serving, snapshot_of, status_reply
from tests.support.ledgers import by_id, by_name, read_one
from tests.support.programs import wait_for

HOUR = 3600
LEAST_SHARE_OF_WATCH = stream._LEAST_SHARE_OF_WATCH
RESOURCES = {"Node": "nodes", "Pod": "pods", "ResourceSlice": "resourceslices", "ResourceClaim": "resourceclaims"}


def event(event_type, thing, version=1, uid="1"):
    metadata = thing["metadata"] | {"resourceVersion": str(version), "uid": uid}
    return json.dumps({"type": event_type, "object": thing | {"metadata": metadata}}).encode() + b"\n"


class WatchedApi:
    """Each watch lasts a tenth of a second."""

    def __init__(self, *objects):
        self.lists, self.watches = MockApi(list(objects)), []
        self.answer_watch = lambda request: None
        self.version, self._events = 100, []

    def add(self, thing):
        self.lists.objects = [*self.lists.objects, thing]
        self.version += 1
        self._events.append((self.version, RESOURCES[thing["kind"]], event("ADDED", thing, self.version)))

    def lists_of(self, resource):
        requests = self.lists.requests
        return sum(request.path == f"/api/v1/{resource}" and request.query["limit"] == "2000" for request in requests)

    def __call__(self, request):
        if "watch" not in request.query:
            version, reply = self.version, self.lists(request)
            if isinstance(reply.body, dict) and "items" in reply.body:
                reply.body["metadata"]["resourceVersion"] = str(version)
            return reply
        self.watches.append(request)
        if reply := self.answer_watch(request):
            return reply
        time.sleep(0.1)
        since, wanted = int(request.query["resourceVersion"]), request.path.rpartition("/")[2]
        return Reply(b"".join(line for at, resource, line in self._events if at > since and resource == wanted))


@pytest.fixture(autouse=True)
def short_watches(monkeypatch):
    monkeypatch.setattr(stream, "_LEAST_PROVING_SECONDS", 0.05)
    monkeypatch.setattr(stream, "_LEAST_SHARE_OF_WATCH", 0)
    monkeypatch.setattr(stream, "_BATCH_SECONDS", 0)
    monkeypatch.setattr(tracking, "NEWS_PAUSE", 0.05)


@pytest.fixture
def api():
    return WatchedApi(node("n"), node("other"), pod("first", "n", {"cpu": "1"}))


@pytest.fixture
def follow(api, tmp_path):
    @contextmanager
    def follow(interval, **options):
        with serving(tmp_path, api) as address, following(address, interval, **options) as monitor:
            yield monitor

    return follow


def has_job(name):
    return lambda report: report.status == "ok" and f"default/{name}" in by_id(report.snapshot)


def test_a_one_off_read_does_not_watch(api, tmp_path):
    with serving(tmp_path, api) as address:
        assert read_one(address).status == "ok"
    assert api.watches == []


@pytest.mark.parametrize("is_forbidden", [True, False])
def test_doctor_says_whether_the_right_to_watch_is_lacking(api, tmp_path, cli, is_forbidden):
    api.answer_watch = lambda request: is_forbidden and status_reply(403)
    with serving(tmp_path, api) as address:
        said = cli("doctor", "--from", address).stdout
    assert ("may not watch nodes and pods" in said) == is_forbidden
    assert ("verbs: [list, watch]" in said) == is_forbidden


def test_a_change_is_read_at_once_and_without_a_request(api, follow):
    with follow(HOUR, changes_at_once=True) as monitor:
        before, requests = monitor.state().reports[0].snapshot, len(api.lists.requests)
        api.add(pod("second", "n", {"cpu": "2"}))
        after = report_when(monitor, has_job("second")).snapshot
    assert len(api.lists.requests) == requests
    assert by_name(after)["n"].resources["cpu"].allocated == 3000
    assert by_id(after)["default/first"] is by_id(before)["default/first"]
    assert by_name(after)["other"] is by_name(before)["other"]


def test_a_quiet_round_keeps_the_records_and_advances_the_time(api, follow):
    with follow(0.2) as monitor:
        before = monitor.state().reports[0].snapshot
        after = report_when(monitor, lambda report: report.snapshot.observed_at > before.observed_at).snapshot
    assert after.jobs is before.jobs
    assert api.lists_of("pods") == 1


@pytest.mark.parametrize("reply", [status_reply(403), status_reply(405)])
def test_without_the_right_to_watch_it_polls_and_does_not_keep_asking(api, follow, reply):
    api.answer_watch = lambda request: reply
    with follow(0.1) as monitor:
        wait_for("some rounds", lambda: api.lists_of("pods") > 3)
        api.add(pod("second", "n"))
        report_when(monitor, has_job("second"))
    assert [request.path for request in api.watches].count("/api/v1/pods") == 1


def test_a_right_that_is_granted_later_is_used(api, follow, monkeypatch):
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.2)
    api.answer_watch = lambda request: status_reply(403)
    with follow(0.1):
        wait_for("some rounds", lambda: api.lists_of("pods") > 1)
        api.answer_watch = lambda request: None
        wait_for(
            "watches",
            lambda: [request.path for request in api.watches].count("/api/v1/pods") > 2 + api.lists_of("pods"),
        )


def test_watches_that_always_expire_give_way_to_polling(api, follow):
    api.answer_watch = lambda request: status_reply(410)
    with follow(0.1):
        wait_for("some rounds", lambda: api.lists_of("pods") > 6)
    assert [request.path for request in api.watches].count("/api/v1/pods") == 3


def test_one_silent_stream_makes_the_cluster_stale_and_a_list_mends_it(api, follow, monkeypatch):
    monkeypatch.setattr(follower, "GRACE_SECONDS", 0)
    monkeypatch.setattr(stream, "GRACE_SECONDS", 1)
    ended = threading.Event()
    with follow(0.2) as monitor:
        api.answer_watch = lambda request: request.path == "/api/v1/nodes" and ended.wait(60) and Break()
        report_when(monitor, lambda report: report.status == "stale" and "is cut off" in report.error)
        api.add(node("new"))
        report_when(monitor, lambda report: report.status == "ok" and "new" in by_name(report.snapshot))
    ended.set()


@pytest.mark.parametrize("forbidden", [None, "/api/v1/nodes"])
def test_a_server_that_has_lost_its_storage_is_stale_although_its_watches_go_on(api, follow, monkeypatch, forbidden):
    monkeypatch.setattr(stream, "GRACE_SECONDS", 0.5)
    refusals = {forbidden: status_reply(403)}
    api.lists.interfere = lambda request: refusals.get(request.path)
    with follow(0.2) as monitor:
        refusals = dict.fromkeys(("/api/v1/pods", "/api/v1/nodes"), status_reply(500, "etcd timed out")) | refusals
        report_when(monitor, lambda report: report.status == "stale" and "etcd timed out" in report.error)


class ScriptedRoute:
    """Plays one watch on a clock that only it moves. Each step is the seconds that pass, and the bytes that follow."""

    def __init__(self, monkeypatch):
        self.clock, self.steps = 0.0, []
        monkeypatch.setattr(stream, "time", SimpleNamespace(monotonic=lambda: self.clock, sleep=lambda seconds: None))
        monkeypatch.setattr(stream, "_LEAST_SHARE_OF_WATCH", LEAST_SHARE_OF_WATCH)

    def log_in(self):
        pass

    def stream(self, path, accept, seconds, receive, interruption):
        for pause, data in self.steps:
            self.clock += pause
            if data:
                receive(data)
        return Response("server", 200)


FLOOD = [(0.01, event("ADDED", pod("p")))]


@pytest.mark.parametrize(
    ("steps", "is_proof"),
    [([(3, b"")], True), (FLOOD * 305, True), ([(2, b"")], False), (FLOOD * 400, False)],
    ids=["quiet", "busy", "ended early", "fallen behind"],
)
def test_only_a_watch_that_ends_on_time_is_a_proof(monkeypatch, steps, is_proof):
    route, decoder = ScriptedRoute(monkeypatch), EventDecoder(Listing("Pod"))
    pods = stream.Stream(stream.Target("/pods", "Pod", ""), Cache(), now(), stream.Pace(6, 6, False), lambda: None)
    route.steps = [(1, b"")]
    pods._watch_once(route, decoder, 1)
    before, route.steps = pods.proven_at, steps
    pods._watch_once(route, decoder, 3)
    assert (pods.proven_at > before) == is_proof


@pytest.mark.parametrize("interval", [5, 7, 10, 30, 101, HOUR])
def test_every_kind_is_proven_in_time_and_cut_off_within_one_interval(monkeypatch, interval):
    route, pace = ScriptedRoute(monkeypatch), stream.Pace(interval, interval, False)
    quotas = stream.Stream(stream.Target("/quotas", "ResourceQuota", ""), Cache(), now(), pace, lambda: None)
    quotas.state, quotas._has_backlog = "watching", False
    assert quotas.trusted_seconds == interval
    for step in range(200):
        route.clock = step * 0.37
        assert quotas._seconds_until_proof() + stream.GRACE_SECONDS <= interval


def test_reads_that_fail_while_changes_arrive_come_ever_more_slowly(api, follow):
    with follow(HOUR, changes_at_once=True) as monitor:
        monitor.subscribe((failed := []).append)
        api.lists.interfere = lambda request: request.path == "/version" and status_reply(401)
        monitor.refresh()
        wait_for("a refusal", lambda: failed)
        api.add(pod("second", "n"))
        wait_for("more of them", lambda: len(failed) >= 5)
    assert failed[4].report.attempted_at - failed[3].report.attempted_at >= timedelta(seconds=0.75)


def test_a_user_of_one_namespace_watches_it_and_is_not_refused_again_at_each_change(api, follow):
    api.lists.interfere = lambda request: "/namespaces/default/" not in request.path and status_reply(403)
    with follow(HOUR, changes_at_once=True) as monitor:
        requests = len(api.lists.requests)
        api.add(pod("second", "n"))
        report = report_when(monitor, lambda report: "default/second" in by_id(report.snapshot))
    assert len(api.lists.requests) == requests
    assert not report.snapshot.has_all_jobs


def test_a_cluster_that_comes_back_does_not_wait_for_the_next_round(api, follow):
    with follow(HOUR, changes_at_once=True) as monitor:
        api.lists.interfere = lambda request: status_reply(401)
        monitor.refresh()
        report_when(monitor, lambda report: report.status == "stale")
        api.lists.interfere = lambda request: None
        api.add(pod("second", "n"))
        report_when(monitor, has_job("second"))


def test_a_watch_that_breaks_within_an_event_resumes_without_a_list(api, follow):
    breaks = [Break(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"type":"ADD')]
    api.answer_watch = lambda request: request.path == "/api/v1/pods" and breaks and breaks.pop()
    with follow(HOUR, changes_at_once=True) as monitor:
        api.add(pod("second", "n"))
        report_when(monitor, has_job("second"))
    assert api.lists_of("pods") == 1


def test_an_expired_watch_is_listed_at_once(api, follow):
    with follow(HOUR) as monitor:
        api.answer_watch = lambda request: (
            request.query["resourceVersion"] == "100" and api.version > 100 and status_reply(410)
        )
        api.lists.objects, api.version = [node("n"), pod("missed", "n")], 200
        report_when(monitor, has_job("missed"))


def test_a_server_that_went_back_in_time_is_listed_again(api, follow):
    with follow(0.2) as monitor:
        api.lists.objects, api.version = [node("n"), pod("restored", "n")], 5
        api.answer_watch = lambda request: request.query["resourceVersion"] != "5" and Break()
        report_when(monitor, has_job("restored"))


def test_kinds_that_appear_and_vanish(api, follow):
    with follow(0.2) as monitor:
        api.add(resource_slice("n", [device("gpu-0")]))
        report_when(monitor, lambda report: "gpu/h100" in report.snapshot.totals)
        api.add(claim("c", on="n", devices=["gpu-0"]))
        report_when(monitor, lambda report: report.snapshot.totals["gpu/h100"].free == 0)
        api.lists.interfere = lambda request: "resource.k8s.io" in request.path and status_reply(404)
        report_when(monitor, lambda report: "gpu/h100" not in report.snapshot.totals)
        wait_for("their streams to end", lambda: not any("resource.k8s" in seen.path for seen in api.watches[-30:]))


def with_group_list(api, groups):
    api.lists.interfere = lambda request: (
        Reply({"groups": [{"name": name} for name in groups]})
        if request.path == "/apis"
        else "/resource.k8s.io" in request.path and "resource.k8s.io" not in groups and status_reply(404)
    )


def paths_asked_in_rounds(api, monitor, rounds):
    before = len(api.lists.requests)
    for _ in range(rounds):
        last = monitor.state().reports[0].attempted_at
        monitor.refresh()
        report_when(monitor, lambda report, last=last: report.attempted_at > last)
    return {request.path for request in api.lists.requests[before:] if request.query.get("limit") != "1"}


def test_add_ons_are_asked_for_again_only_when_the_groups_change(api, follow):
    with_group_list(api, [])
    api.add(resource_slice("n", [device("gpu-0")]))
    with follow(HOUR) as monitor:
        paths_asked_in_rounds(api, monitor, 1)
        assert paths_asked_in_rounds(api, monitor, 2) == {"/apis"}
        assert "gpu/h100" not in monitor.state().reports[0].snapshot.totals
        with_group_list(api, ["resource.k8s.io"])
        paths_asked_in_rounds(api, monitor, 1)
        assert "gpu/h100" in monitor.state().reports[0].snapshot.totals


@pytest.mark.parametrize(("seconds", "is_asked_again"), [(HOUR, False), (0, True)])
def test_measured_use_is_kept_for_a_while(api, follow, monkeypatch, seconds, is_asked_again):
    monkeypatch.setattr(follower, "USE_SECONDS", seconds)
    with_group_list(api, ["metrics.k8s.io"])
    api.lists.objects.append({"kind": "NodeMetrics", "metadata": {"name": "n"}, "usage": {"cpu": "2"}})
    with follow(HOUR) as monitor:
        paths_asked_in_rounds(api, monitor, 1)
        assert ("/apis/metrics.k8s.io/v1beta1/nodes" in paths_asked_in_rounds(api, monitor, 1)) == is_asked_again
        assert by_name(monitor.state().reports[0].snapshot)["n"].resources["cpu"].used == 2000


def test_dropping_a_source_ends_its_threads(api, follow):
    before = set(threading.enumerate())
    with follow(HOUR) as monitor:
        wait_for("a watch", lambda: api.watches)
        monitor.replace([])
        wait_for("the end", lambda: all(thread.name != "clustertop" for thread in set(threading.enumerate()) - before))


def test_an_earlier_read_is_let_go_without_the_garbage_collector(api, follow, monkeypatch):
    stored, store = [], Listing.store

    def noting(listing, records):
        if listing.kind == "Pod":
            stored.append(weakref.ref(listing))
        store(listing, records)

    monkeypatch.setattr(Listing, "store", noting)
    gc.disable()
    try:
        with follow(0.1) as monitor:
            for name in "second", "third":
                api.add(pod(name, "n"))
                report_when(monitor, has_job(name))
                if name == "second":
                    second = stored[-1]
            wait_for("the earlier pods to go", lambda: second() is None, 20)
    finally:
        gc.enable()


def test_events_may_arrive_a_byte_at_a_time():
    data = event("ADDED", pod("p")) + b"\n" + event("BOOKMARK", {"metadata": {}}, 7)
    data += b'{"type":"ERROR","object":{"code":410}}\n'
    decoder = EventDecoder(Listing("Pod"))
    added, bookmark, refusal = [found for byte in data for found in decoder.feed(bytes([byte]))]
    assert added.record.metadata.name == "p"
    assert bookmark == Bookmark("7")
    assert refusal == Refusal(410)


@pytest.mark.parametrize(
    "data", [b'{"kind":"PodList"}\n', b"<html>\n", b"\0\0\0\2\xff\xff", b'{"type":"ADDED","object":{}}\n']
)
def test_what_is_no_event_is_refused(data):
    with pytest.raises(SourceError):
        list(EventDecoder(Listing("Pod")).feed(data))


def test_the_cache_goes_by_uid_and_forgets():
    def after(cache, *arguments, **options):
        return after_changes(cache, EventDecoder(Listing("Pod")).feed(event(*arguments, **options)))

    cache = after(Cache(), "ADDED", pod("p"))
    assert after(cache, "MODIFIED", pod("p", metadata={"annotations": {"unused": "1"}}), 2) is cache
    assert after(cache, "DELETED", pod("p"), uid="an earlier one") is cache
    assert after(cache, "DELETED", pod("p")) == Cache([], [])
    assert len(cache.records) == 1


def test_the_cache_stays_sorted_through_any_batch_of_changes():
    chance, cache, expected = random.Random(1), Cache(), {}
    for step in range(200):
        batch = [Change("1", chance.choice("abcdefgh"), chance.choice([None, step + 1])) for _ in range(step % 6)]
        cache = after_changes(cache, batch)
        expected |= {change.key: change.record for change in batch}
        assert list(zip(*cache, strict=True)) == sorted(pair for pair in expected.items() if pair[1])


def test_the_decoder_forgets_the_parts_of_pods_that_have_gone():
    decoder = EventDecoder(Listing("Pod"))
    for number in range(6000):
        list(decoder.feed(event("ADDED", pod("p", metadata={"labels": {"run": str(number)}}))))
    assert decoder._listing.shared_parts < 2000


CLAIMING = pod("p", "n", resourceClaims=[{"name": "gpu", "resourceClaimName": "c"}])


@pytest.mark.parametrize(
    "objects",
    [
        [CLAIMING],
        [CLAIMING, claim("c")],
        [CLAIMING, claim("c", on="other", devices=["gpu-0"])],
        [pod("p", "n", {"deviceclass.resource.kubernetes.io/gpu.nvidia.com": "1"})],
    ],
    ids=["unseen", "not yet allocated", "still on another node", "made by the scheduler"],
)
def test_a_pod_that_is_ahead_of_its_claim_leaves_no_card_free(tmp_path, objects):
    cluster = [thing for name in ("n", "other") for thing in (node(name), resource_slice(name, [device("gpu-0")]))]
    snapshot = snapshot_of(tmp_path, *cluster, claim("unrelated"), *objects)
    assert by_name(snapshot)["n"].resources["gpu/h100"].free is None
