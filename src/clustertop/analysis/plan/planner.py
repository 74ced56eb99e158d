"""The plan for one snapshot. Everything is worked out when it is first asked for."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter

from msgspec import msgpack
from msgspec.structs import replace

from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.state import State
from clustertop.analysis.judge.views import NOW
from clustertop.analysis.judge.wording import candidate_reason
from clustertop.analysis.limit_holders import LimitHolders
from clustertop.analysis.plan.answer import Outcome, PlannedStart, RunTime
from clustertop.analysis.plan.line import Line, Waiting
from clustertop.analysis.plan.openings import NodeKind, node_kinds
from clustertop.analysis.plan.replay import NO_ROOM, Found, Replay
from clustertop.analysis.plan.shapes import Shape, Way
from clustertop.analysis.plan.timeline import UNTIMED, Running
from clustertop.analysis.viewer import owner_of
from clustertop.model import ConfigError, Job, Node, Notice, Snapshot, Viewer
from clustertop.model.request import Request
from clustertop.policy import Policy, Site

USUAL_DEPTH, MAX_DEPTH = 500, 2000
"""How many jobs are planned where the scheduler tries all, and where it says how many."""
NEW_JOB_ID = ""
_UNSEEN_JOBS = Notice("priority", "the jobs that cannot be seen, which may go first")
_RANKS: tuple[Outcome, ...] = "now", "planned", "in_line", "beyond_depth", "unknown", "never"
_TOO_LARGE = "no nodes would do, even when empty"
_GANG_TOO_LARGE = "the plan finds room for some of its gang only after others of it have ended"
_REFUSED_NOW = "the scheduler keeps the room from it now, for a reason that the plan does not follow"


class Plan:
    def __init__(
        self, snapshot: Snapshot, policy: Policy, *, run_time: RunTime | None = None, depth: int | None = None
    ) -> None:
        """Without `run_time`, it plans as roughly as the scheduler does. With it, it replays what would happen."""
        self._snapshot, self._policy, self._run_time = snapshot, policy, run_time
        self._site = Site(snapshot, is_replayed=True)
        scheduling = policy.scheduling(self._site)
        self._scheduling = scheduling._replace(calendar=None) if run_time else scheduling
        self.depth = min(depth or MAX_DEPTH, scheduling.depth or USUAL_DEPTH)
        self._line = Line(self._site, policy)
        self._shapes: dict[bytes, Shape] = {}
        self._replays: dict[tuple[frozenset[str], int], Replay] = {}

    def of_all_jobs(self) -> Mapping[str, PlannedStart]:
        """By id, for every job that waits. The depth counts over the whole cluster, as the scheduler's does."""
        line = self._line.among(frozenset())
        replay = None if self._blind_spot else self._replay(frozenset(), len(line))
        places: dict[frozenset[str], int] = {}
        rivals = {queues: self._line.rival_queues(queues) for queues in {job.queues for job, _ in line}}
        starts = {}
        for job, turn in line:
            place = places.get(rivals[job.queues], 1)
            starts[job.id] = self._of_waiting(Waiting(job, turn), replay, place)
            places[rivals[job.queues]] = place + _tasks_in_line(job)
        return starts

    def of_job(self, job: Job) -> PlannedStart:
        """For a job that waits. A gang works only once all of it has started, so its jobs get the last one's start."""
        own = self._of_one(job)
        others = [(self._of_one(other), other) for other in self._line.last_of_gang(job)]
        last, other = max([(own, job), *others], key=lambda pair: _lateness(pair[0]))
        if other is not job and last.outcome in ("unknown", "never"):
            return PlannedStart(outcome="unknown", reason=f"{other.id} of its gang has no start: {last.reason}")
        if not self._line.gang_ids(job).isdisjoint(last.after):
            return PlannedStart(outcome="unknown", reason=_GANG_TOO_LARGE)
        if other is job:
            return own
        after = tuple(dict.fromkeys([*own.after, *last.after]))
        return replace(last, nodes=own.nodes, place_in_line=own.place_in_line, after=after)

    def _of_one(self, job: Job) -> PlannedStart:
        """Only the jobs that can delay it count towards the depth."""
        queues = self._line.rival_queues(job.queues)
        line = self._line.among(queues)
        position = next(position for position, waiting in enumerate(line) if waiting.job.id == job.id)
        ahead, turn = line[:position], line[position].turn
        if turn.dependencies:
            queues, line = frozenset(), self._line.among(frozenset())
        replay = None
        if not (self._blind_spot or turn.unplannable or self._is_too_long(ahead)):
            replay = self._replay(queues, len(line))
        return self._of_waiting(Waiting(job, turn), replay, _place_behind(ahead))

    def of_request(self, request: Request, viewer: Viewer | None = None) -> list[PlannedStart]:
        """For a new job, which the policy has normalised: one for each queue that it names or may use."""
        return self.of_judged(Judgement(request, State(self._snapshot), self._policy, viewer))

    def of_judged(self, judgement: Judgement) -> list[PlannedStart]:
        """As `of_request`. Whether it starts now is the judgement's to say, so the plan never contradicts `fit`."""
        queues = dict.fromkeys(trial.candidate.queue_name for trial in judgement.trials)
        starts = [self._in_queue(judgement, queue) for queue in queues]
        return sorted(starts, key=lambda start: (start.start_at is None, start.start_at, _RANKS.index(start.outcome)))

    def _in_queue(self, judgement: Judgement, queue: str | None) -> PlannedStart:
        trials = [trial for trial in judgement.open_trials if trial.candidate.queue_name == queue]
        for trial in trials:
            if not trial.obstacles and (layout := trial.find(NOW).layout):
                nodes = dict.fromkeys(taking.fit.node.name for takings in layout for taking in takings)
                return PlannedStart(outcome="now", queue=queue, start_at=self._snapshot.observed_at, nodes=tuple(nodes))
        if self._blind_spot:
            return PlannedStart(outcome="unknown", queue=queue, reason=self._blind_spot)
        request, viewer = replace(judgement.request, may_preempt=False), judgement.viewer
        shape = self._shape(request, viewer)
        if not (ways := [way for way in shape.ways if way.candidate.queue_name == queue]):
            return self._refused(shape, queue)
        turn = self._policy.turn_of_new(request, ways[0].candidate, self._site, viewer)
        rivals = self._line.rival_queues([queue] if queue else ())
        line = self._line.among(rivals)
        ahead = line[: bisect_right(line, turn.order, key=attrgetter("turn.order"))]
        start = PlannedStart(outcome="beyond_depth", queue=queue, place_in_line=_place_behind(ahead))
        if self._never_fits_in(judgement, queue):
            return replace(start, outcome="never", place_in_line=None, reason=_TOO_LARGE)
        if self._is_too_long(ahead) or (replay := self._replay(rivals, len(ahead))).is_cut_short:
            return replace(start, reason=self._beyond_depth)
        start = self._completed(start, replay.find_for_new(_as_job(request, ways[0], viewer), turn, ways), shape)
        if start.outcome != "now":
            return start
        doubts = [found for trial in trials if trial.find(NOW).layout for found in trial.obstacles]
        if not doubts:
            return PlannedStart(outcome="unknown", queue=queue, place_in_line=start.place_in_line, reason=_REFUSED_NOW)
        return replace(start, doubts=tuple(dict.fromkeys(candidate_reason(found, judgement) for found in doubts)))

    def _never_fits_in(self, judgement: Judgement, queue: str | None) -> bool:
        if queue and queue not in self._site.queues and queue not in self._site.queues_named_by_nodes:
            judgement = judgement.in_queue(queue)  # No request can name a candidate that spans several queues.
        elif queue and any(trial.candidate.queue_name != queue for trial in judgement.trials):
            request = replace(judgement.request, queues=(queue,))
            judgement = Judgement(request, judgement.state, self._policy, judgement.viewer)
        return judgement.could_ever_fit is False

    def _of_waiting(self, waiting: Waiting, replay: Replay | None, place: int) -> PlannedStart:
        job, turn = waiting
        if reason := turn.unplannable or self._blind_spot:
            is_hopeless = (wait := self._policy.explain(job)) and wait.never
            return PlannedStart(outcome="never" if is_hopeless else "unknown", reason=reason)
        place_in_line = place if job.state == "pending" else None
        if replay is None or (found := replay.results.get(job.id)) is None:
            return PlannedStart(outcome="beyond_depth", place_in_line=place_in_line, reason=self._beyond_depth)
        if isinstance(shape := self._shape_of(job), Shape) and not shape.ways:
            return self._refused(shape, None)
        if isinstance(shape, str):
            is_hopeless = (wait := self._policy.explain(job)) and wait.never
            return PlannedStart(outcome="never" if is_hopeless else "unknown", reason=shape)
        unplanned = PlannedStart(outcome="unknown", place_in_line=place_in_line)
        start = self._completed(unplanned, found, shape)
        if start.outcome == "now" and job.waits_for not in (None, "room", "turn"):
            return replace(unplanned, reason=_REFUSED_NOW)
        return start

    def _completed(self, start: PlannedStart, found: Found | str, shape: Shape) -> PlannedStart:
        if isinstance(found, str):
            if found == NO_ROOM and shape.judgement.could_ever_fit is False:
                return PlannedStart(outcome="never", queue=start.queue, reason=_TOO_LARGE)
            return replace(start, outcome="unknown", reason=found)
        way, time = found.slot.way, found.slot.start
        start = replace(
            start,
            queue=way.candidate.queue_name,
            nodes=found.slot.nodes,
            after=found.after,
            is_kept=found.kept is not None and found.kept.start == time,
            doubts=way.doubts
            if self._snapshot.has_all_waiting and not self._hides_jobs
            else (*way.doubts, _UNSEEN_JOBS),
        )
        if time >= UNTIMED:
            return replace(start, outcome="in_line", reason="it waits for jobs that have no time limit")
        if time <= self._running.now:
            return replace(start, outcome="now", start_at=self._snapshot.observed_at)
        return replace(start, outcome="planned", start_at=datetime.fromtimestamp(round(time), UTC))

    def _refused(self, shape: Shape, queue: str | None) -> PlannedStart:
        trials = [trial for trial in shape.judgement.trials if queue in (None, trial.candidate.queue_name)]
        words = dict.fromkeys(candidate_reason(found, shape.judgement).message for found in shape.refusals(queue))
        is_hopeless = bool(trials) and all(trial.is_shut_for_good for trial in trials)
        reason = "; ".join(words) or "its queue is not listed"
        return PlannedStart(outcome="never" if is_hopeless else "unknown", queue=queue, reason=reason)

    def _is_too_long(self, ahead: Sequence[Waiting]) -> bool:
        return sum(not turn.unplannable for _, turn in ahead) >= self.depth

    def _replay(self, queues: frozenset[str], length: int) -> Replay:
        if (queues, length) not in self._replays:
            replay = self._replays[queues, length] = Replay(self._running, self._holders, self._scheduling, self.depth)
            replay.run(line := self._line.among(queues)[:length], self._shape_of)
            if self._scheduling.calendar and replay.needs_rounds:
                self._retime_unbooked(replay, line)
        return self._replays[queues, length]

    def _retime_unbooked(self, booked: Replay, line: Sequence[Waiting]) -> None:
        """A job that is over a limit has no booking to agree with, so it gets the start that it would really have."""
        exact = Replay(self._running, self._holders, self._scheduling._replace(calendar=None), self.depth)
        exact.run(line, self._shape_of)
        for job_id, found in booked.results.items():
            if isinstance(found, Found) and not found.kept and found.slot.start > self._running.now:
                real = exact.results.get(job_id)
                if isinstance(real, Found) and self._running.now < real.slot.start < UNTIMED:
                    booked.results[job_id] = real._replace(kept=None)

    def _shape_of(self, job: Job) -> Shape | str:
        if (wait := self._policy.explain(job)) and wait.never:
            return "waiting will not change the scheduler's reason"
        try:
            request = self._policy.request_of(job)
        except ConfigError:  # A saved job can hold figures that no request may have.
            request = None
        if request is None:
            return "what it asks for is not known"
        return self._shape(request, owner_of(job, self._site.viewer), job.labels.get("reservation"))

    def _shape(self, request: Request, viewer: Viewer, reservation: str | None = None) -> Shape:
        key = msgpack.encode([replace(request, job_id=request.job_id and "waiting"), viewer, reservation])
        if key not in self._shapes:
            self._shapes[key] = Shape(Judgement(request, self._running.state, self._policy, viewer), self._kinds)
        return self._shapes[key]

    @cached_property
    def _running(self) -> Running:
        return Running(State(_with_reserved_nodes_open(self._site, self._policy), is_replayed=True), self._run_time)

    @cached_property
    def _kinds(self) -> Sequence[NodeKind]:
        return node_kinds(self._running)

    @cached_property
    def _holders(self) -> LimitHolders:
        return LimitHolders(self._site, self._policy)

    @cached_property
    def _blind_spot(self) -> str | None:
        if not self._snapshot.has_all_nodes:
            return "not all nodes could be read"
        return "the jobs could not be read" if self._snapshot.jobs is None else None

    @cached_property
    def _hides_jobs(self) -> bool:
        return self._snapshot.site_rules is not None and "jobs" in self._snapshot.site_rules.hidden

    @cached_property
    def _beyond_depth(self) -> str:
        return f"it is behind the first {self.depth:,} jobs, which is as far as the plan goes"


