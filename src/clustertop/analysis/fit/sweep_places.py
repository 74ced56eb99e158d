"""Turns one cluster's shares of a sweep into places.

The scheduler picks the nodes, and need not pick ours. So a share is one place with free choice only where every choice
lets all the copies start. Otherwise each set of nodes is a place of its own, whose lines name them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clustertop.analysis.fit.filling import Batch, adds_up, room_for
from clustertop.analysis.fit.places import (
    FoundPlace,
    found_place,
    least_free,
    leftovers_of,
    smallest_taking,
    waiting_by_queue,
)
from clustertop.analysis.fit.submits import SubmitWriter
from clustertop.analysis.fit.sweep import Share, Sweep
from clustertop.analysis.judge.node_fit import NodeFit, Taking
from clustertop.analysis.judge.views import NOW
from clustertop.model import Notice, Report
from clustertop.model.part import Part

_SHARED_NODES = Notice("layout", "how the scheduler would spread each copy over nodes that the other copies need too")


class SweepPlaces:
    def __init__(self, sweep: Sweep, report: Report, shares: Sequence[Share]) -> None:
        self._sweep, self._report, self._shares = sweep, report, shares
        self._sharing: Counter[str] = Counter()
        for batch in (batch for share in shares for batch in share.batches):
            self._sharing.update(dict.fromkeys(batch.start.node_names, batch.copies))
        self._copies = sum(share.copies for share in shares)
        self._waiting = waiting_by_queue(report.snapshot) if report.snapshot else None
        self.doubts: list[Notice] = []
        self.places = [found for share in shares for found in self._places_of(share)]

    def _places_of(self, share: Share) -> Iterator[FoundPlace]:
        judgement = share.judgement
        rules = judgement.policy.copy_rules(judgement.request)
        writer = SubmitWriter(judgement, self._report.login, self._sharing)
        if rules.doubt and self._copies > 1:
            self.doubts.append(rules.doubt)
        written = writer.shared(share.batches[0].start)
        is_free = self._copies == 1 or (
            not rules.starts_together
            and self._starts_on_any_nodes(share)
            and all(writer.shared(batch.start).lines == written.lines for batch in share.batches)
        )
        by_nodes: defaultdict[object, list[Batch]] = defaultdict(list)
        for batch in share.batches:
            by_nodes[None if is_free else (frozenset(batch.start.node_names), writer.shared(batch.start).lines)].append(
                batch
            )
        first = share.first
        for batches in by_nodes.values():
            start, copies = batches[0].start, sum(batch.copies for batch in batches)
            tasks = self._sweep.tasks_of(first, copies)
            request = replace(judgement.request, array=tasks)
            times = 1 if tasks or rules.starts_together else copies
            written = writer.write(start, request, times=times, copies=copies, must_name_nodes=not is_free)
            if written.submit and not is_free and not rules.starts_together:
                is_named = all(map(written.names, start.node_names))
                is_loose = rules.places_tasks_singly or len(start.layout) > 1 or not _is_rigid(start.trial.parts[0])
                is_shared = any(self._sharing[name] > 1 for name in start.node_names)
                if not is_named or (is_loose and is_shared and len(start.node_names) > 1):
                    self.doubts.append(_SHARED_NODES)
            yield _covering(found_place(self._report.cluster, judgement, start, written, self._waiting), batches)
            first += copies

    def _starts_on_any_nodes(self, share: Share) -> bool:
        trial, policy = share.trial, share.judgement.policy
        if len(trial.parts) > 1:
            return False
        reachable = [fit for fit in trial.fits[0] if not any(obstacle.lasting for obstacle in fit.obstacles)]
        others = (batch for other in self._shares if other is not share for batch in other.batches)
        if {fit.node.name for fit in reachable} & {name for batch in others for name in batch.start.node_names}:
            return False
        fits = [fit for fit in reachable if not fit.obstacles]
        if any(adds_up(charge.limit) for charge in trial.candidate.charges) and not _cost_alike(share, fits):
            return False
        part = trial.parts[0]
        if trial.needs_one_node:
            return True
        if part.within or part.apart or part.required_nodes:
            return False
        if policy.copy_rules(share.judgement.request).places_tasks_singly:
            return True
        return all(_is_only_tasks(fit.part) for fit in fits) or _outlasts_any_choice(share, fits)


def _cost_alike(share: Share, fits: Sequence[NodeFit]) -> bool:
    """Otherwise a copy that gets a dearer node could use up a limit that the next one needs."""
    kinds = {tuple(taking.resources.items()): taking for taking in filter(None, map(smallest_taking, fits))}
    holdings = (share.trial.holding([[taking]]) for taking in kinds.values())
    return len({tuple(amount for limit, amount in holding.charges if adds_up(limit)) for holding in holdings}) < 2


def _is_rigid(part: Part) -> bool:
    return len(set(part.task_range())) == 1 == len(set(part.spread_range()))


def _is_only_tasks(part: Part) -> bool:
    """Whether its tasks may go anywhere and take the same wherever they go, so that no order can waste room."""
    one = part.on_node(1, 0)
    is_linear = all(part.on_node(tasks, 0) == {key: amount * tasks for key, amount in one.items()} for tasks in (2, 3))
    is_unbound = part.task_range() == (1, part.tasks) and part.most_nodes == part.tasks
    says_all = part.needs_free.keys() <= one.keys()
    return is_linear and is_unbound and says_all and not (part.per_job or part.exclusive or part.takes_all)


def _outlasts_any_choice(share: Share, fits: Sequence[NodeFit]) -> bool:
    """Whether the last copy still finds its nodes if those before it have filled up as many nodes as they could."""
    part = share.trial.parts[0]
    takings = [taking for fit in fits if (taking := fit.take(part.task_range()[1], part.spread_range()[1], NOW))]
    is_known = all(part.needs_free.keys() <= taking.resources.keys() for taking in takings)
    is_known = is_known and not share.trial.candidate.shared_caps
    rooms = sorted(
        (room_for(taking) if is_known and not taking.fit.part.at_most else 1 for taking in takings), reverse=True
    )
    return sum(rooms[part.fewest_nodes - 1 :]) > (share.copies - 1) * part.most_nodes


def _covering(found: FoundPlace, batches: Sequence[Batch]) -> FoundPlace:
    """Widens the place of the first batch to all of them."""
    before: dict[str, Taking] = {}
    taken: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for batch in batches:
        for taking in (taking for of_part in batch.start.layout for taking in of_part):
            before.setdefault(taking.fit.node.name, taking)
            taken[taking.fit.node.name].update({key: amount * batch.copies for key, amount in taking.resources.items()})
    fits = [taking.fit for taking in before.values()]
    place = replace(
        found.place,
        nodes=tuple(before),
        copies=sum(batch.copies for batch in batches),
        free=least_free(fits) if len(batches[0].start.layout) == 1 else found.place.free,
        stranded=sum(leftovers_of(before[name]._replace(resources=taken[name])).stranded_cards for name in before),
    )
    return found._replace(place=place, fits=fits)
