"""Why one job waits: the scheduler's reason, and what the nodes and the queue say."""

from bisect import bisect_left
from functools import cached_property

from msgspec.structs import replace

from clustertop.analysis.fit.alternatives import AlternativeSearch
from clustertop.analysis.fit.answer import Alternative
from clustertop.analysis.judge.judgement import Judgement, NodeFinding
from clustertop.analysis.judge.phrases import request_text
from clustertop.analysis.judge.release import released_by
from clustertop.analysis.judge.state import State
from clustertop.analysis.judge.views import EMPTY_AT_BEST, NOW
from clustertop.analysis.judge.wording import count_nodes, reasons, shortfall
from clustertop.analysis.line import turn_in_line
from clustertop.analysis.plan.quick import quick_plan
from clustertop.analysis.viewer import owner_of
from clustertop.analysis.why.answer import Explanation
from clustertop.analysis.why.dependencies import Dependencies
from clustertop.analysis.why.holders import Holders
from clustertop.analysis.why.rules import rule_reason, rules_in_the_way, unseen_rules
from clustertop.model import WAITING_STATES, ConfigError, Job, JobState, Snapshot, Viewer
from clustertop.model.job import Queueing
from clustertop.model.request import MAX_AMOUNT, Request
from clustertop.policy import Cause, Policy, Wait
from clustertop.text import counted, one_line, some_of

_SHOWN = 5
_ROOM_NOW = (
    "That was at the scheduler's last try. The figures now show room, "
    "so it should start soon, unless jobs ahead or a rule that they do not show keep it out."
)
_ROOM_IN_DOUBT = "The figures show room, but something that cannot be seen may keep it out."
_WITHOUT_REASON: dict[JobState, str] = {
    "pending": "The scheduler has given no reason yet.",
    "held": "It is held, so the scheduler does not try to start it.",
    "suspended": "It started, but is suspended until the scheduler or an administrator resumes it.",
    "finished": "It is not waiting: it has ended.",
}


class Explainer:
    def __init__(self, cluster: str, snapshot: Snapshot, policy: Policy) -> None:
        self._cluster, self._snapshot, self._policy = cluster, snapshot, policy
        self._state = State(snapshot)
        self._plan = quick_plan(snapshot, policy)
        self._holders, self._dependencies = Holders(self._state.site, policy), Dependencies(snapshot)
        self._judged: list[tuple[Request, Viewer, Judgement]] = []
        self._search = AlternativeSearch(cluster)
        self._alternatives: dict[Judgement, tuple[Alternative, ...]] = {}

    @cached_property
    def _line(self) -> list[Job]:
        return sorted((job for job in self._snapshot.jobs or () if job.is_demand), key=turn_in_line)

    def explain(self, job: Job) -> Explanation:
        waits, since = job.state in WAITING_STATES, job.submitted_at
        wait = self._wait(job)
        told = Explanation(
            cluster=self._cluster,
            id=job.id,
            name=job.name,
            user=job.user,
            queues=job.queues,
            state=job.state,
            native_state=job.native_state,
            submitted_at=since,
            waited_seconds=max(0, int((self._snapshot.observed_at - since).total_seconds()))
            if waits and since
            else None,
            explanation=wait.sentence,
            reason=job.reason,
        )
        if not waits:
            return told
        told = self._with_turn(told, job)
        try:
            request = self._policy.request_of(job)
        except ConfigError:  # A saved job can hold figures that no request may have.
            request = None
        if request:
            told = replace(told, asks_for=request_text(request))
        # A job of unknown size can still break a limit on time.
        bare = Request(
            time_limit_seconds=min(max(0, job.time_limit_seconds or 0), MAX_AMOUNT), queues=job.queues, job_id=job.id
        )
        judgement = self._judgement(request or bare, job)
        has_known_nodes = request is not None and self._snapshot.nodes is not None and not judgement.rests_on_a_guess
        if request and request.not_judged and not all(finding.obstacles for finding in judgement.nodes):
            unread = "; ".join(map(str, request.not_judged))
            told, has_known_nodes = replace(told, explanation=f"{told.explanation} Not checked: {unread}."), False
        if has_known_nodes:
            told = _with_nodes(told, judgement)
        is_shut = bool(judgement.trials) and all(trial.is_shut_for_good for trial in judgement.trials)
        if is_shut:
            told = replace(told, never=_refused_for_good(judgement))
        if wait.never and not told.never:
            told = replace(told, never="waiting will not change this reason")
        elif job.expected_start_at and not wait.never:  # The scheduler knows of a way that we do not.
            told = replace(told, never=None)
        told = self._with_dependencies(told, job)
        if request and job.state == "pending":
            rules = rules_in_the_way(judgement, with_lasting=not (is_shut and told.never))
            told = replace(told, rules=rules, doubts=unseen_rules(judgement) if job.waits_for == "limit" else ())
        if has_known_nodes and job.state == "pending":
            told = self._with_outlook(told, job, judgement)
        if not told.never and not told.has_room_now:
            told = self._with_plan(told, job)
        if request and job.state == "pending" and not (told.never or told.has_room_now or judgement.start):
            holders = self._holders.in_the_way(judgement, job, knows_nodes=has_known_nodes)
            told = replace(told, holders=tuple(holders[:_SHOWN]), holder_count=len(holders))
        return replace(told, released_by=None) if told.never or job.state == "held" else told

    def _with_dependencies(self, told: Explanation, job: Job) -> Explanation:
        if not (job.queueing and (found := self._dependencies.of(job))):
            return told
        return replace(
            told,
            dependencies=tuple(found[:_SHOWN]),
            dependency_count=len(found),
            needs_one_dependency=job.queueing.needs_one_dependency,
            never="what it depends on can no longer happen" if self._dependencies.can_never_be_met(job) else told.never,
        )

    def _with_plan(self, told: Explanation, job: Job) -> Explanation:
        start = self._plan.of_job(job) if self._plan else None
        if start and start.outcome == "planned":
            return replace(told, planned_start_at=start.start_at)
        return replace(told, must_end_first=start.after) if start and start.outcome == "in_line" else told

    def _with_turn(self, told: Explanation, job: Job) -> Explanation:
        queueing = job.queueing or Queueing()
        told = replace(
            told,
            expected_start_at=job.expected_start_at,
            priority=job.priority,
            priority_parts=dict(queueing.priority_parts),
        )
        if (before := queueing.place_in_line) is not None:
            return replace(told, ahead=before, place_in_line=before + 1, place_told_by_scheduler=True)
        if not (job.is_demand and self._snapshot.has_all_jobs):
            return told
        ahead = self._ahead(job)
        if not ahead and job.waits_for == "turn":  # Those that go first are in other queues, or sorted by other rules.
            return told
        count = sum(other.count for other in ahead)
        first = tuple(other.id for other in ahead[:_SHOWN])
        return replace(told, ahead=count, first_ahead=first, place_in_line=count + 1)

    def _with_outlook(self, told: Explanation, job: Job, judgement: Judgement) -> Explanation:
        has_room = any(trial.find(NOW).layout for trial in judgement.open_trials)
        if has_room and job.waits_for == "room" and not told.never:
            doubts = () if judgement.start else unseen_rules(judgement)
            outlook = _ROOM_IN_DOUBT if doubts else _ROOM_NOW
            return replace(told, explanation=f"{told.explanation} {outlook}", doubts=doubts, has_room_now=True)
        # A rule that the scheduler names and we cannot see would hold the changed job back too.
        is_understood = job.is_demand or told.rules or told.never
        # Where the job's layout is only guessed, a rule that closes nodes to it does not prove a no.
        is_kept_out = judgement.verdict == "no" or (told.rules and not has_room)
        if not is_kept_out or not is_understood or job.waits_for == "admission":
            return told
        if judgement not in self._alternatives:
            self._alternatives[judgement] = self._search.after(judgement)
        return replace(told, alternatives=self._alternatives[judgement])

    def _wait(self, job: Job) -> Wait:
        if known := self._policy.explain(job) if job.state != "finished" else None:
            return known
        if job.state == "running":
            nodes = [allocation.node for allocation in job.allocations or ()]
            doing = "it is ending, but still holds its resources" if job.is_ending else "it runs"
            return Wait(f"It is not waiting: {doing}" + (f" on {some_of(nodes)}." if nodes else "."))
        if job.reason and job.state in WAITING_STATES:
            return Wait(f"The scheduler says: {one_line(job.reason.message).rstrip('.')}.")
        return Wait(_WITHOUT_REASON[job.state])

    def _ahead(self, job: Job) -> list[Job]:
        """Where a queue is only a home, the whole cluster waits in one line."""
        before = self._line[: bisect_left(self._line, turn_in_line(job), key=turn_in_line)]
        queues = set(job.queues) if self._policy.chooses_queue else None
        return [other for other in before if not queues or not queues.isdisjoint(other.queues)]

    def _judgement(self, request: Request, job: Job) -> Judgement:
        """Judges for the job's owner. A workload's jobs are alike, so they share one judgement."""
        shape = replace(request, job_id=None)
        owner = owner_of(job, self._state.site.viewer)
        for known_shape, known_owner, judgement in self._judged:
            if (known_shape, known_owner) == (shape, owner):
                return judgement
        self._judged.append((shape, owner, Judgement(request, self._state, self._policy, owner)))
        return self._judged[-1][2]


