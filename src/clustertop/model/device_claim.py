"""Devices that a job picks by what they are, instead of asking for an amount of a resource."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from clustertop.model.restriction import Restriction, Toleration


class Version(Struct, frozen=True, gc=False):
    text: str
    """A semantic version, such as `8.0.0`."""


AttributeValue = str | int | bool | Version | None
"""`None` is a value that could not be read."""


class Size(Struct, frozen=True, gc=False, kw_only=True, omit_defaults=True):
    """One capacity of a device, and the amounts in which it is shared out. All are in thousandths."""

    total: int
    """How much the device has."""
    default: int | None = None
    """What a request gets that does not name this capacity. With `None`, it gets all."""
    least: int | None = None
    """A smaller request is raised to this."""
    most: int | None = None
    """A larger request is refused."""
    step: int | None = None
    """A request is rounded up to `least` plus a multiple of this."""
    choices: tuple[int, ...] = ()
    """The only amounts that are handed out, if any are listed. A request is rounded up to the next."""


class DeviceOffer(Struct, frozen=True, gc=False, kw_only=True, omit_defaults=True):
    """What a claim can see of one piece of a node's cards."""

    card: int
    """The card's index among the node's cards."""
    position: int
    """The piece's index among the card's pieces."""
    driver: str
    """The DRA driver that publishes the device."""
    classes: tuple[str, ...] = ()
    """The names of the classes whose selectors it meets."""
    doubtful_classes: tuple[str, ...] = ()
    """Those whose selectors could not be judged for it."""
    attributes: Mapping[str, AttributeValue] | None = None
    """By `DOMAIN/NAME`. `None` if they are hidden."""
    sizes: Mapping[str, Size] = {}
    """Its capacities, such as memory, by name."""
    restrictions: tuple[Restriction, ...] = ()
    """Its taints, including those that a DeviceTaintRule puts on it."""
    uncertain: bool = False
    """It may be held or restricted in ways that could not be read."""
    has_binding_conditions: bool = False
    """A job that gets it starts only once a controller has made it ready, which may fail."""
    takes_node_resources: bool = False
    """A job that gets it also holds some of the node's CPU or memory, which the node's figures leave out."""


class DeviceClass(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    """The name of the DeviceClass, by which a claim asks for its devices."""
    resource_names: tuple[str, ...] = ()
    """A job that asks for an amount under one of these names gets devices of this class."""
    has_devices_elsewhere: bool = False
    """Some of its devices belong to no single node."""


class Match(Struct, frozen=True, gc=False, kw_only=True):
    """A piece that suits a choice, and what the choice would take of its card."""

    card: int
    """The card's index among the node's cards."""
    position: int
    """The piece's index among the card's pieces."""
    draws: Mapping[str, int] = {}
    """How much the choice would take of each of the card's capacities."""
    attributes: Mapping[str, AttributeValue] = {}
    """Those that the claim's rules compare."""
    doubt: str | None = None
    """What could not be checked, such as "the selector `...`", if that could decide."""
    is_barred: bool = False
    """It has a restriction that the choice does not tolerate."""

    @property
    def is_sure(self) -> bool:
        return self.doubt is None


class DeviceChoice(Struct, frozen=True, gc=False, kw_only=True):
    """One way to serve a request for devices."""

    name: str
    """The request's name in the claim, or `REQUEST/CHOICE` for one of a `firstAvailable`."""
    key: str
    """The resource that such devices are counted in."""
    device_class: str
    """The name of the class that its devices must be of."""
    count: int | None = 1
    """`None` is all that the node has."""
    selectors: tuple[str, ...] = ()
    """In the scheduler's own language, which only its policy reads."""
    amounts: Mapping[str, int] = {}
    """What it needs of each device's sizes, in thousandths."""
    tolerations: tuple[Toleration, ...] = ()
    """The restrictions on devices that it accepts."""
    only_watches: bool = False
    """It takes nothing, so devices that are in use will do."""
    matches: tuple[Match, ...] | None = None
    """What will do on one node. The policy works that out for the judge."""
    may_be_served_elsewhere: bool = False
    """Devices that are on none of the node's cards may do too."""
    repeats: bool | None = None
    """Whether several shares of one device can make up its count. `None` is unknown."""


class AttributeRule(Struct, frozen=True, gc=False, kw_only=True):
    """The devices of the named choices must all have the attribute, with one value or each with another."""

    attribute: str
    """The attribute's name, as `DOMAIN/NAME`."""
    choices: tuple[str, ...]
    """The names of the choices that the rule binds."""
    distinct: bool = False
    """If true, the values must all differ. Otherwise they must all be the same."""
    is_enforced: bool = True
    """False if the scheduler may let devices through that break it, so that it proves no refusal."""


class DeviceClaim(Struct, frozen=True, gc=False, kw_only=True):
    requests: tuple[tuple[DeviceChoice, ...], ...]
    """Each is served by the first of its choices with which the whole claim can be."""
    rules: tuple[AttributeRule, ...] = ()
    """What the claim's devices must have in common, or must differ in."""
    per: Literal["task", "node"] = "task"
    """Whether each task has such a claim of its own, or the tasks on a node share one."""
    counted: Mapping[str, int] = {}
    """What stands for it among its part's amounts, for limits and for clusters that only count devices."""
    resource_name: str | None = None
    """The name under which the job asked for it as an amount, if it did."""

    @property
    def choices(self) -> list[DeviceChoice]:
        return [choice for request in self.requests for choice in request]

    @property
    def is_matched(self) -> bool:
        return all(choice.matches is not None for choice in self.choices)

    @property
    def is_only_a_count(self) -> bool:
        """Whether `counted` says all that it asks for."""
        is_picky = any(
            choice.count is None or choice.selectors or choice.amounts or choice.tolerations or choice.only_watches
            for choice in self.choices
        )
        return not is_picky and not self.rules and len(self.choices) == len(self.requests)
