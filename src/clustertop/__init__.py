"""What is there, who holds it and what is really free, across shared compute clusters.

The names in `__all__` are public. Every other module and name is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clustertop.analysis.fit.answer import Alternative, ClusterFit, FitAnswer, Miss, Place
    from clustertop.analysis.judge.wording import NodeCount
    from clustertop.analysis.status import ClusterStatus
    from clustertop.analysis.wait.answer import WaitAnswer
    from clustertop.analysis.when.answer import Shortcut, Wait, WhenAnswer
    from clustertop.analysis.why.answer import Explanation, WhyAnswer
    from clustertop.answers.emit import Emitted
    from clustertop.fleet.collect import collect
    from clustertop.history.source import collect_at
    from clustertop.library.questions import ask, emit, fit, wait, when, why
    from clustertop.library.request import Request
    from clustertop.library.tables import IncompleteError, IncompleteWarning, Rows, table
    from clustertop.model import (
        Access,
        Allocation,
        Chunk,
        ClustertopError,
        ConfigError,
        Constraint,
        Device,
        Gap,
        Job,
        Ledger,
        Node,
        Notice,
        Queue,
        Report,
        ResourceInfo,
        Restriction,
        Snapshot,
        Toleration,
        Total,
        Viewer,
    )
    from clustertop.policy import Submit

__version__ = "0.1.0"

__all__ = [
    "Access",
    "Allocation",
    "Alternative",
    "Chunk",
    "ClusterFit",
    "ClusterStatus",
    "ClustertopError",
    "ConfigError",
    "Constraint",
    "Device",
    "Emitted",
    "Explanation",
    "FitAnswer",
    "Gap",
    "IncompleteError",
    "IncompleteWarning",
    "Job",
    "Ledger",
    "Miss",
    "Node",
    "NodeCount",
    "Notice",
    "Place",
    "Queue",
    "Report",
    "Request",
    "ResourceInfo",
    "Restriction",
    "Rows",
    "Shortcut",
    "Snapshot",
    "Submit",
    "Toleration",
    "Total",
    "Viewer",
    "Wait",
    "WaitAnswer",
    "WhenAnswer",
    "WhyAnswer",
    "ask",
    "collect",
    "collect_at",
    "emit",
    "fit",
    "table",
    "wait",
    "when",
    "why",
]

_HOMES = {
    **dict.fromkeys(("Alternative", "ClusterFit", "FitAnswer", "Miss", "Place"), "clustertop.analysis.fit.answer"),
    "NodeCount": "clustertop.analysis.judge.wording",
    "ClusterStatus": "clustertop.analysis.status",
    "WaitAnswer": "clustertop.analysis.wait.answer",
    **dict.fromkeys(("Shortcut", "Wait", "WhenAnswer"), "clustertop.analysis.when.answer"),
    **dict.fromkeys(("Explanation", "WhyAnswer"), "clustertop.analysis.why.answer"),
    "Emitted": "clustertop.answers.emit",
    "collect": "clustertop.fleet.collect",
    "collect_at": "clustertop.history.source",
    **dict.fromkeys(("ask", "emit", "fit", "wait", "when", "why"), "clustertop.library.questions"),
    "Request": "clustertop.library.request",
    **dict.fromkeys(("IncompleteError", "IncompleteWarning", "Rows", "table"), "clustertop.library.tables"),
    "Submit": "clustertop.policy",
}

if not TYPE_CHECKING:
    # Names load on first use, so that `clustertop --help` pays for none of them.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'clustertop' has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "clustertop.model")), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
