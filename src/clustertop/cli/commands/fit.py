"""`clustertop fit`, which adds a job file, its rewriting and waiting to the catalog's question."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import click

from clustertop.answers.declarations import Context
from clustertop.answers.emit import Emitted, changed_needs, emit, emitting_remarks
from clustertop.answers.fit import fit_lines, is_settled, joining_advice
from clustertop.answers.questions import FIT, fit, request_in, with_forecast
from clustertop.cli.exit_status import EXIT_BY_VERDICT
from clustertop.cli.fleet import read_fleet, resolve_entries, tell_problems
from clustertop.cli.from_catalog import answer_options, described, own_options, typed_values
from clustertop.cli.options import settings
from clustertop.cli.output import show_answer
from clustertop.cli.tables import with_stored_past
from clustertop.cli.terminal import tell, write_data
from clustertop.cli.watch import rounds
from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.events import ProgramOutputs
from clustertop.fleet.monitor import Monitor
from clustertop.fleet.refreshing import SHARE_OF_A_CORE, RefreshPolicy
from clustertop.model import ConfigError, Report
from clustertop.parsing.quantities import parse_duration
from clustertop.render.cells import duration
from clustertop.sources.job_files import read_job_file
from clustertop.text import split_commas
from clustertop.transport.process import terminal_is_free

SECONDS_BETWEEN_LOOKS = 30.0


@click.command("fit", **described(FIT))
@own_options(FIT)
@click.option("-f", "--file", type=click.Path(allow_dash=True), help="Read it from a manifest or batch script.")
@click.option("--emit", "emits", is_flag=True, help="Print the file, changed only so that it goes where it starts now.")
@click.option("--wait", is_flag=True, help="Keep looking until there is room.")
@click.option("--max-wait", metavar="DURATION", help="Wait, but give up after this long.  [default: 24h]")
@answer_options
def command(file: str | None, emits: bool, wait: bool, max_wait: str | None, **values: Any) -> None:
    chosen = settings()
    patience = parse_duration(max_wait or "24h") if wait or max_wait else 0
    if any(address.rpartition("=")[2] == "-" for address in chosen.addresses) and (patience or file == "-"):
        raise ConfigError("stdin can be read only once; give --from a cluster or a file")
    asked = FIT.context((), chosen.with_filters(typed_values(FIT, values)), as_flags=True)
    if emits:
        _check_emitting(file, asked)
    own_file = read_job_file(file) if file else None
    request = request_in(replace(asked, request=own_file.request if own_file else None))

    def judge(reports: Sequence[Report]) -> Emitted:
        seen = replace(asked, reports=reports).reports
        return emit(seen, own_file, request) if emits and own_file else Emitted(fit(seen, request))

    entries = resolve_entries()
    reports, found = _look_until_room(asked, entries, judge, patience)
    if emits:
        if found.text:
            write_data(found.text)
        for sentence in emitting_remarks(found):
            tell(sentence)
    else:
        answer = with_forecast(found.answer, with_stored_past(replace(asked, reports=reports), entries))
        show_answer(answer, lambda look: fit_lines(answer, look))
    tell_problems(reports)
    click.get_current_context().exit(EXIT_BY_VERDICT[found.verdict if emits else found.answer.verdict])


def _check_emitting(file: str | None, asked: Context) -> None:
    if not file:
        raise click.UsageError("--emit prints your own job file; name it with -f")
    if settings().output in ("json", "yaml"):
        raise click.UsageError("--emit prints the file in its own format; leave out -o")
    if typed := changed_needs(asked):
        flag = typed[0].replace("_", "-")
        raise click.UsageError(f"--emit never changes what a job asks for; put --{flag} into the file itself")


def _look_until_room(
    asked: Context, entries: Sequence[ConfiguredSource], judge: Callable[[Sequence[Report]], Emitted], patience: float
) -> tuple[Sequence[Report], Emitted]:
    has_advised = False
    with closing(_reads(asked, entries, patience)) as reads:
        for look, reports in enumerate(reads):
            found = judge(reports)
            if found.text or is_settled(found.answer) or not patience:
                break
            if look == 0:
                tell_problems(reports)
                tell(f"No room yet; looking again for up to {duration(patience)}. Ctrl-C stops.", "dim")
            if not has_advised and (advice := joining_advice(found.answer)):
                has_advised = True
                tell(advice, "warn")
    return reports, found


def _reads(
    asked: Context, entries: Sequence[ConfiguredSource], patience: float
) -> Generator[Sequence[Report], None, None]:
    limits = FIT.needs_limits(asked)
    if not patience:
        yield [reading.report for reading in read_fleet(entries, limits=limits)]
        return
    policy = RefreshPolicy.for_sources(entries, SECONDS_BETWEEN_LOOKS)
    patterns = split_commas(settings().clusters)
    monitor = Monitor(entries, policy.interval, patterns=patterns, limits=limits, changes_at_once=True)
    monitor.subscribe(ProgramOutputs(lambda line: tell(line, "dim")))
    terminal_is_free.set()  # A login may prompt, but only during the first read.
    with monitor:
        for state in rounds(monitor, policy, patience):
            began = time.monotonic()
            yield state.reports
            # A big cluster changes all the time, and judging it after each change would keep a core busy.
            time.sleep(min((time.monotonic() - began) / SHARE_OF_A_CORE, policy.interval))
