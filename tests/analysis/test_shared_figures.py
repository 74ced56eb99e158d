"""Counts, sums, owners, device cells and orders, which every front end takes from the analysis."""

import pytest
from msgspec.structs import replace

from clustertop.analysis.counts import Count, cluster_counts
from clustertop.analysis.devices import device_cells
from clustertop.analysis.holdings import shares_by_node
from clustertop.analysis.sorting import orders, sorted_by
from clustertop.analysis.sums import class_pools, model_pools
from clustertop.analysis.usage import owner_of
from clustertop.answers.headings import facts
from clustertop.answers.summary import SUMMARY
from clustertop.model import Device, Gap, Job, Ledger
from tests.support.fit_clusters import cluster, down, node, running, waiting

GAPS = Gap.NODES_INCOMPLETE.notice("some are unreadable"), Gap.JOBS_INCOMPLETE.notice("some are hidden")
NODES = node("a", {"gpu/a100": 4}, {"gpu/a100": 1}), node("b", state="down")
JOB = replace(running("1", "a", {"gpu/a100": 1}, 1), user="ann")


def test_a_whole_cluster_has_exact_counts():
    snapshot = cluster(*NODES, jobs=(JOB, waiting("2", count=3))).snapshot
    assert facts(snapshot) == ["mesos", "2 nodes (1 out)", "1 running", "3 pending"]


def test_a_partial_cluster_has_lower_bounds():
    snapshot = cluster(*NODES, jobs=(JOB,), warnings=GAPS).snapshot
    assert cluster_counts(snapshot).nodes == Count(2, is_exact=False)
    assert facts(snapshot) == ["mesos", "≥2 nodes (≥1 out)", "≥1 running"]


def test_a_scheduler_that_shows_no_queue_does_not_have_zero_pending():
    counts = cluster_counts(cluster(jobs=(JOB,), shows_waiting=False).snapshot)
    assert counts.running.exact == 1
    assert counts.pending.exact is None


def test_without_a_list_there_is_no_count():
    assert cluster_counts(cluster(jobs=None).snapshot).running is None


def pools_of(pools, *reports):
    return {pool.resource: pool for pool in pools(reports, SUMMARY.rows(SUMMARY.context(reports)))}


def test_a_stale_cluster_is_listed_but_not_added():
    pool = pools_of(model_pools, cluster(*NODES, name="old", status="stale"), cluster(*NODES), down())["gpu/a100"]
    assert pool.free == 3
    assert [holding.cluster for holding in pool.clusters] == ["lab", "old"]


def test_a_partial_cluster_makes_a_sum_a_lower_bound():
    pool = pools_of(class_pools, cluster(*NODES), cluster(*NODES, name="part", status="partial", warnings=GAPS))["gpu"]
    assert pool.free is None
    assert pool.free_at_least == 6


@pytest.mark.parametrize(
    ("user", "queues", "owner"), [("ann", ("ml",), "ann"), (None, ("ml",), "ml"), (None, (), None)]
)
def test_a_job_belongs_to_its_user_or_else_its_queue(user, queues, owner):
    assert owner_of(Job(id="1", state="running", user=user, queues=queues)) == owner


def with_devices(host):
    states = "free", "free", "allocated", "free"
    devices = [Device(key="gpu/a100", state=state, job_ids=("1",) if state == "allocated" else ()) for state in states]
    return replace(host, devices=tuple(devices))


def test_cells_are_in_the_nodes_order_where_it_lists_its_devices():
    cells = device_cells(with_devices(NODES[0]), "gpu/a100", shares_by_node([JOB])["a"])
    assert cells.placed
    assert cells.states == ["free", "free", "allocated", "free"]
    assert cells.owners == [None, None, "ann", None]


def test_a_node_that_is_down_has_no_free_cell_whatever_its_devices_say():
    cells = device_cells(with_devices(node("a", {"gpu/a100": 4}, {"gpu/a100": 1}, state="down")), "gpu/a100")
    assert not cells.placed
    assert cells.states == ["allocated", "unavailable", "unavailable", "unavailable"]


def test_what_the_ledger_does_not_explain_is_an_unknown_cell():
    assert device_cells(node("a", ledgers={"gpu": Ledger(total=2)}), "gpu").states == ["unknown", "unknown"]


def test_too_many_devices_get_no_cells():
    assert device_cells(NODES[0], "gpu/a100", most=3) is None


def test_ties_keep_their_order_and_unknown_values_come_last_both_ways():
    ascending, descending = orders(["n10", None, "n2", "n10"])
    assert list(ascending) == [2, 0, 3, 1]
    assert list(descending) == [0, 3, 2, 1]


def test_mappings_can_be_sorted():
    assert sorted_by([{"gpu": 10}, None, {"gpu": 2}], lambda value: value) == [{"gpu": 2}, {"gpu": 10}, None]
