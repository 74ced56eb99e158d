from msgspec.structs import replace

from clustertop.analysis.past.changes import Seen, compare, flapping
from clustertop.model import Gap, Ledger, Notice, Report
from tests.support.recording import at, job, node, reading, snapshot

SOME_NODES = {"warnings": (Gap.NODES_INCOMPLETE.notice("some are hidden"),)}
SOME_JOBS = {"warnings": (Gap.JOBS_INCOMPLETE.notice("some are hidden"),)}


def failure(minute):
    return Report(cluster="lab", status="down", error="no answer", attempted_at=at(minute))


def events_of(*reads, jobs=False):
    seen, events = Seen(), []
    for read in reads:
        seen, new = compare(seen, read if isinstance(read, Report) else reading(read).report, jobs=jobs)
        events += new
    return events


def changes(*reads, jobs=False):
    return [(one.kind, one.node or one.job, one.before, one.after) for one in events_of(*reads, jobs=jobs)]


def test_a_first_read_shows_no_change():
    assert changes(snapshot(1, job()), jobs=True) == []


def test_a_cluster_that_was_down_from_the_start_comes_up():
    assert changes(failure(0), snapshot(1, job()), jobs=True) == [("cluster_state", None, "down", "up")]


def test_a_change_of_state_has_its_reason_and_both_times():
    (event,) = events_of(snapshot(0), snapshot(5, nodes=[node(state="down", reason=Notice("x", "fan failed"))]))
    assert event.reason == "fan failed"
    assert (event.previous_read_at, event.at) == (at(0), at(5))


def test_nodes_appear_and_vanish():
    assert changes(snapshot(0), snapshot(1, nodes=[node("g2")])) == [
        ("node_added", "g2", None, "ready"),
        ("node_removed", "g1", "ready", None),
    ]


def test_a_node_that_a_partial_read_lacks_is_neither_gone_nor_new():
    reads = snapshot(0), snapshot(1, nodes=[], **SOME_NODES), snapshot(2, nodes=[node(state="down")])
    assert changes(*reads) == [("node_state", "g1", "ready", "down")]


def test_cards_go_missing_and_come_back():
    sick = node(resources={"gpu/l4": Ledger.of(total=8, allocatable=7, allocated=0, usable=True)})
    reads = snapshot(0), snapshot(1, nodes=[node(gpus=3)]), snapshot(2, nodes=[sick]), snapshot(3)
    assert changes(*reads) == [("cards", "g1", 8, 7), ("cards", "g1", 7, 8)]


def test_a_node_that_reports_nothing_has_not_lost_its_cards():
    assert changes(snapshot(0), snapshot(1, nodes=[node(resources={})])) == []


def test_a_cluster_is_lost_once_and_compared_with_its_last_good_read():
    assert changes(snapshot(0), failure(1), failure(2), snapshot(3, nodes=[node(state="draining")])) == [
        ("cluster_state", None, "up", "down"),
        ("cluster_state", None, "down", "up"),
        ("node_state", "g1", "ready", "draining"),
    ]


def test_a_job_is_followed_from_its_submission_to_its_end():
    ended = replace(job(), state="finished", ending="timeout")
    reads = snapshot(0), snapshot(1, job(started=None)), snapshot(2, job()), snapshot(3, ended), snapshot(4)
    assert [change[2:] for change in changes(*reads, jobs=True)] == [
        (None, "pending"),
        ("pending", "running"),
        ("running", "timeout"),
    ]


def test_only_a_whole_list_shows_that_a_job_is_gone():
    (event,) = events_of(snapshot(0, job()), snapshot(1, **SOME_JOBS), snapshot(2), jobs=True)
    assert (event.at, event.after) == (at(2), None)


def test_cleaning_up_after_a_job_is_no_change():
    completing = node(state="restricted", reason=Notice("completing", "it is cleaning up"))
    nodes = node(), completing, node(), completing, node(state="down"), completing, node(state="restricted")
    assert changes(*(snapshot(minute, nodes=[one]) for minute, one in enumerate(nodes))) == [
        ("node_state", "g1", "ready", "down"),
        ("node_state", "g1", "down", "ready"),
        ("node_state", "g1", "ready", "restricted"),
    ]


def test_a_node_flaps_from_its_third_outage():
    states = "ready", "down", "ready", "draining", "down", "ready", "unknown"
    reads = [snapshot(minute, nodes=[node(state=state)]) for minute, state in enumerate(states)]
    assert flapping(events_of(*reads[:-1])) == {}
    assert flapping(events_of(*reads)) == {"g1": 3}
