"""What `doctor` says about Kubernetes."""

import json
import re
from collections.abc import Iterator

from clustertop.model import Fix, Gap, Notice, Snapshot
from clustertop.model.errors import StepName
from clustertop.sources.diagnosis import Advice, Finding
from clustertop.sources.kubernetes.wire import Records
from clustertop.transport.tls import TlsCause

# Always whole: a role with only what is lacking today would take the rest away when it is applied over an older one.
_ROLE = """\
apiVersion: v1
kind: List
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: clustertop-reader}
  rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, resourcequotas, limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, resourceclaims, deviceclasses, devicetaintrules]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses, workloads]
    verbs: [list, watch]
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [localqueues/pendingworkloads]
    verbs: [get]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues, podgroups]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]"""
_BINDING = """
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {{name: {name}}}
  roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: clustertop-reader}}
  subjects:
  - {{apiGroup: rbac.authorization.k8s.io, kind: User, name: {user}}}"""
_OF_ADD_ONS = {
    "Workload": "workloads",
    "LocalQueue": "localqueues",
    "ClusterQueue": "clusterqueues",
    "Cohort": "cohorts",
    "ResourceFlavor": "resourceflavors",
    "WorkloadPriorityClass": "workloadpriorityclasses",
    "PodGroup": "podgroups",
    "Queue": "Volcano's queues",
}
_FOR_ADMISSION = {
    "LimitRange": "limitranges",
    "PriorityClass": "priorityclasses",
    "PodDisruptionBudget": "poddisruptionbudgets",
}
_APPLY = "ask an administrator to `kubectl apply -f` this"
_GRANT_ROLE = Fix(
    f"{_APPLY}, then to run `kubectl create clusterrolebinding NAME --clusterrole=clustertop-reader --user=USER` "
    "with the user that `kubectl auth whoami` shows you",
    _ROLE,
)


def _explain_warnings(records: Records) -> Iterator[tuple[Notice, StepName, Fix | None]]:
    """The client finds the jobs incomplete only when the user may list pods in one namespace alone."""
    for warning in records.notices:
        if warning.code == Gap.JOBS_INCOMPLETE:
            yield warning, "permissions", _GRANT_ROLE


def _inspect(records: Records, snapshot: Snapshot) -> Iterator[Finding]:
    """Finds the refusals that cost too little for a read to warn of them."""
    warned = {warning.code for warning in snapshot.warnings}
    kinds = {} if "quotas_unavailable" in warned else {"Namespace": "namespaces", "ResourceQuota": "resourcequotas"}
    if "admission_unavailable" not in warned:
        kinds |= _FOR_ADMISSION
    if records.slices:
        kinds["DeviceClass"] = "deviceclasses"
    if "queues_unavailable" not in warned:
        kinds |= {kind: resource for kind, resource in _OF_ADD_ONS.items() if kind in records.incomplete}
    if lacking := [resource for kind, resource in kinds.items() if not records.has_all(kind)]:
        message = f"could not list all {' or '.join(lacking)}"
        yield Finding("permissions", "warning", message, fix=_GRANT_ROLE)
    elif records.is_watch_forbidden:
        message = "may not watch nodes and pods, so `serve` and `top` list them all again at every refresh"
        yield Finding("permissions", "warning", message, fix=_GRANT_ROLE)
    if "usage_unavailable" not in warned and not (records.has_all("NodeMetrics") and records.has_all("PodMetrics")):
        message = "measured use is lacking: there is no metrics-server, or no right to list metrics.k8s.io"
        yield Finding("data", "passed", message)


def _bound_to_user(fix: Fix, user: str) -> Fix:
    """A refusal names the user as the server knows it, which the kubeconfig does not."""
    if fix is not _GRANT_ROLE:
        return fix
    name = "clustertop-reader:" + re.sub("[/%]", "-", user)
    binding = _BINDING.format(name=json.dumps(name, ensure_ascii=False), user=json.dumps(user, ensure_ascii=False))
    return Fix(_APPLY, _ROLE + binding)


ADVICE = Advice(
    fixes={
        "forbidden": _GRANT_ROLE,
        "unauthorized": Fix("get `kubectl get nodes` to work in this context, whose login is used"),
        **dict.fromkeys(TlsCause, Fix("check certificate-authority and tls-server-name in the kubeconfig")),
    },
    permitted="may list all nodes, pods, namespaces and quotas",
    releases={"kubernetes": ("1.34", "1.34")},
    explain_warnings=_explain_warnings,
    inspect=_inspect,
    personalise=_bound_to_user,
)
