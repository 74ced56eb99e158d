"""Jobs from qstat's rows. Alike jobs share their amounts, so each kind is worked out once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from clustertop.model import Accounting, Allocation, Amounts, Chunk, Job, Notice
from clustertop.model.amounts import add_amounts
from clustertop.model.dependency import JobDependency
from clustertop.model.job import JobState, Queueing, WaitsFor, waiting_state
from clustertop.model.keys import is_accelerator
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.convert.configuration import Configuration
from clustertop.sources.gridengine.values import joined, matches, ranges, rounded_up, seconds

ERROR = Notice("error", "it failed to start")
_PRIORITY_SCALE = 100_000
"""qstat prints a priority with five decimals."""


class Shape(NamedTuple):
    """What follows from a job's requests, its slots and its project."""

    requested: Amounts
    chunks: tuple[Chunk, ...] | None
    labels: Mapping[str, str]
    time_limit_seconds: int | None
    queues: tuple[str, ...]
    accounting: Accounting | None


class Use(NamedTuple):
    """Alike parts of running jobs, for the sums of hosts, queue instances and quotas."""

    owner: str
    project: str | None
    asked: int
    instance: str
    slots: int
    is_master: bool


class JobConverter:
    def __init__(
        self, records: wire.Records, configuration: Configuration, keys: Mapping[str, Mapping[str, str]]
    ) -> None:
        """`keys` has each host's resource keys, by the consumable's name."""
        self._configuration, settings = configuration, configuration.settings
        self._records, self._settings, self._keys = records, settings, keys
        self._known = cache(self._known_amounts)
        self._queue_time = cache(self._time_limit_in)
        self._queues = list(dict.fromkeys(instance.queue for instance in records.instances or ()))
        self._consumed = [settings.consumed(asked.resources) for asked in records.asked]
        self._shape, self._allocation = cache(self._shape_of), cache(self._allocation_of)
        self._taken = cache(self._taken_by)
        self.guessed: set[str] = set()
        """The consumables that some job takes once, on a host that is not known for sure."""
        self._uses: list[tuple[str, str | None, int, str, int, bool]] = []

    def uses(self) -> dict[Use, int]:
        """How many there are of each, once `jobs` has been called."""
        return {Use._make(use): count for use, count in Counter(self._uses).items()}

    def jobs(self) -> tuple[Job, ...]:
        projects = self._records.projects or {}
        running: defaultdict[str, list[wire.JobRow]] = defaultdict(list)
        waiting = {}
        for row in self._records.jobs or ():
            job_id = f"{row.number}_{row.tasks}" if row.tasks else row.number
            if row.instance:
                running[job_id].append(row)
            elif "z" not in row.state:
                job = self._waiting(row, job_id, projects.get(row.number))
                waiting[job.id] = job
        started = [self._running(rows, job_id, projects.get(rows[0].number)) for job_id, rows in running.items()]
        return (*started, *(job for job_id, job in waiting.items() if job_id not in running))

    def _running(self, rows: Sequence[wire.JobRow], job_id: str, project: str | None) -> Job:
        row = rows[0]
        if len(rows) == 1:
            instance, slots = row.instance or "", row.slots
            self._uses.append((row.owner, project, row.asked, instance, slots, True))
            allocations, queues = self._allocation(row.asked, instance, slots, True)
        else:
            slots = sum(part.slots for part in rows)
            allocations, queues = self._spread(rows, job_id, project)
        shape = self._shape(row.asked, slots, project)
        return Job(
            id=job_id,
            name=row.name,
            user=row.owner,
            account=project,
            group=row.number if row.tasks else None,
            group_kind="array" if row.tasks else None,
            queues=queues,
            state=_started_state(row.state),
            native_state=row.state,
            priority=round(row.priority * _PRIORITY_SCALE),
            requested=shape.requested,
            allocations=allocations,
            labels=shape.labels,
            started_at=row.at,
            is_starting="t" in row.state,
            time_limit_seconds=shape.time_limit_seconds or self._queue_time(row.instance or ""),
            accounting=shape.accounting,
        )

    def _time_limit_in(self, instance: str) -> int | None:
        """A job that asked for no time gets its queue's."""
        queue, _, host = instance.partition("@")
        rules = self._configuration.of_instance(queue, host)
        return None if "unread_group" in rules else seconds(rules.get("h_rt"))

    def _spread(
        self, rows: Sequence[wire.JobRow], job_id: str, project: str | None
    ) -> tuple[tuple[Allocation, ...], tuple[str, ...]]:
        """What is consumed once for a job is on its master's host, which is one that has it."""
        consumables = self._settings.consumables
        once = {name for name in self._consumed[rows[0].asked] if consumables[name].consumable == "JOB"}
        if job_id not in self._records.masters:
            self.guessed |= once
        master = max(
            rows,
            key=lambda row: (
                row.instance == self._records.masters.get(job_id),
                len(once.intersection(self._keys.get((row.instance or "").partition("@")[2], ()))),
            ),
        )
        by_host: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
        queues: dict[str, None] = {}
        for row in rows:
            part = row.asked, row.instance or "", row.slots, row is master
            self._uses.append((row.owner, project, *part))
            (allocation,), (queue,) = self._allocation(*part)
            add_amounts(by_host[allocation.node], allocation.resources)
            queues[queue] = None
        return tuple(Allocation(host, amounts) for host, amounts in by_host.items()), tuple(queues)

    def _waiting(self, row: wire.JobRow, job_id: str, project: str | None) -> Job:
        shape, count = self._shape(row.asked, row.slots, project), 1
        if row.tasks and not row.tasks.isdecimal():
            job_id, count = f"{row.number}_[{row.tasks.removesuffix(':1')}]", sum(map(len, ranges(row.tasks)))
        cause: WaitsFor | None = self._records.waits.get(row.number)
        if "E" in row.state:
            cause = "gate"
        elif "h" in row.state:
            cause = "dependency" if self._records.asked[row.asked].predecessors else "hold"
        return Job(
            id=job_id,
            name=row.name,
            user=row.owner,
            account=project,
            group=row.number if row.tasks else None,
            group_kind="array" if row.tasks else None,
            queues=shape.queues,
            state=waiting_state(cause) if cause else "pending",
            native_state=row.state,
            reason=ERROR if cause == "gate" else None,
            priority=round(row.priority * _PRIORITY_SCALE),
            count=count,
            requested=shape.requested,
            chunks=shape.chunks,
            allocations=(),
            labels=shape.labels,
            submitted_at=row.at,
            time_limit_seconds=shape.time_limit_seconds,
            waits_for=cause,
            queueing=_queueing(self._records.asked[row.asked].predecessors),
            accounting=shape.accounting,
        )

    def _taken_by(self, asked: int, slots: int, is_master: bool) -> dict[str, float]:
        return self._settings.taken(self._consumed[asked], slots, is_master=is_master)

    def held_by(self, uses: Iterable[tuple[Use, int]]) -> dict[str, int]:
        """Only the sum is rounded, since jobs with fractions of a GPU share one."""
        sums: defaultdict[str, float] = defaultdict(float)
        for use, count in uses:
            for name, amount in self._taken(use.asked, use.slots, use.is_master).items():
                sums[name] += amount * count
        return {name: rounded_up(amount) for name, amount in sums.items()}

    def _known_amounts(self, asked: int, slots: int, is_master: bool) -> Amounts:
        most = 2 if self._records.asked[asked].pe else slots
        held = self._settings.held(self._consumed[asked], slots, is_master=is_master)
        return {name: None if self._settings.is_guess(name, most) else amount for name, amount in held.items()}

    def _allocation_of(
        self, asked: int, instance: str, slots: int, is_master: bool
    ) -> tuple[tuple[Allocation, ...], tuple[str, ...]]:
        queue, _, host = instance.partition("@")
        keys = self._keys.get(host, {"slots": "cpu"})
        held = self._known(asked, slots, is_master)
        amounts = {keys[name]: amount for name, amount in held.items() if name in keys}
        return (Allocation(host, amounts),), (queue,)

    def _amounts(self, asked: int, slots: int, *, is_master: bool = True, on_hosts: bool = True) -> Amounts:
        amounts: dict[str, int | None] = {}
        for name, amount in self._known(asked, slots, is_master).items():
            if bool((kind := self._settings.consumables[name]).on_hosts) == on_hosts:
                add_amounts(amounts, {kind.key: amount})
        return amounts

    def _shape_of(self, index: int, slots: int, project: str | None) -> Shape:
        asked = self._records.asked[index]
        labels = {
            "hard_resources": joined(asked.resources.items()),
            "hard_queues": ",".join(asked.queues),
            "pe": f"{asked.pe} {asked.pe_range}" if asked.pe else "",
            "predecessors": ",".join(asked.predecessors),
            "master_queue": "true" if asked.has_master_queue else "",
        }
        patterns = [pattern.partition("@")[0] or "*" for pattern in asked.queues] or ["*"]
        licences = self._amounts(index, slots, on_hosts=False)
        return Shape(
            requested=self._amounts(index, slots),
            chunks=self._chunks(index, slots) if slots else None,
            labels={name: value for name, value in labels.items() if value},
            time_limit_seconds=seconds(asked.resources.get("h_rt") or asked.resources.get("s_rt")),
            queues=tuple(name for name in self._queues if any(matches(pattern, name) for pattern in patterns)),
            accounting=Accounting(project=project, licences=licences) if project or licences else None,
        )

    def _chunks(self, index: int, slots: int) -> tuple[Chunk, ...]:
        per_host = self._settings.slots_per_host(self._records.asked[index].pe, slots)
        size = min(per_host or 1, slots)
        keys = {name: self._settings.consumables[name].key for name in self._consumed[index]}
        names = {key: name for name, key in keys.items() if is_accelerator(key)}
        master, other = (self._amounts(index, size, is_master=is_master) for is_master in (True, False))
        counts = [(slots // size, master)] if master == other else [(1, master), (slots // size - 1, other)]
        return tuple(Chunk(count, amounts, names, may_share=not per_host) for count, amounts in counts if count)


@cache
def _started_state(letters: str) -> JobState:
    return "running" if set(letters).isdisjoint("sSTN") else "suspended"


def _queueing(predecessors: Sequence[str]) -> Queueing | None:
    depends_on = tuple(JobDependency(job_id=number, on="end") for number in predecessors)
    return Queueing(depends_on=depends_on) if depends_on else None
