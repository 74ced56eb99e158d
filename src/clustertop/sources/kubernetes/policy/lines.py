"""The lines to paste: a request as part of a pod's manifest. They leave the scheduler its choice of nodes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clustertop.model import NODE_NAME, Constraint, Restriction
from clustertop.model.job import tolerates
from clustertop.model.keys import class_of, is_accelerator, model_of, other_key
from clustertop.policy import NodeAssignment, Placement
from clustertop.policy.submit import PodPlacing
from clustertop.sources.kubernetes.convert.accelerators import NVIDIA_GPU, PODS
from clustertop.sources.kubernetes.convert.hardware_labels import MODEL_LABELS
from clustertop.sources.kubernetes.convert.placement import pinned_labels
from clustertop.sources.kubernetes.dra.lines import claim_lines
from clustertop.sources.kubernetes.manifest import Manifest, manifest_of
from clustertop.sources.kubernetes.policy import sizes
from clustertop.sources.kubernetes.policy.admission import LEAST, SIZES, as_typed, is_foreign_job
from clustertop.sources.kubernetes.policy.job_queues import lines as queue_lines
from clustertop.sources.kubernetes.policy.tpus import tpu_selector
from clustertop.sources.kubernetes.policy.yaml_lines import Choices, flow, node_lines, text, toleration_lines
from clustertop.sources.kubernetes.share_lines import share_lines
from clustertop.text import counted


class _Pods(NamedTuple):
    """Pods for which the same lines will do."""

    amounts: Mapping[str, int]
    assignments: list[NodeAssignment]


def lines_for(placement: Placement) -> list[str]:
    manifest = manifest_of(placement.request)
    # A LimitRange could refuse one container of the size of several.
    has_rules = bool(placement.queue and placement.queue.size_rules)
    if manifest and (len(manifest.pods) > 1 or (has_rules and not manifest.pods[0].is_one_container)):
        return list(_changes(placement, manifest))
    groups = _groups(placement)
    # Unlike pods that want the same resources could take each other's nodes.
    device_names = [frozenset(_device_limits(group.assignments[0])) for group in groups]
    must_name_nodes = placement.must_name_nodes or placement.request.exclusive or len(set(device_names)) < len(groups)
    lines: list[str] = []
    for group in groups:
        if lines:
            lines.append("---")
        pods = sum(assignment.tasks for assignment in group.assignments)
        if pods > 1 or len(groups) > 1:
            lines.append(f"# {counted(pods, 'pod')} like this")
        if manifest and not manifest.pods[0].is_one_container:
            lines.append("# These amounts are the whole pod's, not one container's.")
        lines += _pod(placement, group, must_name_nodes=must_name_nodes)
    return lines


def pod_placings(placement: Placement) -> Iterator[PodPlacing]:
    for index, asked in enumerate(placement.request.all_parts()):
        assignments = [assignment for assignment in placement.assignments if assignment.part_index == index]
        selector, taints = {}, _taints(assignments)
        if assignments:
            selector = _tpu_selector(assignments[0])
            taints += queue_lines.flavor_taints(placement, assignments[0])
        names_model = asked.gpu_memory or not manifest_of(placement.request)
        if placement.must_name_model and names_model and any(assignment.devices for assignment in assignments):
            selector, _ = _for_model(assignments, selector, (), ())
        yield PodPlacing(name=asked.name, node_selector=selector, taints=tuple(taints))


def _groups(placement: Placement) -> list[_Pods]:
    """Another scheduler's job file gets one pod for each of its nodes, whatever its tasks there."""
    is_foreign = is_foreign_job(placement.request, placement.candidate.parts)
    groups: dict[object, _Pods] = {}
    for assignment in placement.assignments:
        asked = placement.candidate.parts[assignment.part_index]
        amounts, pod = asked.on_node(1, 0), assignment
        if is_foreign:
            amounts = {key: assignment.resources.get(key, amount) for key, amount in amounts.items()}
            devices = {key: amount for key, amount in assignment.resources.items() if is_accelerator(key)}
            pod = assignment._replace(tasks=1, devices=devices)
        is_plain = not (pod.part.claims or pod.part.device_claims) and all("/" in name for name in _device_limits(pod))
        hardware = _device_limits(pod) if is_plain else pod.devices
        kind = pod.part_index, *amounts.items(), *hardware.items(), *_tpu_selector(pod).items()
        groups.setdefault(kind, _Pods(amounts, [])).assignments.append(pod)
    return list(groups.values())


