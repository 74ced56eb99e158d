"""Where the person could start now: `fit`'s answer for the smallest job on each model."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from msgspec import Struct

from clustertop.analysis.fit.answer import FitAnswer
from clustertop.analysis.when.wording import about
from clustertop.answers.declarations import Context, Table, Verdict
from clustertop.answers.fit import nearest_misses
from clustertop.answers.me.viewer import PARAMETERS, OwnCluster, left_out_warnings, not_current, own_clusters
from clustertop.answers.parameters import QUEUE
from clustertop.answers.questions import FIT, fit, request_in
from clustertop.model.keys import WHOLE_DEVICES, class_of, key_order, model_of
from clustertop.render.cells import UNKNOWN, Toned
from clustertop.render.table import CLUSTER, Column
from clustertop.text import counted, some_of

_VERDICTS = {"yes": Toned("yes", "good"), "no": Toned("no", "bad"), "unknown": Toned(UNKNOWN, "warn")}


class Start(Struct, frozen=True, kw_only=True):
    """`fit`'s answer for a job with one card of a model, or with one CPU."""

    cluster: str
    resource: str
    """The model's key, or `cpu`. A key without a model stands for any card of its class."""
    namespace: str | None
    """The namespace or role that was given, on a cluster that has those."""
    verdict: Verdict
    """Whether it starts now."""
    message: str
    """Where it starts, or else why not."""
    planned_start_at: datetime | None
    """After a no, when it would start by [the plan](plan.md)."""


def _rows(context: Context) -> list[Start]:
    rows = [row for cluster in own_clusters(context) for row in _rows_of(cluster)]
    return sorted(rows, key=lambda row: (row.resource == "cpu", row.verdict != "yes"))


def _rows_of(cluster: OwnCluster) -> Iterator[Start]:
    namespace = cluster.context.filters.queue
    models = sorted((key for key in cluster.snapshot.totals if class_of(key) in WHOLE_DEVICES), key=key_order)
    for key in *models, "cpu":
        need = {"cpu": ["1"]} if key == "cpu" else {"resource": [f"{key}=1"]}
        asked = FIT.context(cluster.context.reports, need | {QUEUE.name: [namespace] if namespace else []})
        answer = fit(asked.reports, request_in(asked))
        yield Start(
            cluster=cluster.name,
            resource=key,
            namespace=namespace,
            verdict=answer.verdict,
            message=_message(answer, cluster.snapshot.observed_at),
            planned_start_at=answer.clusters[0].planned_start_at,
        )


def _message(answer: FitAnswer, now: datetime) -> str:
    (cluster,) = answer.clusters
    if answer.verdict == "yes":
        best = answer.places[0]
        where = f"on {some_of(best.nodes)}" + (f" in {best.queue}" if best.queue else "")
        cost = f", by preempting {counted(len(best.preempts), 'job')}" if best.preempts else ""
        return where + cost + ("; no limits were read" if cluster.limits_read == "nobody" else "")
    if cluster.error:
        return "the cluster does not answer now"
    if answer.places:
        return f"room, but not checked: {'; '.join(doubt.message for doubt in answer.doubts)}"
    if answer.verdict == "unknown":
        return "no room was found, but not everything is known"
    misses = nearest_misses(answer)
    cause = "; ".join(reason.message for reason in misses[0].reasons) if misses else "there is no room"
    if answer.could_ever_fit is False:
        return f"never: {cause}"
    if cluster.planned_start_at:
        wait = about((cluster.planned_start_at - now).total_seconds())
        return f"{cause}; it could start in {wait}, going by time limits"
    return cause


def _needs(row: Start) -> str:
    return f"1 {row.resource}" if row.resource == "cpu" or model_of(row.resource) else f"1 {row.resource}, any model"


MY_STARTS: Table[Start] = Table(
    name="starts",
    title="Could a small job of yours start now?",
    help="Whether a job with one card of each model, or with one CPU, starts now.",
    parameters=PARAMETERS,
    row_type=Start,
    rows_of=_rows,
    columns=[
        replace(CLUSTER, needed=None),
        Column("resource", "WITH", _needs, shrink_to=16),
        Column("verdict", "NOW", lambda row: _VERDICTS[row.verdict]),
        Column("message", "WHERE, OR WHY NOT", lambda row: row.message, shrink_to=36),
    ],
    identity=("resource",),
    searched=("resource",),
    complete=attrgetter("has_all_nodes"),
    unsure=not_current,
    warnings=left_out_warnings,
)
