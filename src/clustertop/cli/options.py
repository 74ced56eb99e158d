"""Options that several commands share. They go before or after the subcommand, so all land in one `Settings`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from clustertop.answers.parameters import COMMON_FILTERS, QUEUE, Parameter, Typed
from clustertop.cli import completing
from clustertop.cli.help import FILTERS, OTHER, OUTPUT, PAST, SOURCES, Command, Option

if TYPE_CHECKING:
    from clustertop.config.file import Config

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

FORMATS = "table", "wide", "json", "yaml", "csv", "name"
USUAL_PACE = "default"
"""What `--watch` is without a number."""


class Settings:
    """What the user said, as typed. Not a dataclass, whose import alone would slow `--help`."""

    def __init__(self) -> None:
        self.addresses: list[str] = []
        self.default_addresses: list[str] = []
        self.config: str | None = None
        self.loaded_config: Config | None = None
        self.has_resolved = False
        """Once the clusters have been resolved, doing so again is a reload, which reads the config again."""
        self.timeout: str | None = None
        self.clusters: list[str] = []
        self.context: str | None = None
        self.all_contexts = False
        self.kubeconfig: str | None = None
        self.queue: str | None = None
        self.history: str | None = None
        self.at: str | None = None
        self.timezone: str | None = None
        self.debug = False
        self.output: str | None = None
        self.watch: str | None = None
        self.sort: list[str] = []
        self.filters: dict[str, list[str]] = {}
        """The texts of the common filters but for the queue, by parameter name."""

    @property
    def wants_text(self) -> bool:
        return self.output in (None, "table", "wide")

    @property
    def source_words(self) -> list[str]:
        """What was said to choose other sources than the usual ones."""
        flags = self.config, self.context, self.kubeconfig
        return [*(self.addresses or self.default_addresses), *filter(None, flags)]

    def with_filters(self, typed: Typed) -> Typed:
        """Adds the common filters to what was typed for a command's own parameters."""
        common = {**self.filters, QUEUE.name: [self.queue] if self.queue else []}
        if self.timezone:
            common["timezone"] = [self.timezone]
        return {name: [*typed.get(name, ()), *common.get(name, ())] for name in {*typed, *common}}


