"""What stands under a researcher's own jobs: where they could start, and their limits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from clustertop.analysis.fit.answer import FitAnswer
from clustertop.answers.fit import headline, nearest_misses
from clustertop.answers.limits import LIMITS
from clustertop.answers.parameters import QUEUE, Typed
from clustertop.answers.questions import FIT
from clustertop.model.keys import WHOLE_DEVICES, class_of
from clustertop.render.cells import Cell, Toned
from clustertop.render.table import CLUSTER, Column
from clustertop.render.text import Look, table_lines
from clustertop.text import some_of
from clustertop.tui.pages.listing import notes_of
from clustertop.tui.timeline import ShownFleet

_VERDICTS = {"yes": Toned("yes", "good"), "no": Toned("no", "bad"), "unknown": Toned("?", "warn")}


class _Start(NamedTuple):
    """`fit`'s answer for the smallest job on one model. A cluster that could not be read has none."""

    cluster: str
    resource: str
    answer: FitAnswer | None

    @property
    def verdict(self) -> str:
        return "unknown" if self.answer is None else self.answer.verdict


def lines(queue: str | None, fleet: ShownFleet, look: Look) -> list[str]:
    typed = {QUEUE.name: [queue]} if queue else {}
    starts = sorted(_starts(fleet, typed), key=lambda start: start.verdict != "yes")
    context = LIMITS.context(fleet.reports(), typed)
    limits = LIMITS.rows(context)
    notes = notes_of(LIMITS, context, limits)
    sentences = notes.beside_rows if limits else [*notes.why_empty, *notes.remarks]
    return [
        *look.wrap("Could your job with one card start now? (f asks for more, W says when)", "strong"),
        *(_start_lines(starts, look) if starts else []),
        "",
        *look.wrap("Your limits, tightest first", "strong"),
        *(table_lines(LIMITS.columns, limits, look) if limits else []),
        *(line for sentence in sentences for line in look.wrap(sentence, "dim")),
    ]


def _starts(fleet: ShownFleet, typed: Typed) -> Iterator[_Start]:
    for report in fleet.reports():
        if report.snapshot is None:
            yield _Start(report.cluster, "?", None)
            continue
        models = [key for key in report.snapshot.totals if class_of(key) in WHOLE_DEVICES]
        for key in models or ["cpu"]:
            need = {"resource": [f"{key}=1"]} if models else {"cpu": ["1"]}
            yield _Start(report.cluster, key, FIT.answer(FIT.context([report], {**typed, **need})))


def _start_lines(starts: list[_Start], look: Look) -> list[str]:
    columns: list[Column[Any]] = [
        CLUSTER,
        Column("resource", "MODEL", lambda start: start.resource, shrink_to=14),
        Column("verdict", "NOW", lambda start: _VERDICTS[start.verdict]),
        Column("where", "WHERE, OR WHY NOT", lambda start: _where(start.answer), shrink_to=40),
    ]
    return table_lines(columns, starts, look)


def _where(answer: FitAnswer | None) -> Cell:
    if answer is None:
        return "it could not be read"
    if answer.verdict == "yes":
        best = answer.places[0]
        where = some_of(best.nodes) + (f" in {best.queue}" if best.queue else "")
        is_unlimited = any(cluster.limits_read == "nobody" for cluster in answer.clusters)
        return where + (", by preempting" if best.preempts else "") + ("; no limits were read" if is_unlimited else "")
    if answer.doubts:
        return "not checked: " + "; ".join(doubt.message for doubt in answer.doubts)
    if answer.verdict == "no" and (misses := nearest_misses(answer)):
        return "; ".join(reason.message for reason in misses[0].reasons)
    return headline(answer).text
