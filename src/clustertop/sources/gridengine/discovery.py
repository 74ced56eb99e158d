"""Finds the Grid Engine that this machine's commands are set up for."""

import os
from collections.abc import Sequence
from pathlib import Path

from clustertop.sources.base import Found

_PACKAGED_ROOT = "/var/lib/gridengine"


def discover() -> Sequence[Found]:
    """PBS has a `qstat` too, so the signs are `qhost`, and a cell that names its qmaster."""
    cell = Path(os.environ.get("SGE_ROOT") or _PACKAGED_ROOT, os.environ.get("SGE_CELL") or "default")
    if not os.path.exists(cell / "common/act_qmaster"):  # noqa: PTH110
        return []
    import shutil  # slow to import, and not needed on other machines

    program = shutil.which("qhost")
    return [Found("gridengine:", f"{program} on the PATH")] if program else []
