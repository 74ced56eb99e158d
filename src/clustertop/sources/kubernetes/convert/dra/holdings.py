"""Who holds which DRA devices, what waiting pods claim, and what that leaves on each node."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import (
    NODE_NAME,
    Amounts,
    Card,
    Constraint,
    Device,
    DeviceState,
    HeldPieces,
    Notice,
    add_amounts,
    known_sum,
)
from clustertop.model.device_claim import DeviceClaim, DeviceClass, DeviceOffer
from clustertop.model.keys import class_of, is_accelerator, other_key
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert.accounts import Accounts, Inventory
from clustertop.sources.kubernetes.convert.dra.accounts import add_card, is_counted, memory_of
from clustertop.sources.kubernetes.convert.dra.cards import card_of, held_draws
from clustertop.sources.kubernetes.convert.dra.claims import claim_of
from clustertop.sources.kubernetes.convert.dra.classes import IMPLICIT_PREFIX
from clustertop.sources.kubernetes.convert.dra.devices import DeviceId, Published
from clustertop.sources.kubernetes.convert.dra.supply import Supply, is_whole, supply_of
from clustertop.sources.kubernetes.wire import dra
from clustertop.text import some_of

UNKNOWN_CLAIMS = other_key("resourceclaims")
"""Stands in a request for claims that we could not read."""


class _Place(NamedTuple):
    device: Published
    card: Card
    position: int


@dataclass(eq=False)
class _OnNode:
    """A node's cards, with what they were made from."""

    groups: Sequence[Sequence[Published]]
    use: object
    cards: Sequence[tuple[Card, Sequence[Published]]]


class Waiting(NamedTuple):
    """What a waiting pod's claims ask for."""

    demand: Amounts
    """A claim that several pods wait for is only the first one's demand, so that sums stay right."""
    amounts: Amounts
    claims: tuple[DeviceClaim, ...]
    constraints: tuple[Constraint, ...]
    """A claim that has its devices already keeps the pod on their node."""


