"""Who may use which account and QOS, how jobs are ranked, and which may displace which."""

import re
from collections.abc import Iterator, Mapping, Sequence

from clustertop.model.site_rules import (
    Account,
    Enforced,
    Hidden,
    Membership,
    Ordering,
    Preemption,
    PriorityFactor,
    Qos,
    QosFlag,
    QueueRules,
    SiteRules,
    WhenPreempted,
)
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.gres import Keys
from clustertop.sources.slurm.convert.limits import key_of_tres, variant_of
from clustertop.sources.slurm.wire import limit_records
from clustertop.sources.slurm.wire.limit_records import Accounting, Association

_ENFORCED: Mapping[str, tuple[Enforced, ...]] = {
    "associations": ("memberships",),
    "wckeys": ("memberships",),
    "qos": ("memberships", "qos"),
    "limits": ("memberships", "limits"),
    "safe": ("memberships", "limits", "whole_budgets"),
    "all": ("memberships", "qos", "limits", "whole_budgets"),
}
_HIDDEN: Mapping[str, tuple[Hidden, ...]] = {
    "jobs": ("jobs",),
    "reservations": ("reservations",),
    "usage": ("account_use", "other_users"),
    "users": ("other_users",),
}
_QOS_FLAGS: Mapping[QosFlag, tuple[str, ...]] = {
    "refuses_beyond_limits": ("DenyOnLimit", "DENY_LIMIT"),
    "overrides_queue_qos": ("OverPartQOS", "OVERRIDE_PARTITION_QOS"),
    "needs_reservation": ("RequiresReservation", "REQUIRED_RESERVATION"),
    "exceeds_queue_time": ("PartitionTimeLimit", "PARTITION_TIME_LIMIT"),
    "exceeds_queue_max_nodes": ("PartitionMaxNodes", "PARTITION_MAXIMUM_NODE"),
    "exceeds_queue_min_nodes": ("PartitionMinNodes", "PARTITION_MINIMUM_NODE"),
    "scales_time_limit": ("UsageFactorSafe", "USAGE_FACTOR_SAFE"),
    "preempts_itself": ("WITHIN",),
    "preempts_only_lower_priority": ("PRIORITY",),
}
"""As sacctmgr and as the JSON spell them. The last two are among a QOS's preemption modes."""
_MODES: Mapping[str, WhenPreempted] = {"OFF": "exempt", "REQUEUE": "ends", "CANCEL": "ends", "SUSPEND": "suspended"}
_FACTORS: Mapping[str, PriorityFactor] = {
    "Age": "age",
    "Assoc": "membership",
    "FairShare": "fair_share",
    "JobSize": "job_size",
    "Partition": "queue",
    "QOS": "qos",
    "TRES": "resources",
}
_UNSCALED: Mapping[str, tuple[PriorityFactor, ...]] = {
    "NO_NORMAL_ASSOC": ("membership",),
    "NO_NORMAL_PART": ("queue",),
    "NO_NORMAL_QOS": ("qos",),
    "NO_NORMAL_TRES": ("resources",),
    "NO_NORMAL_ALL": ("membership", "queue", "qos", "resources"),
}
_WEIGHT = re.compile(r"([^=]+)=([0-9]{0,15}\.?[0-9]{1,15})([KMGTP]?)", re.IGNORECASE)
_USUAL_BACKFILL_DEPTH = 500
_USUAL_BACKFILL_MINUTES = 1440


def site_rules(records: wire.Records, keys: Keys) -> SiteRules:
    accounting, settings = records.accounting or Accounting(), records.settings
    scheduling = settings.scheduling if settings else None
    associations, hidden = accounting.associations, _hidden(records)
    return SiteRules(
        enforced=_enforced(records),
        hidden=hidden,
        accounts=tuple(
            Account(name=known.account, parent=known.parent or None, is_root=known.account == "root")
            for known in associations or ()
            if not known.user
        ),
        memberships=None if associations is None else tuple(_memberships(associations)),
        only_user=accounting.only_user or (records.user if "other_users" in hidden else None),
        qos=tuple(map(_qos, accounting.qos or ())) if accounting.has_qos_settings else None,
        queues=tuple(_queue(partition, keys) for partition in records.partitions or ()),
        ordering=_ordering(scheduling) if scheduling else None,
        preemption=_preemption(settings) if settings and scheduling else None,
        bills_largest_resource=scheduling is not None and "MAX_TRES" in scheduling.priority_flags,
        rewrites_jobs=scheduling is not None and scheduling.has_submit_plugins,
        array_indices=scheduling.max_array_size if scheduling else None,
        array_tasks=scheduling.max_array_tasks if scheduling else None,
        lists_licences=records.licenses is not None,
    )


def _enforced(records: wire.Records) -> tuple[Enforced, ...] | None:
    if records.settings is None or records.settings.scheduling is None:
        return None
    words = records.settings.scheduling.enforce.lower().split(",")
    return tuple(dict.fromkeys(rule for word in words for rule in _ENFORCED.get(word, ())))


