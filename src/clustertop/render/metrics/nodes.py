"""The series of each node. They are most of the page, so a node is rendered again only when it has changed."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from clustertop.analysis.problems import problems, stuck_jobs
from clustertop.model import Job, Node, Snapshot
from clustertop.render.metrics import fleet_families as families
from clustertop.render.metrics.family import Family
from clustertop.render.metrics.page import Numbers

_FIGURES = (
    (families.NODE_CAPACITY, "total", ()),
    *((families.NODE_SPLIT, state, (state,)) for state in families.SPLIT_STATES),
)
_NODE_LABEL = Family("node", "gauge", "", ("node",))


class _Column(NamedTuple):
    """One figure of one resource. A series is the `start`, the node's label, the `end` and the value."""

    family: Family
    field: str
    divisor: float
    start: str
    end: str


class _Rendered(NamedTuple):
    node: Node
    stuck: Sequence[Job]
    lines: dict[str, str]
    """By the name of their family."""


class NodeRenderer:
    def __init__(self, cluster: str) -> None:
        self.cluster = cluster
        self._rendered: dict[str, _Rendered] = {}

    def lines(self, snapshot: Snapshot, with_partial_gangs: Collection[str]) -> dict[Family, bytes]:
        stuck_by_node, before, self._rendered = stuck_jobs(snapshot), self._rendered, {}
        render = partial(self._render, cache(self._columns), Numbers())
        parts: dict[str, list[str]] = {family.name: [] for family in families.FAMILIES}
        for node in snapshot.nodes or ():
            label, stuck = _NODE_LABEL.selector(node.name)[1:-1], stuck_by_node.get(node.name, ())
            if label in self._rendered:  # Prometheus refuses repeats.
                continue
            rendered = before.pop(label, None)
            if rendered is None or rendered.node is not node or rendered.stuck != stuck:
                rendered = _Rendered(node, stuck, render(node, label, stuck))
            self._rendered[label] = rendered
            for name, text in rendered.lines.items():
                parts[name].append(text)
            if node.name in with_partial_gangs:  # That changes with jobs on other nodes, so it is not kept.
                parts[families.NODE_PROBLEM.name].append(self._flag(families.NODE_PROBLEM, node, "partial_gang"))
        return {family: "".join(texts).encode() for family in families.FAMILIES if (texts := parts[family.name])}

    def _render(
        self, columns_of: Callable[[str], list[_Column]], numbers: Numbers, node: Node, label: str, stuck: Sequence[Job]
    ) -> dict[str, str]:
        lines = {families.NODE_STATE.name: self._flag(families.NODE_STATE, node, node.state)}
        if causes := dict.fromkeys(problem.cause for problem in problems(node, stuck)):
            flags = [self._flag(families.NODE_PROBLEM, node, cause) for cause in causes]
            lines[families.NODE_PROBLEM.name] = "".join(flags)
        written = set()
        for key, ledger in node.resources.items():
            for family, field, divisor, start, end in columns_of(key):
                if (amount := getattr(ledger, field)) is not None and (start, end) not in written:
                    written.add((start, end))
                    line = f"{start}{label}{end} {numbers[amount and amount / divisor]}\n"
                    lines[family.name] = lines.get(family.name, "") + line
        return lines

    def _flag(self, family: Family, node: Node, value: str) -> str:
        return f"{family.name}{family.selector(self.cluster, node.name, value)} 1\n"

    def _columns(self, key: str) -> list[_Column]:
        columns = []
        for figure, field, state in _FIGURES:
            if slot := figure.slot(key):
                start, _, end = slot.family.selector(self.cluster, "", *slot.labels, *state).partition('node=""')
                columns.append(_Column(slot.family, field, slot.divisor, slot.family.name + start, end))
        return columns
