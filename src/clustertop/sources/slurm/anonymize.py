"""What the text in Slurm's records holds, for `capture --anonymize`."""

import re
from functools import cache, partial

from clustertop.parsing.host_lists import hosts
from clustertop.privacy.names import Names, base_rules
from clustertop.privacy.rules import Entries, Fields, Rewrite, When, but, split
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.reasons import DETAILS, reason_of

_FEATURE = re.compile(r"(\*[0-9]+)|[^&|,()\[\]*]+")
_REQUEST_TRES = (
    *("tres_req_str", "tres_alloc_str", "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task"),
    *("cpus_per_tres", "memory_per_tres"),
)
_SETTINGS = (
    *("private_data", "select_type", "select_type_parameters", "topology_plugin", "topology_parameters"),
    *("enforce_partition_limits", "preempt_type", "preempt_mode"),
)
_SCHEDULING = "storage_type", "enforce", "scheduler_type", "priority_type", "priority_flags"


def rules(names: Names, records: wire.Records) -> Fields:
    host_list = cache(partial(_host_list, names))
    reason = cache(partial(_reason, names))
    # Slurm makes the account root and the QOS normal itself, and treats them in a way of their own.
    account, qos = but("root", names.account), but("normal", partial(names.of, "qos"))
    reservation = partial(names.of, "reservation")
    licences = split(",:;|*", but("[0-9]+", names.hardware))
    bounds: Fields = {"tres": names.hardware, "user": names.user, "account": account}
    return {
        **base_rules(names),
        "version": names.version,
        "nodes": {
            "name": names.host,
            "address": names.host,
            "state": names.keyword,
            **dict.fromkeys(("gres", "gres_used", "tres", "tres_used"), names.hardware),
            "gpu_spec": split(",", names.figure),
            "topology": split(",:", names.value),
            "features": names.label,
            "partitions": names.queue,
            "reason": names.text,
            "reservation": reservation,
            "owner": names.user,
            "mcs_label": names.value,
            "version": names.version,
        },
        "jobs": {
            "array_task_string": but("0x[0-9A-Fa-f]+", names.figure),
            "name": names.job,
            "user_name": names.user,
            "account": account,
            "qos": qos,
            "partition": split(",", names.queue),
            "resv_name": split(",", reservation),
            "job_state": names.keyword,
            "state_reason": reason,
            "state_description": reason,
            "dependency": split(",:?()", names.figure),
            "nodes": host_list,
            "scheduled_nodes": host_list,
            "request": {
                **dict.fromkeys(_REQUEST_TRES, names.hardware),
                "features": partial(_FEATURE.sub, lambda word: word[1] or names.label(word[0])),
                "node_counts": split(",:", names.figure),
                "exclusive": names.keyword,
                "licenses": licences,
                "required_nodes": host_list,
                "excluded_nodes": host_list,
            },
            "shares": {"nodes": host_list, "gres": names.hardware},
        },
        "partitions": {
            "name": names.queue,
            "state": names.keyword,
            "flags": names.keyword,
            "allowed_groups": _all_or(names.group),
            **dict.fromkeys(("allowed_accounts", "denied_accounts"), _all_or(account)),
            **dict.fromkeys(("allowed_qos", "denied_qos", "qos"), _all_or(qos)),
            "allowed_submit_hosts": host_list,
            "billing_weights": split(",=", but(r"(?i)[0-9.]+[KMGTP]?", names.hardware)),
            "alternate": names.queue,
            "topology": names.value,
            **dict.fromkeys(("select_type_parameters", "preempt_mode"), split(",", names.keyword)),
        },
        "settings": {
            **dict.fromkeys(_SETTINGS, split(",", names.keyword)),
            "slurm_user": names.user,
            "scheduling": {**dict.fromkeys(_SCHEDULING, split(",", names.keyword)), "weights": Entries(names.keyword)},
        },
        "accounting": {
            "associations": {
                **dict.fromkeys(("account", "parent"), account),
                **dict.fromkeys(("qos", "default_qos"), qos),
                "user": names.user,
                "partition": names.queue,
                "bounds": bounds,
            },
            "qos": {
                **dict.fromkeys(("name", "preempt"), qos),
                **dict.fromkeys(("flags", "preempt_mode"), names.keyword),
                "bounds": bounds,
            },
            "only_user": names.user,
        },
        "reservations": {
            "name": reservation,
            **dict.fromkeys(("state", "flags"), names.keyword),
            "nodes": host_list,
            "cores": {"node": names.host},
            "partition": names.queue,
            "users": _allowed_or_denied(names.user),
            "groups": _allowed_or_denied(names.group),
            "accounts": _allowed_or_denied(account),
            "qos": _allowed_or_denied(qos),
            "licenses": licences,
        },
        "licenses": {"name": names.hardware},
        "priorities": {"parts": Entries(names.keyword)},
        "unreadable": {
            "name": When(lambda record: record.kind == "node", names.host, names.job_id),
            "problem": names.text,
        },
        "user": names.user,
        "groups": names.group,
        "ssh_command": names.login,
    }


def _all_or(rule: Rewrite) -> Rewrite:
    return but("(?i)all", split(",", rule))


def _allowed_or_denied(rule: Rewrite) -> Rewrite:
    return split(",", lambda name: f"-{rule(name[1:])}" if name.startswith("-") else rule(name))


def _host_list(names: Names, text: str) -> str:
    try:
        return ",".join(map(names.host, hosts(text)))
    except ValueError:
        return f"[{names.text(text)}"  # as unreadable as it was


def _reason(names: Names, text: str) -> str:
    """A code, which a sentence may follow or replace. Only the words that decide what the job waits for are kept."""
    if not (reason := reason_of(text, "", "")):
        return text
    code = names.keyword(reason.code)
    if detail := next((detail for detail in DETAILS if detail in reason.message), None):
        return f"{code}, {detail}"
    _, mark, nodes = text.partition("UnavailableNodes:")
    return f"{code}, {mark}{_host_list(names, nodes)}" if mark else code
