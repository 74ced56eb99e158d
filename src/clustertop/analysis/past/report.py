"""Who held what in a period, how their jobs fared, and how much of the cluster was used or lost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from msgspec import Struct

from clustertop.analysis.past.levels import added
from clustertop.analysis.past.series import plain_number
from clustertop.analysis.past.tallies import models_in
from clustertop.analysis.selection import Filters
from clustertop.model import Snapshot
from clustertop.model.keys import BYTES, class_ledger, class_of, is_accelerator, key_order
from clustertop.model.past import UNKNOWN_AMOUNT, ClusterPast, Figure, Integrals, Owner, Tally
from clustertop.model.period import Period
from clustertop.model.run import Run
from clustertop.model.units import CORE, GIB
from clustertop.text import natural_key

GROUPINGS = "user", "account", "queue", "model"
LABEL_PREFIX = "label:"
FAILURES = "failed", "timeout", "out_of_memory", "node_failure"
NEARLY_ALL = 0.995
"""The coverage from which sums count as whole. What is missing then moves no change by a whole percent."""

Seconds = Mapping[str, float | None]


class ReportRow(Struct, frozen=True, kw_only=True):
    """What some runs held in a period, and how they fared."""

    cluster: str
    name: str | None
    """The user, account, queue, model or label's value. Null for the runs that have none, and in a total."""
    gpu_hours: float | None
    """The hours of whole GPUs, of all models."""
    cpu_hours: float | None
    """The hours of CPU cores."""
    memory_gib_hours: float | None
    """The hours of a GiB of memory."""
    is_lower_bound: bool
    """There can have been more, because the period is not wholly covered, or some runs held unknown amounts."""
    jobs: int
    """How many runs there were in the period. A job that ran again after it was preempted counts twice."""
    failed_jobs: int | None
    """How many ended by failing, by a failed node, or for lack of time or memory. Null if that was never seen."""
    unknown_endings: int
    """How many ended without anybody seeing how."""
    median_wait_seconds: float | None
    """Half of the runs that started in the period had waited no longer, since they were eligible."""
    p90_wait_seconds: float | None
    """Nine in ten of them had waited no longer."""
    gpu_change: float | None
    """By how much `gpu_hours` differs from the period before: 0.25 is a quarter more. Null if there were none."""
    cpu_change: float | None
    """The same for `cpu_hours`."""
    allocated_seconds: Seconds
    """Amount times seconds, by resource key."""
    previous_seconds: Seconds | None
    """The same in the period before. It and the changes are null unless both periods are wholly covered."""


class ResourceUse(Struct, frozen=True, kw_only=True):
    """One class of resource in the whole cluster. Only the time for which a read stands counts."""

    resource: str
    """The class, such as `gpu` or `cpu`."""
    utilization: float | None
    """How much of what was installed was allocated, from 0 to 1."""
    previous_utilization: float | None
    """The same in the period before. Null unless reads cover both periods wholly."""
    share_of_present: float | None
    """Without any read in the period: what was held, against what is installed now."""
    broken_hours: float | None
    """The hours that were lost to nodes that were down, and to missing cards."""
    drained_hours: float | None
    """The hours for which drained nodes stood idle."""


class PeriodBefore(Struct, frozen=True):
    since: datetime
    """Its start."""
    until: datetime
    """Its end."""
    coverage: float
    """How much of it is covered, from 0 to 1."""


def grouping_of(past: ClusterPast, by: str | None) -> str:
    """Without a choice, runs are grouped by user, or by queue where they have no users."""
    return by or ("user" if any(owner.user for owner in past.tallies) or not past.tallies else "queue")


def names_of(run: Run, by: str) -> tuple[str | None, ...]:
    """The names of the rows that count a run. It is in several only if it held several models."""
    if by == "model":
        return models_in(run.held) or (None,)
    if by.startswith(LABEL_PREFIX):
        return (run.labels.get(by.removeprefix(LABEL_PREFIX)),)
    return (run.user or run.queue,) if by == "owner" else (getattr(run, by),)


