"""Nodes whose only restriction keeps them for jobs that use their accelerators, as most clouds set up GPU nodes."""

from clustertop.model import Node
from clustertop.model.keys import class_of, is_accelerator


def dedicated_to(node: Node) -> str | None:
    """Returns the class, such as `gpu`. Such a restriction is named after the devices, as in `nvidia.com/gpu`."""
    if node.state != "restricted" or not node.restrictions:
        return None
    classes = {}
    for key, info in node.resource_info.items():
        if is_accelerator(key) and info.native_name and "/" in info.native_name:
            whole = class_of(key).partition("-")[0]
            # A node that offers only slices or shares still has the restriction of the whole card.
            classes[info.native_name] = classes[f"{info.native_name.partition('/')[0]}/{whole}"] = whole
    is_dedicated = all(rule.key in classes and not rule.fault for rule in node.restrictions)
    return classes[node.restrictions[0].key] if is_dedicated else None
