"""One researcher's place on the page: their jobs, their limits, and where they could start now.

A server does not know who its reader is, so they say so: by a user name, and by a namespace for the clusters where that
is what tells people apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import Struct

from clustertop.answers.caveats import read_warnings
from clustertop.answers.declarations import Context, Verdict
from clustertop.answers.fit import headline, nearest_misses
from clustertop.answers.parameters import AS, AS_GROUP, CLUSTER, QUEUE, USER
from clustertop.answers.questions import FIT, fit, request_in
from clustertop.answers.summary import SUMMARY
from clustertop.model import Report, Snapshot
from clustertop.model.keys import WHOLE_DEVICES, class_of, model_of
from clustertop.server.api import Endpoint
from clustertop.server.page_tables import PageTable, first_rows, table_warnings
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.server.shown import build_table

_MOST_ROWS = 200
Texts = Mapping[str, str | None]


class Start(Struct, kw_only=True):
    """Whether the smallest job on one model starts now."""

    cluster: str
    resource: str
    verdict: Verdict
    reason: str
    queue: str | None
    """The namespace that it was judged in."""


class Mine(Struct):
    jobs: PageTable | None
    limits: PageTable | None
    starts: list[Start]
    warnings: list[str]


def _mine(state: PublishedState, query: Query) -> Mine:
    user, groups, namespace = query.value(AS), ",".join(query.value(AS_GROUP)), query.value(QUEUE)
    known: list[tuple[Report, Texts]] = []
    warnings = []
    for report in state.fleet.chosen_reports(query):
        if report.snapshot is None:
            continue
        goes_by_user = _jobs_have_users(report.snapshot)
        if user if goes_by_user else namespace:
            viewer = {AS.name: user, AS_GROUP.name: groups} if goes_by_user else {QUEUE.name: namespace}
            known.append((report, {CLUSTER.name: report.cluster, **viewer}))
        else:
            lacking = "user name" if goes_by_user else "namespace"
            warnings.append(f"{report.cluster} is left out; give your {lacking} to see it")
    owned = [
        {CLUSTER.name: report.cluster, USER.name: viewer.get(AS.name), QUEUE.name: viewer.get(QUEUE.name)}
        for report, viewer in known
    ]
    return Mine(
        jobs=_joined(state, "jobs", owned),
        limits=_joined(state, "limits", [viewer for _, viewer in known]),
        starts=[start for report, viewer in known if not report.error for start in _starts(report, viewer)],
        warnings=warnings,
    )


def _jobs_have_users(snapshot: Snapshot) -> bool:
    """Where there is no job to tell by, queues that all share every node are taken for namespaces."""
    if snapshot.jobs:
        return any(job.user for job in snapshot.jobs)
    return not snapshot.queues or not all(queue.all_nodes for queue in snapshot.queues)


def _query(texts: Texts) -> Query:
    return Query(tuple((name, text) for name, text in texts.items() if text))


def _joined(state: PublishedState, name: str, asked: Sequence[Texts]) -> PageTable | None:
    """One table of the rows of several clusters, each of which is asked in its own way."""
    parts = [build_table(state.fleet, name, _query(texts)) for texts in asked]
    if not parts:
        return None
    context = replace(parts[0].context, reports=[report for part in parts for report in part.context.reports])
    table = first_rows(
        replace(parts[0], context=context, rows=[row for part in parts for row in part.rows]), _MOST_ROWS
    )
    # The page gives the clusters' own warnings once, above both tables.
    general = {warning for part in parts for warning in read_warnings(part.context.reports, (), needs_viewer=False)}
    table.warnings = [warning for part in parts for warning in table_warnings(part) if warning not in general]
    if not table.rows:
        is_sure = not any(part.table.incomplete(part.context) or part.context.reports[0].error for part in parts)
        table.empty = f"You have no {name}." if is_sure else f"You have no {name}, in what could be read."
    return table


def _starts(report: Report, viewer: Texts) -> Iterator[Start]:
    rows = SUMMARY.rows(Context([report]))
    models = [row.resource for row in rows if class_of(row.resource) in WHOLE_DEVICES and not row.demand_only]
    for key in models or ["cpu"]:
        need = {class_of(key): f"{model_of(key)}:1" if model_of(key) else "1"}
        context = FIT.context([report], _query({**viewer, **need}).typed)
        answer = fit(context.reports, request_in(context))  # Without the forecast, which is costly and not shown here.
        reason = headline(answer).text
        if answer.verdict == "no" and (misses := nearest_misses(answer)):
            reason += f" Nearest: {'; '.join(obstacle.message for obstacle in misses[0].reasons)}."
        yield Start(
            cluster=report.cluster,
            resource=key,
            verdict=answer.verdict,
            reason=reason,
            queue=viewer.get(QUEUE.name),
        )


MINE = Endpoint("/page/mine", "One user's jobs, limits and chances.", (CLUSTER, AS, AS_GROUP, QUEUE), Mine, _mine)
