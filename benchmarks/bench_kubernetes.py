"""`clustertop nodes` against `kubectl get --raw` on the pod list, which parses nothing, on a real API server."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.big_kubernetes import PODS_PER_NODE, big_cluster
from benchmarks.measure import Cost, command_cost, heading, verdict
from clustertop import collect
from tests.support.cli import PROGRAM
from tests.support.control_plane import INSTALL
from tests.support.programs import require

RUNS = 9


def middle(costs: list[Cost]) -> Cost:
    return Cost(median(c.wall for c in costs), median(c.cpu for c in costs), max(c.mib for c in costs))


def measure(nodes: int, runs: int) -> tuple[Cost, Cost]:
    heading(f"Kubernetes, {nodes:,} nodes and {nodes * PODS_PER_NODE:,} pods")
    with tempfile.TemporaryDirectory() as folder, big_cluster(Path(folder), nodes) as plane:
        (report,) = collect(plane.address, timeout=600)
        assert report.snapshot, report
        assert len(report.snapshot.jobs or ()) == nodes * PODS_PER_NODE, report
        ours = [PROGRAM, "nodes", "--from", plane.address, "--timeout", 600]
        peer = [require("kubectl", INSTALL), "--kubeconfig", plane.kubeconfig, "get", "--raw", "/api/v1/pods"]
        pairs = [(command_cost(ours), command_cost(peer)) for _ in range(runs)]
    costs = middle([pair[0] for pair in pairs]), middle([pair[1] for pair in pairs])
    print(f"  clustertop nodes   {costs[0]}\n  kubectl get --raw  {costs[1]}")
    return costs


def main() -> None:
    ours, peer = measure(1000, RUNS)
    verdict("wall time over kubectl's", ours.wall / peer.wall, at_most=0.75)
    verdict("MiB", ours.mib, at_most=150)
    if "--large" in sys.argv:  # the API server needs about 10 GiB
        large, _ = measure(5000, 3)
        verdict("CPU time over that at 30,000 pods", large.cpu / ours.cpu, at_most=6)
        verdict("MiB", large.mib, at_most=400)


if __name__ == "__main__":
    main()
