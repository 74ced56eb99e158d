"""What the text in Kubernetes's records holds, for `capture --anonymize`."""

import re
from collections.abc import Collection

import msgspec
from msgspec import json

from clustertop.model.keys import is_accelerator
from clustertop.sources.anonymizing.names import Names, base_rules, but, hardware, split
from clustertop.sources.anonymizing.rules import Derived, Entries, Fields, Rule, When
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.convert.accelerators import HARDWARE_LABELS, MODEL_LABELS, classify
from clustertop.sources.kubernetes.convert.dra import MODEL_ATTRIBUTES, asks_of
from clustertop.sources.kubernetes.wire.trimming import HAMI_REGISTER, is_used_annotation

_CARD_LABEL = re.compile(
    r"nvidia\.com/(gpu|mig-[0-9][0-9a-z.+]{0,20})(\.shared)?\.(count|family|memory|product|replicas|sharing-strategy)"
)
_CARD_SETTING = r"[0-9]{1,9}(G|MiB)?|none|mps|time-slicing|time-sharing|[0-9]g\.[0-9]{1,4}gb|[cdqst]px_nps[0-9]"
_COMMON_KEY = re.compile(
    r"(beta\.)?kubernetes\.io/(arch|hostname|os|role)|topology\.kubernetes\.io/(region|zone)|pod-template-hash"
    r"|app|app\.kubernetes\.io/(component|instance|name)|ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt(ed|ion)"
    r"|nvidia\.com/gpu|qos|reservation"
)
_KEY_FAMILY = re.compile(r"(node(?:-role)?\.kubernetes\.io/)(.*)", re.DOTALL)
_MACHINE_KEY = re.compile(r"(beta\.)?kubernetes\.io/(arch|os|role)")

_HAMI_NUMBERS = "count", "devmem", "devcore", "health", "index"
_DEVICE_FACTS = *MODEL_ATTRIBUTES, "type", "profile"
_DEVICE_TEST = re.compile(r"""device\.driver\s*==\s*['"][^'"]+['"]|\.type\s*==\s*['"]mig['"]""")
_CLASS_QUOTA = re.compile(r"(requests\.)?(.*)(\.deviceclass\.resource\.k8s\.io/devices)")
_NODE_QUOTA = r"cpu|memory|ephemeral-storage|(count/)?pods|hugepages-.*|(requests|limits)\..*"


class Labels:
    """The keys and values of labels, selectors and taints. Those that describe hardware decide what is counted."""

    def __init__(self, names: Names, resources: Collection[str]) -> None:
        self._names, self._resources = names, resources
        self.entries = Entries(self.key, self.values("key"))

    def key(self, key: str) -> str:
        # A taint that is named after a resource keeps other work away from it.
        if key in self._resources or _COMMON_KEY.fullmatch(key) or _is_hardware(key):
            return key
        family = _KEY_FAMILY.fullmatch(key)
        return family[1] + self._names.keyword(family[2]) if family else self._names.label(key)

    def values(self, key_field: str) -> Rule:
        names = self._names
        rule: Rule = names.value
        for test, then in (
            (_is_hardware, but(_CARD_SETTING, names.value)),
            (_names_a_model, hardware),
            (_MACHINE_KEY.fullmatch, but("amd64|arm64", names.keyword)),
            ("kubernetes.io/hostname".__eq__, names.host),
        ):
            rule = When(lambda each, test=test: test(getattr(each, key_field)), then, rule)  # type: ignore[misc]
        return rule


def _is_hardware(key: str) -> bool:
    return key in HARDWARE_LABELS or bool(_CARD_LABEL.fullmatch(key))


def _names_a_model(key: str) -> bool:
    return _is_hardware(key) and (key in MODEL_LABELS or key.endswith((".product", ".family")))


