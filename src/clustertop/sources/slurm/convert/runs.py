"""slurmdbd's records as runs: each once, with what it held and what its steps used."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from math import inf

from msgspec.structs import replace

from clustertop.model import Amounts, Notice, add_amounts
from clustertop.model.keys import class_amount
from clustertop.model.run import Run, RunOutcome, lasting_id
from clustertop.model.units import CORE, MIB, moment
from clustertop.parsing.host_lists import ranges
from clustertop.sources.accounting import RUNS_INCOMPLETE
from clustertop.sources.slurm.convert.gres import Keys
from clustertop.sources.slurm.convert.job_states import ENDINGS, exit_code_of
from clustertop.sources.slurm.convert.jobs import labels_of
from clustertop.sources.slurm.convert.nodes import times
from clustertop.sources.slurm.wire.notation import array_size, gres_in_tres, tres
from clustertop.sources.slurm.wire.sacct_rows import Row, Step
from clustertop.text import counted, some_of

_GROUP = re.compile(r"([0-9]+)[_+]")
_OVERRUN_SECONDS = 86_400
"""A site can let jobs run over their time limits, but hardly for longer than this."""


def is_far_over_its_limit(row: Row) -> bool:
    """The only sign of a runaway job where the controller cannot be asked."""
    if row.start is None or row.limit_minutes is None:
        return False
    return row.observed_at - row.start - (row.suspended or 0) > row.limit_minutes * 60 + _OVERRUN_SECONDS


def convert_runs(
    rows: Iterable[Row],
    resource_names: Mapping[str, str],
    is_runaway: Callable[[Row], bool] = lambda row: False,
    *,
    counts_gpus: bool = True,
) -> tuple[tuple[Run, ...], list[Notice]]:
    """A runaway job is one that has ended without slurmdbd being told, so that it seems to go on for ever."""
    keys = Keys(resource_names)
    amounts = cache(lambda text: _amounts(text, keys, counts_gpus=counts_gpus))
    runs, runaways = [], []
    for number, row, is_last in _each_run_once(rows):
        run = _run(row, number, amounts)
        if not run.has_ended and (not is_last or is_runaway(row)):
            run = replace(run, outcome="unknown")
            runaways += [run.id] if run.started_at else []
        runs.append(run)
    runs = _with_each_task_once(runs)
    if not runaways:
        return tuple(runs), []
    lost = f"sacct has no end for {counted(len(runaways), 'job')} that no longer seem to run ({some_of(runaways)})"
    message = f"{lost}, so their time is left out; an administrator can look with `sacctmgr show runawayjobs`"
    return tuple(runs), [Notice(RUNS_INCOMPLETE, message)]


def _with_each_task_once(runs: Sequence[Run]) -> list[Run]:
    """slurmdbd is slow to take a task that has started out of the record of its array's waiting tasks."""
    started: defaultdict[str | None, set[int]] = defaultdict(set)
    for run in runs:
        if run.group and (task := run.id.partition("_")[2]).isdecimal():
            started[run.group].add(int(task))
    kept = []
    for run in runs:
        twice = 0
        if run.group in started and (tasks := run.id.partition("_[")[2]):
            with suppress(ValueError):  # The list was cut.
                waiting = ranges(tasks.removesuffix("]").partition("%")[0])
                twice = sum(any(task in span for span in waiting) for task in started[run.group])
        if twice < run.count:
            kept.append(replace(run, count=run.count - twice) if twice else run)
    return kept


def _each_run_once(rows: Iterable[Row]) -> Iterator[tuple[int, Row, bool]]:
    """Yields each run's number, its row and whether it is its job's last. Outputs that overlap list a run twice."""
    by_job: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_job[lasting_id(row.id)].append(row)
    for job_id, listed in by_job.items():
        if len(listed) == 1:
            yield 0, listed[0], True
            continue
        runs, number = _merged(listed), 0
        for earlier, later in pairwise(runs):
            if earlier.state == "RESIZING" and later.submit is None:  # The text was saved without that column.
                later.submit = earlier.end
        for place, row in enumerate(runs):
            number = number + 1 if place and row.submit == runs[place - 1].submit else 0
            yield number, row, row is runs[-1] or job_id.endswith("]")


def _merged(rows: Sequence[Row]) -> list[Row]:
    """Of two rows for one run, the one that has got further wins, and the other fills in what that lacks."""
    runs: list[Row] = []
    newest_first = rows[::-1]
    for row in sorted(newest_first, key=lambda row: (row.end is None, row.start is None, row.submit is None)):
        if (known := next((run for run in runs if _is_same_run(run, row)), None)) is None:
            runs.append(row)
        elif row.end or not (row.submit or row.start):
            for name in Row.__struct_fields__:
                if getattr(known, name) in (None, "", []) or (name == "cpu_seconds" and not known.cpu_seconds):
                    setattr(known, name, getattr(row, name))
    return sorted(runs, key=lambda row: (row.submit or 0, row.start is None, row.start or 0, row.end or inf))


def _is_same_run(known: Row, row: Row) -> bool:
    if known.id != row.id:  # They are an array's waiting tasks, of which some may have been cancelled.
        return known.end is None and row.end is None
    if not (row.submit or row.start):
        return known.state == row.state and known.elapsed == row.elapsed
    if "RESIZING" in (known.state, row.state) and None in (known.submit, row.submit):
        return known.end == row.end  # All sizes of a job have one start.
    return (known.submit == row.submit or None in (known.submit, row.submit)) and row.start in (None, known.start)


