"""`doctor`'s step for the option `prometheus`: the questions that `idle` asks, over a short window."""

from functools import partial

from msgspec import structs

from clustertop.doctor.records import Detail, Step
from clustertop.model import SourceError
from clustertop.model.units import now
from clustertop.sources.address import SharedOptions
from clustertop.sources.diagnosis import Outcome
from clustertop.text import counted
from clustertop.transport.deadline import Deadline, in_background

_WINDOW_SECONDS = 60
_GRACE_SECONDS = 0.5
_WRONG_OPTION = "config", "unreadable"
_FIXES = {
    "unauthorized": "give its token with prometheus_token_file or prometheus_token_env",
    "tls": "if the site has its own certificate authority, name it with prometheus_ca_file",
    "not_found": "give the option prometheus the server's base URL, without /api/v1 or /graph",
}


def check_prometheus(options: SharedOptions, deadline: Deadline) -> Step:
    from clustertop.measurements.cards import measure_cards

    asked = in_background(partial(measure_cards, options, now(), _WINDOW_SECONDS, deadline))
    try:
        found = deadline.result(asked, "Prometheus", _GRACE_SECONDS)
    except SourceError as error:
        # Only `idle` needs it, so an outage there is no failure of the cluster.
        outcome: Outcome = "failed" if error.code in _WRONG_OPTION else "warning"
        detail = Detail(str(error), error.code, _FIXES.get(error.code))
        return Step("prometheus", outcome, (detail,))
    if found.warnings:
        return Step("prometheus", "warning", (Detail(f"it answers only in part: {found.warnings[0]}"),))
    if found.cards:
        return Step("prometheus", "passed", (Detail(f"it has series for {counted(len(found.cards), 'device')}"),))
    fix = "have it scrape dcgm-exporter, AMD's device-metrics-exporter or Ascend's npu-exporter"
    if options.prometheus_selector:
        fix = f"check prometheus_selector against the labels of the exporter's series, or {fix}"
    return Step("prometheus", "warning", (Detail("it answers, but has no current series of a card", fix=fix),))


def stray_options(options: SharedOptions) -> list[Step]:
    """Warns of `prometheus_*` options that are set although the option `prometheus` is not."""
    stray = [key for key, value in structs.asdict(options).items() if value and key.startswith("prometheus_")]
    if not stray:
        return []
    detail = Detail(f"{stray[0]} has no effect without the option prometheus", fix='add prometheus = "URL"')
    return [Step("prometheus", "warning", (detail,))]
