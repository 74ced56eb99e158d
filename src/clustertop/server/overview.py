"""The page's first screen: the summary, added up over models and over clusters."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from clustertop.analysis.counts import ClusterCounts, cluster_counts
from clustertop.analysis.status import ClusterStatus
from clustertop.analysis.summary import SummaryRow
from clustertop.analysis.sums import Figures, Pool, class_figures, class_pools, model_pools
from clustertop.answers.declarations import Context
from clustertop.answers.parameters import AT
from clustertop.answers.summary import SUMMARY
from clustertop.model import Notice, Report, Status, hops
from clustertop.model.units import now
from clustertop.server.api import Endpoint
from clustertop.server.published import STARTING, PublishedState
from clustertop.server.query import Query


class ClusterCard(Struct, kw_only=True):
    cluster: str
    status: Status
    starting: bool
    error: str | None
    via: list[str]
    tried_at: datetime
    next_try_at: datetime | None
    scheduler: str | None = None
    version: str | None = None
    observed_at: datetime | None = None
    warnings: Sequence[Notice] = ()
    unlisted: Sequence[str] = ()
    """Which of nodes, jobs and queues the cluster did not list."""
    counts: ClusterCounts | None = None
    classes: dict[str, Figures] = {}


class Overview(Struct, kw_only=True):
    interval: float
    at: datetime | None
    """The past moment that it is of, as the server understood it."""
    problem: str | None
    clusters: list[ClusterCard]
    classes: list[Pool]
    models: list[Pool]


def _overview(state: PublishedState, query: Query) -> Overview:
    reports = state.fleet.reports
    by_cluster = [SUMMARY.rows(Context([report])) for report in reports]
    rows = [row for own in by_cluster for row in own]
    return Overview(
        interval=state.interval,
        at=now() if query.value(AT) else None,
        problem=state.fleet.problem,
        clusters=[
            _card(report, own, state.fleet.next_tries.get(report.cluster))
            for report, own in zip(reports, by_cluster, strict=True)
        ],
        classes=class_pools(reports, rows),
        models=model_pools(reports, rows),
    )


def _card(report: Report, rows: Sequence[SummaryRow], next_try_at: datetime | None) -> ClusterCard:
    card = ClusterCard(
        cluster=report.cluster,
        status=report.status,
        starting=report.status == "down" and report.error_code == STARTING,
        error=report.error,
        tried_at=report.attempted_at,
        next_try_at=next_try_at,
        via=[hops.host_of(hop) for hop in report.via],
    )
    if snapshot := report.snapshot:
        card.scheduler, card.version, card.observed_at = snapshot.scheduler, snapshot.version, snapshot.observed_at
        card.warnings, card.unlisted = snapshot.warnings, ClusterStatus.of(report).unlisted
        card.counts, card.classes = cluster_counts(snapshot), class_figures(rows)
    return card


OVERVIEW = Endpoint("/page/overview", "The page's first screen.", (), Overview, _overview)
