"""The finished jobs that the schedulers still list. Only a reader of the snapshot who asks for them gets them."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.answers.parameters import AT, Parameter
from clustertop.fleet.state import FleetState
from clustertop.model import FORMAT, ConfigError, Report, Snapshot, SnapshotFile
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.server.redaction import Redactor
from clustertop.sources.relays.hub.client import without_finished_jobs

FINISHED = Parameter("finished", "Also the finished jobs that the schedulers still list.", switch=True)


class _Read(NamedTuple):
    whole: Report
    unfinished: Snapshot | None
    has_finished_jobs: bool


class FinishedJobs:
    """Keeps them out of all else that is served, so that no table or metric has to go through them.

    With `from_all`, they were also read from the sources for which that is dear.
    """

    def __init__(self, *, from_all: bool = False, hides_names: bool = False) -> None:
        self._from_all, self._hides_names = from_all, hides_names
        self._redactor = Redactor(hides_names=False)
        self._reads: Mapping[str, _Read] = {}

    def set_aside(self, fleet: FleetState) -> FleetState:
        """Returns the fleet without them. One thread at a time may call it."""
        reads = {}
        for report, entry in zip(fleet.reports, fleet.entries, strict=True):
            before = self._reads.get(report.cluster)
            # Later stages keep their work while a snapshot is the same object.
            is_same = before is not None and before.whole.snapshot is report.snapshot
            unfinished = before.unfinished if before and is_same else _unfinished(report.snapshot)
            reads[report.cluster] = _Read(report, unfinished, self._from_all or entry.source.has_cheap_finished_jobs)
        self._reads = reads
        reports = tuple(replace(read.whole, snapshot=read.unfinished) for read in reads.values())
        return dataclasses.replace(fleet, reports=reports)

    def snapshot(self, state: PublishedState, query: Query) -> SnapshotFile:
        reports = state.fleet.chosen_reports(query)
        if not query.value(FINISHED):
            return SnapshotFile(FORMAT, tuple(reports))
        if query.value(AT):
            raise ConfigError("finished is only for the present; leave it out, or ask for jobs?since=...")
        return SnapshotFile(FORMAT, tuple(map(self._whole, reports)))

    def _whole(self, shown: Report) -> Report:
        """With hidden names nobody could tell their own job, so none is given."""
        read = self._reads.get(shown.cluster)
        if read and read.has_finished_jobs and shown.snapshot and not self._hides_names:
            return self._redactor.report(read.whole)
        return without_finished_jobs(shown)


def _unfinished(snapshot: Snapshot | None) -> Snapshot | None:
    if snapshot is None or not snapshot.jobs:
        return snapshot
    jobs = tuple([job for job in snapshot.jobs if job.state != "finished"])
    return snapshot if len(jobs) == len(snapshot.jobs) else replace(snapshot, jobs=jobs)
