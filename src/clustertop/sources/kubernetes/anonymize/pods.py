"""The rules for a pod."""

from collections.abc import Collection
from functools import partial

from clustertop.privacy.labels import Labels
from clustertop.privacy.names import Names
from clustertop.privacy.rules import Derived, Fields, but
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.anonymize import cards
from clustertop.sources.kubernetes.anonymize.common import amounts, condition, meta, priority_class, taint


def pod(names: Names, labels: Labels, records: wire.Records) -> Fields:
    hashes = {(pod.metadata.labels or {}).get("pod-template-hash") for pod in records.pods or ()}
    resources: Fields = {"requests": amounts(names), "limits": amounts(names)}
    port: Fields = {"protocol": but("TCP|UDP|SCTP", names.keyword), "host_ip": but(r"0\.0\.0\.0", names.host)}
    container: Fields = {"name": names.name, "resources": resources, "restart_policy": names.keyword, "ports": port}
    container_status: Fields = {
        "name": names.name,
        "allocated_resources": amounts(names),
        "resources": resources,
        "state": {"waiting": {"reason": names.keyword}, "terminated": {"reason": names.keyword}},
    }
    term: Fields = {
        "match_expressions": {
            "key": labels.key,
            "operator": names.keyword,
            "values": labels.values("key"),
        },
        "match_fields": {
            "key": but(r"metadata\.name", names.label),
            "operator": names.keyword,
            "values": names.host,
        },
    }
    selector: Fields = {"match_labels": labels.entries, "match_expressions": term["match_expressions"]}
    pod_term: Fields = {
        "topology_key": labels.key,
        "label_selector": selector,
        "namespaces": names.queue,
        "namespace_selector": selector,
    }
    claim: Fields = {"name": names.name, "resource_claim_name": names.name}
    return {
        "metadata": {
            **meta(names, names.job),
            "uid": names.uuid,
            "labels": labels.entries,
            "annotations": cards.pod_annotations(names),
            "owner_references": {"kind": names.keyword, "name": Derived(partial(_owner, names, hashes))},
        },
        "spec": {
            "containers": container,
            "init_containers": container,
            "node_name": names.host,
            "overhead": amounts(names),
            "resources": resources,
            "node_selector": labels.entries,
            "affinity": {
                "node_affinity": {"required": {"node_selector_terms": term}},
                "pod_anti_affinity": {"required": pod_term},
            },
            "tolerations": {**taint(names, labels), "operator": names.keyword},
            "scheduling_gates": {"name": names.name},
            "resource_claims": claim,
            "priority_class_name": priority_class(names),
            "preemption_policy": names.keyword,
        },
        "status": {
            "phase": names.keyword,
            "reason": names.keyword,
            "nominated_node_name": names.host,
            "conditions": condition(names),
            "container_statuses": container_status,
            "init_container_statuses": container_status,
            "resource_claim_statuses": claim,
            "allocated_resources": amounts(names),
            "resources": resources,
        },
    }


def _owner(names: Names, hashes: Collection[str | None], owner: wire.Owner) -> str:
    """A ReplicaSet's name is its Deployment's, then the hash that its pods have as a label."""
    stem, _, ending = owner.name.rpartition("-")
    if owner.kind == "ReplicaSet" and ending in hashes:
        return f"{names.job(stem)}-{names.value(ending)}"
    return names.host(owner.name) if owner.kind == "Node" else names.job(owner.name)


def compared_labels(records: wire.Records) -> set[str]:
    """Returns the labels that pods compare as numbers, whose values must therefore stay numbers."""
    affinities = (pod.spec.affinity.node_affinity for pod in records.pods or () if pod.spec.affinity)
    return {
        test.key
        for affinity in affinities
        if affinity and affinity.required
        for term in affinity.required.node_selector_terms
        for test in term.match_expressions
        if test.operator in ("Gt", "Lt")
    }
