"""What the lines to paste need in either family's syntax."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clustertop.model import Constraint, Node
from clustertop.model.keys import is_accelerator
from clustertop.model.part import Part
from clustertop.model.units import exact_size
from clustertop.policy import NodeAssignment, Placement
from clustertop.sources.pbs.job_options import SYNTAX
from clustertop.sources.pbs.job_shape import resources_in


class Piece(NamedTuple):
    """Alike chunks of the job, as they are to be written."""

    amounts: Mapping[str, int]
    """For one chunk. Accelerators go by the node's own keys."""
    hosts: Mapping[str, int]
    """How many of the chunks each host got."""
    nodes: Sequence[Node]
    constraints: tuple[tuple[Constraint, ...], ...]
    """As the user gave them."""

    @property
    def times(self) -> int:
        return sum(self.hosts.values())


def pieces_of(placement: Placement) -> Iterator[Piece]:
    """A part whose amounts are not all for each task has no chunks, so each of its nodes becomes one."""
    by_part: defaultdict[int, list[NodeAssignment]] = defaultdict(list)
    for assignment in placement.assignments:
        by_part[assignment.part_index].append(assignment)
    parts = placement.request.all_parts()
    for index, assignments in by_part.items():
        part = parts[index]
        alike: defaultdict[tuple[tuple[str, int], ...], list[NodeAssignment]] = defaultdict(list)
        for assignment in assignments:
            alike[tuple(_chunk_of(part, assignment, placement).items())].append(assignment)
        for amounts, of_kind in alike.items():
            hosts = Counter({taken.node.name: taken.tasks if _has_chunks(part) else 1 for taken in of_kind})
            yield Piece(dict(amounts), hosts, [taken.node for taken in of_kind], part.constraints)


def _has_chunks(part: Part) -> bool:
    return not (part.per_node or part.per_job or part.per_device or part.min_tasks_per_node > 1)


def _chunk_of(part: Part, assignment: NodeAssignment, placement: Placement) -> dict[str, int]:
    if not _has_chunks(part):
        return dict(assignment.resources)
    if not placement.must_name_model:
        return part.on_node(1, 0)
    return {key: amount for key, amount in part.on_node(1, 0).items() if not is_accelerator(key)} | dict(
        assignment.devices
    )


def as_written(placement: Placement, names: Sequence[str]) -> dict[str, str]:
    """The script's own terms for these resources, if its shape stands as it was written."""
    if "as_written" not in placement.candidate.choices or placement.must_name_model or placement.must_name_nodes:
        return {}
    resources = resources_in(placement.request.native_options(SYNTAX))
    return {f"-l {name}": value for name, value in resources.items() if name in names}


def size_text(size: int) -> str:
    number, unit = exact_size(size)
    return f"{number}{unit.lower()}b"
