"""The settings in `scontrol show config` that bear on who starts."""

import re

from clustertop.sources.slurm.wire.limit_records import Scheduling
from clustertop.sources.slurm.wire.notation import count
from clustertop.sources.slurm.wire.text_fields import seconds, value_of

_SETTING = re.compile(
    r"^(AccountingStorage(?:Enforce|Type)|JobSubmitPlugins|MaxArraySize|Preempt\w+|Priority\w+"
    r"|Scheduler(?:Parameters|Type)) +=(.*)",
    re.MULTILINE,
)
_CLUSTER = re.compile(r"^ClusterName += (\S+)", re.MULTILINE)
_NUMBERS = re.compile(r"(?:^|=)([0-9]{1,10})")


def read_scheduling(text: str) -> Scheduling | None:
    found = {key: value_of(value.strip()) for key, value in _SETTING.findall(text)}
    if "AccountingStorageEnforce" not in found:
        return None

    def plugin(key: str) -> str:
        return found.get(key, "").rpartition("/")[2].removeprefix("none")

    def option(key: str, name: str) -> int | None:
        match = re.search(rf"\b{name}=([0-9]+)", found.get(key, ""))
        return count(match[1]) if match else None

    return Scheduling(
        storage_type=plugin("AccountingStorageType"),
        enforce=found["AccountingStorageEnforce"],
        scheduler_type=plugin("SchedulerType"),
        backfill_depth=option("SchedulerParameters", "bf_max_job_test"),
        backfill_resolution=option("SchedulerParameters", "bf_resolution"),
        backfill_window=option("SchedulerParameters", "bf_window"),
        priority_type=plugin("PriorityType"),
        priority_flags=found.get("PriorityFlags", ""),
        favor_small=found.get("PriorityFavorSmall", "").lower() == "yes",
        weights={
            key.removeprefix("PriorityWeight"): sum(map(int, _NUMBERS.findall(value)))
            for key, value in found.items()
            if key.startswith("PriorityWeight")
        },
        has_site_factor=bool(plugin("PrioritySiteFactorPlugin")),
        has_submit_plugins=bool(found.get("JobSubmitPlugins")),
        preempt_exempt_seconds=seconds(found.get("PreemptExemptTime", "")),
        min_exempt_priority=option("PreemptParameters", "min_exempt_priority"),
        max_array_size=count(found.get("MaxArraySize", "")),
        max_array_tasks=option("SchedulerParameters", "max_array_tasks"),
    )


def read_cluster_name(text: str) -> str | None:
    match = _CLUSTER.search(text)
    return match[1] if match else None
