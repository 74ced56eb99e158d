"""`fit` over a fleet."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from heapq import nsmallest
from operator import attrgetter, itemgetter

from msgspec import structs

from clustertop.analysis import hidden
from clustertop.analysis.fit.alternatives import AlternativeSearch
from clustertop.analysis.fit.answer import Alternative, ClusterFit, FitAnswer, Miss
from clustertop.analysis.fit.places import FoundPlace, find_places, waiting_by_queue
from clustertop.analysis.judge.judgement import Judgement, NodeFinding, Verdict
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.phrases import keys_in_bytes
from clustertop.analysis.judge.release import released_by
from clustertop.analysis.judge.state import State
from clustertop.analysis.judge.views import NOW
from clustertop.analysis.judge.wording import NodeCount, candidate_reason, count_nodes, reasons, shortfall
from clustertop.analysis.plan import PlannedStart
from clustertop.analysis.plan.quick import quick_plan
from clustertop.model import Node, Notice, Report, Snapshot, Toleration, Viewer
from clustertop.model.request import MAX_AMOUNT, Request
from clustertop.policy import Cause, Obstacle, Policy
from clustertop.text import some_of, suggestion

MISSES_PER_CLUSTER = 50

_JOBS_AHEAD = Notice("priority", "whether the jobs that already wait would go first")
_UNSEEN_JOBS_AHEAD = Notice("priority", "whether jobs that wait would go first, as not all of them can be seen")
_NO_LINES = Notice("names_hidden", "the lines to paste are left out where they would need a name that is hidden")
_NO_PLAN = PlannedStart(outcome="unknown")
Distance = tuple[float, ...]


@dataclass
class _Outcome:
    report: Report
    verdict: Verdict = "unknown"
    places: list[FoundPlace] = field(default_factory=list)
    misses: list[tuple[Distance, Miss]] = field(default_factory=list)
    unchecked: list[Notice] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)
    could_ever_fit: bool | None = None
    released_by: datetime | None = None
    obstacles: tuple[NodeCount, ...] = ()
    waiting_jobs: int | None = None
    judgement: Judgement | None = None
    planned: PlannedStart = _NO_PLAN

    def miss_as_a_whole(self, *why: Notice, might_fit: bool = False, near: bool = True) -> None:
        miss = Miss(cluster=self.report.cluster, node=None, reasons=why, might_fit=might_fit)
        self.misses.append(((not might_fit, -1 if near else float("inf")), miss))

    def summary(self) -> ClusterFit:
        return ClusterFit.of(
            self.report,
            verdict=self.verdict,
            could_ever_fit=self.could_ever_fit,
            released_by=self.released_by,
            obstacles=self.obstacles,
            limits_read=self.report.snapshot.limits_read if self.report.snapshot else "nobody",
            waiting_jobs=self.waiting_jobs,
            planned_start_at=self.planned.start_at if self.planned.outcome == "planned" else None,
            place_in_line=self.planned.place_in_line,
            must_end_first=self.planned.after if self.planned.outcome == "in_line" else (),
        )


def search(reports: Iterable[Report], request: Request, policy_for: Callable[[Snapshot], Policy]) -> FitAnswer:
    outcomes = [_for_all_logins(report, request, policy_for) for report in reports]
    verdicts = {outcome.verdict for outcome in outcomes} or {"unknown"}
    verdict: Verdict = "yes" if "yes" in verdicts else "unknown" if "unknown" in verdicts else "no"
    deciding = [outcome for outcome in outcomes if outcome.verdict == verdict]
    places = sorted((found for outcome in deciding for found in outcome.places), key=attrgetter("rank"))
    misses = sorted((miss for outcome in outcomes for miss in outcome.misses), key=itemgetter(0))
    ever = {outcome.could_ever_fit for outcome in outcomes} or {None}
    # Where there is room, what went unchecked on a cluster without any does not matter.
    relevant = [outcome for outcome in outcomes if not places or outcome.verdict != "no"]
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
        in_bytes=_in_bytes(request, [outcome.report for outcome in outcomes]),
        alternatives=() if verdict == "yes" else tuple(_alternatives(outcomes)),
    )


def _planned(outcome: _Outcome) -> PlannedStart:
    judgement = outcome.judgement
    if outcome.verdict != "no" or judgement is None or outcome.could_ever_fit is False:
        return _NO_PLAN
    plan = quick_plan(judgement.state.snapshot, judgement.policy)
    return next(iter(plan.of_judged(judgement) if plan else ()), _NO_PLAN)


def _alternatives(outcomes: Iterable[_Outcome]) -> Iterator[Alternative]:
    for outcome in outcomes:
        if outcome.verdict == "no" and outcome.judgement:
            yield from AlternativeSearch(outcome.report.cluster, outcome.report.login).after(outcome.judgement)


def _unread_limits(outcomes: Iterable[_Outcome]) -> list[Notice]:
    """Only a yes needs this note, since a doubt about limits has its own words."""
    unread = [
        outcome.report.cluster
        for outcome in outcomes
        if outcome.verdict == "yes" and outcome.report.snapshot and outcome.report.snapshot.limits_read == "nobody"
    ]
    return [Notice("quota", f"any limits on {some_of(unread)}, as none were read")] if unread else []


def _in_bytes(request: Request, reports: Iterable[Report]) -> tuple[str, ...]:
    asked = {key for part in request.all_parts() for key in part.least_on_node() if key.startswith("other/")}
    if not asked and request.job_file is None:  # Only a policy can tell which of a job file's terms are amounts.
        return ()
    nodes = (node for report in reports if report.snapshot for node in report.snapshot.nodes or ())
    return tuple(sorted(keys_in_bytes(nodes)))


def _for_all_logins(report: Report, request: Request, policy_for: Callable[[Snapshot], Policy]) -> _Outcome:
    """Answers for the first login to the cluster, but never says no to what another of the user's logins may start.

    That is no yes either, since of the other logins only the user and the queue are known.
    """
    outcome, snapshot = _in_cluster(report, request, policy_for), report.snapshot
    if outcome.verdict == "yes" or snapshot is None or snapshot.viewer is None:
        return outcome
    viewer = snapshot.viewer
    logins = [(f"in {queue}", Viewer(user=viewer.user, queue=queue)) for queue in viewer.other_queues]
    logins += [(f"as {user}", Viewer(user=user, queue=viewer.queue)) for user in viewer.other_users]
    for words, login in logins:
        as_login = structs.replace(report, snapshot=structs.replace(snapshot, viewer=login))
        other = _in_cluster(as_login, request, policy_for)
        if other.could_ever_fit is not False:
            outcome.could_ever_fit = outcome.could_ever_fit or other.could_ever_fit
        if other.verdict != "no" and other.verdict != outcome.verdict:
            outcome.verdict = "unknown"
            advice = f"it may start {words}, by another of your logins; choose that with --cluster"
            outcome.miss_as_a_whole(Notice("other_logins", advice), might_fit=True)
    return outcome


def _in_cluster(report: Report, request: Request, policy_for: Callable[[Snapshot], Policy]) -> _Outcome:
    outcome, snapshot = _Outcome(report), report.snapshot
    if snapshot is None or report.status == "stale":  # what was free before an outage is no promise
        outcome.miss_as_a_whole(Notice(report.status, f"the cluster is {report.status}"), might_fit=True)
        outcome.unchecked.append(Notice("clusters", f"{report.cluster}, which is {report.status}"))
        return outcome
    policy = policy_for(snapshot)
    request = hidden.without_unmatchable_choices(snapshot, policy.normalise(request))
    if unmatched := _unmatched_names(snapshot, request, policy):
        _cannot_match(outcome, some_of(unmatched))
        return outcome
    judgement = Judgement(request, State(snapshot), policy)
    if not judgement.trials:
        advice = suggestion(request.queues[0], (queue.name for queue in snapshot.queues or ()))
        words = f"has no {policy.queue_word} {' or '.join(request.queues)}; {advice}"
        outcome.miss_as_a_whole(Notice("no_queue", words), near=False)
        outcome.verdict, outcome.could_ever_fit = "no", False
    elif snapshot.nodes is None:
        _by_totals(outcome, snapshot, request)
    else:
        _by_nodes(outcome, judgement)
        if outcome.verdict == "no" and hidden.may_tolerate_more(snapshot, _tolerations(request)):
            _cannot_match(outcome, "what the job tolerates")
    return outcome


def _unmatched_names(snapshot: Snapshot, request: Request, policy: Policy) -> list[str]:
    parts = request.all_parts()
    constraints = [constraint for part in parts for choice in part.constraints for constraint in choice]
    names = (
        *hidden.unmatched_queues(snapshot, request.queues, policy.default_queue),
        *hidden.unmatched_labels(snapshot, constraints, snapshot.nodes or ()),
        *hidden.unmatched_tolerations(snapshot, _tolerations(request)),
    )
    return list(dict.fromkeys(names))


def _tolerations(request: Request) -> list[Toleration]:
    return [toleration for part in request.all_parts() for toleration in part.tolerations]


def _cannot_match(outcome: _Outcome, what: str) -> None:
    outcome.verdict, outcome.could_ever_fit = "unknown", outcome.could_ever_fit or None
    words = f"{what} cannot be matched, because its names or their values are hidden; ask the scheduler itself"
    outcome.miss_as_a_whole(Notice("names_hidden", words), might_fit=True)
    outcome.unchecked.append(Notice("clusters", f"{outcome.report.cluster}, whose names are hidden"))


def _by_totals(outcome: _Outcome, snapshot: Snapshot, request: Request) -> None:
    """The whole request against the cluster as if it were one node: that can say no, but never yes."""
    whole = Node(name="", state="ready", resources=snapshot.totals)
    amounts: Counter[str] = Counter()
    for part in request.all_parts():
        amounts.update(part.least_in_all())
    in_all = Request(
        resources={key: min(amount, MAX_AMOUNT) for key, amount in amounts.items()}, gpu_memory=request.gpu_memory
    )
    one_node = Snapshot(scheduler=snapshot.scheduler, observed_at=snapshot.observed_at, nodes=(whole,))
    judgement = Judgement(in_all, State(one_node), Policy())
    if judgement.verdict == "no" and not snapshot.partial:
        (finding,) = judgement.nodes
        outcome.verdict, outcome.could_ever_fit = "no", None if finding.could_ever_fit or snapshot.adds_nodes else False
        outcome.miss_as_a_whole(*reasons(finding, judgement), near=finding.could_ever_fit)
    else:
        words = "its nodes could not be read" if snapshot.partial else "gives only totals, which do not rule it out"
        outcome.miss_as_a_whole(Notice("no_nodes", words), might_fit=True)
        outcome.unchecked.append(Notice("clusters", f"{outcome.report.cluster}, which lists no nodes"))


def _by_nodes(outcome: _Outcome, judgement: Judgement) -> None:
    cluster = outcome.report.cluster
    outcome.verdict, outcome.could_ever_fit = judgement.verdict, judgement.could_ever_fit
    outcome.places = list(find_places(outcome.report, judgement))
    outcome.obstacles, outcome.judgement = count_nodes(judgement), judgement
    has_no_limits = judgement.state.snapshot.limits_read == "nobody"
    for trial in dict.fromkeys(found.trial for found in outcome.places):
        outcome.doubts += [candidate_reason(obstacle, judgement) for obstacle in trial.obstacles]
        outcome.unchecked += [candidate_reason(obstacle, judgement) for obstacle in trial.unknown_limits]
        # One note stands for all the quotas of a cluster whose limits were not read.
        outcome.unchecked += [
            note for note in trial.candidate.unchecked if not (has_no_limits and note.code == "quota")
        ]
    for found in outcome.places:
        if found.place.waiting_jobs != 0 and not found.trial.candidate.judges_jobs_ahead:
            outcome.unchecked.append(_JOBS_AHEAD if found.place.waiting_jobs else _UNSEEN_JOBS_AHEAD)
    outcome.unchecked += _unchecked_on([fit for found in outcome.places for fit in found.fits])
    if any(found.has_hidden_lines for found in outcome.places):
        outcome.unchecked.append(_NO_LINES)
    if not outcome.places:
        outcome.released_by = released_by(judgement)
        outcome.waiting_jobs = _waiting_where_accepted(judgement)
        _explain_no_place(outcome, judgement)
    distances = ((_distance(finding), finding) for finding in judgement.nodes if finding.obstacles)
    for distance, finding in nsmallest(MISSES_PER_CLUSTER, distances, key=itemgetter(0)):
        name, why = finding.fit.node.name, reasons(finding, judgement)
        outcome.misses.append((distance, Miss(cluster=cluster, node=name, reasons=why, might_fit=finding.might_fit)))


def _waiting_where_accepted(judgement: Judgement) -> int | None:
    """Counts the longest line among the queues in which the job would wait instead of being refused."""
    if (waiting := waiting_by_queue(judgement.state.snapshot)) is None:
        return None
    queues = {
        trial.candidate.queue_name if judgement.policy.chooses_queue else None
        for trial in judgement.trials
        if all(map(_is_waited_out, trial.refusals))
    }
    return max((waiting[queue] for queue in queues), default=0)


def _is_waited_out(obstacle: Obstacle) -> bool:
    if obstacle.limit:
        return obstacle.limit.beyond == "waits" and not obstacle.lasting
    return obstacle.cause in (Cause.JOBS_AHEAD, Cause.RESERVATION) and not obstacle.lasting


def _explain_no_place(outcome: _Outcome, judgement: Judgement) -> None:
    """Adds the reasons that no single node shows."""
    snapshot = judgement.state.snapshot
    doubts = [
        Notice("not_judged", f"{unread} was not judged") for unread in judgement.request.not_judged if unread.may_help
    ]
    if not snapshot.has_all_nodes:
        doubts.append(Notice("no_nodes", "some of its nodes could not be read"))
    elif not judgement.nodes:
        outcome.miss_as_a_whole(Notice("no_nodes", "has no nodes"), near=False)
    if judgement.may_use_unread_devices:
        doubts.append(Notice("unread_devices", "it has devices that could not be read"))
    if judgement.gave_up:
        doubts.append(Notice("layout", "there are too many ways to lay the job out to try them all"))
    if any(trial.relaxed is not trial and trial.relaxed.find(NOW).layout for trial in judgement.open_trials):
        words = "enough is free in all, so it may start if it is spread over the nodes in another way"
        doubts.append(Notice("layout", words))
    for doubt in doubts:
        outcome.miss_as_a_whole(doubt, might_fit=True)
    if snapshot.adds_nodes and judgement.open_trials:
        outcome.unchecked.append(Notice("adds_nodes", f"the nodes that {outcome.report.cluster} may add on demand"))
    if judgement.open_trials and not judgement.gave_up and (missing := shortfall(judgement)):
        outcome.miss_as_a_whole(Notice("nodes", missing))


def _unchecked_on(fits: Sequence[NodeFit]) -> Iterator[Notice]:
    uncounted = {
        key: None
        for fit in fits
        for need in fit.needs
        for key in need.sure
        if not need.implied and not fit.node.resources[key].scheduled
    }
    for key in uncounted:
        yield Notice(key, f"{key} in use, of which the scheduler keeps no account (only each node's total counted)")


def _distance(finding: NodeFinding) -> Distance:
    """Nodes that might fit, then those that waiting would free, then by how much is missing."""
    sure = lasting = 0
    missing = 0.0
    for obstacle in finding.obstacles:
        if not obstacle.doubt:
            sure += 1
            lasting += obstacle.lasting + (obstacle.cause in (Cause.ABSENT, Cause.OTHER_QUEUE))
            if obstacle.resource and obstacle.wanted:
                missing += 1 - (obstacle.have or 0) / obstacle.wanted
            elif not (obstacle.limit or obstacle.cause in (Cause.RESERVATION, Cause.JOBS_AHEAD)):
                missing += 1 if finding.fit.node.usable else 2
    return bool(sure), lasting, missing
