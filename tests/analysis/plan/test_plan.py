"""The plan on small clusters, whose right answers can be worked out by hand."""

import random
from dataclasses import dataclass
from datetime import timedelta

import pytest
from msgspec.structs import replace

from clustertop.analysis.fit.parse import parse_request
from clustertop.analysis.plan import Plan
from clustertop.model import Limit, Notice, Queue, Reservation, Restriction
from clustertop.model.job import Queueing
from clustertop.model.site_rules import Ordering, QueueRules, SiteRules
from clustertop.policy import Policy
from clustertop.policy.scheduling import Scheduling
from clustertop.sources.policies import policy_for
from clustertop.sources.slurm.convert.dependencies import dependencies_in
from tests.support.fit_clusters import HOUR, NOW, cluster, fit, node, running, waiting


@dataclass
class Keeping(Policy):
    """A scheduler that keeps room for so many jobs, and may let none pass another."""

    jobs: int | None = None
    is_strict: bool = False

    def scheduling(self, site):
        return Scheduling(keeps_room_for=self.jobs, running_budgets=frozenset({"RunMins"}))

    def turn_of(self, job, site):
        return super().turn_of(job, site)._replace(strict_line="all" if self.is_strict else None)


def job(job_id, gpus, hours, **fields):
    return waiting(job_id, {"gpu": gpus}, time_limit_seconds=hours and int(hours * 3600), **fields)


def half_busy(*jobs, hours_left=2, **fields):
    """One node of 8 GPUs, of which a job holds 4."""
    jobs = running("r", "n1", {"gpu": 4}, hours_left), *jobs
    return cluster(node("n1", {"gpu": 8}, {"gpu": 4}), jobs=jobs, **fields).snapshot


def slurm(*jobs, rules=None, ordering=None, **fields):
    """The same under Slurm, with two partitions that share the node."""
    snapshot = half_busy(*(replace(job, queues=job.queues or ("main",)) for job in jobs), scheduler="slurm", **fields)
    queues = tuple(Queue(name=name, state="open") for name in ("main", "urgent"))
    nodes = tuple(replace(node, queues=("main", "urgent")) for node in snapshot.nodes)
    site_rules = SiteRules(enforced=(), ordering=ordering or Ordering(weights={}), queues=rules or ())
    return replace(snapshot, nodes=nodes, queues=queues, site_rules=site_rules)


def starts(snapshot, policy=None, **options):
    return Plan(snapshot, policy or policy_for(snapshot), **options).of_all_jobs()


def hours(snapshot, policy=None, **options):
    found = starts(snapshot, policy, **options)
    return {job_id: start.start_at and (start.start_at - NOW) / HOUR for job_id, start in found.items()}


def new(snapshot, **typed):
    policy = policy_for(snapshot)
    return Plan(snapshot, policy).of_request(policy.normalise(parse_request(typed)))


def test_the_higher_priority_goes_first():
    assert hours(half_busy(job("a", 8, 1), job("b", 8, 3, priority=5)), Keeping()) == {"b": 2, "a": 5}


def test_a_job_is_backfilled_only_if_it_delays_nobody():
    snapshot = half_busy(job("a", 8, 1), job("b", 4, 3), job("c", 4, 2))
    assert hours(snapshot, Keeping()) == {"a": 2, "b": 3, "c": 0}


def test_where_nothing_is_kept_a_small_job_delays_a_large_one():
    assert hours(half_busy(job("a", 8, 1), job("b", 4, 3)), Keeping(0)) == {"a": 3, "b": 0}


def test_room_is_kept_only_for_as_many_jobs_as_the_scheduler_says():
    snapshot = half_busy(job("a", 6, 1), job("b", 8, 1), job("c", 2, 9))
    assert hours(snapshot, Keeping(1)) == {"a": 2, "b": 9, "c": 0}
    assert hours(snapshot, Keeping(2)) == {"a": 2, "b": 3, "c": 4}


def test_in_a_strict_line_no_job_passes():
    assert hours(half_busy(job("a", 8, 1), job("b", 1, 1)), Keeping(0, is_strict=True)) == {"a": 2, "b": 3}


def test_learned_run_times_replace_limits_but_never_exceed_them():
    snapshot = half_busy(job("a", 8, 4), job("b", 8, 1), job("c", 8, 1))
    learned = {"r": 1.5 * 3600, "a": 3600, "b": 99 * 3600}
    assert hours(snapshot, Keeping(), run_time=lambda job: learned.get(job.id)) == {"a": 0.5, "b": 1.5, "c": 2.5}


