"""Fragmentation, gangs that are partly placed, and what a drain would hit."""

import pytest
from msgspec.structs import replace

from clustertop.answers.drain import IF_DRAINED
from clustertop.answers.problems import PROBLEMS
from clustertop.model import Allocation, Chunk, ConfigError, Constraint
from tests.support import serve
from tests.support.fit_clusters import amounts, cluster, node, running, waiting


def lab(holders, *others, **fields):
    """Nodes of 8 GPUs, each with the jobs that hold so many. The jobs of n1 are n1-0, n1-1 and so on."""
    nodes = [node(name, {"gpu": 8}, {"gpu": sum(held)}, labels={"name": name}) for name, held in holders.items()]
    jobs = [
        running(f"{name}-{number}", name, {"gpu": gpus}, 2)
        for name, held in holders.items()
        for number, gpus in enumerate(held)
    ]
    return cluster(*nodes, jobs=(*jobs, *others), **fields)


def changed(report, job_id, **fields):
    jobs = tuple(replace(job, **fields) if job.id == job_id else job for job in report.snapshot.jobs)
    return replace(report, snapshot=replace(report.snapshot, jobs=jobs))


def wants(job_id, gpus, **fields):
    return waiting(job_id, {"gpu": gpus}, requested={"gpu": gpus}, **{"waits_for": "room", **fields})


def problems(report, cause):
    return [row for row in PROBLEMS.rows(PROBLEMS.context([report])) if row.cause == cause]


def drained(report, *names):
    return {row.id: row for row in IF_DRAINED.rows(IF_DRAINED.context([report], {"name": names}))}


SCATTERED = {"n1": [6], "n2": [5], "n3": [4], "n4": [2]}
ONLY_ON_N4 = ((Constraint("name", "in", ("n4",)),),)


def test_scattered_cards_come_with_the_move_that_starts_the_job():
    (row,) = problems(lab(SCATTERED, wants("big", 8), wants("second", 7)), "fragmented")
    assert row.name == "n4"
    assert row.detail == "15 GPUs free as 2+3+4+6, and big needs 8 together; it starts if you move n4-0 to n1"
    assert row.lost == {}


def test_a_job_that_may_not_run_elsewhere_is_not_moved():
    report = changed(lab(SCATTERED, wants("big", 8)), "n4-0", constraints=ONLY_ON_N4)
    assert problems(report, "fragmented")[0].detail.endswith("it starts if you move n3-0 to n4")


def test_two_jobs_are_moved_where_one_is_not_enough():
    (row,) = problems(lab({"n1": [2, 2], "n2": [6], "n3": [6]}, wants("big", 8)), "fragmented")
    assert row.detail.endswith("move n1-0 to n2 and n1-1 to n3")


def test_no_move_is_offered_if_the_moved_job_would_have_no_room():
    (row,) = problems(lab({"n1": [5], "n2": [5], "n3": [5]}, wants("big", 8)), "fragmented")
    assert row.detail.endswith("no simple move was found that starts it")


def test_too_few_cards_or_another_obstacle_is_no_fragmentation():
    assert not problems(lab({"n1": [6], "n2": [5]}, wants("big", 8)), "fragmented")
    assert not problems(lab(SCATTERED, wants("big", 9)), "fragmented")
    assert not problems(lab(SCATTERED, wants("big", 8, waits_for="limit")), "fragmented")
    assert not problems(lab(SCATTERED, wants("big", 8, constraints=ONLY_ON_N4)), "fragmented")
    assert not problems(lab(SCATTERED, wants("small", 6)), "fragmented")


def with_workload(kind, **waiter):
    owner = {"group": "ml/train", "group_kind": kind, "queues": ("ml",)}
    return changed(lab({"n1": [8]}, wants("w", 8, **owner, **waiter), scheduler="kubernetes"), "n1-0", **owner)


def test_a_gang_that_is_partly_placed_loses_what_it_holds():
    (row,) = problems(with_workload("PyTorchJob"), "partial_gang")
    assert row.detail == "only 1 of 2 of ml/train placed; no node for w"
    assert row.lost == {"gpu": 8}


def test_replicas_and_pods_that_were_not_tried_yet_are_no_partial_gang():
    assert not problems(with_workload("Deployment"), "partial_gang")
    assert not problems(with_workload("PyTorchJob", waits_for=None), "partial_gang")


def test_the_jobs_of_a_drained_node_are_counted_together():
    rows = drained(lab({"n1": [3, 4], "n2": [3]}), "n1")
    assert rows["n1-1"].moves_to == ("n2",)
    assert rows["n1-0"].room == "no"
    assert rows["n1-0"].reason == "alone it would have room, but the larger jobs take that"


def test_a_job_does_not_move_to_another_drained_node():
    assert drained(lab({"n1": [1], "n2": [], "m1": [8]}), "n*")["n1-0"].room == "no"


def test_a_job_that_spans_nodes_can_keep_its_other_node():
    four = amounts({"gpu": 4})
    report = lab({"n1": [4], "n2": [4, 4], "n3": [4]})
    report = changed(report, "n2-0", state="finished", allocations=())
    both = Allocation("n1", four), Allocation("n2", four)
    rows = drained(changed(report, "n1-0", allocations=both, chunks=(Chunk(2, four),)), "n1")
    assert set(rows["n1-0"].moves_to) == {"n2", "n3"}


def test_a_daemon_needs_no_room():
    report = changed(lab({"n1": [0]}, scheduler="kubernetes"), "n1-0", group_kind="DaemonSet")
    assert drained(report, "n1")["n1-0"].room == "not_needed"


def test_a_job_of_unknown_size_is_not_said_to_have_room():
    report = changed(lab({"n1": [1], "n2": []}), "n1-0", allocations=(Allocation("n1", {"gpu": None}),))
    assert drained(report, "n1")["n1-0"].room == "unknown"


def test_no_rows_say_which_kind_of_nothing_it_is():
    report = lab({"n1": []})

    def why_empty(report, *names):
        return IF_DRAINED.why_empty(IF_DRAINED.context([report], {"name": names}))

    assert why_empty(report, "n1") == "No job runs on n1."
    assert why_empty(report).startswith("Name the nodes")
    assert "no complete list" in why_empty(replace(report, snapshot=replace(report.snapshot, jobs=None)), "n1")


def test_a_misspelt_node_is_an_error():
    with pytest.raises(ConfigError, match="no such node: n9"):
        drained(lab({"n1": []}), "n9")


def test_the_command_sums_up(cli):
    assert "would be hit" in cli("nodes", "a1", "--if-drained", "--from", "demo:?at=2026-01-05T10:00:00Z").stdout


@pytest.mark.parametrize(("kind", "series"), [("PyTorchJob", 1), ("Deployment", 0)])
def test_a_partial_gang_is_among_the_served_problems(kind, series):
    with serve.site(with_workload(kind)) as site:
        assert site.get("/metrics").data.count(b'node="n1",cause="partial_gang"} 1') == series
