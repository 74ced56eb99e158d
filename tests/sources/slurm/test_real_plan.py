"""The plan against the start times that a real Slurm's backfill gives, over seeded queues."""

import os
import random
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta

import pytest
from msgspec.structs import replace

from clustertop.analysis.plan import Plan
from clustertop.sources.policies import policy_for
from tests.support import slurm_queues
from tests.support.ledgers import read_one
from tests.support.programs import wait_for
from tests.support.slurm import slurm_cluster
from tests.support.slurm_accounting import accounting_cluster, settle

IS_FULL = bool(os.environ.get("CLUSTERTOP_TEST_FULL"))
SEEDS = range(100, 160) if IS_FULL else range(100, 160, 12)
MOST_MISSED = 0.05 if IS_FULL else 0.25
"""One other choice of a node shifts the rest of its queue, which weighs much among a few queues."""
STEP_SECONDS = 60
SEEDS_WITH_LIMITS = range(100, 112) if IS_FULL else range(100, 102)
REAL_SECONDS = 180
"""Running jobs are some seconds old when their limits are cut by whole minutes, and bookings are rounded too."""


def job_options(rng, *, is_filler):
    """Fillers are large, so that they take most of the cluster and the jobs after them wait."""
    minutes = rng.choice([rng.randint(5, 240), rng.choice([30, 60, 120, 240])])
    if rng.random() < 0.5:
        sizes = [["-c", rng.choice([8, 12, 16] if is_filler else [2, 4, 8, 12, 16])]] * 3
        sizes += [["-N", rng.randint(2, 3), "--ntasks-per-node", rng.choice([4, 8, 14])]]
        sizes += [["--exclusive"], ["-n", rng.randint(4, 30)], ["-c", 4, "--mem", f"{rng.randint(20, 55)}G"]]
        return ["-p", "batch", "-t", minutes, *rng.choice(sizes)]
    gres = rng.choice(["a100:1", "a100:2", "a100:2", "a100:4", "v100:1", "v100:2", "t4:1", "t4:2"])
    nodes = 2 if gres in ("a100:1", "a100:2") and rng.random() < 0.25 else 1
    return ["-p", "gpu", "-t", minutes, "-N", nodes, f"--gres=gpu:{gres}", "-c", rng.choice([2, 4, 8, 16])]


def fill(slurm, rng):
    """Submits one seeded queue, in which the jobs that wait have priorities unlike their order of arrival."""
    if rng.random() < 0.5:
        nodes = rng.choice(["cpu01", "cpu[02-03]", "gpu01", "gpu02"])
        times = f"StartTime=now+{rng.randint(20, 200)}minutes", f"Duration={rng.randint(20, 120)}"
        slurm.run("scontrol", "create", "reservation", "Reservation=later", "Users=nobody", f"Nodes={nodes}", *times)
    for _ in range(rng.randint(10, 14)):
        slurm.submit(*job_options(rng, is_filler=True))
    for _ in range(rng.randint(6, 12)):
        slurm.submit(*job_options(rng, is_filler=False), f"--nice={rng.randint(0, 1000)}")


def backfill_rounds(slurm):
    """Backfill skips its round if nothing has changed, so this also touches a partition."""
    slurm.run("scontrol", "update", "Partition=secret", "State=UP")
    return int(slurm.run("sdiag").partition("Backfilling stats")[2].partition("Total cycles:")[2].split()[0])


def settled_snapshot(slurm):
    """Reads the cluster after a whole round of backfill has begun and ended without starting a job."""
    states, first = slurm.states(), backfill_rounds(slurm)
    wait_for("backfill", lambda: backfill_rounds(slurm) > first + 1)
    snapshot = read_one(slurm.address).snapshot
    return snapshot if slurm.states() == states else None


def without_slurm_s_plan(snapshot):
    jobs = (
        replace(job, expected_start_at=None, queueing=job.queueing and replace(job.queueing, planned_nodes=()))
        for job in snapshot.jobs
    )
    return replace(snapshot, jobs=tuple(jobs))


