"""`clustertop mesos-exporter`."""

import click

from clustertop.mesos_exporter.main import run


class _GoFlags(click.Command):
    """Hands every word on untouched, `--help` and `--` included: Go's flag syntax is not click's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args


@click.command("mesos-exporter", cls=_GoFlags, add_help_option=False)
@click.pass_context
def command(context: click.Context) -> None:
    """A drop-in replacement for mesos_exporter.

    It takes that program's flags, which `clustertop mesos-exporter -help` lists.
    """
    context.exit(run(context.args, context.command_path))
