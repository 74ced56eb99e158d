"""Invents one cluster's snapshot at one moment."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from clustertop.model import Job, Limit, Node, Notice, Queue, Snapshot, Viewer, totals_of
from clustertop.model.keys import class_ledger
from clustertop.model.queue import Access
from clustertop.model.queue_limits import limits_in_summary, quota_of
from clustertop.model.reservation import Reservation
from clustertop.model.units import CORE, GIB
from clustertop.sources.relays.demo import quotas
from clustertop.sources.relays.demo.records import job_of, node_of, time_of
from clustertop.sources.relays.demo.sites import COURSE, COURSE_TEAM, MAINTENANCE, TEAMS, USERS, Site
from clustertop.sources.relays.demo.timeline import (
    DAY,
    HOUR,
    SHIFTS_WITH_OWN_IDS,
    WEEK,
    Booking,
    amounts_of,
    machines_of,
    random_of,
)

LABEL = Notice("demo", "this cluster is invented")
_NO_ROOM = Notice("Resources", "no node has room for it")
_NOT_ITS_TURN = Notice("Priority", "jobs that came earlier go first")
_PBS_SERVER = {"scheduling": "True", "server_state": "Active"}


class Generator:
    def __init__(self, site: Site, name: str, nodes: int, small_jobs: int, at: datetime) -> None:
        self._site, self._at, self._now = site, at, int(at.timestamp())
        self._machines = machines_of(site, name, nodes, small_jobs)

    def snapshot(self) -> Snapshot:
        nodes: list[Node] = []
        jobs: list[Job] = []
        waiting: list[Job] = []
        for machine in self._machines:
            own = [(booking, job_of(machine, booking, self._now)) for booking in machine.bookings(self._now, self._now)]
            running = [(booking, job) for booking, job in own if job.state == "running"]
            nodes.append(node_of(machine, machine.condition_at(self._now), running, self._now))
            jobs += [job for _, job in running]
            waiting += [job for _, job in own if job.state == "pending"]
        jobs += [*_with_reasons(waiting, nodes, self._site), *self._held_jobs()]
        totals = totals_of(nodes)
        limits = self._limits(jobs, gpus=class_ledger(totals, "gpu").total or 0)
        jobs += self._limited_jobs(limits)
        queues = [self._queue_under(name, limits) for name in self._queue_names()]
        if not self._site.pods:
            limits += [limit for queue in queues for limit in limits_in_summary(queue)]
        return Snapshot(
            scheduler=self._site.scheduler,
            observed_at=self._at,
            viewer=Viewer(queue=TEAMS[0]) if self._site.pods else Viewer(user=USERS[0]),
            warnings=(LABEL,),
            limits_read="everybody",
            limits=tuple(limits),
            reservations=() if self._site.pods else tuple(self._reservations()),
            site_rules=quotas.slurm_rules() if self._site.limits == "accounts" else None,
            rules=_PBS_SERVER if self._site.scheduler == "openpbs" else {},
            totals=totals,
            nodes=tuple(nodes),
            jobs=tuple(jobs),
            queues=tuple(queues),
        )

    def _queue_names(self) -> Sequence[str]:
        return TEAMS if self._site.pods else [hardware.queue for hardware in self._site.hardware]

    def _queue_under(self, name: str, limits: Sequence[Limit]) -> Queue:
        quota, used = quota_of(limit for limit in limits if (limit.scope, limit.owner) == ("queue", name))
        longest = None if self._site.pods else 3 * DAY
        return Queue(
            name=name, state="open", all_nodes=self._site.pods, max_time_seconds=longest, quota=quota, quota_used=used
        )

    def _limits(self, jobs: Sequence[Job], gpus: int) -> list[Limit]:
        hardware = self._site.hardware[0]
        running = [job for job in jobs if job.state == "running"]
        if self._site.limits == "namespaces":
            return list(quotas.namespace_quotas(jobs, gpus))
        if self._site.limits == "users":
            return list(quotas.user_rules(running, hardware.queue, hardware.cards))
        return list(quotas.slurm_limits(running, gpus, hardware.cards))

    def _reservations(self) -> Iterator[Reservation]:
        if reserved := tuple(machine.name for machine in self._machines if machine.is_reserved):
            monday = self._now - (self._now + 3 * DAY) % WEEK
            yield Reservation(
                name=COURSE,
                starts_at=time_of(monday),
                ends_at=time_of(monday + 4 * WEEK),
                nodes=reserved,
                access=Access(accounts=(COURSE_TEAM,)),
            )
        serviced = tuple(machine.name for machine in self._machines if machine.name in MAINTENANCE.nodes)
        if serviced and MAINTENANCE in self._site.troubles:
            start = MAINTENANCE.next_start(self._now)
            yield Reservation(
                name=MAINTENANCE.reason,
                starts_at=time_of(start),
                ends_at=time_of(start + MAINTENANCE.seconds),
                nodes=serviced,
                access=Access(users=("root",)),
                flags=("MAINT",),
            )

    def _held_jobs(self) -> Iterator[Job]:
        reason = Notice("Dependency", "waits for another job")
        for number in range(1 + len(self._machines) // 15):
            job = self._passing_job(len(USERS) + number)
            yield replace(job, state="held", native_state="held", reason=reason, waits_for="dependency")

    def _limited_jobs(self, limits: Sequence[Limit]) -> Iterator[Job]:
        """The user who has the fewest GPUs left asks for a whole node, if that is more than they have left."""
        left = {
            limit.subject: (limit.bound or 0) - (limit.used or 0)
            for limit in limits
            if limit.subject and limit.resource == "gpu"
        }
        user = min(left, key=left.__getitem__, default=None)
        if user and left[user] < self._site.hardware[0].cards:
            person, reason = USERS.index(user), Notice(*self._site.limit_reason)
            account = TEAMS[person % len(TEAMS)]
            yield replace(self._passing_job(person), user=user, account=account, waits_for="limit", reason=reason)

    def _passing_job(self, number: int) -> Job:
        """A job that asks for a whole node, and is withdrawn within the hour. It leaves no trace in the past."""
        machine, hour = self._machines[0], self._now // HOUR
        serial = SHIFTS_WITH_OWN_IDS * machine.cluster_size * machine.ids_per_shift + number * 100 + hour % 100
        amounts = amounts_of(machine.hardware.key, machine.hardware.cards, 16 * CORE, 128 * GIB)
        draw, end = random_of(machine.seed, serial), (hour + 1) * HOUR
        booking = Booking(serial, draw, hour * HOUR, end, end, "cancelled", 4 * HOUR, amounts, range(0))
        return job_of(machine, booking, self._now)


def _with_reasons(waiting: Sequence[Job], nodes: Sequence[Node], site: Site) -> Iterator[Job]:
    """The timeline lets some jobs wait although there is room. Those are behind others, or wait for their data."""
    first_in_line: dict[tuple[str, ...], Job] = {}
    for job in sorted(waiting, key=attrgetter("submitted_at")):
        first_in_line.setdefault(job.queues, job)
    most_free: dict[str, int] = {}
    for node in nodes:
        for key, ledger in node.resources.items() if node.state == "ready" else ():
            most_free[key] = max(most_free.get(key, 0), ledger.free or 0)
    for job in waiting:
        has_room = all((amount or 0) <= most_free.get(key, 0) for key, amount in (job.requested or {}).items())
        if not has_room:
            yield replace(job, reason=_NO_ROOM, waits_for="room")
        elif site.pods or job is first_in_line[job.queues]:
            yield replace(job, reason=Notice(*site.data_reason), waits_for="other")
        else:
            yield replace(job, reason=_NOT_ITS_TURN, waits_for="turn")
