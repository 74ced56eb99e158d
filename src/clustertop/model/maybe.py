"""Logic for answers that may be unknown, which is `None`."""

from collections.abc import Iterable


def any_of(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return True if True in found else None if None in found else False


def all_of(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True


def negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer
