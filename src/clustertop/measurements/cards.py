"""Measures each card from its exporter's series.

Two queries go out for an exporter. The first finds the cards that report now, with their labels. The second gives each
card's peak, and how much of the window was watched. It groups the series by card, because the other labels change when
a job ends or the exporter's pod is replaced. Both of its figures come in one reply, so that a server which answers
only in part cannot vouch for a window whose peak it left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from clustertop.analysis.status import Measured
from clustertop.measurements.exporters import EXPORTERS, Exporter, Series
from clustertop.measurements.prometheus import Prometheus, Sample
from clustertop.model.measurement import Measurement
from clustertop.sources.address import SharedOptions
from clustertop.transport.deadline import Deadline, in_background

LONGEST_SILENCE = 130
"""A card is unwatched once it has had no sample for so many seconds. Prometheus advises scraping within 2 minutes."""
SAMPLE_LAG = 180
"""How many seconds ago the work may have ended that a card's newest sample shows."""

_LEAST_STEP = 30
_MOST_STEPS = 720
_HOST_LABELS = "node", "kubernetes_node", "Hostname", "hostname", "instance"
_PLACEHOLDER = re.compile(r"[-0 ]*|N/?A")
# One query asks for several figures, and these labels tell them apart in the reply.
_FIGURE, _SERIES = "clustertop_figure", "clustertop_series"

Labels = Mapping[str, str]


class _Reading(NamedTuple):
    """The newest sample of one series. The order of its fields puts newer and then busier readings last."""

    at: float
    percent: float


@dataclass
class _Card:
    current: list[tuple[_Reading, Labels]] = field(default_factory=list)
    recent: list[Labels] = field(default_factory=list)
    """The labels of every series that it had within `SAMPLE_LAG`."""
    memory: dict[int, float] = field(default_factory=dict)
    """By the position of the series among the exporter's."""
    peak: float | None = None
    watched: float = 0
    """The share of the window in which it had samples."""


def measure_cards(options: SharedOptions, at: datetime, seconds: int, deadline: Deadline) -> Measured:
    """Measures the cards that report at the time `at`, over the `seconds` before it."""
    server = Prometheus(options, at, deadline)
    try:
        asked = [in_background(partial(_measure, server, exporter, at, seconds)) for exporter in EXPORTERS]
        answers = [deadline.result(answer, "Prometheus") for answer in asked]
    finally:
        server.close()
    return Measured(
        seconds,
        [card for answer in answers for card in answer.cards or ()],
        warnings=tuple(dict.fromkeys(warning for answer in answers for warning in answer.warnings)),
    )


def _measure(server: Prometheus, exporter: Exporter, at: datetime, seconds: int) -> Measured:
    present = server.query(_present_query(exporter, server.selector))
    if not present.samples:
        return Measured(seconds, [], warnings=present.warnings)
    card_labels = _card_labels(exporter, present.samples)
    window = server.query(_window_query(exporter, server.selector, card_labels, seconds))
    cards = _by_card([*present.samples, *window.samples], card_labels)
    measurements = [_measurement(exporter, card, at, seconds) for card in cards if card.current]
    return Measured(seconds, measurements, warnings=[*present.warnings, *window.warnings])


def _present_query(exporter: Exporter, selector: str) -> str:
    figures = []
    for position, series in enumerate(exporter.utilization):
        picked = _picked(series, selector)
        figures += [
            _tagged(f"{picked} * {series.factor} >= 0", "now", position),
            _tagged(f"timestamp({picked})", "time", position),
            _tagged(f"count_over_time({picked}[{SAMPLE_LAG}s])", "recent", position),
        ]
    for position, series in enumerate(exporter.memory_used):
        figures.append(_tagged(f"{_picked(series, selector)} * {series.factor} > -1", "memory", position))
    return " or ".join(figures)


