"""What a series of reads proves about one job. It does no I/O: the caller reads, pauses, and says when to stop."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from clustertop.analysis.array_tasks import waits_among
from clustertop.analysis.wait.answer import VERDICTS, Goal, Standing, WaitAnswer
from clustertop.analysis.wait.subject import Subject, stands_for_others, subjects_named
from clustertop.model import WAITING_STATES, ConfigError, Job, Report, SourceError
from clustertop.model.run import Run, RunOutcome, run_of
from clustertop.text import some_of

_TO_APPEAR = timedelta(seconds=10)
"""A job that has just been submitted, or a workload's next pod, may take this long to be listed."""
_TO_RETRY = timedelta(minutes=6)
"""The longest that a workload's owner pauses before it replaces a failed pod. Its pauses double up to that."""
_TO_BE_SEEN = timedelta(minutes=10)
"""How long a job may be missing from a cluster that answers, before it is given up."""
_REMEMBERED = timedelta(minutes=5)
"""How long a scheduler is trusted to list a finished task."""
_FIXED_GROUPS = "array", "hetjob"
"""Their members are all there from the start, and nothing replaces one that fails."""
_MOST_JUDGED = 5
_WORDS: dict[RunOutcome, str] = {
    "waiting": "is waiting",
    "running": "is running",
    "completed": "has ended well",
    "failed": "has failed",
    "cancelled": "was cancelled",
    "timeout": "ran out of time",
    "out_of_memory": "ran out of memory",
    "node_failure": "lost its node",
    "preempted": "was preempted",
    "requeued": "was moved elsewhere",
    "unknown": "has ended, but nothing says how",
}


@dataclass(frozen=True, kw_only=True)
class Sight:
    """One read of one cluster, and what else can be asked about it."""

    report: Report
    is_live: bool
    past_runs: Callable[[str], Sequence[Run] | None]
    """Asks the accounting about an id. It returns `None` if there is no accounting, and may raise `SourceError`."""
    never: Callable[[Job], str | None]
    """Why a waiting job can never start, if that is so."""
    is_early: bool = False
    """Whether some change on the cluster caused this read, so that no pause may have come before it."""

    def read_at(self, now: datetime) -> datetime:
        """A hub gives every look its last read, so a second look may show nothing new, however late it comes."""
        return self.report.attempted_at if self.report.via else now

    @property
    def is_readable(self) -> bool:
        snapshot = self.report.snapshot
        return (
            snapshot is not None and self.report.status != "stale" and (snapshot.jobs is not None or not self.is_live)
        )

    @property
    def jobs(self) -> Sequence[Job]:
        return (self.report.snapshot.jobs or ()) if self.report.snapshot and self.is_readable else ()

    @property
    def lists_all_jobs(self) -> bool:
        snapshot = self.report.snapshot
        return snapshot is not None and self.is_readable and snapshot.has_all_jobs and not snapshot.names_hidden


