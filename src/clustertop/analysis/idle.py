"""Allocated cards that do nothing, and cards that are busy without an allocation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, NamedTuple

from msgspec import structs

from clustertop.analysis.holdings import Share
from clustertop.analysis.locator import Locator
from clustertop.analysis.status import Measured
from clustertop.model import Device, Job, Node, Snapshot
from clustertop.model.job import HOLDING_STATES
from clustertop.model.keys import class_ledger, class_of, is_accelerator, is_held_whole
from clustertop.model.measurement import Measurement

BUSY_PERCENT = 10.0
"""An unallocated card counts as busy from here, which a monitoring tool or a desktop does not reach."""


@dataclass(frozen=True)
class Finding:
    kind: Literal["idle", "unallocated"]
    node: Node
    jobs: Sequence[Job]
    """The jobs that hold the cards. There are several if they share them, or if it is unknown which holds these."""
    cards: int
    measurements: Sequence[Measurement]
    """The cards' measurements. Where only counts are known there are more than `cards`, and that many are meant."""
    in_doubt: bool = False
    """It is unknown which of several jobs holds the idle cards, or whether the busy ones' job has only just ended."""


@dataclass
class IdleResult:
    findings: list[Finding] = field(default_factory=list)
    measured: int = 0
    too_recent: int = 0
    """Quiet cards whose job is younger than the window, or whose history does not cover all of it."""
    unjudged: int = 0
    """Measured cards of which it is unknown whether they are allocated."""
    unmeasured: int = 0
    """Cards and slices without a measurement, on nodes where some are allocated."""
    unplaced: int = 0
    """Measurements that belong to no listed node."""


class _Card(NamedTuple):
    measurement: Measurement
    holders: tuple[str, ...] | None
    """The ids of the jobs that hold the card, or `None` if it is unknown whether any does."""


def survey(snapshot: Snapshot, measured: Measured, below: float) -> IdleResult:
    """Finds the idle and the unallocated busy cards. Without measured cards, it uses the snapshot's own readings."""
    shares, nodes = _accelerator_shares(snapshot), {node.name: node for node in snapshot.nodes or ()}
    result, cards = IdleResult(), defaultdict[str, list[_Card]](list)
    if measured.cards is None:
        for node in nodes.values():
            cards[node.name] = [
                _own_card(node, device) for device in node.devices or () if device.utilization is not None
            ]
    else:
        for name, measurements in _by_node(snapshot, measured.cards).items():
            if name not in nodes:
                result.unplaced += len(measurements)
                continue
            for measurement in _one_for_each_card(measurements):
                holders = _named_holders(measurement, shares.get(name, ()))
                device = None if holders else _device_of(measurement, nodes[name], measured.indexes_match)
                cards[name].append(_Card(measurement, _holders_of(device) if device else holders or None))
    checker = _CardChecker(snapshot, measured, shares, below, result)
    for name, found in cards.items():
        result.measured += len(found)
        checker.node(nodes[name], found, shares.get(name, ()))
    for name in shares.keys() & nodes.keys():
        held_whole = [ledger for key, ledger in nodes[name].resources.items() if is_held_whole(key)]
        result.unmeasured += max(0, sum(ledger.total or 0 for ledger in held_whole) - len(cards.get(name, ())))
    result.findings.sort(
        key=lambda finding: (finding.kind != "idle", -finding.cards, max(card.peak for card in finding.measurements))
    )
    return result


