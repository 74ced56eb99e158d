"""Queues that hold a job back until they have quota for it, before any node is looked at.

Their quotas are among the snapshot's limits. These records hold the rest of their rules.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from clustertop.model.amounts import Amounts
from clustertop.model.restriction import Restriction, Toleration

Victims = Literal["none", "lower_priority", "any"]
"""Which admitted jobs a new one may displace."""


class Flavor(Struct, frozen=True, gc=False, kw_only=True):
    """A kind of node for which quota is given."""

    name: str
    """The name of the ResourceFlavor."""
    labels: Mapping[str, str] = {}
    """A job that gets the flavor runs only on nodes with these labels."""
    restrictions: tuple[Restriction, ...] = ()
    """Only a job that tolerates these can get the flavor."""
    tolerations: tuple[Toleration, ...] = ()
    """A job that gets the flavor gains these."""
    checks_nodes: bool = False
    """It is given only if its nodes have room."""


class FlavorGroup(Struct, frozen=True, gc=False, kw_only=True):
    """Resources that one part of a job must take from a single flavor."""

    resources: tuple[str, ...]
    """Their native names."""
    flavors: tuple[str, ...]
    """In the order in which they are tried."""


class AdmissionCheck(Struct, frozen=True, gc=False, kw_only=True):
    """Something that a job must pass after it has got its quota."""

    name: str
    """The name of the AdmissionCheck."""
    flavors: tuple[str, ...] = ()
    """The flavors to which it applies. None at all means every flavor."""
    is_awaited: bool = False
    """A job is waiting for it now."""
    sends_elsewhere: bool = False
    """It hands the job to another cluster."""


class AdmittedJob(Struct, frozen=True, gc=False, kw_only=True):
    """A job that holds quota, and that another may displace."""

    id: str
    """It is the `id` of its one pod, or the `group` of its pods."""
    priority: int = 0
    """The priority of its Workload."""
    admitted_at: datetime | None = None
    """When it got its quota."""
    holds: Mapping[str, Amounts] = {}
    """By flavor, under the `resource` of the limits."""


class AdmissionQueue(Struct, frozen=True, gc=False, kw_only=True):
    """The owner of the limits that have the same `scope` and this name."""

    scope: Literal["cluster_queue", "volcano_queue"]
    """Whether it is a ClusterQueue of Kueue or a queue of Volcano."""
    name: str
    """Its name, which is the `owner` of its limits."""
    is_open: bool = True
    """It admits jobs: it is not stopped, inactive or closed."""
    has_children: bool = False
    """Only the queues below it take jobs."""
    share_is_unknown: bool = False
    """Other work competes for the cluster, so it may get less than its limits say."""
    groups: tuple[FlavorGroup, ...] = ()
    """The resources for which it has quota, grouped by the flavors that give them."""
    checks: tuple[AdmissionCheck, ...] = ()
    """What a job must pass after it has got its quota."""
    strict_order: bool = False
    """No job passes one that waits ahead of it."""
    orders_by_use: bool = False
    """Past use or fair shares, and not priority alone, decide who goes first and who is displaced."""
    waiting: tuple[str, ...] | None = ()
    """The ids of the jobs that wait for its quota, in order. `None` if some could not be read."""
    awaits_ready_pods: bool = False
    """Jobs are being held back until the pods of an admitted one are ready."""
    derives_resources: bool = False
    """It has charged a job for a resource that the job did not ask for, so what a new one costs is unknown."""
    borrows_last: bool = False
    """It tries the other flavors before it borrows."""
    preempts_early: bool = False
    """It may preempt in one flavor although another has quota."""
    own_victims: Victims = "none"
    """Which of this queue's admitted jobs a new one may displace."""
    cohort_victims: Victims = "none"
    """Among the jobs of the queues that borrow from its cohort."""
    preempts_to_borrow: bool = False
    """A job may preempt even if it then needs to borrow, as Kueue's `borrowWithinCohort` allows."""
    admitted: tuple[AdmittedJob, ...] | None = ()
    """`None` if some could not be read."""


class LocalQueue(Struct, frozen=True, gc=False, kw_only=True):
    """The name by which the jobs of one of the snapshot's queues reach an admission queue."""

    queue: str
    """The namespace that it is in."""
    name: str
    """The name that a job gives to be submitted to it."""
    target: str
    """The name of its admission queue."""
    default: bool = False
    """It takes the jobs that name none."""
    state: Literal["open", "stopped", "target_inactive"] = "open"
    """Whether it admits jobs. `target_inactive` means that its admission queue does not."""
    is_accepted: bool | None = True
    """Whether its target takes jobs from its `queue`."""


class Admission(Struct, frozen=True, kw_only=True):
    local_queues: tuple[LocalQueue, ...] = ()
    """Kueue's LocalQueues, as far as they could be read."""
    has_local_queues: bool = False
    """The cluster uses local queues, whether or not any could be read."""
    read_only_in: tuple[str, ...] | None = None
    """The queues whose local queues were read. `None` means all of them."""
    may_hold_any_job: bool = False
    """A job that names no local queue has been held back too."""
    queues: tuple[AdmissionQueue, ...] = ()
    """Those that could be read."""
    flavors: tuple[Flavor, ...] = ()
    """Kueue's ResourceFlavors, as far as they could be read."""
    resource_keys: Mapping[str, str] = {}
    """For each native name, the `resource` of its limits."""
    uncounted: tuple[str, ...] = ()
    """The native names of the resources that jobs have been admitted with, free of any quota."""
    priorities: Mapping[str, int] = {}
    """Of the priority classes that the admission queues have of their own."""
