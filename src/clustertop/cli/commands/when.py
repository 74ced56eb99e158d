"""`clustertop when`, which adds a job file, the backtest and the usual week to the catalog's question."""

from dataclasses import replace
from typing import Any

import click

from clustertop.answers.past.common import period_parameters
from clustertop.answers.when import WAITING_JOB, WHEN, asked_in, when_in
from clustertop.answers.when_backtest import BACKTEST, WHOLE_PERIOD
from clustertop.answers.when_usually import USUAL_PERIOD, USUALLY
from clustertop.cli.exit_status import EXIT_BY_VERDICT
from clustertop.cli.fleet import read_fleet, resolve_entries, tell_problems
from clustertop.cli.from_catalog import described, own_options, typed_values
from clustertop.cli.options import output_option, past_options, settings, source_options
from clustertop.cli.output import show_answer
from clustertop.cli.past import show_past_table, with_past
from clustertop.model import ConfigError
from clustertop.model.units import now
from clustertop.sources.job_files import read_request

_USUAL_PERIODS = f"{USUAL_PERIOD} for --usually, {WHOLE_PERIOD} for --backtest"


@click.command("when", **described(WHEN))
@own_options(WHEN)
@click.option("-f", "--file", type=click.Path(allow_dash=True), help="Read it from a manifest or batch script.")
@click.option("--backtest", is_flag=True, help="Show how well the forecast has done on the recorded jobs.")
@click.option("--usually", is_flag=True, help="Show at which hours of the week this request had room.")
@own_options(replace(BACKTEST, parameters=period_parameters(_USUAL_PERIODS)))
@output_option("table", "wide", "json", "yaml", "csv", "name")
@past_options
@source_options
def command(file: str | None, backtest: bool, usually: bool, **values: Any) -> None:
    chosen = settings()
    of_job, of_period = typed_values(WHEN, values), typed_values(BACKTEST, values)
    if backtest and usually:
        raise click.UsageError("--backtest and --usually are different answers; give one of them")
    if backtest:
        if file or any(of_job.values()):
            raise click.UsageError("--backtest forecasts the recorded jobs, so it takes no job or request")
        show_past_table(BACKTEST, BACKTEST.context((), chosen.with_filters(of_period), as_flags=True))
        return
    if file == "-" and any(address.rpartition("=")[2] == "-" for address in chosen.addresses):
        raise ConfigError("stdin can be read only once; give --from a cluster or a file")
    if usually:
        if of_job[WAITING_JOB.name] or chosen.output == "name":
            raise click.UsageError("--usually is about a new job, so it takes no job's id, and no -o name")
        typed, request = chosen.with_filters(typed_values(USUALLY, values)), read_request(file) if file else None
        show_past_table(USUALLY, USUALLY.context((), typed, as_flags=True, request=request))
        return
    if any(of_period.values()) or chosen.output in ("csv", "name"):
        raise click.UsageError("a period, -o csv and -o name go with --backtest; the first two also with --usually")
    asked = WHEN.context((), chosen.with_filters(of_job), as_flags=True)
    asked = replace(asked, request=read_request(file) if file else None)
    asked_in(asked)  # A wrong request is refused before any cluster is read.
    readings = read_fleet(resolve_entries(), WHEN.needs_finished_jobs(asked), limits=WHEN.needs_limits(asked))
    reports, entries = [reading.report for reading in readings], [reading.entry for reading in readings]
    answer = when_in(with_past(WHEN, replace(asked, reports=reports, now=now()), entries))
    show_answer(answer, lambda look: WHEN.layout(answer, look))
    tell_problems(reports)
    click.get_current_context().exit(EXIT_BY_VERDICT[WHEN.verdict(answer)])
