"""The values in `sacct -P` text, whichever columns it has."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from sys import intern

from clustertop.parsing.host_lists import host_count
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.notation import count, gres_list
from clustertop.sources.slurm.wire.sacct_rows import Row, Step
from clustertop.sources.slurm.wire.sacct_table import Table
from clustertop.sources.slurm.wire.shapes import shell_status

_DURATION = re.compile(r"(?:([0-9]{1,6})-)?(?:([0-9]{1,6}):)?([0-9]{1,2}):([0-9]{2}(?:\.[0-9]{1,6})?)")
_NO_NODES = "None assigned"
_HOUR = 3600

Record = Mapping[str, str]


def read_rows(text: str, clock: Clock, delimiter: str | None = None) -> tuple[list[Row], list[int]]:
    """Returns the jobs with their steps, and the numbers of the lines that could not be read."""
    table = Table(text, delimiter)
    rows: list[Row] = []
    latest: dict[str, Row] = {}
    for record in table:
        job_id, _, step = (record.get("JobID") or record["JobIDRaw"]).partition(".")
        if not step:
            latest[job_id] = row = _row(job_id, record, clock, rows[-1].submit if rows else None)
            rows.append(row)
        elif job_id in latest:  # sacct prints the steps of a run straight after it.
            latest[job_id].steps.append(_step(step, record, clock))
    return rows, table.unreadable


def _row(job_id: str, record: Record, clock: Clock, submit_before: int | None) -> Row:
    get = record.get
    elapsed = _whole(get("ElapsedRaw", "")) if "ElapsedRaw" in record else _seconds(get("Elapsed", ""))
    suspended, limit = _seconds(get("Suspended", "")), _seconds(get("Timelimit", ""))
    readings = [clock.readings(get(name, "")) for name in ("Submit", "Eligible", "Start", "End")]
    if any(len(moments) > 1 for moments in readings):
        readings = _settled(readings, None if elapsed is None else elapsed + (suspended or 0), submit_before)
    submit, eligible, start, end = (moments[0] if moments else None for moments in readings)
    state = get("State", "").partition(" ")[0]
    if elapsed is not None and "Start" not in record and end:
        start = end - elapsed - (suspended or 0)
    if elapsed is not None and "End" not in record and start and state not in ("RUNNING", "SUSPENDED"):
        end = start + elapsed + (suspended or 0)
    code, _, signal = get("ExitCode", "").partition(":")
    allocated = get("AllocTRES")
    return Row(
        id=job_id,
        cluster=intern(get("Cluster", "")),
        name=get("JobName", ""),
        user=intern(get("User", "")),
        account=intern(get("Account", "")),
        partition=intern(get("Partition", "")),
        qos=intern(get("QOS", "")),
        reservation=get("Reservation", ""),
        state=intern(state),
        exit_code=shell_status(_whole(code), _whole(signal)),
        submit=submit,
        eligible=eligible,
        start=start,
        end=end,
        elapsed=elapsed,
        suspended=suspended,
        limit_minutes=_whole(get("TimelimitRaw", "")) if limit is None else limit // 60,
        node_count=count(get("NNodes") or get("AllocNodes", "")) or _hosts(get("NodeList", "")),
        has_nodes=_has_nodes(record),
        requested_tres=_shared(get("ReqTRES")),
        allocated_tres=_shared(_tres_from_older_columns(record) if allocated is None else allocated),
        cpu_seconds=_duration(get("TotalCPU", "")),
    )


def _settled(readings: Sequence[Sequence[int]], length: int | None, submit_before: int | None) -> list[Sequence[int]]:
    """Picks one reading of each of the submit, eligible, start and end times, in the hour that repeats.

    They must be in order, and the run must have its length. sacct sorts by submit time, which decides what is left.
    """

    def faults(times: Sequence[int | None]) -> tuple[bool, int, bool]:
        submit, _, start, end = times
        known = [moment for moment in times if moment is not None]
        misfit = abs(end - start - length) if start and end and length is not None else 0
        steps_back = bool(submit and submit_before and 0 < submit_before - submit < _HOUR)
        return known != sorted(known), misfit, steps_back

    choices: list[Sequence[int | None]] = [moments or [None] for moments in readings]
    return [[] if moment is None else [moment] for moment in min(product(*choices), key=faults)]


def _has_nodes(record: Record) -> bool | None:
    if record.get("NodeList"):
        return record["NodeList"] != _NO_NODES
    return record["AllocTRES"] != "" if "AllocTRES" in record else None


def _tres_from_older_columns(record: Record) -> str | None:
    """Says `?` for what those columns leave out, so that it is unknown and not none."""
    if not (cpus := record.get("AllocCPUS") or record.get("NCPUS")):
        return None
    if "AllocGRES" not in record:
        return f"cpu={cpus},mem=?,gres/gpu=?"
    held = gres_list(record["AllocGRES"])
    return ",".join([f"cpu={cpus},mem=?", *(f"gres/{gres.name}:{gres.type}={gres.amount}" for gres in held)])


def _step(name: str, record: Record, clock: Clock) -> Step:
    get = record.get
    is_script = name in ("batch", "extern")
    totals = dict(entry.partition("=")[::2] for entry in get("TRESUsageInTot", "").split(","))
    tasks = 1 if is_script else count(get("NTasks", ""))
    largest = dict(entry.partition("=")[::2] for entry in get("TRESUsageInMax", "").split(","))
    largest.setdefault("mem", get("MaxRSS", ""))

    def of_all_tasks(resource: str) -> int | None:
        if (total := count(totals.get(resource, ""))) is not None:
            return total
        most = count(largest.get(resource, ""))
        return most * tasks if most is not None and tasks else None

    starts, ends = clock.readings(get("Start", "")), clock.readings(get("End", ""))
    memory = of_all_tasks("mem")
    return Step(
        is_script=is_script,
        start=starts[0] if starts else None,
        end=ends[-1] if ends else None,
        cpu_seconds=_duration(get("TotalCPU", "")),
        memory=memory,
        has_unknown_memory=memory is None and bool(count(largest["mem"])),
        gpu_percent=of_all_tasks("gres/gpuutil"),
        gpu_memory=of_all_tasks("gres/gpumem"),
    )


def _shared(text: str | None) -> str | None:
    return text and intern(text)


def _whole(text: str) -> int | None:
    text = text.removesuffix(".0")  # as pandas writes a column that has gaps
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 else None


@lru_cache(maxsize=4096)
def _duration(text: str) -> float | None:
    """From `2-03:04:05`, `03:04:05` or `04:05.678`."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _seconds(text: str) -> int | None:
    return None if (seconds := _duration(text)) is None else int(seconds)


def _hosts(text: str) -> int | None:
    try:
        return host_count(text) if text and text != _NO_NODES else None
    except ValueError:
        return None