def _lateness(start: PlannedStart) -> tuple[int, float]:
    return _RANKS.index(start.outcome), start.start_at.timestamp() if start.start_at else 0


def _tasks_in_line(job: Job) -> int:
    return job.count if job.state == "pending" else 0


def _place_behind(ahead: Sequence[Waiting]) -> int:
    return 1 + sum(_tasks_in_line(job) for job, _ in ahead)


def _as_job(request: Request, way: Way, viewer: Viewer) -> Job:
    """This is what a `run_time` function is shown of a new job."""
    candidate = way.candidate
    return Job(
        id=NEW_JOB_ID,
        state="pending",
        user=viewer.user,
        account=candidate.account,
        qos=candidate.qos,
        queues=(candidate.queue_name,) if candidate.queue_name else (),
        requested=request.all_parts()[0].least_in_all(),
        time_limit_seconds=candidate.time_limit_seconds,
    )


def _with_reserved_nodes_open(site: Site, policy: Policy) -> Snapshot:
    """A reservation that the timeline has must not also close its nodes for all time, as their restrictions would."""
    snapshot = site.snapshot
    known = filter(site.leaves_to_plan, snapshot.reservations or ())
    present = (found for found in known if found.overlaps(snapshot.observed_at, 1))
    if not (reserved := {name for reservation in present for name in reservation.nodes}):
        return snapshot

    def opened(node: Node) -> Node:
        if node.name not in reserved or node.state != "restricted":
            return node
        if others := tuple(found for found in node.restrictions if not policy.rule_for(found, None).confining):
            return replace(node, restrictions=others)
        resources = {key: replace(ledger, restricted=0) for key, ledger in node.resources.items()}
        return replace(node, state="ready", restrictions=(), resources=resources)

    return replace(snapshot, nodes=tuple(map(opened, snapshot.nodes or ())))
