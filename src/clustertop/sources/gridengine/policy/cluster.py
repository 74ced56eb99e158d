"""What the policy looks up in a snapshot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import product

from msgspec import structs

from clustertop.model import Job, Limit, Snapshot, Viewer
from clustertop.policy.binding import Carrier
from clustertop.sources.gridengine import quotas
from clustertop.sources.gridengine.settings import Settings
from clustertop.sources.gridengine.values import finite, pairs


class Cluster:
    """A snapshot's rules and sections, indexed once for any number of requests."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings = snapshot, Settings(snapshot.rules)
        self.nodes = {node.name: node for node in snapshot.nodes or ()}
        self.hosts = {section.node: section.rules for section in snapshot.sections if not section.queues}
        self.instances = [section for section in snapshot.sections if section.queues and section.node in self.nodes]
        self.instances.sort(key=lambda section: finite(section.rules.get("seq_no")) or 0)
        self.unread_queues = {queue.name for queue in snapshot.queues or () if queue.job_limits is None}
        self.pairs = cache(pairs)
        self._limits = {limit.id: limit for limit in snapshot.limits or ()}
        self._unread = {limit.owner for limit in self._limits.values() if limit.scope == "rule" and limit.used is None}

    @cached_property
    def waiting(self) -> Counter[str]:
        """How many jobs wait for room in each queue."""
        return Counter(queue for job in self.snapshot.jobs or () if job.is_demand for queue in job.queues)

    def load(self, host: str) -> Mapping[str, str]:
        return self.pairs(self.hosts.get(host, {}).get("load_values"))

    def values(self, host: str) -> Mapping[str, str]:
        return self.pairs(self.hosts.get(host, {}).get("complex_values"))

    def counted(self, host: str) -> set[str | None]:
        """The names of the consumables that are in the host's ledgers."""
        return {info.native_name for info in self.nodes[host].resource_info.values()}

    def limits_of(self, counter: quotas.Counter) -> list[Limit]:
        """A count that the snapshot does not list is not in use."""
        is_known = counter.rule not in self._unread and all(value for _, value in counter.own)
        values = {**self.load(counter.host), **self.values(counter.host)} if counter.host else {}
        unused = quotas.limits_of(counter, self.settings, {} if is_known else None, values)
        return [self._limits.get(limit.id, limit) if is_known else limit for limit in unused]

    def limits_on_hosts(self, viewer: Viewer, queues: Sequence[str]) -> Iterator[Limit]:
        """The viewer's quotas for each host. One record stands for all the hosts of a rule that they do not use."""
        for instance in self.instances:
            for queue in set(instance.queues or ()).intersection(queues or instance.queues or ()):
                for counter, _ in quotas.rules_for(
                    quotas.Usage(viewer, None, None, queue, instance.node), self.settings
                ):
                    for limit in self.limits_of(counter) if counter.host else ():
                        yield limit if limit.used else structs.replace(limit, variant=None)

    def counts_against(self, job: Job, limit: Limit) -> bool:
        subject = job.user if limit.per == "user" else job.account
        return limit.subject in (None, subject) and Carrier("rule", limit.owner, limit.variant) in self.rules_over(job)

    def rules_over(self, job: Job) -> Iterator[Carrier]:
        """The rules that a running job counts under."""
        pe = job.labels.get("pe", "").partition(" ")[0] or None
        for queue, allocation in product(job.queues, job.allocations or ()):
            usage = quotas.Usage(Viewer(user=job.user), job.account, pe, queue, allocation.node)
            for counter, is_sure in quotas.rules_for(usage, self.settings):
                for limit in self.limits_of(counter)[:1] if is_sure else ():
                    yield Carrier("rule", limit.owner, limit.variant)
