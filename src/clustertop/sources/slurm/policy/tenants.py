"""Who holds the CPUs of each node, since that decides who else may have them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from clustertop.model import Node
from clustertop.policy import Site
from clustertop.sources.slurm.convert.nodes import OWNER
from clustertop.sources.slurm.policy.defaults import gpus_in


class Tenant(NamedTuple):
    user: str | None
    partition: str | None
    cpus: int
    has_gpus: bool


class Tenants:
    """Everything is worked out when it is first asked for, because most partitions have no rule that needs it."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def on(self, node: Node) -> Sequence[Tenant]:
        return self._by_node.get(node.name, ())

    def unexplained_cpus(self, node: Node) -> int:
        """Returns what jobs that cannot be seen hold there."""
        return max(0, allocated_cpus(node) - sum(tenant.cpus for tenant in self.on(node)))

    def nodes_of(self, partition: str) -> Sequence[Node]:
        return self._nodes_by_partition.get(partition, ())

    @cached_property
    def as_read(self) -> Mapping[str, Node]:
        return {node.name: node for node in self._site.snapshot.nodes or ()}

    @cached_property
    def running_jobs(self) -> Counter[str]:
        """By partition."""
        return Counter(name for job in self._site.snapshot.jobs or () if job.allocations for name in job.queues)

    @cached_property
    def sharing_partitions(self) -> frozenset[str]:
        return frozenset(name for name, queue in self._site.queues.items() if queue.jobs_per_cpu > 1)

    @cached_property
    def nodes_with_kept_cpus(self) -> Sequence[Node]:
        return [node for node in self._site.snapshot.nodes or () if node.cpus_kept_for_gpus]

    @cached_property
    def has_owned_nodes(self) -> bool:
        return any(held.key == OWNER for node in self._site.snapshot.nodes or () for held in node.restrictions)

    @cached_property
    def is_cluster_idle(self) -> bool:
        return not any(map(allocated_cpus, self._site.snapshot.nodes or ()))

    @cached_property
    def _nodes_by_partition(self) -> Mapping[str, Sequence[Node]]:
        nodes: defaultdict[str, list[Node]] = defaultdict(list)
        for node in self._site.snapshot.nodes or ():
            for name in node.queues:
                nodes[name].append(node)
        return nodes

    @cached_property
    def _by_node(self) -> Mapping[str, Sequence[Tenant]]:
        tenants: defaultdict[str, list[Tenant]] = defaultdict(list)
        for job in self._site.snapshot.jobs or ():
            for allocation in job.allocations or ():
                if cpus := allocation.resources.get("cpu"):
                    gpus = gpus_in({key: amount or 0 for key, amount in allocation.resources.items()})
                    tenants[allocation.node].append(Tenant(job.user, next(iter(job.queues), None), cpus, gpus > 0))
        return tenants


def allocated_cpus(node: Node) -> int:
    ledger = node.resources.get("cpu")
    return ledger.allocated or 0 if ledger else 0
