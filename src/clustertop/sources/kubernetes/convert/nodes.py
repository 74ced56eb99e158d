"""Nodes, with a ledger for each resource."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import USABLE_STATES, Ledger, Node, Notice, add_amounts, known_sum
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import clouds, labelled_cards, node_states, shared_cards
from clustertop.sources.kubernetes.convert.accelerators import Offer, classify
from clustertop.sources.kubernetes.convert.accounts import Account, Accounts, Inventory, Tenant
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.kubernetes.convert.quantity import amount

_ROLE_PREFIX = "node-role.kubernetes.io/"


@dataclass(frozen=True)
class Host:
    node: wire.Node
    offers: Mapping[str, Offer]
    """By native name. Nodes that offer the same share one mapping."""
    sharing: shared_cards.Sharing


class Doubt(Enum):
    """What is odd about a node's cards. One warning names all the nodes that have it."""

    CARDS_NOT_OFFERED = auto()
    SHARES_UNPLACED = auto()
    MORE_GPUS_THAN_CARDS = auto()
    MIG_PARENTS_OFFERED = auto()


class ConvertedNode(NamedTuple):
    node: Node
    doubts: Sequence[Doubt]
    warnings: Sequence[Notice]
    host: Host
    made_from: object
    """All else that it depends on."""


def hosts_of(records: wire.Records, earlier: Mapping[str, Host]) -> dict[str, Host]:
    """A node that has not changed keeps its `earlier` Host."""
    kinds = {id(host.offers): host.offers for host in earlier.values()}
    shared = {tuple(offers.items()): offers for offers in kinds.values()}
    hosts = {}
    for node in records.nodes or ():
        if (known := earlier.get(node.metadata.name)) and known.node == node:
            hosts[node.metadata.name] = known
            continue
        sizes = {**(node.status.allocatable or {}), **node.status.capacity}
        present = {name for name, size in sizes.items() if amount(name, size) != 0}
        offers = {name: classify(name, node.metadata.labels, present, records.resource_names) for name in sizes}
        sharing = shared_cards.sharing_of(node, offers, records.resource_names)
        hosts[node.metadata.name] = Host(node, shared.setdefault(tuple(offers.items()), offers), sharing)
    return hosts


class NodeConverter:
    def __init__(self, records: wire.Records, dra: Dra) -> None:
        self._dra = dra
        self._usage = {metrics.metadata.name: metrics.usage for metrics in records.node_metrics or ()}
        self._kubectl = ["kubectl", "--context", records.context] if records.context else ["kubectl"]

    def convert(self, host: Host, tenants: Sequence[Tenant] | None, earlier: ConvertedNode | None) -> ConvertedNode:
        """`tenants` is `None` if we may not have seen every pod on it. A Node that is as it was stays one object."""
        name = host.node.metadata.name
        made_from = tenants, self._usage.get(name), self._dra.state_of(name), self._kubectl
        if earlier and earlier.host is host and earlier.made_from == made_from:
            return earlier
        doubts: list[Doubt] = []
        # A virtual node's capacity is made up, so it must reach no total.
        is_virtual = clouds.is_virtual(host.node)
        inventory = Inventory(host.node, tenants, {}) if is_virtual else self._inventory(host, tenants, doubts)
        node = self._node(host, inventory, is_virtual=is_virtual)
        if earlier and earlier.node == node:
            node = earlier.node
        return ConvertedNode(node, doubts, inventory.warnings, host, made_from)

    def _node(self, host: Host, inventory: Inventory, *, is_virtual: bool) -> Node:
        meta = host.node.metadata
        taints = [taint for taint in host.node.spec.taints if taint.effect != "PreferNoSchedule"]
        standing = node_states.standing_of(host.node, taints)
        usable = standing.state in USABLE_STATES
        accounts, devices = inventory.accounts, inventory.devices
        if not usable:
            devices = [replace(device, state="unavailable") if device.state == "free" else device for device in devices]
        usage = self._usage.get(meta.name, {})
        ledgers = {
            key: Ledger.of(
                total=account.total,
                allocatable=account.allocatable,
                allocated=account.allocated,
                blocked=account.blocked,
                usable=usable,
                restricted=bool(taints) and any(taint.key != account.info.native_name for taint in taints),
                used=amount(key, usage.get(key)),
            )
            for key, account in accounts.items()
        }
        return Node(
            name=meta.name,
            address=next((entry.address for entry in host.node.status.addresses if entry.type == "InternalIP"), None),
            roles=_roles(meta.labels),
            state=standing.state,
            native_state=node_states.native_state(host.node),
            reason=standing.reason,
            since=standing.since,
            labels=meta.labels,
            restrictions=tuple(node_states.restriction_of(taint) for taint in taints),
            resources=ledgers,
            resource_info={key: account.info for key, account in accounts.items()},
            devices=tuple(devices) or None,
            cards=tuple(inventory.cards),
            offers=tuple(inventory.offers),
            check_command=shlex.join([*self._kubectl, "describe", "node", meta.name]),
            virtual=is_virtual,
        )

    def _inventory(self, host: Host, tenants: Sequence[Tenant] | None, doubts: list[Doubt]) -> Inventory:
        inventory = Inventory(host.node, tenants, _accounts(host, tenants))
        shared_cards.settle(inventory, host.sharing.pools)
        self._dra.settle(inventory)
        if inventory.has_unplaced_shares:
            doubts.append(Doubt.SHARES_UNPLACED)
        if inventory.offers_mig_parents:
            doubts.append(Doubt.MIG_PARENTS_OFFERED)
        if host.sharing.has_unlabelled_slices:
            doubts.append(Doubt.MORE_GPUS_THAN_CARDS)
        if labelled_cards.mark_vanished(inventory):
            doubts.append(Doubt.CARDS_NOT_OFFERED)
        # Plugins leave a 0 behind for what a node does not have.
        inventory.accounts = {
            key: account
            for key, account in inventory.accounts.items()
            if account.total != 0 or account.allocated or account.info.has_vanished_devices or key in ("cpu", "memory")
        }
        return inventory


def unreadable_node(record: wire.Unreadable) -> Node:
    unknown = Ledger.of(total=None, allocatable=None, allocated=None, usable=False)
    reason = Notice("unreadable", record.problem)
    return Node(name=record.name, state="unknown", reason=reason, resources={"cpu": unknown, "memory": unknown})


def _accounts(host: Host, tenants: Sequence[Tenant] | None) -> Accounts:
    held: dict[str, int | None] = {}
    for tenant in tenants or ():
        add_amounts(held, tenant.holds)
    capacity, allocatable = host.node.status.capacity, host.node.status.allocatable
    accounts: Accounts = {}
    for name, (key, info) in host.offers.items():
        offered = amount(name, (capacity if allocatable is None else allocatable).get(name, 0))
        total = amount(name, capacity[name]) if name in capacity else offered
        if (twin := accounts.get(key)) and twin.total != 0:  # two names, one key: two vendors without model labels
            twin.total, twin.allocatable = known_sum([twin.total, total]), known_sum([twin.allocatable, offered])
        else:
            accounts[key] = Account(info, total, offered, None if tenants is None else held.get(key, 0))
    return accounts


def _roles(labels: Mapping[str, str]) -> tuple[str, ...]:
    roles = {label.removeprefix(_ROLE_PREFIX) for label in labels if label.startswith(_ROLE_PREFIX)}
    return tuple(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))
