"""What the server publishes does not depend on what it published before."""

from datetime import timedelta

import pytest

from clustertop.fleet.state import FleetState
from clustertop.server.publisher import Publisher
from tests.support.serve import LAB, changed, read, stale


def published(publisher, report):
    publisher.publish(FleetState(0, (report,), (), ()), {})
    return publisher.state


def later(report):
    return changed(report, observed_at=report.snapshot.observed_at + timedelta(seconds=30))


def test_every_page_equals_that_of_a_new_server():
    (report,), publisher = read(LAB), Publisher(1)
    fewer = changed(later(report), jobs=report.snapshot.jobs[5:])
    for step in report, later(report), stale(later(report)), later(later(report)), fewer, later(fewer):
        assert published(publisher, step).metrics.body == published(Publisher(1), step).metrics.body


@pytest.mark.parametrize("hidden_names", [False, True])
def test_an_unchanged_cluster_keeps_its_records_and_gets_the_new_time(hidden_names):
    (report,), publisher = read(LAB), Publisher(1, hidden_names=hidden_names)
    before = published(publisher, report).fleet.reports[0].snapshot
    after = published(publisher, later(report)).fleet.reports[0].snapshot
    assert after.jobs is before.jobs
    assert after.observed_at == later(report).snapshot.observed_at