def rules(names: Names, records: wire.Records) -> Fields:
    objects = _Objects(names, records)
    return {
        **base_rules(names),
        "version": names.version,
        "context": names.cluster,
        "namespace": names.queue,
        "nodes": objects.node(),
        "pods": objects.pod(),
        "namespaces": {"metadata": objects.meta(names.queue), "status": {"phase": names.keyword}},
        "quotas": objects.quota(),
        "slices": objects.slice(),
        "claims": objects.claim(),
        "classes": {
            "metadata": objects.meta(objects.device_class),
            "spec": {
                "selectors": {"cel": {"expression": lambda text: " && ".join(_DEVICE_TEST.findall(text))}},
                "extended_resource_name": objects.accelerator,
            },
        },
        "node_metrics": {"metadata": objects.meta(names.host), "usage": objects.amounts},
        "pod_metrics": {"metadata": objects.meta(names.job), "containers": {"usage": objects.amounts}},
        "incomplete": names.keyword,
        "unreadable": {
            "kind": names.keyword,
            "name": When(lambda each: each.kind == "Node", names.host, names.job),
            "problem": names.text,
            "namespace": names.queue,
            "node": names.host,
        },
    }


class _Objects:
    def __init__(self, names: Names, records: wire.Records) -> None:
        self._names = names
        self._labels = Labels(names, {name for node in records.nodes or () for name in node.status.capacity})
        self._hashes = {(pod.metadata.labels or {}).get("pod-template-hash") for pod in records.pods or ()}
        in_use = {name for claim in records.claims or () for name, _ in asks_of(claim)} | {
            match[2]
            for quota in records.quotas or ()
            for name in quota.spec.hard
            if (match := _CLASS_QUOTA.fullmatch(name))
        }
        self._renamed_classes = {
            each.metadata.name
            for each in records.classes or ()
            if each.metadata.name not in in_use
            or any(selector.cel and _DEVICE_TEST.search(selector.cel.expression) for selector in each.spec.selectors)
        }
        self.amounts = Entries(hardware, names.figure)
        self._taint: Fields = {"key": self._labels.key, "value": names.value, "effect": names.keyword}
        self._condition: Fields = {**dict.fromkeys(("type", "status", "reason"), names.keyword), "message": names.text}

    def meta(self, name: Rule) -> Fields:
        return {"name": name, "namespace": self._names.queue}

    def node(self) -> Fields:
        names = self._names
        # Of HAMi's other annotations, only whether they are there counts.
        annotations = Entries(
            lambda key: key if is_used_annotation(key) else None,
            When(lambda entry: entry.key == HAMI_REGISTER, self._hami_cards, names.text),
        )
        return {
            "metadata": {**self.meta(names.host), "labels": self._labels.entries, "annotations": annotations},
            "spec": {"taints": self._taint},
            "status": {
                "node_info": {"kubelet_version": names.version},
                "capacity": self.amounts,
                "allocatable": self.amounts,
                "conditions": self._condition,
                "addresses": {"type": names.keyword, "address": names.host},
            },
        }

    def pod(self) -> Fields:
        names = self._names
        resources: Fields = {"requests": self.amounts, "limits": self.amounts}
        container: Fields = {"name": names.name, "resources": resources, "restart_policy": names.keyword}
        container_status: Fields = {
            "name": names.name,
            "allocated_resources": self.amounts,
            "resources": resources,
            "state": {"waiting": {"reason": names.keyword}},
        }
        term: Fields = {
            "match_expressions": {
                "key": self._labels.key,
                "operator": names.keyword,
                "values": self._labels.values("key"),
            },
            "match_fields": {
                "key": but(r"metadata\.name", names.label),
                "operator": names.keyword,
                "values": names.host,
            },
        }
        claim: Fields = {"name": names.name, "resource_claim_name": names.name}
        return {
            "metadata": {
                **self.meta(names.job),
                "labels": self._labels.entries,
                "annotations": {"hami_devices": split(":;", self._hami_share), "aliyun_card": names.figure},
                "owner_references": {"kind": names.keyword, "name": Derived(self._owner)},
            },
            "spec": {
                "containers": container,
                "init_containers": container,
                "node_name": names.host,
                "overhead": self.amounts,
                "resources": resources,
                "node_selector": self._labels.entries,
                "affinity": {"node_affinity": {"required": {"node_selector_terms": term}}},
                "tolerations": {**self._taint, "operator": names.keyword},
                "scheduling_gates": {"name": names.name},
                "resource_claims": claim,
            },
            "status": {
                "phase": names.keyword,
                "reason": names.keyword,
                "conditions": self._condition,
                "container_statuses": container_status,
                "init_container_statuses": container_status,
                "resource_claim_statuses": claim,
                "allocated_resources": self.amounts,
                "resources": resources,
            },
        }

    def quota(self) -> Fields:
        names = self._names
        amounts = Entries(self._quota_name, names.figure)
        selector: Fields = {
            "match_expressions": {"scope_name": names.keyword, "operator": names.keyword, "values": names.name}
        }
        return {
            "metadata": self.meta(names.name),
            "spec": {"hard": amounts, "scopes": names.keyword, "scope_selector": selector},
            "status": {"used": amounts},
        }

    def slice(self) -> Fields:
        names = self._names
        device: dict[str, Rule] = {
            "name": names.name,
            "attributes": Entries(
                _used_attribute,
                When(lambda entry: entry.key.endswith("uuid"), {"string": names.uuid}, {"string": hardware}),
            ),
            "capacity": Entries(lambda key: "memory" if key.endswith("memory") else None, {"value": names.figure}),
            "taints": self._taint,
            "consumes_counters": {"counter_set": names.name},
            "node_name": names.host,
        }
        device["basic"] = device
        return {
            "metadata": self.meta(names.name),
            "spec": {"driver": hardware, "pool": {"name": names.host}, "node_name": names.host, "devices": device},
        }

    def claim(self) -> Fields:
        names = self._names
        request: dict[str, Rule] = {"device_class_name": self.device_class, "allocation_mode": names.keyword}
        request["exactly"] = request["first_available"] = request
        result: Fields = {"driver": hardware, "pool": names.host, "device": names.name}
        return {
            "metadata": self.meta(names.name),
            "spec": {"devices": {"requests": request}},
            "status": {
                "allocation": {"devices": {"results": result}},
                "reserved_for": {"resource": names.keyword, "name": names.job},
            },
        }

    def device_class(self, name: str) -> str:
        """If it is asked for and its selectors do not say what it stands for, its name is the resource's."""
        return self._names.name(name) if name in self._renamed_classes else hardware(name)

    def accelerator(self, name: str) -> str:
        return hardware(name) if is_accelerator(classify(name, {}, (), {}).key) else self._names.name(name)

    def _quota_name(self, name: str) -> str:
        if of_class := _CLASS_QUOTA.fullmatch(name):
            return (of_class[1] or "") + self.device_class(of_class[2]) + of_class[3]
        return hardware(name) if re.fullmatch(_NODE_QUOTA, name) else self._names.name(name)

    def _owner(self, owner: wire.Owner) -> str:
        """A ReplicaSet's name is its Deployment's, then the hash that its pods have as a label."""
        stem, _, ending = owner.name.rpartition("-")
        if owner.kind == "ReplicaSet" and ending in self._hashes:
            return f"{self._names.job(stem)}-{self._names.value(ending)}"
        return self._names.host(owner.name) if owner.kind == "Node" else self._names.job(owner.name)

    def _hami_cards(self, text: str) -> str:
        if not text.lstrip().startswith("["):
            return ":".join(map(self._hami_card, text.strip().split(":")))
        try:
            cards = json.decode(text, type=list[dict[str, object]])
        except (msgspec.DecodeError, RecursionError):
            return self._names.text(text)
        kept = [
            {key: card[key] for key in _HAMI_NUMBERS if isinstance(card.get(key), int)}
            | {"id": self._names.uuid(str(card.get("id"))), "type": hardware(str(card.get("type")))}
            for card in cards
        ]
        return json.encode(kept).decode()

    def _hami_card(self, text: str) -> str:
        """`id,count,devmem,devcore,type,numa,health,index`."""
        card, *rest = text.split(",")
        fields = [hardware(each) if place == 4 else self._names.figure(each) for place, each in enumerate(rest, 1)]
        return ",".join([self._names.uuid(card), *fields])

    def _hami_share(self, text: str) -> str:
        """`id,type,MiB,cores`, where a MIG slice's id has its place in brackets."""
        card, *rest = text.split(",")
        return ",".join([self._names.uuid(card.partition("[")[0]), *map(self._names.figure, rest)])


def _used_attribute(key: str) -> str | None:
    name = key.rpartition("/")[2]
    return name if name in (*_DEVICE_FACTS, "index", "uuid") else None
