"""A cluster's figures at one read, and their sums over time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from clustertop.model import Job, Node, Snapshot
from clustertop.model.keys import demand_key, is_accelerator, is_held_whole
from clustertop.model.past import Figure, Integral, Integrals, Levels


@lru_cache(maxsize=4096)
def is_charted(key: str) -> bool:
    return key in ("cpu", "memory") or is_accelerator(key)


def levels_of(snapshot: Snapshot) -> Levels:
    """The figures of the summary, and what broken and drained nodes cost."""
    return RunningLevels(snapshot.nodes or (), snapshot.jobs or ()).of(snapshot)


class RunningLevels:
    """Keeps the figures that are sums over nodes or jobs, so that a new read costs only what has changed in it."""

    def __init__(self, nodes: Iterable[Node], jobs: Iterable[Job]) -> None:
        self._sums: Counter[tuple[Figure, str]] = Counter()
        self._unknown: Counter[tuple[Figure, str]] = Counter()
        """How many nodes or jobs have an unknown amount."""
        self._unknown_requests = 0
        self.change(((None, node) for node in nodes), ((None, job) for job in jobs))

    def change(
        self, nodes: Iterable[tuple[Node | None, Node | None]], jobs: Iterable[tuple[Job | None, Job | None]]
    ) -> None:
        """Takes each record as it was and as it is."""
        for node_pair in nodes:
            for sign, node in zip((-1, 1), node_pair, strict=True):
                if node:
                    self._add("drained" if node.state == "draining" else "broken", _lost(node), sign, 1)
        for job_pair in jobs:
            for sign, job in zip((-1, 1), job_pair, strict=True):
                if job and job.is_demand:
                    self._unknown_requests += sign if job.requested is None else 0
                    self._add("waiting", _demand(job), sign, job.count)

    def of(self, snapshot: Snapshot) -> Levels:
        """`snapshot` is the one that has these nodes and jobs."""
        levels: dict[Figure, Mapping[str, int | None]] = {}
        if snapshot.has_all_nodes:
            totals = {key: total for key, total in snapshot.totals.items() if is_charted(key)}
            levels["total"] = {key: total.total for key, total in totals.items()}
            levels["allocated"] = {key: total.allocated for key, total in totals.items()}
            levels["free"] = {key: total.free for key, total in totals.items()}
            levels["broken"], levels["drained"] = self._amounts("broken"), self._amounts("drained")
        if snapshot.has_all_waiting and not self._unknown_requests:
            levels["waiting"] = self._amounts("waiting")
        return levels

    def _add(self, figure: Figure, amounts: Iterable[tuple[str, int | None]], sign: int, times: int) -> None:
        for key, amount in amounts:
            if amount is None:
                self._unknown[figure, key] += sign
            else:
                self._sums[figure, key] += sign * times * amount

    def _amounts(self, wanted: Figure) -> dict[str, int | None]:
        known = {key: amount for (figure, key), amount in self._sums.items() if figure == wanted and amount}
        return known | {key: None for (figure, key), count in self._unknown.items() if figure == wanted and count}


def _demand(job: Job) -> Iterator[tuple[str, int | None]]:
    for key, amount in (job.requested or {}).items():
        if is_charted(key):
            yield demand_key(key) if is_accelerator(key) else key, amount


def _lost(node: Node) -> Iterator[tuple[str, int | None]]:
    """What jobs still hold on an unusable node is not lost. A card that is missing from a working node is broken."""
    for key, ledger in node.resources.items():
        if not node.usable:
            if key == "cpu" or is_held_whole(key):
                yield key, ledger.unavailable
        elif is_held_whole(key) and ledger.total is not None and ledger.allocatable is not None:
            info = node.resource_info.get(key)
            if (missing := ((info and info.expected) or ledger.total) - ledger.allocatable) > 0:
                yield key, missing


def integrated(levels: Levels, microseconds: int) -> Integrals:
    """The sums of figures that stood for so long."""
    return {
        figure: Integral(
            microseconds,
            {key: amount * microseconds for key, amount in amounts.items() if amount is not None},
            {key: microseconds for key, amount in amounts.items() if amount is None},
        )
        for figure, amounts in levels.items()
    }


def added(parts: Iterable[Integrals], less: Integrals | None = None) -> Integrals:
    known: Counter[Figure] = Counter()
    sums: dict[Figure, tuple[dict[str, int], dict[str, int]]] = {}
    for sign, part in [*((1, part) for part in parts), (-1, less or {})]:
        for figure, integral in part.items():
            known[figure] += sign * integral.known
            for into, amounts in zip(sums.setdefault(figure, ({}, {})), (integral.sums, integral.unknown), strict=True):
                for key, amount in amounts.items():
                    into[key] = into.get(key, 0) + sign * amount
    return {figure: Integral(known[figure], *maps) for figure, maps in sums.items() if known[figure]}
