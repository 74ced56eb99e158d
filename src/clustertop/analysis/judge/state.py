"""A cluster on which jobs can be placed, and from which they can be released."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import Allocation, Card, HeldPieces, Ledger, Limit, Node, Snapshot
from clustertop.model.card import free_pieces
from clustertop.model.queue_limits import limits_of
from clustertop.policy import Site
from clustertop.policy.balances import Balances


class Holding(NamedTuple):
    """What one job takes of nodes, cards and limits."""

    allocations: Sequence[Allocation] = ()
    charges: Sequence[tuple[Limit, int]] = ()


class State:
    """It keeps the changes apart from the snapshot, so releasing what was placed always gives the start again."""

    def __init__(self, snapshot: Snapshot, *, is_replayed: bool = False) -> None:
        self.snapshot = snapshot
        self.site = Site(snapshot, is_replayed=is_replayed)
        self.balances = Balances(limits_of(snapshot))
        self._as_read = {node.name: node for node in snapshot.nodes or ()}
        self.nodes: dict[str, Node] = dict(self._as_read)
        """By name, as they are now."""
        self._changes: dict[str, Counter[str]] = {}

    def place(self, holding: Holding) -> None:
        self._change(holding, 1)

    def release(self, holding: Holding) -> None:
        """The holding may also be that of a job which was running in the snapshot."""
        self._change(holding, -1)

    def copy(self) -> "State":
        other = copy.copy(self)
        other.nodes, other._changes, other.balances = dict(self.nodes), dict(self._changes), self.balances.copy()
        return other

    def taken(self, node: str, key: str) -> int:
        """How much more than was read the node's holdings list under this key."""
        return self._changes[node][key] if node in self._changes else 0

    def names_in_queue(self, queue: str | None) -> Sequence[str]:
        """The nodes that name this queue, or with `None` those that name no queue."""
        return self._members.get(queue, ())

    def nodes_of_host(self, node: Node) -> Iterable[Node]:
        return [self.nodes[name] for name in self._hosts[node.host or node.name]]

    @cached_property
    def _members(self) -> Mapping[str | None, Sequence[str]]:
        members: defaultdict[str | None, list[str]] = defaultdict(list)
        for node in self._as_read.values():
            for queue in node.queues or [None]:
                members[queue].append(node.name)
        return members

    @cached_property
    def _hosts(self) -> Mapping[str, Sequence[str]]:
        hosts: defaultdict[str, list[str]] = defaultdict(list)
        for node in self._as_read.values():
            hosts[node.host or node.name].append(node.name)
        return hosts

    def _change(self, holding: Holding, sign: int) -> None:
        for limit, amount in holding.charges:
            self.balances.charge(limit, sign * amount)
        for allocation in holding.allocations:
            if allocation.node in self.nodes:
                self._change_node(allocation, sign)

    def _change_node(self, allocation: Allocation, sign: int) -> None:
        name, as_read = allocation.node, self._as_read[allocation.node]
        change = self._changes[name] = Counter(self._changes.get(name))
        change.update({key: sign * amount for key, amount in allocation.resources.items() if amount})
        cards = cards_with(self.nodes[name].cards, allocation.pieces, sign)
        self.nodes[name] = node_with(as_read, change, cards)


def cpus_beyond(node: Node, lefts: Iterable[float]) -> dict[str, int]:
    """The free CPUs that a job cannot have, when so much is left of each of its caps on the node."""
    free = node.resources["cpu"].free or 0
    return {"cpu": free - int(max(0, min([free, *lefts])))}


def cards_with(before: Sequence[Card], pieces: Iterable[HeldPieces], sign: int) -> tuple[Card, ...]:
    """Takes the pieces, or with a `sign` of -1 gives them back."""
    cards = {card.name: card for card in before}
    for held in pieces:
        if held.card in cards and 0 <= held.position < len(cards[held.card].pieces):
            cards[held.card] = cards[held.card].holding(held.position, sign * held.count, held.draws)
    return tuple(cards.values())


def node_with(as_read: Node, change: Mapping[str, int], cards: tuple[Card, ...]) -> Node:
    """Returns the node with so much more taken of each resource, and with its cards as given."""
    resources = {key: _changed(ledger, change.get(key, 0), as_read) for key, ledger in as_read.resources.items()}
    # Taking one piece of a card can cost more than one of any key that the card offers.
    for key in {piece.key for card in as_read.cards for piece in card.pieces} & resources.keys():
        before, after = free_pieces(as_read.cards, key), free_pieces(cards, key)
        if before is not None and after is not None and before != after:
            resources[key] = _changed(as_read.resources[key], change.get(key, 0), as_read, freed=after - before)
    return replace(as_read, resources=resources, cards=cards)


def _changed(ledger: Ledger, taken: int, node: Node, freed: int | None = None) -> Ledger:
    if not ledger.scheduled or not (taken or freed):
        return ledger
    allocated = None if ledger.allocated is None else max(0, ledger.allocated + taken)
    free, restricted, unavailable = ledger.free, ledger.restricted, ledger.unavailable
    if free is not None and node.usable:
        overdrawn = 0
        if ledger.allocated is not None and ledger.allocatable is not None:
            overdrawn = max(0, ledger.allocated - ledger.allocatable)
        free = max(0, free + (-taken - overdrawn if freed is None else freed))
        if restricted is not None:
            restricted = free if node.state == "restricted" else min(restricted, free)
    if ledger.total is not None and allocated is not None and free is not None:
        unavailable = max(0, ledger.total - allocated - free)
    return replace(ledger, allocated=allocated, free=free, restricted=restricted, unavailable=unavailable)
