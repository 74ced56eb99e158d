"""The routes under `/page`, which only the page reads. Unlike `/api`, they may change with any release."""

from collections import Counter

from msgspec import Struct, structs

from clustertop.analysis.fit.answer import FitAnswer, Place
from clustertop.analysis.problems import CAUSES, lost_by_cause
from clustertop.answers.declarations import Context
from clustertop.answers.fit import further_notes, headline, nearest_misses, outlook_text, tolerating_advice
from clustertop.answers.fit_outlook import forecast_outlook
from clustertop.answers.parameters import CLUSTER
from clustertop.answers.problems import PROBLEMS
from clustertop.answers.questions import FIT
from clustertop.model import Amounts
from clustertop.server.api import Endpoint, answer_question
from clustertop.server.node_map import NODE_MAP
from clustertop.server.overview import OVERVIEW
from clustertop.server.page_me import PAGE_ME
from clustertop.server.page_panels import panel_endpoints
from clustertop.server.page_past import past_endpoints
from clustertop.server.page_tables import page_table_endpoints
from clustertop.server.page_when import when_endpoints
from clustertop.server.published import PublishedState
from clustertop.server.query import Query

_PLACES_SHOWN = 8
"""The most places that the page lists for one cluster."""


class Loss(Struct):
    cause: str
    nodes: int
    lost: Amounts


class Losses(Struct):
    causes: list[Loss]
    unseen: list[str]
    """Clusters that may have problems which are not known now."""


class ShortFit(Struct):
    headline: str
    answer: FitAnswer
    """The answer, with only the best places of each cluster."""
    further_places: dict[str, int]
    notes: list[str]
    outlook: list[str]
    """What to say where there is no place, or too few."""


def _losses(state: PublishedState, query: Query) -> Losses:
    """As in the overview, a stale cluster is left out of the sums."""
    reports = state.fleet.chosen_reports(query)
    current = Context([report for report in reports if not report.error])
    rows, incomplete = PROBLEMS.rows(current), PROBLEMS.incomplete(current)
    lost = lost_by_cause((row.cause, row.lost) for row in rows)
    nodes = Counter(cause for cause, _, _ in {(row.cause, row.cluster, row.name) for row in rows})
    return Losses(
        [Loss(cause, nodes[cause], lost.get(cause, {})) for cause in CAUSES if nodes[cause]],
        [report.cluster for report in reports if report.error or report.cluster in incomplete],
    )


def _short_fit(state: PublishedState, query: Query) -> ShortFit:
    answer = answer_question(FIT, state, query)
    counts: Counter[str] = Counter()
    best: list[Place] = []
    shown = len(answer.places) if answer.request.copies else _PLACES_SHOWN  # A sweep needs all of its places.
    for place in answer.places:
        counts[place.cluster] += 1
        if counts[place.cluster] <= shown:
            best.append(place)
    further = {cluster: count - shown for cluster, count in counts.items() if count > shown}
    short = structs.replace(answer, places=tuple(best), misses=tuple(nearest_misses(answer)))
    outlook = list(filter(None, (outlook_text(answer), forecast_outlook(answer), tolerating_advice(short.misses))))
    return ShortFit(headline(answer).text, short, further, further_notes(answer), outlook)


def page_endpoints() -> list[Endpoint]:
    needs = CLUSTER, *FIT.parameters_in("page")
    return [
        *page_table_endpoints(),
        *past_endpoints(),
        *when_endpoints(),
        *panel_endpoints(),
        PAGE_ME,
        OVERVIEW,
        NODE_MAP,
        Endpoint("/page/losses", "Accelerators lost to each cause.", (CLUSTER,), Losses, _losses),
        Endpoint("/page/fit", "Where this can start now, in short.", needs, ShortFit, _short_fit),
    ]
