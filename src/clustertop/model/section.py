"""A piece of a node that the scheduler hands out by itself, such as one socket."""

from collections.abc import Mapping

from msgspec import Struct

from clustertop.model.ledger import Ledger


class Section(Struct, frozen=True, gc=False, kw_only=True):
    name: str
    """The name of the vnode on OpenPBS, and of the host on Grid Engine."""
    node: str
    """The node whose figures include it."""
    resources: Mapping[str, Ledger] = {}
    """Its own ledgers, by resource key. Empty where only the node has figures."""
    queues: tuple[str, ...] | None = None
    """The queues that may use it. `None` is all those of its node."""
    in_use: bool = False
    """A job runs on it. Only OpenPBS tells this."""
    rules: Mapping[str, str] = {}
    """The scheduler's own settings for it. Only that scheduler's policy reads them."""