def is_counted_in(figure: str, run: Run, period: Period) -> bool:
    """Whether one of the runs that waited or ran in a period is among a report's `jobs`, or its `failed`."""
    if run.started_at is None or run.started_at >= period.end:
        return False
    if figure == "failed":
        return run.outcome in FAILURES and run.ended_at is not None and run.ended_at in period
    return run.started_at in period or run.ended_at is None or run.ended_at > period.start


def report_rows(past: ClusterPast, by: str, filters: Filters) -> list[ReportRow]:
    now = _grouped(_picked(past, filters), by)
    before = _grouped(_picked(past.before, filters), by) if past.before and is_comparable(past) else None
    rows = [
        ReportRow(cluster=past.cluster, name=name, **_figures(past, tally, _earlier(before, name)))
        for name, tally in now.items()
        if tally.jobs or tally.seconds
    ]
    kinds = classes_in(row.allocated_seconds for row in rows)
    rows.sort(key=lambda row: natural_key(row.name or ""))
    return sorted(rows, key=lambda row: [-(hours(row.allocated_seconds, kind) or 0) for kind in kinds])


def total_usage(past: ClusterPast, filters: Filters) -> ReportRow | None:
    """Null if nothing at all is known of the period."""
    if not (past.covered or past.tallies):
        return None
    before = _sum(_picked(past.before, filters)) if past.before and is_comparable(past) else None
    return ReportRow(cluster=past.cluster, name=None, **_figures(past, _sum(_picked(past, filters)), before))


def is_comparable(past: ClusterPast) -> bool:
    return past.before is not None and min(past.coverage, past.before.coverage) >= NEARLY_ALL


def classes_in(maps: Iterable[Seconds]) -> list[str]:
    """The classes of accelerator that occur, and then `cpu`."""
    return [
        *sorted({class_of(key) for seconds in maps for key in seconds if is_accelerator(key)}, key=key_order),
        "cpu",
    ]


def hours(seconds: Seconds | None, kind: str) -> float | None:
    """The hours of one class of resource, in cards, cores or GiB."""
    if seconds is None:
        return None
    parts = [amount for key, amount in seconds.items() if class_of(key) == kind]
    if None in parts:
        return None
    return plain_number(sum(filter(None, parts)) / 3600 / (CORE if kind == "cpu" else GIB if kind in BYTES else 1))


def change(now: Seconds, before: Seconds | None, kind: str) -> float | None:
    held, earlier = hours(now, kind), hours(before, kind)
    return plain_number(held / earlier - 1, 4) if held is not None and earlier else None


def resource_uses(past: ClusterPast, present: Snapshot | None) -> Iterator[ResourceUse]:
    figures = added(step.figures for step in past.steps)
    earlier: Integrals = {}
    if past.before and all(part.period.share_in(part.watched) >= NEARLY_ALL for part in (past, past.before)):
        earlier = added(step.figures for step in past.before.steps)
    held = _seconds(_sum(past.tallies.items()))
    installed = {key: amount for key, amount in figures["total"].sums.items() if amount} if "total" in figures else {}
    for kind in classes_in([installed, held]):
        yield ResourceUse(
            resource=kind,
            utilization=_utilization(figures, kind),
            previous_utilization=_utilization(earlier, kind),
            share_of_present=None if "total" in figures else _share_of_present(past, held, present, kind),
            broken_hours=_lost_hours(figures, "broken", kind),
            drained_hours=_lost_hours(figures, "drained", kind),
        )


def _picked(past: ClusterPast, filters: Filters) -> list[tuple[Owner, Tally]]:
    return [
        (owner, tally)
        for owner, tally in past.tallies.items()
        if (not filters.users or owner.user in filters.users) and filters.queue in (None, owner.queue)
    ]


def _sum(tallies: Iterable[tuple[Owner, Tally]]) -> Tally:
    total = Tally()
    for _, tally in tallies:
        total.add(tally)
    return total


