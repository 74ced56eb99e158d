"""The size of a history, the cost of storing a read, and `--at`, on an invented cluster of 1,000 nodes.

Jobs come at the rate of 5 million a year. With `--large`, the accounting is that whole year, and a week is watched.
"""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import deque
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from benchmarks.measure import cpu_seconds, heading, verdict
from clustertop import Allocation, Chunk, Device, Job, Ledger, Node, Notice, Report, Snapshot, collect, runtime
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.reading import Reading
from clustertop.history.location import locate
from clustertop.history.moments import reports_at
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import FORMAT, SnapshotFile, totals_of
from clustertop.model.job import Queueing
from clustertop.model.run import RunPeriod, run_of
from clustertop.model.units import CORE, GIB

NODES, RUNNING, WAITING, JOBS_A_DAY, USERS = 1000, 3000, 2000, 13_700, 300
START, MINUTE, DAY = datetime(2025, 1, 1, tzinfo=UTC), timedelta(minutes=1), timedelta(days=1)
GPU = "gpu/a100"
SIZES = {"cpu": 128 * CORE, "memory": 1024 * GIB, GPU: 8}
ENTRY = Resolver(Config()).entries(["demo:"])[0]


class Cluster:
    """Each user keeps submitting jobs of six sizes. A job waits, then runs on one node, then vanishes."""

    def __init__(self) -> None:
        self.chance, self.now, self._ids = random.Random(1), START, count(10_000_000)
        self._habits = [self._habit(user) for user in range(USERS) for _ in range(6)]
        self.jobs: dict[str, Job] = {}
        self._waiting: deque[str] = deque()
        self._running: list[str] = []
        self._cards: list[list[str | None]] = [[None] * 8 for _ in range(NODES)]
        self.nodes = [self._node(number) for number in range(NODES)]
        for _ in range(RUNNING + WAITING):
            self._submit()
        for _ in range(RUNNING):
            self._start()

    def _habit(self, user: int) -> Job:
        choice = self.chance.choice
        needs = {
            "cpu": choice([2, 4, 8, 16]) * CORE,
            "memory": choice([8, 16, 32, 64]) * GIB,
            GPU: choice([1, 1, 2, 4]),
        }
        return Job(
            id="",
            user=f"user{user:03}",
            account=f"team{user // 10:02}",
            queues=(choice(["gpu", "long", "debug"]),),
            qos="normal",
            state="pending",
            native_state="PENDING",
            reason=Notice("Priority", "Other jobs are ahead of it."),
            waits_for="turn",
            requested=needs,
            chunks=(Chunk(1, needs),),
            allocations=(),
            time_limit_seconds=choice([1, 4, 24, 48]) * 3600,
        )

    def new_job(self, at: datetime) -> Job:
        name, priority = f"train-{self.chance.randrange(10**5)}", self.chance.randrange(10**5)
        own = {"id": str(next(self._ids)), "name": name, "priority": priority, "submitted_at": at}
        return replace(self.chance.choice(self._habits), **own, queueing=Queueing(eligible_at=at))

    @staticmethod
    def started(job: Job, at: datetime, node: int) -> Job:
        running = {"state": "running", "native_state": "RUNNING", "reason": None, "waits_for": None}
        return replace(job, **running, started_at=at, allocations=(Allocation(f"gpu{node:04}", job.requested),))

    def _node(self, number: int) -> Node:
        cards = self._cards[number]
        held = [self.jobs[job_id].requested for job_id in set(cards) if job_id]
        resources = {
            key: Ledger.of(total=size, allocatable=size, allocated=sum(job[key] for job in held), usable=True)
            for key, size in SIZES.items()
        }
        devices = [
            Device(key=GPU, index=index, state="allocated" if job_id else "free", job_ids=(job_id,) if job_id else ())
            for index, job_id in enumerate(cards)
        ]
        name = f"gpu{number:04}"
        return Node(
            name=name,
            address=name,
            state="ready",
            native_state="MIXED" if held else "IDLE",
            labels={"a100": "", "ib": ""},
            queues=("gpu", "long", "debug"),
            resources=resources,
            devices=tuple(devices),
            check_command=f"scontrol show node {name}",
        )

    def _submit(self) -> None:
        job = self.new_job(self.now)
        self.jobs[job.id] = job
        self._waiting.append(job.id)

    def _start(self) -> None:
        job = self.jobs[self._waiting.popleft()]
        while self._cards[number := self.chance.randrange(NODES)].count(None) < job.requested[GPU]:
            pass
        for _ in range(job.requested[GPU]):
            self._cards[number][self._cards[number].index(None)] = job.id
        self.jobs[job.id] = self.started(job, self.now, number)
        self._running.append(job.id)
        self.nodes[number] = self._node(number)

    def _end(self) -> None:
        job = self.jobs.pop(self._running.pop(self.chance.randrange(len(self._running))))
        number = int(job.allocations[0].node.removeprefix("gpu"))
        self._cards[number] = [None if holder == job.id else holder for holder in self._cards[number]]
        self.nodes[number] = self._node(number)

    def read(self, jobs: int) -> Snapshot:
        """A minute later, when so many jobs have ended, as many have started and as many have been submitted."""
        self.now += MINUTE
        for _ in range(jobs):
            self._end()
            self._start()
            self._submit()
        lists = {"nodes": tuple(self.nodes), "jobs": tuple(self.jobs.values()), "totals": totals_of(self.nodes)}
        return Snapshot(scheduler="slurm", observed_at=self.now, **lists)

    def move_figures(self) -> None:
        """Gives every node a new load and every waiting job a new priority."""
        for job_id in self._waiting:
            self.jobs[job_id] = replace(self.jobs[job_id], priority=self.jobs[job_id].priority + 7)
        for number, node in enumerate(self.nodes):
            loaded = replace(node.resources["cpu"], used=10 * self.chance.randrange(12_800))
            self.nodes[number] = replace(node, resources={**node.resources, "cpu": loaded})


