"""Declares Kubernetes as a source."""

import os
from urllib.parse import quote

from clustertop.model.login import Login
from clustertop.sources.address import Address, unused_parts
from clustertop.sources.base import Records
from clustertop.sources.folder import Folder
from clustertop.sources.source_type import Contexts, JobFileFormat, SchedulerType

_PUBLIC_WORDS = """
    attributes container disruption limit lower namespace never preempt priority range volume
    admission affinity always autoscaler back be best claim claims cluster condition control controller crash creating
    cron cross daemon deferred deployment dns does effort evicted exact execute exist exists external gated gt hami
    hostname image infeasible infra init initialized initializing ip kubelet loop lt metrics mpi oom pid plane pod pods
    posting preempting prefer pressure provider pull py ray replica replication requests resize schedule scheduler
    service set shutdown slice stateful succeeded tainted terminated terminating tf torch unexpected uninitialized
    unschedulable virtual windows
    admitted based borrow borrowing capability closed closing deactivated enqueued evaluation exceeds fair fifo flavor
    inadmissible inqueue lower matching may misconfigured newer next open over placement preempt preempted preemption
    rejected requeued retry search sharing stop strict topology try workload cohort
"""


def _job_file() -> JobFileFormat:
    from clustertop.sources.kubernetes.job_file import DESCRIPTION, read, recognises
    from clustertop.sources.kubernetes.job_file.rewrite import rewrite

    return JobFileFormat(DESCRIPTION, recognises, read, rewrite=rewrite)


def _login(address: Address, records: Records) -> Login | None:
    from clustertop.sources.kubernetes import wire

    if not isinstance(records, wire.Records) or not records.context:
        return None
    path = address.options.get("kubeconfig") or address.defaults.get("kubeconfig")
    return Login(context=records.context, kubeconfig=os.path.expanduser(str(path)) if path else None)  # noqa: PTH111


def _context_address(context: str) -> str:
    return "k8s:" + quote(context, safe=":/@")


def _unused_context(address: Address) -> str | None:
    context = address.options.get("context")
    if address.target and context and context != address.target:
        return "the address names one context and its option context another; leave one out"
    in_cluster = str(address.options.get("in_cluster")).lower() in ("true", "yes", "on", "1")
    if in_cluster and (address.target or context or address.options.get("kubeconfig")):
        return "in_cluster uses the pod's service account, and no context or kubeconfig; leave out one or the other"
    return unused_parts.path_without_host(address, form="k8s:CONTEXT")


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="kubernetes",
    schemes=("k8s",),
    schedulers=("kubernetes",),
    open=FOLDER.function("client.opening:open_source"),
    address_checks=(
        unused_parts.login_without_host,
        _unused_context,
    ),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records("wire:Records", convert="convert.snapshot:convert", rules="anonymize.records:rules"),
    discover=FOLDER.function("client.opening:discover"),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=FOLDER.value("policy:POLICIES"),
    job_file=_job_file,
    login=_login,
    contexts=Contexts(address=_context_address, others=FOLDER.function("client.opening:other_contexts")),
    path_options=("kubeconfig",),
    clones_share_identity=True,
    public_words=_PUBLIC_WORDS,
)
