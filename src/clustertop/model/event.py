"""A change between two reads of a cluster."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

EventKind = Literal["node_state", "node_added", "node_removed", "cards", "cluster_state", "job_state"]
EVENT_KINDS: tuple[EventKind, ...] = get_args(EventKind)


class Event(Struct, frozen=True, gc=False, kw_only=True):
    cluster: str
    at: datetime
    """When a read first showed it."""
    kind: EventKind
    """What changed. `cards` is the number of accelerators of one model that a node offers."""
    node: str | None = None
    """The node that changed."""
    job: str | None = None
    """The id of the job that changed."""
    resource: str | None = None
    """For `cards`, their resource key."""
    before: str | int | None = None
    """The state, or the number of cards, before. It is null for a node or job that is new."""
    after: str | int | None = None
    """The state, or the number of cards, after. A job that ended has its outcome. Null for what has vanished."""
    reason: str | None = None
    """What the scheduler gave as the reason, or why the cluster could not be read."""
    previous_read_at: datetime | None = None
    """When the read before it was made. The change happened between then and `at`."""
