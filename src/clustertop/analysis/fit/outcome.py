"""What one cluster answers to a request."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from heapq import nsmallest
from itertools import islice
from operator import itemgetter

from msgspec import structs

from clustertop.analysis import hidden
from clustertop.analysis.fit.answer import ClusterFit, Lacks, Miss
from clustertop.analysis.fit.places import FoundPlace, find_places, waiting_by_queue
from clustertop.analysis.judge.judgement import Judgement, NodeFinding, Verdict
from clustertop.analysis.judge.node_fit import NodeFit
from clustertop.analysis.judge.release import released_by
from clustertop.analysis.judge.state import State
from clustertop.analysis.judge.views import NOW
from clustertop.analysis.judge.wording import NodeCount, candidate_reason, count_nodes, reasons, shortfall
from clustertop.analysis.plan import PlannedStart
from clustertop.model import Node, Notice, Report, Snapshot, Toleration, Viewer
from clustertop.model.request import MAX_AMOUNT, Request
from clustertop.policy import Cause, Obstacle, Policy
from clustertop.text import some_of, suggestion

MISSES_PER_CLUSTER = 50

_JOBS_AHEAD = Notice("priority", "whether the jobs that already wait would go first")
_UNSEEN_JOBS_AHEAD = Notice("priority", "whether jobs that wait would go first, as not all of them can be seen")
_NO_LINES = Notice("names_hidden", "the lines to paste are left out where they would need a name that is hidden")
_KEPT_FOR_OTHERS = "jobs_ahead", "reservation"
NO_PLAN = PlannedStart(outcome="unknown")
Distance = tuple[float, ...]


@dataclass
class Outcome:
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
    refusals: list[Judgement] = field(default_factory=list)
    """The judgements from which alternatives are sought, one for each model."""
    planned: PlannedStart = NO_PLAN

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


def strongest(outcomes: Iterable[Outcome]) -> Verdict:
    verdicts = {outcome.verdict for outcome in outcomes} or {"unknown"}
    return "yes" if "yes" in verdicts else "unknown" if "unknown" in verdicts else "no"


def best_of(outcomes: Sequence[Outcome]) -> Outcome:
    """Joins one cluster's outcomes for each model that will do, the preferred one first."""
    if len(outcomes) == 1:
        return outcomes[0]
    verdict, ever = strongest(outcomes), {outcome.could_ever_fit for outcome in outcomes}
    deciding = [outcome for outcome in outcomes if outcome.verdict == verdict]
    places: dict[tuple[str, ...], FoundPlace] = {}
    for preference, outcome in enumerate(outcomes):
        for found in outcome.places if outcome.verdict == verdict else ():
            preempts, *others = found.rank
            places.setdefault(found.place.nodes, found._replace(rank=(preempts, preference, *others)))
    judgements = [outcome.judgement for outcome in outcomes if outcome.judgement]
    by_node = zip(*(judgement.nodes for judgement in judgements), strict=True)
    findings = [min(of_node, key=_distance) for of_node in by_node]
    with_room = {finding.fit.node.name for finding in findings if not finding.obstacles}
    misses: dict[object, tuple[Distance, Miss]] = {}
    for distance, miss in sorted((miss for outcome in outcomes for miss in outcome.misses), key=itemgetter(0)):
        if miss.node not in with_room:
            misses.setdefault(miss.node or miss.reasons, (distance, miss))
    return replace(
        deciding[0],
        places=list(places.values()),
        misses=list(misses.values())[:MISSES_PER_CLUSTER],
        unchecked=[note for outcome in deciding for note in outcome.unchecked],
        doubts=[doubt for outcome in deciding for doubt in outcome.doubts],
        could_ever_fit=True if True in ever else None if None in ever else False,
        released_by=min(filter(None, (outcome.released_by for outcome in deciding)), default=None),
        obstacles=count_nodes(judgements[0], findings) if judgements else (),
        refusals=judgements,
    )


def for_all_logins(
    report: Report, request: Request, policy_for: Callable[[Snapshot], Policy], *, lists_places: bool = True
) -> Outcome:
    """Answers for the first login to the cluster, but never says no to what another of the user's logins may start.

    That is no yes either, since of the other logins only the user and the queue are known.
    """
    outcome, snapshot = _in_cluster(report, request, policy_for, lists_places), report.snapshot
    if outcome.verdict == "yes" or snapshot is None or snapshot.viewer is None:
        return outcome
    viewer = snapshot.viewer
    logins = [(f"in {queue}", Viewer(user=viewer.user, queue=queue)) for queue in viewer.other_queues]
    logins += [(f"as {user}", Viewer(user=user, queue=viewer.queue)) for user in viewer.other_users]
    for words, login in logins:
        as_login = structs.replace(report, snapshot=structs.replace(snapshot, viewer=login))
        other = _in_cluster(as_login, request, policy_for, lists_places)
        if other.could_ever_fit is not False:
            outcome.could_ever_fit = outcome.could_ever_fit or other.could_ever_fit
        if other.verdict != "no" and other.verdict != outcome.verdict:
            outcome.verdict = "unknown"
            advice = f"it may start {words}, by another of your logins; choose that with --cluster"
            outcome.miss_as_a_whole(Notice("other_logins", advice), might_fit=True)
    return outcome


