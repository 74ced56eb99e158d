"""A planned start that has no time, in words."""

from collections.abc import Sequence

from clustertop.analysis.plan.answer import PlannedStart
from clustertop.text import some_of


def start_text(start: PlannedStart) -> str:
    """A clause in lower case. It is empty for a start with a time, which each answer words in its own way."""
    return once_ended(start.after) if start.outcome == "in_line" and start.after else start.reason or ""


def once_ended(job_ids: Sequence[str]) -> str:
    return f"once {some_of(job_ids)} {'ends' if len(job_ids) == 1 else 'end'}; no time limit says when"
