"""Finished jobs from saved `qacct -j`. The files beside it tell how their resources count."""

from collections.abc import Sequence

from clustertop.model import Notice, SourceError
from clustertop.model.run import Run, RunKey, RunPeriod
from clustertop.sources.accounting import RUNS_INCOMPLETE, Inquiry, WholeAccounting
from clustertop.sources.gridengine.convert.configuration import Configuration
from clustertop.sources.gridengine.convert.runs import read_runs
from clustertop.sources.gridengine.wire import gathering
from clustertop.transport.document import Document

_WITHOUT_COMPLEXES = Notice(
    RUNS_INCOMPLETE, "jobs are taken to hold `gpu` for each slot, and no memory; save `qconf -sc` too"
)


class SavedAccounting(WholeAccounting):
    is_saved = True

    def __init__(self, past: Sequence[Document], others: Sequence[Document]) -> None:
        self._past, self._others = past, others

    def read_all(self, inquiry: Inquiry) -> RunPeriod:
        records = gathering.gather([*self._past, *self._others])
        records.resource_names = dict(inquiry.resource_names)
        configuration = Configuration(records)
        runs: dict[RunKey, Run] = {}
        for document in self._past:
            try:
                found = read_runs(document.text, configuration, records.hosts or (), document.timezone)
            except ValueError as error:
                raise SourceError("unreadable", f"{document.name} cannot be read: {error}", "save it again") from None
            runs |= {run.key: run for run in found}
        until = max(
            [
                *(document.modified_at for document in self._past),
                *(run.ended_at for run in runs.values() if run.ended_at),
            ]
        )
        return RunPeriod(
            since=min((run.submitted_at for run in runs.values() if run.submitted_at), default=until),
            until=until,
            observed_at=until,
            origin="saved qacct",
            runs=tuple(runs.values()),
            shows_all_users=None,
            warnings=() if configuration.has_complexes else (_WITHOUT_COMPLEXES,),
        )
