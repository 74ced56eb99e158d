"""`--follow`, which prints a table's new rows as lines of JSON while it keeps reading."""

from collections.abc import Callable, Sequence

import click

from clustertop.cli.fleet import resolve_entries
from clustertop.cli.options import settings
from clustertop.cli.terminal import tell, write_data
from clustertop.cli.watch import refresh_policy, rounds
from clustertop.fleet.events import ProgramOutputs
from clustertop.fleet.monitor import Monitor
from clustertop.model import Report
from clustertop.model.limit import NO_LIMITS
from clustertop.render.cells import Toned
from clustertop.render.data import as_json
from clustertop.render.freshness import troubles
from clustertop.text import split_commas
from clustertop.transport.process import terminal_is_free


def follow(new_rows: Callable[[Report], Sequence[object]]) -> None:
    """Runs until Ctrl-C, or until nobody reads. `--watch` sets the interval."""
    chosen = settings()
    if chosen.output not in (None, "json"):
        raise click.UsageError(f"--follow prints lines of JSON; leave out -o {chosen.output}")
    entries = resolve_entries()
    policy = refresh_policy(entries, chosen.watch, "--watch")
    patterns = split_commas(chosen.clusters)
    monitor = Monitor(
        entries, policy.interval, patterns=patterns, finished_jobs=True, limits=NO_LIMITS, changes_at_once=True
    )
    monitor.subscribe(ProgramOutputs(lambda line: tell(line, "dim")))
    told: list[Toned] = []
    terminal_is_free.set()  # A login may prompt, but only during the first read.
    with monitor:
        for number, state in enumerate(rounds(monitor, policy)):
            lines = [as_json(row, indent=False) for report in state.reports for row in new_rows(report)]
            if lines and not write_data("".join(lines)):
                return
            if number == 0:
                tell(f"Following changes. {policy.remark or f'Every {policy.interval:g}s.'} Ctrl-C stops.", "dim")
            partial_reports = [report for report in state.reports if report.status == "partial"]
            notes = troubles(partial_reports, monitor.clock.wall())
            for note in notes:
                if note not in told:
                    tell(*note)
            told = notes
