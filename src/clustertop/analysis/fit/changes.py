"""The small changes to a request that are worth trying after a no. Nothing here says that one starts."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from clustertop.analysis.fit.answer import ChangeKind
from clustertop.analysis.judge.judgement import Judgement
from clustertop.analysis.judge.phrases import amount_text, duration_text, listed, noun
from clustertop.model.keys import WHOLE_DEVICES, class_of, model_of
from clustertop.model.limit import TIME
from clustertop.model.request import Request
from clustertop.parsing.device_names import model_matches
from clustertop.policy import Cause

MAX_CHOICES = 12
MAX_CARD_COUNTS = 64
_MINUTE = 60
_TIME_TO_SUBMIT = 2 * _MINUTE
"""A job that must end before some moment would no longer do so by the time it has been submitted."""
_CHOICE_WORDS: Mapping[ChangeKind, str] = {"account": "the account", "qos": "the QOS", "local_queue": "the LocalQueue"}

_Value = TypeVar("_Value")


class Change(NamedTuple):
    kind: ChangeKind
    request: Request
    words: str
    """They follow "starts now". For another queue they are empty, because the judge picks it."""


Ladder = Sequence[Change]
"""Changes of one kind, the smallest first. If one starts, those after it are expected to start too."""


def ladders(judgement: Judgement, request: Request) -> Iterator[Ladder]:
    """Those that keep the job as it is come first."""
    yield from ([change] for change in _other_choices(judgement, request))
    if request.queues and judgement.policy.chooses_queue:
        yield [Change("queue", replace(request, queues=()), "")]
    yield _shorter_times(judgement, request)
    if key := only_cards(request):
        yield from ([change] for change in _other_models(judgement, request, key))
        yield _fewer_cards(judgement, request, key)


def _other_choices(judgement: Judgement, request: Request) -> Iterator[Change]:
    for choice in islice(judgement.policy.other_choices(request, judgement.state.site, judgement.viewer), MAX_CHOICES):
        named = {kind: name for kind in _CHOICE_WORDS if (name := getattr(choice, kind))}
        if changed := {kind: name for kind, name in named.items() if name != getattr(request, kind)}:
            words = listed(f"{_CHOICE_WORDS[kind]} {name}" for kind, name in changed.items())
            fields = {str(kind): name for kind, name in changed.items()}
            yield Change(next(iter(changed)), replace(request, **fields), f"with {words}")


def _shorter_times(judgement: Judgement, request: Request) -> Ladder:
    times = {*_times_within_limits(judgement), *_times_before_plans(judgement)}
    asked = request.time_limit_seconds
    return [
        Change("time", replace(request, time_limit_seconds=seconds), f"if it ends within {duration_text(seconds)}")
        for seconds in sorted(times, reverse=True)
        if seconds >= _MINUTE and (not asked or seconds < asked)
    ]


def _times_within_limits(judgement: Judgement) -> Iterator[int]:
    for trial in judgement.trials:
        for obstacle in trial.refusals:
            limit, seconds = obstacle.limit, trial.candidate.time_limit_seconds
            if limit is None or limit.kind != "maximum" or not obstacle.have:
                continue
            if limit.resource == TIME:
                yield obstacle.have
            elif limit.counts == "seconds" and seconds and obstacle.wanted:
                yield seconds * obstacle.have // obstacle.wanted // _MINUTE * _MINUTE


def _times_before_plans(judgement: Judgement) -> Iterator[int]:
    """Yields the time until each later reservation, and until each start that is planned for a job ahead."""
    snapshot = judgement.state.snapshot
    moments: set[datetime | None] = {reservation.starts_at for reservation in snapshot.reservations or ()}
    if any(obstacle.cause is Cause.JOBS_AHEAD for finding in judgement.nodes for obstacle in finding.obstacles):
        moments.update(job.expected_start_at for job in snapshot.jobs or () if job.state == "pending")
    for moment in filter(None, moments):
        seconds = int((moment - snapshot.observed_at).total_seconds()) - _TIME_TO_SUBMIT
        step = 5 * _MINUTE if seconds > 30 * _MINUTE else _MINUTE
        yield seconds - seconds % step


def only_cards(request: Request) -> str | None:
    """The key of the whole cards that it asks for, if there is one such key and a plain count of it."""
    keys = [key for key, count in request.resources.items() if count and class_of(key) in WHOLE_DEVICES]
    if len(keys) != 1 or len(request.parts) > 1:
        return None
    for part in request.parts:
        ways = [way for way in (part.per_task, part.per_node, part.per_job) if keys[0] in way]
        if len(ways) != 1 or part.claims or part.device_claims or (keys[0] in part.per_job and part.most_nodes > 1):
            return None
    return keys[0]


def count_as_written(request: Request, key: str) -> int:
    for part in request.parts:
        return {**part.per_task, **part.per_node, **part.per_job}[key]
    return request.resources[key]


def _most_free(judgement: Judgement, kind: str) -> dict[str, int]:
    """For each model of that kind of card, the most that are free on one node."""
    most: dict[str, int] = {}
    for node in judgement.state.nodes.values():
        for key, ledger in node.resources.items():
            if ledger.free and ledger.free > most.get(key, 0) and class_of(key) == kind:
                most[key] = ledger.free
    return most


def _other_models(judgement: Judgement, request: Request, key: str) -> Iterator[Change]:
    if not (model := model_of(key)):
        return
    count = count_as_written(request, key)
    for other, free in sorted(_most_free(judgement, class_of(key)).items()):
        if free >= count and model_of(other) and not model_matches(model, other):
            yield Change("model", with_cards(request, key, other, count), f"on {noun(other)}")


def _fewer_cards(judgement: Judgement, request: Request, key: str) -> Ladder:
    asked, model = count_as_written(request, key), model_of(key)
    free = _most_free(judgement, class_of(key))
    most = min(asked - 1, sum(count for own, count in free.items() if not model or model_matches(model, own)))
    return [
        Change("cards", with_cards(request, key, key, count), f"with {amount_text(key, count)} instead of {asked}")
        for count in range(min(most, MAX_CARD_COUNTS), 0, -1)
    ]


def with_cards(request: Request, old_key: str, key: str, count: int) -> Request:
    def changed(amounts: Mapping[str, int]) -> Mapping[str, int]:
        return {**_without(amounts, old_key), key: count} if old_key in amounts else amounts

    def names(native_names: Mapping[str, str]) -> Mapping[str, str]:
        return native_names if key == old_key else _without(native_names, old_key)

    parts = tuple(
        replace(
            part,
            per_task=changed(part.per_task),
            per_node=changed(part.per_node),
            per_job=changed(part.per_job),
            native_names=names(part.native_names),
        )
        for part in request.parts
    )
    resources = Request.of_parts(parts).resources if parts else changed(request.resources)
    return replace(request, resources=resources, native_names=names(request.native_names), parts=parts)


def _without(values: Mapping[str, _Value], key: str) -> dict[str, _Value]:
    return {own: value for own, value in values.items() if own != key}
