"""Remembers each pod's Job from one read to the next, so that only the pods that changed are converted again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import Amounts, Job
from clustertop.model.successive import earlier_results
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import pod_sizes
from clustertop.sources.kubernetes.convert.accounts import Tenant
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.kubernetes.convert.nodes import Host
from clustertop.sources.kubernetes.convert.pods import ConvertedPod, PodConverter, SharedWork, id_of, measured_use

_LEAST_SHARED_WORK = 5000


class ConvertedPods(NamedTuple):
    converter: PodConverter
    jobs: list[Job]
    tenants: Mapping[str, Sequence[Tenant]]
    """By the name of their node."""
    bad_quantities: list[str]
    new: list[wire.Pod]
    """Those that the last read did not have as they are now."""


class KnownPods:
    def __init__(self, *, remembers: bool) -> None:
        self._remembers = remembers
        self._pods: Sequence[wire.Pod] = ()
        self._known: list[ConvertedPod] = []
        self._meanings: object = None
        self._hosts: Mapping[str, Host] = {}
        self._work, self._most_work = SharedWork(), 0
        self._metrics: Sequence[wire.PodMetrics] = ()
        self._used: Mapping[str, Amounts] = {}

    def convert(self, records: wire.Records, hosts: Mapping[str, Host], dra: Dra) -> ConvertedPods:
        # These decide what a pod's resource names mean, so every pod is converted again when one of them changes.
        kinds_of_node = {id(host.offers): host.offers for host in hosts.values()}
        meanings = kinds_of_node, dra.meanings, records.resource_names, pod_sizes.sums_before_comparing(records)
        means_the_same = meanings == self._meanings
        # Over time most of the shared work is for pods that have gone.
        if not means_the_same or len(self._work.owners_of_parts) > self._most_work:
            self._work = SharedWork()
        if has_new_use := (records.pod_metrics or ()) != self._metrics:
            self._metrics = records.pod_metrics or ()
            self._used = measured_use(self._metrics)

        converter = PodConverter(records, hosts, dra, self._used, self._work)
        changed_nodes = {name for name in {*hosts, *self._hosts} if hosts.get(name) is not self._hosts.get(name)}
        with_claims, known = dra.pods_with_claims, []
        jobs, tenants, bad_quantities = [], defaultdict[str, list[Tenant]](list), []
        new = []
        pods = records.pods or ()
        earlier = earlier_results(pods, self._pods, self._known, lambda pod: id_of(pod.metadata))
        for pod, converted in zip(pods, earlier, strict=True):
            if converted is None:
                converted = converter.convert(pod)
                new.append(pod)
            elif (
                not means_the_same
                or converted.uses_dra
                or converted.node_name in changed_nodes
                or (with_claims and converted.job.id in with_claims)
            ):
                converted = _with_same_job(converter.convert(pod), converted.job)
            elif has_new_use and (used := self._used.get(converted.job.id)) != converted.job.used:
                converted.job = replace(converted.job, used=used)
            if self._remembers:
                known.append(converted)
            jobs.append(converted.job)
            if converted.tenant:
                tenants[converted.node_name].append(converted.tenant)
            if converted.bad_quantities:
                bad_quantities.append(converted.bad_quantities)

        if not means_the_same:
            self._most_work = max(_LEAST_SHARED_WORK, 2 * len(self._work.owners_of_parts))
        self._meanings, self._hosts = meanings, hosts
        if self._remembers:
            self._pods, self._known = pods, known
        return ConvertedPods(converter, jobs, tenants, bad_quantities, new)


def _with_same_job(converted: ConvertedPod, earlier: Job) -> ConvertedPod:
    if converted.job == earlier:
        converted.job = earlier
    return converted
