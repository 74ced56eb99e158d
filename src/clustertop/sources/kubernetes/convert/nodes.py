"""Nodes: their state, and a ledger for each resource."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import USABLE_STATES, Ledger, Node, NodeState, Notice, Restriction, add_amounts, known_sum
from clustertop.model.keys import class_of
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import shared_cards
from clustertop.sources.kubernetes.convert.accelerators import Offer, classify
from clustertop.sources.kubernetes.convert.accounts import Account, Accounts, Tenant
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.kubernetes.convert.quantity import amount

_ROLE_PREFIX = "node-role.kubernetes.io/"
_CORDON = "node.kubernetes.io/unschedulable"
_DOWN_TAINTS = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "node.kubernetes.io/out-of-service"


_FAULT_TAINTS = re.compile(r"node\.kubernetes\.io/.*|ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt(ed|ion)")
_GPU, _GPU_COUNT = "nvidia.com/gpu", "nvidia.com/gpu.count"


@dataclass(frozen=True)
class Host:
    node: wire.Node
    offers: Mapping[str, Offer]
    """By native name. Nodes that offer the same share one mapping."""


class _Standing(NamedTuple):
    state: NodeState
    reason: Notice | None = None
    since: datetime | None = None


def hosts_of(records: wire.Records) -> dict[str, Host]:
    shared: dict[tuple[tuple[str, Offer], ...], dict[str, Offer]] = {}
    hosts = {}
    for node in records.nodes or ():
        sizes = {**(node.status.allocatable or {}), **node.status.capacity}
        present = {name for name, size in sizes.items() if amount(name, size) != 0}
        offers = {name: classify(name, node.metadata.labels, present, records.resource_names) for name in sizes}
        offers |= {
            name: offer for name, offer in shared_cards.inflated(node, offers) if name not in records.resource_names
        }
        hosts[node.metadata.name] = Host(node, shared.setdefault(tuple(offers.items()), offers))
    return hosts


def convert_node(
    host: Host, tenants: Sequence[Tenant] | None, dra: Dra, usage: wire.ResourceList, context: str | None
) -> Node:
    """`tenants` is `None` if we may not have seen every pod on it."""
    meta = host.node.metadata
    taints = [taint for taint in host.node.spec.taints if taint.effect != "PreferNoSchedule"]
    standing = _standing(host.node, taints)
    usable = standing.state in USABLE_STATES
    accounts = _accounts(host, tenants)
    devices = shared_cards.settle(host.node, accounts, tenants) + dra.settle(meta.name, accounts)
    _note_vanished_cards(meta.labels, accounts)
    # Plugins leave a 0 behind for what a node does not have.
    accounts = {
        key: each
        for key, each in accounts.items()
        if each.total != 0 or each.allocated or each.info.expected or key in ("cpu", "memory")
    }
    if not usable:
        devices = [replace(each, state="unavailable") if each.state == "free" else each for each in devices]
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
        address=next((each.address for each in host.node.status.addresses if each.type == "InternalIP"), None),
        roles=_roles(meta.labels),
        state=standing.state,
        native_state=_native_state(host.node),
        reason=standing.reason,
        since=standing.since,
        labels=meta.labels,
        restrictions=tuple(_restriction(taint) for taint in taints),
        resources=ledgers,
        resource_info={key: account.info for key, account in accounts.items()},
        devices=tuple(devices) or None,
        check_command=shlex.join(
            ["kubectl", *(["--context", context] if context else []), "describe", "node", meta.name]
        ),
    )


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


def _note_vanished_cards(labels: Mapping[str, str], accounts: Accounts) -> None:
    """When the device plugin dies or loses a card, capacity falls too, and only the label still has the count."""
    offered = [each for key, each in accounts.items() if key.startswith("gpu") or "gpu-mem" in key]
    whole = next(
        (each for key, each in accounts.items() if class_of(key) == "gpu" and each.info.native_name == _GPU), None
    )
    count = amount(_GPU, labels.get(_GPU_COUNT))
    if (
        whole
        and count
        and whole.total is not None
        and count > whole.total
        and all(each is whole or not each.total for each in offered)
    ):
        whole.info = replace(whole.info, expected=count)


def _ready(node: wire.Node) -> wire.NodeCondition | None:
    return next((condition for condition in node.status.conditions if condition.type == "Ready"), None)


def _standing(node: wire.Node, taints: Sequence[wire.Taint]) -> _Standing:
    ready = _ready(node)
    if ready and ready.status != "True":
        words = ready.message or ("the kubelet is not ready" if ready.status == "False" else "the kubelet is silent")
        return _Standing("down", Notice(ready.reason or "NotReady", words), ready.last_transition_time)
    if lost := next((taint for taint in taints if taint.key in _DOWN_TAINTS), None):
        return _Standing("down", Notice("NotReady", f"tainted {lost.key}"), lost.time_added)
    cordon = next((taint for taint in taints if taint.key == _CORDON), None)
    if node.spec.unschedulable or cordon:
        return _Standing("draining", Notice("SchedulingDisabled", "cordoned"), cordon.time_added if cordon else None)
    if ready is None:
        return _Standing("unknown", Notice("NoStatus", "the node has not said whether it is ready"))
    if taints:
        words = "tainted " + ", ".join(str(_restriction(taint)) for taint in taints)
        return _Standing("restricted", Notice("Tainted", words), taints[0].time_added)
    return _Standing("ready", since=ready.last_transition_time)


def _native_state(node: wire.Node) -> str:
    """As `kubectl get nodes` words it."""
    ready = _ready(node)
    word = "Unknown" if ready is None else "Ready" if ready.status == "True" else "NotReady"
    return f"{word},SchedulingDisabled" if node.spec.unschedulable else word


def _restriction(taint: wire.Taint) -> Restriction:
    return Restriction(
        kind="taint",
        key=taint.key,
        value=taint.value or None,
        effect=taint.effect or None,
        fault=bool(_FAULT_TAINTS.fullmatch(taint.key)),
    )


def _roles(labels: Mapping[str, str]) -> tuple[str, ...]:
    roles = {label.removeprefix(_ROLE_PREFIX) for label in labels if label.startswith(_ROLE_PREFIX)}
    return tuple(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))