class Follower:
    def __init__(self, wanted: str, goal: Goal, queue: str | None, began_at: datetime) -> None:
        self._wanted, self._goal, self._queue = wanted.strip(), goal, queue
        if not self._wanted:
            raise ConfigError("name a job: its id, as `clustertop jobs` shows it, or its name")
        self.cluster: str | None = None
        """Where the job was found. From then on, `look` takes that cluster's sight alone."""
        self._subject = Subject(self._wanted)
        self._kind: str | None = None
        self._runs: dict[str, Run] = {}
        """The last that was seen of each member."""
        self._started: set[str] = set()
        self._most_tasks = 0
        self._may_lack_tasks = False
        self._began_at = self._seen_at = self._changed_at = began_at

    def look(self, sights: Sequence[Sight], now: datetime) -> WaitAnswer:
        if self.cluster is None:
            found = self._find(sights, now)
            if isinstance(found, WaitAnswer):
                return found
            sights = [found]
        (sight,) = sights
        if not sight.is_readable:
            self._seen_at = now  # The time for which a cluster is down is not held against the job.
            return self._answer("unreadable", f"{_trouble(sight)}, so nothing is known of {self._subject.id} now")
        listed = self._subject.members(sight.jobs)
        before = self._outcomes()
        doubt = self._update(sight, listed, now)
        if self._outcomes() != before:
            self._changed_at = sight.read_at(now)
        if self._goal == "started" and self._has_started():
            if sight.is_live and not self._is_fixed and (self._changed_at == sight.read_at(now) or sight.is_early):
                return self._answer("running", f"{self._subject.id} {self._state()}, but its owner may add more")
            since = f", and {self._state()}" if all(run.has_ended for run in self._runs.values()) else ""
            return self._answer("started", f"{self._subject.id} has started{since}")
        if doubt:
            is_hopeless = now - self._seen_at > _TO_BE_SEEN
            return self._answer("unreadable", f"{self._subject.id} is not listed now, and {doubt}", is_hopeless)
        if all(run.has_ended for run in self._runs.values()):
            return self._ended(sight, now)
        waiting = [job for job in listed if job.state in WAITING_STATES]
        if never := next(filter(None, map(sight.never, waiting[:_MOST_JUDGED])), None):
            return self._answer("never", f"{self._subject.id} can never start as written: {never}")
        is_running = self._has_started() and "running" in self._outcomes()
        if not is_running and not waiting and listed:
            return self._answer("waiting", f"{self._subject.id} has its nodes, but has not begun to run")
        return self._answer("running" if is_running else "waiting", f"{self._subject.id} {self._state()}")

    def _find(self, sights: Sequence[Sight], now: datetime) -> Sight | WaitAnswer:
        """Looks in the queues, and only then in the accountings, where every old number is taken."""
        found = [
            (sight, subject)
            for sight in sights
            for subject in subjects_named(self._wanted, self._in_queue(sight.jobs), lambda job: job.state == "finished")
        ]
        unread = [_trouble(sight) for sight in sights if not sight.is_readable]
        if not found:
            found, failures = self._find_in_accountings(sights)
            unread += failures
        if len(found) > 1:
            names = some_of([f"{subject.id} on {sight.report.cluster}" for sight, subject in found])
            several = len({sight.report.cluster for sight, _ in found}) > 1
            raise ConfigError(f"{self._wanted} could be {names}; {'add --cluster' if several else 'give its full id'}")
        if unread and not (found and self._is_surely_meant(*found[0])):
            self._seen_at = now
            advice = "; if you mean the one on " + found[0][0].report.cluster + ", add --cluster" if found else ""
            return self._answer("unreadable", f"{self._wanted} may be where nothing can be seen: {unread[0]}{advice}")
        if not found:
            return self._not_found(sights, now)
        if self._may_be_outdated(*found[0], now):
            return self._answer("unreadable", f"the hub has not yet read {found[0][0].report.cluster} again")
        sight, self._subject = found[0]
        self.cluster = sight.report.cluster
        return sight

    def _find_in_accountings(self, sights: Sequence[Sight]) -> tuple[list[tuple[Sight, Subject]], list[str]]:
        found, failures = [], []
        for sight in sights:
            try:
                runs = (sight.past_runs(self._wanted) or ()) if sight.is_readable else ()
            except SourceError as error:
                failures.append(f"the accounting of {sight.report.cluster} cannot be read ({error})")
            else:
                runs = [run for run in runs if self._queue in (None, run.queue)]
                found += [(sight, subject) for subject in subjects_named(self._wanted, runs, lambda run: run.has_ended)]
        return found, failures

    def _may_be_outdated(self, sight: Sight, subject: Subject, now: datetime) -> bool:
        """Since a read from before the wait, a name may have passed to a new job, and an ended job been requeued."""
        has_ended = any(job.state == "finished" for job in subject.members(sight.jobs))
        return sight.is_live and sight.read_at(now) < self._began_at and (has_ended or not self._wanted[0].isdigit())

    def _is_surely_meant(self, sight: Sight, subject: Subject) -> bool:
        """Every batch cluster has a job 4711, so the one that was found must be the viewer's own."""
        viewer = sight.report.snapshot.viewer if sight.report.snapshot else None
        is_own = any(viewer and job.user and job.user == viewer.user for job in subject.members(sight.jobs))
        return is_own or not self._wanted[0].isdigit()

    def _not_found(self, sights: Sequence[Sight], now: datetime) -> WaitAnswer:
        """A file or a hub may be older than the job, and a hub has no accounting."""
        unsure = [sight.report for sight in sights if sight.report.via or not (sight.is_live and sight.lists_all_jobs)]
        if unsure:
            names = some_of([report.cluster for report in unsure])
            message = f"{self._wanted} was not found, but {names} may not list every job"
            return self._answer("unreadable", message, now - self._seen_at > _TO_BE_SEEN)
        if now - self._began_at < _TO_APPEAR:
            return self._answer("unreadable", f"{self._wanted} is not listed, but may have only just been submitted")
        return self._answer("not_found", f"there is no job {self._wanted}, or it ended and has been forgotten")

    def _in_queue(self, jobs: Sequence[Job]) -> Sequence[Job]:
        return [job for job in jobs if self._queue in job.queues] if self._queue else jobs

    def _update(self, sight: Sight, listed: Sequence[Job], now: datetime) -> str | None:
        """Takes in a read. Returns why the fate of the members that it lacks cannot be told yet, if that is so."""
        current = {run.key.id: run for run in map(run_of, listed)}
        if members := [job for job in listed if job.group == self._subject.id]:
            self._subject, self._kind = Subject(self._subject.id, is_group=True), members[0].group_kind or "workload"
        if listed and not self._runs and self._is_array:
            self._may_lack_tasks = any(job.submitted_at and now - job.submitted_at > _REMEMBERED for job in listed)
        self._started -= current.keys()
        self._started |= {key for key, run in current.items() if run.has_ended and _has_run(run)}
        self._started |= {
            job.id for job in listed if job.state in ("running", "suspended") and not (job.waits_for or job.is_starting)
        }
        if current:
            self._runs = {
                key: run
                for key, run in self._runs.items()
                if run.has_ended or not (stands_for_others(run) or run.id == self._subject.id)
            }
        self._runs |= current
        self._most_tasks = max(self._most_tasks, sum(run.count for run in self._runs.values()))
        if any(not run.has_ended for run in current.values()):
            self._seen_at = now
            if sight.lists_all_jobs and not self._is_fixed:  # A workload's owner has replaced these.
                self._lose([key for key in self._runs if key not in current])
            return None
        return self._ask_accounting(sight, current.keys())

    def _ask_accounting(self, sight: Sight, listed: Collection[str]) -> str | None:
        """Nothing of the job is left in the queue, so whatever is not known to have ended is looked up."""
        outcomes = {run.outcome for run in self._runs.values()}
        if outcomes and outcomes.isdisjoint({"waiting", "running", "unknown"}) and not self._is_array:
            return None
        try:
            past = sight.past_runs(self._subject.id)
        except SourceError as error:
            return f"the accounting cannot be read ({error})"
        if past := self._subject.members(past or ()):
            self._take_past(past, listed)
        missing = [key for key, run in self._runs.items() if not run.has_ended]
        if missing and past:
            return "the accounting has no end for it yet"
        if missing and not sight.lists_all_jobs:
            return "not all jobs could be read"
        self._lose(missing)
        return None

    def _take_past(self, past: Sequence[Run], listed: Collection[str]) -> None:
        """The last run of each member counts, unless it is older than the one that was seen."""
        last = {run.key.id: run for run in past}
        self._may_lack_tasks = False
        if self._subject.is_group:
            self._kind = self._kind or "array"
        self._runs = {key: run for key, run in self._runs.items() if key in listed or not stands_for_others(run)}
        only_seen = [run.id for key, run in self._runs.items() if key not in last]
        for key, recorded in last.items():
            twice = self._count_among(recorded, only_seen)
            if twice >= recorded.count:
                continue
            run, seen = replace(recorded, count=recorded.count - twice), self._runs.get(key)
            is_older = seen and seen.submitted_at and run.submitted_at and run.submitted_at < seen.submitted_at
            if not (is_older or (seen and seen.has_ended and seen.outcome != "unknown")):
                self._runs[key] = run
                self._started |= {key} if _has_run(run) else set()

    def _count_among(self, recorded: Run, tasks: Sequence[str]) -> int:
        """How many of these tasks a record stands for, because slurmdbd has not yet heard their numbers.

        For some seconds, even after its end, a task can be among those that wait, or have its array's bare id.
        """
        if self._is_array and recorded.id == self._subject.id:
            return min(len(tasks), recorded.count)
        return sum(waits_among(task, recorded.id) for task in tasks) if recorded.key.id.endswith("_[]") else 0

    def _lose(self, keys: Sequence[str]) -> None:
        for key in keys:
            if not self._runs[key].has_ended:
                self._runs[key] = replace(self._runs[key], outcome="unknown")

    @property
    def _is_array(self) -> bool:
        return self._subject.is_group and self._kind == "array"

    @property
    def _is_fixed(self) -> bool:
        return self._kind in (None, *_FIXED_GROUPS)

    def _has_started(self) -> bool:
        """An array has started with its first task, and any other group with its last member."""
        live = {key for key, run in self._runs.items() if not run.has_ended}
        return bool(self._started) if self._is_array or not live else live <= self._started

    def _ended(self, sight: Sight, now: datetime) -> WaitAnswer:
        outcomes, message = self._outcomes(), f"{self._subject.id} {self._state()}"
        unknown = outcomes["unknown"] + outcomes["requeued"]
        bad = outcomes.total() - outcomes["completed"] - unknown
        if not self._is_fixed:
            pause = _TO_APPEAR + min(_TO_RETRY, _TO_APPEAR * 2 ** min(bad, 10) / 2) if bad else _TO_APPEAR
            if sight.is_live and sight.read_at(now) - self._changed_at < pause:
                return self._answer("running", f"{message}, but its owner may start more")
            if not sight.lists_all_jobs:
                return self._answer("unreadable", f"{message}, but not all jobs could be read", is_final=True)
            if bad and (outcomes["completed"] or unknown):
                return self._answer("forgotten", f"{message}; only its owner knows whether the failures were made good")
        if bad and not (self._goal == "started" and unknown):
            return self._answer("failed", message)
        if unknown:
            return self._answer("forgotten", message)
        if self._is_array and (self._may_lack_tasks or outcomes.total() < self._most_tasks):
            return self._answer("forgotten", f"{message}, but it may have had tasks that are no longer listed")
        return self._answer("completed", message)

    def _outcomes(self) -> Counter[RunOutcome]:
        outcomes: Counter[RunOutcome] = Counter()
        for run in self._runs.values():
            outcomes[run.outcome] += run.count
        return outcomes

    def _exit_code(self) -> int | None:
        return next(iter(self._runs.values())).exit_code if len(self._runs) == 1 else None

    def _state(self) -> str:
        if len(outcomes := self._outcomes()) == 1:
            code = self._exit_code()
            return _WORDS[next(iter(outcomes))] + (f" (exit code {code})" if code else "")
        parts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in outcomes.most_common())
        return f"has {outcomes.total():,} {'tasks' if self._is_array else 'members'}: {parts}"

    def _answer(self, standing: Standing, message: str, is_final: bool = False) -> WaitAnswer:
        return WaitAnswer(
            job=self._wanted,
            goal=self._goal,
            verdict=VERDICTS.get(standing, "unknown"),
            standing=standing,
            message=message,
            is_final=is_final or standing in VERDICTS or standing == "forgotten",
            cluster=self.cluster,
            id=self._subject.id if self.cluster else None,
            outcomes=dict(self._outcomes()),
            exit_code=self._exit_code(),
        )


def _has_run(run: Run) -> bool:
    return run.started_at is not None or run.outcome == "completed"


def _trouble(sight: Sight) -> str:
    report = sight.report
    return f"{report.cluster} is down ({report.error})" if report.error else f"{report.cluster} does not list its jobs"