def _grouped(tallies: Iterable[tuple[Owner, Tally]], by: str) -> dict[str | None, Tally]:
    groups: defaultdict[str | None, Tally] = defaultdict(Tally)
    for owner, tally in tallies:
        if by != "model":
            groups[owner.label if by.startswith(LABEL_PREFIX) else getattr(owner, by)].add(tally)
            continue
        # A run with several models counts under each, but its CPUs and memory only under the first.
        models: tuple[str | None, ...] = owner.models or (None,)
        for model in models:
            own = {
                key: seconds
                for key, seconds in tally.seconds.items()
                if model == (name if (name := key.removeprefix(UNKNOWN_AMOUNT)) in models else models[0])
            }
            groups[model].add(Tally(own, tally.jobs, tally.endings, tally.waits))
    return dict(groups)


def _earlier(before: Mapping[str | None, Tally] | None, name: str | None) -> Tally | None:
    return None if before is None else before.get(name, Tally())


def _seconds(tally: Tally) -> Seconds:
    keys = {key.removeprefix(UNKNOWN_AMOUNT) for key in tally.seconds} - {""}
    return {
        key: None if UNKNOWN_AMOUNT + key in tally.seconds else plain_number(tally.seconds[key])
        for key in sorted(keys, key=key_order)
    }


def _figures(past: ClusterPast, tally: Tally, before: Tally | None) -> dict[str, Any]:
    seconds, lacks_runs = _seconds(tally), UNKNOWN_AMOUNT in tally.seconds
    previous = None if before is None or lacks_runs or UNKNOWN_AMOUNT in before.seconds else _seconds(before)
    known = None if lacks_runs and not seconds else seconds
    failed, unseen = sum(tally.endings.get(outcome, 0) for outcome in FAILURES), tally.endings.get("unknown", 0)
    median, p90 = _percentiles(tally)
    return {
        "allocated_seconds": seconds,
        "gpu_hours": hours(known, "gpu"),
        "cpu_hours": hours(known, "cpu"),
        "memory_gib_hours": hours(known, "memory"),
        "is_lower_bound": lacks_runs or past.coverage < NEARLY_ALL,
        "jobs": tally.jobs,
        "failed_jobs": failed or (None if unseen or past.coverage < NEARLY_ALL else 0),
        "unknown_endings": unseen,
        "median_wait_seconds": median,
        "p90_wait_seconds": p90,
        "previous_seconds": previous,
        "gpu_change": change(seconds, previous, "gpu"),
        "cpu_change": change(seconds, previous, "cpu"),
    }


def _percentiles(tally: Tally) -> tuple[float | None, float | None]:
    """Each is a wait that somebody really had."""
    if not tally.waits:
        return None, None
    import numpy

    median, p90 = numpy.quantile(numpy.frombuffer(tally.waits), (0.5, 0.9), method="inverted_cdf")
    return plain_number(float(median)), plain_number(float(p90))


def _class_mean(figures: Integrals, figure: Figure, kind: str) -> float | None:
    if figure not in figures:
        return None
    integral = figures[figure]
    means = [integral.mean(key) for key in {*integral.sums, *integral.unknown} if class_of(key) == kind]
    return None if None in means else sum(filter(None, means))


def _utilization(figures: Integrals, kind: str) -> float | None:
    allocated, total = _class_mean(figures, "allocated", kind), _class_mean(figures, "total", kind)
    return plain_number(allocated / total, 6) if allocated is not None and total else None


def _lost_hours(figures: Integrals, figure: Figure, kind: str) -> float | None:
    """Unknown if the loss was unknown at any time, as on a node that is down and no longer says what it has."""
    if figure not in figures or any(class_of(key) == kind and time for key, time in figures[figure].unknown.items()):
        return None
    return hours({key: amount / 1e6 for key, amount in figures[figure].sums.items()}, kind)


def _share_of_present(past: ClusterPast, held: Seconds, present: Snapshot | None, kind: str) -> float | None:
    if present is None or not present.has_all_nodes or past.coverage < NEARLY_ALL:
        return None
    installed = class_ledger(present.totals, kind).total
    used, available = hours(held, kind), hours({kind: (installed or 0) * past.period.seconds}, kind)
    return plain_number(used / available, 9) if used is not None and available else None
