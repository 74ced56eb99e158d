"""The series and labels under which each maker's Prometheus exporter tells how busy its cards are."""

from typing import NamedTuple

from clustertop.model.units import MIB


class Series(NamedTuple):
    matchers: str
    """Label matchers that pick the series, its name among them."""
    factor: int = 1
    """Turns its value into a percentage, or into bytes."""


class Exporter(NamedTuple):
    resource_class: str
    utilization: tuple[Series, ...]
    """A card is as busy as the highest of those that it has."""
    memory_used: tuple[Series, ...]
    """The first that a card has counts."""
    index_label: str
    lasting_labels: tuple[str, ...]
    """The first that a series has tells, with the index, which card it is, whoever holds or scrapes that card."""
    pod_labels: tuple[tuple[str, str], ...]
    """The pairs of labels that may give a pod's namespace and name."""
    uuid_labels: tuple[str, ...] = ()
    slice_label: str | None = None
    job_label: str | None = None
    """The label that may give a batch job's id."""


def _named(name: str, *matchers: str, factor: int = 1) -> Series:
    return Series(",".join([f'__name__=~"{name}"', *matchers]), factor)


# The driver has no plain utilisation for a MIG slice.
_WHOLE_CARD = 'GPU_I_ID=""'
# Release 4.9 renamed these series and changed their units. A fleet that is being upgraded has both sets.
NVIDIA = Exporter(
    resource_class="gpu",
    utilization=(
        _named("DCGM_FI_DEV_GPU_UTIL", _WHOLE_CARD),
        _named("DCGM_FI_DEV_GPU_UTIL_RATIO", _WHOLE_CARD, factor=100),
        _named("DCGM_FI_PROF_GR_ENGINE_ACTIVE", factor=100),
        _named("DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", factor=100),
    ),
    memory_used=(_named("DCGM_FI_DEV_FB_USED_BYTES"), _named("DCGM_FI_DEV_FB_USED", factor=MIB)),
    index_label="gpu",
    lasting_labels=("UUID", "uuid"),
    pod_labels=(("namespace", "pod"), ("pod_namespace", "pod_name")),
    uuid_labels=("UUID", "uuid"),
    slice_label="GPU_I_ID",
    job_label="hpc_job",
)

# A partitioned card has one figure for all its partitions, which says nothing of any one of them.
_NOT_PARTITIONED = 'gpu_partition_id!~"[1-9].*"', 'gpu_compute_partition_type!~"(?i)[dtqc]px"'
# A site may put a prefix before each name.
AMD = Exporter(
    resource_class="gpu",
    utilization=(_named("(.+_)?gpu_gfx_activity", *_NOT_PARTITIONED),),
    memory_used=(_named("(.+_)?gpu_used_vram", *_NOT_PARTITIONED, factor=MIB),),
    index_label="gpu_id",
    lasting_labels=("hostname",),
    pod_labels=(("namespace", "pod"),),
    job_label="job_id",
)

ASCEND = Exporter(
    resource_class="npu",
    utilization=(_named("npu_chip_info_utilization"), _named("npu_chip_info_overall_utilization")),
    memory_used=(_named("npu_chip_info_hbm_used_memory", factor=MIB), _named("npu_chip_info_used_memory", factor=MIB)),
    index_label="id",
    lasting_labels=("vdie_id",),
    pod_labels=(("namespace", "pod_name"),),
)

EXPORTERS = NVIDIA, AMD, ASCEND
