"""`clustertop clusters`, with `add` and `remove`."""

import shlex
from functools import partial

import click

from clustertop.answers.clusters import CLUSTERS, ClusterRow
from clustertop.cli import completing
from clustertop.cli.fleet import exit_if_down, read_fleet, tell_problems
from clustertop.cli.help import Group
from clustertop.cli.options import (
    FORMATS,
    config_option,
    debug_option,
    output_option,
    settings,
    shared,
)
from clustertop.cli.output import show_answer
from clustertop.cli.terminal import tell
from clustertop.config import changes
from clustertop.config.file import load_config, read_timeout
from clustertop.config.listing import ListedSource, list_sources
from clustertop.config.resolver import FALLBACK, ConfiguredSource, Resolver
from clustertop.fleet.naming import select_names
from clustertop.model import ConfigError, Report
from clustertop.render.data import TableDocument, as_csv
from clustertop.render.text import table_lines
from clustertop.text import counted, some_of, split_commas


@click.group(
    "clusters",
    cls=Group,
    invoke_without_command=True,
    subcommand_metavar="[add|remove] [ARGS]...",
    epilog="""\b
Examples:
  clustertop clusters
  clustertop clusters add hpc slurm+ssh://login.example.org
  clustertop clusters add boxes local+ssh://gpu1,gpu2
  clustertop clusters remove hpc""",
)
@output_option(*FORMATS)
@shared("--sort", multiple=True, metavar="KEYS", help="Sort by these keys; -KEY reverses.")
@shared("--cluster", "clusters", multiple=True, metavar="PATTERN", help="Only clusters with this name.")
@shared("--all-contexts", is_flag=True, help="Also list every kubeconfig context.")
@config_option
@debug_option
@click.pass_context
def command(context: click.Context) -> None:
    """List the clusters that are configured or found, and from where. This contacts none of them."""
    if context.invoked_subcommand:
        return
    chosen = settings()
    config = load_config(chosen.config)
    rows = CLUSTERS.sorted(
        _chosen([_row(source) for source in list_sources(config, chosen.all_contexts)]), split_commas(chosen.sort)
    )
    show_answer(
        TableDocument([], rows), partial(table_lines, CLUSTERS.columns, rows), partial(as_csv, ClusterRow, rows)
    )
    for row in rows:
        if row.error:
            tell(f"warning: {row.error}", "warn")
        if row.configured and (site := config.overridden.get(row.cluster)):
            tell(f"Your {row.cluster} is read in place of the one in {site}.", "dim")
    if any(row.origin == FALLBACK for row in rows):
        tell("Add one with `clustertop clusters add NAME ADDRESS`.", "dim")
    _tell_unused([row for row in rows if not row.in_use and not row.error])


@command.command("add", short_help="Try an address, and add it to the config.")
@click.argument("name")
@click.argument("address")
@click.option("--no-check", is_flag=True, help="Add it without trying it.")
@shared("--timeout", metavar="SECONDS", help="Bound the try.  [default: 60]")
@config_option
@debug_option
def add(name: str, address: str, no_check: bool) -> None:
    """Try ADDRESS and, if it answers, add it to the config as NAME. Options go in its query: ADDRESS?timeout=20."""
    chosen = settings()
    if no_check and chosen.timeout:
        raise click.UsageError("--no-check and --timeout contradict each other; to store a time-out, add ?timeout=20")
    path = changes.path_to_edit(chosen.config)
    if ":" in name and ":" not in address:
        raise ConfigError("the name goes before the address: clusters add NAME ADDRESS")
    table = changes.table_for(address)
    config = changes.preview(chosen.config, name, table)
    configured = Resolver(config, read_timeout(chosen.timeout)).configured(name)
    reports = [] if no_check else _try(configured)
    changes.add_cluster(path, name, table)
    tell(f"Added {name} to {path}" + (f": {_contents(reports)}." if reports else ", untried."))
    if changes.holds_password(table):
        advice = "to keep it out, add the cluster with its option for a file, such as password_file or token_file"
        tell(f"warning: the password is stored there in the clear, readable only by you; {advice}", "warn")
    if len(config.clusters) == 1:
        for source in list_sources(config):
            if not source.configured:
                cause = "since only configured clusters are from now on"
                keep = _command_to_add(source.address)
                tell(f"warning: {source.name} is no longer read, {cause}; to keep it, run `{keep}`", "warn")


@command.command("remove", short_help="Remove a cluster from the config.")
@click.argument("name", shell_complete=completing.clusters)
@config_option
@debug_option
def remove(name: str) -> None:
    """Remove the cluster NAME from the config. Comments on lines of their own stay."""
    before = changes.remove_cluster(settings().config, name)
    tell(f"Removed {name} from {before.origins[name]}.")
    if site := before.overridden.get(name):
        tell(f"The {name} in {site} is read again.")


def _row(source: ListedSource) -> ClusterRow:
    return ClusterRow(
        cluster=source.name,
        source=source.address,
        origin=source.origin,
        configured=source.configured,
        in_use=source.in_use,
        error=source.error,
    )


def _chosen(rows: list[ClusterRow]) -> list[ClusterRow]:
    names = select_names([row.cluster for row in rows], split_commas(settings().clusters))
    return [row for row in rows if row.cluster in names]


def _try(configured: ConfiguredSource) -> list[Report]:
    try:
        reports = [reading.report for reading in read_fleet([configured])]
    finally:
        configured.source.close()
    tell_problems(reports)
    if all(report.status == "down" for report in reports):
        tell(f"{configured.name} was not added; to add it all the same, use --no-check.")
        exit_if_down(reports)
    return reports


def _contents(reports: list[Report]) -> str:
    if len(reports) > 1 or not (snapshot := reports[0].snapshot):
        return counted(len(reports), "cluster")
    parts = {"node": snapshot.nodes, "job": snapshot.jobs}
    sizes = [counted(len(records), noun) for noun, records in parts.items() if records is not None]
    return ", ".join([snapshot.scheduler, *sizes])


def _tell_unused(rows: list[ClusterRow]) -> None:
    if rows:
        example = _command_to_add(rows[0].source)
        names = some_of([row.cluster for row in rows])
        tell(f"Only configured clusters are read, so not {names}; to have both, run `{example}`.", "dim")


def _command_to_add(address: str | None) -> str:
    return shlex.join(["clustertop", "clusters", "add", "NAME", address or ""])
