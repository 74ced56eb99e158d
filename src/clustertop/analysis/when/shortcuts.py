"""What would help a new job that must wait: a shorter time limit or fewer cards, each judged and timed in full."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from clustertop.analysis.fit.changes import Change, count_as_written, only_cards, with_cards
from clustertop.analysis.fit.outcome import judged
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.phrases import amount_text
from clustertop.analysis.when.answer import Shortcut, Wait
from clustertop.analysis.when.new_job import wait_in_queue
from clustertop.analysis.when.timing import Timing
from clustertop.analysis.when.wording import limit_text, message_of, soonest_text
from clustertop.model import Report

_ROUND_LIMITS = [round(hours * 3_600) for hours in (72, 48, 24, 12, 8, 4, 2, 1, 0.5)]
_MOST_LIMITS = 3
_LEAST_SAVED_SECONDS = 300


def shortcuts(wait: Wait, report: Report, judgement: Judgement, timing: Timing) -> Iterator[Shortcut]:
    """Of each kind, the smallest change that halves the wait. One that starts now is among `fit`'s alternatives."""
    now, policy = timing.snapshot.observed_at, judgement.policy
    for ladder in _ladders(judgement.in_queue(wait.queue)):
        for change in ladder:
            whole = Judgement(policy.normalise(change.request), judgement.state, policy, judgement.viewer)
            if not (changed := whole.in_queue(wait.queue)).trials:
                continue
            other = wait_in_queue(judged(report, changed, lists_places=True), changed, timing)
            if other.outlook == "now":
                break
            if other.outlook == "later" and _is_much_sooner(other, wait, now):
                message = f"{change.words}, {soonest_text(other, now)}"
                yield Shortcut(change=change.kind, message=message, wait=replace(other, message=message_of(other, now)))
                break


def _ladders(judgement: Judgement) -> Iterator[Sequence[Change]]:
    request, limit = judgement.request, judgement.trials[0].candidate.time_limit_seconds
    if limit:
        shorter = [seconds for seconds in _ROUND_LIMITS if seconds <= limit / 2][:_MOST_LIMITS]
        yield [
            Change("time", replace(request, time_limit_seconds=seconds), f"with {limit_text(seconds)}")
            for seconds in shorter
        ]
    if (key := only_cards(request)) and (half := count_as_written(request, key) // 2):
        yield [Change("cards", with_cards(request, key, key, half), f"with {amount_text(key, half)}")]


def _is_much_sooner(other: Wait, wait: Wait, now: datetime) -> bool:
    """A forecast is compared only with a forecast, and a plan with a plan."""
    if wait.likely_wait_seconds is not None and other.likely_wait_seconds is not None and not other.is_open_ended:
        before, after = float(wait.likely_wait_seconds), float(other.likely_wait_seconds)
    elif (
        wait.likely_wait_seconds is None is other.likely_wait_seconds
        and wait.planned_start_at
        and other.planned_start_at
    ):
        before, after = (wait.planned_start_at - now).total_seconds(), (other.planned_start_at - now).total_seconds()
    else:
        return False
    return after <= min(before / 2, before - _LEAST_SAVED_SECONDS)