class Dra:
    def __init__(self, records: wire.Records, earlier: "Dra | None" = None) -> None:
        """What has not changed since the `earlier` read of this cluster is taken over from that."""
        self._supply: Supply = supply_of(records, earlier._supply if earlier else None)
        self._classes = self._supply.classes
        self._claims = {(claim.metadata.namespace, claim.metadata.name): claim for claim in records.claims or ()}
        self._knows_use = is_whole(records, "ResourceClaim")
        self._results: defaultdict[DeviceId, list[dra.DeviceResult]] = defaultdict(list)
        self._holders: defaultdict[DeviceId, list[str]] = defaultdict(list)
        self._by_pod: defaultdict[str, list[dra.ResourceClaim]] = defaultdict(list)
        for claim in self._claims.values():
            self._note_holders(claim)
        devices, self._elsewhere = self._supply.devices, self._supply.elsewhere
        self._on_nodes: dict[str, _OnNode] = {
            node: self._on_node(groups, earlier._on_nodes.get(node) if earlier else None)
            for node, groups in self._supply.groups_by_node.items()
        }
        self._places = {
            device.id: _Place(device, card, position)
            for on_node in self._on_nodes.values()
            for card, group in on_node.cards
            for position, device in enumerate(group)
        }
        self._counted: set[tuple[str, str]] = set()
        self._with_unlisted_claims: set[str] = set()
        self.warnings = list(_pool_warnings(devices))
        self.expects_devices = any(not device.pool.is_complete for device in devices)
        is_unread = records.slices is None and (
            "ResourceSlice" in records.incomplete or any(pod.spec.resource_claims for pod in records.pods or ())
        )
        self.has_unread_devices = is_unread or any(is_accelerator(device.key) for device in self._elsewhere)
        self._is_unread = is_unread or "ResourceSlice" in records.incomplete

    def _on_node(self, groups: Sequence[Sequence[Published]], earlier: _OnNode | None) -> _OnNode:
        ids = [device.id for group in groups for device in group]
        use = [(self._results.get(device_id), self._holders.get(device_id)) for device_id in ids]
        if earlier and earlier.groups is groups and earlier.use == use:
            return earlier
        return _OnNode(groups, use, [(card_of(group, self._results), group) for group in groups])

    @property
    def meanings(self) -> object:
        """While this stays equal, every resource name means what it meant."""
        return self._classes.selectors, self._classes.by_resource_name

    def state_of(self, node: str) -> object:
        """While this stays equal, `settle` does the same to the node. Its pods must have been through `held_by`."""
        on_node = self._on_nodes.get(node)
        return on_node and (on_node, self._knows_use, node in self._with_unlisted_claims)

    def device_classes(self) -> tuple[DeviceClass, ...] | None:
        if not self._classes.are_known:
            return None
        elsewhere = {name for device in self._elsewhere for name in (*device.classes, *device.doubtful_classes)}
        by_resource_name = self._classes.by_resource_name
        return tuple(
            DeviceClass(
                name=name,
                resource_names=tuple(resource for resource, owner in by_resource_name.items() if owner == name),
                has_devices_elsewhere=self._is_unread or name in elsewhere,
            )
            for name in self._classes.selectors
        )

    def class_key(self, name: str) -> str:
        return self._classes.class_key(name)

    def resource_key(self, resource_name: str) -> str | None:
        """The key of the devices that a pod gets under this name, if it is a device class's."""
        if resource_name.startswith(IMPLICIT_PREFIX):
            return self.class_key(resource_name.removeprefix(IMPLICIT_PREFIX))
        name = self._classes.by_resource_name.get(resource_name)
        return self.class_key(name) if name else None

    @property
    def pods_with_claims(self) -> Collection[str]:
        return self._by_pod.keys()

    def concerns(self, pod_id: str, pod: wire.Pod) -> bool:
        return bool(pod.spec.resource_claims) or pod_id in self._by_pod

    def expect_claim(self, pod_id: str, node: str) -> None:
        """For a placed pod that asks by a class's resource name, where no device plugin serves that name.

        The scheduler has made it a claim, and until that is listed nobody can say which device the pod has.
        """
        if pod_id not in self._by_pod:
            self._with_unlisted_claims.add(node)

    def held_by(self, pod_id: str, pod: wire.Pod) -> tuple[Amounts, tuple[HeldPieces, ...]]:
        """For a pod on a node. Each pod that shares a claim holds all of it, but its end frees no piece."""
        # Claims and pods are read apart, so a claim can still be as it was before the pod was bound.
        named = [
            claim if claim and self._is_allocated_on(claim, pod.spec.node_name) else None
            for claim in self._claims_of(pod)
        ]
        claims = {id(claim): claim for claim in (*self._by_pod.get(pod_id, ()), *named) if claim}.values()
        devices, pieces = set(), []
        for claim in claims:
            for device_id, result in _results(claim):
                devices.add(device_id)
                if len(claim.status.reserved_for) <= 1 and (place := self._places.get(device_id)):
                    draws = held_draws(place.card, place.position, result)
                    pieces.append(HeldPieces(card=place.card.name, position=place.position, draws=draws))
        held = Counter(map(self._key, sorted(devices)))
        if None in named:
            self._with_unlisted_claims.add(pod.spec.node_name)
            held[UNKNOWN_CLAIMS] = named.count(None)
        return dict(held), tuple(pieces)

    def _is_allocated_on(self, claim: dra.ResourceClaim, node: str) -> bool:
        places = (self._places.get(device_id) for device_id, _ in _results(claim))
        return claim.status.allocation is not None and all(place.device.node == node for place in places if place)

    def wanted_by(self, pod: wire.Pod) -> Waiting:
        demand: dict[str, int | None] = {}
        amounts: dict[str, int | None] = {}
        claims: dict[str, DeviceClaim] = {}
        nodes = set()
        for found in self._claims_of(pod):
            if found is None:
                add_amounts(demand, {UNKNOWN_CLAIMS: 1})
                add_amounts(amounts, {UNKNOWN_CLAIMS: 1})
            elif found.status.allocation:
                places = (self._places.get(device_id) for device_id, _ in _results(found))
                nodes |= {place.device.node for place in places if place}
            elif found.metadata.name not in claims:
                claim = claims[found.metadata.name] = claim_of(found.spec, self._classes)
                add_amounts(amounts, claim.counted)
                if (name := (pod.metadata.namespace, found.metadata.name)) not in self._counted:
                    self._counted.add(name)
                    for first in (request[0] for request in claim.requests if not request[0].only_watches):
                        add_amounts(demand, {first.key: first.count})
        constraints = tuple(Constraint(NODE_NAME, "in", (node,)) for node in sorted(nodes))
        return Waiting(demand, amounts, tuple(claims.values()), constraints)

    def settle(self, inventory: Inventory) -> None:
        """Adds a node's DRA devices to its accounts. Its pods must have been through `held_by`."""
        node = inventory.node.metadata.name
        if node not in self._on_nodes:
            return
        cards = self._on_nodes[node].cards
        knows_use = self._knows_use and node not in self._with_unlisted_claims
        if self._knows_use and not knows_use:
            message = f"a pod on {node} holds a claim that is not listed, so the use of the node's devices is unknown"
            inventory.warnings.append(Notice("dra_unavailable", message))
        found: Accounts = {}
        for card, devices in cards:
            add_card(found, card, devices, knows_use=knows_use)
        plugins = {class_of(key): account for key, account in inventory.accounts.items() if account.total}
        twice = {key for key in found if is_accelerator(key) and class_of(key) in plugins}
        # Which cards a device plugin has handed out is unknown, and DRA may hand out the same ones again.
        is_uncertain = not knows_use or any(plugins[class_of(key)].allocated != 0 for key in twice)
        for key, account in found.items():
            if key in twice:
                plugin = plugins[class_of(key)]
                plugin.allocated = known_sum([plugin.allocated, account.allocated])
            else:
                inventory.accounts[key] = account
        if twice:
            message = f"{node} offers its cards through both a device plugin and DRA; they are counted once"
            inventory.warnings.append(Notice("offered_twice", message))
        for card, devices in cards:
            inventory.offers += _offers(len(inventory.cards), devices, is_uncertain=is_uncertain)
            inventory.cards.append(_under_driver_key(card, devices, twice))
            if not twice:
                inventory.devices += self._listed(card, devices, knows_use=knows_use)

    def _listed(self, card: Card, devices: Sequence[Published], *, knows_use: bool) -> Iterator[Device]:
        for position, device in enumerate(devices):
            if not is_counted(device, card, position):
                continue
            piece, index, uuid = card.pieces[position], device.attribute("index"), device.attribute("uuid")
            state: DeviceState = "free" if knows_use and not device.uncertain else "unknown"
            if piece.held:
                state = "allocated"
            elif not card.room_for(piece, piece.draws):
                is_cut = any(other.held and class_of(other.key) == "gpu-mig" for other in card.pieces)
                state = "allocated" if is_cut and class_of(device.key) == "gpu" else "unavailable"
            yield Device(
                key=device.key,
                state=state,
                index=index if isinstance(index, int) else None,
                name=device.id.name,
                uuid=uuid if isinstance(uuid, str) else None,
                job_ids=tuple(dict.fromkeys(self._holders.get(device.id, ()))) if knows_use or piece.held else None,
                memory=memory_of(device),
            )

    def _note_holders(self, claim: dra.ResourceClaim) -> None:
        users = claim.status.reserved_for
        pods = [f"{claim.metadata.namespace}/{user.name}" for user in users if user.resource == "pods"]
        for pod in pods:
            self._by_pod[pod].append(claim)
        for device_id, result in _results(claim):
            self._results[device_id].append(result)
            self._holders[device_id] += pods

    def _key(self, device_id: DeviceId) -> str:
        place = self._places.get(device_id)
        return place.device.key if place else self._classes.device_key(device_id.driver, {})

    def _claims_of(self, pod: wire.Pod) -> Iterator[dra.ResourceClaim | None]:
        """`None` for one that is not listed or not yet made. A status without a name means that none is needed."""
        generated = {status.name: status.resource_claim_name for status in pod.status.resource_claim_statuses}
        names = [entry.resource_claim_name or generated.get(entry.name, "") for entry in pod.spec.resource_claims]
        return (self._claims.get((pod.metadata.namespace, name)) for name in names if name is not None)