def _hidden(records: wire.Records) -> tuple[Hidden, ...]:
    settings = records.settings
    if settings is None or records.user in ("root", settings.slurm_user):
        return ()
    associations = (records.accounting.associations or ()) if records.accounting else ()
    if any(known.is_operator and known.user == records.user for known in associations):
        return ()
    return tuple(dict.fromkeys(kind for word in settings.private_data.split(",") for kind in _HIDDEN.get(word, ())))


def _memberships(associations: Sequence[Association]) -> Iterator[Membership]:
    of_root = next((known.default_qos for known in associations if known.account == "root" and not known.user), "")
    for known in associations:
        if not known.user:
            continue
        allowed, default = known.qos, None
        if allowed is not None:
            default = known.default_qos or (allowed[0] if len(allowed) == 1 else of_root or "normal")
        least_share, most_share = _fair_share(known)
        yield Membership(
            user=known.user,
            account=known.account,
            queue=known.partition or None,
            variant=variant_of(known),
            is_default=known.is_default,
            qos=allowed,
            default_qos=default,
            least_fair_share=least_share,
            most_fair_share=most_share,
            priority=known.priority,
        )


def _fair_share(known: Association) -> tuple[float, float]:
    """An exact figure that the rounded one contradicts is from another moment."""
    rounded, exact = known.fair_share, known.exact_fair_share
    if exact is not None and (rounded is None or abs(exact - rounded) <= 0.0051):
        return exact, exact
    return (0, 1) if rounded is None else (max(0, rounded - 0.005), min(1, rounded + 0.005))


def _qos(given: limit_records.Qos) -> Qos:
    words = {*given.flags, *given.preempt_mode.split(",")}
    return Qos(
        name=given.name,
        priority=given.priority,
        flags=tuple(flag for flag, spellings in _QOS_FLAGS.items() if words.intersection(spellings)),
        preempts=given.preempt,
        when_preempted=_mode(given.preempt_mode),
        safe_seconds=given.preempt_exempt_seconds,
        usage_factor=1 if given.usage_factor is None else given.usage_factor,
        limit_factor=given.limit_factor,
    )


def _mode(text: str) -> WhenPreempted | None:
    return next((_MODES[word] for word in text.upper().split(",") if word in _MODES), None)


def _queue(partition: wire.Partition, keys: Keys) -> QueueRules:
    return QueueRules(
        name=partition.name,
        tier=partition.priority_tier,
        priority=partition.priority_job_factor,
        when_preempted=_mode(partition.preempt_mode),
        billing_weights=_billing_weights(partition.billing_weights, keys),
    )


def _billing_weights(text: str, keys: Keys) -> dict[str, float] | None:
    """In `Mem=0.25G`, the letter says for how much the weight is."""
    weights = {}
    for entry in filter(None, text.split(",")):
        if not (match := _WEIGHT.fullmatch(entry)):
            return None
        key, unit = key_of_tres(match[1].lower(), keys)
        size = 1024 ** ("KMGTP".index(match[3].upper()) + 1) if match[3] else unit
        weights[key] = float(match[2]) / size
    return weights


def _ordering(scheduling: limit_records.Scheduling) -> Ordering:
    flags = scheduling.priority_flags.split(",")
    weights: dict[PriorityFactor, int] | None = None
    if scheduling.priority_type == "basic":
        weights = {}
    elif scheduling.priority_type == "multifactor" and not scheduling.has_site_factor:
        weights = {factor: scheduling.weights.get(name, 0) for name, factor in _FACTORS.items()}
    return Ordering(
        weights=weights,
        unscaled=tuple(factor for flag in flags for factor in _UNSCALED.get(flag, ())),
        favours_large_jobs=not scheduling.favor_small and "SMALL_RELATIVE_TO_TIME" not in flags,
        backfills=scheduling.scheduler_type != "builtin",
        backfill_depth=scheduling.backfill_depth or _USUAL_BACKFILL_DEPTH,
        backfill_step_seconds=scheduling.backfill_resolution or 60,
        backfill_window_seconds=60 * (scheduling.backfill_window or _USUAL_BACKFILL_MINUTES),
    )


def _preemption(settings: wire.Settings) -> Preemption:
    scheduling, modes = settings.scheduling or limit_records.Scheduling(), settings.preempt_mode.upper().split(",")
    if settings.preempt_type not in ("qos", "partition_prio") or modes == ["OFF"]:
        return Preemption(by="nothing")
    return Preemption(
        by="qos" if settings.preempt_type == "qos" else "tier",
        when_preempted=_mode(settings.preempt_mode) or "exempt",
        safe_seconds=scheduling.preempt_exempt_seconds or 0,
        within_qos="WITHIN" in modes,
        only_lower_priority="PRIORITY" in modes,
        most_priority=scheduling.min_exempt_priority,
    )
