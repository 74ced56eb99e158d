"""`when` over a fleet: gathers each cluster's rows, and ranks them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from clustertop.analysis.fit.models import one_for_each_model
from clustertop.analysis.fit.outcome import Outcome, for_all_logins
from clustertop.analysis.fit.search import alternatives_after, in_bytes
from clustertop.analysis.status import ClusterStatus
from clustertop.analysis.when.answer import Outlook, Wait, WhenAnswer
from clustertop.analysis.when.new_job import waits_of_new_job
from clustertop.analysis.when.shortcuts import shortcuts
from clustertop.analysis.when.timing import Timing
from clustertop.analysis.when.waiting_job import waits_of_job
from clustertop.analysis.when.wording import message_of
from clustertop.analysis.why.answer import WhyAnswer
from clustertop.model import Report, Snapshot
from clustertop.model.past import ClusterPast
from clustertop.model.request import Request
from clustertop.policy import Policy


class WhenSearch:
    def __init__(
        self, reports: Sequence[Report], pasts: Iterable[ClusterPast], policy_for: Callable[[Snapshot], Policy]
    ) -> None:
        past_of = {past.cluster: past for past in pasts}
        self._reports, self._policy_for = reports, policy_for
        self._timings = {
            report.cluster: Timing(report.snapshot, policy_for(report.snapshot), past_of.get(report.cluster))
            for report in reports
            if report.snapshot
        }

    def of_request(self, request: Request) -> WhenAnswer:
        """Of a job array or a sweep, it tells when the first job starts."""
        found: list[tuple[Wait, Outcome]] = []
        outcomes = []
        for report in self._reports:
            timing = None if report.status == "stale" else self._timings.get(report.cluster)
            for one in one_for_each_model(replace(request, copies=None)):
                outcomes.append(outcome := for_all_logins(report, one, self._policy_for))
                found += [(self._worded(wait), outcome) for wait in waits_of_new_job(outcome, one, timing)]
        found.sort(key=lambda pair: self._rank(pair[0]))
        soonest: dict[tuple[str, str | None], Wait] = {}
        for wait, _ in found:
            soonest.setdefault((wait.cluster, wait.queue), wait)
        answer = WhenAnswer(
            request=request,
            rows=tuple(soonest.values()),
            clusters=self._statuses(),
            in_bytes=in_bytes(request, self._reports),
        )
        if not found or found[0][0].outlook == "now":
            return answer
        answer = replace(answer, alternatives=tuple(alternatives_after(outcomes)))
        first, outcome = found[0]
        if first.outlook != "later" or outcome.judgement is None:
            return answer
        timing = self._timings[first.cluster]
        return replace(answer, shortcuts=tuple(shortcuts(first, outcome.report, outcome.judgement, timing)))

    def of_job(self, why: WhyAnswer) -> WhenAnswer:
        stale = {report.cluster for report in self._reports if report.status == "stale"}
        waits: list[Wait] = []
        for told in why.jobs:
            timing = self._timings[told.cluster]
            job = next(job for job in timing.snapshot.jobs or () if job.id == told.id)
            waits += waits_of_job(job, told, timing, is_stale=told.cluster in stale)
        waits += [
            Wait(cluster=cluster.cluster, outlook="unknown", reason=f"{why.job} was not found, but may be there")
            for cluster in why.clusters
            if cluster.matches is None and not why.jobs
        ]
        return WhenAnswer(
            job=why.job,
            rows=tuple(sorted(map(self._worded, waits), key=self._rank)),
            alternatives=why.jobs[0].alternatives if len(why.jobs) == 1 else (),
            clusters=self._statuses(),
        )

    def _statuses(self) -> tuple[ClusterStatus, ...]:
        return tuple(ClusterStatus.of(report) for report in self._reports)

    def _worded(self, wait: Wait) -> Wait:
        timing = self._timings.get(wait.cluster)
        return replace(wait, message=message_of(wait, timing.snapshot.observed_at if timing else None))

    def _rank(self, wait: Wait) -> tuple[float, ...]:
        """Of places that start now, those that preempt come last and a default queue first, as in `fit`."""
        seconds: float = math.inf
        timing = self._timings.get(wait.cluster)
        if wait.outlook != "now" and wait.likely_seconds_left is not None:
            seconds = wait.likely_seconds_left
        elif wait.outlook != "now" and wait.planned_start_at and timing:
            seconds = (wait.planned_start_at - timing.snapshot.observed_at).total_seconds()
        queues = (timing.snapshot.queues or ()) if timing else ()
        is_other_queue = any(queue.default and queue.name != wait.queue for queue in queues)
        order = get_args(Outlook).index(wait.outlook)
        return order, bool(wait.preempts), seconds, wait.place_in_line or math.inf, is_other_queue
