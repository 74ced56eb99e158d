"""A report's figures in words, for the terminal and for the page alike."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from clustertop.analysis.judge.phrases import noun
from clustertop.analysis.past.report import (
    LABEL_PREFIX,
    NEARLY_ALL,
    ReportRow,
    ResourceUse,
    change,
    classes_in,
    hours,
    is_comparable,
)
from clustertop.answers.past.common import period_text, share_text, sources_text, watched_share
from clustertop.model.past import ClusterPast
from clustertop.render import cells
from clustertop.render.table import Column


def hours_name(kind: str) -> str:
    return "CPU-hours" if kind == "cpu" else f"{noun(kind, plural=False)}-hours"


def hours_text(amount: float | None) -> str:
    if amount is None:
        return cells.UNKNOWN
    return "<0.1" if 0 < amount < 0.1 else f"{amount:,.1f}" if 0 < amount < 100 else f"{amount:,.0f}"


def held_text(kind: str, usage: ReportRow) -> str:
    """A lower bound of zero says nothing, so it is shown as unknown."""
    amount = hours(usage.allocated_seconds, kind)
    if amount is None:  # Some runs held an unknown amount, and the others still count.
        amount = hours({key: seconds for key, seconds in usage.allocated_seconds.items() if seconds}, kind)
    elif not usage.is_lower_bound:
        return hours_text(amount)
    if not amount or amount < 0.1:
        return ">0" if amount else cells.UNKNOWN
    return "≥" + hours_text(math.floor(amount * 10) / 10 if amount < 100 else math.floor(amount))


def change_text(kind: str, usage: ReportRow) -> str:
    if (ratio := change(usage.allocated_seconds, usage.previous_seconds, kind)) is not None:
        return f"{ratio:+,.0%}" if round(ratio, 2) else "0%"
    now, before = hours(usage.allocated_seconds, kind), hours(usage.previous_seconds, kind)
    return cells.UNKNOWN if now is None or before is None else "new" if now else cells.NONE


def jobs_text(usage: ReportRow) -> str:
    return f"{'≥' if usage.is_lower_bound else ''}{usage.jobs:,}"


def failed_text(usage: ReportRow) -> str:
    if usage.failed_jobs is None:
        return cells.UNKNOWN
    may_be_more = usage.failed_jobs and (usage.unknown_endings or usage.is_lower_bound)
    return f"{'≥' if may_be_more else ''}{usage.failed_jobs:,}"


def wait_text(seconds: float | None) -> str:
    return cells.NONE if seconds is None else cells.duration(seconds)


def grouping_name(by: str) -> str:
    return by.removeprefix(LABEL_PREFIX)


def name_text(by: str, row: ReportRow) -> str:
    return row.name or ("(no accelerator)" if by == "model" else f"(no {grouping_name(by)})")


def name_column(by: str) -> Column[ReportRow]:
    return Column("name", grouping_name(by).upper(), partial(name_text, by), shrink_to=16)


def figure_columns(rows: Sequence[ReportRow]) -> list[Column[Any]]:
    """The hours of each class that the rows held, the change of the first, and how the jobs fared."""
    kinds = classes_in(row.allocated_seconds for row in rows)
    columns: list[Column[Any]] = []
    for kind in kinds:
        is_first, key = kind == kinds[0], kind.replace("-", "_")
        columns.append(
            Column(
                f"{key}_hours",
                hours_name(kind),
                partial(held_text, kind),
                right=True,
                drop_order=0 if is_first else 4 if kind == "cpu" else 5,
            )
        )
        if any(row.previous_seconds is not None for row in rows):
            cell = partial(change_text, kind)
            columns.append(Column(f"{key}_change", "Change", cell, right=True, wide_only=not is_first, drop_order=6))
    return [
        *columns,
        Column("memory_gib_hours", "GiB-hours", partial(held_text, "memory"), right=True, wide_only=True),
        Column("jobs", "Jobs", jobs_text, right=True),
        Column("failed_jobs", "Failed", failed_text, right=True, drop_order=3),
        Column(
            "median_wait_seconds",
            "Median wait",
            lambda row: wait_text(row.median_wait_seconds),
            right=True,
            drop_order=2,
        ),
        Column("p90_wait_seconds", "90% wait", lambda row: wait_text(row.p90_wait_seconds), right=True, drop_order=1),
    ]


def use_sentence(use: ResourceUse, past: ClusterPast) -> str | None:
    things = _things(use.resource)
    if use.share_of_present is not None:
        return f"Jobs held {share_text(use.share_of_present)} of the {things} that the cluster has now."
    if use.utilization is None:
        return None
    before = "" if use.previous_utilization is None else f" ({share_text(use.previous_utilization)} before)"
    when = f"{part}, " if (part := recorded_part(past)) else ""
    return (
        f"{when}{things} were {share_text(use.utilization)} allocated{before}; {hours_text(use.broken_hours)} "
        f"{hours_name(use.resource)} were lost to faults, and {hours_text(use.drained_hours)} to drained nodes."
    )


def use_columns() -> list[Column[ResourceUse]]:
    """For the classes whose `utilization` is known. Side by side, they are easier to compare than sentences."""
    return [
        Column("resource", "RESOURCE", lambda use: _things(use.resource)),
        Column("utilization", "ALLOCATED", lambda use: share_text(use.utilization), right=True),
        Column(
            "previous_utilization",
            "BEFORE",
            lambda use: share_text(use.previous_utilization),
            right=True,
            needed=lambda uses: any(use.previous_utilization is not None for use in uses),
        ),
        Column("broken_hours", "HOURS LOST TO FAULTS", lambda use: hours_text(use.broken_hours), right=True),
        Column("drained_hours", "TO DRAINED NODES", lambda use: hours_text(use.drained_hours), right=True),
    ]


def recorded_part(past: ClusterPast) -> str | None:
    """What the figures of use are limited to, as the start of a sentence."""
    watched = watched_share(past)
    return None if watched >= NEARLY_ALL else f"In the {share_text(watched)} of the period that was recorded"


def _things(kind: str) -> str:
    return "CPUs" if kind == "cpu" else noun(kind, plural=True)


def basis_sentences(past: ClusterPast, zone: ZoneInfo) -> list[str]:
    """Where the figures come from, and which of them cannot be had."""
    sentences = [f"From {sources_text(past)}."] if past.sources else []
    if not past.watched:
        sentences.append("Lost hours are unknown, because no reads were recorded in this period.")
    if past.before and is_comparable(past):
        sentences.append(f"The period before is {period_text(past.before.period, zone)}.")
    elif past.before and past.coverage >= NEARLY_ALL:
        sentences.append("No change is given, because the period before is not wholly known.")
    return sentences
