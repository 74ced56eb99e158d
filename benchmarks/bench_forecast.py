"""What a year of history adds to `when`, against msgspec decoding the snapshot's JSON; and the time of a backtest."""

import sys
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json
from msgspec.structs import replace

import clustertop
from benchmarks.bench_plan import JOBS_PER_NODE, NODES, busy_cluster
from benchmarks.measure import cpu_seconds, heading, verdict
from clustertop import runtime
from clustertop.analysis.forecast.backtest import backtest
from clustertop.answers.when import answer_when
from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from clustertop.model import Snapshot
from clustertop.model.run import Run, RunPeriod
from tests.support.recording import reading
from tests.support.simulated_site import simulated_runs

BACKTEST_JOBS = 30_000
YEAR = timedelta(days=365)
OTHER_QUEUES = {"short": 0.24, "long": 0.12, "gpu": 0.06, "large": 0.04, "debug": 0.02, "viz": 0.01, "test": 0.01}
"""Each one's share of the past jobs. The other half are of the queue that is asked about."""


def year_of_runs(count: int, queue: str, end: datetime) -> list[Run]:
    """Copies of one simulated site's jobs, which is quicker than to simulate them all."""
    block = simulated_runs(min(count, 5000), queue=queue, key="cpu", size=256, load=0.95)
    first, copies = block[0].submitted_at, count // len(block)
    squeeze = YEAR / copies / (max(run.ended_at for run in block) - first)
    times = "submitted_at", "eligible_at", "started_at", "ended_at"
    return [
        replace(
            run,
            id=f"{10**6 + copy * len(block) + int(run.id)}.{queue}",
            **{name: end - YEAR + YEAR / copies * copy + (getattr(run, name) - first) * squeeze for name in times},
        )
        for copy in range(copies)
        for run in block
    ]


def submitted_lately(snapshot: Snapshot) -> Snapshot:
    """Those that wait came one every second."""
    jobs, now = snapshot.jobs, snapshot.observed_at
    times = [job.started_at or now - timedelta(seconds=len(jobs) - number) for number, job in enumerate(jobs)]
    changed = (
        replace(job, submitted_at=time, queueing=job.queueing and replace(job.queueing, eligible_at=time))
        for job, time in zip(jobs, times, strict=True)
    )
    return replace(snapshot, jobs=tuple(changed))


def main() -> None:
    runtime.collect_garbage_less_often()  # as the program does
    count = 2_000_000 if "--large" in sys.argv else 50_000
    heading(f"A forecast from {count:,} past jobs, for {NODES:,} nodes with {2 * NODES * JOBS_PER_NODE:,} jobs")
    snapshot = submitted_lately(busy_cluster(NODES))
    decoding = cpu_seconds(partial(json.Decoder(Snapshot).decode, json.encode(snapshot)))
    print(f"  msgspec decodes the snapshot in {decoding:.2f} s CPU")
    read, now = reading(snapshot), snapshot.observed_at
    with TemporaryDirectory() as folder:
        file = Path(folder) / "history.db"
        with Store(locate(str(file)), writes=True) as store:
            writer = Writer(store)
            for queue, share in {snapshot.queues[0].name: 0.5, **OTHER_QUEUES}.items():
                runs = tuple(year_of_runs(round(count * share), queue, now))
                period = RunPeriod(since=now - YEAR, until=now, observed_at=now, origin="sacct", runs=runs)
                writer.write_accounting(writer.cluster_id(read), period)
        del runs, period
        new = clustertop.Request(resources={"cpu": 4000}, time_limit_seconds=3600)
        waiting = [job.id for job in snapshot.jobs if job.state == "pending" and "gpu" not in job.requested][50]
        for name, job in ("a new job", new), ("a job in line", waiting):

            def forecast(job: object = job) -> None:
                (row,) = clustertop.when([read.report], job, history=file).rows
                assert row.basis_jobs, row

            plain = cpu_seconds(partial(answer_when, [read.report], job, ()), runs=2)
            added = cpu_seconds(forecast, runs=2) - plain
            verdict(
                f"what it adds for {name} ({added:.2f} s to {plain:.2f} s) / decoding", added / decoding, at_most=10
            )
    heading(f"A backtest of {BACKTEST_JOBS:,} simulated jobs")
    seconds = cpu_seconds(partial(backtest, simulated_runs(BACKTEST_JOBS, load=0.9), by_queue=True), runs=1)
    verdict("seconds of CPU", seconds, at_most=15)


if __name__ == "__main__":
    main()
