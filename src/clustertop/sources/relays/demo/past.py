"""An invented cluster's past. It is imported only when somebody asks about the past."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from clustertop.model import Node
from clustertop.model.period import Period
from clustertop.model.run import Run
from clustertop.model.units import CORE, GIB
from clustertop.sources.own_past import Claim, OwnPast
from clustertop.sources.relays.demo.records import names_of, node_of, time_of
from clustertop.sources.relays.demo.sites import Site
from clustertop.sources.relays.demo.timeline import DAY, HOUR, WEEK, Booking, Machine, machines_of

_REACH = 62 * DAY
"""A month, and the one before it for a report to compare it with."""
_LARGEST_WITH_FULL_REACH = 60
"""A cluster of more nodes has a shorter past, so that it has no more jobs."""
_EXIT_CODES = {"completed": 0, "failed": 1, "out_of_memory": 137, "cancelled": 143, "timeout": 143}


def gap_before(site: Site, present: datetime) -> Period | None:
    """When nobody could read the cluster: for nine hours of the latest Tuesday that is at least two days ago."""
    latest = int(present.timestamp()) - 2 * DAY
    tuesday = latest - (latest + 2 * DAY) % WEEK
    return Period(time_of(tuesday + 6 * HOUR), time_of(tuesday + 15 * HOUR)) if site.has_gap else None


class InventedPast(OwnPast):
    origin = "invented reads"

    def __init__(self, site: Site, name: str, nodes: int, small_jobs: int, present: datetime, shown: datetime) -> None:
        """It ends at `shown`, which is earlier than `present` under `--at`."""
        self._machines, self._now = machines_of(site, name, nodes, small_jobs), int(shown.timestamp())
        reach = int(_REACH * min(1, _LARGEST_WITH_FULL_REACH / (nodes * (1 + small_jobs / 6))))
        gap = gap_before(site, present)
        self.known = Period(time_of(self._now - reach), shown).without([gap] if gap else [])
        self._booked: dict[Period, list[list[Booking]]] = {}

    def idle_nodes(self, period: Period) -> Iterator[tuple[Period, Node]]:
        for machine in self._machines:
            for start, end, condition in machine.conditions(*_edges(period)):
                yield Period(time_of(start), time_of(end)), node_of(machine, condition)

    def claims(self, period: Period) -> Iterator[Claim]:
        for machine, bookings in self._bookings(period):
            drains = [(start, end) for start, end, state in machine.conditions(*_edges(period)) if state.outage]
            for booking in bookings:
                yield Claim(booking.submitted, booking.start, "waiting", booking.amounts)
                yield Claim(booking.start, booking.end, "held", booking.amounts)
                for start, end in drains:
                    if start < booking.end and booking.start < end:
                        yield Claim(max(start, booking.start), min(end, booking.end), "draining", booking.amounts)

    def runs(self, period: Period) -> Iterator[Run]:
        return (self._run(machine, booking) for machine, bookings in self._bookings(period) for booking in bookings)

    def _bookings(self, period: Period) -> Iterator[tuple[Machine, Sequence[Booking]]]:
        if period not in self._booked:
            since, until = _edges(period)
            until = min(until, self._now)
            self._booked[period] = [list(machine.bookings(since - 1, until)) for machine in self._machines]
        return zip(self._machines, self._booked[period], strict=True)

    def _run(self, machine: Machine, booking: Booking) -> Run:
        """Kubernetes keeps no account of what a pod used, so only batch jobs have such figures."""
        names, amounts, pods = names_of(machine, booking), booking.amounts, machine.site.pods
        has_ended, has_started = booking.end <= self._now, booking.start <= self._now and booking.start < booking.end
        is_measured = has_ended and has_started and not pods
        has_gpu_figures = is_measured and bool(booking.cards) and machine.site.measures_gpus
        cpu, memory, gpu = _shares_used(booking, names.task)
        cores, seconds = (amounts["cpu"] or 0) / CORE, booking.end - booking.start
        return Run(
            id=names.id,
            name=names.name,
            user=names.user,
            account=names.account,
            group=names.group,
            queue=names.queue,
            qos=names.qos,
            labels=names.labels,
            submitted_at=time_of(booking.submitted),
            started_at=time_of(booking.start) if has_started else None,
            ended_at=time_of(booking.end) if has_ended else None,
            outcome=booking.ending if has_ended else "running" if has_started else "waiting",
            exit_code=_EXIT_CODES.get(booking.ending) if has_ended and has_started else None,
            time_limit_seconds=None if pods else booking.time_limit,
            requested=amounts,
            held=amounts if has_started else {},
            node_count=1,
            cpu_seconds=round(cpu * cores * seconds) if is_measured else None,
            peak_memory_bytes=int(memory * (amounts["memory"] or 0)) if is_measured else None,
            gpu_use=gpu if has_gpu_figures else None,
            peak_gpu_memory_bytes=int(gpu * machine.hardware.card_gib * GIB) if has_gpu_figures else None,
        )


def _shares_used(booking: Booking, task: str) -> tuple[float, float, float]:
    """How much a job used of its CPUs, its memory and its GPUs. Notebooks and evaluations hold far too much."""
    luck = (booking.draw >> 44) % 100 / 100
    cpu, memory, gpu = 0.65 + 0.3 * luck, 0.62 + 0.3 * luck, round(0.6 + 0.4 * luck, 2)
    if task in ("notebook", "eval"):
        cpu, memory, gpu = 0.01 + 0.08 * luck, 0.002 + 0.05 * luck, 0.0 if task == "notebook" else gpu
    return cpu, 1.0 if booking.ending == "out_of_memory" else memory, gpu


def _edges(period: Period) -> tuple[int, int]:
    """Whole seconds that take in all of the period."""
    return int(period.start.timestamp()), int(period.end.timestamp()) + 1