def _run(row: Row, number: int, amounts: Callable[[str | None], Amounts | None]) -> Run:
    outcome = _outcome(row)
    has_ended = outcome not in ("waiting", "running")
    has_started = outcome != "waiting" and _has_started(row)
    held = amounts(row.allocated_tres or None) if has_started else {}
    group = _GROUP.match(row.id)
    eligible, start = row.eligible, _own_start(row)
    if start != row.start:  # A job does not wait for its new size.
        eligible = start
    elif eligible and (left_queue := row.start or row.end) and eligible > left_queue:  # Its start time never came.
        eligible = row.start if has_started else None
    run = Run(
        id=row.id,
        run=number,
        count=_task_count(row.id),
        name=row.name or None,
        user=row.user or None,
        account=row.account or None,
        group=group[1] if group else None,
        queue=row.partition.partition(",")[0] or None,
        qos=row.qos or None,
        labels=labels_of(row.qos, row.reservation),
        submitted_at=moment(row.submit),
        eligible_at=moment(eligible),
        started_at=moment(start) if has_started else None,
        ended_at=moment(row.end) if has_ended else None,
        outcome=outcome,
        native_state=row.state or None,
        exit_code=exit_code_of(row.state, row.exit_code),
        time_limit_seconds=times(row.limit_minutes, 60),
        suspended_seconds=_suspended_seconds(row) if has_started else 0,
        requested=amounts(row.requested_tres or None),
        held=held,
        node_count=row.node_count or tres(row.allocated_tres or row.requested_tres or "").get("node"),
    )
    return _with_use(run, row) if has_ended and (row.steps or row.cpu_seconds) else run


def _own_start(row: Row) -> int | None:
    """The record of a job's new size is submitted when it was resized, but keeps the start of the whole job."""
    if row.start and row.submit and row.start < row.submit <= (row.end or row.submit):
        return row.submit
    return row.start


def _outcome(row: Row) -> RunOutcome:
    if row.state in ENDINGS:
        return ENDINGS[row.state]
    if row.end:
        return "unknown"
    return "running" if row.state in ("RUNNING", "SUSPENDED") or (row.start and row.state != "PENDING") else "waiting"


def _has_started(row: Row) -> bool:
    if row.has_nodes is not None:
        return row.has_nodes or bool(row.start and row.end and row.end > row.start)
    if row.start is None:
        return bool(row.elapsed) or row.state in ("RUNNING", "COMPLETED")
    return not (row.state == "CANCELLED" and row.start == row.end)


def _suspended_seconds(row: Row) -> int:
    if row.suspended is None and row.start and row.end and row.elapsed is not None:
        return max(0, row.end - row.start - row.elapsed)
    return row.suspended or 0


def _task_count(job_id: str) -> int:
    if tasks := job_id.partition("_[")[2]:
        with suppress(ValueError):
            return array_size(tasks.removesuffix("]"))
    return 1


def _amounts(text: str | None, keys: Keys, *, counts_gpus: bool) -> Amounts | None:
    if text is None:
        return None
    listed = tres(text)
    amounts = {"cpu": times(listed.get("cpu", 0), CORE), "memory": times(listed.get("mem", 0), MIB)}
    for gres in gres_in_tres(text):
        add_amounts(amounts, {keys.of(gres): gres.amount})
    if not counts_gpus and not class_amount(amounts, "gpu"):
        amounts["gpu"] = None
    return {key: amount for key, amount in amounts.items() if amount != 0}


def _with_use(run: Run, row: Row) -> Run:
    """Slurm writes 0 for CPU time and memory where it measured nothing."""
    steps = row.steps
    is_memory_known = not any(step.has_unknown_memory for step in steps)
    gpus, percent = class_amount(run.held, "gpu"), _peak(steps, lambda step: step.gpu_percent)
    return replace(
        run,
        cpu_seconds=round(row.cpu_seconds or sum(step.cpu_seconds or 0 for step in steps), 3) or None,
        peak_memory_bytes=(_peak(steps, lambda step: step.memory) or None) if is_memory_known else None,
        gpu_use=min(1.0, percent / 100 / gpus) if gpus and percent is not None else None,
        peak_gpu_memory_bytes=_peak(steps, lambda step: step.gpu_memory) if gpus else None,
    )


def _peak(steps: Sequence[Step], figure: Callable[[Step], int | None]) -> int | None:
    """The largest sum of the figures of steps that ran together. Steps without times count as one after another."""
    measured = [(step, amount) for step in steps if (amount := figure(step)) is not None]
    if not measured:
        return None
    spans = sorted((step.start or 0, -(step.end or 0), amount) for step, amount in measured if not step.is_script)
    running: list[tuple[int, int]] = []
    peak = together = 0
    for start, minus_end, amount in spans:
        while running and running[0][0] <= start:
            together -= heapq.heappop(running)[1]
        heapq.heappush(running, (-minus_end, amount))
        together += amount
        peak = max(peak, together)
    return peak + sum(amount for step, amount in measured if step.is_script)
