"""What a policy may look at."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar, cast

from clustertop.model import Job, Limit, Queue, Reservation, Snapshot, Viewer
from clustertop.model.queue_limits import limits_of

DerivedT = TypeVar("DerivedT")


class Site:
    """A snapshot with the indexes that policies need. It is made once for any number of requests."""

    def __init__(self, snapshot: Snapshot, *, is_replayed: bool = False) -> None:
        self.snapshot = snapshot
        self.is_replayed = is_replayed
        """The candidates are for the plan, which itself sees to the jobs ahead and preempts nobody."""
        self._derived: dict[object, object] = {}

    def derived(self, make: Callable[[Snapshot], DerivedT]) -> DerivedT:
        """What a policy works out from the snapshot, such as an index of its own. It is made only once."""
        if make not in self._derived:
            self._derived[make] = make(self.snapshot)
        return cast("DerivedT", self._derived[make])

    def leaves_to_plan(self, reservation: Reservation) -> bool:
        """Whether the plan keeps jobs out of it while it lasts, so that a policy must not do so for all time."""
        if not self.is_replayed or reservation.starts_at is None:
            return False
        return reservation.starts_at > self.snapshot.observed_at or not reservation.allocations

    @cached_property
    def queues(self) -> Mapping[str, Queue]:
        return {queue.name: queue for queue in self.snapshot.queues or ()}

    @cached_property
    def queues_named_by_nodes(self) -> Mapping[str, None]:
        return dict.fromkeys(name for node in self.snapshot.nodes or () for name in node.queues)

    @cached_property
    def lists_all_queues(self) -> bool:
        """Queues of unknown state were only inferred from jobs, so there may be others."""
        return any(queue.state != "unknown" for queue in self.queues.values())

    @property
    def viewer(self) -> Viewer:
        return self.snapshot.viewer or Viewer()

    @cached_property
    def jobs_under_unread_limits(self) -> Sequence[Job]:
        """The jobs that wait on a limit although no limits were read, which shows that some are in force."""
        if self.snapshot.limits_read != "nobody":
            return ()
        return [job for job in self.snapshot.jobs or () if job.waits_for == "limit"]

    def limits(self, scope: str, owner: str | None) -> Sequence[Limit]:
        return self._limits.get((scope, owner), ())

    @cached_property
    def _limits(self) -> Mapping[tuple[str, str | None], Sequence[Limit]]:
        by_owner: defaultdict[tuple[str, str | None], list[Limit]] = defaultdict(list)
        for limit in limits_of(self.snapshot):
            by_owner[limit.scope, limit.owner].append(limit)
        return by_owner
