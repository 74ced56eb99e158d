"""Adds the forecast to `fit`'s no and to `why`. It is imported only once there is a history to learn from."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from clustertop.analysis.fit.answer import FitAnswer, StartForecast
from clustertop.analysis.fit.models import one_for_each_model
from clustertop.analysis.fit.outcome import for_all_logins
from clustertop.analysis.when.answer import Wait
from clustertop.analysis.when.new_job import waits_of_new_job
from clustertop.analysis.when.timing import Timing
from clustertop.analysis.when.waiting_job import waits_of_job
from clustertop.analysis.when.wording import forecast_text
from clustertop.analysis.why.answer import WhyAnswer
from clustertop.model import Report
from clustertop.model.past import ClusterPast
from clustertop.sources.policies import policy_for


def fit_with_forecasts(answer: FitAnswer, reports: Sequence[Report], pasts: Sequence[ClusterPast]) -> FitAnswer:
    forecasts = {}
    for report, timing in _timings(reports, pasts):
        waits = (
            wait
            for request in one_for_each_model(answer.request)
            for wait in waits_of_new_job(for_all_logins(report, request, policy_for), request, timing)
        )
        forecasts[report.cluster] = _soonest(waits, timing)
    clusters = (replace(cluster, forecast=forecasts.get(cluster.cluster)) for cluster in answer.clusters)
    return replace(answer, clusters=tuple(clusters))


def why_with_forecasts(answer: WhyAnswer, reports: Sequence[Report], pasts: Sequence[ClusterPast]) -> WhyAnswer:
    forecasts = {}
    for report, timing in _timings(reports, pasts):
        jobs = {job.id: job for job in timing.snapshot.jobs or ()}
        for told in answer.jobs:
            if told.cluster == report.cluster:
                waits = waits_of_job(jobs[told.id], told, timing, is_stale=False)
                forecasts[told.cluster, told.id] = _soonest(waits, timing)
    explained = (replace(told, forecast=forecasts.get((told.cluster, told.id))) for told in answer.jobs)
    return replace(answer, jobs=tuple(explained))


def _timings(reports: Sequence[Report], pasts: Sequence[ClusterPast]) -> Iterator[tuple[Report, Timing]]:
    past_of = {past.cluster: past for past in pasts if past.runs}
    for report in reports:
        if report.snapshot and report.cluster in past_of:
            yield report, Timing(report.snapshot, policy_for(report.snapshot), past_of[report.cluster])


def _soonest(waits: Iterable[Wait], timing: Timing) -> StartForecast | None:
    forecasts = [
        StartForecast(
            queue=wait.queue,
            likely_wait_seconds=wait.likely_wait_seconds,
            bound_wait_seconds=wait.bound_wait_seconds,
            basis_jobs=wait.basis_jobs,
            is_open_ended=wait.is_open_ended,
            message=forecast_text(wait, timing.snapshot.observed_at) or "",
        )
        for wait in waits
        if wait.outlook == "later" and wait.likely_wait_seconds is not None and wait.bound_wait_seconds is not None
    ]
    return min(forecasts, key=lambda forecast: forecast.likely_wait_seconds, default=None)
