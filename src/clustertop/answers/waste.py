"""The problems that lie in how jobs are placed, and not in any one node, for `nodes --problems`."""

from collections.abc import Iterator
from typing import NamedTuple

from clustertop.analysis.gangs import PartialGang, gangs_by_node
from clustertop.analysis.judge.phrases import amount_text, listed
from clustertop.analysis.moves.fragmentation import Fragmentation, fragmentation
from clustertop.analysis.problems import Problem, held_accelerators, is_stuck
from clustertop.model import Snapshot
from clustertop.sources.policies import policy_for
from clustertop.text import some_of

_TERMS_SHOWN = 8


class Waste(NamedTuple):
    node: str
    problem: Problem
    detail: str


def waste(snapshot: Snapshot) -> Iterator[Waste]:
    """Scattered cards are not lost, since smaller jobs can still get them."""
    if not snapshot.has_all_nodes:
        return
    policy = policy_for(snapshot)
    for found in fragmentation(snapshot, policy):
        yield Waste(found.node, Problem("fragmented", found.key, {}, [found.job]), _fragmentation_text(found))
    for node, on_node in gangs_by_node(snapshot, policy).items():
        jobs = [job for _, job in on_node]
        lost = held_accelerators([job for job in jobs if not is_stuck(job)], node)
        words = "; ".join(dict.fromkeys(_gang_text(gang) for gang, _ in on_node))
        yield Waste(node, Problem("partial_gang", None, lost, jobs), words)


def _fragmentation_text(found: Fragmentation) -> str:
    if len(found.free) <= _TERMS_SHOWN:
        spread = "as " + "+".join(map(str, found.free))
    else:
        spread = f"on {len(found.free):,} nodes"
    state = f"{amount_text(found.key, sum(found.free))} free {spread}, and {found.job.id} needs {found.wanted} together"
    if not found.moves:
        return f"{state}; no simple move was found that starts it"
    return f"{state}; it starts if you move " + listed(f"{job.id} to {some_of(to)}" for job, to in found.moves)


def _gang_text(gang: PartialGang) -> str:
    placed, waiting = len(gang.placed), [job.id for job in gang.waiting]
    return f"only {placed:,} of {placed + len(waiting):,} of {gang.name} placed; no node for {some_of(waiting)}"
