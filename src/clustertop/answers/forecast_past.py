"""What a forecast needs of the past. `fit` and `why` ask for it only after a no, and never ask an accounting."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from clustertop.analysis.plan.quick import MAX_JOBS
from clustertop.answers.declarations import Context
from clustertop.model import Report
from clustertop.model.past import ClusterPast, WantedPast
from clustertop.model.period import Period

LATEST_RUNS = 4_000
"""Of each queue. The forecast learns from about 3,000 jobs, and needs some more before those."""
ACCOUNTING_SECONDS = 14 * 86_400
ALL_TIME_SINCE = datetime(1971, 1, 1, tzinfo=UTC)


def wanted_past(until: datetime) -> WantedPast:
    period = Period(ALL_TIME_SINCE, until)
    return WantedPast(
        period=period, runs=True, latest_runs=LATEST_RUNS, accounting_seconds=ACCOUNTING_SECONDS, is_optional=True
    )


def stored_runs(context: Context, is_wanted: Callable[[Report], bool]) -> Sequence[ClusterPast]:
    """The pasts that have runs. As with the plan, a large cluster is left to `when`."""
    reports = [
        report
        for report in context.reports
        if report.snapshot and report.status != "stale" and len(report.snapshot.jobs or ()) <= MAX_JOBS
        if is_wanted(report)
    ]
    wanted = replace(wanted_past(context.now), asks_accounting=False)
    return [past for past in context.stored_past(wanted, reports) if past.runs] if reports else ()
