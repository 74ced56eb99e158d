"""The schedulers that are built in. To add one, list its folder here."""

from functools import cache

from clustertop.sources.base import Records
from clustertop.sources.folder import Declarations
from clustertop.sources.source_type import Contexts, RecordFormat, SchedulerType

# Each folder, with the names of its schemes and schedulers that differ from its own.
# Clusters are discovered in this order, and a saved file goes to the first that recognises it.
FOLDERS: dict[str, tuple[str, ...]] = {
    "kubernetes": ("k8s",),
    "gridengine": (),
    "pbs": ("torque", "openpbs"),
    "slurm": (),
    "mesos": (),
    "unifyops": (),
    "local": (),
}

BY_NAME = Declarations[SchedulerType](FOLDERS, lambda scheduler: [scheduler.name])
BY_SCHEDULER = Declarations[SchedulerType](FOLDERS, lambda scheduler: scheduler.schedulers)
"""The key is a value of `Snapshot.scheduler`. A plug-in's is not among them."""
_BY_SCHEME = Declarations[SchedulerType](FOLDERS, lambda scheduler: scheduler.schemes)
SCHEDULER_TYPES = BY_NAME.values()


def scheduler_for(scheme: str) -> SchedulerType | None:
    return _BY_SCHEME.get(scheme)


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
    return bool((scheduler := scheduler_for(scheme)) and scheduler.contexts)


def lists_centres(scheme: str) -> bool:
    return bool((scheduler := scheduler_for(scheme)) and scheduler.lists_centres)
