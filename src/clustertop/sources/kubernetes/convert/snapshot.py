"""Kubernetes records to a Snapshot. Live replies, saved files and captures all come through here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from clustertop.model import Gap, Node, Notice, Snapshot, Viewer, totals_of
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import clouds, namespaces, priorities
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.kubernetes.convert.job_queues.snapshot import with_job_queues
from clustertop.sources.kubernetes.convert.known_pods import ConvertedPods, KnownPods
from clustertop.sources.kubernetes.convert.limit_ranges import LimitRanges
from clustertop.sources.kubernetes.convert.nodes import ConvertedNode, Doubt, NodeConverter, hosts_of, unreadable_node
from clustertop.sources.kubernetes.convert.pods import unreadable_job
from clustertop.text import natural_key, some_of

_HOLD_CAPACITY = "Node", "ResourceSlice"
_CARD_DOUBTS = {
    Doubt.CARDS_NOT_OFFERED: (
        "cards_not_offered",
        "no accelerator is offered on {}, although labels name some; check the device plugin",
    ),
    Doubt.SHARES_UNPLACED: (
        "shares_unplaced",
        "it is unknown how much of the cards on {} is taken, because shares do not say",
    ),
    Doubt.MORE_GPUS_THAN_CARDS: (
        "more_gpus_than_cards",
        "on {} there are more GPUs than the labels count cards, so they count as time slices",
    ),
    Doubt.MIG_PARENTS_OFFERED: (
        "more_gpus_than_cards",
        "on {} whole GPUs are offered that MIG slices fill, so they count as unavailable",
    ),
}


def convert(records: wire.Records) -> Snapshot:
    return Converter(remembers=False)(records)


class Converter:
    """Converts the successive reads of one cluster. Each result equals what `convert` gives for the same records.

    The Job of a pod and the Node of a node stay the same objects for as long as they are unchanged. After an
    error, it is not to be used again.
    """

    def __init__(self, *, remembers: bool = True) -> None:
        self._remembers, self._pods = remembers, KnownPods(remembers=remembers)
        self._nodes: Mapping[str, ConvertedNode] = {}
        self._dra: Dra | None = None
        self._last: tuple[wire.Records, Snapshot] | None = None

    def __call__(self, records: wire.Records) -> Snapshot:
        last = self._last
        if last and replace(records, observed_at=last[0].observed_at) == last[0]:
            snapshot = replace(last[1], observed_at=records.observed_at)
        else:
            if last and last[0].resource_names != records.resource_names:
                self._nodes, self._pods = {}, KnownPods(remembers=self._remembers)
            snapshot = self._convert(records)
        self._last = records, snapshot
        return snapshot

    def _convert(self, records: wire.Records) -> Snapshot:
        earlier_hosts = {name: converted.host for name, converted in self._nodes.items()}
        hosts = hosts_of(records, earlier_hosts)
        new_nodes = [host.node for name, host in hosts.items() if host is not earlier_hosts.get(name)]
        dra = self._dra = Dra(records, self._dra)
        pods = self._pods.convert(records, hosts, dra)
        bad_pods = [record for record in records.unreadable if record.kind == "Pod"]
        pods.jobs.extend(unreadable_job(record, hosts) for record in bad_pods)

        in_doubt = {record.node for record in bad_pods}
        saw_all_pods = records.has_all("Pod") and None not in in_doubt
        converter, nodes = NodeConverter(records, dra), {}
        for name, host in hosts.items():
            tenants = pods.tenants.get(name, []) if saw_all_pods and name not in in_doubt else None
            nodes[name] = converter.convert(host, tenants, self._nodes.get(name))
        self._nodes = nodes
        # If nothing was a sign of an autoscaler last time, only a new node or pod can be.
        had_no_sign = self._last is not None and not self._last[1].adds_nodes
        adds_nodes = clouds.adds_nodes(replace(records, nodes=new_nodes, pods=pods.new) if had_no_sign else records)
        return _snapshot(records, nodes, pods, dra, adds_nodes=adds_nodes)


def _snapshot(
    records: wire.Records, listed: Mapping[str, ConvertedNode], pods: ConvertedPods, dra: Dra, *, adds_nodes: bool
) -> Snapshot:
    nodes = [converted.node for converted in listed.values()]
    nodes += [unreadable_node(record) for record in records.unreadable if record.kind == "Node"]
    nodes.sort(key=lambda node: natural_key(node.name))
    ranges = LimitRanges(records)
    limits = (*namespaces.limits(records, dra), *ranges.limits())

    snapshot = Snapshot(
        scheduler="kubernetes",
        version=records.version,
        observed_at=records.observed_at,
        viewer=Viewer(queue=records.namespace) if records.namespace else None,
        shows_placement_rules=records.has_placement_rules,
        warnings=(
            *records.notices,
            *_unreadable(records),
            *_doubts(records, nodes, pods),
            *_card_doubts(listed),
            *_virtual_nodes(nodes),
            *dra.warnings,
            *(warning for converted in listed.values() for warning in converted.warnings),
        ),
        adds_nodes=adds_nodes,
        has_unread_devices=dra.has_unread_devices,
        expects_devices=dra.expects_devices,
        device_classes=dra.device_classes(),
        priority_classes=priorities.priority_classes(records),
        has_all_priority_classes=priorities.has_all_classes(records),
        disruption_budgets=priorities.disruption_budgets(records),
        totals=totals_of(nodes),
        nodes=None if records.nodes is None else tuple(nodes),
        jobs=None if records.pods is None else tuple(pods.jobs),
        queues=namespaces.queues(records, limits, ranges),
        limits=limits,
        limits_read="everybody" if records.has_all("ResourceQuota") else "nobody" if records.quotas is None else "user",
    )
    return with_job_queues(snapshot, records, pods.converter)


def _unreadable(records: wire.Records) -> Iterator[Notice]:
    by_kind: defaultdict[str, list[wire.Unreadable]] = defaultdict(list)
    for record in records.unreadable:
        by_kind[record.kind].append(record)
    for kind, found in by_kind.items():
        names = some_of([f"{record.namespace}/{record.name}".lstrip("/") for record in found], 10)
        message = f"cannot read the {kind} {names} ({found[0].problem}), so what depends on it is unknown"
        yield Gap.NODES_INCOMPLETE.notice(message) if kind in _HOLD_CAPACITY else Notice("unreadable_record", message)


def _doubts(records: wire.Records, nodes: Sequence[Node], pods: ConvertedPods) -> Iterator[Notice]:
    bad_nodes = [
        f"the node {node.name} ({key})"
        for node in nodes
        for key, ledger in node.resources.items()
        if node.resource_info and None in (ledger.total, ledger.allocatable)
    ]
    if bad := bad_nodes + pods.bad_quantities:
        yield Notice("unreadable_record", f"not a valid quantity in {some_of(bad, 10)}, so that figure is unknown")
    if records.has_all("Node"):
        listed = {node.name for node in nodes}
        strays = [
            f"{tenant.id} on {name}"
            for name, tenants in pods.tenants.items()
            if name not in listed
            for tenant in tenants
        ]
        if strays:
            yield Notice("job_on_unknown_node", f"in no total, because the node is not listed: {some_of(strays)}")


def _virtual_nodes(nodes: Sequence[Node]) -> Iterator[Notice]:
    if names := [node.name for node in nodes if node.virtual]:
        yield Notice("virtual_nodes", f"in no total, because a virtual node's capacity is made up: {some_of(names)}")


def _card_doubts(nodes: Mapping[str, ConvertedNode]) -> Iterator[Notice]:
    doubted = sorted((name for name, converted in nodes.items() if converted.doubts), key=natural_key)
    for doubt, (code, message) in _CARD_DOUBTS.items():
        if names := [name for name in doubted if doubt in nodes[name].doubts]:
            yield Notice(code, message.format(some_of(names)))
