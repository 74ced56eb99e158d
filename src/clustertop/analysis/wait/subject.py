"""Which job, array or workload a typed name means."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from clustertop.analysis.array_tasks import waits_among
from clustertop.model import Job
from clustertop.model.run import Run

Record = TypeVar("Record", Job, Run)


class Subject(NamedTuple):
    id: str
    """A job's id, or the `group` of several."""
    is_group: bool = False

    def members(self, records: Sequence[Record]) -> list[Record]:
        if self.is_group:
            return [record for record in records if self.id in (record.id, record.group)]
        # Work that waits in a queue under its own name becomes a group once it has pods.
        own = [record for record in records if self.id in (record.group, record.id) or self._is_task(record.id)]
        return own or [record for record in records if waits_among(self.id, record.id)]

    def _is_task(self, record_id: str) -> bool:
        """A task that was found among an array's waiting ones has its id as typed, perhaps without its server."""
        return self.id.endswith("]") and self.id == _short(record_id)


def subjects_named(wanted: str, records: Sequence[Record], is_over: Callable[[Record], bool]) -> list[Subject]:
    """By its id, else as a task that still waits in its array, else by its name. Names are often used again."""
    groups = {record.group for record in records if record.group}
    by_id = [Subject(group, is_group=True) for group in sorted(groups) if _is_named(wanted, group)]
    by_id += [Subject(record.id) for record in records if _is_named(wanted, record.id) and record.id not in groups]
    if by_id:
        return list(dict.fromkeys([subject for subject in by_id if subject.id == wanted] or by_id))
    if any(waits_among(wanted, record.id) for record in records):
        return [Subject(wanted)]
    named = [record for record in records if record.name == wanted]
    named = [record for record in named if not is_over(record)] or named
    return list(dict.fromkeys(Subject(record.group or record.id, is_group=bool(record.group)) for record in named))


def stands_for_others(run: Run) -> bool:
    """Whether it is the waiting tasks of an array. It goes when the last of them gets a record of its own."""
    return run.id == run.group or run.key.id.endswith("_[]")


def _is_named(wanted: str, name: str) -> bool:
    short = _short(name)
    return wanted in (name, short, short.removesuffix("[]"))


def _short(name: str) -> str:
    """An id without its namespace, or without its server."""
    if "/" in name:
        return name.rpartition("/")[2]
    return name.partition(".")[0] if name[:1].isdigit() else name
