"""Picks the nodes for each place, and has the policy write it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from clustertop.analysis.fit.answer import Place
from clustertop.analysis.fit.submits import SubmitWriter, Written
from clustertop.analysis.judge.device_claims import free_devices
from clustertop.analysis.judge.judgement import Judgement, Start
from clustertop.analysis.judge.node_fit import NodeFit, Taking
from clustertop.analysis.judge.trial import Pool, Trial
from clustertop.analysis.judge.views import NOW
from clustertop.model import Report, Snapshot
from clustertop.model.keys import WHOLE_DEVICES, class_of, is_accelerator


class Leftovers(NamedTuple):
    """Less is better, in this order."""

    card_nodes_without_need: int
    """Nodes with accelerators, of which it takes none."""
    stranded_cards: int
    cards: int
    cpu: int


class FoundPlace(NamedTuple):
    rank: tuple[int, ...]
    place: Place
    trial: Trial
    fits: Sequence[NodeFit]
    has_hidden_lines: bool


def find_places(report: Report, judgement: Judgement) -> Iterator[FoundPlace]:
    """After a yes, the places where it is sure to start. Otherwise those that have room, but a doubt."""
    writer = SubmitWriter(judgement, report.login)
    waiting = cache(lambda: waiting_by_queue(judgement.state.snapshot))
    for start in _starts(judgement):
        yield found_place(report.cluster, judgement, start, writer.shared(start), waiting())


def found_place(
    cluster: str, judgement: Judgement, start: Start, written: Written, waiting: Counter[str | None] | None
) -> FoundPlace:
    snapshot, policy = judgement.state.snapshot, judgement.policy
    candidate, takings = start.trial.candidate, [taking for of_part in start.layout for taking in of_part]
    leftovers = Leftovers(*map(sum, zip(*map(leftovers_of, takings), strict=True)))
    place = Place(
        cluster=cluster,
        scheduler=snapshot.scheduler,
        nodes=start.node_names,
        queue=candidate.queue_name,
        free=least_free([taking.fit for taking in start.layout[0]]),
        stranded=leftovers.stranded_cards,
        waiting_jobs=None if waiting is None else waiting[candidate.queue_name if policy.chooses_queue else None],
        lines=written.lines,
        submit=written.submit,
        preempts=candidate.preempts_on(taking.fit.node.name for taking in takings),
    )
    is_default = bool(candidate.queue and candidate.queue.default)
    is_other_queue = policy.chooses_queue and not is_default and any(queue.default for queue in snapshot.queues or ())
    rank = bool(candidate.preempts), leftovers.card_nodes_without_need, is_other_queue, *leftovers
    return FoundPlace(rank, place, start.trial, [taking.fit for taking in takings], written.is_hidden)


def _starts(judgement: Judgement) -> Iterator[Start]:
    """Each set of nodes once, under the first candidate that gets it."""
    seen: set[object] = set()
    # Reading these checks every node, which also shows whether the cluster has devices that will not do.
    if all(finding.obstacles for finding in judgement.nodes):
        return
    for trial in judgement.open_trials:
        if trial.obstacles and judgement.start:
            return
        if trial.needs_one_node:
            for fit in trial.fits[0]:
                taking = None if fit.obstacles or fit.node.name in seen else smallest_taking(fit)
                if taking and not trial.limits_broken_by([[taking]]):
                    seen.add(fit.node.name)
                    yield Start(trial, [[taking]])
            continue
        for start in (start for pool in trial.pools for start in _best_in(trial, pool)):
            names = frozenset(taking.fit.node.name for takings in start.layout for taking in takings)
            if names not in seen:
                seen.add(names)
                yield start
    if judgement.start and not seen:
        yield judgement.start


def _best_in(trial: Trial, pool: Pool) -> list[Start]:
    """The pool's best nodes. For a job of one part, those of each kind of which there are enough."""
    ordered = []
    for fits in pool:
        takings = (smallest_taking(fit) for fit in fits if not fit.obstacles)
        ordered.append(sorted((taking for taking in takings if taking), key=leftovers_of))
    kinds: defaultdict[object, list[NodeFit]] = defaultdict(list)
    for taking in ordered[0] if len(pool) == 1 else ():
        has_cards = any(map(is_accelerator, taking.fit.node.resources))
        kinds[tuple(taking.assignment().devices.items()), taking.fit.passed, has_cards].append(taking.fit)
    layouts = [trial.find_in([fits], NOW).layout for fits in kinds.values()]
    if not any(layouts) and len(kinds) != 1:
        layouts = [trial.find_in([[taking.fit for taking in takings] for takings in ordered], NOW).layout]
    return [Start(trial, layout) for layout in layouts if layout]


def smallest_taking(fit: NodeFit) -> Taking | None:
    return fit.take(fit.part.task_range()[0], fit.part.spread_range()[0], NOW)


def leftovers_of(taking: Taking) -> Leftovers:
    """A free card is stranded when the cards before it would use up the CPU or memory, each taking its even share."""
    resources, implied = taking.fit.node.resources, {need.key for need in taking.fit.needs if need.implied}
    taken = {key: amount for key, amount in taking.resources.items() if key not in implied}
    cards = [key for key in resources if class_of(key) in WHOLE_DEVICES]
    cards = cards or [key for key in resources if key.startswith("gpu-")]
    cpu = resources.get("cpu")
    cpu_left = (cpu.free or 0) - taken.get("cpu", 0) if cpu else 0
    before = sum(resources[key].free or 0 for key in cards)
    after = before - sum(taken.get(key, 0) for key in cards)
    without_need = int(bool(cards) and not any(amount and is_accelerator(key) for key, amount in taken.items()))
    if after <= 0:
        return Leftovers(without_need, 0, 0, cpu_left)
    installed = sum(resources[key].allocatable or 0 for key in cards)
    served_before, served_after = before, after
    for key in "cpu", "memory":
        if (ledger := resources.get(key)) and ledger.allocatable and ledger.free is not None:
            left = max(0, ledger.free - taken.get(key, 0))
            served_before = min(served_before, math.ceil(ledger.free * installed / ledger.allocatable))
            served_after = min(served_after, math.ceil(left * installed / ledger.allocatable))
    return Leftovers(without_need, max(0, (after - served_after) - (before - served_before)), after, cpu_left)


def least_free(fits: Sequence[NodeFit]) -> dict[str, int | None]:
    """Under the node's own key, where all have the same one."""
    least: dict[str, int | None] = {**free_devices(fits)}
    for need in fits[0].needs:
        if need.implied:
            continue
        offers = [
            (fit.node.resources, own.sure, supply.free)
            for fit in fits
            for own, supply in zip(fit.needs, fit.supplies, strict=True)
            if own.key == need.key
        ]
        has_one_key = len(need.sure) == 1 and all(keys == need.sure for _, keys, _ in offers)
        is_counted = all(resources[key].scheduled for resources, keys, _ in offers for key in keys)
        least[need.sure[0] if has_one_key else need.key] = min(free for _, _, free in offers) if is_counted else None
    return least


def waiting_by_queue(snapshot: Snapshot) -> Counter[str | None] | None:
    """By queue; under `None`, in the whole cluster."""
    if not snapshot.has_all_waiting:
        return None
    counts: Counter[str | None] = Counter()
    for job in snapshot.jobs or ():
        if job.is_demand:
            for name in (None, *job.queues):
                counts[name] += job.count
    return counts
