"""The live view on a real pseudo-terminal of 200 by 50: from a key being written to its frame being read back.

The peer is the same view of 50 nodes.
"""

import re
import time
from collections.abc import Iterable, Iterator
from statistics import median

import psutil

from benchmarks.measure import heading, verdict
from tests.support.cli import PROGRAM
from tests.support.terminal import Terminal, on_terminal

FLEET = "demo:?nodes={}&clusters=1&small_jobs=28"
IDLE_SECONDS = 15
_BETWEEN_KEYS = 0.05

Keys = Iterable[tuple[str, str]]
"""Each key comes with a text that appears only in the frame that it causes."""


def cpu_of(terminal: Terminal) -> float:
    times = psutil.Process(terminal.process.pid).cpu_times()
    return float(times.user + times.system)


def drain(terminal: Terminal, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        terminal.read(left)


def settle(terminal: Terminal) -> None:
    """Waits until the background work on a snapshot is done."""
    before = -1.0
    while (used := cpu_of(terminal)) - before > 0.03:
        before = used
        drain(terminal, 1)


def milliseconds(terminal: Terminal, keys: Keys) -> list[float]:
    times = []
    for key, shown in keys:
        start = time.perf_counter()
        terminal.type(key).expect(shown)
        times.append((time.perf_counter() - start) * 1000)
        drain(terminal, _BETWEEN_KEYS)
    return times


def scrolling(rows: int) -> Iterator[tuple[str, str]]:
    """These keys are mostly jumps, which move every line of the screen."""
    for _ in range(20):
        yield from (("G", f" {rows:,}/"), ("k", f" {rows - 1:,}/"), ("g", " 1/"))


def paging() -> Iterator[tuple[str, str]]:
    """These keys bring up rows that were never drawn before."""
    return (("\x06", "/") for _ in range(25))


def nudging(seconds: float) -> Iterator[tuple[str, str]]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield from (("j", " 2/"), ("k", " 1/"))


def open_tab(terminal: Terminal, key: str) -> int:
    terminal.type(key)
    settle(terminal)
    terminal.type("j").expect(" 2/")
    rows = int(re.findall(rb" 2/([0-9,]+)", terminal.output)[-1].replace(b",", b""))
    terminal.type("g").expect(" 1/")
    return rows


def measure(nodes: int) -> dict[str, float]:
    figures: dict[str, float] = {}

    def note(what: str, keys: Keys) -> None:
        before = cpu_of(terminal)
        times = milliseconds(terminal, keys)
        figures[f"{what} CPU"] = cpu = (cpu_of(terminal) - before) * 1000 / len(times)
        figures[what] = median(times)
        print(f"  {what:<26}{median(times):6.1f} ms median {max(times):7.1f} ms worst {cpu:6.1f} ms CPU a key")

    start = time.perf_counter()
    with on_terminal(PROGRAM, "top", "--from", FLEET.format(nodes), "--interval", "1h", size=(200, 50)) as terminal:
        terminal.expect("clustertop")
        print(f"{nodes:,} nodes: the first frame after {time.perf_counter() - start:.2f} s")
        terminal.expect("DEVICES")
        for tab, key, word in ("nodes", "2", "h100-4"), ("jobs", "3", "eval-1"):
            rows = open_tab(terminal, key)
            print(f"  {rows:,} {tab}")
            note(f"scroll {tab}", scrolling(rows))
            note(f"sort {tab}", [("s", "▲"), ("S", "▼"), ("s", "▲"), ("S", "▼"), ("s", "STATE"), ("s", "STATE")])
            typed = [(word[n], f"{word[: n + 1]}    ") for n in range(len(word))]
            note(f"filter {tab}", [("/", "keep"), *typed, ("\x15\r", "quit")])
        note("page through jobs", paging())
        terminal.type("g").expect(" 1/")
        before = cpu_of(terminal)
        drain(terminal, IDLE_SECONDS)
        figures["idle"] = (cpu_of(terminal) - before) * 100 / IDLE_SECONDS
        before, start = cpu_of(terminal), time.monotonic()
        settle(terminal.type("r").expect("Refreshing"))
        cpu, seconds = cpu_of(terminal) - before, time.monotonic() - start
        terminal.type("r")
        drain(terminal, _BETWEEN_KEYS)
        note("scroll during a refresh", nudging(seconds))
        settle(terminal)
        memory = psutil.Process(terminal.process.pid).memory_info().rss / 2**20
        print(f"  a refresh of the jobs tab: {cpu:.1f} s CPU; {memory:.0f} MiB")
    return figures


def main() -> None:
    heading("The live view")
    small, big = measure(50), measure(5000)
    for what in "scroll nodes", "scroll jobs", "page through jobs":
        verdict(f"{what}, CPU at 5,000 nodes / at 50", big[f"{what} CPU"] / small[f"{what} CPU"], at_most=2)
    for what in "scroll jobs", "sort jobs", "filter jobs", "scroll during a refresh":
        verdict(f"{what}, ms from key to frame", big[what], at_most=100)
    verdict("between refreshes, % of a core", big["idle"], at_most=2)


if __name__ == "__main__":
    main()
