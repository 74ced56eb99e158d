"""`clustertop completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from clustertop.cli.terminal import write_data

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(
    "completion",
    epilog="""\b
Put the line for your shell in its start-up file:
  eval "$(clustertop completion bash)"
  eval "$(clustertop completion zsh)"
  clustertop completion fish | source""",
)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the Tab completion script for a shell.

    Jobs, nodes, queues and models are those that your earlier commands saw, so Tab never asks a cluster.
    """
    write_data(_SHELLS[shell](context.find_root().command, {}, "clustertop", "_CLUSTERTOP_COMPLETE").source() + "\n")
