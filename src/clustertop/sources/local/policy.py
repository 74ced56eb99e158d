"""Nothing hands out the devices of a plain machine, so a job keeps itself to free ones with its maker's variable."""

from collections import defaultdict
from collections.abc import Hashable

from clustertop.model import Node
from clustertop.model.keys import is_accelerator
from clustertop.model.request import Request
from clustertop.policy import Candidate, Placement, Policy, Submit
from clustertop.text import natural_key


class PlainMachine(Policy):
    def submit(self, placement: Placement) -> Submit | None:
        """One command cannot give other devices to each of several nodes or copies, so those get none."""
        if len(placement.assignments) != 1 or sum(placement.sharing.values()) > 1:
            return None
        (assignment,) = placement.assignments
        chosen: defaultdict[str, list[str]] = defaultdict(list)
        for key, count in assignment.resources.items():
            if not is_accelerator(key):
                continue
            free = [
                (device.variable, device.selector)
                for device in assignment.node.devices or ()
                if device.key == key and device.state == "free" and device.variable and device.selector
            ]
            if len(free) < count:
                return None
            for variable, selector in free[:count]:
                chosen[variable].append(selector)
        # Ascend's runtime takes its numbers only in ascending order.
        settings = [f"{name}={','.join(sorted(values, key=natural_key))}" for name, values in chosen.items()]
        return Submit(argv=("env", *settings, "bash")) if settings else None

    def node_likeness(self, node: Node, request: Request, candidate: Candidate) -> Hashable:
        return node.devices


POLICIES = {"local": PlainMachine()}
