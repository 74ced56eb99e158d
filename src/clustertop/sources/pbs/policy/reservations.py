"""What OpenPBS's reservations give to a job in their own queue, and what they keep from all others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import accumulate

from msgspec import structs

from clustertop.model import Allocation, Amounts, Node, Reservation, Toleration
from clustertop.model.amounts import known_sum
from clustertop.model.keys import class_of, is_accelerator
from clustertop.model.part import Part
from clustertop.model.units import CORE, clock
from clustertop.policy import Candidate, Cause, Obstacle
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.pbs.policy.submission import Submission
from clustertop.sources.pbs.wire.values import RESERVATION_QUEUE, RESERVATION_RUNS

_SAVE = "save `pbs_rstat -f`"


def with_reservations(candidate: Candidate, submission: Submission) -> Candidate:
    reservations = submission.reservations
    if own := next((known for known in reservations if known.queue == candidate.queue_name), None):
        return replace(_inside(candidate, own, submission), reservation=own.name)
    if not reservations or RESERVATION_QUEUE.fullmatch(candidate.queue_name or ""):
        return candidate
    now = submission.site.snapshot.observed_at
    later = [
        known
        for known in reservations
        if known.starts_at
        and known.native_state != RESERVATION_RUNS
        and known.overlaps(now, candidate.time_limit_seconds)
        and not submission.site.leaves_to_plan(known)
    ]
    doubts = {
        name: doubt(Cause.RESERVATION, "reservation", f"when reservation {known.queue} begins; {_SAVE}")
        for known in reservations
        if known.starts_at is None and not _has_begun(known, submission)
        for name in known.nodes
    }

    kept: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
    for allocation in _kept_for(later, reservations, submission):
        kept[allocation.node].update(allocation.resources)
    # Where no part of the job gets past the reservation, the answer names it instead of what it takes.
    in_the_way = _refusals(later, now)
    barred = {
        node.name: in_the_way[node.name]
        for node in (submission.nodes if kept and not candidate.relaxed_parts else ())
        if node.name in kept and all(_runs_into(part, node, kept[node.name]) for part in candidate.parts)
    }
    obstacles = doubts | barred

    def on_node(part: Part, node: Node) -> Part | Obstacle:
        changed = candidate.on_node(part, node) if candidate.on_node else part
        return changed if isinstance(changed, Obstacle) else obstacles.get(node.name, changed)

    shares = [Allocation(name, amounts) for name, amounts in kept.items() if name not in barred]
    return replace(
        candidate, set_aside=(*candidate.set_aside, *shares), on_node=on_node if obstacles else candidate.on_node
    )


def _refusals(later: Sequence[Reservation], now: datetime) -> dict[str, Obstacle]:
    """By node, the refusal that names the first reservation to begin there."""
    refusals: dict[str, Obstacle] = {}
    for reservation in sorted(later, key=lambda known: known.starts_at or now):
        seconds = max(0, int(((reservation.starts_at or now) - now).total_seconds()))
        message = f"reservation {reservation.queue} begins in {clock(seconds)}, before the job would end"
        obstacle = refusal(Cause.RESERVATION, "reservation", message, lasting=False)
        for allocation in reservation.allocations:
            refusals.setdefault(allocation.node, obstacle)
    return refusals


def _runs_into(part: Part, node: Node, kept: Amounts) -> bool:
    """Whether the node has enough of some resource free for the part, but only by taking what is kept."""
    wanted: Counter[str] = Counter()
    for key, amount in ({"cpu": CORE} | part.least_on_node()).items():
        wanted[class_of(key) if is_accelerator(key) else key] += amount
    for kind, amount in wanted.items():
        keys = [key for key in node.resources if kind in (key, class_of(key))]
        free = known_sum(node.resources[key].free for key in keys)
        if amount and free is not None and free - sum(kept.get(key) or 0 for key in keys) < amount <= free:
            return True
    return False


def _has_begun(reservation: Reservation, submission: Submission) -> bool:
    """Its queue is started only while it runs, and then the nodes' figures include it."""
    queue = submission.site.queues.get(reservation.queue or "")
    return queue is not None and queue.state == "open"