def _changes(placement: Placement, manifest: Manifest) -> Iterator[str]:
    """A file with several templates is judged as it is, so this says only what each of them still needs."""
    if placement.queue and manifest.pods[0].namespace != placement.queue.name:
        yield f"# Apply it in the namespace {text(placement.queue.name)}."
    for label, name in queue_lines.labels(placement).items():
        yield f"# Its metadata.labels need {label}: {text(name)}"
    for index, (part, facts) in enumerate(zip(placement.candidate.parts, manifest.pods, strict=True)):
        assignments = [assignment for assignment in placement.assignments if assignment.part_index == index]
        written = (placement.request.parts or placement.request.all_parts())[index]
        selector, choices = _tpu_selector(assignments[0]) if assignments else {}, part.constraints
        if part.gpu_memory and placement.must_name_model:
            selector, choices = _for_model(assignments, selector, choices, placement.usable_nodes)
        if placement.must_name_nodes:
            choices = _on_nodes(assignments)
        needed: list[str] = []
        selected = {test.label for choice in written.constraints for test in choice}
        if choices != written.constraints or not selected.issuperset(selector):
            needed += node_lines(choices, selector)
        needed += toleration_lines(
            [taint for taint in _taints(assignments) if not tolerates(written.tolerations, taint)]
        )
        if placement.candidate.qos and placement.request.qos not in (None, facts.priority_class):
            needed.append(f"  priorityClassName: {text(placement.candidate.qos)}")
        heading = f"# {text(part.name or 'pod')} (line {facts.line}), {counted(part.fewest_tasks, 'pod')}"
        yield from (f"{heading}: add to its spec", *needed) if needed else (f"{heading}: as it is",)


def _pod(placement: Placement, pods: _Pods, *, must_name_nodes: bool) -> Iterator[str]:
    request, queue, assignments = placement.request, placement.queue, pods.assignments
    first, manifest = assignments[0], manifest_of(placement.request)
    asked = placement.candidate.parts[first.part_index]
    claims = claim_lines(first, queue.name if queue else None, must_name_model=placement.must_name_model)
    devices = {key: count for key, count in first.devices.items() if key not in claims.keys}
    requests, limits = _sizes(placement, pods, _device_limits(first._replace(devices=devices)))
    limits = {name: size for name, size in limits.items() if other_key(name) not in claims.keys} | dict(claims.limits)
    limits |= _device_limits(first._replace(devices=devices))
    shares = share_lines(asked, assignments, limits)
    limits = dict(shares.containers[0])
    metadata = [f"namespace: {text(queue.name)}"] if queue else []
    if labels := queue_lines.labels(placement):
        metadata.append(f"labels: {flow(labels)}")
    if annotations := {**shares.annotations, **queue_lines.annotations(placement)}:
        metadata.append(f"annotations: {flow(annotations)}")
    yield from claims.documents
    if metadata:
        yield f"metadata: {{{', '.join(metadata)}}}"
    yield from ("spec:", "  containers:")
    yield "  - resources:" if requests or limits or claims.container else "  - resources: {}"
    for name, amounts in ("requests", requests), ("limits", limits):
        if amounts:
            yield f"      {name}: {flow(amounts)}"
    yield from claims.container
    for container in shares.containers[1:]:
        yield f"  - resources: {{limits: {flow(container)}}}"
    yield from claims.pod
    if scheduler := shares.scheduler or queue_lines.scheduler(placement):
        yield f"  schedulerName: {scheduler}"
    if placement.candidate.qos:
        yield f"  priorityClassName: {text(placement.candidate.qos)}"
    selector, choices = _tpu_selector(first), asked.constraints
    if must_name_nodes or (placement.must_name_model and not claims.names_model):
        choices = _on_nodes(assignments, () if must_name_nodes else placement.usable_nodes)
    elif placement.must_name_model and devices:
        selector, choices = _for_model(assignments, selector, choices, placement.usable_nodes)
    if queue_lines.has_flavor(placement):  # Kueue picks the flavor by labels, also where nodes are named.
        selector = {**pinned_labels(asked.constraints), **selector}
    if manifest and manifest.pods[0].node_name:
        yield f"  nodeName: {text(manifest.pods[0].node_name)}"
        choices = ()
    yield from node_lines(choices, selector)
    yield from toleration_lines([*_taints(assignments), *queue_lines.flavor_taints(placement, first)])
    if request.time_limit_seconds:
        yield f"  activeDeadlineSeconds: {min(request.time_limit_seconds, 2**31 - 1)}"


