"""A pod's state, and why it waits or is stuck."""

import re
from datetime import datetime

from clustertop.model import JobState, Notice
from clustertop.model.job import Ending, WaitsFor
from clustertop.sources.kubernetes import wire

_NO_TROUBLE = "", "ContainerCreating", "PodInitializing", "Completed"
_TROUBLES = {
    "ErrImagePull": "cannot pull its image",
    "ImagePullBackOff": "cannot pull its image",
    "ErrImageNeverPull": "may not pull its image",
    "InvalidImageName": "has an invalid image name",
    "CrashLoopBackOff": "keeps crashing",
    "CreateContainerConfigError": "lacks a Secret or ConfigMap, or has an invalid setting",
    "OOMKilled": "ran out of memory",
    "Error": "has failed",
}
_LACK_OF_ROOM = re.compile(r"Insufficient |Too many pods|cannot allocate all claims|free ports")
_NODES_OUT_OF_SERVICE = re.compile(
    r"were unschedulable|node\.kubernetes\.io/(not-ready|unreachable)|no nodes available"
)
_ENDINGS: dict[str, Ending] = {"OOMKilled": "out_of_memory", "DeadlineExceeded": "timeout", "Preempting": "preempted"}


def state_of(pod: wire.Pod) -> JobState:
    if pod.status.phase in wire.FINISHED_PHASES:
        return "finished"
    if pod.spec.node_name:
        return "running"
    return "held" if pod.spec.scheduling_gates or pod.metadata.deletion_timestamp else "pending"


def reason_of(pod: wire.Pod) -> Notice | None:
    """Returns why a pod waits or has ended."""
    if pod.spec.scheduling_gates:
        return Notice(
            "SchedulingGated", "waits for the gate " + ", ".join(gate.name for gate in pod.spec.scheduling_gates)
        )
    if pod.status.reason:
        return Notice(pod.status.reason, pod.status.reason)
    for condition in pod.status.conditions:
        if condition.type == "PodScheduled" and condition.status != "True" and condition.reason:
            return Notice(condition.reason, condition.message or condition.reason)
    return None


def why_ending(pod: wire.Pod) -> Notice:
    """For a placed pod that is being deleted. Whoever evicts or preempts a pod leaves a condition on it."""
    for condition in pod.status.conditions:
        if condition.type == "DisruptionTarget" and condition.status == "True":
            words = "it is being preempted" if "Preemption" in condition.reason else "it is being evicted"
            return Notice(condition.reason or "Terminating", words)
    return Notice("Terminating", "it is being deleted")


def waits_for(pod: wire.Pod, reason: Notice | None) -> WaitsFor | None:
    """The scheduler gives its causes only in words. A placed pod waits only if it is stuck."""
    if pod.spec.node_name:
        return "other"
    if pod.metadata.deletion_timestamp:
        return "hold"
    if pod.spec.scheduling_gates:
        return "gate"
    if reason is None:
        return None
    complaints = reason.message.partition("preemption:")[0]
    if _LACK_OF_ROOM.search(complaints):
        return "room"
    return "nodes" if _NODES_OUT_OF_SERVICE.search(complaints) else "other"


def trouble_of(status: wire.PodStatus) -> Notice | None:
    """Returns why a container of a placed pod does not run. Init containers come first, as they start first."""
    for container in (*status.init_container_statuses, *status.container_statuses):
        stopped = container.state and (container.state.waiting or container.state.terminated)
        if stopped and stopped.reason not in _NO_TROUBLE:
            words = _TROUBLES.get(stopped.reason, "cannot run")
            return Notice(stopped.reason, f"the container {container.name} {words}")
    return None


def end_of(status: wire.PodStatus) -> datetime | None:
    """When a finished pod's last container ended, if they all say. The kubelet writes 1970 for a time that it lost."""
    ends = []
    for container in status.container_statuses:
        end = container.state.terminated.finished_at if container.state and container.state.terminated else None
        if end is None or status.start_time is None or end < status.start_time:
            return None
        ends.append(end)
    return max(ends, default=None)


def ending_of(pod: wire.Pod, reason: Notice | None) -> Ending:
    if pod.status.phase == "Succeeded":
        return "completed"
    cause = reason or trouble_of(pod.status)
    return _ENDINGS.get(cause.code if cause else "", "failed")
