"""A manifest with the namespace, queue, selectors and tolerations that send it to a place."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from clustertop.model import NODE_NAME, Constraint
from clustertop.model.job import tolerates
from clustertop.model.part import Part
from clustertop.model.request import Request
from clustertop.model.units import now
from clustertop.policy import Submit
from clustertop.policy.submit import PodPlacing
from clustertop.sources.kubernetes.job_file.documents import Fields, objects_in
from clustertop.sources.kubernetes.job_file.editing import edited
from clustertop.sources.kubernetes.job_file.pod_fields import REQUIRED
from clustertop.sources.kubernetes.job_file.request import read
from clustertop.sources.kubernetes.job_file.shapes import Findings
from clustertop.sources.kubernetes.job_file.workloads import Template, templates_of
from clustertop.sources.kubernetes.manifest import manifest_of
from clustertop.sources.kubernetes.policy.yaml_lines import OPERATORS, is_one_label, toleration_for
from clustertop.transport.document import Document

_OF_THE_CLUSTER = """
    Namespace ClusterRole ClusterRoleBinding PersistentVolume StorageClass CustomResourceDefinition PriorityClass
    MutatingWebhookConfiguration ValidatingWebhookConfiguration RuntimeClass ClusterTrainingRuntime ClusterQueue
    ResourceFlavor Queue
"""
_WITHOUT_NAMESPACE = frozenset(_OF_THE_CLUSTER.split())


class _Setting(NamedTuple):
    """A value to put below one of the file's mappings."""

    below: Fields
    keys: tuple[str | int, ...]
    value: Any
    is_entry: bool = False
    """It is added to the list there."""


def rewrite(text: str, request: Request, submit: Submit) -> str | None:
    document = Document("the manifest", text.encode(), now())
    written, objects = read(document), objects_in(document)
    by_object = [templates_of(manifest, objects, Findings()) for manifest in objects]
    settings = list(_of_objects(objects, by_object, written, submit))
    templates, facts = [template for found in by_object for template in found], manifest_of(written)
    parts = zip(facts.pods if facts else (), written.all_parts(), request.all_parts(), submit.pods, strict=True)
    for pod, own, asked, placing in parts:
        for template in (templates[index] for index in pod.templates):
            settings += _of_template(template, own, asked, placing)
            if request.qos and request.qos != pod.priority_class:
                settings.append(_Setting(template.spec, ("priorityClassName",), request.qos))
    # An operator makes some templates up, and then the file has no place for what they need.
    if any(setting.below.path is None for setting in settings):
        return None
    return edited(text, partial(_apply, settings))


def _of_objects(
    objects: Sequence[Fields], by_object: Sequence[Sequence[Template]], written: Request, submit: Submit
) -> Iterator[_Setting]:
    facts = manifest_of(written)
    for manifest, templates in zip(objects, by_object, strict=True):
        namespace = manifest.mapping("metadata").text("namespace")
        moves = manifest.text("kind") not in _WITHOUT_NAMESPACE and namespace in ("", *written.queues)
        if submit.namespace and moves:
            yield _Setting(manifest, ("metadata", "namespace"), submit.namespace)
        for label, queue in submit.labels.items() if templates else ():
            holders = [template.holder for template in templates if label in template.labels]
            if queue != written.local_queue:
                yield from (_Setting(holder, ("metadata", "labels", label), queue) for holder in (manifest, *holders))
        for annotation, queue in submit.annotations.items() if templates else ():
            if facts and queue == facts.volcano_queue:
                continue
            if manifest.text("apiVersion").startswith("batch.volcano.sh/"):
                yield _Setting(manifest, ("spec", "queue"), queue)
                continue
            for template in templates:
                yield _Setting(template.holder, ("metadata", "annotations", annotation), queue)
                yield _Setting(template.spec, ("schedulerName",), "volcano")


def _of_template(template: Template, own: Part, asked: Part, placing: PodPlacing) -> Iterator[_Setting]:
    """`asked` has what `--label` adds to the file's `own` part."""
    spec = template.spec
    typed = tuple(test for test in (asked.constraints or [()])[0] if test not in (own.constraints or [()])[0])
    labels = {test.label: test.values[0] for test in typed if is_one_label(test)}
    for label, value in {**placing.node_selector, **labels}.items():
        yield _Setting(spec, ("nodeSelector", label), value)
    path = "affinity", "nodeAffinity", REQUIRED
    terms = spec.mapping(*path).entries("nodeSelectorTerms")
    if tests := [_expression(test) for test in typed if not is_one_label(test)]:
        for index in range(len(terms)):
            for field, test in tests:
                yield _Setting(spec, (*path, "nodeSelectorTerms", index, field), test, is_entry=True)
        if not terms:
            term = {field: [test for kind, test in tests if kind == field] for field, _ in tests}
            yield _Setting(spec, (*path, "nodeSelectorTerms"), term, is_entry=True)
    for taint in placing.taints:
        if not tolerates(own.tolerations, taint):
            yield _Setting(spec, ("tolerations",), toleration_for(taint), is_entry=True)


def _expression(test: Constraint) -> tuple[str, dict[str, Any]]:
    field, key = ("matchFields", "metadata.name") if test.label == NODE_NAME else ("matchExpressions", test.label)
    values = {"values": list(test.values)} if test.values else {}
    return field, {"key": key, "operator": OPERATORS[test.operator], **values}


def _apply(settings: Sequence[_Setting], documents: list[Any]) -> None:
    for setting in settings:
        *path, last = *(setting.below.path or ()), *setting.keys
        holder: Any = reduce(_entered, path, documents)
        if not setting.is_entry:
            holder[last] = setting.value
        elif setting.value not in (entries := holder.get(last) or []):
            holder[last] = [setting.value, *entries]


def _entered(value: Any, key: str | int) -> Any:
    if isinstance(value, dict) and value.get(key) is None:
        value[key] = {}
    return value[key]