def _with_nodes(told: Explanation, judgement: Judgement) -> Explanation:
    findings, is_impossible = judgement.nodes, judgement.could_ever_fit is False
    # A job that reaches no node at all may be in a queue whose nodes are hidden from us.
    is_reached = any(finding.trial for finding in findings)
    return replace(
        told,
        obstacles=count_nodes(judgement),
        nodes_with_room=tuple([finding.fit.node.name for finding in findings if not finding.obstacles][:_SHOWN]),
        never=_too_large(judgement) if is_impossible and is_reached else None,
        shortfall=shortfall(judgement) if judgement.verdict == "no" else None,
        released_by=None if judgement.start else released_by(judgement),
    )


def _refused_for_good(judgement: Judgement) -> str:
    lasting = (obstacle for trial in judgement.trials for obstacle in trial.refusals if obstacle.lasting)
    return "; ".join(dict.fromkeys(rule_reason(obstacle, judgement).message for obstacle in lasting))


def _too_large(judgement: Judgement) -> str:
    index = judgement.hardest_part
    trials = [trial for trial in judgement.trials if not trial.is_shut_for_good and index < len(trial.parts)]
    able = max((trial.room_for_tasks(index, EMPTY_AT_BEST) for trial in trials), default=0)
    if able:
        part = trials[0].parts[index]
        if able >= part.fewest_tasks:
            return "even when empty, today's nodes have no room for the whole job within its limits"
        room = counted(able, "node" if part.task_range() == (1, 1) else "task")
        return f"even when empty, today's nodes have room for only {room} of the {part.fewest_tasks}"
    nearest = min((finding for finding in judgement.nodes if finding.obstacles), key=_lasting_distance)
    pairs = zip(reasons(nearest, judgement), nearest.obstacles, strict=True)
    words = "; ".join(reason.message for reason, obstacle in pairs if obstacle.lasting)
    return f"none of today's nodes would do even when empty (the nearest, {nearest.fit.node.name}: {words})"


def _lasting_distance(finding: NodeFinding) -> tuple[bool, int, float]:
    lasting = [obstacle for obstacle in finding.obstacles if obstacle.lasting]
    has = sum((obstacle.have or 0) / obstacle.wanted for obstacle in lasting if obstacle.resource and obstacle.wanted)
    return any(obstacle.cause is Cause.OTHER_QUEUE for obstacle in lasting), len(lasting), -has
