"""How many copies of a job no packing can exceed.

A sweep tries one packing, which proves only that its copies start. To say that the rest cannot, each node and each
limit is counted here as generously as it could be used. For alike copies on single nodes, the two figures agree.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from clustertop.analysis.fit.filling import adds_up
from clustertop.analysis.fit.places import smallest_taking
from clustertop.analysis.judge.charges import least_demand
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.node_fit import UNUSED, NodeFit
from clustertop.analysis.judge.trial import Trial
from clustertop.analysis.judge.views import NOW
from clustertop.model.limit import LimitId


class _Draw(NamedTuple):
    supply: float
    amount: int
    """What one copy, or one of its tasks, takes of the supply."""


class _Stock(NamedTuple):
    """What a need draws on. Needs that are equal in this compete for a node."""

    wanted: str
    keys: tuple[str, ...]


_Draws = Mapping[Hashable, _Draw]
_WHOLE_NODE = "the whole node"


def most_copies(judgements: Sequence[Judgement], wanted: int, by_queue: Mapping[str | None, int]) -> int:
    """Returns at most `wanted`. The judgements are of one copy on one cluster, with each model that it may take.

    `by_queue` has the queues that are known to accept only so many.
    """
    one_per_node = all(one.policy.copy_rules(one.request).one_per_node for one in judgements)
    queues: defaultdict[str | None, list[_Counted]] = defaultdict(list)
    for judgement in judgements:
        for trial in judgement.open_trials:
            queues[trial.candidate.queue_name].append(_Counted(judgement, trial, wanted, one_per_node=one_per_node))
    of_queues = (
        min(by_queue.get(name, wanted), _together(trials, wanted), sum(_together([one], wanted) for one in trials))
        for name, trials in queues.items()
    )
    return min(sum(of_queues), _together([one for trials in queues.values() for one in trials], wanted))


class _Counted:
    """What one candidate's copies take at least, of each limit and of each node."""

    def __init__(self, judgement: Judgement, trial: Trial, wanted: int, *, one_per_node: bool) -> None:
        self.trial, self._wanted, self._one_per_node = trial, wanted, one_per_node
        self._as_read = judgement.state.nodes
        fits = [[fit for fit in of_part if all(found.doubt for found in fit.obstacles)] for of_part in trial.fits]
        self.copies = [{fit.node.name: self._of_copy(fit) for fit in of_part} for of_part in fits]
        """For each part, by the node's name, as are the next two."""
        self.tasks = [{fit.node.name: self._of_task(fit) for fit in of_part} for of_part in fits]
        self.free = [{fit.node.name: self._free(fit) for fit in of_part} for of_part in fits]
        """What a node has for all queues together, of which one queue may see only its own share."""
        self.limits = self._of_limits(fits[0])

    def _of_copy(self, fit: NodeFit) -> _Draws:
        draws: dict[Hashable, _Draw] = {
            _stock(fit, index): _Draw(supply.free_at_best, need.amount)
            for index, (need, supply) in enumerate(zip(fit.needs, fit.supplies, strict=True))
        }
        part = fit.part
        draws |= self._of_caps({need.key: need.amount for need in fit.needs})
        if part.exclusive or self._one_per_node:
            draws[_WHOLE_NODE] = _Draw(1, 1)
        takes_single_pieces = all(claim.count == 1 or claim.cards != "distinct" for claim in part.claims)
        if (part.claims or part.device_claims) and takes_single_pieces and not fit.obstacles:
            draws[repr((part.claims, part.device_claims))] = _Draw(self._room_on_cards(fit), 1)
        return draws

    def _room_on_cards(self, fit: NodeFit) -> int:
        tasks, spread, use = fit.part.task_range()[0], fit.part.spread_range()[0], UNUSED
        for count in range(self._wanted):
            if (taking := fit.take(tasks, spread, NOW, use)) is None:
                return count
            use = taking.use
        return self._wanted

    def _of_task(self, fit: NodeFit) -> _Draws:
        amounts = {need.key: need.amount if need.implied else fit.part.per_task.get(need.key, 0) for need in fit.needs}
        draws: dict[Hashable, _Draw] = {
            _stock(fit, index): _Draw(supply.free_at_best, amounts[need.key])
            for index, (need, supply) in enumerate(zip(fit.needs, fit.supplies, strict=True))
        }
        return draws | self._of_caps(amounts)

    def _of_caps(self, amounts: Mapping[str, int]) -> dict[Hashable, _Draw]:
        """A queue's jobs may together be allowed only a part of each node."""
        candidate = self.trial.candidate
        caps = candidate.shared_caps.items()
        return {(candidate.queue_name, key, "cap"): _Draw(cap, amounts.get(key, 0)) for key, cap in caps}

    def _free(self, fit: NodeFit) -> dict[Hashable, int]:
        ledgers = self._as_read[fit.node.name].resources
        return {
            _stock(fit, index): sum(ledgers[key].free or 0 for key in (*need.sure, *need.doubtful))
            for index, need in enumerate(fit.needs)
        }

    def _of_limits(self, fits: Sequence[NodeFit]) -> _Draws:
        trial, balances = self.trial, self.trial.state.balances
        if not any(adds_up(charge.limit) for charge in trial.candidate.charges):
            return {}
        least = least_demand(trial.parts, {}, trial.candidate.time_limit_seconds, is_exact=False)
        amounts = [least.amount(charge) or 0 for charge in trial.candidate.charges]
        if trial.needs_one_node and fits and all(takings := [smallest_taking(fit) for fit in fits]):
            kinds = {tuple(taking.resources.items()): taking for taking in takings if taking}
            charges = zip(*(trial.holding([[taking]]).charges for taking in kinds.values()), strict=True)
            amounts = [min(amount for _, amount in of_limit) for of_limit in charges]
        taken: Counter[LimitId] = Counter()
        left: dict[LimitId, int | None] = {}
        for charge, amount in zip(trial.candidate.charges, amounts, strict=True):
            for limit in balances.binding(charge.limit) if amount and adds_up(charge.limit) else ():
                taken[limit.id] += amount
                left[limit.id] = balances.own_left(limit)
        return {key: _Draw(supply, taken[key]) for key, supply in left.items() if supply is not None}


