"""What a refresh of a watched cluster costs, against a full read of the same real API server, through to /metrics."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from benchmarks.bench_top import drain, settle
from benchmarks.big_kubernetes import PODS_PER_NODE, WORKLOADS, big_cluster
from benchmarks.measure import heading, verdict
from clustertop import runtime
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import cpu_of_other_threads
from clustertop.server.finished import FinishedJobs
from clustertop.server.publisher import Publisher
from tests.support.cli import PROGRAM
from tests.support.control_plane import TOKENS, ControlPlane
from tests.support.following import entries_of
from tests.support.kube_objects import pod
from tests.support.terminal import on_terminal

NODES = 1000
PODS = NODES * PODS_PER_NODE
INTERVAL = 6
ROUNDS = 6


def bytes_of_other_threads() -> int:
    """What they have read from sockets and files. This thread makes the changes, and does not count."""
    process, own = (int(Path(f"/proc/{whose}/io").read_text().split()[1]) for whose in ("self", "thread-self"))
    return process - own


def full_read(address: str, hidden_names: bool) -> tuple[float, int]:
    cpu, received = time.process_time(), bytes_of_other_threads()
    monitor = Monitor(entries_of(address, 600), finished_jobs="if cheap")
    state = FinishedJobs().set_aside(monitor.read_once())
    assert state.reports[0].status == "ok", state.reports[0].error
    Publisher(INTERVAL, hidden_names=hidden_names).publish(state, {})
    cost = time.process_time() - cpu, bytes_of_other_threads() - received
    monitor.stop()
    return cost


def change_pods(plane: ControlPlane, turn: int) -> None:
    """A hundredth of the pods, of every workload and each on another node, get a new deadline or finish."""
    for step in range(PODS // 100):
        number = step * 99 + turn
        path = f"/api/v1/namespaces/default/pods/pod-{number:07}-{number % WORKLOADS:03}"
        if step % 2:
            plane.call("PATCH", path, {"spec": {"activeDeadlineSeconds": int(4e9 - time.time()) // 2}})
        else:
            plane.call("PATCH", f"{path}/status", {"status": {"phase": "Succeeded"}})


def refreshes(plane: ControlPlane, hidden_names: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    """The CPU seconds and the bytes of one refresh, streams included: with no change, and with a hundredth changed."""
    publisher, finished = Publisher(INTERVAL, hidden_names=hidden_names), FinishedJobs()
    monitor = Monitor(entries_of(plane.address, 600), INTERVAL, finished_jobs="if cheap")
    monitor.subscribe(lambda reading: publisher.publish(finished.set_aside(monitor.state()), {}))

    def served_jobs() -> int:
        (report,) = publisher.state.fleet.reports
        assert report.snapshot
        return len(report.snapshot.jobs or ())

    def after_next_round() -> int:
        before = monitor.state().reports[0].attempted_at
        (report,) = monitor.wait(lambda state: state.reports[0].attempted_at > before).reports
        assert report.status == "ok", report.error
        while [shown.attempted_at for shown in publisher.state.fleet.reports] != [report.attempted_at]:
            time.sleep(0.01)
        return served_jobs()

    def cost(change: Callable[[int], None], ended: int) -> tuple[float, float]:
        """Rounds are held back during the changes, so that one refresh takes in all of them."""
        costs = []
        for turn in range(ROUNDS):
            cpu, received = cpu_of_other_threads(), bytes_of_other_threads()
            jobs = served_jobs()
            monitor.pause()
            change(turn)
            time.sleep(0.3)
            monitor.resume()
            assert after_next_round() == jobs - ended
            costs.append((cpu_of_other_threads() - cpu, bytes_of_other_threads() - received))
        return mean(cpu for cpu, _ in costs), mean(received for _, received in costs)

    with monitor:
        monitor.wait()
        after_next_round()
        after_next_round()
        return cost(lambda turn: None, 0), cost(lambda turn: change_pods(plane, turn), PODS // 200)


def seconds_to_screen(plane: ControlPlane) -> list[float]:
    times = []
    with on_terminal(PROGRAM, "top", "--from", plane.address, "--timeout", 600, size=(200, 50)) as terminal:
        terminal.expect("node-00000")
        for number in range(5):
            settle(terminal)
            # Each takes a little more of the first node, so that its row shows a figure that no other has.
            thing = pod(f"latecomer-{number}", "node-00001", {"memory": f"{100 + number}Gi"})
            start = time.perf_counter()
            terminal.type("")
            plane.call("POST", plane.path_of(thing), thing)
            terminal.expect(f"{1024 - PODS_PER_NODE - sum(range(100, 101 + number))}/1024")
            times.append(time.perf_counter() - start)
            drain(terminal, 0.5)
    return times


def measure(plane: ControlPlane, hidden_names: bool) -> None:
    runtime.collect_garbage_less_often()
    plain = plane.write_kubeconfig("plain", {"token": TOKENS["admin"]}, **{"disable-compression": True})
    _, plain_bytes = full_read(f"k8s:?kubeconfig={plain}", hidden_names)
    full_cpu, full_bytes = sorted(full_read(plane.address, hidden_names) for _ in range(3))[1]
    times = seconds_to_screen(plane)
    (quiet_cpu, _), (busy_cpu, busy_bytes) = refreshes(plane, hidden_names)
    print(
        f"  a full read          {full_cpu:6.3f} s CPU {full_bytes / 1e6:6.1f} MB, {plain_bytes / 1e6:.0f} MB unzipped"
    )
    print(f"  nothing changed      {quiet_cpu:6.3f} s CPU")
    print(f"  1% of pods changed   {busy_cpu:6.3f} s CPU {busy_bytes / 1e6:6.1f} MB")
    verdict("nothing changed, % of a full read's CPU", 100 * quiet_cpu / full_cpu, at_most=2)
    verdict("1% changed, % of its CPU", 100 * busy_cpu / full_cpu, at_most=10)
    verdict("1% changed, % of its bytes unzipped", 100 * busy_bytes / plain_bytes, at_most=5)
    verdict("1% changed, % of its bytes as sent", 100 * busy_bytes / full_bytes, at_most=5)
    verdict(f"seconds to top's screen, worst of {len(times)} (median {median(times):.2f})", max(times), at_most=2)


def main() -> None:
    heading(f"Watching Kubernetes, {NODES:,} nodes and {PODS:,} pods")
    with tempfile.TemporaryDirectory() as folder, big_cluster(Path(folder), NODES) as plane:
        measure(plane, "--hide-names" in sys.argv)


if __name__ == "__main__":
    main()
