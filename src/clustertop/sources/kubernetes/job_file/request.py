"""Puts the pods of all of a manifest's objects into one request."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from clustertop.model import ConfigError, Notice
from clustertop.model.keys import is_accelerator
from clustertop.model.part import Part
from clustertop.model.request import MAX_NODES, Request, part_of
from clustertop.sources.kubernetes.dra.manifest import FileClaims
from clustertop.sources.kubernetes.job_file.documents import objects_in
from clustertop.sources.kubernetes.job_file.kinds import WORKLOADS
from clustertop.sources.kubernetes.job_file.neighbours import with_neighbours
from clustertop.sources.kubernetes.job_file.objects import object_counts
from clustertop.sources.kubernetes.job_file.pods import PodPart, pod_part
from clustertop.sources.kubernetes.job_file.shapes import Findings
from clustertop.sources.kubernetes.job_file.workloads import Template, templates_of
from clustertop.sources.kubernetes.manifest import Manifest
from clustertop.transport.document import Document

DESCRIPTION = "a Kubernetes manifest with a pod in it"
MAX_TEMPLATES = 100

_KINDS = "|".join(kind for _, kind in WORKLOADS)
_HAS_PODS = re.compile(rf"""\bcontainers["']?\s*:|\bkind["']?\s*:\s*["']?(?:{_KINDS})\b""")
_QUEUED_AS_PODS = "pod", "Pod", "Deployment", "StatefulSet"
_ON_SCHEDULE = Notice("pod_rules", "the CronJob's schedule: its job was judged as if it were due now")


def recognises(document: Document) -> bool:
    return bool(_HAS_PODS.search(document.text))


def read(document: Document) -> Request:
    objects = objects_in(document)
    findings = [Findings() for _ in objects]
    templates: list[Template] = []
    for manifest, found in zip(objects, findings, strict=True):
        templates += templates_of(manifest, objects, found)
    if not 0 < len(templates) <= MAX_TEMPLATES:
        raise ConfigError(f"it has {len(templates)} pod templates to start; give a file with 1 to {MAX_TEMPLATES}")
    if sum(template.copies for template in templates) > MAX_NODES:
        raise ConfigError(f"it has over {MAX_NODES:,} pods; give a file with fewer")
    claims = FileClaims(objects)
    pods = list(with_neighbours(templates, [pod_part(template, objects, claims) for template in templates]))
    pods = [pod._replace(facts=replace(pod.facts, templates=(index,))) for index, pod in enumerate(pods)]
    # Kueue gives each template a flavor of its own, however alike they are.
    if not any(found.local_queue for found in findings):
        pods = _merged(pods)
    queued = {(template.findings.local_queue, template.findings.volcano_queue) for template in templates}
    if len(queued) > 1:
        templates[-1].findings.doubt(
            "that its objects go through different queues", templates[-1].holder.line, may_help=True
        )
    pods.sort(key=lambda pod: _weight(pod.part), reverse=True)
    namespace = pods[0].facts.namespace
    if elsewhere := next((template for template in templates if template.namespace != namespace), None):
        elsewhere.findings.doubt("the quotas of the file's other namespaces", elsewhere.holder.line)
    created = [found.mapping("metadata").text("name") for found in objects if found.text("kind") == "Namespace"]
    return _request(
        [pod.part for pod in pods],
        queues=(namespace,) if namespace else (),
        time_limit_seconds=pods[0].time_limit_seconds,
        local_queue=next((found.local_queue for found in findings if found.local_queue), None),
        not_judged=tuple(dict.fromkeys(unread for found in findings for unread in found.not_judged)),
        not_now=next((hold for found in findings for hold in found.not_now), None),
        unchecked=(_ON_SCHEDULE,) if any(template.kind == "CronJob" for template in templates) else (),
        job_file=Manifest(
            "kubernetes",
            pods=tuple(pod.facts for pod in pods),
            new_namespaces=tuple(created),
            workload_priority_class=next(filter(None, (found.workload_priority_class for found in findings)), None),
            volcano_queue=next(filter(None, (found.volcano_queue for found in findings)), None),
            is_only_suspended=not any(found.holds or found.gates for found in findings),
            is_queued_as_pods=all(template.kind in _QUEUED_AS_PODS for template in templates),
            objects=object_counts(objects, templates, namespace),
        ),
    )


def _merged(pods: Sequence[PodPart]) -> list[PodPart]:
    """Templates whose pods are interchangeable, as a master and its workers often are, become one part."""

    def likeness(pod: PodPart) -> PodPart:
        return pod._replace(
            part=replace(pod.part, name=None, tasks=None), facts=replace(pod.facts, line=None, labels=(), templates=())
        )

    merged: list[PodPart] = []
    for pod in pods:
        part = pod.part
        is_free = not (part.apart or part.max_tasks_per_node or part.max_nodes or pod.facts.spread)
        position = next((at for at, other in enumerate(merged) if is_free and likeness(other) == likeness(pod)), None)
        if position is None:
            merged.append(pod)
        else:
            earlier = merged[position].part
            name = earlier.name if earlier.name == part.name else f"{earlier.name}, {part.name}"
            both = replace(earlier, name=name, tasks=earlier.fewest_tasks + part.fewest_tasks)
            facts = merged[position].facts
            facts = replace(
                facts, labels=facts.labels + pod.facts.labels, templates=facts.templates + pod.facts.templates
            )
            merged[position] = merged[position]._replace(part=both, facts=facts)
    return merged


def _weight(part: Part) -> tuple[int, int]:
    """The first part is the one that an answer's `resources` and `nodes` sum up, so the workers go first."""
    return sum(amount for key, amount in part.least_in_all().items() if is_accelerator(key)), part.fewest_tasks


def _request(parts: Sequence[Part], **fields: Any) -> Request:
    """Pods of one size make the simple request that flags would, so that flags can change it."""
    if len(parts) > 1:
        return Request.of_parts(parts, **fields)
    (part,) = parts
    fields |= {"constraints": part.constraints, "tolerations": part.tolerations, "native_names": part.native_names}
    part, is_packed = replace(part, constraints=(), tolerations=()), part.max_tasks_per_node is None
    if replace(part, name=None, native_names={}) != part_of(part.per_task, part.fewest_tasks, packed=is_packed):
        return Request.of_parts([part], **fields)
    packed = is_packed and part.fewest_tasks > 1
    return Request(resources=part.per_task, nodes=part.fewest_tasks, packed=packed, **fields)
