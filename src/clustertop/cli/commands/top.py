"""`clustertop top`: the live view, and arena's two tables."""

import os
import sys
from typing import Any

import click

from clustertop import runtime
from clustertop.answers.summary import SUMMARY
from clustertop.answers.top_job import TOP_JOB
from clustertop.answers.top_node import TOP_NODE
from clustertop.cli import seen_names
from clustertop.cli.fleet import resolve_entries
from clustertop.cli.from_catalog import described, own_options, show_declared_table
from clustertop.cli.help import Group
from clustertop.cli.options import USUAL_PACE, settings, source_options, table_options
from clustertop.cli.progress import progress
from clustertop.cli.tables import show_table
from clustertop.cli.terminal import look_of, tell
from clustertop.config.resolver import FALLBACK
from clustertop.text import split_commas


@click.group(
    "top",
    cls=Group,
    invoke_without_command=True,
    subcommand_metavar="[node|job] [ARGS]...",
    epilog="""\b
Examples:
  clustertop top                    ? lists the keys, q quits
  clustertop top --from demo:
  clustertop top node -r""",
)
@click.option("--interval", metavar="SECONDS", help="Between reads of the live view.  [default: 10 for a scheduler]")
@source_options
@click.pass_context
def command(context: click.Context, interval: str | None) -> None:
    """Alone, the live view of every cluster. With node or job, GPUs in arena's layouts.

    Without a terminal it prints the summary once.
    """
    if context.invoked_subcommand:
        return
    if look_of(sys.stdout).terminal and (keyboard := _keyboard()) is not None:
        context.exit(_show_live(interval, keyboard))
    else:
        show_table(SUMMARY, settings(), {})
        if interval:
            tell(
                "warning: without a terminal the summary is printed once; to repeat it, use `clustertop --watch`",
                "warn",
            )


def _keyboard() -> int | None:
    """Returns the descriptor that keys come from. With a pipe on stdin, as for `--from -`, it is the terminal's own."""
    try:
        return 0 if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
    except OSError:
        return None


def _show_live(interval: str | None, keyboard: int) -> int:
    from clustertop.cli.history_options import history_location
    from clustertop.cli.watch import refresh_policy
    from clustertop.fleet.refreshing import cpu_of_other_threads
    from clustertop.model.units import now
    from clustertop.parsing.times import parse_past_moment, parse_zone
    from clustertop.tui.app import LiveView
    from clustertop.tui.past import History

    chosen = settings()
    zone = parse_zone(chosen.timezone)
    # The view steps back to that moment itself, and needs the clusters of the present to return to.
    at, chosen.at = parse_past_moment(chosen.at, now(), zone) if chosen.at else None, None
    entries = resolve_entries()
    policy, patterns = refresh_policy(entries, interval, "--interval"), split_commas(chosen.clusters)
    names_sources = chosen.addresses or chosen.context or chosen.kubeconfig
    view = LiveView(
        entries,
        policy.interval,
        look_of(sys.stdout),
        History(history_location(), other_clusters=None if names_sources else patterns),
        zone,
        least_interval=policy.floor,
        cpu=cpu_of_other_threads if policy.adapts else None,
        patterns=patterns,
        queue=chosen.queue,
        at=at,
    )
    if policy.remark:
        view.main.say(policy.remark)
    elif chosen.debug and os.isatty(2):
        view.main.say("To get --debug's lines, start again with 2>log")
    elif entries[0].origin == FALLBACK:
        view.main.say("No cluster is set up, so this is the local machine. Try --from demo:")
    runtime.switch_threads_quickly()
    with view.monitor:
        if keyboard != 0:
            with progress(lambda: view.monitor.state().first_reads):
                view.monitor.wait()  # The pipe must have been read before the keyboard takes its place.
            os.dup2(keyboard, 0)
        status = view.show()
        seen_names.remember(chosen.source_words, view.monitor.state().reports)
        return status


def _refresh(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value and settings().watch is None:
        settings().watch = USUAL_PACE


_refresh_option = click.option(
    "-r", "--refresh", is_flag=True, expose_value=False, callback=_refresh, help="arena's name for --watch."
)


@command.command("node", **described(TOP_NODE))
@own_options(TOP_NODE)
@_refresh_option
@table_options
@source_options
def node(**values: Any) -> None:
    show_declared_table(TOP_NODE, values)


@command.command("job", **described(TOP_JOB))
@own_options(TOP_JOB)
@click.option("-A", "--all-namespaces", is_flag=True, help="The default; for arena's scripts.")
@_refresh_option
@table_options
@source_options
def job(all_namespaces: bool, **values: Any) -> None:
    if all_namespaces and settings().queue:
        raise click.UsageError("-A and -n contradict each other; give one")
    show_declared_table(TOP_JOB, values)
