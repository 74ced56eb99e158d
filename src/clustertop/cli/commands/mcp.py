"""`clustertop mcp`."""

from importlib.util import find_spec

import click

from clustertop.answers.gathering import FromSources
from clustertop.cli.fleet import resolve_entries
from clustertop.cli.help import Command
from clustertop.cli.history_options import history_location
from clustertop.cli.options import settings, shared, whole_source_options
from clustertop.cli.terminal import tell
from clustertop.fleet.refreshing import RefreshPolicy
from clustertop.model import ConfigError
from clustertop.text import split_commas


@click.command(
    "mcp",
    cls=Command,
    epilog="""\b
Examples:
  clustertop mcp
  clustertop mcp --from slurm+ssh://login1 --from k8s:""",
)
@shared("--history", metavar="FILE|URL", help="Read this history, which `record` keeps.")
@whole_source_options
def command() -> None:
    """Answer an AI assistant's questions, as a read-only MCP server on stdin and stdout.

    Each table and question is a tool. The assistant can ask only about the clusters that are chosen here.
    """
    if find_spec("mcp") is None:
        raise ConfigError("mcp needs the MCP SDK, which is optional; install it with `pip install 'clustertop[mcp]'`")
    chosen = settings()
    if any(address.rpartition("=")[2] in ("-", "/dev/stdin") for address in chosen.addresses):
        raise ConfigError("stdin carries the protocol; give --from a cluster or a file")
    from clustertop.mcp.stdio import serve

    entries, location = resolve_entries(), history_location()
    gatherer = FromSources(
        entries,
        lambda: location,
        lambda warning: tell(f"warning: {warning}", "warn"),
        are_named=bool(chosen.addresses or chosen.context or chosen.kubeconfig),
        patterns=split_commas(chosen.clusters),
        max_age=RefreshPolicy.for_sources(entries, None).interval,
    )
    try:
        serve(gatherer)
    finally:
        for entry in entries:
            entry.source.close()
