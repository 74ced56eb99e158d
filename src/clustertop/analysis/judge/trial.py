"""One candidate against one state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from clustertop.analysis.judge.charges import Demand, check_charge, demand_of, least_demand
from clustertop.analysis.judge.layouts import Layout, LayoutSearch, OutOfBudgetError, rooms_of
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.nodes import NodeChecker
from clustertop.analysis.judge.state import Holding, State, cpus_beyond
from clustertop.analysis.judge.views import NOW, View
from clustertop.model import Allocation, Node, Restriction
from clustertop.model.limit import NODES
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.policy import Candidate, Cause, Obstacle, Policy
from clustertop.policy.obstacle import doubt, refusal

MAX_PARTS = 32
"""Further parts are not laid out, so a no stands but a yes becomes unknown."""
_OUTSIDE_RESERVATION = Obstacle(cause=Cause.CONFINED)
_BLOCKS_ITSELF = doubt(Cause.NOT_JUDGED, "layout", "whether an earlier part gets a node that a later part needs")

Pool = Sequence[Sequence[NodeFit]]
"""For each part, the nodes that one job can span."""


class Found(NamedTuple):
    layout: Layout | None = None
    gave_up: bool = False


class Checkers:
    """One checker for each part, so that candidates which share a part share the work on it."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._by_identity: dict[int, NodeChecker] = {}  # Each checker keeps its part alive.

    def of(self, part: Part) -> NodeChecker:
        if (checker := self._by_identity.get(id(part))) is None:
            checker = self._by_identity[id(part)] = NodeChecker(part, self.policy)
        return checker

    def unsuitable_devices(self) -> set[str]:
        return {key for checker in self._by_identity.values() for key in checker.unsuitable_devices()}


