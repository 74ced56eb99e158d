"""The request in a manifest: a Pod, or anything with pod templates inside, such as a Job or a PyTorchJob."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from clustertop.model import NODE_NAME, ConfigError, Constraint, Notice
from clustertop.model.keys import is_accelerator, key_order
from clustertop.model.request import Request
from clustertop.model.units import parse_count
from clustertop.sources.decoding import json_documents
from clustertop.sources.document import Document
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert import accounting, placement
from clustertop.sources.kubernetes.convert.accelerators import classify
from clustertop.sources.kubernetes.convert.dra import Dra
from clustertop.sources.yaml_reader import MAX_DEPTH, read_yaml

T = TypeVar("T")

DESCRIPTION = "a Kubernetes manifest with a pod in it"
MAX_TEMPLATES = 100

# What a pod's spec may hold that decides where it goes, but that a snapshot cannot judge.
_NOT_JUDGED = {
    "podAffinity": "pod affinity",
    "podAntiAffinity": "pod anti-affinity",
    "topologySpreadConstraints": "topology spread",
    "persistentVolumeClaim": "volumes",
    "hostPort": "host ports",
    "runtimeClassName": "runtime class, with its overhead",
    "schedulerName": "own scheduler",
    "schedulingGates": "scheduling gates",
    "priorityClassName": "priority class, which may preempt others",
}


class _Template(NamedTuple):
    spec: dict[str, Any]
    copies: int
    namespace: str | None


def recognises(document: Document) -> bool:
    return bool(re.search(r"""\bcontainers["']?\s*:""", document.text))


def read(document: Document) -> Request:
    if document.is_json:
        objects = [msgspec.json.decode(each) for each in json_documents(document.data, document.name)]
    else:
        objects = read_yaml(document.data, document.name)
    templates = [each for each in _templates(objects, 1, None, 0) if each.copies]
    if not 0 < len(templates) <= MAX_TEMPLATES:
        raise ConfigError(f"it has {len(templates)} pod templates to start; give a file with 1 to {MAX_TEMPLATES}")
    claims = _claims(objects, document)
    requests = [_request(each, claims) for each in templates]
    keys = sorted({key for each in requests for key in each.resources}, key=key_order)
    largest = max(requests, key=lambda each: [each.resources.get(key, 0) for key in keys])
    alike = [(each.resources, each.constraints) == (largest.resources, largest.constraints) for each in requests]
    copies = sum(template.copies for template, same in zip(templates, alike, strict=True) if same)
    rest = () if all(alike) else (Notice("other_parts", "the file's other pods: only its largest kind was judged"),)
    request = replace(largest, nodes=copies, packed=copies > 1, unchecked=largest.unchecked + rest)
    request.__post_init__()
    return request


def _templates(value: Any, copies: int, namespace: str | None, depth: int) -> Iterator[_Template]:
    if depth > MAX_DEPTH:
        raise ConfigError(f"it is nested over {MAX_DEPTH} deep; give a plain manifest")
    if isinstance(value, dict):
        if "containers" in value:
            yield _Template(value, copies, namespace)
            return
        if isinstance(metadata := value.get("metadata"), dict) and isinstance(metadata.get("namespace"), str):
            namespace = metadata["namespace"] or namespace
        if (count := value.get("replicas", value.get("parallelism"))) is not None:
            copies *= min(parse_count(str(each)) for each in (count, value.get("completions") or count))
        value = [inner for name, inner in value.items() if name not in ("metadata", "status")]
    for inner in value if isinstance(value, list) else ():
        yield from _templates(inner, copies, namespace, depth + 1)


def _request(template: _Template, claims: Mapping[str, list[tuple[str, str, int]]]) -> Request:
    spec = _typed(_without_nulls(template.spec), wire.PodSpec, "a pod's spec")
    constraints = placement.constraints(spec)
    if spec.node_name:
        constraints = tuple((*choice, Constraint(NODE_NAME, "in", (spec.node_name,))) for choice in constraints or [()])
    labels = placement.required_labels(constraints)
    asked = []
    for name, amount in accounting.pod_requests(wire.Pod(wire.PodMeta(""), spec)).items():
        if amount is None:
            raise ConfigError(f"the amount of {name} is not a Kubernetes quantity; write it like 2, 500m or 16Gi")
        asked.append((classify(name, labels, (), {}).key, name, amount))
    words = set(_field_names(template.spec))
    notes = [Notice("pod_rules", f"the pod's {what}") for name, what in _NOT_JUDGED.items() if name in words]
    for claim in _typed(template.spec.get("resourceClaims") or [], list[dict[str, Any]], "a pod's spec"):
        name = str(claim.get("resourceClaimTemplateName") or claim.get("resourceClaimName"))
        if name not in claims:
            raise ConfigError(f"its devices are in the claim {name!r}; put that in the same file, or use --gpu instead")
        asked += claims[name]
        notes.append(Notice("pod_rules", "the device selectors in the pod's claims"))
    resources: dict[str, int] = {}
    for key, _, amount in asked:
        resources[key] = resources.get(key, 0) + amount
    return Request(
        resources=resources,
        native_names={key: name for key, name, _ in asked if is_accelerator(key)},
        queues=(template.namespace,) if template.namespace else (),
        constraints=constraints,
        tolerations=placement.tolerations(spec),
        time_limit_seconds=spec.active_deadline_seconds,
        unchecked=tuple(notes),
    )


def _claims(objects: list[Any], document: Document) -> dict[str, list[tuple[str, str, int]]]:
    """By name, what each claim or claim template asks for: (key, driver, count)."""
    dra = Dra(wire.Records(observed_at=document.modified_at))
    found = {}
    for each in objects:
        if isinstance(each, dict) and each.get("kind") in ("ResourceClaim", "ResourceClaimTemplate"):
            spec = each.get("spec")
            inner = spec.get("spec", spec) if isinstance(spec, dict) else spec
            claim = _typed({"metadata": each.get("metadata"), "spec": inner}, wire.ResourceClaim, "a claim")
            asks = [one.exactly or next(iter(one.first_available), one) for one in claim.spec.devices.requests]
            found[claim.metadata.name] = [
                (dra.class_key(ask.device_class_name), ask.device_class_name.replace("mig.", "gpu.", 1), ask.count)
                for ask in asks
            ]
    return found


def _typed(value: Any, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{what} is not of the expected form ({error}); correct it") from None


def _without_nulls(value: Any, depth: int = 0) -> Any:
    """Kubernetes reads `tolerations:` with nothing after it as absent."""
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {name: _without_nulls(inner, depth + 1) for name, inner in value.items() if inner is not None}
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_without_nulls(inner, depth + 1) for inner in value]
    return value


def _field_names(spec: dict[str, Any]) -> Iterator[str]:
    stack: list[Any] = [spec]
    while stack:
        if isinstance(value := stack.pop(), dict):
            yield from (name for name, inner in value.items() if inner and inner != "default-scheduler")
            stack += value.values()
        elif isinstance(value, list):
            stack += value
