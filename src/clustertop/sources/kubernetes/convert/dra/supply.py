"""The devices that drivers publish, apart from who holds them. They change seldom, and cost much to work out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert.dra.cards import grouped
from clustertop.sources.kubernetes.convert.dra.classes import Classes
from clustertop.sources.kubernetes.convert.dra.devices import Pool, Published, published


class Supply(NamedTuple):
    made_from: object
    classes: Classes
    devices: Sequence[Published]
    groups_by_node: Mapping[str, Sequence[Sequence[Published]]]
    """Each group makes one card."""
    elsewhere: Sequence[Published]
    """Those that belong to no single node."""


def supply_of(records: wire.Records, earlier: Supply | None) -> Supply:
    listed_classes = records.classes if is_whole(records, "DeviceClass") else None
    made_from = (
        (records.slices, listed_classes, records.taint_rules),
        (records.incomplete, {record.kind for record in records.unreadable}),
        (records.version, records.resource_names),
    )
    if earlier and earlier.made_from == made_from:
        return earlier
    classes = Classes(listed_classes, records.resource_names)
    devices = list(published(records, classes))
    _doubt_counters_across_nodes(devices)
    by_node: defaultdict[str, list[Published]] = defaultdict(list)
    for device in devices:
        by_node[device.node].append(device)
    elsewhere = by_node.pop("", [])
    groups = {node: list(grouped(of_node)) for node, of_node in by_node.items()}
    return Supply(made_from, classes, devices, groups, elsewhere)


def is_whole(records: wire.Records, kind: str) -> bool:
    return records.has_all(kind) and all(record.kind != kind for record in records.unreadable)


def _doubt_counters_across_nodes(devices: Sequence[Published]) -> None:
    """A card lies on one node, so it cannot show what other nodes' devices draw from the same counters."""
    nodes: defaultdict[tuple[Pool, object], set[str]] = defaultdict(set)
    for device in devices:
        for counter in device.consumes:
            nodes[device.pool, counter].add(device.node)
    for device in devices:
        if any(len(nodes[device.pool, counter]) > 1 for counter in device.consumes):
            device.uncertain = True