def _in_cluster(
    report: Report, request: Request, policy_for: Callable[[Snapshot], Policy], lists_places: bool
) -> Outcome:
    outcome, snapshot = Outcome(report), report.snapshot
    if snapshot is None or report.status == "stale":  # what was free before an outage is no promise
        outcome.miss_as_a_whole(Notice(report.status, f"the cluster is {report.status}"), might_fit=True)
        outcome.unchecked.append(Notice("clusters", f"{report.cluster}, which is {report.status}"))
        return outcome
    policy = policy_for(snapshot)
    if request.array and request.job_file and request.job_file.syntax != policy.job_file_syntax:
        outcome.miss_as_a_whole(Notice("job_options", "cannot run another scheduler's job array"), near=False)
        outcome.verdict, outcome.could_ever_fit = "no", False
        return outcome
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
        outcome = judged(report, judgement, lists_places=lists_places and (request.copies or 1) == 1)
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


def _cannot_match(outcome: Outcome, what: str) -> None:
    outcome.verdict, outcome.could_ever_fit = "unknown", outcome.could_ever_fit or None
    words = f"{what} cannot be matched, because its names or their values are hidden; ask the scheduler itself"
    outcome.miss_as_a_whole(Notice("names_hidden", words), might_fit=True)
    outcome.unchecked.append(Notice("clusters", f"{outcome.report.cluster}, whose names are hidden"))


def _by_totals(outcome: Outcome, snapshot: Snapshot, request: Request) -> None:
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


def judged(report: Report, judgement: Judgement, *, lists_places: bool) -> Outcome:
    """A sweep finds its own places, and needs only to know whether there is one."""
    outcome = Outcome(report, judgement.verdict, could_ever_fit=judgement.could_ever_fit)
    outcome.obstacles, outcome.judgement, outcome.refusals = count_nodes(judgement), judgement, [judgement]
    outcome.places = list(islice(find_places(report, judgement), None if lists_places else 1))
    if lists_places:
        note_places(outcome, judgement)
    if not outcome.places:
        outcome.released_by = released_by(judgement)
        outcome.waiting_jobs = _waiting_where_accepted(judgement)
        _explain_no_place(outcome, judgement)
    distances = ((_distance(finding), finding) for finding in judgement.nodes if finding.obstacles)
    for distance, finding in nsmallest(MISSES_PER_CLUSTER, distances, key=itemgetter(0)):
        name, why = finding.fit.node.name, _reasons_that_matter(finding, judgement)
        miss = Miss(
            cluster=report.cluster, node=name, reasons=why, might_fit=finding.might_fit, lacks=_what_it_lacks(finding)
        )
        outcome.misses.append((distance, miss))
    return outcome


def note_places(outcome: Outcome, judgement: Judgement) -> None:
    """Adds the doubts about the outcome's places, and what was not checked there."""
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


def _explain_no_place(outcome: Outcome, judgement: Judgement) -> None:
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


def _reasons_that_matter(finding: NodeFinding, judgement: Judgement) -> tuple[Notice, ...]:
    """Of a node that is too small for the job even when empty, it does not matter whom it is kept for."""
    found = reasons(finding, judgement)
    is_too_small = any(obstacle.resource and obstacle.lasting and not obstacle.doubt for obstacle in finding.obstacles)
    return tuple(reason for reason in found if not (is_too_small and reason.code in _KEPT_FOR_OTHERS)) or found


def _what_it_lacks(finding: NodeFinding) -> Lacks | None:
    absent = {found.resource for found in finding.obstacles if found.cause is Cause.ABSENT and not found.doubt}
    needs = [need for need in finding.fit.needs if need.key in absent]
    return None if not needs else "model" if all(need.refused for need in needs) else "resource"


def _distance(finding: NodeFinding) -> Distance:
    """Nodes that might fit, then those with the right devices, then those that waiting would free, then by the lack."""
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
    return bool(sure), (None, "model", "resource").index(_what_it_lacks(finding)), lasting, missing
