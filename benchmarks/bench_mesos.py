"""A master with 5,000 agents and 50,000 tasks, and an exporter that runs for long while agents come and go."""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.measure import command_cost, cpu_seconds, heading, verdict
from tests.support.mesos import Mesos, exporter, fetch

AGENTS, TASKS, SCRAPES, RUNS = 5_000, 50_000, 10, 5
CHURNING_AGENTS, CHURNING_SCRAPES, SETTLING_SCRAPES = 200, 1_000, 100
MIB = 2**20


def big_state(state: dict, agents: range, tasks: int) -> bytes:
    """Each agent's use differs from the next one's, so that no cache of numbers is flattered."""
    models, framework = state["slaves"], state["frameworks"][0]
    slaves = [
        models[n % len(models)]
        | {"id": f"S{n}", "pid": f"slave(1)@agent-{n}:5051", "hostname": f"agent-{n}"}
        | {"used_resources": {"cpus": n % 3001 / 100, "mem": n * 7.0, "disk": n * 3.0, "ports": f"[{n}-{n + 9}]"}}
        for n in agents
    ]
    held = [framework["tasks"][0] | {"id": f"T{n}", "slave_id": f"S{agents[n % len(agents)]}"} for n in range(tasks)]
    return json.dumps(state | {"slaves": slaves, "frameworks": [framework | {"tasks": held}]}).encode()


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def big_master(folder: Path) -> None:
    with Mesos("master").serving() as master:
        body = master.replies["/state"] = big_state(master.state, range(AGENTS), TASKS)
        heading(f"Mesos: {AGENTS:,} agents and {TASKS:,} tasks, {len(body) / MIB:.0f} MiB")
        with exporter(folder, "-master", master.url, "-timeout=2m") as (process, address):
            running = psutil.Process(process.pid)
            for encoding in *["identity"] * RUNS, "gzip":
                peer = cpu_seconds(lambda: json.loads(body), runs=2)
                before = sum(running.cpu_times()[:2])
                pages = [fetch(f"http://{address}/metrics", **{"Accept-Encoding": encoding})[0] for _ in range(SCRAPES)]
                cpu_per_scrape = (sum(running.cpu_times()[:2]) - before) / SCRAPES
                assert encoding == "gzip" or all(f"agent-{AGENTS - 1}:".encode() in page for page in pages)
                verdict(
                    f"a scrape ({encoding}, {cpu_per_scrape:.2f} s CPU), times json.loads ({peer:.2f} s)",
                    cpu_per_scrape / peer,
                    at_most=0.3,
                )
            verdict("the exporter's peak MiB", peak_mib(process.pid), at_most=150)
        cost = command_cost([Path(sys.executable).with_name("clustertop"), "--from", f"mesos+{master.url}"])
        print(f"  clustertop's summary {cost}, {cost.cpu / peer:.2f} times json.loads")


def churn(folder: Path) -> None:
    heading(f"Mesos: {CHURNING_SCRAPES:,} scrapes, each of {CHURNING_AGENTS} agents never seen before")
    with Mesos("master").serving() as master:
        state, firsts = master.state, itertools.count(step=CHURNING_AGENTS)
        master.replies["/state"] = lambda _: big_state(state, range(n := next(firsts), n + CHURNING_AGENTS), 0)
        with exporter(folder, "-master", master.url, "-exportedSlaveAttributes=rack") as (process, address):
            sizes = []
            for count in SETTLING_SCRAPES, CHURNING_SCRAPES:
                for _ in range(count):
                    assert b"\nmesos_up 1\n" in fetch(f"http://{address}/metrics")[0]
                sizes.append(psutil.Process(process.pid).memory_info().rss / MIB)
    verdict(f"memory after, over before ({sizes[0]:.0f} MiB)", sizes[1] / sizes[0], at_most=1.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        big_master(Path(folder))
        churn(Path(folder))


if __name__ == "__main__":
    main()
