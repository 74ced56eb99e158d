"""Every word that a node's or a job's state can hold, from OpenPBS 23.06's and Torque 6.1's `pbs_ifl.h` and `job.h`."""

from collections.abc import Mapping
from typing import NamedTuple

from clustertop.model import JobState, NodeState
from clustertop.model.job import Ending
from clustertop.sources.pbs.wire import VARIOUS, Job
from clustertop.sources.pbs.wire.values import FINISHED_STATES, count_of, words


class Flag(NamedTuple):
    state: NodeState
    takes_jobs: bool = True


# In both tables, the first flag that a node has decides its state.
OPENPBS_FLAGS = {
    "down": Flag("down"),
    "unresolvable": Flag("down"),
    "Stale": Flag("down"),
    "offline": Flag("draining"),
    "offline_by_mom": Flag("draining"),
    "maintenance": Flag("draining"),
    "provisioning": Flag("draining"),
    "wait-provisioning": Flag("draining"),
    "state-unknown": Flag("unknown"),
    "initializing": Flag("unknown"),
    "sleep": Flag("restricted"),
    "resv-exclusive": Flag("restricted"),
    "free": Flag("ready"),
    "job-busy": Flag("ready"),  # It only says that every CPU is assigned, as the figures do.
    "job-exclusive": Flag("ready", takes_jobs=False),
    "job-sharing": Flag("ready", takes_jobs=False),
    "busy": Flag("ready", takes_jobs=False),
    VARIOUS: Flag("ready"),
}
TORQUE_FLAGS = {
    "down": Flag("down"),
    "offline": Flag("draining"),
    "state-unknown": Flag("unknown"),
    "MOM-list-not-sent": Flag("unknown"),
    "reserve": Flag("restricted"),
    "free": Flag("ready"),
    "time-shared": Flag("ready"),
    "job-exclusive": Flag("ready", takes_jobs=False),
    "job-sharing": Flag("ready", takes_jobs=False),
    "busy": Flag("ready", takes_jobs=False),
}
JOB_STATES: dict[str, JobState] = {
    **dict.fromkeys("RE", "running"),
    **dict.fromkeys("QTB", "pending"),
    **dict.fromkeys("HW", "held"),
    **dict.fromkeys("SU", "suspended"),
    **dict.fromkeys(FINISHED_STATES, "finished"),
}
# A negative exit status is the server's own, and the families number them differently. qdel sends SIGTERM and then
# SIGKILL, and a status over 256 is that of a signal.
_DELETED: dict[str, Ending] = {"271": "cancelled", "265": "cancelled"}
_OPENPBS_ENDINGS: dict[str, Ending] = {
    **_DELETED,
    **dict.fromkeys(("-26", "-27"), "out_of_memory"),
    **dict.fromkeys(("-28", "-29"), "timeout"),
}
_TORQUE_ENDINGS: dict[str, Ending] = {**_DELETED, "-10": "out_of_memory", "-11": "timeout", "-12": "timeout"}


class NodeCondition(NamedTuple):
    state: NodeState
    takes_jobs: bool
    unknown_flags: tuple[str, ...]


def condition_of(text: str, table: Mapping[str, Flag]) -> NodeCondition:
    """A flag that is not in the table may keep jobs off the node, so that node is never usable."""
    flags = words(text)
    known = [meaning for flag, meaning in table.items() if flag in flags]
    unknown = tuple(flag for flag in flags if flag not in table)
    state = known[0].state if known else "unknown"
    if unknown and state in ("ready", "restricted"):
        state = "unknown"
    takes_jobs = state in ("ready", "restricted") and all(meaning.takes_jobs for meaning in known)
    return NodeCondition(state, takes_jobs, unknown)


def ending_of(job: Job) -> Ending:
    """Of a finished job. One that was moved goes on at another server."""
    if job.state == "M":
        return "requeued"
    if not (status := job.exit_code or job.exit_status):
        may_have_run = job.brief or job.stime or job.start_time or "[" in job.id
        return "unknown" if may_have_run else "cancelled"
    if status == "0":
        return "completed"
    return (_OPENPBS_ENDINGS if job.exit_code else _TORQUE_ENDINGS).get(status, "failed")


def exit_code_of(job: Job) -> int | None:
    status = count_of(job.exit_code or job.exit_status)
    return status - 128 if status is not None and status > 256 else status