def test_without_time_limits_there_is_a_place_in_line_and_no_time():
    idle = running("small", "n1", {"cpu": 1}, None)
    found = starts(half_busy(idle, job("a", 8, None), job("b", 8, None), hours_left=None))
    assert [start.outcome for start in found.values()] == ["in_line", "in_line"]
    assert [start.start_at for start in found.values()] == [None, None]
    assert [start.place_in_line for start in found.values()] == [1, 2]
    assert found["a"].after == ("r",)
    assert "a" in found["b"].after


def test_a_job_far_past_its_time_limit_gives_no_time():
    assert starts(half_busy(job("a", 8, 1), hours_left=-0.5))["a"].outcome == "in_line"


def limited(snapshot, **fields):
    limit = Limit(scope="queue", owner="q", per="all", resource="gpu", **fields)
    jobs = tuple(replace(job, queues=("q",)) for job in snapshot.jobs)
    queues = (Queue(name="q", state="open", all_nodes=True, quota={}),)
    return replace(snapshot, jobs=jobs, queues=queues, limits=(limit,), limits_read="everybody")


def test_a_limit_frees_up_as_jobs_end_and_planned_jobs_count_against_it():
    snapshot = limited(half_busy(job("a", 3, 1), job("b", 3, 1)), bound=5, used=4)
    assert hours(snapshot, Keeping()) == {"a": 2, "b": 3}


def test_a_job_gets_its_turn_back_when_its_limit_frees_up():
    first, second = job("a", 8, 1, priority=9, waits_for="limit"), job("b", 8, 3)
    snapshot = limited(half_busy(first, second), bound=8, used=4)
    snapshot = replace(snapshot, jobs=(*snapshot.jobs[:2], replace(second, queues=("free",))))
    snapshot = replace(snapshot, queues=(*snapshot.queues, Queue(name="free", state="open", all_nodes=True)))
    assert hours(snapshot, Keeping()) == {"a": 2, "b": 3}


def test_planned_slurm_jobs_hold_whole_cores():
    threads = node("n1", {"cpu": 4}, {"cpu": 4}, queues=("main",), threads_per_core=2)
    jobs = [waiting(name, {"cpu": 1}, time_limit_seconds=3600, queues=("main",)) for name in "123"]
    snapshot = replace(
        slurm(),
        nodes=(threads,),
        queues=(Queue(name="main", state="open", whole_cores=True),),
        jobs=(running("r", "n1", {"cpu": 4}, 2), *jobs),
    )
    assert hours(snapshot, run_time=lambda job: None) == {"1": 2, "2": 2, "3": 3}


def test_what_is_spent_of_a_budget_never_comes_back():
    snapshot = limited(half_busy(job("a", 1, 1)), bound=9000, used=8000, counts="seconds")
    assert starts(snapshot, Keeping())["a"].outcome == "unknown"


def test_a_budget_of_time_still_to_run_comes_back():
    snapshot = limited(half_busy(job("a", 1, 1)), bound=30_000, used=4 * 7200, counts="seconds", native_name="RunMins")
    assert hours(snapshot, Keeping()) == {"a": 2}


def test_a_member_of_a_pool_borrows_what_another_gives_back():
    snapshot = limited(half_busy(job("a", 4, 1)), bound=2, used=0, pooled=True, parent="all", parent_scope="cohort")
    (own,), (holder, waiter) = snapshot.limits, snapshot.jobs
    limits = own, replace(own, owner="other", bound=3, used=4)
    snapshot = replace(snapshot, limits=limits, jobs=(replace(holder, queues=("other",)), waiter))
    assert hours(snapshot, Keeping()) == {"a": 2}


def test_a_job_that_waits_on_an_unseen_limit_gets_no_time():
    assert starts(half_busy(job("a", 1, 1, waits_for="limit")))["a"].reason == "it waits on a limit that cannot be seen"


def test_a_job_fits_in_before_a_reservation_or_waits_until_it_is_over():
    later = Reservation(name="x", starts_at=NOW + 3 * HOUR, ends_at=NOW + 5 * HOUR, nodes=("n1",))
    assert hours(half_busy(job("a", 8, 2), job("b", 8, 1), reservations=(later,)), Keeping()) == {"a": 5, "b": 2}


