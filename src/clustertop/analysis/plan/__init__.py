"""When jobs start: a pure replay of the queue with the judge's own checks. It knows no scheduler.

`planner` is the way in. A `Replay` takes the jobs of the `line` in turn. For each, `search` finds the earliest slot in
the `timeline` of the nodes and within the `allowances` of the limits, and `calendar` makes it as rough as the
scheduler's own. `shapes` has what alike jobs share, and `openings` which nodes are worth a look, and from when.
"""

from clustertop.analysis.plan.answer import PlannedStart, RunTime
from clustertop.analysis.plan.planner import Plan

__all__ = ["Plan", "PlannedStart", "RunTime"]