def reading(snapshot: Snapshot) -> Reading:
    report = Report(
        cluster="big", status="ok", attempted_at=snapshot.observed_at, duration_seconds=0.4, snapshot=snapshot
    )
    return Reading(entry=ENTRY, key="big", report=report)


def size_of(store: Store) -> int:
    """The file's size once its log is folded in, with all its slack."""
    with closing(sqlite3.connect(store.location.path)) as connection:
        return connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[
            0
        ]


def accounting(writer: Writer, days: int) -> None:
    cluster = Cluster()
    chance, cluster_id, empty = cluster.chance, writer.cluster_id(reading(cluster.read(0))), size_of(writer.store)
    for day in (START + DAY * number for number in range(days)):
        runs = []
        for second in sorted(chance.randrange(86_400) for _ in range(JOBS_A_DAY)):
            submitted = day + timedelta(seconds=second)
            started = submitted + timedelta(seconds=int(chance.expovariate(1 / 3600)))
            seconds = int(chance.expovariate(1 / 18_000)) + 1
            run = run_of(cluster.started(cluster.new_job(submitted), started, 0))
            end = {
                "ended_at": started + timedelta(seconds=seconds),
                "outcome": "completed",
                "native_state": "COMPLETED",
            }
            use = {"cpu_seconds": seconds * chance.random() * 4, "peak_memory_bytes": chance.randrange(8 * GIB)}
            runs.append(replace(run, **end, **use, exit_code=0, gpu_use=chance.random()))
        period = RunPeriod(since=day, until=day + DAY, observed_at=day + 9 * DAY, origin="sacct", runs=tuple(runs))
        writer.write_accounting(cluster_id, period)
    jobs = days * JOBS_A_DAY
    verdict(f"bytes for a job from accounting, over {jobs:,}", (size_of(writer.store) - empty) / jobs, at_most=250)


def unchanged(writer: Writer) -> None:
    cluster = Cluster()
    still = cluster.read(0)
    writer.write_read(reading(still))
    before = size_of(writer.store)
    for minute in range(1, 361):
        writer.write_read(reading(replace(still, observed_at=still.observed_at + minute * MINUTE)))
    verdict("MB a day for an unchanged cluster", 4 * (size_of(writer.store) - before) / 1e6, at_most=1)
    before, cluster.now = size_of(writer.store), cluster.now + 360 * MINUTE
    for _ in range(12):
        cluster.now += 14 * MINUTE
        cluster.move_figures()
        writer.write_read(reading(cluster.read(0)))
    print(f"  MB a day for the samples of every load and priority: {8 * (size_of(writer.store) - before) / 1e6:.2f}")


def watched(writer: Writer, reads: int, folder: Path) -> None:
    cluster, per_read = Cluster(), round(JOBS_A_DAY / 1440)
    # The shapes are a cost of the first hours, so those are left out.
    for _ in range(20):
        writer.write_read(reading(cluster.read(250)))
    before = size_of(writer.store)
    for number in range(reads):
        snapshot = cluster.read(per_read)
        writer.write_read(reading(snapshot))
        if number == reads // 2:
            middle = snapshot
    jobs = reads * per_read
    verdict(f"bytes for a watched job, over {jobs:,}", (size_of(writer.store) - before) / jobs, at_most=600)

    # Each job that comes changes a job at three stages and two nodes.
    one_percent = (NODES + RUNNING + WAITING) // 100 // 5
    for is_watched in True, False:
        ratios = []
        for _ in range(21):
            snapshot = cluster.read(one_percent)
            copy = json.decode(json.encode(snapshot), type=Snapshot)  # It shares no object with the last read.
            start = time.process_time()
            writer.write_read(reading(snapshot if is_watched else copy))
            seconds = time.process_time() - start
            ratios.append(seconds / cpu_seconds(lambda copy=copy: json.encode(copy), runs=1))
        how = "whose unchanged records are the same objects" if is_watched else "whose records are all new objects"
        verdict(f"storing a read in which 1% changed, {how}, to its JSON", statistics.median(ratios), at_most=1)
    comparing = cpu_seconds(lambda: copy == snapshot) / cpu_seconds(lambda: json.encode(copy))
    print(f"  of that, seeing that all those new objects are unchanged: {comparing:.2f}")

    (file := folder / "middle.json").write_bytes(json.encode(SnapshotFile(FORMAT, (reading(middle).report,))))

    def read_moment() -> None:
        with Store(writer.store.location) as store:
            assert reports_at(store, middle.observed_at)[0].snapshot.totals == middle.totals

    peer = cpu_seconds(lambda: collect(file, config="/dev/null"), runs=5)
    verdict("--at, to reading that snapshot from a file", cpu_seconds(read_moment, runs=5) / peer, at_most=2)


def main() -> None:
    runtime.collect_garbage_less_often()  # as the program does
    is_large = "--large" in sys.argv
    heading(f"History of {NODES:,} nodes and {RUNNING + WAITING:,} jobs at a time, read every minute, in SQLite")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts = (
            lambda writer: accounting(writer, 365 if is_large else 3),
            unchanged,
            lambda writer: watched(writer, 10_080 if is_large else 400, folder),
        )
        for number, part in enumerate(parts):
            with Store(locate(folder / f"{number}.db"), writes=True) as store:
                part(Writer(store))


if __name__ == "__main__":
    main()
