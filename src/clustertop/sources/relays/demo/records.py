"""Makes the model's nodes and jobs of what the timeline says."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from clustertop.model import (
    Allocation,
    Chunk,
    Device,
    DeviceState,
    Job,
    Ledger,
    Node,
    NodeState,
    Notice,
    ResourceInfo,
    Restriction,
    add_amounts,
)
from clustertop.model.keys import class_of, is_held_whole
from clustertop.model.units import CORE, GIB
from clustertop.sources.relays.demo.sites import COURSE, COURSE_TEAM, PROJECTS, QOS, TASKS, TEAMS, USERS
from clustertop.sources.relays.demo.timeline import SHIFT, SYSTEM_GIB, Booking, Condition, Machine, random_of

_LABELS = [{"project": project} for project in PROJECTS]


class Names(NamedTuple):
    """What a job is called, and whose it is."""

    id: str
    name: str
    task: str
    queue: str
    user: str | None = None
    account: str | None = None
    group: str | None = None
    group_kind: str | None = None
    qos: str | None = None
    labels: dict[str, str] = {}


def time_of(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def names_of(machine: Machine, booking: Booking) -> Names:
    draw, site = booking.draw, machine.site
    person = TEAMS.index(COURSE_TEAM) if machine.is_reserved else (draw >> 12) % len(USERS)
    team, task = TEAMS[person % len(TEAMS)], TASKS[(draw >> 16) % len(TASKS)]
    if not site.pods:
        qos = QOS if site.limits == "accounts" else None
        return Names(str(100_000 + booking.serial), task, task, machine.hardware.queue, USERS[person], team, qos=qos)
    if booking.gang_member is None:
        name, group = f"{task}-{booking.serial:x}", task
        kind = "Deployment" if task in ("serve", "notebook") else "Job"
    else:
        group, kind, task = f"llm-{booking.submitted // SHIFT % 1000}", "PyTorchJob", "gang"
        name = f"{group}-worker-{booking.gang_member}"
    labels = _LABELS[(draw >> 20) % len(_LABELS)]
    return Names(f"{team}/{name}", name, task, team, group=f"{team}/{group}", group_kind=kind, labels=labels)


def job_of(machine: Machine, booking: Booking, now: int) -> Job:
    names, pods, runs = names_of(machine, booking), machine.site.pods, booking.start <= now
    return Job(
        id=names.id,
        name=names.name,
        user=names.user,
        account=names.account,
        qos=names.qos,
        group=names.group,
        group_kind=names.group_kind,
        labels=names.labels,
        queues=(names.queue,),
        state="running" if runs else "pending",
        native_state=("Running" if pods else "running") if runs else "pending",
        requested=booking.amounts,
        limits=booking.amounts if pods else None,
        chunks=(Chunk(1, booking.amounts),),
        allocations=(Allocation(machine.name, booking.amounts),) if runs else (),
        submitted_at=time_of(booking.submitted),
        started_at=time_of(booking.start) if runs else None,
        time_limit_seconds=None if pods else booking.time_limit,
    )


def is_idle(machine: Machine, booking: Booking) -> bool:
    """Whether a job leaves its cards unused, as a forgotten notebook does, or a gang that lacks a worker."""
    return names_of(machine, booking).task in ("notebook", "gang")


def node_of(machine: Machine, condition: Condition, running: Sequence[tuple[Booking, Job]] = (), now: int = 0) -> Node:
    hardware, pods, number, outage = machine.hardware, machine.site.pods, machine.number, condition.outage
    is_reserved, kind = machine.is_reserved and not outage, "taint" if pods else "reservation"
    state: NodeState
    if outage:
        state, reason = outage.state, Notice(outage.state, outage.reason)
    elif is_reserved:
        state, reason = "restricted", Notice(kind, "reserved for a course")
    else:
        state, reason = "ready", None
    held: dict[str, int | None] = {}
    for booking, _ in running:
        add_amounts(held, booking.amounts)
    sizes = {
        "cpu": (hardware.cores * CORE, (hardware.cores - 1) * CORE),
        "memory": (hardware.memory_gib * GIB, (hardware.memory_gib - SYSTEM_GIB) * GIB),
    } | ({hardware.key: (hardware.cards, condition.cards)} if hardware.key else {})
    busy = 45 + random_of(machine.seed, number, now // 5) % 50
    resources = {
        key: Ledger.of(
            total=total,
            allocatable=allocatable,
            allocated=held.get(key, 0),
            usable=not outage,
            restricted=is_reserved,
            used=(held.get(key) or 0) * busy // 100 if key != hardware.key and state != "down" else None,
        )
        for key, (total, allocatable) in sizes.items()
    }
    has_devices = hardware.key and is_held_whole(hardware.key)
    # A namespace's quota counts cards only by the name under which pods ask for them.
    native_name = "nvidia.com/gpu" if pods and hardware.key and class_of(hardware.key) == "gpu" else None
    info = ResourceInfo(device_memory=hardware.card_gib * GIB, native_name=native_name)
    return Node(
        name=machine.name,
        address=f"2001:db8::{number + 1:x}" if machine.cluster_size > 254 else f"192.0.2.{number + 1}",
        roles=("worker",) if pods else (),
        state=state,
        native_state=state,
        reason=reason,
        since=time_of(outage.start) if outage else None,
        labels={"rack": f"r{number // 8 + 1}"},
        queues=() if pods else (hardware.queue,),
        restrictions=(Restriction(kind=kind, key=COURSE),) if is_reserved else (),
        resources=resources,
        resource_info={hardware.key: info} if hardware.key else {},
        devices=tuple(_devices(machine, 0 if outage else condition.cards, running, now)) if has_devices else None,
    )


def _devices(machine: Machine, offered: int, running: Sequence[tuple[Booking, Job]], now: int) -> Iterator[Device]:
    hardware = machine.hardware
    holders = {
        index: (job.id, is_idle(machine, booking))
        for booking, job in running
        if booking.cards
        for index in booking.cards
    }
    for index in range(hardware.cards):
        job_id, idle = holders.get(index, (None, True))
        state: DeviceState = "allocated" if job_id else "free" if index < offered else "unavailable"
        busy = 0 if idle else 60 + random_of(machine.seed, machine.number, index, now // 5) % 41
        yield Device(
            key=hardware.key or "",
            state=state,
            index=index,
            job_ids=(job_id,) if job_id else (),
            memory=hardware.card_gib * GIB,
            memory_used=None if state == "unavailable" else hardware.card_gib * GIB * busy // 110,
            utilization=None if state == "unavailable" else busy,
        )