def _for_model(
    assignments: Sequence[NodeAssignment], selector: Mapping[str, str], choices: Choices, usable_nodes: Sequence[str]
) -> tuple[dict[str, str], Choices]:
    """Adds the label that gives these nodes' model. Only where they have none does it name the nodes."""
    nodes = [assignment.node for assignment in assignments]
    label = next((label for label in MODEL_LABELS if all(label in node.labels for node in nodes)), None)
    if label is None:
        return dict(selector), _on_nodes(assignments, usable_nodes)
    models = tuple(dict.fromkeys(node.labels[label] for node in nodes))
    if len(models) == 1:
        return {**selector, label: models[0]}, choices
    return dict(selector), tuple((*choice, Constraint(label, "in", models)) for choice in choices or [()])


def _on_nodes(assignments: Sequence[NodeAssignment], instead: Sequence[str] = ()) -> Choices:
    """These nodes already meet the constraints. Kubernetes takes only one name in a term."""
    names = instead or [assignment.node.name for assignment in assignments]
    return tuple((Constraint(NODE_NAME, "in", (name,)),) for name in names)


def _taints(assignments: Sequence[NodeAssignment]) -> list[Restriction]:
    return list(dict.fromkeys(taint for assignment in assignments for taint in assignment.restrictions))


def _tpu_selector(assignment: NodeAssignment) -> dict[str, str]:
    return tpu_selector(assignment.node) if any(class_of(key) == "tpu" for key in assignment.devices) else {}


def _device_limits(assignment: NodeAssignment) -> dict[str, str]:
    return {assignment.native_name(key) or _usual_name(key): str(count) for key, count in assignment.devices.items()}


def _sizes(placement: Placement, pods: _Pods, devices: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Quotas and LimitRanges refuse or change a pod that is silent on what they bound, so that is spelt out."""
    index, manifest = pods.assignments[0].part_index, manifest_of(placement.request)
    rules = (placement.queue and placement.queue.size_rules) or ()
    ruled = {rule.native_name for rule in rules}
    written = placement.request.all_parts()[index]
    written_amounts = written.least_on_node()
    typed = {key: amount for key, amount in pods.amounts.items() if written_amounts.get(key)}
    others = {model_of(key) or key: typed[key] for key in typed if class_of(key) == "other" and key != PODS}
    asked = {name: typed.get(key, 0) for name, key in sizes.KEYS.items()} | others
    asked |= {name: int(count) for name, count in devices.items()}
    least = placement.candidate.choices.get(SIZES) == LEAST
    requests, limits = sizes.sizes_to_paste(asked, rules, placement.limits, least=least)
    if manifest and (spec := manifest.pods[index].sizes) and (rules or placement.limits):
        requests, limits = sizes.whole_pod(sizes.with_defaults(as_typed(spec, written), rules))
        # Where only some containers have a limit, the sum of the limits can be below that of the requests.
        kept = (name for name in limits if name in sizes.KEYS or name in others or name in ruled)
        limits = {name: max(limits[name], requests.get(name, 0)) for name in kept}
    return (
        {name: sizes.quantity(name, size) for name, size in requests.items() if name in sizes.KEYS},
        {name: sizes.quantity(name, size) for name, size in limits.items() if name not in devices},
    )


def _usual_name(key: str) -> str:
    """For a snapshot that does not say."""
    return f"nvidia.com/mig-{model_of(key)}" if class_of(key) == "gpu-mig" else NVIDIA_GPU
