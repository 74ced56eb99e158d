"""What the server publishes does not depend on what it published before."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from clustertop.fleet.state import FleetState
from clustertop.render.metrics import fleet
from clustertop.server.publisher import Publisher
from tests.support.serve import DEMO, LAB, changed, read, stale


def published(publisher, report):
    publisher.publish(FleetState(0, (report,), (), ()), {})
    return publisher.state


def later(report):
    return changed(report, observed_at=report.snapshot.observed_at + timedelta(seconds=30))


def test_every_page_equals_that_of_a_new_server():
    (report,), publisher = read(LAB), Publisher(1)
    fewer = changed(later(report), jobs=report.snapshot.jobs[5:])
    first, _, *others = report.snapshot.nodes
    other_nodes = changed(fewer, nodes=(replace(first, state="down"), *others))
    stuck = changed(report, jobs=tuple(replace(job, waits_for="room") for job in report.snapshot.jobs))
    for step in report, later(report), stale(later(report)), later(later(report)), fewer, other_nodes, report, stuck:
        assert published(publisher, step).metrics.body == published(Publisher(1), step).metrics.body


def test_jobs_that_come_and_go_give_the_page_of_a_new_server():
    chance = random.Random(1)
    for report in read(LAB, DEMO):
        publisher, jobs = Publisher(1, per_user=True), sorted(report.snapshot.jobs or (), key=lambda job: job.id)
        for _ in range(6):
            jobs = [replace(job, user="ada") if chance.random() < 0.1 else job for job in jobs]
            nodes = [replace(node, devices=None) if chance.random() < 0.1 else node for node in report.snapshot.nodes]
            step = changed(report, jobs=tuple(job for job in jobs if chance.random() < 0.8), nodes=tuple(nodes))
            assert published(publisher, step).metrics.body == published(Publisher(1, per_user=True), step).metrics.body


def test_folding_alike_jobs_changes_no_series(monkeypatch):
    reports = [changed(report, jobs=report.snapshot.jobs * 3) for report in read(LAB, DEMO) if report.snapshot]
    assert len(fleet.JobFolder().folded(reports[0].snapshot).jobs) < len(reports[0].snapshot.jobs)

    def series():
        parts = fleet.fleet_page([fleet.cluster_lines(report, per_user=True) for report in reports])
        return sorted(b"".join(parts).splitlines())

    folded = series()
    monkeypatch.setattr(fleet.JobFolder, "folded", lambda self, snapshot: snapshot)
    assert folded == series()


@pytest.mark.parametrize("hidden_names", [False, True])
def test_an_unchanged_cluster_keeps_its_records_and_gets_the_new_time(hidden_names):
    (report,), publisher = read(LAB), Publisher(1, hidden_names=hidden_names)
    before = published(publisher, report).fleet.reports[0].snapshot
    after = published(publisher, later(report)).fleet.reports[0].snapshot
    assert after.jobs is before.jobs
    assert after.observed_at == later(report).snapshot.observed_at


def test_a_change_hides_no_unchanged_job_again():
    (report,), publisher = read(LAB), Publisher(1, hidden_names=True)
    before = published(publisher, report).fleet.reports[0].snapshot
    after = published(publisher, changed(report, jobs=report.snapshot.jobs[1:])).fleet.reports[0].snapshot
    assert after.jobs[0] is before.jobs[1]
