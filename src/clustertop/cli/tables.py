"""What every table command does: read, filter, sort, print in the chosen format, and set the exit status."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import click

from clustertop.analysis.hidden import UNMATCHABLE
from clustertop.answers.declarations import Context, Declaration, Table
from clustertop.answers.parameters import Typed
from clustertop.cli.exit_status import EXIT_BY_VERDICT, EXIT_DOWN, EXIT_NO
from clustertop.cli.fleet import exit_if_down, read_fleet, resolve_entries, tell_problems
from clustertop.cli.history_options import history_location
from clustertop.cli.options import Settings
from clustertop.cli.output import formatted, show_answer
from clustertop.cli.progress import progress
from clustertop.cli.terminal import tell
from clustertop.config.resolver import ConfiguredSource
from clustertop.history.on_demand import stored_past
from clustertop.model import Report
from clustertop.model.units import now
from clustertop.render.data import as_csv
from clustertop.render.text import Look
from clustertop.text import some_of, split_commas

if TYPE_CHECKING:
    from clustertop.answers.past.common import PastTable


def show_table(table: Table[Any], chosen: Settings, typed: Typed) -> None:
    """`typed` has the values of the command's own flags. Those that all tables share are in `chosen`."""
    asked = table.context((), chosen.with_filters(typed), as_flags=True, sort=split_commas(chosen.sort))
    if follower := table.follower(asked):
        from clustertop.cli.follow import follow

        follow(follower)
    elif (wanted := table.needs_past(asked)) and not wanted.is_optional:
        from clustertop.cli.past import show_past_table

        show_past_table(cast("PastTable[Any]", table), asked)
    elif chosen.watch is None:
        _show_once(table, chosen, asked)
    else:
        _watch(table, chosen, asked)


def _show_once(table: Table[Any], chosen: Settings, asked: Context) -> None:
    readings = read_fleet(resolve_entries(), table.needs_finished_jobs(asked), limits=table.needs_limits(asked))
    with progress(lambda: ["Prometheus"]) if table.measured_over else nullcontext():
        context = _filled(table, asked, [(reading.report, reading.entry) for reading in readings])
    rows = table.rows(context)
    show_answer(
        table.document(context, rows), partial(table.lines, context, rows), partial(as_csv, table.row_type, rows)
    )

    already_told = table.layout_tells if chosen.wants_text else ()
    if "warnings" not in already_told:
        for warning in table.warnings(context):
            tell(f"warning: {warning}", "warn")
    for warning in _unmatchable_filters(table, context):
        tell(f"warning: {warning}", "warn")
    tell_problems(context.reports, errors="errors" not in already_told)
    if verdict := table.verdict(context, rows):
        if not rows:
            tell(table.why_empty(context) if verdict == "yes" else "Too little is known to say that all is well.")
        click.get_current_context().exit(EXIT_BY_VERDICT[verdict])
    if not rows and "emptiness" not in table.layout_tells:
        _explain_no_rows(table, context)
    exit_if_down(context.reports)
    if any(measured.error for measured in context.measurements.values()):
        click.get_current_context().exit(EXIT_DOWN)


def _unmatchable_filters(table: Table[Any], context: Context) -> list[str]:
    clusters = sorted(table.unmatchable(context))
    return [f"{some_of(clusters)}: {UNMATCHABLE.message}"] if clusters else []


def _explain_no_rows(table: Table[Any], context: Context) -> None:
    """A cluster that is down has had its own error line, so it is not named again here."""
    readable = replace(context, reports=[report for report in context.reports if report.snapshot])
    if table.incomplete(readable):
        tell(table.why_empty(readable))
        return
    exit_if_down(context.reports)
    tell(table.why_empty(context))
    if context.filters.names and not table.when_empty:
        click.get_current_context().exit(EXIT_NO)


def _watch(table: Table[Any], chosen: Settings, asked: Context) -> None:
    from clustertop.cli.watch import Printout, watch_fleet
    from clustertop.fleet.state import FleetState
    from clustertop.measurements.fetching import LEAST_INTERVAL

    if table.verdict(asked, ()):
        raise click.UsageError("--watch never ends, so it has no exit status for --check; leave one of them out")

    def printout(state: FleetState, look: Look) -> Printout:
        context = _filled(table, asked, list(zip(state.reports, state.entries, strict=True)))
        rows = table.rows(context)
        layout, csv = partial(table.lines, context, rows), partial(as_csv, table.row_type, rows)
        content = formatted(chosen, look, table.document(context, rows), layout, csv)
        if_empty = None if rows or "emptiness" in table.layout_tells else table.why_empty(context)
        # A redrawn table may be cut before the lines in which its layout gives the warnings.
        already_told = chosen.wants_text and "warnings" in table.layout_tells and not look.terminal
        warnings = () if already_told else table.warnings(context)
        return Printout(content, if_empty, [*warnings, *_unmatchable_filters(table, context)])

    entries = resolve_entries()
    asks_prometheus = table.measured_over and any(entry.shared.prometheus for entry in entries)
    floor = LEAST_INTERVAL if asks_prometheus else 0
    watch_fleet(entries, printout, table.needs_finished_jobs(asked), floor, table.needs_limits(asked))


def _filled(table: Table[Any], asked: Context, clusters: Sequence[tuple[Report, ConfiguredSource]]) -> Context:
    """Adds what was read to the context of what was asked."""
    measurements = {}
    if table.measured_over:
        from clustertop.measurements.fetching import fetch_measurements

        measurements = fetch_measurements(clusters, table.measured_over(asked))
    context = replace(asked, reports=[report for report, _ in clusters], measurements=measurements, now=now())
    return past_added(table, context, [entry for _, entry in clusters])


def with_stored_past(context: Context, entries: Sequence[ConfiguredSource]) -> Context:
    def warn(message: str) -> None:
        tell(f"warning: {message}", "warn")

    return replace(context, stored_past=partial(stored_past, history_location, warn, entries))


def past_added(declared: Declaration, context: Context, entries: Sequence[ConfiguredSource]) -> Context:
    if declared.needs_past(context) is None:
        return with_stored_past(context, entries)
    from clustertop.cli.past import with_past

    return with_past(declared, context, entries)
