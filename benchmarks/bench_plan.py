"""The plan for a busy Slurm cluster, against msgspec decoding that snapshot's JSON, at a quarter and at full size."""

import math
import random
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json

import clustertop
from benchmarks.measure import cpu_seconds, heading, verdict
from clustertop.analysis.plan import Plan
from clustertop.model import Snapshot
from clustertop.sources.policies import policy_for
from tests.support import slurm_output

NODES, JOBS_PER_NODE, SHAPES, USERS = 5000, 4, 500, 200
"""As many jobs wait as run."""


def limited(text: str, minutes: int) -> str:
    return text.replace("TimeLimit=1-00:00:00", f"TimeLimit={minutes // 60:02}:{minutes % 60:02}:00")


def waiting_shapes(rng: random.Random) -> list[tuple[dict[str, object], int]]:
    """Most take a part of one node. A fifth take 2 to 16 nodes, and a quarter want GPUs."""
    shapes: dict[tuple[int, int, int, int, int], None] = {}
    while len(shapes) < SHAPES:
        nodes = rng.choice([2, 4, 8, 16]) if rng.random() < 0.2 else 1
        gpus = rng.choice([1, 2, 4]) if rng.random() < 0.25 else 0
        minutes = rng.choice([30, 60, 120, 240, 480, 720, 1440])
        shapes[nodes, rng.choice([2, 4, 8, 12, 16, 24, 32]), rng.choice([2, 4, 8, 16, 32, 60]), gpus, minutes] = None
    return [
        (
            {
                "NumNodes": f"{nodes}-{nodes}",
                "NumCPUs": nodes * cpus,
                "NumTasks": nodes * cpus,
                "MinCPUs": cpus,
                "Memory": f"MinMemoryNode={gib}G",
                "TRES": f"cpu={nodes * cpus},mem={nodes * gib}G,node={nodes}",
                "last": [f"TresPerNode=gres/gpu:{gpus}"] if gpus else [],
                "User": f"u{rng.randrange(USERS)}",
            },
            minutes,
        )
        for nodes, cpus, gib, gpus, minutes in shapes
    ]


def busy_cluster(node_count: int) -> Snapshot:
    """Every CPU is taken, by jobs that end at any time within a day. A quarter of the nodes have GPUs."""
    rng, now = random.Random(1), int(time.time())
    nodes: list[str] = []
    jobs: list[str] = []
    for number in range(node_count):
        name, has_gpus = f"n{number:04}", number < node_count // 4
        gres = {"Gres": "gpu:a100:4", "GresUsed": "gpu:a100:4(IDX:0-3)"} if has_gpus else {}
        nodes.append(slurm_output.node(name, CPUAlloc=32, AllocMem=4 * 8192, State="ALLOCATED", **gres))
        for slot in range(JOBS_PER_NODE):
            held = f"gpu:a100:1(IDX:{slot})" if has_gpus else ""
            share = f"Nodes={name} CPU_IDs={8 * slot}-{8 * slot + 7} Mem=8192 GRES={held}"
            minutes = rng.choice([120, 240, 480, 720, 1440])
            started = now - rng.randrange(60 * minutes - 600)
            fields = {"NumCPUs": 8, "TRES": "cpu=8,mem=8G,node=1", "User": f"u{rng.randrange(USERS)}"}
            text = slurm_output.job(len(jobs) + 1, NodeList=name, shares=[share], StartTime=started, **fields)
            jobs.append(limited(text, minutes))
    shapes = waiting_shapes(rng)
    for number in range(node_count * JOBS_PER_NODE):
        asked, minutes = shapes[number % SHAPES]
        jobs.append(limited(slurm_output.job(len(jobs) + 1, Reason="Priority", **asked), minutes))
    with TemporaryDirectory() as folder:
        for name, text in ("nodes", "".join(nodes)), ("jobs", "".join(jobs)), ("partitions", slurm_output.partition()):
            (Path(folder) / name).write_text(text)
        (report,) = clustertop.collect(folder, timeout=600)
    assert report.snapshot
    return report.snapshot


def plan_seconds(snapshot: Snapshot) -> float:
    def plan() -> None:
        starts = Plan(snapshot, policy_for(snapshot)).of_all_jobs()
        assert sum(start.outcome == "planned" for start in starts.values()) == SHAPES

    return cpu_seconds(plan)


def main() -> None:
    heading(f"A plan for {NODES:,} nodes, with {NODES * JOBS_PER_NODE:,} jobs that run and as many that wait")
    snapshot = busy_cluster(NODES)
    decoding = cpu_seconds(partial(json.Decoder(Snapshot).decode, json.encode(snapshot)))
    print(f"  msgspec decodes the snapshot in {decoding:.2f} s CPU")
    full, quarter = plan_seconds(snapshot), plan_seconds(busy_cluster(NODES // 4))
    verdict(f"the plan ({full:.2f} s) / decoding", full / decoding, at_most=10)
    growth = round(4 * math.log(NODES) / math.log(NODES // 4), 1)
    verdict(f"the plan / that for a quarter of the cluster ({quarter:.2f} s)", full / quarter, at_most=growth)


if __name__ == "__main__":
    main()