def _window_query(exporter: Exporter, selector: str, card_labels: Sequence[str], seconds: int) -> str:
    by_card = f"by ({','.join(card_labels)})"
    figures, reports = [], []
    for position, series in enumerate(exporter.utilization):
        picked = _picked(series, selector)
        peak = f"max {by_card} (max_over_time({picked}[{seconds}s])) * {series.factor} >= 0"
        figures.append(_tagged(peak, "peak", position))
        reports.append(f"max_over_time({picked}[{LONGEST_SILENCE}s]) >= 0")
    step = max(_LEAST_STEP, seconds // _MOST_STEPS)
    # One step more than the window, so that the first look is no later than its start.
    steps = f"[{seconds + step}s:{step}s]"
    watched_steps = f"count_over_time((count {by_card} ({' or '.join(reports)})){steps})"
    figures.append(_tagged(f"{watched_steps} / scalar(count_over_time(vector(1){steps}))", "watched", 0))
    return " or ".join(figures)


def _picked(series: Series, selector: str) -> str:
    return f"{{{series.matchers},{selector}}}"


def _tagged(expression: str, figure: str, position: int) -> str:
    with_figure = f'label_replace({expression},"{_FIGURE}","{figure}","","")'
    return f'label_replace({with_figure},"{_SERIES}","{position}","","")'


def _card_labels(exporter: Exporter, samples: Sequence[Sample]) -> list[str]:
    """The labels that tell one card from another. Where a card has no lasting id, its host's names must serve."""
    labels = [*exporter.lasting_labels, exporter.index_label, *filter(None, [exporter.slice_label])]
    card_ids = {_first_value(sample.labels, exporter.lasting_labels) or "" for sample in samples}
    if any(_PLACEHOLDER.fullmatch(card_id) for card_id in card_ids):
        labels += _HOST_LABELS
    return list(dict.fromkeys(spelling for label in labels for spelling in _spellings(label)))


def _by_card(samples: Sequence[Sample], card_labels: Sequence[str]) -> Iterable[_Card]:
    def series_of(labels: Labels) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in labels.items() if item[0] != _FIGURE)

    times = {series_of(labels): value for labels, value in samples if labels.get(_FIGURE) == "time"}
    cards: defaultdict[tuple[str | None, ...], _Card] = defaultdict(_Card)
    for labels, value in samples:
        card = cards[tuple(map(labels.get, card_labels))]
        match labels.get(_FIGURE):
            case "now" if series_of(labels) in times:
                card.current.append((_Reading(times[series_of(labels)], value), labels))
            case "recent":
                card.recent.append(labels)
            case "memory":
                position = int(labels[_SERIES])
                card.memory[position] = max(value, card.memory.get(position, 0))
            case "peak":
                card.peak = max(value, card.peak or 0)
            case "watched":
                card.watched = value
    return cards.values()


def _measurement(exporter: Exporter, card: _Card, at: datetime, seconds: int) -> Measurement:
    newest, labels = max(card.current, key=lambda found: found[0])
    # A shared card has a series for each job, and a card that is scraped twice has two that are a few seconds apart.
    current = [labels for reading, labels in card.current if newest.at - reading.at < _LEAST_STEP]
    is_silent = at.timestamp() - newest.at > LONGEST_SILENCE
    index = _first_value(labels, [exporter.index_label]) or ""
    # A chip without HBM may report none in use, beside the memory that it does have.
    memory = [card.memory[position] for position in sorted(card.memory)]
    return Measurement(
        resource_class=exporter.resource_class,
        hosts=tuple(dict.fromkeys(_hosts(labels))),
        index=int(index) if index.isdecimal() and len(index) < 9 else None,
        uuid=_first_value(labels, exporter.uuid_labels),
        slice_id=_first_value(labels, filter(None, [exporter.slice_label])),
        job_ids=_job_ids(exporter, current),
        recent_job_ids=_job_ids(exporter, [*current, *card.recent]),
        now=None if is_silent else newest.percent,
        peak=max(newest.percent, card.peak or 0),
        seconds=seconds if card.peak is not None and card.watched >= 1 and not is_silent else 0,
        memory_used=int(next(filter(None, memory), 0)) if memory else None,
    )


def _spellings(label: str) -> tuple[str, str]:
    """Prometheus renames each label of an exporter that clashes with one of its own, such as `namespace`."""
    return f"exported_{label}", label


def _first_value(labels: Labels, names: Iterable[str]) -> str | None:
    return next((labels[spelling] for name in names for spelling in _spellings(name) if spelling in labels), None)


def _hosts(labels: Labels) -> list[str]:
    found = [labels[spelling] for label in _HOST_LABELS for spelling in _spellings(label) if spelling in labels]
    return [re.sub(r":\d+$", "", host).strip("[]") for host in found]


def _job_ids(exporter: Exporter, series: Iterable[Labels]) -> tuple[str, ...]:
    job_ids = []
    for labels in series:
        for namespace_label, pod_label in exporter.pod_labels:
            namespace, pod = _first_value(labels, [namespace_label]), _first_value(labels, [pod_label])
            if namespace and pod:
                job_ids.append(f"{namespace}/{pod}")
        if job_id := _first_value(labels, filter(None, [exporter.job_label])):
            job_ids.append(job_id)
    return tuple(dict.fromkeys(job_ids))
