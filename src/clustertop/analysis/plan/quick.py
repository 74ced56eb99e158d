"""The plan as `fit` and `why` use it. They must stay quick, so they leave large clusters and long lines to `when`."""

from clustertop.analysis.plan.planner import Plan
from clustertop.model import Snapshot
from clustertop.policy import Policy

MAX_JOBS, DEPTH = 10_000, 200


def quick_plan(snapshot: Snapshot, policy: Policy) -> Plan | None:
    return Plan(snapshot, policy, depth=DEPTH) if len(snapshot.jobs or ()) <= MAX_JOBS else None
