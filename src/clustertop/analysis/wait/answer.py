"""The answer to `wait`. These records are its JSON."""

from typing import Literal

from clustertop.analysis.status import WithoutTruth
from clustertop.model.run import RunOutcome

Goal = Literal["started", "ended"]
Verdict = Literal["yes", "no", "unknown"]
Standing = Literal[
    "started", "completed", "failed", "never", "not_found", "waiting", "running", "forgotten", "unreadable"
]
VERDICTS: dict[Standing, Verdict] = {
    "started": "yes",
    "completed": "yes",
    "failed": "no",
    "never": "no",
    "not_found": "no",
}
"""Every other standing is `unknown`."""


class WaitAnswer(WithoutTruth, frozen=True, kw_only=True):
    job: str
    """The id or name, as it was asked for."""
    goal: Goal
    verdict: Verdict
    standing: Standing
    message: str
    is_final: bool
    """Whether more waiting would tell nothing new."""
    cluster: str | None = None
    id: str | None = None
    """Of the job, array or workload that was found."""
    outcomes: dict[RunOutcome, int] = {}
    """How many of its tasks or pods have each outcome."""
    exit_code: int | None = None
    """A single job's own."""
