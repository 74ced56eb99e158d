"""Forecasts each recorded job from what had happened before the second in which it was submitted."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from clustertop.analysis.forecast.examples import Learned, arrival, arrivals
from clustertop.analysis.forecast.forecaster import Forecast
from clustertop.analysis.forecast.lanes import Lane, Lanes, Track
from clustertop.analysis.forecast.pool import Pool
from clustertop.analysis.forecast.signals import ClusterLoad
from clustertop.model.run import Run


def backtest(runs: Iterable[Run], *, by_queue: bool) -> list[tuple[Track, Forecast | None]]:
    """Every run that was ever in line, in the order in which they became eligible."""
    lanes = Lanes(runs, by_queue=by_queue)
    load_of = cache(lambda resource: ClusterLoad(lanes.tracks, resource))
    members: defaultdict[Lane, list[Track]] = defaultdict(list)
    for track in lanes.tracks:
        if track.resource in track.asked:
            members[Lane(track.queue, track.resource)].append(track)
    forecasts: dict[int, Forecast] = {}
    for lane, own in members.items():
        tracks, asked = lanes.in_lane(lane), [arrival(track, track.submitted) for track in own]
        learned = Learned(arrivals(tracks, lane.resource), Pool(tracks, lane.resource), load_of(lane.resource), asked)
        for track, situation in zip(own, asked, strict=True):
            if isinstance(forecast := learned.forecast(situation), Forecast):
                forecasts[id(track)] = forecast
    return [(track, forecasts.get(id(track))) for track in lanes.tracks]
