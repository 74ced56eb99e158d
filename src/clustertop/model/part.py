"""One part of a job, and the range of layouts in which it can start.

A layout gives each of some nodes a number of tasks and a share of `per_job`. `Part.on_node` says what that takes.
"""

import math
from collections.abc import Mapping

from msgspec import Struct

from clustertop.model.card import CardClaim
from clustertop.model.device_claim import DeviceClaim
from clustertop.model.errors import ConfigError
from clustertop.model.job import Constraint, LayoutRange
from clustertop.model.keys import is_accelerator
from clustertop.model.restriction import Toleration
from clustertop.model.units import CORE

HOST = "@host"
"""As the label in `within` or `apart`, the machine of which a node is a part. For most nodes, that is the node."""


class Apart(Struct, frozen=True, gc=False):
    """No two of the nodes that the parts of one `group` use may have the same value of this label.

    With `NODE_NAME` as the label, it keeps those parts off each other's nodes.
    """

    label: str
    """The label whose values must differ."""
    group: str = ""
    """Parts with the same group keep apart from each other too."""


class Part(LayoutRange, frozen=True, kw_only=True):
    """A range of layouts, with what else a request says about its nodes."""

    name: str | None = None
    """What the job file calls it, such as `worker`."""
    claims: tuple[CardClaim, ...] = ()
    """Pieces of cards that it wants besides its amounts."""
    device_claims: tuple[DeviceClaim, ...] = ()
    """Until a policy has matched one to a node's devices, what it counts as is among the part's amounts."""
    steps: Mapping[str, int] = {}
    """A node's amounts are, after `at_least`, rounded up to multiples of these, as for whole cores."""
    at_most: Mapping[str, int] = {}
    """A layout that takes more than this of a node is not allowed."""
    needs_free: Mapping[str, int] = {}
    """What must be free on a node although the job does not ask for it. Only a known lack counts."""

    gpu_memory: int | None = None
    """The least nominal size of each GPU, in bytes."""
    native_names: Mapping[str, str] = {}
    """For an accelerator's key, the name under which a node must offer it."""
    exact_models: bool = False
    """Models are whole names, and whatever goes by the native name will do, as in a job that a scheduler has taken."""
    constraints: tuple[tuple[Constraint, ...], ...] = ()
    """A node must meet every constraint of at least one entry."""
    tolerations: tuple[Toleration, ...] = ()
    """The restrictions that it may pass."""
    apart: Apart | None = None
    """How its nodes must differ."""

    def __post_init__(self) -> None:
        if len(self.per_job) > 1:
            raise ConfigError("only one resource can be given for the whole job; give the others for each node")
        counts = self.tasks, self.min_nodes, self.max_nodes, self.min_tasks_per_node, self.max_tasks_per_node
        if any(count is not None and count < 1 for count in counts):
            raise ConfigError("a number of nodes or tasks cannot be 0; give 1 or more")

    @property
    def spread_total(self) -> int:
        return sum(self.per_job.values())

    @property
    def fewest_nodes(self) -> int:
        if self.tasks and self.max_tasks_per_node:
            return max(self.min_nodes, math.ceil(self.tasks / self.max_tasks_per_node))
        return self.min_nodes

    @property
    def most_nodes(self) -> int:
        """Without tasks or an amount to spread, more nodes than the fewest never help a job to start."""
        bounds = [self.tasks // self.min_tasks_per_node] if self.tasks else []
        bounds += [self.spread_total] if self.spread_total else []
        if not bounds:
            return self.max_nodes or self.min_nodes
        return min([*bounds, self.max_nodes] if self.max_nodes else bounds)

    @property
    def fewest_tasks(self) -> int:
        return self.tasks or self.min_nodes * self.min_tasks_per_node

    def task_range(self) -> tuple[int, int]:
        """The fewest and the most tasks that any layout gives one node."""
        least = self.min_tasks_per_node
        if self.tasks is None:
            return least, least
        most = min(self.max_tasks_per_node or self.tasks, self.tasks - (self.fewest_nodes - 1) * least)
        return max(least, self.tasks - (self.most_nodes - 1) * most), most

    def spread_range(self) -> tuple[int, int]:
        """The least and the most of `per_job` that any layout gives one node."""
        total = self.spread_total
        if not total or self.most_nodes == 1:
            return total, total
        return 1, total - (self.fewest_nodes - 1)

    def on_node(self, tasks: int, spread: int) -> dict[str, int]:
        """What so many tasks, with so much of `per_job`, take of one node."""
        amounts = self._added(1, tasks, spread)
        for key, least in self.at_least.items():
            amounts[key] = max(amounts.get(key, 0), least)
        for key, step in self.steps.items():
            if remainder := amounts.get(key, 0) % step:
                amounts[key] += step - remainder
        return self._with_amounts_per_cpu(amounts)

    def least_on_node(self) -> dict[str, int]:
        return self.on_node(self.task_range()[0], self.spread_range()[0])

    def least_in_all(self) -> dict[str, int]:
        """No layout takes less than this."""
        nodes = self.fewest_nodes
        amounts = self._with_amounts_per_cpu(self._added(nodes, self.fewest_tasks, self.spread_total))
        return amounts | {key: max(amounts.get(key, 0), least * nodes) for key, least in self.least_on_node().items()}

    def _with_amounts_per_cpu(self, amounts: dict[str, int]) -> dict[str, int]:
        for key, amount in self.per_cpu.items():
            amounts[key] = max(amounts.get(key, 0), amount * amounts.get("cpu", 0) // CORE)
        return amounts

    def _added(self, nodes: int, tasks: int, spread: int) -> dict[str, int]:
        amounts = {key: amount * tasks for key, amount in self.per_task.items()}
        terms = [(key, amount * nodes) for key, amount in self.per_node.items()]
        terms += [(key, spread) for key in self.per_job]
        terms += [(claim.key, claim.count * (tasks if claim.per == "task" else nodes)) for claim in self.claims]
        for key, amount in terms:
            amounts[key] = amounts.get(key, 0) + amount
        if self.per_device:
            devices = sum(amount for key, amount in amounts.items() if is_accelerator(key))
            for key, amount in self.per_device.items():
                amounts[key] = amounts.get(key, 0) + amount * devices
        return amounts
