"""What is known of each maker's devices, apart from how its tool is run and read."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from clustertop.model.node import DeviceVariable
from clustertop.model.units import GIB, MIB
from clustertop.sources.local.wire import Gpu, MakerName


class Resting(NamedTuple):
    """What the models that fit a pattern show while nothing uses them."""

    models: str
    memory: int = 0
    memory_share: float = 0
    percent: int | None = None


class Maker(NamedTuple):
    title: str
    resource_class: str
    command: str
    """What a person runs to see the devices."""
    variable: DeviceVariable
    resting: tuple[Resting, ...] = ()
    most_unlisted: float = math.inf
    """Where its tool is known to leave out processes: the bytes in use beyond which even a large device has one."""


MAKERS: Mapping[MakerName, Maker] = {
    "nvidia": Maker("NVIDIA", "gpu", "nvidia-smi", "CUDA_VISIBLE_DEVICES"),
    "amd": Maker("AMD", "gpu", "rocm-smi", "ROCR_VISIBLE_DEVICES", most_unlisted=2 * GIB),
    "ascend": Maker(
        "Ascend",
        "npu",
        "npu-smi info",
        "ASCEND_RT_VISIBLE_DEVICES",
        resting=(Resting(r"910B\d|910$", memory=3584 * MIB), Resting(r"310(?!P)", memory_share=0.36)),
    ),
    "cambricon": Maker("Cambricon", "mlu", "cnmon", "MLU_VISIBLE_DEVICES"),
    "gaudi": Maker(
        "Gaudi",
        "npu",
        "hl-smi",
        "HABANA_VISIBLE_MODULES",
        resting=(Resting(r"HL-20\d", percent=20),),
        most_unlisted=2 * GIB,
    ),
}


def resting(gpu: Gpu) -> Resting:
    fitting = (row for row in MAKERS[gpu.maker].resting if re.search(row.models, gpu.product_name or ""))
    return next(fitting, Resting(""))
