"""What `fit` says after a no of when the job would start."""

from clustertop.analysis.fit.answer import ClusterFit, FitAnswer
from clustertop.analysis.plan.wording import once_ended
from clustertop.render import cells
from clustertop.text import counted


def start_outlook(answer: FitAnswer) -> str | None:
    """The plan counts the queue, so its time comes first. When room is freed is only the second best."""
    planned = [(cluster.planned_start_at, cluster) for cluster in answer.clusters if cluster.planned_start_at]
    if planned:
        time, cluster = min(planned, key=lambda pair: pair[0])
        when = cells.time_from(time, cluster.observed_at or time)
        return f"{_submitted(cluster)} planned to start at {when}, if jobs run until their time limits."
    for cluster in answer.clusters:
        if cluster.must_end_first:
            return f"{_submitted(cluster)} could start {once_ended(cluster.must_end_first)}."
    for cluster in answer.clusters:
        if cluster.released_by and cluster.released_by == answer.released_by and cluster.observed_at:
            when = cells.time_from(cluster.released_by, cluster.observed_at)
            freed = f"Enough jobs on {cluster.cluster} reach their time limits by {when}"
            ahead = cluster.place_in_line - 1 if cluster.place_in_line else cluster.waiting_jobs
            if ahead:
                return f"{freed}, but that is no start time: {counted(ahead, 'job')} in line may take the room."
            return f"{freed}, which makes room unless other jobs take it."
    return None


def forecast_outlook(answer: FitAnswer) -> str | None:
    forecasts = [(cluster.forecast, cluster.cluster) for cluster in answer.clusters if cluster.forecast]
    if not forecasts:
        return None
    forecast, cluster = min(forecasts, key=lambda pair: pair[0].likely_wait_seconds)
    where = f"{forecast.queue} on {cluster}" if forecast.queue else cluster
    return f"Submitted unchanged, it starts in {where} {forecast.message}."


def _submitted(cluster: ClusterFit) -> str:
    place = "first" if cluster.place_in_line == 1 else f"number {cluster.place_in_line or 0:,}"
    return f"Submitted now, it would be {place} in line on {cluster.cluster}, and"