def _stock(fit: NodeFit, index: int) -> _Stock:
    need = fit.needs[index]
    return _Stock(need.key, (*need.sure, *need.doubtful))


def _together(trials: Sequence[_Counted], wanted: int) -> int:
    """The copies that these candidates can take between them."""
    if not trials:
        return 0
    bounds = [wanted, _room([one.limits for one in trials])]
    if len({len(one.trial.parts) for one in trials}) == 1:
        bounds += [bound for index in range(len(trials[0].trial.parts)) for bound in _of_part(trials, index, wanted)]
    return int(min(bounds))


def _of_part(trials: Sequence[_Counted], index: int, wanted: int) -> Iterator[float]:
    parts = [one.trial.parts[index] for one in trials]
    fewest_nodes, most_tasks = min(part.fewest_nodes for part in parts), max(part.task_range()[1] for part in parts)
    is_one_queue = len({one.trial.candidate.queue_name for one in trials}) == 1
    rooms, tasks = [], 0.0
    supplies: defaultdict[str, float] = defaultdict(float)
    totals = [part.least_in_all() for part in parts]
    for node in {node for one in trials for node in one.copies[index]}:
        there = [one for one in trials if node in one.copies[index]]
        free = {} if is_one_queue else there[0].free[index][node]
        rooms.append(min(wanted, _room([one.copies[index][node] for one in there], free)))
        tasks += min(rooms[-1] * most_tasks, _room([one.tasks[index][node] for one in there], free))
        for key in parts[0].per_job if rooms[-1] else ():
            supplies[key] += sum(_supply_of(key, one.copies[index][node]) for one in there)

    def lacks_nodes(copies: int) -> bool:
        """No copy takes a node twice."""
        return sum(min(room, copies) for room in rooms) < copies * fewest_nodes

    yield bisect_left(range(1, wanted + 1), True, key=lacks_nodes)
    yield tasks // min(part.fewest_tasks for part in parts)
    for key, supply in supplies.items():
        if math.isfinite(supply) and (least := min(total.get(key, 0) for total in totals)):
            yield supply // least


def _supply_of(key: str, draws: _Draws) -> float:
    found = (draw.supply for name, draw in draws.items() if isinstance(name, _Stock) and name.wanted == key)
    return next(found, math.inf)


def _room(ways: Sequence[_Draws], free: Mapping[Hashable, int] = {}) -> float:
    """How often a supply can be drawn on in any mix of these ways. Only what all of them need binds a mix."""
    apart = sum(min((_times(*draw) for draw in draws.values()), default=math.inf) for draws in ways)
    bounds = [apart]
    for key in ways[0]:
        if all(key in draws for draws in ways):
            supply = max(free.get(key, 0), *(draws[key].supply for draws in ways))
            bounds.append(_times(supply, min(draws[key].amount for draws in ways)))
    return min(bounds)


def _times(supply: float, amount: int) -> float:
    return max(0, supply // amount) if amount and math.isfinite(supply) else math.inf
