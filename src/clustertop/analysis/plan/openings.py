"""Which nodes are worth the judge's look, and from when.

Asking the judge about every node at every moment would be far too slow. So alike nodes have one list of the moments at
which a running job leaves one of them, with what is free there afterwards. Picking from it by a job's least amounts
takes no Python code for each entry. It errs only by offering a node that the judge then refuses.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import compress, repeat
from operator import add, and_, ge, itemgetter

from clustertop.analysis.plan.timeline import Running
from clustertop.model import Node

Opening = tuple[float, int, str]
"""A time, and a node's position in the snapshot with its name."""
Wanted = Sequence[tuple[tuple[str, ...], int]]
"""Amounts, each with the keys that may serve it."""


class NodeKind:
    def __init__(self, running: Running, members: Sequence[tuple[int, Node]]) -> None:
        self._running, self._members = running, members
        self.example = members[0][1]
        self._free: dict[tuple[str, ...], list[float]] = {}
        self._flags: dict[tuple[tuple[str, ...], int], int] = {}

    def openings(self, wanted: Wanted) -> Iterator[Opening]:
        """In the order of time. A node comes again whenever another job leaves it."""
        if not wanted:
            return iter(self._openings)
        flags = reduce(and_, (self._has_enough(keys, amount) for keys, amount in wanted))
        return compress(self._openings, flags.to_bytes(len(self._openings)))

    def _has_enough(self, keys: tuple[str, ...], amount: int) -> int:
        """A byte for each opening, all in one number, so that one operation joins two such lists."""
        if (keys, amount) not in self._flags:
            self._flags[keys, amount] = int.from_bytes(bytes(map(ge, self._free_after(keys), repeat(amount))))
        return self._flags[keys, amount]

    @cached_property
    def _events(self) -> Sequence[tuple[Opening, dict[str, float]]]:
        events = []
        for position, node in self._members:
            free = {
                key: ledger.free if ledger.scheduled and ledger.free is not None else math.inf
                for key, ledger in node.resources.items()
            }
            events.append(((self._running.now, position, node.name), free))
            for span in self._running.spans[node.name]:
                free = dict(free)
                for key, amount in span.allocation.resources.items() if span.allocation else ():
                    if amount and key in free:
                        free[key] += amount
                events.append(((span.end, position, node.name), free))
        return sorted(events, key=itemgetter(0))

    @cached_property
    def _openings(self) -> Sequence[Opening]:
        return [opening for opening, _ in self._events]

    def _free_after(self, keys: tuple[str, ...]) -> Sequence[float]:
        if keys not in self._free:
            columns = ([free[key] for _, free in self._events] for key in keys)
            self._free[keys] = reduce(lambda sums, column: list(map(add, sums, column)), columns)
        return self._free[keys]


def node_kinds(running: Running) -> list[NodeKind]:
    """Nodes that are out of service are of no kind, because nothing tells when they come back."""
    members: defaultdict[object, list[tuple[int, Node]]] = defaultdict(list)
    for position, node in enumerate(running.state.nodes.values()):
        if node.usable:
            sizes = [(key, ledger.allocatable, ledger.total) for key, ledger in node.resources.items()]
            kind = node.queues, node.threads_per_core, bool(node.cards), *sizes, *node.resource_info.items()
            members[kind].append((position, node))
    return [NodeKind(running, alike) for alike in members.values()]
