"""Which pods can work only together, going by their owner or their labels."""

from clustertop.model import Job

_GANG_LABELS = (
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io",
    "kueue.x-k8s.io/pod-group-name",
    "jobset.sigs.k8s.io/jobset-name",
    "volcano.sh/job-name",
)
_GANG_KINDS = frozenset({"PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob", "MXJob"})
_LEADER_SET, _LEADER_GROUP = "leaderworkerset.sigs.k8s.io/name", "leaderworkerset.sigs.k8s.io/group-index"


def gang_of(job: Job) -> str | None:
    """The pods of a Deployment or a plain Job each do their own work, so they are no gang."""
    labels, namespace = job.labels, next(iter(job.queues), "")
    if name := next((labels[label] for label in _GANG_LABELS if labels.get(label)), None):
        return f"{namespace}/{name}"
    if _LEADER_SET in labels and _LEADER_GROUP in labels:
        return f"{namespace}/{labels[_LEADER_SET]}-{labels[_LEADER_GROUP]}"
    return job.group if job.group_kind in _GANG_KINDS else None
