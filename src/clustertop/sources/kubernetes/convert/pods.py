"""Pods as jobs. Alike pods share their parts, so each distinct size and placement is worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model import (
    WAITING_STATES,
    Allocation,
    Amounts,
    Chunk,
    Constraint,
    HeldPieces,
    Job,
    Notice,
    Toleration,
    add_amounts,
)
from clustertop.model.job import HostPort, JobSelector, Queueing
from clustertop.model.keys import class_of, is_accelerator
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import placement, placement_rules, pod_sizes, pod_states, shared_cards
from clustertop.sources.kubernetes.convert.accelerators import HINTS, PODS, asked_key
from clustertop.sources.kubernetes.convert.accounts import Tenant
from clustertop.sources.kubernetes.convert.cards import fractions
from clustertop.sources.kubernetes.convert.cards.claims import CardAsks, card_asks
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.kubernetes.convert.nodes import Host
from clustertop.sources.kubernetes.convert.quantity import amount, nanos, rounded

_NO_LABELS: Mapping[str, str] = {}


class _Amounts(NamedTuple):
    requested: Amounts
    limits: Amounts
    holds: Amounts
    chunks: tuple[Chunk, ...]
    unplaced_shares: tuple[str, ...]
    """What a waiting pod asks of cards that cannot be judged card by card."""
    class_names: tuple[str, ...]
    """The resource names in a placed pod that DRA classes go by."""


class _Placing(NamedTuple):
    constraints: tuple[tuple[Constraint, ...], ...]
    tolerations: tuple[Toleration, ...]
    required_labels: tuple[tuple[str, str], ...]
    avoids: tuple[JobSelector, ...]


@dataclass(slots=True)
class _Template:
    requests: pod_sizes.Sizes
    limits: pod_sizes.Sizes
    required_labels: Mapping[str, str]
    unreadable: list[str]
    waiting_reason: str | None
    trouble: Notice | None
    host_ports: tuple[HostPort, ...]
    by_offers: dict[int, _Amounts] = field(default_factory=dict)


class ConvertedPod(Struct, gc=False):
    node_name: str
    job: Job
    tenant: Tenant | None
    bad_quantities: str | None
    uses_dra: bool
    """Whether its Job depends on claims, which can change while the pod does not."""


@dataclass
class SharedWork:
    """What has been worked out for the parts that pods share, by the ids of those parts."""

    templates: dict[tuple[object, ...], _Template] = field(default_factory=dict)
    placings: dict[tuple[int, ...], _Placing] = field(default_factory=dict)
    groups: dict[tuple[object, ...], tuple[str | None, str | None]] = field(default_factory=dict)
    tolerations: dict[int, tuple[Toleration, ...]] = field(default_factory=dict)
    owners_of_parts: list[object] = field(default_factory=list)
    """An id is unique only while its object lives, so these are kept."""


class PodConverter:
    def __init__(
        self, records: wire.Records, hosts: Mapping[str, Host], dra: Dra, used: Mapping[str, Amounts], work: SharedWork
    ) -> None:
        self._configured = records.resource_names
        self._sum_first = pod_sizes.sums_before_comparing(records)
        self._hosts = hosts
        self._kinds_of_node = {id(host.offers): host.offers for host in hosts.values()}.values()
        self._dra = dra
        self._used = used
        self._queues: dict[str, tuple[str]] = {}
        self._templates, self._placings, self._groups = work.templates, work.placings, work.groups
        self._tolerations, self._keep = work.tolerations, work.owners_of_parts.append

    def job(self, pod: wire.Pod) -> Job:
        return self.convert(pod).job

    def convert(self, pod: wire.Pod) -> ConvertedPod:
        meta, spec, status = pod.metadata, pod.spec, pod.status
        pod_id, labels = id_of(meta), meta.labels or _NO_LABELS
        placing = self._placing(spec)
        template = self._template(pod, placing)
        host = self._hosts.get(spec.node_name)
        requested, limits, holds, chunks, unplaced_shares, class_names = self._amounts(template, host, spec)
        state = pod_states.state_of(pod)
        pieces: tuple[HeldPieces, ...] = ()
        if state == "running" and host:
            holds, pieces = shared_cards.true_holding(pod, host.node, host.offers, host.sharing.pools, holds)
        if meta.annotations:
            requested, chunks = fractions.with_fraction(meta.annotations, requested, chunks)
        with_devices, constraints = holds, placing.constraints
        claimed: tuple[HeldPieces, ...] = ()
        has_claims = self._dra.concerns(pod_id, pod)
        if state == "running" and class_names:
            self._expect_claim(pod_id, host, class_names)
        if state == "running" and has_claims:
            devices, claimed = self._dra.held_by(pod_id, pod)
            served = _served_by_dra(devices, host)
            requested, limits = _with_devices(requested, devices, served), _with_devices(limits, devices, served)
            holds, chunks = _with_devices(holds, {}, served), (Chunk(1, _without_hints(requested)),)
            with_devices = _with_devices(holds, devices, served, keep_model=True)
        elif state != "finished" and spec.resource_claims:
            waiting = self._dra.wanted_by(pod)
            wanted = _with_devices(chunks[0].resources, waiting.amounts, set())
            chunks = (replace(chunks[0], resources=wanted, device_claims=waiting.claims),)
            requested = _with_devices(requested, waiting.demand, set())
            limits = _with_devices(limits, waiting.demand, set())
            if waiting.constraints:
                constraints = tuple(choice + waiting.constraints for choice in constraints or [()])
        allocations: tuple[Allocation, ...] = ()
        tenant = bad_quantities = None
        if state == "running":
            tenant = Tenant(pod_id, labels, holds, pieces)
            allocations = (Allocation(spec.node_name, with_devices, pieces + claimed),)
        if template.unreadable and state != "finished":
            bad_quantities = f"{pod_id} ({', '.join(template.unreadable)})"
        group_kind, group = self._group(meta) if meta.owner_references else (None, None)
        # The containers of a pod that is being deleted are meant to stop.
        is_ending = state == "running" and meta.deletion_timestamp is not None
        trouble = template.trouble if state == "running" and not is_ending else None
        reason = trouble if state == "running" else pod_states.reason_of(pod)
        native_state = trouble.code if trouble else template.waiting_reason or status.phase or None
        job = Job(
            id=pod_id,
            uid=meta.uid or None,
            name=meta.name,
            group=group,
            group_kind=group_kind,
            queues=self._queues.setdefault(meta.namespace, (meta.namespace,)),
            state=state,
            native_state="Terminating" if meta.deletion_timestamp else native_state,
            reason=pod_states.why_ending(pod) if is_ending else reason,
            waits_for=pod_states.waits_for(pod, reason) if trouble or state in WAITING_STATES else None,
            priority=spec.priority,
            qos=spec.priority_class_name or None,
            queueing=_nomination(status) if status.nominated_node_name and state == "pending" else None,
            requested=requested,
            limits=limits,
            used=self._used.get(pod_id),
            chunks=chunks,
            constraints=constraints,
            tolerations=placing.tolerations,
            allocations=allocations,
            labels=labels,
            submitted_at=meta.creation_timestamp,
            started_at=status.start_time,
            is_starting=state == "running" and status.phase == "Pending",
            is_ending=is_ending,
            ended_at=pod_states.end_of(status) if state == "finished" else None,
            ending=pod_states.ending_of(pod, reason) if state == "finished" else None,
            time_limit_seconds=spec.active_deadline_seconds,
            placement_rules=placement_rules.rules_of(pod, template.host_ports, placing.avoids, unplaced_shares),
        )
        return ConvertedPod(spec.node_name, job, tenant, bad_quantities, has_claims or bool(class_names))

    def _expect_claim(self, pod_id: str, host: Host | None, class_names: Sequence[str]) -> None:
        allocatable = (host.node.status.allocatable or {}) if host else {}
        if host and any(not amount(name, allocatable.get(name, 0)) for name in class_names):
            self._dra.expect_claim(pod_id, host.node.metadata.name)

    def _group(self, meta: wire.PodMeta) -> tuple[str | None, str | None]:
        identity = id(meta.owner_references), id(meta.labels), meta.namespace
        if (group := self._groups.get(identity)) is None:
            group = self._groups[identity] = _owner(meta)
            self._keep(meta)
        return group

    def _placing(self, spec: wire.PodSpec) -> _Placing:
        identity = id(spec.node_selector), id(spec.affinity), id(spec.tolerations)
        if (placing := self._placings.get(identity)) is None:
            if (tolerations := self._tolerations.get(id(spec.tolerations))) is None:
                tolerations = self._tolerations[id(spec.tolerations)] = placement.tolerations(spec)
            self._keep(spec)
            constraints = placement.constraints(spec)
            labels = tuple(placement.pinned_labels(constraints).items())
            placing = self._placings[identity] = _Placing(
                constraints, tolerations, labels, placement_rules.avoided(spec)
            )
        return placing

    def _template(self, pod: wire.Pod, placing: _Placing) -> _Template:
        spec, status = pod.spec, pod.status
        identity = (
            id(spec.containers),
            id(spec.init_containers),
            id(spec.overhead),
            id(spec.resources),
            placing.required_labels,
            id(status.container_statuses),
            id(status.init_container_statuses),
            id(status.resources),
            id(status.allocated_resources),
            bool(status.conditions) and pod_sizes.resize_is_infeasible(pod),
        )
        if (template := self._templates.get(identity)) is None:
            self._keep(pod)
            requests = pod_sizes.pod_requests(pod, sum_first=self._sum_first)
            waits = (container.state and container.state.waiting for container in status.container_statuses)
            template = self._templates[identity] = _Template(
                requests,
                pod_sizes.pod_limits(pod),
                dict(placing.required_labels),
                unreadable=[name for name, size in requests.items() if size is None],
                waiting_reason=next((container.reason for container in waits if container), None),
                trouble=pod_states.trouble_of(status),
                host_ports=placement_rules.host_ports(spec),
            )
        return template

    def _amounts(self, template: _Template, host: Host | None, spec: wire.PodSpec) -> _Amounts:
        offers = host.offers if host else None
        if (amounts := template.by_offers.get(id(offers))) is None:
            names = {**template.requests, **template.limits}
            asked = {name: asked_key(name, template.required_labels, names, self._configured) for name in names}
            asked |= {name: key for name in names if (key := self._class_key(name, asked[name]))}
            given = {name: self._given_key(name, key, host) for name, key in asked.items()}
            for name, key in given.items():
                if class_of(asked[name]) != class_of(key):  # a "GPU" that is handed out as a share
                    asked[name] = class_of(key) if is_accelerator(key) else key
            requested = _rekeyed(template.requests, asked) | {PODS: 1}
            holds = _rekeyed(template.requests, given) | {PODS: 1}
            chunk = Chunk(1, _without_hints(requested))
            asks = CardAsks()
            if host is None:
                asks = card_asks(spec, asked)
                chunk = Chunk(1, chunk.resources, _native_names(asked), claims=asks.claims)
            class_names = tuple(name for name in names if host and self._dra.resource_key(name))
            amounts = _Amounts(
                requested, _rekeyed(template.limits, asked), holds, (chunk,), asks.not_judged, class_names
            )
            template.by_offers[id(offers)] = amounts
        return amounts

    def _class_key(self, name: str, asked: str) -> str | None:
        """A name that means nothing else to us means the accelerators of the DRA class that goes by it."""
        key = None if is_accelerator(asked) else self._dra.resource_key(name)
        is_offered = any(name in offers for offers in self._kinds_of_node)
        return class_of(key) if key and is_accelerator(key) and not is_offered else None

    def _given_key(self, name: str, asked: str, host: Host | None) -> str:
        """What its node means by a name. For a pod without one, what all the nodes that offer it agree on."""
        if host:
            return host.offers[name].key if name in host.offers else asked
        classes = {class_of(offers[name].key) for offers in self._kinds_of_node if name in offers}
        return classes.pop() if len(classes) == 1 and classes.isdisjoint({class_of(asked), "other"}) else asked


def unreadable_job(record: wire.Unreadable, hosts: Mapping[str, Host]) -> Job:
    """It still holds something on its node, but nobody can say how much."""
    offers = hosts[record.node].offers.values() if record.node and record.node in hosts else ()
    holds = (Allocation(record.node, {offer.key: None for offer in offers}),) if record.node else ()
    return Job(
        id=f"{record.namespace}/{record.name}",
        name=record.name,
        queues=(record.namespace,),
        state="running" if record.node else "pending",
        allocations=None if record.node is None else holds,
    )


def _nomination(status: wire.PodStatus) -> Queueing:
    return Queueing(planned_nodes=(status.nominated_node_name,))


def id_of(meta: wire.Meta) -> str:
    return f"{meta.namespace}/{meta.name}"


def _owner(meta: wire.PodMeta) -> tuple[str | None, str | None]:
    owner = next((owner for owner in meta.owner_references if owner.controller), meta.owner_references[0])
    if owner.kind == "Node":  # a static pod belongs to no workload
        return None, None
    suffix = f"-{(meta.labels or {}).get('pod-template-hash')}"
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return "Deployment", f"{meta.namespace}/{owner.name.removesuffix(suffix)}"
    return owner.kind, f"{meta.namespace}/{owner.name}"


def _rekeyed(sizes: pod_sizes.Sizes, keys: Mapping[str, str]) -> dict[str, int | None]:
    amounts: dict[str, int | None] = {}
    for name, size in sizes.items():
        add_amounts(amounts, {keys[name]: size})
    return amounts


def _native_names(asked: Mapping[str, str]) -> Mapping[str, str]:
    """Only a node that offers these very names will do, or one with devices of a DRA class that goes by them."""
    return {key: name for name, key in asked.items() if is_accelerator(key)}


def _without_hints(requested: Amounts) -> Amounts:
    return requested if HINTS.isdisjoint(requested) else {key: requested[key] for key in requested if key not in HINTS}


def _served_by_dra(devices: Amounts, host: Host | None) -> set[str]:
    """A DRA driver can stand in for a device plugin, whose resource name then only leads to the claim."""
    if host is None:
        return set()
    capacity = host.node.status.capacity  # a plugin that was removed leaves a 0 behind
    plugins = {class_of(offer.key) for name, offer in host.offers.items() if amount(name, capacity.get(name)) != 0}
    return {class_of(key) for key in devices if is_accelerator(key)} - plugins


def _with_devices(amounts: Amounts, devices: Amounts, served: set[str], *, keep_model: bool = False) -> Amounts:
    merged = {key: size for key, size in amounts.items() if class_of(key) not in served}
    for key, count in devices.items():
        add_amounts(merged, {class_of(key) if is_accelerator(key) and not keep_model else key: count})
    return merged


def measured_use(metrics: Sequence[wire.PodMetrics]) -> dict[str, Amounts]:
    return {id_of(of_pod.metadata): _measured(of_pod) for of_pod in metrics}


def _measured(metrics: wire.PodMetrics) -> Amounts:
    sizes: dict[str, int | None] = {}
    for container in metrics.containers:
        add_amounts(
            sizes, {name: nanos(container.usage[name]) for name in ("cpu", "memory") if name in container.usage}
        )
    return {name: rounded(name, size) for name, size in sizes.items()}
