"""What a machine and its accelerators' drivers report. Sizes are bytes, and CPU is in millicores."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.sources import base

MakerName = Literal["nvidia", "amd", "ascend", "cambricon", "gaudi"]


class Native(Struct, kw_only=True, omit_defaults=True):
    pass


class Gauge(Native, kw_only=True):
    total: int | None = None
    used: int | None = None
    available: int | None = None
    """This can be less than `total - used`, when the system's reserve or processes outside a limit hold the rest."""


class Process(Native, kw_only=True):
    pid: int | None = None
    type: str
    """`C` for compute, `G` for graphics, `M` for MPS, or several joined by `+`."""
    process_name: str | None = None
    used_memory: int | None = None
    gpu_instance_id: int | None = None
    compute_instance_id: int | None = None
    user: str | None = None
    started_at: datetime | None = None
    device_count: int | None = None
    """How many devices it uses, where the tool does not say which."""


class MigDevice(Native, kw_only=True):
    index: int | None = None
    gpu_instance_id: int | None = None
    compute_instance_id: int | None = None
    multiprocessor_count: int | None = None
    copy_engine_count: int | None = None
    memory_total: int | None = None
    memory_used: int | None = None
    profile: str | None = None
    uuid: str | None = None


class Gpu(Native, kw_only=True):
    """An accelerator of any class."""

    maker: MakerName = "nvidia"
    index: int | None = None
    selector: str | None = None
    """What picks it in its maker's variable. NVIDIA's takes the UUID instead."""
    product_name: str | None = None
    product_architecture: str | None = None
    uuid: str | None = None
    fault: str | None = None
    doubt: str | None = None
    """Why it cannot be told whether a job can have the card."""
    compute_mode: str | None = None
    driver_model: str | None = None
    """Only Windows has one. `WDDM` is that of a card which draws the desktop."""
    mig_enabled: bool = False
    mig_devices: list[MigDevice] = []
    memory_total: int | None = None
    memory_used: int | None = None
    gpu_util: int | None = None
    uncorrected_errors: int | None = None
    processes: list[Process] | None = None


class Failure(Struct):
    """Why a maker's devices are unknown."""

    maker: MakerName
    error: str


class Host(Native, kw_only=True):
    name: str
    cpu: Gauge | None = None
    memory: Gauge | None = None
    storage: Gauge | None = None
    driver_version: str | None = None
    attached_gpus: int | None = None
    gpus: list[Gpu] | None = []
    """Those that were described. `None` is as good as empty, and comes with an error."""
    unplaced_processes: list[Process] = []
    """Those on AMD's GPUs of which it is not known on which."""
    failures: list[Failure] = []
    sees_all_processes: bool = False
    """Whether it is known that the driver was asked from outside any container."""
    gpus_error: str | None = None
    """NVIDIA's failure, as captures without `failures` hold it."""
    storage_error: str | None = None
    login: str | None = None
    """The command that logs in to it, if it is another machine."""
    error: str | None = None
    """Why nothing could be read."""
    error_code: str | None = None

    @property
    def processes(self) -> list[Process]:
        placed = [process for gpu in self.gpus or () for process in gpu.processes or ()]
        return [*placed, *self.unplaced_processes]

    @property
    def all_failures(self) -> list[Failure]:
        return [Failure("nvidia", self.gpus_error)] if self.gpus_error else self.failures

    def add_devices_of(self, other: "Host") -> None:
        """Takes in what another maker's tool says of the same machine."""
        self.gpus = [*(self.gpus or ()), *(other.gpus or ())]
        self.unplaced_processes = [*self.unplaced_processes, *other.unplaced_processes]
        self.driver_version = self.driver_version or other.driver_version
        self.attached_gpus = self.attached_gpus or other.attached_gpus


class Records(base.Records, kw_only=True):
    source_name = "local"

    hosts: list[Host]
    user: str | None = None
    groups: list[str] | None = None
