"""How a job is submitted to one place. A policy fills it in, and the lines to paste are made from it."""

import shlex
from collections.abc import Mapping

from msgspec import Struct

from clustertop.model import Restriction
from clustertop.model.login import Login

SCRIPT = "job.sh"
"""What the lines to paste call the user's script."""


class PodPlacing(Struct, frozen=True, kw_only=True):
    """What one kind of the job's pods needs in order to go to the place, beyond what the request says."""

    name: str | None = None
    """What the job file calls it."""
    node_selector: Mapping[str, str] = {}
    """The labels to select."""
    taints: tuple[Restriction, ...] = ()
    """The taints to tolerate."""


class Submit(Login, frozen=True, kw_only=True):
    argv: tuple[str, ...]
    """The command. A batch script's path goes after it; a manifest goes to its stdin."""
    options: Mapping[str, str] = {}
    """A batch command's options by their long names. A switch has an empty value. Of a heterogeneous job, these are the
    first component's."""
    times: int = 1
    """How often to run the command to start the place's `copies`. An array's tasks take one run."""
    namespace: str | None = None
    """The Kubernetes namespace."""
    labels: Mapping[str, str] = {}
    """The labels that the workload needs, such as its queue in Kueue."""
    annotations: Mapping[str, str] = {}
    """The annotations that its pods need, such as their queue in Volcano."""
    pods: tuple[PodPlacing, ...] = ()
    """One for each of the request's parts, on Kubernetes."""
    manifest: str | None = None
    """The YAML to merge into a pod's manifest."""

    def lines(self) -> tuple[str, ...]:
        if self.manifest is not None:
            heading = [f"# {self.times} copies of all this, each under a name of its own"] if self.times > 1 else []
            return *heading, *self.manifest.splitlines()
        command = shlex.join([*self.argv, SCRIPT])
        return (f"for _ in $(seq {self.times}); do {command}; done" if self.times > 1 else command,)
