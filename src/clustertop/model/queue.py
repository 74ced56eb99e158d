"""Where jobs are submitted: a queue, a partition, a namespace or a role."""

from typing import Literal

from msgspec import Struct

from clustertop.model.amounts import Amounts
from clustertop.model.notice import Notice

QueueState = Literal["open", "closed", "stopped", "unknown"]
"""`closed` takes no new jobs; `stopped` takes them but starts none."""


class Access(Struct, frozen=True, gc=False, kw_only=True):
    """Who may use a queue. Every list that is not empty must be met."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    denied_users: tuple[str, ...] = ()
    denied_groups: tuple[str, ...] = ()
    denied_accounts: tuple[str, ...] = ()


class Queue(Struct, frozen=True, gc=False, kw_only=True):
    """In `job_limits` and `quota`, a resource that is absent has no limit."""

    name: str
    state: QueueState
    native_state: str | None = None
    default: bool = False
    all_nodes: bool = False
    """Every node serves it, so no node names it."""
    max_time_seconds: int | None = None
    max_nodes: int | None = None
    job_limits: Amounts | None = None
    quota: Amounts | None = None
    quota_used: Amounts | None = None
    access: Access | None = None
    notes: tuple[Notice, ...] = ()
    """Rules of the queue that the fields above cannot express."""
    note_figures: Amounts = {}
    """The bounds that the notes put into words, for programs."""