def _results(claim: dra.ResourceClaim) -> Iterator[tuple[DeviceId, dra.DeviceResult]]:
    """Administrative access watches a device without taking it."""
    for result in claim.status.allocation.devices.results if claim.status.allocation else ():
        if not result.admin_access:
            yield DeviceId(result.driver, result.pool, result.device), result


def _offers(card: int, devices: Sequence[Published], *, is_uncertain: bool) -> Iterator[DeviceOffer]:
    for position, device in enumerate(devices):
        yield DeviceOffer(
            card=card,
            position=position,
            driver=device.id.driver,
            classes=device.classes,
            doubtful_classes=device.doubtful_classes,
            attributes=device.attributes,
            sizes=device.sizes,
            restrictions=device.taints,
            uncertain=is_uncertain or device.uncertain,
            has_binding_conditions=device.has_binding_conditions,
            takes_node_resources=device.takes_node_resources,
        )


def _under_driver_key(card: Card, devices: Sequence[Published], keys: set[str]) -> Card:
    """Where a device plugin's figures count the same cards, only a claim takes these pieces."""
    pieces = tuple(
        replace(piece, key=other_key(device.id.driver)) if piece.key in keys else piece
        for piece, device in zip(card.pieces, devices, strict=True)
    )
    return replace(card, pieces=pieces)


def _pool_warnings(devices: Sequence[Published]) -> Iterator[Notice]:
    problems = (
        (
            "dra_pool_incomplete",
            "are still being published, so devices may be missing or not yet usable",
            [device for device in devices if not device.pool.is_complete],
        ),
        (
            "dra_pool_invalid",
            "repeat a device's name or lack a counter, so the scheduler takes nothing from them",
            [device for device in devices if device.pool.is_complete and not device.pool.is_valid],
        ),
        (
            "dra_without_node",
            "belong to no single node, so their devices are in no total",
            [device for device in devices if not device.node and is_accelerator(device.key)],
        ),
        (
            "dra_unavailable",
            "have taint rules, counters or capacities that cannot be judged, so what is free there is unknown",
            [device for device in devices if device.uncertain],
        ),
    )
    for code, problem, found in problems:
        if found:
            yield Notice(code, f"the DRA pools {some_of(sorted({device.pool.name for device in found}))} {problem}")
