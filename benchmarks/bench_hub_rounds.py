"""A round with a hub that keeps reading, against the first round. Both sides run in this process, and both count."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta

from msgspec import json
from msgspec.structs import replace

from benchmarks.measure import heading, verdict
from clustertop import collect, runtime
from clustertop.fleet.monitor import Monitor
from clustertop.model import Job, Node, Report
from tests.support.following import entries_of
from tests.support.serve import changed, site

ROUNDS = 3


def with_other_load(node: Node, number: int) -> Node:
    return replace(node, resources={**node.resources, "cpu": replace(node.resources["cpu"], used=number)})


def read_again(report: Report, number: int, **fields: object) -> Report:
    """The records are equal to the last ones, but other objects, as after a real read."""
    later = report.attempted_at + timedelta(minutes=number)
    again = changed(replace(report, attempted_at=later), observed_at=later, **fields)
    return json.decode(json.encode(again), type=Report)


def main() -> None:
    runtime.collect_garbage_less_often()
    size = 5000 if "--large" in sys.argv else 1000
    (report,) = collect(f"demo:?nodes={size}&clusters=1&small_jobs=28", timeout=600)
    nodes: tuple[Node, ...] = report.snapshot.nodes
    jobs: tuple[Job, ...] = report.snapshot.jobs
    changes: dict[str, Callable[[int], dict]] = {
        "nothing changed": lambda n: {},
        "every node's load moved": lambda n: {"nodes": tuple(with_other_load(node, n) for node in nodes)},
        "1% of the jobs changed": lambda n: {
            "jobs": tuple(job if at % 100 else replace(job, priority=n) for at, job in enumerate(jobs))
        },
        "every job's use moved": lambda n: {
            "jobs": tuple(replace(job, used={"cpu": n + at, "memory": n * at}) for at, job in enumerate(jobs))
        },
    }
    heading(f"A hub with {len(nodes):,} nodes and {len(jobs):,} jobs")
    with site(report) as hub, Monitor(entries_of(f"clustertop+{hub.url}", 600)) as reader:

        def cost_of_round(shown: Report) -> float:
            hub.show(shown)
            start = time.process_time()
            (got,) = reader.read_once().reports
            seconds = time.process_time() - start
            assert got.snapshot.observed_at == shown.snapshot.observed_at
            assert (got.snapshot.nodes, got.snapshot.jobs) == (shown.snapshot.nodes, shown.snapshot.jobs)
            return seconds

        first = cost_of_round(report)
        print(f"  the first round {first:.2f} s CPU")
        for name, change in changes.items():
            seconds = min(cost_of_round(read_again(report, n, **change(n))) for n in range(1, ROUNDS + 1))
            if name == "nothing changed":
                verdict(f"{name} ({seconds:.3f} s CPU), in % of the first", 100 * seconds / first, at_most=5)
            else:
                print(f"  {name} ({seconds:.3f} s CPU), in % of the first: {100 * seconds / first:.1f}")


if __name__ == "__main__":
    main()
