"""`clustertop snapshot`."""

import sys

import click

from clustertop.cli.fleet import exit_if_down, read_reports, tell_not_narrowed, tell_problems
from clustertop.cli.help import Command
from clustertop.cli.options import output_option, past_options, settings, whole_source_options
from clustertop.cli.terminal import write_data
from clustertop.model import FORMAT, SnapshotFile
from clustertop.render.data import as_document


@click.command(
    "snapshot",
    cls=Command,
    epilog="""\b
Examples:
  clustertop snapshot > monday.json
  clustertop nodes --from monday.json
  clustertop snapshot | jq '.reports[].snapshot.totals'""",
)
@click.option("-a", "--all", "finished", is_flag=True, help="Finished jobs too.")
@output_option("json", "yaml")
@past_options
@whole_source_options
def command(finished: bool) -> None:
    """Print all that is known of every cluster, in a form that --from reads back."""
    output = settings().output or "json"
    reports = read_reports(finished)
    document = SnapshotFile(FORMAT, tuple(reports))
    write_data(as_document(document, output, indent=sys.stdout.isatty()))
    tell_problems(reports)
    tell_not_narrowed()
    exit_if_down(reports)
