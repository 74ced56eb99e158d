"""What a series of reads proves about a job."""

import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from clustertop.analysis.wait.follower import Follower, Sight
from clustertop.model import ConfigError, Gap, Job, Report, Snapshot, SourceError, Viewer
from clustertop.model.run import Run

START = datetime(2026, 1, 5, tzinfo=UTC)
PARTIAL = (Gap.JOBS_INCOMPLETE.notice("hidden"),)


def job(name, state, /, **fields):
    fields.setdefault("submitted_at", START)
    if state in ("running", "pending"):
        return Job(id=name, state=state, started_at=START if state == "running" else None, **fields)
    return Job(id=name, state="finished", ending=state, **({"started_at": START} | fields))


def task(index, state, **fields):
    return job(f"8_{index}", state, group="8", group_kind="array", **fields)


def pod(name, state, **fields):
    return job(f"ml/{name}", state, group="ml/train", group_kind="Job", **fields)


def past(name, outcome, minute=0, **fields):
    return Run(id=name, outcome=outcome, submitted_at=START + timedelta(minutes=minute), started_at=START, **fields)


def sight(*jobs, cluster="hpc", runs=None, warnings=(), is_down=False, is_live=True, via=()):
    def past_runs(job_id):
        if isinstance(runs, Exception):
            raise runs
        return runs

    snapshot = Snapshot(scheduler="any", observed_at=START, jobs=jobs, warnings=warnings, viewer=Viewer(user="ada"))
    report = Report(
        cluster=cluster,
        status="down" if is_down else "ok",
        attempted_at=START,
        via=via,
        snapshot=None if is_down else snapshot,
    )
    return Sight(report=report, is_live=is_live, past_runs=past_runs, never=lambda job: None)


def follow(wanted, *looks, goal="ended", seconds=60):
    """The verdict of each look, or `...` where it would go on. A look is a sight or a list of them."""
    follower = Follower(wanted, goal, None, START)
    answers = [
        follower.look(look if isinstance(look, list) else [look], START + timedelta(seconds=seconds * number))
        for number, look in enumerate(looks)
    ]
    return [answer.verdict if answer.is_final else ... for answer in answers]


@pytest.mark.parametrize(("ending", "verdict"), [("completed", "yes"), ("timeout", "no"), (None, "unknown")])
def test_a_job_ends(ending, verdict):
    looks = (sight(job("7", state)) for state in ("pending", "running", ending))
    assert follow("7", *looks) == [..., ..., verdict]


def test_a_job_that_started_and_failed_between_two_reads_has_started():
    assert follow("7", sight(job("7", "pending")), sight(job("7", "failed")), goal="started") == [..., "yes"]


def test_a_job_that_was_cancelled_in_the_queue_never_starts():
    assert follow("7", sight(job("7", "cancelled", started_at=None)), goal="started") == ["no"]


@pytest.mark.parametrize("fields", [{"is_starting": True}, {"waits_for": "other"}])
def test_a_job_that_only_has_its_nodes_has_not_started(fields):
    assert follow("7", sight(job("7", "running", **fields)), sight(job("7", "running")), goal="started") == [..., "yes"]


def test_a_dead_scheduler_or_a_partial_list_ends_no_job():
    looks = sight(job("7", "running")), sight(is_down=True), sight(warnings=PARTIAL), sight(job("7", "completed"))
    assert follow("7", *looks) == [..., ..., ..., "yes"]


def test_a_job_that_vanishes_without_an_accounting_has_no_known_end():
    assert follow("7", sight(job("7", "running")), sight()) == [..., "unknown"]


def test_the_accounting_is_waited_for_and_its_last_run_counts():
    first = past("7", "preempted")
    answers = SourceError("unreachable", "down", ""), [first], [first, past("7", "completed", 5)]
    again = job("7", "running", submitted_at=START + timedelta(minutes=5))
    assert follow("7", sight(again), *(sight(runs=runs) for runs in answers)) == [..., ..., ..., "yes"]


def test_a_runaway_job_is_given_up():
    lost = sight(runs=[past("7", "running")])
    assert follow("7", lost, lost, lost, seconds=400) == [..., ..., "unknown"]


def test_a_job_that_is_not_there_gets_a_moment_to_appear():
    assert follow("7", sight(), sight()) == [..., "no"]


@pytest.mark.parametrize("doubt", [{"warnings": PARTIAL}, {"via": ("hub",)}, {"is_live": False}])
def test_only_a_whole_live_list_proves_that_there_is_no_such_job(doubt):
    assert follow("7", *[sight(**doubt)] * 3, seconds=400) == [..., ..., "unknown"]


def test_a_number_in_two_clusters_is_refused():
    with pytest.raises(ConfigError, match=r"7 on hpc.* 7.head on lab; add --cluster"):
        follow("7", [sight(job("7", "running")), sight(job("7.head", "running"), cluster="lab")])


@pytest.mark.parametrize(("user", "verdict"), [("ada", "yes"), ("bo", ...)])
def test_while_a_cluster_is_down_a_number_may_be_its(user, verdict):
    assert follow("7", [sight(job("7", "completed", user=user)), sight(cluster="lab", is_down=True)]) == [verdict]


