"""Nothing hands out the devices of a plain machine, so a job keeps itself to free ones with its maker's variable."""

import shlex
from collections import defaultdict
from collections.abc import Hashable

from clustertop.model import Node
from clustertop.model.keys import is_accelerator
from clustertop.model.request import Request
from clustertop.policy import Candidate, CopyRules, NodeAssignment, Placement, Policy, Submit
from clustertop.text import natural_key


class PlainMachine(Policy):
    def submit(self, placement: Placement) -> Submit | None:
        """One command cannot give devices on each of several nodes, so such a job gets none."""
        if len(placement.assignments) != 1:
            return None
        settings = [_settings(placement.assignments[0], copy) for copy in range(placement.copies)]
        if not all(settings):
            return None
        if len(settings) == 1:
            return Submit(argv=("env", *settings[0], "bash"))
        # The script's path, which follows the command, is the shell's $0.
        commands = [f'{shlex.join(["env", *own])} bash "$0" &' for own in settings]
        return Submit(argv=("sh", "-c", " ".join([*commands, "wait"])))

    def copy_rules(self, request: Request) -> CopyRules:
        return CopyRules(starts_together=request.nodes == 1 and any(map(is_accelerator, request.resources)))

    def node_likeness(self, node: Node, request: Request, candidate: Candidate) -> Hashable:
        return node.devices


def _settings(assignment: NodeAssignment, copy: int) -> list[str]:
    """The variables for one copy, counted from 0. There are none unless all its devices can be named."""
    node = assignment.node
    chosen: defaultdict[str, list[str]] = defaultdict(list)
    for key, count in assignment.resources.items():
        if not is_accelerator(key):
            continue
        free = [device for device in node.devices or () if device.key == key and device.state == "free"]
        # The ledger lacks what a sweep's earlier places take, which the list of devices still has.
        left = node.resources[key].free
        first = (0 if left is None else max(0, len(free) - left)) + copy * count
        named = [(device.variable, device.selector) for device in free if device.variable and device.selector]
        if len(named) < first + count:
            return []
        for variable, selector in named[first : first + count]:
            chosen[variable].append(selector)
    # Ascend's runtime takes its numbers only in ascending order.
    return [f"{name}={','.join(sorted(values, key=natural_key))}" for name, values in chosen.items()]


POLICIES = {"local": PlainMachine()}
