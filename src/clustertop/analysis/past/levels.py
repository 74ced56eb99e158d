"""A cluster's figures at one read, and their sums over time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from clustertop.analysis.holdings import waiting_demand
from clustertop.model import Snapshot, add_amounts
from clustertop.model.keys import demand_key, is_accelerator, is_held_whole
from clustertop.model.past import Figure, Integral, Integrals, Levels


@lru_cache(maxsize=4096)
def is_charted(key: str) -> bool:
    return key in ("cpu", "memory") or is_accelerator(key)


def levels_of(snapshot: Snapshot) -> Levels:
    """The figures of the summary, and what broken and drained nodes cost."""
    levels: dict[Figure, Mapping[str, int | None]] = {}
    if snapshot.has_all_nodes:
        totals = {key: total for key, total in snapshot.totals.items() if is_charted(key)}
        levels["total"] = {key: total.total for key, total in totals.items()}
        levels["allocated"] = {key: total.allocated for key, total in totals.items()}
        levels["free"] = {key: total.free for key, total in totals.items()}
        levels["broken"], levels["drained"] = _lost(snapshot)
    if (demand := waiting_demand(snapshot)) is not None:
        levels["waiting"] = {
            demand_key(key) if is_accelerator(key) else key: amount for key, amount in demand.items() if is_charted(key)
        }
    return levels


def _lost(snapshot: Snapshot) -> tuple[dict[str, int | None], dict[str, int | None]]:
    """What jobs still hold on such a node is not lost. A card that is missing from a working node is broken."""
    broken: dict[str, int | None] = {}
    drained: dict[str, int | None] = {}
    cards = [key for key in snapshot.totals if is_held_whole(key)]
    for node in snapshot.nodes or ():
        if not node.usable:
            idle = {key: ledger.unavailable for key, ledger in node.resources.items() if key == "cpu" or key in cards}
            add_amounts(drained if node.state == "draining" else broken, idle)
            continue
        for key in cards:
            if (ledger := node.resources.get(key)) and ledger.total is not None and ledger.allocatable is not None:
                info = node.resource_info.get(key)
                if (missing := ((info and info.expected) or ledger.total) - ledger.allocatable) > 0:
                    add_amounts(broken, {key: missing})
    return broken, drained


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
