"""The jobs that hold what a waiting job needs: its share of a limit, or the room on nodes that would suit it."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from clustertop.analysis.holdings import Share, shares_by_node
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.limit_wording import figure_text
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.phrases import amount_text, listed
from clustertop.analysis.limit_holders import LimitHolders
from clustertop.analysis.why.answer import HeldBy
from clustertop.model import Amounts, Job, Limit, add_amounts
from clustertop.model.keys import is_accelerator, key_order
from clustertop.model.limit import WITHIN_ONE_JOB
from clustertop.policy import Cause, Policy, Site

_FREED_BY_JOBS = frozenset({Cause.NOT_FREE, Cause.IN_USE, Cause.NO_CARD, Cause.CLAIM})


class Holders:
    def __init__(self, site: Site, policy: Policy) -> None:
        self._site, self._of_limits = site, LimitHolders(site, policy)
        self._found: dict[Judgement, list[HeldBy]] = {}

    def in_the_way(self, judgement: Judgement, job: Job, *, knows_nodes: bool) -> list[HeldBy]:
        """A job that holds both a limit and a node comes once, for the limit."""
        if judgement not in self._found:
            of_limits = [holder for limit in _used_up(judgement) for holder in self._of_limit(limit)]
            of_nodes = self._of_nodes(judgement) if knows_nodes and _lacks_room(judgement) else []
            once: dict[str, HeldBy] = {}
            for holder in *sorted(of_limits, key=_order), *sorted(of_nodes, key=_order):
                once.setdefault(holder.id, holder)
            self._found[judgement] = list(once.values())
        return [holder for holder in self._found[judgement] if holder.id != job.id]

    def _of_limit(self, limit: Limit) -> Iterator[HeldBy]:
        for job in self._of_limits.of(limit) or ():
            share = self._of_limits.share(job, limit)
            yield HeldBy(
                id=job.id,
                user=job.user,
                state=job.state,
                holds=figure_text(limit, share),
                amounts={limit.resource: share},
                limit=limit.native_name or limit.owner,
                until=job.ends_by,
            )

    def _of_nodes(self, judgement: Judgement) -> list[HeldBy]:
        found: dict[str, tuple[Job, list[str], dict[str, int | None]]] = {}
        for fit in _busy_nodes(judgement):
            lacking = _lacking_keys(fit)
            for job, resources in self._shares.get(fit.node.name, ()):
                if held := {key: amount for key, amount in resources.items() if key in lacking and amount}:
                    _, nodes, amounts = found.setdefault(job.id, (job, [], {}))
                    nodes.append(fit.node.name)
                    add_amounts(amounts, held)
        return [
            HeldBy(
                id=job.id,
                user=job.user,
                state=job.state,
                holds=_amounts_text(amounts),
                amounts=amounts,
                nodes=tuple(nodes),
                until=job.ends_by,
            )
            for job, nodes, amounts in found.values()
        ]

    @cached_property
    def _shares(self) -> dict[str, list[Share]]:
        return shares_by_node(self._site.snapshot.jobs or ())


def _used_up(judgement: Judgement) -> Sequence[Limit]:
    """The limits that would let the job start if other jobs ended."""
    trials = [trial for trial in judgement.trials if not trial.is_shut_for_good]
    obstacles = [obstacle for trial in trials for obstacle in trial.refusals]
    obstacles += [obstacle for finding in judgement.nodes if finding.could_ever_fit for obstacle in finding.obstacles]
    limits = (obstacle.limit for obstacle in obstacles if not (obstacle.lasting or obstacle.doubt))
    shared = (limit for limit in limits if limit and limit.kind == "maximum" and limit.per not in WITHIN_ONE_JOB)
    return list({limit.id: limit for limit in shared}.values())


def _lacks_room(judgement: Judgement) -> bool:
    """Where enough nodes are free and only a rule holds the job back, the jobs on other nodes are not to blame."""
    index = judgement.hardest_part
    trials = [trial for trial in judgement.trials if not trial.is_shut_for_good and index < len(trial.parts)]
    return all(trial.room_for_tasks(index) < trial.parts[index].fewest_tasks for trial in trials)


def _busy_nodes(judgement: Judgement) -> Iterator[NodeFit]:
    """The nodes that would suit the job, and that are in service."""
    for finding in judgement.nodes:
        causes = {obstacle.cause for obstacle in finding.fit.obstacles if not obstacle.doubt}
        if finding.could_ever_fit and causes & _FREED_BY_JOBS and Cause.NODE_STATE not in causes:
            yield finding.fit


def _lacking_keys(fit: NodeFit) -> set[str]:
    keys: set[str] = set()
    for obstacle in fit.obstacles:
        if obstacle.doubt or obstacle.cause not in _FREED_BY_JOBS:
            continue
        if obstacle.cause is Cause.IN_USE:
            keys |= {key for key in fit.node.resources if key == "cpu" or is_accelerator(key)}
        elif obstacle.cause is Cause.NOT_FREE:
            keys |= {key for need in fit.needs if need.key == obstacle.resource for key in need.sure}
        else:
            keys |= set(filter(is_accelerator, fit.node.resources))
    # A share or a slice takes a card too, although it goes by a key of its own.
    for card in fit.node.cards:
        if not keys.isdisjoint(offered := {piece.key for piece in card.pieces}):
            keys |= offered
    return keys


def _amounts_text(amounts: Amounts) -> str:
    return listed(amount_text(key, amounts[key] or 0) for key in sorted(amounts, key=key_order))


def _order(holder: HeldBy) -> tuple[bool, float]:
    """Accelerators are what people wait for, so their holders come first. Then the one that ends soonest does."""
    return not any(map(is_accelerator, holder.amounts)), holder.until.timestamp() if holder.until else math.inf
