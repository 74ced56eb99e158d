"""Converts the records of plain machines to a Snapshot. Each process that computes on a card is a job."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from clustertop.model import (
    Allocation,
    Device,
    Gap,
    Job,
    Ledger,
    Node,
    Notice,
    ResourceInfo,
    Snapshot,
    Viewer,
    totals_of,
)
from clustertop.sources.local import wire
from clustertop.sources.local.convert.cards import (
    DeviceUse,
    device_uses,
    has_windows_desktop,
    job_id,
    unplaced_processes,
)
from clustertop.sources.local.makers import MAKERS
from clustertop.text import counted, some_of


def convert(records: wire.Records) -> Snapshot:
    jobs: list[Job] = []
    nodes, warnings = [], list(records.notices)
    for host in records.hosts:
        prefix = f"{host.name}/" if len(records.hosts) > 1 else ""
        uses = [use for gpu in host.gpus or () for use in device_uses(host, gpu, prefix)]
        nodes.append(_down_node(host) if host.error else _node(host, [use.device for use in uses]))
        jobs += _jobs(host, uses, prefix)
        warnings += _warnings(records, host)
    return Snapshot(
        scheduler="local",
        observed_at=records.observed_at,
        viewer=Viewer(user=records.user, groups=tuple(records.groups or ()) or None) if records.user else None,
        warnings=tuple(warnings),
        totals=totals_of(nodes),
        nodes=tuple(nodes),
        jobs=tuple(jobs),
        # A plain machine has no scheduler, so it is known to have neither queues nor limits.
        queues=(),
        limits=(),
        limits_read="everybody",
    )


def _down_node(host: wire.Host) -> Node:
    reason = Notice(host.error_code or "unreachable", host.error or "")
    return Node(name=host.name, state="down", reason=reason, check_command=host.login)


def _node(host: wire.Host, devices: Sequence[Device]) -> Node:
    by_key: defaultdict[str, list[Device]] = defaultdict(list)
    for device in devices:
        by_key[device.key].append(device)
    gauges = {"cpu": host.cpu, "memory": host.memory, "storage": host.storage}
    resources = {key: _gauge_ledger(gauge) for key, gauge in gauges.items() if gauge}
    resources |= {key: _device_ledger(cards) for key, cards in by_key.items()}
    for failure in host.all_failures:
        resources[MAKERS[failure.maker].resource_class] = _gauge_ledger(wire.Gauge())
    memory_sizes = {key: {card.memory for card in cards} - {None} for key, cards in by_key.items()}
    return Node(
        name=host.name,
        state="ready",
        labels={"nvidia-driver": host.driver_version} if host.driver_version else {},
        resources=resources,
        resource_info={
            key: ResourceInfo(device_memory=sizes.pop() if len(sizes) == 1 else None)
            for key, sizes in memory_sizes.items()
        },
        devices=None if host.all_failures and not devices else tuple(devices),
        check_command=_check_command(host),
    )


def _check_command(host: wire.Host) -> str | None:
    makers = [*(gpu.maker for gpu in host.gpus or ()), *(failure.maker for failure in host.all_failures)]
    commands = (f"{host.login or ''} {MAKERS[maker].command}".lstrip() for maker in dict.fromkeys(makers))
    return "; ".join(commands) or None


def _gauge_ledger(gauge: wire.Gauge) -> Ledger:
    allocatable = gauge.total if gauge.used is None or gauge.available is None else gauge.used + gauge.available
    return Ledger.of(total=gauge.total, allocatable=allocatable, allocated=gauge.used, used=gauge.used, usable=True)


def _device_ledger(cards: Sequence[Device]) -> Ledger:
    states = Counter(card.state for card in cards)
    allocated = None if states["unknown"] else states["allocated"]
    return Ledger.of(total=len(cards), allocatable=len(cards) - states["unavailable"], allocated=allocated, usable=True)


def _jobs(host: wire.Host, uses: Sequence[DeviceUse], prefix: str) -> Iterator[Job]:
    held: defaultdict[str, Counter[str]] = defaultdict(Counter)
    counts = {job_id(process, prefix): process.device_count for process in host.unplaced_processes}
    processes = {job_id(process, prefix): process for use in uses for process in use.processes}
    processes |= {job_id(process, prefix): process for process in host.unplaced_processes}
    for use in uses:
        for holder in use.device.job_ids or ():
            held[holder][use.device.key] += 1
    for gpu in host.gpus or ():
        for process in unplaced_processes(gpu):
            processes.setdefault(job_id(process, prefix), process)
            held[job_id(process, prefix)]["gpu-mig"] += 1
    for process_id, process in processes.items():
        # A process uses CPU and memory too, but we measure those only for the whole machine.
        amounts = {"cpu": None, "memory": None, **held[process_id]}
        if process_id in counts:
            amounts["gpu"] = counts[process_id]
        yield Job(
            id=process_id,
            name=process.process_name,
            user=process.user,
            state="running",
            requested=amounts,
            allocations=(Allocation(host.name, amounts),),
            started_at=process.started_at,
        )


def host_down_warning(host: wire.Host) -> Notice | None:
    return Gap.JOBS_INCOMPLETE.notice(f"{host.name} is down, and in no total: {host.error}") if host.error else None


def failure_warning(records: wire.Records, host: wire.Host, failure: wire.Failure) -> Notice:
    maker = MAKERS[failure.maker]
    whose = f"{maker.title} " if host.gpus or len(host.all_failures) > 1 else ""
    problem = f"the {whose}{maker.resource_class.upper()}s are unknown: {failure.error}"
    return Gap.JOBS_INCOMPLETE.notice(f"{_host_prefix(records, host)}{problem}")


def hidden_processes_warning(records: wire.Records, host: wire.Host) -> Notice | None:
    hidden = [_card_name(host, gpu) for gpu in _unknown_cards(host) if not _other_doubt(gpu)]
    if not hidden:
        return None
    problem = f"the driver does not show what runs on {some_of(list(dict.fromkeys(hidden)))}, as happens in a container"
    return Gap.JOBS_INCOMPLETE.notice(f"{_host_prefix(records, host)}{problem}, so what is free is unknown")


def _unknown_cards(host: wire.Host) -> list[wire.Gpu]:
    return [gpu for gpu in host.gpus or () if any(use.device.state == "unknown" for use in device_uses(host, gpu, ""))]


def _other_doubt(gpu: wire.Gpu) -> str | None:
    """Says why a card's state is unknown, where the cause is not that its processes are hidden."""
    if gpu.doubt:
        return f"CUDA may not start on it ({gpu.doubt})" if gpu.maker == "nvidia" else gpu.doubt
    if gpu.maker != "nvidia" and gpu.processes is None:
        return "the output has no whole list of processes"
    return "it is in use, and Windows does not tell drawing from computing" if has_windows_desktop(gpu) else None


