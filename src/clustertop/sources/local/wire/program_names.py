"""Of a process's command line, only the program's name is kept, since its arguments can be secret."""

import re

from clustertop.sources.local.wire.records import Process

_CUT_LENGTH = 12
"""The kernel cuts a name at 15 characters, and npu-smi drops some marks from those."""


def program_name(command: str) -> str | None:
    """A path ends at the first space, except that a Windows path ends at `.exe`."""
    path = re.match(r"[A-Za-z]:\\.*?\.exe|\S*", command, re.IGNORECASE)
    name = re.split(r"[/\\]", path[0])[-1] if path and path[0] != "N/A" else None
    return name or None


def is_program(process: Process, command: str) -> bool:
    """Whether a local command is this process's program.

    In a container the driver gives the host's process ids, which may belong to other programs inside it.
    """
    listed, local = (re.sub(r"[^\w.-]", "", name or "") for name in (process.process_name, program_name(command)))
    return bool(listed) and (listed == local or (len(listed) >= _CUT_LENGTH and local.startswith(listed)))
