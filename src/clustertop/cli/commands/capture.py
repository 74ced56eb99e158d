"""`clustertop capture`."""

from collections.abc import Sequence
from pathlib import Path

import click

from clustertop.cli.capture_target import check_capture_target
from clustertop.cli.fleet import exit_if_down, read_fleet, resolve_entries, tell_not_narrowed, tell_problems
from clustertop.cli.help import Command
from clustertop.cli.options import FORMATS, settings, whole_source_options
from clustertop.cli.terminal import tell
from clustertop.config.file import load_config
from clustertop.model import ConfigError, Report
from clustertop.sources.base import Records
from clustertop.sources.relays.files import capture
from clustertop.text import some_of
from clustertop.transport.files import replacing

_PLAIN = "It holds real names; for a public report, add --anonymize."
_ANONYMIZED = "Names are replaced. Figures, times, job numbers and vendors' names for hardware stay."


@click.command(
    "capture",
    cls=Command,
    epilog="""\b
Examples:
  clustertop capture -o prod.tgz --context prod
  clustertop capture -o bug.tgz --anonymize
  clustertop nodes --from prod.tgz""",
)
@click.option(
    "-o", "--output", "path", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .tgz to write."
)
@click.option("-a", "--all", "finished", is_flag=True, help="Finished jobs too.")
@click.option("--anonymize", is_flag=True, help="Replace names, addresses and free text, and keep every figure.")
@whole_source_options
def command(path: Path, finished: bool, anonymize: bool) -> None:
    """Save the scheduler's own records, so that --from gives the same numbers elsewhere.

    It keeps only the fields that clustertop uses: names and labels, but no credentials, environments or commands.
    For a public bug report, add --anonymize.
    """
    if str(path) in ("-", *FORMATS):
        raise ConfigError(f"a capture is a file, and -o is its name, not {str(path)!r}; write -o capture.tgz")
    entries = resolve_entries()
    config_files = load_config(settings().config).files
    check_capture_target(path, entries, config_files)
    with replacing(path) as file:
        readings = read_fleet(entries, finished, keep_records=True)
        reports = [reading.report for reading in readings]
        tell_problems(reports)
        tell_not_narrowed()
        if all(report.status == "down" for report in reports):
            tell(f"Nothing was read, so {path} was not written.")
            exit_if_down(reports)
        clusters = [(reading.report, reading.records) for reading in readings]
        capture.write(file, _anonymized(clusters) if anonymize else clusters, anonymize)
        check_capture_target(path, entries, config_files)  # A file may have appeared during the read.
    tell(f"Saved {some_of([report.cluster for report in reports])} in {path}")
    tell(_ANONYMIZED if anonymize else _PLAIN, "dim")
    exit_if_down(reports)


def _anonymized(clusters: Sequence[tuple[Report, Records | None]]) -> list[tuple[Report, Records | None]]:
    from clustertop.sources.anonymizing import anonymize

    hidden = anonymize(clusters)
    for (report, records), (_, kept) in zip(clusters, hidden, strict=True):
        if records and not kept:
            cause = "its records give other figures under new names"
            tell(f"warning: {report.cluster}: {cause}, so its anonymized snapshot is saved in their place", "warn")
    return hidden
