"""Why a job waits or ended, and whether it is capacity that it waits for."""

import re
from functools import lru_cache

from clustertop.model import Notice

_FOR_CAPACITY = frozenset({"Resources", "Priority", "SchedDefer", "Prolog", "Cleaning"})
RESERVED_FOR_ANOTHER = "May be reserved for other job"
# scontrol prints this description in place of the code.
RESOURCES_DESCRIBED = "Nodes required for job are DOWN"


@lru_cache(maxsize=4096)
def reason_of(reason: str, description: str, dependency: str) -> Notice | None:
    """scontrol gives the description if there is one, with `_` for each space; JSON gives both."""
    if not reason and not description:
        return None
    # Node names have underscores of their own.
    words, mark, nodes = (description or reason).partition("UnavailableNodes:")
    message = words.replace("_", " ") + mark + nodes
    code = "Resources" if message.startswith(RESOURCES_DESCRIBED) else re.split("[,:]", reason or message)[0]
    return Notice(code, f"{message}: {dependency}" if dependency and code.startswith("Dependency") else message)


def waits_for_capacity(reason: Notice | None) -> bool:
    """The set of reasons is open, and nearly all of them are holds and limits."""
    return reason is None or reason.code in _FOR_CAPACITY or RESERVED_FOR_ANOTHER in reason.message