def _by_node(snapshot: Snapshot, measurements: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    locator, by_node = Locator(snapshot), defaultdict[str, list[Measurement]](list)
    for measurement in measurements:
        by_node[locator.node_of(measurement)].append(measurement)
    return by_node


def _one_for_each_card(measurements: Sequence[Measurement]) -> list[Measurement]:
    """A card without a lasting id is measured twice if two scrapes name its host differently."""
    by_card: defaultdict[object, list[Measurement]] = defaultdict(list)
    for position, card in enumerate(measurements):
        place = card.resource_class, card.uuid, card.index, card.slice_id
        by_card[position if card.index is None else place].append(card)
    return [
        structs.replace(
            max(copies, key=lambda card: (card.now is not None, card.seconds or 0)),
            peak=max(card.peak for card in copies),
        )
        for copies in by_card.values()
    ]


class _CardChecker:
    def __init__(
        self,
        snapshot: Snapshot,
        measured: Measured,
        shares: Mapping[str, Sequence[Share]],
        below: float,
        result: IdleResult,
    ) -> None:
        self._seconds, self._below, self._result = measured.seconds, below, result
        self._window_start = snapshot.observed_at - timedelta(seconds=measured.seconds)
        self._placed_ids = {job.id for job in snapshot.jobs or () if job.state in HOLDING_STATES}
        named = {job_id for card in measured.cards or () for job_id in card.job_ids}
        holder_ids = {share.job.id for on_node in shares.values() for share in on_node}
        # An exporter's sample is some seconds old. Only its labels can show that a job held the card back then.
        self._may_miss_ended_jobs = measured.cards is not None and named.isdisjoint(holder_ids)

    def node(self, node: Node, cards: Sequence[_Card], shares: Sequence[Share]) -> None:
        by_holders: defaultdict[tuple[str, ...] | None, list[Measurement]] = defaultdict(list)
        for measurement, holders in cards:
            by_holders[holders].append(measurement)
        unknown = by_holders.pop(None, [])
        for holders, found in by_holders.items():
            if holders:
                jobs = [share.job for share in shares if share.job.id in holders]
                quiet = self._idle(found, jobs)
                self._add(Finding("idle", node, jobs, len(quiet), quiet))
            else:
                self._add_busy(node, found, allocated=0)
        for kind in dict.fromkeys(map(_class_of_card, unknown)):
            uncertain = [card for card in unknown if _class_of_card(card) == kind]
            placed = [holders for card, holders in cards if holders is not None and _class_of_card(card) == kind]
            self._by_counting(node, kind, uncertain, placed, shares)

    def _by_counting(
        self, node: Node, kind: str, found: list[Measurement], placed: list[tuple[str, ...]], shares: Sequence[Share]
    ) -> None:
        """With 3 of 4 cards allocated and 3 quiet, at least 2 allocated ones are quiet, whichever they are."""
        ledger = class_ledger(node.resources, kind)
        has_shares = any(class_of(key).endswith("-shared") for key in node.resources)
        if not ledger.total or ledger.allocated is None or has_shares:
            self._result.unjudged += len(found)
            return
        allocated = ledger.allocated - sum(map(bool, placed))
        # A card that the scheduler has lost or does not manage is measured too, and is held by nobody.
        spare = max(ledger.total - len(placed), len(found)) - allocated
        named = {job_id for holders in placed for job_id in holders}
        holding = [share.job for share in shares if kind in map(class_of, share.resources)]
        jobs = [job for job in holding if job.id not in named] or holding
        quiet = self._idle(found, jobs) if allocated > 0 else []
        cards = min(allocated, len(quiet) - spare)
        self._add(Finding("idle", node, jobs, cards, quiet, in_doubt=len(jobs) > 1 and cards < allocated))
        self._add_busy(node, found, max(0, allocated))

    def _idle(self, found: Sequence[Measurement], jobs: Sequence[Job]) -> list[Measurement]:
        quiet = [card for card in found if card.peak < self._below]
        young = any(job.started_at and job.started_at > self._window_start for job in jobs)
        idle = [card for card in quiet if card.seconds is None or (card.seconds >= self._seconds and not young)]
        self._result.too_recent += len(quiet) - len(idle)
        return idle

    def _add_busy(self, node: Node, found: Sequence[Measurement], allocated: int) -> None:
        """Lists the busy cards beyond those that are `allocated`, but none whose sample may show a job that ended."""
        busy = [card for card in found if card.now is not None and card.now >= BUSY_PERCENT]
        unexplained = [card for card in busy if self._placed_ids.issuperset(card.recent_job_ids)]
        self._result.unjudged += len(busy) - len(unexplained)
        cards = len(unexplained) - allocated
        self._add(Finding("unallocated", node, [], cards, unexplained, in_doubt=self._may_miss_ended_jobs))

    def _add(self, finding: Finding) -> None:
        if finding.cards > 0:
            self._result.findings.append(finding)


def _class_of_card(card: Measurement) -> str:
    return card.resource_class if card.slice_id is None else "gpu-mig"


def _accelerator_shares(snapshot: Snapshot) -> dict[str, list[Share]]:
    shares: defaultdict[str, list[Share]] = defaultdict(list)
    keys = {key for key in snapshot.totals if is_accelerator(key) or class_of(key) == "other"} - {
        key for node in snapshot.nodes or () for key, info in node.resource_info.items() if info.incidental
    }
    for job in snapshot.jobs or ():
        for allocation in job.allocations or ():
            if not keys.isdisjoint(allocation.resources):
                shares[allocation.node].append(Share(job, allocation.resources))
    return shares


def _own_card(node: Node, device: Device) -> _Card:
    busy = float(device.utilization or 0)
    measurement = Measurement(
        resource_class=class_of(device.key).partition("-")[0],
        hosts=(node.name,),
        index=device.index,
        now=busy,
        peak=busy,
        memory_used=device.memory_used,
    )
    return _Card(measurement, _holders_of(device))


def _holders_of(device: Device) -> tuple[str, ...] | None:
    if device.state == "allocated":
        return device.job_ids or ("",)  # held, by a job that we cannot see
    return None if device.state == "unknown" else ()


def _named_holders(measurement: Measurement, shares: Sequence[Share]) -> tuple[str, ...]:
    """A job that the exporter names counts only if it holds a card here: the label may be the exporter's own pod."""
    return tuple(share.job.id for share in shares if share.job.id in measurement.job_ids)


def _device_of(measurement: Measurement, node: Node, indexes_match: bool) -> Device | None:
    """The node's own record of a whole card, found by its UUID or else by its index."""
    if measurement.slice_id is not None:
        return None
    devices = [device for device in node.devices or () if class_of(device.key).startswith(measurement.resource_class)]
    found = [device for device in devices if device.uuid and device.uuid == measurement.uuid]
    if not found and indexes_match and measurement.index is not None:
        comparable = (device for device in devices if not (device.uuid and measurement.uuid))
        found = [device for device in comparable if device.index == measurement.index]
    # Each maker numbers its own cards, so on a mixed machine an index can fit two.
    return found[0] if len(found) == 1 and class_of(found[0].key) != "gpu-mig" else None
