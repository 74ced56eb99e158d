"""Fills the nodes of one candidate with copies of a job.

Asking the judge anew for each of 10,000 copies would check every node each time. So only a node that has changed is
checked again, and copies that need one node are placed there together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from msgspec import structs

from clustertop.analysis.fit.places import leftovers_of, smallest_taking
from clustertop.analysis.judge.judgement import Judgement, Start
from clustertop.analysis.judge.layouts import Layout
from clustertop.analysis.judge.node_fit import NodeFit, Taking, usable_part
from clustertop.analysis.judge.state import Holding
from clustertop.analysis.judge.trial import Pool, Trial
from clustertop.analysis.judge.views import NOW
from clustertop.model import Limit
from clustertop.model.limit import WITHIN_ONE_JOB, LimitId
from clustertop.model.part import Part
from clustertop.policy import Candidate, Obstacle


class Batch(NamedTuple):
    """Copies that each start in the same layout."""

    start: Start
    holding: Holding
    """What one of them takes."""
    copies: int

    @property
    def whole_holding(self) -> Holding:
        allocations = [
            structs.replace(held, resources={key: (one or 0) * self.copies for key, one in held.resources.items()})
            for held in self.holding.allocations
        ]
        return Holding(allocations, [(limit, amount * self.copies) for limit, amount in self.holding.charges])


def adds_up(limit: Limit) -> bool:
    return limit.kind == "maximum" and limit.per not in WITHIN_ONE_JOB


def shares_cpus(candidate: Candidate) -> bool:
    return bool(candidate.queue and candidate.queue.jobs_per_cpu > 1)


def room_for(taking: Taking) -> int:
    """How many such takings the node surely has room for. Pieces of cards are counted only one at a time."""
    fit = taking.fit
    if taking.pieces or fit.part.exclusive:
        return 1
    rooms = (
        (usable_part(ledger, open_only=fit.open_only) or 0) // amount
        for key, amount in _amounts(taking).items()
        if amount and (ledger := fit.node.resources.get(key)) and ledger.scheduled and ledger.free is not None
    )
    return max(1, min(rooms, default=1))


def _amounts(taking: Taking) -> dict[str, int]:
    """A job that names no CPU still gets one."""
    return {**taking.fit.part.needs_free, **{key: amount for key, amount in taking.resources.items() if amount}}


class Filling:
    """It works on a copy of the state, so that several candidates can be compared before one is chosen."""

    def __init__(self, judgement: Judgement, trial: Trial, wanted: int, rivals: Mapping[str, int]) -> None:
        """`rivals` says how many candidates could use each node. The nodes that others need are filled last."""
        self._trial, self._checkers, self._rivals = trial, judgement.checkers, rivals
        self._rules = judgement.policy.copy_rules(judgement.request)
        self._state, self._wanted = trial.state.copy(), wanted
        self._taken: dict[str, Counter[str]] = {}
        self._taken_in_queue: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._closed: set[str] = set()

    def batches(self, before: Sequence[Batch]) -> list[Batch]:
        """`before` are the sweep's batches that are on the state already."""
        for batch in before:
            self._note(batch)
        fill = self._on_single_nodes if self._trial.needs_one_node else self._on_several_nodes
        return [batch for pool in self._trial.pools for batch in fill(pool)]

    def _on_single_nodes(self, pool: Pool) -> Iterator[Batch]:
        takings = filter(None, (smallest_taking(fit) for fit in pool[0] if not fit.obstacles))
        for first in sorted(takings, key=self._preference):
            taking = self._again(first.fit) if first.fit.node.name in self._taken else first
            while self._wanted and taking and not self._trial.limits_broken_by([[taking]]):
                if (batch := self._place([[taking]], room_for(taking))) is None:
                    break
                yield batch
                taking = self._again(first.fit)

    def _preference(self, taking: Taking) -> tuple[int, ...]:
        leftovers = leftovers_of(taking)
        return leftovers.card_nodes_without_need, self._rivals.get(taking.fit.node.name, 0), *leftovers

    def _on_several_nodes(self, pool: Pool) -> Iterator[Batch]:
        """Each copy gets the roomiest nodes, which leaves the most for the copies after it."""
        fits: dict[str, dict[int, NodeFit]] = {}
        for index, of_part in enumerate(pool):
            for fit in of_part:
                if taking := None if fit.obstacles else self._again(fit, index):
                    fits.setdefault(fit.node.name, {})[index] = taking.fit
        roomiest = [(-_room(of_node), name) for name, of_node in fits.items()]
        heapify(roomiest)
        while self._wanted and roomiest:
            names: list[str] = []
            layout = None
            while roomiest and not layout:
                further = len(names) or max(part.fewest_nodes for part in self._trial.parts)
                names += [heappop(roomiest)[1] for _ in range(min(further, len(roomiest)))]
                window = [[fits[name][index] for name in names if index in fits[name]] for index in range(len(pool))]
                layout = self._trial.find_in(window, NOW).layout
            if not layout or (batch := self._place(layout, _harmless_repeats(layout))) is None:
                return
            yield batch
            for name in batch.start.node_names:
                again = {index: self._again(fit, index) for index, fit in fits[name].items()}
                fits[name] = {index: taking.fit for index, taking in again.items() if taking}
            for name in names:
                if fits[name]:
                    heappush(roomiest, (-_room(fits[name]), name))

    def _again(self, fit: NodeFit, index: int = 0) -> Taking | None:
        """Returns the part's smallest layout on the node as it is now."""
        candidate, node = self._trial.candidate, self._state.nodes[fit.node.name]
        if node.name in self._taken:
            if node.name in self._closed:
                return None
            part = candidate.on_node(candidate.parts[index], node) if candidate.on_node else fit.part
            if isinstance(part, Obstacle):
                return None
            if caps := self._caps_left(part, node.name):
                part = structs.replace(part, at_most={**part.at_most, **caps})
            fit = self._checkers.of(part).check(node, candidate.queue_name, self._state)
        return None if fit.obstacles else smallest_taking(fit)

    def _caps_left(self, part: Part, node: str) -> dict[str, int]:
        caps = part.at_most if self._rules.share_caps else {}
        left = {key: most - self._taken.get(node, Counter())[key] for key, most in caps.items()}
        for key, most in self._trial.candidate.shared_caps.items():
            left[key] = min(left.get(key, most), most - self._taken_in_queue[node][key])
        return left

    def _place(self, layout: Layout, room: int) -> Batch | None:
        holding, takings = self._trial.holding(layout), [taking for of_part in layout for taking in of_part]
        allocations = [
            structs.replace(held, resources={**_amounts(taking), **+Counter(held.resources)})
            for held, taking in zip(holding.allocations, takings, strict=True)
        ]
        is_one_at_a_time = self._rules.one_per_node or any(
            self._caps_left(one.fit.part, one.fit.node.name) for one in takings
        )
        copies = min(self._wanted, 1 if is_one_at_a_time else room, *self._room_in_limits(holding))
        if copies < 1:
            return None
        batch = Batch(Start(self._trial, layout), Holding(allocations, holding.charges), copies)
        self._state.place(batch.whole_holding)
        self._note(batch)
        self._wanted -= copies
        return batch

    def _note(self, batch: Batch) -> None:
        """Jobs that share their CPUs and jobs that do not are never given one node."""
        theirs, own = batch.start.trial.candidate, self._trial.candidate
        for held in batch.whole_holding.allocations:
            if theirs.queue_name == own.queue_name:
                self._taken_in_queue[held.node].update(held.resources)
            if self._rules.one_per_node or shares_cpus(theirs) != shares_cpus(own):
                self._closed.add(held.node)
            self._taken.setdefault(held.node, Counter()).update(held.resources)

    def _room_in_limits(self, holding: Holding) -> Iterator[int]:
        """A limit that cannot be read bounds nothing here. The trial has a doubt or a note for it."""
        balances = self._state.balances
        limits: dict[LimitId, Limit] = {}
        amounts: Counter[LimitId] = Counter()
        for charged, amount in holding.charges:
            for limit in balances.binding(charged) if amount and adds_up(charged) else ():
                limits[limit.id] = limit
                amounts[limit.id] += amount
        for limit in limits.values():
            if (left := balances.own_left(limit)) is not None:
                yield left // amounts[limit.id]


def _harmless_repeats(layout: Layout) -> int:
    """How often the roomiest nodes can be taken without leaving the next roomiest one short of partners."""
    takings, *other_parts = layout
    return 1 if other_parts else max(1, min(map(room_for, takings)) // max(2, len(takings)))


def _room(fits: Mapping[int, NodeFit]) -> int:
    return max(map(room_for, filter(None, map(smallest_taking, fits.values()))), default=0)
