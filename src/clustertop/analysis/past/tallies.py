"""Adds up runs one by one. The store's sums must give the same figures without looking at each run."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from clustertop.analysis.past.levels import is_charted
from clustertop.model import Amounts
from clustertop.model.keys import is_accelerator, key_order
from clustertop.model.past import UNKNOWN_AMOUNT, Owner, Tally
from clustertop.model.period import Period
from clustertop.model.run import Run


def summable(held: Amounts | None) -> dict[str, int]:
    """What a run adds to a tally in each second."""
    if held is None:
        return {UNKNOWN_AMOUNT: 1}
    return {
        key if amount else UNKNOWN_AMOUNT + key: amount or 1
        for key, amount in held.items()
        if amount != 0 and is_charted(key)
    }


def models_in(held: Amounts | None) -> tuple[str, ...]:
    keys = (key for key, amount in (held or {}).items() if amount != 0 and is_accelerator(key))
    return tuple(sorted(keys, key=key_order))


def waited_seconds(run: Run) -> float | None:
    """A wait counts from when nothing held the job back any more."""
    since = run.eligible_at or run.submitted_at
    return max(0.0, (run.started_at - since).total_seconds()) if run.started_at and since else None


def held_in(run: Run, period: Period, seen_at: datetime) -> float:
    """The seconds for which a run held its resources. One that has not ended counts until it was last seen."""
    if run.has_ended:
        return run.held_seconds(period.start, period.end)
    if run.started_at is None or not (part := period.overlap(Period(run.started_at, seen_at))):
        return 0.0
    return part.seconds * active_share(run.suspended_seconds, (seen_at - run.started_at).total_seconds())


def active_share(suspended_seconds: float, seconds: float) -> float:
    return max(0.0, 1 - suspended_seconds / seconds) if suspended_seconds and seconds > 0 else 1.0


def tally_runs(
    runs: Iterable[Run], period: Period, seen_at: datetime, *, label: str | None = None, is_first: bool = True
) -> dict[Owner, Tally]:
    """`is_first` says that no earlier period is added to this one, so the runs that were under way count here."""
    tallies: defaultdict[Owner, Tally] = defaultdict(Tally)
    for run in runs:
        if run.started_at is None:
            continue
        seconds = held_in(run, period, seen_at)
        starts, ends = run.started_at in period, run.ended_at is not None and run.ended_at in period
        if not (seconds or starts or ends):
            continue
        value = run.labels.get(label) if label else None
        tally = tallies[Owner(run.user, run.account, run.queue, models_in(run.held), value)]
        if seconds:
            for key, amount in summable(run.held).items():
                tally.hold(key, amount * seconds)
        if starts or (is_first and seconds):
            tally.jobs += 1
        if starts and (waited := waited_seconds(run)) is not None:
            tally.waits.append(waited)
        if ends:
            tally.end(run.outcome)
    return dict(tallies)


def merged(parts: Iterable[Mapping[Owner, Tally]]) -> dict[Owner, Tally]:
    """Adds up each owner's tallies. It takes them over, so the parts must not be used again."""
    tallies: dict[Owner, Tally] = {}
    for part in parts:
        for owner, tally in part.items():
            if tallies.setdefault(owner, tally) is not tally:
                tallies[owner].add(tally)
    return tallies


def held_by_step(runs: Iterable[Run], steps: Sequence[Period], seen_at: datetime) -> list[dict[str, float]]:
    """Amount times seconds in each step. The steps are in order, and do not overlap."""
    tallies, ends = [Tally() for _ in steps], [step.end for step in steps]
    for run in runs:
        if run.started_at is None:
            continue
        amounts = summable(run.held)
        for position in range(bisect_right(ends, run.started_at), len(steps)):
            if steps[position].start >= (run.ended_at or seen_at):
                break
            if seconds := held_in(run, steps[position], seen_at):
                for key, amount in amounts.items():
                    tallies[position].hold(key, amount * seconds)
    return [tally.seconds for tally in tallies]