def runs_into_a_reservation(job, snapshot):
    """Slurm gives such a start, although the job cannot have it."""
    nodes = set(job.queueing.planned_nodes if job.queueing else ())
    met = (found for found in snapshot.reservations if nodes.intersection(found.nodes))
    return any(found.overlaps(job.expected_start_at, job.time_limit_seconds) for found in met)


@pytest.mark.timeout(1200)  # All the seeds take about five minutes.
def test_planned_starts_are_within_a_step_of_backfill_s():
    compared, misses = 0, []
    with slurm_cluster() as slurm:
        for seed in SEEDS:
            fill(slurm, random.Random(seed))
            snapshot = wait_for("the queue to settle", lambda: settled_snapshot(slurm))
            slurm.cancel_all()
            slurm.attempt("scontrol", "delete", "Reservation=later")
            starts = Plan(without_slurm_s_plan(snapshot), policy_for(snapshot)).of_all_jobs()
            for job in (job for job in snapshot.jobs if job.expected_start_at):
                compared += 1
                ours = starts[job.id].start_at
                if ours is None or abs((ours - job.expected_start_at).total_seconds()) > STEP_SECONDS:
                    misses.append((seed, job.id, runs_into_a_reservation(job, snapshot)))
    print(f"{compared - len(misses)} of {compared} agree; (seed, job, Slurm's start cannot be): {misses}")
    assert compared >= 4 * len(SEEDS)
    assert len(misses) <= MOST_MISSED * compared


def is_near(ours, theirs, seconds):
    return ours == theirs or (None not in (ours, theirs) and abs((ours - theirs).total_seconds()) <= seconds)


@pytest.mark.timeout(1800)  # Letting every queue run out takes about ten minutes.
def test_under_limits_and_tiers_the_plan_keeps_to_the_bookings_and_the_real_starts():
    """Slurm also dates jobs that a limit bars, but books them no nodes. Only the full trial lets the queues run out."""
    counts = Counter()
    with accounting_cluster(*slurm_queues.SETTINGS) as slurm:
        slurm_queues.enrol(slurm)
        for seed in SEEDS_WITH_LIMITS:
            with ExitStack() as stack:
                slurm_queues.set_limits(slurm, rng := random.Random(seed), stack)
                slurm_queues.fill(slurm, rng)
                settle(slurm)
                snapshot = read_one(slurm.address).snapshot
                minutes = slurm_queues.real_starts(slurm) if IS_FULL else {}
                slurm.cancel_all()
            bare, policy = without_slurm_s_plan(snapshot), policy_for(snapshot)
            planned = Plan(bare, policy).of_all_jobs()
            replayed = Plan(bare, policy, run_time=lambda job: None).of_all_jobs()
            for job in (job for job in snapshot.jobs if job.state == "pending"):
                ours, slurms = planned[job.id].start_at, job.expected_start_at
                real = snapshot.observed_at + timedelta(minutes=minutes[job.id]) if job.id in minutes else None
                counts["waiting"] += 1
                counts["at a limit"] += job.waits_on_limits
                if slurms and job.queueing.planned_nodes:
                    counts["booked"] += 1
                    counts["as booked"] += is_near(ours, slurms, STEP_SECONDS)
                    # Slurm books a job although those before it will use its limit up.
                    counts["later than booked"] += bool(ours) and (ours - slurms).total_seconds() > STEP_SECONDS
                for name, start in ("Slurm", slurms), ("plan", ours), ("replay", replayed[job.id].start_at):
                    counts[f"{name} is real"] += IS_FULL and is_near(start, real, REAL_SECONDS)
    print(dict(counts))
    assert counts["at a limit"] >= len(SEEDS_WITH_LIMITS)
    assert counts["booked"] >= 2 * len(SEEDS_WITH_LIMITS)
    assert counts["as booked"] >= 0.75 * counts["booked"]
    if IS_FULL:
        assert counts["plan is real"] > counts["Slurm is real"]
        assert counts["replay is real"] >= 0.75 * counts["waiting"]
