"""What must be said beside an answer, so that a dead or half-read cluster never passes for an empty one."""

from collections.abc import Sequence

from clustertop.analysis.hidden import UNMATCHABLE
from clustertop.answers.declarations import Context, Declaration, Table
from clustertop.answers.parameters import QUEUE
from clustertop.model import Report
from clustertop.render.freshness import age_warnings
from clustertop.text import safe, said_once, some_of, split_commas, suggestion


def read_errors(reports: Sequence[Report]) -> list[str]:
    return [f"{report.cluster} is {report.status}: {report.error}" for report in reports if report.error]


def read_warnings(reports: Sequence[Report], queues: Sequence[str], *, needs_viewer: bool) -> list[str]:
    """`queues` are those that the user named."""
    warnings = said_once(
        (report.cluster, warning.message)
        for report in reports
        for warning in (report.snapshot.warnings if report.snapshot else ())
    )
    unknown = [report.cluster for report in reports if report.snapshot and report.snapshot.viewer is None]
    if unknown and needs_viewer:
        warnings.append(f"{some_of(unknown)}: it is unknown who you are there; pick jobs with --user or -n")
    listed = [report.snapshot.queues if report.snapshot else None for report in reports]
    known = {queue.name for of_cluster in listed for queue in of_cluster or ()}
    if known and not known.issuperset(queues):  # A hidden partition is named only by its nodes.
        nodes = (node for report in reports if report.snapshot for node in report.snapshot.nodes or ())
        known.update(name for node in nodes for name in node.queues)
    for wanted in queues:
        if known and None not in listed and wanted not in known:
            warnings.append(f"no namespace or queue {wanted!r} was seen; {suggestion(wanted, known)}")
    return warnings


def failures_of(declared: Declaration, context: Context) -> list[str]:
    """The clusters, accountings and Prometheus servers that the answer needed and that could not be read."""
    if (wanted := declared.needs_past(context)) and not wanted.is_optional:
        return [f"{past.cluster}: {past.error}" for past in context.past if past.error]
    measuring = [f"{name}: {measured.error}" for name, measured in context.measurements.items() if measured.error]
    return [*read_errors(context.reports), *measuring]


def caveats_of(declared: Declaration, context: Context, *, beside_layout: bool = True) -> list[str]:
    """What the command says on stderr, errors first, as lines that are safe to print."""
    from clustertop.answers.past.common import PastTable

    warnings: list[str] = []
    ages: list[str] = []
    if isinstance(declared, Table):
        warnings += [] if beside_layout and "warnings" in declared.layout_tells else declared.warnings(context)
        if unmatchable := sorted(declared.unmatchable(context)):
            warnings.append(f"{some_of(unmatchable)}: {UNMATCHABLE.message}")
    if isinstance(declared, PastTable):
        warnings += declared.notes(context)
    else:
        queue = context.filters.queue
        queues = [queue] if queue else split_commas(context.parameters.get(QUEUE.name) or ())
        warnings += read_warnings(context.reports, queues, needs_viewer=context.filters.mine)
        ages = age_warnings(context.reports, context.now)
    errors = [f"error: {failure}" for failure in failures_of(declared, context)]
    return list(map(safe, [*errors, *(f"warning: {warning}" for warning in warnings), *ages]))
