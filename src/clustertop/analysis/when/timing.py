"""Puts times to a job that cannot start now: the plan's, and the forecast where there is a history."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clustertop.analysis.plan import Plan, PlannedStart
from clustertop.analysis.when.answer import Wait
from clustertop.analysis.when.wording import LACKS, NO_HISTORY
from clustertop.model import Job, Notice, Snapshot
from clustertop.model.past import ClusterPast
from clustertop.policy import Policy

if TYPE_CHECKING:
    from clustertop.analysis.forecast.backtest import AtSubmission
    from clustertop.analysis.forecast.live import LiveForecast

AskPlan = Callable[[Plan], PlannedStart]
_LEARNED_DEPTH = 100
"""Behind so many guessed run times, a replay on the nodes says no more than the forecast's own quick one."""
_LEARNED_JOBS = 10_000
"""On a cluster with more jobs, a second plan would cost more than all the rest of the forecast."""
_OWN_JOBS_ONLY = Notice("own_jobs", "the history may lack other users' jobs")


class Timing:
    """For one cluster. Its plans and what it has learned serve every job that it is asked about."""

    def __init__(
        self, snapshot: Snapshot, policy: Policy, past: ClusterPast | None, recorded: "AtSubmission | None" = None
    ) -> None:
        """A backtest gives `recorded`, which knows of the past only what came before its job."""
        self.snapshot, self.policy, self._past, self._recorded = snapshot, policy, past, recorded
        self.plan = Plan(snapshot, policy)

    @property
    def no_history(self) -> Notice | None:
        if self._past and self._past.runs:
            return None if self._past.covered else _OWN_JOBS_ONLY
        if self._past and self._past.error:
            return Notice("unread_history", f"the history could not be read ({self._past.error})")
        return NO_HISTORY

    @cached_property
    def forecasts(self) -> "LiveForecast | AtSubmission | None":
        if self._past is None or self.no_history:
            return None
        if self._recorded:
            return self._recorded
        from clustertop.analysis.forecast.live import LiveForecast

        past = self._past
        return LiveForecast(past.runs, past.observed_at, self.snapshot, by_queue=self.policy.chooses_queue)

    def timed(self, wait: Wait, job: Job, ask: AskPlan) -> Wait:
        """`ask` asks a plan about the same job."""
        planned = ask(self.plan)
        wait = replace(
            wait,
            planned_start_at=planned.start_at,
            place_in_line=planned.place_in_line,
            after=planned.after,
            reason=planned.reason,
            doubts=planned.doubts,
        )
        if self.forecasts is None:
            return replace(wait, no_forecast=self.no_history)
        # A plan that cannot reach the job would not reach it with other run times either.
        is_worth_it = planned.outcome != "beyond_depth" and len(self.snapshot.jobs or ()) <= _LEARNED_JOBS
        replayed = ask(self._learned_plan) if is_worth_it else replace(planned, start_at=None)
        if replayed.outcome in ("unknown", "never"):
            return wait  # It waits for more than its turn, such as for a repair, and of that the past says nothing.
        wait = self.with_forecast(replace(wait, replayed_start_at=replayed.start_at), job)
        wait = self._no_later_than_booked(wait, planned)
        if wait.likely_wait_seconds is None or wait.bound_wait_seconds is None or not self.snapshot.reservations:
            return wait
        # Past jobs met no such reservation, so the forecast is held to what today's allow if every job ended at once.
        earliest = wait.waited_seconds + round(self._seconds_until(ask(self._hopeful_plan).start_at) or 0)
        likely, bound = max(wait.likely_wait_seconds, earliest), wait.bound_wait_seconds
        bound = bound + likely - wait.likely_wait_seconds
        return replace(wait, likely_wait_seconds=likely, bound_wait_seconds=bound)

    def _no_later_than_booked(self, wait: Wait, planned: PlannedStart) -> Wait:
        """Only a newcomer can delay the first job in line once room is kept for it, and the bound allows for that."""
        booked = self._seconds_until(planned.start_at) if planned.is_kept and planned.place_in_line == 1 else None
        if booked is None or wait.likely_wait_seconds is None or wait.is_open_ended or planned.doubts:
            return wait
        return replace(wait, likely_wait_seconds=min(wait.likely_wait_seconds, wait.waited_seconds + round(booked)))

    def with_forecast(self, wait: Wait, job: Job) -> Wait:
        if self.forecasts is None:
            return replace(wait, no_forecast=self.no_history)
        replayed = self._seconds_until(wait.replayed_start_at)
        must_wait = wait.outlook == "later" and wait.id is None
        forecast = self.forecasts.of_job(job, wait.queue, replayed_wait=replayed, must_wait=must_wait)
        if isinstance(forecast, str):
            return replace(wait, no_forecast=Notice(forecast, LACKS[forecast]))
        return replace(
            wait,
            likely_wait_seconds=wait.waited_seconds + forecast.likely,
            bound_wait_seconds=wait.waited_seconds + forecast.bound,
            basis_jobs=forecast.basis_jobs,
            is_open_ended=forecast.is_open_ended,
        )

    def at_once(self, wait: Wait) -> Wait:
        """The judge has seen the room, so these waits rest on no past job. Without a history there are none."""
        seconds = None if self.no_history else wait.waited_seconds
        now = self.snapshot.observed_at
        return replace(
            wait, outlook="now", planned_start_at=now, likely_wait_seconds=seconds, bound_wait_seconds=seconds
        )

    @cached_property
    def _learned_plan(self) -> Plan:
        run_time = self.forecasts.run_time if self.forecasts else None
        return Plan(self.snapshot, self.policy, run_time=run_time, depth=_LEARNED_DEPTH)

    @cached_property
    def _hopeful_plan(self) -> Plan:
        return Plan(self.snapshot, self.policy, run_time=lambda job: 0)

    def _seconds_until(self, moment: datetime | None) -> float | None:
        return (moment - self.snapshot.observed_at).total_seconds() if moment else None
