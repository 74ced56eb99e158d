"""A node's figures while they are being gathered, before they become ledgers."""

from dataclasses import dataclass

from clustertop.model import Amounts, ResourceInfo
from clustertop.sources.kubernetes import wire


@dataclass(slots=True)
class Account:
    info: ResourceInfo
    total: int | None = 0
    allocatable: int | None = 0
    allocated: int | None = 0
    blocked: int | None = 0


@dataclass(slots=True)
class Tenant:
    """A pod on a node, with what it holds there apart from DRA devices."""

    id: str
    pod: wire.Pod
    holds: Amounts


Accounts = dict[str, Account]
