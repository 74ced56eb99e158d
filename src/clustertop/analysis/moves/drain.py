"""The jobs that draining some nodes would hit, and whether all of them together have room elsewhere."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from clustertop.analysis.judge.state import State
from clustertop.analysis.moves.room import held_by, room_for
from clustertop.model import HOLDING_STATES, Job, Snapshot
from clustertop.model.keys import is_accelerator
from clustertop.policy import Policy

Fate = Literal["yes", "no", "unknown", "not_needed"]
MAX_JUDGED = 1000


class Hit(NamedTuple):
    job: Job
    room: Fate
    moves_to: tuple[str, ...] = ()
    reason: str | None = None


def if_drained(snapshot: Snapshot, names: Collection[str], policy: Policy) -> Iterator[Hit]:
    """The largest job comes first, and each finds only what those before it have left.

    A job that spans nodes starts again as a whole, so it also gives up its other nodes.
    """
    holders = (job for job in snapshot.jobs or () if job.state in HOLDING_STATES)
    jobs = sorted((job for job in holders if any(held.node in names for held in job.allocations or ())), key=_size)
    nodes = tuple(replace(node, state="draining") if node.name in names else node for node in snapshot.nodes or ())
    state = State(replace(snapshot, nodes=nodes))
    for job in jobs:
        state.release(held_by(job))
    before = state.copy()
    for count, job in enumerate(jobs):
        if policy.serves_its_node(job):
            yield Hit(job, "not_needed", reason="it only serves its own node")
        elif count >= MAX_JUDGED:
            yield Hit(job, "unknown", reason=f"only the largest {MAX_JUDGED:,} jobs are judged")
        elif (room := room_for(job, state, policy)).start:
            state.place(room.start.holding)
            yield Hit(job, "yes", room.start.node_names)
        elif room.verdict == "no" and room_for(job, before, policy).start:
            yield Hit(job, "no", reason="alone it would have room, but the larger jobs take that")
        else:
            yield Hit(job, room.verdict, reason=room.reason or "no room on the other nodes")


def _size(job: Job) -> tuple[int, int, int]:
    """The larger sorts first."""
    held = [(key, amount or 0) for share in job.allocations or () for key, amount in share.resources.items()]
    return (
        -sum(amount for key, amount in held if is_accelerator(key)),
        -sum(amount for key, amount in held if key == "cpu"),
        -sum(amount for key, amount in held if key == "memory"),
    )
