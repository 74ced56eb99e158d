"""`--watch`, which prints a table after each round of reads."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import click

from clustertop.cli.fleet import read_progress
from clustertop.cli.options import USUAL_PACE, settings
from clustertop.cli.terminal import look_of, tell, write_data, write_lines
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.events import ProgramOutputs, output_lines
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import Refresher, RefreshPolicy
from clustertop.fleet.state import FleetState
from clustertop.model import ConfigError, Report
from clustertop.model.limit import EVERYBODYS_LIMITS, WantedLimits
from clustertop.model.units import in_viewers_zone
from clustertop.parsing.quantities import parse_duration
from clustertop.render.cells import Toned
from clustertop.render.freshness import age_warnings, oldness, stamps_of, troubles
from clustertop.render.pasting import CommandLine, continued
from clustertop.render.text import Look, text_width
from clustertop.text import counted, split_commas
from clustertop.transport.process import terminal_is_free

LONGEST_INTERVAL = 86_400.0

_HOME, _ERASE_BELOW, _CLEAR = "\x1b[H", "\x1b[J", "\x1b[2J"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
_BETWEEN = {"json": "", "yaml": "---\n"}


class Printout(NamedTuple):
    """One round of a table."""

    content: list[str] | str | Iterator[str]
    """Lines for people, or a document for programs."""
    if_empty: str | None = None
    warnings: Sequence[str] = ()


def refresh_policy(
    entries: Sequence[ConfiguredSource], typed: str | None, flag: str, floor: float = 0
) -> RefreshPolicy:
    """Makes the policy for the interval that was typed after `flag`."""
    if typed in (None, USUAL_PACE):
        return RefreshPolicy.for_sources(entries, None, floor)
    seconds = 0.0
    with suppress(ConfigError):
        seconds = parse_duration(typed or "")
    if not 0 < seconds <= LONGEST_INTERVAL:
        advice = f", or put a bare {flag} last" if flag == "--watch" else ""
        raise ConfigError(f"{flag} is {typed!r}; give seconds above 0 and up to a day, such as 10 or 2m{advice}")
    return RefreshPolicy.for_sources(entries, seconds, floor)


def watch_fleet(
    entries: Sequence[ConfiguredSource],
    printout: Callable[[FleetState, Look], Printout],
    finished_jobs: bool = False,
    floor: float = 0,
    limits: WantedLimits = EVERYBODYS_LIMITS,
) -> None:
    """Runs until Ctrl-C, or until nobody reads. A terminal is redrawn; anything else gets each round in turn."""
    chosen = settings()
    policy, output = refresh_policy(entries, chosen.watch, "--watch", floor), chosen.output or "table"
    redraws = output in ("table", "wide") and look_of(sys.stdout).terminal
    if policy.remark and not redraws:
        tell(policy.remark, "dim")
    # A redrawn screen would wipe out what goes to stderr, so there the outputs of programs are part of the screen.
    shows_outputs = redraws and look_of(sys.stderr).terminal
    monitor = Monitor(
        entries, policy.interval, patterns=split_commas(chosen.clusters), finished_jobs=finished_jobs, limits=limits
    )
    if not shows_outputs:
        monitor.subscribe(ProgramOutputs(lambda line: tell(line, "dim")))
    told: list[Toned] = []
    ages_told: dict[str, datetime] = {}
    terminal_is_free.set()  # A login may prompt, but only during the first read.
    with monitor:
        for number, state in enumerate(rounds(monitor, policy)):
            look, now = look_of(sys.stdout, wide=output == "wide"), monitor.clock.wall()
            content, if_empty, warnings = printout(state, look)
            notes = troubles(state.reports, now)
            if shows_outputs:
                notes += [Toned(line, "dim") for reading in state.routes for line in output_lines(reading)]
            notes += _remarks(state.reports, if_empty, warnings)
            if redraws and isinstance(content, list):
                is_cleared = number > 0 or write_data(_CLEAR)
                if not (is_cleared and _redraw(content, notes, _title(state, policy, look, now), look)):
                    return
                continue
            if not _append(content, _BETWEEN.get(output, "\n") if number else ""):
                return
            for note in notes:
                if note not in told:
                    tell(*note)
            told = notes
            _tell_ages(state.reports, now, ages_told)


def _tell_ages(reports: Sequence[Report], now: datetime, told: dict[str, datetime]) -> None:
    """Says once for each read that its figures are old. The age of a stale cluster is among its troubles."""
    for report in reports:
        if report.snapshot and report.status != "stale" and told.get(report.cluster) != report.snapshot.observed_at:
            for warning in age_warnings([report], now):
                tell(warning, "warn")
                told[report.cluster] = report.snapshot.observed_at


def _append(content: list[str] | str | Iterator[str], separator: str) -> bool:
    """Prints a round after the earlier ones, and returns whether anybody still reads them."""
    if not write_data(separator):
        return False
    return write_lines(content) if isinstance(content, list) else write_data(content)


def rounds(monitor: Monitor, policy: RefreshPolicy, seconds: float = math.inf) -> Iterator[FleetState]:
    """The first round has every cluster. Later ones wait only half an interval for those that are slow.

    The last is the first one after so many `seconds`.
    """
    end = monitor.clock.monotonic() + seconds
    refresher = Refresher(monitor, policy.floor, time.process_time if policy.adapts else None)
    with read_progress(monitor):
        state = monitor.wait()
    terminal_is_free.clear()
    while True:
        monitor.check_patterns()
        if state.problem:
            raise ConfigError(state.problem)
        yield state
        if (left := end - monitor.clock.monotonic()) <= 0:
            return
        _await_news(monitor, refresher, stamps_of(state.reports), min(left, 2 * policy.interval))
        state = monitor.wait(lambda _: not monitor.underway(), policy.interval / 2)


def _await_news(monitor: Monitor, refresher: Refresher, shown: object, seconds: float) -> None:
    """Waits for a new read, but only for so long, since ages change even while every cluster backs off.

    The time for which the refresher holds the reads back does not count.
    """
    while seconds > 0:
        refresher.check()
        step = min(1.0, seconds)
        if stamps_of(monitor.wait(lambda state: stamps_of(state.reports) != shown, step).reports) != shown:
            return
        if not refresher.rest:
            seconds -= step


def _remarks(reports: Sequence[Report], if_empty: str | None, warnings: Sequence[str]) -> list[Toned]:
    """Says why the table is empty, and then the warnings of the clusters that are ok and of the table itself."""
    remarks = [Toned(if_empty, None)] if if_empty else []
    for report in reports:
        if report.snapshot and report.status == "ok":
            for warning in report.snapshot.warnings:
                remarks.append(Toned(f"warning: {report.cluster}: {warning.message}", "warn"))
    return remarks + [Toned(f"warning: {warning}", "warn") for warning in warnings]


def _title(state: FleetState, policy: RefreshPolicy, look: Look, now: datetime) -> str:
    often = policy.remark or f"Every {policy.interval:g}s{' or slower' if state.paused else ''}."
    old = look.paint(oldness(state.reports, now, policy.interval), "warn")
    clock = look.paint(f"{in_viewers_zone(now):%H:%M:%S}", "dim")
    return "  ".join(filter(None, [clock, old, look.paint(f"{often} Ctrl-C stops.", "dim")]))


def _redraw(table: Sequence[str], notes: Sequence[Toned], title: str, look: Look) -> bool:
    """Draws in place, cut to the screen. What is wrong comes first, so that it is never cut off."""
    height = 0
    with suppress(OSError):
        height = os.get_terminal_size(sys.stdout.fileno()).lines
    room = max(4, (height or 24) - 1)
    said = _with_whole_commands([line for note in notes for line in look.wrap(*note)], look)
    lines = [title, *_cut(said, max(2, room // 3), look), *_with_whole_commands(table, look)]
    # Erasing comes first: after a full line, it would take that line's last character.
    frame = [f"\x1b[K{line}" for line in _cut(lines, room, look)]
    frame[0] = _HOME + _NO_WRAP + frame[0]
    try:
        return write_lines(frame) and write_data(_ERASE_BELOW)
    finally:
        write_data(_WRAP)  # also after Ctrl-C, or the shell's long lines would no longer wrap


def _with_whole_commands(lines: Sequence[str], look: Look) -> list[str]:
    """The screen cuts long lines, and a command without its end may be another command."""
    rows: list[str] = []
    for line in lines:
        too_long = isinstance(line, CommandLine) and text_width(click.unstyle(line)) > look.width
        rows += continued(CommandLine(line), look.width, text_width) if too_long else [line]
    return rows


def _cut(lines: list[str], most: int, look: Look) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], look.paint(f"and {counted(len(lines) - most + 1, 'more line')}", "dim")]