def test_a_node_opens_when_its_present_reservation_ends():
    present = Reservation(name="x", starts_at=NOW - HOUR, ends_at=NOW + HOUR, nodes=("n1",), native_state="ACTIVE")
    snapshot = slurm(job("1", 1, 1), reservations=(present,))
    kept = Restriction(kind="reservation", key="x")
    reserved = node("n1", {"gpu": 8}, {"gpu": 4}, state="restricted", restrictions=(kept,), queues=("main",))
    assert hours(replace(snapshot, nodes=(reserved,)))["1"] == pytest.approx(1, abs=0.02)


def test_a_job_of_a_reservation_waits_for_it_to_begin():
    later = Reservation(name="x", starts_at=NOW + HOUR, ends_at=NOW + 5 * HOUR, nodes=("n1",))
    own = job("1", 1, 1, labels={"reservation": "x"}, waits_for="reservation")
    assert hours(slurm(own, reservations=(later,))) == {"1": 1}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("afterok:1(unfulfilled)", 3),
        ("after:1+600(unfulfilled)", 12),
        ("afterany:1(unfulfilled)?afterok:99(unfulfilled)", 3),
        ("afterany:1(unfulfilled),afterok:99(unfulfilled)", None),
        ("afternotok:1(unfulfilled)", None),
        ("singleton(unfulfilled)", None),
    ],
)
def test_dependencies(expression, expected):
    reason = Notice("Dependency", f"Dependency: {expression}")
    queueing = Queueing(depends_on=dependencies_in(expression), needs_one_dependency="?" in expression)
    dependent = job("2", 1, 1, state="held", waits_for="dependency", reason=reason, priority=9, queueing=queueing)
    assert hours(slurm(job("1", 8, 1), dependent))["2"] == expected


def test_a_begin_time_is_kept_and_a_hold_gives_no_time():
    timed = job("1", 1, 1, state="held", waits_for="start_time", expected_start_at=NOW + 7 * HOUR)
    assert hours(slurm(timed, job("2", 1, 1, state="held", waits_for="hold"))) == {"1": 7, "2": None}


def test_each_task_of_an_array_takes_its_turn():
    found = starts(half_busy(job("a", 8, 1, count=3), job("b", 8, 1)), Keeping())
    assert found["b"].start_at == NOW + 5 * HOUR
    assert found["b"].place_in_line == 4


def test_an_array_s_throttle_waits_for_one_of_its_tasks():
    tasks = job("5_[2-9%1]", 1, 1, group="5", group_kind="array", count=8, state="held", waits_for="array_throttle")
    snapshot = slurm(tasks)
    assert hours(replace(snapshot, jobs=(replace(snapshot.jobs[0], group="5"), snapshot.jobs[1]))) == {"5_[2-9%1]": 2}


def test_slurm_books_whole_nodes_although_the_jobs_will_share_one():
    snapshot = slurm(job("1", 5, 1), job("2", 3, 3))
    assert hours(snapshot) == {"1": 2, "2": 3}
    assert hours(snapshot, run_time=lambda job: None) == {"1": 2, "2": 0}


def test_a_higher_tier_goes_before_a_higher_priority():
    rules = QueueRules(name="main", tier=1), QueueRules(name="urgent", tier=2)
    assert hours(slurm(job("1", 8, 1, priority=9), job("2", 8, 1, queues=("urgent",)), rules=rules)) == {"2": 2, "1": 3}


def test_without_backfill_slurm_lets_no_job_pass():
    assert hours(slurm(job("1", 8, 1), job("2", 1, 1), ordering=Ordering(backfills=False))) == {"1": 2, "2": 3}


def test_beyond_the_window_nothing_is_kept():
    found = starts(slurm(job("1", 8, 1), job("2", 4, 9), ordering=Ordering(backfill_window_seconds=3600)))
    assert found["1"].start_at == NOW + 9 * HOUR
    assert not found["1"].is_kept


def test_beyond_the_depth_there_is_only_a_place_in_line():
    snapshot = slurm(job("1", 8, 1), job("2", 8, 1), ordering=Ordering(weights={}, backfill_depth=1))
    assert starts(snapshot)["2"].outcome == "beyond_depth"
    assert new(snapshot, gpu="8", queue="main")[0].outcome == "beyond_depth"
    assert new(snapshot, gpu="8", queue="main")[0].place_in_line == 3


def test_a_new_job_comes_behind_the_queue_in_each_partition():
    found = new(slurm(job("1", 8, 3)), gpu="8", time="1h")
    assert {start.queue: start.start_at for start in found} == {"main": NOW + 5 * HOUR, "urgent": NOW + 5 * HOUR}


