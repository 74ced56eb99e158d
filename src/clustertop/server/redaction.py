"""What is taken out of reports and measurements before readers see it."""

import dataclasses
import os
from collections.abc import Sequence

from msgspec.structs import replace

from clustertop.analysis.locator import Locator
from clustertop.measurements.keeper import MeasuredSnapshot
from clustertop.model import Report, Snapshot
from clustertop.model.measurement import Measurement
from clustertop.model.past import ClusterPast
from clustertop.privacy.reuse import HiddenRecords
from clustertop.privacy.serving import hide_past, hide_report
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import scheduler_words

_HIDDEN_FAILURE = "its Prometheus gave no measurements, and the server's log says why"
_HIDDEN_WARNING = "its words are hidden, since they may hold names"
_UNLISTED_JOB = ""


class Redactor:
    """Always removes what concerns the server's own account. With `hides_names`, it also hides who runs what."""

    def __init__(self, hides_names: bool) -> None:
        self.hides_names = hides_names
        self._key = os.urandom(32)

    def report(self, report: Report, earlier: HiddenRecords | None = None) -> Report:
        shown = replace(report, login=None, snapshot=report.snapshot and _without_viewer(report.snapshot))
        return hide_report(shown, self._key, policy_for, scheduler_words(), earlier) if self.hides_names else shown

    def past(self, past: ClusterPast, present: Snapshot | None) -> ClusterPast:
        """`present` is the cluster's real snapshot, if it is at hand. Without it, more names of hardware are hidden."""
        real = past.moments
        moments = (lambda times: map(self.report, real(times))) if real else None
        if not self.hides_names:
            return dataclasses.replace(past, viewer=None, moments=moments)
        snapshot = present or Snapshot(scheduler=past.scheduler or "unknown", observed_at=past.period.end)
        hidden = hide_past(past, snapshot, self._key, policy_for(snapshot), scheduler_words())
        return dataclasses.replace(hidden, moments=moments)

    def measurements(self, latest: MeasuredSnapshot, shown: Snapshot) -> MeasuredSnapshot:
        """`shown` is the measured snapshot as readers see it."""
        measured = latest.measured
        if self.hides_names and latest.has_failed:
            measured = replace(measured, error=_HIDDEN_FAILURE)
        elif self.hides_names and measured.cards:
            measured = replace(measured, cards=_with_stand_ins(measured.cards, latest.snapshot, shown))
        if self.hides_names and measured.warnings:
            measured = replace(measured, warnings=(_HIDDEN_WARNING,))
        return MeasuredSnapshot(shown, measured, latest.has_failed)


def _with_stand_ins(cards: Sequence[Measurement], real: Snapshot, hidden: Snapshot) -> list[Measurement]:
    """Makes measurements name the same nodes, devices and jobs in the hidden snapshot as they do in the real one.

    An exporter may name its machine by a pod, so each is placed while the real names are at hand. Hiding keeps the
    order of every list, and that is how a name finds its stand-in. A name that the snapshot lacks is dropped.
    """
    locator = Locator(real)
    nodes = list(zip(real.nodes or (), hidden.nodes or (), strict=True))
    hosts = {node.name: (stand_in.name,) for node, stand_in in nodes}
    uuids = {
        device.uuid: hidden_device.uuid
        for node, stand_in in nodes
        for device, hidden_device in zip(node.devices or (), stand_in.devices or (), strict=True)
    }
    job_ids = {job.id: stand_in.id for job, stand_in in zip(real.jobs or (), hidden.jobs or (), strict=True)}
    return [
        replace(
            card,
            hosts=hosts.get(locator.node_of(card), ()),
            uuid=uuids.get(card.uuid),
            job_ids=tuple(job_ids[job_id] for job_id in card.job_ids if job_id in job_ids),
            recent_job_ids=tuple(job_ids.get(job_id, _UNLISTED_JOB) for job_id in card.recent_job_ids),
        )
        for card in cards
    ]


def _without_viewer(snapshot: Snapshot) -> Snapshot:
    """This process's account says nothing of a reader's jobs or rights, and its namespace is no reader's default."""
    home = snapshot.viewer and snapshot.viewer.queue
    queues = snapshot.queues and tuple(
        [replace(queue, default=False) if queue.name == home else queue for queue in snapshot.queues]
    )
    return replace(snapshot, viewer=None, queues=queues)
