"""The one rule for labels, attributes and the like that hold a credential. Every source applies it as it reads.

A job's label that holds one is dropped. Where a pair decides which nodes a job may use (a node's label, a selector, a
taint, a toleration), only its value goes, on both sides, so that the pairs still match and a taint still binds.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from clustertop.model.device_claim import DeviceOffer
from clustertop.model.job import Constraint, Job
from clustertop.model.node import Node
from clustertop.model.report import Report
from clustertop.privacy.secrets import may_hold_a_secret, without_secrets

WITHHELD = "withheld"
"""This stands in place of a credential. It is a plain word, because it must be a valid label in every scheduler."""
SHORTEST_KEY = 12

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|token(?!i[sz])|credential|bearer|(?:api|access|private).?key"
    r"|(?<![a-z])(?:pass|pwd|creds?|jwt)(?![a-z])"
)
# `key=value` and `auth=oidc` are everyday labels, so under these names only a long value is taken for a credential.
_DOUBTFUL_NAME = re.compile(r"key(?![a-z])|auth(?!or(?!i[sz]))")
_FLAGS = "", "true", "false", "True", "False"


def is_credential(name: str, value: object) -> bool:
    """Judges a label by its name, such as `wandb-api-key`, or by its value, such as a URL with a login."""
    text = value if isinstance(value, str) else str(value)
    shortest = _shortest_credential(name)
    if shortest is not None and len(text) >= shortest and text not in _FLAGS:
        return True
    return ("=" in text or ":" in text) and may_hold_a_secret(text[:4096])


@lru_cache(maxsize=4096)
def _shortest_credential(name: str) -> int | None:
    """Returns the length from which a value under this name is a credential, or None if the name suggests none."""
    lowered = name.lower()
    if _SECRET_NAME.search(lowered):
        return 1
    return SHORTEST_KEY if _DOUBTFUL_NAME.search(lowered) else None


def has_credential(labels: Mapping[str, str]) -> bool:
    return any(map(is_credential, labels, labels.values()))


def without_credentials(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if not is_credential(name, value)}


def safe_value(name: str, value: str) -> str:
    return WITHHELD if is_credential(name, value) else value


def with_safe_values(labels: Mapping[str, str]) -> dict[str, str]:
    return {name: safe_value(name, value) for name, value in labels.items()}


def report_without_credentials(report: Report) -> Report:
    """Cleans a report that was saved or relayed, perhaps by a release that kept credentials."""
    if not (snapshot := report.snapshot):
        return report
    nodes = snapshot.nodes and tuple(map(_safe_node, snapshot.nodes))
    jobs = snapshot.jobs and tuple(map(_safe_job, snapshot.jobs))
    return replace(report, snapshot=replace(snapshot, nodes=nodes, jobs=jobs))


def _safe_node(node: Node) -> Node:
    secrets = [rule.value for rule in node.restrictions if rule.value and is_credential(rule.key, rule.value)]
    restrictions = tuple(
        replace(rule, value=rule.value and safe_value(rule.key, rule.value)) for rule in node.restrictions
    )
    # A node's reason quotes its taints.
    reason = node.reason and replace(node.reason, message=without_secrets(node.reason.message, *secrets))
    offers = tuple(map(_safe_offer, node.offers))
    return replace(node, labels=with_safe_values(node.labels), restrictions=restrictions, reason=reason, offers=offers)


def _safe_offer(offer: DeviceOffer) -> DeviceOffer:
    attributes = offer.attributes and {
        name: value
        for name, value in offer.attributes.items()
        if not (isinstance(value, str) and is_credential(name.rpartition("/")[2], value))
    }
    return replace(offer, attributes=attributes)


def _safe_job(job: Job) -> Job:
    """A job without credentials stays the same object, and so goes on sharing its parts with others."""
    cleaned = _cleaned_job(job)
    return job if cleaned is job or cleaned == job else cleaned


def _cleaned_job(job: Job) -> Job:
    if job.labels and has_credential(job.labels):
        job = replace(job, labels=without_credentials(job.labels))
    if job.constraints:
        job = replace(job, constraints=tuple(tuple(map(_safe_constraint, choice)) for choice in job.constraints))
    if any(toleration.value for toleration in job.tolerations):
        tolerations = tuple(
            replace(toleration, value=toleration.value and safe_value(toleration.key or "", toleration.value))
            for toleration in job.tolerations
        )
        job = replace(job, tolerations=tolerations)
    return job


def _safe_constraint(constraint: Constraint) -> Constraint:
    return replace(constraint, values=tuple(safe_value(constraint.label, value) for value in constraint.values))
