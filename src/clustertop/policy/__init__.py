"""What differs between schedulers when a job is judged. Each source implements a Policy, and the judge uses it."""

from clustertop.policy.base import Policy
from clustertop.policy.candidate import (
    Candidate,
    Charge,
    Choice,
    CopyRules,
    NodeAssignment,
    NodeCap,
    Placement,
    RestrictionRule,
    Wait,
)
from clustertop.policy.obstacle import Cause, Obstacle
from clustertop.policy.site import Site
from clustertop.policy.submit import Submit

__all__ = [
    "Candidate",
    "Cause",
    "Charge",
    "Choice",
    "CopyRules",
    "NodeAssignment",
    "NodeCap",
    "Obstacle",
    "Placement",
    "Policy",
    "RestrictionRule",
    "Site",
    "Submit",
    "Wait",
]