def test_a_name_means_the_job_that_is_not_over():
    assert follow("fit", sight(job("6", "completed", name="fit"), job("7", "running", name="fit"))) == [...]


def test_an_array_starts_with_its_first_task_and_ends_with_its_last():
    looks = (
        sight(task("[1-2]", "pending", count=2)),
        sight(task(1, "running"), task("[2]", "pending")),
        sight(task(1, "completed"), task(2, "running")),
        sight(task(2, "completed")),
    )
    assert follow("8", *looks[:2], goal="started") == [..., "yes"]
    assert follow("8", *looks) == [..., ..., ..., "yes"]


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [(None, "unknown"), ([past("8_1", "failed", group="8")], "no"), ([past("8_1", "completed", group="8")], "yes")],
)
def test_an_arrays_forgotten_tasks_count(runs, verdict):
    last = task(2, "completed", submitted_at=START - timedelta(hours=1))
    assert follow("8", sight(last, runs=runs)) == [verdict]


@pytest.mark.parametrize(
    ("record", "count", "outcomes"),
    [
        ("8", 1, {"completed": 1, "failed": 1}),
        ("8_[1]", 1, {"completed": 1, "failed": 1}),
        ("8_[1-3]", 3, {"completed": 1, "failed": 1, "cancelled": 2}),
    ],
)
def test_a_task_that_the_accounting_has_without_its_number_counts_once(record, count, outcomes):
    runs = [past("8_0", "completed", group="8"), past(record, "cancelled", group="8", count=count)]
    look = sight(task(0, "completed"), task(1, "failed"), runs=runs)
    assert Follower("8", "ended", None, START).look([look], START).outcomes == outcomes


def test_tasks_that_came_and_went_between_two_reads_are_missed():
    assert follow("8", sight(task("[1-3]", "pending", count=3)), sight(task(3, "completed"))) == [..., "unknown"]


def test_one_task_is_followed_out_of_its_array():
    looks = sight(task("[1-9:2%2]", "pending")), sight(task(3, "failed"), task("[5-9:2]", "pending"))
    assert follow("8_3", *looks) == [..., "no"]
    assert follow("8_4", *looks) == [..., "no"]
    assert follow("8_5", *looks) == [..., ...]


def test_a_pbs_array_is_named_without_its_server():
    def subjob(index, state):
        return job(f"10[{index}].head", state, group="10[].head", group_kind="array")

    looks = sight(subjob("", "pending")), sight(subjob(1, "completed"), subjob(2, "failed"))
    assert follow("10", *looks) == follow("10[]", *looks) == [..., "no"]
    assert follow("10[1]", *looks) == [..., "yes"]


def test_a_gang_has_started_once_all_its_pods_run():
    whole = sight(pod("a", "running"), pod("b", "running"))
    looks = (
        sight(job("ml/train", "pending")),
        sight(pod("a", "running")),
        sight(pod("a", "running"), pod("b", "pending")),
    )
    assert follow("train", *looks, whole, whole, goal="started") == [..., ..., ..., ..., "yes"]


def test_a_workload_is_not_over_between_two_pods():
    first, both = sight(pod("a", "completed")), sight(pod("a", "completed"), pod("b", "completed"))
    assert follow("ml/train", first, sight(pod("a", "completed"), pod("b", "running")), both, both) == [
        ...,
        ...,
        ...,
        "yes",
    ]


def test_a_failed_pod_may_be_replaced():
    failed, mended = sight(pod("a", "failed")), sight(pod("a", "failed"), pod("b", "completed"))
    assert follow("ml/train", failed, failed, failed, seconds=15) == [..., ..., "no"]
    assert follow("ml/train", failed, mended, mended) == [..., ..., "unknown"]


def from_hub(*jobs, second):
    """The hub's read of so many seconds after the wait began."""
    seen = sight(*jobs, via=("hub",))
    return dataclasses.replace(seen, report=replace(seen.report, attempted_at=START + timedelta(seconds=second)))


def test_a_hubs_older_read_may_show_an_earlier_job_of_that_name():
    old, new = job("5", "completed", name="train"), job("6", "failed", name="train")
    looks = from_hub(old, second=-20), from_hub(new, second=40)
    assert follow("train", *looks) == [..., "no"]


def test_a_hubs_older_read_may_show_a_job_before_it_was_requeued():
    looks = from_hub(job("5", "failed"), second=-20), from_hub(job("5", "completed"), second=40)
    assert follow("5", *looks) == [..., "yes"]


def test_a_hubs_older_read_is_enough_for_a_number_that_runs():
    assert follow("5", from_hub(job("5", "running"), second=-20), goal="started") == ["yes"]


@pytest.mark.parametrize(("state", "goal"), [("completed", "ended"), ("running", "started")])
def test_two_looks_at_one_read_of_a_hub_do_not_settle_a_workload(state, goal):
    first, later = (from_hub(pod("a", state), second=second) for second in (0, 100))
    assert follow("train", first, first, later, goal=goal) == [..., ..., "yes"]
