"""What a scheduler declares so that files with its commands' output can be read."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from clustertop.sources.accounting import RunReader
from clustertop.sources.base import Records
from clustertop.transport.document import Document


class Unusable(NamedTuple):
    """A file that people are likely to bring and that we cannot use, with the one thing to do instead."""

    sign: str
    """A pattern for the start of the file, in which ^ is the start of a line."""
    what: str
    instead: str


class SavedOutput(NamedTuple):
    command: str
    """The command to save, for the message about a file that nobody recognises."""
    recognises: Callable[[Document], bool]
    """Decides from a glance at the content. A file that is recognised but broken is an error, and is not skipped."""
    read: Callable[[Sequence[Document], Sequence[Document]], Records]
    """Takes the files that it recognised, and then those beside them that nobody did.

    The latter matter where one list can be spread over files, since a file that failed to save leaves a gap in it.
    """
    unusable: Sequence[Unusable]
    """The first that fits a file explains it."""
    programs: Mapping[str, str]
    """What to save instead, by the program on a prompt line that was pasted with output that we cannot use."""
    accounting: Callable[[Sequence[Document]], RunReader | None] | None = None
    """Takes the files that it recognised, and parses none yet. It returns `None` if none can hold past jobs."""


def too_little(sign: str, command: str, instead: str) -> Unusable:
    return Unusable(sign, f"the output of `{command}`, which says too little", instead)


def batch_script(directive: str) -> Unusable:
    return Unusable(f"^{directive} ", "a batch script", "ask where it can start with `clustertop fit -f`")
