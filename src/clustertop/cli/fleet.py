"""Reads the clusters that the command line names, and says what went wrong."""

import logging
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

import click

from clustertop.answers.caveats import read_errors, read_warnings
from clustertop.cli import seen_names
from clustertop.cli.exit_status import EXIT_DOWN
from clustertop.cli.history_options import chosen_config, entries_at
from clustertop.cli.options import settings
from clustertop.cli.progress import progress
from clustertop.cli.terminal import tell
from clustertop.config.file import read_timeout
from clustertop.config.resolver import FALLBACK, ConfiguredSource, Resolver
from clustertop.fleet.events import output_lines
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading
from clustertop.model import Report
from clustertop.model.limit import EVERYBODYS_LIMITS, WantedLimits
from clustertop.model.units import now, times_shown_in
from clustertop.render.freshness import age_warnings
from clustertop.sources.schedulers import contexts, has_contexts
from clustertop.text import split_commas
from clustertop.transport.process import terminal_is_free


def resolve_entries(resolver_type: type[Resolver] = Resolver) -> list[ConfiguredSource]:
    chosen = settings()
    if chosen.debug:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("clustertop").setLevel(logging.DEBUG)
    if chosen.timezone and not chosen.has_resolved:
        from clustertop.parsing.times import parse_zone

        click.get_current_context().with_resource(times_shown_in(parse_zone(chosen.timezone)))
    if chosen.at:
        return entries_at(chosen.at)
    if chosen.has_resolved:
        chosen.loaded_config = None
    chosen.has_resolved = True
    flags = {"context": chosen.context, "kubeconfig": chosen.kubeconfig, "namespace": chosen.queue}
    given = {name: value for name, value in flags.items() if value}
    resolver = resolver_type(chosen_config(), read_timeout(chosen.timeout), given)
    implied = [contexts().address("")] if chosen.context or chosen.kubeconfig else chosen.default_addresses
    entries = resolver.entries(chosen.addresses or implied)
    reads_contexts = any(has_contexts(entry.address.scheme) for entry in entries)
    if chosen.context and not reads_contexts:
        address = shlex.quote(contexts().address(chosen.context))
        raise click.UsageError(f"--context does not apply to these sources; add --from {address}")
    if chosen.kubeconfig and not chosen.all_contexts and not reads_contexts:
        raise click.UsageError(f"--kubeconfig does not apply to these sources; add --from {contexts().address('')}")
    return resolver.with_all_contexts(entries) if chosen.all_contexts else entries


def read_fleet(
    entries: Sequence[ConfiguredSource],
    finished_jobs: bool = False,
    *,
    limits: WantedLimits = EVERYBODYS_LIMITS,
    keep_records: bool = False,
    every_route: bool = False,
) -> Sequence[Reading]:
    """Reads the clusters once. With `every_route`, several routes to one cluster are not merged."""
    terminal_is_free.set()
    patterns = split_commas(settings().clusters)
    monitor = Monitor(entries, patterns=patterns, finished_jobs=finished_jobs, limits=limits, keep_records=keep_records)
    with read_progress(monitor):
        state = monitor.read_once()
    readings = state.routes if every_route else state.readings
    if not settings().at:
        seen_names.remember(settings().source_words, state.reports)
    lines = [line for reading in state.routes for line in output_lines(reading)]
    click.get_current_context().call_on_close(partial(_tell_program_outputs, lines))
    if entries[0].origin == FALLBACK:
        click.get_current_context().call_on_close(_say_how_to_add_a_cluster)
    return readings


def read_progress(monitor: Monitor) -> AbstractContextManager[None]:
    """Says on stderr which clusters the monitor is still reading, while the block runs."""
    return progress(lambda: [f"{name} ({note})" if note else name for name, note in monitor.underway()])


def read_reports(finished_jobs: bool = False) -> list[Report]:
    return [reading.report for reading in read_fleet(resolve_entries(), finished_jobs)]


def tell_problems(reports: Sequence[Report], errors: bool = True) -> None:
    """Call it after the data, where the eye ends up. A warning that several clusters share is said once.

    Without `errors`, the data has a heading for each cluster, which gives its error and its age.
    """
    context, typed = click.get_current_context(), [queue] if (queue := settings().queue) else []
    # Only fit and when take several queues, with commas.
    queues = split_commas(typed) if context.command.name in ("fit", "when") else typed
    needs_viewer = bool(context.params.get("mine") and not context.params.get("as"))
    for warning in read_warnings(reports, queues, needs_viewer=needs_viewer):
        tell(f"warning: {warning}", "warn")
    if not errors:
        return
    for sentence in age_warnings(reports, now()):
        tell(sentence, "warn")
    for error in read_errors(reports):
        tell(f"error: {error}", "bad")


def tell_not_narrowed() -> None:
    """What is saved is often shared, and people expect -n to leave the others out."""
    if settings().queue:
        tell("warning: -n does not narrow what is saved; it holds every namespace and queue that you may read", "warn")


def exit_if_down(reports: Sequence[Report]) -> None:
    if any(report.status == "down" for report in reports):
        click.get_current_context().exit(EXIT_DOWN)


def _tell_program_outputs(lines: Sequence[str]) -> None:
    for line in lines:
        tell(line, "dim")


def _say_how_to_add_a_cluster() -> None:
    tell(
        "No cluster is set up, so this is the local machine. Add one with `clustertop clusters add NAME ADDRESS`, "
        "or look around with `clustertop --from demo:`.",
        "dim",
    )
