"""What is there, who holds it and what is really free, across shared compute clusters.

The names in `__all__` are public. Every other module and name is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clustertop.analysis.fit.answer import ClusterFit, FitAnswer, Miss, Place
    from clustertop.analysis.judge.wording import NodeCount
    from clustertop.analysis.when.answer import Wait, WhenAnswer
    from clustertop.answers.past.library import past
    from clustertop.answers.questions import fit
    from clustertop.answers.when_library import when
    from clustertop.fleet.collect import collect
    from clustertop.history.source import collect_at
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

    # Type checkers get the base class, which a FitAnswer holds too. The subclass that programs get adds only checks.
    from clustertop.model.request import Request

__version__ = "0.1.0"

__all__ = [
    "Access",
    "Allocation",
    "Chunk",
    "ClusterFit",
    "ClustertopError",
    "ConfigError",
    "Constraint",
    "Device",
    "FitAnswer",
    "Gap",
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
    "Snapshot",
    "Toleration",
    "Total",
    "Viewer",
    "Wait",
    "WhenAnswer",
    "collect",
    "collect_at",
    "fit",
    "past",
    "when",
]

_HOMES = {
    **dict.fromkeys(("Wait", "WhenAnswer"), "clustertop.analysis.when.answer"),
    **dict.fromkeys(("ClusterFit", "FitAnswer", "Miss", "Place"), "clustertop.analysis.fit.answer"),
    "NodeCount": "clustertop.analysis.judge.wording",
    "Request": "clustertop.parsing.written_request",
    "collect": "clustertop.fleet.collect",
    "collect_at": "clustertop.history.source",
    "fit": "clustertop.answers.questions",
    "past": "clustertop.answers.past.library",
    "when": "clustertop.answers.when_library",
}

if not TYPE_CHECKING:
    # Names load on first use, so that `clustertop --help` pays for none of them.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'clustertop' has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "clustertop.model")), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
