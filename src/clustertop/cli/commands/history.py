"""`clustertop history`: alone the catalog's chart, and with `forget` the erasing of a person."""

from typing import Any

import click

from clustertop.answers import catalog
from clustertop.cli.from_catalog import described, own_options, show_declared_table
from clustertop.cli.help import Group
from clustertop.cli.history_options import history_location
from clustertop.cli.options import (
    TableCommand,
    config_option,
    debug_option,
    history_option,
    settings,
    shared,
    source_options,
    table_options_for,
)
from clustertop.cli.terminal import tell
from clustertop.text import split_commas

_CHART = catalog.entries()["history"].table()


class _TableGroup(TableCommand, Group):
    """A table's command that also has subcommands."""


_HELP = {name: value for name, value in described(_CHART).items() if name != "cls"}


@click.group("history", cls=_TableGroup, invoke_without_command=True, subcommand_metavar="[forget]", **_HELP)
@own_options(_CHART)
@table_options_for(_CHART.parameters)
@source_options
def command(**values: Any) -> None:
    if not click.get_current_context().invoked_subcommand:
        show_declared_table(_CHART, values)


@command.command("forget", epilog="\b\nExamples:\n  clustertop history forget --user ana")
@click.option("--user", required=True, metavar="NAME", help="The user to erase, spelt as the scheduler does.")
@shared("--cluster", "clusters", multiple=True, metavar="PATTERN", help="Only in these clusters. Repeatable.")
@history_option
@config_option
@debug_option
def forget(user: str) -> None:
    """Erase a user's jobs, limits and sums from the history, for good."""
    from clustertop.history.erasing import forget_user
    from clustertop.history.store import Store
    from clustertop.history.writer import Writer

    location = history_location()
    Store(location).close()  # Opening it for writing would create one at a mistyped path.
    with Store(location, writes=True) as store:
        erased = forget_user(Writer(store), user.strip(), split_commas(settings().clusters))
    for cluster, runs in erased.items():
        if runs:
            tell(f"{cluster}: erased the jobs of {user}, {runs:,} in all")
    if any(erased.values()):
        tell("Jobs that the scheduler still has, or that a later --backfill imports, are recorded again.", "dim")
    else:
        tell(f"{location} has no job of {user!r}; any other mention of that name was erased")
