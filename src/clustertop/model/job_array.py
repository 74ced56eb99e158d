"""The tasks of a job array."""

from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct


class JobArray(Struct, frozen=True, gc=False):
    ranges: tuple[tuple[int, int, int], ...]
    """The first index, the last index and the step of each run of tasks."""
    throttle: int | None = None
    """The most tasks that run at once."""

    @classmethod
    def of(cls, ranges: Iterable[range], throttle: int | None = None) -> "JobArray":
        """An index that comes twice is one task, and a throttle of 0 is none."""
        runs = sorted((run for run in ranges if run), key=lambda run: run.start)
        if any(later[0] <= earlier[-1] for earlier, later in pairwise(runs)):
            runs = [range(index, index + 1) for index in sorted({index for run in runs for index in run})]
        return cls(tuple((run[0], run[-1], run.step) for run in runs), throttle or None)

    @property
    def size(self) -> int:
        return sum(map(len, self._runs()))

    @property
    def at_once(self) -> int:
        return min(self.size, self.throttle or self.size)

    def tasks(self, skipped: int, count: int, at_once: int | None = None) -> "JobArray":
        """Returns the array of the next `count` tasks after the first `skipped`."""
        kept = []
        for run in self._runs():
            kept.append(run[skipped : skipped + count])
            skipped, count = max(0, skipped - len(run)), count - len(kept[-1])
        return JobArray.of(kept, at_once if at_once and at_once < sum(map(len, kept)) else None)

    def __str__(self) -> str:
        """As in `0-20:4,33%2`, which is how Slurm and PBS write it."""
        runs = (
            str(first) if first == last else f"{first}-{last}" + (f":{step}" if step > 1 else "")
            for first, last, step in self.ranges
        )
        return ",".join(runs) + (f"%{self.throttle}" if self.throttle else "")

    def _runs(self) -> list[range]:
        return [range(first, last + 1, step) for first, last, step in self.ranges]
