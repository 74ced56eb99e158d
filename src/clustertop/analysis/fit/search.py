"""`fit` over a fleet."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter, itemgetter

from clustertop.analysis.fit.alternatives import AlternativeSearch
from clustertop.analysis.fit.answer import Alternative, FitAnswer
from clustertop.analysis.fit.copies import swept
from clustertop.analysis.fit.models import one_for_each_model
from clustertop.analysis.fit.outcome import NO_PLAN, Outcome, best_of, for_all_logins, strongest
from clustertop.analysis.judge.phrases import keys_in_bytes
from clustertop.analysis.plan import PlannedStart
from clustertop.analysis.plan.quick import quick_plan
from clustertop.model import Notice, Report, Snapshot
from clustertop.model.request import Request
from clustertop.policy import Policy
from clustertop.text import some_of


def search(reports: Iterable[Report], request: Request, policy_for: Callable[[Snapshot], Policy]) -> FitAnswer:
    requests = one_for_each_model(request)
    singles = [[for_all_logins(report, one, policy_for) for one in requests] for report in reports]
    is_sweep = (request.copies or 1) > 1
    if is_sweep:
        verdict, outcomes = swept(request, singles)
        deciding = [outcome for outcome in outcomes if outcome.places]
        places = [found for outcome in deciding for found in outcome.places]
        places.sort(key=lambda found: -found.place.copies)
    else:
        outcomes = list(map(best_of, singles))
        verdict = strongest(outcomes)
        deciding = [outcome for outcome in outcomes if outcome.verdict == verdict]
        places = sorted((found for outcome in deciding for found in outcome.places), key=attrgetter("rank"))
        places = places[: request.copies]
    misses = sorted((miss for outcome in outcomes for miss in outcome.misses), key=itemgetter(0))
    ever = {outcome.could_ever_fit for outcome in outcomes} or {None}
    # Where there is room, what went unchecked on a cluster without any does not matter.
    relevant = [outcome for outcome in outcomes if not places or outcome.places or outcome.verdict != "no"]
    unchecked = [note for outcome in relevant for note in (*outcome.doubts, *outcome.unchecked)]
    notes = tuple(dict.fromkeys([*request.unchecked, *unchecked, *_unread_limits(deciding)]))
    for outcome in outcomes if verdict != "yes" else ():
        outcome.planned = _planned(outcome)
    releases = [outcome.released_by for outcome in outcomes if outcome.released_by]
    return FitAnswer(
        verdict=verdict,
        request=request,
        places=tuple(found.place for found in places),
        misses=tuple(miss for _, miss in misses),
        could_ever_fit=True if True in ever else None if None in ever else False,
        released_by=None if places else min(releases, default=None),
        unchecked=tuple(dict.fromkeys(note.code for note in notes)),
        notes=notes,
        clusters=tuple(outcome.summary() for outcome in outcomes),
        doubts=tuple(dict.fromkeys(doubt for outcome in deciding for doubt in outcome.doubts)),
        in_bytes=in_bytes(request, [outcome.report for outcome in outcomes]),
        alternatives=() if verdict == "yes" or is_sweep else tuple(alternatives_after(outcomes)),
    )


def _planned(outcome: Outcome) -> PlannedStart:
    """Of a choice of models, the one that starts soonest. A sweep has no refusals, and so no plan."""
    refusals = [refusal for refusal in outcome.refusals if refusal.could_ever_fit is not False]
    if outcome.verdict != "no" or not refusals or outcome.could_ever_fit is False:
        return NO_PLAN
    plan = quick_plan(refusals[0].state.snapshot, refusals[0].policy)
    starts = [next(iter(plan.of_judged(refusal)), NO_PLAN) for refusal in refusals] if plan else [NO_PLAN]
    timed = [start for start in starts if start.outcome == "planned" and start.start_at]
    return min(timed, key=attrgetter("start_at"), default=starts[0])


def alternatives_after(outcomes: Iterable[Outcome]) -> Iterator[Alternative]:
    for outcome in outcomes:
        search = AlternativeSearch(outcome.report.cluster, outcome.report.login)
        refusals = outcome.refusals if outcome.verdict == "no" else ()
        found = (alternative for refusal in refusals for alternative in search.after(refusal))
        yield from {(alternative.message, alternative.lines): alternative for alternative in found}.values()


def _unread_limits(outcomes: Iterable[Outcome]) -> list[Notice]:
    """Only a yes needs this note, since a doubt about limits has its own words."""
    unread = [
        outcome.report.cluster
        for outcome in outcomes
        if outcome.places and not outcome.doubts and outcome.summary().limits_read == "nobody"
    ]
    return [Notice("quota", f"any limits on {some_of(unread)}, as none were read")] if unread else []


def in_bytes(request: Request, reports: Iterable[Report]) -> tuple[str, ...]:
    asked = {key for part in request.all_parts() for key in part.least_on_node() if key.startswith("other/")}
    if not asked and request.job_file is None:  # Only a policy can tell which of a job file's terms are amounts.
        return ()
    nodes = (node for report in reports if report.snapshot for node in report.snapshot.nodes or ())
    return tuple(sorted(keys_in_bytes(nodes)))
