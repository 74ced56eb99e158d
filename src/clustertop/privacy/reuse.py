"""Lets a server hide only the nodes and jobs that have changed since it last hid their cluster."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from clustertop.model import Snapshot

_MOST_REPLACED = 0.5
"""Copies share their equal parts only within one walk. So all are made anew once this share of them is replaced."""

T = TypeVar("T")


class _Earlier(NamedTuple):
    context: object
    real: Snapshot
    hidden: Snapshot
    replaced_jobs: int


class HiddenRecords:
    """One cluster's last hidden snapshot. A record counts as unchanged if it is the very same object."""

    def __init__(self) -> None:
        self._earlier: _Earlier | None = None

    def hide(self, snapshot: Snapshot, context: object, walk: Callable[[Snapshot], Snapshot]) -> Snapshot:
        """`context` is all that decides what `walk` makes of a record, apart from the record itself."""
        earlier = self._earlier
        if earlier and earlier.context == context:
            nodes = _Copies(snapshot.nodes, earlier.real.nodes, earlier.hidden.nodes)
            jobs = _Copies(snapshot.jobs, earlier.real.jobs, earlier.hidden.jobs)
            replaced = earlier.replaced_jobs + len(jobs.changed or ())
            if replaced <= _MOST_REPLACED * len(snapshot.jobs or ()):
                rest = walk(replace(snapshot, nodes=nodes.changed, jobs=jobs.changed))
                hidden = replace(rest, nodes=nodes.completed(rest.nodes), jobs=jobs.completed(rest.jobs))
                self._earlier = _Earlier(context, snapshot, hidden, replaced)
                return hidden
        self._earlier = _Earlier(context, snapshot, walk(snapshot), 0)
        return self._earlier.hidden


class _Copies(Generic[T]):
    """The earlier copy of each record that has one."""

    def __init__(self, records: Sequence[T] | None, real: Sequence[T] | None, hidden: Sequence[T] | None) -> None:
        by_id = dict(zip(map(id, real or ()), hidden or (), strict=True))
        self._copies = list(map(by_id.get, map(id, records or ())))
        pairs = zip(records or (), self._copies, strict=True)
        self.changed = None if records is None else tuple([record for record, copy in pairs if copy is None])

    def completed(self, new_copies: Sequence[T] | None) -> tuple[T, ...] | None:
        """`new_copies` are those of the `changed` records."""
        if new_copies is None:
            return None
        following = iter(new_copies)
        return tuple([next(following) if copy is None else copy for copy in self._copies])
