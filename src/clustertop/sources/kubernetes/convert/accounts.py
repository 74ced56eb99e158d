"""A node's figures while they are being gathered, before they become ledgers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from clustertop.model import Amounts, Card, Device, HeldPieces, Notice, ResourceInfo
from clustertop.model.device_claim import DeviceOffer
from clustertop.sources.kubernetes import wire


@dataclass(slots=True)
class Account:
    info: ResourceInfo
    total: int | None = 0
    allocatable: int | None = 0
    allocated: int | None = 0
    blocked: int | None = 0


class Tenant(Struct, frozen=True, gc=False):
    """A pod on a node, with what it holds there apart from DRA devices. A node is worked out again when one changes."""

    id: str
    labels: Mapping[str, str]
    holds: Amounts
    pieces: tuple[HeldPieces, ...] = ()


Accounts = dict[str, Account]


@dataclass(slots=True)
class Inventory:
    """What one node offers. It starts from the node's own counts, and shared cards and DRA then correct it."""

    node: wire.Node
    tenants: Sequence[Tenant] | None
    """`None` if we may not have seen every pod on the node."""
    accounts: Accounts
    devices: list[Device] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    offers: list[DeviceOffer] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    offers_mig_parents: bool = False
    """It offers whole cards that its MIG slices fill."""
    has_unplaced_shares: bool = False
    """Some pod holds a share without saying of which card, so the use of the cards is unknown."""
