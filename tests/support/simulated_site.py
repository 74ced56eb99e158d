"""A made-up site's job log: seeded users, and a scheduler that starts jobs in order and backfills."""

import heapq
import os
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from clustertop.model import (
    FORMAT,
    Allocation,
    Chunk,
    Job,
    Ledger,
    Node,
    Queue,
    Report,
    Snapshot,
    SnapshotFile,
    Viewer,
    totals_of,
)
from clustertop.model.run import Run

BEGINNING = datetime(2025, 10, 1, tzinfo=UTC)
_SACCT_HEADER = "JobID|User|Partition|QOS|State|Submit|Eligible|Start|End|TimelimitRaw|NNodes|ReqTRES|AllocTRES"


def simulated_runs(count, *, seed=0, size=32, load=0.8, queue="main", key="gpu/a100", first_id=1, minutes=60):
    """`count` jobs that compete for `size` units of `key`. `minutes` is a typical run time."""
    chance = random.Random(seed)
    habits = [(chance.choice([1, 1, 2, 4, 8]), minutes * 60 * chance.lognormvariate(0, 0.8)) for _ in range(12)]
    drafts = []
    while len(drafts) < count:
        user = chance.randrange(len(habits))
        units, usual = habits[user]
        limit = 60 * round(usual * chance.choice([2, 4, 8]) / 60 + 1)
        for position in range(chance.choice([1, 1, 1, 1, 2, 8])):
            seconds = max(1, min(limit, round(usual * chance.lognormvariate(0, 0.4))))
            drafts.append((user, units, limit, seconds, position == 0))
    drafts = drafts[:count]
    gap = sum(draft[1] * draft[3] for draft in drafts) / (size * load) / sum(draft[4] for draft in drafts)
    moment, jobs = 0, []
    for _, units, limit, seconds, is_first in drafts:
        moment += 1 + (round(chance.expovariate(1 / gap)) if is_first else 0)
        jobs.append((moment, units, limit, seconds))
    runs = []
    for number, (start, (submit, units, limit, seconds)) in enumerate(zip(_starts(jobs, size), jobs, strict=True)):
        amounts = {"cpu": 1000 * units} if key == "cpu" else {key: units, "cpu": 1000 * units}
        runs.append(
            Run(
                id=str(first_id + number),
                user=f"user{drafts[number][0]}",
                queue=queue,
                submitted_at=at(submit),
                eligible_at=at(submit),
                started_at=at(start),
                ended_at=at(start + seconds),
                outcome="completed",
                time_limit_seconds=limit,
                requested=amounts,
                held=amounts,
            )
        )
    return runs


def at(seconds):
    return BEGINNING + timedelta(seconds=seconds)


def known_at(runs, moment):
    """The runs as an accounting would have told them at that moment."""

    def as_it_stood(run):
        if run.started_at > moment:
            return replace(run, outcome="waiting", started_at=None, ended_at=None, held={})
        return replace(run, outcome="running", ended_at=None) if run.ended_at > moment else run

    return [as_it_stood(run) for run in runs if run.submitted_at <= moment]


def job_at(run, moment):
    job = Job(
        id=run.id,
        user=run.user,
        queues=(run.queue,),
        state="pending",
        waits_for="room",
        requested=run.requested,
        chunks=(Chunk(1, run.requested),),
        allocations=(),
        submitted_at=run.submitted_at,
        time_limit_seconds=run.time_limit_seconds,
    )
    if run.started_at > moment:
        return job
    return replace(
        job, state="running", waits_for=None, started_at=run.started_at, allocations=(Allocation("g1", run.held),)
    )


def snapshot_at(runs, moment, size=32, **fields):
    """The site as a Slurm cluster of one node."""
    jobs = tuple(job_at(run, moment) for run in runs if run.submitted_at <= moment < run.ended_at)
    held = sum(job.requested["gpu/a100"] for job in jobs if job.state == "running")
    sizes = {"gpu/a100": (size, held), "cpu": (4000 * size, 1000 * held), "memory": (2**40, 0)}
    resources = {
        key: Ledger.of(total=total, allocatable=total, allocated=used, usable=True)
        for key, (total, used) in sizes.items()
    }
    nodes = (Node(name="g1", state="ready", resources=resources, queues=("main",)),)
    usual = {
        "nodes": nodes,
        "jobs": jobs,
        "queues": (Queue(name="main", state="open", default=True),),
        "viewer": Viewer(user="user1"),
    }
    return Snapshot(scheduler="slurm", observed_at=moment, totals=totals_of(nodes), **{**usual, **fields})


def as_sacct(runs):
    """Runs as `sacct -P` prints them, in UTC."""

    def line(run):
        moments = run.submitted_at, run.eligible_at, run.started_at, run.ended_at
        times = "|".join(f"{moment:%Y-%m-%dT%H:%M:%S}" if moment else "None" for moment in moments)
        cards = [f"gres/{key.replace('/', ':')}={count}" for key, count in run.requested.items() if key != "cpu"]
        tres = ",".join([f"cpu={run.requested['cpu'] // 1000}", *cards, "node=1"])
        state, minutes, held = (
            run.outcome.upper().replace("WAITING", "PENDING"),
            run.time_limit_seconds // 60,
            tres if run.started_at else "",
        )
        return f"{run.id}|{run.user}|{run.queue}|normal|{state}|{times}|{minutes}|1|{tres}|{held}"

    return "\n".join([_SACCT_HEADER, *map(line, runs)]) + "\n"


def busiest_moment(runs):
    """Five minutes after the submission of the job that waited longest in the second half."""
    longest = max(runs[len(runs) // 2 :], key=lambda run: run.started_at - run.submitted_at)
    return longest.submitted_at + timedelta(minutes=5)


def save_site(folder, count=600):
    """Writes `sacct.txt` and `site.json`, of a site at its busiest moment."""
    runs = simulated_runs(count, seed=2, load=0.9)
    moment = busiest_moment(runs)
    report = Report(cluster="site", status="ok", attempted_at=moment, snapshot=snapshot_at(runs, moment))
    (folder / "sacct.txt").write_text(as_sacct(known_at(runs, moment)))
    os.utime(folder / "sacct.txt", (moment.timestamp(),) * 2)
    (folder / "site.json").write_bytes(json.encode(SnapshotFile(FORMAT, (report,))))


def _starts(jobs, free):
    """EASY backfilling: a job may pass the first in line if, going by the limits, that does not delay it."""
    starts, waiting, running, arrived = [0] * len(jobs), [], [], 0
    while arrived < len(jobs) or waiting:
        now = min([end for end, _, _ in running[:1]] + [job[0] for job in jobs[arrived : arrived + 1]])
        while running and running[0][0] <= now:
            free += heapq.heappop(running)[2]
        while arrived < len(jobs) and jobs[arrived][0] <= now:
            waiting.append(arrived)
            arrived += 1
        reserved_at, spare = None, 0
        for number in list(waiting):
            _, units, limit, seconds = jobs[number]
            ends_in_time = reserved_at is None or now + limit <= reserved_at
            if units <= free and (ends_in_time or units <= spare):
                spare -= 0 if ends_in_time else units
                free -= units
                starts[number] = now
                waiting.remove(number)
                heapq.heappush(running, (now + seconds, now + limit, units))
            elif reserved_at is None:
                spare, by_limits = free - units, sorted(entry[1:] for entry in running)
                while spare < 0:
                    reserved_at, released = by_limits.pop(0)
                    spare += released
    return starts


if __name__ == "__main__":
    save_site(Path(), int(sys.argv[1]))  # The manual shows this site.
