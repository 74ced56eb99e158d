"""Amounts and requests in words."""

from collections.abc import Collection, Iterable, Mapping

from clustertop.model import NODE_NAME, Constraint, Node
from clustertop.model.keys import BYTES, PIECES, WHOLE_DEVICES, class_of, is_accelerator, key_order, model_of
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.units import CORE, GIB, MIB
from clustertop.text import counted, some_of

_NOUNS = {
    "cpu": "CPU",
    **{kind: kind.upper() for kind in WHOLE_DEVICES},
    **{kind: f"{kind.removesuffix('-shared').upper()} share" for kind in PIECES},
    "gpu-mig": "MIG slice",
    "other/pods": "pod slot",
    "node": "node",
}
_PARTS_SHOWN = 8
_OPERATORS = {"in": "=", "not_in": "!=", "greater": ">", "less": "<"}


def noun(key: str, *, plural: bool = True) -> str:
    if (word := _NOUNS.get(key) or _NOUNS.get(class_of(key))) is None:
        return key.removeprefix("other/")
    model = model_of(key) if is_accelerator(key) else None
    singular = f"{model} {word}" if model else word
    return f"{singular}s" if plural else singular


def size_text(size: int) -> str:
    """Rounded down, so that what looks free is free."""
    unit, name = (GIB, "GiB") if size >= GIB or not size else (MIB, "MiB") if size >= MIB else (1, "bytes")
    return f"{size * 10 // unit / 10:.1f}".removesuffix(".0") + f" {name}"


def amount_text(key: str, amount: int, in_bytes: Collection[str] = ()) -> str:
    """`in_bytes` has the keys of a site's own resources that are sizes."""
    if key in in_bytes:
        return f"{size_text(amount)} of {noun(key)}"
    if key in BYTES:
        return size_text(amount) + (" of storage" if key == "storage" else "")
    number = f"{amount // CORE}.{amount % CORE:03}".rstrip("0").rstrip(".") if key == "cpu" else str(amount)
    return f"{number} {noun(key, plural=number != '1')}"


def keys_in_bytes(nodes: Iterable[Node]) -> set[str]:
    return {key for node in nodes for key, info in node.resource_info.items() if info.unit == "bytes"}


def duration_text(seconds: int) -> str:
    parts = zip((seconds // 86_400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60), "dhms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def listed(parts: Iterable[str]) -> str:
    *first, last = [*parts] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def request_text(request: Request, in_bytes: Collection[str] = ()) -> str:
    """`4 a100 GPUs, 16 CPUs and 256 GiB on each of 2 nodes for 8h`."""
    parts = request.all_parts()
    text = "; and ".join(_part_text(part, in_bytes) for part in parts[:_PARTS_SHOWN])
    if request.models:
        count = request.resources[request.models[0]]
        first, *others = (amount_text(key, count) for key in request.models)
        text = text.replace(first, f"{first} (or {' or '.join(others)})", 1)
    if len(parts) > _PARTS_SHOWN:
        text += f"; and {counted(len(parts) - _PARTS_SHOWN, 'more part')}"
    if any(part.exclusive for part in parts):
        text += ", sharing no node"
    return text + (f" for {duration_text(request.time_limit_seconds)}" if request.time_limit_seconds else "")


def _part_text(part: Part, in_bytes: Collection[str]) -> str:
    fewest, most = part.fewest_nodes, part.most_nodes
    least_tasks, most_tasks = part.task_range()
    if least_tasks >= most_tasks and (not part.per_job or most == 1):
        text = _amounts_text(part.least_on_node(), part, in_bytes)
        return f"{text} on each of {fewest} nodes" if fewest > 1 else text
    if part.tasks and not (part.per_job or part.per_node):
        text = f"{_amounts_text(part.on_node(1, 0), part, in_bytes)} for each of {part.tasks} tasks"
    else:
        text = f"{_amounts_text(part.least_in_all(), part, in_bytes)} in all"
    if part.max_nodes:
        return f"{text} on {counted(most, 'node')}" if fewest == most else f"{text} on {fewest} to {most} nodes"
    return f"{text} on {fewest} or more nodes" if fewest > 1 else text


def _amounts_text(amounts: Mapping[str, int], part: Part, in_bytes: Collection[str]) -> str:
    cards = f" of {size_text(part.gpu_memory)} or more" if part.gpu_memory else ""
    keys = [key for key in sorted(amounts, key=key_order) if amounts[key] and key != "other/pods"]
    return (
        listed(amount_text(key, amounts[key], in_bytes) + (cards if key.startswith("gpu") else "") for key in keys)
        or "a job"
    )


def constraint_text(constraint: Constraint) -> str:
    label = "name" if constraint.label == NODE_NAME else constraint.label
    if constraint.operator in ("exists", "absent"):
        return label if constraint.operator == "exists" else f"!{label}"
    return label + _OPERATORS[constraint.operator] + some_of(constraint.values).replace(", ", "|")
