"""What a source's folder declares about itself: all that the rest of clustertop may know of it.

Discovery and saved files import every declaration. So each part imports its code only when it is called (see
`folder.py`), and no scheduler slows down the users of another.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from clustertop.sources.address.unused_parts import USUAL_CHECKS, AddressCheck
from clustertop.sources.base import Found, Records, Source
from clustertop.sources.identity import Evidence

if TYPE_CHECKING:
    from clustertop.model import Snapshot
    from clustertop.model.login import Login
    from clustertop.model.request import Request
    from clustertop.policy import Policy, Submit
    from clustertop.privacy.names import Names
    from clustertop.privacy.rules import Fields
    from clustertop.sources.address import Address
    from clustertop.sources.diagnosis import Advice
    from clustertop.sources.saved_output import SavedOutput
    from clustertop.transport.document import Document


class SourceType(Struct, frozen=True, kw_only=True):
    """A kind of address that clustertop can read."""

    name: str
    """A scheduler's is written into captures as their `kind`, so it never changes."""
    schemes: tuple[str, ...]
    open: Callable[[Address], Source]
    """Checks an address and makes its source, without I/O."""
    advice: Callable[[], Advice]
    """Loads what `doctor` says about this source."""
    address_checks: Sequence[AddressCheck] = USUAL_CHECKS
    """Each finds a part of an address that this source would pass over."""
    is_live: bool = True
    """Whether it reads a real cluster as it is now. Saved files and the demo do not."""


class SchedulerType(SourceType, frozen=True, kw_only=True):
    """A source that reads a scheduler into native records of its own. Other sources pass on finished reports."""

    records: Callable[[], RecordFormat]
    schedulers: tuple[str, ...]
    """The values of `Snapshot.scheduler` that its records convert to."""
    public_words: str = ""
    """The words of its states and reasons, in lower case and between blanks. They stay when names are hidden."""
    discover: Callable[[], Sequence[Found]] | None = None
    """Finds the clusters that the user's own tools are set up for. It contacts nothing."""
    saved_output: Callable[[], SavedOutput] | None = None
    policies: Callable[[], Mapping[str, Policy]] | None = None
    """Loads a policy for each of `schedulers`."""
    job_file: Callable[[], JobFileFormat] | None = None
    contexts: Contexts | None = None
    login: Callable[[Address, Records], Login | None] | None = None
    """What the user's own tools need to reach the cluster that was read. A `+ssh` address needs no such function."""
    path_options: tuple[str, ...] = ()
    """Its options that hold a path, although their names do not end in `_file`."""
    lists_centres: bool = False
    """Whether it is an inventory of computing centres, which JointCloud's collector answers from."""
    clones_share_identity: bool = False
    """Whether a copy made from a disk image or a backup keeps the original's ids, and differs only in its nodes."""


class RecordFormat(NamedTuple):
    """A scheduler's native records and the functions that take them. Make it with `Folder.records`."""

    records_type: type[Records]
    convert: Callable[[Records], Snapshot]
    anonymizing_rules: Callable[[Names, Records], Fields]
    evidence: Callable[[Records], Evidence]


class JobFileFormat(NamedTuple):
    """How `fit -f` reads a scheduler's job files."""

    description: str
    """Names such a file in the message about one that nobody recognises."""
    recognises: Callable[[Document], bool]
    read: Callable[[Document], Request]
    is_batch_script: bool = False
    rewrite: Callable[[str, Request, Submit], str | None] | None = None
    """Returns a file's text with what sends it to a place, or `None` if that takes more than saying where it goes."""


class Contexts(NamedTuple):
    """What --context, --kubeconfig and --all-contexts mean, for the source that takes them."""

    address: Callable[[str], str]
    """Gives the address of a named context. An empty name stands for the current one."""
    others: Callable[[Sequence[Source], str | None], Sequence[Found]]
    """Finds the contexts in a file, or in the default file, that none of these sources reads."""
