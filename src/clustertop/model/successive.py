"""Carries work over from one read of a watched cluster to the next, where an unchanged record is the same object."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Record = TypeVar("Record")
Result = TypeVar("Result")


def earlier_results(
    records: Sequence[Record], earlier: Sequence[Record], results: Sequence[Result], name_of: Callable[[Record], str]
) -> list[Result | None]:
    """For each record, what was worked out for it when it was among the `earlier` ones, and `None` if it is new.

    Both lists are expected in the order of their names, which spares a table of all records. In any other order, some
    that are unchanged count as new.
    """
    found: list[Result | None] = []
    position, end = 0, len(earlier)
    for record in records:
        while position < end and earlier[position] is not record and name_of(earlier[position]) <= name_of(record):
            position += 1
        if position < end and earlier[position] is record:
            found.append(results[position])
            position += 1
        else:
            found.append(None)
    return found
