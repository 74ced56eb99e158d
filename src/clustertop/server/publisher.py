"""Turns each change of the fleet into the next PublishedState, and redoes only the clusters that have changed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from clustertop.analysis.status import Measured
from clustertop.fleet.reading import Reading
from clustertop.fleet.state import FleetState
from clustertop.measurements.keeper import MeasuredSnapshot
from clustertop.model import Report
from clustertop.model.measurement import DEFAULT_WINDOW
from clustertop.model.recording import RecordingHealth
from clustertop.model.units import now
from clustertop.privacy.reuse import HiddenRecords
from clustertop.render.metrics.compression import PageCompressor
from clustertop.render.metrics.fleet import ClusterRenderer, Lines, cluster_lines
from clustertop.server.change_log import ChangeLog
from clustertop.server.outage_log import OutageLog, Say
from clustertop.server.past import ServedHistory
from clustertop.server.published import STARTING, PublishedState
from clustertop.server.redaction import Redactor
from clustertop.server.replies import bug_message
from clustertop.server.shown import ShownFleet
from clustertop.sources.policies import policy_for

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _PreparedCluster:
    read: Report
    shown: Report
    lines: Lines
    renderer: ClusterRenderer
    hidden: HiddenRecords
    logged: Report
    """The log is the operator's, so it gets the whole error even where readers do not."""


class Publisher:
    """`publish` is called from one thread at a time. Any thread may take `state`."""

    def __init__(
        self,
        interval: float,
        *,
        window: int = DEFAULT_WINDOW,
        hidden_names: bool = False,
        per_user: bool = False,
        history: ServedHistory | None = None,
        say: Say = lambda line: None,
    ) -> None:
        self.reloaded = True
        """Whether the last attempt to load the config succeeded."""
        self._interval, self._window, self._per_user = interval, window, per_user
        self._redactor, self._outages = Redactor(hidden_names), OutageLog(say)
        self.history = history or ServedHistory()
        self.change_log = ChangeLog()
        self._compressor = PageCompressor()
        self._past: tuple[datetime, PublishedState] | None = None
        self._readings: Sequence[Reading] = ()
        self._prepared: dict[str, _PreparedCluster] = {}
        self._measured: dict[str, tuple[MeasuredSnapshot, MeasuredSnapshot]] = {}
        """Each cluster's measurements as the keeper has them, and as readers see them."""
        self.state = PublishedState(ShownFleet(window=window), (), interval=interval, reloaded=self.reloaded)

    def publish(
        self, fleet: FleetState, measured: Mapping[str, MeasuredSnapshot], recording: RecordingHealth | None = None
    ) -> None:
        reports = [*fleet.reports, *map(_not_read_yet, fleet.first_reads)]
        self._prepared = {report.cluster: self._prepare(report) for report in reports}
        clusters = self._prepared.values()
        self._measured = {
            name: (latest, self._shown_measurements(self._prepared[name], latest))
            for name, latest in measured.items()
            if name in self._prepared and self._prepared[name].shown.snapshot
        }
        readings = [
            Reading(entry=entry, key=report.cluster, report=report)
            for report, entry in zip(fleet.reports, fleet.entries, strict=False)
        ]
        shown = ShownFleet(
            reports=[cluster.shown for cluster in clusters],
            measured={name: shown for name, (_, shown) in self._measured.items()},
            window=self._window,
            problem=fleet.problem,
            next_tries={reading.report.cluster: reading.next_try_at for reading in fleet.readings},
            past_of=partial(self.history.past_of, readings, self._redactor),
        )
        lines = [cluster.lines for cluster in clusters]
        self.state = PublishedState(
            shown,
            lines,
            interval=self._interval,
            reloaded=self.reloaded,
            recording=recording,
            compressor=self._compressor,
        )
        self._past, self._readings = None, readings
        self.change_log.forget_if_unused()
        logged = [cluster.logged for cluster in clusters if cluster.read.error_code != STARTING]
        self._outages.update(logged, fleet.problem)
        self._outages.update_measurements(measured)

    def state_at(self, moment: datetime) -> PublishedState:
        """The fleet as it was. Any thread may call it. The last one is kept, because a page asks for several tables."""
        past = self._past
        if past is None or past[0] != moment:
            fleet = self.history.fleet_at(moment, self._readings, self._redactor, self._window)
            past = self._past = moment, PublishedState(fleet, (), interval=self._interval, reloaded=self.reloaded)
        return past[1]

    def _prepare(self, report: Report) -> _PreparedCluster:
        before = self._prepared.get(report.cluster)
        if before and _is_unchanged(before.read, report):
            return before
        renderer = before.renderer if before else ClusterRenderer(self._per_user, policy_for)
        hidden = before.hidden if before else HiddenRecords()
        try:
            shown = self._shown(report, before, hidden)
            lines = renderer.lines(shown)
        except Exception as error:  # Otherwise every cluster's old figures would be served as fresh from now on.
            log.debug("preparing %s failed", report.cluster, exc_info=error)
            failed = replace(report, status="down", error=bug_message(error), error_code="internal", snapshot=None)
            # Hiding may be what failed, so with hidden names nothing but the cluster's name is taken over.
            shown = _down(report.cluster, "internal", bug_message(error)) if self._redactor.hides_names else failed
            return _PreparedCluster(
                read=report, shown=shown, lines=cluster_lines(shown), renderer=renderer, hidden=hidden, logged=failed
            )
        return _PreparedCluster(read=report, shown=shown, lines=lines, renderer=renderer, hidden=hidden, logged=report)

    def _shown(self, report: Report, before: _PreparedCluster | None, hidden: HiddenRecords) -> Report:
        """The snapshot of a cluster that is stale, or in which nothing has changed, is not redacted again."""
        earlier, shown = (before.read.snapshot, before.shown.snapshot) if before else (None, None)
        if not (earlier and shown and report.snapshot and report.snapshot.is_repeat_of(earlier)):
            return self._redactor.report(report, hidden)
        if report.snapshot is not earlier:
            shown = replace(shown, observed_at=report.snapshot.observed_at)
        return replace(self._redactor.report(replace(report, snapshot=None)), snapshot=shown)

    def _shown_measurements(self, cluster: _PreparedCluster, latest: MeasuredSnapshot) -> MeasuredSnapshot:
        before = self._measured.get(cluster.read.cluster)
        if before and before[0] is latest:
            return before[1]
        try:
            shown = self._shown(replace(cluster.read, snapshot=latest.snapshot), cluster, cluster.hidden)
            assert shown.snapshot
            return self._redactor.measurements(latest, shown.snapshot)
        except Exception as error:
            log.debug("preparing the measurements of %s failed", cluster.read.cluster, exc_info=error)
            assert cluster.shown.snapshot
            return MeasuredSnapshot(cluster.shown.snapshot, Measured(self._window, error=bug_message(error)))


def _is_unchanged(before: Report, report: Report) -> bool:
    return before.snapshot is report.snapshot and replace(before, snapshot=None) == replace(report, snapshot=None)


def _not_read_yet(name: str) -> Report:
    """If a cluster were left out until its first read ends, it would look as if it did not exist."""
    return _down(name, STARTING, "its first read has not ended yet; try again shortly")


def _down(name: str, code: str, error: str) -> Report:
    return Report(cluster=name, status="down", error=error, error_code=code, attempted_at=now())
