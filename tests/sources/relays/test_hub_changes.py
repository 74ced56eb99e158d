"""A reader who keeps reading a hub is sent only what changed, and ends up with what a new reader gets."""

import random
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from clustertop.model import FORMAT, Notice, SnapshotFile, SourceError
from clustertop.server import change_log
from clustertop.sources.base import Attempt
from clustertop.sources.relays.hub.changes import HEADER, NO_MARK
from clustertop.transport.deadline import Deadline
from tests.support.following import entries_of
from tests.support.http import Reply, http_server
from tests.support.serve import DEMO, changed, down, read, site, stale

SNAPSHOT = "/api/v1/snapshot"


def reader_of(url):
    return closing(entries_of(f"clustertop+{url}")[0].source)


def round_of(reader):
    attempt = Attempt(Deadline(60))
    return [cluster.read(attempt) for cluster in reader.clusters(attempt)]


def as_served(reports):
    return [
        replace(report, via=(), snapshot=report.snapshot and replace(report.snapshot, viewer=None))
        for report in reports
    ]


def whole(hub):
    return list(msgspec.json.decode(hub.get(SNAPSHOT).data, type=SnapshotFile).reports)


def read_again(report):
    """The same cluster a minute later, in records of its own."""
    copy = msgspec.json.decode(msgspec.json.encode(report), type=type(report))
    later = report.attempted_at + timedelta(minutes=1)
    return changed(replace(copy, attempted_at=later), observed_at=later)


def ask(hub, mark):
    return hub.get(SNAPSHOT, {HEADER: mark}).json()


def some_change(report, chance):
    snapshot, field = report.snapshot, chance.choice(["nodes", "jobs", "jobs", "queues", "limits"])
    records = list(getattr(snapshot, field) or getattr(read(DEMO)[1].snapshot, field) or ())
    at, jobs = chance.randrange(len(records) or 1), snapshot.jobs or ()
    choices = [
        {field: (*records[:at], *records[at + 1 :])},
        {field: (*records[at:], *records[:at])},
        {field: (*records, *records[at : at + 1])},
        {field: chance.choice([None, (), tuple(records)])},
        {"jobs": tuple(replace(job, used={"cpu": chance.randrange(3)}) for job in jobs)},
        {"jobs": tuple(replace(job, priority=chance.randrange(9)) if chance.random() < 0.1 else job for job in jobs)},
        {"nodes": tuple(replace(node, state=chance.choice([node.state, "down"])) for node in snapshot.nodes or ())},
        {"warnings": (Notice("other", str(at)),), "observed_at": snapshot.observed_at + timedelta(seconds=1)},
    ]
    return changed(report, **chance.choice(choices))


@pytest.mark.parametrize("hidden_names", [False, True])
def test_readers_at_any_pace_have_what_a_whole_read_gives(hidden_names):
    chance = random.Random(5)
    fleet = [changed(report, jobs=report.snapshot.jobs[:25], nodes=report.snapshot.nodes[:6]) for report in read(DEMO)]
    with site(*fleet, hidden_names=hidden_names) as hub, reader_of(hub.url) as eager, reader_of(hub.url) as slow:
        for _ in range(20 if hidden_names else 80):
            at = chance.randrange(len(fleet))
            fleet[at] = some_change(fleet[at], chance)
            fates = [chance.choice([[one]] * 9 + [[stale(one)], [down(one, one.cluster)], []]) for one in fleet[1:]]
            hub.show(fleet[0], *(report for fate in fates for report in fate))
            for reader in (eager, slow) if chance.random() < 0.25 else (eager,):
                assert as_served(round_of(reader)) == whole(hub)


def test_a_cluster_that_was_only_read_again_costs_no_records():
    first = read(DEMO)[0]
    with site(first) as hub, reader_of(hub.url) as reader:
        (before,), mark = round_of(reader), ask(hub, NO_MARK)["mark"]
        hub.show(again := read_again(first))
        (sent,), (after,) = ask(hub, mark)["changed"], round_of(reader)
    assert sent["snapshot"]["jobs"] == []
    assert sent["snapshot"]["nodes"] == []
    assert after.snapshot.observed_at == again.snapshot.observed_at
    assert after.snapshot.jobs is before.snapshot.jobs


def test_moving_use_is_fresh_without_any_job_being_sent():
    first = read(DEMO)[0]
    with site(first) as hub, reader_of(hub.url) as reader:
        round_of(reader)
        mark = ask(hub, NO_MARK)["mark"]
        hub.show(changed(first, jobs=tuple(replace(job, used={"cpu": 7}) for job in first.snapshot.jobs)))
        (sent,), (after,) = ask(hub, mark)["changed"], round_of(reader)
    assert sent["snapshot"]["jobs"] == []
    assert {job.used["cpu"] for job in after.snapshot.jobs} == {7}


def test_a_frozen_source_keeps_its_age_and_a_dead_one_turns_stale():
    frozen, dying, _ = read(DEMO)
    with site(frozen, dying) as hub, reader_of(hub.url) as reader:
        before = round_of(reader)
        hub.show(frozen, stale(dying))
        after = round_of(reader)
    assert after[0] == before[0]
    assert after[1].status == "stale"
    assert after[1].snapshot.observed_at == dying.snapshot.observed_at


@pytest.mark.parametrize("how", ["restart", "forgetting"])
def test_a_hub_that_has_lost_its_numbers_sends_everything(how, monkeypatch):
    first = read(DEMO)[0]
    with site(first) as hub, reader_of(hub.url) as reader:
        round_of(reader)
        if how == "restart":
            hub.publisher.change_log = change_log.ChangeLog()
        else:
            monkeypatch.setattr(change_log, "KEEP_SECONDS", -1)
        hub.show(changed(first, jobs=first.snapshot.jobs[::-1]))
        assert as_served(round_of(reader)) == whole(hub)


def test_changes_are_never_taken_for_the_snapshot():
    with site(*read(DEMO)) as hub:
        changes, plain = hub.get(SNAPSHOT, {HEADER: NO_MARK}), hub.get(SNAPSHOT)
        unchanged = hub.get(SNAPSHOT, {"If-None-Match": plain.headers["ETag"]})
    assert "ETag" not in changes.headers
    assert "no-store" in changes.headers["Cache-Control"]
    assert "reports" not in changes.json()
    assert list(plain.json()) == ["format", "reports"]
    assert unchanged.status == 304


def test_changes_that_do_not_fit_are_an_error_and_the_next_round_starts_afresh():
    report, marks = read(DEMO)[0], []
    lists = [{"cluster": report.cluster, "field": field} for field in ("nodes", "jobs", "queues", "limits")]
    unfitting = {"format": FORMAT, "mark": "a-9", "since": 5, "lists": lists, "changed": [report]}

    def answer(request):
        marks.append(request.headers[HEADER])
        return Reply(msgspec.json.encode(unfitting if len(marks) == 1 else SnapshotFile(FORMAT, (report,))))

    with http_server(answer) as host, reader_of(f"http://{host}") as reader:
        with pytest.raises(SourceError, match="do not fit"):
            round_of(reader)
        assert round_of(reader)[0].snapshot.jobs == report.snapshot.jobs
    assert marks == [NO_MARK, NO_MARK]
