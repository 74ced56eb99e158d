"""Who holds and who waits for what. The rows of a cluster add up to its totals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from clustertop.analysis.holdings import holding
from clustertop.model import HOLDING_STATES, Amounts, Job, Node, Snapshot, known_sum
from clustertop.model.keys import WHOLE_DEVICES, class_of, demand_key, is_accelerator, is_held_whole

Grouping = Callable[[Job], str | None]
"""Gives the name under which a job is counted."""

OWNER = "owner"
GROUPINGS: dict[str, Grouping] = {
    "user": attrgetter("user"),
    "account": attrgetter("account"),
    "queue": lambda job: ",".join(job.queues) or None,
    "group": attrgetter("group"),
    "model": lambda job: None,
}
LABEL_PREFIX = "label:"
_UNKNOWN: Amounts = {"cpu": None, "memory": None}


def owners_of(job: Job) -> Sequence[str]:
    """A job belongs to its user. Where jobs have no user, as on Kubernetes, it belongs to its queues."""
    return (job.user,) if job.user else job.queues


def owner_of(job: Job) -> str | None:
    return ",".join(owners_of(job)) or None


def label_in(by: str) -> str | None:
    return by.removeprefix(LABEL_PREFIX) if by.startswith(LABEL_PREFIX) else None


def grouping_in(snapshot: Snapshot, by: str) -> Grouping:
    """What `by` means in this cluster. Owners are users, or queues if no job has a user."""
    if label := label_in(by):
        return lambda job: job.labels.get(label) or None
    if by == OWNER:
        by = "user" if any(job.user for job in snapshot.jobs or ()) else "queue"
    return GROUPINGS[by]


def is_card(key: str | None) -> bool:
    """Whether it is counted in whole cards, rather than in slices or shares of one."""
    return key is not None and class_of(key) in WHOLE_DEVICES


class Tally(Struct):
    """Devices of one kind, with the CPU and memory of the jobs that use them."""

    jobs: int = 0
    devices: int | None = 0
    cpu: int | None = 0
    memory: int | None = 0

    def add(self, devices: int | None, cpu: int | None, memory: int | None, times: int = 1) -> None:
        self.devices = None if devices is None or self.devices is None else self.devices + devices * times
        self.cpu = None if cpu is None or self.cpu is None else self.cpu + cpu * times
        self.memory = None if memory is None or self.memory is None else self.memory + memory * times


Tallies = dict[tuple[str | None, str | None], Tally]
"""A tally for each pair of name and accelerator key. For jobs without accelerators the key is `None`."""


def held(snapshot: Snapshot, jobs: Iterable[Job], name_of: Grouping) -> Tallies:
    """Adds up what jobs hold.

    Like the totals, it leaves out what is on no listed node. A shared device counts once, for its first job.
    """
    nodes = {node.name: node for node in snapshot.nodes or ()}
    borrowed = _borrowed(nodes.values())
    tallies: defaultdict[tuple[str | None, str | None], Tally] = defaultdict(Tally)
    for job in jobs:
        if job.allocations is None and job.state in HOLDING_STATES:
            _count(tallies[name_of(job), None], job.count, 0, _UNKNOWN)
        counted_in: set[str | None] = set()
        for allocation in job.allocations or ():
            node, resources = nodes.get(allocation.node), allocation.resources
            if node is None and snapshot.has_all_nodes:
                continue
            keys = _accelerators(tuple(resources))
            if keys and node:
                keys = tuple([key for key in keys if key in node.resources])
            name = name_of(job)
            if not keys:
                _count(tallies[name, None], 0 if None in counted_in else job.count, 0, resources)
            for number, key in enumerate(keys):
                devices = resources[key]
                if borrowed and devices is not None:
                    devices -= borrowed.get((job.id, allocation.node, key), 0)
                _count(tallies[name, key], 0 if key in counted_in else job.count, devices, {} if number else resources)
            counted_in.update(keys or (None,))
    return tallies


def waiting(jobs: Iterable[Job], name_of: Grouping) -> Tallies:
    return _asked((job for job in jobs if job.is_demand), name_of)


def waiting_on_limits(jobs: Iterable[Job], name_of: Grouping) -> Tallies:
    return _asked((job for job in jobs if job.waits_on_limits), name_of)


def _asked(jobs: Iterable[Job], name_of: Grouping) -> Tallies:
    tallies: defaultdict[tuple[str | None, str | None], Tally] = defaultdict(Tally)
    for job in jobs:
        requested = _UNKNOWN if job.requested is None else job.requested
        keys = _accelerators(tuple(requested))
        if not keys:
            _count(tallies[name_of(job), None], job.count, None if job.requested is None else 0, requested, job.count)
        for number, key in enumerate(keys):
            tally = tallies[name_of(job), demand_key(key)]
            _count(tally, job.count, requested[key], {} if number else requested, job.count)
    return tallies


def counted_under(snapshot: Snapshot, jobs: Sequence[Job], figure: str) -> Iterator[tuple[str | None, str | None]]:
    """The id of each job that a figure counts, with each accelerator it counts for.

    It asks the very functions that make those figures, so a figure and the jobs behind it cannot disagree.
    """
    by_id = attrgetter("id")
    if figure in ("waiting", "limited"):
        return iter((waiting if figure == "waiting" else waiting_on_limits)(jobs, by_id))
    if figure == "placed":  # A queue counts what its jobs hold also on nodes that are not listed.
        return iter(held(replace(snapshot, nodes=None), (job for job in jobs if job.allocations), by_id))
    return (pair for pair in held(snapshot, jobs, by_id) if figure == "allocated" or is_card(pair[1]))


def unexplained(snapshot: Snapshot, tallies: Tallies) -> dict[str | None, Tally]:
    """What the totals have allocated beyond `tallies`. It is negative where jobs claim more than their nodes admit."""

    def rest(key: str, parts: Iterable[int | None]) -> int | None:
        total = snapshot.totals.get(key)
        if total is None or not total.scheduled:
            return 0
        explained = known_sum(parts)
        return None if total.allocated is None or explained is None else total.allocated - explained

    found: dict[str | None, Tally] = {
        key: Tally(devices=rest(key, (tally.devices for (_, own), tally in tallies.items() if own == key)))
        for key in snapshot.totals
        if is_accelerator(key)
    }
    found[None] = Tally(
        cpu=rest("cpu", (tally.cpu for tally in tallies.values())),
        memory=rest("memory", (tally.memory for tally in tallies.values())),
    )
    return {key: tally for key, tally in found.items() if tally != Tally()}


def cards_held_as_shares(snapshot: Snapshot, key: str) -> int:
    """How many whole cards of this model are allocated only because listed jobs hold shares of them."""
    cards = [
        device
        for node in snapshot.nodes or ()
        for device in node.devices or ()
        if device.key == key and device.state == "allocated" and device.job_ids
    ]
    on_cards = {job_id for card in cards for job_id in card.job_ids or ()}
    sharing = {job.id for job in snapshot.jobs or () if job.id in on_cards and key not in (holding(job) or (key,))}
    return sum(sharing.issuperset(card.job_ids or ()) for card in cards)


def _count(tally: Tally, jobs: int, devices: int | None, amounts: Amounts, times: int = 1) -> None:
    tally.jobs += jobs
    tally.add(devices, amounts.get("cpu", 0), amounts.get("memory", 0), times)


@lru_cache(maxsize=1024)
def _accelerators(keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(is_accelerator, keys))


def _borrowed(nodes: Iterable[Node]) -> Mapping[tuple[str, str, str], int]:
    """How many devices each (job, node, key) shares with a job before it."""
    borrowed: defaultdict[tuple[str, str, str], int] = defaultdict(int)
    for node in nodes:
        for device in node.devices or ():
            if device.job_ids and len(device.job_ids) > 1 and is_held_whole(device.key):
                for job_id in device.job_ids[1:]:
                    borrowed[job_id, node.name, device.key] += 1
    return borrowed
