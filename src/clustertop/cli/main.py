"""The root command: its table of subcommands, and the one place where errors become exit statuses."""

import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click
from click.shell_completion import CompletionItem

from clustertop import __version__, runtime
from clustertop.answers import catalog, topics
from clustertop.cli.exit_status import EXIT_BUG, EXIT_DOWN, EXIT_INTERRUPTED, EXIT_USAGE
from clustertop.cli.help import Group, Section, write_sections
from clustertop.cli.options import Settings, source_options, table_options
from clustertop.cli.typed_flags import refuse_dropped_flags

_OTHER_COMMANDS = {
    topics.FREE.question: {"top": "The live view: every table, kept up to date."},
    topics.RUN.question: {"wait": "Wait until a job has started or ended."},
    topics.PAST.question: {"record": "Keep the history that these commands read."},
    "Setting up": {
        "clusters": "List, add and remove your clusters.",
        "doctor": "Check each cluster's set-up, and say how to mend it.",
        "completion": "Print the Tab completion script for a shell.",
        "man": "Write the man pages into a folder.",
    },
    "Saving what was read": {
        "snapshot": "Print all that is known, for --from to read later.",
        "capture": "Save the scheduler's own records, for a bug report.",
        "pbs": "Raw attributes from a Torque or OpenPBS server.",
    },
    "Services": {
        "serve": "A web page, an API and metrics for all your clusters.",
        "mcp": "Answer an AI assistant's questions, over MCP on stdio.",
        "collector": "Answer JointCloud's scheduler over RabbitMQ.",
        "mesos-exporter": "A drop-in replacement for mesos_exporter.",
    },
}
"""The commands that are not in the catalog, by heading. Their lines are here, so that help imports none of them."""

_ARGUMENTS = "clustertop.arguments"
"""The key under which the context keeps the command line as it was typed."""


def commands() -> dict[str, str]:
    """The name of every subcommand, with its line in the help."""
    declared = {name: entry.line for name, entry in catalog.entries("command").items() if entry.command is None}
    return declared | {name: line for lines in _OTHER_COMMANDS.values() for name, line in lines.items()}


def command_sections() -> list[Section]:
    """What to type for each answer, under the question that it belongs to."""
    sections = {
        topic.question: [(_words(entry), entry.line) for entry in entries if entry.command != ""]
        for topic, entries in topics.entries_by_topic("command").items()
    }
    for heading, lines in _OTHER_COMMANDS.items():
        sections.setdefault(heading, []).extend(lines.items())
    return [section for section in sections.items() if section[1]]


def _words(entry: catalog.Entry) -> str:
    return " ".join([entry.command or entry.name, *entry.flags[:1]])


def _load(name: str, arguments: list[str] | None) -> click.Command:
    """A command is the `command` of its module in `cli/commands/`. One that has no module is made from the catalog."""
    module = f"clustertop.cli.commands.{name.replace('-', '_')}"
    if find_spec(module):
        command: click.Command = import_module(module).command
        return command
    from clustertop.cli.from_catalog import command_for

    return command_for(catalog.entries()[name], arguments)


class Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in commands():
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            from clustertop.text import suggestion

            ctx.fail(f"no command {cmd_name!r}; {suggestion(cmd_name, commands())}")
        command = _load(cmd_name, None if ctx.resilient_parsing else ctx.meta.get(_ARGUMENTS))
        runtime.exempt_existing_objects()  # Modules are never garbage, and a short run then needs no search at all.
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_sections(formatter, command_sections())

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=line) for name, line in commands().items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            refuse_dropped_flags(ctx, ctx.meta[_ARGUMENTS])
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(EXIT_INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if ctx.ensure_object(Settings).debug:
                import traceback

                traceback.print_exc()
            ctx.exit(_explain(error))


def _explain(error: Exception) -> int:
    from clustertop.cli.terminal import tell
    from clustertop.model import ClustertopError, ConfigError

    if isinstance(error, MemoryError):
        from clustertop.transport.limits import out_of_memory

        error = out_of_memory("the answer")
    if isinstance(error, ClustertopError):
        tell(f"error: {error}", "bad")
        return EXIT_USAGE if isinstance(error, ConfigError) else EXIT_DOWN
    tell(f"error: clustertop failed ({type(error).__name__}); please report it, with --debug's output", "bad")
    return EXIT_BUG


@click.group(
    "clustertop",
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND] [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="""\b
Examples:
  clustertop                          your clusters, or this machine
  clustertop --from demo:             an invented fleet to try things on
  clustertop me                       your jobs, chances and limits
  clustertop fit --gpu a100:4 --time 8h
  clustertop nodes --model a100 --sort -gpu
  clustertop report --during "last month" --by account
  clustertop top node -d --context prod
  kubectl get nodes,pods -A -o json | clustertop --from -

Exit status: 0 fine, 1 the answer is no, 2 wrong usage or config, 3 a cluster is down.""",
)
@source_options
@table_options
@click.version_option(__version__, "-V", "--version", message="clustertop %(version)s")
@click.pass_context
def root(context: click.Context) -> None:
    """What is free on your clusters, whether and when your job can start, and what happened before.

    Without a command it prints a summary of each cluster. There, ALLOC is held by jobs, UNAVAIL is broken, drained or
    kept for the system, RESTR is the part of FREE that is tainted or reserved, and ? is unknown.

    `clustertop COMMAND --help` has a command's options and examples. No command changes a cluster.
    """
    if context.invoked_subcommand is None:
        from clustertop.cli.tables import show_table

        show_table(catalog.entries()["summary"].table(), context.ensure_object(Settings), {})


def main(default_addresses: tuple[str, ...] = (), name: str = "clustertop") -> None:
    runtime.collect_garbage_less_often()
    runtime.spare_address_space()
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # which would leave our programs and temporary files behind
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    chosen = Settings()
    chosen.default_addresses = list(default_addresses)
    try:
        with runtime.quick_exit():
            root.main(sys.argv[1:], prog_name=name, complete_var="_CLUSTERTOP_COMPLETE", obj=chosen)
    finally:
        runtime.exempt_existing_objects()


def kubectl_plugin() -> None:
    """`kubectl clustertop` is about the current context, as kubectl's own commands are."""
    main(("k8s:",), "kubectl clustertop")