class TableCommand(Command):
    """A command that knows its table, so that the shell can complete sort keys and states."""

    def __init__(self, *args: Any, table: object, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.table = table


def settings() -> Settings:
    return click.get_current_context().find_root().ensure_object(Settings)


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value and parameter.name:
        chosen = context.find_root().ensure_object(Settings)
        before = getattr(chosen, parameter.name)
        setattr(chosen, parameter.name, [*before, *value] if parameter.multiple else value)


def option_under(heading: str | None, *declarations: str, **attributes: Any) -> Callable[[F], F]:
    """`click.option`, with the heading that it stands under in a long help."""
    return click.option(*declarations, cls=Option, heading=heading, **attributes)


def shared(*declarations: str, heading: str | None = None, **attributes: Any) -> Callable[[F], F]:
    """An option whose value goes to the `Settings` field of its name."""
    return option_under(heading, *declarations, expose_value=False, callback=_remember, **attributes)


_source_option = partial(shared, heading=SOURCES)
_past_option = partial(shared, heading=PAST)
_output_option = partial(shared, heading=OUTPUT)


def stacked(*decorators: Decorator) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def option_for(parameter: Parameter, identifier: str, **attributes: Any) -> Decorator:
    """The click option of a catalog's parameter. Its value stays text, for the parameter's own parser."""
    attributes["shell_complete"] = completing.for_parameter(parameter.name)
    if not parameter.flags:
        return click.argument(identifier, required=parameter.required, nargs=-1 if parameter.many else 1, **attributes)
    default = parameter.default_help or parameter.default
    if parameter.choices:
        attributes["type"] = click.Choice([*parameter.choices, *parameter.synonyms], case_sensitive=False)
    if parameter.switch:
        attributes["is_flag"] = True
    return option_under(
        parameter.heading or (FILTERS if parameter.field else None),
        *parameter.flags,
        identifier,
        metavar=parameter.metavar,
        multiple=parameter.many,
        required=parameter.required,
        help=f"{parameter.help}  [default: {default}]" if default else parameter.help,
        **attributes,
    )


def _filter_option(common: Parameter) -> Decorator:
    def remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        if value:
            texts = value if common.many else ["true" if common.switch else value]
            context.find_root().ensure_object(Settings).filters.setdefault(common.name, []).extend(texts)

    return option_for(common, common.field or common.name, expose_value=False, callback=remember)


config_option = _source_option("--config", type=click.Path(), metavar="FILE", help="Use this TOML config.")
debug_option = shared("--debug", is_flag=True, help="Show tracebacks, and what is being read.", heading=OTHER)
watch_option = _output_option(
    "--watch", is_flag=False, flag_value=USUAL_PACE, metavar="[SECONDS]", help="Print it again and again."
)
history_option = _past_option("--history", metavar="FILE|URL", help="Keep history in this SQLite file or PostgreSQL.")
timezone_option = _past_option(
    "--timezone", metavar="ZONE", help="Read and show times in this zone, such as Europe/Oslo.  [default: local]"
)
past_options = stacked(
    _past_option("--at", metavar="TIME", help="Answer as of this past time, such as 2h or 'yesterday 03:00'."),
    _past_option(
        "--history", metavar="FILE|URL", help="Read the past from this history, which `clustertop record` keeps."
    ),
    timezone_option,
)
_cluster_options = stacked(
    _source_option(
        "--from",
        "addresses",
        multiple=True,
        metavar="[NAME=]ADDRESS",
        shell_complete=completing.addresses,
        help="Read this cluster, file or folder (- is stdin). Repeatable.",
    ),
    config_option,
    _source_option("--timeout", metavar="SECONDS", help="Give up on a cluster after this long.  [default: 60]"),
    _source_option(
        "--cluster",
        "clusters",
        multiple=True,
        metavar="PATTERN",
        shell_complete=completing.clusters,
        help="Only clusters with this name. Repeatable.",
    ),
    _source_option("--context", metavar="NAME", help="Read this kubeconfig context."),
    _source_option("--all-contexts", is_flag=True, help="Also read every kubeconfig context."),
    _source_option(
        "--kubeconfig", type=click.Path(exists=True, dir_okay=False), metavar="FILE", help="Use this kubeconfig."
    ),
)
source_options = stacked(
    _cluster_options,
    option_for(QUEUE, "queue", expose_value=False, callback=_remember),
    debug_option,
)
whole_source_options = stacked(
    _cluster_options,
    _source_option(
        "-n", "--namespace", "queue", metavar="NAME", help="Read this namespace, if you may not read them all."
    ),
    debug_option,
)
"""The source options of the commands that take each cluster whole, where a namespace is no filter."""


class _Format(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        to_file = f" To write a file, redirect the output: > {value}" if "." in str(value) else ""
        return super().get_invalid_choice_message(value, ctx) + to_file


def output_option(*formats: str) -> Callable[[F], F]:
    choice = _Format(formats, case_sensitive=False)
    return _output_option(
        "-o", "--output", type=choice, metavar="FORMAT", help=f"{', '.join(formats)}.  [default: {formats[0]}]"
    )


def table_options_for(parameters: Sequence[Parameter], *further_formats: str) -> Callable[[F], F]:
    """The options that every table has, and the common filters among `parameters`."""
    filters = [common for common in COMMON_FILTERS if common in parameters and common is not QUEUE]
    return stacked(
        output_option(*FORMATS, *further_formats),
        _output_option(
            "--sort",
            multiple=True,
            metavar="KEYS",
            shell_complete=completing.sort_keys,
            help="Sort by these keys; -KEY puts the largest first.",
        ),
        watch_option,
        *map(_filter_option, filters),
        past_options,
    )


table_options = table_options_for(COMMON_FILTERS)