def _kept_for(
    later: Sequence[Reservation], everything: Sequence[Reservation], submission: Submission
) -> Iterator[Allocation]:
    """Yields what must stay free now so that each later reservation finds its share, given what ends before it."""
    if not later:
        return
    # Each change is a time, and what is needed from then on, or with a minus sign is no longer needed.
    changes: defaultdict[tuple[str, str], list[tuple[datetime, int]]] = defaultdict(list)

    def note(when: datetime | None, allocations: Sequence[Allocation], sign: int) -> None:
        for allocation in allocations:
            for key, amount in allocation.resources.items():
                if when and amount and (sign > 0 or (allocation.node, key) in changes):
                    changes[allocation.node, key].append((when, sign * amount))

    for reservation in later:
        note(reservation.starts_at, reservation.allocations, 1)
    for reservation in (*later, *(known for known in everything if known.native_state == RESERVATION_RUNS)):
        note(reservation.ends_at, reservation.allocations, -1)
    reserved_queues = {known.queue for known in everything}
    for job in submission.site.snapshot.jobs or ():
        if (
            job.state == "running"
            and job.started_at
            and job.time_limit_seconds
            and reserved_queues.isdisjoint(job.queues)
        ):
            seconds = min(job.time_limit_seconds, 10**9)  # A longer time would overflow the date.
            note(job.started_at + timedelta(seconds=seconds), job.allocations or (), -1)
    for (node, key), steps in changes.items():
        if (most := max(accumulate(amount for _, amount in sorted(steps)))) > 0:
            yield Allocation(node, {key: most})


def _inside(candidate: Candidate, own: Reservation, submission: Submission) -> Candidate:
    """The job can have what the reservation holds and its jobs do not, and nothing else of those resources."""
    nodes, queue = {node.name: node for node in submission.nodes}, candidate.queue
    entered = (Toleration(key=own.queue), Toleration(key="resv-exclusive"))
    parts = tuple(structs.replace(part, tolerations=(*part.tolerations, *entered)) for part in candidate.parts)
    obstacles = list(candidate.obstacles)
    if not submission.request.queues and not submission.viewer.user:
        obstacles.append(doubt(Cause.ACCESS, "access", f"whether reservation {own.queue} is yours"))
    if own.starts_at is None or not submission.site.snapshot.has_all_jobs:
        obstacles.append(
            doubt(Cause.RESERVATION, "reservation", f"what reservation {own.queue} has left; {_SAVE}, and the jobs")
        )
    if own.starts_at is None:
        held = [
            Allocation(name, {key: ledger.allocated for key, ledger in nodes[name].resources.items()})
            for name in own.nodes
        ]
        return replace(candidate, parts=parts, obstacles=tuple(obstacles), given_back=tuple(held))
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for job in submission.site.snapshot.jobs or ():
        for allocation in job.allocations or () if queue and queue.name in job.queues else ():
            used[allocation.node].update({key: amount or 0 for key, amount in allocation.resources.items()})
    given_back, set_aside = [], []
    for share in own.allocations if own.native_state == RESERVATION_RUNS else ():
        node = nodes.get(share.node)
        if node is None or (used[node.name] and "job-exclusive" in (node.native_state or "")):
            continue
        amounts = {key: amount or 0 for key, amount in share.resources.items() if key in node.resources}
        given_back.append(
            Allocation(node.name, {key: max(0, held - used[node.name][key]) for key, held in amounts.items()})
        )
        set_aside.append(Allocation(node.name, {key: node.resources[key].free for key in amounts}))
    if not any(used.values()):  # Whatever else runs on its nodes is outside it.
        parts = tuple(structs.replace(part, exclusive=None) for part in parts)
    return replace(
        candidate, parts=parts, obstacles=tuple(obstacles), given_back=tuple(given_back), set_aside=tuple(set_aside)
    )
