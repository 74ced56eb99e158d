"""The schedulers that are built in. To add one, list its folder's declaration here."""

from functools import cache

from clustertop.sources.base import Records
from clustertop.sources.gridengine.source_type import SOURCE_TYPE as GRIDENGINE
from clustertop.sources.kubernetes.source_type import KUBERNETES
from clustertop.sources.local.source_type import LOCAL
from clustertop.sources.mesos.source_type import MESOS
from clustertop.sources.pbs.source_type import PBS
from clustertop.sources.slurm.source_type import SLURM
from clustertop.sources.source_type import Contexts, RecordFormat, SchedulerType
from clustertop.sources.unifyops.source_type import UNIFYOPS

# Clusters are discovered in this order, and a saved file goes to the first that recognises it.
SCHEDULER_TYPES: tuple[SchedulerType, ...] = (
    KUBERNETES,
    GRIDENGINE,
    PBS,
    SLURM,
    MESOS,
    UNIFYOPS,
    LOCAL,
)

BY_NAME = {scheduler.name: scheduler for scheduler in SCHEDULER_TYPES}
BY_SCHEDULER = {name: scheduler for scheduler in SCHEDULER_TYPES for name in scheduler.schedulers}
"""The key is a value of `Snapshot.scheduler`. A plug-in's is not among them."""
PATH_OPTIONS = frozenset(option for scheduler in SCHEDULER_TYPES for option in scheduler.path_options)


def format_of(records: Records) -> RecordFormat:
    return BY_NAME[records.source_name].records()


@cache
def scheduler_words() -> frozenset[str]:
    """Every scheduler's name and public words. A report from a hub or a file can be of any of them."""
    declared = [word for scheduler in SCHEDULER_TYPES for word in scheduler.public_words.split()]
    return frozenset([*BY_SCHEDULER, *declared])


def clones_share_identity(scheduler: str) -> bool:
    return scheduler in BY_SCHEDULER and BY_SCHEDULER[scheduler].clones_share_identity


def contexts() -> Contexts:
    """There is one set of flags for contexts, so exactly one scheduler declares what they mean."""
    (declared,) = [scheduler.contexts for scheduler in SCHEDULER_TYPES if scheduler.contexts]
    return declared


def has_contexts(scheme: str) -> bool:
    return any(scheduler.contexts and scheme in scheduler.schemes for scheduler in SCHEDULER_TYPES)


def lists_centres(scheme: str) -> bool:
    return any(scheduler.lists_centres and scheme in scheduler.schemes for scheduler in SCHEDULER_TYPES)
