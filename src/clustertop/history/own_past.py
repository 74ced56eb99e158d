"""Answers for a source that tells its own past, as `StoredPast` does for a store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter, itemgetter

from clustertop.analysis.past.changes import Seen, compare
from clustertop.analysis.past.levels import levels_of
from clustertop.analysis.past.tallies import held_by_step, merged, tally_runs
from clustertop.model import Amounts, Node, Report, Snapshot, totals_of
from clustertop.model.event import Event
from clustertop.model.keys import is_held_whole
from clustertop.model.past import FIGURES, Figure, Integral, Integrals, Moments, Owner, Tally
from clustertop.model.period import Period
from clustertop.model.run import Run, run_of
from clustertop.sources.own_past import OwnPast

_MICROSECONDS = 1_000_000
_SECOND = timedelta(seconds=1)
_EFFECTS: dict[str, tuple[tuple[Figure, int], ...]] = {
    "waiting": (("waiting", 1),),
    "held": (("allocated", 1), ("free", -1)),
    "draining": (("free", 1), ("drained", -1)),
}
"""What a claim adds to the figures of a cluster without jobs."""

Change = tuple[int, str, int, Amounts]
"""At a time in microseconds, a figure or a kind of claim gains (1) or loses (-1) these amounts."""


class ToldPast:
    def __init__(self, own: OwnPast, snapshot: Snapshot, moments: Moments) -> None:
        self._own, self._snapshot, self.moments = own, snapshot, moments
        self.origin, self.scheduler, self.runs = own.origin, snapshot.scheduler, self
        self.warnings = snapshot.warnings

    def observed_at(self) -> datetime:
        return self._own.known[-1].end

    def covered(self, kind: str, period: Period) -> list[Period]:
        return [] if kind == "accounting" else period.parts_in(self._own.known)

    def levels(self, steps: Sequence[Period]) -> list[Integrals]:
        parts = [step.parts_in(self._own.known) for step in steps]
        edges = sorted({edge for own in parts for part in own for edge in (part.start, part.end)})
        if not edges:
            return [{} for _ in steps]
        totals = dict(zip(edges, _running_totals(self._changes(Period(edges[0], edges[-1])), edges), strict=True))
        return [_integrals(own, totals) for own in parts]

    def events(self, name: str, period: Period) -> Sequence[Event]:
        """What changed in a gap shows at its end, so the search starts before any gap that the period starts in."""
        known, events = self._own.known, []
        start = max((min(part.end, period.start) for part in known if part.start < period.start), default=period.start)
        seen: dict[str, Seen] = {}
        for part in Period(start - _SECOND, period.end).parts_in(known):
            for stretch, node in self._own.idle_nodes(part):
                if shown := stretch.overlap(part):
                    snapshot = self._alone(node, shown.start)
                    report = Report(cluster=name, source="", status="ok", attempted_at=shown.start, snapshot=snapshot)
                    events += compare(seen.get(node.name, Seen()), report)[1]
                    seen[node.name] = Seen(at=shown.end - _SECOND, nodes={node.name: node})
        for gap in Period(known[0].start, known[-1].end).without(known):
            events += [
                Event(cluster=name, at=at, kind="cluster_state", before=before, after=after, previous_read_at=gap.start)
                for at, before, after in [(gap.start, "up", "down"), (gap.end, "down", "up")]
            ]
        return sorted((event for event in events if event.at in period), key=attrgetter("at"))

    def listed(self, period: Period, users: Sequence[str] = (), latest: int | None = None) -> list[Run]:
        """The jobs of the present read come last, since a few of them never start and leave no other trace."""
        parts = period.parts_in(self._own.known)
        runs = {run.id: run for run in self._runs(parts)}
        for job in self._snapshot.jobs or () if parts else ():
            if job.id not in runs:
                runs[job.id] = run_of(job)
        return [
            run
            for run in runs.values()
            if (not users or run.user in users) and any(run.overlaps(part.start, part.end) for part in parts)
        ]

    def tallies(self, period: Period, label: str | None, *, counts: bool, is_first: bool) -> dict[Owner, Tally]:
        """Hours count only outside the gaps, as in a chart. A run that starts or ends in a gap is still one job."""
        parts = period.parts_in(self._own.known)
        seen = [run for run in self._runs(parts) if any(run.overlaps(part.start, part.end) for part in parts)]
        tallies = tally_runs(seen, period, self.observed_at(), label=label, is_first=is_first)
        if parts != [period]:
            held = merged(tally_runs(seen, part, self.observed_at(), label=label) for part in parts)
            for owner, tally in tallies.items():
                tally.seconds = held.get(owner, Tally()).seconds
        return tallies

    def held_in(self, parts: Sequence[Period]) -> list[dict[str, float]]:
        return held_by_step(self._runs(parts), parts, self.observed_at())

    def _runs(self, parts: Sequence[Period]) -> list[Run]:
        return list(self._own.runs(Period(parts[0].start, parts[-1].end))) if parts else []

    def _alone(self, node: Node, at: datetime) -> Snapshot:
        return Snapshot(scheduler=self.scheduler, observed_at=at, totals=totals_of([node]), nodes=(node,), jobs=())

    def _changes(self, period: Period) -> list[Change]:
        changes: list[Change] = []
        for stretch, node in self._own.idle_nodes(period):
            start, end = _microseconds(stretch.start), _microseconds(stretch.end)
            for figure, amounts in levels_of(self._alone(node, stretch.start)).items():
                changes += (start, figure, 1, amounts), (end, figure, -1, amounts)
        for start, end, kind, amounts in self._own.claims(period):
            changes += (start * _MICROSECONDS, kind, 1, amounts), (end * _MICROSECONDS, kind, -1, amounts)
        return changes


def _microseconds(moment: datetime) -> int:
    return int(moment.timestamp()) * _MICROSECONDS + moment.microsecond


def _running_totals(changes: list[Change], edges: Sequence[datetime]) -> Iterator[dict[tuple[str, str], int]]:
    """Each figure summed over all time up to each edge. A change at time t adds its amount times (edge - t)."""
    changes.sort(key=itemgetter(0), reverse=True)
    level: defaultdict[tuple[str, str], int] = defaultdict(int)
    offset: defaultdict[tuple[str, str], int] = defaultdict(int)
    for edge in map(_microseconds, edges):
        while changes and changes[-1][0] < edge:
            at, name, sign, amounts = changes.pop()
            for key, amount in amounts.items():
                change = sign * (amount or 0)
                level[name, key] += change
                offset[name, key] += change * at
        yield {entry: amount * edge - offset[entry] for entry, amount in level.items()}


def _integrals(parts: Sequence[Period], totals: dict[datetime, dict[tuple[str, str], int]]) -> Integrals:
    sums: dict[str, defaultdict[str, int]] = {figure: defaultdict(int) for figure in FIGURES}
    for part in parts:
        for (name, key), total in totals[part.end].items():
            for figure, sign in _EFFECTS.get(name) or [(name, 1)]:
                # As in `levels_of`, what a drain costs is counted only in CPUs and cards.
                if figure != "drained" or key == "cpu" or is_held_whole(key):
                    sums[figure][key] += sign * (total - totals[part.start].get((name, key), 0))
    known = sum(_microseconds(part.end) - _microseconds(part.start) for part in parts)
    return {figure: Integral(known, dict(sums[figure])) for figure in FIGURES} if known else {}
