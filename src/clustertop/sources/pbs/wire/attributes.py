"""Every attribute of a server, queue and node that bears on placement, and what becomes of it.

The names are those of OpenPBS 23.06 (`master_*_attr_def.xml`) and Torque 6.1 (`*_attr_def.c`). Attributes for logs,
mail, licence servers, credentials and time-outs have no bearing, and are left out. A scheduler object's attributes
and its `sched_config` are in no output that `qstat` or `pbsnodes` gives.
"""

from enum import Enum, auto


class Bearing(Enum):
    READ = auto()
    """It is kept, and the figures or the verdicts follow it."""
    DOUBT = auto()
    """It is kept but not judged, so a queue that has it gives unknown instead of yes."""
    HARMLESS = auto()


def _all(bearing: Bearing, names: str) -> dict[str, Bearing]:
    return dict.fromkeys(names.split(), bearing)


SETTINGS: dict[str, Bearing] = {
    # Whether jobs are taken and started, and where they go.
    **_all(Bearing.READ, "scheduling server_state enabled started queue_type route_destinations from_route_only"),
    **_all(Bearing.READ, "default_queue hasnodes partition node_group_enable node_group_key features_required"),
    # Who may submit. The server's own lists also guard every read, so whoever has its output has passed them.
    **_all(Bearing.READ, "acl_user_enable acl_users acl_group_enable acl_groups acl_group_sloppy acl_logic_or"),
    **_all(Bearing.READ, "acl_host_enable acl_hosts acl_roots disallowed_types"),
    # What a job gets, and what it may have.
    **_all(Bearing.READ, "resources_default default_chunk resources_min resources_max"),
    **_all(Bearing.READ, "resources_available resources_assigned max_array_size max_job_array_size"),
    **_all(Bearing.READ, "max_run max_run_res max_queued max_queued_res"),
    **_all(Bearing.READ, "queued_jobs_threshold queued_jobs_threshold_res max_queuable max_user_queuable"),
    **_all(Bearing.READ, "max_running max_user_run max_group_run max_user_res max_group_res"),
    # What can be seen.
    **_all(Bearing.READ, "pbs_version query_other_jobs job_history_enable state_count"),
    **_all(Bearing.READ, "job_history_duration keep_completed"),
    # These add to a job's request, or bound it, in ways that are not followed.
    **_all(Bearing.DOUBT, "default_qsub_arguments required_login_property ghost_queue alt_router"),
    # A soft limit only marks jobs for preemption.
    **_all(Bearing.HARMLESS, "max_run_soft max_run_res_soft max_user_run_soft max_group_run_soft"),
    **_all(Bearing.HARMLESS, "max_user_res_soft max_group_res_soft"),
    # These order the waiting jobs, or choose among nodes that would all do.
    **_all(Bearing.HARMLESS, "Priority job_sort_formula backfill_depth eligible_time_enable node_pack default_node"),
    # These bound only requests made with Torque's -L, which are refused as unreadable.
    **_all(Bearing.HARMLESS, "req_information_max req_information_min req_information_default"),
    # These concern jobs that would not start now anyway, an array's later tasks, or the making of reservations.
    **_all(Bearing.HARMLESS, "route_held_jobs route_waiting_jobs route_retry_time route_lifetime max_slot_limit"),
    **_all(Bearing.HARMLESS, "resv_enable acl_resv_users acl_resv_groups acl_resv_hosts"),
    # Their effect shows in the nodes' states.
    **_all(Bearing.HARMLESS, "job_exclusive_on_use power_provisioning max_concurrent_provision down_on_error"),
}
"""Of the server and of a queue. `resources_max` stands for every `resources_max.NAME`, and so on."""

VNODE: dict[str, Bearing] = {
    **_all(Bearing.READ, "Mom state jobs comment queue resv resources_available resources_assigned"),
    **_all(Bearing.READ, "sharing max_running max_user_run max_group_run no_multinode_jobs"),
    **_all(Bearing.READ, "partition last_state_change_time"),
    # The scheduler counts `resources_available.ncpus` and never the hardware, and the rest only orders or describes.
    **_all(Bearing.HARMLESS, "pcpus ntype Priority pnames in_multivnode_host resv_enable vnode_pool license"),
    # These matter only to a job that asks for `aoe` or `eoe`, whose verdict is unknown, or show in the state.
    **_all(Bearing.HARMLESS, "provision_enable current_aoe current_eoe power_provisioning poweroff_eligible"),
}
"""Of an OpenPBS vnode. Torque's `acl` and `TTL` are for Moab alone, and its other attributes are all read."""


def is_kept(key: str) -> bool:
    return SETTINGS.get(key.partition(".")[0], Bearing.HARMLESS) is not Bearing.HARMLESS
