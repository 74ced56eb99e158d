"""Finished jobs, from `qacct -j`. Grid Engine writes a job's record when it ends, so no others are among them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo

from msgspec import structs

from clustertop.model.job import Ending
from clustertop.model.run import Run
from clustertop.model.units import now
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.convert.configuration import Configuration
from clustertop.sources.gridengine.convert.nodes import keys_on
from clustertop.sources.gridengine.values import finite, pairs, seconds

_RECORD = re.compile(r"^=+ *$", re.MULTILINE)
_FIELD = re.compile(r"^(\w+)[ \t]+(.*?)[ \t]*$", re.MULTILINE)
_TIME_FORMATS = "%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S.%f"
# By the code in `failed`. With any other but 0, the job could not be started or cleaned up.
_ENDINGS: Mapping[int, Ending] = {
    21: "node_failure",
    22: "node_failure",
    24: "requeued",
    25: "requeued",
    30: "requeued",
}
_KILLED, _OVER_LIMIT = 100, 37


def read_runs(
    text: str, configuration: Configuration, hosts: Sequence[wire.Host], zone: tzinfo | None
) -> tuple[Run, ...]:
    """A job that was run again has a record for each run. So has each task that a parallel job started on a host."""
    keys = {host.name: keys_on(host, configuration) for host in hosts}
    found: dict[tuple[str, datetime | None, datetime | None], Run] = {}
    for block in _RECORD.split(text):
        fields = dict(_FIELD.findall(block))
        if "qname" not in fields or fields.get("pe_taskid", "NONE") != "NONE":
            continue
        if not fields.keys() >= {"jobnumber", "qsub_time", "slots", "failed", "exit_status", "maxvmem"}:
            raise ValueError("a job's record is cut off")
        run = _run(fields, configuration, keys.get(fields.get("hostname", ""), {}), zone)
        # A parallel job's tasks have no submit time, and a job that failed to start is still in the queue.
        if run.submitted_at and run.started_at:
            found[run.id, run.submitted_at, run.started_at] = run
    earlier: Counter[tuple[str, datetime | None]] = Counter()
    runs = []
    for run in sorted(found.values(), key=lambda run: run.started_at or run.submitted_at or now()):
        runs.append(structs.replace(run, run=earlier[run.id, run.submitted_at]))
        earlier[run.id, run.submitted_at] += 1
    return tuple(runs)


def _run(fields: Mapping[str, str], configuration: Configuration, keys: Mapping[str, str], zone: tzinfo | None) -> Run:
    settings, slots = configuration.settings, int(fields["slots"])
    requests = pairs(",".join(re.findall(r"(?:^| )-l (\S+)", fields.get("category", "").partition("-soft")[0])))
    requested: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for name, amount in settings.held(settings.consumed(requests), slots).items():
        requested[key := settings.consumables[name].key] += amount
        held[keys.get(name, key)] += amount
    submitted_at, started_at, ended_at = (
        _moment(fields.get(f"{name}_time", ""), zone) for name in ("qsub", "start", "end")
    )
    failed, exit_code = (int(fields[name].split()[0]) for name in ("failed", "exit_status"))
    time_limit, task, pe = seconds(requests.get("h_rt")), fields.get("taskid", ""), fields.get("granted_pe", "NONE")
    outcome: Ending = _ENDINGS.get(failed, "failed" if failed or exit_code else "completed")
    if failed in (_KILLED, _OVER_LIMIT) and time_limit and started_at and ended_at:
        outcome = "timeout" if (ended_at - started_at).total_seconds() >= time_limit else outcome
    project, peak = fields.get("project", "NONE"), finite(fields.get("maxvmem", "").removesuffix("B"))
    return Run(
        id=f"{fields['jobnumber']}_{task}" if task.isdecimal() else fields["jobnumber"],
        name=fields.get("jobname"),
        user=fields.get("owner"),
        account=None if project == "NONE" else project,
        group=fields["jobnumber"] if task.isdecimal() else None,
        queue=fields["qname"],
        submitted_at=submitted_at,
        started_at=started_at,
        ended_at=ended_at,
        outcome=outcome,
        native_state=f"failed {failed}" if failed else None,
        exit_code=exit_code,
        time_limit_seconds=time_limit,
        requested=dict(requested),
        held=dict(held),
        node_count=1 if pe == "NONE" or settings.slots_per_host(pe, slots) == slots else None,
        cpu_seconds=finite(fields.get("cpu", "").removesuffix("s")),
        peak_memory_bytes=int(peak) if peak else None,
    )


def _moment(text: str, zone: tzinfo | None) -> datetime | None:
    """A job that never started has `-/-`, or the start of 1970."""
    if text in ("", "-/-") or text.endswith(("1970", "1969")):
        return None
    for time_format in _TIME_FORMATS:
        try:
            return datetime.strptime(text, time_format).replace(tzinfo=zone).astimezone(UTC)
        except ValueError:
            continue
    raise ValueError(f"{text[:40]!r} is not a time")
