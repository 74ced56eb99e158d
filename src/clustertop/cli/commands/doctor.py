"""`clustertop doctor`."""

import click

from clustertop.answers.doctor import doctor_lines
from clustertop.cli.exit_status import EXIT_USAGE
from clustertop.cli.fleet import exit_if_down, read_fleet, resolve_entries
from clustertop.cli.help import Command
from clustertop.cli.options import output_option, settings, whole_source_options
from clustertop.cli.output import show_answer
from clustertop.cli.progress import progress
from clustertop.cli.terminal import tell
from clustertop.doctor.diagnose import Doctor, LenientResolver
from clustertop.doctor.records import Diagnoses
from clustertop.text import some_of, split_commas


@click.command(
    "doctor",
    cls=Command,
    epilog="""\b
Examples:
  clustertop doctor
  clustertop doctor --from pbs://head.example.org
  clustertop doctor --cluster prod -o json

Exit status: 0 every cluster can be read, at least in part; 2 the config is wrong; 3 a cluster is down.""",
)
@output_option("table", "wide", "json", "yaml")
@whole_source_options
def command() -> None:
    """Check each cluster's config, connection, login, permissions, version and speed, and say how to mend them.

    It reads each cluster once, as any other command does, and changes nothing.
    """
    entries = resolve_entries(LenientResolver)
    doctor = Doctor(entries, split_commas(settings().clusters))
    readings = read_fleet(entries, keep_records=True, every_route=True)
    with progress(lambda: ["Prometheus"]):
        diagnoses = [doctor.diagnose(reading) for reading in readings]
    show_answer(Diagnoses(diagnoses), lambda look: doctor_lines(diagnoses, look))
    for report in (reading.report for reading in readings if reading.report.also_named):
        tell(f"{report.cluster} is the same cluster as {some_of(report.also_named)}, and counts once", "dim")
    if any(diagnosis.is_misconfigured for diagnosis in diagnoses):
        click.get_current_context().exit(EXIT_USAGE)
    exit_if_down([reading.report for reading in readings])