def test_a_job_that_no_node_can_hold_never_starts():
    assert new(half_busy(), gpu="9")[0].outcome == "never"
    assert starts(half_busy(job("a", 9, 1)))["a"].outcome == "never"


def test_room_does_not_overrule_the_scheduler_s_own_reason():
    assert starts(half_busy(job("a", 1, 1, waits_for="reservation")))["a"].outcome == "unknown"


def test_a_drained_node_is_not_counted_on():
    snapshot = cluster(node("n1", {"gpu": 8}, state="draining"), jobs=(job("a", 8, 1),)).snapshot
    assert starts(snapshot)["a"].outcome == "unknown"


def test_unread_jobs_give_no_time():
    assert new(replace(half_busy(), jobs=None), gpu="8")[0].reason == "the jobs could not be read"


def test_fit_gives_the_start_behind_the_queue_beside_the_time_of_release():
    (found,) = fit(replace(cluster(), snapshot=slurm(job("1", 8, 3))), gpu="8", time="1h").clusters
    assert found.released_by == NOW + 2 * HOUR
    assert found.planned_start_at == NOW + 5 * HOUR
    assert found.place_in_line == 2


@pytest.mark.parametrize("seed", range(30))
def test_one_node_jobs_start_as_in_a_search_of_every_hour(seed):
    rng, sizes = random.Random(seed), {"gpu": 8, "cpu": 32}
    taken = {name: [dict.fromkeys(sizes, 0) for _ in range(100)] for name in ("n1", "n2", "n3")}

    def take(name, asked, start, length):
        for hour in taken[name][start : start + length]:
            hour.update({key: hour[key] + asked[key] for key in sizes})

    def has_room(name, asked, start, length):
        return all(
            hour[key] + asked[key] <= sizes[key] for hour in taken[name][start : start + length] for key in sizes
        )

    jobs = []
    for number, name in enumerate([*taken, *taken]):
        held, left = {"gpu": rng.randint(1, 4), "cpu": rng.randint(1, 16)}, rng.randint(1, 6)
        take(name, held, 0, left)
        jobs.append(running(f"r{number}", name, held, left))
    nodes = [node(name, sizes, by_hour[0]) for name, by_hour in taken.items()]
    asks = {str(n): ({"gpu": rng.randint(1, 8), "cpu": rng.randint(1, 32)}, rng.randint(1, 5)) for n in range(12)}
    jobs += [waiting(n, asked, time_limit_seconds=3600 * length) for n, (asked, length) in asks.items()]
    found = starts(cluster(*nodes, jobs=tuple(jobs)).snapshot, Keeping())
    for job_id, (asked, length) in asks.items():
        earliest = next(hour for hour in range(90) if any(has_room(name, asked, hour, length) for name in taken))
        assert found[job_id].start_at == NOW + timedelta(hours=earliest)
        assert has_room(found[job_id].nodes[0], asked, earliest, length)
        take(found[job_id].nodes[0], asked, earliest, length)


class Ganged(Policy):
    def gang_of(self, job):
        return job.group


def first_of_gang(*sizes, hours_left=2):
    gang = [job(f"w{number}", size, 5, group="train") for number, size in enumerate(sizes)]
    return Plan(half_busy(*gang, hours_left=hours_left), Ganged()).of_job(gang[0])


def test_a_gang_starts_when_its_last_job_does():
    assert first_of_gang(2, 2).outcome == "now"
    assert first_of_gang(4, 4).start_at == NOW + 2 * HOUR


def test_a_gang_has_no_time_if_one_of_its_jobs_has_none():
    assert first_of_gang(4, 4, hours_left=None).start_at is None
    assert first_of_gang(4, 9).reason.startswith("w1 of its gang has no start")


def test_a_gang_that_has_no_room_for_all_its_jobs_at_once_has_no_time():
    assert first_of_gang(4, 4, 4).start_at is None


def test_openpbs_takes_queues_of_one_priority_one_after_the_other():
    jobs = [
        job(name, 8, 1, queues=(queue,), submitted_at=NOW - age * HOUR)
        for name, queue, age in [("old", "second", 3), ("young", "first", 1), ("urgent", "express", 0)]
    ]
    priorities = {"first": 0, "second": 0, "express": 100}
    queues = tuple(Queue(name=name, state="open", all_nodes=True, priority=rank) for name, rank in priorities.items())
    found = starts(half_busy(*jobs, scheduler="openpbs", queues=queues))
    assert list(found) == ["urgent", "young", "old"]
