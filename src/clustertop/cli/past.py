"""Reads the clusters and their past for a table or a question that needs one."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from clustertop.answers.declarations import Context, Declaration
from clustertop.answers.past.common import PastTable
from clustertop.cli.exit_status import EXIT_DOWN
from clustertop.cli.fleet import read_fleet, resolve_entries
from clustertop.cli.history_options import entries_with_own_past, history_location, reads_store_alone
from clustertop.cli.options import settings
from clustertop.cli.output import show_answer
from clustertop.cli.progress import progress
from clustertop.cli.terminal import tell, write_data
from clustertop.config.resolver import FALLBACK, ConfiguredSource
from clustertop.fleet.naming import UnknownClusterError
from clustertop.fleet.reading import Reading
from clustertop.history.location import StoreError
from clustertop.history.past import read_past, store_if_any
from clustertop.model import Viewer
from clustertop.model.past import WantedPast
from clustertop.parsing.times import parse_past_moment, parse_zone
from clustertop.render.data import as_csv
from clustertop.text import split_commas

if TYPE_CHECKING:
    from clustertop.history.store import Store


def with_past(declared: Declaration, context: Context, entries: Sequence[ConfiguredSource]) -> Context:
    """Adds the past that an answer about the present wants. `entries` are the sources of the context's reports."""
    if (wanted := declared.needs_past(context)) is None:
        return context
    readings = [
        Reading(entry=entry, key=report.cluster, report=report)
        for report, entry in zip(context.reports, entries, strict=True)
    ]
    try:
        with store_if_any(history_location()) as store:
            if settings().at and not entries_with_own_past():
                return _fetched(context, wanted, store, (), [report.cluster for report in context.reports])
            return _fetched(context, wanted, store, readings, None)
    except StoreError as error:
        tell(f"warning: {error}", "warn")
        return _fetched(context, wanted, None, readings, None)


def read_with_past(declared: Declaration, asked: Context) -> Context:
    """For an answer about the past. Without `--from`, every cluster of the store is in it, read now or not."""
    chosen = settings()
    if chosen.at:
        asked = replace(asked, now=parse_past_moment(chosen.at, asked.now, parse_zone(chosen.timezone)))
    wanted, patterns = declared.needs_past(asked), split_commas(chosen.clusters)
    assert wanted
    is_stored_moment = chosen.at and not entries_with_own_past()
    names_sources = not is_stored_moment and bool(chosen.addresses or chosen.context or chosen.kubeconfig)
    with store_if_any(history_location()) as store:
        readings: Sequence[Reading] = ()
        needs_reads = store is None or names_sources or wanted.asks_accounting
        if needs_reads and not (is_stored_moment or reads_store_alone()):
            entries = resolve_entries()
            # A pattern may name a cluster that only the store has, and this machine is nobody's cluster by default.
            with suppress(*([] if store is None or names_sources else [UnknownClusterError])):
                if store is None or entries[0].origin != FALLBACK:
                    readings = read_fleet(entries, finished_jobs=wanted.runs, limits=declared.needs_limits(asked))
        if store and patterns and not readings:
            from clustertop.history.clusters import stored_clusters

            with store.transaction() as connection:
                stored_clusters(connection, patterns)  # It refuses a pattern that matches none.
        context = replace(asked, reports=[reading.report for reading in readings])
        context = _fetched(context, wanted, store, readings, None if names_sources else patterns)
    read, login = {report.cluster for report in context.reports}, _login()
    return replace(
        context, past=[past if past.cluster in read else replace(past, viewer=login) for past in context.past]
    )


def show_past_table(table: PastTable[Any], asked: Context) -> None:
    if settings().watch is not None:
        raise click.UsageError(f"--watch does not apply to {table.name}, which is about the past")
    context = read_with_past(table, asked)
    rows = table.rows(context)
    if table.page and settings().output == "html":
        write_data(table.page(context, rows))
    else:
        layout, csv = partial(table.lines, context, rows), partial(as_csv, table.row_type, rows)
        show_answer(table.document(context, rows), layout, csv)
    for warning in *table.warnings(context), *table.notes(context):
        tell(f"warning: {warning}", "warn")
    for past in context.past:
        if past.error:
            tell(f"error: {past.cluster}: {past.error}", "bad")
    if not rows:
        tell(table.why_empty(context))
    if table.knows_nothing(context) or any(past.error for past in context.past):
        click.get_current_context().exit(EXIT_DOWN)


def _fetched(
    context: Context,
    wanted: WantedPast,
    store: "Store | None",
    readings: Sequence[Reading],
    others: Sequence[str] | None,
) -> Context:
    notes = ["the history" if store else "the accounting"]
    with progress(lambda: notes[-1:]):
        past = read_past(wanted, store, readings, context.now, other_clusters=others, progress=notes.append)
    return replace(context, past=past)


def _login() -> Viewer | None:
    """Who the user is on a cluster that was not read now can only be taken from this machine."""
    with suppress(KeyError, OSError):
        return Viewer(user=getpass.getuser())
    return None