def _host_prefix(records: wire.Records, host: wire.Host) -> str:
    return f"{host.name}: " if len(records.hosts) > 1 else ""


def _warnings(records: wire.Records, host: wire.Host) -> Iterator[Notice]:
    gpus, where = host.gpus or [], _host_prefix(records, host)
    if warning := host_down_warning(host):
        yield warning
    for failure in host.all_failures:
        yield failure_warning(records, host, failure)
    if host.storage_error:
        message = f"{where}the disk is unknown ({host.storage_error}); check the option disk"
        yield Notice("storage_unavailable", message)
    for gpu in gpus:
        if gpu.fault:
            yield Notice("device_lost", f"{where}{_card_name(host, gpu)} is out of order ({gpu.fault})")
    if erring := [_card_name(host, gpu) for gpu in gpus if gpu.uncorrected_errors]:
        yield Notice("device_errors", f"{where}the driver has counted memory errors on {some_of(erring)}")
    in_doubt: defaultdict[str, list[str]] = defaultdict(list)
    for gpu in _unknown_cards(host):
        if doubt := _other_doubt(gpu):
            in_doubt[doubt].append(_card_name(host, gpu))
    for doubt, names in in_doubt.items():
        verb = "is" if len(names) == 1 else "are"
        yield Gap.JOBS_INCOMPLETE.notice(f"{where}whether {some_of(names)} {verb} free is unknown: {doubt}")
    if warning := hidden_processes_warning(records, host):
        yield warning
    described = sum(gpu.maker == "nvidia" for gpu in gpus)
    if host.attached_gpus and described < host.attached_gpus:
        message = f"{where}the driver counts {counted(host.attached_gpus, 'card')} but describes {described}"
        yield Notice("devices_missing", f"{message}; the others are in no total")


def _card_name(host: wire.Host, gpu: wire.Gpu) -> str:
    """Each maker numbers its own cards, so a mixed host's need the maker too."""
    is_mixed = any(other.maker != gpu.maker for other in host.gpus or ())
    card = f"{MAKERS[gpu.maker].title} card" if is_mixed else "card"
    if gpu.index is None:
        return f"one {card}" if is_mixed else "a card"
    return f"{card} {gpu.index}"
