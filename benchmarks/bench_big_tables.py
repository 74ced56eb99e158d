"""A saved snapshot of 5,000 nodes and 150,000 jobs: its memory, YAML and CSV against JSON, and searches in the API."""

import tempfile
import time
from pathlib import Path

from msgspec import json

from benchmarks.measure import command_cost, heading, verdict
from clustertop import collect, runtime
from clustertop.model import FORMAT, Report, SnapshotFile
from tests.support.cli import PROGRAM
from tests.support.serve import site

FORMS = "json", "yaml", "csv"
TYPED = "running h100"


def formats(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "saved.json"
        saved.write_bytes(json.encode(SnapshotFile(FORMAT, (report,))) + b"\n")
        source = "--from", saved, "--timeout", "600"
        verdict("`nodes`, peak MiB", command_cost([PROGRAM, "nodes", *source]).mib, at_most=350)
        runs = [[command_cost([PROGRAM, "jobs", "-o", form, *source]) for form in FORMS] for _ in range(2)]
    costs = {form: min(both, key=lambda cost: cost.cpu) for form, *both in zip(FORMS, *runs, strict=True)}
    for form, cost in costs.items():
        print(f"  jobs -o {form:4} {cost}")
    verdict("YAML's CPU over JSON's", costs["yaml"].cpu / costs["json"].cpu, at_most=2)
    verdict("CSV's CPU over JSON's", costs["csv"].cpu / costs["json"].cpu, at_most=1.3)


def searches(report: Report) -> None:
    rows, first, later = map(min, zip(*(search_costs(report) for _ in range(3)), strict=True))
    print(f"  the table's first page after a read {rows:.2f} s CPU")
    verdict("the first search after it, s of CPU", first, at_most=0.1)
    verdict("each further key, at worst", later, at_most=0.1)


def search_costs(report: Report) -> tuple[float, float, float]:
    """The CPU time of the first page, the first key and the slowest further key, in a server that has just started."""
    with site(report) as server:

        def cost(**query: str) -> float:
            start = time.process_time()
            assert server.json("/api/v1/jobs", **query)["rows"]
            return time.process_time() - start

        rows = cost()
        first, *later = (cost(search=TYPED[:length]) for length in range(1, len(TYPED) + 1))
    return rows, first, max(later)


def main() -> None:
    runtime.collect_garbage_less_often()
    (report,) = collect("demo:?nodes=5000&clusters=1&small_jobs=28", timeout=600)
    heading(f"{len(report.snapshot.nodes):,} nodes and {len(report.snapshot.jobs):,} jobs")
    formats(report)
    searches(report)


if __name__ == "__main__":
    main()