class Trial:
    def __init__(self, candidate: Candidate, request: Request, state: State, checkers: Checkers) -> None:
        self.candidate, self._request, self._checkers = candidate, request, checkers
        self.state = state.copy() if candidate.given_back or candidate.set_aside or candidate.node_caps else state
        self.state.release(Holding(candidate.given_back))
        self.state.place(Holding(candidate.set_aside))
        for name, caps in candidate.node_caps.items():
            beyond = cpus_beyond(self.state.nodes[name], (cap.left - state.taken(name, cap.key) for cap in caps))
            if beyond["cpu"]:
                self.state.place(Holding([Allocation(name, beyond)]))
        self.parts = _within_node_limits(candidate)[:MAX_PARTS]
        self._undecisive = {charge.limit.id for charge in candidate.charges if not charge.doubt_decides}
        over_limits = self._check_limits(self._least_demand()) if candidate.charges else []
        self.unknown_limits = [obstacle for obstacle in over_limits if not self._decides(obstacle)]
        """Those that are only listed as unchecked."""
        self.obstacles = [*candidate.obstacles, *filter(self._decides, over_limits), *self._of_request()]
        """What is in the way on any nodes."""
        self.refusals = [obstacle for obstacle in self.obstacles if not obstacle.doubt]
        self._found: dict[View, Found] = {}
        self._limits_by_amounts: dict[object, list[Obstacle]] = {}
        if candidate.in_order and not self.refusals and self._may_block_itself():
            self.obstacles.append(_BLOCKS_ITSELF)

    @property
    def is_shut_for_good(self) -> bool:
        return any(obstacle.lasting for obstacle in self.refusals)

    @cached_property
    def relaxed(self) -> "Trial":
        """The trial that must fail before the answer is no."""
        if self.candidate.relaxed_parts is None:
            return self
        candidate = replace(self.candidate, parts=self.candidate.relaxed_parts, relaxed_parts=None, on_node=None)
        return Trial(
            replace(candidate, given_back=(), set_aside=(), node_caps={}), self._request, self.state, self._checkers
        )

    @cached_property
    def needs_one_node(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].most_nodes == 1 == self.parts[0].fewest_nodes

    @cached_property
    def fits(self) -> Pool:
        """For each part, every node that the candidate reaches."""
        nodes = self._reached_nodes()
        fits = [self.check_nodes(part, nodes) for part in self.candidate.parts[:MAX_PARTS]]
        # A job that waits and can enter a reservation was submitted to it.
        if self._request.job_id and any(self.confinement(fit) for of_part in fits for fit in of_part):
            return [[self._confined(fit) for fit in of_part] for of_part in fits]
        return fits

    @cached_property
    def pools(self) -> list[Pool]:
        """A job that enters a reservation stays inside it."""
        pools: defaultdict[tuple[Restriction, ...], list[list[NodeFit]]] = defaultdict(lambda: [[] for _ in self.parts])
        for index, fits in enumerate(self.fits):
            for fit in fits:
                pools[self.confinement(fit) if fit.passed else ()][index].append(fit)
        return list(pools.values())

    def find(self, view: View) -> Found:
        """Looks for a layout within the limits. It does not heed `obstacles`."""
        if view not in self._found:
            found = Found()
            for pool in self.pools:
                in_pool = self.find_in(pool, view)
                found = Found(in_pool.layout, in_pool.gave_up or found.gave_up)
                if found.layout:
                    break
            self._found[view] = found
        return self._found[view]

    def find_in(self, pool: Pool, view: View) -> Found:
        def is_within_limits(layout: Layout) -> bool:
            return not any(_counts_in(view, obstacle) for obstacle in self.limits_broken_by(layout))

        try:
            return Found(LayoutSearch(self.parts, pool, view).find(is_within_limits))
        except OutOfBudgetError:
            return Found(gave_up=True)

    def limits_broken_by(self, layout: Layout) -> list[Obstacle]:
        """The obstacles that this layout meets beyond `obstacles`, as when it takes a model that has its own limit."""
        if not self.candidate.charges:
            return []
        amounts = tuple((taking.tasks, *taking.resources.items()) for takings in layout for taking in takings)
        if len(layout) > 1 or amounts not in self._limits_by_amounts:
            known = {(obstacle.limit, obstacle.doubt, obstacle.lasting) for obstacle in self.obstacles}
            self._limits_by_amounts[amounts] = [
                obstacle
                for obstacle in self._check_limits(self._demand(layout))
                if self._decides(obstacle) and (obstacle.limit, obstacle.doubt, obstacle.lasting) not in known
            ]
        return self._limits_by_amounts[amounts]

    def holding(self, layout: Layout) -> Holding:
        """What to place on a State for a job that starts in this layout. An exclusive job takes every free CPU."""
        allocations, seized = [], set()
        for taking in (taking for takings in layout for taking in takings):
            node, resources = taking.fit.node, dict(taking.resources)
            if taking.fit.part.exclusive and "cpu" in node.resources:
                resources["cpu"] = 0 if node.name in seized else node.resources["cpu"].free or 0
                seized.add(node.name)
            resources |= {cap.key: resources.get("cpu", 0) for cap in self.candidate.node_caps.get(node.name, ())}
            allocations.append(Allocation(node.name, resources, tuple(taking.pieces)))
        demand = self._demand(layout)
        return Holding(allocations, [(charge.limit, demand.amount(charge) or 0) for charge in self.candidate.charges])

    def room_for_tasks(self, index: int, view: View = NOW) -> int:
        """How many tasks of one part the roomiest pool could take."""
        rooms = (rooms_of(self.parts[index], pool[index], view) for pool in self.pools)
        return max((sum(room.tasks for room in of_pool) for of_pool in rooms), default=0)

    def _may_block_itself(self) -> bool:
        """Whether the parts fit together, but one would not if the earlier ones took the nodes that suit it best."""
        if not self.find(NOW).layout:
            return False
        contested: set[str] = set()
        most_taken = 0
        for part, fits in zip(self.parts, self.fits, strict=True):
            rooms = sorted(rooms_of(part, fits, NOW), key=lambda room: (-room.tasks, -room.spread))
            names = [room.fit.node.name for room in rooms]
            lost = set([name for name in names if name in contested][:most_taken])
            left = [room.fit for room in rooms if room.fit.node.name not in lost]
            try:
                if not LayoutSearch([part], [left], NOW).find(lambda layout: True):
                    return True
            except OutOfBudgetError:
                return True
            contested.update(names)
            most_taken += part.most_nodes
        return False

    def _reached_nodes(self) -> list[Node]:
        queue, state = self.candidate.queue, self.state
        if queue and queue.all_nodes:
            return list(state.nodes.values())
        names = [*state.names_in_queue(queue.name)] if queue else []
        if self.candidate.reaches_unassigned_nodes:
            names += state.names_in_queue(None)
        return [state.nodes[name] for name in dict.fromkeys(names)]

    def check_nodes(self, part: Part, nodes: Sequence[Node]) -> list[NodeFit]:
        queue, on_node, checker = self.candidate.queue_name, self.candidate.on_node, self._checkers.of(part)
        if on_node is None:
            return [checker.check(node, queue, self.state) for node in nodes]
        fits = []
        for node in nodes:
            changed = on_node(part, node)
            if isinstance(changed, Obstacle):
                fit = checker.check(node, queue, self.state)
                fits.append(replace(fit, obstacles=[*fit.obstacles, changed]))
            else:
                fits.append(self._checkers.of(changed).check(node, queue, self.state))
        return fits

    def confinement(self, fit: NodeFit) -> tuple[Restriction, ...]:
        policy, queue = self._checkers.policy, self.candidate.queue_name
        return tuple(passed for passed in fit.passed if policy.rule_for(passed, queue).confining)

    def _confined(self, fit: NodeFit) -> NodeFit:
        is_outside = fit.node.usable and not self.confinement(fit)
        return replace(fit, obstacles=[*fit.obstacles, _OUTSIDE_RESERVATION]) if is_outside else fit

    def _least_demand(self) -> Demand:
        infos = next((node.resource_info for node in self.state.nodes.values() if node.resource_info), {})
        besides = dict(self._request.licences)
        for part in self.parts:
            asked = part.least_on_node()
            for key, info in infos.items():
                if info.per_job and key not in asked:
                    besides[key] = besides.get(key, 0) + info.per_job * part.fewest_tasks
        first = self.parts[0]
        is_exact = len(self.parts) == 1 and first.fewest_nodes >= first.most_nodes and not first.per_job
        is_exact = is_exact and not (first.takes_all or self.candidate.on_node)
        return least_demand(self.parts, besides, self.candidate.time_limit_seconds, is_exact=is_exact)

    def _demand(self, layout: Layout) -> Demand:
        return demand_of(layout, self._request.licences, self.candidate.time_limit_seconds)

    def _check_limits(self, demand: Demand) -> list[Obstacle]:
        balances = self.state.balances
        found = (obstacle for charge in self.candidate.charges for obstacle in check_charge(charge, demand, balances))
        return list(dict.fromkeys(found))

    def _decides(self, obstacle: Obstacle) -> bool:
        return not (obstacle.doubt and obstacle.limit and obstacle.limit.id in self._undecisive)

    def _of_request(self) -> Iterator[Obstacle]:
        request = self._request
        if request.not_now and not self.candidate.lifts_hold:
            yield refusal(Cause.NOT_NOW, "not_now", f"{request.not_now} keeps it from starting now", lasting=False)
        for unread in request.not_judged:
            yield doubt(Cause.NOT_JUDGED, "not_judged", str(unread))
        if len(self.candidate.parts) > MAX_PARTS:
            yield doubt(Cause.NOT_JUDGED, "other_parts", f"the job's parts after the first {MAX_PARTS}")


def _counts_in(view: View, obstacle: Obstacle) -> bool:
    return obstacle.lasting if view.is_empty else not (view.is_hopeful and obstacle.doubt)


def _within_node_limits(candidate: Candidate) -> tuple[Part, ...]:
    """Narrows a single part's range of nodes to what the limits allow, so that the search need not find that out."""
    if len(candidate.parts) > 1:
        return candidate.parts
    (part,) = candidate.parts
    for limit in (charge.limit for charge in candidate.charges):
        if limit.resource == NODES and limit.per == "job" and limit.bound:
            if limit.kind == "minimum" and part.fewest_nodes < limit.bound <= part.most_nodes:
                part = structs.replace(part, min_nodes=limit.bound)
            elif limit.kind == "maximum" and part.fewest_nodes <= limit.bound < part.most_nodes:
                part = structs.replace(part, max_nodes=limit.bound)
    return (part,)
