"""`clustertop jobs` against `squeue --json` on a real Slurm, and how parsing grows with the cluster."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from benchmarks.measure import command_cost, cpu_seconds, heading, verdict
from clustertop.sources.base import Attempt, Following
from clustertop.sources.slurm import saved
from clustertop.sources.slurm.client.kept_jobs import MARGIN_SECONDS
from clustertop.sources.slurm.convert.snapshot import convert
from clustertop.transport.deadline import Deadline
from clustertop.transport.document import Document
from tests.support import slurm_output
from tests.support.cli import PROGRAM
from tests.support.following import entries_of
from tests.support.slurm import Slurm, slurm_cluster

JOBS = 2000
ROUNDS = 21
REST_READS = 5
SIZES = (1_000, 20_000), (10_000, 200_000)
JOBS_ON_A_NODE = 8


def against_squeue() -> None:
    with slurm_cluster() as slurm:
        heading(f"Slurm {slurm.release}: {JOBS:,} jobs on a real cluster")

        def submit(number: int) -> None:
            gpus = ("-p", "gpu", f"--gres=gpu:{1 + number % 4}") if number % 3 == 0 else ()
            slurm.submit("-J", f"job-{number}", f"-c{4 + number % 8}", f"--mem={1000 + number}M", *gpus)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(submit, range(JOBS)))
        commands = {
            "clustertop jobs": [PROGRAM, "jobs", "--from", slurm.address],
            "squeue --json": ["squeue", "-a", "--json"],
        }
        # An installed copy has its bytecode. Here the first round writes it.
        env = slurm.env | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(slurm.folder / "bytecode")}
        rounds = [[command_cost(command, env) for command in commands.values()] for _ in range(ROUNDS)]
        full, unchanged = slurmrestd_reads(slurm)
    ours, theirs = (min(costs, key=lambda cost: cost.wall) for costs in zip(*rounds, strict=True))
    for name, cost in zip(commands, (ours, theirs), strict=True):
        print(f"  {name:16} {cost}")
    verdict("our time over squeue's", ours.wall / theirs.wall, at_most=0.8)
    print(f"  our CPU time over squeue's: {ours.cpu / theirs.cpu:.2f}")
    print(f"  slurmrestd, listing all jobs: {full.wall:.3f} s wall, {full.cpu:.3f} s of our CPU")
    print(f"  with update_time, while no job waits: {unchanged.wall:.3f} s wall, {unchanged.cpu:.3f} s of our CPU")
    print(
        f"  that over the listing: {unchanged.wall / full.wall:.2f} in wall time, {unchanged.cpu / full.cpu:.2f} in CPU"
    )


class ReadCost(NamedTuple):
    wall: float
    cpu: float


def slurmrestd_reads(slurm: Slurm) -> tuple[ReadCost, ReadCost]:
    """The cost of a read that lists the jobs, as all do while a job waits, and of one that is told of no change."""
    following = Following(interval=30, next_round_in=30, is_round=True, wants_changes=False, wake=lambda: None)
    with slurm.rest() as (host, _), closing(entries_of(f"slurm+http://:{slurm.token()}@{host}")[0].source) as source:

        def read() -> ReadCost:
            wall, cpu = time.perf_counter(), time.process_time()
            assert len(source.read(Attempt(Deadline(120), following=following)).jobs) == JOBS
            return ReadCost(time.perf_counter() - wall, time.process_time() - cpu)

        full = min(read() for _ in range(REST_READS))
        slurm.run("scontrol", "hold", ",".join(job for job, state in slurm.states().items() if state == "PENDING"))
        time.sleep(MARGIN_SECONDS + 3)  # Until then, the holds count as later than any list.
        read()
        return full, min(read() for _ in range(REST_READS))


def site(nodes: int, jobs: int) -> list[Document]:
    """Every node is full, and few jobs are alike, so that caches help no more than on a real site."""
    full = {"CPUAlloc": 32, "AllocMem": 32768, "State": "ALLOCATED", "Gres": "gpu:a100:8(S:0-1)"}
    node_text = [slurm_output.node(f"n{n:05}", GresUsed="gpu:a100:8(IDX:0-7)", **full) for n in range(nodes)]
    job_text = []
    for number in range(jobs):
        host, slot = divmod(number, JOBS_ON_A_NODE)
        fields = {"JobName": f"job-{number}", "User": f"u{number % 500}", "SubmitTime": 1767600000 + number}
        if host < nodes:
            share = f"Nodes=n{host:05} CPU_IDs={slot * 4}-{slot * 4 + 3} Mem=4096 GRES=gpu:a100:1(IDX:{slot})"
            fields |= {"NodeList": f"n{host:05}", "shares": [share]}
        memory = f"MinMemoryNode={1000 + number // 20}M"
        job_text.append(
            slurm_output.job(number + 1, NumCPUs=4, Memory=memory, last=["TresPerNode=gres/gpu:1"], **fields)
        )
    return [Document("saved", "".join(text).encode(), datetime.now(UTC)) for text in (node_text, job_text)]


def growth() -> None:
    heading("Slurm: scontrol's text to a snapshot")
    per_job = []
    for nodes, jobs in SIZES:
        documents = site(nodes, jobs)

        def parse(documents: list[Document] = documents, jobs: int = jobs) -> None:
            snapshot = convert(saved.read(documents))
            assert len(snapshot.jobs or ()) == jobs
            assert not snapshot.warnings

        seconds = cpu_seconds(parse, runs=2)
        per_job.append(seconds / jobs)
        print(f"  {nodes:6,} nodes {jobs:7,} jobs {seconds:6.2f} s CPU")
    verdict("time per job at ten times the size", per_job[1] / per_job[0], at_most=1.5)


def main() -> None:
    growth()
    try:
        against_squeue()
    except pytest.skip.Exception as missing:
        print(f"  skipped: {missing}", file=sys.stderr)


if __name__ == "__main__":
    main()
