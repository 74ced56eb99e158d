"""Cards and MIG slices as devices: one with a compute process is allocated."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clustertop.model import Device, DeviceState
from clustertop.model.units import GIB
from clustertop.parsing.device_names import device_key
from clustertop.sources.local.makers import MAKERS, resting
from clustertop.sources.local.wire import Gpu, Host, MigDevice, Process

# Past these, a card is at work for a process that we cannot see, as from inside a container.
_IDLE_MEMORY_SHARE = 0.1
_IDLE_MEMORY_BYTES = GIB // 2
_IDLE_PERCENT = 10
_AMPERE_SLICE_MULTIPROCESSORS = 14
_MPS_SERVER = "nvidia-cuda-mps-server"


class DeviceUse(NamedTuple):
    """A card or a MIG slice, with the processes that compute on it."""

    device: Device
    processes: Sequence[Process]


def job_id(process: Process, prefix: str) -> str:
    return f"{prefix}{process.pid or 'unknown'}"


def unplaced_processes(gpu: Gpu) -> list[Process]:
    """Returns the processes on a MIG card for which the driver does not say which slice they use."""
    known_instances = {_instance_ids(mig_device) for mig_device in gpu.mig_devices}
    return (
        [process for process in _compute_processes(gpu) if _instance_ids(process) not in known_instances]
        if gpu.mig_enabled
        else []
    )


def device_uses(host: Host, gpu: Gpu, id_prefix: str) -> Iterator[DeviceUse]:
    """Yields the whole card, or each of its MIG slices."""
    maker = MAKERS[gpu.maker]

    def use_of(
        key: str, part: Gpu | MigDevice, name: str | None, processes: Sequence[Process], utilization: int | None
    ) -> DeviceUse:
        state = _state(host, gpu, part, processes, utilization)
        job_ids = tuple(dict.fromkeys(job_id(process, id_prefix) for process in processes))
        selector = part.uuid if gpu.maker == "nvidia" else gpu.selector
        device = Device(
            key=key,
            state=state,
            index=gpu.index,
            name=name,
            uuid=part.uuid,
            job_ids=None if state == "unknown" else job_ids,
            memory=part.memory_total,
            memory_used=part.memory_used,
            utilization=utilization,
            variable=maker.variable if selector else None,
            selector=selector,
        )
        return DeviceUse(device, processes)

    card_key = device_key(maker.resource_class, gpu.product_name)
    if not gpu.mig_enabled:
        yield use_of(card_key, gpu, name=None, processes=_compute_processes(gpu), utilization=_utilization(gpu))
    elif not gpu.mig_devices:
        # Nothing can run on the card until somebody makes slices.
        yield DeviceUse(
            Device(key=card_key, state="unavailable", index=gpu.index, uuid=gpu.uuid, memory=gpu.memory_total), ()
        )
    else:
        for mig_device in gpu.mig_devices:
            processes = [
                process for process in _compute_processes(gpu) if _instance_ids(process) == _instance_ids(mig_device)
            ]
            key = device_key("gpu-mig", mig_device.profile or _profile(gpu, mig_device))
            yield use_of(key, mig_device, f"mig-{mig_device.index}", processes, utilization=None)


def _utilization(gpu: Gpu) -> int | None:
    """A reading that the model also shows at rest tells nothing."""
    at_rest = resting(gpu).percent
    return None if at_rest is not None and (gpu.gpu_util or 0) <= at_rest else gpu.gpu_util


def _compute_processes(gpu: Gpu) -> list[Process]:
    """Returns all processes but those that only draw, so that a type new to us never leaves a card looking free."""
    return [
        process
        for process in gpu.processes or ()
        if process.type != "G" and not _may_only_draw(gpu, process) and not _only_awaits_clients(gpu, process)
    ]


def _may_only_draw(gpu: Gpu, process: Process) -> bool:
    """Under Windows, every program with a window is listed as computing and drawing."""
    on_windows = gpu.driver_model == "WDDM" or (process.process_name or "").lower().endswith(".exe")
    return on_windows and process.type == "C+G"


def _only_awaits_clients(gpu: Gpu, process: Process) -> bool:
    """An MPS server stays when its clients have gone, and keeps others off a card only in an exclusive mode."""
    if process.process_name != _MPS_SERVER or gpu.compute_mode != "Default":
        return False
    is_small = process.used_memory is not None and process.used_memory <= _IDLE_MEMORY_BYTES
    return is_small and gpu.gpu_util is not None and gpu.gpu_util <= _IDLE_PERCENT


def has_windows_desktop(gpu: Gpu) -> bool:
    return any(_may_only_draw(gpu, process) for process in gpu.processes or ())


def _instance_ids(part: Process | MigDevice) -> tuple[int | None, int | None]:
    return part.gpu_instance_id, part.compute_instance_id


def _state(
    host: Host, gpu: Gpu, part: Gpu | MigDevice, computing: Sequence[Process], utilization: int | None
) -> DeviceState:
    if computing:
        return "allocated"
    if gpu.fault or gpu.compute_mode == "Prohibited":
        return "unavailable"
    if gpu.doubt or gpu.processes is None or unplaced_processes(gpu):
        return "unknown"
    # Where no use of memory is given, as on a GB10, nothing would betray a resting process that is hidden from us.
    # Only NVIDIA's driver is known to list every user's processes.
    lists_all = host.sees_all_processes and gpu.maker == "nvidia"
    if part.memory_used is None and not gpu.processes and not lists_all:
        return "unknown"
    if has_windows_desktop(gpu) and (utilization is None or utilization > _IDLE_PERCENT):
        return "unknown"
    return "unknown" if _has_unlisted_work(gpu, part, utilization) else "free"


def _has_unlisted_work(gpu: Gpu, part: Gpu | MigDevice, utilization: int | None) -> bool:
    """Whether a device has more memory in use, or more load, than its listed processes explain.

    A listed desktop explains its own memory and any load. So does a process in a slice that shares this one's memory.
    """
    listed = [
        process
        for process in gpu.processes or ()
        if isinstance(part, Gpu) or process.gpu_instance_id == part.gpu_instance_id
    ]
    unexplained = (part.memory_used or 0) - sum(process.used_memory or 0 for process in listed)
    at_rest = resting(gpu)
    share = max(_IDLE_MEMORY_SHARE, at_rest.memory_share)
    by_size = min((part.memory_total or 0) * share, MAKERS[gpu.maker].most_unlisted)
    if unexplained > max(_IDLE_MEMORY_BYTES, at_rest.memory, by_size):
        return True
    return not listed and (utilization or 0) > _IDLE_PERCENT


def _profile(gpu: Gpu, mig_device: MigDevice) -> str | None:
    """Works out a slice's profile, such as `3g.40gb`, which the XML lacks. We know how Ampere and Hopper are cut."""
    compute = None
    if gpu.product_architecture == "Ampere" and mig_device.multiprocessor_count:
        compute = mig_device.multiprocessor_count // _AMPERE_SLICE_MULTIPROCESSORS
    elif gpu.product_architecture == "Hopper" and mig_device.copy_engine_count:
        compute = min(mig_device.copy_engine_count, 7)
    shares_instance = sum(other.gpu_instance_id == mig_device.gpu_instance_id for other in gpu.mig_devices) > 1
    if not compute or shares_instance or not mig_device.memory_total or not gpu.memory_total:
        return None
    eighths = min(8, math.ceil(mig_device.memory_total * 8 / gpu.memory_total))
    card_gib = math.ceil(gpu.memory_total / GIB)
    return f"{compute}g.{(eighths * card_gib + 4) // 8}gb"  # A half is rounded up, so half of 141 GB is 3g.71gb.
