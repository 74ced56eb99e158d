"""`clustertop record`."""

import signal
import threading
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING

import click

from clustertop.cli.exit_status import EXIT_DOWN
from clustertop.cli.fleet import read_progress, resolve_entries, tell_problems
from clustertop.cli.help import Command
from clustertop.cli.history_options import chosen_recording, history_location, interval_seconds, recording_options
from clustertop.cli.options import history_option, settings, timezone_option, whole_source_options
from clustertop.cli.terminal import tell
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.events import ProgramOutputs, output_lines
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.reading import Reading
from clustertop.fleet.state import FleetState
from clustertop.model import ClustertopError, SourceError
from clustertop.model.units import now
from clustertop.render import cells
from clustertop.text import split_commas
from clustertop.transport.deadline import in_slices
from clustertop.transport.process import terminal_is_free

if TYPE_CHECKING:
    from clustertop.history.recorder import Imported, Recorder


@click.command(
    "record",
    cls=Command,
    epilog="""\b
Examples:
  clustertop record                     until it is stopped
  clustertop record --once              one read, as from cron
  clustertop record --backfill 90d      first import the scheduler's accounting
  clustertop record --once --from hpc=sacct.txt
  clustertop nodes --at "yesterday 03:00"

Exit status: 0 fine, 2 wrong usage or config, 3 the history is unusable or, with --once, a cluster was not recorded.""",
)
@click.option("--once", is_flag=True, help="Store one read of each cluster, and end.")
@click.option("--interval", metavar="SECONDS", help="How often to read each cluster.  [default: 60]")
@click.option("--backfill", metavar="TIME", help="First import the scheduler's accounting from this time on.")
@recording_options
@history_option
@timezone_option
@whole_source_options
def command(once: bool, interval: str | None, backfill: str | None, max_gap: str | None, keep: str | None) -> None:
    """Keep what changes in each cluster, for --at, history, events and report."""
    from clustertop.history.recorder import Recorder
    from clustertop.parsing.times import parse_past_moment, parse_zone

    if once and interval:
        raise click.UsageError("--once and --interval contradict each other; give one")
    seconds = None if once else interval_seconds(interval or "60")
    since = parse_past_moment(backfill, now(), parse_zone(settings().timezone)) if backfill else None
    recording = chosen_recording(history_location(), max_gap, keep, seconds, has_finished_jobs=True)
    entries = resolve_entries()
    if settings().queue:
        tell("warning: -n does not narrow what is recorded; it holds every namespace that you may read", "warn")
    with closing(Recorder(recording)) as recorder:
        recorder.open()
        if once or since:
            is_whole = _record_once(recorder, entries, since)
            if once and not is_whole:
                click.get_current_context().exit(EXIT_DOWN)
        if seconds:
            _keep_recording(recorder, entries, seconds)


def _record_once(recorder: "Recorder", entries: Sequence[ConfiguredSource], since: datetime | None) -> bool:
    from clustertop.history.recorder import complaint_about
    from clustertop.history.writer import REFUSALS, Outcome

    terminal_is_free.set()
    monitor = Monitor(entries, patterns=split_commas(settings().clusters), finished_jobs="if cheap")
    with read_progress(monitor):
        monitor.read_once()
    readings = monitor.own_readings()
    for line in (line for reading in readings for line in output_lines(reading)):
        tell(line, "dim")
    is_whole = all(reading.report.snapshot for reading in readings)
    shown = []
    # Saved files may be of one cluster at several times, and only a read that is newer than the last is stored.
    for reading in sorted(readings, key=lambda reading: (_time_of(reading), reading.report.status != "ok")):
        outcome, name = recorder.store(reading), reading.report.cluster
        if outcome is None:
            continue
        if outcome in REFUSALS:
            tell(f"error: {name} was not recorded: {complaint_about(outcome)}", "bad")
            is_whole = False
            continue
        if outcome == Outcome.LEASED_TO_ANOTHER:
            tell(f"{name}: {complaint_about(outcome)}, so this read was left out", "dim")
        elif outcome == Outcome.NOT_NEWER:
            tell(f"{name}: the history has this read or a later one, so it was left out", "dim")
        if outcome != Outcome.EMPTY:
            shown.append(reading.report)
        if outcome != Outcome.FAILED and (since or outcome != Outcome.LEASED_TO_ANOTHER):
            is_whole = _import(recorder, reading, since, is_all_it_has=outcome == Outcome.EMPTY) and is_whole
    tell_problems([report for report in shown if report.snapshot], errors=False)
    tell_problems([report for report in shown if not report.snapshot])
    return is_whole


def _time_of(reading: Reading) -> datetime:
    return reading.report.snapshot.observed_at if reading.report.snapshot else reading.report.attempted_at


def _import(recorder: "Recorder", reading: Reading, since: datetime | None, *, is_all_it_has: bool) -> bool:
    """Returns whether the accounting that was asked for is in the store."""
    name, was_asked_for = reading.report.cluster, bool(since) or is_all_it_has

    def show(imported: "Imported") -> None:
        if was_asked_for and imported.until:
            tell(f"{name}: accounting up to {cells.moment(imported.until)}, {imported.runs:,} new runs so far", "dim")

    try:
        imported = recorder.import_accounting(reading, since, show)
    except SourceError as error:
        if was_asked_for:
            tell(f"error: {name}: {error}. The same command goes on where this one stopped.", "bad")
        elif error.code != "not_found":
            tell(f"warning: {name}: jobs that are too short to see were not recorded: {error}", "warn")
        return not was_asked_for
    if imported is None and was_asked_for:
        tell(f"warning: {name} has no accounting to import", "warn")
    for warning in imported.warnings if imported else ():
        tell(f"warning: {name}: {warning}", "warn")
    return imported is not None or not is_all_it_has


def _keep_recording(recorder: "Recorder", entries: Sequence[ConfiguredSource], interval: float) -> None:
    from clustertop.history.recorder import complaint_about
    from clustertop.history.subscriber import RecordingSubscriber
    from clustertop.history.writer import Outcome
    from clustertop.server.outage_log import OutageLog

    outages, stopping = OutageLog(tell), threading.Event()

    def log_outages(state: FleetState) -> None:
        outages.update(state.reports, state.problem)

    signal.signal(signal.SIGTERM, lambda number, frame: stopping.set())
    patterns = split_commas(settings().clusters)
    monitor = Monitor(entries, interval, patterns=patterns, finished_jobs="if cheap", on_change=log_outages)
    subscriber = RecordingSubscriber(recorder, tell)
    monitor.subscribe(subscriber)
    monitor.subscribe(ProgramOutputs(tell))
    tell(f"recording to {recorder.recording.location}, and reading each cluster every {interval:g} s")

    def has_been_stopped(seconds: float) -> bool:
        monitor.check_patterns()
        state = monitor.state()
        hidden = [report.snapshot and report.snapshot.names_hidden for report in state.reports]
        if hidden and all(hidden) and not state.first_reads:
            raise ClustertopError(f"nothing can be recorded: {complaint_about(Outcome.NAMES_HIDDEN)}")
        return stopping.wait(seconds)

    with subscriber, monitor:
        in_slices(has_been_stopped)
    tell("stopped")
