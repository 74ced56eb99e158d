"""Every job state and flag of Slurm up to 26.05.

The words are those of `job_state_string` in Slurm's slurm_protocol_defs.c, and of `JOB_STATE` in its JSON parsers.
"""

from functools import lru_cache

from clustertop.model import JobState
from clustertop.model.job import Ending

# JSON lists a base state and flags. squeue shows one word: the first of these that the job has.
STATES: dict[str, JobState] = {
    "COMPLETING": "running",
    "STAGE_OUT": "finished",
    "CONFIGURING": "running",
    "EXPEDITING": "pending",
    "RESIZING": "running",
    "REQUEUED": "pending",
    "REQUEUE_FED": "pending",
    "REQUEUE_HOLD": "held",
    "SPECIAL_EXIT": "held",
    "STOPPED": "suspended",
    "REVOKED": "finished",
    "RESV_DEL_HOLD": "held",
    "SIGNALING": "running",
    "PENDING": "pending",
    "RUNNING": "running",
    "SUSPENDED": "suspended",
    **dict.fromkeys(("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"), "finished"),
    **dict.fromkeys(("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"), "finished"),
}
ENDINGS: dict[str, Ending] = {
    "COMPLETED": "completed",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "OUT_OF_MEMORY": "out_of_memory",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "PREEMPTED": "preempted",
    # The job goes on: in the queue, with another size, or on another cluster of its federation.
    **dict.fromkeys(("REQUEUED", "RESIZING", "REVOKED"), "requeued"),
}
# Only JSON shows these. They are the controller's notes to itself, and the base state beside them decides.
HARMLESS_FLAGS = frozenset({"LAUNCH_FAILED", "POWER_UP_NODE", "RECONFIG_FAIL", "UPDATE_DB"})


@lru_cache(maxsize=256)
def native_state(words: tuple[str, ...]) -> str | None:
    return next((word for word in STATES if word in words), None)


@lru_cache(maxsize=256)
def unknown_words(words: tuple[str, ...]) -> frozenset[str]:
    return frozenset(words) - STATES.keys() - HARMLESS_FLAGS


def exit_code_of(native: str, code: int | None) -> int | None:
    """Slurm shows 0 for a job that has not exited by itself, and 22.05's accounting in JSON for one that failed."""
    return code if native == "COMPLETED" or (code and native in ENDINGS) else None
