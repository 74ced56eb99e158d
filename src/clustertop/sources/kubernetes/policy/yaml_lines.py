"""Writes the fields of a pod's spec that say where it may go."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from clustertop.model import NODE_NAME, Constraint, Restriction

Choices = tuple[tuple[Constraint, ...], ...]

OPERATORS = {
    "in": "In",
    "not_in": "NotIn",
    "exists": "Exists",
    "absent": "DoesNotExist",
    "greater": "Gt",
    "less": "Lt",
}
_PLAIN_TEXT = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z][a-z0-9./_-]*|[0-9]+(?:m|[KMGT]i)", re.I | re.A
)


def node_lines(choices: Choices, selector: Mapping[str, str]) -> Iterator[str]:
    if len(choices) == 1 and all(is_one_label(test) for test in choices[0]):
        selector, choices = {**selector, **{test.label: test.values[0] for test in choices[0]}}, ()
    if selector:
        yield f"  nodeSelector: {flow(selector)}"
    if choices:
        yield from ("  affinity:", "    nodeAffinity:", "      requiredDuringSchedulingIgnoredDuringExecution:")
        yield "        nodeSelectorTerms:"
    for choice in choices:
        tests: dict[str, list[str]] = {}
        for test in choice:
            field, key = (
                ("matchFields", "metadata.name") if test.label == NODE_NAME else ("matchExpressions", test.label)
            )
            values = f", values: [{', '.join(map(text, test.values))}]" if test.values else ""
            tests.setdefault(field, []).append(f"{{key: {text(key)}, operator: {OPERATORS[test.operator]}{values}}}")
        for index, (field, listed) in enumerate(tests.items()):
            yield f"        {' ' if index else '-'} {field}: [{', '.join(listed)}]"


def toleration_lines(taints: Sequence[Restriction]) -> Iterator[str]:
    if taints:
        yield "  tolerations:"
    for taint in taints:
        yield f"  - {flow(toleration_for(taint))}"


def toleration_for(taint: Restriction) -> dict[str, str]:
    test = {"value": taint.value} if taint.value else {"operator": "Exists"}
    return {"key": taint.key, **test, **({"effect": taint.effect} if taint.effect else {})}


def is_one_label(test: Constraint) -> bool:
    return test.operator == "in" and len(test.values) == 1 and test.label != NODE_NAME


def flow(mapping: Mapping[str, str]) -> str:
    return "{" + ", ".join([f"{text(key)}: {text(value)}" for key, value in mapping.items()]) + "}"


@lru_cache(maxsize=4096)
def text(value: str) -> str:
    """Quoted unless YAML is sure to read it as this text."""
    return value if _PLAIN_TEXT.fullmatch(value) else json.dumps(value)
